"""A pipeline's error on test data in a frame. `summed.new_rows` does the same by batch."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.assess.estimates import Estimate, direct_estimate
from statdisc.assess.priors_costs import PriorsCosts
from statdisc.assess.tally import Truth, check_size, log_loss
from statdisc.base.errors import StatdiscError, count
from statdisc.base.types import Bools, Floats, Ints
from statdisc.frames.frame import Frame
from statdisc.frames.reading import read_weights
from statdisc.learn.decision import Scores
from statdisc.pipeline.calibration import Calibration
from statdisc.pipeline.pipeline import Pipeline
from statdisc.pipeline.records import NewCohort

_ONE_GROUP = (
    "The test data is one group, so the figures and their intervals are for new rows of that "
    "group. They say nothing of how other groups differ."
)


class Labelled(NamedTuple):
    """The `rows` of test data that have a class and a weight, and can be scored.

    `X` is their matrix for the rule. `offered` counts all rows but those of weight 0.
    """

    rows: Ints
    X: Floats
    y: Ints
    w: Floats
    offered: int

    @classmethod
    def of(
        cls, pipeline: Pipeline[Any], frame: Frame, weights: str | None, among: Bools | bool = True
    ) -> "Labelled":
        """Those of a frame, or of its rows that are `among`. It may lack the column `weights`."""
        (X, _, scorable), y = pipeline.encode(frame), pipeline.encoder.truth(frame)
        given = read_weights(weights if weights and weights in frame else None, frame)
        w = np.ones(len(frame)) if given is None else given
        usable = scorable & (y >= 0) & (w > 0) & among
        X = X if usable[scorable].all() else X[usable[scorable]]
        return cls(np.flatnonzero(usable), X, y[usable], w[usable], int(np.count_nonzero(w)))

    def shared_with(self, frame: Frame, labels: pd.Index, X: Floats) -> int:
        """The number of these rows of a frame that are among some others, by labels and values."""
        own = frame.index[self.rows]
        if not labels.is_unique or own.dtype != labels.dtype or own.nlevels + labels.nlevels > 2:
            return 0
        shared = np.flatnonzero((places := labels.get_indexer(own)) >= 0)
        some = shared[:: 1 + len(shared) // 100]
        same = np.allclose(self.X[some], X[places[some]], atol=0, equal_nan=True)
        return len(shared) if same and len(some) > 1 else 0

    def log_loss(self, scores: Scores) -> float:
        """The mean log loss of these rows' scores."""
        return float(np.average(log_loss(self.y, scores.proba), weights=self.w))

    def is_cohort(self, pipeline: Pipeline[Any], cohort: NewCohort) -> bool:
        """Whether these are the rows on which the pipeline was updated, in any order."""
        if not np.allclose(np.bincount(self.y, self.w, len(cohort.counts)), cohort.counts):
            return False
        own = pipeline.without(Calibration).score_prepared(self.X)
        return bool(np.isclose(self.log_loss(own), cohort.log_loss, 1e-9, 0))

    def estimate(self, pipeline: Pipeline[Any], groups: Ints | None) -> Estimate:
        """The error on these rows, which may come in groups."""
        check_size(len(self.rows), classes := len(pipeline.priors))
        if alone := groups is not None and not np.ptp(groups):
            groups = None
        truth = Truth(self.y, self.w, classes, pipeline.decision, groups)
        scores, priors_costs = pipeline.score_prepared(self.X), PriorsCosts.of(pipeline, True)
        estimate = replace(
            direct_estimate(truth, scores, priors_costs, apparent=False), rows=self.rows
        )
        return with_test_notes(estimate, self.offered - len(self.rows), alone)


def check_usable(rows: int) -> None:
    """Refuse test data of which no row can be used."""
    if not rows:
        raise StatdiscError("The test data has no complete row.")


def with_test_notes(estimate: Estimate, lost: int, one_group: bool) -> Estimate:
    """The estimate, with notes on any rows `lost`, and on test data that is `one_group`."""
    notes = [f"Left out as incomplete: {count(lost, 'test row')}."] if lost else []
    if not one_group:
        return replace(estimate, notes=[*notes, *estimate.notes])
    target = "the true error of this fitted rule in this one group"
    return replace(estimate, target=target, notes=[*notes, *estimate.notes, _ONE_GROUP])
