"""The probabilities along a variable, and those of single cases, with their bounds."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.assess.delta import DeltaMethod
from statdisc.base import limits
from statdisc.base.checks import check_by_class, check_cells, check_choice, check_number
from statdisc.base.errors import RowsNeeded, StatdiscError, count, quote
from statdisc.base.threads import blocks, map_products
from statdisc.base.types import Floats, Ints
from statdisc.formula.encoder import Encoded
from statdisc.formula.imputer import FillingEncoder
from statdisc.formula.profile import Profile, with_values
from statdisc.frames.columns import as_numbers, match_levels
from statdisc.frames.frame import Frame
from statdisc.frames.reading import read_frame
from statdisc.learn.decision import unsqueezed
from statdisc.learn.sample import Sample
from statdisc.origin.origin import Origin, Rows
from statdisc.pipeline.pipeline import Pipeline, label_index
from statdisc.report.content import Table
from statdisc.report.frame import ReportFrame
from statdisc.results.about import free_name, reported

#: How a fit finds bounds, or why it has none.
Bounds = DeltaMethod | str

UNSCORED = "A row is blank if it lacks a value that the rule needs, or a term is undefined in it."
_AVERAGED = "Averaged over"
_TOO_NOISY = (
    "There are no bounds, as an average is biased with so many columns for the cases. Pass "
    "over='typical' for them."
)
_FIGURES = ["estimate", "lower", "upper"]
_POINTS = 41
#: The cells of the rows that are scored at a time, and of the totals that one pass adds up.
_CELLS, _TOTALS = 2_000_000, 20_000_000
#: Of n rows, a rule that may be slow is averaged over this many over n, or at least over these.
_PAIRS, _LEAST_ROWS = 20_000_000, 1_000


def predict_interval(origin: Origin[Any], bounds: Bounds, new: Any, alpha: float) -> ReportFrame:
    """The work of `Fit.predict_interval`."""
    check_number("alpha", alpha, 0, 1, strict=True)
    rows, pipeline = origin.encode(new), origin.pipeline
    check_by_class(len(rows.index), 3 * len(pipeline.labels))
    figures = np.full((len(rows.X), len(pipeline.labels), 3), np.nan)
    figures[..., 0] = unsqueezed(pipeline.score_prepared(rows.X).proba)
    for part in [] if isinstance(bounds, str) else blocks(len(rows.X), bounds.sets_at_once()):
        assert isinstance(bounds, DeltaMethod)
        totals = bounds.totals(bounds.coordinates(rows.X[part])[:, None], np.ones(1))
        figures[part] = _with_bounds(figures[part, :, 0], bounds, totals, alpha)
    frame = _long({"row": rows.index.to_flat_index()}, rows.spread(figures, np.nan), pipeline)
    note = _on_bounds(bounds, alpha)
    if isinstance(pipeline.encoder, FillingEncoder) and not isinstance(bounds, str):
        note += " They take a case's own filled values as known."
    note += f" {UNSCORED}" * (not rows.scorable.all())
    table = Table("Probabilities", frame, dict.fromkeys(_FIGURES, ".4f"), note, index=False)
    return reported(origin, table)


@dataclass(frozen=True, eq=False)
class Settings:
    """The values of `x` and of any `by`, and those at which further variables are `held`."""

    x: str
    by: str | None
    values: dict[str, pd.Index]
    held: dict[str, Any]

    @classmethod
    def read(cls, origin: Origin[Any], x: Any, by: Any, at: Any) -> Settings:
        names = origin.pipeline.encoder.in_terms
        if not names:
            raise StatdiscError("This rule uses no variable, and so has no effects.")
        given = dict(at) if isinstance(at, Mapping) else {} if at is None else {x: at}
        for argument, name in [("x", x), *[("by", by)] * (by is not None)]:
            check_choice(argument, name, names)
        for name in given:
            check_choice("Each key of at", name, names)
        if x == by:
            raise StatdiscError(f"x and by are both {quote(x)}.")
        profile = origin.profile
        found = {name: _checked(name, values, profile) for name, values in given.items()}
        for name in [x] if by is None else [x, by]:
            if name not in found:
                found[name] = _usual(name, origin.known_profile("Choosing at="), along=name == x)
        held = {name: found.pop(name) for name in given if name not in (x, by)}
        if several := [name for name, values in held.items() if len(values) > 1]:
            raise StatdiscError(f"at has several values of {quote(several[0])}. Pass that as by=.")
        size = np.prod([len(values) for values in found.values()], dtype=float)
        check_cells("The effects", size, limits.SETTINGS, "Pass fewer values as at=.")
        return cls(x, by, found, {name: values[0] for name, values in held.items()})

    @property
    def table(self) -> pd.DataFrame:
        """A row for each combination, in which `x` varies fastest."""
        names = [self.x] if self.by is None else [self.by, self.x]
        places = np.array(list(itertools.product(*(range(len(self.values[n])) for n in names))))
        columns = {name: self.values[name][k] for name, k in zip(names, places.T, strict=True)}
        return pd.DataFrame(columns)[names[::-1]]


def _checked(name: str, values: Any, profile: Profile | None) -> pd.Index:
    """The user's values of a variable, as the data has them."""
    listed = list(values) if pd.api.types.is_list_like(values) else [values]
    if not listed or (column := pd.Series(listed)).isna().any():
        raise StatdiscError(f"at must have a value of {quote(name)}, and none that is missing.")
    if profile and name in profile.commonest:
        levels = tuple(profile.levels[name])
        return label_index(levels)[match_levels(name, column, levels)]
    if profile and name in profile.numbers and not pd.api.types.is_numeric_dtype(column):
        return pd.Index(as_numbers(name, column))
    return label_index(listed)


