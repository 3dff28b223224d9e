"""What a sample with filled gaps can do with its raw rows: fill them again, once or many times."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats, Ints
from statdisc.formula.imputer import FillingEncoder
from statdisc.frames.frame import Frame
from statdisc.gaps.chains import IMPUTATIONS, Chains
from statdisc.learn.folds import as_they_appear
from statdisc.learn.sample import Column, Sample

#: Multiple imputation takes up to so many columns and classes, and two cases for each.
_MOST_PREDICTORS = 150
#: Up to so many cases, a weighted row is imputed once for each of its cases.
_MOST_CASES = 100_000


@dataclass(frozen=True, eq=False)
class Refilling:
    """The raw inputs of the design's rows as a `frame`, and the `encoder` that learned from all."""

    frame: Frame
    encoder: FillingEncoder

    def __call__(self, train: Sample, rows: Ints) -> tuple[Floats, Sequence[Column]]:
        """The imputer and the terms learned again, as `Sample.relearn` asks."""
        encoder = self.encoder.relearned(self.frame.take(train.rows), train.weights)
        X = encoder.encode(self.frame.take(rows), keep_missing=True, strict=False).X
        if (lost := np.isnan(X).any(axis=0)).any():
            name = encoder.columns[int(lost.argmax())].term.name
            raise StatdiscError(f"{quote(name)} is undefined in some rows once they are filled.")
        return X, encoder.columns

    def observed(self, sample: Sample) -> Sample:
        frame = self.frame.take(sample.rows)
        X = self._of(sample).unfilled.encode(frame, keep_missing=True, strict=False).X
        return replace(sample, X=X, columns=self.encoder.columns, relearn=None, gaps=None)

    def imputations(self, sample: Sample) -> Iterator[Sample]:
        return (completed for completed, _ in self._with_frames(sample))

    def as_batches(self, sample: Sample) -> Iterator[tuple[Sample, Frame]]:
        """The imputations with their data, weighted to add up to one sample; or the filling."""
        if any(each.asks_for_gaps for each in self.encoder.variables.values()):
            raise StatdiscError(
                "A variable cannot be followed both through its imputations and through a term "
                "that tests for its gaps. Make that term a column of the data."
            )
        completed = None
        for completed, frame in self._with_frames(sample):
            yield replace(completed.only(sample.columns), weights=completed.w / IMPUTATIONS), frame
        if completed is None:
            yield sample, self.encoder.filled(self.frame, False)

    def _with_frames(self, sample: Sample) -> Iterator[tuple[Sample, Frame]]:
        """Each imputation in all the design's columns, with the data that it was computed from."""
        imputer, levels = self.encoder.imputer, self.encoder.imputer.filling.levels
        predictors = np.maximum(levels - 1, 1).sum() + len(sample.classes)
        if predictors > min(_MOST_PREDICTORS, sample.cases.sum() / 2):
            return
        encoder, values = (
            self._of(sample, refill=True),
            imputer.values(self.frame.take(sample.rows)),
        )
        # Rows and variables are put in an order of their own, so that the user's does not matter.
        by_name = np.argsort([column.name for column in imputer.reader.columns])
        rows, w = _cases(sample, values)
        order = np.lexsort([w, *values[rows][:, by_name].T, sample.y[rows]])
        cases = replace(sample.take(rows := rows[order]), weights=w[order], relearn=None, gaps=None)
        cases = replace(cases, columns=encoder.columns, resampled=sample.resampled)
        raw, values, back = (
            self.frame.take(cases.rows).numbered(),
            values[rows],
            np.argsort(by_name),
        )
        partners = [back[own].tolist() for own in map(self._partners().__getitem__, by_name)]
        start, gaps = encoder.imputer.filling.filled(values), np.isnan(values)
        units = None if cases.groups is None else as_they_appear(cases.groups)
        given = start[:, by_name], gaps[:, by_name], levels[by_name], partners
        once = encoder.encode(raw, keep_missing=True, strict=False).X
        for drawn in Chains(*given, cases.y, cases.w, units):
            frame = imputer.as_frame(drawn[:, back], raw, encoder.computed_from)
            X = encoder.matrix(frame, raw, strict=False)[0]
            yield replace(cases, X=np.where(np.isnan(X), once, X)), frame

    def _of(self, sample: Sample, *, refill: bool = False) -> FillingEncoder:
        """The encoder that made the sample's columns."""
        learns = refill or any(each.learns for each in self.encoder.plain.variables.values())
        if not (learns and sample.resampled):
            return self.encoder
        return self.encoder.relearned(self.frame.take(sample.rows), sample.weights)

    def _partners(self) -> list[Ints]:
        """For each of the imputer's columns, the others with which it enters some term."""
        encoder = self.encoder
        found: list[set[int]] = [set() for _ in encoder.imputer.reader.columns]
        for recipe in encoder.recipes:
            each = (encoder.variables[part.variable].expression.inputs for part in recipe.parts)
            if len(names := {name for inputs in each for name in inputs}) > 1:
                for j in (together := encoder.imputer.places_of([*names]).tolist()):
                    found[j].update(together)
        return [np.array(sorted(own - {j}), dtype=np.intp) for j, own in enumerate(found)]


def _cases(sample: Sample, values: Floats) -> tuple[Ints, Floats]:
    """Row numbers and weights, with a row for each case. Of very many, some share a row."""
    parts = np.ones(sample.n_rows) if sample.bootstrapped else np.maximum(np.rint(sample.w), 1)
    if parts.sum() > _MOST_CASES:
        parts = np.where(np.isnan(values).any(axis=1), parts, 1)
        parts = np.ceil(parts * min(_MOST_CASES / parts.sum(), 1))
    rows = np.repeat(np.arange(sample.n_rows), parts.astype(np.intp))
    return rows, (sample.w / parts)[rows]
