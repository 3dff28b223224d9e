"""Sums over the rows of a sample, in blocks that stay in the cache."""

from collections.abc import Callable
from functools import reduce
from operator import iadd

from statdisc.core.parallel import blocks
from statdisc.core.types import Floats
from statdisc.methods.blas import in_groups, map_products

_BLOCK_CELLS = 131_072


def sum_over_rows(term: Callable[[slice], Floats], rows: int, width: int) -> Floats:
    """The sum of `term`, which holds `width` numbers for each row and returns a new array."""
    every = blocks(rows, max(_BLOCK_CELLS // max(width, 1), 512, width))
    groups = in_groups(every, small=width <= 512)
    return reduce(iadd, map_products(lambda group: reduce(iadd, map(term, group)), groups))
