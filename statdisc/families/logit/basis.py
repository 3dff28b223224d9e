"""The coordinates in which a logit is fitted: centred, uncorrelated columns of unit variance."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from statdisc.base.threads import blocks, sum_over_rows, unattended
from statdisc.base.types import Floats, Ints
from statdisc.learn.sample import Sample
from statdisc.learn.sums import Summed
from statdisc.moments.aliasing import TOLERANCE, independent_columns, is_constant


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


def independent_basis(sample: Sample) -> Basis:
    """A basis without the aliased columns. Its first j vectors span the first j columns kept."""
    centre, spread, varying, correlation = _correlations(sample)
    independent, factor = independent_columns(correlation)
    return _assemble(
        sample, varying[independent], centre, spread, unattended(np.linalg.inv, factor).T
    )


def principal_basis(sample: Sample) -> Basis:
    """A basis of principal components, in which a ridge shares an effect among aliased columns."""
    if len(sample.columns) <= sample.n_rows or isinstance(sample, Summed):
        centre, spread, kept, correlation = _correlations(sample)
        variances, axes = unattended(np.linalg.eigh, correlation)
    else:
        share = sample.w / sample.w.sum()
        centre = sample.intercept * (sample.X[0] + share @ (sample.X - sample.X[0]))
        root = (sample.X - centre) * np.sqrt(share)[:, None]
        spread = np.linalg.norm(root, axis=0)
        kept = np.flatnonzero(~is_constant(spread, centre))
        axes, deviations, _ = unattended(
            np.linalg.svd, (root[:, kept] / spread[kept]).T, full_matrices=False
        )
        variances = deviations**2
    real = variances > TOLERANCE
    return _assemble(sample, kept, centre, spread, axes[:, real] / np.sqrt(variances[real]))


def _assemble(sample: Sample, kept: Ints, centre: Floats, spread: Floats, axes: Floats) -> Basis:
    """The basis whose vectors, on standardised columns, are `axes`."""
    first = int(sample.intercept)
    transform = np.zeros((first + axes.shape[0], first + axes.shape[1]))
    transform[:first, :first] = 1
    transform[first:, first:] = axes / spread[kept, None]
    return Basis(kept, centre[kept], spread[kept], transform, sample.intercept)


def _correlations(sample: Sample) -> tuple[Floats, Floats, Ints, Floats]:
    """Centres, spreads, and the columns that vary with their correlations."""
    centre, covariance = _of_sums(sample) if isinstance(sample, Summed) else _of_rows(sample)
    spread = np.sqrt(np.diag(covariance).clip(0))
    kept = np.flatnonzero(~is_constant(spread, centre))
    return centre, spread, kept, covariance[np.ix_(kept, kept)] / spread[kept] / spread[kept, None]


def _of_sums(sample: Summed) -> tuple[Floats, Floats]:
    sums, cases = sample.own_sums, sample.counts.sum()
    shifts = sums.sums / sums.counts[:, None]
    centre = sums.anchors[0] + sample.shares @ (sums.anchors - sums.anchors[0] + shifts)
    centre = centre * sample.intercept
    between = sums.anchors - centre + shifts
    drift = sample.shares @ between * sample.intercept
    within = sums.about_means()[0].sum(axis=0) / cases
    return centre, within + (between - drift).T * sample.shares @ (between - drift)


def _of_rows(sample: Sample) -> tuple[Floats, Floats]:
    """The centre, and the covariance about it, in two passes."""
    X, share = sample.X, sample.w / sample.w.sum()
    width = X.shape[1]
    centre = np.zeros(width)
    if sample.intercept:
        centre = sum_over_rows(lambda rows: np.dot(share[rows], X[rows]), len(X), width)

    def products_and_drift(rows: slice) -> Floats:
        root = np.sqrt(share[rows])
        deviations = (X[rows].T - centre[:, None]) * root
        return np.vstack([np.dot(deviations, deviations.T), sample.intercept * (deviations @ root)])

    sums = sum_over_rows(products_and_drift, len(X), width)
    products, drift = sums[:-1], sums[-1]
    return centre + drift, products - np.outer(drift, drift)
