"""Classification trees. `cart`, `c45` and `result` load without numba."""
