"""Steps that look at one column at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from statdisc.base.checks import check_choice, check_integer, check_number, with_short_help
from statdisc.base.errors import UndefinedRows, count, quote
from statdisc.base.types import Floats, Ints
from statdisc.learn.calculation import Apply, Calculation, Expr
from statdisc.learn.sample import BaseSample, Column
from statdisc.learn.step import Kept
from statdisc.moments.aliasing import is_constant
from statdisc.moments.column_sums import column_sums
from statdisc.prep.columns import ColumnStep, InPlace


@with_short_help
@dataclass(frozen=True, repr=False)
class scale(ColumnStep):
    r"""Centre each column, and divide it by its standard deviation or by the root of that.

    A value x becomes :math:`(x - \bar x) / s`, or with Pareto scaling
    :math:`(x - \bar x) / \sqrt s`. A constant column is only centred.

    Parameters
    ----------
    by : {"sd", "pareto"}
        Pareto scaling leaves large signals some of their weight, as is usual in metabolomics.
    columns : str, list or slice, optional
        As for `pca`.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.lda("species ~ .", sd.datasets.load("iris"), prepare=sd.prep.scale())
    >>> fit.prepared().std().round(6).tolist()
    [1.0, 1.0, 1.0, 1.0]
    """

    by: Literal["sd", "pareto"] = "sd"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("by, in scale(),", self.by, ["sd", "pareto"])

    def fit(self, sample: BaseSample) -> Scaled:
        centre, sds = spreads(sample, places := self.places(sample))
        return Scaled(places, centre, np.where(sds > 0, sds if self.by == "sd" else sds**0.5, 1))


@dataclass(frozen=True, eq=False)
class Scaled(InPlace):
    """``(x - centre) / unit``."""

    centre: Annotated[Floats, "chosen"]
    unit: Annotated[Floats, "chosen"]

    def verify(self) -> None:
        if not (self.unit > 0).all():
            raise ValueError("a unit of scale is not positive")

    def change(self, X: Floats) -> Floats:
        return (X - self.centre) / self.unit

    def write(self, work: Calculation, x: list[Expr], names: list[str]) -> Iterable[Expr]:
        for column, name, centre, unit in zip(x, names, self.centre, self.unit, strict=True):
            gap = work.sum([(1, column), (-centre, 1.0)])
            yield work.let(f"{name} scaled", Apply("/", (gap, float(unit))))

    def pulled_back(self, slopes: Floats, width: int) -> Floats:
        old = slopes.copy()
        old[self.places] /= self.unit[:, None]
        return old


@with_short_help
@dataclass(frozen=True, repr=False)
class log(ColumnStep):
    r"""Take the natural logarithm, :math:`\log(x + \text{offset})`.

    Parameters
    ----------
    offset : float
        What is added first. Counts with zeros usually get 1.
    columns : str, list or slice, optional
        As for `pca`.

    Examples
    --------
    >>> import statdisc as sd
    >>> step = sd.prep.log(columns="petal*")
    >>> fit = sd.lda("species ~ .", sd.datasets.load("iris"), prepare=step)
    >>> fit.prepared().iloc[0].round(2).tolist()
    [5.1, 3.5, 0.34, -1.61]
    """

    offset: float = 0

    learns: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("offset, in log(),", self.offset)

    def fit(self, sample: BaseSample) -> Logged:
        return Logged(self.places(sample), float(self.offset))


@dataclass(frozen=True, eq=False)
class Logged(InPlace):
    """``log(x + offset)``."""

    offset: float

    title: ClassVar[str] = "log()"

    def check(self, X: Floats, columns: Sequence[Column]) -> None:
        cure = "Pass a larger offset=, or leave the column out with columns=."
        refuse_up_to(-self.offset, X, self.places, columns, "log()", cure)

    def change(self, X: Floats) -> Floats:
        return np.log(X + self.offset)

    def write(self, work: Calculation, x: list[Expr], names: list[str]) -> Iterable[Expr]:
        for column, name in zip(x, names, strict=True):
            moved = work.sum([(1, column), (self.offset, 1.0)]) if self.offset else column
            yield written_log(work, moved, name)


def refuse_up_to(
    bound: float, X: Floats, places: Ints, columns: Sequence[Column], step: str, cure: str
) -> None:
    """Refuse values that are not above the bound."""
    if (wrong := (bound >= X)[:, places]).any():
        j = places[k := wrong.any(axis=0).argmax()]
        raise UndefinedRows(
            f"{step} needs values above {bound + 0:g}, but {quote(columns[j].name)} is that or "
            f"less in {count(wrong[:, k].sum(), 'row')}. {cure}",
            wrong.any(axis=1),
        )


def written_log(work: Calculation, value: Expr, name: str) -> Expr:
    """A logarithm as a line. The rule has no answer where there is none."""
    value = work.named(value, f"{name} moved")
    work.refusals.append(work.compare(value, "<=", 0))
    return work.let(
        f"log {name}", work.case([(work.compare(value, ">", 0), Apply("log", (value,)))])
    )


@with_short_help
@dataclass(frozen=True, repr=False)
class screen(ColumnStep):
    r"""Keep the columns whose class means differ most, each judged alone.

    The columns are ranked by the F of a one-way analysis of variance,
    :math:`\frac{B / (g - 1)}{W / (n - g)}`, where B and W are the sums of squares between and
    within the g classes. The screening is repeated in every split, so it cannot flatter the error.

    Parameters
    ----------
    size : int
        The number of columns to keep.
    columns : str, list or slice, optional
        As for `pca`. Columns that are not among them stay.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.lda("species ~ .", sd.datasets.load("iris"), prepare=sd.prep.screen(2))
    >>> list(fit.prepared())
    ['petal_length', 'petal_width']
    """

    size: int

    uses_classes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("size, in screen(),", self.size)

    def fit(self, sample: BaseSample) -> Kept:
        if self.size > len(places := self.places(sample)) and not sample.resampled:
            raise self.error(
                f"cannot keep {self.size:,} of {count(len(places), 'column')}. Give a smaller size."
            )
        n, _, between, within = _sums_of_squares(sample, places)
        classes = np.count_nonzero(n, axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            F = between / within * (n.sum(axis=0) - classes) / (classes - 1)
        # Ties go by the names, so that neither rounding nor the columns' order decides.
        ranks = np.lexsort((np.array(sample.names)[places], -np.fmax(F, 0).astype("f4")))
        return Kept(np.delete(np.arange(len(sample.columns)), places[ranks[self.size :]]))

    def flexibility(self) -> tuple[float, ...]:
        return (self.size,)


def spreads(sample: BaseSample, places: Ints) -> tuple[Floats, Floats]:
    """The means and standard deviations of some columns, skipping gaps; 0 for a constant one."""
    n, centre, between, within = _sums_of_squares(sample, places)
    cases = n.sum(axis=0)
    sds = np.sqrt((between + within) / np.where(cases > 1 + 1e-9, cases - 1, 1))
    return centre, np.where(is_constant(sds, centre), 0, sds)


def _sums_of_squares(sample: BaseSample, places: Ints) -> tuple[Floats, Floats, Floats, Floats]:
    """The cases by class and column, the means, and the squares between and within the classes."""
    sums = sample.total(column_sums).cut(np.arange(len(sample.classes)), places)
    origin = np.nan_to_num(np.fmin.reduce(sums.low))
    n, means = sums.n, sums.means_from(origin)
    shift = (n * means).sum(axis=0) / np.maximum(n.sum(axis=0), 1e-300)
    return n, origin + shift, (n * (means - shift) ** 2).sum(axis=0), sums.squares.sum(axis=0)
