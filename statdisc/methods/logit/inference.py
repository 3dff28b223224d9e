"""A logit's coefficients on the user's columns, and its likelihood-ratio tests."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statdisc.core.sample import Term
from statdisc.core.types import Floats
from statdisc.methods.logit.basis import independent_basis
from statdisc.methods.logit.likelihood import Firth
from statdisc.methods.logit.multilogit import LogitRule
from statdisc.methods.logit.newton import maximise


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
        return [r for r in range(len(self.rule.objective.sample.classes)) if r != self.reference]

    @property
    def names(self) -> list[str]:
        """Those of the columns in use, after the intercept."""
        basis, names = self.rule.objective.basis, self.rule.objective.sample.names
        return ["Intercept"] * basis.intercept + [names[j] for j in basis.kept]

    def coefficients(self) -> Floats:
        contrasts, to_design = self._maps()
        return to_design @ (contrasts @ self.rule.maximum.coefficients).T

    def standard_errors(self) -> Floats:
        """Found class by class, as the whole covariance of a wide ridge may not fit in memory."""
        contrasts, to_design = self._maps()
        by_class = np.einsum("ar,risj,as->aij", contrasts, self._covariance(), contrasts)
        return np.sqrt(((to_design @ by_class) * to_design).sum(axis=2).T)

    def covariance(self) -> Floats:
        """Of all coefficients, class after class."""
        both = np.kron(*self._maps())
        return both @ self._covariance().reshape(both.shape[1], both.shape[1]) @ both.T

    def _covariance(self) -> Floats:
        shape = self.rule.objective.shape * 2
        return (
            self.rule.covariance.reshape(shape) if self.rule.converged else np.full(shape, np.nan)
        )

    def _maps(self) -> tuple[Floats, Floats]:
        """From the first class to the reference, and from the basis to the user's columns."""
        indicator = np.eye(len(self.others) + 1)[:, 1:]
        contrasts = indicator[self.others] - indicator[self.reference]
        return contrasts, self.rule.objective.basis.to_design()


class RatioTest(NamedTuple):
    """Twice the fall in the maximised objective under a restriction, against chi-square."""

    chi2: float
    df: int
    p: float


def null_log_likelihood(rule: LogitRule) -> float:
    """That of the class shares or, without an intercept, of equal probabilities."""
    sample = rule.objective.sample
    shares = (
        sample.shares if sample.intercept else np.full_like(sample.shares, 1 / len(sample.classes))
    )
    return float(sample.counts @ np.log(shares))


def overall_test(rule: LogitRule) -> RatioTest:
    """The test that every slope is 0. Not for a ridge, whose ratio is not chi-square."""
    objective = rule.objective
    restricted = null_log_likelihood(rule)
    if isinstance(objective, Firth):
        restricted = maximise(objective, int(objective.basis.intercept)).value
    slopes = objective.shape[0] * len(objective.basis.kept)
    return _ratio_test(rule.maximum.value - restricted, slopes)


def term_test(rule: LogitRule, term: Term) -> RatioTest:
    """The test of one term, given all those that do not contain it (type II). Not for a ridge.

    The restricted fit holds the term's coefficients at 0 within the larger model, so that under
    Firth's penalty both maximise the same function (Heinze and Schemper, 2002).
    """
    sample = rule.objective.sample
    given = [other for other in sample.terms if not term.variables <= other.variables]
    first = sample.columns_of(given)
    larger = sample.keep_columns(np.r_[first, sample.terms[term]])
    objective = type(rule.objective)(larger, independent_basis(larger))
    tested = int(np.count_nonzero(objective.basis.kept >= len(first)))
    if not tested:
        return _ratio_test(0.0, 0)
    whole = len(larger.columns) == len(sample.columns)
    top = rule.maximum if whole else maximise(objective)
    restricted = maximise(objective, objective.basis.size - tested)
    return _ratio_test(top.value - restricted.value, objective.shape[0] * tested)


def _ratio_test(fall: float, df: int) -> RatioTest:
    from scipy.special import chdtrc

    chi2 = max(2 * float(fall), 0.0)
    return RatioTest(chi2, df, float(chdtrc(df, chi2)) if df else np.nan)
