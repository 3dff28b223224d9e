"""Error rates with their intervals: of one fit, or of several."""

import numpy as np
import pandas as pd

from statdisc.plots.style import GREY, Axes, colour, literal, styled_axes


def plot_intervals(
    ax: Axes | None, table: pd.DataFrame, *, hollow: str | None = None, chance: float | None = None
) -> Axes:
    """A dot and a bar for each row's ``rate``, ``lower`` and ``upper``.

    The row named `hollow`, and any column ``apparent``, are open circles. `chance` is a line.
    """
    ax = styled_axes(ax, (6.8, 1.5 + 0.38 * len(table)))
    rows = np.arange(len(table))
    ax.hlines(rows, table["lower"], table["upper"], color=colour(0), linewidth=1.6)
    faces = ["white" if name == hollow else colour(0) for name in table.index]
    ax.scatter(table["rate"], rows, facecolors=faces, edgecolors=colour(0), zorder=3, clip_on=False)
    notes = ["with 95% intervals"]
    if "apparent" in table:
        ax.scatter(
            table["apparent"], rows, facecolors="white", edgecolors=GREY, zorder=2, clip_on=False
        )
        notes.append("open circles: apparent")
    if chance is not None:
        # Far from the estimates, the line would only squeeze them into a corner.
        near = chance < 3 * table["upper"].max()
        if near:
            ax.axvline(chance, color=GREY, linestyle="--", linewidth=1)
        notes.append(f"{'dashed: ' * bool(near)}no information, {chance:.3f}")
    ax.set_yticks(rows, [literal(name) for name in table.index])
    ax.set(xlabel=f"Error rate ({'; '.join(notes)})", ylim=(len(table) - 0.4, -0.6))
    ax.set_xlim(left=0)
    ax.grid(axis="x", color=GREY, alpha=0.2)
    return ax
