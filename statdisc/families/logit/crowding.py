"""Corrections of a logit's tests where it has many coefficients for its cases.

There the estimates are too large, and they and the likelihood ratio vary more than large-sample
theory says (Sur and Candes, 2019). All three grow by about the same factor, the *swelling*, which
docs/validation.md checks by simulation. It is applied only where the usual test would miss its
level, so that ordinary data get R's results.
"""

import math

import numpy as np

from statdisc.base.types import Floats

#: The factor rises by this with the coefficients per case, as `effective_cases` counts.
_SLOPE = 1.3
#: What is left uncorrected: this size of a 5% test, and this bias, in standard errors.
_MOST_SIZE, _MOST_BIAS = 0.08, 0.7
#: With up to so many coefficients, Wald's standard errors swell with the estimates, and suffice.
_FEW = 8


def effective_cases(llf: float, ordinal: tuple[float, float] | None = None) -> float:
    """The number of tosses of a fair coin that have this log-likelihood.

    An `ordinal` model gives its cases and its null log-likelihood. However many classes it has, a
    case counts for at most one.
    """
    tosses = -llf / math.log(2)
    if ordinal is None:
        return tosses
    cases, llnull = ordinal
    return min(tosses, cases * llf / llnull)


def ratio_tail(chi2: float, df: int, size: float, cases: float) -> float:
    """The p-value of a likelihood ratio, with a correction like Bartlett's; NaN for too few cases.

    The test is of `df` among `size` coefficients. `cases` are the smaller fit's effective ones.
    """
    from scipy.special import chdtrc

    if (left := cases - df / math.log(4)) <= 0:  # the larger fit's, under the null hypothesis
        return math.nan
    between = size - 0.6 * df  # the ratio builds up on the way from the smaller fit to the larger
    return float(chdtrc(df, chi2 / where_needed(1 + _SLOPE * between / left, df)))


def swelling(size: float, cases: float) -> float:
    """The factor by which estimates by maximum likelihood are too large."""
    return 1 + _SLOPE * max(size - _FEW, 0) / max(cases, 1e-9)


def where_needed(factor: float, df: int = 1) -> float:
    """The factor, or 1 if a chi-square test that ignores it is near enough to its level."""
    from scipy.special import chdtrc, chdtri

    return 1.0 if chdtrc(df, chdtri(df, 0.05) / factor) <= _MOST_SIZE else factor


def is_biased(z: Floats, factor: float) -> np.ndarray:
    """Which estimates are so biased that their intervals must allow for it."""
    return np.abs(z) * (1 - 1 / factor) > _MOST_BIAS
