"""Tests of the difference between two models' figures that rest on the same cases.

In each, the 95% interval leaves out 0 just when the two-sided p-value is below 0.05.
"""

import math
from typing import NamedTuple

import numpy as np

from statdisc.assess.estimates import Estimate
from statdisc.assess.intervals import critical_value
from statdisc.assess.paired_variance import SAME, paired_spread
from statdisc.assess.priors_costs import RISKS
from statdisc.assess.tally import LEAST_PROBABILITY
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
    variance, jumps, freedom, test = paired_spread(first, second, of)
    if max(variance, jumps.max() ** 2) <= rounding**2:
        if gap:
            return _untested(
                gap, "The cases show no spread in the difference, so it has no interval."
            )
        return Difference(0.0, 0.0, 0.0, 0.0, 1.0, "Rules that answer alike do not differ.")

    from scipy.special import ndtr, stdtr

    # The difference may be anywhere that the estimates' biases allow.
    shifts = np.array([first.bias(of), -second.bias(of)])
    least, most = gap + shifts.clip(max=0).sum(), gap + shifts.clip(min=0).sum()
    z, (down, up) = critical_value(2 * _TAIL, freedom), np.maximum(jumps, math.sqrt(variance))
    se = float(down if gap > 0 else up)
    t = -max(least, -most, 0) / max(se, 1e-300)
    p = 2 * (ndtr(t) if freedom == math.inf else stdtr(freedom, t))
    lower, upper = -_score_bound(-least, down, jumps[0], z), _score_bound(most, up, jumps[1], z)
    widest = _widest(first, of)
    return Difference(gap, se, max(lower, -widest), min(upper, widest), float(p), test)


def _score_bound(gap: float, se: float, jump: float, z: float) -> float:
    """The upper bound, by Tango's (1998) score interval for rare discordant cases.

    A true difference beyond both 0 and the estimate needs cases that the data lacks, each of which
    moves it by `jump`. At a distance h, they raise the variance v to the root of
    V (V - v) = jump^2 h (gap + h). The bound is at h^2 = z^2 V.
    """
    if gap + z * se <= 0 or not jump:
        return float(gap + z * se)
    # Student's t is for the doubt about a variance that was seen, and does not apply here.
    unseen = (critical_value(2 * _TAIL, math.inf) ** 2 * jump) ** 2
    return float(gap + np.roots([1, 0, -((z * se) ** 2 + unseen), -unseen * gap]).real.max())


def _widest(estimate: Estimate, of: str) -> float:
    """The greatest difference that two figures can have."""
    if of in RISKS:
        return float(np.ptp(estimate.priors_costs.losses(of)))
    return {"auc": 1, "brier": 2, "log_loss": -math.log(LEAST_PROBABILITY)}[of]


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
