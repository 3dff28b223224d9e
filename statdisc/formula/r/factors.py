"""R's functions that make factors and turn them back into numbers, and patsy's ``C``."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.checks import check_integer
from statdisc.base.errors import StatdiscError, count, listing
from statdisc.base.types import Floats, Ints
from statdisc.formula.r.vectors import (
    Declared,
    as_series,
    is_numeric,
    kind,
    like,
    logical,
    numbers,
    seq,
    text_of,
    texts,
    truths,
    whole,
)
from statdisc.frames.columns import as_factor, distinct


@dataclass(frozen=True)
class Contrast:
    """One of patsy's contrasts by name: ``Sum``, or with its argument, ``Treatment("b")``."""

    kind: str
    argument: Any = None

    def __call__(self, argument: Any = None, **named: Any) -> "Contrast":
        return Contrast(self.kind, next(iter(named.values()), argument))


@dataclass(frozen=True)
class RContrast(Contrast):
    """``contr.sum`` and its like. Their first argument is the number of levels, which we know."""

    def __call__(self, n: Any = None, base: Any = None, *, scores: Any = None) -> Contrast:  # type: ignore[override]
        if self.kind == "Treatment" and base is not None:
            check_integer("base", whole(base))
            return RContrast(self.kind, whole(base) - 1)
        return self if scores is None and base is None else RContrast(self.kind, scores)


def levels_of(x: Any) -> tuple[Ints, list[Hashable]]:
    """Codes and levels: all those of a Categorical, else the values that occur, sorted."""
    values = as_series(x)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return distinct("it", values)
    codes, levels = as_factor("it", values)
    return codes, list(levels)


def places(labels: Sequence[Hashable], levels: Sequence[Hashable]) -> Ints:
    """Where each label stands among the levels, or -1, and a last -1. As in R, 1 matches "1"."""
    known: dict[Hashable, int] = {text_of(level): code for code, level in enumerate(levels)}
    known |= {level: code for code, level in enumerate(levels)}
    found = (known.get(label, known.get(text_of(label), -1)) for label in labels)
    return np.array([*found, -1], dtype=np.intp)


def level_names(x: Any) -> np.ndarray:
    """R's ``levels``."""
    return np.array(levels_of(x)[1], dtype=object)


def match(x: Any, table: Any) -> Any:
    """R's ``match``: the first place of each value in the table, from 1."""
    (codes, labels), backwards = levels_of(x), _listed(table)[::-1]
    place = places(labels, backwards)
    place[-1] = max(np.flatnonzero(pd.isna(backwards)), default=-1)  # NA matches NA
    found = place[codes]
    return like(np.where(found < 0, np.nan, len(backwards) - found), x)


def _factor(codes: Ints, levels: Sequence[Hashable], x: Any, ordered: bool = False) -> pd.Series:
    """The Categorical of these codes. Levels of one name are merged."""
    merged, names = pd.factorize(pd.Index(list(levels), tupleize_cols=False))
    values = pd.Categorical.from_codes(np.append(merged, -1)[codes], names, ordered)
    return pd.Series(values, as_series(x).index, name=as_series(x).name)


def _listed(values: Any) -> list[Hashable]:
    return [values] if np.ndim(values) == 0 else list(pd.Index(values, tupleize_cols=False))


def is_ordered(x: Any) -> bool:
    """R's ``is.ordered``."""
    return bool(getattr(as_series(x).dtype, "ordered", False))


def categorical(
    x: Any, contrast: Any = None, levels: Sequence[Hashable] | None = None, *, contr: Any = None
) -> Declared:
    """patsy's ``C``, and R's."""
    contrast = contrast if contr is None else contr
    if levels is None:
        return Declared(as_series(x), contrast)
    if isinstance(levels, int):
        raise StatdiscError("R's how.many is not supported. Pass a matrix of those contrasts.")
    (codes, found), levels = distinct("it", as_series(x)), list(levels)
    place = places(found, levels)
    if len(unlisted := np.unique(codes[(codes >= 0) & (place[codes] < 0)])):
        raise StatdiscError(
            f"it has {listing(found[k] for k in unlisted)}, but its levels are {listing(levels)}."
        )
    return Declared(_factor(place[codes], levels, x, is_ordered(x)), contrast)


def factor(
    x: Any, levels: Any = None, labels: Any = None, exclude: Any = np.nan, ordered: Any = None
) -> Declared:
    """R's ``factor``. A value outside `levels` is missing."""
    left_out = [] if exclude is None else as_series(exclude).dropna().tolist()
    if levels is None and isinstance(as_series(x).dtype, pd.CategoricalDtype):
        x = as_series(x).cat.remove_unused_categories()
    if levels is None and labels is None and not left_out and ordered is None:
        return Declared(as_series(x)) if exclude is not None else add_na(x)
    codes, found = levels_of(x)
    levels = found if levels is None else _listed(levels)
    levels = [v for v, place in zip(levels, places(levels, left_out), strict=False) if place < 0]
    names = levels if labels is None else _listed(labels)
    if len(names) == 1 < len(levels):
        names = [f"{names[0]}{k + 1}" for k in range(len(levels))]
    if len(names) != len(levels):
        raise StatdiscError(
            f"it has {count(len(names), 'label')} for the levels {listing(levels)}."
        )
    ordered = is_ordered(x) if ordered is None else bool(ordered)
    made = _factor(places(found, levels)[codes], names, x, ordered)
    return Declared(made) if exclude is not None else add_na(made)


