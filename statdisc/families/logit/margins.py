"""Marginal effects by variable, each carried through every column that the variable enters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from statdisc.base.types import Floats, Ints
from statdisc.families.logit.binary_columns import Distinct
from statdisc.families.logit.delta import LikelihoodDelta
from statdisc.families.logit.effects import (
    STEP,
    Effects,
    as_change,
    as_slope,
    total_probability,
    total_slope,
    total_variance,
)
from statdisc.formula.coding import fill_matrix
from statdisc.formula.encoder import Encoder
from statdisc.frames.columns import as_numbers, kind_of
from statdisc.frames.frame import Frame
from statdisc.learn.sample import Sample
from statdisc.pipeline.pipeline import Pipeline

#: The name of a column of the data, or the numbers of a variable and of one of its columns.
Key: TypeAlias = str | tuple[int, int]
#: An effect's name, and whether it is a change or a slope.
Name: TypeAlias = tuple[str, bool]


def marginal_effects(
    delta: LikelihoodDelta[Any], pipeline: Pipeline[Any], cases: float, total: Callable[[Any], Any]
) -> tuple[list[str], Effects]:
    """The effects' names, and the effects class after class.

    `total` adds up a function of a batch and its rows of the data. It is called twice.
    """
    distinct = total(partial(_of_batch, Margins.distinct, delta, pipeline))
    pairs = {key: each.values for key, each in distinct.items() if each.is_pair}
    sums = total(partial(_of_batch, partial(Margins.sums, pairs=pairs), delta, pipeline))
    found = [
        (as_change if is_change else as_slope)(*both / cases)
        for (_, is_change), both in sums.items()
    ]
    if not found:
        return [], Effects(np.empty(0), *np.empty((2, 0, delta.size)))
    values, *gradients = (np.stack(each, axis=1) for each in zip(*found, strict=True))
    flat = (each.reshape(values.size, -1) for each in gradients)
    return [name for name, _ in sums], Effects(values.ravel(), *flat)


def _of_batch(job: Any, delta: Any, pipeline: Pipeline[Any], sample: Sample, frame: Frame) -> Any:
    return job(Margins(delta, pipeline, sample, frame))


@dataclass(frozen=True, eq=False)
class Margins:
    """The marginal effects of a logit on its learning rows, which are weighted to meet the priors.

    Each comes as the sums of the two averages that `as_change` or `as_slope` takes.
    """

    delta: LikelihoodDelta[Any]
    pipeline: Pipeline[Any]
    sample: Sample  # before any steps
    frame: Frame  # the rows of the sample

    @property
    def encoder(self) -> Encoder:
        return self.pipeline.encoder

    def distinct(self) -> dict[Key, Distinct]:
        """The distinct values of each numeric variable's columns, and of its numeric inputs."""
        found: dict[Key, Floats] = {}
        for v, variable in self.encoder.variables.items():
            if variable.levels is None:
                found |= {name: as_numbers(name, self.frame[name]) for name in self._inputs(v)}
                found |= {(v, k): x for k, x in enumerate(self._matrix(v).T)}
        return {key: Distinct.of(x) for key, x in found.items()}

    def sums(self, pairs: Mapping[Key, Any]) -> dict[Name, Floats]:
        """The effects times the cases. `pairs` has the values of each column that has just two."""
        return {name: np.array(two) for name, two in self._each(pairs)}

    def _each(self, pairs: Mapping[Key, Any]) -> Iterator[tuple[Name, Any]]:
        """Each effect with its name, in the order of the formula."""
        variables = self.encoder.variables.items()
        # A plain factor's effect includes that of any numbers computed from its column.
        plain = {
            each.expression.inputs[0] for _, each in variables if each.levels and not each.tree
        }
        done, finite = set(plain), plain | pairs.keys()
        for v, variable in variables:
            inputs, computed = self._inputs(v), variable.tree is not None
            follows = computed and finite.issuperset(variable.expression.inputs)
            if variable.levels is not None:
                if not (follows and any(name in pairs for name in inputs)):
                    yield from self._level_changes(v)
            elif not follows and (not inputs or (computed and self._is_binary(v, pairs))):
                yield from self._own_effects(v, pairs)
            else:
                for name in (name for name in inputs if name not in done):
                    if name in pairs:
                        yield self._input_change(name, *pairs[name])
                    elif kind_of(self.frame[name]) == "number":
                        yield (name, False), (self._input_slope(name), self._variance)
                done.update(inputs)

    def _is_binary(self, v: int, pairs: Mapping[Key, Any]) -> bool:
        """Whether a computed variable has just two values, and so no slope in what it reads."""
        return (v, 0) in pairs and self.encoder.variables[v].suffixes is None

    @cached_property
    def _variance(self) -> Floats:
        return total_variance(self.delta, self._Z, self._w)

    @cached_property
    def _Z(self) -> Floats:
        return self.delta.coordinates(self.pipeline.prepared(self.sample.X))

    @cached_property
    def _w(self) -> Floats:
        return self.sample.w * self.delta.rule.prior_factors[self.sample.y]

    def _moves(self, columns: Ints, changes: Floats) -> Floats:
        """How the rows move in the rule's basis when some columns of the design change."""
        if self.pipeline.transforms:
            X = self.sample.X.copy()
            X[:, columns] += changes
            return self.delta.coordinates(self.pipeline.prepared(X)) - self._Z
        basis = self.delta.rule.basis
        kept = np.isin(columns, basis.kept)
        places = basis.intercept + np.searchsorted(basis.kept, columns[kept])
        return (basis.transform[places].T @ changes[:, kept].T).T

    def _slope(self, columns: Ints, rates: Floats) -> Floats:
        """The derivative as some columns of the design change at these rates."""
        if not self.pipeline.transforms:
            return total_slope(self.delta, self._Z, self._w, self._moves(columns, rates))
        steps = (np.abs(rates) / _steps(self.sample.X[:, columns])).max(axis=1, keepdims=True)
        up, down = (self._moves(columns, k * rates / steps.clip(1e-300)) for k in (1, -1))
        return total_slope(self.delta, self._Z, self._w, (up - down) * steps / 2)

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

    def _inputs(self, v: int) -> list[str]:
        """The columns of numbers or booleans that a variable reads."""
        inputs = {name: self.frame[name] for name in self.encoder.variables[v].expression.inputs}
        return [n for n, x in inputs.items() if x.ndim == 1 and kind_of(x) in ("number", "boolean")]

    def _matrix(self, v: int) -> Floats:
        return self._values[v].reshape(len(self.frame), -1)

    def _read_with(self, name: str, values: Any, readers: list[int]) -> dict[int, np.ndarray]:
        """Some variables, when a column of the data has other values."""
        read = (each for v in readers for each in self.encoder.variables[v].expression.inputs)
        frame = self.frame.only(read).with_columns({name: pd.Series(values, self.frame.index)})
        return {v: self.encoder.variables[v].read(frame, strict=False) for v in readers}

    def _at(self, changed: Mapping[int, np.ndarray]) -> Floats:
        columns, X = self._with(changed)
        moves = self._moves(columns, X - self.sample.X[:, columns])
        return total_probability(self.delta, self._Z + moves, self._w)

    def _with(self, changed: Mapping[int, np.ndarray]) -> tuple[Ints, Floats]:
        """The columns that other values of some variables change, and what they become."""
        columns = np.unique([j for v in changed for j in self._columns_of[v]])
        recipes = [self.encoder.recipes[j] for j in columns]
        read = {part.variable for recipe in recipes for part in recipe.parts}
        values = {v: changed[v] if v in changed else self._values[v] for v in read}
        return columns, fill_matrix(recipes, values, len(self.frame))

    def _level_changes(self, v: int) -> Iterator[tuple[Name, Any]]:
        """Every row at one level, against every row at the level that has no column."""
        variable = self.encoder.variables[v]
        levels = variable.levels or ()
        recipes = (self.encoder.recipes[j] for j in self._columns_of[v])
        picks = [part.pick for recipe in recipes for part in recipe.parts if part.variable == v]
        indicated = {pick for pick in picks if isinstance(pick, int)}
        base = min(set(range(len(levels))) - indicated, default=0)

        def at(level: int) -> Floats:
            name = variable.expression.inputs[0]
            others = [] if variable.tree else [u for u in self.encoder.readers[name] if u != v]
            changed = self._read_with(name, levels[level], others) if others else {}
            return self._at({**changed, v: np.full(len(self.frame), level)})

        at_base = at(base)
        for level, label in enumerate(levels):
            if level != base:
                yield (f"{variable.name}[{label} - {levels[base]}]", True), (at_base, at(level))

    def _input_change(self, name: str, low: float, high: float) -> tuple[Name, Any]:
        """Every row at the higher of a column's two values, against every row at the lower."""
        ends: Any = (False, True) if kind_of(self.frame[name]) == "boolean" else (low, high)
        if pd.api.types.is_integer_dtype(self.frame[name].dtype):
            ends = int(low), int(high)
        both = [self._at(self._read_with(name, end, self.encoder.readers[name])) for end in ends]
        return _change_of(name, *ends), both

    def _input_slope(self, name: str) -> Floats:
        """The derivative in one numeric column of the data."""
        x = as_numbers(name, self.frame[name])
        step = _steps(x)

        def one_sided(moved: Floats) -> tuple[Ints, Floats]:
            numeric = self.encoder.numeric_readers(name)
            columns, X = self._with(self._read_with(name, moved, numeric))
            return columns, (X - self.sample.X[:, columns]) / (moved - x)[:, None]

        with np.errstate(all="ignore"):
            (columns, up), (_, down) = one_sided(x + step), one_sided(x - step)
        # On a jump, a kink or the edge of the domain, the sides differ: take the gentler one.
        gentler = np.where(np.isnan(down) | (np.abs(up) < np.abs(down)), up, down)
        smooth = np.abs(up - down) <= 0.01 * np.abs(up + down)
        slopes = np.where(smooth, (up + down) / 2, gentler)
        return self._slope(columns, slopes)

    def _own_effects(self, v: int, pairs: Mapping[Key, Any]) -> Iterator[tuple[Name, Any]]:
        """The effect of each column of a matrix, a binary variable or numbers made from text."""
        variable, values = self.encoder.variables[v], self._values[v]
        suffixes = variable.suffixes or ("",)
        columns, at_zero = self._with({v: np.zeros_like(values)})
        for k, unit in enumerate(np.eye(len(suffixes))):
            name = variable.name + suffixes[k]
            if ends := pairs.get((v, k)):
                both = [self._at({v: np.where(unit, end, values)}) for end in ends]
                yield _change_of(name, *ends), both
            else:
                slopes = self._with({v: np.zeros_like(values) + unit})[1] - at_zero
                yield (name, False), (self._slope(columns, slopes), self._variance)


def _steps(x: Floats) -> Floats:
    """A step for each value. Near zero it shrinks, for log(x), but it always changes x."""
    spread = np.where(np.ptp(x, axis=0), x.std(axis=0), np.abs(x[0]) + (x[0] == 0))
    step = STEP * np.where(x == 0, spread, np.minimum(np.abs(x), spread))
    return np.maximum(step, 4 * np.spacing(np.abs(x)))


def _change_of(name: str, low: float, high: float) -> Name:
    """A change of one unit is the effect per unit, and so needs no more than the name."""
    if not isinstance(low, bool) and high - low == 1:
        return name, True
    ends = (str(end) if isinstance(end, bool) else f"{end:.10g}" for end in (high, low))
    return f"{name}[{' - '.join(ends)}]", True
