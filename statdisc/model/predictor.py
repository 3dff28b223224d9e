"""The one way from rows to answers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from statdisc.core.calibration import Calibration
from statdisc.core.checks import check_by_class
from statdisc.core.decision import Decision, Scores, reaches, unsqueezed
from statdisc.core.method import Rule, scores_of
from statdisc.core.threads import blocks
from statdisc.core.types import Data, Floats, Ints
from statdisc.formula.encoder import Encoded, Encoder
from statdisc.formula.frame import Frame
from statdisc.formula.reading import read_frame

R = TypeVar("R", bound=Rule)
#: Posteriors that are held at a time on the way to decisions.
_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Predictor(Generic[R]):
    """An encoder, a rule and a decision. It holds no learning row that the rule does not need."""

    encoder: Encoder
    rule: R
    priors: Floats
    priors_given: bool  # False if they are the classes' shares
    decision: Decision
    takes_missing: bool
    calibration: Calibration | None = None

    @property
    def given_priors(self) -> Floats | None:
        """The priors, or None if they are the classes' shares."""
        return self.priors if self.priors_given else None

    @property
    def labels(self) -> pd.Index:
        """The classes, in the order of their codes. The caller may rename the index."""
        return self._labels.view()

    @cached_property
    def _labels(self) -> pd.Index:
        return label_index(self.encoder.classes)

    def encode(self, new: Data | Frame, *, strict: bool = True) -> Encoded:
        """New rows as the rule's matrix. `strict` is that of `Encoder.encode`."""
        if isinstance(new, dict) and (row := self.encoder.encode_row(new)):
            return row
        frame = read_frame(new)
        if self.rule.only_reads() and (rows := self.encoder.borrow(frame)):
            return rows
        return self.encoder.encode(frame, keep_missing=self.takes_missing, strict=strict)

    def score(self, X: Floats) -> Scores:
        """The posteriors of encoded rows."""
        check_by_class(len(X), classes := len(self.priors))
        if not len(X):
            return Scores(np.empty((0, classes)))
        return self.calibrated(scores_of(self.rule, X, classes))

    def calibrated(self, scores: Scores) -> Scores:
        """The rule's own scores after any calibration."""
        return scores._replace(proba=self.calibration(scores.proba)) if self.calibration else scores

    def parts(self, X: Floats) -> list[slice]:
        """The rows in blocks whose posteriors take little memory. There is at least one."""
        return blocks(max(len(X), 1), _CELLS // len(self.priors))

    def decide(self, rows: Encoded, unscorable: int = -1, least: float | None = None) -> Ints:
        """The code of the class decided on for every row; -1 if its posterior is below `least`."""
        codes = []
        for part in self.parts(rows.X):
            codes.append(decision := self.decision(scores := self.score(rows.X[part])))
            if least is not None:
                decision[~reaches(scores.proba[np.arange(len(decision)), decision], least)] = -1
        return rows.spread(np.concatenate(codes), unscorable)

    def predict(self, rows: Encoded, least: float | None = None) -> pd.Series:
        """The label of the class decided on, for every row."""
        labels = as_labels(self.decide(rows, least=least), self._labels)
        return pd.Series(labels, rows.index, name=self.encoder.response.name, copy=False)

    def predict_proba(self, rows: Encoded) -> pd.DataFrame:
        """The posteriors of every row, with a column for each class."""
        check_by_class(len(rows.index), len(self.priors))
        return pd.DataFrame(
            rows.spread(unsqueezed(self.score(rows.X).proba), np.nan),
            rows.index,
            self.labels,
            copy=False,
        )


def label_index(classes: Sequence[Hashable]) -> pd.Index:
    """The labels as a flat index, even if they are tuples."""
    return pd.Index(list(classes), tupleize_cols=False)


def as_labels(codes: Ints, labels: pd.Index) -> Any:
    """The label of each code, missing for -1. Integers and booleans stay what they are."""
    if codes.min(initial=0) >= 0:
        return labels.array.take(codes)
    nullable = pd.array(labels.to_numpy()) if labels.dtype.kind in "iub" else labels.array
    return nullable.take(codes, allow_fill=True)
