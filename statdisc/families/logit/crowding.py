"""Corrections of a logit's tests where it has many coefficients for its cases.

There the estimates are swollen, and they and the likelihood ratio vary more than large-sample
theory says (Sur and Candes, 2019). All three grow about as one factor, which docs/validation.md
checks by simulation. It is applied only where the usual figure would miss its level, so that
ordinary data get R's.
"""

import math

import numpy as np

from statdisc.base.types import Floats

#: The factor rises by this with the coefficients per effective case.
_SLOPE = 1.3
#: The size that a 5% test may have uncorrected, and the bias of an estimate, in standard errors.
_MOST_SIZE, _MOST_BIAS = 0.08, 0.7
#: With up to so many coefficients, Wald's standard errors swell with the estimates, and suffice.
_FEW = 8


def effective_cases(llf: float) -> float:
    """The tosses of a coin that leave as much to chance as a fit with this log-likelihood."""
    return -llf / math.log(2)


def ratio_tail(chi2: float, df: int, size: float, cases: float) -> float:
    """The p-value of a likelihood ratio, divided by a factor as Bartlett's is; NaN if none serves.

    It tests `df` of `size` coefficients, and without those the fit has so many effective `cases`.
    """
    from scipy.special import chdtrc

    if (left := cases - df / math.log(4)) <= 0:  # what the larger fit has, if they are of no use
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
    """Which estimates are swollen by so much that their intervals must allow for it."""
    return np.abs(z) * (1 - 1 / factor) > _MOST_BIAS
