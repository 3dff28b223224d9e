"""A logit's coefficients on the user's columns, and its likelihood-ratio tests."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np

from statdisc.base.types import Floats, Ints
from statdisc.families.logit import binary_columns, crowding
from statdisc.families.logit.basis import independent_basis
from statdisc.families.logit.multilogit import (
    LogitRule,
    Multilogit,
    likelihood_and_size,
    objective_of,
)
from statdisc.families.logit.multinomial import Firth, Likelihood, case_scores
from statdisc.families.logit.newton import Maximum, inverse, maximise
from statdisc.families.logit.sandwich import Clustered, Sandwich, rao_scott_tail
from statdisc.families.logit.separation import AT_THE_LIMIT, diagnose
from statdisc.learn.sample import Sample, Term
from statdisc.learn.sums import side_by_side


class RatioTest(NamedTuple):
    """Twice the fall in the maximised objective under a restriction.

    `p` allows for groups, or for many coefficients among few cases.
    """

    chi2: float
    df: int
    p: float


class LogitStatistics(NamedTuple):
    """What inference takes from the rows.

    `covariance` is in the coordinates of the basis, and None without a finite maximum. `separation`
    is the warning of it, if there is any. `overall` tests that every slope is 0. `clustered` is
    None without groups or tests, `swelling` is that of `crowding`, and `steps` those of `units`.
    """

    llf: float
    llnull: float
    n_parameters: float
    covariance: Annotated[Floats, "coefficients coefficients"] | None
    separation: str | None
    overall: RatioTest
    clustered: Clustered | None
    swelling: float
    steps: Annotated[Floats, "kept"]


@dataclass(frozen=True, eq=False)
class Estimates:
    """The log odds of every other class against `reference`. Matrices are columns by classes.

    A covariance is `found` in the coordinates of the basis. Without a finite maximum there is none,
    and all that rests on it is NaN.
    """

    rule: LogitRule
    reference: int

    @property
    def others(self) -> list[int]:
        """The codes of the classes that have coefficients."""
        return [r for r in range(len(self.rule.prior_factors)) if r != self.reference]

    def coefficients(self) -> Floats:
        contrasts, to_design = self._maps()
        return to_design @ (contrasts @ self.rule.maximum.coefficients).T

    def standard_errors(self, found: Floats | None) -> Floats:
        """The standard errors, class by class: a wide ridge's covariance may not fit in memory."""
        V = np.pad(self._covariance(found), [(1, 0), (0, 0)] * 2)  # the first class has zeros
        a, b, to_design = self.others, self.reference, self.rule.basis.to_design()
        shared = V[a, :, b]
        by_class = V[a, :, a] - shared - shared.transpose(0, 2, 1) + V[b, :, b]
        return np.sqrt(((to_design @ by_class) * to_design).sum(axis=2).T)

    def covariance(self, found: Floats | None) -> Floats:
        """The covariance of all coefficients, class after class."""
        both = self.from_basis()
        return both @ self._covariance(found).reshape(both.shape[1], both.shape[1]) @ both.T

    def from_basis(self) -> Floats:
        """The matrix that gives all coefficients, class after class, from those in the basis."""
        return np.kron(*self._maps())

    def _covariance(self, found: Floats | None) -> Floats:
        shape = self.rule.maximum.coefficients.shape * 2
        return np.full(shape, np.nan) if found is None else found.reshape(shape)

    def _maps(self) -> tuple[Floats, Floats]:
        """From the first class to the reference, and from the basis to the user's columns."""
        indicator = np.eye(len(self.others) + 1)[:, 1:]
        contrasts = indicator[self.others] - indicator[self.reference]
        return contrasts, self.rule.basis.to_design()


def logit_statistics(method: Multilogit, rule: LogitRule, sample: Sample) -> LogitStatistics:
    """The statistics of the rule that `method` learned from `sample`."""
    tasks: Any = partial(_statistics, method, rule), partial(binary_columns.steps, rule.basis.kept)
    found, steps = side_by_side(tasks, sample)
    return found._replace(steps=steps)


