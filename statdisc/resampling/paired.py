"""Tests of the difference between two models' figures that rest on the same cases.

In each, the 95% interval leaves out 0 just when the two-sided p-value is below 0.05.
"""

import math
from typing import NamedTuple

import numpy as np

from statdisc.core.clusters import Influence, group_effect
from statdisc.core.errors import StatdiscError
from statdisc.resampling.estimates import APPARENT, Estimate
from statdisc.resampling.intervals import critical_value
from statdisc.resampling.scale import RISKS
from statdisc.resampling.spread import case_losses, class_sizes, influence

_TAIL = 0.025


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
    gap = 0.0 if abs(gap) < 1e-14 else gap
    if why := _why_untestable(first, second, gap):
        return Difference(gap, *[math.nan] * 3, 1.0 if gap == 0 else math.nan, why)
    if not first.refits and of == "rate" and not grouped:
        return _mcnemar(first, second)
    variance, freedom = _variance_by_case(first, second, of)
    test = "DeLong's test" if of == "auc" else "Paired test"
    if first.refits:
        variance *= OVERLAP(first, second)
        test = f"{test}, with the variance raised for the overlap of the refits"
    return _student(
        gap, math.sqrt(variance), freedom, test + (", over groups." if grouped else ".")
    )


def OVERLAP(first, second):
    return 2


def _why_untestable(first: Estimate, second: Estimate, gap: float) -> str:
    if first.target == APPARENT:
        return "Apparent figures favour the model that overfits, so there is no test."
    if not (first.mixed and second.mixed):
        return (
            "No test holds its level where splits hold out one class at a time, so there is none. "
            "Use fewer folds, such as sd.CV(5)."
        )
    if first.flattered or second.flattered:
        return "The bootstrap may flatter a rule that overfits, so it has no test. Use 'cv'."
    return "Test data of one class has no AUC." if math.isnan(gap) else ""


def _student(gap: float, se: float, freedom: float, test: str) -> Difference:
    from scipy.special import ndtr, stdtr

    if se < 1e-14:  # nothing shows how far the two could differ
        return Difference(gap, *[math.nan] * 3, 1.0 if gap == 0 else math.nan, test)
    t, half = -abs(gap) / se, se * critical_value(2 * _TAIL, freedom)
    p = 2 * (ndtr(t) if freedom == math.inf else stdtr(freedom, t))
    return Difference(gap, se, gap - half, gap + half, float(p), test)


def _variance_by_case(first: Estimate, second: Estimate, of: str) -> tuple[float, float]:
    """The variance of the difference on new cases or groups, and its degrees of freedom."""
    tally, scale = first.tally, first.scale
    parts: Influence
    if of == "auc":
        parts, other = influence(tally, scale, of), influence(second.tally, second.scale, of)
        gaps = parts.deviations - other.deviations
        parts = parts._replace(deviations=gaps, events=gaps != 0)
    else:
        parts = influence(tally, scale, of, less=case_losses(second.tally, second.scale, of))
    effect, freedom = group_effect(parts, tally.truth.groups)
    variance = parts.variance
    if of in RISKS:
        # The models may disagree on a costly case that the data lacks: add one to each class.
        sizes = class_sizes(tally)
        each = np.bincount(tally.truth.y, parts.weights, len(sizes)) / np.maximum(sizes, 1)
        variance += ((each * np.ptp(scale.losses(of), axis=1)) ** 2).max()
    return variance * effect, freedom


def corrected_t(first: Estimate, second: Estimate) -> tuple[float, float]:
    """Nadeau and Bengio's (2003) variance, which allows for splits that share rows."""
    gaps = first.split_rates - second.split_rates
    gaps = gaps[~np.isnan(gaps)]
    return (1 / len(gaps) + first.test_ratio) * gaps.var(ddof=1), len(gaps) - 1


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
