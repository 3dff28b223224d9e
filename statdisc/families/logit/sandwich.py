"""Inference for a logit whose rows come in groups."""

import numpy as np

from statdisc.core.threads import blocks
from statdisc.core.types import Floats
from statdisc.families.logit.likelihood import Likelihood, probabilities

_CELLS = 2_000_000


def cluster_covariance(objective: Likelihood, coefficients: Floats, bread: Floats) -> Floats:
    """The sandwich of the groups' scores, times G / (G - 1), as R's ``vcovCL`` has it.

    `bread` is the inverse curvature. With one group there is no estimate, and all is NaN.
    """
    sample, size = objective.sample, coefficients.size
    assert sample.groups is not None
    order, sizes = np.argsort(sample.groups, kind="stable"), np.bincount(sample.groups)
    meat, total, carried = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    last_rows = np.cumsum(sizes) - 1
    for block in blocks(len(order), 1 + _CELLS // size):
        rows = order[block]
        Z = objective.basis.whitened(sample.X[rows])
        own = sample.y[rows] == np.arange(1, len(sample.classes))[:, None]
        residuals = (own - probabilities(coefficients, Z)[1:]) * sample.w[rows]
        running = carried + np.cumsum((residuals[:, None] * Z).reshape(size, -1).T, axis=0)
        ends = last_rows[slice(*np.searchsorted(last_rows, [block.start, block.stop]))]
        closed = np.vstack([np.zeros(size), running[ends - block.start]])
        scores, carried = np.diff(closed, axis=0), running[-1] - closed[-1]
        meat += scores.T @ scores
        total += closed[-1]
    meat -= np.outer(total, total) / len(sizes)  # under a penalty, the scores do not sum to 0
    return bread @ meat @ bread * (len(sizes) / (len(sizes) - 1) if len(sizes) > 1 else np.nan)


def rao_scott_tail(chi2: float, plain: Floats, robust: Floats, groups: int) -> float:
    """The p-value of a likelihood ratio, from the two covariances of the coefficients tested.

    The ratio is then a weighted sum of chi-squares. Its first two moments give an F (Rao and
    Scott, 1984), whose denominator allows for the weights being estimated from the groups.
    """
    from scipy.special import fdtrc

    effects = np.linalg.solve(plain, robust)
    trace, squares = np.trace(effects), np.vdot(effects, effects.T)
    return float(fdtrc(trace**2 / squares, groups - 1, chi2 / trace)) if trace > 0 else np.nan
