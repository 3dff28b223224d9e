"""Answers for the rows of a Dask frame, which stay lazy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError
from statdisc.pipeline.pipeline import Pipeline, as_labels
from statdisc.streams.stream import Stream

_AS_LONG = (
    "This would give a row for each row of the source, and so collect it. For a lazy result pass a "
    "Dask frame, or let the engine run the query of as_sql(). Else pass one batch at a time."
)


def lazy_answers(
    answer: Callable[[pd.DataFrame], Any],
    pipeline: Pipeline[Any],
    source: Any,
    *,
    labels: bool,
    gaps: bool,
) -> Any:
    """`answer` for each partition. It gives `labels`, or else a probability for each class.

    If rows may have `gaps`, so may the frame lack a column.
    """
    stream = Stream(source)
    if not hasattr(stream.source, "mapped"):
        raise StatdiscError(_AS_LONG)
    header, encoder = stream.header, pipeline.encoder
    names = [n for n in encoder.inputs if n in header] if gaps else encoder.columns_read(header)
    columns = stream.labels(names or header.names[:1])
    if not labels:
        return stream.source.mapped(
            answer, columns, pd.DataFrame(columns=pipeline.labels, dtype=float)
        )
    # Any partition may have a row without an answer, so all get a type that allows for one.
    empty = pd.Series(as_labels(np.array([-1]), pipeline.labels), name=encoder.response.name)[:0]
    return stream.source.mapped(partial(_typed, answer, empty.dtype), columns, empty)


def _typed(
    answer: Callable[[pd.DataFrame], pd.Series], dtype: Any, partition: pd.DataFrame
) -> pd.Series:
    return answer(partition).astype(dtype)