def _usual(name: str, profile: Profile, *, along: bool) -> pd.Index:
    """All levels; for a number, points `along` its range, or else its quartiles."""
    levels = profile.levels.get(name, [])
    if name in profile.commonest or (levels and (along or len(levels) <= 5)):
        return label_index(levels)
    if name not in profile.numbers or np.isnan(profile.of_number(name).low):
        raise StatdiscError(f"The fit knows no range of {quote(name)}. Give its values as at=.")
    low, *quartiles, high = profile.of_number(name)
    return pd.Index(np.unique(np.linspace(low, high, _POINTS) if along else quartiles))


def effects(
    origin: Origin[Any], bounds: Bounds, settings: Settings, over: Any, alpha: float
) -> ReportFrame:
    """The work of `Fit.effects`."""
    figures, over_what, on_bounds = averages(origin, bounds, settings, over, alpha)
    taken, grid = [*_FIGURES, "class"], settings.table
    columns = {free_name(name, [*taken, *{*grid} - {name}]): grid[name] for name in grid}
    frame = _long(columns, figures, origin.pipeline)
    held = "".join(f" {quote(name)} is {quote(value)}." for name, value in settings.held.items())
    note = f"{over_what}.{held} {on_bounds}"
    if np.isnan(figures[..., 0]).any():
        note += " An estimate is blank where a term is undefined for some of the rows."
    if outside := origin.profile and next(
        filter(None, origin.profile.far_outside(Frame(grid.assign(**settings.held)))), ""
    ):
        note += f" Some values lie far outside the learning range: {outside}."
    formats = dict.fromkeys(_FIGURES, ".4f") | dict.fromkeys(columns, ".6g")
    own = dict.fromkeys(columns, "levels")
    return reported(origin, Table("Probabilities", frame, formats, note, index=False, own=own))


def averages(
    origin: Origin[Any], bounds: Bounds, settings: Settings, over: Any, alpha: float
) -> tuple[Floats, str, str]:
    """The estimates and bounds as settings by classes by 3, and words on the rows and bounds."""
    check_number("alpha", alpha, 0, 1, strict=True)
    pipeline, grid = origin.pipeline, settings.table.assign(**settings.held)
    if not origin.profile:  # an older file, in which only the terms know the levels
        for each in pipeline.encoder.plain.variables.values():
            if (each.levels or any(each.labels)) and {*each.expression.inputs} <= {*grid}:
                each.read_new(Frame(grid))
    total, over_what = _rows_to_average(origin, over, grid)
    if not isinstance(bounds, str) and not bounds.averages and over_what.startswith(_AVERAGED):
        bounds = _TOO_NOISY
    delta, found = None if isinstance(bounds, str) else bounds, []
    for part in blocks(len(grid), delta.sets_at_once(_TOTALS) if delta else len(grid)):
        cases, sums, totals = total(partial(_sums, pipeline, delta, grid[part]))
        found.append(_with_bounds(sums / cases, bounds, totals, alpha))
    return np.concatenate(found), over_what, _on_bounds(bounds, alpha)


def _rows_to_average(origin: Origin[Any], over: Any, grid: pd.DataFrame) -> tuple[Any, str]:
    """What adds up a job on frames, their weights and any classes; and words for those rows."""
    pipeline = origin.pipeline
    others = [name for name in pipeline.encoder.in_terms if name not in grid]
    if isinstance(over, str):
        check_choice("over, unless it is a frame,", over, ["rows", "typical"])
    if not others or (isinstance(over, str) and over == "typical"):
        frame = origin.known_profile("A typical case").typical(others) if others else None
        frame = frame or Frame(pd.DataFrame(index=[0]))
        words = "With the other variables at their medians or commonest levels"
        return lambda job: job(frame, np.ones(1), None), words if others else "At each value"
    if not isinstance(over, str):
        frame = read_frame(over)
        frame.require(others, "The data of over=")
        frame = frame.take(np.flatnonzero(_complete(origin, frame, grid)), pipeline.encoder.inputs)
        return _in_memory(origin, frame, np.ones(len(frame)), None)
    try:
        learned = origin.learned("Averaging over the rows")
    except RowsNeeded as error:
        raise StatdiscError(f"{error} Or pass over='typical', or a frame as over=.") from None
    under = ", weighted to meet the priors" * pipeline.priors_given
    factors = pipeline.priors / learned.sample.shares
    if not isinstance(learned, Rows):
        words = f"{_AVERAGED} the {count(learned.sample.n_rows, 'learning row')}{under}"
        return lambda job: learned.total(partial(_of_batch, job, factors), "effects"), words
    design, sample = learned.design, learned.sample
    frame = design.frame.take(design.rows, pipeline.encoder.inputs)
    total, words = _in_memory(origin, frame, sample.w * factors[sample.y], sample.y)
    return total, words + under


