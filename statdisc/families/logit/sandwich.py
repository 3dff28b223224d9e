"""Inference for a logit whose rows come in groups."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from statdisc.core.cells import Cells
from statdisc.core.sample import Sample
from statdisc.core.sums import Summed, total_of
from statdisc.core.threads import blocks
from statdisc.core.types import Floats, Ints
from statdisc.families.logit.basis import Basis
from statdisc.families.logit.likelihood import Likelihood, probabilities

#: Scores of rows that are made at a time, and those of groups that one pass adds up.
_CELLS, _HELD = 2_000_000, 10_000_000


def cluster_covariance(objective: Likelihood, coefficients: Floats, bread: Floats) -> Floats:
    """The sandwich of the groups' scores, times G / (G - 1), as R's ``vcovCL`` has it.

    `bread` is the inverse curvature. With one group there is no estimate, and all is NaN.
    """
    sample, size = objective.sample, coefficients.size
    meat, total, groups = np.zeros((size, size)), np.zeros(size), sample.n_groups or 0
    by_group: Any = _of_source if isinstance(sample, Summed) else _of_rows
    for scores in by_group(sample, objective.basis, coefficients):
        meat += scores.T @ scores
        total += scores.sum(axis=0)
    meat -= np.outer(total, total) / groups  # under a penalty, the scores do not sum to 0
    return bread @ meat @ bread * (groups / (groups - 1) if groups > 1 else np.nan)


def _of_rows(sample: Sample, basis: Basis, coefficients: Floats) -> Iterator[Floats]:
    """The scores of some groups at a time, groups by coefficients."""
    assert sample.groups is not None
    order, size = np.argsort(sample.groups, kind="stable"), coefficients.size
    last_rows, carried = np.cumsum(np.bincount(sample.groups)) - 1, np.zeros(size)
    for block in blocks(len(order), 1 + _CELLS // size):
        running = carried + np.cumsum(_scores(sample, order[block], basis, coefficients).T, axis=0)
        ends = last_rows[slice(*np.searchsorted(last_rows, [block.start, block.stop]))]
        closed = np.vstack([np.zeros(size), running[ends - block.start]])
        carried = running[-1] - closed[-1]
        yield np.diff(closed, axis=0)


def _of_source(sample: Summed, basis: Basis, coefficients: Floats) -> Iterator[Floats]:
    """The same, with a pass for as many groups as can be held."""
    shares = 1 + (sample.n_groups or 0) * (coefficients.size + 2) // _HELD
    for share in range(shares):
        if (cells := sample.total(partial(_cells, basis, coefficients, share, shares))) is not None:
            yield cells.sums.T


def _cells(
    basis: Basis, coefficients: Floats, share: int, shares: int, batch: Sample
) -> Cells | None:
    assert batch.groups is not None
    own = np.flatnonzero(batch.groups % shares == share)
    parts = (own[block] for block in blocks(len(own), 1 + _CELLS // coefficients.size))
    return total_of(
        Cells.of(batch.groups[rows], None, *_scores(batch, rows, basis, coefficients))
        for rows in parts
    )


def _scores(sample: Sample, rows: Ints, basis: Basis, coefficients: Floats) -> Floats:
    """Coefficients by rows."""
    Z = basis.whitened(sample.X[rows])
    own = sample.y[rows] == np.arange(1, len(sample.classes))[:, None]
    residuals = (own - probabilities(coefficients, Z)[1:]) * sample.w[rows]
    return (residuals[:, None] * Z).reshape(coefficients.size, -1)


def hotelling_tail(chi2: float, df: int, groups: int) -> float:
    """The p-value, by F, of a chi-square whose covariance was estimated from the groups."""
    from scipy.special import fdtrc

    return float(fdtrc(df, groups - df, chi2 * (groups - df) / (df * (groups - 1))))


def rao_scott_tail(chi2: float, plain: Floats, robust: Floats, groups: int) -> float:
    """The p-value of a likelihood ratio, from the two covariances of the coefficients tested.

    The ratio is then a weighted sum of chi-squares. Its first two moments give an F (Rao and
    Scott, 1984), whose denominator allows for the weights being estimated from the groups.
    """
    from scipy.special import fdtrc

    effects = np.linalg.solve(plain, robust)
    trace, squares = np.trace(effects), np.vdot(effects, effects.T)
    return float(fdtrc(trace**2 / squares, groups - 1, chi2 / trace)) if trace > 0 else np.nan
