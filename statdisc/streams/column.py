"""Moments, quantiles and labels of a variable in a source, each found by passes over it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats, Ints
from statdisc.formula.expression import Expression
from statdisc.formula.learning_values import LearningValues
from statdisc.frames.columns import as_numbers, kind_of
from statdisc.frames.frame import Frame
from statdisc.learn.sums import Extremes
from statdisc.moments.column_sums import ColumnSums
from statdisc.moments.group_sums import GroupSums
from statdisc.streams.examples import Examples
from statdisc.streams.reading import evaluated, needs_all_rows, values_of

#: The bits of an order statistic that one pass finds.
_DIGIT = 16


class LearningBatch(NamedTuple):
    """A batch: `every` row, the rows `used` to learn terms, and the cases `w` in each used row."""

    every: Frame
    used: Frame
    w: Floats


@dataclass(frozen=True, eq=False)
class ValuesInSource(LearningValues):
    """The values of an `expression`. `ask` totals a function of a `LearningBatch` in a pass."""

    expression: Expression
    ask: Callable[[Callable[[LearningBatch], Any]], Any]

    @cached_property
    def _sums(self) -> ColumnSums:
        return self.ask(partial(_column_sums, self.expression))

    @property
    def n(self) -> Any:
        return self._sums.n[0].squeeze()

    @property
    def mean(self) -> Any:
        return self.range[0] + self._sums.shift[0].squeeze()

    @property
    def rounding_of_mean(self) -> float:
        return float(self._sums.shift[0, 0] - (self.mean - self.range[0]))

    @property
    def range(self) -> tuple[Any, Any]:
        return self._sums.low[0].squeeze(), self._sums.high[0].squeeze()

    def squares(self, about: Any) -> Any:
        return self._sums.squares[0].squeeze() + self.n * (self.mean - about) ** 2

    def total(self, function: Callable[[Floats, Floats], Floats]) -> Floats:
        return self.ask(partial(_on_values, self.expression, function))

    def lacks_degree(self, degree: int, residual: float) -> bool:
        return not residual > 1e-20 * self.variance(0)

    @cached_property
    def extremes(self) -> Extremes:
        """The least and the greatest value, which may be dates."""
        return self.ask(partial(_extremes, self.expression))

    def labels(self, *, of_numbers: bool) -> Any:
        """Each label that occurs. A numeric column gives just one value, unless `of_numbers`."""
        found = self.ask(partial(_examples, self.expression, of_numbers))
        values, declared = evaluated(self.expression, Frame(found.table))
        return values if declared is None else declared

    def quantiles(self, probs: Any, low: float = -np.inf, high: float = np.inf) -> Floats:
        """Exact quantiles. Each of four passes finds 16 more bits of the order statistics."""
        if np.isfinite([low, high]).any():  # the extremes' last bits may vary between passes
            low, high = np.where(np.equal([low, high], self.range), [-np.inf, np.inf], [low, high])
        digits = partial(_digit_counts, self.expression, low, high)
        counts = self.ask(partial(digits, 64 - _DIGIT, None))
        if not len(counts):
            raise StatdiscError("there is no value to take a quantile of.")
        last = counts.sums.sum() - 1
        place = last * np.atleast_1d(np.asarray(probs, dtype=float))
        if not ((place >= 0) & (place <= last)).all():
            raise StatdiscError("a quantile's probability must be from 0 to 1.")
        ranks = np.r_[np.floor(place), np.ceil(place)]
        prefixes = np.zeros(len(ranks), dtype=np.intp)
        for shift in range(64 - _DIGIT, -1, -_DIGIT):
            order = np.argsort(counts.groups)
            before = np.r_[0, np.cumsum(counts.sums[0, order])[:-1]]
            keys = counts.groups[order][np.searchsorted(before, ranks, side="right") - 1]
            if shift < 64 - _DIGIT:  # a value whose last bits vary may have left its prefix
                keys = keys.clip((prefixes << _DIGIT) - 1, (prefixes + 1) << _DIGIT)
            prefixes = keys
            if shift:
                counts = self.ask(partial(digits, shift - _DIGIT, np.unique(prefixes)))
        below, above = np.split(_in_order(prefixes).view(float), 2)
        return below + (above - below) * (place % 1)


def _numbers(expression: Expression, rows: LearningBatch) -> Floats:
    if kind_of(values := values_of(expression, rows.used)) in ("date", "category"):
        raise needs_all_rows(expression)
    return as_numbers(expression.name, values)


def _extremes(expression: Expression, rows: LearningBatch) -> Extremes | None:
    values = values_of(expression, rows.used).dropna()
    if values.ndim > 1 or kind_of(values) in ("text", "category"):
        raise needs_all_rows(expression)
    return Extremes(values.min(), values.max()) if len(values) else None


def _column_sums(expression: Expression, rows: LearningBatch) -> ColumnSums | None:
    if not len(rows.w):
        return None
    x = _numbers(expression, rows).reshape(len(rows.w), -1)
    if np.isinf(x).any():
        raise StatdiscError(
            f"The term {expression.name!r} has infinite values. Drop them or set them to missing; "
            "for a logarithm of zero, use log1p()."
        )
    return ColumnSums.of(x, np.zeros(len(x), dtype=np.intp), rows.w, 1)


def _examples(expression: Expression, of_numbers: bool, rows: LearningBatch) -> Examples:
    return Examples.of(expression, rows.every, as_labels=of_numbers)


def _digit_counts(
    expression: Expression,
    low: float,
    high: float,
    shift: int,
    prefixes: Ints | None,
    rows: LearningBatch,
) -> GroupSums:
    """Count the cases by their leading bits. Those between two sorted `prefixes` are pooled."""
    x = _numbers(expression, rows)
    if x.ndim != 1:
        raise StatdiscError(f"The term {expression.name!r} takes one variable, not a matrix.")
    keys, inside = _in_order((x + 0.0).view(np.intp)) >> shift, (low <= x) & (x <= high)
    if prefixes is None:
        return GroupSums.of(keys[inside], None, rows.w[inside])
    own = inside & np.isin(leading := keys >> _DIGIT, prefixes)
    others = rows.w * (inside & ~own)
    between = np.diff([0, *(others @ (leading < prefix) for prefix in prefixes), others.sum()])
    edges = np.r_[(prefixes << _DIGIT) - 1, (prefixes[-1] + 1) << _DIGIT]
    return GroupSums.of(np.r_[keys[own], edges], None, np.r_[rows.w[own], between])


def _in_order(bits: Ints) -> Ints:
    """From the bits of floats to integers that sort as those do, and back."""
    return np.where(bits < 0, bits ^ (2**63 - 1), bits)


def _on_values(
    expression: Expression, function: Callable[[Floats, Floats], Floats], rows: LearningBatch
) -> Floats:
    present = ~np.isnan(x := _numbers(expression, rows))
    return function(x[present], rows.w[present])
