"""The measure that the same patterns would have if the classes were shuffled."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from statdisc.base.types import Floats, Ints
from statdisc.learn.sample import Sample
from statdisc.measures.features import Feature
from statdisc.measures.patterns import PatternCounts, count_patterns, has_fractions

#: numpy's hypergeometric draws take fewer than 1e9 cases. Larger totals are scaled down.
MOST_CASES = 5e8


def permuted_measures(
    sample: Sample, sizes: Floats, orders: Sequence[float], permutations: int, seed: int
) -> Floats:
    """The measures, permutations by orders, if the cases fell into patterns of `sizes` by chance.

    Shuffles start from sorted margins. That makes them the same for any order of rows or
    classes, and for weights as for repeated rows.
    """
    shuffles = _shuffled_rows if has_fractions(sample) else _random_tables
    tables = shuffles(sample, np.sort(sizes), np.random.default_rng(seed))
    return np.array([[t.measure(p) for p in orders] for t in islice(tables, permutations)])


def _shuffled_rows(
    sample: Sample, sizes: Floats, rng: np.random.Generator
) -> Iterator[PatternCounts]:
    """For fractional weights: whole rows dealt to the patterns, with their class and weight."""
    order = np.lexsort([sample.w, sample.y, sample.shares.round(12)[sample.y]])
    ordered = replace(sample, y=sample.y[order], weights=sample.w[order])
    pattern = np.repeat(np.arange(len(sizes)), sizes.astype(np.intp))
    while True:
        yield count_patterns(ordered, [Feature(rng.permutation(pattern), len(sizes))])


def _random_tables(
    sample: Sample, sizes: Floats, rng: np.random.Generator
) -> Iterator[PatternCounts]:
    """Tables with the given margins, at a cost that does not grow with the number of cases."""
    scale = min(1.0, MOST_CASES / sizes.sum())
    cases = np.maximum(np.rint(sizes * scale), 1).astype(np.intp)
    total = int(cases.sum())
    counts = np.diff(np.rint(np.cumsum(np.sort(sample.shares)) * total), prepend=0).astype(np.intp)
    while True:
        yield PatternCounts(_outvoted_by_chance(cases, counts, rng), sizes, total)


def _outvoted_by_chance(cases: Ints, counts: Ints, rng: np.random.Generator) -> Floats:
    # A pattern of one case has no outvoted cell, so all those are pooled in the first entry.
    """The outvoted cells of a random table with `cases` by pattern and `counts` by class."""
    room = np.r_[np.count_nonzero(cases == 1), cases[cases > 1]]
    largest = np.zeros(len(room) - 1, dtype=np.intp)
    cells = []
    for count in counts:
        drawn = rng.multivariate_hypergeometric(room, count)
        room -= drawn
        smaller = np.minimum(largest, drawn[1:])
        largest = np.maximum(largest, drawn[1:])
        cells.append(smaller[smaller > 0])
    return np.concatenate(cells).astype(float)
