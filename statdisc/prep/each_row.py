"""Steps that work along each row, as on a spectrum or a composition. They learn nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from statdisc.base import limits
from statdisc.base.checks import check_integer, with_short_help
from statdisc.base.errors import UndefinedRows, count, listing, quote
from statdisc.base.types import Floats, Ints
from statdisc.frames.frame import as_slice
from statdisc.learn.calculation import Apply, Calculation, Expr
from statdisc.learn.sample import BaseSample, Column
from statdisc.prep.columns import ColumnStep, InPlace
from statdisc.prep.each_column import refuse_up_to, written_log

#: A row is constant if its standard deviation is no more than this share of its mean.
_FLAT = 1e-13
_NUMBERED = re.compile(r"(\D*?)(\d+\.?\d*)(\D*)")


@dataclass(frozen=True, repr=False)
class _AlongRows(ColumnStep):
    learns: ClassVar[bool] = False

    def at_least(self, fewest: int, sample: BaseSample, cure: str = "Give it more.") -> Ints:
        """`places`, of which there must be so many."""
        if len(places := self.places(sample)) < fewest:
            raise self.error(f"needs {fewest:,} columns, and has {len(places):,}. {cure}")
        return places


@dataclass(frozen=True, eq=False)
class _OfRows(InPlace):
    def verify(self) -> None:
        if len(self.places) < 2:
            raise ValueError("a step along the rows has too few columns")


@with_short_help
@dataclass(frozen=True, repr=False)
class snv(_AlongRows):
    r"""The standard normal variate, which removes each spectrum's own offset and gain.

    A value x becomes :math:`(x - m) / s`, where m and s are the mean and the standard deviation of
    its row, with the divisor one less than the number of columns.

    Parameters
    ----------
    columns : str, list or slice, optional
        As for `pca`.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.knn("species ~ .", sd.datasets.load("iris"), prepare=sd.prep.snv())
    >>> fit.prepared().iloc[0].round(2).tolist()
    [1.17, 0.44, -0.53, -1.08]
    """

    def fit(self, sample: BaseSample) -> RowScores:
        return RowScores(self.at_least(2, sample))


@dataclass(frozen=True, eq=False)
class RowScores(_OfRows):
    """Each row less its mean, over its standard deviation."""

    title: ClassVar[str] = "snv()"

    def check(self, X: Floats, columns: Sequence[Column]) -> None:
        X = X[:, as_slice(self.places)]
        if (flat := X.std(axis=1, ddof=1) <= _FLAT * np.abs(X.mean(axis=1))).any():
            first, last = (quote(columns[j].name) for j in self.places[[0, -1]])
            raise UndefinedRows(
                f"snv() cannot scale a constant row. In {count(flat.sum(), 'row')}, every column "
                f"from {first} to {last} has one value, such as {X[flat.argmax(), 0]:g}. Drop "
                "those rows.",
                flat,
            )

    def change(self, X: Floats) -> Floats:
        return (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, ddof=1, keepdims=True)

    def write(self, work: Calculation, x: list[Expr], names: list[str]) -> Iterable[Expr]:
        mean = work.linear("row mean", 0, np.full(len(x), 1 / len(x)), x)
        gaps = [work.sum([(1, column), (-1, mean)]) for column in x]
        squares = ((1 / (len(x) - 1), Apply("**", (gap, 2.0))) for gap in gaps)
        variance = work.let("row variance", work.sum(squares, "row variance"))
        sd = work.let("row sd", Apply("sqrt", (variance,)))
        least = work.let("least sd", work.sum([(_FLAT, Apply("abs", (mean,)))]))
        work.refusals.append(work.compare(sd, "<=", least))
        unit = work.let("row unit", work.case([(work.compare(sd, ">", least), sd)]))
        each = zip(names, gaps, strict=True)
        return (work.let(f"{name} snv", Apply("/", (gap, unit))) for name, gap in each)


@with_short_help
@dataclass(frozen=True, repr=False)
class clr(_AlongRows):
    r"""The centred log ratio, for parts of a whole such as shares of elements or of reads.

    A value x becomes :math:`\log x` less the mean of the logarithms in its row. The new columns sum
    to 0, so a method that needs independent ones leaves the last out, and says so.

    Parameters
    ----------
    columns : str, list or slice, optional
        As for `pca`.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.knn("species ~ .", sd.datasets.load("iris"), prepare=sd.prep.clr())
    >>> fit.prepared().iloc[0].round(2).tolist()
    [1.23, 0.85, -0.07, -2.01]
    """

    def fit(self, sample: BaseSample) -> LogRatios:
        return LogRatios(self.at_least(2, sample))


@dataclass(frozen=True, eq=False)
class LogRatios(_OfRows):
    """The logarithms less their mean in the row."""

    title: ClassVar[str] = "clr()"

    def check(self, X: Floats, columns: Sequence[Column]) -> None:
        cure = (
            "Replace zeros by a small value, such as half the detection limit, or leave the "
            "column out."
        )
        refuse_up_to(0, X, self.places, columns, "clr()", cure)

    def change(self, X: Floats) -> Floats:
        return (logs := np.log(X)) - logs.mean(axis=1, keepdims=True)

    def write(self, work: Calculation, x: list[Expr], names: list[str]) -> Iterable[Expr]:
        logs = [written_log(work, *each) for each in zip(x, names, strict=True)]
        mean = work.linear("mean log", 0, np.full(len(x), 1 / len(x)), logs)
        each = zip(names, logs, strict=True)
        return (work.linear(f"{name} clr", 0, [1, -1], [log, mean]) for name, log in each)


@with_short_help
@dataclass(frozen=True, repr=False)
class savgol(_AlongRows):
    """Savitzky and Golay's filter, which smooths each spectrum or takes its derivative.

    Each value comes from the least-squares polynomial through the window around it. At the ends,
    the first and the last window serve. The result is that of ``scipy.signal.savgol_filter``. The
    columns count as evenly spaced, one unit apart, in the order of the formula.

    Parameters
    ----------
    window : int
        The number of columns in a window, which must be odd.
    degree : int
        The degree of the polynomial, which must be less than the window.
    derivative : int
        0 smooths. 1 also removes an offset, and 2 a sloping baseline.
    columns : str, list or slice, optional
        As for `pca`.

    Examples
    --------
    >>> import statdisc as sd
    >>> step = sd.prep.savgol(3, degree=1, derivative=1)
    >>> fit = sd.knn("species ~ .", sd.datasets.load("iris"), prepare=step)
    >>> fit.prepared().iloc[0].round(2).tolist()
    [-1.85, -1.85, -1.65, -1.65]
    """

    window: int
    degree: int = 2
    derivative: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("window, in savgol(),", self.window, 3, limits.WINDOW)
        if not self.window % 2:
            raise self.error(f"needs an odd window, such as {self.window + 1}.")
        check_integer("degree, in savgol(),", self.degree, 0, min(self.window - 1, limits.DEGREE))
        check_integer("derivative, in savgol(),", self.derivative, 0, self.degree)

    def fit(self, sample: BaseSample) -> Filtered:
        from scipy.signal import savgol_filter

        places = self.at_least(self.window, sample, "Give a smaller window.")
        if not sample.resampled:
            self._check_order([sample.columns[j].name for j in places])
        weights = savgol_filter(np.eye(self.window), self.window, self.degree, self.derivative)
        return Filtered(places, weights)

    def _check_order(self, names: list[str]) -> None:
        """Names that differ only in a number, such as a wavelength, must rise or fall."""
        parts = [_NUMBERED.fullmatch(name) for name in names]
        if len({part and part.group(1, 3) for part in parts}) == 1 and parts[0]:
            moves = np.sign(np.diff([float(part[2]) for part in parts if part]))
            if (k := int((moves != moves[0]).argmax())) > 0:
                raise self.error(
                    f"needs the columns in the order of their numbers, but finds "
                    f"{listing(names[k - 1 : k + 2])}. Sort them, or name one run with columns=."
                )

    def flexibility(self) -> tuple[float, ...]:
        return -self.window, self.degree


@dataclass(frozen=True, eq=False)
class Filtered(InPlace):
    """Column k of `weights` makes the value at place k of a window, from all values in it."""

    weights: Annotated[Floats, "window window"]

    def verify(self) -> None:
        if len(self.weights) not in range(3, len(self.places) + 1, 2):
            raise ValueError("the window of savgol does not fit its columns")

    def change(self, X: Floats) -> Floats:
        from scipy.ndimage import correlate1d

        size, half = len(self.weights), len(self.weights) // 2
        new = correlate1d(X, self.weights[:, half], axis=1)
        new[:, :half] = X[:, :size] @ self.weights[:, :half]
        new[:, -half:] = X[:, -size:] @ self.weights[:, -half:]
        return new

    def _windows(self) -> Iterable[tuple[slice, Floats]]:
        """For each new column, the old ones that make it, and their weights."""
        size, width = len(self.weights), len(self.places)
        starts = np.clip(np.arange(width) - size // 2, 0, width - size).tolist()
        return ((slice(k, k + size), self.weights[:, j - k]) for j, k in enumerate(starts))

    def write(self, work: Calculation, x: list[Expr], names: list[str]) -> Iterable[Expr]:
        for name, (window, weights) in zip(names, self._windows(), strict=True):
            yield work.linear(f"{name} filtered", 0, weights, x[window])

    def pulled_back(self, slopes: Floats, width: int) -> Floats:
        old = slopes.copy()
        old[self.places] = 0
        for j, (window, weights) in zip(self.places, self._windows(), strict=True):
            old[self.places[window]] += np.outer(weights, slopes[j])
        return old