def _statistics(method: Multilogit, rule: LogitRule, sample: Sample) -> LogitStatistics:
    objective, top = objective_of(sample, rule.basis, rule.penalty), rule.maximum
    shares = (
        sample.shares if sample.intercept else np.full(len(sample.classes), 1 / len(sample.classes))
    )
    llnull = restricted = float(sample.counts @ np.log(shares))
    llf, parameters, covariance = likelihood_and_size(objective, top)
    sandwich = sandwich_of(objective, top)
    covariance = sandwich.bread if covariance is None else covariance
    separation = diagnose(objective, top) if method.penalty == 0 else None
    if isinstance(objective, Firth):
        restricted = maximise(objective, int(sample.intercept)).value
    chi2, df = max(2 * (top.value - restricted), 0.0), objective.shape[0] * len(rule.basis.kept)
    finite, clustered, p = top.settled and not separation, None, np.nan
    if sample.n_groups is None:
        p = crowding.ratio_tail(chi2, df, parameters, crowding.effective_cases(llnull))
    elif finite:
        covariance, raised = sandwich.covariances()
        if not rule.ridge:
            estimates = Estimates(rule, method.reference_code(sample.classes))
            clustered = Clustered(raised, sandwich.freedom(estimates.from_basis()))
            slopes = _last(objective, len(rule.basis.kept))
            p = rao_scott_tail(chi2, sandwich.bread, clustered, slopes, sample.n_groups)
    return LogitStatistics(
        llf,
        llnull,
        parameters,
        covariance if finite else None,
        f"{separation.finding()} {AT_THE_LIMIT}" if separation else None,
        RatioTest(np.nan, 0, np.nan) if rule.ridge else RatioTest(chi2, df, p if df else np.nan),
        clustered,
        1.0 if rule.penalty else crowding.swelling(parameters, crowding.effective_cases(llf)),
        np.empty(0),
    )


def sandwich_of(objective: Likelihood, top: Maximum) -> Sandwich:
    """The parts of the sandwich at a maximum."""
    scores = partial(case_scores, objective.basis, top.coefficients)
    return Sandwich(objective.sample, scores, inverse(objective.curvature(top.coefficients)))


def term_tests(rule: LogitRule, sample: Sample) -> list[RatioTest]:
    """`term_test` for each term. On a source, they share their passes."""
    return side_by_side([partial(term_test, rule, term=t) for t in sample.terms], sample)


def term_test(rule: LogitRule, sample: Sample, term: Term) -> RatioTest:
    """The test of one term, given all those that do not contain it (type II).

    The restricted fit holds the term's coefficients at 0 within the larger model, so that under
    Firth's penalty both maximise the same function (Heinze and Schemper, 2002). A ridge that
    only stood in for Firth's penalty is left out.
    """
    given = [other for other in sample.terms if not term.variables <= other.variables]
    first = sample.columns_of(given)
    larger = sample.keep_columns(np.r_[first, sample.terms[term]])
    objective = objective_of(larger, independent_basis(larger), 0 if rule.ridge else rule.penalty)
    tested = int(np.count_nonzero(objective.basis.kept >= len(first)))
    if not tested:
        return RatioTest(0.0, 0, np.nan)
    # The rule has the value of the whole model, but its coefficients are in another basis.
    known = len(larger.columns) == len(sample.columns) and not (rule.ridge or sample.n_groups)
    top = rule.maximum if known else maximise(objective)
    restricted = maximise(objective, objective.basis.size - tested)
    chi2, df = max(2 * float(top.value - restricted.value), 0.0), objective.shape[0] * tested
    if sample.n_groups is None:
        cases = crowding.effective_cases(likelihood_and_size(objective, restricted)[0])
        return RatioTest(chi2, df, crowding.ratio_tail(chi2, df, top.coefficients.size, cases))
    sandwich = sandwich_of(objective, top)
    contrasts = np.kron(np.eye(objective.shape[0]), objective.basis.to_design())
    clustered = Clustered(sandwich.covariances()[1], sandwich.freedom(contrasts))
    p = rao_scott_tail(chi2, sandwich.bread, clustered, _last(objective, tested), sample.n_groups)
    return RatioTest(chi2, df, p)


def _last(objective: Likelihood, tested: int) -> Ints:
    """The places of the last `tested` coefficients of every class."""
    classes, size = objective.shape
    return np.arange(classes * size).reshape(classes, size)[:, size - tested :].ravel()
