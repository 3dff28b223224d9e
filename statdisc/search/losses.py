"""The resampled loss of candidate methods, by which a search ranks them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from statdisc.assess.clusters import design_effect
from statdisc.assess.effective_size import influence
from statdisc.assess.estimates import NO_AUC, Estimate
from statdisc.assess.plan import Scheme, plan_of
from statdisc.assess.priors_costs import FIGURES, SCORES, PriorsCosts
from statdisc.assess.runs import RefitsFailed, Resampler, Run, fill_runs
from statdisc.assess.schemes import LOO, Bootstrap, NestedCV
from statdisc.base.errors import StatdiscError
from statdisc.base.jobs import Workers, map_jobs, with_progress
from statdisc.base.threads import blocks
from statdisc.learn.method import Method
from statdisc.learn.sample import Sample
from statdisc.pipeline.wrappers import quiet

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
    """The figure that ``Fit.error(scheme)`` would give for each method, on the same splits.

    Where gaps are filled, a logit is judged on one filling, and not on all its imputations.
    """
    sample = replace(sample, gaps=None) if methods and methods[0].base.pools else sample
    if not isinstance(scheme, LOO | Bootstrap | NestedCV):
        return list(_together(methods, sample, scheme, by, workers))
    losses = map_jobs(partial(_alone, sample, scheme, by), map(quiet, methods), workers.n_jobs)
    return list(with_progress(losses, len(methods), "Candidates", workers.progress))


def _together(
    methods: Sequence[Method], sample: Sample, scheme: Scheme, by: str, workers: Workers
) -> Iterator[Loss]:
    """The losses under CV or subsampling, where the candidates share work in each split."""
    cases, rows = sample.as_cases()
    plan = plan_of(scheme, cases)
    cells = len(rows) * len(cases.classes) * (3 + plan.total // plan.per_round)
    for some in blocks(len(methods), 1 + _CELLS // cells):
        plan = plan_of(scheme, cases) if some.start else plan
        runs = [Run(cases, rows, plan) for _ in methods[some]]
        fill_runs(runs, methods[some], cases, workers)
        for run in runs:
            try:
                yield _loss(run.estimate(), by, of_means=False)
            except RefitsFailed as error:
                yield Loss(math.nan, math.nan, math.nan, run.failures.total(), str(error))


def _alone(sample: Sample, scheme: Scheme, by: str, method: Method) -> Loss:
    try:
        estimate = Resampler.after_fitting(method, sample).estimate(scheme, Workers())
    except StatdiscError as error:
        return Loss(math.nan, math.nan, math.nan, 1, str(error))
    return _loss(estimate, by, of_means=True)


def _loss(estimate: Estimate, by: str, *, of_means: bool) -> Loss:
    """The standard error is that over the distinct cases or groups, so repeats do not shrink it."""
    of, tally, priors_costs = FIGURES[by], estimate.tally, estimate.priors_costs
    figure, w = estimate.figure(of), tally.truth.w
    if math.isnan(figure):
        raise StatdiscError("Tuning or selecting by AUC is not possible here. " + NO_AUC)
    if by == "auc":
        variance = influence(tally, priors_costs, of).variance
    elif of in SCORES:
        variance = (
            tally.score_variance(of, priors_costs, of_means=of_means) * (w @ w) / w.sum() ** 2
        )
    else:
        variance = priors_costs.risk(of, estimate.shares)[1] * (w @ w) / w.sum() ** 2
    if tally.truth.groups is not None:
        variance *= design_effect(influence(tally, priors_costs, of), tally.truth.groups)[0]
    se, log_loss = math.sqrt(max(variance, 0)), estimate.figure("log_loss")
    return Loss(as_loss(figure, by), se, log_loss, estimate.failed, estimate.why)


def as_loss(figure: float, by: str) -> float:
    """A figure turned so that less is better, or such a loss turned back."""
    return 1 - figure if by == "auc" else figure


def in_words(by: str, priors_costs: PriorsCosts) -> str:
    """A criterion as a sentence has it."""
    if by == "cost" and priors_costs.costs is None:
        return "error under the priors"
    return {"auc": "AUC", "brier": "Brier score"}.get(by, by.replace("_", " "))
