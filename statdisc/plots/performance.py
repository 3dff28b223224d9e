"""How well a rule classifies: the confusion matrix, ROC curves and calibration."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.assess.auc import area
from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats
from statdisc.plots.style import (
    GREY,
    INK,
    PALETTE,
    SLANTED,
    Axes,
    colour,
    label_levels,
    literal,
    marker,
    side_legend,
    styled_axes,
)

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
    labels = table.index.tolist()
    crowded = classes * max(len(literal(label, 22)) for label in labels) > 40
    label_levels(ax.xaxis, labels, 22, **(SLANTED if crowded else {}))
    label_levels(ax.yaxis, labels, 22)
    ax.set(xlabel="Decision", ylabel="Truth")
    ax.set_title(f"Confusion matrix: {name}", fontsize="medium")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


class Series(NamedTuple):
    """The curve of one class under one model. The user may give its `label` and `color`."""

    code: int
    class_name: object
    model: str
    label: str | None
    color: Any


def plot_roc(
    ax: Axes | None, series: Series, name: str, rates: Sequence[Floats], point: Sequence[float]
) -> Axes:
    """Add a curve of false and true positive `rates`, with a mark at its decision's `point`."""
    ax = _square(ax, "ROC", name, "1 - specificity", "Sensitivity", "marks: the rule's decisions")
    line = _add(ax, series, name, rates[0], rates[1], f"{area(*rates):.3f}  ")
    ax.plot(*point, marker=marker(series.code), color=line.get_color(), mec=INK, ms=8, zorder=4)
    _legend(ax, "AUC")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return ax


def plot_calibration(ax: Axes | None, series: Series, name: str, bins: Floats) -> Axes:
    """Add `bins`: rows of the mean probability, the observed share and its bounds."""
    predicted, observed, lower, upper = bins.T
    key = "" if np.isnan(lower).all() else "95% intervals"
    ax = _square(ax, "Calibration", name, "Predicted probability", "Observed share", key)
    line = _add(ax, series, name, predicted, observed)
    line.set(marker=marker(series.code), markersize=5, linewidth=1, clip_on=False)
    ax.vlines(predicted, lower, upper, color=line.get_color(), linewidth=1.2, alpha=0.55)
    _legend(ax, "")
    # A rare class has its whole story near 0.
    top = max(np.nanmax(bins), ax.get_xlim()[1] / 1.02 if len(_drawn(ax)) > 1 else 0)
    limits = np.array([-0.02, 1.02]) * (1 if top > 0.6 else top)
    ax.set(xlim=limits, ylim=limits)
    return ax


class _Drawn(NamedTuple):
    series: Series
    line: Any
    estimate: str
    prefix: str


def _drawn(ax: Axes) -> list[_Drawn]:
    """The curves that are on the Axes, so that a later call can add to their legend."""
    drawn = vars(ax).setdefault("statdisc_curves", [])
    drawn[:] = [each for each in drawn if each.line in ax.lines]
    return drawn


def _square(ax: Axes | None, kind: str, name: str, xlabel: str, ylabel: str, key: str) -> Axes:
    ax = styled_axes(ax, (6.8, 4.6))
    if not _drawn(ax):
        ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    names = dict.fromkeys([*(each.estimate for each in _drawn(ax)), name])
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.set_title(f"{kind}: {'; '.join(names)}", fontsize="medium")
    if not _drawn(ax):
        ax.text(0.98, 0.02, key, transform=ax.transAxes, ha="right", color=GREY, size="small")
    return ax


def _add(ax: Axes, series: Series, name: str, x: Floats, y: Floats, prefix: str = "") -> Any:
    """Draw a curve in its class's colour or, if another curve has that, in the next free one."""
    from matplotlib.colors import is_color_like

    if series.color is not None and not is_color_like(series.color):
        raise StatdiscError(f"color must be one of matplotlib's, not {quote(series.color)}.")
    taken = [each.line.get_color() for each in _drawn(ax)]
    free = next((c for c in (colour(series.code), *PALETTE) if c not in taken), colour(series.code))
    (line,) = ax.plot(x, y, color=free if series.color is None else series.color)
    _drawn(ax).append(_Drawn(series, line, name, prefix))
    return line


def _legend(ax: Axes, figure: str) -> None:
    """Curves go by their class. Where one class has several, they go by their models."""
    drawn = _drawn(ax)
    classes = [each.series.class_name for each in drawn]
    one_class, overlaid = len(set(classes)) == 1, len(set(classes)) < len(classes)

    def name(series: Series) -> str:
        model = series.label or (series.model if overlaid else "")
        return (
            model
            if model and one_class
            else ", ".join(filter(None, [str(series.class_name), model]))
        )

    labels = [each.prefix + name(each.series) for each in drawn]
    by_model = one_class and (overlaid or drawn[0].series.label)
    if by_model:
        title = f"{figure} for {classes[0]}" if figure else f"Class {classes[0]}"
    else:
        title = f"{figure}, class" if figure else "Class"
    side_legend(ax, [each.line for each in drawn], labels, title)
