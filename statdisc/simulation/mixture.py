"""Classes with known distributions: draws, the true posterior, and the error of any decisions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, count, quote
from statdisc.base.threads import blocks
from statdisc.base.types import Floats, Ints, Labels
from statdisc.learn.decision import softmax, unsqueezed
from statdisc.pipeline.pipeline import label_index
from statdisc.simulation.distributions import Distribution

_BLOCK_CELLS = 2_000_000


class TestSet(NamedTuple):
    """Rows to test a rule on. The mean of the `losses` (rows by decisions) is its error rate."""

    frame: pd.DataFrame
    losses: Floats

    def loss_of(self, decisions: Ints) -> Floats:
        """The loss of each row under these decisions."""
        return self.losses[np.arange(len(decisions)), decisions]


#: A learning sample, and the rows to test its rules on.
LearnAndTest = tuple[pd.DataFrame, TestSet]


@dataclass(frozen=True, eq=False)
class Mixture:
    """A distribution and a prior for each class."""

    classes: Labels
    distributions: tuple[Distribution, ...]
    priors: Floats

    def __post_init__(self) -> None:
        first = self.distributions[0].discrete
        for label, distribution in zip(self.classes, self.distributions, strict=True):
            pair = f"Class {quote(label)} and class {quote(self.classes[0])}"
            if len(distribution.discrete) != len(first):
                raise StatdiscError(
                    f"{pair} have {len(distribution.discrete)} and {len(first)} variables. "
                    "Give every class the same variables."
                )
            if distribution.discrete != first:
                name = self.names[np.argmax(np.not_equal(distribution.discrete, first))]
                raise StatdiscError(
                    f"{pair} differ in whether {name} is discrete. A probability cannot be set "
                    "against a density, so give it one kind of distribution in every class."
                )

    @property
    def names(self) -> list[str]:
        """The names of the variables."""
        return [f"x{j + 1}" for j in range(len(self.distributions[0].discrete))]

    @property
    def labels(self) -> pd.Index:
        return label_index(self.classes)

    def sample(self, n: int, rng: np.random.Generator, *, stratify: bool) -> pd.DataFrame:
        """`n` rows in random order, with the class in ``y``."""
        X, y = self._rows(n, rng, stratify=stratify)
        frame = self._frame(X)
        frame.insert(0, "y", pd.Categorical.from_codes(y, self.labels))
        return frame

    def posterior(self, X: Floats) -> Floats:
        """The true posteriors, which are NaN in rows that no class can produce."""
        densities = np.column_stack([each.log_density(X) for each in self.distributions])
        with np.errstate(invalid="ignore"):  # the cap is for a density that has a pole
            return unsqueezed(softmax(np.minimum(densities, 1e300) + np.log(self.priors)))

    def test_set(self, n: int, rng: np.random.Generator) -> TestSet:
        """Fresh rows, on which a decision's loss is its true probability of being wrong.

        That has the same mean as a count of errors, and less variance. Where the Bayes error is
        known exactly, only the excess over it is simulated.
        """
        X, y = self._rows(n, rng, stratify=False)
        posterior = self.posterior(X)
        lost = np.isnan(posterior[:, 0])  # rounded onto the edge of its own support
        posterior[lost] = np.eye(len(self.classes))[y[lost]]
        if self.exact_bayes_error is None:
            return TestSet(self._frame(X), 1 - posterior)
        excess = posterior.max(axis=1, keepdims=True) - posterior
        return TestSet(self._frame(X), self.exact_bayes_error + excess)

    def draw(self, size: int, tested: int, rng: np.random.Generator) -> LearnAndTest:
        """A stratified learning sample, and `tested` other rows."""
        return self.sample(size, rng, stratify=True), self.test_set(tested, rng)

    def test_sets(self, n: int, seed: int) -> Iterator[TestSet]:
        """`n` rows in blocks, independent of the sample that has the same seed."""
        rng = np.random.default_rng([seed, 1])
        for block in blocks(n, max(_BLOCK_CELLS // (len(self.names) + len(self.classes)), 1)):
            yield self.test_set(block.stop - block.start, rng)

    @cached_property
    def exact_bayes_error(self) -> float | None:
        """The Bayes error of two normal classes with one covariance; None for any others."""
        moments = [each.normal for each in self.distributions if each.normal]
        if not len(moments) == len(self.classes) == 2:
            return None
        (mean, covariance), (other_mean, other_covariance) = moments
        spread = np.sqrt(np.diag(covariance))
        scale = np.outer(spread, spread)
        if (np.abs(covariance - other_covariance) > 1e-12 * scale).any():
            return None
        gap = (mean - other_mean) / spread
        distance = math.sqrt(gap @ np.linalg.solve(covariance / scale, gap))
        if not distance:
            return float(self.priors.min())
        shift = math.log(self.priors[1] / self.priors[0]) / distance
        errors = [math.erfc((distance / 2 - s) / math.sqrt(2)) / 2 for s in (shift, -shift)]
        return float(self.priors @ errors)

    def _rows(self, n: int, rng: np.random.Generator, *, stratify: bool) -> tuple[Floats, Ints]:
        if n * len(self.names) > limits.CELLS:
            raise StatdiscError(
                f"{count(n, 'row')} of {count(len(self.names), 'variable')} are more than the "
                f"limit of {limits.CELLS:,} cells. Draw fewer rows."
            )
        sizes = apportion(n, self.priors) if stratify else rng.multinomial(n, self.priors)
        y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
        X = np.empty((n, len(self.names)))
        for r in np.flatnonzero(sizes):
            X[y == r] = self.distributions[r].draw(int(sizes[r]), rng)
        return X, y

    def _frame(self, X: Floats) -> pd.DataFrame:
        frame = pd.DataFrame(X, columns=self.names)
        for name in frame.columns[list(self.distributions[0].discrete)]:
            if not (frame[name] % 1).any():
                frame[name] = frame[name].astype(np.int64)
        return frame


def apportion(n: int, shares: Floats) -> Ints:
    """Class sizes that sum to `n`, as near to their shares as leaves each class a row."""
    if n < len(shares):
        raise StatdiscError(f"{count(n, 'row')} cannot hold {len(shares)} classes. Use more rows.")
    sizes = np.maximum(n * shares, 1).astype(np.intp)
    while sizes.sum() < n:
        sizes[np.argmax(n * shares - sizes)] += 1
    while sizes.sum() > n:
        sizes[np.argmax(np.where(sizes > 1, sizes - n * shares, -np.inf))] -= 1
    return sizes
