"""The folds in which the machines' decision values are held out for calibration."""

import numpy as np

from statdisc.core.aliasing import distinct_rows
from statdisc.core.copies import repeats_by_chance
from statdisc.core.folds import as_they_appear, deal_groups
from statdisc.core.sample import Sample
from statdisc.core.types import Floats, Ints

FOLDS = 5


def deal_rows(Z: Floats, sample: Sample) -> tuple[Floats, Ints, Floats, Floats]:
    """The distinct rows, their classes and weights, and the share of each that each fold holds.

    Each class is sorted by distance from its mean and dealt out in turn. So the folds are
    alike, and owe nothing to a seed or to the order of rows, columns or classes. A group stays
    in one fold, and so do a row's copies, unless they are a table's counts.
    """
    first, row = distinct_rows(Z, sample.y)
    Z, y, w = Z[first], sample.y[first], np.bincount(row, sample.w)
    order = _from_the_mean(Z, y, w)
    if sample.groups is not None:
        fold = deal_groups(as_they_appear(sample.y), sample.groups, FOLDS, np.random.default_rng(0))
        held = np.array([np.bincount(row, sample.w * (fold == number)) for number in range(FOLDS)])
        return Z[order], y[order], w[order], (held / w)[:, order]

    cases: Floats = np.bincount(row) if sample.bootstrapped or (sample.w % 1).any() else w
    if cases.max() > 1 and not repeats_by_chance(sample):
        cases = np.ones(len(w))
    Z, y, w, cases = Z[order], y[order], w[order], cases[order]
    start = np.cumsum(cases) - cases
    start -= start[np.searchsorted(y, y)]
    fold = np.arange(FOLDS)[:, None]
    held = (start + cases - fold - 1) // FOLDS - (start - fold - 1) // FOLDS
    return Z, y, w, held / cases


def _from_the_mean(Z: Floats, y: Ints, w: Floats) -> Ints:
    """The order of the rows by class, and then by distance from its mean."""
    means = np.array([np.average(Z[y == r], axis=0, weights=w[y == r]) for r in np.unique(y)])
    measures = [(Z**4).sum(axis=1), (Z**2).sum(axis=1), ((Z - means[y]) ** 2).sum(axis=1)]
    rounded = [np.round(np.log(measure + 1e-9), 5) for measure in measures]
    return np.lexsort([*Z.T, *rounded, y])
