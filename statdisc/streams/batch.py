"""One batch as a job gets it, and the receipt by which passes are compared."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, silently
from statdisc.base.types import Ints
from statdisc.frames.advice import advising
from statdisc.frames.columns import as_numbers, distinct, ordinary
from statdisc.frames.frame import Frame
from statdisc.frames.reading import read_frame
from statdisc.frames.text import tidy
from statdisc.streams.hashing import hash_batch
from statdisc.streams.rounding import Rounding
from statdisc.streams.source import Arrays

T = TypeVar("T")
_BUCKETS = 1024
IN_JOB = "This happened after a batch had been read, and so is no fault of the source's files."


class Batch(NamedTuple):
    """Some rows of a source, with a hash of each. `start` is the first one's row number.

    If the hashes are of `rounded` values, the values themselves may have other last bits in the
    next pass.
    """

    frame: Frame
    hashes: np.ndarray
    start: int
    rounded: bool


class Receipt(NamedTuple):
    """Checksums of what a pass has read, and how many rows' hashes fell into each bucket."""

    columns: dict[str, int]
    rows: int
    order: int
    buckets: Ints

    @property
    def copies(self) -> float:
        """An estimate of how often the average row occurs (Alon, Matias and Szegedy, 1999)."""
        return float(self.buckets.var() / self.buckets.mean())


def with_receipt(
    job: Callable[[Batch], T],
    engine: str | None,
    coded: list[Any],
    roundings: Mapping[str, Rounding],
    numbered: bool,
    arrays: Arrays,
    start: int,
) -> tuple[Receipt, T]:
    """A job on one batch, and the receipt for its rows."""
    with advising(engine), silently():  # causes for a warning are counted, and reported once
        frame = _as_frame(arrays, coded)
        cut = {name: grid for name, grid in roundings.items() if grid.cuts and name in frame}
        frame = frame.with_columns(
            {n: pd.Series(g.on_cuts(as_numbers(n, frame[n])), name=n) for n, g in cut.items()}
        )
        hashes, checksums = hash_batch(frame, roundings)
        places = np.arange(start, start + len(frame) if numbered else start, dtype=np.uint64)
        buckets = np.bincount(hashes.view(np.intp) & (_BUCKETS - 1), minlength=_BUCKETS)
        receipt = Receipt(
            checksums, int(hashes.sum()), int(hashes[: len(places)] @ places), buckets
        )
        try:
            return receipt, job(Batch(frame, hashes, start, bool(roundings)))
        except StatdiscError:
            raise
        except Exception as error:
            error.add_note(IN_JOB)
            raise


def _as_frame(arrays: Arrays, coded: list[Any]) -> Frame:
    if any(tidy(label) != label for label in arrays):
        return read_frame(pd.DataFrame(arrays))
    columns = {}
    for label, values in arrays.items():
        column = pd.Series(values, name=label, copy=False)
        if label in coded and not isinstance(values, pd.Categorical):
            codes, labels = distinct(str(label), column)
            column = pd.Series(
                pd.Categorical.from_codes(codes, pd.Index(labels, dtype=object)), name=label
            )
        columns[str(label)] = ordinary(column)
    return Frame(pd.DataFrame(columns, copy=False))
