"""Diagnostics, net benefit, undecided cases and prediction sets, in the user's terms.

A loaded fit has the `Findings` that were made before saving.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from statdisc.assess import abstention
from statdisc.assess.accuracy import accuracy_of
from statdisc.assess.bins import ByClass, ByRisk, ByThreshold, ByTruth
from statdisc.assess.estimates import Estimate
from statdisc.assess.findings import Accuracy, Findings, SetBounds
from statdisc.assess.net_benefit import net_benefits
from statdisc.assess.overall import overall_of
from statdisc.base.checks import check_by_class, check_flag, check_number
from statdisc.base.errors import RowsNeeded, StatdiscError, listing, warn
from statdisc.base.jobs import Workers
from statdisc.base.types import Floats
from statdisc.formula.encoder import Encoded
from statdisc.origin.origin import Origin

T = TypeVar("T")

THRESHOLDS: tuple[float, ...] = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
#: The levels of prediction sets, and the number of ROC points, that a saved fit keeps.
_LEVELS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.975, 0.98, 0.99, 0.995, 0.999)
_ROC_POINTS = 50
_THINNED = f"A saved fit keeps {_ROC_POINTS} of the ROC points."


def accuracy(origin: Origin[Any], estimate: Estimate, positive: int) -> Accuracy:
    """The figures for one class against the rest."""
    _check_both_sides("Diagnostics need", estimate, positive)
    find = partial(find_accuracy, origin, estimate, positive)
    return _cached(estimate, estimate.findings.accuracy, positive, "A diagnostic table", find)


def find_accuracy(origin: Origin[Any], estimate: Estimate, positive: int) -> Accuracy:
    """`accuracy`, afresh, and also for a subgroup that lacks one side."""
    cases = estimate.in_bins(ByClass(positive))
    full = _own_proba(origin, cases) if estimate.refits else None
    return accuracy_of(cases, positive, estimate.priors_costs.given_priors, full)


def overall(estimate: Estimate) -> dict[str, Floats]:
    """The figures of all classes together."""
    if not (found := estimate.findings.overall):
        if not estimate.has_cases:
            raise RowsNeeded("A table of all classes that was not asked for before saving")
        found |= overall_of(estimate)
    return found


def net_benefit(
    origin: Origin[Any], estimate: Estimate, positive: int, thresholds: Any
) -> pd.DataFrame:
    """The table of `Fit.net_benefit`."""
    given = np.arange(1, 100) / 100 if thresholds is None else thresholds
    risks = np.array(listed := _listed(given), dtype=float)
    if not listed or 1 in listed:
        raise StatdiscError("Net benefit needs thresholds that are risks below 1, such as 0.2.")
    _check_both_sides("Net benefit needs", estimate, positive)
    cases = estimate.in_bins(ByRisk(positive, tuple(sorted(listed))))
    full = _own_proba(origin, cases) if estimate.has_leaves else None
    found = net_benefits(cases, positive, origin.pipeline.given_priors, risks, full)
    columns = ["estimate", "lower", "upper", "treat_all"]
    return pd.DataFrame(found, pd.Index(risks, name="threshold"), columns)


def _check_both_sides(what: str, estimate: Estimate, positive: int) -> None:
    present = estimate.shares.sum(axis=1) > 0
    if not present[positive] or present.sum() < 2:
        raise StatdiscError(f"{what} cases of the positive class, and cases of others.")


def _listed(thresholds: Any) -> list[float]:
    """One threshold or several, checked."""
    listed = np.atleast_1d(np.array(thresholds, dtype=object)).tolist()
    for least in listed:
        check_number("Each threshold", least, 0, 1)
    return listed


def undecided(estimate: Estimate, thresholds: Sequence[float] | float) -> pd.DataFrame:
    """The table of `ErrorEstimate.undecided`."""
    priors = estimate.priors_costs.given_priors

    def row(least: float) -> Floats:
        def find() -> Floats:
            return abstention.among_decided(estimate.in_bins(bins), float(least), priors)

        return _cached(estimate, estimate.findings.undecided, float(least), "A threshold", find)

    bins = ByThreshold(tuple(sorted(listed := _listed(thresholds))))
    columns = ["decided", "error", "lower", "upper", "weighted_decided", "weighted_error"]
    table = pd.DataFrame(
        [*map(row, listed)], pd.Index(listed, float, name="min_posterior"), columns
    )
    return table.iloc[:, :4] if priors is None else table


def prediction_sets(
    origin: Origin[Any], rows: Encoded, level: float, by_class: bool, how: Any, workers: Workers
) -> pd.DataFrame:
    """The table of `Fit.predict_set`."""
    check_number("level", level, 0, 1, strict=True)
    check_flag("by_class", by_class)
    if isinstance(how, str) and how == "apparent":
        raise StatdiscError("Prediction sets need held-out probabilities, so not how='apparent'.")
    check_by_class(len(rows.index), len(origin.pipeline.priors))
    pipeline, estimate = origin.pipeline, origin.error(how, workers)
    if not estimate.has_cases:
        level = _saved_level(
            estimate.findings.sets_by_class if by_class else estimate.findings.sets, level
        )
    bounds = _set_bounds(origin, estimate, float(level), by_class)
    if bounds.too_few:
        which = f"class {listing(pipeline.labels[bounds.too_few])}" if by_class else "any class"
        warn(
            f"A level of {level:g} needs at least {np.ceil(level / (1 - level) - 1e-9):,.0f} "
            f"held-out cases{' in each class' if by_class else ''}, so no set leaves out {which}."
        )
    lots = abstention.lots_of(rows.X) if _draws_lots(origin) else np.full(len(rows.X), -1.0)
    inside = np.empty((len(lots), len(pipeline.labels)), dtype=bool)
    for part in pipeline.parts(rows.X):
        inside[part] = abstention.in_set(
            bounds, pipeline.score_prepared(rows.X[part]).proba, lots[part]
        )
    table = pd.DataFrame(rows.spread(inside, False), rows.index, pipeline.labels)
    if rows.scorable.all():
        return table
    return table.astype("boolean").mask(np.broadcast_to(~rows.scorable[:, None], table.shape))


def findings_to_save(origin: Origin[Any], estimate: Estimate, *, usual: bool) -> Findings:
    """The findings so far. For the `usual` 10-fold CV, the commonest ones are computed first."""
    pipeline = origin.pipeline
    if estimate.predictions is not None:
        if estimate.refits:
            undecided(estimate, THRESHOLDS)
        if usual:
            for level in _LEVELS:
                _set_bounds(origin, estimate, level, by_class=False)
                _set_bounds(origin, estimate, level, by_class=True)
            cut, present = pipeline.decision.cut, np.unique(estimate.tally.singly().y)
            likely = [0, 1] if len(pipeline.labels) == 2 else [cut.positive] if cut else []
            for positive in np.intersect1d(likely, present) if len(present) > 1 else ():
                accuracy(origin, estimate, int(positive))
    thinned = {key: _thinned(found) for key, found in estimate.findings.accuracy.items()}
    return replace(estimate.findings, accuracy=thinned)


def _set_bounds(origin: Origin[Any], estimate: Estimate, level: float, by_class: bool) -> SetBounds:
    findings, pipeline = estimate.findings, origin.pipeline
    priors = pipeline.priors if pipeline.states_priors else None

    def find() -> SetBounds:
        cases = estimate.in_bins(ByTruth())
        own = _own_proba(origin, cases) if estimate.refits and _draws_lots(origin) else None
        return abstention.set_bounds(cases, level, priors, own, by_class=by_class)

    found = findings.sets_by_class if by_class else findings.sets
    return _cached(estimate, found, level, "A prediction set", find)


def _own_proba(origin: Origin[Any], estimate: Estimate) -> Floats:
    if estimate.own_rule is not None:
        return estimate.own_rule.proba
    return origin.apparent.tally.singly().proba


def _draws_lots(origin: Origin[Any]) -> bool:
    """Whether ties in a prediction set are broken at random. With factors alone, all enter."""
    return any(not (column.dummy or column.levels) for column in origin.pipeline.columns)


def _saved_level(saved: dict[str, SetBounds], level: float) -> float:
    """The level itself if it was saved, or else the next above it."""
    above = min((each for each in map(float, saved) if each >= level), default=level)
    if above != level:
        warn(f"The fit was saved without sets of level {level:g}, so these are of level {above:g}.")
    return above


def _cached(
    estimate: Estimate, found: dict[str, T], key: float, what: str, find: Callable[[], T]
) -> T:
    if str(key) not in found:
        if not estimate.has_cases:
            raise RowsNeeded(f"{what} that was not asked for before saving")
        found[str(key)] = find()
    return found[str(key)]


def _thinned(found: Accuracy) -> Accuracy:
    """With few enough ROC points that the file does not trace the cases one by one."""
    _, hits, rejections = found.roc
    if len(hits) <= _ROC_POINTS:
        return found
    along = hits + 1 - rejections
    points = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _ROC_POINTS)))
    return found._replace(roc=found.roc[:, points], notes=[*found.notes, _THINNED])
