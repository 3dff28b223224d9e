"""How well a rule classifies: the confusion matrix, ROC curves and calibration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.auc import area, roc_curve
from statdisc.core.checks import check_integer
from statdisc.core.errors import StatdiscError
from statdisc.core.types import Floats, Ints
from statdisc.plots.style import GREY, INK, Axes, colour, literal, marker, side_legend, styled_axes

_MOST_WRITTEN = 30


def plot_confusion(ax: Axes | None, table: pd.DataFrame, name: str) -> Axes:
    """Counts, shaded by their share of the true class."""
    cases, classes = table.to_numpy(dtype=float), len(table)
    side = min(3.6 + 0.28 * classes, 12)
    ax = styled_axes(ax, (side + 0.8, side))
    totals = cases.sum(axis=1, keepdims=True)
    shares = cases / np.where(totals > 0, totals, 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for r, s in zip(*np.nonzero(cases * (classes <= _MOST_WRITTEN)), strict=True):
        ax.text(
            s,
            r,
            f"{cases[r, s]:.1f}".removesuffix(".0"),
            color="white" if shares[r, s] > 0.6 else INK,
            fontsize="medium" if classes <= 6 else "x-small",
            ha="center",
            va="center",
        )
    labels = [literal(label, 22) for label in table.index]
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    crowded = classes * max(map(len, labels)) > 40
    ax.set_xticks(range(classes), labels, **(slanted if crowded else {}))
    ax.set_yticks(range(classes), labels)
    ax.set(xlabel="Decision", ylabel="Truth")
    ax.set_title(f"Confusion matrix: {name}", fontsize="medium")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def plot_roc(
    ax: Axes | None, y: Ints, proba: Floats, w: Floats, name: str, classes: Sequence[object]
) -> Axes:
    """Each class against the rest. Of two classes, the second."""
    shown = _shown(y, classes)
    ax = _unit_square(ax, f"ROC: {name}", "1 - specificity", "Sensitivity")
    handles, labels = [], []
    for r in shown:
        rates = roc_curve(y == r, proba[:, r], w)
        handles += ax.plot(*rates, color=colour(r), marker=marker(r), markevery=0.25, markersize=4)
        labels.append(f"{area(*rates):.3f}  {classes[r]}")
    side_legend(ax, handles, labels, "AUC, class")
    return ax


def plot_calibration(
    ax: Axes | None,
    y: Ints,
    proba: Floats,
    w: Floats,
    name: str,
    classes: Sequence[object],
    bins: int,
) -> Axes:
    """The observed share against the mean probability in equal bins; larger marks hold more."""
    check_integer("bins", bins, 2, 1000)
    shown = _shown(y, classes)
    ax = _unit_square(ax, f"Calibration: {name}", "Predicted probability", "Observed share")
    handles = []
    for r in shown:
        place = np.minimum((proba[:, r] * bins).astype(int), bins - 1)
        sums = np.array([np.bincount(place, v, bins) for v in (w, w * proba[:, r], w * (y == r))])
        size, predicted, observed = sums[:, sums[0] > 0]
        points = predicted / size, observed / size
        ax.plot(*points, color=colour(r), linewidth=1, alpha=0.6)
        style: dict[str, Any] = {"color": colour(r), "marker": marker(r)}
        ax.scatter(*points, 8 + 120 * np.sqrt(size / size.sum()), clip_on=False, zorder=3, **style)
        handles += ax.plot([], [], **style)
    side_legend(ax, handles, [classes[r] for r in shown], "Class")
    return ax


def _shown(y: Ints, classes: Sequence[object]) -> list[int]:
    present = np.unique(y).tolist()
    if len(present) < 2:
        raise StatdiscError("This plot needs rows of at least two classes.")
    return present[1:] if len(classes) == 2 else present


def _unit_square(ax: Axes | None, title: str, xlabel: str, ylabel: str) -> Axes:
    ax = styled_axes(ax, (6.8, 4.6))
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=xlabel, ylabel=ylabel)
    ax.set_title(title, fontsize="medium")
    return ax
