"""Importing optional packages, with advice on how to install one that is missing."""

import importlib
from types import ModuleType

#: Modules that pip knows by another name. Its `docx` is an unrelated package.
_PACKAGES = {"docx": "python-docx"}


def extra(module: str, name: str) -> ModuleType:
    """Import a module that ``pip install statdisc[name]`` provides."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = _PACKAGES.get(module, module)
        raise ImportError(f"This needs the package {package}, {remedy(package, name)}") from error


def remedy(requirement: str, name: str) -> str:
    """The end of an error message, which says how to install a package of the extra `name`."""
    return (
        f'which comes with statdisc\'s extra {name!r}. Run pip install ".[{name}]" in a copy of '
        f'the project, or pip install "{requirement}" anywhere.'
    )
