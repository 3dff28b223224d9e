"""The sufficient statistics of normal classes: counts, means and scatter matrices."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from operator import iadd

import numpy as np

from statdisc.base.threads import blocks, in_groups, map_products
from statdisc.base.types import Floats, Ints
from statdisc.learn.decision import Scores
from statdisc.learn.method import Rule
from statdisc.learn.sample import Sample, Split, one_row_each, take_rows
from statdisc.learn.sums import Summed

#: Numbers in a block of rows, which then stays in the processor's cache.
BLOCK = 131_072
#: Taking rows out of a sum must leave this share of it, or too many digits cancel.
LEAST_LEFT = 1e-3
#: Up to so many classes, a product with their indicators is the fastest way to sum them.
FEW_CLASSES = 24


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums over each class of the deviations from its anchor, and of their products.

    An anchor is one of the class's own rows. So no offset in the data costs precision, and a
    column that is constant in a class has a scatter of exactly zero.
    """

    anchors: Floats  # classes by columns
    counts: Floats
    sums: Floats  # classes by columns
    products: Floats  # a matrix for each class; or, if pooled, one for all

    @classmethod
    def of(cls, sample: Sample, *, pooled: bool) -> Moments:
        """The moments of a whole sample."""
        if isinstance(sample, Summed):
            sums = sample.own_sums
            products = sums.products.sum(axis=0) if pooled else sums.products
            return cls(sums.anchors, sample.counts, sums.sums, products)
        anchors = sample.X[one_row_each(sample.y, len(sample.classes))]
        return _accumulate(sample.X, sample.y, sample.weights, None, anchors, pooled)

    @cached_property
    def means(self) -> Floats:
        """The class means, classes by columns."""
        return self.anchors + self.sums / self.counts[:, None]

    @cached_property
    def scatter(self) -> Floats:
        """Sums of squares and products about the class means, shaped as `products`."""
        shifts = self.sums / self.counts[:, None]
        if self.products.ndim == 2:
            return self.products - self.sums.T @ shifts
        return self.products - self.sums[:, :, None] * shifts[:, None, :]

    @property
    def within(self) -> Floats:
        """The pooled scatter, W."""
        return self.scatter if self.scatter.ndim == 2 else self.scatter.sum(axis=0)

    def __sub__(self, part: Moments) -> Moments:
        differences = self.counts - part.counts, self.sums - part.sums
        return Moments(self.anchors, *differences, self.products - part.products)


class MomentsShortcut:
    """Scores splits by the rule that `learn` makes of their moments, without copying their rows."""

    def __init__(self, sample: Sample, learn: Callable[[Moments], Rule], *, pooled: bool) -> None:
        self._sample, self._learn, self._pooled = sample, learn, pooled

    @cached_property
    def X(self) -> Floats:
        return np.ascontiguousarray(self._sample.X)  # rows are gathered again and again

    @cached_property
    def _whole(self) -> Moments:
        return Moments.of(self._sample, pooled=self._pooled)

    def __call__(self, split: Split) -> Scores:
        return self._learn(self._moments(split)).score(self.X.take(split.test, axis=0))

    def _moments(self, split: Split) -> Moments:
        y, w, whole = self._sample.y, self._sample.weights, self._whole
        rest = split.test
        if split.copies is None and len(y) - len(split.train) == len(rest) < len(split.train):
            weights = None if w is None else w[rest]
            left = whole - _accumulate(self.X, y[rest], weights, rest, whole.anchors, self._pooled)
            if (_diagonal(left.scatter) >= LEAST_LEFT * _diagonal(whole.products)).all():
                return left
        weights = split.copies
        if w is not None:
            weights = w[split.train] * (1 if weights is None else weights)
        codes = y[split.train]
        anchors = self.X[split.train[one_row_each(codes, len(whole.counts))]]
        return _accumulate(self.X, codes, weights, split.train, anchors, self._pooled)


