"""Answering ``how``: a fit's error on its own rows, on test data, or by resampling."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.errors import StatdiscError, count, warn
from statdisc.core.method import Method, Rule
from statdisc.core.sample import Sample
from statdisc.core.search import Search
from statdisc.core.types import Bools, Data, Floats, Ints
from statdisc.formula.design import Design
from statdisc.formula.frame import Frame, read_frame
from statdisc.formula.rows import read_weights
from statdisc.resampling.estimates import (
    Estimate,
    Resampler,
    direct_estimate,
    point_632,
    truth_of,
)
from statdisc.resampling.refits import Effort
from statdisc.resampling.resolve import as_scheme, is_apparent, is_test_data
from statdisc.resampling.schemes import Bootstrap, Scheme
from statdisc.resampling.tally import Truth
from statdisc.results.error import ErrorEstimate, Setting


@dataclass(frozen=True, eq=False)
class Assessor:
    """Estimates the error of `rule`, which `method` learned from `design`.

    Attributes
    ----------
    sample : Sample
        The design's sample, cut to the columns that the rule reads.
    weights : str or None
        The column of weights, which test data may have too.
    """

    method: Method
    design: Design
    rule: Rule
    sample: Sample
    labels: pd.Index
    weights: str | None
    _done: dict[Hashable, Estimate] = field(default_factory=dict)

    def error(self, how: Any, effort: Effort, most_refits: float = np.inf) -> ErrorEstimate:
        """The estimate that `how` names. Finished runs are remembered."""
        if is_apparent(how):
            return self.apparent
        if is_test_data(how):
            return self.on_test_data(read_frame(how))
        estimate = self._resample(as_scheme(how), effort, most_refits)
        notes = self._warnings(estimate)
        for note in notes:
            warn(note)
        if isinstance(self.method, Search):
            notes.append("The search was repeated inside every split.")
        return ErrorEstimate(estimate, self._setting, self.design.index, notes)

    @cached_property
    def apparent(self) -> ErrorEstimate:
        scores = self.rule.score(self.sample.X)
        estimate = direct_estimate(truth_of(self.sample), scores, apparent=True)
        return ErrorEstimate(estimate, self._setting, self.design.index, [])

    def usable(self, frame: Frame) -> Bools:
        """The rows of test data that have a class and a weight, and can be scored."""
        return self._read(frame)[-1]

    def on_test_data(self, frame: Frame, among: Bools | None = None) -> ErrorEstimate:
        """The error on test data, or on those of its rows that are `among`."""
        X, scorable, y, w, usable = self._read(frame)
        rows = np.flatnonzero(usable if among is None else usable & among)
        if not len(rows):
            raise StatdiscError("The test data has no complete row.")
        X = X[np.searchsorted(np.flatnonzero(scorable), rows)]
        truth = Truth(y[rows], w[rows], len(self.labels), self.sample.costs)
        estimate = direct_estimate(truth, self.rule.score(X), apparent=False)
        lost = len(frame) - len(rows) - int((w == 0).sum())
        notes = [f"Left out as incomplete: {count(lost, 'test row')}."] * (lost > 0)
        return ErrorEstimate(replace(estimate, rows=rows), self._setting, frame.index, notes)

    def _read(self, frame: Data) -> tuple[Floats, Bools, Ints, Floats, Bools]:
        keep = self.method.base.takes_missing
        X, _, scorable = self.design.encode(frame, self.sample.columns, keep_missing=keep)
        y = self.design.truth(frame)
        weighted = self.weights is not None and self.weights in frame
        given = read_weights(self.weights if weighted else None, frame)
        w = np.ones(len(frame)) if given is None else given
        return X, scorable, y, w, scorable & (y >= 0) & (w > 0)

    @cached_property
    def _setting(self) -> Setting:
        sample = self.sample
        return Setting(self.labels, sample.priors, sample.costs, sample.given_priors is not None)

    def _resample(self, scheme: Scheme, effort: Effort, most_refits: float) -> Estimate:
        apparent = self.apparent._estimate.tally
        if isinstance(scheme, Bootstrap) and scheme.estimator in (".632", ".632+"):
            out_of_bag = self._resample(replace(scheme, estimator="oob"), effort, most_refits)
            return point_632(out_of_bag, apparent, scheme.estimator)
        values = [getattr(scheme, setting.name) for setting in fields(scheme)]  # type: ignore[arg-type]
        repeatable = all(value is None or isinstance(value, int | float | str) for value in values)
        if repeatable and scheme in self._done:
            return self._done[scheme]
        resampler = Resampler(self.method, self.design.sample, apparent, effort)
        estimate = resampler.estimate(scheme, most_refits)
        if repeatable:
            self._done[scheme] = estimate
        return estimate

    def _warnings(self, estimate: Estimate) -> list[str]:
        notes = []
        if estimate.failures:
            notes.append(
                f"{estimate.name}: {estimate.failures.total():,} of {estimate.refits:,} refits "
                f"failed and are left out. {estimate.failures.most_common(1)[0][0]}"
            )
        w = estimate.tally.truth.w
        if w.max() > 1 and not (w % 1).any():
            notes.append(
                f"The weights stand for {count(w.sum(), 'case')}, too many to resample one by one, "
                "so each row was held out whole. That may overstate the error."
            )
        return notes
