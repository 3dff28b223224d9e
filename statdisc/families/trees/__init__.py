"""Classification trees. `cart`, `c45`, `conditions` and `outline` load without numba."""
