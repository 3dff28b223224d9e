"""The plots of a validation: ROC, calibration and decision curves, and subgroups."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from statdisc.assess.accuracy import reweighted
from statdisc.assess.auc import roc_curve
from statdisc.assess.bins import ByClass
from statdisc.assess.calibration_curve import observed_shares, smooth_curve
from statdisc.assess.estimates import Estimate
from statdisc.base.checks import check_choice, check_integer
from statdisc.base.errors import StatdiscError, quote, warn
from statdisc.base.jobs import AS_CONFIGURED
from statdisc.calls.family import method_name
from statdisc.learn.decision import log_odds
from statdisc.origin.origin import Origin
from statdisc.plots.forest import plot_forest
from statdisc.plots.performance import Curve, plot_benefit, plot_calibration, plot_risks, plot_roc
from statdisc.plots.style import Axes, footnote, literal, only_first, told_apart
from statdisc.results import findings
from statdisc.results.diagnostic_figures import MEASURES, OVERALL
from statdisc.results.diagnostics import Diagnostics, names_no_class, positive_code
from statdisc.results.error_tables import TITLES
from statdisc.results.subgroups import Levels, Subgroups, error_figures, subgroups_of

#: The values that a forest plot marks: those of chance, or of right probabilities.
_IDEAL = {"auc": 0.5, "hand_till_auc": 0.5, "calibration_intercept": 0.0}
_IDEAL |= {"calibration_slope": 1.0, "observed_expected": 1.0}
_POOLED = (
    "This curve ranks probabilities from different refits, which lowers it here. "
    "Use fewer folds, such as how=sd.CV(5), or test data."
)


def _roc(
    origin: Origin[Any],
    ax: Axes | None,
    how: Any = "cv",
    positive: Hashable | None = None,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    estimate = origin.error(how, AS_CONFIGURED)
    held = estimate.predictions and estimate.tally.singly()
    if held and (not estimate.mixed or estimate.tally.pooling_misleads):
        warn(_POOLED)
    name = estimate.name if estimate.mixed else f"{estimate.name}, which understates it"
    class_weights = estimate.priors_costs.prior_weights(estimate.shares.sum(axis=1))
    truths = (shares := estimate.shares * class_weights[:, None]).sum(axis=1)
    curves, note = _series(origin, estimate, positive, label, color)
    for series in curves:
        r, called = series.code, shares[:, series.code]
        point = (called.sum() - called[r]) / (truths.sum() - truths[r]), called[r] / truths[r]
        if held:
            rates = roc_curve(held.y == r, log_odds(held.proba, r), held.w * class_weights[held.y])
        else:
            _, hits, rejections = findings.accuracy(origin, estimate, r).roc
            rates = 1 - rejections, hits
        ax = plot_roc(ax, series, name, rates, point)
    return _noted(ax, note)


def _calibration(
    origin: Origin[Any],
    ax: Axes | None,
    how: Any = "cv",
    bins: int = 10,
    positive: Hashable | None = None,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    check_integer("bins", bins, 2, 1000)
    estimate, priors = origin.error(how, AS_CONFIGURED), origin.pipeline.given_priors
    name = _under_priors(origin, estimate)
    curves, note = _series(origin, estimate, positive, label, color)
    for series in curves:
        cases = estimate.in_bins(ByClass(series.code))
        held, shares = (
            reweighted(cases.tally, priors),
            observed_shares(cases, series.code, priors, bins),
        )
        ax = plot_calibration(ax, series, name, shares, smooth_curve(held, series.code))
        plot_risks(ax, held.proba[:, series.code], held.y == series.code, held.w)
    return _noted(ax, note)


def _benefit(
    origin: Origin[Any],
    ax: Axes | None,
    how: Any = "cv",
    thresholds: Any = None,
    positive: Hashable | None = None,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    positive = origin.pipeline.labels[positive_code(origin.pipeline, positive)]
    estimate = origin.error(how, AS_CONFIGURED)
    (series,), _ = _series(origin, estimate, positive, label, color)
    table = findings.net_benefit(origin, estimate, series.code, thresholds).sort_index()
    return plot_benefit(ax, series, _under_priors(origin, estimate), table, zoom=thresholds is None)


def _subgroups(
    origin: Origin[Any],
    ax: Axes | None,
    within: str | None = None,
    how: Any = "cv",
    of: str | None = None,
    positive: Hashable | None = None,
) -> Axes:
    if (levels := Levels.of(origin, how, within)) is None:
        raise StatdiscError("Name the column of the subgroups, as in within='centre'.")
    estimate, pipeline = origin.error(how, AS_CONFIGURED), origin.pipeline
    if of is None:
        ranks = estimate.mixed and not names_no_class(pipeline, positive)
        of = "auc" if ranks else estimate.priors_costs.leading
    risks = [*estimate.priors_costs.stated, "rate"]
    check_choice("of", of, [*risks, *MEASURES, *OVERALL])
    if of in risks or (of == "auc" and names_no_class(pipeline, positive)):
        found, whole = Subgroups(estimate, levels, error_figures), estimate.bounded(of)
        title = TITLES[of]
    else:
        code = None if of in OVERALL else positive_code(pipeline, positive)
        report = Diagnostics(origin, estimate, code, None, levels)
        found, title = subgroups_of(report), (MEASURES | OVERALL)[of]
        whole = (report.overall if code is None else report.table).loc[of].to_numpy()
        title += "" if code is None else f" (positive class: {literal(report.positive)})"
    rows = found.bounded(of).join(found.table.filter(["n", "events"]))
    pooled = found.heterogeneity.reindex([of]).iloc[0]
    note = found.on_the_auc if of.endswith("auc") else ""
    return plot_forest(ax, rows, whole, pooled, title, estimate.name, _IDEAL.get(of), note)


def _under_priors(origin: Origin[Any], estimate: Estimate) -> str:
    return estimate.name + ", under the priors" * origin.pipeline.priors_given


def _noted(ax: Any, note: str) -> Axes:
    footnote(ax, note and f"{note} Name another with positive=.")
    return ax


def _series(
    origin: Origin[Any], estimate: Estimate, positive: Hashable | None, label: Any, color: Any
) -> tuple[list[Curve], str]:
    """The class named, that of a cut-off, the second of two, or else each that has cases.

    With them comes a note, if they are too many to draw.
    """
    pipeline, present = origin.pipeline, np.flatnonzero(estimate.shares.sum(axis=1)).tolist()
    if len(present) < 2:
        raise StatdiscError("This plot needs rows of at least two classes.")
    codes, labels = present, pipeline.labels
    if not names_no_class(pipeline, positive):
        codes = [positive_code(pipeline, positive)]
        if codes[0] not in present:
            raise StatdiscError(f"This plot needs rows of the class {quote(labels[codes[0]])}.")
    name = origin.family.name if origin.family else method_name(origin.pipeline.method)
    label, drawn = None if label is None else str(label), codes[: told_apart(len(codes))]
    return [Curve(r, labels[r], name, label, color) for r in drawn], only_first(len(codes))


KINDS = {"roc": _roc, "calibration": _calibration, "benefit": _benefit, "subgroups": _subgroups}
