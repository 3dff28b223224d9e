"""Average marginal effects on the class probabilities, with delta-method standard errors.

An average has a row for each class: its value, and then its gradient in the coefficients.
"""

from collections.abc import Callable

import numpy as np

from statdisc.core.sample import Sample
from statdisc.core.threads import sum_over_rows
from statdisc.core.types import Floats, Ints
from statdisc.families.logit.likelihood import probabilities
from statdisc.families.logit.multilogit import LogitRule


def standard_errors(average: Floats, covariance: Floats | None) -> Floats:
    """The standard error of each class's value, by the delta method; NaN without a covariance."""
    if covariance is None:
        return np.full(len(average), np.nan)
    gradient = average[:, 1:]
    return np.sqrt((gradient @ covariance * gradient).sum(axis=1).clip(0))


def average_probability(rule: LogitRule, sample: Sample, columns: Ints, values: Floats) -> Floats:
    """The mean probabilities when `columns` of the design are set to `values`."""
    basis = rule.basis

    def block(rows: slice) -> Floats:
        X = sample.X[rows].copy()
        X[:, columns] = values[rows]
        Z, w = basis.whitened(X), sample.w[rows]
        p = probabilities(rule.maximum.coefficients, Z)
        return np.c_[p @ w, _gradient(p, p, Z * w)]

    return _mean(block, sample)


def average_slope(rule: LogitRule, sample: Sample, columns: Ints, slopes: Floats) -> Floats:
    """The mean derivative of the probabilities as `columns` change at the rates `slopes`."""
    basis = rule.basis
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

    return _mean(block, sample)


def _gradient(left: Floats, right: Floats, Z: Floats) -> Floats:
    """With p for `left` and `right`, the gradient of p_r: ``p_r (1[r = s] - p_s) z``, summed.

    As p sums to 1, the entry for r = s is minus the sum of the others, which makes the whole
    linear in each argument.
    """
    pairs = np.stack([-(own * right) @ Z.T for own in left])
    for r, row in enumerate(pairs):
        row[r] -= row.sum(axis=0)
    return pairs[:, 1:].reshape(len(pairs), -1)


def _mean(block: Callable[[slice], Floats], sample: Sample) -> Floats:
    width = len(sample.columns) + len(sample.classes)
    return sum_over_rows(block, len(sample.y), width) / sample.counts.sum()
