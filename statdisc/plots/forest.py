"""The forest plot of one figure in each subgroup."""

from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.plots.style import GREY, INK, Axes, colour, footnote, label_rows, literal, styled_axes

_MOST_ROWS = 80


def plot_forest(
    ax: Axes | None,
    rows: pd.DataFrame,
    whole: Floats,
    pooled: pd.Series,
    label: str,
    name: str,
    ideal: float | None,
    note: str,
) -> Axes:
    """A square for each of the `rows`, as large as its ``n``, with its bounds as a bar.

    Below come the figure of the `whole`, and as a diamond that of a typical subgroup, which
    `pooled` has with the heterogeneity. A line stands at any `ideal` value.
    """
    if len(rows) > _MOST_ROWS:
        raise StatdiscError(
            f"{len(rows):,} subgroups are too many to draw; the limit is {_MOST_ROWS}. The table "
            "is in error(within=...).subgroups."
        )
    k, typical = len(rows), pooled[["pooled", "lower", "upper"]].to_numpy(float)
    has_typical = np.isfinite(typical).all()
    figures = np.vstack([rows.iloc[:, :3], whole, *([typical] if has_typical else [])])
    ax, heights = styled_axes(ax, (7.4, 1.9 + 0.25 * len(figures))), np.arange(len(figures))
    finite = figures[np.isfinite(figures)]
    if not np.isfinite(figures[:, 0]).any():
        raise StatdiscError(f"These cases give no figure to draw: {label} is withheld.")
    # The bounds of a tiny subgroup would squeeze all the others together.
    centres = [*figures[np.isfinite(figures[:, 0]), 0], *([] if ideal is None else [ideal])]
    reach = max(np.ptp(centres), 3 * np.nan_to_num(whole[2] - whole[1], posinf=0), 0.01)
    low = min(max(finite.min(), min(centres) - reach), *centres)
    high = max(min(finite.max(), max(centres) + reach), *centres)
    margin, (value, lower, upper) = 0.03 * (high - low or 1), figures.clip(-1e9, 1e9).T
    shades = [colour(0)] * k + [INK]
    ax.hlines(heights[: k + 1], lower[: k + 1], upper[: k + 1], colors=shades, linewidth=1.2)
    sizes = 12 + 70 * rows["n"] / rows["n"].max()
    ax.scatter(value[:k], heights[:k], sizes, color=colour(0), marker="s", zorder=3)
    ax.scatter(value[k], k, 40, color=INK, zorder=3)
    ax.axvline(value[k], color=INK, linestyle="dotted", linewidth=0.9)
    ax.axhline(k - 0.5, color=GREY, linewidth=0.6)
    if ideal is not None:
        ax.axvline(ideal, color=GREY, linestyle="dashed", linewidth=1)
    if has_typical:
        ax.fill(typical[[1, 0, 2, 0]], k + 1 + np.array([0, -0.3, 0, 0.3]), color=GREY, lw=0)
        tested = "p < 0.0001" if pooled["p"] < 1e-4 else f"p = {pooled['p']:.2g}"
        note = f"Heterogeneity: I\N{SUPERSCRIPT TWO} = {pooled['i2']:.0%}, {tested}\n{note}"
    footnote(ax, note.strip())
    names = rows.index.astype(str) if rows.index.dtype.kind == "M" else rows.index
    label_rows(ax, [*names, "All cases", "Typical subgroup"][: len(figures)])
    ax.set(xlabel=label, xlim=(low - margin, high + margin))
    ax.set_title(f"By {literal(rows.index.name)}: {name}", fontsize="medium", loc="left")
    ax.tick_params(axis="y", length=0)
    counts = rows.filter(["events", "n"])
    sizes = ["/".join(f"{x:,.6g}" for x in row) for row in counts.to_numpy()]
    head = "Estimate" if np.isnan(whole[1]) else "Estimate (95% CI)"
    cells = [
        "{:z.2f} ({:z.2f}, {:z.2f})".format(*row).removesuffix(" (nan, nan)") for row in figures
    ]
    _column(ax, 8, head, ["" if cell == "nan" else cell for cell in cells])
    _column(ax, 112, "Events/cases" if "events" in counts else "Cases", sizes)
    return ax


def _column(ax: Axes, offset: float, head: str, cells: list[str]) -> None:
    """Text beside the rows, so many points to the right of the Axes."""
    look: dict[str, Any] = {"textcoords": "offset points", "size": "small", "va": "center"}
    ax.annotate(head, (1, 1), (offset, 8), xycoords="axes fraction", color=GREY, **look)
    for height, cell in enumerate(cells):
        ax.annotate(cell, (1, height), (offset, 0), xycoords=("axes fraction", "data"), **look)
