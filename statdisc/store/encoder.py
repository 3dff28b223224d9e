"""An encoder as it is stored: its variables, and how each column is made of them."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats
from statdisc.formula.coding import Part, Recipe, joint_factor
from statdisc.formula.encoder import Encoder
from statdisc.formula.expression import Expression
from statdisc.formula.imputer import FillingEncoder, Imputer
from statdisc.formula.variable import Variable
from statdisc.gaps.filling import Filling
from statdisc.learn.sample import Column, Term
from statdisc.pipeline.pipeline import label_index
from statdisc.store.file import bracket_depth
from statdisc.store.records import Json
from statdisc.store.terms import Functions, read_term, write_term
from statdisc.store.values import write_value


class SavedInput(NamedTuple):
    """A column of the data that a term reads, and what it held when the term was learned."""

    name: str
    numeric: bool
    boolean: bool
    tidy: bool
    categories: list[Any] | None
    ordered: bool
    labels: list[Any] | None


class SavedVariable(NamedTuple):
    """A plain `column` of the data; or a `term`, with its `inputs`."""

    name: str
    column: str | None
    term: Json
    inputs: list[SavedInput]
    sees_missing: bool
    levels: list[Any] | None
    ordered: bool
    suffixes: list[str] | None


class SavedPart(NamedTuple):
    """One multiplicand of a column, as in `Part`."""

    variable: int
    pick: int | Annotated[Floats, "levels"] | None


class SavedColumn(NamedTuple):
    """The product of its parts; or, if `coded`, the number of the combination of their levels."""

    name: str
    term: str
    parts: list[SavedPart]
    coded: bool
    dummy: bool


class SavedEncoder(NamedTuple):
    """The response, the variables, and the columns that are made of them."""

    response: SavedVariable
    variables: list[SavedVariable]
    columns: list[SavedColumn]


class SavedImputer(NamedTuple):
    """The columns of the data that are filled, and their model."""

    reader: SavedEncoder
    filling: Filling


def save_imputer(encoder: Encoder, functions: dict[str, Any]) -> SavedImputer | None:
    """The encoder's imputer as it is stored, if it has one."""
    if not isinstance(encoder, FillingEncoder):
        return None
    return SavedImputer(save_encoder(encoder.imputer.reader, functions), encoder.imputer.filling)


def with_imputer(encoder: Encoder, saved: SavedImputer | None, functions: Functions) -> Encoder:
    """The encoder after any imputer that was stored."""
    if saved is None:
        return encoder
    reader, filling = load_encoder(saved.reader, functions), saved.filling
    levels = [len(column.levels or ()) for column in reader.columns]
    if levels != filling.levels.tolist() or np.maximum(levels, 1).sum() != len(filling.centre):
        raise ValueError("the imputer does not fit its variables")
    longest = np.linalg.eigvalsh(filling.loadings.T @ filling.loadings).max(initial=0)
    if not (longest < 1 and (filling.unit > 0).all() and (filling.low <= filling.high).all()):
        raise ValueError("the imputer has no covariance")
    return FillingEncoder.of(encoder, Imputer(reader, filling))


def save_encoder(encoder: Encoder, functions: dict[str, Any]) -> SavedEncoder:
    """The encoder as it is stored. The user's functions that it calls are added to `functions`."""
    number = {v: place for place, v in enumerate(encoder.variables)}
    columns = []
    for column, (parts, joint) in zip(encoder.columns, encoder.recipes, strict=True):
        saved = [SavedPart(number[part.variable], part.pick) for part in parts]
        columns.append(SavedColumn(column.name, column.term.name, saved, bool(joint), column.dummy))
    every = (encoder.response, *encoder.variables.values())
    response, *variables = (_save_variable(variable, functions) for variable in every)
    return SavedEncoder(response, variables, columns)


def load_encoder(saved: SavedEncoder, functions: Functions) -> Encoder:
    """The encoder that was stored, or a ValueError if its parts do not fit together."""
    response, *variables = (
        _load_variable(v, functions) for v in (saved.response, *saved.variables)
    )
    if not 2 <= len(response.levels or ()) <= limits.CLASSES or len(saved.columns) > limits.COLUMNS:
        raise ValueError("the number of classes or of columns is out of range")
    made = [_load_column(column, j, variables) for j, column in enumerate(saved.columns)]
    columns, recipes = tuple(column for column, _ in made), tuple(recipe for _, recipe in made)
    return Encoder(response, dict(enumerate(variables)), columns, recipes)


