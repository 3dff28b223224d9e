"""Who votes, ties included, and the count."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from statdisc.base.threads import blocks
from statdisc.base.types import Bools, Floats, Ints
from statdisc.families.neighbors.space import TIE, reach

_CELLS = 1 << 20

#: (queries by number, how many) -> the distances and numbers of that many near points,
#: nearest first, and for each query a distance below which no other point lies.
Search = Callable[[Ints, int], tuple[Floats, Ints, Floats]]


class Candidates(NamedTuple):
    """The near points of some queries, nearest first: a row per query."""

    queries: Ints
    points: Ints
    distances: Floats
    weights: Floats
    cases: Floats  # the running sum of the weights
    slack: Floats

    def radius(self, k: int) -> Floats:
        """The largest distance that ties with that of the k-th case."""
        kth = (self.cases[:, :-1] < k * (1 - TIE)).sum(axis=1)
        return reach(self.distances[np.arange(len(kth)), kth], self.slack)

    def voters(self, k: int) -> Bools:
        """Which candidates vote."""
        return self.distances <= self.radius(k)[:, None]

    def votes(self, ks: Sequence[int], y: Ints, n_classes: int) -> Iterator[tuple[Floats, Floats]]:
        """For each k, each class's votes, and its rank by the mean distance of its voters."""
        shape = len(self.queries), n_classes
        cells = np.arange(shape[0])[:, None] * n_classes + y[self.points]
        summands = self.weights, self.weights * self.distances
        for k in ks:
            voters = np.flatnonzero(self.voters(k))
            own = cells.take(voters)
            votes, summed = (
                np.bincount(own, values.take(voters), shape[0] * n_classes).reshape(shape)
                for values in summands
            )
            mean = np.divide(summed, votes, out=np.full(shape, np.inf), where=votes > 0)
            yield votes, ranks_of(mean, self.slack)


def gather(
    search: Search, w: Floats, slack: Floats, k: int, spare: int = 1
) -> Iterator[Candidates]:
    """Candidates that include all of each query's voters, in blocks of bounded size.

    A query whose ties may go on past its last candidate is searched again for more.
    """
    pending, wanted = np.arange(len(slack)), k + spare
    while len(pending):
        wanted, again = min(wanted, len(w)), []
        for block in blocks(len(pending), 1 + _CELLS // wanted):
            queries = pending[block]
            distances, points, horizon = search(queries, wanted)
            weights = w[points]
            cases = weights.cumsum(axis=1)
            found = Candidates(queries, points, distances, weights, cases, slack[queries])
            enough = cases[:, -1] >= k * (1 - TIE)
            done = (enough & (found.radius(k) < horizon)) | (wanted == len(w))
            again.append(queries[~done])
            if done.any():
                yield found if done.all() else Candidates(*(part[done] for part in found))
        pending, wanted = np.concatenate(again), 4 * wanted


def ranks_of(distances: Floats, slack: Floats) -> Floats:
    """The rank of each distance along the last axis; tied distances share one."""
    starts = np.arange(0, distances.size, distances.shape[-1]).reshape(*distances.shape[:-1], 1)
    rising = distances.take(order := distances.argsort() + starts)
    steps = rising[..., 1:] > reach(rising[..., :-1], slack[:, None])
    ranks = np.zeros(distances.shape)
    ranks.put(order[..., 1:], steps.cumsum(axis=-1))
    return ranks
