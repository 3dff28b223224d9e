"""Tests of the difference between two error rates that rest on the same cases."""

import math
from typing import NamedTuple

import numpy as np

from statdisc.core.errors import StatdiscError
from statdisc.resampling.estimates import Estimate


class Difference(NamedTuple):
    """The first rate less the second, with a 95% interval and a two-sided p-value."""

    difference: float
    se: float
    lower: float
    upper: float
    p: float


def corrected_t(first: Estimate, second: Estimate) -> Difference:
    """Nadeau and Bengio's (2003) test, whose variance allows for splits that share rows."""
    from scipy.special import stdtr, stdtrit

    if len(first.rows) != len(second.rows):
        raise StatdiscError("The weights stand for too many cases to split all models alike.")
    gaps = first.split_rates - second.split_rates
    gaps = gaps[~np.isnan(gaps)]
    mean, df = float(gaps.mean()) if len(gaps) else math.nan, len(gaps) - 1
    if df < 1:
        return Difference(mean, *[math.nan] * 4)
    se = math.sqrt((1 / len(gaps) + first.test_ratio) * gaps.var(ddof=1))
    t = abs(mean) / se if se else math.inf if mean else 0.0
    half = se * stdtrit(df, 0.975)
    return Difference(mean, se, mean - half, mean + half, 2 * stdtr(df, -t))


def mcnemar(first: Estimate, second: Estimate) -> Difference:
    """McNemar's exact test on the cases that only one rule gets wrong, with Wald's interval."""
    from scipy.special import betainc, ndtri

    w, gaps = first.tally.truth.w, first.tally.wrong - second.tally.wrong
    w = w * first.size / w.sum()
    worse, better, n = w @ (gaps > 0), w @ (gaps < 0), first.size
    mean = (worse - better) / n
    se = math.sqrt(max(worse + better - n * mean**2, 0)) / n
    fewer, more = sorted([worse, better])
    p = min(1.0, 2 * betainc(more, fewer + 1, 0.5)) if more else 1.0
    half = se * ndtri(0.975)
    return Difference(mean, se, mean - half, mean + half, p)
