"""A plane in which to show the rows of any sample, whatever its columns and its rule."""

import numpy as np

from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.learn.sample import Sample
from statdisc.moments.spreads import column_spreads, standardize

#: With more columns, the canonical variates would take long to find.
_MOST_COLUMNS = 1_000


def in_plane(sample: Sample, *, wide: bool) -> tuple[Floats, list[str]]:
    """The rows on the one or two axes that best separate their classes, and the axes' titles.

    A `wide` sample would separate any classes, so its axes are those of the most variance.
    """
    if not (Z := _standard_columns(sample)).size:
        raise StatdiscError("This plot needs a column that varies.")
    if wide or Z.shape[1] > min(len(Z) / 2, _MOST_COLUMNS):
        return Z @ _principal_axes(Z, sample.w), ["Principal component 1", "Principal component 2"]
    second = "Canonical variate 2" if len(sample.classes) > 2 else "Principal component of the rest"
    return _canonical_scores(Z, sample), ["Canonical variate 1", second]


def _standard_columns(sample: Sample) -> Floats:
    """The columns that vary, standardized. Factors become indicators, and gaps the mean."""
    coded = np.array([column.levels is not None for column in sample.columns], dtype=bool)
    indicators = [x[:, None] == np.unique(x)[:_MOST_COLUMNS] for x in sample.X[:, coded].T]
    X = np.hstack([sample.X[:, ~coded], *indicators])
    X = np.where(gaps := np.isnan(X), np.nansum(X, axis=0) / (~gaps).sum(axis=0).clip(1), X)
    centre, sds = column_spreads(X, sample.w)
    return standardize(X[:, sds > 0], centre[sds > 0], sds[sds > 0])


def _principal_axes(Z: Floats, w: Floats) -> Floats:
    """The first two, by subspace iteration, which needs no square matrix."""
    axes = np.random.default_rng(0).normal(size=(Z.shape[1], 12))
    for _ in range(8):
        axes = np.linalg.qr(Z.T @ (Z @ axes * w[:, None]))[0]
    return axes @ np.linalg.svd(Z @ axes * np.sqrt(w)[:, None], full_matrices=False)[2][:2].T


def _canonical_scores(Z: Floats, sample: Sample) -> Floats:
    """The first two canonical variates.

    Two classes have only one, so the second axis is then the residuals' first principal component.
    """
    w = sample.w / sample.w.sum()
    values, axes = np.linalg.eigh((Z.T * w) @ Z)
    white = Z @ (axes / np.sqrt(values.clip(1e-300)))[:, values > 1e-10 * values[-1]]
    totals = np.array([np.bincount(sample.y, w * column) for column in white.T]).T
    between = totals / np.sqrt(np.bincount(sample.y, w).clip(1e-300))[:, None]
    directions = np.linalg.svd(between, full_matrices=False)[2]
    scores = white @ directions[: min(len(sample.classes) - 1, 2)].T
    if scores.shape[1] == 2 or white.shape[1] == 1:
        return scores
    rest = Z - scores @ ((scores.T * w) @ Z)
    return np.hstack([scores, rest @ _principal_axes(rest, w)[:, :1]])
