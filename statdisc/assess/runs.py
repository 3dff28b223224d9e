"""Running a scheme: from the held-out predictions of its splits to an estimate."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from statdisc.assess.effective_size import risk_size
from statdisc.assess.estimates import (
    Blend,
    Estimate,
    point_632,
    truth_of,
    with_bias_note,
)
from statdisc.assess.nested import NestedErrors
from statdisc.assess.plan import Plan, Scheme, declared, plan_of
from statdisc.assess.priors_costs import PriorsCosts
from statdisc.assess.refits import Outcome, closed_form, run_plan
from statdisc.assess.schemes import LOO, Bootstrap, NestedCV
from statdisc.assess.tally import Tally, check_size
from statdisc.base.errors import StatdiscError, listing
from statdisc.base.jobs import Workers
from statdisc.base.types import Floats, Ints, Labels
from statdisc.learn.decision import Scores
from statdisc.learn.folds import hold_out
from statdisc.learn.method import Method
from statdisc.learn.sample import Sample, Split
from statdisc.pipeline.pipeline import refit_scores

BY_PRIORS = "count as deciding by the priors alone"
_UNLEARNED = (
    "{}: the whole class {} is held out at once, so the refit has never seen it and must miss it. "
    "The error counts those misses, and says nothing of how well the fitted rule finds the class. "
    "That takes cases of it in several rows, groups and folds."
)


class TooManyRefits(StatdiscError):
    """Leave-one-out would pass the number of refits allowed."""


class RefitsFailed(StatdiscError):
    """Most refits failed, so there is no estimate."""


def failure_cautions(
    name: str,
    failures: Counter[str],
    total: int,
    *,
    fatal: bool | None = None,
    fate: str = "are left out",
) -> list[str]:
    """The caution about failed refits, if any. By default it is `fatal` if most of them failed."""
    why = failures.most_common(1)[0][0] if failures else ""
    failed = f"{name}: {failures.total():,} of {total:,} refits failed"
    if fatal is None:
        fatal = 2 * failures.total() > total
    if fatal:
        raise RefitsFailed(f"{failed}. {why}")
    return [f"{failed} and {fate}. {why}"] if failures else []


def unlearned_caution(
    name: str, classes: Labels, unlearned: Floats, predicted: Floats
) -> list[str]:
    """The caution about classes that were mostly predicted by refits without a case of them."""
    lost = [classes[r] for r in np.flatnonzero(2 * unlearned > predicted)]
    return [_UNLEARNED.format(name, listing(lost))] if lost else []


class Run:
    """One method's held-out predictions over the splits of a plan, pooled."""

    def __init__(self, cases: Sample, rows: Ints, plan: Plan, *, per_case: bool = False) -> None:
        self.rows, self.plan, self.priors_costs = rows, plan, PriorsCosts.of(cases)
        self.truth = truth_of(cases)._replace(groups=plan.groups, counted=cases.counted)
        self.held, self.cases = Tally(self.truth, per_case=per_case), self.truth.cases
        self.blend: Blend = [(1, self.held)]
        self.tallies = [self.held]
        self.failures: Counter[str] = Counter()
        #: By class, the cases that were held out together with cases of another class.
        self.in_company = np.zeros(len(cases.classes))
        #: By class, the predictions of refits that had no case of it.
        self.unlearned = np.zeros(len(cases.classes))
        self._classes = cases.classes
        self._sizes = np.bincount(cases.y, self.cases, len(cases.classes))

    def add(self, number: int, split: Split, outcome: Outcome) -> None:
        """Take the outcome of the plan's split of this number.

        Refits tend to fail without the hardest cases, such as those of a small class. So where a
        round tests each case once, the priors decide for a refit that failed.
        """
        if isinstance(outcome, str):
            self.failures[outcome] += 1
            if self.plan.per_round > 1:
                self.count(number, split, self.by_priors(split.test))
        else:
            self.count(number, split, outcome)
        if (number + 1) % self.plan.per_round == 0:
            for tally in self.tallies:
                tally.end_round()

    def by_priors(self, rows: Ints) -> Scores:
        """The scores of a rule that knows only the priors."""
        return Scores(np.tile(self.priors_costs.priors, (len(rows), 1)))

    def count(self, number: int, split: Split, scores: Scores) -> np.ndarray:
        """Count the predictions of one split, and say which are wrong."""
        wrong, cases = self.held.add(split.test, scores), self.cases
        if len(wrong):
            sizes = np.bincount(self.truth.y[split.test], cases[split.test], len(self._sizes))
            self.in_company += sizes * (np.count_nonzero(sizes) > 1)
            self.unlearned += sizes * (sizes >= self._sizes)
        return wrong

    def estimate(self, apparent: Tally | None = None) -> Estimate:
        """The estimate. With the full fit's `apparent` predictions, it allows for overlap."""
        plan, held, w, failed = self.plan, self.held, self.truth.w, self.failures.total()
        why = self.failures.most_common(1)[0][0] if failed else ""
        fate = "are left out" if plan.per_round == 1 else BY_PRIORS
        cautions = failure_cautions(
            plan.name, self.failures, plan.total, fatal=self.mostly_failed(), fate=fate
        )
        if not held.times.any():
            raise RefitsFailed(f"{plan.name}: no row was ever held out.")
        predicted = np.bincount(self.truth.y, held.times * self.cases, len(self.in_company))
        cautions += unlearned_caution(plan.name, self._classes, self.unlearned, predicted)
        return Estimate(
            name=plan.name,
            target=plan.target,
            blend=self.blend,
            cases=float(w @ (held.times > 0)),
            priors_costs=self.priors_costs,
            own=None if apparent is None else apparent.decided.argmax(axis=1)[self.rows],
            least_overlap=self.least_overlap(),
            refits=plan.total,
            failed=failed,
            why=why,
            cautions=cautions,
            notes=[] if plan.groups is None else [plan.note.format(plan.groups.max() + 1)],
            predictions=held,
            rows=self.rows,
            averaged=plan.averaged,
            mixed=plan.per_round == 1 or bool((2 * self.in_company > predicted).any()),
        )

    def mostly_failed(self) -> bool:
        """Whether too few refits succeeded for an estimate."""
        return 2 * self.failures.total() > self.plan.total

    def least_overlap(self) -> float:
        """The factor by which the splits show the variance to exceed that on test data."""
        return 1.0


