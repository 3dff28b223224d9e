"""The identifiers among a source's columns, which take a pass only if the first piece has any."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from statdisc.base.errors import StatdiscError
from statdisc.formula.algebra import Formula
from statdisc.formula.expression import Expression
from statdisc.formula.identifiers import Crosstab, judged, suspects, unnamed_columns
from statdisc.streams.batch import Batch
from statdisc.streams.screen import Screen, values_of
from statdisc.streams.stream import Stream
from statdisc.streams.terms import TermLearner


def find_identifiers(
    formula: Formula, stream: Stream, weights: str | None, grouped: bool
) -> list[str]:
    """The columns that a dot must leave out, as in memory."""
    if not (names := unnamed_columns(formula)):
        return []
    screen = Screen([formula.response], (), (), weights)
    try:
        found = stream.glance(partial(_suspects, screen, names), [*screen.columns, *names])
    except StatdiscError:  # the first piece may be empty
        found = dict.fromkeys([None, *names], 1)
    if not (doubtful := [name for name in names if found[name] == found[None]]):
        return []
    learner = TermLearner(stream, lambda _: None)
    (response,) = learner.learned(learner.settled([formula.response], screen), screen)
    job = partial(_crosstabs, screen, response, doubtful)
    tables = stream.total(job, [*screen.columns, *doubtful], "identifiers")
    return judged(tables, len(names), grouped=grouped)


def _suspects(screen: Screen, names: Sequence[str], batch: Batch) -> dict[str | None, int]:
    """For each column, 1 if the batch does not clear it. None counts the batches."""
    rows = np.flatnonzero(screen(batch).used)
    found = suspects(names, screen.required[0], batch.frame, rows) if len(rows) else names
    return dict.fromkeys(names, 0) | dict.fromkeys([None, *found], 1)


def _crosstabs(
    screen: Screen, response: Expression, names: Sequence[str], batch: Batch
) -> dict[str, Crosstab | None]:
    if not len(frame := screen(batch).rows_of(batch.frame)):
        return {}
    classes = values_of(response, frame)
    classes = classes.iloc[:, 0] if classes.ndim > 1 else classes
    return {name: Crosstab.of(name, frame[name], classes) for name in names}
