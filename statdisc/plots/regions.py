"""A rule's decisions in a plane: as regions under the rows, or as marks on them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from statdisc.base.types import Bools, Floats, GridAxis, Ints
from statdisc.plots.style import (
    GREY,
    Axes,
    class_colours,
    class_labels,
    footnote,
    label_levels,
    literal,
    marker,
    scatter_classes,
    side_legend,
    styled_axes,
    told_apart,
)


def plot_regions(
    ax: Axes | None,
    axes: Sequence[GridAxis],
    held: Mapping[str, Any],
    decision: Ints,
    y: Ints,
    astray: Bools,
    classes: Sequence[object],
    response: str,
    note: str,
) -> Axes:
    """Shade the grid by `decision`, which is -1 where a term is undefined.

    With one variable, each class's rows have a band of their own. `held` has the values of the
    variables that are not shown. The rows that are `astray`, whose own decision is not that of the
    shade under them, are drawn hollow.
    """
    ax = styled_axes(ax)
    across, *others = axes
    up, width = others[0] if others else _class_axis(response, classes, y), len(across.steps)
    decided = np.broadcast_to(decision.reshape(-1, width), (len(up.steps), width))
    shade(ax, across, up, decided, len(classes))
    rng = np.random.default_rng(0)
    x, height = _places(across, rng), _places(up, rng)
    handles = scatter_classes(ax, x[~astray], height[~astray], y[~astray], len(classes))
    looks, colours = np.minimum(y, told_apart(len(classes))), class_colours(len(classes))
    for r in np.unique(looks[astray]):
        hollow: dict[str, Any] = {"marker": marker(r), "edgecolors": colours[r], "linewidths": 0.5}
        rows = astray & (looks == r)
        if r == told_apart(len(classes)):
            hollow |= {"marker": "o", "zorder": 0.9}
        ax.scatter(x[rows], height[rows], 14, "none", **hollow)
    side_legend(ax, handles, class_labels(classes), response)
    for side, axis in [(ax.xaxis, across), (ax.yaxis, up)]:
        side.set_label_text(literal(axis.name, 50))
        if axis.levels is not None:
            label_levels(side, axis.levels, 20)
    ax.set(xlim=_span(across), ylim=_span(up))
    ax.set_title(_title(held), fontsize="medium")
    footnote(ax, note)
    return ax


def plot_decisions(
    ax: Axes | None,
    scores: Floats,
    y: Ints,
    decision: Ints,
    classes: Sequence[object],
    response: str,
    titles: Sequence[str],
    note: str,
) -> Axes:
    """The rows by class, with each wrong decision ringed. On one axis, each class has a band."""
    ax = styled_axes(ax, (7.2, 5.0))
    ax.set(xlabel=titles[0], ylabel=titles[1])
    if scores.shape[1] == 1:
        heights = _places(_class_axis(response, classes, y), np.random.default_rng(0))
        scores = np.column_stack([scores, heights])
        label_levels(ax.yaxis, classes, 20)
        ax.set_ylabel(literal(response, 50))
    (x, up), wrong = scores.T, decision != y
    handles = scatter_classes(ax, x, up, y, len(classes))
    size, width = (85, 1.1) if len(y) < 500 else (40, 0.5)
    if (named := told_apart(len(classes))) < len(classes):
        wrong &= y < named
        note += f"\nOnly the rows of the first {named} classes are ringed."
    rings = np.array(class_colours(len(classes)))[decision[wrong]].tolist()
    ax.scatter(x[wrong], up[wrong], size, "none", edgecolors=rings, linewidths=width)
    side_legend(ax, handles, class_labels(classes), response)
    title = "Rows by true class; a ring has the colour of a wrong decision"
    ax.set_title(title, fontsize="small", loc="left")
    footnote(ax, note)
    return ax


def shade(ax: Axes, across: GridAxis, up: GridAxis, decided: Ints, classes: int) -> None:
    """Tint each cell of a grid by its class, with lines between the classes if both are numbers."""
    from matplotlib.colors import to_rgba

    shades = np.array([*(to_rgba(each, 0.2) for each in class_colours(classes)), (1, 1, 1, 0)])
    image, extent, named = shades[decided], (*_span(across), *_span(up)), told_apart(classes)
    for k, axis in enumerate([up, across]):  # between two greys, a darker cell is the line
        if axis.levels is None:
            changes = np.diff(decided, axis=k, prepend=decided.take([0], k)) != 0
            image[changes & (decided >= named)] = to_rgba(GREY, 0.5)
    ax.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
    if across.levels is None and up.levels is None:
        for r in np.unique(decided[(decided >= 0) & (decided < named)]):
            if (decided != r).any():
                ax.contour(across.steps, up.steps, decided == r, [0.5], colors=GREY, linewidths=0.6)


def _class_axis(response: str, classes: Sequence[object], y: Ints) -> GridAxis:
    return GridAxis(response, np.arange(len(classes)) * 1.0, y * 1.0, tuple(classes))


def _span(axis: GridAxis) -> tuple[float, float]:
    half = (axis.steps[1] - axis.steps[0]) / 2 if len(axis.steps) > 1 else 0.5
    return axis.steps[0] - half, axis.steps[-1] + half


def _places(axis: GridAxis, rng: np.random.Generator) -> Floats:
    """Where the rows are drawn: a factor's are spread across its band."""
    return axis.points + (0 if axis.levels is None else rng.uniform(-0.3, 0.3, len(axis.points)))


def _title(held: Mapping[str, Any]) -> str:
    if not held:
        return "Decision regions"
    values = ", ".join(
        f"{n} = {f'{v:.4g}' if isinstance(v, float) else v}" for n, v in held.items()
    )
    if len(values) > 60:
        values = f"the medians or commonest levels of {len(held)} other variables"
    return f"Decision regions at\n{literal(values, 80)}"
