"""Whether probabilities are right: Cox's calibration intercept and slope."""

import numpy as np

from statdisc.core.clusters import Influence, group_effect
from statdisc.core.types import Bools, Floats
from statdisc.resampling.findings import Coefficient
from statdisc.resampling.tally import LEAST_PROBABILITY, Predictions, Truth

_UNDEFINED = Coefficient(np.nan, np.nan, np.inf)


def recalibration(
    held: Predictions, positive: int, truth: Truth, overlap: float
) -> tuple[Coefficient, Coefficient]:
    """The intercept beside the predicted log odds as an offset, and the slope on those log odds.

    The slope is NaN if the probabilities separate the classes, or never vary.
    """
    x = _log_odds(held.proba, positive)
    event, ones = held.y == positive, np.ones(len(x))
    intercept = _last_coefficient(ones[:, None], x, event, held, truth, overlap)
    if min(x[~event].max() - x[event].min(), x[event].max() - x[~event].min()) <= 1e-9:
        return intercept, _UNDEFINED
    Z = np.column_stack([ones, x - x.mean()])
    return intercept, _last_coefficient(Z, 0 * x, event, held, truth, overlap)


def instability(held: Predictions, own: Floats, positive: int) -> float:
    """How far held-out log odds stray from the full rule's `own`, relative to their spread."""
    x = _log_odds(held.proba, positive)
    gaps = x - _log_odds(own, positive)[held.rows]
    stray, spread = (held.w @ (v - np.average(v, weights=held.w)) ** 2 for v in (gaps, x))
    return float(np.sqrt(stray / spread)) if np.ptp(x) > 1e-9 else 0.0


def _log_odds(proba: Floats, positive: int) -> Floats:
    own, rest = proba[:, positive], np.delete(proba, positive, axis=1).sum(axis=1)
    return np.log(np.maximum(own, LEAST_PROBABILITY) / np.maximum(rest, LEAST_PROBABILITY))


def _last_coefficient(
    Z: Floats, offset: Floats, event: Bools, held: Predictions, truth: Truth, overlap: float
) -> Coefficient:
    """Of a logit. Its variance is the model's or the sandwich, whichever is the greater."""
    w = held.w / held.w.sum()
    beta, p = _logit(Z, offset, event, w)
    curvature = w * p * (1 - p)
    lever = Z @ np.linalg.pinv((Z.T * curvature) @ Z)[-1]
    deviations, weights, information = (
        np.bincount(held.rows, values, len(truth.y))
        for values in (lever * w * (event - p), w, lever**2 * curvature)
    )
    # A group's leverage is its share of the information, which may be far from its share of cases.
    parts = Influence(deviations, information, 0 * truth.y, truth.cases, weights > 0)
    effect, freedom = group_effect(parts, truth.groups)
    variance = max(parts.variance, float(information @ (weights / truth.cases))) * effect * overlap
    return Coefficient(float(beta[-1]), float(np.sqrt(variance)), freedom)


def _logit(Z: Floats, offset: Floats, event: Bools, w: Floats) -> tuple[Floats, Floats]:
    """Coefficients and probabilities, by Newton's steps, which are halved until they gain."""
    from scipy.special import expit

    def loss(beta: Floats) -> float:
        return w @ np.logaddexp(0, np.where(event, -1, 1) * (offset + Z @ beta))

    beta = np.zeros(Z.shape[1])
    for _ in range(100):
        p = expit(offset + Z @ beta)
        step = np.linalg.pinv((Z.T * (w * p * (1 - p))) @ Z) @ (Z.T @ (w * (event - p)))
        if np.abs(step).max() < 1e-10:
            break
        now = loss(beta)
        while loss(beta + step) > now * (1 + 1e-14):
            step /= 2
        beta += step
    return beta, p
