"""How many independent cases an error rate is worth, and the interval that follows."""

from statistics import NormalDist

import numpy as np

from statdisc.core.types import Floats, Ints
from statdisc.resampling.tally import Tally


def wilson(rate: float, size: float, alpha: float) -> tuple[float, float]:
    """Wilson's score interval for a proportion of `size` cases."""
    pull = NormalDist().inv_cdf(1 - alpha / 2) ** 2 / size
    centre = (rate + pull / 2) / (1 + pull)
    half = (pull * rate * (1 - rate) + pull**2 / 4) ** 0.5 / (1 + pull)
    return min(max(centre - half, 0.0), rate), max(min(centre + half, 1.0), rate)


def cases_tested(tally: Tally, *, counted: bool) -> float:
    """The distinct cases predicted. Weights that are not `counted` cases give Kish's size."""
    w = tally.truth.w[tally.times > 0]
    return float(w.sum() if counted else w.sum() ** 2 / (w @ w))


def overlap_effect(rate: float, apparent: float) -> float:
    """The factor, from 1 to 2, by which shared learning rows inflate a resampled rate's variance.

    Each case helps to predict the others and is predicted by them. For a rule that fits noise
    this symmetry can double the binomial variance, and for a stable one it adds nothing. The
    share of the error that the learning sample hides places a rule between the two.
    The coverage that results is in docs/error.md.
    """
    return 2 - apparent / rate if rate > apparent else 1.0


def group_effect(tally: Tally, groups: Ints) -> float:
    """The factor by which errors that come in groups inflate the variance; at least 1."""
    residuals: Floats = tally.shares * (tally.wrong - tally.rate * tally.times)
    totals = np.bincount(groups, residuals)
    if not residuals.any():
        return len(groups) / len(totals)  # with no errors to go by, a group is one case
    return max(1.0, totals @ totals / (residuals @ residuals) * len(totals) / (len(totals) - 1))
