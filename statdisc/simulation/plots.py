"""Learning curves: error against the size of the sample, or against the model."""

from typing import Any

import numpy as np
import pandas as pd

from statdisc.plots.style import GREY, INK, Axes, colour, literal, marker, side_legend, styled_axes

_MOST_TICKS = 12


def plot_learning(
    ax: Axes | None,
    table: pd.DataFrame,
    kind: str,
    figure: str,
    bayes: float | None,
    *,
    apparent: bool,
) -> Axes:
    """A line for each value of the index's first level, along its second.

    `table` has ``apparent``, ``error`` and ``se``; `kind` and `figure` say what that is.
    """
    ax = styled_axes(ax, (7.4, 4.4))
    by_size = table.index.names[1] == "size"
    series, steps = table.index.unique(0), table.index.unique(1)
    x = steps.to_numpy() if by_size else np.arange(len(steps))
    handles: list[Any] = []
    for k, name in enumerate(series):
        rows = table[table.index.get_level_values(0) == name]
        error, margin = rows["error"].to_numpy(), 2 * rows["se"].to_numpy()
        handles += ax.plot(x, error, color=colour(k), marker=marker(k), markersize=4.5)
        ax.fill_between(x, error - margin, error + margin, color=colour(k), alpha=0.15, linewidth=0)
        if apparent:
            style: dict[str, Any] = {"color": colour(k), "marker": marker(k), "markersize": 4}
            ax.plot(x, rows["apparent"], linestyle="--", linewidth=1, mfc="white", **style)
    labels = [name if by_size else f"n = {name:,}" for name in series]
    if apparent:
        handles += ax.plot([], [], color=GREY) + ax.plot([], [], "--", color=GREY, linewidth=1)
        labels += [f"{kind} error", "apparent error"]
    if bayes is not None:
        handles.append(ax.axhline(bayes, color=INK, linestyle=":", linewidth=1.2))
        labels.append("Bayes error")
    side_legend(ax, handles, labels)
    _label_steps(ax, x, steps, by_size=by_size)
    ax.set_ylabel(f"Mean {figure}" if apparent else f"Mean {kind} {figure}")
    return ax


def _label_steps(ax: Axes, x: np.ndarray, steps: pd.Index, *, by_size: bool) -> None:
    shown = slice(None, None, 1 + (len(x) - 1) // _MOST_TICKS)
    if not by_size:
        names = [literal(name) for name in steps[shown]]
        slanted = max(map(len, names)) * len(names) > 50
        rotation, side = (30, "right") if slanted else (0, "center")
        ax.set_xticks(x[shown], names, rotation=rotation, ha=side)
        ax.set_xlabel("Model")
        return
    from matplotlib.ticker import LogLocator, NullFormatter

    if x.max() >= 10 * x.min():
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if x.max() < 1e3 * x.min() else (1,)))
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.locator_params(axis="x", integer=True)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.set_xlabel("Rows in the learning sample")
