"""Columns that a dot took in, but that seem to identify rows or subjects and not to describe them.

Data are often sorted by class, so such a column can make a useless rule look perfect.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.errors import quote
from statdisc.core.types import Floats, Ints
from statdisc.formula.algebra import Formula
from statdisc.formula.expression import Expression
from statdisc.formula.variable import Variable

#: With fewer subjects, or fewer rows for each, an ordinary predictor could look like theirs.
_FEWEST_SUBJECTS, _FEWEST_ROWS_EACH = 8, 2


def identifier_cautions(
    parsed: Formula, predictors: Sequence[tuple[Variable, np.ndarray]], y: Ints, *, grouped: bool
) -> Iterator[str]:
    """A caution for each of the dot's variables that numbers the rows or names their subjects."""
    for variable, values in predictors:
        if not parsed.sweeps(variable.expression) or values.ndim != 1:
            continue
        if variable.levels is None and _numbers_rows(variable.name, values):
            yield row_number_caution(variable.name)
        elif not grouped and _names_subjects(values, y):
            yield (
                f"The dot took in {quote(variable.name)}, each of whose values marks a run of rows "
                f"of one class. If it names subjects, pass groups={quote(variable.name)}, or the "
                "error will be far too low."
            )


def row_number_cautions(names: Sequence[str], X: Floats) -> Iterator[str]:
    """The cautions for columns that number the rows, among many that a dot took in."""
    whole = np.flatnonzero(X[0] % 1 == 0)
    all_differ: Any = np.diff(np.sort(X[:20, whole], axis=0), axis=0).all(axis=0)
    for j, could_count in zip(whole.tolist(), all_differ, strict=True):
        if (could_count or is_id_name(names[j])) and _numbers_rows(names[j], X[:, j]):
            yield row_number_caution(names[j])


def row_number_caution(name: str) -> str:
    """What is said of a column that numbers the rows."""
    cure = f"write '. - {Expression.column(name).source}'"
    if name == "Unnamed: 0":  # pandas' name for the row names that R's write.csv saves
        cure += ", or read the file with index_col=0"
    return (
        f"The dot took in {quote(name)}, which looks like an identifier or a row number, and can "
        f"make the error far too low. If it is one, {cure}."
    )


def is_id_name(name: str) -> bool:
    """Whether a column is named as identifiers are."""
    words = name.casefold().replace("_", " ").replace(".", " ").split()
    return bool(words) and (words[-1] == "id" or words[0] == "unnamed:")


def _numbers_rows(name: str, values: Floats) -> bool:
    """Whether whole numbers count the rows, give or take a few, or go by an id's name."""
    if len(values) < 20 or (values[:20] % 1).any():
        return False
    if is_id_name(name):
        return True
    dense = len(set(values[:20])) == 20 and np.ptp(values) < 1.2 * len(values)
    return bool(dense and pd.Index(values).is_unique)


def _names_subjects(values: np.ndarray, y: Ints) -> bool:
    """Whether each of many labels or whole numbers has one run of rows, all of one class."""
    for rows in (slice(200), slice(None)):  # a glance clears most
        changes = values[rows][1:] != values[rows][:-1]
        labels = values[rows][np.r_[True, changes]]
        if len(labels) * _FEWEST_ROWS_EACH > len(changes) + 1 or (labels % 1).any():
            return False
        if not pd.Index(labels).is_unique or np.diff(y[rows])[~changes].any():
            return False
    return len(labels) >= max(_FEWEST_SUBJECTS, 2 * (int(y.max()) + 1))
