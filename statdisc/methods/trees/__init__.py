"""Classification trees. Only `cart`, `c45` and `outline` can be imported without numba."""
