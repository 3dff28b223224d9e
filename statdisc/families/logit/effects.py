"""Average marginal effects on the class probabilities, with delta-method standard errors.

An average has a row for each class: its value, and then its gradient in the coefficients. `Z` has
the rows in the rule's basis, and `w` their weights.
"""

from typing import NamedTuple

import numpy as np

from statdisc.assess.delta import DeltaMethod
from statdisc.base.types import Floats

#: The step of a numerical derivative, in standard deviations.
STEP = 1e-5
#: The most by which an effect's standard error may fall short before its test allows for it.
_NEGLIGIBLE = 1.1


class Effects(NamedTuple):
    """Effects with their gradients: the usual ones, and those found on the scale of log odds."""

    values: Floats
    gradients: Floats
    via_log_odds: Floats


def as_change(before: Floats, after: Floats) -> Effects:
    """The difference of two mean probabilities."""
    from scipy.special import logit

    change, (p, q) = after - before, np.clip([before[:, :1], after[:, :1]], 1e-300, 1 - 1e-16)
    log_odds = logit(q) - logit(p)
    rate = np.divide(q - p, log_odds, out=p * (1 - p), where=np.abs(log_odds) > 1e-8)
    via_log_odds = rate * (after[:, 1:] / (q * (1 - q)) - before[:, 1:] / (p * (1 - p)))
    return Effects(change[:, 0], change[:, 1:], via_log_odds)


def as_slope(slope: Floats, variance: Floats) -> Effects:
    """A mean slope. Over the mean of p (1 - p), it is a slope of log odds."""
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


def total_probability(delta: DeltaMethod, Z: Floats, w: Floats) -> Floats:
    """The sum of the probabilities."""
    return delta.totals(Z[None], w)[0]


def total_variance(delta: DeltaMethod, Z: Floats, w: Floats) -> Floats:
    """The sum of p (1 - p), which is the rate at which a probability follows its log odds."""
    p = delta.proba(Z).T
    return np.c_[(p * (1 - p)) @ w, total_probability(delta, Z, w * (1 - 2 * p))[:, 1:]]


def total_slope(delta: DeltaMethod, Z: Floats, w: Floats, rates: Floats) -> Floats:
    """The sum of the probabilities' derivatives as the rows move at these `rates`."""
    size = np.abs(rates).max(axis=1, initial=0)
    step, w = rates * (STEP / size.clip(1e-300))[:, None], w * size / (2 * STEP)
    return total_probability(delta, Z + step, w) - total_probability(delta, Z - step, w)
