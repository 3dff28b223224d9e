"""Plain values on their shortest way into a matrix. All others are left to a `Variable`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from statdisc.base import limits
from statdisc.base.threads import map_products
from statdisc.base.types import Bools, Floats, Ints
from statdisc.frames.frame import Frame, as_slice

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
        tame = all(map_products(_check_column, pairs))
    complete = np.ones(len(frame), dtype=bool)
    for j in () if tame else places:
        if (np.abs(X[:, j]) >= limits.MAGNITUDE).any():
            return None
        complete &= ~np.isnan(X[:, j])
    return complete


def lent_numbers(frame: Frame, names: Sequence[str]) -> Floats | None:
    """A tall frame's own memory, read-only, if it holds these columns as one tame matrix."""
    if len(frame) < _TALL or ((sources := frame.numeric_places(names)) < 0).any():
        return None
    glance = Frame(frame.table[:1]).numbers(sources)
    if not np.may_share_memory(glance, frame[names[0]].to_numpy()):
        return None
    X = frame.numbers(sources).view()
    X.flags.writeable = False
    return X if X.flags.f_contiguous and all(map_products(is_tame, [*X.T])) else None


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
    tame = map_products(_check_column, [(frame[n].to_numpy(), targets.get(n)) for n in numeric])
    return replace(frame, tame=frozenset(compress(numeric, tame))), X


def _check_column(pair: tuple[np.ndarray, Floats | None]) -> bool:
    """Whether a column `is_tame`. It is copied first, if there is a place for it."""
    source, target = pair
    if target is None:
        return is_tame(source)
    target[:] = source
    return is_tame(target)


def is_tame(numbers: Floats) -> bool:
    """Whether surely no number is missing, infinite or beyond the limit."""
    flat = numbers.ravel("K")
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.dot(flat, flat)) < limits.MAGNITUDE**2


def read_cell(value: Any, codes: Mapping[Hashable, int] | None) -> float | None:
    """A number as a float, or a level as its code; None for anything else."""
    if codes is not None:
        return codes.get(value) if isinstance(value, str | int | np.integer) else None
    is_number = isinstance(value, float | int) and abs(value) < 2**63
    return float(value) if is_number else None
