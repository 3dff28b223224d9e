"""Rows that repeat: by chance, as in a table of counts, or as copies of one case."""

import math

import numpy as np
import pandas as pd

from statdisc.core.aliasing import distinct_rows
from statdisc.core.sample import Sample
from statdisc.core.types import Ints

#: Fewer copies than this share of the cases hardly move an estimate.
_FEW = 0.05


def repeats_by_chance(sample: Sample) -> bool:
    """Whether the terms have so few combinations of values that independent cases must coincide.

    A new case is then as likely to equal a learning row as a held-out one is. A term's values
    count as the number of equally common ones that would coincide as often.
    """
    room = math.log(max(sample.counts.sum(), len(sample.y)))
    for term, columns in sample.terms.items():
        if len(term.variables) == 1:
            sizes = np.bincount(distinct_rows(sample.X[:, columns], 0 * sample.y)[1], sample.w)
            room -= math.log(sizes.sum() ** 2 / (sizes @ sizes))
        if room < -1e-9:
            return False
    return True


def copies_of(sample: Sample) -> Ints | None:
    """A code that equal rows share, if many cases are copies and chance does not explain that."""
    rows = len(sample.y)
    most = (1 - _FEW) * (rows if (sample.w % 1).any() else sample.counts.sum())
    if not sample.columns or len(pd.unique(sample.X[:, 0])) > most or repeats_by_chance(sample):
        return None
    first, codes = distinct_rows(sample.X, sample.y)
    return codes if 2 <= len(first) <= most else None
