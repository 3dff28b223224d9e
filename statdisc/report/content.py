"""What a report holds, and how its numbers are written."""

import math
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.base.errors import one_line
from statdisc.report.names import Names

#: Labelled values for the header block.
Facts = list[tuple[str, str]]
#: For the columns of any F test.
F_FORMATS = {"F": ".2f", "df1": ".6g", "df2": ".7g", "p": "p"}
#: The labels of a table of counts, for its percentages and its margins.
PERCENT, RIGHT, TOTAL = "row %", "% right", "Total"


class TextTable(NamedTuple):
    """A table whose cells are written as text. So many columns are `labelled` with the rows' names.

    If it is `subheaded`, so many of the first rows belong to the header.
    """

    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    labelled: int
    subheaded: int = 0


@dataclass(frozen=True, eq=False)
class Table:
    """A titled frame, with one label for each column."""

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
    #: A frame to print in place of `frame`, with additions such as totals.
    printed: pd.DataFrame | None = None
    #: A format for each printed row, in place of `formats`.
    row_formats: Sequence[str] = ()
    #: Significant digits for all but p-values and whole numbers, in place of the formats.
    digits: int | None = None
    #: The columns that the user named: each by a "class", a "term", or a variable with "levels".
    #: All the classes in order, and an axis named "term", go without saying.
    own: Mapping[Any, str] = field(default_factory=dict)
    #: The columns whose figures stand elsewhere in the report too, and so are not printed in it.
    repeats: Collection[Hashable] = ()
    by_case: bool = False  # whether the rows' labels are those of the user's frame
    #: As in `TextTable`.
    subheaded: int = 0
    #: Where the whole of it is, if not in the report's `tables`.
    where: str = ""
    #: Makes it again with other labels, if they are not just those of its rows and columns.
    rewritten: "Callable[[Names], Table] | None" = None
    #: Puts labels into cells that only their maker can read, such as a tree's conditions.
    with_labels: Callable[[Names, pd.DataFrame], pd.DataFrame] | None = None

    @property
    def shown(self) -> pd.DataFrame:
        """The frame as a reader gets it."""
        return self.frame if self.printed is None else self.printed

    def cut_short(self) -> "Table":
        """The table with at most `most` rows and columns, and a note if that left any out."""
        if max(self.shown.shape) <= self.most:
            return self
        size, where = "{:,} x {:,}".format(*self.frame.shape), self.where
        note = f"Cut short; all {size} are in {where or f'.tables[{self.title!r}]'}. {self.note}"
        return replace(self, printed=self.shown.iloc[: self.most, : self.most], note=note.strip())

    def heads(self, frame: pd.DataFrame) -> list[Any]:
        """The headers of the `frame` or of what is `shown`, with those of any row labels."""
        return [*(frame.index.names if self.index else ()), *frame.columns]

    def rows(self, frame: pd.DataFrame) -> Iterator[list[Any]]:
        """The cells that go with those `heads`."""
        levels = map(frame.index.get_level_values, range(frame.index.nlevels * self.index))
        return map(list, zip(*levels, *(column for _, column in frame.items()), strict=True))

    def cells(self) -> TextTable:
        """The table with each cell written as text. An outer row label is not repeated."""
        frame = self.shown
        labelled = frame.index.nlevels * self.index
        columns = [[*map(str, frame.index.get_level_values(k))] for k in range(labelled)]
        if labelled > 1:
            outer = columns[0]
            columns[0] = [x * (i == 0 or x != outer[i - 1]) for i, x in enumerate(outer)]
        numeric = [False] * labelled
        for label, column in frame.items():
            values = column.tolist()
            columns.append(self._written(label, values))
            numeric.append(any(is_number(value) for value in values))
        header = ["" if head is None else one_line(str(head)) for head in self.heads(frame)]
        rows = [[one_line(cell) for cell in row] for row in zip(*columns, strict=True)]
        return TextTable(header, rows, numeric, labelled, self.subheaded)

    def _written(self, label: Any, values: list[Any]) -> list[str]:
        if self.row_formats:
            return [format(v, spec) for v, spec in zip(values, self.row_formats, strict=False)]
        spec = self.formats.get(label)
        counts = all(not is_number(value) or not value % 1 > 0 for value in values)
        if self.digits is None or spec == "p" or counts:
            return _write_column(values, spec)
        return _write_column([_rounded(value, self.digits) for value in values], None)


