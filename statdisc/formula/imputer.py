"""Filling the data's columns before the formula's terms are computed from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats, Ints, Labels
from statdisc.formula.coding import plan_columns
from statdisc.formula.encoder import Encoded, Encoder, inputs_of, with_terms_by_name
from statdisc.formula.expression import Expression
from statdisc.formula.variable import Variable, learn_variable
from statdisc.frames.columns import Values, missing_rows
from statdisc.frames.frame import Frame
from statdisc.gaps.filling import Filling
from statdisc.learn.sample import Column

#: Text that only terms read is taken for a factor if it has few labels, with some cases each.
_MOST_LABELS, _CASES_EACH = 100, 5


@dataclass(frozen=True, eq=False)
class _FilledFrame(Frame):
    """It has the `chances` of each filled factor's levels, beside the likeliest."""

    chances: Mapping[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Imputer:
    """A `reader` of the data's columns as numbers and codes, and their `filling`."""

    reader: Encoder
    filling: Filling

    @classmethod
    def learn(
        cls, response: Variable, terms: Sequence[Expression], frame: Frame, w: Floats | None
    ) -> Imputer:
        """The imputer of the columns that the terms read. It leaves out dates and free text."""
        plain, variables = set(inputs_of(each for each in terms if not each.tree)), []
        computed = [each for each in terms if each.tree]
        most = min(_MOST_LABELS, _or_ones(w, frame).sum() / _CASES_EACH)
        for name in inputs_of(terms):
            try:
                labels = _only_labels(name, computed, frame, w)
                variable = learn_variable(Expression.column(name), frame, w, as_labels=labels)[0]
            except StatdiscError:
                if name in plain:
                    raise
            else:
                free_text = variable.kind == "text" and len(variable.levels or ()) > most
                if name in plain or labels or not free_text:
                    variables.append(variable)
        each = [[v] for v in range(len(variables))]
        planned = plan_columns(each, variables, "codes", True, len(frame))
        reader, in_terms = (
            Encoder(response, dict(enumerate(variables)), *planned),
            inputs_of(computed),
        )
        levels = np.array([len(column.levels or ()) for column in reader.columns], dtype=np.intp)
        values = reader.encode(frame, keep_missing=True).X
        whole = np.array([column.name in in_terms for column in reader.columns], dtype=bool)
        whole[whole] = ~(values[:, whole] % 1 > 0).any(axis=0)  # as for I(parity == 0)
        return cls(reader, Filling.learn(values, _or_ones(w, frame), levels, whole))

    def relearned(self, frame: Frame, w: Floats | None) -> Imputer:
        """The imputer of the same columns and levels, as it would learn from other rows."""
        given = self.values(frame), _or_ones(w, frame), self.filling.levels, self.filling.whole
        return replace(self, filling=Filling.learn(*given))

    def values(self, frame: Frame, *, strict: bool = True) -> Floats:
        """The numbers and codes of some rows, with NaN for their gaps."""
        return self.reader.encode(frame, keep_missing=True, strict=strict).X

    def filled(self, frame: Frame, inputs: Sequence[str], *, strict: bool = True) -> Frame:
        """The frame without gaps. `inputs` are the columns that terms compute with."""
        values = self.values(frame, strict=strict)
        if not np.isnan(values).any():
            return frame
        values, chances = self.filling.filled(values)
        filled, columns = self.as_frame(values, frame, inputs), self.reader.columns
        by_name = {columns[j].name: own for j, own in chances.items()}
        return _FilledFrame(filled.table, filled.extra, chances=by_name)

    def levels_of(self, variable: Variable) -> Labels | None:
        """If a factor of the formula is made of one filled factor alone, the levels of that."""
        name, *others = variable.expression.inputs
        if others or variable.levels is None or variable.asks_for_gaps or name not in self._places:
            return None
        return self._places[name][0].levels

    def as_frame(self, values: Floats, frame: Frame, inputs: Sequence[str]) -> Frame:
        """The frame with these `values` in its gaps. The `inputs` of terms keep their types."""
        plain = self.reader.plain
        table = pd.DataFrame(values[:, plain.places], frame.index, self._plain_names, copy=False)
        extra = {name: frame[name] for name in inputs}
        for name in {
            *extra,
            *(each.name for each in plain.variables.values()),
        } & self._places.keys():
            variable, own = self._places[name]
            extra[name] = _with_values(frame[name], values[:, own], variable)
        return Frame(table, extra)

    @cached_property
    def _plain_names(self) -> pd.Index:
        return pd.Index(self.reader.plain.names)

    @cached_property
    def _places(self) -> dict[str, tuple[Variable, list[int]]]:
        """By name, each variable and its columns, of which only a matrix has several."""
        found: dict[str, tuple[Variable, list[int]]] = {}
        for j, recipe in enumerate(self.reader.recipes):
            variable = self.reader.variables[recipe.parts[0].variable]
            found.setdefault(variable.name, (variable, []))[1].append(j)
        return found

    def places_of(self, names: Sequence[str]) -> Ints:
        """The columns of the `values` that hold these of the data's."""
        known = (self._places[name][1] for name in names if name in self._places)
        return np.array([j for own in known for j in own], dtype=np.intp)


@dataclass(frozen=True, eq=False, kw_only=True)
class FillingEncoder(Encoder):
    """An encoder that first fills the gaps, and so reads all columns of its `imputer`."""

    imputer: Imputer

    @classmethod
    def of(cls, encoder: Encoder, imputer: Imputer) -> Self:
        """The `encoder` after the imputer."""
        return cls(**{f.name: getattr(encoder, f.name) for f in fields(Encoder)}, imputer=imputer)

    @cached_property
    def unfilled(self) -> Encoder:
        return Encoder(self.response, self.variables, self.columns, self.recipes, self.plain)

    @cached_property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys([*self.unfilled.inputs, *self.imputer.reader.inputs]))

    @cached_property
    def computed_from(self) -> list[str]:
        """The columns that terms compute with."""
        return inputs_of(each.expression for each in self.variables.values() if each.tree)

    def keep(self, columns: Sequence[Column]) -> Encoder:
        return self if columns is self.columns else self.of(super().keep(columns), self.imputer)

    def filled(self, frame: Frame, strict: bool) -> Frame:
        frame = with_terms_by_name(frame, self.plain.variables.values())
        frame.require(self.computed_from, "The new data")
        return self.imputer.filled(frame, self.computed_from, strict=strict)

    def chances(self, filled: Frame) -> dict[int, Floats]:
        given, found = getattr(filled, "chances", {}), {}
        for v, variable in self.plain.variables.items():
            name, levels = variable.expression.inputs[0], self.imputer.levels_of(variable)
            if levels and name in given:
                each = pd.Series(list(levels), dtype=object).infer_objects().to_frame(name)
                codes = variable.read(Frame(each), strict=False)
                found[v] = given[name] @ (codes[:, None] == np.arange(len(variable.levels or ())))
        return found

    def relearned(self, frame: Frame, w: Floats | None) -> Self:
        own = replace(self, imputer=self.imputer.relearned(frame, w), known_plain=self.plain)
        return Encoder.relearned(own, frame, w)

    def encode_row(self, row: dict[Any, Any]) -> Encoded | None:
        return super().encode_row(row) if row.keys() >= set(self.inputs) else None

    def columns_read(self, header: Frame, *, truth: bool = False) -> list[str]:
        own = super().columns_read(header, truth=truth)
        return list(dict.fromkeys([*own, *self.imputer.reader.columns_read(header)]))


