"""Arguments that name classes, such as ``priors`` and ``costs``, as arrays in class order."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.checks import check_choice, check_number
from statdisc.base.errors import StatdiscError, count, listing, nearest, quote
from statdisc.base.types import Costs, Floats, Labels, Priors
from statdisc.frames.text import tidy


def read_priors(priors: Priors, classes: Labels) -> Floats | None:
    """A prior for each class; None if they are to be estimated."""
    if isinstance(priors, str):
        check_choice("priors", priors, ["proportional", "equal"])
        return np.full(len(classes), 1 / len(classes)) if priors == "equal" else None
    values = by_class("priors", priors, classes)
    for label, value in zip(classes, values, strict=True):
        check_number(f"The prior of {quote(label)}", value, 0, strict=True)
    total = float(sum(values))
    if abs(total - 1) > 1e-5:
        raise StatdiscError(f"priors must sum to 1, not {total:.6g}.")
    return np.array(values, dtype=float) / total


def by_class(name: str, given: Any, classes: Labels) -> list[Any]:
    """The values of an argument that goes by label, or in class order."""
    if isinstance(given, Mapping | pd.Series):
        named = dict(given.items())
        by_code = dict(zip(_codes(name, named, classes), named.values(), strict=True))
        if lacking := [label for r, label in enumerate(classes) if r not in by_code]:
            raise StatdiscError(f"{name} has no value for {listing(lacking)}.")
        values = [by_code[r] for r in range(len(classes))]
    else:
        values = list(np.atleast_1d(np.asarray(given, dtype=object)))
    if len(values) != len(classes):
        raise StatdiscError(
            f"{name} has {count(len(values), 'value')}, but the classes are {listing(classes)}."
        )
    return values


def read_costs(costs: Costs, classes: Labels) -> Floats | None:
    """The cost of each decision, with truth in rows; None if every error costs 1."""
    if costs is None:
        return None
    matrix = 1 - np.eye(len(classes))
    cells = _cost_cells(costs, classes)
    truths = _codes("costs", (truth for truth, _ in cells), classes)
    decisions = _codes("costs", (decision for _, decision in cells), classes)
    for r, s, cost in zip(truths, decisions, cells.values(), strict=True):
        check_number(f"The cost of calling {quote(classes[r])} {quote(classes[s])}", cost)
        matrix[r, s] = cost
    if (matrix == matrix[:, :1]).all():
        raise StatdiscError("Under these costs every decision costs the same.")
    return None if (matrix == 1 - np.eye(len(classes))).all() else matrix


def read_positive(label: Any, classes: Labels) -> int:
    """The code of the class that ``positive=`` names."""
    if not isinstance(label, Hashable):
        raise StatdiscError(f"positive must be one class label, not {quote(label)}.")
    return _codes("positive", [label], classes)[0]


def _cost_cells(costs: Any, classes: Labels) -> Mapping[tuple[Hashable, Hashable], Any]:
    if isinstance(costs, Mapping):
        if all(isinstance(pair, tuple) and len(pair) == 2 for pair in costs):
            return costs
    elif isinstance(costs, pd.DataFrame):
        if costs.index.is_unique and costs.columns.is_unique:
            cells = ((r, s, cost) for s, column in costs.items() for r, cost in column.items())
            return {(r, s): cost for r, s, cost in cells if not pd.isna(cost)}
    elif np.asarray(costs, dtype=object).shape == (len(classes), len(classes)):
        return _cost_cells(pd.DataFrame(costs, list(classes), list(classes)), classes)
    raise StatdiscError(
        "costs must be a frame with each truth in a row and each decision in a column, or a "
        f"mapping such as {{({quote(classes[0])}, {quote(classes[1])}): 5}}."
    )


def _codes(name: str, labels: Iterable[Hashable], classes: Labels) -> list[int]:
    """Each label's class. A file's header gives numbers as text, so their text matches too."""
    known: dict[Hashable, int] = {str(label): r for r, label in enumerate(classes)}
    known |= {label: r for r, label in enumerate(classes)}
    codes = []
    known = {tidy(label): r for label, r in known.items()} | known
    for label in labels:
        label = label if label in known else tidy(label)
        if label not in known:
            raise StatdiscError(
                f"{name} names {quote(label)}, which is no class. "
                f"The classes are {listing(classes)}.{nearest(label, classes)}"
            )
        codes.append(known[label])
    return codes