@dataclass(frozen=True)
class Listing:
    """Lines whose indentation matters, such as a tree's rules."""

    title: str
    lines: Sequence[str]
    note: str = ""
    whole: bool = False  # whether long lines stay as they are on a screen
    rewritten: "Callable[[Names], Listing] | None" = None  # as in `Table`


Section = Table | Listing


@dataclass(frozen=True, eq=False)
class Content:
    """A title, a header block of facts, sections, and closing notes."""

    title: str
    facts: Facts = field(default_factory=list)
    sections: Sequence[Section] = ()
    notes: Sequence[str] = ()
    #: A sentence on the method and the data, for tables that are exported without the header.
    caption: str = ""
    names: Names = field(default_factory=Names)

    def each_once(self) -> "Content":
        """The same without what its tables `repeats`, and without those that only repeat."""
        sections: list[Section] = []
        for each in self.sections:
            if isinstance(each, Listing) or not len(each.repeats):
                sections.append(each)
            elif not set(each.repeats) >= set(each.frame.columns):
                sections.append(replace(each, printed=each.shown.drop(columns=[*each.repeats])))
        return replace(self, sections=sections)

    def with_digits(self, digits: int) -> "Content":
        """The same, with so many significant digits in its tables."""
        sections = [replace(s, digits=digits) if isinstance(s, Table) else s for s in self.sections]
        return replace(self, sections=sections)

    def for_screen(self) -> "Content":
        """The same, with long tables cut short."""
        sections = [s.cut_short() if isinstance(s, Table) else s for s in self.sections]
        return replace(self, sections=sections)


class About(NamedTuple):
    """What every report says of its fit: `facts` for the header, and the same as a `caption`."""

    facts: Facts
    caption: str
    names: Names = Names()

    def report(
        self,
        title: str,
        sections: Sequence[Section],
        notes: Sequence[str] = (),
        facts: Sequence[tuple[str, str]] = (),
    ) -> Content:
        """A report of the fit, with further `facts`."""
        return Content(title, [*self.facts, *facts], sections, notes, self.caption, self.names)


def write_number(value: float) -> str:
    """One number to about four significant digits."""
    return _write_column([value], None)[0]


def with_bounds(table: pd.DataFrame) -> list[str]:
    """Each row of an estimate and its bounds as one cell, such as ``0.750 (0.62, 0.85)``."""
    return [
        "" if math.isnan(x) else f"{x:z.3f}" + f" ({low:z.2f}, {high:z.2f})" * (not math.isnan(low))
        for x, low, high in table.to_numpy()
    ]


def write_p(value: float) -> str:
    """A p-value as SAS prints it."""
    return "" if math.isnan(value) else "<0.0001" if value < 0.0001 else f"{value:.4f}"


def _rounded(value: Any, digits: int) -> Any:
    """A number as text, to so many significant digits. Anything else stays as it is."""
    if not is_number(value) or not math.isfinite(value):
        return value
    scientific = f"{value:z.{digits - 1}e}"
    power = int(scientific.partition("e")[2])
    return f"{float(scientific):.{max(digits - 1 - power, 0)}f}" if -6 < power < 9 else scientific


def is_number(value: Any) -> bool:
    """Whether a cell is written as a number, which a boolean is not."""
    return isinstance(value, Real) and not isinstance(value, bool | np.bool_)


def _write_column(values: list[Any], spec: str | None) -> list[str]:
    sizes = [abs(v) for v in values if is_number(v) and math.isfinite(v) and v]
    decimals = _decimals(sizes)

    def write(value: Any) -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return ""
        if not is_number(value):
            return str(value)
        if spec == "p":
            return write_p(value)
        if spec is not None:
            fixed = spec.startswith(".") and spec.endswith("f")
            return format(value, f"z{spec}" if fixed else spec)  # z drops the sign of -0.00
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
