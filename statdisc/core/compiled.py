"""Compiling loops with numba. Import this, and modules that use it, where first needed."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.registry import CPUDispatcher

from statdisc.core.errors import StatdiscError, raise_if_interrupted

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` that releases the GIL, and caches on disk where a folder is writable."""

    def compile_lazily(function: Function) -> Function:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            raise StatdiscError(
                "This method needs numba's compiler, which NUMBA_DISABLE_JIT has turned off. "
                "Unset that variable, and start Python again."
            )
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        dispatcher.__class__ = _Interruptible
        try:
            dispatcher.enable_caching()
        except RuntimeError:  # no writable folder: compile in each process
            _Announcer.kept = "for this process"
        return cast(Function, dispatcher)

    return compile_lazily


class _Interruptible(CPUDispatcher):
    """Passes on a Ctrl-C that arrives as results are handed back, which numba wraps in an error."""

    def __call__(self, *args: Any, **named: Any) -> Any:
        try:
            return super().__call__(*args, **named)
        except SystemError as error:
            raise_if_interrupted(error)
            raise


class _Announcer(event.Listener):
    """Explains the pause of the first compilation in a process."""

    kept = "once for this installation"
    announced = False

    def on_start(self, started: Any) -> None:
        ours = str(started.data["dispatcher"].py_func.__module__).startswith("statdisc.")
        if ours and not self.announced:
            self.announced = True
            print(f"statdisc: compiling its inner loops, {self.kept} ...", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
