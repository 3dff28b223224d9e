"""Estimates with their intervals, as a forest plot."""

import numpy as np
import pandas as pd

from statdisc.plots.style import (
    GREY,
    Axes,
    colour,
    footnote,
    literal,
    marker,
    only_first,
    side_legend,
    styled_axes,
    told_apart,
)


def plot_estimates(
    table: pd.DataFrame, classes: pd.Index, label: str, most: int, ax: Axes | None
) -> Axes:
    """One line of the plot for each term, and on it one mark for each class.

    `table` has ``estimate``, ``lower`` and ``upper`` by class and term. Past `most` terms,
    those with the largest estimates are kept. `classes` gives each class its colour.
    """
    shown, terms = table.index.unique(0), table.index.unique(1)
    values = table.to_numpy().T.reshape(3, len(shown), len(terms))
    note, shown = only_first(len(shown)), shown[: told_apart(len(shown))]
    estimate, lower, upper = values[:, : len(shown)]
    kept = np.sort(np.argsort(-np.abs(estimate).max(axis=0), kind="stable")[:most])
    line = 0.2 + 0.075 * len(shown)
    ax = styled_axes(ax, (7.4, float(np.clip(1.2 + line * len(kept), 2.8, 11))))
    places = np.arange(len(kept))
    for place in places[::2]:
        ax.axhspan(place - 0.5, place + 0.5, color=GREY, alpha=0.1, linewidth=0, zorder=0)
    ax.axvline(0, color=GREY, linewidth=1, zorder=1)
    handles = []
    for k, code in enumerate(classes.get_indexer(shown)):
        heights = places + 0.8 * ((k + 0.5) / len(shown) - 0.5)
        ax.hlines(heights, lower[k, kept], upper[k, kept], color=colour(code), linewidth=1.3)
        size = 26 if len(shown) < 5 else 14
        handles.append(
            ax.scatter(
                estimate[k, kept], heights, size, colour(code), marker=marker(code), zorder=3
            )
        )
    side_legend(ax, handles, list(shown), classes.name)
    ax.set_yticks(places, [literal(name) for name in terms[kept]])
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(kept) - 0.5, -0.5)
    ax.set_xlabel(label)
    footnote(ax, note)
    if len(kept) < len(terms):
        ax.set_title(f"The largest {len(kept)} of {len(terms):,}", fontsize="medium")
    return ax
