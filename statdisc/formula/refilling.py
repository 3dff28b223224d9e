"""What a sample with filled gaps can do with its raw rows: fill them again, once or many times."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from statdisc.base.errors import StatdiscError, quote
from statdisc.base.threads import blocks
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
#: A variable is scarce in a class that has it in fewer cases, and in a smaller share, than these.
_FEWEST_SEEN, _LEAST_SEEN = 10, 0.25
#: Cells of the imputations whose terms are computed at a time.
_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Refilling:
    """The raw inputs of the design's rows as a `frame`, and the `encoder` that learned from all."""

    frame: Frame
    encoder: FillingEncoder
    #: The rows and the chains of the last whole fit and the last refit, which ask for them again.
    _latest: dict[bool, tuple[bytes, Chains]] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.frame, self.encoder)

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
        for cases, X, _ in self._stacked(sample):
            yield from (replace(cases, X=part) for part in np.split(X, len(X) // cases.n_rows))

    def as_batches(self, sample: Sample) -> Iterator[tuple[Sample, Frame]]:
        """The imputations with their data, weighted to add up to one sample; or the filling."""
        if any(each.asks_for_gaps for each in self.encoder.variables.values()):
            raise StatdiscError(
                "A variable cannot be followed both through its imputations and through a term "
                "that tests for its gaps. Make that term a column of the data."
            )
        cases = None
        for cases, X, frame in self._stacked(sample):
            every = cases.take(np.arange(len(X)) % cases.n_rows)
            yield replace(every, X=X, weights=every.w / IMPUTATIONS).only(sample.columns), frame
        if cases is None:
            yield sample, self.encoder.filled(self.frame, False)

    def _stacked(self, sample: Sample) -> Iterator[tuple[Sample, Floats, Frame]]:
        """The sample's cases, and the matrix and the data of a few imputations at a time."""
        imputer = self.encoder.imputer
        predictors = np.maximum(imputer.filling.levels - 1, 1).sum() + len(sample.classes)
        if predictors > min(_MOST_PREDICTORS, sample.cases.sum() / 2):
            return
        # Rows and variables are put in an order of their own, so that the user's does not matter.
        by_name = np.argsort([column.name for column in imputer.reader.columns])
        values = imputer.values(self.frame.take(sample.rows))
        if scarce_in_class(values, sample.y, sample.weights):
            return
        cases = _cases(sample, values[:, by_name])
        encoder, raw = self._of(sample, refill=True), self.frame.take(cases.rows).numbered()
        start = encoder.imputer.filling.filled(values := imputer.values(raw))[0]
        filled = imputer.as_frame(start, raw, encoder.computed_from)
        once = encoder.matrix(filled, raw, strict=False)[0]
        units = None if cases.groups is None else as_they_appear(cases.groups)
        key = np.r_[cases.rows, cases.y, cases.w, () if units is None else units].tobytes()
        known, chains = self._latest.get(sample.resampled, (None, None))
        if chains is None or key != known:
            scales, gaps = _on_scales_of_terms(encoder, start, filled), np.isnan(values)
            given = imputer.filling.levels, _partners(encoder), by_name, cases.y, cases.w, units
            chains = Chains(start, scales, gaps, *given)
            self._latest[sample.resampled] = key, chains
        for some in blocks(IMPUTATIONS, 1 + _CELLS // once.size):
            drawn = chains.imputations(some)
            rows = np.arange(len(drawn)) % cases.n_rows
            frame = imputer.as_frame(drawn, tiled := raw.take(rows), encoder.computed_from)
            X = encoder.matrix(frame, tiled, strict=False)[0]
            X = np.where(np.isnan(X), once[rows], X)  # a term may be undefined at a drawn value
            yield replace(cases, columns=encoder.columns), X, frame

    def _of(self, sample: Sample, *, refill: bool = False) -> FillingEncoder:
        """The encoder that made the sample's columns."""
        learns = refill or any(each.learns for each in self.encoder.plain.variables.values())
        if not (learns and sample.resampled):
            return self.encoder
        return self.encoder.relearned(self.frame.take(sample.rows), sample.weights)


def scarce_in_class(values: Floats, y: Ints, w: Floats | None) -> tuple[int, int] | None:
    """A variable and a class in which it was hardly ever observed, if there are such."""
    w = np.ones(len(y)) if w is None else w
    for r in np.unique(y).tolist():
        seen = w[y == r] @ ~np.isnan(values[y == r])
        if (scarce := seen < min(_FEWEST_SEEN, _LEAST_SEEN * w[y == r].sum())).any():
            return int(scarce.argmax()), r
    return None


def _cases(sample: Sample, values: Floats) -> Sample:
    """A row for each case, sorted by class and `values`. Of very many cases, some share a row."""
    parts = np.ones(sample.n_rows) if sample.bootstrapped else np.maximum(np.rint(sample.w), 1)
    if parts.sum() > _MOST_CASES:
        parts = np.where(np.isnan(values).any(axis=1), parts, 1)
        parts = np.ceil(parts * min(_MOST_CASES / parts.sum(), 1))
    order = np.lexsort(keys := [sample.w / parts, *np.nan_to_num(values.T, nan=np.inf), sample.y])
    if (groups := sample.groups) is not None:  # equal rows go by the other rows of their groups
        ranks = np.unique(np.transpose(keys[::-1]), axis=0, return_inverse=True)[1].ravel()
        order = np.lexsort([np.bincount(groups, np.sqrt(ranks + 1)).astype("f4")[groups], ranks])
    cases = sample.take(rows := np.repeat(order, parts[order].astype(np.intp)))
    weights, resampled = (sample.w / parts)[rows], sample.resampled
    return replace(cases, weights=weights, resampled=resampled, relearn=None, gaps=None)


def _on_scales_of_terms(encoder: FillingEncoder, values: Floats, filled: Frame) -> Floats:
    """The values, with ``log(x)`` or the like for an x that enters the formula only in that way."""
    scales, variables = values.copy(), encoder.variables.values()
    readers = Counter(name for each in variables for name in each.expression.inputs)
    for each in variables:
        name, *more = each.expression.inputs
        is_number = each.tree and each.levels is None and each.suffixes is None
        places = encoder.imputer.places_of([name])
        if is_number and not more and readers[name] == 1 == len(places):
            term, first = each.read(filled, strict=False), np.unique(values[:, places], True)[1]
            if (np.diff(term[first]) > 0).all() or (np.diff(term[first]) < 0).all():
                scales[:, places[0]] = term
    return np.where(encoder.imputer.filling.levels > 0, values, scales)


def _partners(encoder: FillingEncoder) -> list[list[int]]:
    """For each of the imputer's columns, the others with which it enters some term."""
    found: list[set[int]] = [set() for _ in encoder.imputer.reader.columns]
    for recipe in encoder.recipes:
        each = (encoder.variables[part.variable].expression.inputs for part in recipe.parts)
        if len(names := {name for inputs in each for name in inputs}) > 1:
            for j in (together := encoder.imputer.places_of([*names]).tolist()):
                found[j].update(together)
    return [sorted(own - {j}) for j, own in enumerate(found)]
