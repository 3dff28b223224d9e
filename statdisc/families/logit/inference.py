"""The covariance and the likelihood-ratio tests of either logit."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statdisc.base.types import Floats
from statdisc.families.logit import crowding
from statdisc.families.logit.basis import Basis, independent_basis
from statdisc.families.logit.likelihood import Likelihood
from statdisc.families.logit.newton import inverse, maximise
from statdisc.families.logit.sandwich import Clustered, Sandwich, rao_scott_tail
from statdisc.learn.sample import BaseSample, Term
from statdisc.learn.sums import side_by_side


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


def term_tests(
    model: Callable[[Any, Basis], Likelihood], sample: BaseSample, value: float | None
) -> list[RatioTest]:
    """The test of each term, given all those that do not contain it (type II).

    `value` is the maximum of the `model` with all terms, if it is known. A restricted fit holds the
    term's coefficients at 0 within the larger model, so that under Firth's penalty both maximise
    the same function (Heinze and Schemper, 2002).
    """
    return side_by_side([partial(_term_test, model, value, term) for term in sample.terms], sample)


def _term_test(
    model: Callable[[Any, Basis], Likelihood], value: float | None, term: Term, sample: BaseSample
) -> RatioTest:
    first = sample.columns_of([t for t in sample.terms if not term.variables <= t.variables])
    larger = sample.keep_columns(np.r_[first, sample.terms[term]])
    likelihood, found = model(larger, independent_basis(larger)), None
    if not (tested := int(np.count_nonzero(likelihood.basis.kept >= len(first)))):
        return RatioTest(0.0, 0, np.nan)
    if value is None or len(larger.columns) < len(sample.columns) or sample.n_groups:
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
