"""A logit's coefficients on the user's columns, and its likelihood-ratio tests."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np

from statdisc.core.sample import Sample, Term
from statdisc.core.sums import Summed, side_by_side
from statdisc.core.threads import unattended
from statdisc.core.types import Floats
from statdisc.families.logit.basis import independent_basis
from statdisc.families.logit.likelihood import Firth, Likelihood, Ridge
from statdisc.families.logit.multilogit import LogitRule, Multilogit
from statdisc.families.logit.newton import Maximum, cholesky, maximise
from statdisc.families.logit.sandwich import cluster_covariance, rao_scott_tail
from statdisc.families.logit.separation import diagnose


class RatioTest(NamedTuple):
    """Twice the fall in the maximised objective under a restriction. `p` allows for groups."""

    chi2: float
    df: int
    p: float


class LogitStatistics(NamedTuple):
    """What inference takes from the rows.

    `covariance` is in the coordinates of the basis, and None without a finite maximum. `separation`
    is the warning of it, if there is any. `overall` tests that every slope is 0.
    """

    llf: float
    llnull: float
    n_parameters: float
    covariance: Annotated[Floats, "coefficients coefficients"] | None
    separation: str | None
    overall: RatioTest


@dataclass(frozen=True, eq=False)
class Estimates:
    """The log odds of every other class against `reference`. Matrices are columns by classes.

    Without a finite maximum there is no covariance, and all that rests on it is NaN.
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

    def standard_errors(self, found: LogitStatistics) -> Floats:
        """The standard errors, class by class: a wide ridge's covariance may not fit in memory."""
        contrasts, to_design = self._maps()
        by_class = np.einsum("ar,risj,as->aij", contrasts, self._covariance(found), contrasts)
        return np.sqrt(((to_design @ by_class) * to_design).sum(axis=2).T)

    def covariance(self, found: LogitStatistics) -> Floats:
        """The covariance of all coefficients, class after class."""
        both = np.kron(*self._maps())
        return both @ self._covariance(found).reshape(both.shape[1], both.shape[1]) @ both.T

    def _covariance(self, found: LogitStatistics) -> Floats:
        shape, covariance = self.rule.maximum.coefficients.shape * 2, found.covariance
        return np.full(shape, np.nan) if covariance is None else covariance.reshape(shape)

    def _maps(self) -> tuple[Floats, Floats]:
        """From the first class to the reference, and from the basis to the user's columns."""
        indicator = np.eye(len(self.others) + 1)[:, 1:]
        contrasts = indicator[self.others] - indicator[self.reference]
        return contrasts, self.rule.basis.to_design()


def logit_statistics(method: Multilogit, rule: LogitRule, sample: Sample) -> LogitStatistics:
    """The statistics of the rule that `method` learned from `sample`."""
    objective, top, g = method.objective(sample, rule.basis), rule.maximum, len(sample.classes)
    shares = sample.shares if sample.intercept else np.full(g, 1 / g)
    llnull = restricted = float(sample.counts @ np.log(shares))
    llf, parameters, covariance = likelihood_and_size(objective, top)
    covariance = _inverse_curvature(objective, top) if covariance is None else covariance
    separation = None if method.penalty else diagnose(objective, top, covariance)
    if isinstance(objective, Firth):
        restricted = maximise(objective, int(sample.intercept)).value
    tested = 0 if method.ridge else len(rule.basis.kept)  # a ridge's ratio is not chi-square
    overall = _ratio_test(objective, top, restricted, tested)
    if sample.n_groups is not None:
        bread = _inverse_curvature(objective, top) if method.ridge else covariance
        covariance = cluster_covariance(objective, top.coefficients, bread)
        overall = overall._replace(p=np.nan) if separation else overall
    return LogitStatistics(
        llf,
        llnull,
        parameters,
        covariance if top.settled and not separation else None,
        separation.caution() if separation else None,
        overall._replace(chi2=np.nan) if method.ridge else overall,
    )


def likelihood_and_size(objective: Likelihood, top: Maximum) -> tuple[float, float, Floats | None]:
    """The plain log-likelihood, the effective number of coefficients, and a ridge's sandwich."""
    penalised = isinstance(objective, Ridge | Firth)
    llf = float(objective.log_likelihood(top.coefficients)[0] if penalised else top.value)
    if not isinstance(objective, Ridge):
        return llf, top.coefficients.size, None
    inverse = _inverse_curvature(objective, top)
    information = objective.information(top.coefficients)
    return llf, float(np.vdot(inverse, information)), inverse @ information @ inverse


def _inverse_curvature(objective: Likelihood, top: Maximum) -> Floats:
    root = unattended(np.linalg.inv, cholesky(objective.curvature(top.coefficients)))
    return root.T @ root


def term_tests(method: Multilogit, rule: LogitRule, sample: Sample) -> list[RatioTest]:
    """`term_test` for each term. On a source, they share their passes."""
    tests = [partial(term_test, method, rule, term=term) for term in sample.terms]
    return side_by_side(tests, sample) if isinstance(sample, Summed) else [t(sample) for t in tests]


def term_test(method: Multilogit, rule: LogitRule, sample: Sample, term: Term) -> RatioTest:
    """The test of one term, given all those that do not contain it (type II). Not for a ridge.

    The restricted fit holds the term's coefficients at 0 within the larger model, so that under
    Firth's penalty both maximise the same function (Heinze and Schemper, 2002).
    """
    given = [other for other in sample.terms if not term.variables <= other.variables]
    first = sample.columns_of(given)
    larger = sample.keep_columns(np.r_[first, sample.terms[term]])
    objective = method.objective(larger, independent_basis(larger))
    tested = int(np.count_nonzero(objective.basis.kept >= len(first)))
    if not tested:
        return RatioTest(0.0, 0, np.nan)
    whole = len(larger.columns) == len(sample.columns)
    top = rule.maximum if whole else maximise(objective)
    restricted = maximise(objective, objective.basis.size - tested)
    return _ratio_test(objective, top, restricted.value, tested)


def _ratio_test(objective: Likelihood, top: Maximum, restricted: float, tested: int) -> RatioTest:
    """The test that the last `tested` coefficients of every class are 0."""
    from scipy.special import chdtrc

    chi2, df = max(2 * float(top.value - restricted), 0.0), objective.shape[0] * tested
    if not df or (groups := objective.sample.n_groups) is None:
        return RatioTest(chi2, df, float(chdtrc(df, chi2)) if df else np.nan)
    plain = _inverse_curvature(objective, top)
    robust = cluster_covariance(objective, top.coefficients, plain)
    last = np.arange(len(plain)).reshape(objective.shape)[:, -tested:].ravel()
    block = np.ix_(last, last)
    return RatioTest(chi2, df, rao_scott_tail(chi2, plain[block], robust[block], groups))