def _complete(origin: Origin[Any], frame: Frame, grid: pd.DataFrame) -> Any:
    """The rows that can be scored once the grid's variables are set."""
    usual = {name: column.iloc[len(grid) // 2] for name, column in grid.items()}
    if profile := origin.profile:
        known = [name for name in grid if name in profile.numbers or name in profile.commonest]
        usual |= {name: profile.typical([name])[name].iloc[0] for name in known}
    rows = origin.encode(with_values(frame, {n: [x] * len(frame) for n, x in usual.items()}))
    if not rows.scorable.any():
        raise StatdiscError("The data of over= has no row that the rule can score.")
    return rows.scorable


def _in_memory(origin: Origin[Any], frame: Frame, w: Floats, y: Ints | None) -> tuple[Any, str]:
    pipeline, kind = origin.pipeline, "given" if y is None else "learning"
    words, encoder = f"the {count(len(w), f'{kind} row')}", pipeline.encoder
    slow = pipeline.rule.holds_rows() or origin.family is None
    if slow and (most := max(_PAIRS // len(w), _LEAST_ROWS)) < len(w):
        rows = np.random.default_rng(0).choice(len(w), most, replace=False)
        frame, w, y, words = frame.take(rows), w[rows], None, f"a random {most:,} of {words}"
    frame = frame.only(encoder.inputs).numbered()
    if isinstance(encoder, FillingEncoder) and not any(
        each.asks_for_gaps for each in encoder.plain.variables.values()
    ):  # or else the filled values would follow the variables that are set
        filled = encoder.imputer.filled(frame, encoder.inputs, strict=False)
        frame = Frame(filled.table, filled.extra)
    return lambda job: job(frame, w, y), f"{_AVERAGED} {words}"


def _of_batch(job: Any, factors: Floats, sample: Sample, frame: Frame) -> Any:
    return job(frame.numbered(), sample.w * factors[sample.y], sample.y)


def _sums(
    pipeline: Pipeline[Any],
    delta: DeltaMethod | None,
    grid: pd.DataFrame,
    frame: Frame,
    w: Floats,
    y: Ints | None,
) -> tuple[float, Floats, Floats | None]:
    """The cases; and for each row of the `grid`, the sums of their probabilities and any totals.

    `y` has their classes, if they are the learning rows.
    """
    if isinstance(encoder := pipeline.encoder, FillingEncoder) and not all(
        name in frame or name in grid for name in encoder.inputs
    ):
        pipeline = replace(pipeline, own_encoder=encoder.unfilled)
    n = len(w)

    def add_up(some: pd.DataFrame) -> tuple[Floats, Any]:
        tiled = frame.take(np.tile(np.arange(n), len(some))).numbered() if len(some) > 1 else frame
        values = {name: column.array.repeat(n) for name, column in some.items()}
        rows = pipeline.encode(with_values(tiled, values), strict=False)
        sums = w @ _by_set(rows, unsqueezed(pipeline.score_prepared(rows.X).proba), n)
        if not delta:
            return sums, None
        Z = _by_set(rows, delta.coordinates(rows.X), n)
        return sums, delta.totals(Z if y is None else delta.as_if_new(Z, y), w)

    parts = [grid[part] for part in blocks(len(grid), 1 + _CELLS // (n * encoder.width))]
    # Other rules have threads of their own, or are the user's.
    sums, totals = zip(*(map_products if delta else map)(add_up, parts), strict=True)
    return float(w.sum()), np.concatenate(sums), np.concatenate(totals) if delta else None


def _by_set(rows: Encoded, values: Floats, n: int) -> Floats:
    return rows.spread(values, np.nan).reshape(-1, n, values.shape[1])


def _with_bounds(estimates: Floats, bounds: Bounds, totals: Any, alpha: float) -> Floats:
    """Bounds around unbiased scores are widened until they hold the rule's own estimate."""
    lower, upper = [np.nan] * 2 if isinstance(bounds, str) else bounds.bounds(totals, alpha)
    return np.stack([estimates, np.minimum(lower, estimates), np.maximum(upper, estimates)], axis=2)


def _long(columns: Mapping[str, Any], figures: Floats, pipeline: Pipeline[Any]) -> pd.DataFrame:
    """A row for each entry of the `columns` and each class."""
    labels = pipeline.labels
    frame = {name: values.array.repeat(len(labels)) for name, values in columns.items()}
    frame["class"] = labels.array.take(np.tile(np.arange(len(labels)), len(figures)))
    return pd.DataFrame(frame | dict(zip(_FIGURES, figures.reshape(-1, 3).T, strict=True)))


def _on_bounds(bounds: Bounds, alpha: float) -> str:
    if isinstance(bounds, str):
        return bounds
    return f"Lower and upper are {100 * (1 - alpha):g}% bounds. {bounds.note}".strip()
