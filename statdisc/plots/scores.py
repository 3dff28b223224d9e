"""The rows on the projections of a rule."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.core.types import Floats, GridAxis, Ints
from statdisc.plots.regions import shade
from statdisc.plots.style import (
    INK,
    Axes,
    colour,
    footnote,
    literal,
    marker,
    scatter_classes,
    side_legend,
    styled_axes,
)

_MOST_ARROWS, _MOST_NAMED, _STEPS = 6, 15, 400
#: The radius within which lies 95% of a standard normal in the plane.
_RADIUS = np.sqrt(-2 * np.log(0.05))


#: From scores on the projections shown to the codes of the decisions.
Decide = Callable[[Floats], Ints]


class Projected(NamedTuple):
    """The learning rows on the projections shown, and the `new` rows there, under their names."""

    scores: Floats
    y: Ints
    w: Floats
    classes: Sequence[object]
    response: str
    new: pd.DataFrame


def plot_scores(
    ax: Axes | None,
    data: Projected,
    loadings: pd.DataFrame | None,
    titles: Sequence[str],
    arrows: str,
    decide: Decide | None,
    notes: list[str],
) -> Axes:
    """Two projections, with each class's centroid and 95% ellipse, and the largest loadings."""
    scores, y, w, classes, response, new = data
    ax = styled_axes(ax, (7.2, 5.0))
    handles = scatter_classes(ax, scores[:, 0], scores[:, 1], y, len(classes))
    angles = np.linspace(0, 2 * np.pi, 120)
    circle = _RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    for r in range(len(classes)):
        own, n = y == r, w[y == r].sum()
        if not n:  # none of its rows could be held out
            continue
        centroid = w[own] @ scores[own] / n
        if n > 2:
            deviations = scores[own] - centroid
            values, vectors = np.linalg.eigh((deviations.T * w[own]) @ deviations / (n - 1))
            ellipse = centroid + (circle * np.sqrt(np.maximum(values, 0))) @ vectors.T
            ax.plot(*ellipse.T, color=colour(r), linewidth=1.1)
        ax.plot(*centroid, marker=marker(r), ms=9, color=colour(r), mec=INK, mew=1.2, zorder=4)
    note, marks = "Centroids and 95% ellipses", _draw_new(ax, new, new.to_numpy())
    if decide is not None:
        limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
        across, up = (GridAxis("", np.linspace(*ends, _STEPS), w, None) for ends in limits.values())
        grid = np.stack(np.meshgrid(across.steps, up.steps), axis=-1).reshape(-1, 2)
        shade(ax, across, up, decide(grid).reshape(_STEPS, _STEPS), len(classes))
        ax.set(**limits)
        note = "Decision regions, centroids and 95% ellipses"
    if loadings is not None:
        _draw_loadings(ax, loadings)
        note += f"; arrows: {arrows}"
        if len(loadings) > _MOST_ARROWS:
            notes = [
                *notes,
                f"Only the {_MOST_ARROWS} longest of {len(loadings):,} arrows are drawn.",
            ]
    ax.set(xlabel=titles[0], ylabel=titles[1])
    ax.set_title(note, fontsize="small", loc="left")
    side_legend(ax, [*handles, *marks.values()], [*classes, *marks], response)
    footnote(ax, "\n".join(notes))
    return ax


