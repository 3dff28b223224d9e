"""The table of `Fit.cases`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statdisc.core.decision import decide
from statdisc.core.errors import StatdiscError
from statdisc.core.method import Scores
from statdisc.core.types import Data, Floats, Ints
from statdisc.formula.frame import read_frame
from statdisc.results.error import ErrorEstimate
from statdisc.results.labels import as_labels

if TYPE_CHECKING:
    from statdisc.results.fit import Fit


def of_own_rows(fit: Fit[Any], held_out: ErrorEstimate | None) -> pd.DataFrame:
    """The rows that the fit used."""
    columns = _columns(fit, fit._sample.X, fit._sample.y)
    if held_out is not None:
        if held_out._estimate.name == "Test data":
            raise StatdiscError("To see the cases of test data, pass it as cases(new).")
        proba = held_out.proba.to_numpy()
        votes = held_out._by_row(held_out._estimate.tally.decided)
        # The decision made most often; among those that tie, the likeliest.
        decision = decide(Scores(votes, -np.nan_to_num(proba)), None)
        columns["held_out_decision"] = as_labels(
            np.where(votes.any(axis=1), decision, -1), fit._labels
        )
        columns["held_out_posterior"] = proba[np.arange(len(proba)), decision]
    return pd.DataFrame(columns, fit._row_index)


def of_new_rows(fit: Fit[Any], new: Data) -> pd.DataFrame:
    """New rows, with their truth if they have it."""
    frame = read_frame(new)
    X, index, scorable = fit._encode(frame)
    labelled = all(name in frame for name in fit._design.response.expression.inputs)
    y = fit._design.truth(frame) if labelled else np.full(len(frame), -1)
    table = pd.DataFrame(_columns(fit, X, y[scorable]), np.flatnonzero(scorable))
    if not scorable.all():
        table = table.convert_dtypes(convert_string=False, convert_floating=False)
        table = table.reindex(range(len(frame))).assign(truth=as_labels(y, fit._labels))
    return table.set_axis(index).drop(columns=[] if labelled else ["truth", "misclassified"])


def _columns(fit: Fit[Any], X: Floats, y: Ints) -> dict[str, Any]:
    scores = fit._score(X)
    decision = decide(scores, fit._sample.costs)
    wrong = decision != y
    return {
        "truth": as_labels(y, fit._labels),
        "decision": as_labels(decision, fit._labels),
        "posterior": scores.proba[np.arange(len(X)), decision],
        "misclassified": wrong if (y >= 0).all() else pd.arrays.BooleanArray(wrong, y < 0),
        **fit._case_columns(X, decision),
    }
