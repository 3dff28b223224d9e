"""Any rule's error on test data that is read in batches."""

from functools import partial
from typing import Any

import numpy as np

from statdisc.assess.estimates import Estimate, in_one_group
from statdisc.assess.plan import TRUE_ERROR
from statdisc.assess.priors_costs import PriorsCosts
from statdisc.assess.summed.estimate import SummedEstimate, score_sums
from statdisc.assess.summed.trial import Judged, Trial
from statdisc.base.errors import StatdiscError, count
from statdisc.frames.rows import read_weights
from statdisc.pipeline.pipeline import Pipeline
from statdisc.streams.batch import Batch
from statdisc.streams.hashing import label_keys
from statdisc.streams.stream import Stream


def on_test_stream(
    pipeline: Pipeline[Any],
    stream: Stream,
    priors_costs: PriorsCosts,
    weights: str | None,
    groups: str | None,
    progress: bool | None,
) -> Estimate:
    """The estimate, in one pass. `weights` and `groups` name columns that the stream has."""
    columns = pipeline.encoder.columns_read(stream.header, truth=True)
    columns += filter(None, [weights, groups])
    judge, width = partial(_judged, pipeline, weights, groups), pipeline.encoder.width
    offered, sums = stream.total(
        partial(_sums, judge, weights), columns, "test data", progress, width=width
    )
    if sums is None:
        raise StatdiscError("The test data has no complete row.")
    lost = offered - sums.rows
    notes = [f"Left out as incomplete: {count(lost, 'test row')}."] if lost else []
    if alone := groups is not None and not np.ptp(sums.cells.groups):
        judge, sums = partial(_judged, pipeline, weights, None), sums._replace(grouped=0)
    trial = Trial(stream, columns, judge, width, progress)
    estimate = SummedEstimate.of(sums, trial, priors_costs, "Test data", TRUE_ERROR, notes=notes)
    return in_one_group(estimate) if alone else estimate


def _sums(judge: Any, weights: str | None, batch: Batch) -> tuple[int, Any]:
    w, judged = read_weights(weights, batch.frame), judge(batch)
    offered = len(batch.frame) if w is None else int(np.count_nonzero(w))
    return offered, judged and score_sums(judged)


def _judged(
    pipeline: Pipeline[Any], weights: str | None, groups: str | None, batch: Batch
) -> Judged | None:
    frame = batch.frame
    (X, _, scorable), y = pipeline.encode(frame), pipeline.encoder.truth(frame)
    w = np.ones(len(y)) if weights is None else read_weights(weights, frame)
    assert w is not None
    if not (usable := scorable & (y >= 0) & (w > 0)).any():
        return None
    scores = pipeline.score_prepared(X if usable[scorable].all() else X[usable[scorable]])
    keys = None if groups is None else label_keys("groups", frame[groups][usable])
    return Judged(y[usable], w[usable], keys, scores.proba, pipeline.decision(scores))
