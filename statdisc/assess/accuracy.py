"""One class against the rest: what a diagnostic study reports, from an estimate's predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from statdisc.assess.auc import roc_points
from statdisc.assess.calibration_slope import UNDEFINED, Parts, calibration
from statdisc.assess.clusters import design_effect, mean_influence
from statdisc.assess.estimates import NO_AUC, Estimate
from statdisc.assess.findings import Accuracy, Proportion
from statdisc.assess.priors_costs import PriorsCosts
from statdisc.assess.tally import Figures, Predictions, Tally, Truth
from statdisc.base.types import Floats
from statdisc.learn.decision import Decision, as_thresholds, log_odds, softmax

_POOLED = "The ROC points rank probabilities from different refits, which lowers the curve here."
_OUT_OF_BAG = "The ROC points are those of the held-out cases alone."


def accuracy_of(
    estimate: Estimate, positive: int, priors: Floats | None, full: Floats | None
) -> Accuracy:
    """The figures for one class. With `priors`, the cases are weighted to those.

    If the predictions are those of refits, `full` has the full rule's probabilities for the cases.
    Without cases on both sides, the figures that need both are NaN.
    """
    tally, shares = estimate.tally, estimate.shares
    y, class_weights = tally.truth.y, weights_under(tally, priors)
    held, parts = predictions_of(estimate, priors)
    own, is_positive = np.arange(len(shares)) == positive, y == positive
    joint = shares * class_weights[:, None] / (class_weights @ shares.sum(axis=1))
    (tp, fn), (fp, tn) = (
        (joint[truth][:, own].sum(), joint[truth][:, ~own].sum()) for truth in (own, ~own)
    )
    weights = tally.shares * tally.times * class_weights[y]
    called = tally.decided[:, positive] / np.maximum(tally.times, 1)
    # Holding cases out can make a weak rule look worse than chance: by this, in each right cell.
    shortfall = max(fn * fp - tp * tn, 0) if estimate.refits else 0

    def hits(right: float, wrong: float, among: Floats, errors: Floats) -> Proportion:
        rate = float(right / (right + wrong)) if right + wrong else np.nan
        found = proportion_of(estimate, errors, weights * among)._replace(rate=rate)
        return found.allowing(shortfall and shortfall / (right + wrong))

    calls = _calls(estimate, positive)
    brier, prevalence = _brier(estimate, held, parts, positive), float(tp + fn)
    auc, roc, notes = np.full(3, np.nan), np.empty((3, 0)), list[str]()
    intercept = slope = UNDEFINED
    if np.ptp((held.y == positive) * 1):
        auc, notes = _auc(estimate, positive, priors)
        intercept, slope, caution = calibration(estimate, held, parts, positive, full)
        thresholds, *rates = roc_points(held.y == positive, log_odds(held.proba, positive), held.w)
        roc, notes = np.array([as_thresholds(thresholds), *rates]), notes + caution
    if estimate.refits:
        brier = brier.allowing(max(brier.rate - (tp + fn) * (fp + tn), 0))
    notes += [_OUT_OF_BAG] if len(estimate.blend) > 1 else []
    return Accuracy(
        prevalence,
        _tilted(hits(tp, fn, is_positive, 1 - called), *calls),
        _tilted(hits(tn, fp, ~is_positive, called), *(1 - calls)),
        hits(tp, fp, called, ~is_positive * 1.0),
        hits(tn, fn, 1 - called, is_positive * 1.0),
        auc,
        brier,
        intercept,
        slope,
        *_observed_and_expected(estimate, held, parts, positive, prevalence),
        roc,
        notes,
    )


def weights_under(tally: Tally, priors: Floats | None) -> Floats:
    """The factor by which a case of each class counts under the priors; 1 without any."""
    shares = tally.confusion.sum(axis=1)
    if priors is None:
        return np.ones(len(shares))
    return PriorsCosts(priors, True, None).class_weights("weighted_rate", shares)


def predictions_of(estimate: Estimate, priors: Floats | None) -> tuple[Predictions, Parts]:
    """The held-out predictions under any priors, and those of each term of the estimate's blend."""
    held = reweighted(tally := estimate.tally, priors)
    return held, [(k, _rounds(part, tally, held, priors)) for k, part in estimate.blend if k]


def blended(parts: Parts, figure: Callable[[Predictions], Any]) -> Any:
    """A figure of the predictions, blended as the estimate blends its error."""
    return sum(k * np.mean([figure(each) for each in sets], axis=0) for k, sets in parts)


def reweighted(tally: Tally, priors: Floats | None, rounds: slice = slice(None)) -> Predictions:
    """The predictions one by one, weighted to any priors."""
    each = tally.singly(rounds)
    return each._replace(w=each.w * weights_under(tally, priors)[each.y])


def _rounds(
    part: Tally | Figures, tally: Tally, held: Predictions, priors: Floats | None
) -> list[Predictions]:
    """The predictions of one term of a blend, by round if each round had a rule of its own."""
    if part is tally or not isinstance(part, Tally):
        return [held]
    if not part.every_round:
        return [reweighted(part, priors)]
    return [reweighted(part, priors, slice(k, k + 1)) for k, some in enumerate(part.rounds) if some]


