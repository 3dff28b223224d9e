"""The resampled loss of candidate methods, by which a search ranks them."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from statdisc.core.decision import Decision
from statdisc.core.errors import StatdiscError
from statdisc.core.jobs import Workers, map_jobs, with_progress
from statdisc.core.method import Method, refit_scores
from statdisc.core.sample import Sample
from statdisc.core.search import quiet
from statdisc.core.threads import blocks
from statdisc.resampling.estimates import Estimate, truth_of
from statdisc.resampling.plan import Scheme, plan_of
from statdisc.resampling.runs import RefitsFailed, Resampler, Run, fill_runs
from statdisc.resampling.schemes import LOO, Bootstrap, NestedCV
from statdisc.resampling.tally import Tally

LOSSES = ("error", "cost", "log_loss")
#: Held-out probabilities that the candidates of one pass through the splits may hold.
_CELLS = 20_000_000


class Loss(NamedTuple):
    """A candidate's loss, which is NaN if it could not be found, and `why` refits failed."""

    loss: float
    se: float
    log_loss: float
    failed: int
    why: str


def resampled_losses(
    methods: Sequence[Method], sample: Sample, scheme: Scheme, by: str, workers: Workers
) -> list[Loss]:
    """The figure that ``Fit.error(scheme)`` would give for each method, on the same splits."""
    if not isinstance(scheme, LOO | Bootstrap | NestedCV):
        return list(_together(methods, sample, scheme, by, workers))
    losses = map_jobs(partial(_alone, sample, scheme, by), map(quiet, methods), workers.n_jobs)
    return list(with_progress(losses, len(methods), "Candidates", workers.progress))


def _together(
    methods: Sequence[Method], sample: Sample, scheme: Scheme, by: str, workers: Workers
) -> Iterator[Loss]:
    """The losses under a scheme that merely pools, so that candidates share work in each split."""
    cases, rows = sample.as_cases()
    plan = plan_of(scheme, cases)
    cells = len(rows) * len(cases.classes) * (3 + plan.total // plan.per_round)
    for some in blocks(len(methods), 1 + _CELLS // cells):
        plan = plan_of(scheme, cases) if some.start else plan
        runs = [Run(cases, rows, plan) for _ in methods[some]]
        fill_runs(runs, methods[some], cases, workers)
        for run in runs:
            try:
                yield _loss(run.estimate(), cases, by, of_means=False)
            except RefitsFailed as error:
                yield Loss(math.nan, math.nan, math.nan, run.failures.total(), str(error))


def _alone(sample: Sample, scheme: Scheme, by: str, method: Method) -> Loss:
    try:
        apparent = Tally.of(truth_of(sample), refit_scores(method, sample, sample.X))
        estimate = Resampler(method, sample, apparent).estimate(scheme, Workers())
    except StatdiscError as error:
        return Loss(math.nan, math.nan, math.nan, 1, str(error))
    return _loss(estimate, sample, by, of_means=True)


def _loss(estimate: Estimate, sample: Sample, by: str, *, of_means: bool) -> Loss:
    """The standard error is that of a mean over the distinct cases, so repeats do not shrink it."""
    log_loss, w = estimate.figure("log_loss"), estimate.tally.truth.w
    if by == "log_loss":
        loss, variance = log_loss, estimate.tally.log_loss_variance(of_means=of_means)
    elif by == "cost":
        loss, variance = estimate.risk(sample.decision, sample.priors)
    else:
        loss, variance = estimate.figure("rate"), estimate.risk(Decision(), None)[1]
    se = math.sqrt(max(variance, 0) * (w @ w)) / w.sum()
    return Loss(loss, se, log_loss, estimate.failed, estimate.why)
