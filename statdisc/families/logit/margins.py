"""Marginal effects by variable, each carried through every column that the variable enters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.sample import Sample
from statdisc.core.sums import Summed
from statdisc.core.types import Floats, Ints
from statdisc.families.logit.effects import average_probability, average_slope
from statdisc.families.logit.multilogit import LogitRule
from statdisc.formula.coding import fill_matrix
from statdisc.formula.columns import as_numbers, kind_of
from statdisc.formula.encoder import Encoder
from statdisc.formula.frame import Frame

#: The step of a numerical derivative, in standard deviations.
_STEP = 1e-5


def marginal_effects(
    rule: LogitRule, sample: Sample, encoder: Encoder, design: Any
) -> list[tuple[str, Floats]]:
    """Each effect with its name. On a source they take one pass."""
    if not isinstance(sample, Summed):
        return list(Margins(rule, sample, encoder, design.frame.take(design.rows)))
    sums = design.total(partial(_of_batch, rule, sample.positions, encoder), "margins")
    return [(name, total / sample.counts.sum()) for name, total in sums.items()]


def _of_batch(rule: LogitRule, positions: Ints, encoder: Encoder, rows: Any) -> dict[str, Floats]:
    sample, frame = rows.sample.keep_columns(positions), rows.screened.rows_of(rows.batch.frame)
    return {
        name: mean * sample.counts.sum() for name, mean in Margins(rule, sample, encoder, frame)
    }


@dataclass(frozen=True, eq=False)
class Margins:
    """The average marginal effects of a rule that was learned on `sample`."""

    rule: LogitRule
    sample: Sample
    encoder: Encoder
    frame: Frame  # the rows of the sample

    def __iter__(self) -> Iterator[tuple[str, Floats]]:
        """Each effect with its name, in the order of the formula."""
        done: set[str] = set()
        for v, variable in self.encoder.variables.items():
            if variable.levels is not None:
                yield from self._level_changes(v)
            elif inputs := self._numeric_inputs(v):
                yield from ((name, self._input_slope(name)) for name in inputs if name not in done)
                done.update(inputs)
            else:
                yield from self._own_slopes(v)

    @cached_property
    def _columns_of(self) -> dict[int, list[int]]:
        """The rule's columns that each variable enters."""
        entered: dict[int, list[int]] = {}
        for j, recipe in enumerate(self.encoder.recipes):
            for part in recipe.parts:
                entered.setdefault(part.variable, []).append(j)
        return entered

    @cached_property
    def _values(self) -> dict[int, np.ndarray]:
        return {v: variable.read(self.frame) for v, variable in self.encoder.variables.items()}

    @cached_property
    def _readers(self) -> dict[str, list[int]]:
        """The numeric variables that are computed from each column of the data."""
        readers: dict[str, list[int]] = {}
        for v, variable in self.encoder.variables.items():
            if variable.levels is None:
                for name in self._numeric_inputs(v):
                    readers.setdefault(name, []).append(v)
        return readers

    def _numeric_inputs(self, v: int) -> list[str]:
        inputs = {name: self.frame[name] for name in self.encoder.variables[v].expression.inputs}
        return [name for name, x in inputs.items() if x.ndim == 1 and kind_of(x) == "number"]

    def _with(self, changed: Mapping[int, np.ndarray]) -> tuple[Ints, Floats]:
        """The columns that other values of some variables change, and what they become."""
        columns = np.unique([j for v in changed for j in self._columns_of[v]])
        recipes = [self.encoder.recipes[j] for j in columns]
        return columns, fill_matrix(recipes, {**self._values, **changed}, len(self.frame))

    def _level_changes(self, v: int) -> Iterator[tuple[str, Floats]]:
        """Every row at one level, against every row at the level that has no column."""
        variable = self.encoder.variables[v]
        levels = variable.levels or ()
        recipes = (self.encoder.recipes[j] for j in self._columns_of[v])
        picks = [part.pick for recipe in recipes for part in recipe.parts if part.variable == v]
        indicated = {pick for pick in picks if isinstance(pick, int)}
        base = min(set(range(len(levels))) - indicated, default=0)

        def at(level: int) -> Floats:
            changed = self._with({v: np.full(len(self.frame), level)})
            return average_probability(self.rule, self.sample, *changed)

        at_base = at(base)
        for level, label in enumerate(levels):
            if level != base:
                yield f"{variable.name}[{label} - {levels[base]}]", at(level) - at_base

    def _input_slope(self, name: str) -> Floats:
        """The derivative in one numeric column of the data."""
        x = as_numbers(name, self.frame[name])
        # Near zero the step shrinks, for log(x). It is always long enough to change x.
        spread = x.std() if np.ptp(x) else abs(x[0]) or 1  # a batch may have just one value
        step = _STEP * np.where(x == 0, spread, np.minimum(np.abs(x), spread))
        step = np.maximum(step, 4 * np.spacing(np.abs(x)))

        def one_sided(moved: Floats) -> tuple[Ints, Floats]:
            frame = self.frame.with_columns({name: pd.Series(moved, self.frame.index)})
            readers = {v: self.encoder.variables[v] for v in self._readers[name]}
            columns, X = self._with({v: readers[v].read(frame, strict=False) for v in readers})
            return columns, (X - self.sample.X[:, columns]) / (moved - x)[:, None]

        with np.errstate(all="ignore"):
            (columns, up), (_, down) = one_sided(x + step), one_sided(x - step)
        # On a jump, a kink or the edge of the domain, the sides differ: take the gentler one.
        gentler = np.where(np.isnan(down) | (np.abs(up) < np.abs(down)), up, down)
        smooth = np.abs(up - down) <= 0.01 * np.abs(up + down)
        slopes = np.where(smooth, (up + down) / 2, gentler)
        return average_slope(self.rule, self.sample, columns, slopes)

    def _own_slopes(self, v: int) -> Iterator[tuple[str, Floats]]:
        """For a matrix, or numbers made from text: the derivative in each of its own columns."""
        variable, values = self.encoder.variables[v], self._values[v]
        suffixes = variable.suffixes or ("",)
        columns, at_zero = self._with({v: np.zeros_like(values)})
        for suffix, unit in zip(suffixes, np.eye(len(suffixes)), strict=True):
            slopes = self._with({v: np.zeros_like(values) + unit})[1] - at_zero
            yield variable.name + suffix, average_slope(self.rule, self.sample, columns, slopes)
