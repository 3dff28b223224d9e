"""The scores plot: rows on a rule's projections, such as its canonical variates."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.assess.clusters import design_effect, mean_influence
from statdisc.base.types import Floats, GridAxis, Ints
from statdisc.plots.regions import shade
from statdisc.plots.style import (
    INK,
    Axes,
    class_labels,
    colour,
    footnote,
    literal,
    marker,
    only_first,
    scatter_classes,
    side_legend,
    styled_axes,
    told_apart,
)

_MOST_ARROWS, _MOST_NAMED, _STEPS = 6, 15, 400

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
    groups: Ints | None = None


def _ellipses(data: Projected) -> dict[int, Floats]:
    """The ellipse of each class that has enough rows."""
    found = {}
    for r in np.unique(data.y[data.y < told_apart(len(data.classes))]).tolist():
        own = data.y == r
        groups = None if data.groups is None else data.groups[own]
        if (ellipse := _ellipse(data.scores[own], data.w[own], groups)) is not None:
            found[r] = ellipse
    return found


def _ellipse(scores: Floats, w: Floats, groups: Ints | None) -> Floats | None:
    """The outline that holds 95% of a normal class's new cases, by Hotelling's predictive F."""
    from scipy.special import fdtri

    if (n := w.sum()) <= 2 or len(w) <= 2:
        return None
    deviations, one = scores - (centroid := w @ scores / n), np.zeros(len(w), dtype=np.intp)
    values, vectors = np.linalg.eigh((deviations.T * w) @ deviations / n)
    n /= max(design_effect(mean_influence(x, w, one, w), groups)[0] for x in deviations.T)
    if n < 3 - 1e-9:
        return None
    radii = np.sqrt(np.maximum(values, 0) * 2 * (n + 1) / (n - 2) * fdtri(2, n - 2, 0.95))
    angles = np.linspace(0, 2 * np.pi, 120)
    return centroid + (np.column_stack([np.cos(angles), np.sin(angles)]) * radii) @ vectors.T


def plot_scores(
    ax: Axes | None,
    data: Projected,
    loadings: pd.DataFrame | None,
    titles: Sequence[str],
    arrows: str,
    decide: Decide | None,
    notes: list[str],
    held_out: Projected | None = None,
) -> Axes:
    """Two projections, with each class's centroid and ellipse, and the largest loadings.

    The ellipses are those of the `held_out` scores, if there are any.
    """
    scores, y, w, classes, response, new, _ = data
    ax = styled_axes(ax, (7.2, 5.0))
    handles = scatter_classes(ax, scores[:, 0], scores[:, 1], y, len(classes))
    for r in np.unique(y[y < told_apart(len(classes))]):  # some may have no held-out row
        centroid = np.average(scores[y == r], axis=0, weights=w[y == r])
        ax.plot(*centroid, marker=marker(r), ms=9, color=colour(r), mec=INK, mew=1.2, zorder=4)
    note, marks = "Centroids", _draw_new(ax, new, new.to_numpy())
    view = np.array([ax.get_xlim(), ax.get_ylim()])
    for r, ellipse in (ellipses := _ellipses(held_out or data)).items():
        ax.plot(*ellipse.T, color=colour(r), linewidth=1.1)
    # The ellipse of a tiny class must not squeeze the rows into a dot.
    widest = view + np.outer(np.ptp(view, axis=1), [-0.4, 0.4])
    ax.set(xlim=np.clip(ax.get_xlim(), *widest[0]), ylim=np.clip(ax.get_ylim(), *widest[1]))
    if decide is not None:
        limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
        across, up = (GridAxis("", np.linspace(*ends, _STEPS), w, None) for ends in limits.values())
        grid = np.stack(np.meshgrid(across.steps, up.steps), axis=-1).reshape(-1, 2)
        shade(ax, across, up, decide(grid).reshape(_STEPS, _STEPS), len(classes))
        ax.set(**limits)
        note = "Decision regions and centroids"
    if ellipses:
        note += "; ellipses for 95% of a normal class's new cases"
    if loadings is not None:
        _draw_loadings(ax, loadings)
        note += f"\nArrows: {arrows}"
        if len(loadings) > _MOST_ARROWS:
            few = f"Only the {_MOST_ARROWS} longest of {len(loadings):,} arrows are drawn."
            notes = [*notes, few]
    ax.set(xlabel=titles[0], ylabel=titles[1])
    ax.set_title(note, fontsize="small", loc="left")
    side_legend(ax, [*handles, *marks.values()], [*class_labels(classes), *marks], response)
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
    scores, y, w, classes, response, new, _ = data
    ax = styled_axes(ax)
    bins = int(np.clip(2 * np.sqrt(len(y)), 12, 60))
    edges = np.histogram_bin_edges(scores, bins)
    handles, named = [], told_apart(len(classes))
    if named < len(classes):  # the cut-offs would be those of classes that are not drawn
        notes, decide = [*notes, only_first(len(classes))], None
    for r, centroid in enumerate(centroids[:named]):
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
    side_legend(ax, [*handles, *marks.values()], [*classes[:named], *marks], response)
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
    """Draw new rows as stars, named if they are few, and return their entry for the legend."""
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
