"""Support vector machines: one for each pair of classes, calibrated by Platt's method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from operator import call
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np

from statdisc.base.checks import (
    check_choice,
    check_flag,
    check_for_fit,
    check_integer,
    check_number,
)
from statdisc.base.threads import blocks, map_products, single_threaded_blas
from statdisc.base.types import Coding, Floats, Ints
from statdisc.families.svm.calibration import calibrate_pairs, couple
from statdisc.families.svm.cancelling import accurate_product
from statdisc.families.svm.solver import ROUGH, DualSolution, solve, solve_linear
from statdisc.families.svm.solver_choice import steps_worth_trying
from statdisc.learn.copies import distinct_rows
from statdisc.learn.decision import reweight
from statdisc.learn.inner_folds import InnerFold, InnerFolds
from statdisc.learn.method import Method, NotedRule, drop_absent_classes
from statdisc.learn.sample import Sample, renumbered
from statdisc.moments.spreads import column_spreads, constant_caution, standardize

#: scikit-learn's name of each kernel, by its own and by R's.
KERNELS = {
    "linear": "linear",
    "rbf": "rbf",
    "radial": "rbf",
    "poly": "poly",
    "polynomial": "poly",
    "sigmoid": "sigmoid",
}
_TOLERANCE = 1e-6
_FOLDS = 5
_CELLS = 1 << 19
#: If every row weighs more than this, `C` is lowered. The losses then outweigh the margin anyway,
#: and larger ones would only hamper the solver.
_HEAVIEST = 1e8


class Kernel(NamedTuple):
    """A kernel, as scikit-learn's keywords."""

    kernel: str
    gamma: float
    degree: int
    coef0: float

    def between(self, A: Floats, B: Floats) -> Floats:
        """Its value for each row of `A` and each row of `B`."""
        products = A @ B.T
        if self.kernel == "linear":
            return products
        if self.kernel == "rbf":
            squares = (A * A).sum(axis=1)[:, None] + (B * B).sum(axis=1) - 2 * products
            return np.exp(-self.gamma * np.maximum(squares, 0))
        inner = self.gamma * products + self.coef0
        if self.kernel == "sigmoid":
            return np.tanh(inner)
        largest = 1e200 ** (1 / self.degree)
        return np.clip(inner, -largest, largest) ** self.degree