class _Optimism(Run):
    """The `apparent` error plus the optimism: a refit's error on all rows, less on its sample."""

    def __init__(self, cases: Sample, rows: Ints, plan: Plan, apparent: Tally) -> None:
        splits = (split._replace(test=np.arange(len(rows))) for split in plan.splits)
        super().__init__(cases, rows, plan._replace(splits=splits), per_case=True)
        self.whole, self.bag = (Tally(self.truth, every_round=True) for _ in range(2))
        self.blend = [(1, apparent), (1, self.whole), (-1, self.bag)]
        self.tallies += [self.whole, self.bag]

    def count(self, number: int, split: Split, scores: Scores) -> np.ndarray:
        out = np.setdiff1d(split.test, split.train, assume_unique=True)
        self.whole.add(split.test, scores)
        self.bag.add(split.train, scores.take(split.train), split.copies)
        return super().count(number, split._replace(test=out), scores.take(out))


class _Nested(Run):
    """The folds of `NestedCV`, and the cross-validation inside each."""

    def __init__(self, cases: Sample, rows: Ints, plan: Plan) -> None:
        super().__init__(cases, rows, plan)
        folds = math.isqrt(2 * plan.per_round)
        self.folds, self.inner = folds, Tally(self.truth)
        self.errors = NestedErrors(self.truth, folds)
        # The inner rules learn from fewer rows; the step from them to the outer ones is continued.
        step = (folds - 2) / folds
        self.blend = [(1 + step, self.held), (-step, self.inner)]
        self.tallies.append(self.inner)
        self.outer_failed = 0

    def add(self, number: int, split: Split, outcome: Outcome) -> None:
        self.outer_failed += isinstance(outcome, str) and number % self.plan.per_round < self.folds
        super().add(number, split, outcome)

    def count(self, number: int, split: Split, scores: Scores) -> np.ndarray:
        repeat, place = divmod(number, self.plan.per_round)
        outer = place < self.folds
        wrong = (
            super().count(number, split, scores) if outer else self.inner.add(split.test, scores)
        )
        self.errors.add(repeat, place, split.test, wrong)
        return wrong

    def least_overlap(self) -> float:
        size = risk_size(self.held, self.priors_costs, "rate", 1).sizes.sum()
        return self.errors.inflation(self.inner.rate, size)

    def mostly_failed(self) -> bool:
        """Whether most of the outer refits failed, or most of the inner ones."""
        outer = self.plan.total // self.plan.per_round * self.folds
        inner_failed = self.failures.total() - self.outer_failed
        return 2 * self.outer_failed > outer or 2 * inner_failed > self.plan.total - outer


def fill_runs(
    runs: Sequence[Run], methods: Sequence[Method], cases: Sample, workers: Workers
) -> None:
    """Refit each method on the splits that the `runs` share, and add its outcomes to its run."""
    with run_plan(methods, cases, runs[0].plan, workers) as done:
        for number, (split, outcomes) in enumerate(done):
            for run, outcome in zip(runs, outcomes, strict=True):
                run.add(number, split, outcome)


