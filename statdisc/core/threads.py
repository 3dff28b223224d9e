"""Work on large arrays, in blocks and on threads."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from operator import iadd
from typing import Any, TypeVar

from statdisc.core.types import Floats

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "statdisc"
_GROUPS = 8
_LIMITING = threading.Lock()


def thread_count() -> int:
    """Threads that one fit may use: the cores, capped by OMP_NUM_THREADS, which joblib sets."""
    if threading.current_thread().name.startswith(_THREAD_NAME):
        return 1
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    cap = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(cap))) if cap.isdigit() else cores


def map_threads(
    function: Callable[[Item], Result], items: Sequence[Item], *, worthwhile: bool = True
) -> list[Result]:
    """``map`` on threads, for work that releases the GIL.

    Cut the work by its size, never by the number of threads, so that sums round alike
    on every machine.
    """
    threads = min(thread_count(), len(items)) if worthwhile else 1
    if threads <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads, _THREAD_NAME) as pool:
        return list(pool.map(function, items))


def blocks(length: int, size: int) -> list[slice]:
    """``range(length)`` in consecutive slices of `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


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


_BLOCK_CELLS = 131_072


def sum_over_rows(term: Callable[[slice], Floats], rows: int, width: int) -> Floats:
    """The sum of `term`, which holds `width` numbers for each row and returns a new array."""
    every = blocks(rows, max(_BLOCK_CELLS // max(width, 1), 512, width))
    groups = in_groups(every, small=width <= 512)
    return reduce(iadd, map_products(lambda group: reduce(iadd, map(term, group)), groups))
