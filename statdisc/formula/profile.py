"""What a fit knows of each variable without its rows: its range, quartiles and typical value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, listing, quote
from statdisc.base.threads import blocks
from statdisc.base.types import Floats
from statdisc.formula.encoder import Encoder, readers_of
from statdisc.formula.variable import Variable
from statdisc.frames.columns import as_factor, as_numbers, kind_of, match_levels
from statdisc.frames.frame import Frame
from statdisc.learn.sums import Extremes

#: A number has levels if it takes at most so many values, with so many cases each on average.
_FEW_VALUES, _CASES_EACH = 12, 3
#: A value is far outside if it lies beyond the range by this share of the range.
_FAR = 0.5
#: The numbers that are sorted at a time, and the cells and rows that are kept of a source.
_CELLS, _KEPT_CELLS, _KEPT_ROWS = 2_000_000, 500_000, 10_000


class FiveNumbers(NamedTuple):
    """The five numbers of a box plot. The ends are rounded inward, so as not to be a case's own."""

    low: float
    lower_quartile: float
    median: float
    upper_quartile: float
    high: float


class Profile(NamedTuple):
    """The `FiveNumbers` of each of the `numbers`, and the `commonest` value of each other variable.

    Those others, and numbers with few values, have `levels`. Dates, free text and matrices have
    none of this.
    """

    numbers: Annotated[list[str], "numbers"]
    spreads: Annotated[Floats, "numbers 5"]
    levels: dict[str, list[Any]]
    commonest: dict[str, Any]

    @classmethod
    def of(cls, encoder: Encoder, frame: Frame, w: Floats | None, ends: Any = None) -> Profile:
        """That of some rows. If they are only a part, `ends` has the `Extremes` of all."""
        numbers, levels, commonest = dict.fromkeys(encoder.plain.names), {}, {}
        for name, own in readers_of(others := encoder.plain.variables).items():
            readers = [others[v] for v in own]
            if name in numbers or (values := frame[name]).ndim > 1:
                continue
            if is_measured(values, readers):
                numbers[name] = None
            elif known := _levels(name, values, readers):
                codes = match_levels(name, values, known, strict=False)
                levels[name] = list(known)
                commonest[name] = known[np.bincount(codes + 1, w, len(known) + 1)[1:].argmax()]
        names, spreads = list(numbers), np.empty((len(numbers), 5))
        for part in blocks(len(names), 1 + _CELLS // len(frame)):
            spreads[part], few = _spreads(_matrix(frame, names[part]), w)
            levels |= {names[part][j]: values for j, values in few.items()}
        if ends is not None:
            low, high = (end.reindex(names).to_numpy() for end in (ends.low, ends.high))
            for j in np.flatnonzero((low < spreads[:, 0]) | (high > spreads[:, 4])):
                if seen := levels.pop(names[j], None):  # the part lacks some of its values
                    seen = sorted({*seen, float(low[j]), float(high[j])})
                    levels |= {names[j]: seen} if len(seen) <= _FEW_VALUES else {}
            spreads[:, 0], spreads[:, 4] = np.fmin(spreads[:, 0], low), np.fmax(spreads[:, 4], high)
        return cls(names, _rounded_inward(spreads), levels, commonest)

    def verified(self, encoder: Encoder) -> Profile:
        """Itself, unless a file has made it that of other variables."""
        known = {*self.numbers, *self.levels} <= {*encoder.in_terms}
        if not known or not all(x in self.levels.get(n, ()) for n, x in self.commonest.items()):
            raise ValueError("the profile does not fit the variables")
        return self

    def of_number(self, name: str) -> FiveNumbers:
        """That of one of the `numbers`."""
        return FiveNumbers(*self.spreads[self.numbers.index(name)].tolist())

    def typical(self, names: Iterable[str], rows: int = 1) -> Frame:
        """Rows of the case that has the median of each number, and the commonest levels."""
        medians = dict(zip(self.numbers, self.spreads[:, 2].tolist(), strict=True))
        for name in (names := list(names)):
            if name not in medians and name not in self.commonest:
                raise StatdiscError(
                    f"This needs a typical value of {quote(name)}, which dates, free text and "
                    "matrices do not have. Make its terms columns of the data."
                )
        numbers = [name for name in names if name in medians]
        table = pd.DataFrame(np.tile([medians[name] for name in numbers], (rows, 1)), None, numbers)
        labels = {name: pd.Series([self.commonest[name]] * rows) for name in {*names} - {*numbers}}
        return Frame(table, labels)

    def typical_row(self, encoder: Encoder, others: Mapping[str, float] | None = None) -> Floats:
        """That case as a row of the design, perhaps with `others` for some of its values."""
        case = with_values(self.typical(encoder.in_terms), others := others or {})
        X = encoder.unfilled.encode(case, keep_missing=True, strict=False).X
        if (undefined := np.isnan(X[0])).any():
            name, at = encoder.columns[int(undefined.argmax())].term.name, listing(others.values())
            raise StatdiscError(
                f"{quote(name)} is undefined for a typical case{at and f' at {at}'}."
            )
        return X

    def far_outside(self, frame: Frame) -> list[str]:
        """For each row, the variables whose values lie far outside their range, as one text."""
        places = [j for j, name in enumerate(self.numbers) if name in frame]
        names, (low, high) = [self.numbers[j] for j in places], self.spreads[places][:, [0, 4]].T
        values, margin = _matrix(frame, names), _FAR * (high - low)
        outside, found = (values < low - margin) | (values > high + margin), [""] * len(frame)
        for row in np.flatnonzero(outside.any(axis=1)):
            found[row] = ", ".join(names[j] for j in np.flatnonzero(outside[row]))
        return found


@dataclass(frozen=True, eq=False)
class Glimpse:
    """Some rows of a source. Batches add up.

    A row's key is a random number for its place in its batch, and those with the least are kept.
    So is a row of weight 0 for each further value of the `factors`, if those are few.
    """

    table: pd.DataFrame
    w: Floats
    keys: Floats
    ends: Extremes
    factors: list[str]

    @classmethod
    def of(cls, encoder: Encoder, frame: Frame, w: Floats) -> Glimpse:
        table, keys = frame.only(encoder.inputs).table, np.random.default_rng(0).random(len(w))
        numbers = table.loc[:, [dtype.kind in "iuf" for dtype in table.dtypes]].astype(float)
        ends = Extremes(numbers.min(), numbers.max())
        computed = (v for v in encoder.plain.variables.values() if v.tree and v.levels)
        factors = [frame.header(name) for v in computed for name in v.expression.inputs]
        return cls(table, w, keys, ends, factors).thinned()

    def __add__(self, other: Glimpse) -> Glimpse:
        table = pd.concat([self.table, other.table], ignore_index=True)
        w, keys = np.r_[self.w, other.w], np.r_[self.keys, other.keys]
        return Glimpse(table, w, keys, self.ends + other.ends, self.factors).thinned()

    def thinned(self) -> Glimpse:
        most = min(_KEPT_ROWS, _KEPT_CELLS // max(self.table.shape[1], 1), len(self.w))
        rows = np.argpartition(self.keys, most - 1)[:most]
        firsts = (np.flatnonzero(~self.table[name].duplicated()) for name in self.factors)
        rare = np.setdiff1d([row for own in firsts if len(own) <= most for row in own], rows)
        w, keys = np.r_[self.w[rows], 0.0 * rare], np.r_[self.keys[rows], np.ones(len(rare))]
        return replace(self, table=self.table.take(np.r_[rows, rare].astype(int)), w=w, keys=keys)

    def profile(self, encoder: Encoder) -> Profile:
        return Profile.of(encoder, Frame(self.table), self.w, self.ends)


def is_measured(values: pd.Series, readers: Sequence[Variable]) -> bool:
    """Whether a column is continuous. One with many values is, even if terms only cut it."""
    if kind_of(values) != "number":
        return False
    if any(v.levels is None for v in readers):
        return True
    # The levels of factor(2 * x) are as many as the values, and those of cut(x, 3) are fewer.
    distinct = values.nunique()
    return distinct > _FEW_VALUES and all(2 * len(v.levels or ()) < distinct for v in readers)


def with_values(frame: Frame, values: Mapping[str, Any]) -> Frame:
    """The frame with other values in some columns: one for all rows, or one for each."""
    columns = {frame.header(name): pd.Series(x, frame.index) for name, x in values.items()}
    return frame.with_columns(columns)


def _levels(name: str, values: pd.Series, readers: Sequence[Variable]) -> tuple[Any, ...]:
    """A column's levels; none for dates and free text, whose values no file is to hold."""
    for variable in readers:
        if variable.tree is None:
            return variable.levels or ()
        if variable.labels[variable.expression.inputs.index(name) :][:1] == ((),):
            return ()
    return () if kind_of(values) in ("date", "other") else as_factor(name, values)[1]


def _matrix(frame: Frame, names: Sequence[str]) -> Floats:
    if ((places := frame.numeric_places(names)) >= 0).all():
        return frame.numbers(places)
    return np.column_stack([as_numbers(name, frame[name]) for name in names])


def _spreads(X: Floats, w: Floats | None) -> tuple[Floats, dict[int, list[float]]]:
    """R's quantiles of each column, with a row for each of its cases; and any few values."""
    ordered, columns = np.sort(X.T, axis=1), np.arange(X.shape[1])[:, None]
    weights = 1 if w is None else w[np.argsort(X.T, axis=1)]
    cases = np.cumsum(weights * ~np.isnan(ordered), axis=1)
    places = np.maximum(cases[:, -1:] - 1, 0) * np.array([0.25, 0.5, 0.75])
    below, above = (
        ordered[columns, np.column_stack([(cases > k[:, None]).argmax(axis=1) for k in ranks.T])]
        for ranks in (np.floor(places), np.ceil(places))
    )
    distinct = 1 + (np.diff(ordered, axis=1) > 0).sum(axis=1)
    few = np.flatnonzero(distinct <= np.minimum(_FEW_VALUES, cases[:, -1] / _CASES_EACH))
    values = {j: np.unique(ordered[j][~np.isnan(ordered[j])]).tolist() for j in few.tolist()}
    quartiles = below + (above - below) * (places % 1)
    return np.c_[ordered[:, 0], quartiles, np.fmax.reduce(ordered, axis=1)], values


def _rounded_inward(spreads: Floats) -> Floats:
    """The ends of each range, moved by under 2% of it to a round number."""
    low, high = spreads[:, 0], spreads[:, 4]
    unit = 10.0 ** np.floor(np.log10(np.where(high > low, high - low, 1) / 50))
    inward = np.ceil(low / unit - 1e-9) * unit, np.floor(high / unit + 1e-9) * unit
    low, high = (np.array([float(f"{end:.15g}") for end in ends]) for ends in inward)
    quartiles = spreads[:, 1:4]
    return np.c_[np.fmin(low, quartiles[:, 0]), quartiles, np.fmax(high, quartiles[:, 2])]