def unsaveable(variable: Variable, reason: object) -> StatdiscError:
    """The error for a variable that no file can hold."""
    cure = "Make it a column of the data, or a function of your own that sd.load is given by name."
    if variable.tree is None:
        cure = "Turn its labels into text or numbers."
    return StatdiscError(f"The term {quote(variable.name)} cannot be saved. {reason} {cure}")


def _save_variable(variable: Variable, functions: dict[str, Any]) -> SavedVariable:
    expression, inputs = variable.expression, []
    for name, trained, known in zip(
        expression.inputs, variable.types, variable.labels, strict=False
    ):
        categories = list(trained.categories) if isinstance(trained, pd.CategoricalDtype) else None
        kind, ordered = str(trained), getattr(trained, "ordered", False)
        flags = kind in ("number", "decimal"), kind == "boolean", kind in ("text", "decimal")
        labels = None if known is None else list(known)
        inputs.append(SavedInput(name, *flags, categories, ordered, labels))
    try:
        write_value([variable.levels, *(each.categories for each in inputs)])
        term = variable.tree and write_term(variable.tree, expression.inputs, functions)
        if term and bracket_depth(json.dumps(term).encode()) > limits.FILE_DEPTH - 10:
            raise StatdiscError("Its operations nest too deeply for a file.")
    except StatdiscError as error:
        raise unsaveable(variable, error) from None
    levels, suffixes = (
        None if x is None else list(x) for x in (variable.levels, variable.suffixes)
    )
    return SavedVariable(
        variable.name,
        expression.inputs[0] if variable.tree is None else None,
        term,
        inputs,
        expression.sees_missing,
        levels,
        variable.ordered,
        suffixes,  # type: ignore[arg-type]
    )


def _load_variable(saved: SavedVariable, functions: Functions) -> Variable:
    column = saved.name if saved.column is None else saved.column
    expression, types = Expression.column(column, saved.name), list[Any]()
    if saved.term is not None:
        inputs = tuple(each.name for each in saved.inputs)
        tree = read_term(saved.term, inputs, functions)
        expression = Expression("", inputs, saved.name, saved.name, tree, True, saved.sees_missing)
    for _, numeric, boolean, tidy, categories, ordered, _ in saved.inputs:
        number = "decimal" if tidy else "number"
        kind = number if numeric else "boolean" if boolean else "text" if tidy else None
        types.append(
            kind if categories is None else pd.CategoricalDtype(label_index(categories), ordered)
        )
    levels = None if saved.levels is None else tuple(saved.levels)
    if levels and len(set(levels)) < len(levels):
        raise ValueError(f"the levels of {quote(saved.name)} repeat")
    suffixes = None if saved.suffixes is None else tuple(saved.suffixes)
    return Variable(
        expression,
        tuple(types),
        expression.tree,
        levels=levels,
        ordered=saved.ordered,
        suffixes=suffixes,
        labels=tuple(None if each.labels is None else tuple(each.labels) for each in saved.inputs),
    )


def _load_column(
    saved: SavedColumn, position: int, variables: Sequence[Variable]
) -> tuple[Column, Recipe]:
    if not saved.parts or not all(_fits(part, variables, saved.coded) for part in saved.parts):
        raise ValueError(f"the column {quote(saved.name)} does not fit its variables")
    members = [part.variable for part in saved.parts]
    term = Term(saved.term, frozenset(variables[v].name for v in members))
    if saved.coded:
        return joint_factor(term, members, variables, position)
    recipe = Recipe(tuple(Part(*part) for part in saved.parts))
    return Column(saved.name, term, position, dummy=saved.dummy), recipe


def _fits(part: SavedPart, variables: Sequence[Variable], coded: bool) -> bool:
    if not 0 <= part.variable < len(variables):
        return False
    levels, suffixes = variables[part.variable].levels, variables[part.variable].suffixes
    if coded:
        return bool(levels)
    if isinstance(part.pick, np.ndarray):
        return len(part.pick) == len(levels or ()) > 0
    if part.pick is None:
        return levels is None and suffixes is None
    return 0 <= part.pick < len(levels or suffixes or ())
