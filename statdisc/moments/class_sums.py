"""The sufficient statistics of normal classes: counts, sums and sums of products."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import pairwise
from operator import iadd

import numpy as np

from statdisc.base import limits
from statdisc.base.checks import check_cells
from statdisc.base.errors import StatdiscError
from statdisc.base.threads import blocks, in_groups, map_products
from statdisc.base.types import Bools, Floats, Ints
from statdisc.learn.sample import BaseSample, Sample, one_row_each, take_rows

#: Numbers in a block of rows. Smaller blocks would spend their time in calls that hold the GIL.
_BLOCK = 524_288


@dataclass(frozen=True, eq=False)
class ClassSums:
    """Weighted sums over each class of the deviations from its anchor, and of their products.

    An anchor is one of the class's own rows. So no offset in the data costs precision, and a
    column that is constant in a class has a scatter of exactly zero.

    For fourth moments, the squared deviations follow the deviations as further columns of `sums`
    and `products`. Pooled sums have one matrix of products for all classes, and can be neither
    added nor cut.
    """

    anchors: Floats  # classes by columns
    counts: Floats
    sums: Floats  # classes by columns
    products: Floats  # classes by columns by columns

    @classmethod
    def of(cls, batch: Sample, *, pooled: bool = False, fourth: bool = False) -> ClassSums:
        """The sums of rows in memory, among which a class may be absent."""
        members = one_row_each(batch.y, len(batch.classes))
        anchors = batch.X[members] * (members >= 0)[:, None]
        return cls.about(anchors, batch.X, batch.y, batch.weights, pooled=pooled, fourth=fourth)

    @classmethod
    def about(
        cls,
        anchors: Floats,
        X: Floats,
        y: Ints,
        w: Floats | None,
        rows: Ints | None = None,
        *,
        pooled: bool,
        fourth: bool = False,
    ) -> ClassSums:
        """Sum over `rows` of `X`, or over all. `y` and `w` go with those rows."""
        g, width = len(anchors), X.shape[1] * (2 if fourth else 1)
        shape = 1 if pooled else g, width, width

        def subtotal(group: Sequence[slice]) -> tuple[Floats, Floats]:
            sums, products = np.zeros((g, width)), np.zeros(shape)
            for block in group:
                part = X[block] if rows is None else X.take(rows[block], axis=0)
                _add_rows(sums, products, part, y[block], None if w is None else w[block], anchors)
            return sums, products

        every = blocks(len(y), max(256, _BLOCK // max(width, 1), 2 * width))
        groups = in_groups(every, small=shape[0] * width**2 <= _BLOCK, fewest=2)
        parts = map_products(subtotal, groups)
        sums, products = (reduce(iadd, each) for each in zip(*parts, strict=True))
        return cls(anchors, np.bincount(y, w, g).astype(float), sums, products)

    def __add__(self, other: ClassSums) -> ClassSums:
        anchors = np.where(self.counts[:, None] > 0, self.anchors, other.anchors)
        sums, products = other._shifted((other.anchors - anchors) * (other.counts[:, None] > 0))
        counts = self.counts + other.counts
        return ClassSums(anchors, counts, self.sums + sums, self.products + products)

    def without(self, part: ClassSums) -> ClassSums:
        """The sums less those of some of the rows, taken about the same anchors."""
        differences = self.counts - part.counts, self.sums - part.sums
        return ClassSums(self.anchors, *differences, self.products - part.products)

    def cut(self, classes: Ints, columns: Ints) -> ClassSums:
        """The sums of some classes and columns."""
        p = self.anchors.shape[1]
        kept = np.r_[columns, p + columns] if self.sums.shape[1] > p else columns
        return ClassSums(
            self.anchors[np.ix_(classes, columns)],
            self.counts[classes],
            self.sums[np.ix_(classes, kept)],
            self.products[np.ix_(classes, kept, kept)],
        )

    @property
    def varies(self) -> Bools:
        """Whether each column has more than one value."""
        squares = np.einsum("rjj->j", self.products)[: self.anchors.shape[1]]
        return squares + np.ptp(self.anchors, axis=0) > 0

    @cached_property
    def means(self) -> Floats:
        """The class means, classes by columns."""
        return self.anchors + self.sums[:, : self.anchors.shape[1]] / self.counts[:, None]

    @cached_property
    def scatter(self) -> Floats:
        """Sums of squares and products about the class means: a matrix for each of `products`."""
        p = self.anchors.shape[1]
        sums, products = self.sums[:, :p], self.products[:, :p, :p]
        shifts = sums / self.counts[:, None]
        if len(products) == 1:
            return products - sums.T @ shifts
        return products - sums[:, :, None] * shifts[:, None, :]

    @cached_property
    def within(self) -> Floats:
        """The pooled scatter, W."""
        return self.scatter.sum(axis=0)

    def about_means(self) -> tuple[Floats, Floats]:
        """Each class's sums of d d' and of d^2 d^2', with the deviations d from its mean."""
        p = self.anchors.shape[1]
        products = self._shifted(-self.sums[:, :p] / self.counts[:, None])[1]
        return products[:, :p, :p], products[:, p:, p:]

    def _shifted(self, by: Floats) -> tuple[Floats, Floats]:
        """`sums` and `products` as they would be with `by` added to every deviation."""
        p, sums, products = by.shape[1], self.sums.copy(), self.products.copy()
        if sums.shape[1] > p:  # (d + b)^2 = d^2 + 2 b d + b^2
            for side in (sums[:, :, None], products, products.swapaxes(1, 2)):
                side[:, p:] += 2 * by[:, :, None] * side[:, :p]
            by = np.hstack([by, by**2])
        shifted = sums + self.counts[:, None] * by
        products += sums[:, :, None] * by[:, None] + by[:, :, None] * shifted[:, None]
        return shifted, products


