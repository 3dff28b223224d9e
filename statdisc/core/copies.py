"""Rows that repeat: by chance, as in a table of counts, or as copies of one case."""

import math

import pandas as pd

from statdisc.core.aliasing import distinct_rows
from statdisc.core.sample import Sample
from statdisc.core.types import Ints

#: Fewer copies than this share of the cases hardly move an estimate.
_FEW = 0.05


def repeats_by_chance(sample: Sample) -> bool:
    """Whether the terms have so few combinations of values that independent cases must coincide.

    A new case is then as likely to equal a learning row as a held-out one is.
    """
    room = math.log(max(sample.counts.sum(), len(sample.y)))
    for term, columns in sample.terms.items():
        if len(term.variables) == 1:
            room -= math.log(len(distinct_rows(sample.X[:, columns], 0 * sample.y)[0]))
        if room < -1e-9:
            return False
    return True


def copies_of(cases: Sample) -> Ints | None:
    """A code that equal rows share, if many are equal and chance does not explain that."""
    most = (1 - _FEW) * len(cases.y)
    if not cases.columns or len(pd.unique(cases.X[:, 0])) > most or repeats_by_chance(cases):
        return None
    first, codes = distinct_rows(cases.X, cases.y)
    return codes if 2 <= len(first) <= most else None
