"""A digest of the user's own code, so that a cache can tell when it has been edited."""

import dis
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_PLAIN = (bool, int, float, complex, str, bytes, type(None), np.generic)


def code_digest(named: Any) -> str | None:
    """A digest of a class or function, and of the user's code that it uses. None for a library's.

    It reads the bytecode, since a notebook has no source file. Comments and line numbers do not
    count.
    """
    if not _is_users(named):
        return None
    return hashlib.sha256(repr(list(_parts(named, {}))).encode()).hexdigest()


def _is_users(named: Any) -> bool:
    name = named.__name__ if isinstance(named, ModuleType) else str(named.__module__)
    if name.partition(".")[0] in {"statdisc", *sys.stdlib_module_names} - {"__main__"}:
        return False
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    installed = {"site-packages", "dist-packages"} & set(file.parts)
    return not (installed or file.is_relative_to(sysconfig.get_path("stdlib")))


def _parts(value: Any, seen: dict[int, Any]) -> Iterator[Any]:
    if isinstance(value, _PLAIN):
        yield value
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    elif isinstance(value, set | frozenset):
        yield sorted(repr(item) for item in value if isinstance(item, _PLAIN))
    elif id(value) not in seen:
        seen[id(value)] = value  # kept, so that no other object gets its id
        for member in _members(value):
            yield from _parts(member, seen)


def _members(value: Any) -> list[Any]:
    """What a value's behaviour depends on."""
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Mapping):
        return [*value, *value.values()]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, type | FunctionType) and not _is_users(value):
        return [value.__qualname__]
    if isinstance(value, FunctionType):
        cells = inspect.getclosurevars(value).nonlocals
        return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, *_named_by(value)]
    if isinstance(value, type):
        state = {n for f in vars(value).values() for n in _assigned(getattr(f, "__code__", None))}
        own = {k: v for k, v in vars(value).items() if k not in state and _is_defined(k, v)}
        return [value.__bases__, own]
    wrapped = ("__wrapped__", "__func__", "fget", "func", "args", "keywords", "py_func")
    return [inner for name in wrapped if (inner := getattr(value, name, None)) is not None]


def _is_defined(name: str, member: Any) -> bool:
    """Whether a class's member is code or a setting, and not Python's own bookkeeping."""
    return isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))


def _named_by(function: FunctionType) -> list[Any]:
    """The globals that a function reads, and what it reads of the user's other modules."""
    codes = list(_codes(function.__code__))
    names = sorted({n for code in codes for n in code.co_names} - _assigned(function.__code__))
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [value for value in found if isinstance(value, ModuleType) and _is_users(value)]
    found += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    return [value for value in found if not isinstance(value, ModuleType)]


def _assigned(code: CodeType | None) -> set[str]:
    """The names that code assigns or appends to. They hold its state, and not its settings."""
    ops = [op for each in _codes(code) for op in dis.get_instructions(each)]
    stored = {op.argval for op in ops if op.opname in ("STORE_GLOBAL", "STORE_ATTR")}
    return stored | {name.argval for name, op in pairwise(ops) if op.argval == "append"}


def _codes(code: Any) -> Iterator[CodeType]:
    if isinstance(code, CodeType):
        yield code
        for constant in code.co_consts:
            yield from _codes(constant)
