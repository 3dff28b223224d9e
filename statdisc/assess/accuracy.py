"""One class against the rest: what a diagnostic study reports, from an estimate's predictions."""

from dataclasses import replace
from functools import cache

import numpy as np

from statdisc.assess.auc import roc_points
from statdisc.assess.calibration_slope import Parts, calibration
from statdisc.assess.clusters import design_effect, mean_influence
from statdisc.assess.estimates import NO_AUC, Estimate
from statdisc.assess.findings import Accuracy, Proportion
from statdisc.assess.priors_costs import PriorsCosts
from statdisc.assess.tally import Figures, Predictions, Tally
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.learn.decision import Decision, Scores, as_thresholds, log_odds, softmax

#: No bin of the calibration plot is made to hold fewer for the sake of its resolution.
_CASES_IN_BIN = 10
_POOLED = "The ROC points rank probabilities from different refits, which lowers the curve here."
_OUT_OF_BAG = "The ROC points are those of the held-out cases alone."


def accuracy_of(
    estimate: Estimate, positive: int, priors: Floats | None, full: Floats | None
) -> Accuracy:
    """The figures for one class. With `priors`, the cases are weighted to those.

    If the predictions are those of refits, `full` has the full rule's probabilities for the cases.
    """
    tally, shares = estimate.tally, estimate.shares
    y, held, class_weights = tally.truth.y, _reweighted(tally, priors), weights_under(tally, priors)
    if (held.y == positive).all() or not (held.y == positive).any():
        raise StatdiscError("Diagnostics need cases of the positive class, and cases of others.")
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
    parts = [(k, _rounds(part, tally, held, priors)) for k, part in estimate.blend if k]
    auc, notes = _auc(estimate, positive, priors)
    intercept, slope, caution = calibration(estimate, held, parts, positive, full)
    brier = _brier(estimate, held, parts, positive)
    thresholds, *rates = roc_points(held.y == positive, log_odds(held.proba, positive), held.w)
    if estimate.refits:
        brier = brier.allowing(max(brier.rate - (tp + fn) * (fp + tn), 0))
    notes += caution
    notes += [_OUT_OF_BAG] if len(estimate.blend) > 1 else []
    return Accuracy(
        float(tp + fn),
        _tilted(hits(tp, fn, is_positive, 1 - called), *calls),
        _tilted(hits(tn, fp, ~is_positive, called), *(1 - calls)),
        hits(tp, fp, called, ~is_positive * 1.0),
        hits(tn, fn, 1 - called, is_positive * 1.0),
        auc,
        brier,
        intercept,
        slope,
        np.array([as_thresholds(thresholds), *rates]),
        notes,
    )


def observed_shares(estimate: Estimate, positive: int, priors: Floats | None, bins: int) -> Floats:
    """By bin: the mean probability of a class, its observed share, and that share's 95% bounds.

    The bins divide the cases and their variance alike, so that a rare class fills several.
    """
    tally, held = estimate.tally, _reweighted(estimate.tally, priors)
    p, w = held.proba[:, positive], held.w
    level, variance = np.unique(p.round(12), return_inverse=True)[1], w * p * (1 - p)
    most = max(estimate.cases / (_CASES_IN_BIN * bins), 1) * w / w.sum()
    mass = np.bincount(level, np.minimum(w / w.sum() + 2 * variance / (variance.sum() or 1), most))
    place = ((np.cumsum(mass) - mass / 2) / mass.sum() * bins).astype(int)[level]
    rows = []
    for inside in (w * (place == k) for k in np.unique(place)):
        weights = np.bincount(held.rows, inside, len(tally.times))
        share = proportion_of(estimate, (tally.truth.y == positive) * 1.0, weights)
        rows.append((inside @ p / inside.sum(), share.rate, *share.bounds(0.05)))
    return np.array(rows)


def weights_under(tally: Tally, priors: Floats | None) -> Floats:
    """The factor by which a case of each class counts under the priors; 1 without any."""
    shares = tally.confusion.sum(axis=1)
    if priors is None:
        return np.ones(len(shares))
    return PriorsCosts(priors, True, None).class_weights("weighted_rate", shares)


def _reweighted(tally: Tally, priors: Floats | None, rounds: slice = slice(None)) -> Predictions:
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
        return [_reweighted(part, priors)]
    return [
        _reweighted(part, priors, slice(k, k + 1)) for k, some in enumerate(part.rounds) if some
    ]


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
    """The mean loss, as the proportion that would have its variance.

    Most of that variance comes from a few confident errors, so one more is allowed for.
    """

    def losses(each: Predictions) -> Floats:
        return (each.proba[:, positive] - (each.y == positive)) ** 2

    truth = estimate.tally.truth
    weights: Floats = np.bincount(held.rows, held.w, len(truth.y))
    by_case: Floats = np.bincount(held.rows, held.w * losses(held), len(weights))
    by_case = by_case / np.where(weights > 0, weights, 1)
    found = proportion_of(estimate, by_case, weights)
    weights = weights / weights.sum()
    cases = 1 / (weights @ (weights / truth.cases))
    variance = cases * mean_influence(by_case, weights, 0 * truth.y, truth.cases).variance
    greatest = found.rate * (1 - found.rate) + 1 / cases
    means = (k * np.mean([np.average(losses(x), weights=x.w) for x in each]) for k, each in parts)
    rate = float(np.clip(sum(means), 0, 1))
    found = found._replace(rate=rate, size=found.size * max(greatest / (variance + 1 / cases), 1))
    return found.allowing(held.w @ losses(held) / held.w.sum() - rate if estimate.flattered else 0)


def _auc(estimate: Estimate, positive: int, priors: Floats | None) -> tuple[Floats, list[str]]:
    """The area with its 95% bounds, and any notes on them."""
    if not estimate.mixed:
        return np.full(3, np.nan), [NO_AUC, _POOLED]
    if estimate.tally.truth.n_classes > 2:
        estimate = _against_the_rest(estimate, positive, priors)
    misleads = estimate.tally.pooling_misleads
    notes = [estimate.effective_size("auc").note, _POOLED] if misleads else []
    return np.array([estimate.figure("auc"), *estimate.interval(0.05, "auc")]), notes


def _against_the_rest(estimate: Estimate, positive: int, priors: Floats | None) -> Estimate:
    """The estimate's predictions as those for two classes, of which this is the second.

    The rest are mixed by any priors.
    """

    @cache
    def merged(old: Tally) -> Tally:
        y = (old.truth.y == positive).astype(np.intp)
        w, sizes = old.truth.w * weights_under(old, priors)[old.truth.y], old.truth.cases
        truth = old.truth._replace(y=y, w=w, sizes=sizes, n_classes=2, decision=Decision())
        tally = Tally(truth, per_case=old.per_case)
        for batches in old.rounds:
            for rows, proba, copies, _ in batches:
                pair = softmax(np.outer(log_odds(proba, positive), [-1, 1]).clip(max=0))
                tally.add(rows, Scores(pair), copies)
            tally.end_round()
        return tally

    return replace(
        estimate,
        blend=[
            (k, merged(part) if isinstance(part, Tally) else part) for k, part in estimate.blend
        ],
        predictions=merged(estimate.tally),
        priors_costs=PriorsCosts(np.full(2, 0.5), False, None),
        own=None,
        least_overlap=estimate.overlap("rate"),
    )
