"""Choosing a cut-off on held-out probabilities, as a method, so that resampling repeats it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from statdisc.assess.abstention import independent_cases
from statdisc.assess.auc import roc_points
from statdisc.assess.estimates import Estimate
from statdisc.assess.how import as_scheme
from statdisc.assess.plan import for_rows
from statdisc.assess.tally import Predictions
from statdisc.base.checks import check_number
from statdisc.base.errors import AllRowsNeeded, StatdiscError, count, listing, quote
from statdisc.base.types import Floats, Labels
from statdisc.calls.arguments import read_positive
from statdisc.learn.decision import Cut, Decision, Scores, log_odds
from statdisc.learn.method import Method, Shortcut
from statdisc.learn.sample import Sample, UserRows
from statdisc.learn.sums import Summand
from statdisc.pipeline.pipeline import Pipeline
from statdisc.pipeline.records import Cutoff
from statdisc.pipeline.wrappers import Wrapper
from statdisc.search.on_cohort import held_out

_TARGETS = ("at", "sensitivity", "specificity")


@dataclass(frozen=True)
class CutoffSearch(Wrapper):
    """The settings of `statdisc.cutoff`."""

    positive: Hashable
    at: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    how: Any = "cv"

    def __post_init__(self) -> None:
        as_scheme(self.how)
        _check_targets(self.at, self.sensitivity, self.specificity)

    @classmethod
    def like(cls, found: Cutoff, method: Method, classes: Labels) -> Self:
        """The search that would make this cut-off again, around another method."""
        return cls(method, classes[found.cut.positive], *map(found.target.get, _TARGETS))

    @property
    def target(self) -> dict[str, float]:
        """The one of ``at``, ``sensitivity`` and ``specificity`` that was given, if any."""
        return {k: float(getattr(self, k)) for k in _TARGETS if getattr(self, k) is not None}

    def first_sums(self) -> Summand:
        if self.at is None:
            raise AllRowsNeeded(
                "Choosing a cut-off", "Read one off diagnostics().roc, and give it as at=."
            )
        return self.method.first_sums()

    def for_rows(self, rows: UserRows) -> Self:
        positive = rows.sample.classes[read_positive(self.positive, rows.sample.classes)]
        if self.at is not None:
            return replace(self, positive=positive)
        return replace(self, positive=positive, how=for_rows(as_scheme(self.how), rows))

    def with_settings(self, **changes: Any) -> Self:
        """A new target takes the place of the old one."""
        cleared = dict.fromkeys(_TARGETS) if changes.keys() & _TARGETS else {}
        return super().with_settings(**cleared | changes)

    def fit(self, sample: Sample) -> Pipeline[Any]:
        found = self._choose(sample)
        return Pipeline.learn(self.method, sample).noting(*found)

    def _choose(self, sample: Sample) -> tuple[Cutoff, list[str]]:
        """The cut-off, and what the user is to be warned of."""
        if self.positive not in sample.classes:
            raise StatdiscError(f"There is no case of {quote(self.positive)} to learn from.")
        code = sample.classes.index(self.positive)
        if self.at is not None:
            return Cutoff("given", Cut(code, float(self.at)), self.target), []
        estimate, own = held_out(self, self.how, sample)
        held = estimate.tally.singly()
        if (held.y == code).all() or not (held.y == code).any():
            raise StatdiscError("A cut-off needs held-out cases on both of its sides.")
        if self.sensitivity is None and self.specificity is None:
            point, aim = _best_point(held, code, sample)
        else:
            point, aim = self._point_on_target(estimate, held, own.singly(), code, sample)
        cautions = [*estimate.cautions, *self._cautions(sample, code, *point[1:])]
        cut = Cut.at_log_odds(code, point[0])
        return Cutoff(f"for {aim}, by {estimate.name}", cut, self.target), cautions

    def _point_on_target(
        self, estimate: Estimate, held: Predictions, own: Predictions, code: int, sample: Sample
    ) -> tuple[Floats, str]:
        """The strictest point that meets the target on new cases, and on the rule's `own` rows.

        Cases that the rule cannot tell apart differ a little from one refit to the next. So a
        threshold among them would take some when they are held out, but none in use.
        """
        sensitive = self.sensitivity is not None
        target = (self.sensitivity if sensitive else self.specificity) or 0.0
        column, order = (1, 1) if sensitive else (2, -1)
        held_roc, own_roc = (_roc(cases, code, sample.priors)[::order] for cases in (held, own))

        def first_with(share: float, points: Floats) -> Floats:
            return points[np.argmax(points[:, column] >= share - 1e-12)]

        side = held.w * ((held.y == code) == sensitive)
        missed = (log_odds(held.proba, code) >= first_with(target, held_roc)[0]) != sensitive
        worth = independent_cases(estimate, held, side, missed)
        point = first_with(min(target * (1 + 1 / worth), 1), held_roc)
        point[0] = order * min(order * point[0], order * first_with(target, own_roc)[0])
        return point, f"{'sensitivity' if sensitive else 'specificity'} {target:g}"

    def shortcut(self, sample: Sample) -> Shortcut | None:
        if self.at is None or (inner := self.method.shortcut(sample)) is None:
            return None
        decision = Decision(sample.costs, self._choose(sample)[0].cut)
        return lambda split: (scores := inner(split)) and decision.marked(scores)

    def leave_one_out(self, sample: Sample) -> Scores | None:
        scores = None if self.at is None else self.method.leave_one_out(sample)
        return scores and Decision(sample.costs, self._choose(sample)[0].cut).marked(scores)

    def _cautions(self, sample: Sample, code: int, hits: float, rejections: float) -> list[str]:
        if hits + rejections < 1 + 1e-12:
            return [
                f"On the held-out cases this cut-off is no better than chance: its sensitivity is "
                f"{hits:.3f} and its specificity {rejections:.3f}. The probabilities may be too "
                "coarse for the target, or the rule too weak."
            ]
        own = sample.counts[code]
        sides = (self.sensitivity, own), (self.specificity, sample.counts.sum() - own)
        return [
            f"With {count(cases, 'case')} on that side, a cut-off can be expected to reach only "
            f"{cases / (cases + 1):.3f} on new cases, and not {target:g}."
            for target, cases in sides
            if target is not None and 1 > target > cases / (cases + 1)
        ]


def _roc(cases: Predictions, code: int, priors: Floats) -> Floats:
    """Rows of a threshold on the log odds, its sensitivity and its specificity."""
    w = cases.w * priors[cases.y] / np.bincount(cases.y, cases.w)[cases.y]
    return np.column_stack(roc_points(cases.y == code, log_odds(cases.proba, code), w))


def _best_point(held: Predictions, code: int, sample: Sample) -> tuple[Floats, str]:
    """The point of the greatest Youden's index or, if there are costs, of the least cost."""
    costly = sample.costs is not None
    points = _roc(held, code, sample.altered_priors)
    weight = sample.altered_priors[code] if costly else 0.5
    merit = points[:, 1:] @ [weight, 1 - weight]
    best = points[np.argmax(merit >= merit.max() - 1e-12)]
    return best, "the least cost" if costly else "Youden's index"


def _check_targets(*values: float | None) -> None:
    given = {name: x for name, x in zip(_TARGETS, values, strict=True) if x is not None}
    if len(given) > 1:
        raise StatdiscError(f"A cut-off can meet only one of {listing(given)}. Give just one.")
    for name, value in given.items():
        check_number(name, value, 0, 1)
