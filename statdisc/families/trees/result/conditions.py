"""The condition on a branch of a tree, and how it is written."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from statdisc.learn.sample import Column


@dataclass(frozen=True)
class Between:
    """A number between two cuts, as they are printed. If `closed`, it may equal the upper one."""

    column: Column
    lower: str = ""
    upper: str = ""
    closed: bool = False

    def within(self, outer: Between) -> Between:
        """This condition together with one nearer the root."""
        return replace(self, lower=self.lower or outer.lower, upper=self.upper or outer.upper)

    def text(self, room: int | None = None) -> str:
        """``x < 2``, ``x >= 1`` or ``1 <= x < 2``, with the name cut to fit `room`."""
        name = _cut_short(self.column.name, room)
        if not self.upper:
            return f"{name} {'>' if self.closed else '>='} {self.lower}"
        start = f"{self.lower} {'<' if self.closed else '<='} " if self.lower else ""
        return f"{start}{name} {'<=' if self.closed else '<'} {self.upper}"


@dataclass(frozen=True)
class Levels:
    """A factor at one of some levels, given by their codes."""

    column: Column
    codes: frozenset[int]

    def within(self, outer: Levels) -> Levels:
        """This condition together with one nearer the root."""
        return replace(self, codes=self.codes & outer.codes)

    def text(self, room: int | None = None) -> str:
        """``f = a`` or ``f in {a, b}``. The name and the levels get `room` characters each."""
        name, levels = _cut_short(self.column.name, room), self.column.levels or ()
        labels = [_cut_short(str(levels[code]), room) for code in sorted(self.codes)]
        if len(labels) == 1:
            return f"{name} = {labels[0]}"
        if room is not None and len(", ".join(labels)) > room + 8:
            lengths = np.cumsum([len(label) + 2 for label in labels])
            shown = max(1, int((lengths <= room).sum()))
            labels[shown:] = [f"+{len(labels) - shown} more"]
        return f"{name} in {{{', '.join(labels)}}}"


Condition = Between | Levels


def either_side(
    column: Column, cut: float, low: float, high: float, *, closed: bool
) -> tuple[Condition, Condition]:
    """The conditions below and above a cut, which may be written from `low` to `high`."""
    if column.levels is not None:
        below = frozenset(range(int(cut) + 1))
        return Levels(column, below), Levels(column, frozenset(range(len(column.levels))) - below)
    written = write_cut(cut, low, high)
    return Between(column, "", written, closed), Between(column, written, "", closed)


def write_cut(cut: float, low: float, high: float) -> str:
    """The cut itself if it is a round number, else the shortest decimal from `low` to `high`.

    Examples
    --------
    >>> write_cut(10918.0, 10900, 10930), write_cut(1 / 3, 0.325, 0.338)
    ('10918', '0.33')
    """
    slack = (high - low) * 1e-6
    short = float(f"{cut:.6g}")
    if not abs(short - cut) <= slack:
        roundings = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 17))
        short = next((value for value in roundings if low <= value <= high), cut)
    elif abs(short) <= slack:
        short = 0.0
    return repr(float(short) + 0.0).removesuffix(".0")


def merged(path: Iterable[Condition]) -> list[Condition]:
    """The conditions from the root down to a node, as one for each column."""
    by_column: dict[object, Condition] = {}
    for condition in path:
        key = condition.column.term, condition.column.position
        outer = by_column.get(key, condition)
        by_column[key] = condition.within(outer)  # type: ignore[arg-type]
    return list(by_column.values())


def _cut_short(text: str, room: int | None) -> str:
    return text if room is None or len(text) <= room else f"{text[: room - 9]}...{text[-6:]}"
