"""The plots that every fit has: from a fit to the arrays that `statdisc.plots` draws."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from statdisc.core.decision import decide
from statdisc.core.search import Tuning
from statdisc.core.types import Floats, Ints
from statdisc.formula.grid import grid_over
from statdisc.plots.performance import plot_calibration, plot_confusion, plot_roc
from statdisc.plots.regions import plot_regions
from statdisc.plots.searches import plot_selection, plot_tuning
from statdisc.results.labels import spread_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from statdisc.results.fit import Fit

Plots = dict[str, Callable[..., "Axes"]]


def of_any_fit(fit: Fit[Any]) -> Plots:
    """The plots by kind. Regions come first if there is a numeric variable to draw them over."""
    kinds: dict[str, Any] = {"regions": _regions, "confusion": _confusion, "roc": _roc}
    kinds |= {"calibration": _calibration, "errors": _errors}
    if all(column.dummy or column.levels for column in fit._sample.columns):
        kinds["regions"] = kinds.pop("regions")
    return {kind: partial(draw, fit) for kind, draw in kinds.items()}


def of_searches(fit: Fit[Any]) -> Plots:
    """The tuning curve and the selection path, if the fit has them."""
    plots: Plots = {}
    for search in fit._searches:
        if isinstance(search, Tuning):
            plots["tuning"] = partial(plot_tuning, search)
        else:
            plots["selection"] = partial(plot_selection, search)
    return plots


def _regions(
    fit: Fit[Any], ax: Axes | None, x: str | None = None, y: str | None = None, at: Any = None
) -> Axes:
    grid = grid_over(fit._design, fit._sample.columns, x, y, at or {})
    keep = fit._method.base.takes_missing
    X, _, scorable = fit._design.encode(
        grid.frame, fit._sample.columns, keep_missing=keep, strict=False
    )
    decision = spread_rows(decide(fit._score(X), fit._sample.costs), scorable, -1)
    response = fit._design.response.name
    return plot_regions(ax, grid.axes, grid.held, decision, fit._sample.y, fit.classes, response)


def _confusion(fit: Fit[Any], ax: Axes | None, how: Any = "cv") -> Axes:
    confusion = fit.confusion(how)
    return plot_confusion(ax, confusion.table, confusion._name)


def _roc(fit: Fit[Any], ax: Axes | None, how: Any = "cv") -> Axes:
    return plot_roc(ax, *_predictions(fit, how), fit.classes)


def _calibration(fit: Fit[Any], ax: Axes | None, how: Any = "cv", bins: int = 10) -> Axes:
    return plot_calibration(ax, *_predictions(fit, how), fit.classes, bins)


def _errors(fit: Fit[Any], ax: Axes | None) -> Axes:
    return fit.errors().plot(ax)


def _predictions(fit: Fit[Any], how: Any) -> tuple[Ints, Floats, Floats, str]:
    """The class, mean probabilities and weight of each case predicted, and the estimate's name."""
    estimate = fit.error(how)._estimate
    tally = estimate.tally
    seen = np.flatnonzero(tally.times)
    proba = tally.proba_sum[seen] / tally.times[seen, None]
    return tally.truth.y[seen], proba, tally.truth.w[seen], estimate.name
