"""The lasso as a method: its choice of a penalty, and its rule."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Annotated, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from statdisc.base.checks import check_choice, check_number
from statdisc.base.types import Coding, Floats, Ints
from statdisc.families.lasso.path import ElasticNet, PathPoint
from statdisc.learn.decision import Scores, softmax
from statdisc.learn.inner_folds import InnerFolds, InnerLosses, log_loss
from statdisc.learn.method import LinearScores, Method, NotedRule, Rule
from statdisc.learn.sample import Sample
from statdisc.moments.spreads import constant_caution, standardize

Penalty: TypeAlias = float | Literal["auto", "1se"]

_FOLDS = 10
#: The smallest penalties take longest, so the folds stop this many penalties past the best. All
#: folds are then in memory together, which is allowed up to `_TOGETHER` cells in the sample.
_PATIENCE, _TOGETHER = 10, 5_000_000
#: From so many cells, the folds share the cores.
_THREADED = 50_000
_NOTHING = "At this penalty no term is selected, so the rule knows only the priors."
_UNSETTLED = "The coefficients did not converge. Use a larger penalty."


class Path(NamedTuple):
    """The solutions for falling penalties, of which the rule's is at the step `chosen`.

    `sizes` has the length of each column's coefficients in standard units, for the columns that
    are ever `entered`. The held-out `losses` and their standard `errors` are NaN for a given
    penalty.
    """

    penalties: Annotated[Floats, "steps"]
    explained: Annotated[Floats, "steps"]
    losses: Annotated[Floats, "steps"]
    errors: Annotated[Floats, "steps"]
    entered: Annotated[Ints, "entered < offered"]
    sizes: Annotated[Floats, "steps entered"]
    chosen: int

    @classmethod
    def of(cls, solutions: list[PathPoint], losses: Floats, errors: Floats, chosen: int) -> Path:
        entered = np.unique(np.concatenate([each.columns for each in solutions]))
        sizes = np.zeros((len(solutions), len(entered)))
        for row, each in zip(sizes, solutions, strict=True):
            row[np.searchsorted(entered, each.columns)] = np.linalg.norm(each.slopes, axis=1)
        penalties, explained = np.array([(each.penalty, each.explained) for each in solutions]).T
        return cls(penalties, explained, losses, errors, entered, sizes, chosen)


@dataclass(frozen=True, eq=False)
class LassoRule(NotedRule):
    """A logit on standardised columns.

    `selected` has their places among all `names` that the lasso was offered, and `kept` their
    places in the matrix that the rule is given, which may since have been narrowed.
    """

    names: Annotated[list[str], "offered"]
    selected: Annotated[Ints, "kept < offered"]
    kept: Annotated[Ints, "kept < columns"]
    centre: Annotated[Floats, "kept"]
    unit: Annotated[Floats, "kept"]
    intercepts: Annotated[Floats, "classes"]
    slopes: Annotated[Floats, "kept classes"]
    prior_factors: Annotated[Floats, "classes"]
    path: Path

    def proba(self, X: Floats) -> Floats:
        Z = standardize(X[:, self.kept], self.centre, self.unit)
        return softmax(Z @ self.slopes + self._constants)

    def narrowed(self) -> tuple[Ints, LassoRule]:
        return self.kept, replace(self, kept=np.arange(len(self.kept)))

    def linear_scores(self) -> LinearScores:
        slopes = self.slopes.T / self.unit
        return LinearScores(self.kept, self.centre, self.unit, self._constants, slopes)

    @property
    def _constants(self) -> Floats:
        return self.intercepts + np.log(self.prior_factors)


@dataclass(frozen=True)
class Lasso(Method):
    """The multinomial logit under a penalty that takes a column out for all classes at once."""

    penalty: Penalty = "auto"
    l1_ratio: float = 1.0

    title: ClassVar[str] = "Multinomial lasso"
    slow: ClassVar[bool] = True
    coding: ClassVar[Coding] = "indicators"
    has_discriminants: ClassVar[bool] = True
    is_linear: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if isinstance(self.penalty, str):
            check_choice("penalty, unless it is a number,", self.penalty, ["auto", "1se"])
        else:
            check_number("penalty, unless it is 'auto' or '1se',", self.penalty)
        check_number("l1_ratio", self.l1_ratio, 0, 1)

    def title_for(self, rule: Rule) -> str:
        return (
            "Lasso logistic regression" if len(getattr(rule, "intercepts", ())) == 2 else self.title
        )

    def fit(self, sample: Sample) -> LassoRule:
        net = ElasticNet(sample.X, sample.y, sample.w, self.l1_ratio)
        if not isinstance(self.penalty, str):
            return _at_penalty(net, sample, self.penalty, np.inf)
        losses, errors, _ = self._cross_validated(net, sample)
        solutions = list(net.along(net.grid()[: len(losses)]))
        losses, errors = losses[: len(solutions)], errors[: len(solutions)]
        chosen = int(losses.argmin())
        if self.penalty == "1se":
            chosen = int(np.argmax(losses <= losses[chosen] + errors[chosen]))
        net.return_to(solutions[chosen])
        solutions[chosen] = net.at(solutions[chosen].penalty)
        return _rule(net, sample, solutions[chosen], Path.of(solutions, losses, errors, chosen))

    @classmethod
    def path(cls, methods: Sequence[Self], sample: Sample, X: Floats) -> list[Scores] | None:
        if any(isinstance(method.penalty, str) for method in methods):
            return None
        scores = {}
        for ratio in {method.l1_ratio for method in methods}:
            net, last = ElasticNet(sample.X, sample.y, sample.w, ratio), np.inf
            own = {float(method.penalty) for method in methods if method.l1_ratio == ratio}
            for penalty in sorted(own, reverse=True):
                scores[penalty, ratio] = _at_penalty(net, sample, penalty, last).score(X)
                last = penalty
        return [scores[float(method.penalty), method.l1_ratio] for method in methods]

    def flexibility(self) -> tuple[float, ...]:
        if isinstance(self.penalty, str):
            return self.penalty == "auto", -self.l1_ratio
        return -self.penalty, -self.l1_ratio

    def _cross_validated(self, net: ElasticNet, sample: Sample) -> InnerLosses:
        """The held-out log loss down the grid, until it has clearly passed its minimum."""
        grid, cells = net.grid(), sample.X.size

        def posteriors(train: Sample, X: Floats) -> Iterator[Floats]:
            own = ElasticNet(train.X, train.y, train.w, self.l1_ratio)
            path = own.along(grid)
            while solutions := list(islice(path, _PATIENCE)):
                yield own.proba(solutions, X)

        folds = InnerFolds.balanced(standardize(sample.X, net.centre, net.unit), sample, _FOLDS)
        patience = _PATIENCE if cells < _TOGETHER else None
        return folds.cross_validate(
            posteriors, log_loss, len(grid), patience=patience, threads=cells > _THREADED
        )


def _at_penalty(net: ElasticNet, sample: Sample, penalty: float, last: float) -> LassoRule:
    """The rule at a given penalty, by warm starts down the grid from the `last` penalty solved."""
    grid = net.grid()
    solutions = [*net.along(grid[(grid > penalty) & (grid < last)]), net.at(penalty)]
    unknown = np.full(len(solutions), np.nan)
    path = Path.of(solutions, unknown, unknown, len(solutions) - 1)
    return _rule(net, sample, solutions[-1], path)


def _rule(net: ElasticNet, sample: Sample, found: PathPoint, path: Path) -> LassoRule:
    notes = constant_caution(sample.names, np.isfinite(net.unit))
    if not len(found.columns):
        notes.append(_NOTHING)
    if not found.converged:
        notes.append(_UNSETTLED)
    return LassoRule(
        notes=notes,
        names=sample.names,
        selected=found.columns,
        kept=found.columns,
        centre=net.centre[found.columns],
        unit=net.unit[found.columns],
        intercepts=found.intercepts,
        slopes=found.slopes,
        prior_factors=sample.priors / sample.shares,
        path=path,
    )
