"""The estimated density of one variable in each class."""

import numpy as np
import pandas as pd

from statdisc.base.types import Floats, Ints
from statdisc.plots.style import PALETTE, Axes, colour, literal, side_legend, styled_axes

_DASHES = ("-", "--", ":", "-.")
_RUG = 300  # marks for each class


def plot_densities(curves: pd.DataFrame, x: Floats, y: Ints, ax: Axes | None) -> Axes:
    """A curve for each column of `curves` over its index, above a rug of each class's `x`."""
    ax = styled_axes(ax)
    grid, heights = curves.index.to_numpy(), curves.to_numpy().T
    step = heights.max() * min(0.04, 0.25 / len(heights))
    handles = []
    for code, height in enumerate(heights):
        dashes = _DASHES[code // len(PALETTE) % len(_DASHES)]
        handles += ax.plot(grid, height, dashes, color=colour(code), linewidth=1.6)
        ax.fill_between(grid, height, color=colour(code), alpha=0.3 / len(heights), linewidth=0)
        own = np.unique(x[(y == code) & ~np.isnan(x)])
        marks = own[:: 1 + len(own) // _RUG]
        ax.vlines(marks, -(code + 1.2) * step, -(code + 0.4) * step, colour(code), linewidth=0.7)
    side_legend(ax, handles, list(curves.columns), curves.columns.name)
    top = 1.05 * heights.max()
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= top])
    ax.set_ylim(-(len(heights) + 0.6) * step, top)
    ax.set_xlim(grid[0], grid[-1])
    ax.set_xlabel(literal(curves.index.name, 60))
    ax.set_ylabel("Estimated density")
    return ax
