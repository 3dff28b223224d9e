"""Threads whose work is many small matrix products."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from statdisc.core.parallel import Item, Result, map_threads, thread_count

_LIMITING = threading.Lock()


def map_products(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map_threads`, with BLAS kept from starting more threads inside each of ours."""
    if len(items) == 1 or thread_count() == 1:
        return [function(item) for item in items]
    with _single_threaded_blas():
        return map_threads(function, items)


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
