"""The sums of products of each class, in a form that merges exactly at any offset."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from statdisc.base import limits
from statdisc.base.checks import check_cells
from statdisc.base.threads import blocks
from statdisc.base.types import Floats, Ints
from statdisc.learn.sample import Sample, one_row_each

#: Rows that are gathered at a time, and the most columns for which our own loop beats BLAS.
_BLOCK, _NARROW = 1024, 64


@dataclass(frozen=True, eq=False)
class ClassSums:
    """For each class, the weighted sum of v v' over its rows.

    v has a 1, the deviations d from the class's anchor and, for fourth moments, their squares.
    Another anchor is a linear map of v, so sums merge without a loss of precision.
    """

    anchors: Floats  # classes by columns
    grams: Floats

    @classmethod
    def of(cls, batch: Sample, *, fourth: bool = False) -> ClassSums:
        """The sums of one batch. Each anchor is one of its rows."""
        from statdisc.moments.batch_kernels import add_class_products, gather_deviations

        g, p = len(batch.classes), len(batch.columns)
        width = 1 + p * (2 if fourth else 1)
        check_cells("The sums", g * width**2, limits.SUMS, "Use fewer columns, levels or folds.")
        y, by_column = np.ascontiguousarray(batch.y, np.intp), np.ascontiguousarray(batch.X.T)
        roots = np.empty(0) if batch.weights is None else np.sqrt(batch.weights)
        member = one_row_each(y, g)
        anchors = np.ascontiguousarray(batch.X[member] * (member >= 0)[:, None])
        if width <= _NARROW:
            lower = np.zeros((g, padded := width + -width % 3, padded))
            add_class_products(by_column, y, roots, anchors, lower, width, _BLOCK)
            lower = lower[:, :width, :width]
            return cls(anchors, np.tril(lower) + np.tril(lower, -1).swapaxes(1, 2))
        grams = np.zeros((g, width, width))
        for r in np.flatnonzero(member >= 0):
            rows = np.flatnonzero(y == r)
            for block in blocks(len(rows), max(_BLOCK, 4 * width)):
                V = np.empty((width, block.stop - block.start))
                gather_deviations(by_column, rows[block], roots, anchors[r], V)
                grams[r] += np.dot(V, V.T)
        return cls(anchors, grams)

    def __add__(self, other: ClassSums) -> ClassSums:
        anchors = np.where(self.counts[:, None] > 0, self.anchors, other.anchors)
        moves = (other.anchors - anchors) * (other.counts[:, None] > 0)
        return ClassSums(anchors, self.grams + other.moved(moves))

    @property
    def counts(self) -> Floats:
        return self.grams[:, 0, 0]

    @property
    def sums(self) -> Floats:
        """The sums of the deviations, classes by columns."""
        return self.grams[:, 0, 1 : 1 + self.anchors.shape[1]]

    @property
    def products(self) -> Floats:
        """The sums of their products, a matrix for each class."""
        own = slice(1, 1 + self.anchors.shape[1])
        return self.grams[:, own, own]

    @property
    def varies(self) -> np.ndarray:
        """Whether each column has more than one value."""
        return np.einsum("rjj->j", self.products) + np.ptp(self.anchors, axis=0) > 0

    def about_means(self) -> tuple[Floats, Floats]:
        """Each class's sums of d d' and of d^2 d^2', with the deviations d from its mean."""
        p, grams = self.anchors.shape[1], self.moved(-self.sums / self.counts[:, None])
        return grams[:, 1 : 1 + p, 1 : 1 + p], grams[:, 1 + p :, 1 + p :]

    def cut(self, classes: Ints, columns: Ints) -> ClassSums:
        """The sums of some classes and columns."""
        kept = np.r_[0, 1 + columns]
        if self._has_squares:
            kept = np.r_[kept, 1 + self.anchors.shape[1] + columns]
        return ClassSums(
            self.anchors[np.ix_(classes, columns)], self.grams[np.ix_(classes, kept, kept)]
        )

    def moved(self, by: Floats) -> Floats:
        """`grams` with `by` added to every deviation."""
        p, grams = self.anchors.shape[1], self.grams.copy()
        plain, squares, by = slice(1, 1 + p), slice(1 + p, None), by[:, :, None]
        for side in (grams, grams.swapaxes(1, 2)):
            if self._has_squares:
                side[:, squares] += by * (2 * side[:, plain] + by * side[:, :1])
            side[:, plain] += by * side[:, :1]
        return grams

    @property
    def _has_squares(self) -> bool:
        return self.grams.shape[1] > 1 + self.anchors.shape[1]


def class_sums(batch: Sample) -> ClassSums:
    """The summand of the means and the scatter matrices."""
    return ClassSums.of(batch)


def class_sums_to_fourth(batch: Sample) -> ClassSums:
    """The summand that an estimate of the shrinkage needs."""
    return ClassSums.of(batch, fourth=True)
