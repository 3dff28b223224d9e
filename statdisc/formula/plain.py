"""Plain values on their shortest way into a matrix. All others are left to a `Variable`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from statdisc.core import limits
from statdisc.core.threads import map_threads
from statdisc.core.types import Bools, Floats, Ints
from statdisc.formula.frame import Frame, as_slice

#: From so many rows, columns are taken one by one, on threads.
_TALL = 100_000


def copy_numbers(frame: Frame, names: Sequence[str], X: Floats, places: Ints) -> Bools | None:
    """Copy columns to their `places` in `X`, and say which rows are complete.

    None if one is absent, is not of numpy's numbers, or has a value that is too large.
    """
    if ((sources := frame.numeric_places(names)) < 0).any():
        return None
    if len(frame) < _TALL:
        X[:, as_slice(places)] = numbers = frame.numbers(sources)
        tame = is_tame(numbers)
    else:
        pairs = [(frame[name].to_numpy(), X[:, j]) for name, j in zip(names, places, strict=True)]
        tame = all(map_threads(_check_column, pairs))
    complete = np.ones(len(frame), dtype=bool)
    for j in () if tame else places:
        if (np.abs(X[:, j]) >= limits.MAGNITUDE).any():
            return None
        complete &= ~np.isnan(X[:, j])
    return complete


def screened(
    frame: Frame, names: Sequence[str], wanted: Sequence[str]
) -> tuple[Frame, Floats | None]:
    """A tall frame that knows which of these columns are `Frame.tame`.

    If the `wanted` ones among them are all numbers, the same pass makes a matrix of those.
    """
    if len(frame) < _TALL:
        return frame, None
    numeric, X = list(compress(names, frame.numeric_places(names) >= 0)), None
    if wanted and set(wanted) <= set(numeric):
        X = np.empty((len(frame), len(wanted)), order="F")
    targets = {} if X is None else dict(zip(wanted, X.T, strict=True))
    tame = map_threads(_check_column, [(frame[n].to_numpy(), targets.get(n)) for n in numeric])
    return replace(frame, tame=frozenset(compress(numeric, tame))), X


def _check_column(pair: tuple[np.ndarray, Floats | None]) -> bool:
    """Whether a column `is_tame`. It is copied first, if there is a place for it."""
    source, target = pair
    if target is None:
        return is_tame(source)
    target[:] = source
    return is_tame(target)


def is_tame(numbers: Floats) -> bool:
    """Whether no number is missing, infinite or beyond the limit."""
    return float(numbers.max(initial=0)) < limits.MAGNITUDE > -float(numbers.min(initial=0))


def read_cell(value: Any, codes: Mapping[Hashable, int] | None) -> float | None:
    """A number as a float, or a level as its code; None for anything else."""
    if codes is not None:
        return codes.get(value) if isinstance(value, str | int | np.integer) else None
    is_number = isinstance(value, float | int) and abs(value) < 2**63
    return float(value) if is_number else None
