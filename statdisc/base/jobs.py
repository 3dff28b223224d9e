"""Long work on joblib's workers, and its progress bar."""

import pickle
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from statdisc.base.aside import killed_worker
from statdisc.base.errors import StatdiscError, quote
from statdisc.base.threads import Item, Result, at_fork, stopping

#: A worker's unpickled function, by its job's name, so that the job's next task reuses it.
_received: dict[str, Callable[[Any], Any]] = {}


class Workers(NamedTuple):
    """How many workers a long call uses, and whether it shows a progress bar."""

    n_jobs: int | None = 1
    progress: bool | None = False


#: For calls that take neither keyword.
AS_CONFIGURED = Workers(None, None)


def map_jobs(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """``map``, lazy and in order. With `n_jobs` None, joblib's ``parallel_config`` decides.

    Each worker receives `function` once, so the data belongs there and not in the `items`.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise StatdiscError(f"n_jobs must be a count, or -1 for all cores, not {quote(n_jobs)}.")
    return _on_workers(function, items, n_jobs) if uses_workers(n_jobs) else map(function, items)


def _on_workers(function: Callable[[Any], Any], items: Iterable[Any], n_jobs: int | None) -> Any:
    from tempfile import TemporaryDirectory

    from joblib import Parallel, delayed, parallel, wrap_non_picklable_objects
    from joblib.externals.loky import BrokenProcessPool

    backend = parallel.get_active_backend()[0]
    lazy = getattr(backend, "supports_return_generator", False)  # not multiprocessing's
    run = Parallel(n_jobs, return_as="generator" if lazy else "list")
    if getattr(backend, "supports_sharedmem", False):  # threads
        with stopping() as in_thread:
            yield from run(delayed(in_thread)(function, item) for item in items)
        return
    with TemporaryDirectory(prefix="statdisc-", ignore_cleanup_errors=True) as job:
        with open(path := Path(job, "function"), "wb") as file:
            pickle.dump(wrap_non_picklable_objects(function, keep_wrapper=False), file)
        # Local workers read the file. It is never mapped, since Windows could then not remove it.
        # joblib sends an array to a Dask cluster once. Dask would take apart an item that is a set
        # or a tuple, if it were an argument.
        local = isinstance(backend, parallel.LokyBackend | parallel.MultiprocessingBackend)
        pickled = path if local else np.fromfile(path, np.uint8)
        try:
            yield from run(delayed(partial(_run_task, job, item))(pickled) for item in items)
        except BrokenProcessPool as error:
            raise killed_worker() from error


def _run_task(job: str, item: Any, pickled: Path | np.ndarray) -> Any:
    if (function := _received.get(job)) is None:
        _received.clear()
        content = pickled.read_bytes() if isinstance(pickled, Path) else pickled.data
        function = _received[job] = pickle.loads(content)
    return function(item)


def _forget_workers() -> None:
    """Drop joblib's reusable pool in a forked child, which would wait on it for ever."""
    if pools := sys.modules.get("joblib.externals.loky.reusable_executor"):
        vars(pools).update(_executor=None, _executor_lock=threading.RLock())


at_fork(after_in_child=_forget_workers)


def uses_workers(n_jobs: int | None) -> bool:
    """Whether `map_jobs` would hand its work to joblib."""
    if n_jobs is None and "joblib" in sys.modules:
        return bool(sys.modules["joblib"].effective_n_jobs(None) != 1)
    return n_jobs not in (None, 1)


def shows_progress(progress: bool | None) -> bool:
    """Whether a bar is wanted. By default it is at a prompt and in a notebook."""
    if progress is not None:
        return progress
    return "ipykernel" in sys.modules or (hasattr(sys, "ps1") and sys.stderr.isatty())


def with_progress(
    items: Iterable[Item], total: int | None, label: str, progress: bool | None
) -> Iterable[Item]:
    """Iterate over `items` with a progress bar, if one is wanted. It appears after a second."""
    if not shows_progress(progress):
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=1, leave=False)
