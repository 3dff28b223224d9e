"""R's functions of text."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError
from statdisc.formula.r.vectors import like, logical, texts

_WORD_ENDS = {r"\<": r"\b(?=\w)", r"\>": r"\b(?<=\w)"}


def _each(function: Callable[[str], Any], x: Any, missing: Any = None) -> np.ndarray:
    """`function` of every label. It is called once for each distinct one."""
    labels = texts(x, spaces=True)
    codes, distinct = pd.factorize(labels.ravel())
    results = np.array([*map(function, distinct), missing], object if missing is None else float)
    return results[codes].reshape(labels.shape)


def as_character(x: Any) -> Any:
    """R's ``as.character``."""
    return like(texts(x), x)


def paste(*parts: Any, sep: str = " ") -> Any:
    """R's ``paste``, which writes a missing value as NA."""
    first, *others = (p if isinstance(p, str) else _or_na(texts(p, spaces=True)) for p in parts)
    for part in others:
        first = first + sep + part
    return like(first, *parts)


def paste0(*parts: Any) -> Any:
    """R's ``paste0``."""
    return paste(*parts, sep="")


def _or_na(labels: np.ndarray) -> np.ndarray:
    return np.where(pd.isna(labels), "NA", labels)


def _by_letter(change: Callable[[str], str], label: str) -> str:
    """As in R, a letter never becomes several."""
    return "".join(new if len(new := change(letter)) == 1 else letter for letter in label)


def bracketed(x: Any) -> Any:
    """Labels between marks, so that their outer spaces count when they are compared."""
    return like(_each("[{}]".format, x), x)


def tolower(x: Any) -> Any:
    """R's ``tolower``."""
    return like(_each(partial(_by_letter, str.lower), x), x)


def toupper(x: Any) -> Any:
    """R's ``toupper``."""
    return like(_each(partial(_by_letter, str.upper), x), x)


def trimws(x: Any) -> Any:
    """R's ``trimws``."""
    return like(_each(str.strip, x), x)


def substr(x: Any, start: int, stop: int) -> Any:
    """R's ``substr``, which counts from 1."""
    return like(_each(lambda label: label[max(int(start), 1) - 1 : max(int(stop), 0)], x), x)


def nchar(x: Any) -> Any:
    """R's ``nchar``."""
    return like(_each(len, x, np.nan), x)


def starts_with(x: Any, prefix: str) -> Any:
    """R's ``startsWith``."""
    found = _each(lambda label: label.startswith(prefix), x, np.nan)
    return logical(found == 1, np.isnan(found), x)


def ends_with(x: Any, suffix: str) -> Any:
    """R's ``endsWith``."""
    found = _each(lambda label: label.endswith(suffix), x, np.nan)
    return logical(found == 1, np.isnan(found), x)


def pythons_pattern(pattern: str) -> str:
    """A regular expression of R's as Python must write it."""

    def translated(found: re.Match[str]) -> str:
        if (part := found[0]) in _WORD_ENDS:
            return _WORD_ENDS[part]
        if part in (r"\A", r"\Z", "{,") or (part[0] == "[" and re.search(r"\\[^\W_]", part)):
            raise StatdiscError(
                f"R and Python read {part} differently. Write ^, $, {{0,n}}, [0-9] or the like."
            )
        return part.replace("\\", "\\\\") if part[0] == "[" else part  # there it is no escape

    return re.sub(r"\\.|\[\^?\]?[^\]]*\]|\{,", translated, pattern)


def grepl(pattern: str, x: Any, ignore_case: bool = False, *, fixed: bool = False) -> Any:
    """R's ``grepl``, with Python's regular expressions. A missing label never matches."""
    if not fixed and re.search(r"\[:\w+:\]", pattern):
        raise ValueError(r"classes such as [:digit:] are not known. Write \\d, \\s or [a-z].")
    search = re.compile(re.escape(pattern) if fixed else pattern, re.I if ignore_case else 0).search
    return logical(_each(lambda label: bool(search(label)), x, 0) == 1, False, x)
