"""How well a rule classifies: the confusion matrix, ROC, calibration and decision curves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.assess.auc import area
from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Bools, Floats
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
#: The height of each side of the spread of the risks, as a share of the axis.
_STRIP = 0.1
_KEY: dict[str, Any] = {"color": GREY, "size": "small"}


def plot_confusion(ax: Axes | None, table: pd.DataFrame, name: str) -> Axes:
    """Counts, shaded by their share of the true class."""
    cases, classes = table.to_numpy(dtype=float), len(table)
    side = min(3.6 + 0.28 * classes, 12)
    ax = styled_axes(ax, (side + 0.8, side))
    totals = cases.sum(axis=1, keepdims=True)
    shares = cases / np.where(totals > 0, totals, 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    size = "medium" if classes <= 6 else "x-small"
    for r, s in zip(*np.nonzero(cases * (classes <= _MOST_WRITTEN)), strict=True):
        text, ink = f"{cases[r, s]:.1f}".removesuffix(".0"), "white" if shares[r, s] > 0.6 else INK
        ax.text(s, r, text, color=ink, fontsize=size, ha="center", va="center")
    labels = table.index.tolist()
    crowded = classes * max(len(literal(label, 22)) for label in labels) > 40
    label_levels(ax.xaxis, labels, 22, **(SLANTED if crowded else {}))
    label_levels(ax.yaxis, labels, 22)
    ax.set(xlabel="Decision", ylabel="Truth")
    ax.set_title(f"Confusion matrix: {name}", fontsize="medium")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


class Curve(NamedTuple):
    """The curve of one class under one model. The user may give its `label` and `color`."""

    code: int
    class_name: object
    model: str
    label: str | None
    color: Any


def plot_roc(
    ax: Axes | None, curve: Curve, name: str, rates: Sequence[Floats], point: Sequence[float]
) -> Axes:
    """Add a curve of false and true positive `rates`, with a mark at its decision's `point`."""
    ax = _square(ax, "ROC", name, "1 - specificity", "Sensitivity")
    if not _drawn(ax):
        ax.text(
            0.98, 0.02, "marks: the rule's decisions", transform=ax.transAxes, ha="right", **_KEY
        )
    line = _add(ax, curve, name, rates[0], rates[1], f"{area(*rates):.3f}  ")
    ax.plot(*point, marker=marker(curve.code), color=line.get_color(), mec=INK, ms=8, zorder=4)
    _legend(ax, "AUC")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return ax


def plot_calibration(
    ax: Axes | None, curve: Curve, name: str, bins: Floats, smooth: Floats
) -> Axes:
    """Add `bins`: rows of the mean probability, the observed share and its bounds.

    The line is the `smooth` curve or, if there is none, joins the bins.
    """
    predicted, observed, lower, upper = bins.T
    key = "bins" if np.isnan(lower).all() else "bins with 95% intervals"
    key += "; line: lowess" if len(smooth) else ""
    ax = _square(ax, "Calibration", name, "Predicted probability", "Observed share")
    if not _drawn(ax):
        ax.text(0.02, 0.98, f"points: {key}", transform=ax.transAxes, va="top", **_KEY)
    shade = _add(ax, curve, name, *(smooth if len(smooth) else bins[:, :2]).T).get_color()
    ax.plot(predicted, observed, marker(curve.code), color=shade, markersize=5, clip_on=False)
    ax.vlines(predicted, lower, upper, color=shade, linewidth=1.2, alpha=0.55)
    _legend(ax, "")
    # A rare class's probabilities are all near 0, so the axes zoom in.
    top = max(np.nanmax(bins), ax.get_xlim()[1] / 1.02 if len(_drawn(ax)) > 1 else 0)
    top = 1 if top > 0.6 else top
    ax.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-2.2 * _STRIP * top, 1.02 * top))
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= 1.02 * top])
    return ax


def plot_risks(ax: Axes, risks: Floats, event: Bools, w: Floats) -> None:
    """Below the last calibration curve, a histogram of its events' risks over that of the others'.

    Each side is scaled to its own peak, so that a rare class shows. The last bin has any risks that
    lie beyond the axis.
    """
    drawn, top = _drawn(ax), ax.get_xlim()[1] / 1.02
    edges = np.linspace(0, top, 51)
    if len(drawn) == 1:
        vars(ax)["statdisc_risks"] = strip = ax.inset_axes((0, 0.005, 1, 1.6 * _STRIP), sharex=ax)
        strip.set(ylim=(-1.05, 1.05))
        strip.set_axis_off()
        for y, side in ((0.72, "events"), (0.28, "others")):
            strip.text(1.01, y, side, transform=strip.transAxes, va="center", **_KEY)
        strip.axhline(0, color=GREY, linewidth=0.6)
    look = {"color": drawn[-1].line.get_color(), "fill": True, "alpha": 0.45, "linewidth": 0}
    for sign, among in ((1, event), (-1, ~event)):
        heights = np.histogram(risks[among].clip(0, top), edges, weights=w[among])[0]
        vars(ax)["statdisc_risks"].stairs(sign * heights / (heights.max() or 1), edges, **look)


