"""The plots that every fit has: from a fit to the arrays that `statdisc.plots` draws."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from statdisc.core.auc import roc_curve
from statdisc.core.checks import check_integer
from statdisc.core.errors import StatdiscError, quote, warn
from statdisc.core.jobs import Workers
from statdisc.core.search import Selection, Tuning
from statdisc.formula.grid import grid_over
from statdisc.model import decisions, terms
from statdisc.model.diagnostics import positive_code
from statdisc.model.error import ErrorEstimate, ErrorTable
from statdisc.model.family import method_name
from statdisc.model.model import Model
from statdisc.plots.estimates import plot_ranking
from statdisc.plots.performance import Series, plot_calibration, plot_confusion, plot_roc
from statdisc.plots.regions import plot_regions
from statdisc.plots.searches import plot_selection, plot_tuning
from statdisc.plots.style import Axes
from statdisc.resampling.accuracy import observed_shares
from statdisc.resampling.bins import ByClass
from statdisc.resampling.estimates import Estimate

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
    kinds["permutation_importance"] = _importance
    if terms.selects(model):
        kinds["stability"] = _stability
    if all(column.dummy or column.levels for column in model.predictor.encoder.columns):
        kinds["regions"] = kinds.pop("regions")
    return {kind: partial(draw, model) for kind, draw in kinds.items()}


def of_searches(model: Model[Any]) -> Plots:
    """The tuning curve and the selection path, if the fit has them."""
    plots: Plots = {}
    for search in model.searches:
        if isinstance(search, Tuning):
            plots["tuning"] = partial(plot_tuning, search)
        elif isinstance(search, Selection):
            plots["selection"] = partial(plot_selection, search)
    return plots


def _regions(
    model: Model[Any], ax: Axes | None, x: str | None = None, y: str | None = None, at: Any = None
) -> Axes:
    return slice_of_regions(model, ax, x, y, at)


def slice_of_regions(
    model: Model[Any], ax: Axes | None, x: str | None, y: str | None, at: Any, *hints: str
) -> Axes:
    """The regions over two variables. If that misplaces rows, it says so and adds `hints`."""
    predictor, (_, _, design, sample) = model.predictor, model.training("The regions plot")
    grid = grid_over(design, predictor.encoder, x, y, at or {})
    response = predictor.encoder.response.name
    decision = predictor.decide(predictor.encode(grid.frame, strict=False))
    note, step = "", 1 + len(sample.y) // 4000
    if grid.held:
        nearest = [np.abs(a.steps[:, None] - a.points[::step]).argmin(axis=0) for a in grid.axes]
        shown = decision[
            np.ravel_multi_index(nearest[::-1], [len(a.steps) for a in grid.axes[::-1]])
        ]
        own = predictor.decision(predictor.score(sample.X[::step]))
        if (astray := (shown != own).mean()) > 0.05:
            note = f"Only a slice: {astray:.0%} of the rows are decided otherwise."
            note += "".join(f"\n{hint}" for hint in hints)
    return plot_regions(
        ax, grid.axes, grid.held, decision, sample.y, sample.classes, response, note
    )


def _confusion(model: Model[Any], ax: Axes | None, how: Any = "cv") -> Axes:
    estimate = model.assessor.error(how, _AS_CONFIGURED)
    return plot_confusion(ax, ErrorEstimate(model, estimate).confusion.table, estimate.name)


def _roc(
    model: Model[Any],
    ax: Axes | None,
    how: Any = "cv",
    positive: Hashable | None = None,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    estimate = model.assessor.error(how, _AS_CONFIGURED)
    held = estimate.predictions and estimate.tally.singly()
    if held and (not estimate.mixed or estimate.tally.pooling_misleads):
        warn(_POOLED)
    name = estimate.name if estimate.mixed else f"{estimate.name}, which understates it"
    truths = estimate.shares.sum(axis=1)
    for series in _series(model, estimate, positive, label, color):
        r, called = series.code, estimate.shares[:, series.code]
        point = (called.sum() - called[r]) / (truths.sum() - truths[r]), called[r] / truths[r]
        if held:
            rates = roc_curve(held.y == r, held.proba[:, r], held.w)
        else:
            _, hits, rejections = decisions.accuracy(model, estimate, r).roc
            rates = 1 - rejections, hits
        ax = plot_roc(ax, series, name, rates, point)
    return ax  # type: ignore[return-value]


def _calibration(
    model: Model[Any],
    ax: Axes | None,
    how: Any = "cv",
    bins: int = 10,
    positive: Hashable | None = None,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    check_integer("bins", bins, 2, 1000)
    estimate, priors = model.assessor.error(how, _AS_CONFIGURED), model.predictor.given_priors
    name = estimate.name if priors is None else f"{estimate.name}, under the priors"
    for series in _series(model, estimate, positive, label, color):
        cases = estimate.in_bins(ByClass(series.code))
        ax = plot_calibration(ax, series, name, observed_shares(cases, series.code, priors, bins))
    return ax  # type: ignore[return-value]


def _series(
    model: Model[Any], estimate: Estimate, positive: Hashable | None, label: Any, color: Any
) -> list[Series]:
    """The class named, that of a cut-off, the second of two, or else each that has cases."""
    predictor, present = model.predictor, np.flatnonzero(estimate.shares.sum(axis=1)).tolist()
    if len(present) < 2:
        raise StatdiscError("This plot needs rows of at least two classes.")
    codes, labels = present, predictor.labels
    if positive is not None or predictor.decision.cut or len(labels) == 2:
        codes = [positive_code(predictor, positive)]
        if codes[0] not in present:
            raise StatdiscError(f"This plot needs rows of the class {quote(labels[codes[0]])}.")
    name = model.family.name if model.family else method_name(model.method)
    return [Series(r, labels[r], name, None if label is None else str(label), color) for r in codes]


def _errors(model: Model[Any], ax: Axes | None, of: str = "rate") -> Axes:
    return ErrorTable(model, *model.assessor.usual(_AS_CONFIGURED)).plot(ax, of=of)


def _stability(model: Model[Any], ax: Axes | None, how: Any = "subsample", most: int = 20) -> Axes:
    shares = terms.stability(model, how, _AS_CONFIGURED).to_frame()
    ax = plot_ranking(shares, "Share of the splits that selected the term", 0.5, ax, most)
    ax.set_xlim(0, 1)
    return ax


def _importance(
    model: Model[Any],
    ax: Axes | None,
    how: Any = "cv",
    by: str = "error",
    repeats: int = 5,
    seed: int = 0,
    most: int = 20,
) -> Axes:
    table = terms.permutation_importance(model, how, by, repeats, seed, _AS_CONFIGURED)
    table["lower"], table["upper"] = (table["importance"] + k * table["se"] for k in (-2, 2))
    label = f"Rise in the {by.replace('_', ' ')} (bars: two standard errors)"
    return plot_ranking(table, label, 0.0, ax, most)
