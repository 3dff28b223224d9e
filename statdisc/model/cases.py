"""The table of `Fit.cases`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.checks import check_by_class
from statdisc.core.decision import Decision, Scores, unsqueezed
from statdisc.core.errors import StatdiscError
from statdisc.core.jobs import Workers
from statdisc.core.types import Floats, Ints
from statdisc.formula.encoder import Encoded
from statdisc.formula.frame import Frame
from statdisc.model.model import Model
from statdisc.model.predictor import Predictor, as_labels
from statdisc.resampling.resolve import is_test_data

#: A family's own columns, from encoded rows, their decisions, and whether they are the fit's own.
Further = Callable[[Floats, Ints, bool], dict[str, np.ndarray]]


def of_own_rows(model: Model[Any], how: Any, workers: Workers, further: Further) -> pd.DataFrame:
    """The rows that the fit used, and what became of them when held out."""
    _, _, design, sample = model.training("cases() without new data")
    if is_test_data(how):
        raise StatdiscError("To see the cases of test data, pass it as cases(new).")
    check_by_class(len(sample.y), len(sample.classes))
    held_out = None if how is None else model.assessor.error(how, workers)  # it may refuse too
    columns, last = _columns(model.predictor, sample.X, sample.y, further, own=True)
    if held_out is not None:
        proba, votes = held_out.mean_proba(), held_out.by_row(held_out.tally.decided)
        # The decision made most often; among those that tie, the likeliest.
        decision = Decision()(Scores(votes, -np.nan_to_num(proba)))
        codes = np.where(votes.any(axis=1), decision, -1)
        columns["held_out_decision"] = as_labels(codes, model.predictor.labels)
        columns["held_out_posterior"] = proba[np.arange(len(proba)), decision]
    return pd.DataFrame(columns | last, design.index)


def of_new_rows(
    predictor: Predictor[Any], rows: Encoded, frame: Frame, further: Further, *, whole: bool = False
) -> pd.DataFrame:
    """The `rows` of a new frame, with any truth. `further` gets them in parts, or `whole`."""
    X, index, scorable = rows
    check_by_class(len(index), len(predictor.priors))
    labelled = all(name in frame for name in predictor.encoder.response.expression.inputs)
    y = predictor.encoder.truth(frame) if labelled else np.full(len(frame), -1)
    tables, places = [], np.flatnonzero(scorable)
    for part in [slice(None)] if whole else predictor.parts(X):
        columns, last = _columns(predictor, X[part], y[places[part]], further, own=False)
        tables.append(pd.DataFrame(columns | last, places[part]))
    table = pd.concat(tables)
    if not scorable.all():
        plain = table.select_dtypes(["bool", "integer"])  # these need a type that can be missing
        table = table.assign(**{name: pd.array(plain[name].to_numpy()) for name in plain})
        table = table.reindex(range(len(frame))).assign(truth=as_labels(y, predictor.labels))
    return table.set_axis(index).drop(columns=[] if labelled else ["truth", "misclassified"])


def _columns(
    predictor: Predictor[Any], X: Floats, y: Ints, further: Further, *, own: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The columns that open the table, and those that close it."""
    scores = predictor.score(X)
    decision = predictor.decision(scores)
    second, wrong = predictor.decision.runner_up(scores, decision), decision != y
    columns = {
        "truth": as_labels(y, predictor.labels),
        "decision": as_labels(decision, predictor.labels),
        "posterior": scores.proba[np.arange(len(X)), decision],
        "misclassified": wrong if (y >= 0).all() else pd.arrays.BooleanArray(wrong, y < 0),
        **further(X, decision, own),
    }
    return columns, {
        "runner_up": as_labels(second, predictor.labels),
        "runner_up_posterior": unsqueezed(scores.proba[np.arange(len(X)), second]),
    }
