"""Kernel density estimates, computed in logs and in blocks."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from statdisc.core.spreads import standardize
from statdisc.core.threads import blocks, map_products
from statdisc.core.types import Floats

_TILE = 2048  # learning rows
_CELLS = 1 << 17  # kernel values held at once by one thread
_TASK = 1 << 22  # kernel values that are worth a thread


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

    def log_density(self, X: Floats, codes: Floats | None = None) -> Floats:
        """The log density at each row, whose factors are in `codes`."""
        Z = standardize(X, self.centre, self.bandwidths)
        queries = np.column_stack([Z, np.ones(len(Z))])
        levels = np.empty((len(Z), 0)) if codes is None else codes
        sums = np.empty(len(Z))
        height = _CELLS // min(len(self.points), _TILE)

        def fill(task: slice) -> None:
            for rows in blocks(task.stop - task.start, height):
                sums[task][rows] = self._log_sums(queries[task][rows], levels[task][rows])

        map_products(fill, blocks(len(Z), max(height, _TASK // len(self.points))))
        constant = self.log_other.sum() - np.log(np.sqrt(2 * np.pi) * self.bandwidths).sum()
        return sums - np.einsum("ij,ij->i", Z, Z) / 2 + constant

    def _log_sums(self, queries: Floats, levels: Floats) -> Floats:
        total = np.full(len(queries), -np.inf)
        for tile in blocks(len(self.points), _TILE):
            logs = queries @ self.points[tile].T
            for j, gain in enumerate(self.log_same - self.log_other):
                logs += gain * (levels[:, j, None] == self.codes[j, tile])
            top = logs.max(axis=1)
            logs -= top[:, None]
            np.maximum(logs, -700, out=logs)  # exp is slow where it underflows
            total = np.logaddexp(total, top + np.log(np.exp(logs, out=logs).sum(axis=1)))
        return total
