"""The k-nearest-neighbour rule."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np

from statdisc.base.checks import check_choice, check_flag, check_integer, check_number
from statdisc.base.errors import StatdiscError, count, quote
from statdisc.base.types import Coding, Floats, Ints
from statdisc.families.neighbors.search import Index
from statdisc.families.neighbors.space import TIE, Space, lengths
from statdisc.families.neighbors.vote import Candidates, gather
from statdisc.learn.copies import distinct_rows
from statdisc.learn.decision import Scores, reweight
from statdisc.learn.method import BatchShortcut, Method, PathShortcut, Rule, Shortcut
from statdisc.learn.sample import Column, Sample, Split
from statdisc.moments.spreads import column_spreads

#: The power of each metric; Minkowski's is `p`.
METRICS = {"euclidean": 2, "manhattan": 1, "minkowski": 2, "mahalanobis": 2}
_PROBE = 2000  # rows looked at to see whether many repeat
#: The sample sizes at which splits share sorted lists. With fewer rows, refits are quicker than
#: loading compiled code, and with more each refit has a fast search of its own.
_LISTED_FROM, _LISTED_TO = 500, 2048
#: The most rows squared times columns, which bounds the time of one compiled call; and the most
#: settings times classes, which bounds the memory of a batch.
_LISTED_PRODUCTS, _LISTED_VOTES = 1e9, 1000


@dataclass(frozen=True, eq=False)
class NeighborsRule(Rule):
    """The learning rows in the metric's coordinates, with their classes and weights."""

    k: int
    space: Space
    index: Index
    y: Annotated[Ints, "rows < classes"]
    w: Annotated[Floats, "rows"]
    prior_factors: Annotated[Floats, "classes"]

    def proba(self, X: Floats) -> Floats:
        return self.score(X).proba

    def score(self, X: Floats) -> Scores:
        return self.scores(X, [self.k])[0]

    def cautions(self) -> Sequence[str]:
        return self.space.notes

    def holds_rows(self) -> bool:
        return True

    def verify(self, columns: Sequence[Column]) -> None:
        space, points = self.space, self.index.points
        width = len(columns) if space.whitener is None else space.whitener.shape[1]
        if points.shape[1] != width or not (np.isfinite(points).all() and (self.w > 0).all()):
            raise ValueError("the neighbours do not fit their metric")

    def scores(self, X: Floats, ks: Sequence[int]) -> list[Scores]:
        """The scores of `X` for each number of neighbours, from one search."""
        rule = self._merged or self
        counted = rule.count(rule.candidates(X, max(ks)), len(X), ks)
        return [Scores(reweight(votes, self.prior_factors), ranks) for votes, ranks in counted]

    def neighbors(self, X: Floats) -> tuple[Ints, Ints, Floats]:
        """Each pair of a row of `X` and a learning row that votes on it, and their distance."""
        none = np.empty(0, dtype=np.intp)
        parts = [(none, none, np.empty(0))]
        for found in self.candidates(X, self.k):
            voters = found.voters(self.k)
            queries = np.repeat(found.queries, voters.sum(axis=1))
            parts.append((queries, found.points[voters], found.distances[voters]))
        queries, points, distances = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort([points, distances, queries])
        return queries[order], points[order], distances[order] * self.space.length

    def candidates(self, X: Floats, k: int) -> Iterator[Candidates]:
        """The near learning rows of the rows of `X`."""
        Z = self.space.coordinates(X)

        def search(queries: Ints, wanted: int) -> tuple[Floats, Ints, Floats]:
            distances, points = self.index.nearest(Z[queries], wanted)
            return distances, points, distances[:, -1]

        return gather(search, self.w, self.space.slack(X), k)

    def count(self, blocks: Iterable[Candidates], n_queries: int, ks: Sequence[int]) -> Floats:
        """For each of `ks`, the votes and the ranks by distance, queries by classes."""
        g = len(self.prior_factors)
        counted = np.zeros((len(ks), 2, n_queries, g))
        for found in blocks:
            for (votes, ranks), own in zip(counted, found.votes(ks, self.y, g), strict=True):
                votes[found.queries], ranks[found.queries] = own
        return counted

    @cached_property
    def _merged(self) -> Self | None:
        """The same rule with repeated rows as weights, if there are so many that it pays."""
        points = self.index.points
        if len(points) < _PROBE:
            return None
        probe = points[:: len(points) // _PROBE]
        if len(np.unique(probe @ np.cos(np.arange(probe.shape[1])))) > 0.9 * len(probe):
            return None
        first, group = distinct_rows(points, self.y)
        index = Index(points[first], self.space.p)
        return replace(self, index=index, y=self.y[first], w=np.bincount(group, self.w))


@dataclass(frozen=True)
class KNN(Method):
    """The settings of `statdisc.knn`."""

    title: ClassVar[str] = "Nearest neighbours"
    coding: ClassVar[Coding] = "indicators"
    threaded_from: ClassVar[float] = 0
    shortcut_from: ClassVar[int] = 20

    k: int = 5
    metric: str = "euclidean"
    scale: bool = True
    p: float | None = None

    @property
    def votes_per_case(self) -> int:
        return self.k

    def __post_init__(self) -> None:
        check_integer("k", self.k)
        check_choice("metric", self.metric, METRICS)
        check_flag("scale", self.scale)
        if self.p is not None:
            if not (isinstance(self.p, float) and self.p == np.inf):
                check_number("p", self.p, 1)
            if self.metric != "minkowski":
                raise StatdiscError(f"p needs metric='minkowski', not {quote(self.metric)}.")

    def flexibility(self) -> tuple[float, ...]:
        return (-self.k,)

    def fit(self, sample: Sample) -> NeighborsRule:
        if not self.has_enough(sample.counts.sum()):
            raise StatdiscError(
                f"k is {self.k:,}, but there are only {count(sample.counts.sum(), 'case')} "
                "to learn from. Choose a smaller k; weights count as numbers of cases."
            )
        if self.metric == "mahalanobis":
            space = Space.mahalanobis(sample)
        else:
            space = Space.minkowski(sample, float(self.p or METRICS[self.metric]), self.scale)
        index = Index(np.ascontiguousarray(space.coordinates(sample.X)), space.p)
        factors = sample.priors / sample.shares
        return NeighborsRule(int(self.k), space, index, sample.y, sample.w, factors)

    @classmethod
    def path(cls, methods: Sequence[Self], sample: Sample, X: Floats) -> list[Scores] | None:
        if not all(method.has_enough(sample.counts.sum()) for method in methods):
            return None
        alike: dict[Self, list[Self]] = {}
        for method in methods:
            alike.setdefault(replace(method, k=1), []).append(method)
        scores: dict[Self, Scores] = {}
        for shared, members in alike.items():
            found = shared.fit(sample).scores(X, [member.k for member in members])
            scores.update(zip(members, found, strict=True))
        return [scores[method] for method in methods]

    @classmethod
    def path_shortcut(cls, methods: Sequence[Self], sample: Sample) -> PathShortcut | None:
        shared, *others = {replace(method, k=1) for method in methods}
        if others or shared.metric != "euclidean":
            return None
        if sample.n_rows > _LISTED_TO or sample.n_rows * sample.X.size > _LISTED_PRODUCTS:
            return None
        if max(len(methods), 10) * len(sample.classes) > _LISTED_VOTES:
            return None
        from statdisc.families.neighbors.lists import EXTREME, ListedNeighbors

        if np.abs(sample.X).max() > EXTREME:
            return None
        return ListedNeighbors(sample, [method.k for method in methods], shared.scale)

    def shortcut(self, sample: Sample) -> Shortcut | None:
        if sample.n_rows < _LISTED_FROM or not (path := self.path_shortcut([self], sample)):
            return None
        return _OneSetting(path)

    def leave_one_out(self, sample: Sample) -> Scores | None:
        if self.metric == "mahalanobis":
            return None
        rule, w = self.fit(sample), sample.w
        others = sample.counts - w[:, None] * (sample.y[:, None] == np.arange(len(sample.counts)))
        kept = _variance_kept(rule.index.points, w)
        # A row that is nearly all of its class, or of a column's variance, gets a literal refit.
        rows = np.flatnonzero(
            (others > TIE * sample.counts).all(axis=1)
            & (kept > 1e-3).all(axis=1)
            & self.has_enough(others.sum(axis=1))
        )
        stretch = kept[rows] ** -0.5 if self.scale else np.ones_like(kept[rows])
        slack = rule.space.slack(sample.X[rows])
        found = _without_own_row(rule, rows, stretch, slack)
        ((votes, ranks),) = rule.count(found, len(rows), [self.k])
        proba, tiebreak = np.full((2, *others.shape), np.nan)
        factors = np.ones(1) if sample.given_priors is None else sample.given_priors / others[rows]
        proba[rows], tiebreak[rows] = reweight(votes, factors), ranks
        return Scores(proba, tiebreak)

    def has_enough(self, cases: Floats) -> np.ndarray:
        """Whether so many cases make up `k` neighbours."""
        return cases >= self.k * (1 - TIE)


@dataclass(frozen=True)
class _OneSetting(BatchShortcut):
    path: PathShortcut

    def many(self, splits: Sequence[Split]) -> list[Scores | None]:
        return [found[0] if found else None for found in self.path(splits)]


def _variance_kept(points: Floats, w: Floats) -> Floats:
    """The share of each column's sum of squares that is left without each row."""
    total = w.sum()
    centred = points - points[0]
    squares = w[:, None] * (centred - w @ centred / total) ** 2
    sums = squares.sum(axis=0)
    gain = total / np.maximum(total - w, TIE * total)
    return 1 - gain[:, None] * squares / np.where(sums > 0, sums, 1)


def _without_own_row(
    rule: NeighborsRule, rows: Ints, stretch: Floats, slack: Floats
) -> Iterator[Candidates]:
    """The candidates of learning `rows`, each left out and with its columns times `stretch`.

    The search is in the full sample's scale. A point that it misses is no nearer than the last
    one found, times the least stretch.
    """
    points, p = rule.index.points, rule.space.p

    def search(queries: Ints, wanted: int) -> tuple[Floats, Ints, Floats]:
        own, scale = rows[queries], stretch[queries]
        Z = points[own]
        before, near = rule.index.nearest(Z, wanted)
        after = np.column_stack([lengths((points[column] - Z) * scale, p) for column in near.T])
        after[near == own[:, None]] = np.inf
        line, order = np.arange(len(own))[:, None], np.argsort(after, axis=1)
        return after[line, order], near[line, order], before[:, -1] * scale.min(axis=1)

    return gather(search, rule.w, slack, rule.k, spare=4)


class ColumnSpreads(NamedTuple):
    """The mean and standard deviation of each column."""

    means: Annotated[Floats, "columns"]
    sds: Annotated[Floats, "columns"]


def knn_statistics(method: KNN, rule: NeighborsRule, sample: Sample) -> ColumnSpreads:
    """What the summary says of the columns."""
    return ColumnSpreads(*column_spreads(sample.X, sample.w))