def proportion_of(estimate: Estimate, events: Floats, weights: Floats) -> Proportion:
    """The weighted mean of each case's share of `events`, with its effective sample size."""
    truth, resampled = estimate.tally.truth, estimate.refits > 0
    if not weights.any():
        return Proportion(np.nan, 0.0, np.inf, resampled)
    weights = weights / weights.sum()
    parts = mean_influence(events, weights, np.zeros_like(truth.y), truth.cases)
    effect, freedom = design_effect(parts, truth.groups)
    size = 1 / (weights @ (weights / truth.cases)) / effect / estimate.overlap("rate")
    size = 0 if estimate.apparent else size
    return Proportion(float(np.clip(weights @ events, 0, 1)), float(size), freedom, resampled)


def _calls(estimate: Estimate, positive: int) -> Floats:
    """The shares of the cases in which the refits, and the full rule, decide on a class."""
    tally = estimate.tally
    held = tally.shares @ tally.decided[:, positive]
    own = held if estimate.own is None else tally.shares * tally.times @ (estimate.own == positive)
    return np.clip([held, own], 1e-12, 1 - 1e-12)


def _tilted(hits: Proportion, held: float, own: float) -> Proportion:
    """A class's hits, allowing for a full rule that decides on it more or less often than refits.

    An unstable rule trades sensitivity for specificity from one sample to the next. The shift that
    the two shares' odds ratio would give the hits counts as a further standard error.
    """
    if not 0 < hits.rate < 1:
        return hits
    odds = hits.rate / (1 - hits.rate) * own / (1 - own) * (1 - held) / held
    return hits.allowing(odds / (1 + odds) - hits.rate)


def _brier(estimate: Estimate, held: Predictions, parts: Parts, positive: int) -> Proportion:
    """The mean loss, as the proportion that would have its variance."""

    def losses(each: Predictions) -> Floats:
        return (each.proba[:, positive] - (each.y == positive)) ** 2

    own = float(np.average(losses(held), 0, held.w))
    found = _as_precise_as(estimate, held, losses(held), own)
    rate = float(np.clip(blended(parts, lambda each: np.average(losses(each), 0, each.w)), 0, 1))
    return found._replace(rate=rate).allowing(estimate.flattered * (own - rate))


def _observed_and_expected(
    estimate: Estimate, held: Predictions, parts: Parts, positive: int, prevalence: float
) -> tuple[Proportion, float]:
    """The class's share, and its mean probability.

    The two rise together from sample to sample. So the share gets the variance of their ratio,
    which is that of each case's event less the ratio times its probability.
    """

    def excess(each: Predictions) -> float:
        return float(np.average(each.proba[:, positive] - (each.y == positive), 0, each.w))

    event, p = held.y == positive, held.proba[:, positive]
    residuals = event - p * (held.w @ event) / (held.w @ p or 1)
    expected = max(prevalence + blended(parts, excess), 0)
    return _as_precise_as(estimate, held, residuals, prevalence), float(expected)


def _as_precise_as(
    estimate: Estimate, held: Predictions, values: Floats, rate: float
) -> Proportion:
    """A `rate`, with the size at which it has the variance of the mean of the `values`.

    Most of that variance comes from a few confident errors, so one more is allowed for.
    """
    truth = estimate.tally.truth
    weights: Floats = np.bincount(held.rows, held.w, len(truth.y))
    by_case: Floats = np.bincount(held.rows, held.w * values, len(weights))
    by_case = by_case / np.where(weights > 0, weights, 1)
    found = proportion_of(estimate, by_case, weights)
    weights = weights / weights.sum()
    cases = 1 / (weights @ (weights / truth.cases))
    variance = cases * mean_influence(by_case, weights, 0 * truth.y, truth.cases).variance
    greatest = rate * (1 - rate) + 1 / cases
    size = found.size * max(greatest / (variance + 1 / cases), 1)
    return found._replace(rate=float(rate), size=float(size))


def _auc(estimate: Estimate, positive: int, priors: Floats | None) -> tuple[Floats, list[str]]:
    """The area with its 95% bounds, and any notes on them."""
    if not estimate.mixed:
        return np.full(3, np.nan), [NO_AUC, _POOLED]
    estimate = against_the_rest(estimate, positive, priors)
    misleads = estimate.tally.pooling_misleads
    notes = [estimate.effective_size("auc").note, _POOLED] if misleads else []
    return estimate.bounded("auc"), notes


def against_the_rest(estimate: Estimate, positive: int, priors: Floats | None) -> Estimate:
    """The estimate's predictions as those for two classes, of which this is the second.

    The rest are mixed by any priors.
    """
    if estimate.tally.truth.n_classes == 2:
        return estimate

    def pair(proba: Floats) -> Floats:
        return softmax(np.outer(log_odds(proba, positive), [-1, 1]).clip(max=0))

    def merged(old: Tally) -> Tally:
        y = (old.truth.y == positive).astype(np.intp)
        truth = truth_under(old, priors)._replace(y=y, n_classes=2, decision=Decision())
        return old.recounted(truth, pair)

    return estimate.retallied(merged, priors_costs=PriorsCosts(np.full(2, 0.5), False, None))


def truth_under(tally: Tally, priors: Floats | None) -> Truth:
    """The cases, weighted to any priors."""
    truth = tally.truth
    return truth._replace(w=truth.w * weights_under(tally, priors)[truth.y], sizes=truth.cases)
