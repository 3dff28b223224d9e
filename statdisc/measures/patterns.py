"""Rows grouped by their feature pattern, and the l^p measure of that grouping."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statdisc.base.types import Floats
from statdisc.learn.sample import Sample
from statdisc.measures.features import Codes, Feature, joint_key
from statdisc.measures.norm import lp_norm

#: Features are packed into keys of at most this many values, whose counters stay in cache.
KEY_LEVELS = 2**16


class PatternCounts(NamedTuple):
    """What the measures need of a table of patterns by classes.

    A cell is `outvoted` unless it is the largest of its pattern. `sizes` has the cases in each
    pattern, and `total` the weight of the whole table.
    """

    outvoted: Floats
    sizes: Floats
    total: float

    def measure(self, p: float) -> float:
        """The l^p measure."""
        return lp_norm(self.outvoted, p) / self.total

    def cautions(self) -> list[str]:
        """A warning if most cases have a pattern of their own."""
        share = np.count_nonzero(self.sizes == 1) / float(self.sizes.sum())
        if share <= 0.5:
            return []
        return [
            f"Most patterns are unique: {share:.0%} of the cases share theirs with no other, so "
            "even noise would have a measure near 0. Use fewer terms or coarser bins, and leave "
            "out identifiers."
        ]


def count_patterns(sample: Sample, features: Sequence[Feature]) -> PatternCounts:
    """The whole table of patterns by classes, from one sort."""
    from statdisc.measures.kernels import count_keys

    bits = (len(sample.classes) - 1).bit_length()
    key = joint_key([*features, Feature(sample.y, 1 << bits)]).codes
    ones = np.empty(0, np.intp)  # as whole numbers, which add faster
    weights = ones if sample.weights is None else sample.weights[np.argsort(key)]
    key.sort()
    outvoted, sizes = count_keys(key, bits, weights)
    if has_fractions(sample):
        _, sizes = count_keys(key, bits, ones)
    return PatternCounts(outvoted, sizes, _total(sample))


def has_fractions(sample: Sample) -> bool:
    """Whether the weights do not count cases, so that each row is one case."""
    return sample.weights is not None and bool((sample.weights % 1).any())


@dataclass(frozen=True, eq=False)
class Patterns:
    """Rows grouped by their pattern on some features, ready for more features to be tried.

    Adding a feature splits each group. A pattern with one class adds nothing to any measure,
    however it is split later, so its rows are forgotten and later features cost less.
    """

    rows: Codes
    y: Codes
    bounds: Codes
    weights: Floats | None
    total: float

    @classmethod
    def of(cls, sample: Sample) -> Patterns:
        """The one pattern that all rows share while there are no features."""
        rows = np.argsort(sample.y, kind="stable").astype(np.int32)
        y, bounds = sample.y[rows].astype(np.int32), np.array([0, len(rows)], np.int32)
        return cls(rows, y, bounds, sample.weights, _total(sample))

    def split(self, features: Iterable[Feature]) -> Patterns:
        """The patterns once `features` are added."""
        from statdisc.measures.kernels import split_patterns

        state = self.rows, self.y, self.bounds
        for pack in _packs(features):
            if not len(state[0]):
                break
            state = split_patterns(*state, *joint_key(pack))
        return Patterns(*state, self.weights, self.total)

    def counts(self) -> PatternCounts:
        """The counts of the patterns that have more than one class."""
        from statdisc.measures.kernels import count_outvoted

        weights = np.empty(0) if self.weights is None else self.weights[self.rows]
        return PatternCounts(*count_outvoted(self.y, self.bounds, weights), self.total)

    def measure(self, p: float) -> float:
        """The l^p measure."""
        return self.counts().measure(p)

    def same_as(self, coarser: Patterns) -> bool:
        """Whether the features added since `coarser` split none of its patterns."""
        return len(self.rows) == len(coarser.rows) and len(self.bounds) == len(coarser.bounds)

    def without_each(self, features: Sequence[Feature]) -> Iterator[Patterns]:
        """The patterns on all `features` but one, for each in turn, from m log m splits."""
        if len(features) <= 1 or not len(self.rows):
            yield from [self] * len(features)
            return
        first, second = features[: len(features) // 2], features[len(features) // 2 :]
        yield from self.split(second).without_each(first)
        yield from self.split(first).without_each(second)


def _total(sample: Sample) -> float:
    """All weight, without the array of ones that `sample.w` would make."""
    return float(len(sample.y) if sample.weights is None else sample.weights.sum())


def _packs(features: Iterable[Feature]) -> Iterator[list[Feature]]:
    """Runs of features with few enough joint levels to be split by in one pass."""
    pack: list[Feature] = []
    size = 1
    for feature in features:
        if pack and size * feature.levels > min(KEY_LEVELS, len(feature.codes)):
            yield pack
            pack, size = [], 1
        if feature.levels > 1:
            pack.append(feature)
            size *= feature.levels
    if pack:
        yield pack
