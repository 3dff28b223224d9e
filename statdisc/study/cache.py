"""The study's cache: a JSON file for each cross-validation. docs/study.md gives the format.

Later releases must open these files. Change what a key or a result means only with a new
`VERSION`, and go on reading the old one.
"""

import dataclasses
import hashlib
import inspect
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from statdisc.base.errors import StatdiscError, quote
from statdisc.base.files import write_whole
from statdisc.learn.method import is_built_in
from statdisc.learn.sample import Sample
from statdisc.study.fingerprint import code_digest

FORMAT = "statdisc-study"
VERSION = 1

Key = dict[str, Any]

#: The keywords that our methods had when the format began. Any later one joins a key only where
#: it differs from its default, so that stored results stay valid. Never add to this.
_FIRST_KEYWORDS = {
    "LDA": "shrinkage",
    "RDA": "pooling shrinkage",
    "Fisher": "q",
    "Multilogit": "reference penalty",
    "NaiveBayes": "laplace density",
    "KDA": "bandwidth",
    "KNN": "k metric scale p",
    "CART": "cp min_split min_leaf max_depth criterion surrogates prune folds seed",
    "C45": "confidence min_leaf",
    "SVM": "kernel C scale gamma degree coef0",
}
#: Under separation these once defaulted to no penalty, so ``penalty=0`` has that default's key.
_LOGITS = ("Multilogit", "Ordinal")


class FoldAucs(NamedTuple):
    """One cross-validation: the AUC of each fold that has one, and why others failed."""

    auc: list[float]
    errors: list[str]
    cpu_seconds: float


class Cache:
    """Cross-validations by key, in a folder. With no folder nothing is kept."""

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        if not (folder is None or isinstance(folder, str | os.PathLike)):
            raise StatdiscError(f"cache must be the path of a folder, not {quote(folder)}.")
        self.folder = None if folder is None else Path(folder).expanduser()
        if self.folder is not None:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise self._unusable(error) from error

    def load(self, key: Key) -> FoldAucs | None:
        """What is stored for `key`; None if there is no file, or a damaged one."""
        if self.folder is None:
            return None
        try:
            stored = json.loads((self.folder / _file_name(key)).read_bytes())
            if (stored["format"], stored["version"], stored["key"]) != (FORMAT, VERSION, key):
                return None
            if not all(0 <= auc <= 1 + 1e-9 for auc in stored["auc"]):
                return None
            errors = list(map(str, stored["errors"]))
            return FoldAucs(list(stored["auc"]), errors, float(stored["cpu_seconds"]))
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def save(self, key: Key, aucs: FoldAucs) -> None:
        """Store a cross-validation. The file gets its name only once it is whole."""
        if self.folder is None:
            return
        stored = {"format": FORMAT, "version": VERSION, "key": key, **aucs._asdict()}
        try:
            write_whole(self.folder / _file_name(key), json.dumps(stored))
        except OSError as error:
            raise self._unusable(error) from error

    def _unusable(self, error: OSError) -> StatdiscError:
        return StatdiscError(
            f"The cache folder {quote(str(self.folder))} cannot be written: {error.strerror}."
        )


def digest(*arrays: np.ndarray, text: Any = None) -> str:
    """SHA-256 of `text` as JSON, and then of the arrays as little-endian doubles, row by row."""
    sha = hashlib.sha256(json.dumps(text, sort_keys=True, separators=(",", ":")).encode())
    for array in arrays:
        sha.update(np.where(np.isnan(array), np.nan, array).astype("<f8").tobytes())
    return sha.hexdigest()


def sample_digest(sample: Sample) -> str:
    """A digest of all that a method can learn from."""
    columns = [[c.name, c.term.name, len(c.levels or ()), c.ordered] for c in sample.columns]
    return digest(sample.X, sample.y, text=columns)


def describe(value: Any) -> Any:
    """A method, or one of its settings, as JSON that differs whenever the value does."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, list | tuple | np.ndarray):
        return [describe(item) for item in value]
    if isinstance(value, Mapping):
        return {"items": [describe(item) for item in value.items()]}
    if isinstance(value, type) or inspect.isroutine(value):
        return {"name": _full_name(value), **_code(value)}
    if dataclasses.is_dataclass(value):
        settings = {f.name: getattr(value, f.name) for f in _keyed_fields(value)}
    elif hasattr(value, "get_params"):
        settings = value.get_params(deep=False)
    else:
        raise _indescribable(value)
    if (name := _full_name(type(value))) in _LOGITS and value.penalty is None:
        settings["penalty"] = "firth if separated"
    elif name in _LOGITS and value.penalty == 0:
        settings = settings | {"penalty": None} if name == "Multilogit" else {}
    elif name in ("LDA", "RDA"):
        settings["shrinkage"] = _keyed_shrinkage(value.shrinkage, settings.get("pooling"))
    described = {name: describe(setting) for name, setting in settings.items()}
    return {"type": name, "settings": described, **_code(type(value))}


def _keyed_shrinkage(shrinkage: Any, pooling: Any) -> Any:
    """Unless the pooling was chosen, "auto" once meant "analytic", which so has that key."""
    if shrinkage == "auto":
        return "held out"
    return "auto" if shrinkage == "analytic" and pooling != "auto" else shrinkage


def _code(named: Any) -> dict[str, str]:
    """The user's own code may be edited under the same name. A library's goes by name alone."""
    return {"code": code} if (code := code_digest(named)) else {}


def _keyed_fields(value: Any) -> list[dataclasses.Field[Any]]:
    """The fields of a dataclass that go into a key. Of a user's class, all do."""
    fields, ours = dataclasses.fields(value), is_built_in(value)
    first = _FIRST_KEYWORDS.get(type(value).__name__, "").split()
    return [f for f in fields if not ours or f.name in first or getattr(value, f.name) != f.default]


def _full_name(named: Any) -> str:
    """Our own classes go by name alone, so that moving one leaves stored results valid."""
    module, name = str(named.__module__), str(named.__qualname__)
    if "<" in name or inspect.ismethod(named):  # these hold state that their names do not tell
        raise _indescribable(named)
    return name if module.startswith("statdisc.") else f"{module}.{name}"


def _indescribable(value: Any) -> StatdiscError:
    return StatdiscError(
        f"A cache cannot tell whether {quote(value)} has changed. Give the classifier plain "
        "values, and functions and classes from the top level of a module, or pass cache=None."
    )


def _file_name(key: Key) -> str:
    return f"v{VERSION}-{digest(text=key)}.json"
