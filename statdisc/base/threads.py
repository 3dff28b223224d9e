"""Work on large arrays, in blocks and on threads."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache, reduce
from operator import iadd
from typing import Any, TypeVar

import numpy as np

from statdisc.base.types import Bools, Floats

Item = TypeVar("Item")
Result = TypeVar("Result")

#: The most subtotals of one sum, and the numbers in a block of rows that stays in cache.
_GROUPS, _BLOCK_CELLS = 8, 131_072
#: The lock on BLAS's number of threads, and the limits on it that are in force.
_LIMITING, _limits = threading.Lock(), list[Any]()
#: In a thread that we started, the attribute `stop` holds its `stop_flag`.
_own = threading.local()
_NEVER = np.zeros(1, dtype=bool)


class _Stopped(BaseException):
    """Unwinds a thread whose result nobody waits for any more."""


def thread_count() -> int:
    """Threads that one fit may use.

    That is the least of the cores, a container's quota, OMP_NUM_THREADS, and the number that BLAS
    and OpenMP are held to, as by threadpoolctl or in joblib's workers.
    """
    if hasattr(_own, "stop"):
        return 1
    from joblib import cpu_count

    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    held = [library.get_num_threads() for library in _loaded_libraries().lib_controllers]
    return min(cap for cap in [cpu_count(), int(asked) if asked.isdigit() else 0, *held] if cap)


def map_threads(
    function: Callable[[Item], Result], items: Sequence[Item], *, worthwhile: bool = True
) -> list[Result]:
    """``map`` on threads, for work that releases the GIL. A long item must `check_stop`.

    Cut the work by its size, never by the number of threads, so that sums round alike
    on every machine.
    """
    threads = thread_count() if worthwhile and len(items) > 1 else 1
    return _map(function, items, threads) if threads > 1 else _in_turn(function, items)


def stoppable(function: Callable[[Bools], Result], *, worthwhile: bool) -> Result:
    """Call compiled code that watches a `stop_flag`, while this thread listens for Ctrl-C."""
    if worthwhile and not hasattr(_own, "stop"):
        return _map(lambda _: stoppable(function, worthwhile=False), [None], 1)[0]
    result = function(stop_flag())
    check_stop()
    return result


def unattended(
    function: Callable[..., Result], matrix: Floats, *, long: int = 1_000_000, **options: Any
) -> Result:
    """``function(matrix, **options)``, for a library's call that ignores Ctrl-C.

    From `long` cells on it runs in a thread, so that this one can still be interrupted. The call
    then runs on and its result is dropped, so it must have no side effects.
    """
    if matrix.size < long:
        return function(matrix, **options)
    future: Future[Result] = Future()

    def work() -> None:
        try:
            future.set_result(function(matrix, **options))
        except Exception as error:
            future.set_exception(error)

    # It is no daemon, since OpenBLAS hangs if Python exits under it.
    threading.Thread(target=copy_context().run, args=[work]).start()
    return result_of(future)


def stop_flag() -> Bools:
    """An array whose one entry turns true once this thread's work is no longer wanted."""
    return getattr(_own, "stop", _NEVER)


def check_stop() -> None:
    """Leave this thread's work if it is no longer wanted. Only the main thread gets Ctrl-C."""
    if stop_flag()[0]:
        raise _Stopped


def result_of(future: Future[Result]) -> Result:
    """Wait for a result, in waits short enough for Ctrl-C to be heard on any system."""
    while True:
        try:
            return future.result(0.1)
        except TimeoutError:
            if future.done():
                return future.result()
            check_stop()


