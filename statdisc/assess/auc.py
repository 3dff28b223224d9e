"""The ROC curve and the area under it."""

from collections.abc import Sequence

import numpy as np

from statdisc.base.types import Bools, Floats, Ints
from statdisc.learn.decision import all_log_odds

#: Log odds that differ by less than this are tied. Two refits, or two cells of a logit, that should
#: agree differ so much through rounding and the end of a search.
_BLUR = 1e-9


def roc_curve(positive: Bools, score: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """False and true positive rates as the threshold falls past each distinct score."""
    order = np.argsort(-score)
    ranked = score[order]
    last_of_tie = np.append(ranked[1:] != ranked[:-1], True)
    w = weights[order]
    hits = np.append(0, np.cumsum(w * positive[order])[last_of_tie])
    alarms = np.append(0, np.cumsum(w * ~positive[order])[last_of_tie])
    return alarms / alarms[-1], hits / hits[-1]


def roc_points(positive: Bools, odds: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Falling thresholds on the log `odds`, with the sensitivity and specificity at each.

    All but the two ends lie midway between two probabilities that differ by more than rounding.
    """
    alarms, hits = roc_curve(positive, odds, weights)
    levels = np.unique(odds)[::-1]
    own, rest = (-np.logaddexp(0, sign * levels) for sign in (-1, 1))
    midway = np.logaddexp(own[:-1], own[1:]) - np.logaddexp(rest[:-1], rest[1:])
    apart = np.r_[True, levels[1:] < levels[:-1] - 10 * _BLUR, True]
    return np.r_[np.inf, midway, -np.inf][apart], hits[apart], 1 - alarms[apart]


def tied_levels(odds: Floats) -> Ints:
    """The rank of each of some log odds among the distinct ones, which those that tie share."""
    values, level = np.unique(odds, return_inverse=True)
    return np.r_[0, np.cumsum(values[1:] > values[:-1] + _BLUR)][level]


def area(false_rate: Floats, true_rate: Floats) -> float:
    """The area under a ROC curve, in which a tie counts half."""
    return float(np.diff(false_rate) @ (true_rate[1:] + true_rate[:-1]) / 2)


def one_vs_rest_auc(y: Ints, proba: Floats, weights: Floats | None = None) -> float:
    """Each class's AUC against the rest, averaged by class size; NaN without two classes."""
    weights = np.ones(len(y)) if weights is None else weights
    return one_vs_rest_aucs([(y, all_log_odds(proba), weights)])[0]


def one_vs_rest_aucs(sets: Sequence[tuple[Ints, Floats, Floats]]) -> list[float]:
    """The same for several sets of classes, log odds and weights, ranked side by side."""
    y, scores, w = map(_padded, zip(*sets, strict=True))
    total, sizes = np.zeros((2, len(y)))
    for r in np.flatnonzero(np.bincount(y.ravel())):
        areas = _areas(own := w * (y == r), w - own, scores[:, :, r])
        size = own.sum(axis=1) * ~np.isnan(areas)
        total, sizes = total + size * np.nan_to_num(areas), sizes + size
    return (total / np.where(sizes > 0, sizes, np.nan)).tolist()


def _padded(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """The arrays stacked, with zeros after the short ones."""
    if len(arrays) == 1:
        return arrays[0][None]
    stacked = np.zeros((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), arrays[0].dtype)
    for row, array in zip(stacked, arrays, strict=True):
        row[: len(array)] = array
    return stacked


def _areas(positive: Floats, negative: Floats, scores: Floats) -> Floats:
    """For each row of weights and scores, the share of pairs that are in order; a tie is half."""
    order = scores.argsort(axis=1) + np.arange(len(scores))[:, None] * scores.shape[1]
    ranked, first_of_tie = scores.take(order), np.ones(scores.shape, dtype=bool)
    first_of_tie[:, 1:] = ranked[:, 1:] > ranked[:, :-1] + _BLUR
    last_of_tie = np.roll(first_of_tie, -1, axis=1)
    up_to = (weights := negative.take(order)).cumsum(axis=1)
    below = np.maximum.accumulate((up_to - weights) * first_of_tie, axis=1)
    through = np.minimum.accumulate(np.where(last_of_tie, up_to, np.inf)[:, ::-1], axis=1)[:, ::-1]
    positive, negatives = positive.take(order), up_to[:, -1:]
    shares = (below + through) / np.where(negatives > 0, 2 * negatives, np.nan)
    positives = positive.sum(axis=1)
    return (positive * shares).sum(axis=1) / np.where(positives > 0, positives, np.nan)


def auc_influence(y: Ints, proba: Floats, weights: Floats, cases: Floats) -> Floats:
    """Each row's part in the deviation of `one_vs_rest_auc`, for DeLong's variance.

    A row's placement is the share of the other side that it is rightly ranked against. `cases`
    counts the independent cases in each row.
    """
    parts, total, scores = np.zeros(len(y)), weights.sum(), all_log_odds(proba)
    for r in np.unique(y):
        level, positive = tied_levels(scores[:, r]), y == r
        for side, sign in ((positive, 1), (~positive, -1)):
            others = np.bincount(level, weights * ~side)
            below = (np.cumsum(others) - others / 2)[level[side]] / others.sum()
            share, size = weights[side] / weights[side].sum(), cases[side].sum()
            unbiased = np.sqrt(size / max(size - 1, 1))
            deviations = sign * share * (below - share @ below) * unbiased
            parts[side] += deviations * weights[positive].sum() / total
    return parts
