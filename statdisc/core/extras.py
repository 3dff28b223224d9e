"""Packages that come only with one of the extras."""

import importlib
from types import ModuleType


def extra(module: str, name: str) -> ModuleType:
    """A module that comes with the extra of this name."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs the package {module}, which comes with statdisc's extra {name!r}. "
            f"In a copy of the project, run: pip install '.[{name}]'"
        ) from error