@dataclass(frozen=True, eq=False)
class Machines:
    """A machine for each pair of classes; its value is positive on the side of the first."""

    kernel: Kernel
    #: The support vectors of each class, and then their coefficients against each class.
    vectors: Annotated[list[Annotated[Floats, "vectors columns"]], "classes"]
    duals: Annotated[list[Annotated[Floats, "vectors classes"]], "classes"]
    intercepts: Annotated[Floats, "classes classes"]
    converged: bool

    @classmethod
    def of(cls, kernel: Kernel, Z: Floats, y: Ints, found: DualSolution) -> Self:
        """The machines of a solution for the rows `Z`, of which they keep the support vectors."""
        g, support = found.duals.shape[1], found.duals.any(axis=1)
        members = [np.flatnonzero(support & (y == r)) for r in range(g)]
        vectors, duals = [Z[rows] for rows in members], [found.duals[rows] for rows in members]
        intercepts = np.zeros((g, g))
        intercepts[np.triu_indices(g, 1)] = found.intercepts
        return cls(kernel, vectors, duals, intercepts - intercepts.T, found.converged)

    @cached_property
    def slopes(self) -> Floats:
        """For the linear kernel, each pair's slopes: classes by classes by columns."""
        g, vectors, duals = len(self.vectors), self.vectors, self.duals
        slopes = np.zeros((g, g, vectors[0].shape[1]))
        for a, b in combinations(range(g), 2):
            pulls = np.concatenate([duals[a][:, b], -duals[b][:, a]])
            slopes[a, b] = accurate_product(pulls, np.concatenate([vectors[a], vectors[b]]))
        return slopes - slopes.transpose(1, 0, 2)

    @cached_property
    def _by_slopes(self) -> bool:
        """Whether the slopes give the decision values sooner than the support vectors do."""
        return self.kernel.kernel == "linear" and sum(map(len, self.vectors)) > self.intercepts.size

    def values(self, Z: Floats) -> Floats:
        """Decision values, rows by classes by classes."""
        if self._by_slopes:
            return np.tensordot(Z, self.slopes, (1, 2)) + self.intercepts
        pairs = zip(self.vectors, self.duals, strict=True)
        pull = np.stack([self.kernel.between(Z, vectors) @ duals for vectors, duals in pairs], 1)
        return pull - pull.transpose(0, 2, 1) + self.intercepts

    def margins(self, Z: Floats, y: Ints) -> Floats:
        """The decision value of each row's own class against each class."""
        return self.reduced(Z, lambda values, rows: values[np.arange(len(values)), y[rows]])

    def reduced(self, Z: Floats, reduce: Callable[[Floats, slice], Floats]) -> Floats:
        """``reduce(values, rows)`` for a block of rows at a time, stacked."""
        width = max(self.intercepts.size, 0 if self._by_slopes else max(map(len, self.vectors)))
        parts = blocks(max(1, len(Z)), 1 + _CELLS // width)
        return np.concatenate([reduce(self.values(Z[rows]), rows) for rows in parts])


@dataclass(frozen=True, eq=False)
class SVMRule(NotedRule):
    """Machines on ``(X - centre) / unit``. A pair's log odds are ``slopes * value + offsets``."""

    centre: Annotated[Floats, "columns"]
    unit: Annotated[Floats, "columns"]
    machines: Machines
    slopes: Annotated[Floats, "classes classes"]
    offsets: Annotated[Floats, "classes classes"]
    prior_factors: Annotated[Floats, "classes"]

    def proba(self, X: Floats) -> Floats:
        Z = standardize(X, self.centre, self.unit)
        proba = self.machines.reduced(Z, lambda v, _: couple(self.slopes * v + self.offsets))
        return reweight(proba, self.prior_factors)

    def holds_rows(self) -> bool:
        return True

    def pair_values(self, X: Floats) -> Floats:
        """Decision values, rows by pairs of classes."""
        a, b = np.triu_indices(len(self.slopes), 1)
        Z = standardize(X, self.centre, self.unit)
        return self.machines.reduced(Z, lambda values, _: values[:, a, b])

    def linear_form(self, columns: int) -> tuple[Floats, Floats] | None:
        """A row for each pair. As in ``SVC``, a single one is positive for the second class."""
        if self.machines.kernel.kernel != "linear":
            return None
        planes = self.hyperplanes() * (-1 if len(self.slopes) == 2 else 1)
        return planes[0], planes[1:].T

    def hyperplanes(self) -> Floats:
        """For the linear kernel: each pair's intercept and slopes, in the data's units."""
        machines, (a, b) = self.machines, np.triu_indices(len(self.slopes), 1)
        slopes, reach = machines.slopes[a, b], np.abs(np.vstack(machines.vectors)).max(0, initial=0)
        # A column that is constant in a pair of classes pulls both ways alike, up to rounding.
        pull = np.array([duals.sum(axis=0) for duals in machines.duals])[a, b, None] * reach
        cancels = (np.abs(slopes) <= 1e-12 * pull) & (np.abs(slopes) * reach < _TOLERANCE)
        slopes = np.where(cancels, 0, slopes) / self.unit
        return np.vstack([machines.intercepts[a, b] - slopes @ self.centre, slopes.T])


@dataclass(frozen=True)
class SVM(Method):
    """The settings of `statdisc.svm`."""

    title: ClassVar[str] = "Support vector machine"
    slow: ClassVar[bool] = True
    coding: ClassVar[Coding] = "indicators"
    has_discriminants: ClassVar[bool] = True

    kernel: str = "linear"
    C: float = 1.0
    scale: bool = True
    gamma: float | None = None
    degree: int = 3
    coef0: float = 0.0

    def __post_init__(self) -> None:
        check_choice("kernel", self.kernel, KERNELS)
        check_number("C", self.C, strict=True)
        check_flag("scale", self.scale)
        if self.gamma is not None:
            check_number("gamma", self.gamma, strict=True)
        check_integer("degree", self.degree, 1, 20)
        check_number("coef0", self.coef0, -1e6, 1e6)

    @property
    def is_linear(self) -> bool:  # type: ignore[override]
        return self.kernel == "linear"

    def flexibility(self) -> tuple[float, ...]:
        degree = {"linear": 1, "poly": self.degree}.get(KERNELS[self.kernel], np.inf)
        return (degree, self.gamma or 0, self.C)

    def fit(self, sample: Sample) -> SVMRule:
        check_for_fit("svm", len(sample.y), len(sample.classes))
        centre, unit, kernel = self._space(sample.X, sample.w)
        folds = InnerFolds.balanced(standardize(sample.X, centre, unit), sample, _FOLDS)
        Z, y, w = _merged(folds.sample.X, folds.sample.y, folds.sample.w)
        linear, C = kernel.kernel == "linear", float(self.C) / max(w.min() / _HEAVIEST, 1)
        balancing, classes = sample.balancing_weights, len(sample.classes)
        with single_threaded_blas():
            steps = steps_worth_trying(Z, y) if linear else 0

        def train(kernel: Kernel, Z: Floats, y: Ints, w: Floats, *, thin: bool) -> Machines:
            y, w = renumbered(y), w if balancing is None else w * balancing[y]
            if linear:
                found = solve_linear(Z, y, w, steps, C=C, tol=_TOLERANCE, thin=thin)
            else:
                found = solve(Z, y, w, C=C, tol=_TOLERANCE, **kernel._asdict())
            return Machines.of(kernel, Z, y, found)

        def held_out(number: int) -> Floats:
            """`Machines.margins` of a fold's test rows; NaN for a class that it cannot learn."""
            fold, own = folds.fold(number), kernel
            if not fold.X.size:
                return np.zeros((len(fold.y), classes))
            if sample.relearn:
                fold, own = self._standardised(fold)
            part, values = fold.train, np.full((len(fold.y), classes), np.nan)
            if len(present := np.flatnonzero(part.counts)) > 1:
                machines = train(own, part.X, part.y, part.w, thin=False)
                rows = np.isin(fold.y, present)
                codes = np.searchsorted(present, fold.y[rows])
                values[np.ix_(rows, present)] = machines.margins(fold.X[rows], codes)
            return values

        tasks: list[Callable[[], Any]] = [partial(train, kernel, Z, y, w, thin=True)]
        tasks += [partial(held_out, number) for number in range(len(folds))]
        if _threads_pay(kernel, Z, classes):
            machines, *by_fold = map_products(call, tasks)
        else:
            with single_threaded_blas():
                machines, *by_fold = map(call, tasks)
        rows, weights = map(np.concatenate, zip(*folds.tested, strict=True))
        values, truth = np.concatenate(by_fold), folds.sample.y[rows]
        if (unknown := np.isnan(values)).any():  # as for a class of one case
            values[unknown] = machines.margins(folds.sample.X[rows], truth)[unknown]
        slopes, offsets = calibrate_pairs(values, truth, weights)
        notes = constant_caution(sample.names, np.isfinite(unit))
        if not machines.converged:
            notes.append("The solver stopped before it converged. Use scale=True or a smaller C.")
        factors = sample.priors / sample.shares
        return SVMRule(centre, unit, machines, slopes, offsets, factors, notes=notes)

    def decision_values(self, sample: Sample, X: Floats) -> Floats:
        """Scores that rank the rows of `X` for each class, from one fit and no calibration.

        A score is the number of pairs that the class wins, and a fraction that grows with
        the sum of its decision values. A class that `sample` lacks scores -1.
        """
        scores = np.full((len(X), len(sample.classes)), -1.0)
        sample, present = drop_absent_classes(sample)
        if len(present) == 1 or not sample.columns:
            scores[:, present] = 0
            return scores
        centre, unit, kernel = self._space(sample.X, sample.w)
        Z, y, w = _merged(standardize(sample.X, centre, unit), sample.y, sample.w)
        found = solve(Z, y, w, C=float(self.C), tol=ROUGH, **kernel._asdict())
        machines = Machines.of(kernel, Z, y, found)

        def rank(values: Floats, _: slice) -> Floats:
            total = values.sum(axis=2)
            return (values > 0).sum(axis=2) + total / (3 * (np.abs(total) + 1))

        scores[:, present] = machines.reduced(standardize(X, centre, unit), rank)
        return scores

    def _space(self, X: Floats, w: Floats) -> tuple[Floats, Floats, Kernel]:
        """Each column's centre and unit, which is infinite if it is constant, and the kernel."""
        name = KERNELS[self.kernel]
        centre, sd = column_spreads(X, w)
        if not self.scale and name in ("poly", "sigmoid"):  # the others ignore the origin
            centre = np.zeros_like(centre)
        unit = np.where(sd > 0, sd if self.scale else 1.0, np.inf)
        gamma = self.gamma or 1 / max(1, int(np.count_nonzero(sd)))
        return centre, unit, Kernel(name, float(gamma), int(self.degree), float(self.coef0))

    def _standardised(self, fold: InnerFold) -> tuple[InnerFold, Kernel]:
        """A fold whose columns were learned again, standardised, and the kernel for them.

        As in any other fold, the units come from all rows, and equal learning rows are merged.
        """
        train = fold.train
        centre, unit, kernel = self._space(np.r_[train.X, fold.X], np.r_[train.w, fold.w])
        Z, y, w = _merged(standardize(train.X, centre, unit), train.y, train.w)
        train = replace(train, X=Z, y=y, weights=w)
        return fold._replace(train=train, X=standardize(fold.X, centre, unit)), kernel


def _merged(Z: Floats, y: Ints, w: Floats) -> tuple[Floats, Ints, Floats]:
    """Each set of equal rows as one row, with their total weight."""
    first, row = distinct_rows(Z, y)
    return (Z, y, w) if len(first) == len(y) else (Z[first], y[first], np.bincount(row, w))


def _threads_pay(kernel: Kernel, Z: Floats, classes: int) -> bool:
    """libsvm releases the GIL, but the interior-point method only inside its larger products."""
    rows, columns = Z.shape
    return rows > 300 and (kernel.kernel != "linear" or rows / classes * (columns + 20) > 100_000)