def _only_labels(name: str, terms: Sequence[Expression], frame: Frame, w: Floats | None) -> bool:
    """Whether a term gives each of a column's values a level, as ``factor(stage)`` does."""
    for term in (each for each in terms if name in each.inputs):
        with suppress(StatdiscError):
            variable, x = learn_variable(term, frame, w)[0], frame[name]
            is_factor = variable.kind in ("category", "text") and x.ndim == 1
            if is_factor and len(variable.levels or ()) >= x.nunique():
                return True
    return False


def _with_values(old: Values, values: Floats, variable: Variable) -> Values:
    """A column with `values` in its gaps, which are codes if the variable has levels."""
    if (gaps := missing_rows(old)) is None:
        return old
    if isinstance(old, pd.DataFrame):
        return pd.DataFrame(values, old.index, old.columns)
    if variable.levels is None:
        single = getattr(old.dtype, "numpy_dtype", old.dtype) == np.float32
        return pd.Series(values[:, 0], old.index, np.float32 if single else float, old.name)
    labels = pd.Index(variable.levels, object, tupleize_cols=False)[values[gaps, 0].astype(int)]
    keeps_type = (
        isinstance(old.dtype, pd.CategoricalDtype) and labels.isin(old.dtype.categories).all()
    )
    cells = old.array.copy() if keeps_type else old.to_numpy(object, copy=True)
    cells[gaps] = labels
    return pd.Series(cells, old.index, name=old.name).infer_objects()


def _or_ones(w: Floats | None, frame: Frame) -> Floats:
    return np.ones(len(frame)) if w is None else w
