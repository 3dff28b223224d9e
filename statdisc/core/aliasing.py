"""Finding the columns that add nothing to those before them, and the rows that repeat."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from statdisc.core.errors import listing
from statdisc.core.types import Floats, Ints

#: A column is redundant if the earlier ones leave less than this share of its variance.
TOLERANCE = 1e-11


def is_constant(spread: Floats, level: Floats) -> np.ndarray:
    """Whether each standard deviation is no more than rounding error at its column's level."""
    return spread <= 8 * np.finfo(float).eps * np.abs(level)


def independent_columns(scatter: Floats) -> tuple[Ints, Floats]:
    """The columns kept in a pass from left to right, and the Cholesky factor of their scatter.

    As in R, the later of two dependent columns goes.
    """
    variances = np.diag(scatter)
    try:
        factor = np.linalg.cholesky(scatter)
        if (np.diag(factor) ** 2 > TOLERANCE * variances).all():
            return np.arange(len(scatter)), factor
    except np.linalg.LinAlgError:
        pass
    factor = np.zeros_like(scatter)
    kept: list[int] = []
    for j in range(len(scatter)):
        rank = len(kept)
        residual = scatter[j:, j] - factor[j:, :rank] @ factor[j, :rank]
        if variances[j] > 0 and residual[0] > TOLERANCE * variances[j]:
            factor[j:, rank] = residual / np.sqrt(residual[0])
            kept.append(j)
    return np.array(kept, dtype=np.intp), factor[kept, : len(kept)]


def dropped_caution(names: Sequence[str], kept: Ints) -> list[str]:
    """The warning that names the columns left out, if there are any."""
    if len(kept) == len(names):
        return []
    dropped = [names[j] for j in np.setdiff1d(np.arange(len(names)), kept)]
    return [f"Left out as constant or as a combination of earlier columns: {listing(dropped)}."]


def distinct_rows(X: Floats, y: Ints) -> tuple[Ints, Ints]:
    """The first of each set of rows with equal values and class, and each row's set."""
    group = pd.factorize(y)[0]
    for column in X.T:
        codes, values = pd.factorize(column + 0.0, use_na_sentinel=False)
        group, found = pd.factorize(group * len(values) + codes)
        if len(found) == len(y):
            break
    return np.unique(group, return_index=True)[1], group