@dataclass(frozen=True, eq=False)
class Resampler:
    """Estimates the error of `method` on `sample`, where the full fit scored `apparent`."""

    method: Method
    sample: Sample
    apparent: Tally
    _out_of_bag: dict[Bootstrap, Estimate] = field(default_factory=dict)

    @classmethod
    def after_fitting(cls, method: Method, sample: Sample) -> "Resampler":
        """The resampler of a method that has not been fitted to the sample yet."""
        check_size(len(sample.y), len(sample.classes))
        scores = refit_scores(method, sample, sample.X)
        return cls(method, sample, Tally.of(truth_of(sample), scores))

    def estimate(self, scheme: Scheme, workers: Workers, most_refits: float = np.inf) -> Estimate:
        """Run the scheme. The out-of-bag, .632 and .632+ estimates share their refits."""
        if not isinstance(scheme, Bootstrap) or scheme.estimator == "optimism":
            return with_bias_note(self._run(scheme, workers, most_refits), self.apparent)
        shared = replace(scheme, estimator="oob")
        if shared not in self._out_of_bag:
            self._out_of_bag[shared] = self._run(shared, workers, most_refits)
        found = self._out_of_bag[shared]
        found = found if scheme == shared else point_632(found, self.apparent, scheme.estimator)
        return with_bias_note(found, self.apparent, plus=scheme.estimator == ".632+")

    def _run(self, scheme: Scheme, workers: Workers, most_refits: float) -> Estimate:
        sample = self.sample.settled()
        if isinstance(scheme, LOO) and declared(sample) is None and sample.blocks is None:
            return self._leave_one_out(sample, workers, most_refits)
        cases, rows = sample.as_cases()
        plan = plan_of(scheme, cases)
        if isinstance(scheme, NestedCV):
            run: Run = _Nested(cases, rows, plan)
        elif isinstance(scheme, Bootstrap) and scheme.estimator == "optimism":
            run = _Optimism(cases, rows, plan, self.apparent)
        else:
            run = Run(cases, rows, plan, per_case=isinstance(scheme, Bootstrap))
        if isinstance(scheme, LOO):
            _check_refits(plan.total, most_refits)
        fill_runs([run], [self.method], cases, workers)
        return self._estimate_of(run)

    def _estimate_of(self, run: Run) -> Estimate:
        return replace(run.estimate(self.apparent), has_leaves=self.method.base.has_leaves)

    def _leave_one_out(self, sample: Sample, workers: Workers, most_refits: float) -> Estimate:
        """One refit at most for each row, however many cases or copies it stands for."""
        cases, held = _singled_out(sample)
        plan = plan_of(LOO(), sample if sample.copied else cases)
        run = Run(
            sample,
            np.arange(sample.n_rows),
            plan._replace(total=sample.n_rows, per_round=sample.n_rows),
        )
        scores, wanted = closed_form(self.method, cases), np.flatnonzero(np.bincount(held))
        left = wanted if scores is None else wanted[np.isnan(scores.proba[wanted, 0])]
        _check_refits(len(left), most_refits)
        if scores is not None:
            known = np.flatnonzero(~np.isnan(scores.proba[held, 0]))
            run.held.add(known, scores.take(held[known]))
        every = np.arange(cases.n_rows)
        plan = plan._replace(splits=(hold_out(every, row) for row in left), total=len(left))
        with run_plan([self.method], cases, plan, workers) as done:
            for split, (outcome,) in done:
                for row in np.flatnonzero(held == split.test[0]):
                    run.add(int(row), Split(every[:0], np.array([row])), outcome)
        run.unlearned *= np.bincount(cases.y, minlength=len(cases.classes)) == 1
        return self._estimate_of(run)


def _singled_out(sample: Sample) -> tuple[Sample, Ints]:
    """The sample rearranged for leave-one-out, and for each old row the new one to hold out.

    Copies are merged. A row of a table is parted into one of its cases and the rest.
    """
    if sample.groups is not None:
        first = np.unique(sample.groups, return_index=True)[1]
        return replace(
            sample.take(first), weights=np.bincount(sample.groups, sample.w)
        ), sample.groups
    if not sample.divisible:
        return sample, np.arange(sample.n_rows)
    parts = np.column_stack([one := np.minimum(sample.w / sample.cases, 1), sample.w - one])
    rows, side = np.nonzero(parts)
    return replace(sample.take(rows), weights=parts[rows, side]), np.flatnonzero(side == 0)


def _check_refits(refits: int, most: float) -> None:
    if refits > most:
        raise TooManyRefits(f"it would refit the model {refits:,} times")
