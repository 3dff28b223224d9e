"""Running a library's code that ignores Ctrl-C in another process, which can be killed."""

import multiprocessing
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from statdisc.base.errors import StatdiscError
from statdisc.base.threads import Result, at_fork, result_of

#: Idle pools of one process each, kept for reuse. A process exits once it has idled so long.
_idle: list[Any] = []
_IDLE_SECONDS = 30


def can_run_aside() -> bool:
    """Whether this is the main process. A worker needs none: its parent can kill it."""
    return multiprocessing.parent_process() is None


def run_aside(function: Callable[..., Result], *arguments: Any) -> Result:
    """``function(*arguments)`` in another process, which is killed if this one is interrupted."""
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

    try:
        pool = _idle.pop()
    except IndexError:
        ignoring = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
        pool = ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, **ignoring)
    try:
        result = result_of(pool.submit(function, *arguments))
    except BaseException as error:
        pool.shutdown(kill_workers=True)
        if isinstance(error, BrokenProcessPool):
            raise killed_worker() from error
        raise
    _idle.append(pool)
    return result


def _end_idle() -> None:
    """Shut the idle pools before a fork: the child lacks their threads, and would hang on them."""
    with suppress(IndexError):
        while True:
            _idle.pop().shutdown(kill_workers=True)


at_fork(before=_end_idle, after_in_child=_idle.clear)


def killed_worker() -> StatdiscError:
    """The error for a process that ended in the middle of its work."""
    return StatdiscError(
        "A worker process was killed, most often by the system for want of memory. "
        "Use fewer workers, as with n_jobs=1, or fewer rows."
    )
