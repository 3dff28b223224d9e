"""When a logit's large-sample tests may not hold their level, and how it says so."""

import math

import pandas as pd

from statdisc.core.errors import count
from statdisc.core.types import Floats

ROBUST = "Standard errors are cluster-robust, and tests and intervals use Student's t on {:,} df."
_FEW = "With only {}, p-values may be too small and intervals too narrow."
#: Below these, the tests missed their level in the simulation of docs/validation.md.
_GROUPS_PER_COLUMN, _CASES_PER_COLUMN = 25, 10


def freedom_of(groups: int | None) -> float:
    """The degrees of freedom of Student's t, which are infinite for independent rows."""
    return math.inf if groups is None else max(groups - 1, 1)


def doubts(groups: int | None, counts: Floats, columns: int, least_groups: int = 50) -> list[str]:
    """The caution for too few groups or too small a class, if one is due."""
    if groups is not None and groups < max(_GROUPS_PER_COLUMN * columns, least_groups):
        return [_FEW.format(f"{count(groups, 'group')} for {count(columns, 'column')}")]
    if (least := counts.min()) < _CASES_PER_COLUMN * columns:
        return [_FEW.format(f"a class of {least:,.6g} for {count(columns, 'column')}")]
    return []


def with_caution(table: pd.DataFrame, found: list[str]) -> pd.DataFrame:
    """A table of tests or intervals, with any doubt about them as the name of its columns."""
    caution = "p may be too small" if "p" in table else "may be too narrow"
    return table.rename_axis(columns=caution if found else None)