def residuals(sample: Sample) -> tuple[Floats, Floats]:
    """The class means, and each row's deviation from that of its class."""
    X, y, classes = sample.X, sample.y, len(sample.classes)
    means, deviations = X[one_row_each(y, classes)], np.empty_like(X)
    if classes > FEW_CLASSES:
        for r, anchor in enumerate(means):
            part = X[rows := np.flatnonzero(y == r)] - anchor
            anchor += (shift := sample.w[rows] @ part / sample.counts[r])
            deviations[rows] = part - shift
        return means, deviations
    indicators = (y[:, None] == np.arange(classes)).astype(float)
    averaging = indicators.T * (sample.w / sample.counts[y])

    def centre(some: slice) -> None:
        part = np.matmul(indicators, means[:, some], out=deviations[:, some])
        np.subtract(X[:, some], part, out=part)
        means[:, some] += (shifts := averaging @ part)
        part -= np.matmul(indicators, shifts, out=np.empty_like(part))

    map_products(centre, row_blocks(X.T, 8))
    return means, deviations


def row_blocks(X: Floats, fewest: int = 256) -> list[slice]:
    """The rows of `X` in blocks that fit the cache."""
    return blocks(len(X), max(fewest, BLOCK // max(X.shape[1], 1)))


def _accumulate(
    X: Floats, y: Ints, w: Floats | None, rows: Ints | None, anchors: Floats, pooled: bool
) -> Moments:
    """Sum over `rows` of `X`, or over all. `y` and `w` go with those rows."""
    g, p = anchors.shape
    shape = (p, p) if pooled else (g, p, p)
    # Each numpy call takes the GIL, so the way with more calls gets larger blocks.
    add, cells = (
        (_add_at_once, BLOCK) if pooled and g <= FEW_CLASSES else (_add_by_class, 4 * BLOCK)
    )

    def subtotal(group: Sequence[slice]) -> tuple[Floats, Floats]:
        sums, products = np.zeros((g, p)), np.zeros(shape)
        for block in group:
            part = X[block] if rows is None else X.take(rows[block], axis=0)
            add(sums, products, part, y[block], None if w is None else np.sqrt(w[block]), anchors)
        return sums, products

    every = blocks(len(y), max(256, cells // p, 2 * p))
    parts = map_products(subtotal, in_groups(every, small=math.prod(shape) <= 4 * BLOCK))
    sums, products = (reduce(iadd, each) for each in zip(*parts, strict=True))
    return Moments(anchors, np.bincount(y, w, g).astype(float), sums, products)


def _add_at_once(
    sums: Floats, products: Floats, X: Floats, y: Ints, roots: Floats | None, anchors: Floats
) -> None:
    """Add rows to pooled sums. A product with class indicators picks each row's anchor."""
    indicators = (y == np.arange(len(anchors))[:, None]).astype(float)
    Z = np.matmul(indicators.T, anchors, out=np.empty_like(X))
    np.subtract(X, Z, out=Z)
    if roots is not None:
        Z *= roots[:, None]
        indicators *= roots
    sums += np.dot(indicators, Z)
    products += np.dot(Z.T, Z)


def _add_by_class(
    sums: Floats, products: Floats, X: Floats, y: Ints, roots: Floats | None, anchors: Floats
) -> None:
    """Add rows to the sums, gathered class by class."""
    order = np.argsort(y.astype(np.int16), kind="stable")  # in linear time, for so short a type
    ends, scale = (
        np.bincount(y).cumsum().tolist(),
        np.ones(len(y)) if roots is None else roots[order],
    )
    X, parts = X if X.flags.c_contiguous else np.asfortranarray(X), []
    for r, (start, end) in enumerate(pairwise([0, *ends])):
        if start < end:
            part = take_rows(X, order[start:end])
            part -= anchors[r]
            if roots is not None:
                part *= scale[start:end, None]
            sums[r] += np.dot(scale[start:end], part)
            if products.ndim == 3:
                products[r] += np.dot(part.T, part)
            else:
                parts.append(part)
    if parts:
        products += np.dot((Z := np.concatenate(parts)).T, Z)


def _diagonal(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)