def _add_rows(
    sums: Floats, products: Floats, X: Floats, y: Ints, w: Floats | None, anchors: Floats
) -> None:
    """Add a block of rows to the sums, gathered class by class."""
    order = np.argsort(y.astype(np.min_scalar_type(len(sums))), kind="stable")  # in linear time
    roots = np.ones(len(y)) if w is None else np.sqrt(w[order])
    X, parts = X if X.flags.c_contiguous else np.asfortranarray(X), []
    for r, (start, end) in enumerate(pairwise([0, *np.bincount(y).cumsum().tolist()])):
        if start == end:
            continue
        part = take_rows(X, order[start:end])
        part -= anchors[r]
        if sums.shape[1] > X.shape[1]:
            part = np.hstack([part, part**2])
        if w is not None:
            part *= roots[start:end, None]
        sums[r] += np.dot(roots[start:end], part)
        if len(products) == len(sums):
            products[r] += np.dot(part.T, part)
        else:
            parts.append(part)
    if parts:
        products += np.dot((Z := np.concatenate(parts)).T, Z)


def degrees_of_freedom(counts: Floats) -> float:
    """Cases less classes, by which the pooled scatter is divided."""
    freedom = float(counts.sum()) - len(counts)
    if freedom < 1e-9:
        raise StatdiscError(
            f"A covariance needs more cases than classes, and there are {counts.sum():g} in "
            f"{len(counts)} classes. Weights count cases, so do not scale them to sum to 1."
        )
    return freedom


def sums_of(sample: BaseSample, *, pooled: bool) -> ClassSums:
    """The sums of a whole sample. They may be `pooled` if only W and the means are wanted."""
    return sample.first_total(partial(ClassSums.of, pooled=pooled))


def class_sums(batch: Sample, *, fourth: bool = False) -> ClassSums:
    """What a batch adds to the means and the scatter matrices."""
    cells = len(batch.classes) * (1 + len(batch.columns) * (2 if fourth else 1)) ** 2
    check_cells("The sums", cells, limits.SUMS, "Use fewer columns, levels or folds.")
    return ClassSums.of(batch, fourth=fourth)


def class_sums_to_fourth(batch: Sample) -> ClassSums:
    """The same with fourth moments, which an estimate of the shrinkage needs."""
    return class_sums(batch, fourth=True)
