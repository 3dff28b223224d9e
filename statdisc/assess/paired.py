"""Tests of the difference between two models' figures that rest on the same cases.

In each, the 95% interval leaves out 0 just when the two-sided p-value is below 0.05.
"""

import math
from typing import NamedTuple

import numpy as np

from statdisc.assess.estimates import Estimate
from statdisc.assess.intervals import critical_value
from statdisc.assess.paired_variance import SAME, paired_variance
from statdisc.base.errors import StatdiscError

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
    rounding = SAME * max(first.figure(of), second.figure(of))
    gap = gap if abs(gap) > rounding else 0.0
    if first.apparent:
        return _untested(gap, "Apparent figures favour the model that overfits, so have no test.")
    if of == "rate" and not grouped and not first.refits:
        return _mcnemar(first, second)
    variance, freedom, test = paired_variance(first, second, of)
    if variance <= rounding**2:
        if gap:
            return _untested(
                gap, "The cases show no spread in the difference, so it has no interval."
            )
        return Difference(0.0, 0.0, 0.0, 0.0, 1.0, "Rules that answer alike do not differ.")

    from scipy.special import ndtr, stdtr

    # The difference may be anywhere that the estimates' biases allow.
    shifts = np.array([[each.bias(of), _lost_leaf(each, of)] for each in (first, second)])
    shifts[1] *= -1
    least, most = gap + shifts.clip(max=0).sum(), gap + shifts.clip(min=0).sum()
    se, z = math.sqrt(variance), critical_value(2 * _TAIL, freedom)
    t = -max(least, -most, 0) / se
    p = 2 * (ndtr(t) if freedom == math.inf else stdtr(freedom, t))
    return Difference(gap, se, least - z * se, most + z * se, float(p), test)


def _lost_leaf(estimate: Estimate, of: str) -> float:
    """The shift of up to one standard error by which a tree may be better than its refits.

    That is so if it hardly errs on its own rows, and its few held-out errors may be of one leaf.
    """
    if of != "rate" or not estimate.has_leaves or estimate.own is None:
        return 0.0
    truth, held = estimate.tally.truth, estimate.tally.rate
    apparent = np.average(estimate.own != truth.y, weights=truth.w)
    return -(estimate.effective_size(of).se or 0) * max(1 - 3 * apparent / (held or 1), 0)


def _untested(gap: float, why: str) -> Difference:
    return Difference(gap, math.nan, math.nan, math.nan, 1.0 if gap == 0 else math.nan, why)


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
