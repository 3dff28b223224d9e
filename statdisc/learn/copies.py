"""Rows that repeat: by chance, as in a table of counts, or as copies of one case."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from statdisc.base.types import Floats, Ints

#: Copies are ignored if they are under this share of the cases, or under this number.
_FEW, _FEWEST = 0.05, 10
#: Correlated terms and favourite digits make rows coincide up to twice as often as expected.
_EXCESS = 3
#: The cells of a table have at most this many combinations of values for each of them.
CELLS = 0.75
#: A table has at least one row for so many combinations of values.
_SPARSEST = 10
#: So many distinct numbers show whether they lie on a grid.
_MANY_VALUES = 20


def distinct_rows(X: Floats, y: Ints, enough: float = math.inf) -> tuple[Ints, Ints]:
    """The first of each set of rows with equal values and class, and each row's set.

    With `enough`, it reads no more columns once it has found more sets than that.
    """
    group = pd.factorize(y)[0]
    for column in X.T:
        codes, values = pd.factorize(column + 0.0, use_na_sentinel=False)
        group, found = pd.factorize(group * len(values) + codes)
        if len(found) == len(y) or len(found) > enough:
            break
    return np.unique(group, return_index=True)[1], group


def repeated(X: Floats, y: Ints, cases: Floats) -> tuple[Ints, Ints] | None:
    """The `distinct_rows`, unless few of the rows' `cases` repeat another."""
    most = (1 - _FEW) * cases.sum()
    if not X.shape[1] or len(pd.unique(X[:, 0])) > most:
        return None
    first, row = distinct_rows(X, y, most)
    return (first, row) if len(first) <= most else None


def are_cells(X: Floats, y: Ints) -> bool:
    """Whether rows are the cells of a table: all differ, but most only in their class."""
    patterns = len(distinct_rows(X, 0 * y, most := CELLS * len(y))[0])
    return patterns <= most and len(distinct_rows(X, y)[0]) == len(y)


def by_chance(X: Floats, y: Ints, cases: Floats, terms: Iterable[Sequence[int]]) -> bool:
    """Whether independent cases would coincide as they do in these distinct rows.

    They would if the terms have few combinations of values. And where cases coincide by chance,
    others nearly do, so a row that repeats has neighbours that differ from it in one term only.
    """
    variables, gridded = {}, True
    for columns in terms:  # terms that divide the rows alike, such as x and log(x), count once
        codes = distinct_rows(X[:, columns], 0 * y)[1]
        variables[codes.tobytes()] = codes
        gridded = gridded and any(_on_a_grid(X[:, j]) for j in columns)
    sizes = [np.bincount(codes, cases) / cases.sum() for codes in variables.values()]
    combinations = -sum(math.log(shares @ shares) for shares in sizes)
    if gridded and combinations < math.log(min(cases.sum(), _SPARSEST * len(y))) + 1e-9:
        return True
    expected, copies = _expected_copies([*variables.values(), y], cases), cases - 1
    lone = copies[expected < _FEW * cases.min()].sum()
    return bool(lone < max(_FEW * cases.sum(), _FEWEST) or copies.sum() < _EXCESS * expected.sum())


def _on_a_grid(column: Floats) -> bool:
    """Whether the values are few, or as evenly spaced as counts and rounded numbers are."""
    gaps = np.diff(np.unique(column[~np.isnan(column)]))
    return len(gaps) < _MANY_VALUES or bool(np.median(gaps) < 5 * gaps.min())


def _expected_copies(variables: Sequence[Ints], cases: Floats) -> Floats:
    """For each distinct row, how many cases its neighbours would lead one to expect there.

    The neighbours in one variable are multiplied by the odds of the row's own value among the
    other rows. The variable that gives most is taken, as that least tied to the rest.
    """
    rng = np.random.default_rng(0)
    keys = [rng.integers(2**64, size=v.max() + 1, dtype=np.uint64)[v] for v in variables]
    whole, expected = np.sum(keys, axis=0), np.zeros(len(cases))
    for codes, key in zip(variables, keys, strict=True):
        rest, alike = pd.factorize(whole - key)[0], np.bincount(codes, cases)[codes]
        odds = (alike - cases) / np.maximum(cases.sum() - alike, 1)
        expected = np.maximum(expected, (np.bincount(rest, cases)[rest] - cases) * odds)
    return expected
