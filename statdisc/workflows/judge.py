"""The resampled loss of candidate methods, by which a search ranks them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from statdisc.core.decision import decide
from statdisc.core.errors import StatdiscError
from statdisc.core.method import Method, Scores, refit_scores
from statdisc.core.parallel import map_jobs, with_progress
from statdisc.core.sample import Sample
from statdisc.core.search import quiet
from statdisc.core.types import Floats, Ints
from statdisc.resampling.estimates import Resampler, check_failures, point_632, truth_of
from statdisc.resampling.refits import Effort, run_plan
from statdisc.resampling.schemes import LOO, Bootstrap, NestedCV, Scheme
from statdisc.resampling.tally import Tally, log_loss

LOSSES = ("error", "cost", "log_loss")


class Verdict(NamedTuple):
    """A candidate's loss, which is NaN if it could not be judged, and `why` refits failed."""

    loss: float
    se: float
    log_loss: float
    failed: int
    why: str = ""


def judge(
    methods: Sequence[Method], sample: Sample, scheme: Scheme, by: str, effort: Effort
) -> list[Verdict]:
    """The figure that ``Fit.error(scheme)`` would give for each method, on the same splits."""
    if isinstance(scheme, LOO | Bootstrap | NestedCV):  # these are more than pooled predictions
        alone = partial(_judge_alone, sample=sample, scheme=scheme, by=by)
        verdicts = map_jobs(alone, map(quiet, methods), effort.n_jobs)
        return list(with_progress(verdicts, len(methods), "Candidates", effort.progress))

    cases, _ = sample.as_cases()
    plan, g = scheme._plan(cases), len(cases.classes)
    pools = [_Pool(np.zeros((g, g)), np.zeros(2)) for _ in methods]
    for split, outcomes in run_plan(methods, cases, plan, effort):
        y, w = cases.y[split.test], cases.w[split.test]
        for pool, outcome in zip(pools, outcomes, strict=True):
            if isinstance(outcome, str):
                pool.failures[outcome] += 1
            else:
                pool.add(y, w, outcome, cases.costs)
    return [pool.verdict(cases, by, plan.name, plan.total) for pool in pools]


@dataclass
class _Pool:
    """Sums over held-out predictions: their confusion, and the log loss and its square."""

    confusion: Floats
    surprise: Floats
    failures: Counter[str] = field(default_factory=Counter)

    def add(self, y: Ints, w: Floats, scores: Scores, costs: Floats | None) -> None:
        g, losses = len(self.confusion), log_loss(y, scores.proba)
        self.confusion += np.bincount(y * g + decide(scores, costs), w, g * g).reshape(g, g)
        self.surprise += w @ losses, w @ losses**2

    def verdict(self, cases: Sample, by: str, name: str, refits: int) -> Verdict:
        failed, total = self.failures.total(), self.confusion.sum()
        try:
            check_failures(name, self.failures, refits)
        except StatdiscError as error:
            return Verdict(math.nan, math.nan, math.nan, failed, str(error))
        why = self.failures.most_common(1)[0][0] if failed else ""
        mean, square = self.surprise / total
        loss, variance = (
            (mean, square - mean**2) if by == "log_loss" else _risk(self.confusion, cases, by)
        )
        return Verdict(loss, _standard_error(variance, cases.w), mean, failed, why)


def _judge_alone(method: Method, sample: Sample, scheme: Scheme, by: str) -> Verdict:
    try:
        apparent = Tally.of(truth_of(sample), refit_scores(method, sample, sample.X))
        estimate = Resampler(method, sample, apparent, Effort()).estimate(scheme)
    except StatdiscError as error:
        return Verdict(math.nan, math.nan, math.nan, 1, str(error))
    if isinstance(scheme, Bootstrap) and scheme.estimator.startswith(".632"):
        estimate = point_632(estimate, apparent, scheme.estimator)
    mean = estimate.figure("log_loss", np.inf)
    if by == "log_loss":
        loss, variance = mean, estimate.tally.log_loss_variance
    else:
        loss, variance = _risk(estimate.confusion, sample, by)
    loss = estimate.figure("rate") if by == "error" else loss
    why = next(iter(estimate.failures), "")
    se = _standard_error(variance, estimate.tally.truth.w)
    return Verdict(loss, se, mean, estimate.failures.total(), why)


def _risk(confusion: Floats, sample: Sample, by: str) -> tuple[float, float]:
    """The mean and the variance of one case's error, or of its cost under the priors."""
    losses, sizes = 1 - np.eye(len(confusion)), confusion.sum(axis=1)
    if by == "cost":
        priors = sample.priors * (sizes > 0)
        lift = priors / priors.sum() * sizes.sum() / np.where(sizes > 0, sizes, 1)
        losses = (losses if sample.costs is None else sample.costs) * lift[:, None]
    mean = (confusion * losses).sum() / sizes.sum()
    return mean, (confusion * (losses - mean) ** 2).sum() / sizes.sum()


def _standard_error(variance: float, w: Floats) -> float:
    """That of a mean over the distinct cases, so that repeats do not shrink it."""
    return math.sqrt(max(variance, 0) * (w @ w)) / w.sum()
