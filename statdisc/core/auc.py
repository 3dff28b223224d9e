"""The ROC curve and the area under it."""

import numpy as np

from statdisc.core.decision import TIE
from statdisc.core.types import Bools, Floats, Ints


def roc_curve(
    positive: Bools, score: Floats, weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """False and true positive rates as the threshold falls past each distinct score."""
    order = np.argsort(-score)
    ranked = score[order]
    last_of_tie = np.append(ranked[1:] != ranked[:-1], True)
    w = np.ones(len(order)) if weights is None else weights[order]
    hits = np.append(0, np.cumsum(w * positive[order])[last_of_tie])
    alarms = np.append(0, np.cumsum(w * ~positive[order])[last_of_tie])
    return alarms / alarms[-1], hits / hits[-1]


def roc_points(positive: Bools, proba: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Thresholds from infinity down to 0, with the sensitivity and specificity at each.

    The others lie midway between two probabilities that differ by more than rounding.
    """
    alarms, hits = roc_curve(positive, proba, weights)
    levels = np.unique(proba)[::-1]
    thresholds = np.r_[np.inf, (levels[:-1] + levels[1:]) / 2, 0]
    apart = np.r_[True, levels[1:] < levels[:-1] * (1 - 8 * TIE), True]
    return thresholds[apart], hits[apart], 1 - alarms[apart]


def area(false_rate: Floats, true_rate: Floats) -> float:
    """The area under a ROC curve, in which a tie counts half."""
    return float(np.diff(false_rate) @ (true_rate[1:] + true_rate[:-1]) / 2)


def one_vs_rest_auc(y: Ints, scores: Floats, weights: Floats | None = None) -> float:
    """Each class's AUC against the rest, averaged by class size; NaN without two classes."""
    sizes = np.bincount(y, weights, scores.shape[1])
    present = np.flatnonzero(sizes)
    if len(present) < 2:
        return np.nan
    areas = [area(*roc_curve(y == r, scores[:, r], weights)) for r in present]
    return float(np.average(areas, weights=sizes[present]))


def auc_influence(y: Ints, scores: Floats, weights: Floats, cases: Floats) -> Floats:
    """Each row's part in the deviation of `one_vs_rest_auc`, for DeLong's variance.

    A row's placement is the share of the other side that it is rightly ranked against. `cases`
    counts the independent cases in each row.
    """
    parts, total = np.zeros(len(y)), weights.sum()
    for r in np.unique(y):
        level, positive = np.unique(scores[:, r], return_inverse=True)[1], y == r
        for side, sign in ((positive, 1), (~positive, -1)):
            others = np.bincount(level, weights * ~side)
            below = (np.cumsum(others) - others / 2)[level[side]] / others.sum()
            share, size = weights[side] / weights[side].sum(), cases[side].sum()
            unbiased = np.sqrt(size / max(size - 1, 1))
            deviations = sign * share * (below - share @ below) * unbiased
            parts[side] += deviations * weights[positive].sum() / total
    return parts
