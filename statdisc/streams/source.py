"""What every source of batches is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, repeat
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from statdisc.core.sums import total_of

#: What a batch adds to a total, from its frame and the number of its first row in the source.
Job: TypeAlias = Callable[[pd.DataFrame, int], Any]
#: The numbers in a batch, and the bounds on its rows.
_CELLS, _FEWEST, _MOST = 3_000_000, 1024, 131_072


class Pass(NamedTuple):
    """One reading of some columns. `lengths` has the rows of each piece in the last such reading."""

    job: Job
    columns: list[Any]
    lengths: Sequence[int]
    label: str
    progress: bool | None

    @property
    def batch_rows(self) -> int:
        return min(max(_CELLS // len(self.columns), _FEWEST), _MOST)

    def starts(self) -> Iterator[int]:
        """The number of each piece's first row, which in a first reading is not known, and 0."""
        return accumulate(chain(self.lengths, repeat(0)), initial=0)


class Source(ABC):
    """Rows in pieces, such as partitions or row groups, which can be read again and again."""

    #: What the user gave.
    data: Any
    #: The columns with their types, and no row.
    header: pd.DataFrame

    @abstractmethod
    def add_up(self, reading: Pass) -> tuple[list[int], Any]:
        """The rows of each piece, and the total of the job over all batches."""

    @abstractmethod
    def places(self) -> Iterable[str]:
        """Files, folders and patterns that the source may read, for finding a corrupt file."""


def add_up_piece(job: Job, frames: Iterable[pd.DataFrame], start: int) -> tuple[list[int], Any]:
    """`Source.add_up` for the batches of one piece."""
    rows = 0

    def parts() -> Iterator[Any]:
        nonlocal rows
        for frame in frames:
            if len(frame):
                yield job(frame, start + rows)
                rows += len(frame)

    total = total_of(parts())
    return [rows], total
