"""From codes for the rows that could be scored to the user's labels for every row."""

from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.types import Bools, Ints


def spread_rows(values: np.ndarray, scorable: Bools, fill: Any) -> np.ndarray:
    """The values of the `scorable` rows, with `fill` in the others."""
    if scorable.all():
        return values
    spread = np.full((len(scorable), *values.shape[1:]), fill, dtype=values.dtype)
    spread[scorable] = values
    return spread


def as_labels(codes: Ints, labels: pd.Index) -> Any:
    """The label of each code, missing for -1. Integers and booleans stay what they are."""
    if (codes >= 0).all():
        return labels.take(codes).array
    nullable = pd.array(labels.to_numpy()) if labels.dtype.kind in "iub" else labels.array
    return nullable.take(codes, allow_fill=True)
