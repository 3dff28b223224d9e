"""The variance of the difference between two models' figures on the same cases."""

import math
from collections.abc import Iterator

import numpy as np

from statdisc.assess.auc import auc_influence, tied_levels
from statdisc.assess.clusters import Influence, design_effect
from statdisc.assess.effective_size import case_losses, class_sizes, influence
from statdisc.assess.estimates import Estimate
from statdisc.assess.priors_costs import RISKS, SCORES
from statdisc.assess.tally import LEAST_PROBABILITY, Tally, score_cases
from statdisc.base.types import Floats
from statdisc.learn.decision import all_log_odds

#: Figures that differ by less are the same; and so few errors say nothing of a boundary.
SAME, _FAULTLESS = 1e-9, 3
#: The weight of the refits' noise in each figure. In a mean loss of decisions, a tree adds 1.
#: These and the other constants were set by simulation: see docs/validation.md.
_NOISE = {"auc": 0.75, "brier": 1.5, "log_loss": 1.5} | dict.fromkeys(RISKS, 0.5)
#: Its weight in the log loss of a tree with probabilities of 0, which one leaf can decide.
_JUMPS = 8.0


def paired_variance(first: Estimate, second: Estimate, of: str) -> tuple[float, float, str]:
    """The variance of the difference, its degrees of freedom, and the name of the test.

    It has three parts. The cases' differences give the first, which the refits' overlap widens as
    it does each rule's own interval. The fitted rule is one more of its refits, so their noise is
    the second. The third is for cases on which the rules differ, and which the data lacks.
    """
    groups = first.tally.truth.groups
    if of == "auc":
        parts, other = (influence(each.tally, each.priors_costs, of) for each in (first, second))
        gaps = parts.deviations - other.deviations
        parts = parts._replace(deviations=gaps, events=other.events | parts.events)
        if all(each.effective_size(of).se is not None for each in (first, second)):
            return parts.variance, math.inf, "DeLong's test."
    else:
        less = case_losses(second.tally, second.priors_costs, of)
        parts = influence(first.tally, first.priors_costs, of, less)
    effect, freedom = design_effect(parts, groups)
    variance = parts.variance
    if first.refits:
        overlap = (first.overlap(of) + second.overlap(of)) / 2
        # Priors and costs move a boundary to where a rule fits less well, and so sways more.
        if of in RISKS and first.priors_costs.stated:
            overlap = max(overlap, 2 if of == "rate" else 1.7)
        variance *= overlap
        variance += _refits_noise(first, second, of, parts)
    cases = 1 if of == "auc" else 2  # a case is in many of the AUC's pairs
    if of == "log_loss":  # whose rare losses are huge, and which refits bring to light
        cases = 1 + _has_tree(first, second) if first.refits else 4
    variance += _unseen(first, of, parts, *_mean_probabilities(first.tally, second.tally), cases)
    test = "Paired test on the cases" if groups is None else "Paired t-test on the groups"
    test += ", allowing for the refits." if first.refits else "."
    return variance * effect, freedom, test


def _has_tree(first: Estimate, second: Estimate) -> bool:
    return first.has_leaves or second.has_leaves


def _refits_noise(first: Estimate, second: Estimate, of: str, parts: Influence) -> float:
    """The variance of the difference that comes from how each case's refits happened to fall.

    Without repeats it cannot be seen, and is taken at a usual share of the cases' variance.
    """
    both = (_losses_by_round(each, of) for each in (first, second))
    gaps = np.array([a - b for a, b in zip(*both, strict=False)])
    repeated = np.isfinite(gaps).sum(axis=0) > 1
    # Refits that lack a quarter of the rows, or more, are further from the fitted rule.
    tree, factor = _has_tree(first, second), _NOISE[of] + 1.5 * first.averaged
    jumps = of == "log_loss" and not all(e.tally.singly().proba.all() for e in (first, second))
    factor = _JUMPS if jumps and tree else factor + (tree and of in RISKS)
    if not repeated.any():
        return factor * parts.variance / (2 if jumps else 5)
    weights = parts.weights**2 / parts.cases
    noise = np.average(np.nanvar(gaps[:, repeated], axis=0, ddof=1), weights=weights[repeated])
    return float(factor * noise * weights.sum())


def _losses_by_round(estimate: Estimate, of: str) -> Iterator[Floats]:
    """Each case's loss in each round, or NaN. For the AUC, that is the share ranked against it."""
    truth = estimate.tally.truth
    for batches in estimate.tally.rounds:
        losses = np.full(len(truth.y), np.nan)
        if batches:
            rows, proba, _, decision = map(np.concatenate, zip(*batches, strict=True))
            y, w = truth.y[rows], truth.w[rows]
            if of in SCORES:
                losses[rows] = score_cases(of, y, proba)
            elif of != "auc":
                losses[rows] = estimate.priors_costs.losses(of)[y, decision]
            elif np.ptp(y):
                parts = auc_influence(y, proba, w, truth.cases[rows])
                losses[rows] = parts * np.bincount(y, w)[y] / w
        yield losses


def _unseen(first: Estimate, of: str, parts: Influence, a: Floats, b: Floats, cases: int) -> float:
    """The variance from a few more `cases`, on which the rules differ as far as they ever do.

    One is of the weightiest class, and the rest of the lightest. Rules with the same probabilities
    `a` and `b` get nothing, unless they are sure and all but faultless.
    """
    sizes, y = class_sizes(first.tally), first.tally.truth.y
    weights = (np.bincount(y, parts.weights, len(sizes)) / np.maximum(sizes, 1))[sizes > 0]
    sure = np.array_equal(a, b) and np.isin(a, [0, 1]).all()
    if sure and first.figure("rate") * sizes.sum() < _FAULTLESS:
        a = np.roll(a, 1, axis=1)  # no case shows where its boundary lies
    if of == "auc":
        reach = np.abs(_places(a) - _places(b)).max() ** 2
    elif of in SCORES:
        # A class that both rules all but rule out will not turn up.
        chance = np.minimum(sizes.sum() * np.maximum(a, b), 1)
        reach = ((_by_class(of, a) - _by_class(of, b)) ** 2 * chance).max()
    else:
        weights *= np.ptp(first.priors_costs.losses(of), axis=1)[sizes > 0]
        apart = np.abs(a - b)[np.abs(a - b) > SAME].sum() / 2
        reach = 1 if parts.events.any() else min(apart, 1)
    return float(reach * (weights.max() ** 2 + (cases - 1) * weights.min() ** 2))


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


def _by_class(of: str, proba: Floats) -> Floats:
    """The score that each case would have if it were of each class."""
    if of == "brier":
        return (proba**2).sum(axis=1, keepdims=True) - 2 * proba + 1
    return -np.log(np.maximum(proba, LEAST_PROBABILITY))
