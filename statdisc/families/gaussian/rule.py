"""What the linear and the quadratic rule share."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

import numpy as np

from statdisc.base.threads import in_groups, map_products
from statdisc.base.types import Floats, Ints
from statdisc.families.gaussian.moments import row_blocks
from statdisc.learn.decision import Scores, softmax
from statdisc.learn.method import NotedRule
from statdisc.learn.sample import Sample

S = TypeVar("S", bound=Sample)
#: A row that leaves less than this share of the scatter's determinant is refitted literally.
LEAST_DETERMINANT = 1e-5
EPSILON = np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class GaussianRule(NotedRule):
    """Normal densities with class `means` on the `kept` columns."""

    kept: Annotated[Ints, "kept < columns"]
    priors: Annotated[Floats, "classes"]
    means: Annotated[Floats, "classes kept"]

    def proba(self, X: Floats) -> Floats:
        return self.by_blocks(X, lambda rows: softmax(self.log_scores(rows)))

    def distances(self, X: Floats) -> Floats:
        """The squared Mahalanobis distance of each row from each class's mean."""
        return self.by_blocks(X, self.squared_distances)

    @abstractmethod
    def log_scores(self, rows: Floats) -> Floats:
        """Log prior times density, up to a constant in each of the `rows` of kept columns."""

    @abstractmethod
    def squared_distances(self, rows: Floats) -> Floats:
        """`distances` for `rows` of kept columns."""

    def by_blocks(self, X: Floats, function: Callable[[Floats], Floats]) -> Floats:
        """A function of the kept columns, applied to a few rows at a time."""
        columns = slice(None) if len(self.kept) == X.shape[1] else self.kept
        if len(every := row_blocks(X)) <= 1:
            return function(X[:, columns])
        first = function(X[every[0]][:, columns])
        found = np.empty_like(first, shape=(len(X), *first.shape[1:]))
        found[every[0]] = first

        def fill(group: Sequence[slice]) -> None:
            for rows in group:
                found[rows] = function(X[rows][:, columns])

        map_products(fill, in_groups(every[1:], small=True))
        return found


def used_columns(rule: GaussianRule, sample: S) -> S:
    """The sample without the columns that the rule left out."""
    return sample if len(rule.kept) == len(sample.columns) else sample.keep_columns(rule.kept)


def squared_lengths(rows: Floats) -> Floats:
    """Each row's sum of squares, kept finite."""
    return np.minimum(np.einsum("ij,ij->i", rows, rows), 1e300)


def priors_of(sample: Sample, counts: Floats) -> Floats:
    """The priors in force when the classes have `counts`."""
    return counts / counts.sum() if sample.given_priors is None else sample.given_priors


def held_out_scores(sample: Sample, log_densities: Floats, exact: np.ndarray) -> Scores:
    """Leave-one-out posteriors, with the priors estimated without each row unless given."""
    log_scores = log_densities + np.log(sample.priors)
    rows = np.flatnonzero(exact)
    if sample.given_priors is None:
        own = sample.y[rows]
        log_scores[rows, own] += np.log1p(-sample.w[rows] / sample.counts[own])
    log_scores[~exact] = np.nan
    return Scores(softmax(log_scores))
