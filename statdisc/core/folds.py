"""Dealing rows into folds."""

import numpy as np

from statdisc.core.sample import Split
from statdisc.core.types import Ints


def deal_folds(strata: Ints, folds: int, rng: np.random.Generator) -> Ints:
    """A fold number for each row, with every stratum spread as evenly as it can be."""
    shuffled = rng.permutation(len(strata))
    small = strata.astype(np.min_scalar_type(strata.max()))  # sorted by radix, in linear time
    order = shuffled[np.argsort(small[shuffled], kind="stable")]
    fold = np.empty(len(strata), dtype=np.intp)
    fold[order] = np.arange(len(strata)) % folds
    return fold


def hold_out(fold: Ints, number: int) -> Split:
    """The split that tests on one fold."""
    held = fold == number
    return Split(np.flatnonzero(~held), np.flatnonzero(held))
