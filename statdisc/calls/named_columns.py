"""The matrix as a frame, for a scikit-learn pipeline that picks its columns by name."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.types import Floats
from statdisc.learn.sample import Column


def selections(estimator: Any) -> list[Any]:
    """The names, and the selecting functions, by which any ColumnTransformer in it picks."""
    parts = [estimator, *estimator.get_params().values()]
    picks = [step[2] for part in parts for step in getattr(part, "transformers", ())]
    flat = (one for pick in picks for one in ([pick] if np.ndim(pick) == 0 else pick))
    ends = (end for one in flat for end in (one, getattr(one, "start", 0), getattr(one, "stop", 0)))
    return [one for one in ends if isinstance(one, str) or callable(one)]


def as_frame(X: Floats, columns: Sequence[Column], picked: Collection[Any]) -> pd.DataFrame:
    """A factor that may be `picked` keeps its labels. Any other becomes treatment contrasts."""
    named: dict[str, Any] = {}
    for column, values in zip(columns, X.T, strict=True):
        if column.levels is None:
            named[column.name] = values
        elif column.name in picked or any(map(callable, picked)):
            labels = pd.Index(column.levels, tupleize_cols=False)
            codes = np.nan_to_num(values, nan=-1).astype(int)
            named[column.name] = pd.Categorical.from_codes(codes, labels)
        else:
            later = list(enumerate(column.levels))[1:]
            named |= {f"{column.name}[T.{level}]": (values == k) + 0 * values for k, level in later}
    return pd.DataFrame(named)
