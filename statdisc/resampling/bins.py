"""Ways to put predictions into bins, inside which a figure needs no case by itself."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from statdisc.core.decision import TIE
from statdisc.core.types import Floats, Ints

#: The odds that bins tell apart go from 2^-64 to 2^64.
_DOUBLINGS, _LEAST = 128, np.float64(2.0**-64)
#: Bins for each doubling of the odds, as a power of 2; and bins for all curves together.
_FINEST, _MOST_BINS = 7, 2**18


def bin_count(curves: int) -> int:
    """The bins of one class's probability, which are coarser for more than 16 curves."""
    return _DOUBLINGS << _fineness(curves)


def odds_bins(p: Floats, curves: int) -> Ints:
    """The bin of each probability. The leading bits of its odds are nearly their logarithm."""
    with np.errstate(divide="ignore"):
        odds = np.abs(p / (1 - p))
    bins = (odds.view(np.intp) - _LEAST.view(np.intp)) >> (52 - _fineness(curves))
    return np.clip(bins, 0, bin_count(curves) - 1, out=bins)


def _fineness(curves: int) -> int:
    return min(_FINEST, max((_MOST_BINS // (_DOUBLINGS * curves)).bit_length() - 1, 2))


class ByClass(NamedTuple):
    """By the probability of one class."""

    positive: int

    def __call__(self, y: Ints, proba: Floats, decision: Ints) -> Ints:
        return odds_bins(proba[:, self.positive], 1)


class ByTruth(NamedTuple):
    """By the true class and its probability."""

    def __call__(self, y: Ints, proba: Floats, decision: Ints) -> Ints:
        classes = proba.shape[1]
        return odds_bins(proba[np.arange(len(y)), y], classes) * classes + y


class ByThreshold(NamedTuple):
    """By the decision, and how many of the rising thresholds its probability reaches."""

    thresholds: Sequence[float]

    def __call__(self, y: Ints, proba: Floats, decision: Ints) -> Ints:
        bounds, own = np.multiply(self.thresholds, 1 - TIE), proba[np.arange(len(y)), decision]
        return np.searchsorted(bounds, own, side="right") * proba.shape[1] + decision


Bins = ByClass | ByTruth | ByThreshold
