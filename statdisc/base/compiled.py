"""Compiling loops with numba. Import this, and modules that use it, where first needed."""

import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from statdisc.base.errors import StatdiscError, raise_if_interrupted

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
#: The most cells for which a kernel runs as plain Python: in one call, and in all its calls.
_CELLS_AT_ONCE, _CELLS_IN_ALL = 3_000, 30_000


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` that releases the GIL, and caches on disk where a folder is writable."""

    def compile_lazily(function: Function) -> Function:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            raise StatdiscError(
                "This method needs numba's compiler, which NUMBA_DISABLE_JIT has turned off. "
                "Unset that variable, and start Python again."
            )
        dispatcher = numba.njit(nogil=True, **_OPTIONS, **options)(function)
        dispatcher.__class__ = _Kernel
        try:
            dispatcher.enable_caching()
        except RuntimeError:  # no writable folder: compile in each process
            _Announcer.kept = "for this process"
        return cast(Function, dispatcher)

    return compile_lazily


def helper(*, allocates: bool = False, inline: bool = False) -> Callable[[Function], Function]:
    """A function that stays plain Python, and is compiled into the kernels that call it.

    Unless it `allocates`, it keeps no count of the references to arrays, which in a short loop
    costs more than the work. `inline` pastes it into a loop even if it looks too large for that.
    numba's cache sees a change only to the kernel's own file, so touch that after editing a helper.
    """
    return register_jitable(**_OPTIONS, _nrt=allocates, forceinline=inline)


def for_size(function: Function, cells: float) -> Function:
    """The kernel, or its plain Python if so few `cells` would take less time than compiling it.

    The kernel may call only helpers, and must mean the same in Python: it has no fastmath, divides
    no Python number by 0, and does no arithmetic on unsigned and signed numbers together.
    """
    compiled = cast(_Kernel, function)
    if not compiled.can_wait(cells):
        return function
    compiled.cells_left -= cells
    return cast(Function, compiled.uncompiled)


class _Kernel(CPUDispatcher):
    """A function that numba compiles at its first call."""

    cells_left: float = _CELLS_IN_ALL

    def can_wait(self, cells: float) -> bool:
        """Whether no compiled code exists yet, and so many cells are within Python's allowance."""
        return not (self.overloads or cells > min(_CELLS_AT_ONCE, self.cells_left) or self.on_disk)

    @cached_property
    def on_disk(self) -> bool:
        """Whether an earlier process has left compiled code, which loads in a moment."""
        folder, module = self.stats.cache_path, self.py_func.__module__.rpartition(".")[2]
        index = f"{module}.{self.py_func.__name__}-*.nbi"
        return folder is not None and any(Path(folder).glob(index))

    def uncompiled(self, *args: Any) -> Any:
        """Run it as Python, as silent about overflow and NaN as compiled code is."""
        with np.errstate(all="ignore"):
            return self.py_func(*args)

    def __call__(self, *args: Any, **named: Any) -> Any:
        try:
            return super().__call__(*args, **named)
        except SystemError as error:  # numba wraps a Ctrl-C that arrives as the kernel returns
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
