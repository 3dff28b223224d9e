"""Any rule's error on test data that is read in batches."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statdisc.assess.estimates import Estimate
from statdisc.assess.new_rows import Labelled, check_usable, with_test_notes
from statdisc.assess.plan import TRUE_ERROR
from statdisc.assess.priors_costs import PriorsCosts
from statdisc.assess.summed.estimate import SummedEstimate, score_sums
from statdisc.assess.summed.predictions import BatchPredictions, PredictionPasses
from statdisc.pipeline.pipeline import Pipeline
from statdisc.streams.batch import Batch
from statdisc.streams.hashing import label_keys
from statdisc.streams.stream import Stream


def on_test_stream(
    pipeline: Pipeline[Any],
    stream: Stream,
    weights: str | None,
    groups: str | None,
    progress: bool | None,
) -> Estimate:
    """The estimate, in one pass. `weights` and `groups` name columns that the stream has."""
    columns = pipeline.encoder.columns_read(stream.header, truth=True)
    columns += filter(None, [weights, groups])
    predict, width = _TestRows(pipeline, weights, groups), pipeline.encoder.width
    offered, sums = stream.total(predict.sums, columns, "test data", progress, width=width)
    check_usable(sums and sums.rows)
    if alone := groups is not None and not np.ptp(sums.cells.groups):
        predict, sums = replace(predict, groups=None), sums._replace(grouped=0)
    passes = PredictionPasses(stream, columns, predict, width, progress)
    priors_costs = PriorsCosts.of(pipeline, True)
    estimate = SummedEstimate.of(sums, passes, priors_costs, "Test data", TRUE_ERROR)
    return with_test_notes(estimate, offered - sums.rows, alone)


@dataclass(frozen=True, eq=False)
class _TestRows:
    """Makes the predictions for a batch of test data."""

    pipeline: Pipeline[Any]
    weights: str | None
    groups: str | None

    def __call__(self, batch: Batch) -> BatchPredictions | None:
        return self._counted(batch)[1]

    def sums(self, batch: Batch) -> tuple[int, Any]:
        offered, predicted = self._counted(batch)
        return offered, predicted and score_sums(predicted)

    def _counted(self, batch: Batch) -> tuple[int, BatchPredictions | None]:
        rows, X, y, w, offered = Labelled.of(self.pipeline, batch.frame, self.weights)
        if not len(rows):
            return offered, None
        scores = self.pipeline.score_prepared(X)
        keys = label_keys("groups", batch.frame[self.groups].iloc[rows]) if self.groups else None
        return offered, BatchPredictions(y, w, keys, scores.proba, self.pipeline.decision(scores))
