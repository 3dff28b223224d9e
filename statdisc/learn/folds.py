"""Dealing rows into folds."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from statdisc.base.types import Floats, Ints
from statdisc.learn.copies import distinct_rows
from statdisc.learn.sample import Sample, Split


def deal_folds(strata: Ints, folds: int, rng: np.random.Generator) -> Ints:
    """A fold number for each row, with every stratum spread as evenly as it can be."""
    shuffled = rng.permutation(len(strata))
    small = strata.astype(np.min_scalar_type(strata.max()))  # sorted by radix, in linear time
    order = shuffled[np.argsort(small[shuffled], kind="stable")]
    turns = np.arange(folds, dtype=np.min_scalar_type(-folds))
    fold = np.empty(len(strata), dtype=turns.dtype)
    fold[order] = np.tile(turns, len(strata) // folds + 1)[: len(strata)]
    return fold


def deal_groups(
    strata: Ints, groups: Ints, folds: int, rng: np.random.Generator, w: Floats | None = None
) -> Ints:
    """A fold number for each row. Groups stay whole, and go where their strata are scarcest."""
    counts = count_by_group(strata, groups, w)
    shuffled = rng.permutation(len(counts))
    largest_first = shuffled[np.argsort(-np.frexp(counts.sum(axis=1))[1][shuffled], kind="stable")]
    shares = counts / counts.sum(axis=0)
    held, fold = np.zeros((folds, shares.shape[1])), np.empty(len(counts), dtype=np.intp)
    for group in largest_first:
        fold[group] = np.lexsort((held.sum(axis=1), held @ shares[group]))[0]
        held[fold[group]] += shares[group]
    return fold[groups]


def deal(
    sample: Sample, strata: Ints, whole: Ints | None, folds: int, rng: np.random.Generator
) -> Ints:
    """A fold number for each row. Rows that share a code in `whole` stay together."""
    if whole is None:
        return deal_folds(strata, folds, rng)
    if sample.copied:  # there may be as many sets of copies as rows, so the quick way is taken
        return deal_folds(group_strata(strata, whole, sample.weights), folds, rng)[whole]
    return deal_groups(strata, whole, folds, rng, sample.weights)


def deal_in_turn(strata: Ints, order: Ints, folds: int) -> Ints:
    """A fold number for each row. Each stratum is dealt out in an `order` that sorts the strata."""
    fold = np.empty(len(order), dtype=np.intp)
    fold[order] = (np.arange(len(order)) - np.searchsorted(strata[order], strata[order])) % folds
    return fold


def deal_by_measure(sample: Sample, measure: Callable[[Floats, Ints], Floats], folds: int) -> Ints:
    """Folds that keep groups, or else equal rows, whole, and do not depend on the rows' order.

    Rows are dealt in the order of a `measure` of their values and classes, and groups by its mean.
    """
    first, row = distinct_rows(sample.X, sample.y)
    key = measure(sample.X[first], y := sample.y[first])
    if (groups := sample.groups) is None:
        return deal_in_turn(y, np.lexsort((key, y)), folds)[row]
    means = np.bincount(groups, key[row] * sample.w) / np.bincount(groups, sample.w)
    order, fold = np.lexsort((key[row], means.round(6)[groups])), np.empty_like(row)
    strata, groups = as_they_appear(sample.y[order]), as_they_appear(groups[order])
    fold[order] = deal_groups(strata, groups, folds, np.random.default_rng(0))
    return fold


def as_they_appear(codes: Ints) -> Ints:
    """Classes numbered as they first appear, so that folds do not depend on their names."""
    return pd.factorize(codes)[0]


def group_strata(strata: Ints, groups: Ints | None, w: Floats | None = None) -> Ints:
    """The commonest stratum of each group. Without groups, each row is one."""
    return strata if groups is None else count_by_group(strata, groups, w).argmax(axis=1)


def count_by_group(strata: Ints, groups: Ints, w: Floats | None = None) -> Ints:
    """The rows, or weights, of each stratum in each group, groups by strata."""
    shape = groups.max() + 1, strata.max() + 1
    return np.bincount(groups * shape[1] + strata, w, shape[0] * shape[1]).reshape(shape)


def joined_groups(first: Ints | None, second: Ints | None) -> Ints | None:
    """The smallest groups that keep those of both kinds whole."""
    if first is None or second is None:
        return second if first is None else first
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, second + first.max() + 1)), (size, size))
    return as_they_appear(connected_components(links, directed=False)[1][first])


def hold_out(fold: np.ndarray, number: int | np.integer) -> Split:
    """The split that tests on one fold."""
    held = fold == number
    return Split(np.flatnonzero(~held), np.flatnonzero(held))
