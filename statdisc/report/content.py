"""What a report holds, and how its numbers are written."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.core.errors import one_line

#: Labelled values for the header block.
Facts = list[tuple[str, str]]
#: For the columns of any F test.
F_FORMATS = {"F": ".2f", "df1": ".6g", "df2": ".7g", "p": "p"}


class Cells(NamedTuple):
    """A table as text. Its first column holds the row labels, if it has any."""

    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    labelled: bool


@dataclass(frozen=True, eq=False)
class Table:
    """A titled frame with flat labels."""

    title: str
    frame: pd.DataFrame
    #: By column: a format such as ``".2f"``, or ``"p"`` for p-values. Other columns get about four
    #: significant digits, with decimal points in line.
    formats: Mapping[Any, str] = field(default_factory=dict)
    note: str = ""  # printed below
    #: Whether the row labels are shown. The index's name heads them.
    index: bool = True
    #: Rows shown on a screen. LaTeX, CSV and the frame always have all.
    most: int = 60

    def cells(self, *, whole: bool) -> tuple[Cells, str]:
        """The table as text, and its note, which owns up to anything cut."""
        frame, note = self.frame, self.note
        if not whole and (len(frame) > self.most or frame.shape[1] > self.most):
            frame = frame.iloc[: self.most, : self.most]
            size = "{:,} x {:,}".format(*self.frame.shape)
            note = f"Cut short; all {size} are in .tables[{self.title!r}]. {note}".strip()
        header = [str(label) for label in frame.columns]
        columns, numeric = [], []
        for label, column in frame.items():
            values = column.tolist()
            columns.append(_write_column(values, self.formats.get(label)))
            numeric.append(any(_is_number(value) for value in values))
        if self.index:
            header.insert(0, "" if frame.index.name is None else str(frame.index.name))
            columns.insert(0, [str(label) for label in frame.index])
            numeric.insert(0, False)
        rows = [[one_line(cell) for cell in row] for row in zip(*columns, strict=True)]
        return Cells([one_line(cell) for cell in header], rows, numeric, self.index), note


@dataclass(frozen=True)
class Listing:
    """Lines whose indentation matters, such as a tree's rules."""

    title: str
    lines: Sequence[str]
    note: str = ""


Section = Table | Listing


@dataclass(frozen=True, eq=False)
class Content:
    """A title, a header block of facts, sections, and closing notes."""

    title: str
    facts: Facts = field(default_factory=list)
    sections: Sequence[Section] = ()
    notes: Sequence[str] = ()


def write_number(value: float) -> str:
    """One number to about four significant digits."""
    return _write_column([value], None)[0]


def write_p(value: float) -> str:
    """A p-value as SAS prints it."""
    return "" if math.isnan(value) else "<0.0001" if value < 0.0001 else f"{value:.4f}"


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool | np.bool_)


def _write_column(values: list[Any], spec: str | None) -> list[str]:
    sizes = [abs(v) for v in values if _is_number(v) and math.isfinite(v) and v]
    decimals = _decimals(sizes)

    def write(value: Any) -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return ""
        if not _is_number(value):
            return str(value)
        if spec == "p":
            return write_p(value)
        if spec is not None:
            return format(value, spec)
        if isinstance(value, Integral):
            return str(value)
        readable = value == 0 or 10.0 ** (1 - decimals) / 2 <= abs(value) < 1e9
        return f"{value + 0.0:.{decimals}f}" if readable else f"{value:.3e}"

    return [write(value) for value in values]


def _decimals(sizes: list[float]) -> int:
    """Decimals that give the smallest size three digits, within reason."""
    if not sizes:
        return 4
    usual = 4 if max(sizes) < 100 else 3 if max(sizes) < 1000 else 2
    needed = 2 - math.floor(math.log10(min(sizes)))
    return max(usual, needed) if max(sizes) < 0.1 and needed <= 7 else 4 if needed > 3 else usual
