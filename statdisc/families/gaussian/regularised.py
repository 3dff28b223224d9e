"""Regularised discriminant analysis, and the choice of its two amounts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from statdisc.base.checks import check_choice, check_number
from statdisc.base.errors import StatdiscError
from statdisc.base.threads import check_stop
from statdisc.base.types import Floats
from statdisc.families.gaussian.covariance import (
    Shrinkage,
    Shrunk,
    blend,
    check_class,
    check_shrinkage,
    scatter_to_shrink,
    summand_for,
)
from statdisc.families.gaussian.quadratic import (
    QuadraticRule,
    by_sums,
    plain_fit,
)
from statdisc.learn.excerpt import excerpt
from statdisc.learn.inner_folds import InnerFolds
from statdisc.learn.method import Method, Shortcut
from statdisc.learn.sample import Sample
from statdisc.learn.sums import Summand
from statdisc.moments.aliasing import dropped_caution, is_constant
from statdisc.moments.class_sums import degrees_of_freedom
from statdisc.moments.spreads import column_spreads, standardize
from statdisc.pipeline.pipeline import Pipeline
from statdisc.pipeline.records import Tuning

#: What "auto" tries, simplest first.
_POOLINGS = (1.0, 0.9, 0.75, 0.5, 0.25, 0.0)
_SHRINKAGES: tuple[Shrinkage, ...] = ("auto", 0.1, 0.01, 0.001, 0.0001)
_FOLDS = 5
#: The choice is made on about so many rows, shared out among the classes.
_MOST_ROWS = 12_000


@dataclass(frozen=True)
class RDA(Method):
    """Class covariances drawn toward the pooled one, and then toward their diagonals."""

    pooling: float | Literal["auto"] = "auto"
    shrinkage: Shrinkage = "auto"

    title = "Regularised discriminant analysis"
    has_discriminants = True

    def __post_init__(self) -> None:
        if isinstance(self.pooling, str):
            check_choice("pooling, unless a number from 0 to 1,", self.pooling, ["auto"])
        else:
            check_number("pooling", self.pooling, 0, 1)
        check_shrinkage(self.shrinkage)

    def fit(self, sample: Sample) -> QuadraticRule | Pipeline[Any]:
        if self.pooling != "auto":
            return _rules(sample, self.pooling, [self.shrinkage])[0]
        tuning = self._choose(sample)
        return Pipeline.learn(RDA(**tuning.best), sample).noting(tuning)

    def first_sums(self) -> Summand:
        return summand_for(self.shrinkage)

    def shortcut(self, sample: Sample) -> Shortcut | None:
        return None if self.shrinkage or self.pooling == "auto" else by_sums(sample, self.pooling)

    def flexibility(self) -> tuple[float, ...]:
        amounts = self.pooling, self.shrinkage
        return tuple(-0.5 if amount == "auto" else -(amount or 0) for amount in amounts)

    def _choose(self, sample: Sample) -> Tuning:
        """The amounts of the least Brier score in an inner cross-validation."""
        degrees_of_freedom(sample.counts)
        sample = excerpt(
            sample, max(_MOST_ROWS // len(sample.classes), 3 * len(sample.columns), 50)
        )
        amounts = _SHRINKAGES if self.shrinkage == "auto" else (self.shrinkage,)
        centre, sds = column_spreads(sample.X, sample.w)
        Z = standardize(sample.X, centre, np.where(sds > 0, sds, np.inf))
        folds = InnerFolds.of(Z, sample, _FOLDS)
        if not len(folds.tested):  # each class is one group
            folds = InnerFolds.of(Z, replace(sample, groups=None), _FOLDS)
        if not len(folds.tested):
            raise StatdiscError("pooling='auto' needs a class with several rows. Give a number.")
        trials = product(range(len(folds.tested)), _POOLINGS)
        found = [_briers(sample, folds, fold, pooling, amounts) for fold, pooling in trials]
        losses = np.reshape(found, (len(folds.tested), -1))
        points = list(product(_POOLINGS, amounts))
        table = pd.DataFrame(points, columns=["pooling", "shrinkage"], dtype=object)
        brier, se = folds.mean_and_se(losses)
        ranked = np.nan_to_num(brier, nan=np.inf)
        best = int(np.argmax(ranked <= ranked.min() + 1e-6))
        table = table.astype({"pooling": float}).assign(
            brier=brier, se=se, failed=np.isnan(losses).sum(axis=0), chosen=table.index == best
        )
        chosen = dict(zip(["pooling", "shrinkage"], points[best], strict=True))
        description = f"an inner {len(losses)}-fold CV; * marks the least Brier score"
        return Tuning(description, table, chosen, "brier")


def _briers(
    sample: Sample, folds: InnerFolds, fold: int, pooling: float, amounts: Sequence[Shrinkage]
) -> Floats:
    """One fold's Brier score under each amount of shrinkage; NaN if there is no rule."""
    check_stop()
    (X, y, w), new = folds.learned(fold), folds.held_out(fold)[0]
    try:
        rules = _rules(Sample(X, y, sample.classes, sample.columns, w), pooling, amounts)
    except StatdiscError:
        return np.full(len(amounts), np.nan)
    return folds.brier(fold, np.array([rule.proba(new) for rule in rules]))


def _rules(sample: Sample, pooling: float, amounts: Sequence[Shrinkage]) -> list[QuadraticRule]:
    """The rule for each amount of shrinkage. They share their eigenvectors."""
    if not amounts[0]:
        return [plain_fit(sample, pooling)]
    kept, scatter = scatter_to_shrink(sample)
    means = scatter.means
    freedom, by_class = degrees_of_freedom(sample.counts), list[list[Shrunk]]()
    for r, n in enumerate(sample.counts):
        own, pooled = blend(n, freedom, pooling)
        scales = pooled + own * (np.arange(len(means)) == r)
        if not pooled:
            spread = scatter.spread(r) if own else np.zeros(len(kept))
            check_class(sample, r, n, kept, np.flatnonzero(~is_constant(spread, means[r])))
        same = r and pooling == 1
        by_class.append(by_class[0] if same else Shrunk.each(scatter.correlations(scales), amounts))
    notes = dropped_caution(sample.columns, kept)
    return [
        QuadraticRule(kept, sample.priors, means, list(covariances), notes=notes)
        for covariances in zip(*by_class, strict=True)
    ]
