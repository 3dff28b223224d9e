"""Kernel discriminant analysis: the Bayes rule on a kernel density estimate for each class."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from statdisc.core.checks import check_choice, check_number
from statdisc.core.decision import softmax
from statdisc.core.method import Method, NotedRule
from statdisc.core.sample import Sample
from statdisc.core.spreads import class_spreads, constant_caution
from statdisc.core.types import Coding, Floats, Ints
from statdisc.families.densities.kernels import KernelDensity


@dataclass(frozen=True, eq=False)
class KernelRule(NotedRule):
    """A density for each class over the `numeric` columns and the `factors`."""

    priors: Annotated[Floats, "classes"]
    numeric: Annotated[Ints, "width < columns"]
    factors: Annotated[Ints, "factored < columns"]
    multiples: Annotated[Floats, "classes"]  # by class: its bandwidths in standard deviations
    #: The share of a case that is spread over the other levels.
    smoothing: Annotated[Floats, "classes factored"]
    densities: Annotated[list[KernelDensity], "classes"]

    def proba(self, X: Floats) -> Floats:
        numbers, codes = X[:, self.numeric], X[:, self.factors]
        logs = np.column_stack([density.log_density(numbers, codes) for density in self.densities])
        with np.errstate(divide="ignore"):
            return softmax(logs + np.log(self.priors))

    def holds_rows(self) -> bool:
        return True


@dataclass(frozen=True)
class KDA(Method):
    """The settings of `statdisc.kda`."""

    title: ClassVar[str] = "Kernel discriminant analysis"
    coding: ClassVar[Coding] = "codes"

    bandwidth: float | str = "scott"

    def __post_init__(self) -> None:
        if isinstance(self.bandwidth, str):
            check_choice("bandwidth", self.bandwidth, ("scott", "silverman"))
        else:
            check_number("bandwidth", self.bandwidth, 1e-4, 1e4)

    def flexibility(self) -> tuple[float, ...]:
        # A rule's multiple depends on the data; a half is typical.
        return (-0.5 if isinstance(self.bandwidth, str) else -self.bandwidth,)

    def fit(self, sample: Sample) -> KernelRule:
        spreads = class_spreads(sample)
        coded = [j for j, column in enumerate(sample.columns) if column.levels is not None]
        seen = np.array([len(np.unique(sample.X[:, j])) for j in coded], dtype=np.intp)
        factors, levels = np.array(coded, dtype=np.intp)[seen > 1], seen[seen > 1]
        multiples = self._multiples(np.maximum(sample.counts, 1), len(spreads.columns))
        smoothing = np.outer(multiples**2 / (1 + multiples**2), 1 - 1 / levels)
        densities = []
        for r, share in enumerate(smoothing):
            rows = sample.y == r
            X, bandwidths = sample.X[rows], multiples[r] * spreads.sds[r]
            kernels = X.T[factors], np.log1p(-share), np.log(share / (levels - 1))
            numbers, w = X[:, spreads.columns], sample.w[rows]
            densities.append(KernelDensity.of(numbers, w, spreads.means[r], bandwidths, *kernels))
        varies = np.isin(np.arange(len(sample.columns)), np.r_[spreads.columns, factors])
        notes = constant_caution(sample.names, varies) + spreads.cautions(sample)
        return KernelRule(
            sample.priors, spreads.columns, factors, multiples, smoothing, densities, notes=notes
        )

    def _multiples(self, n: Floats, d: int) -> Floats:
        if not isinstance(self.bandwidth, str):
            return np.full(len(n), float(self.bandwidth))
        return (n if self.bandwidth == "scott" else n * (d + 2) / 4) ** (-1 / (d + 4))
