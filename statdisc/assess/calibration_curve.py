"""The numbers of the calibration plot: observed shares by bin, and a smooth curve."""

import numpy as np

from statdisc.assess.accuracy import proportion_of, reweighted
from statdisc.assess.estimates import Estimate
from statdisc.assess.tally import Predictions
from statdisc.base.types import Floats

#: No bin is made to hold fewer for the sake of the plot's resolution.
_CASES_IN_BIN = 10
#: The smooth curve needs so many distinct probabilities, and is fitted to at most so many points.
_DISTINCT, _SLICES = 20, 5_000


def observed_shares(estimate: Estimate, positive: int, priors: Floats | None, bins: int) -> Floats:
    """By bin: the mean probability of a class, its observed share, and that share's 95% bounds.

    The bins divide the cases and their variance alike, so that a rare class fills several.
    """
    tally, held = estimate.tally, reweighted(estimate.tally, priors)
    p, w = held.proba[:, positive], held.w
    level, variance = np.unique(p.round(12), return_inverse=True)[1], w * p * (1 - p)
    most = max(estimate.cases / (_CASES_IN_BIN * bins), 1) * w / w.sum()
    mass = np.bincount(level, np.minimum(w / w.sum() + 2 * variance / (variance.sum() or 1), most))
    place = ((np.cumsum(mass) - mass / 2) / mass.sum() * bins).astype(int)[level]
    rows = []
    for inside in (w * (place == k) for k in np.unique(place)):
        weights = np.bincount(held.rows, inside, len(tally.times))
        share = proportion_of(estimate, (tally.truth.y == positive) * 1.0, weights)
        rows.append((inside @ p / inside.sum(), share.rate, *share.bounds(0.05)))
    return np.array(rows)


def smooth_curve(held: Predictions, positive: int) -> Floats:
    """Rows of a probability and the observed share there, by lowess as in R's ``rms::val.prob``.

    lowess takes no weights. So weighted cases, or very many, are put in order and cut into slices
    of equal weight, whose means stand for them.
    """
    from statsmodels.nonparametric.smoothers_lowess import lowess

    order = np.argsort(held.proba[:, positive], kind="stable")
    p, event, w = held.proba[order, positive], held.y[order] == positive, held.w[order]
    if len(np.unique(p)) < _DISTINCT:
        return np.empty((0, 2))
    if len(p) > _SLICES or np.ptp(w):
        so_far = np.cumsum(np.pad([w, w * p, w * event], ((0, 0), (1, 0))), axis=1) / w.sum()
        edges = np.linspace(0, 1, _SLICES + 1)
        p, event = (np.diff(np.interp(edges, so_far[0], each)) * _SLICES for each in so_far[1:])
    with np.errstate(all="ignore"):  # a window may hold nothing but ties
        return lowess(event * 1.0, p, it=0, delta=0.01 * np.ptp(p)).clip(0, 1)
