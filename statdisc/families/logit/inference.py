"""The covariance and the likelihood-ratio tests of either logit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from statdisc.assess.intervals import critical_value
from statdisc.base.types import Floats, Ints
from statdisc.families.logit import crowding
from statdisc.families.logit.basis import Basis, independent_basis
from statdisc.families.logit.likelihood import Likelihood
from statdisc.families.logit.newton import inverse, maximise
from statdisc.families.logit.sandwich import Clustered, Sandwich, rao_scott_tail
from statdisc.learn.sample import BaseSample, Column, Sample, Term
from statdisc.learn.sums import side_by_side
from statdisc.moments.class_sums import class_sums


class RatioTest(NamedTuple):
    """Twice the fall in the maximised likelihood, with any penalty, under a restriction.

    `p` allows for groups, or for many coefficients among few cases.
    """

    chi2: float
    df: int
    p: float


class Covariances(NamedTuple):
    """The inverse information, and the covariance to report, which with groups is the sandwich."""

    bread: Floats
    reported: Floats
    clustered: Clustered | None


class Corrections(NamedTuple):
    """What tests and intervals use in place of the usual standard errors and the normal.

    `errors` are standard errors with every correction, and NaN where a test is withheld. `freedom`
    is that of Student's t, or None for the normal. The estimates are too large by `swelling`.
    """

    errors: Floats
    freedom: Floats | None
    swelling: float


def wald_bounds(estimate: Floats, se: Floats, corrections: Corrections, alpha: float) -> Floats:
    """The lower and the upper bounds. Those of a swollen estimate reach further toward 0."""
    from scipy.special import stdtrit

    errors, freedom, swelling = corrections
    quantile = critical_value(alpha, np.inf) if freedom is None else stdtrit(freedom, 1 - alpha / 2)
    bounds = np.array([estimate - quantile * errors, estimate + quantile * errors])
    with np.errstate(divide="ignore", invalid="ignore"):
        shrunk = bounds / np.where(crowding.is_biased(estimate / se, swelling), swelling, 1)
    return np.array([np.minimum(bounds, shrunk)[0], np.maximum(bounds, shrunk)[1]])


def sandwich_at(likelihood: Likelihood, point: Floats) -> Sandwich:
    """The parts of the sandwich at a maximum."""
    bread = inverse(likelihood.inverse_covariance(point))
    return Sandwich(likelihood.sample, likelihood.case_scores(point), bread)


def covariances(
    likelihood: Likelihood, point: Floats, contrasts: Callable[[], Floats]
) -> Covariances:
    """The covariances at a maximum. With groups, each of the `contrasts` gets its df."""
    if likelihood.sample.n_groups is None:
        return Covariances(bread := inverse(likelihood.inverse_covariance(point)), bread, None)
    sandwich = sandwich_at(likelihood, point)
    robust, for_tests = sandwich.covariances()
    return Covariances(sandwich.bread, robust, Clustered(for_tests, sandwich.freedom(contrasts())))


def overall_test(likelihood: Likelihood, value: float, found: Covariances | None) -> RatioTest:
    """The test that every slope is 0, where the maximum has this `value` and those covariances."""
    slopes, least = len(likelihood.basis.kept), likelihood.llnull
    if likelihood.penalty:
        least = maximise(likelihood, likelihood.shape[1] - slopes).value
    return _ratio_test(likelihood, value - least, slopes, likelihood.llnull, found)


class Restriction(NamedTuple):
    """That the `tested` columns add nothing to the `free` ones, and to any `combined` from them.

    `combined` is columns by combinations, such as the straight line within a spline's basis.
    """

    free: Ints
    tested: Ints
    combined: Floats | None = None

    @classmethod
    def of_term(cls, term: Term, sample: BaseSample) -> Self:
        """A term given all those that do not contain it (type II)."""
        others = [t for t in sample.terms if not term.variables <= t.variables]
        return cls(sample.columns_of(others), sample.columns_of([term]))

    def larger(self, sample: Any) -> BaseSample:
        """The sample with the columns of the smaller model, and then the tested ones."""
        if self.combined is None:
            return sample.keep_columns(np.r_[self.free, self.tested])
        every = np.eye(len(sample.columns))
        matrix = np.hstack([every[:, self.free], self.combined, every[:, self.tested]])
        change = partial(_combined, matrix)
        if isinstance(sample, Sample):
            return change(sample)
        return sample.changed(change, _numbered(matrix.shape[1]), class_sums)

    @property
    def smaller(self) -> int:
        """The number of the smaller model's columns."""
        return len(self.free) + (0 if self.combined is None else self.combined.shape[1])


def _combined(matrix: Floats, sample: Sample) -> Sample:
    return replace(sample, X=sample.X @ matrix, columns=_numbered(matrix.shape[1]), gaps=None)


def _numbered(columns: int) -> tuple[Column, ...]:
    return tuple(Column(str(j), Term(str(j), frozenset()), j) for j in range(columns))


def ratio_tests(
    model: Callable[[Any, Basis], Likelihood],
    sample: BaseSample,
    value: float | None,
    restrictions: Sequence[Restriction],
) -> list[RatioTest]:
    """The test of each restriction. `value` is the maximum with all columns, if it is known.

    A restricted fit holds the tested coefficients at 0 within the larger model, so that under
    Firth's penalty both maximise the same function (Heinze and Schemper, 2002).
    """
    return side_by_side([partial(_restricted, model, value, each) for each in restrictions], sample)


def _restricted(
    model: Callable[[Any, Basis], Likelihood],
    value: float | None,
    restriction: Restriction,
    sample: BaseSample,
) -> RatioTest:
    larger = restriction.larger(sample)
    likelihood, found = model(larger, independent_basis(larger)), None
    if not (tested := int(np.count_nonzero(likelihood.basis.kept >= restriction.smaller))):
        return RatioTest(0.0, 0, np.nan)
    is_whole = len(restriction.free) + len(restriction.tested) == len(sample.columns)
    if value is None or not is_whole or sample.n_groups:
        value = (top := maximise(likelihood)).value
        if sample.n_groups and top.settled:
            found = covariances(likelihood, top.coefficients, likelihood.to_design)
    restricted = maximise(likelihood, likelihood.shape[1] - tested)
    llf = likelihood.llf(restricted.coefficients) if likelihood.penalty else restricted.value
    return _ratio_test(likelihood, value - restricted.value, tested, llf, found)


def _ratio_test(
    likelihood: Likelihood, fall: float, tested: int, llf: float, found: Covariances | None
) -> RatioTest:
    """The test of the last `tested` columns of coefficients, without which the fit has `llf`."""
    if not tested:
        return RatioTest(0.0, 0, np.nan)
    (rows, width), groups = likelihood.shape, likelihood.sample.n_groups
    chi2, df, p = max(2 * float(fall), 0.0), rows * tested, np.nan
    if groups is None:
        size = rows * likelihood.basis.size
        p = crowding.ratio_tail(chi2, df, size, likelihood.effective_cases(llf))
    elif found and found.clustered:
        places = np.arange(rows * width).reshape(rows, width)[:, -tested:].ravel()
        p = rao_scott_tail(chi2, found.bread, found.clustered, places, groups)
    return RatioTest(chi2, df, p)
