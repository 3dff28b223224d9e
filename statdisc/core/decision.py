"""From scores to posteriors, and from posteriors to decisions."""

import numpy as np

from statdisc.core.method import Scores
from statdisc.core.types import Floats, Ints

#: Expected costs this close, relative to the largest cost, differ only by rounding.
TIE = 1e-12


def softmax(log_scores: Floats) -> Floats:
    """Each row exponentiated and scaled to sum to 1."""
    # numpy reduces far faster across a few long rows than along many short ones.
    by_class = np.array(log_scores.T, order="C")
    by_class -= by_class.max(axis=0)
    np.exp(by_class, out=by_class)
    by_class /= by_class.sum(axis=0)
    return by_class.T


def reweight(proba: Floats, factors: Floats) -> Floats:
    """Posteriors, or votes, under other priors; `factors` is prior over sample share."""
    weighted = proba * factors
    return weighted / weighted.sum(axis=1, keepdims=True)


def decide(scores: Scores, costs: Floats | None) -> Ints:
    """The class of least expected cost; ties go by the rule's tiebreak, then by class order."""
    if costs is None:
        risk = np.negative(scores.proba.T, order="C")
    else:
        risk = (costs / np.abs(costs).max()).T @ scores.proba.T
    tied = risk <= risk.min(axis=0) + TIE
    if scores.tiebreak is not None:
        tiebreak = np.where(tied, scores.tiebreak.T, np.inf)
        tied &= tiebreak <= tiebreak.min(axis=0)
    decision = np.zeros(len(scores.proba), dtype=np.intp)
    undecided = ~tied[0]
    for is_best in tied[1:]:
        decision += undecided
        undecided &= ~is_best
    return decision
