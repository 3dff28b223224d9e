"""The plots that every fit has: from a fit to the arrays that `statdisc.plots` draws."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from statdisc.core.errors import warn
from statdisc.core.jobs import Workers
from statdisc.core.search import Tuning
from statdisc.formula.grid import grid_over
from statdisc.model.error import ErrorEstimate, ErrorTable
from statdisc.model.model import Model
from statdisc.plots.performance import plot_calibration, plot_confusion, plot_roc
from statdisc.plots.regions import plot_regions
from statdisc.plots.searches import plot_selection, plot_tuning
from statdisc.plots.style import Axes

Plots = dict[str, Callable[..., Axes]]
_AS_CONFIGURED = Workers(None, None)
_POOLED = (
    "This curve ranks probabilities from different refits, which lowers it here. "
    "Use fewer folds, such as how=sd.CV(5), or test data."
)


def of_any_fit(model: Model[Any]) -> Plots:
    """The plots by kind. Regions come first if there is a numeric variable to draw them over."""
    kinds: dict[str, Any] = {"regions": _regions, "confusion": _confusion, "roc": _roc}
    kinds |= {"calibration": _calibration, "errors": _errors}
    if all(column.dummy or column.levels for column in model.predictor.encoder.columns):
        kinds["regions"] = kinds.pop("regions")
    return {kind: partial(draw, model) for kind, draw in kinds.items()}


def of_searches(model: Model[Any]) -> Plots:
    """The tuning curve and the selection path, if the fit has them."""
    plots: Plots = {}
    for search in model.searches:
        if isinstance(search, Tuning):
            plots["tuning"] = partial(plot_tuning, search)
        else:
            plots["selection"] = partial(plot_selection, search)
    return plots


def _regions(
    model: Model[Any], ax: Axes | None, x: str | None = None, y: str | None = None, at: Any = None
) -> Axes:
    predictor, (_, _, design, sample) = model.predictor, model.training("The regions plot")
    grid = grid_over(design, predictor.encoder, x, y, at or {})
    response = predictor.encoder.response.name
    decision = predictor.decide(predictor.encode(grid.frame, strict=False))
    return plot_regions(ax, grid.axes, grid.held, decision, sample.y, sample.classes, response)


def _confusion(model: Model[Any], ax: Axes | None, how: Any = "cv") -> Axes:
    estimate = model.assessor.error(how, _AS_CONFIGURED)
    return plot_confusion(ax, ErrorEstimate(model, estimate).confusion.table, estimate.name)


def _roc(model: Model[Any], ax: Axes | None, how: Any = "cv") -> Axes:
    estimate = model.assessor.error(how, _AS_CONFIGURED)
    if not estimate.mixed or estimate.tally.pooling_misleads:
        warn(_POOLED)
    name = estimate.name if estimate.mixed else f"{estimate.name}, which understates it"
    return plot_roc(ax, *estimate.tally.mean_predictions(), name, list(model.predictor.labels))


def _calibration(model: Model[Any], ax: Axes | None, how: Any = "cv", bins: int = 10) -> Axes:
    estimate, predictor = model.assessor.error(how, _AS_CONFIGURED), model.predictor
    (y, proba, w), name = estimate.tally.mean_predictions(), estimate.name
    if predictor.priors_given:
        w, name = w * (predictor.priors[y] / np.bincount(y, w)[y]), f"{name}, under the priors"
    return plot_calibration(ax, y, proba, w, name, list(predictor.labels), bins)


def _errors(model: Model[Any], ax: Axes | None, of: str = "rate") -> Axes:
    return ErrorTable(model, *model.assessor.usual(_AS_CONFIGURED)).plot(ax, of=of)