def _in_turn(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    results = []
    for item in items:
        check_stop()
        results.append(function(item))
    return results


@contextmanager
def stopping() -> Iterator[Callable[..., Any]]:
    """Yield a wrapper through which other threads call ``function(item)``.

    It gives them a `stop_flag`, which is raised when the context is left.
    """
    stop = np.zeros(1, dtype=bool)

    def in_thread(function: Callable[[Item], Result], item: Item) -> Result:
        before, _own.stop = vars(_own).copy(), stop
        try:
            return _in_turn(function, [item])[0]
        finally:
            vars(_own).clear()
            vars(_own).update(before)

    try:
        yield in_thread
    finally:
        stop[0] = True


def _map(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    pool = ThreadPoolExecutor(threads, "statdisc")
    try:
        with stopping() as in_thread:
            return list(map(result_of, [pool.submit(in_thread, function, item) for item in items]))
    finally:
        pool.shutdown(cancel_futures=True)


def stream_products(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """`map_products`, lazy and in order. Only a few items are taken ahead of their results."""
    threads, waiting = thread_count(), deque[Future[Result]]()
    pool = ThreadPoolExecutor(threads, "statdisc")
    try:
        with single_threaded_blas(), stopping() as in_thread:
            for item in items:
                waiting.append(pool.submit(in_thread, function, item))
                if len(waiting) > threads:
                    yield result_of(waiting.popleft())
            yield from map(result_of, waiting)
    finally:
        pool.shutdown(cancel_futures=True)


def blocks(length: int, size: int) -> list[slice]:
    """``range(length)`` in consecutive slices of `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def map_products(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map_threads` for matrix products: BLAS starts no more threads inside each of ours.

    In `function`, use ``np.dot`` for a product with a small result: there ``@`` holds the GIL.
    """
    if len(items) <= 1 or (threads := thread_count()) == 1:
        return _in_turn(function, items)
    with single_threaded_blas():
        return _map(function, items, threads)


def in_groups(
    every: Sequence[slice], *, small: bool, fewest: int = _GROUPS
) -> list[Sequence[slice]]:
    """Blocks in groups for `map_products`, the same on any machine, so that sums round alike.

    Unless the products are `small` and there are at least `fewest` blocks, there is one group, and
    BLAS's own threads share the work.
    """
    size = -(-len(every) // _GROUPS) if small and len(every) >= fewest else len(every)
    return [every[group] for group in blocks(len(every), size)] if every else [every]


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS to one thread, for work that has threads of its own."""
    # The limit is process-wide. With a stack, whoever leaves last restores the original number.
    with _LIMITING:
        _limits.append(_loaded_libraries().limit(limits=1, user_api="blas"))
        _release_control()
    try:
        yield
    finally:
        with _LIMITING:
            _limits.pop().restore_original_limits()
            _release_control()


def at_fork(**hooks: Callable[[], object]) -> None:
    """`os.register_at_fork`, on systems that can fork. A child inherits no thread but its own."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**hooks)


def _lift_inherited_limits() -> None:
    """Restore BLAS's threads in a forked child, which lacks the callers that would have."""
    _LIMITING.release()
    if _limits:
        _limits[0].restore_original_limits()
        _release_control()


at_fork(
    before=_LIMITING.acquire,
    after_in_parent=_LIMITING.release,
    after_in_child=_lift_inherited_limits,
)


def _release_control() -> None:
    """Let any thread set the next limit. From threadpoolctl 3.8, OpenBLAS heeds only the first."""
    for library in _loaded_libraries().lib_controllers:
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


def _loaded_libraries() -> Any:
    """The BLAS and OpenMP libraries, found again once scipy or scikit-learn has loaded its own."""
    return _libraries("scipy.linalg" in sys.modules, "sklearn" in sys.modules)


@cache
def _libraries(with_scipy: bool, with_sklearn: bool) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def sum_over_rows(term: Callable[[slice], Floats], rows: int, width: int) -> Floats:
    """The sum of ``term(block)`` over blocks of rows, on threads.

    `width`, the numbers that `term` works on for each row, sets the size of a block. `term` must
    return a new array, since the sums are made in place.
    """

    def checked(block: slice) -> Floats:
        check_stop()
        return term(block)

    if rows <= (size := max(_BLOCK_CELLS // max(width, 1), 512, width)):
        return checked(slice(0, rows))
    groups = in_groups(blocks(rows, size), small=width <= 512)
    return reduce(iadd, map_products(lambda group: reduce(iadd, map(checked, group)), groups))
