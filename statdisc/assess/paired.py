"""Tests of the difference between two models' figures that rest on the same cases.

In each, the 95% interval leaves out 0 just when the two-sided p-value is below 0.05.
"""

import math
from typing import NamedTuple

import numpy as np

from statdisc.assess.clusters import Influence, design_effect
from statdisc.assess.effective_size import case_losses, class_sizes, influence
from statdisc.assess.estimates import Estimate
from statdisc.assess.intervals import critical_value
from statdisc.assess.tally import LEAST_PROBABILITY, Tally
from statdisc.base.errors import StatdiscError

_TAIL, _ROUNDING = 0.025, 1e-14


class Difference(NamedTuple):
    """The first figure less the second, and the name of the `test`, or why there is none."""

    difference: float
    se: float
    lower: float
    upper: float
    p: float
    test: str


def paired_test(first: Estimate, second: Estimate, of: str) -> Difference:
    """The test of one figure that suits the estimates."""
    if len(first.rows) != len(second.rows):
        raise StatdiscError("The weights stand for too many cases to split all models alike.")
    gap, grouped = first.figure(of) - second.figure(of), first.tally.truth.groups is not None
    gap = gap if abs(gap) > _ROUNDING else 0.0
    if first.apparent:
        return _untested(gap, "Apparent figures favour the model that overfits, so have no test.")
    if of == "rate" and not grouped and not first.refits:
        return _mcnemar(first, second)
    both = first.split_rates - second.split_rates
    if of == "rate" and not grouped and first.mixed and np.isfinite(both).sum() > 1:
        (variance, freedom), test = _variance_by_split(first, second), "Corrected resampled t-test."
    else:
        variance, freedom, test = _variance_by_case(first, second, of)
    if variance < _ROUNDING**2:
        return _untested(gap, "The cases show no spread in the difference, so it has no interval.")

    from scipy.special import ndtr, stdtr

    # The difference may be anywhere that the estimates' biases allow.
    shifts = np.array([first.bias(of), -second.bias(of)])
    least, most = gap + shifts.clip(max=0).sum(), gap + shifts.clip(min=0).sum()
    se, z = math.sqrt(variance), critical_value(2 * _TAIL, freedom)
    t = -max(least, -most, 0) / se
    p = 2 * (ndtr(t) if freedom == math.inf else stdtr(freedom, t))
    return Difference(gap, se, least - z * se, most + z * se, float(p), test)


def _untested(gap: float, why: str) -> Difference:
    return Difference(gap, math.nan, math.nan, math.nan, 1.0 if gap == 0 else math.nan, why)


def _variance_by_split(first: Estimate, second: Estimate) -> tuple[float, float]:
    """Nadeau and Bengio's (2003) variance, which allows for splits that share rows.

    It is at least that of four discordant cases, since rules can differ where no case shows it.
    """
    gaps = first.split_rates - second.split_rates
    gaps = gaps[~np.isnan(gaps)]
    variance = (1 / len(gaps) + first.test_ratio) * gaps.var(ddof=1)
    return max(variance, 4 / class_sizes(first.tally).sum() ** 2), len(gaps) - 1


def _variance_by_case(first: Estimate, second: Estimate, of: str) -> tuple[float, float, str]:
    """The variance from the cases' or groups' differences, its degrees of freedom, and its name."""
    tally, priors_costs, groups = first.tally, first.priors_costs, first.tally.truth.groups
    sizes, test = class_sizes(tally), "Paired test on the cases"
    if of == "auc":
        parts, other = (influence(each.tally, each.priors_costs, of) for each in (first, second))
        gaps = parts.deviations - other.deviations
        parts = parts._replace(deviations=gaps, events=other.events | parts.events)
        unseen = 0.5 / sizes[sizes > 0].min()
        if all(each.effective_size(of).se is not None for each in (first, second)):
            return parts.variance, math.inf, "DeLong's test."
    else:
        parts = influence(
            tally, priors_costs, of, less=case_losses(second.tally, second.priors_costs, of)
        )
        weights = np.bincount(tally.truth.y, parts.weights, len(sizes)) / np.maximum(sizes, 1)
        unseen = (weights * np.ptp(priors_costs.losses(of), axis=1)).max()
        if of == "log_loss":
            foreseen = _foreseen_variance(tally, second.tally, parts)
            # A rule that rules a class out foresees no loss there, so four such cases are added.
            sure = not all(each.tally.mean_predictions()[1].all() for each in (first, second))
            unforeseen = 2 * weights.max() * -math.log(LEAST_PROBABILITY) if sure else 0.0
            unseen = math.sqrt(max(foreseen - parts.variance, unforeseen**2))
    # The rules may disagree on a case that the data lacks, so the weightiest such case is added.
    effect, freedom = design_effect(parts, groups)
    variance = (parts.variance + unseen**2) * effect
    test = test if groups is None else "Paired t-test on the groups"
    if first.refits:
        return 2 * variance, freedom, f"{test}, with its variance doubled as refits share rows."
    return variance, freedom, f"{test}."


def _foreseen_variance(first: Tally, second: Tally, parts: Influence) -> float:
    """The variance of a difference in log loss, if the rules' own probabilities are right.

    A rule that is sure of itself loses much on a rare case, which a small sample may not hold.
    """
    one_of_each = np.unique(first.truth.y, return_index=True)[1]  # orders of classes may differ
    proba = [
        each.proba_sum[:, each.truth.y[one_of_each]] / np.maximum(each.times, 1)[:, None]
        for each in (first, second)
    ]
    gaps = np.subtract(*np.log(np.maximum(proba, LEAST_PROBABILITY)))
    squares = (np.max(proba, axis=0) * gaps**2).sum(axis=1)
    return float(squares @ (parts.weights**2 / parts.cases))


def _mcnemar(first: Estimate, second: Estimate) -> Difference:
    """McNemar's exact test on the cases that only one rule gets wrong."""
    from scipy.special import betainc

    w, gaps, n = first.tally.truth.w, first.tally.wrong - second.tally.wrong, first.size
    worse, better = (w @ (side * gaps > 0) * n / w.sum() for side in (1, -1))
    gap = (worse - better) / n
    se = math.sqrt(max(worse + better - n * gap**2, 0)) / n
    fewer, more = sorted([worse, better])
    p = min(1.0, 2 * betainc(more, fewer + 1, 0.5)) if more else 1.0
    bounds = _melded_bound(worse, better, n), -_melded_bound(better, worse, n)
    return Difference(gap, se, *bounds, p, "McNemar's exact test.")


def _melded_bound(worse: float, better: float, n: float) -> float:
    """The lower bound that goes with the exact test (Fay and Lumbard, 2021).

    The difference is T (2 B - 1), where T is the share of discordant cases and B the share of those
    that the first rule gets wrong. Each has the beta law behind Clopper and Pearson's bound.
    """
    from scipy.optimize import brentq
    from scipy.special import betainc, betaincinv

    discordant, rest = worse + better, max(n - worse - better, 0)
    if not worse:  # B is 0
        return -float(betaincinv(discordant + 1, rest, 1 - _TAIL)) if rest else -1.0
    positive = betainc(worse, better + 1, 0.5) < _TAIL
    shape = (discordant, rest + 1) if positive else (discordant + 1, rest)
    T = betaincinv(*shape, (np.arange(1000) + 0.5) / 1000) if shape[1] else np.ones(1)

    def excess(bound: float) -> float:
        return betainc(worse, better + 1, np.clip((1 + bound / T) / 2, 0, 1)).mean() - _TAIL

    return float(brentq(excess, *((0, 1) if positive else (-1, 0)), xtol=1e-14))
