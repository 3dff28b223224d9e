"""Threads inside one fit, joblib across refits, and the progress bar."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from numbers import Integral
from typing import TypeVar

from statdisc.core.errors import StatdiscError, quote

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "statdisc"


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


def map_jobs(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """``map``, lazy and in order. With `n_jobs` None, joblib's ``parallel_config`` decides."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise StatdiscError(f"n_jobs must be a count, or -1 for all cores, not {quote(n_jobs)}.")
    if not uses_workers(n_jobs):
        return map(function, items)
    from joblib import Parallel, delayed

    # As an argument, an item that is a set or a tuple would be taken apart by Dask.
    tasks = (delayed(partial(function, item))() for item in items)
    return Parallel(n_jobs, return_as="generator")(tasks)


def uses_workers(n_jobs: int | None) -> bool:
    """Whether `map_jobs` would hand its work to joblib."""
    if n_jobs is None and "joblib" in sys.modules:
        return bool(sys.modules["joblib"].effective_n_jobs(None) != 1)
    return n_jobs not in (None, 1)


def with_progress(
    items: Iterable[Item], total: int | None, label: str, progress: bool | None
) -> Iterable[Item]:
    """`items` behind a bar that shows after a second: always, never, or (None) at a prompt."""
    in_notebook = "ipykernel" in sys.modules
    if progress is None:
        progress = in_notebook or (hasattr(sys, "ps1") and sys.stderr.isatty())
    if not progress:
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=1, leave=False)
