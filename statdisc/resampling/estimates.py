"""Error estimates, each a blend of tallies, with the size that its interval rests on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from statdisc.core.errors import StatdiscError
from statdisc.core.folds import hold_out
from statdisc.core.method import Method, Scores
from statdisc.core.sample import Sample, Split
from statdisc.core.types import Floats, Ints
from statdisc.resampling.intervals import cases_tested, group_effect, overlap_effect
from statdisc.resampling.nested import NestedErrors
from statdisc.resampling.refits import Effort, Outcome, closed_form, run_plan
from statdisc.resampling.schemes import LOO, Bootstrap, NestedCV, Plan, Scheme, Subsample
from statdisc.resampling.tally import NoInformation, Tally, Truth

Blend: TypeAlias = Sequence[tuple[float, Tally | NoInformation]]

TRUE_ERROR = "the true error of this fitted rule"
_APPARENT = "the apparent error in samples like this one, not for the true error"


class TooManyRefits(StatdiscError):
    """Leave-one-out would pass the number of refits allowed."""


class RefitsFailed(StatdiscError):
    """Most refits failed, so there is no estimate."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """One estimate of a rule's error.

    Attributes
    ----------
    target : str
        What its interval is for.
    blend : sequence of (float, tally)
        Every figure is this weighted sum; the weights add up to 1.
    tally : Tally
        The predictions to show, case by case.
    rows : ndarray
        The sample's row for each case.
    size : float
        The number of independent cases that it is worth.
    split_rates : ndarray
        The held-out error of each split, NaN where the refit failed.
    test_ratio : float
        Rows tested per row learned from, in an average split.
    """

    name: str
    target: str
    blend: Blend
    tally: Tally
    rows: Ints
    size: float
    refits: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    split_rates: Floats = field(default_factory=lambda: np.empty(0))
    test_ratio: float = 0.0

    def figure(self, name: str, high: float = 1.0) -> float:
        """The blend's ``rate``, ``auc``, ``brier`` or ``log_loss``, held within its range."""
        total = sum(weight * getattr(part, name) for weight, part in self.blend if weight)
        return float(np.clip(total, 0.0, high))

    @property
    def confusion(self) -> Floats:
        """Cases by truth and decision, averaged over repeats."""
        shares = np.maximum(sum(weight * part.confusion for weight, part in self.blend), 0)
        cases = self.tally.truth.w @ (self.tally.times > 0)
        return shares * cases / shares.sum()


def truth_of(sample: Sample) -> Truth:
    """A sample's cases, as predictions are judged on them."""
    return Truth(sample.y, sample.w, len(sample.classes), sample.costs)


def direct_estimate(truth: Truth, scores: Scores, *, apparent: bool) -> Estimate:
    """The fitted rule on its own rows or on test data."""
    tally = Tally.of(truth, scores)
    name, target = ("Apparent", _APPARENT) if apparent else ("Test data", TRUE_ERROR)
    size = cases_tested(tally, counted=not (truth.w % 1).any())
    return Estimate(name, target, [(1, tally)], tally, np.arange(len(truth.y)), size)


@dataclass(frozen=True, eq=False)
class Resampler:
    """Estimates the error of `method` on `sample`, where the full fit scored `apparent`."""

    method: Method
    sample: Sample
    apparent: Tally
    effort: Effort

    def estimate(self, scheme: Scheme, most_refits: float = np.inf) -> Estimate:
        """Run the scheme. For the out-of-bag family this is the plain out-of-bag error."""
        cases, rows = self.sample.as_cases()
        run = _Run(self, cases, rows, scheme._plan(cases))
        if isinstance(scheme, LOO):
            return run.leave_one_out(most_refits)
        if isinstance(scheme, NestedCV):
            return run.nested(scheme.folds)
        if isinstance(scheme, Bootstrap):
            return run.optimism() if scheme.estimator == "optimism" else run.out_of_bag()
        if isinstance(scheme, Subsample):
            return run.pooled(
                f"the mean error of rules learned from {scheme.train:.0%} of the rows"
            )
        return run.pooled(TRUE_ERROR)


def point_632(out_of_bag: Estimate, apparent: Tally, estimator: str) -> Estimate:
    """The .632 or .632+ estimate, as a blend of apparent, out-of-bag and no-information error."""
    held, chance = out_of_bag.tally, NoInformation(apparent)
    capped = min(held.rate, chance.rate)
    overfit = 0.0
    if estimator == ".632+" and capped > apparent.rate:
        overfit = (capped - apparent.rate) / (chance.rate - apparent.rate)
    extra = 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
    cap = held if held.rate <= chance.rate else chance
    blend = [(0.368 - extra, apparent), (0.632, held), (extra, cap)]
    return replace(out_of_bag, name=f"Bootstrap {estimator}", target=TRUE_ERROR, blend=blend)


def check_failures(name: str, failures: Counter[str], refits: int) -> None:
    """Refuse to go on if most refits failed."""
    if 2 * failures.total() > refits:
        raise RefitsFailed(
            f"{name}: {failures.total():,} of {refits:,} refits failed. "
            + failures.most_common(1)[0][0]
        )


