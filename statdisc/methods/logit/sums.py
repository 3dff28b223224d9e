"""Sums over the rows of a sample, in blocks that stay in the cache."""

from collections.abc import Callable
from functools import reduce
from operator import iadd

from statdisc.core.parallel import blocks
from statdisc.core.types import Floats
from statdisc.methods.blas import map_products

_BLOCK_CELLS = 131_072
#: Blocks are summed in this many groups on any number of threads, so that sums round alike.
_GROUPS = 8


def sum_over_rows(term: Callable[[slice], Floats], rows: int, width: int) -> Floats:
    """The sum of `term`, which holds `width` numbers for each row and returns a new array."""
    every = blocks(rows, max(_BLOCK_CELLS // max(width, 1), 512, width))

    def subtotal(group: slice) -> Floats:
        return reduce(iadd, map(term, every[group]))

    # Wide products are left to BLAS's own threads, which need no subtotals.
    groups = _GROUPS if len(every) >= _GROUPS and width <= 512 else 1
    return reduce(iadd, map_products(subtotal, blocks(len(every), -(-len(every) // groups))))
