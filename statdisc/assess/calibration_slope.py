"""Whether probabilities are right: Cox's calibration intercept and slope."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from statdisc.assess.clusters import Influence, design_effect
from statdisc.assess.estimates import Estimate
from statdisc.assess.findings import Coefficient
from statdisc.assess.tally import LEAST_PROBABILITY, Predictions, Tally, Truth
from statdisc.base.types import Bools, Floats
from statdisc.learn.decision import log_odds

UNDEFINED = Coefficient(np.nan, np.nan, np.inf)
_LEAST_ODDS = np.log(LEAST_PROBABILITY)
_CERTAIN = (
    "The calibration intercept and slope are withheld, as some probabilities are 0 or 1, whose log "
    "odds are infinite. See plot('calibration'), or use sd.calibrate."
)
#: Beyond this instability, the allowance for it no longer holds the slope's level.
_MOST_INSTABILITY = 0.4
_UNSTABLE = (
    "The calibration slope is withheld, as the probabilities change so much from one refit to the "
    "next that the refits' slope is not this rule's. Test data would give it."
)
#: Sets of predictions, and the weight that the mean of their figures has in an estimate.
Parts = Sequence[tuple[float, Sequence[Predictions]]]


def calibration(
    estimate: Estimate, held: Predictions, parts: Parts, positive: int, full: Floats | None
) -> tuple[Coefficient, Coefficient, list[str]]:
    """The intercept, the slope, and why any is withheld. `full` has the full rule's probabilities.

    Their values blend those of the `parts`, and their standard errors come from the `held` cases.
    The refits' own noise flattens their slope, so it counts as a further relative standard error.
    """
    if held.w @ np.isinf(log_odds(held.proba, positive)) > 0.01 * held.w.sum():
        return UNDEFINED, UNDEFINED, [_CERTAIN]

    def of(each: Predictions) -> tuple[Coefficient, Coefficient]:
        x, truth = finite_log_odds(each.proba, positive), estimate.tally.truth
        return _recalibration(x, each.y == positive, each, truth, estimate.overlap("rate"))

    def mean_of(sets: Sequence[Predictions]) -> Floats:
        mixed = (each for each in sets if np.ptp((each.y == positive) * 1))
        found = [np.array(own if each is held else of(each))[:, 0] for each in mixed]
        return pd.DataFrame(found, columns=range(2), dtype=float).mean().to_numpy()

    own = of(held)
    values = np.sum([k * mean_of(sets) for k, sets in parts], axis=0)
    intercept, slope = (c._replace(value=float(v)) for c, v in zip(own, values, strict=True))
    if full is None:
        return intercept, slope, []
    x, whole = finite_log_odds(held.proba, positive), finite_log_odds(full, positive)[estimate.rows]
    unseen = float(held.w @ estimate.own_rule.strays) if estimate.own_rule else 0.0
    stray = _instability(x, whole[held.rows], held.w, unseen)
    if stray > _MOST_INSTABILITY or _regroups(estimate.tally, whole, positive):
        return intercept, UNDEFINED, [_UNSTABLE]
    return intercept, slope._replace(se=float(np.hypot(slope.se, stray * slope.value))), []


def _regroups(tally: Tally, whole: Floats, positive: int) -> bool:
    """Whether the full rule has a few leaves, as a tree does, and some refit cuts through one."""
    return are_few(whole) and any(
        np.unique([whole[rows].round(9), proba[:, positive].round(9)], axis=1).shape[1]
        > len(np.unique(whole[rows].round(9)))
        for batches in tally.rounds
        for rows, proba, *_ in batches
    )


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
        return intercept, UNDEFINED
    Z = np.column_stack([ones, x - x.mean()])
    return intercept, _last_coefficient(Z, 0 * x, event, held, truth, overlap)


def _instability(x: Floats, own: Floats, w: Floats, unseen: float) -> float:
    """How far held-out log odds `x` stray from the full rule's `own`, relative to their spread."""
    stray, spread = (w @ (v - np.average(v, weights=w)) ** 2 for v in (x - own, x))
    return float(np.sqrt((stray + unseen) / spread)) if np.ptp(x) > 1e-9 else 0.0


def finite_log_odds(proba: Floats, positive: int) -> Floats:
    """The log odds of one class against the rest, kept finite."""
    return log_odds(proba, positive).clip(_LEAST_ODDS, -_LEAST_ODDS)


def _last_coefficient(
    Z: Floats, offset: Floats, event: Bools, held: Predictions, truth: Truth, overlap: float
) -> Coefficient:
    """The last coefficient of a logit, with the model's variance or the sandwich if greater."""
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
    effect, freedom = design_effect(parts, truth.groups)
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