class _Run:
    """One pass through a plan."""

    def __init__(self, resampler: Resampler, cases: Sample, rows: Ints, plan: Plan) -> None:
        self.resampler, self.cases, self.rows, self.plan = resampler, cases, rows, plan
        self.truth = truth_of(cases)
        self.failures: Counter[str] = Counter()
        self.split_rates = np.full(plan.total, np.nan)
        self.tested = self.learned = 0

    def pooled(self, target: str, *, per_case: bool = False) -> Estimate:
        tally = Tally(self.truth, per_case=per_case)
        for number, split, scores in self._successes(self.plan, tally):
            self._note(number, split, tally.add(split.test, scores))
        return self._finish(target, [(1, tally)], tally)

    def out_of_bag(self) -> Estimate:
        self.plan = self.plan._replace(name="Bootstrap out-of-bag")
        return self.pooled("the mean error of rules learned from bootstrap samples", per_case=True)

    def optimism(self) -> Estimate:
        held, whole, bag = Tally(self.truth, per_case=True), Tally(self.truth), Tally(self.truth)
        every = np.arange(len(self.rows))
        plan = self.plan._replace(splits=(s._replace(test=every) for s in self.plan.splits))
        for number, split, scores in self._successes(plan, held, whole, bag):
            out = np.setdiff1d(every, split.train, assume_unique=True)
            whole.add(every, scores)
            bag.add(split.train, scores.take(split.train), split.copies)
            self._note(number, split._replace(test=out), held.add(out, scores.take(out)))
        return self._finish(TRUE_ERROR, [(1, self.resampler.apparent), (1, whole), (-1, bag)], held)

    def leave_one_out(self, most_refits: float) -> Estimate:
        every, tally = np.arange(len(self.rows)), Tally(self.truth)
        scores = closed_form(self.resampler.method, self.cases)
        left = every if scores is None else np.flatnonzero(np.isnan(scores.proba[:, 0]))
        if len(left) > most_refits:
            raise TooManyRefits(f"it would refit the model {len(left):,} times")
        if scores is not None:
            known = np.delete(every, left)
            self.split_rates[known] = tally.add(known, scores.take(known) if len(left) else scores)
        splits = (hold_out(every, row) for row in left)
        plan = self.plan._replace(splits=splits, total=len(left))
        for _, split, found in self._successes(plan):
            self.split_rates[split.test] = tally.add(split.test, found)
        tally.end_round()
        self.tested, self.learned = 1, len(every) - 1
        return self._finish(TRUE_ERROR, [(1, tally)], tally)

    def nested(self, folds: int) -> Estimate:
        outer, inner = Tally(self.truth), Tally(self.truth)
        errors = NestedErrors(self.truth.w, folds)
        for number, split, scores in self._successes(self.plan, outer, inner):
            repeat, place = divmod(number, self.plan.per_round)
            wrong = (outer if place < folds else inner).add(split.test, scores)
            errors.add(repeat, place, split.test, wrong)
            if place < folds:
                self._note(number, split, wrong)
        # The inner rules learn from fewer rows; the step from them to the outer ones is continued.
        step = (folds - 2) / folds
        estimate = self._finish(TRUE_ERROR, [(1 + step, outer), (-step, inner)], outer)
        size = cases_tested(outer, counted=False)
        return replace(estimate, size=size / errors.inflation(inner.rate, size))

    def _successes(self, plan: Plan, *tallies: Tally) -> Iterator[tuple[int, Split, Scores]]:
        """The refits that worked, with their numbers. Closes the rounds of `tallies`."""
        method, effort = self.resampler.method, self.resampler.effort
        outcomes: Iterable[tuple[Split, list[Outcome]]] = run_plan(
            [method], self.cases, plan, effort
        )
        for number, (split, (outcome,)) in enumerate(outcomes):
            if isinstance(outcome, str):
                self.failures[outcome] += 1
            else:
                yield number, split, outcome
            if (number + 1) % plan.per_round == 0 or number + 1 == plan.total:
                for tally in tallies:
                    tally.end_round()
        check_failures(self.plan.name, self.failures, self.plan.total)

    def _note(self, number: int, split: Split, wrong: np.ndarray) -> None:
        if len(wrong):
            w = self.truth.w[split.test]
            self.split_rates[number] = w @ wrong / w.sum()
        self.tested += len(split.test)
        self.learned += len(split.train)

    def _finish(self, target: str, blend: Blend, tally: Tally) -> Estimate:
        if not tally.times.any():
            raise RefitsFailed(f"{self.plan.name}: no row was ever held out.")
        effect = overlap_effect(tally.rate, self.resampler.apparent.rate)
        if self.plan.groups is not None:
            effect = max(effect, group_effect(tally, self.plan.groups))
        return Estimate(
            self.plan.name,
            target,
            blend,
            tally,
            self.rows,
            cases_tested(tally, counted=False) / effect,
            self.plan.total,
            self.failures,
            self.split_rates,
            self.tested / self.learned,
        )