def plot_benefit(ax: Axes | None, curve: Curve, name: str, table: pd.DataFrame, zoom: bool) -> Axes:
    """Add a decision curve with its band, beside treating all and treating none.

    With `zoom`, the thresholds end soon after the rule has stopped being of use.
    """
    ax = _titled(ax, "Decision curve", name, "Threshold: the risk at which to treat", "Net benefit")
    risks, first = table.index.to_numpy(), not _drawn(ax)
    ax.plot(risks, table["treat_all"], color=GREY, linestyle="--", linewidth=1)
    if first:
        ax.axhline(0, color=INK, linewidth=0.8)
        key = "\nband: 95% intervals" * bool(table["lower"].notna().any())
        key = f"dashed: treat all\nsolid, at 0: treat none{key}"
        ax.text(0.98, 0.98, key, transform=ax.transAxes, ha="right", va="top", **_KEY)
    line = _add(ax, curve, name, risks, table["estimate"].to_numpy())
    line.set(marker="o" if len(risks) < 10 else "")
    ax.fill_between(risks, table["lower"], table["upper"], color=line.get_color(), alpha=0.15, lw=0)
    _legend(ax, "")
    top = max(table.max(axis=None), 1e-3, 0 if first else ax.get_ylim()[1] / 1.08)
    useful = risks[table["estimate"] > 0.02 * top].max(initial=0.05)
    right = min(1.25 * useful, 1) if zoom else max(risks.max() * 1.02, 0.01)
    ax.set(xlim=(0, right if first else max(right, ax.get_xlim()[1])), ylim=(-top / 5, 1.08 * top))
    return ax


class _Drawn(NamedTuple):
    curve: Curve
    line: Any
    estimate: str
    prefix: str


def _drawn(ax: Axes) -> list[_Drawn]:
    """The curves that are on the Axes, so that a later call can add to their legend."""
    drawn = vars(ax).setdefault("statdisc_curves", [])
    drawn[:] = [each for each in drawn if each.line in ax.lines]
    return drawn


def _square(ax: Axes | None, kind: str, name: str, xlabel: str, ylabel: str) -> Axes:
    """Axes with the diagonal."""
    ax = _titled(ax, kind, name, xlabel, ylabel)
    if not _drawn(ax):
        ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    return ax


def _titled(ax: Axes | None, kind: str, name: str, xlabel: str, ylabel: str) -> Axes:
    """Axes whose title names the estimates of all curves drawn on them."""
    ax = styled_axes(ax, (6.8, 4.6))
    names = dict.fromkeys([*(each.estimate for each in _drawn(ax)), name])
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.set_title(f"{kind}: {'; '.join(names)}", fontsize="medium")
    return ax


def _add(ax: Axes, curve: Curve, name: str, x: Floats, y: Floats, prefix: str = "") -> Any:
    """Draw a curve in its class's colour or, if another curve has that, in the next free one."""
    from matplotlib.colors import is_color_like

    if curve.color is not None and not is_color_like(curve.color):
        raise StatdiscError(f"color must be one of matplotlib's, not {quote(curve.color)}.")
    taken = [each.line.get_color() for each in _drawn(ax)]
    free = next((c for c in (colour(curve.code), *PALETTE) if c not in taken), colour(curve.code))
    (line,) = ax.plot(x, y, color=free if curve.color is None else curve.color)
    _drawn(ax).append(_Drawn(curve, line, name, prefix))
    return line


def _legend(ax: Axes, figure: str) -> None:
    """Name the curves by their classes, and by their models where one class has several."""
    drawn = _drawn(ax)
    classes = [each.curve.class_name for each in drawn]
    one_class, overlaid = len(set(classes)) == 1, len(set(classes)) < len(classes)

    def name(curve: Curve) -> str:
        model = curve.label or (curve.model if overlaid else "")
        if model and one_class:
            return model
        return ", ".join(filter(None, [str(curve.class_name), model]))

    labels = [each.prefix + name(each.curve) for each in drawn]
    by_model = one_class and (overlaid or drawn[0].curve.label)
    if by_model:
        title = f"{figure} for {classes[0]}" if figure else f"Class {classes[0]}"
    else:
        title = f"{figure}, class" if figure else "Class"
    side_legend(ax, [each.line for each in drawn], labels, title)
