"""Whether probabilities are right: Cox's calibration intercept and slope."""

import numpy as np

from statdisc.core.clusters import Influence, group_effect
from statdisc.core.types import Bools, Floats
from statdisc.resampling.estimates import Estimate
from statdisc.resampling.findings import Coefficient
from statdisc.resampling.tally import LEAST_PROBABILITY, Predictions, Truth

_UNDEFINED = Coefficient(np.nan, np.nan, np.inf)
_CERTAIN = (
    "Some probabilities are 0 or 1, whose log odds are infinite, so the calibration intercept and "
    "slope say little. See plot('calibration')."
)
_COARSE = (
    "The rule gives few distinct probabilities. If those change from one refit to the next, as a "
    "tree's do, the calibration slope and its interval say little about this rule."
)
#: Beyond this instability, the allowance for it no longer holds the slope's level.
_MOST_INSTABILITY = 0.4
_UNSTABLE = (
    "The probabilities change much from one refit to the next, so the calibration slope and its "
    "interval say little about this rule. Test data would tell."
)
_LEAST_GROUPS = 20
_FEW_GROUPS = (
    f"With under {_LEAST_GROUPS} groups, the calibration slope and its interval say little."
)


def calibration(
    estimate: Estimate, held: Predictions, positive: int, full: Floats | None
) -> tuple[Coefficient, Coefficient, list[str]]:
    """The intercept, the slope and any caution. `full` has the full rule's probabilities.

    The refits' own noise flattens their slope, so it counts as a further relative standard error.
    """
    truth, x = estimate.tally.truth, log_odds(held.proba, positive)
    intercept, slope = _recalibration(x, held.y == positive, held, truth, estimate.overlap("rate"))
    stray = 0.0
    if full is not None:
        unseen = float(held.w @ estimate.own_rule.strays) if estimate.own_rule else 0.0
        stray = _instability(x, log_odds(full, positive)[estimate.rows][held.rows], held.w, unseen)
    others = np.delete(held.proba, positive, axis=1).any(axis=1)
    cautions = {
        _CERTAIN: ((held.proba[:, positive] == 0) | ~others).mean() > 0.01,
        _COARSE: full is not None and are_few(full[:, positive]),
        _UNSTABLE: stray > _MOST_INSTABILITY,
        _FEW_GROUPS: truth.groups is not None and len(np.unique(truth.groups)) < _LEAST_GROUPS,
    }
    slope = slope._replace(se=float(np.hypot(slope.se, stray * slope.value)))
    return intercept, slope, [note for note, holds in cautions.items() if holds][:1]


def are_few(proba: Floats) -> bool:
    """Whether the cases share a few distinct probabilities, as in the leaves of a tree."""
    return len(np.unique(proba)) <= len(proba) / 5


def _recalibration(
    x: Floats, event: Bools, held: Predictions, truth: Truth, overlap: float
) -> tuple[Coefficient, Coefficient]:
    """The intercept beside the predicted log odds `x` as an offset, and the slope on them.

    The slope is NaN if the probabilities separate the classes, or never vary.
    """
    ones = np.ones(len(x))
    intercept = _last_coefficient(ones[:, None], x, event, held, truth, overlap)
    if min(x[~event].max() - x[event].min(), x[event].max() - x[~event].min()) <= 1e-9:
        return intercept, _UNDEFINED
    Z = np.column_stack([ones, x - x.mean()])
    return intercept, _last_coefficient(Z, 0 * x, event, held, truth, overlap)


def _instability(x: Floats, own: Floats, w: Floats, unseen: float) -> float:
    """How far held-out log odds `x` stray from the full rule's `own`, relative to their spread."""
    stray, spread = (w @ (v - np.average(v, weights=w)) ** 2 for v in (x - own, x))
    return float(np.sqrt((stray + unseen) / spread)) if np.ptp(x) > 1e-9 else 0.0


def log_odds(proba: Floats, positive: int) -> Floats:
    """Those of one class against the rest, kept finite."""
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
