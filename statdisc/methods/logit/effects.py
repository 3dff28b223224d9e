"""Average marginal effects on the class probabilities, with delta-method standard errors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from statdisc.core.types import Floats, Ints
from statdisc.methods.logit.likelihood import probabilities
from statdisc.methods.logit.multilogit import LogitRule
from statdisc.methods.logit.sums import sum_over_rows


@dataclass(frozen=True, eq=False)
class Average:
    """A mean over the sample for each class: its value, then its gradient in the coefficients."""

    rule: LogitRule
    terms: Floats

    def __sub__(self, other: Average) -> Average:
        return Average(self.rule, self.terms - other.terms)

    @property
    def value(self) -> Floats:
        return self.terms[:, 0]

    @property
    def standard_error(self) -> Floats:
        """NaN without a finite maximum."""
        if not self.rule.converged:
            return np.full(len(self.terms), np.nan)
        gradient = self.terms[:, 1:]
        return np.sqrt((gradient @ self.rule.covariance * gradient).sum(axis=1).clip(0))


def average_probability(rule: LogitRule, columns: Ints, values: Floats) -> Average:
    """The mean probabilities when `columns` of the design are set to `values`."""
    sample, basis = rule.objective.sample, rule.objective.basis

    def block(rows: slice) -> Floats:
        X = sample.X[rows].copy()
        X[:, columns] = values[rows]
        Z, w = basis.whitened(X), sample.w[rows]
        p = probabilities(rule.maximum.coefficients, Z)
        return np.c_[p @ w, _gradient(p, p, Z * w)]

    return Average(rule, sum_over_rows(block, len(sample.y), _width(rule)) / rule.objective.cases)


def average_slope(rule: LogitRule, columns: Ints, slopes: Floats) -> Average:
    """The mean derivative of the probabilities as `columns` change at the rates `slopes`."""
    sample, basis = rule.objective.sample, rule.objective.basis
    to_basis = np.zeros((len(sample.columns), basis.size))
    to_basis[basis.kept] = basis.transform[basis.intercept :]
    every_class = np.r_[np.zeros((1, basis.size)), rule.maximum.coefficients]

    def block(rows: slice) -> Floats:
        Z, w = basis.whitened(sample.X[rows]), sample.w[rows]
        dZ = (slopes[rows] @ to_basis[columns]).T
        p, d_log_odds = probabilities(rule.maximum.coefficients, Z), every_class @ dZ
        dp = p * (d_log_odds - (p * d_log_odds).sum(axis=0))
        # The product rule, applied to the gradient of the probabilities.
        gradient = _gradient(p, p, dZ * w) + _gradient(dp, p, Z * w) + _gradient(p, dp, Z * w)
        return np.c_[dp @ w, gradient]

    return Average(rule, sum_over_rows(block, len(sample.y), _width(rule)) / rule.objective.cases)


def _gradient(left: Floats, right: Floats, Z: Floats) -> Floats:
    """With p for `left` and `right`, the gradient of p_r: ``p_r (1[r = s] - p_s) z``, summed.

    As p sums to 1, the entry for r = s is minus the sum of the others, which makes the whole
    linear in each argument.
    """
    pairs = np.stack([-(own * right) @ Z.T for own in left])
    for r, row in enumerate(pairs):
        row[r] -= row.sum(axis=0)
    return pairs[:, 1:].reshape(len(pairs), -1)


def _width(rule: LogitRule) -> int:
    sample = rule.objective.sample
    return len(sample.columns) + len(sample.classes)
