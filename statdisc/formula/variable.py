"""A formula's variable once it has met the training rows: numbers, or a factor's codes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core import limits
from statdisc.core.errors import StatdiscError, quote
from statdisc.core.sample import repeated_rows
from statdisc.core.types import Bools, Floats, Labels
from statdisc.formula import columns
from statdisc.formula.expression import Expression
from statdisc.formula.frame import Frame, Values, is_vector
from statdisc.formula.functions import Declared
from statdisc.formula.text import refuse_disguised
from statdisc.formula.tree import Node, evaluate, learn


@dataclass(frozen=True, eq=False)
class Variable:
    """An expression with all that it learned, so that new rows are read as the old were."""

    expression: Expression
    types: tuple[Any, ...]  # for each input: "number", its Categorical type, or None
    tree: Node | None  # the expression's tree, with what it learned as constants
    kind: str = "number"  # what it gave: "number", "boolean", "category" or "text"
    levels: Labels | None = None  # None for numbers
    ordered: bool = False
    declared: bool = False
    contrast: Any = None
    suffixes: tuple[str, ...] | None = None  # for a matrix, the name of each column

    @property
    def name(self) -> str:
        return self.expression.name

    def read(self, frame: Frame, *, strict: bool = True) -> np.ndarray:
        """Floats with NaN, or codes with -1, for missing. Unless `strict`, unseen is missing."""
        values = self.evaluate(frame, strict=strict)[0]
        if self.levels is not None:
            return columns.match_levels(self.name, values, self.levels, strict=strict)
        numbers = columns.as_numbers(self.name, values)
        if numbers.shape[1:] != (() if self.suffixes is None else (len(self.suffixes),)):
            raise StatdiscError(f"{quote(self.name)} has not the columns that it was fitted with.")
        if strict:
            return _finite(self.name, numbers)
        return np.where(np.abs(numbers) < limits.MAGNITUDE, numbers, np.nan)

    @property
    def learns(self) -> bool:
        """Whether it took anything from the learning rows, such as a mean or knots."""
        return self.tree is not self.expression.tree

    def relearned(self, frame: Frame, weights: Floats | None) -> Variable:
        """The variable as it would learn from other rows. Its levels and columns stay."""
        cases = frame.take(repeated_rows(weights, 1), self.expression.inputs)
        return replace(self, tree=self._run(learn, self.expression.tree, cases, True)[0])

    def evaluate(self, frame: Frame, *, strict: bool = True) -> tuple[Values, Declared | None]:
        """The expression's value, one entry a row, and its declaration as a factor, if any."""
        if self.tree is None:
            return frame[self.name], None
        value = self._run(evaluate, self.tree, frame, strict)
        declared = value if isinstance(value, Declared) else None
        values = _one_per_row(self.name, declared.values if declared else value, len(frame))
        missing = missing_inputs(self.expression, frame)
        if missing is not None:  # NaN > 0 is False, but it must be missing
            values = values[~missing].reindex(values.index)
        return values, declared

    def _run(self, action: Callable[..., Any], tree: Any, frame: Frame, strict: bool) -> Any:
        typed = zip(self.expression.inputs, self.types, strict=True)
        inputs = [_as_trained(name, frame[name], trained, strict) for name, trained in typed]
        try:
            with self.expression.running(frame):
                return action(tree, inputs)
        except StatdiscError:
            _blame_inputs(self.expression, frame)
            raise


def learn_variable(
    expression: Expression, frame: Frame, weights: Floats | None, *, as_labels: bool = False
) -> tuple[Variable, np.ndarray]:
    """A variable and its values in the training rows. With `as_labels`, numbers are labels too."""
    name, tree = expression.name, expression.tree
    types = () if tree is None else tuple(_type_of(frame[column]) for column in expression.inputs)
    # The scope may hold whole frames. The tree has taken what it needs from there.
    variable = Variable(replace(expression, constants={}) if types else expression, types, tree)
    if not expression.row_by_row:
        variable = variable.relearned(frame, weights)
    values, declared = variable.evaluate(frame)
    if not expression.row_by_row:
        _refuse_if_batch_matters(variable, frame.take(np.arange(len(frame)), expression.inputs))
    kind = "category" if declared else columns.kind_of(values)
    if kind in ("date", "other"):
        columns.refuse_unusable(name, values)
    if kind == "number":
        numbers = _finite(name, columns.as_numbers(name, values))
        if not as_labels:
            suffixes = None if values.ndim == 1 else tuple(f"[{label}]" for label in values.columns)
            return variable if suffixes is None else replace(variable, suffixes=suffixes), numbers
    codes, levels = columns.as_factor(name, values)
    if kind == "text" and not as_labels:
        if expression.tree is not None:
            _blame_inputs(expression, frame)
        refuse_disguised(name, levels)
    return replace(
        variable,
        kind=kind,
        levels=levels,
        ordered=bool(getattr(values.dtype, "ordered", False)),
        declared=declared is not None,
        contrast=declared.contrast if declared else None,
    ), codes


