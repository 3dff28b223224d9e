"""Narrow bins of predictions, whose counts stand in for the single cases of a source."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from statdisc.base.types import Floats, Ints
from statdisc.learn.decision import TIE, all_log_odds, log_odds

#: The range of the bins, in doublings of the odds; and how slowly the outer ones widen.
_DOUBLINGS, _WIDENING = 128, 3
#: Bins for each doubling of the odds, as a power of 2; and bins for all curves together.
_FINEST, _MOST_BINS = 7, 2**18


def bin_count(curves: int) -> int:
    """The bins of one class's probability, which are coarser for more than 16 curves."""
    return _DOUBLINGS << _fineness(curves)


def odds_bins(odds: Floats, curves: int) -> Ints:
    """The bin of each of some log odds. The outer half of the bins grow ever wider."""
    size, inner = np.abs(odds) / np.log(2), _DOUBLINGS / 4
    far = size > inner
    size[far] = inner + _WIDENING * np.log1p((size[far] - inner) / _WIDENING)
    bins = (np.copysign(size, odds) + _DOUBLINGS / 2) * 2 ** _fineness(curves)
    return bins.clip(0, bin_count(curves) - 1).astype(np.intp)


def _fineness(curves: int) -> int:
    return min(_FINEST, max((_MOST_BINS // (_DOUBLINGS * curves)).bit_length() - 1, 2))


class ByClass(NamedTuple):
    """By the probability of one class."""

    positive: int

    def __call__(self, y: Ints, proba: Floats, decision: Ints) -> Ints:
        return odds_bins(log_odds(proba, self.positive), 1)


class ByTruth(NamedTuple):
    """By the true class and its probability."""

    def __call__(self, y: Ints, proba: Floats, decision: Ints) -> Ints:
        classes = proba.shape[1]
        return odds_bins(all_log_odds(proba)[np.arange(len(y)), y], classes) * classes + y


class ByThreshold(NamedTuple):
    """By the decision, and how many of the rising thresholds its probability reaches."""

    thresholds: Sequence[float]

    def __call__(self, y: Ints, proba: Floats, decision: Ints) -> Ints:
        bounds, own = np.multiply(self.thresholds, 1 - TIE), proba[np.arange(len(y)), decision]
        return np.searchsorted(bounds, own, side="right") * proba.shape[1] + decision


class ByRisk(NamedTuple):
    """By how many of the rising thresholds the probability of one class reaches."""

    positive: int
    thresholds: Sequence[float]

    def __call__(self, y: Ints, proba: Floats, decision: Ints) -> Ints:
        bounds = np.multiply(self.thresholds, 1 - TIE)
        return np.searchsorted(bounds, proba[:, self.positive], side="right")


ScoreBins = ByClass | ByTruth | ByThreshold | ByRisk