def plot_projected_densities(
    ax: Axes | None,
    data: Projected,
    centroids: Floats,
    sd: float,
    title: str,
    proviso: str,
    decide: Decide | None,
    notes: list[str],
) -> Axes:
    """One projection: each class's histogram under the normal density that the rule assumes."""
    scores, y, w, classes, response, new = data
    ax = styled_axes(ax)
    bins = int(np.clip(2 * np.sqrt(len(y)), 12, 60))
    edges = np.histogram_bin_edges(scores, bins)
    handles = []
    for r, centroid in enumerate(centroids):
        heights = np.histogram(scores[y == r, 0], edges, weights=w[y == r])[0]
        heights = heights / np.diff(edges) / (heights.sum() or 1)
        ax.stairs(heights, edges, fill=True, color=colour(r), alpha=0.3)
        z = np.linspace(-3.5, 3.5, 141)
        density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) / sd
        handles += ax.plot(centroid + sd * z, density, color=colour(r))
        ax.plot(centroid, 0, marker=marker(r), color=colour(r), mec=INK, clip_on=False, zorder=4)
    heights = (0.04 + 0.06 * (new.iloc[:, 0].rank(method="first") % 4)) * ax.get_ylim()[1]
    marks = _draw_new(ax, new, np.column_stack([new, heights]))
    for cut in _cuts(decide, *ax.get_xlim()) if decide else ():
        marks["cut-off"] = ax.axvline(cut, color=INK, linestyle="--", linewidth=1)
        shown = 0 if abs(cut) < 1e-9 * np.ptp(ax.get_xlim()) else cut  # the search's rounding
        ax.text(
            cut, 0.98, f" {shown:.3g}", transform=ax.get_xaxis_transform(), va="top", size="small"
        )
    ax.set(xlabel=title, ylabel="Density")
    note = f"Scores, centroids and fitted normal densities{proviso}"
    ax.set_title(note, fontsize="small", loc="left")
    side_legend(ax, [*handles, *marks.values()], [*classes, *marks], response)
    footnote(ax, "\n".join(notes))
    return ax


def _cuts(decide: Decide, low: float, high: float) -> list[float]:
    """The scores between two ends at which the decision changes."""
    steps = np.linspace(low, high, _STEPS)
    changes = np.flatnonzero(np.diff(decide(steps[:, None])))
    if high - low < 1e-9 * max(abs(low), abs(high), 1):
        return steps[changes].tolist()
    return [cut for k in changes for cut in _cuts(decide, steps[k], steps[k + 1])[:1]]


def _draw_new(ax: Axes, new: pd.DataFrame, places: Floats) -> dict[str, Any]:
    """Stars, which are named if they are few, and their entry in the legend."""
    if not len(new):
        return {}
    (stars,) = ax.plot(*places.T, "*", color=INK, mec="white", mew=0.6, ms=13, zorder=6)
    for name, place in zip(new.index, places, strict=True) if len(new) <= _MOST_NAMED else ():
        ax.annotate(
            literal(name, 16), place, (5, 5), textcoords="offset points", size="small", zorder=6
        )
    return {"new": stars}


def _draw_loadings(ax: Axes, loadings: pd.DataFrame) -> None:
    """Arrows from the origin, whose labels are moved apart until they can all be read."""
    longest = np.argsort(-np.linalg.norm(loadings, axis=1), kind="stable")[:_MOST_ARROWS]
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    tips = loadings.to_numpy()[longest]
    room = np.where(tips > 0, limits[:, 1], limits[:, 0]) * [0.6, 0.8]
    tips = tips / (tips / room).max()
    line = 0.05 * np.ptp(limits[1])
    last, sides = {True: -np.inf, False: -np.inf}, tips[:, 0] >= 0
    box: dict[str, Any] = {"facecolor": "white", "edgecolor": "none", "alpha": 0.75, "pad": 1}
    for k in np.argsort(tips[:, 1]):
        tip, right = tips[k], bool(tips[k, 0] >= 0)
        ax.annotate("", tip, (0, 0), arrowprops={"arrowstyle": "->", "color": INK, "shrinkA": 0})
        higher = np.count_nonzero((sides == right) & (tips[:, 1] > tip[1]))
        last[right] = max(min(tip[1], limits[1, 1] - (higher + 0.5) * line), last[right] + line)
        label, side = literal(loadings.index[longest[k]], 24), "left" if right else "right"
        ax.text(tip[0], last[right], label, ha=side, va="center", size="small", bbox=box, zorder=5)
