"""The figures of Shin, Pino Angulo and Kuboyama: AUC against the measure, and P_t(x)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statdisc.measures.plots import measure_symbol
from statdisc.plots.style import Axes, colour, literal, marker, side_legend, styled_axes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: What a legend shows: the artists, their labels and a title.
Legend = tuple[list[Any], list[object], str]


def plot_panel(kind: str, frame: pd.DataFrame, classifier: str, p: float, ax: Axes | None) -> Axes:
    """One of the `KINDS` of plot, for one classifier and one p."""
    ax = styled_axes(ax)
    side_legend(ax, *KINDS[kind](ax, frame, p))
    ax.set_title(f"{literal(classifier)}, p = {p:g}")
    return ax


def study_figure(kind: str, panels: Mapping[float, pd.DataFrame], classifier: str) -> Figure:
    """A panel for each p, and their legend in the next cell."""
    import matplotlib.pyplot as plt

    across = min(3, len(panels) + 1)
    down = math.ceil((len(panels) + 1) / across)
    size = (3.6 * across, 3.1 * down)
    figure, grid = plt.subplots(down, across, figsize=size, layout="constrained")
    axes = np.ravel(grid)
    for ax, (p, frame) in zip(axes, panels.items(), strict=False):
        legend = KINDS[kind](styled_axes(ax), frame, p)
        ax.set_title(f"p = {p:g}", fontsize="medium")
    for ax in axes[len(panels) :]:
        ax.set_axis_off()
    side_legend(axes[len(panels)], *legend)
    axes[len(panels)].get_legend().set_bbox_to_anchor((0, 1))
    figure.suptitle(literal(classifier))
    return figure


def _draw_points(ax: Axes, points: pd.DataFrame, p: float) -> Legend:
    """``auc`` against ``measure``, by ``dataset``."""
    handles, labels = [], []
    for code, (name, own) in enumerate(points.groupby("dataset", sort=False)):
        look: dict[str, Any] = {"color": colour(code), "marker": marker(code), "linewidths": 0}
        handles.append(ax.scatter(own["measure"], own["auc"], s=18, alpha=0.75, **look))
        labels.append(name)
    ax.set(xlabel=f"Measure {measure_symbol(p)}", ylabel="Cross-validated AUC")
    return handles, labels, "Data set"


def _draw_curves(ax: Axes, curves: pd.DataFrame, p: float) -> Legend:
    """``P`` against ``x`` for each ``t``. A marker's area grows with its bin's count ``n``."""
    handles: list[Any] = []
    labels: list[object] = []
    for code, (t, curve) in enumerate(curves.groupby("t", sort=False)):
        x, share = curve["x"].to_numpy(), curve["P"].to_numpy()
        look: dict[str, Any] = {"color": colour(code), "marker": marker(code)}
        ax.scatter(x, share, s=4 + 4 * np.sqrt(curve["n"]), linewidths=0, **look)
        handles += ax.plot(x, share, linewidth=1, markevery=[], **look)
        labels.append(f"t = {t:.2f}")
    ax.set(xlabel=f"Measure {measure_symbol(p)}, in bins of 0.01", ylabel="$P_t(x)$")
    ax.set_ylim(-0.05, 1.05)
    return handles, labels, "Share with AUC above t"


KINDS = {"scatter": _draw_points, "curves": _draw_curves}
