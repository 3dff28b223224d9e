"""Rounding under which a column stays the same, although its last bits vary between passes.

An engine that adds on several threads does so in another order each time. A fixed grid would not
hide that, since some value would lie on one of its lines. So the lines are laid where no value is.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statdisc.base import limits
from statdisc.base.types import Floats, Ints
from statdisc.formula.tree import Constant, Node, walk
from statdisc.frames.columns import as_numbers
from statdisc.frames.frame import Frame
from statdisc.learn.sums import Extremes

#: The grid is tried at 2 ** _TRIES offsets.
_TRIES = 6
#: The least step, and the least mean gap between values within a step, as log2 of ulps.
_STEP, _GAP = 26, 13
#: A column's range covers 2 ** _COVERED steps, unless it is under 2 ** _NOISE ulps, and so noise.
_COVERED, _NOISE = 12, 14
#: The relative error within which a value lies on a cut.
_ERROR = 1e-13


class Rounding(NamedTuple):
    """A grid with steps of 2 ** `bits` units in the last place (ulps).

    Values below `unit` count as of that size, because a sum near 0 has the error of its terms.
    The grid serves only the hashes. Values stay as they are, unless they lie on a term's `cuts`.
    """

    unit: float
    bits: int = 0
    offset: int = 0
    cuts: tuple[float, ...] = ()

    def __call__(self, x: Floats) -> Floats:
        """The number of each value's step. What is missing or too large stays as it is."""
        steps = (self.places(x) - self.offset) >> self.bits
        return np.where(np.abs(x) < limits.MAGNITUDE, steps, x)

    def on_cuts(self, x: Floats) -> Floats:
        """Move values within rounding error of a cut onto it, so that they never change sides."""
        for cut in self.cuts:
            x = np.where(np.abs(x - cut) < _ERROR * abs(cut), cut, x)
        return x

    def places(self, x: Floats) -> Ints:
        """Each value's distance from 0, in units in the last place."""
        size = (np.abs(x) + self.unit).view(np.intp) - np.float64(self.unit).view(np.intp)
        return np.where(x < 0, -size, size)


def find_roundings(total: Callable[[Callable[[Frame], Any]], Any]) -> dict[str, Rounding]:
    """One for each column that `total` reads. A pass finds the steps, and another the offsets."""
    grids = {name: _grid(*sizes) for name, sizes in total(_sizes).items()}
    found = total(partial(_clearances, grids))
    return {
        name: grid._replace(offset=int(found[name].low.argmax()) << (grid.bits - _TRIES))
        for name, grid in grids.items()
    }


def constants_in(tree: Node) -> list[float]:
    """The numbers at which a term may cut, such as its breaks or a median."""
    values = (node.value for node in walk(tree) if isinstance(node, Constant))
    plain = (np.ravel(v) for v in values if isinstance(v, int | float | np.ndarray))
    return [x for v in plain if v.dtype.kind in "if" for x in v[np.isfinite(v)].tolist()]


def _usable(frame: Frame, name: str) -> Floats:
    x = as_numbers(name, frame[name])
    return x[np.abs(x) < limits.MAGNITUDE]


def _sizes(frame: Frame) -> dict[str, tuple[int, float, Extremes]]:
    columns = {name: x for name in frame.names if len(x := _usable(frame, name))}
    return {n: (len(x), np.abs(x).sum(), Extremes(x.min(), x.max())) for n, x in columns.items()}


def _grid(rows: int, size: float, ends: Extremes) -> Rounding:
    """The finest grid whose lines can still avoid the values of this many rows."""
    grid = Rounding(float(2 ** np.rint(np.log2(size / rows or 1))))
    low, high = grid.places(np.array([ends.low, ends.high])).tolist()
    bits, span = max(rows.bit_length() + _GAP, _STEP), int(np.rint(np.log2(high - low + 1)))
    return grid._replace(bits=min(bits, max(span - _COVERED, _TRIES)) if span > _NOISE else bits)


def _clearances(grids: Mapping[str, Rounding], frame: Frame) -> dict[str, Extremes]:
    """For each offset, how near a value comes to one of its lines."""
    found = {}
    for name, grid in grids.items():
        shift, places = grid.bits - _TRIES, grid.places(_usable(frame, name))
        lines = (places + 2**shift // 2) >> shift
        least = np.full(2**_TRIES, 2**shift)
        np.minimum.at(least, lines & (2**_TRIES - 1), np.abs(places - (lines << shift)))
        found[name] = Extremes(least, least)
    return found
