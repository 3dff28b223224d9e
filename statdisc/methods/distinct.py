"""Merging the rows that repeat."""

import numpy as np
import pandas as pd

from statdisc.core.types import Floats, Ints


def distinct_rows(X: Floats, y: Ints) -> tuple[Ints, Ints]:
    """The first of each set of rows with equal values and class, and each row's set."""
    group = pd.factorize(y)[0]
    for column in X.T:
        codes, values = pd.factorize(column + 0.0)
        group, found = pd.factorize(group * len(values) + codes)
        if len(found) == len(y):
            break
    return np.unique(group, return_index=True)[1], group
