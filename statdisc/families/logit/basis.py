"""The coordinates in which a logit is fitted: centred, uncorrelated columns of unit variance."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from statdisc.base.threads import blocks, unattended
from statdisc.base.types import Floats, Ints
from statdisc.learn.sample import BaseSample, Sample
from statdisc.moments.aliasing import TOLERANCE, independent_columns, is_constant
from statdisc.moments.class_sums import sums_of


@dataclass(frozen=True, eq=False)
class Basis:
    """A linear map from a design's columns to well-conditioned ones. No copy of `X` is made."""

    kept: Annotated[Ints, "kept < columns"]  # the columns in use
    centre: Annotated[Floats, "kept"]  # their means; 0 without an intercept
    spread: Annotated[Floats, "kept"]  # their standard deviations about that centre
    #: Takes coefficients in this basis to those of the rows of `centred`.
    transform: Annotated[Floats, "terms size"]
    intercept: bool

    @property
    def size(self) -> int:
        """The number of coefficients of each class."""
        return self.transform.shape[1]

    @property
    def to_standardized(self) -> Floats:
        """Takes coefficients in this basis to slopes per standard deviation of each column."""
        return self.transform[self.intercept :] * self.spread[:, None]

    def centred(self, X: Floats) -> Floats:
        """The ones of the intercept, if any, above the centred columns in use: columns by rows."""
        out = np.empty((self.intercept + len(self.kept), len(X)))
        out[: self.intercept] = 1
        columns = X.T if len(self.kept) == X.shape[1] else X.T[self.kept]
        np.subtract(columns, self.centre[:, None], out=out[self.intercept :])
        return out

    def whitened(self, X: Floats) -> Floats:
        """`X` in this basis, columns by rows."""
        return self.transform.T @ self.centred(X)

    def log_odds(self, coefficients: Floats, X: Floats) -> Floats:
        """Every class against the first, classes by rows."""
        slopes, odds = coefficients @ self.transform.T, np.zeros((len(coefficients) + 1, len(X)))
        for rows in blocks(len(X), 4096):
            odds[1:, rows] = slopes @ self.centred(X[rows])
        return odds

    def to_design(self) -> Floats:
        """The matrix from coefficients in this basis to those of the columns as they came."""
        matrix = self.transform.copy()
        matrix[: self.intercept] -= self.centre @ self.transform[self.intercept :]
        return matrix


def independent_basis(sample: BaseSample) -> Basis:
    """A basis without the aliased columns. Its first j vectors span the first j columns kept."""
    centre, spread, varying, correlation = _correlations(sample)
    independent, factor = independent_columns(correlation)
    return _assemble(
        sample, varying[independent], centre, spread, unattended(np.linalg.inv, factor).T
    )


def principal_basis(sample: BaseSample) -> Basis:
    """A basis of principal components, in which a ridge shares an effect among aliased columns."""
    if len(sample.columns) <= sample.n_rows:
        centre, spread, kept, correlation = _correlations(sample)
        variances, axes = unattended(np.linalg.eigh, correlation)
    else:  # the rows take less room than the correlations would
        X, w = map(np.concatenate, zip(*sample.total(_listed), strict=True))
        share = w / w.sum()
        centre = sample.intercept * (X[0] + share @ (X - X[0]))
        root = (X - centre) * np.sqrt(share)[:, None]
        spread = np.linalg.norm(root, axis=0)
        kept = np.flatnonzero(~is_constant(spread, centre))
        axes, deviations, _ = unattended(
            np.linalg.svd, (root[:, kept] / spread[kept]).T, full_matrices=False
        )
        variances = deviations**2
    real = variances > TOLERANCE
    return _assemble(sample, kept, centre, spread, axes[:, real] / np.sqrt(variances[real]))


def _listed(batch: Sample) -> list[tuple[Floats, Floats]]:
    return [(batch.X, batch.w)]


def _assemble(
    sample: BaseSample, kept: Ints, centre: Floats, spread: Floats, axes: Floats
) -> Basis:
    """The basis whose vectors, on standardised columns, are `axes`."""
    first = int(sample.intercept)
    transform = np.zeros((first + axes.shape[0], first + axes.shape[1]))
    transform[:first, :first] = 1
    transform[first:, first:] = axes / spread[kept, None]
    return Basis(kept, centre[kept], spread[kept], transform, sample.intercept)


def _correlations(sample: BaseSample) -> tuple[Floats, Floats, Ints, Floats]:
    """Centres, spreads, and the columns that vary with their correlations."""
    sums = sums_of(sample, pooled=True)
    # Going by the anchors, which are rows of the data, loses no digits to a large offset.
    shifts = sums.sums / sums.counts[:, None]
    centre = sums.anchors[0] + sample.shares @ (sums.anchors - sums.anchors[0] + shifts)
    centre = centre * sample.intercept
    between = sums.anchors - centre + shifts
    between -= sample.shares @ between * sample.intercept
    covariance = sums.within / sample.counts.sum() + between.T * sample.shares @ between
    spread = np.sqrt(np.diag(covariance).clip(0))
    kept = np.flatnonzero(~is_constant(spread, centre))
    return centre, spread, kept, covariance[np.ix_(kept, kept)] / spread[kept] / spread[kept, None]