def as_factor_(x: Any, levels: Any = None) -> Declared:
    """R's ``as.factor``, which unlike ``factor`` keeps unused levels."""
    return Declared(as_series(x)) if levels is None else factor(x, levels)


def ordered(x: Any, levels: Any = None, labels: Any = None) -> Declared:
    """R's ``ordered``."""
    return factor(x, levels, labels, ordered=True)


def relevel(x: Any, ref: Hashable) -> Declared:
    """R's ``relevel``, with `ref` as a label. It becomes the first level."""
    codes, levels = levels_of(x)
    first = places([ref], levels)[0]
    moved = sorted(levels, key=lambda level: first < 0 or level != levels[first])
    return Declared(_factor(places(levels, moved)[codes], moved, x))


def add_na(x: Any) -> Declared:
    """R's ``addNA``: missing is a level of its own, the last."""
    codes, levels = levels_of(x)
    return Declared(_factor(np.where(codes < 0, len(levels), codes), [*levels, "NA"], x))


def interaction(
    *factors: Any, drop: bool = False, sep: str = ".", lex_order: bool = False
) -> Declared:
    """R's ``interaction``: one factor of all combinations, in which the first varies fastest."""
    direction = 1 if lex_order else -1
    codes, levels = zip(*map(levels_of, factors[::direction]), strict=True)
    sizes = [len(each) for each in levels]
    if math.prod(sizes) > limits.LEVELS:
        raise StatdiscError(
            f"it has {math.prod(sizes):,} combinations of levels; the limit is {limits.LEVELS:,}."
        )
    names = [sep.join(map(text_of, each[::direction])) for each in itertools.product(*levels)]
    joint = np.zeros(len(codes[0]), dtype=np.intp)
    for each, size in zip(codes, sizes, strict=True):
        joint = joint * size + each
    made = _factor(np.where(np.min(codes, axis=0) < 0, -1, joint), names, factors[0])
    return factor(made) if drop else Declared(made)


def colon(a: Any, b: Any) -> Any:
    """R's ``:`` inside a call: the numbers from `a` to `b`, or the interaction of two factors."""
    if not (is_numeric(a) and is_numeric(b)):
        return interaction(a, b, sep=":", lex_order=True)
    if np.size(a) != 1 or np.size(b) != 1:
        raise StatdiscError("inside a call, a:b counts from a to b. For a product, write a * b.")
    return seq(*(whole(float(numbers(x).item())) for x in (a, b)))


def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Any:
    """R's ``cut``, at given breaks. A value outside them is missing."""
    values, breaks = numbers(x), np.sort(numbers(breaks))
    if len(breaks) < 2 or not (breaks[1:] > breaks[:-1]).all():
        raise StatdiscError(f"its breaks must be two or more that differ, not {listing(breaks)}.")
    codes = np.searchsorted(breaks, values, "left" if right else "right") - 1
    if include_lowest:
        codes[values == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    codes[codes > len(breaks) - 2] = -1
    if labels is False:
        return like(np.where(codes < 0, np.nan, codes + 1), x)
    names = intervals(breaks, include_lowest, right, dig_lab) if labels is None else _listed(labels)
    if len(names) != len(breaks) - 1:
        raise StatdiscError(
            f"it has {count(len(names), 'label')} for {count(len(breaks) - 1, 'interval')}."
        )
    return Declared(_factor(codes, names, x, bool(ordered_result)))


def intervals(breaks: Floats, closed: bool, right: bool, digits: int) -> list[Any]:
    """The names of the intervals between breaks, in as few digits as tell the breaks apart."""
    for shown in range(int(digits), 18):
        ends = [
            f"{end + 0.0:.{shown}g}".replace("-inf", "-Inf").replace("inf", " Inf")
            for end in breaks
        ]
        if len(set(ends)) == len(ends):
            break
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in itertools.pairwise(ends)]
    if closed:
        names[0 if right else -1] = f"[{names[0 if right else -1][1:-1]}]"
    return names


def as_numeric(x: Any) -> Any:
    """R's ``as.numeric``: a factor's codes from 1, or the numbers that text spells."""
    if kind(x) == "category":
        codes = levels_of(x)[0]
        return like(np.where(codes < 0, np.nan, codes + 1.0), x)
    if kind(x) == "date":
        return (x - (pd.Timestamp(0, tz=x.dt.tz) if x.dtype.kind == "M" else 0 * x)).dt.days * 1.0
    if kind(x) == "text":
        labels = texts(x)
        spelled = pd.to_numeric(labels.ravel(), errors="coerce").astype(float)
        return like(spelled.reshape(labels.shape), x)
    values = numbers(x)
    return like(values[:, 0] if values.shape[1:] == (1,) else values, x)


def as_vector(x: Any) -> Any:
    """R's ``as.vector``, which turns a factor into its labels."""
    return like(texts(x), x) if kind(x) == "category" else x


def as_integer(x: Any) -> Any:
    """R's ``as.integer``, which drops the fraction."""
    return np.trunc(as_numeric(x))


def as_logical(x: Any) -> Any:
    """R's ``as.logical``."""
    if is_numeric(x):
        return logical(truths(x) == 1, np.isnan(truths(x)), x)
    labels = texts(x)
    true, false = (
        np.isin(labels, [word, word.lower(), word.title(), word[0]]) for word in ("TRUE", "FALSE")
    )
    return logical(true, ~(true | false), x)
