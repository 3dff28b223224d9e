"""The ROC curve and the area under it."""

import numpy as np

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
