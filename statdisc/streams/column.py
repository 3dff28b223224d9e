"""What a term can ask of a column that it never sees whole. Each answer takes passes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats, Ints
from statdisc.formula.expression import Expression
from statdisc.formula.transforms import Orthogonal
from statdisc.frames.columns import as_numbers, kind_of
from statdisc.frames.frame import Frame
from statdisc.learn.sums import Extremes
from statdisc.moments.column_sums import ColumnSums
from statdisc.moments.group_sums import GroupSums
from statdisc.streams.examples import Examples
from statdisc.streams.screen import evaluated, needs_all_rows, values_of

#: An order statistic is found so many bits at a time.
_DIGIT = 16


class Learning(NamedTuple):
    """Every row of a batch, those that terms learn from, and the cases in each of the latter."""

    every: Frame
    used: Frame
    w: Floats


@dataclass(frozen=True, eq=False)
class Column:
    """The argument of a function in a term. `ask` gives the total of a function of `Learning`."""

    expression: Expression
    ask: Callable[[Callable[[Learning], Any]], Any]

    @cached_property
    def _sums(self) -> ColumnSums:
        return self.ask(partial(_column_sums, self.expression))

    @property
    def n(self) -> Any:
        """The cases that have a value. Like what follows, it is an array for a matrix."""
        return self._sums.n[0].squeeze()

    @property
    def low(self) -> Any:
        return self._sums.low[0].squeeze()

    @property
    def high(self) -> Any:
        return self._sums.high[0].squeeze()

    @property
    def mean(self) -> Any:
        return self.low + self._sums.shift[0].squeeze()

    def variance(self, ddof: int = 1) -> Any:
        return self._sums.squares[0].squeeze() / np.maximum(self.n - ddof, 1)

    @cached_property
    def extremes(self) -> Extremes:
        """The least and the greatest value, which may be dates."""
        return self.ask(partial(_extremes, self.expression))

    def labels(self, *, of_numbers: bool) -> Any:
        """Each label that any row has. Unless labels may be numbers, one number stands for all."""
        found = self.ask(partial(_examples, self.expression, of_numbers))
        values, declared = evaluated(self.expression, Frame(found.table))
        return values if declared is None else declared

    def quantiles(self, probs: Any, low: float = -np.inf, high: float = np.inf) -> Floats:
        """R's default quantiles of the values between two bounds, exactly, in four passes."""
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

    def orthogonal(self, degree: int) -> Orthogonal:
        """R's polynomials, with a pass for each degree."""
        found = Orthogonal(float(self.mean), [], [float(np.sqrt(self.n))])
        a = float(self._sums.shift[0, 0] - (found.mean - self.low))
        for _ in range(degree):
            trial = replace(found, a=[*found.a, a], b=[*found.b, 1.0])
            squares, moment = self.ask(partial(_polynomial_sums, self.expression, trial))
            if not squares > 1e-20 * self.variance(0):
                raise StatdiscError(f"degree {degree} needs more than {degree} distinct values.")
            found, a = replace(trial, b=[*found.b, float(np.sqrt(squares))]), moment / squares
        return found


def _numbers(expression: Expression, rows: Learning) -> Floats:
    if kind_of(values := values_of(expression, rows.used)) in ("date", "category"):
        raise needs_all_rows(expression)
    return as_numbers(expression.name, values)


def _extremes(expression: Expression, rows: Learning) -> Extremes | None:
    values = values_of(expression, rows.used).dropna()
    if values.ndim > 1 or kind_of(values) in ("text", "category"):
        raise needs_all_rows(expression)
    return Extremes(values.min(), values.max()) if len(values) else None


def _column_sums(expression: Expression, rows: Learning) -> ColumnSums | None:
    if not len(rows.w):
        return None
    x = _numbers(expression, rows).reshape(len(rows.w), -1)
    if np.isinf(x).any():
        raise StatdiscError(
            f"The term {expression.name!r} has infinite values. Drop them or set them to missing; "
            "for a logarithm of zero, use log1p()."
        )
    return ColumnSums.of(x, np.zeros(len(x), dtype=np.intp), rows.w, 1)


def _examples(expression: Expression, of_numbers: bool, rows: Learning) -> Examples:
    return Examples.of(expression, rows.every, as_labels=of_numbers)


def _digit_counts(
    expression: Expression,
    low: float,
    high: float,
    shift: int,
    prefixes: Ints | None,
    rows: Learning,
) -> GroupSums:
    """The cases by their leading bits. Those between two sorted `prefixes` get one key."""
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


def _polynomial_sums(expression: Expression, trial: Orthogonal, rows: Learning) -> Floats:
    x = _numbers(expression, rows)
    present = ~np.isnan(x)
    squares = trial.apply(x[present])[:, -1] ** 2 * rows.w[present]
    return np.array([squares.sum(), squares @ (x[present] - trial.mean)])
