"""The choice of pooling and shrinkage by held-out cases, for `lda` and `rda`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats, Ints
from statdisc.families.gaussian.covariance import (
    Shrinkage,
    Shrunk,
    class_correlations,
    scatter_to_shrink,
)
from statdisc.families.gaussian.quadratic import plain_fit
from statdisc.families.gaussian.rule import squared_lengths
from statdisc.learn.decision import softmax
from statdisc.learn.excerpt import excerpt
from statdisc.learn.inner_folds import InnerFolds, brier
from statdisc.learn.method import Method
from statdisc.learn.sample import Sample
from statdisc.moments.class_sums import degrees_of_freedom
from statdisc.moments.scatter import Correlations, Scatter
from statdisc.moments.spreads import column_spreads, standardize
from statdisc.pipeline.pipeline import Pipeline
from statdisc.pipeline.records import Tuning

#: What "auto" tries. Ties go to the earlier value, and only a clear gain moves a shrinkage or a
#: floor from its first.
_POOLINGS = (1.0, 0.9, 0.75, 0.5, 0.25, 0.0)
_SHRINKAGES: tuple[Shrinkage, ...] = ("analytic", 0.9, 0.6, 0.3, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6)
_FLOORS = (0.0, 0.5)
_FOLDS = 5
#: Brier scores that are closer than this are tied.
_TIE = 1e-6
#: A column collapses in a fold that is left with less than this share of its variance.
_COLLAPSED = 1e-3


def fit_chosen(method: Method, sample: Sample) -> Pipeline[Any]:
    """Fit the method with each "auto" replaced by the choice of an inner cross-validation."""
    given, grid = method.settings(), dict[str, Sequence[Any]]()
    folds, sds = _inner_folds(sample)
    if given.get("pooling") == "auto":
        if not folds:
            raise StatdiscError("pooling='auto' needs a class with several rows. Give a number.")
        grid["pooling"] = _POOLINGS
    auto = given["shrinkage"] == "auto"
    grid["shrinkage"] = _SHRINKAGES if auto else [given["shrinkage"]]
    if auto and given["floor"] is None and _collapses(folds):
        grid["floor"] = _FLOORS
    if given["floor"] or "floor" in grid:  # which compares the columns in their own units
        folds = replace(folds, sample=replace(folds.sample, X=folds.sample.X * sds))
    poolings = grid.get("pooling", [given.get("pooling", 1.0)])
    tried = poolings, grid["shrinkage"], grid.get("floor", [given["floor"]])
    points = [dict(zip(grid, point, strict=True)) for point in product(*grid.values())]
    mean, se, by_fold = folds.cross_validate(partial(_posteriors, *tried), brier, len(points))

    ranked = np.nan_to_num(mean, nan=np.inf)
    best = int(np.argmax(ranked <= ranked.min() + _TIE))
    for name in ("floor", "shrinkage"):
        if name in grid:
            usual = points.index(points[best] | {name: grid[name][0]})
            best = best if _gains_clearly(by_fold[:, usual] - by_fold[:, best]) else usual
    table = pd.DataFrame(points, dtype=object).astype({k: float for k in grid if k != "shrinkage"})
    table = table.assign(
        brier=mean, se=se, failed=np.isnan(by_fold).sum(axis=0), chosen=table.index == best
    )
    unless = ", or the analytic amount if that is not clearly worse" if auto else ""
    description = f"an inner {len(by_fold)}-fold CV; * marks the least Brier score{unless}"
    tuning = Tuning(description, table, points[best], "brier")
    return Pipeline.learn(method.with_settings(**tuning.best), sample).noting(tuning)


def _gains_clearly(gains: Floats) -> bool:
    """Whether the folds' mean gain exceeds its standard error. A gain in just one fold does not."""
    return len(gains) > 1 and gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)) + _TIE


