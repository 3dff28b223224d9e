"""New rows on a grid over two of the data's variables, with the others held at typical values."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.base.checks import check_choice
from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import GridAxis
from statdisc.formula.design import FrameDesign
from statdisc.formula.encoder import Encoder
from statdisc.formula.profile import is_measured
from statdisc.frames.columns import as_factor, as_numbers
from statdisc.frames.frame import Frame

_STEPS = 240


class Grid(NamedTuple):
    """The grid's rows, in which the first axis varies fastest, and the values that are `held`."""

    frame: Frame
    axes: list[GridAxis]
    held: dict[str, Any]


def grid_over(
    design: FrameDesign, encoder: Encoder, x: str | None, y: str | None, at: Mapping[str, Any]
) -> Grid:
    """The grid over `x` and `y`: by default the first that `encoder` reads, numbers first."""
    names, readers = encoder.inputs, design.encoder.readers
    data = design.frame.take(design.rows, names)
    if not names or any(data[name].ndim == 2 for name in names):
        raise StatdiscError("Regions need a fit whose variables are single columns.")
    numeric = [
        n
        for n in names
        if is_measured(data[n], [design.encoder.variables[v] for v in readers.get(n, ())])
    ]
    for argument, name in [("x", x), ("y", y), *(("Each key of at", key) for key in at)]:
        if name is not None:
            check_choice(argument, name, names)
    if x is not None and x == y:
        raise StatdiscError(f"x and y are both {quote(x)}.")
    spare = (n for n in dict.fromkeys([*numeric, *names]) if n not in (x, y, *at))
    chosen = [name for name in (x or next(spare, None), y or next(spare, None)) if name]
    if not chosen:
        raise StatdiscError("Every variable is held by at=, so there is nothing to draw.")

    axes = [_axis(name, data[name], name in numeric) for name in chosen]
    held = {n: at.get(n, _typical(n, data[n], n in numeric)) for n in names if n not in chosen}
    places = np.meshgrid(*(np.arange(len(axis.steps)) for axis in axes))
    table = {
        axis.name: (axis.steps if axis.levels is None else pd.Index(axis.levels))[place.ravel()]
        for axis, place in zip(axes, places, strict=True)
    }
    return Grid(Frame(pd.DataFrame(table | held)), axes, held)


def _axis(name: str, values: pd.Series, numeric: bool) -> GridAxis:
    if not numeric:
        codes, levels = as_factor(name, values)
        steps = np.arange(len(levels), dtype=float)
        return GridAxis(name, steps, np.where(codes < 0, np.nan, codes), levels)
    points = as_numbers(name, values)
    low, high = np.nanmin(points), np.nanmax(points)
    margin = 0.04 * ((high - low) or 1)
    return GridAxis(name, np.linspace(low - margin, high + margin, _STEPS), points, None)


def _typical(name: str, values: pd.Series, numeric: bool) -> Any:
    """The median of a number, or the commonest level of a factor."""
    if numeric:
        return float(np.nanmedian(as_numbers(name, values)))
    codes, levels = as_factor(name, values)
    return levels[np.bincount(codes[codes >= 0]).argmax()]
