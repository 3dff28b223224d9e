"""Average marginal effects on the class probabilities, with delta-method standard errors.

An average has a row for each class: its value, and then its gradient in the coefficients. The
probabilities are under the priors, and the rows are weighted to meet them. `whitened` has the
sample's rows in the rule's basis.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from statdisc.base.threads import sum_over_rows
from statdisc.base.types import Floats, Ints
from statdisc.families.logit.multilogit import LogitRule
from statdisc.families.logit.multinomial import probabilities
from statdisc.learn.sample import Sample

#: The most by which an effect's standard error may fall short before its test allows for it.
_NEGLIGIBLE = 1.1


class Effects(NamedTuple):
    """Effects with their gradients: the usual ones, and those found on the scale of log odds."""

    values: Floats
    gradients: Floats
    via_log_odds: Floats


def as_change(before: Floats, after: Floats) -> Effects:
    """The difference of two `average_probability`."""
    from scipy.special import logit

    change, (p, q) = after - before, np.clip([before[:, :1], after[:, :1]], 1e-300, 1 - 1e-16)
    log_odds = logit(q) - logit(p)
    rate = np.divide(q - p, log_odds, out=p * (1 - p), where=np.abs(log_odds) > 1e-8)
    via_log_odds = rate * (after[:, 1:] / (q * (1 - q)) - before[:, 1:] / (p * (1 - p)))
    return Effects(change[:, 0], change[:, 1:], via_log_odds)


def as_slope(slope: Floats, variance: Floats) -> Effects:
    """An `average_slope`. Over the `average_variance`, it is a slope of log odds."""
    via_log_odds = slope[:, 1:] - slope[:, :1] * variance[:, 1:] / variance[:, :1].clip(1e-300)
    return Effects(slope[:, 0], slope[:, 1:], via_log_odds)


def effect_errors(
    effects: Effects, covariance: Floats | None, for_tests: Floats | None
) -> tuple[Floats, Floats]:
    """The standard errors by the delta method, and those for tests; NaN without a covariance.

    Probabilities flatten toward 0 and 1, so on few cases a chance effect gets too small a standard
    error. Log odds do not flatten. So tests use the variance found on that scale for an effect
    within two standard errors of 0, and move toward the usual variance for larger effects.
    """
    if covariance is None or for_tests is None:
        return effects.values * np.nan, effects.values * np.nan
    usual = _variances(effects.gradients, covariance)
    own, via_log_odds = (_variances(each, for_tests) for each in effects[1:])
    share = 4 * via_log_odds / np.maximum(effects.values**2, 4 * via_log_odds).clip(1e-300)
    raised = own + share * (via_log_odds - own)
    return np.sqrt(usual), np.sqrt(np.where(raised > _NEGLIGIBLE**2 * own, raised, own))


def _variances(gradients: Floats, covariance: Floats) -> Floats:
    return (gradients @ covariance * gradients).sum(axis=1).clip(0)


def average_probability(
    rule: LogitRule, sample: Sample, whitened: Floats, columns: Ints, values: Floats
) -> Floats:
    """The mean probabilities when `columns` of the design are set to `values`."""
    to_basis = _to_basis(rule, columns)

    def block(rows: slice) -> Floats:
        Z = whitened[:, rows] + ((values[rows] - sample.X[rows, columns]) @ to_basis).T
        p, w = _under_priors(rule, Z, sample, rows)
        return np.c_[p @ w, _gradient(p, p, Z * w)]

    return _mean(block, sample)


def average_variance(rule: LogitRule, sample: Sample, whitened: Floats) -> Floats:
    """The mean of p (1 - p), which is the rate at which a probability follows its log odds."""

    def block(rows: slice) -> Floats:
        p, w = _under_priors(rule, Z := whitened[:, rows], sample, rows)
        return np.c_[(p * (1 - p)) @ w, _gradient(p * (1 - 2 * p), p, Z * w)]

    return _mean(block, sample)


def average_slope(
    rule: LogitRule, sample: Sample, whitened: Floats, columns: Ints, slopes: Floats
) -> Floats:
    """The mean derivative of the probabilities as `columns` change at the rates `slopes`."""
    to_basis = _to_basis(rule, columns)
    every_class = np.r_[np.zeros((1, rule.basis.size)), rule.maximum.coefficients]

    def block(rows: slice) -> Floats:
        p, w = _under_priors(rule, Z := whitened[:, rows], sample, rows)
        dZ = (slopes[rows] @ to_basis).T
        d_log_odds = every_class @ dZ
        dp = p * (d_log_odds - (p * d_log_odds).sum(axis=0))
        # The product rule, applied to the gradient of the probabilities.
        gradient = _gradient(p, p, dZ * w) + _gradient(dp, p, Z * w) + _gradient(p, dp, Z * w)
        return np.c_[dp @ w, gradient]

    return _mean(block, sample)


def _to_basis(rule: LogitRule, columns: Ints) -> Floats:
    """How a row moves in the basis with each of some columns. One that was left out has zeros."""
    basis = rule.basis
    moves, kept = np.zeros((len(columns), basis.size)), np.isin(columns, basis.kept)
    moves[kept] = basis.transform[basis.intercept + np.searchsorted(basis.kept, columns[kept])]
    return moves


def _under_priors(rule: LogitRule, Z: Floats, sample: Sample, rows: slice) -> tuple[Floats, Floats]:
    """The posteriors and the weights of some rows."""
    odds = probabilities(rule.maximum.coefficients, Z).clip(1e-300) * rule.prior_factors[:, None]
    return odds / odds.sum(axis=0), sample.w[rows] * rule.prior_factors[sample.y[rows]]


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