def _inner_folds(sample: Sample) -> tuple[InnerFolds, Floats]:
    """The folds of a standardised excerpt, and the standard deviations that it had."""
    degrees_of_freedom(sample.counts)
    sample = excerpt(sample, 3 * len(sample.columns))
    centre, sds = column_spreads(sample.X, sample.w)
    Z = standardize(sample.X, centre, np.where(sds > 0, sds, np.inf))
    folds = InnerFolds.balanced(Z, sample, _FOLDS).with_every_class()
    if not folds:  # each class is one group
        folds = InnerFolds.balanced(Z, replace(sample, groups=None), _FOLDS).with_every_class()
    return folds, sds


def _collapses(folds: InnerFolds) -> bool:
    """Whether some column keeps only a trace of its variance without the rows of a fold.

    A rare allele does, if gaps were filled with its mean. The carrier that is held out then lies
    thousands of standard deviations away, and that column alone decides its class.
    """
    X, w = folds.sample.X, folds.sample.w
    left = np.array([w, *(w - np.bincount(*each, len(w)) for each in folds.tested)])
    shares = left / left.sum(axis=1, keepdims=True)
    whole, *parts = shares @ X**2 - (shares @ X) ** 2
    return any(((part > 1e-13 * whole) & (part < _COLLAPSED * whole)).any() for part in parts)


def _posteriors(
    poolings: Sequence[float],
    amounts: Sequence[Shrinkage],
    floors: Sequence[float | None],
    train: Sample,
    X: Floats,
) -> Iterator[Floats]:
    """The posteriors of `X` under each combination in turn; NaN where there is no such rule."""
    shape, each = (len(X), len(train.classes)), len(amounts) * len(floors)
    try:
        found = scatter_to_shrink(train)
    except StatdiscError:  # no candidate has a rule, so the other folds decide
        yield np.broadcast_to(train.priors, (1, *shape))
        return
    for pooling in poolings:
        try:
            if not amounts[0]:
                yield plain_fit(train, pooling).proba(X)[None]
                continue
            for logs in _shrunk_densities(train, *found, pooling, amounts, floors, X):
                yield softmax(logs + np.log(train.priors))[None]
        except StatdiscError:
            yield np.full((each, *shape), np.nan)


def _shrunk_densities(
    train: Sample,
    kept: Ints,
    scatter: Scatter,
    pooling: float,
    amounts: Sequence[Shrinkage],
    floors: Sequence[float | None],
    X: Floats,
) -> Iterator[Floats]:
    """The log densities, rows by classes, under each amount and floor."""
    rows = X if len(kept) == X.shape[1] else X[:, kept]

    def about(R: Correlations, means: Floats) -> Iterator[Floats]:
        by_floor = (_log_densities(Shrunk.each(R, amounts, f), means, rows) for f in floors)
        return (logs for same_amount in zip(*by_floor, strict=True) for logs in same_amount)

    correlations = class_correlations(train, kept, scatter, pooling)
    if pooling == 1:
        return about(next(correlations), scatter.means)
    by_class = [
        [*about(R, mean[None])] for R, mean in zip(correlations, scatter.means, strict=True)
    ]
    return map(np.hstack, zip(*by_class, strict=True))


def _log_densities(covariances: list[Shrunk], means: Floats, rows: Floats) -> Iterator[Floats]:
    """Rows by means, under covariances that share their axes, so that one rotation serves all."""
    sds, axes = covariances[0].sds, covariances[0].axes
    Z, M = (standardize(x, means[0], sds) for x in (rows, means))
    z, m = Z @ axes.T, M @ axes.T
    off_axes = _distances(Z, M) - _distances(z, m) if len(axes) < len(sds) else 0.0
    for S in covariances:
        root = np.sqrt(S.spectrum)
        yield -(_distances(z / root, m / root) + off_axes / S.amount + S.log_det) / 2


def _distances(rows: Floats, means: Floats) -> Floats:
    return squared_lengths(rows)[:, None] - 2 * rows @ means.T + squared_lengths(means)
