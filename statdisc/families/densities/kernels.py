"""Kernel density estimates, computed in logs and in blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Annotated

import numpy as np

from statdisc.base.threads import blocks, map_products
from statdisc.base.types import Floats
from statdisc.moments.spreads import standardize

_TILE = 2048  # learning rows
_CELLS = 1 << 17  # kernel values held at once by one thread
_TASK = 1 << 22  # kernel values that are worth a thread

Summing = Callable[[Floats, Floats, Floats, Floats], Floats]


def log_sums(logs: Floats, levels: Floats, codes: Floats, gains: Floats) -> Floats:
    """The log of the sum of exponentials in each row of `logs`, which is overwritten.

    Its rows are queries and its columns learning rows. First, for each factor on which the query's
    level equals the learning row's code, the query's gain is added.
    """
    for j, code in enumerate(codes):
        logs += gains[:, j, None] * (levels[:, j, None] == code)
    top = logs.max(axis=1)
    logs -= top[:, None]
    np.maximum(logs, -700, out=logs)  # exp is slow where it underflows
    return top + np.log(np.exp(logs, out=logs).sum(axis=1))


@dataclass(frozen=True, eq=False)
class KernelDensity:
    """A weighted mean of product kernels: normal for numbers, Aitchison-Aitken for factors."""

    centre: Annotated[Floats, "width"]
    bandwidths: Annotated[Floats, "width"]
    #: The learning rows in bandwidths from `centre`, and a last column with each row's log weight
    #: less half its squared length.
    points: Annotated[Floats, "rows width+1"]
    #: Factors by learning rows.
    codes: Annotated[Floats, "factored rows"] = field(default_factory=lambda: np.empty((0, 0)))
    #: By factor: the kernel's log at a row's own level, and then at any other.
    log_same: Annotated[Floats, "factored"] = field(default_factory=lambda: np.empty(0))
    log_other: Annotated[Floats, "factored"] = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(
        cls, X: Floats, w: Floats, centre: Floats, bandwidths: Floats, *factors: Floats
    ) -> "KernelDensity":
        """The estimate from the rows `X`; `factors` are the last three attributes."""
        Z = standardize(X, centre, bandwidths)
        heights = np.log(w / w.sum()) - np.einsum("ij,ij->i", Z, Z) / 2
        return cls(centre, bandwidths, np.column_stack([Z, heights]), *factors)

    @classmethod
    def normal(cls, mean: float, sd: float) -> "KernelDensity":
        """A normal curve: the estimate from one case."""
        return cls.of(np.array([[mean]]), np.ones(1), np.array([mean]), np.array([sd]))

    def log_density(
        self, X: Floats, codes: Floats | None = None, summing: Summing = log_sums
    ) -> Floats:
        """The log density at each row, whose factors are in `codes`."""
        Z = standardize(X, self.centre, self.bandwidths)
        queries = np.column_stack([Z, np.ones(len(Z))])
        levels = np.empty((len(Z), 0)) if codes is None else codes
        gains = np.broadcast_to(self.log_same - self.log_other, levels.shape)
        sums = self._summed(queries, self.points, levels, gains, summing)
        constant = self.log_other.sum() - np.log(np.sqrt(2 * np.pi) * self.bandwidths).sum()
        return sums - np.einsum("ij,ij->i", Z, Z) / 2 + constant

    def left_out(
        self, w: Floats, bandwidths: Floats, log_same: Floats, log_other: Floats
    ) -> Floats:
        """The log density at each learning row, from the others and with kernels of its own."""
        Z, precisions = self.points[:, :-1], (self.bandwidths / bandwidths) ** 2
        queries = np.column_stack([precisions * Z, precisions / -2, np.ones(len(Z))])
        points, gains = np.column_stack([Z, Z**2, np.log(w)]), log_same - log_other
        sums = self._summed(queries, points, self.codes.T, gains, log_sums, skip_own=True)
        constants = log_other.sum(axis=1) - np.log(np.sqrt(2 * np.pi) * bandwidths).sum(axis=1)
        return sums - (precisions * Z**2).sum(axis=1) / 2 + constants - np.log(w.sum() - w)

    def _summed(
        self,
        queries: Floats,
        points: Floats,
        levels: Floats,
        gains: Floats,
        summing: Summing,
        *,
        skip_own: bool = False,
    ) -> Floats:
        """The `log_sums` of the products of queries and points, a block at a time."""
        sums, height = np.full(len(queries), -np.inf), _CELLS // min(len(points), _TILE)

        def fill(task: Sequence[slice]) -> None:
            for rows, tile in product(task, blocks(len(points), _TILE)):
                logs = np.dot(queries[rows], points[tile].T)
                if skip_own:
                    own = np.arange(max(rows.start, tile.start), min(rows.stop, tile.stop))
                    logs[own - rows.start, own - tile.start] = -1e300
                factors = levels[rows], self.codes[:, tile], gains[rows]
                more = summing(logs, *(np.array(each, order="C") for each in factors))
                sums[rows] = np.logaddexp(sums[rows], more)

        every = blocks(len(queries), height)
        tasks = blocks(len(every), 1 + _TASK // (height * len(points)))
        map_products(fill, [every[task] for task in tasks])
        return sums
