"""Naive Bayes: class densities that are products over the columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from statdisc.base.checks import check_choice, check_number
from statdisc.base.errors import AllRowsNeeded
from statdisc.base.threads import blocks
from statdisc.base.types import Bools, Coding, Floats, Ints
from statdisc.families.densities.kernels import KernelDensity
from statdisc.learn.calculation import Apply, Calculation, Expr, IsMissing
from statdisc.learn.decision import softmax
from statdisc.learn.method import Method, NotedRule
from statdisc.learn.sample import Column, Sample
from statdisc.learn.sums import Summand
from statdisc.moments.aliasing import is_constant
from statdisc.moments.column_sums import ColumnSums, column_sums_with_tables
from statdisc.moments.spreads import ClassSpreads, constant_caution, standardize

#: Stands for ``laplace=0``, so that a row that every class rules out still has a posterior.
_VANISHING = 1e-100
_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class NaiveBayesRule(NotedRule):
    """The parts of each class density."""

    priors: Annotated[Floats, "classes"]
    spreads: ClassSpreads
    #: By class and numeric column; None for normal densities.
    kernels: Annotated[list[Annotated[list[KernelDensity], "numeric"]], "classes"] | None
    factors: Annotated[Ints, "factors < columns"]  # the columns that are factors
    #: Each factor's first row in `log_tables`, and then the number of its last row.
    starts: Annotated[Ints, "factors+1"]
    #: Log probabilities, levels by classes. Levels that were not seen hold 0, and so does the last
    #: row, which stands for a missing value.
    log_tables: Annotated[Floats, "levels+1 classes"]
    seen: Annotated[Bools, "levels"]  # by level: whether any case has it

    def proba(self, X: Floats) -> Floats:
        numbers = X[:, self.spreads.columns]
        logs = self._normal(numbers) if self.kernels is None else self._kernel(numbers)
        cells = np.nan_to_num(X[:, self.factors] + self.starts[:-1], nan=self.starts[-1])
        for rows in cells.astype(np.intp).T:
            logs += self.log_tables[rows]
        with np.errstate(divide="ignore"):
            return softmax(logs + np.log(self.priors))

    def written_out(self, work: Calculation, columns: Sequence[Expr]) -> list[Expr] | None:
        """Each column adds its log density to a class's score, and a missing one adds nothing."""
        if self.holds_rows():
            return None
        numeric, means, sds, _ = self.spreads
        scores = []
        for r, label in enumerate(work.classes):
            logs = {}
            for j, mean, sd in zip(numeric, means[r], sds[r].tolist(), strict=True):
                x = work.named(columns[j])
                z = Apply("/", (work.sum([(1, x), (-mean, 1.0)]), sd))
                log = work.sum([(-np.log(sd), 1.0), (-0.5, Apply("**", (z, 2.0)))])
                logs[x] = work.case([(IsMissing(x), 0.0)], log)
            for j, start, end in zip(self.factors, self.starts, self.starts[1:], strict=False):
                table = {float(code): v for code, v in enumerate(self.log_tables[start:end, r])}
                logs[work.named(columns[j])] = work.lookup(columns[j], table, 0.0)
            parts = [work.let(f"{x.name} in {label}", log) for x, log in logs.items()]
            scores.append(
                work.linear(f"score {label}", np.log(self.priors[r]), [1] * len(parts), parts)
            )
        return work.softmax(scores)

    def holds_rows(self) -> bool:
        return any(self.kernels or ())

    def verify(self, columns: Sequence[Column]) -> None:
        sizes = np.cumsum([0, *(len(columns[j].levels or ()) for j in self.factors)])
        if (self.starts != sizes).any() or sizes[-1] != len(self.seen):
            raise ValueError("the tables do not fit the factors' levels")

    def _normal(self, X: Floats) -> Floats:
        _, means, sds, _ = self.spreads
        logs = np.empty((len(X), len(means)))
        for rows in blocks(len(X), 1 + _CELLS // max(1, means.size)):
            missing = np.isnan(X[rows, None])
            Z = standardize(X[rows, None], means, sds, 1e151)  # the widest class wins far out
            if missing.any():
                np.copyto(Z, 0, where=missing)
            logs[rows] = -np.einsum("irj,irj->ir", Z, Z) / 2
        return logs - ~np.isnan(X) @ np.log(sds / sds.max(axis=0)).T

    def _kernel(self, X: Floats) -> Floats:
        logs = np.zeros((len(X), len(self.priors)))
        for j, column in enumerate(X.T):
            seen = ~np.isnan(column)
            values, inverse = np.unique(column[seen], return_inverse=True)
            for r, kernels in enumerate(self.kernels or ()):
                logs[seen, r] += kernels[j].log_density(values[:, None])[inverse]
        return logs


@dataclass(frozen=True)
class NaiveBayes(Method):
    """The settings of `statdisc.naive_bayes`."""

    title: ClassVar[str] = "Naive Bayes"
    coding: ClassVar[Coding] = "codes"
    takes_missing: ClassVar[bool] = True

    laplace: float = 1
    density: str = "normal"

    def __post_init__(self) -> None:
        check_number("laplace", self.laplace)
        check_choice("density", self.density, ("normal", "kernel"))

    def flexibility(self) -> tuple[float, ...]:
        return (self.density == "kernel", -self.laplace)

    def first_sums(self) -> Summand:
        if self.density == "kernel":
            raise AllRowsNeeded("density='kernel'")
        return column_sums_with_tables

    def fit(self, sample: Sample) -> NaiveBayesRule:
        sample = sample.as_observed()  # it needs no filled value, and its tables must have none
        sums = sample.first_total(column_sums_with_tables)
        spreads = ClassSpreads.of(sums)
        kernels = _kernels(sample, spreads) if self.density == "kernel" else None
        factors = np.flatnonzero([column.levels is not None for column in sample.columns])
        starts, log_tables, seen = self._tables(sums)
        varies = np.zeros(len(sample.columns), dtype=bool)
        varies[spreads.columns] = True
        varies[factors] = np.diff(np.r_[0, np.cumsum(seen)][starts]) > 1
        notes = constant_caution(sample.names, varies) + spreads.cautions(sample)
        tables = factors, starts, log_tables, seen
        return NaiveBayesRule(sample.priors, spreads, kernels, *tables, notes=notes)

    def _tables(self, sums: ColumnSums) -> tuple[Ints, Floats, Bools]:
        """`starts`, `log_tables` and `seen` of the rule."""
        g, tables = len(sums.n), [table for table in sums.tables if table is not None]
        sizes = np.array([len(table) for table in tables], dtype=np.intp)
        starts = np.r_[0, np.cumsum(sizes)]
        counts = np.vstack([*tables, np.zeros(g)])

        seen = np.any(counts[:-1] > 0, axis=1)
        owner = np.repeat(np.arange(len(tables)), sizes)[seen]
        smoothed = counts[:-1][seen] + max(self.laplace, _VANISHING)
        totals = np.zeros((len(tables), g))
        np.add.at(totals, owner, smoothed)
        log_tables = np.zeros(counts.shape)
        log_tables[:-1][seen] = np.log(smoothed / totals[owner])
        return starts, log_tables, seen


def _kernels(sample: Sample, spreads: ClassSpreads) -> list[list[KernelDensity]]:
    kernels = []
    for r, (means, sds) in enumerate(zip(spreads.means, spreads.sds, strict=True)):
        rows = sample.y == r
        columns, w = sample.X[rows].T[spreads.columns], sample.w[rows]
        parts = zip(columns, means, sds, strict=True)
        kernels.append([_kernel_density(x, w, mean, sd) for x, mean, sd in parts])
    return kernels


def _kernel_density(x: Floats, w: Floats, mean: float, sd: float) -> KernelDensity:
    """The estimate with R's default bandwidth, ``bw.nrd0``; a normal curve if `x` is all NaN."""
    seen = ~np.isnan(x)
    if not seen.any():
        return KernelDensity.normal(mean, sd)
    values, inverse = np.unique(x[seen], return_inverse=True)
    counts = np.bincount(inverse, w[seen])
    lower, median, upper = _quartiles(values, counts)
    spread = sd if is_constant(upper - lower, median) else min(sd, (upper - lower) / 1.34)
    bandwidth = 0.9 * spread * max(counts.sum(), 1) ** -0.2
    return KernelDensity.of(values[:, None], counts, np.array([median]), np.array([bandwidth]))


def _quartiles(values: Floats, counts: Floats) -> Floats:
    """R's default quartiles of sorted `values`, each repeated `counts` times."""
    ends = np.cumsum(counts)
    width = min(1, ends[-1] / 2)
    start = (ends[-1] - width) * np.array([[0.25], [0.5], [0.75]])
    # Interpolating between two cases is averaging over a window one case wide.
    overlap = np.diff(np.clip(np.r_[0, ends] - start, 0, width), axis=1)
    return overlap @ values / overlap.sum(axis=1)
