"""From a fit's effects to the arrays and the words of their plot."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from statdisc.base.errors import StatdiscError, quote
from statdisc.frames.columns import as_numbers
from statdisc.origin.origin import Origin, Rows
from statdisc.plots.effects import Along, Series, plot_effects
from statdisc.plots.style import Axes, footnote, only_first, told_apart
from statdisc.report.names import GivenLabels
from statdisc.results.about import variables_of
from statdisc.results.diagnostics import names_no_class, positive_code
from statdisc.results.effects import Bounds, Settings, averages

_MOST_PANELS = 12


def draw_effects(
    origin: Origin[Any],
    find_bounds: Callable[[], Bounds],
    ax: Axes | None,
    x: str | None = None,
    by: str | None = None,
    at: Any = None,
    over: Any = "rows",
    alpha: float = 0.05,
    positive: Hashable | None = None,
    labels: GivenLabels = None,
) -> Axes:
    """A curve for each class and a panel for each level of `by`; of one class, a curve for each."""
    pipeline, bounds = origin.pipeline, find_bounds()
    if x is None and len(others := [n for n in pipeline.encoder.in_terms if n != by]) == 1:
        x = others[0]
    settings = Settings.read(origin, x, by, at)
    names = variables_of(pipeline.encoder).with_labels(labels)
    one = None if names_no_class(pipeline, positive) else positive_code(pipeline, positive)
    levels = [] if by is None else [_level(names, by, value) for value in settings.values[by]]
    if len(levels) > _MOST_PANELS:
        raise StatdiscError(
            f"{quote(by)} has {len(levels):,} values, and the plot has room for {_MOST_PANELS}. "
            f"Choose some, as in at={{{quote(by)}: [...]}}."
        )
    figures = averages(origin, bounds, settings, over, alpha)[0]
    figures = figures.reshape(max(len(levels), 1), -1, *figures.shape[1:]).swapaxes(1, 2)
    classes, by_title = [*map(names.of_class, pipeline.labels)], by and names.variable(by)
    if one is None:
        shown, y_label = told_apart(len(classes)), "Probability"
        figures = figures[:, :shown]
        series = Series(names.variable(names.response), classes[:shown], range(shown))
        titles = [f"{by_title}: {level}" for level in levels] or [""]
    else:
        figures, titles = figures[None, :, one], [""]
        series = Series(by_title, levels, range(len(levels)) if levels else [one])
        y_label = f"Probability of {classes[one]}"
        if classes[one] == str(pipeline.labels[one]):  # a label of the user's stands alone
            y_label = f"Probability that {names.variable(names.response)} is {classes[one]}"
    if np.isfinite(figures[..., 1]).any():
        y_label += f" ({100 * (1 - alpha):g}% CI)"
    ax = plot_effects(ax, figures, _along(origin, settings, names), series, titles, y_label)
    footnote(ax, only_first(len(classes)) if one is None else "")
    return ax


def _level(names: Any, variable: str, value: Any) -> str:
    label = names.level(variable, value)
    return f"{value:.6g}" if isinstance(value, float) and label == str(value) else str(label)


def _along(origin: Origin[Any], settings: Settings, names: Any) -> Along:
    x, profile, rug = settings.x, origin.profile, np.empty(0)
    values, label = settings.values[x], names.variable(x)
    is_factor = profile and (
        x in profile.commonest or len(profile.levels.get(x, ())) == len(values) == 2
    )
    if is_factor or values.dtype.kind not in "fiu":
        levels = [_level(names, x, value) for value in values]
        return Along(label, np.arange(len(values), dtype=float), levels, rug)
    if isinstance(origin, Rows) and x not in origin.profile.levels:
        rug = as_numbers(x, origin.column(x))
    encoder = origin.pipeline.encoder
    only_cut = all(encoder.variables[v].levels for v in encoder.readers[x])
    return Along(
        label, values.to_numpy(float), None, rug, only_cut or origin.pipeline.method.has_leaves
    )