def missing_inputs(expression: Expression, frame: Frame) -> Bools | None:
    """The rows in which a missing input makes the variable missing; None if there are none."""
    if expression.sees_missing:
        return None
    found = [columns.missing_rows(frame[name]) for name in expression.inputs]
    masks = [mask for mask in found if mask is not None]
    return np.logical_or.reduce(masks) if masks else None


def is_missing(values: np.ndarray) -> Bools:
    """The missing rows among a variable's values."""
    if values.dtype.kind != "f":
        return values < 0
    return np.isnan(values) if values.ndim == 1 else np.isnan(values).any(axis=1)


def _type_of(values: Values) -> Any:
    kind = columns.kind_of(values)
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.CategoricalDtype):
        return values.dtype
    return kind if kind == "number" else None


def _as_trained(name: str, values: Values, trained: Any, strict: bool) -> Values:
    """An input as it was in training, so that comparisons and codes mean the same."""
    values = values.reset_index(drop=True)
    if isinstance(trained, pd.CategoricalDtype):
        codes = columns.match_levels(name, values, tuple(trained.categories), strict=strict)
        return pd.Series(pd.Categorical.from_codes(codes, dtype=trained))
    if trained == "number":
        numbers = columns.as_numbers(name, values)
        if strict:
            _finite(name, numbers)
        if columns.kind_of(values) != "number":
            return pd.Series(numbers)
    return values


def _finite(name: str, numbers: Floats) -> Floats:
    if numbers.max(initial=0) < limits.MAGNITUDE > -numbers.min(initial=0):  # False with NaN
        return numbers
    if np.isinf(numbers).any():
        raise StatdiscError(
            f"{quote(name)} is infinite in {np.isinf(numbers).sum():,} of the rows. "
            "Drop them or set them to missing; for a logarithm of zero, use log1p()."
        )
    if (np.abs(numbers) >= limits.MAGNITUDE).any():
        raise StatdiscError(
            f"{quote(name)} has values beyond {limits.MAGNITUDE:g}. Use larger units."
        )
    return numbers


def _one_per_row(name: str, value: Any, rows: int) -> Values:
    if not is_vector(value) or len(value) != rows:
        raise StatdiscError(f"The term {quote(name)} does not give one value for each row.")
    if isinstance(value, pd.Series | pd.DataFrame):
        return value.reset_index(drop=True)
    return pd.DataFrame(value) if getattr(value, "ndim", 1) == 2 else pd.Series(value)


def _blame_inputs(expression: Expression, frame: Frame) -> None:
    for name in expression.inputs:
        if columns.kind_of(frame[name]) == "text":
            columns.refuse_unusable(name, frame[name])


def _refuse_if_batch_matters(variable: Variable, frame: Frame) -> None:
    """Replay the variable on parts of the training rows: each row must keep its value."""
    whole, n = variable.evaluate(frame)[0], len(frame)
    alone = set(np.linspace(0, n - 1, 4).astype(int))
    for name, trained in zip(variable.expression.inputs, variable.types, strict=True):
        if isinstance(trained, str) and frame[name].ndim == 1:
            order = np.argsort(columns.as_numbers(name, frame[name]))
            alone |= {order[0], order[max(frame[name].count() - 1, 0)]}
    for rows in [np.arange(n)[::-2][:1000], *(np.array([row]) for row in alone)]:
        try:
            same = _same(variable.evaluate(frame.take(rows))[0], whole.take(rows))
        except StatdiscError:
            same = False
        if not same:
            raise StatdiscError(
                f"The value of {quote(variable.name)} in one row depends on the other rows, so "
                "new rows could not be scored alike. Use fixed numbers, as in pd.cut(x, [0, 1, "
                "5]), or summaries such as x.mean() and scale(x), which are frozen at the fit."
            )


def _same(part: Values, whole: Values) -> bool:
    if part.shape != whole.shape:
        return False
    if columns.kind_of(whole) == "number":
        a, b = columns.as_numbers("", part), columns.as_numbers("", whole)
        size = np.abs(b[np.isfinite(b)]).max(initial=0)
        return np.allclose(a, b, rtol=0, atol=1e-9 * size, equal_nan=True)
    return part.dropna().tolist() == whole.dropna().tolist()
