"""Dealing rows into folds."""

import numpy as np

from statdisc.core.sample import Split
from statdisc.core.types import Ints


def deal_folds(strata: Ints, folds: int, rng: np.random.Generator) -> Ints:
    """A fold number for each row, with every stratum spread as evenly as it can be."""
    shuffled = rng.permutation(len(strata))
    small = strata.astype(np.min_scalar_type(strata.max()))  # sorted by radix, in linear time
    order = shuffled[np.argsort(small[shuffled], kind="stable")]
    turns = np.arange(folds, dtype=np.min_scalar_type(-folds))
    fold = np.empty(len(strata), dtype=turns.dtype)
    fold[order] = np.tile(turns, len(strata) // folds + 1)[: len(strata)]
    return fold


def deal_groups(strata: Ints, groups: Ints, folds: int, rng: np.random.Generator) -> Ints:
    """A fold number for each row. Groups stay whole, and go where their strata are scarcest."""
    counts = np.zeros((groups.max() + 1, strata.max() + 1))
    np.add.at(counts, (groups, strata), 1)
    shuffled = rng.permutation(len(counts))
    largest_first = shuffled[np.argsort(-np.frexp(counts.sum(axis=1))[1][shuffled], kind="stable")]
    shares = counts / counts.sum(axis=0)
    held, fold = np.zeros((folds, shares.shape[1])), np.empty(len(counts), dtype=np.intp)
    for group in largest_first:
        fold[group] = np.lexsort((held.sum(axis=1), held @ shares[group]))[0]
        held[fold[group]] += shares[group]
    return fold[groups]


def hold_out(fold: np.ndarray, number: int | np.integer) -> Split:
    """The split that tests on one fold."""
    held = fold == number
    return Split(np.flatnonzero(~held), np.flatnonzero(held))
