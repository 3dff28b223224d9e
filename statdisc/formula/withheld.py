"""What a pickle leaves out: the rows, columns and labels that a fit did not use."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError
from statdisc.base.types import Ints
from statdisc.formula.algebra import Formula, Product
from statdisc.formula.expression import Expression
from statdisc.formula.tree import Constant, Node, Python, walk
from statdisc.frames.columns import Values
from statdisc.frames.frame import Frame, is_vector, pruned


class Withheld(NamedTuple):
    """How the frame of an unpickled design differs from the data, which had `n_rows`."""

    n_rows: int
    rows: Ints | None  # the places in the data of the rows that are left; None for all
    dropped: bool  # whether the fit dropped any of the other rows as incomplete
    constants: tuple[str, ...]  # the names of data in the scope that terms used, and that are gone


def not_in_pickle(purpose: str, what: str) -> StatdiscError:
    """The error for what needs more than a pickle holds."""
    return StatdiscError(
        f"{purpose} needs {what}, which a pickle leaves out. Fit the model to its data again."
    )


def bare(values: Values, dtype: Any = None) -> Values:
    """A column without its unused categories. Given a `dtype`, they are renamed to its own."""
    if not isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
        return values
    if dtype is None or len(dtype.categories) != len(values.dtype.categories):
        return values.cat.remove_unused_categories()
    return values.cat.rename_categories(dtype.categories)


def bare_frame(frame: Frame, dtypes: Mapping[str, Any]) -> Frame:
    """A new frame of `bare` columns, without attributes or the index labels of other rows."""
    table, index = frame.table.copy(deep=False), pruned(frame.index)
    table.attrs, table.index = {}, index
    table.columns = pd.Index(table.columns.tolist(), tupleize_cols=False)
    for place, (label, dtype) in enumerate(table.dtypes.items()):
        if isinstance(dtype, pd.CategoricalDtype):
            table.isetitem(place, bare(table.iloc[:, place], dtypes.get(str(label))))
    extra = {n: bare(values, dtypes.get(n)).set_axis(index) for n, values in frame.extra.items()}
    for values in extra.values():
        values.attrs = {}
    return Frame(table, extra, frame.borrowed)


def bare_formula(formula: Formula, n_rows: int) -> tuple[Formula, tuple[str, ...]]:
    """Drop data from the scope that only gave constants, as in ``x - mean(d$x)``; and name it."""
    gone: dict[str, None] = {}

    def stripped(variable: Expression) -> Expression:
        held = {id(value) for value in _values(variable.tree)}
        found = variable.constants.items()
        data = {n: None for n, v in found if id(v) not in held and _is_data(v, n_rows)}
        gone.update(data)
        kept = {name: value for name, value in found if name not in data}
        return replace(variable, constants=kept) if data else variable

    def each_stripped(terms: Iterable[Product]) -> tuple[Product, ...]:
        return tuple(tuple(v if v.tree is None else stripped(v) for v in term) for term in terms)

    covariates = tuple((text, each_stripped(terms)) for text, terms in formula.covariates)
    response, terms = stripped(formula.response), each_stripped(formula.terms)
    return formula._replace(response=response, terms=terms, covariates=covariates), tuple(gone)


def _values(tree: Node | None) -> list[Any]:
    nodes = [*walk(tree)] if tree else []
    scoped = [value for node in nodes if isinstance(node, Python) for value in node.scope.values()]
    return [*scoped, *(node.value for node in nodes if isinstance(node, Constant))]


def _is_data(value: Any, n_rows: int) -> bool:
    """Whether a value may hold the user's rows. A short list, such as of breaks, does not."""
    if isinstance(value, Mapping):
        return any(map(is_vector, value.values()))
    if is_vector(value):
        return (hasattr(value, "index") and not callable(value.index)) or len(value) >= min(
            n_rows, 50
        )
    return not callable(value) and any(map(is_vector, getattr(value, "__dict__", {}).values()))


def masked(value: Any, labels: Collection[Hashable]) -> Any:
    """A term's tree or an input's type, with a placeholder for each of these labels."""
    blanks = {label: f"(left out {k + 1})" for k, label in enumerate(labels)}

    def mask(part: Any) -> Any:
        if isinstance(part, pd.CategoricalDtype):
            return pd.CategoricalDtype(mask(part.categories.tolist()), part.ordered)
        if isinstance(part, Constant):
            return Constant(mask(part.value))
        if hasattr(part, "arguments"):
            return replace(part, arguments=tuple(map(mask, part.arguments)))
        if isinstance(part, list) or (isinstance(part, np.ndarray) and part.dtype.kind == "O"):
            found = [blanks.get(each, each) if isinstance(each, str) else each for each in part]
            return found if isinstance(part, list) else np.array(found, dtype=object)
        return part

    return mask(value)
