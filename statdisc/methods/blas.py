"""Threads whose work is many small matrix products."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from statdisc.core.parallel import Item, Result, blocks, map_threads, thread_count

_GROUPS = 8
_LIMITING = threading.Lock()


def map_products(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map_threads`, with BLAS kept from starting more threads inside each of ours.

    In `function`, use ``np.dot`` for a product with a small result: there ``@`` holds the GIL.
    """
    if len(items) == 1 or thread_count() == 1:
        return [function(item) for item in items]
    with _single_threaded_blas():
        return map_threads(function, items)


def in_groups(every: Sequence[slice], *, small: bool) -> list[Sequence[slice]]:
    """Blocks in groups for `map_products`, the same on any machine, so that sums round alike.

    Products that are not `small` are left to BLAS's own threads, which need no subtotals.
    """
    size = -(-len(every) // _GROUPS) if small and len(every) >= _GROUPS else len(every)
    return [every[group] for group in blocks(len(every), size)] if every else [every]


@contextmanager
def _single_threaded_blas() -> Iterator[None]:
    # The limit is process-wide: two callers that overlapped would restore each other's.
    with _LIMITING, _libraries("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries(with_scipy: bool) -> Any:
    """The loaded BLAS libraries. scipy brings its own, so they are looked up again after it."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
