"""The feature report as a dot chart."""

import math
from typing import Any

import numpy as np
import pandas as pd

from statdisc.plots.style import (
    GREY,
    INK,
    Axes,
    colour,
    label_rows,
    marker,
    side_legend,
    styled_axes,
)


def measure_symbol(p: float) -> str:
    """The paper's symbol for the measure of order `p`."""
    order = r"\infty" if p == math.inf else f"{p:g}"
    return rf"$\mu_{{\ell^{{{order}}}}}$"


def plot_features(
    terms: pd.DataFrame, joint: pd.Series, p: float, most: int, ax: Axes | None
) -> Axes:
    """Each term's measure ``alone``, and the measure of all terms ``without`` it.

    Stems start at ``no_features`` and at ``measure`` in `joint`, so a long stem is a useful term.
    """
    shown = terms.iloc[:most]
    ax = styled_axes(ax, (7.4, max(2.6, 1.3 + 0.27 * len(shown))))
    places = np.arange(len(shown))
    handles: list[Any] = []
    for code, (column, base) in enumerate([("alone", "no_features"), ("without", "measure")]):
        heights = places + 0.24 * code - 0.12
        ax.hlines(heights, joint[base], shown[column], color=colour(code), linewidth=1.2)
        handles.append(ax.scatter(shown[column], heights, 28, colour(code), marker=marker(code)))
    lines = [("no_features", "-", GREY), ("measure", "-", INK), ("permuted", ":", INK)]
    for name, style, shade in lines:
        handles.append(ax.axvline(joint[name], color=shade, linestyle=style, linewidth=1, zorder=0))
    labels = ["The term alone", "All but the term"]
    side_legend(ax, handles, [*labels, "No terms", "All terms", "All, classes shuffled"])
    label_rows(ax, shown.index)
    ax.set_xlabel(f"Measure {measure_symbol(p)} (lower is better)")
    if len(shown) < len(terms):
        ax.set_title(f"The best {len(shown)} of {len(terms):,} terms", fontsize="medium")
    return ax
