"""The interface that each engine implements in order to be read in batches."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, repeat
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from statdisc.formula.withheld import bare_frame
from statdisc.frames.frame import Frame
from statdisc.learn.sums import total_of

#: A batch as a numpy or pandas array for each column. A whole frame would take longer to make.
Arrays: TypeAlias = dict[Any, Any]
#: What a batch adds to a total, from its arrays and the number of its first row.
Job: TypeAlias = Callable[[Arrays, int], Any]
#: A call in a query's plan that adds or multiplies the numbers of many rows.
_SUMS = re.compile(
    r"(sum|sumkahan|avg|mean|std|stddev|sem|var|variance|cov|covar|corr|regr|dot|prod|product"
    r"|skew|skewness|kurtosis|entropy|aggregation)(_\w+)?\(",
    re.IGNORECASE,
)


class Pass(NamedTuple):
    """A request to apply a job to all batches of some columns.

    `lengths` has the rows of each piece in the last such pass. The `coded` columns hold text
    that may as well come as categories.
    """

    job: Job
    columns: list[Any]
    lengths: Sequence[int]
    coded: Collection[Any]
    batch_rows: int
    label: str
    progress: bool | None
    pieces: int | None = None  # if only the first few are read

    def starts(self) -> Iterator[int]:
        """The number of each piece's first row. In a first pass it is unknown, and given as 0."""
        return accumulate(chain(self.lengths, repeat(0)), initial=0)


class Reader(ABC):
    """Rows in pieces, such as partitions or row groups, which can be read again and again."""

    #: What the user gave.
    data: Any
    #: The columns with their types, and no row.
    header: pd.DataFrame

    @abstractmethod
    def add_up(self, request: Pass) -> tuple[list[int], Any]:
        """The rows of each piece, and the total of the job over all batches."""

    @abstractmethod
    def places(self) -> Iterable[str]:
        """Files, folders and patterns that the source may read, for finding a corrupt file."""

    @abstractmethod
    def only_refers(self) -> bool:
        """Whether the user's object can be pickled, and would bring none of its rows along."""

    def lacks_order(self, column: Any) -> bool:
        """Whether a column of the header is a stored factor whose levels come without order."""
        return False

    def plan(self) -> str:
        """The steps that the engine takes, with each function as ``name(``."""
        return ""

    @cached_property
    def aggregates(self) -> bool:
        """Whether its numbers may be sums, whose last bits vary with the order of their terms."""
        return bool(_SUMS.search(self.plan()))

    def __getstate__(self) -> dict[str, Any]:
        kept = self.data is not None and self.only_refers()
        return vars(self) | {"data": self.data if kept else None, "header": unlabelled(self.header)}


def unlabelled(header: pd.DataFrame) -> pd.DataFrame:
    """A frame without rows, less the categories of its columns."""
    return bare_frame(Frame(header), {}).table


def add_up_piece(job: Job, batches: Iterable[Arrays], start: int) -> tuple[list[int], Any]:
    """`Reader.add_up` for the batches of one piece."""
    rows = 0

    def parts() -> Iterator[Any]:
        nonlocal rows
        for arrays in batches:
            if length := len(next(iter(arrays.values()))):
                yield job(arrays, start + rows)
                rows += length

    total = total_of(parts())
    return [rows], total
