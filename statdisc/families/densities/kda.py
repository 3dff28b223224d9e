"""Kernel discriminant analysis: the Bayes rule on a kernel density estimate for each class."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from statdisc.base.checks import check_choice, check_number
from statdisc.base.types import Coding, Floats, Ints
from statdisc.families.densities.kernels import KernelDensity, Summing, log_sums
from statdisc.learn.decision import Scores, softmax
from statdisc.learn.method import Method, NotedRule, Shortcut
from statdisc.learn.sample import Sample, Split
from statdisc.moments.aliasing import is_constant
from statdisc.moments.spreads import class_spreads, constant_caution

#: Leave-one-out in closed form needs this share of a class, and of its sums of squares, to be left.
_KEPT = 1e-3
#: With fewer rows, refits are quicker than loading compiled code.
_COMPILED_FROM = 500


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

    def proba(self, X: Floats, summing: Summing = log_sums) -> Floats:
        numbers, codes = X[:, self.numeric], X[:, self.factors]
        logs = np.column_stack(
            [each.log_density(numbers, codes, summing) for each in self.densities]
        )
        with np.errstate(divide="ignore"):
            return softmax(logs + np.log(self.priors))

    def holds_rows(self) -> bool:
        return True


@dataclass(frozen=True)
class KDA(Method):
    """The settings of `statdisc.kda`."""

    title: ClassVar[str] = "Kernel discriminant analysis"
    coding: ClassVar[Coding] = "codes"
    threaded_from: ClassVar[float] = 0
    shortcut_from: ClassVar[int] = 20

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
        factors, levels = _factors(sample)
        multiples = self._multiples(np.maximum(sample.counts, 1), len(spreads.columns))
        smoothing = _smoothing(multiples, levels)
        densities = []
        for r, share in enumerate(smoothing):
            rows = sample.y == r
            X, bandwidths = sample.X[rows], multiples[r] * spreads.sds[r]
            kernels = X.T[factors], *_log_kernels(share, levels)
            numbers, w = X[:, spreads.columns], sample.w[rows]
            densities.append(KernelDensity.of(numbers, w, spreads.means[r], bandwidths, *kernels))
        varies = np.zeros(len(sample.columns), dtype=bool)
        varies[spreads.columns] = varies[factors] = True
        notes = constant_caution(sample.names, varies) + spreads.cautions(sample)
        return KernelRule(
            sample.priors, spreads.columns, factors, multiples, smoothing, densities, notes=notes
        )

    def shortcut(self, sample: Sample) -> Shortcut | None:
        """The literal refit, with its kernels summed by a compiled loop."""
        if sample.n_rows < _COMPILED_FROM:
            return None
        from statdisc.families.densities import loops

        def scores(split: Split) -> Scores | None:
            train, X = sample.split(split)
            proba = self.fit(train).proba(X, loops.log_sums)
            return Scores(proba) if np.isfinite(proba).all() else None

        return scores

    def leave_one_out(self, sample: Sample) -> Scores | None:
        """Only a row's own class changes without it: in its size, and so in its bandwidths."""
        rule, (numeric, means, sds, borrowed) = self.fit(sample), class_spreads(sample)
        numbers, codes = sample.X[:, numeric], sample.X[:, rule.factors]
        if borrowed.any() or is_constant(_KEPT * sds, np.abs(numbers).max(axis=0)).any():
            return None
        y, w, levels = sample.y, sample.w, _factors(sample)[1]
        cases = sample.counts[y]
        others = np.maximum(cases - w, 1 + _KEPT)
        squares = ((numbers - means[y]) / sds[y]) ** 2
        kept = 1 - (w * cases / others / np.maximum(cases - 1, _KEPT))[:, None] * squares
        # A row is refitted literally if it is nearly all of a class, a column's spread or a level.
        literal = (others <= np.maximum(1 + _KEPT, _KEPT * cases)) | (kept <= _KEPT).any(axis=1)
        for column in codes.T.astype(np.intp):
            literal |= np.bincount(column)[column] == 1
        gain = np.maximum(cases - 1, _KEPT) / (others - 1)
        multiples = self._multiples(others, len(numeric))
        bandwidths = multiples[:, None] * sds[y] * np.sqrt(np.maximum(kept, _KEPT) * gain[:, None])
        kernels = bandwidths, *_log_kernels(_smoothing(multiples, levels), levels)

        logs = np.empty((len(y), len(sample.classes)))
        with np.errstate(divide="ignore", invalid="ignore"):
            for r, density in enumerate(rule.densities):
                own = y == r
                logs[~own, r] = density.log_density(numbers[~own], codes[~own])
                logs[own, r] = density.left_out(w[own], *(each[own] for each in kernels))
            if sample.given_priors is None:
                logs[np.arange(len(y)), y] += np.log(others / cases)
            logs[literal] = np.nan
            return Scores(softmax(logs + np.log(sample.priors)))

    def _multiples(self, n: Floats, d: int) -> Floats:
        if not isinstance(self.bandwidth, str):
            return np.full(len(n), float(self.bandwidth))
        return (n if self.bandwidth == "scott" else n * (d + 2) / 4) ** (-1 / (d + 4))


def _factors(sample: Sample) -> tuple[Ints, Ints]:
    """The factors that vary, and the number of levels that each has in the sample."""
    coded = np.flatnonzero([column.levels is not None for column in sample.columns])
    codes = sample.X.T[coded].astype(np.intp)
    seen = np.array([np.count_nonzero(np.bincount(each)) for each in codes], dtype=np.intp)
    return coded[seen > 1], seen[seen > 1]


def _smoothing(multiples: Floats, levels: Ints) -> Floats:
    """For each multiple and factor, the share of a case that is spread over the other levels."""
    return np.outer(multiples**2 / (1 + multiples**2), 1 - 1 / levels)


def _log_kernels(smoothing: Floats, levels: Ints) -> tuple[Floats, Floats]:
    """The log of each factor's kernel at a row's own level, and at any other."""
    return np.log1p(-smoothing), np.log(smoothing / (levels - 1))
