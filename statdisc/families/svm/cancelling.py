"""Products whose terms nearly cancel.

A plane's slopes are a sum of rows. If a column is in thousands, so are the terms, while the slope
is in thousandths. A plain sum then loses twice as many digits as the column's unit has.
"""

import numpy as np

from statdisc.base.types import Floats

#: Products of two numbers of so many bits add up without rounding, over two million rows.
_BITS = 16


def accurate_product(weights: Floats, rows: Floats) -> Floats:
    """``weights @ rows``, with about five more digits."""
    first, head = _leading(weights), _leading(rows)
    return first @ head + (first @ (rows - head) + (weights - first) @ rows)


def _leading(values: Floats) -> Floats:
    """The values, rounded to the first bits of the largest in their column."""
    largest = np.abs(values).max(axis=0, initial=0)
    far = np.ldexp(1.5, np.frexp(largest)[1] + 52 - _BITS)
    return (values + far) - far
