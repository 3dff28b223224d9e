"""Estimates with their intervals, of one fit or of several, and an estimate against chance."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from statdisc.base.checks import check_integer
from statdisc.base.types import Floats
from statdisc.plots.style import GREY, INK, Axes, colour, label_rows, styled_axes


def plot_intervals(
    ax: Axes | None,
    table: pd.DataFrame,
    label: str,
    lines: Mapping[str, float],
    *,
    hollow: str | None = None,
) -> Axes:
    """A dot for each row's first column, with a bar from any ``lower`` to ``upper``.

    The row named `hollow`, and any column ``apparent``, are open circles. `lines` names the values
    at which vertical lines are drawn.
    """
    ax = styled_axes(ax, (6.8, 1.7 + 0.38 * len(table)))
    rows, values, notes = np.arange(len(table)), table.iloc[:, 0], []
    if "lower" in table and table["lower"].notna().any():
        ax.hlines(rows, table["lower"], table["upper"], color=colour(0), linewidth=1.6)
        notes.append("with 95% intervals")
    faces = ["white" if name == hollow else colour(0) for name in table.index]
    ax.scatter(values, rows, facecolors=faces, edgecolors=colour(0), zorder=3, clip_on=False)
    if "apparent" in table:
        apparent = table["apparent"]
        ax.scatter(apparent, rows, facecolors="white", edgecolors=GREY, zorder=2, clip_on=False)
        notes.append("open circles: apparent")
    marks = []
    for (name, value), style in zip(lines.items(), ["dashed", "dotted"], strict=False):
        # Far from the estimates, the line would only squeeze them into a corner.
        if near := value < 3 * table.max(axis=None):
            ax.axvline(value, color=GREY, linestyle=style, linewidth=1.2)
        marks.append(f"{f'{style}: ' if near else ''}{name}, {value:.3f}")
    label_rows(ax, table.index)
    ax.set_xlabel(f"{label} ({'; '.join(notes)})" + (f"\n{'; '.join(marks)}" if marks else ""))
    ax.set_xlim(left=None if label == "AUC" else 0)
    ax.grid(axis="x", color=GREY, alpha=0.2)
    return ax


def plot_ranking(
    table: pd.DataFrame, label: str, mark: float, ax: Axes | None, most: int = 20
) -> Axes:
    """The terms that are largest in the first column, with any ``lower`` and ``upper`` bounds.

    A line stands at `mark`.
    """
    check_integer("most", most)
    shown = table.sort_values(table.columns[0], ascending=False, kind="stable").iloc[:most]
    ax, rows = styled_axes(ax, (6.8, min(1.5 + 0.24 * len(shown), 14))), np.arange(len(shown))
    ax.barh(rows, shown.iloc[:, 0], height=0.6, color=colour(0), alpha=0.7)
    if "lower" in shown:
        ax.hlines(rows, shown["lower"], shown["upper"], color=INK, linewidth=1.2)
    ax.axvline(mark, color=GREY, linestyle="dashed", linewidth=1.2)
    label_rows(ax, shown.index)
    ax.set_xlabel(label)
    if len(shown) < len(table):
        ax.set_title(f"The largest {len(shown)} of {len(table):,}", fontsize="medium")
    return ax


def plot_null(ax: Axes | None, null: Floats, observed: float, label: str, p: str) -> Axes:
    """A histogram of a statistic under permuted classes, with a line at its observed value."""
    ax, distinct = styled_axes(ax), np.unique(null.round(12))
    # Rates come in steps, so each bin takes a whole number of them.
    step = np.diff(distinct).min() if len(distinct) > 1 else 0.01
    width = step * np.ceil((np.ptp(distinct) + step) / step / 30)
    edges = np.arange(distinct[0] - step / 2, distinct[-1] + width, width).tolist()
    ax.hist(null, edges, color=colour(0), alpha=0.6, edgecolor="white", label="classes permuted")
    ax.axvline(observed, ymax=0.88, color=INK, linewidth=1.6, label=f"observed, {observed:.3f}")
    ax.set(xlabel=label, ylabel="Permutations")
    ax.margins(y=0.2)
    ax.set_title(f"Permutation test: p = {p}", fontsize="medium")
    ax.legend(frameon=False, loc="upper center", ncols=2)
    return ax
