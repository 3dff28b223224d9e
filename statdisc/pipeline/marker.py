"""A cut-off in the units of a rule's one variable, as in "glucose >= 127.5"."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, silently
from statdisc.base.types import Floats, Ints
from statdisc.frames.columns import as_numbers, kind_of
from statdisc.frames.frame import Frame
from statdisc.pipeline.pipeline import Pipeline, R
from statdisc.pipeline.records import Cutoff, Marker

#: A rule that changes its decision more often, as neighbours may, has no cut-off to state.
_MOST_CHANGES = 4
#: The changes are sought among about so many of the marker's values.
_POINTS = 10_000


def with_marker(
    pipeline: Pipeline[R], frame: Frame | None, rows: Ints | None = None
) -> Pipeline[R]:
    """The pipeline with its cut-off in the marker's units too, if it reads just one number.

    The changes of decision are sought within the range of some `rows`; without any, at any size.
    """
    cutoff, names = pipeline.found(Cutoff), pipeline.encoder.inputs
    if cutoff is None or len(names) != 1:
        return pipeline
    sizes = np.geomspace(1e-9, 1e9, _POINTS // 2)
    points, digits = np.r_[-sizes[::-1], 0, sizes], 7
    if frame is not None:
        values = frame.take(rows, names)[names[0]]
        if values.ndim > 1 or kind_of(values) != "number":
            return pipeline
        points, digits = np.unique(as_numbers(names[0], values)), 4
        points = points[np.isfinite(points)]
        points = points[np.linspace(0, len(points) - 1, min(len(points), _POINTS)).astype(int)]
    marker = None
    with suppress(StatdiscError), silently(), np.errstate(all="ignore"):
        marker = _marker(partial(_calls, pipeline, cutoff.cut.positive), names[0], points, digits)
    records = (replace(r, marker=marker) if r is cutoff else r for r in pipeline.records)
    return replace(pipeline, records=tuple(records))


def _calls(pipeline: Pipeline[Any], positive: int, values: Floats) -> Ints:
    """For each value, 1 if the rule decides on the positive class, 0 if not, and -1 if it can't."""
    rows = pipeline.encode(pd.DataFrame({pipeline.encoder.inputs[0]: values}), strict=False)
    known = rows.spread(~np.isnan(rows.X.sum(axis=1)), False)  # some rules take a gap
    return np.where(known, pipeline.decide(rows) == positive, -1)


def _marker(
    calls: Callable[[Floats], Ints], name: str, points: Floats, digits: int
) -> Marker | None:
    called = calls(points)
    points, called = points[called >= 0], called[called >= 0]
    changes = np.flatnonzero(np.diff(called))
    if not 0 < len(changes) <= _MOST_CHANGES:
        return None
    values, ends = [], []
    for k in changes:
        low, high = points[k : k + 2]
        for _ in range(7):  # each round gains over two digits
            grid = np.linspace(low, high, 257)
            if (found := calls(grid)).min() < 0:
                return None  # the variable is a factor
            place = max(int(np.argmax(found != called[k])), 1)
            low, high = grid[place - 1 : place + 1]
        values.append(
            exact := float(high) if abs(high) > 1e-12 * np.ptp(points[k : k + 2]) else 0.0
        )
        # It is rounded only so far that every value in the data stays on its side.
        rounded = (float(f"{exact:.{d}g}") for d in range(digits, 18))
        shown = next((x for x in rounded if points[k] <= x <= points[k + 1]), exact)
        is_exact = shown in points or np.isclose(shown, exact, 1e-13, 0)
        ends.append((f"{shown:.15g}", "" if is_exact and not calls(np.array([shown]))[0] else "="))
    return Marker(values, _in_words(name, ends, starts_positive=bool(called[0])))


def _in_words(name: str, ends: list[tuple[str, str]], *, starts_positive: bool) -> str:
    """The positive stretches, from their `ends`, each a number with "=" if that belongs to it."""
    rest, parts = list(ends), []
    if starts_positive:
        value, equal = rest.pop(0)
        parts.append(f"{name} <{equal} {value}")
    for (low, from_low), (high, to_high) in zip(rest[::2], rest[1::2], strict=False):
        parts.append(f"{low} <{from_low} {name} <{to_high} {high}")
    if len(rest) % 2:
        parts.append(f"{name} >{rest[-1][1]} {rest[-1][0]}")
    return " or ".join(parts)
