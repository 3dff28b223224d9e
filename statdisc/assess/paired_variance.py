"""How far the difference between two models' figures on the same cases may be from the truth."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from statdisc.assess.auc import auc_influence, tied_levels
from statdisc.assess.clusters import Influence, design_effect
from statdisc.assess.effective_size import case_losses, class_sizes, influence
from statdisc.assess.estimates import Estimate
from statdisc.assess.priors_costs import RISKS, SCORES
from statdisc.assess.tally import LEAST_PROBABILITY, Tally, joined, score_cases, score_classes
from statdisc.base.types import Floats
from statdisc.learn.decision import all_log_odds

#: Figures that differ by less are the same; and so few errors say nothing of a boundary.
SAME, _FAULTLESS = 1e-9, 3
#: The weight of the refits' noise in each figure, without a tree and with one.
#: These and the other constants were set by simulation: see docs/validation.md.
_NOISE = {"auc": (0.5, 1.0)} | dict.fromkeys(RISKS, (0.5, 1.5)) | dict.fromkeys(SCORES, (1.5, 2.5))
#: Priors and costs move a boundary to where a rule fits less well, and so sways more. With them,
#: this is the least variance of a risk, as a multiple of that from the cases.
_SWAY = 1.8


class Spread(NamedTuple):
    """The `variance` of a difference, and the `jumps` down and up that one more case could make."""

    variance: float
    jumps: Floats
    freedom: float
    test: str


def paired_spread(first: Estimate, second: Estimate, of: str) -> Spread:
    """The spread of the first figure less the second.

    The cases' differences give the variance, which the refits' overlap widens as it does each
    rule's own interval. The fitted rule is one more of its refits, so their noise is added.
    """
    groups = first.tally.truth.groups
    if of == "auc":
        parts, other = (influence(each.tally, each.priors_costs, of) for each in (first, second))
        gaps = parts.deviations - other.deviations
        parts = parts._replace(deviations=gaps, events=other.events | parts.events)
        if all(each.effective_size(of).se is not None for each in (first, second)):
            return Spread(parts.variance, np.zeros(2), math.inf, "DeLong's test.")
    else:
        less = case_losses(second.tally, second.priors_costs, of)
        parts = influence(first.tally, first.priors_costs, of, less)
    effect, freedom = design_effect(parts, groups)
    variance, tree = parts.variance, first.has_leaves or second.has_leaves
    if first.refits:
        variance *= (first.overlap(of) + second.overlap(of)) / 2
        variance += _NOISE[of][tree] * _refits_noise(first, second, of, parts)
        if of in RISKS and first.priors_costs.stated:
            variance = max(variance, _SWAY * parts.variance)
    test = "Paired test on the cases" if groups is None else "Paired t-test on the groups"
    test += ", allowing for the refits." if first.refits else "."
    return Spread(variance * effect, _jumps(first, second, of, parts) * effect**0.5, freedom, test)


def _refits_noise(first: Estimate, second: Estimate, of: str, parts: Influence) -> float:
    """The variance of the difference that comes from how each case's refits happened to fall.

    Without repeats it cannot be seen, and is taken at a usual share of the cases' variance.
    """
    both = (_losses_by_round(each, of) for each in (first, second))
    gaps = np.array([a - b for a, b in zip(*both, strict=False)])
    repeated = np.isfinite(gaps).sum(axis=0) > 1
    if not repeated.any():
        return parts.variance / 3
    weights = parts.weights**2 / parts.cases
    noise = np.average(np.nanvar(gaps[:, repeated], axis=0, ddof=1), weights=weights[repeated])
    return float(noise * weights.sum())


def _losses_by_round(estimate: Estimate, of: str) -> Iterator[Floats]:
    """Each case's loss in each round, or NaN. For the AUC, that is the share ranked against it."""
    truth = estimate.tally.truth
    for batches in estimate.tally.rounds:  # also the empty ones, which keep two models in step
        losses = np.full(len(truth.y), np.nan)
        if batches:
            rows, proba, _, decision = joined(batches)
            y, w = truth.y[rows], truth.w[rows]
            if of in SCORES:
                losses[rows] = score_cases(of, y, proba)
            elif of != "auc":
                losses[rows] = estimate.priors_costs.losses(of)[y, decision]
            elif np.ptp(y):
                parts = auc_influence(y, proba, w, truth.cases[rows])
                losses[rows] = parts * np.bincount(y, w)[y] / w
        yield losses


def _jumps(first: Estimate, second: Estimate, of: str, parts: Influence) -> Floats:
    """How far a case of the weightiest class could move the difference, down and up.

    On that case the rules differ as far as they do anywhere. So rules with the same probabilities
    have no jumps, unless they are sure and all but faultless.
    """
    sizes, y = class_sizes(first.tally), first.tally.truth.y
    weights = np.bincount(y, parts.weights, len(sizes)) / np.maximum(sizes, 1)
    a, b = _mean_probabilities(first.tally, second.tally)
    sure = np.array_equal(a, b) and np.isin(a, [0, 1]).all()
    if sure and first.figure("rate") * sizes.sum() < _FAULTLESS:
        a = np.roll(a, 1, axis=1)  # no case shows where its boundary lies
    apart = np.abs(a - b)[np.abs(a - b) > SAME].sum() / 2
    if of == "auc":
        reach = np.abs(_places(a) - _places(b)).max()
    elif of in SCORES:
        # A class that both rules all but rule out will not turn up.
        chance = np.minimum(sizes.sum() * np.maximum(a, b), 1)
        gaps = (score_classes(of, a) - score_classes(of, b)) * chance**0.5
        reach = np.array([-gaps.min(initial=0), gaps.max(initial=0)])
        if of == "log_loss" and apart:
            zeros = np.array([second.rules_out, first.rules_out]) * min(apart, 1)
            reach = np.maximum(reach, -math.log(LEAST_PROBABILITY) * zeros)
    else:
        weights *= np.ptp(first.priors_costs.losses(of), axis=1)
        reach = 1 if parts.events.any() else min(apart, 1) ** 0.5
    # A tree's refits gain and lose whole leaves, so that case comes with one of the lightest class.
    second_case = weights[weights > 0].min(initial=weights.max())
    return np.full(
        2, reach * (weights.max() + second_case * (first.has_leaves or second.has_leaves))
    )


def _mean_probabilities(first: Tally, second: Tally) -> tuple[Floats, Floats]:
    """Those of the cases that both predicted. The second may have its classes in another order."""
    seen, order = (first.times > 0) & (second.times > 0), np.arange(first.truth.n_classes)
    present, one_of_each = np.unique(first.truth.y, return_index=True)
    order[present] = second.truth.y[one_of_each]
    order[np.setdiff1d(np.arange(len(order)), present)] = np.setdiff1d(
        np.arange(len(order)), second.truth.y
    )
    a, b = (each.proba_sum[seen] / each.times[seen, None] for each in (first, second))
    return a, b[:, order]


def _places(proba: Floats) -> Floats:
    """For each case and class, the share of the cases that rank below it; a tie counts half."""
    levels = [tied_levels(odds) for odds in all_log_odds(proba).T]
    places = [(np.cumsum(ties := np.bincount(each)) - ties / 2)[each] for each in levels]
    return np.array(places) / len(proba)
