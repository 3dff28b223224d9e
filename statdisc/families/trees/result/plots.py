"""A tree's diagram, its cost-complexity curve and the importance of its variables."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from statdisc.families.trees.result.outline import Outline
from statdisc.families.trees.result.plot_layout import arrange
from statdisc.plots.style import GREY, INK, Axes, colour, literal, side_legend, styled_axes

# In points.
_FONT = 9
_PAD = 5
_BAR = 4
_HEIGHT = 34
_LEGEND_CLASSES = 10  # more would repeat colours


def plot_tree(outline: Outline, classes: pd.Index, most: int, ax: Axes | None) -> Axes:
    """A box for each node: what leads there, its decision, and a bar of its posteriors."""
    from matplotlib.collections import LineCollection
    from matplotlib.patches import Patch

    from statdisc.families.trees.result.plot_text import KeepTextInScale, text_width

    shown = outline.top(most)
    labels = {i: _label(outline, classes, i, bool(children)) for i, children in shown.items()}
    widths = {i: 2 * _PAD + max(text_width(line, _FONT) for line in labels[i]) for i in shown}
    diagram = arrange(shown, widths, _HEIGHT)
    named = [literal(label) for label in classes] if len(classes) <= _LEGEND_CLASSES else []
    beside = 50 + max(text_width(name, _FONT) for name in [*named, literal(classes.name)])
    size = np.maximum(diagram.size + 2 * _PAD, (220, 150))
    ax = styled_axes(ax, ((size[0] + (beside if named else 0) + 10) / 72, (size[1] + 30) / 72))

    ax.add_collection(LineCollection(diagram.edges, colors=GREY, linewidths=0.9, zorder=1))
    texts = []
    for i, (x, y) in diagram.corners.items():
        _draw_box(ax, outline, i, (x, y), widths[i], is_tip=not shown[i])
        centre = (x + widths[i] / 2, y + (_HEIGHT - _BAR) / 2)
        style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": _FONT, "color": INK}
        texts.append(ax.text(*centre, "\n".join(labels[i]), in_layout=False, **style))
    ax.add_artist(KeepTextInScale(texts, _FONT))
    low, high = (diagram.size - size) / 2, (diagram.size + size) / 2
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]))
    ax.set_axis_off()
    if named:
        handles = [Patch(color=colour(code)) for code in range(len(classes))]
        side_legend(ax, handles, list(classes), classes.name)
    if len(shown) < len(outline.node):
        title = f"The top {len(shown):,} of {len(outline.node):,} nodes"
        ax.set_title(title, fontsize="medium")
    return ax


def _label(outline: Outline, classes: pd.Index, i: int, opened: bool) -> tuple[str, str]:
    condition, size = outline.conditions[i], outline.sizes[i]
    right, cases = (f"{n:,.1f}".removesuffix(".0") for n in (size - outline.errors[i], size))
    verdict = f"{literal(classes[outline.decision[i]], 26)}: {right} of {cases}"
    if not (opened or outline.is_leaf[i]):
        verdict += f" ({outline.leaves[i]:,} leaves)"
    return "all cases" if condition is None else literal(condition.text(24), 100), verdict


def _draw_box(
    ax: Axes, outline: Outline, i: int, corner: tuple[float, float], width: float, *, is_tip: bool
) -> None:
    """Tips are tinted by their decision, and dashed if the tree goes on below them."""
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import to_rgb
    from matplotlib.patches import Rectangle

    own = colour(outline.decision[i])
    ax.add_patch(
        Rectangle(
            corner,
            width,
            _HEIGHT,
            facecolor=tuple(0.8 + 0.2 * part for part in to_rgb(own)) if is_tip else "white",
            edgecolor=own if is_tip else GREY,
            linestyle="--" if is_tip and not outline.is_leaf[i] else "-",
            linewidth=0.9,
            zorder=2,
        )
    )
    codes = np.flatnonzero(outline.proba[i])
    ends = corner[0] + width * np.r_[0, np.cumsum(outline.proba[i, codes])]
    top, bottom = corner[1] + _HEIGHT - _BAR, corner[1] + _HEIGHT
    pieces = [[(a, top), (b, top), (b, bottom), (a, bottom)] for a, b in pairwise(ends)]
    colours = [colour(code) for code in codes.tolist()]
    ax.add_collection(PolyCollection(pieces, facecolors=colours, linewidths=0, zorder=2.5))


def plot_cp(table: pd.DataFrame, row: int, ax: Axes | None) -> Axes:
    """Apparent and cross-validated relative error by subtree, with the fit's own `row` ringed."""
    ax = styled_axes(ax)
    places, xerror, xstd = np.arange(len(table)), table["xerror"].values, table["xstd"].values
    few = len(table) <= 40
    ax.plot(places, table["rel_error"], "o--" if few else "--", color=GREY, ms=4, label="Apparent")
    if few:
        ax.vlines(places, xerror - xstd, xerror + xstd, color=colour(0), linewidth=1)
    else:
        ax.fill_between(places, xerror - xstd, xerror + xstd, color=colour(0), alpha=0.2, lw=0)
    label = "Cross-validated \N{PLUS-MINUS SIGN} 1 SE"
    ax.plot(places, xerror, "o-" if few else "-", color=colour(0), ms=4, label=label)
    bar = xerror.min() + xstd[xerror.argmin()]
    ax.axhline(bar, color=colour(4), linestyle=":", linewidth=1.2, label="Minimum + 1 SE")
    ax.plot(row, xerror[row], "o", ms=12, mfc="none", color=INK, label="This tree")

    ticks = np.unique(np.linspace(0, len(table) - 1, min(len(table), 10)).round().astype(int))
    ax.set_xticks(ticks, [f"{splits + 1:,}" for splits in table["nsplit"].values[ticks]])
    above = ax.secondary_xaxis("top")
    above.set_xticks(ticks, [f"{cp:.2g}" for cp in table["cp"].values[ticks]], fontsize="small")
    above.set_xlabel("cp")
    ax.set(xlabel="Leaves", ylabel="Risk relative to the root's", ylim=(0, None))
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_importance(importance: pd.Series, most: int, ax: Axes | None) -> Axes:
    """A bar for each of the first `most` variables, as a share of the sum over all."""
    shares = 100 * importance.iloc[:most] / (importance.sum() or 1)
    ax = styled_axes(ax, (6.8, max(2.2, 1 + 0.26 * len(shares))))
    places = np.arange(len(shares))
    ax.bar_label(ax.barh(places, shares, color=colour(0)), fmt="%.1f", padding=3, size="small")
    ax.set_yticks(places, [literal(name) for name in shares.index])
    ax.tick_params(axis="y", length=0)
    ax.set(xlabel="Importance, % of the total", ylim=(len(shares) - 0.4, -0.6))
    ax.set_xlim(0, 1.1 * shares.max() or 100)
    if len(shares) < len(importance):
        ax.set_title(f"The largest {len(shares)} of {len(importance):,}", fontsize="medium")
    return ax
