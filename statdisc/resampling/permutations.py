"""Error rates after the classes are shuffled, in ways that keep the structure of any groups."""

import math
from dataclasses import dataclass, replace

import numpy as np

from statdisc.core.errors import StatdiscError
from statdisc.core.folds import count_by_group
from statdisc.core.jobs import Workers
from statdisc.core.method import Method
from statdisc.core.sample import Sample, repeated_rows
from statdisc.core.types import Bools, Ints
from statdisc.resampling.plan import Scheme
from statdisc.resampling.runs import Resampler
from statdisc.resampling.tally import Tally


def shuffled(y: Ints, groups: Ints | None, rng: np.random.Generator) -> Ints:
    """The classes permuted: among the groups that have one class, and inside each of the others."""
    if groups is None:
        return rng.permutation(y)
    order = np.argsort(groups, kind="stable")
    within = np.empty_like(y)
    within[order] = y[np.lexsort((rng.random(len(y)), groups))]
    pure, label = pure_groups(y, groups), count_by_group(y, groups).argmax(axis=1)
    label[pure] = rng.permutation(label[pure])
    return np.where(pure[groups], label[groups], within)


def pure_groups(y: Ints, groups: Ints) -> Bools:
    """Whether each group has only one class."""
    return np.count_nonzero(count_by_group(y, groups), axis=1) == 1


@dataclass(frozen=True, eq=False)
class Relearning:
    """Called with a permutation's number, it learns all anew and estimates the error rate.

    Without a `scheme` the rate is the apparent one. It is NaN if there is no estimate.
    """

    method: Method
    cases: Sample
    scheme: Scheme | None
    groups: Ints | None
    seed: int

    def __call__(self, number: int) -> float:
        rng = np.random.default_rng([self.seed, number])
        sample = replace(self.cases, y=shuffled(self.cases.y, self.groups, rng))
        try:
            resampler = Resampler.after_fitting(self.method, sample)
            if self.scheme is None:
                return resampler.apparent.rate
            return resampler.estimate(self.scheme, Workers()).figure("rate")
        except StatdiscError:
            return math.nan


class Rescoring:
    """The same for test data, where the rule and its decisions stay as they are."""

    def __init__(self, tally: Tally, seed: int) -> None:
        truth, cases = tally.truth, repeated_rows(tally.truth.w, 1)
        rows = np.arange(len(truth.y)) if cases is None else cases
        self.y, self._decision = truth.y[rows], tally.decided.argmax(axis=1)[rows]
        self.groups = None if truth.groups is None else truth.groups[rows]
        self._w, self._seed = truth.w if cases is None else None, seed

    def __call__(self, number: int) -> float:
        y = shuffled(self.y, self.groups, np.random.default_rng([self._seed, number]))
        return float(np.average(y != self._decision, weights=self._w))
