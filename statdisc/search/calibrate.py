"""Rescaling probabilities on held-out ones, as a method, so that resampling repeats it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from statdisc.assess.how import as_scheme
from statdisc.assess.plan import for_rows
from statdisc.base.types import Floats, Ints
from statdisc.learn.decision import softmax
from statdisc.learn.sample import Sample, UserRows
from statdisc.origin.updated import Finished
from statdisc.pipeline.calibration import Calibration, evidence, floor_for
from statdisc.pipeline.pipeline import Pipeline
from statdisc.pipeline.wrappers import Wrapper
from statdisc.search.on_cohort import held_out

#: The weight of the ridge on the offsets, in cases.
_RIDGE = 1.0
#: The log of a doubt that is as good as none; and a loss in log likelihood that chance explains.
_NO_DOUBT, _CLEARLY_WORSE = -600.0, 2.0
_BACKWARD = (
    "The rule ranks this cohort backwards, with an AUC of {:.2f}, so the calibrated probabilities "
    "are nearly the priors. Check that its classes and variables are coded as the rule's were."
)
_USELESS = (
    "The held-out probabilities say nothing about the classes, so the calibrated ones are nearly "
    "the priors."
)


@dataclass(frozen=True)
class Calibrated(Wrapper):
    """The settings of `statdisc.calibrate`."""

    how: Any = "cv"

    def __post_init__(self) -> None:
        as_scheme(self.how)

    def for_rows(self, rows: UserRows) -> Self:
        return replace(self, how=for_rows(as_scheme(self.how), rows))

    def fit(self, sample: Sample) -> Pipeline[Any]:
        estimate, _ = held_out(self, self.how, sample)
        held = estimate.tally.singly()
        w = held.w * (estimate.cases / held.w.sum())
        floor = floor_for(held.proba)
        logs, plain = evidence(held.proba, sample.priors, floor), isinstance(self.base, Finished)
        found = _best_map(logs, held.y, w, sample.shares, plain=plain)
        record = Calibration(estimate.name, *found, sample.shares, sample.priors, floor)
        cautions = list(estimate.cautions)
        if np.ptp(record(held.proba), axis=0).max() < 0.01:
            backward = plain and estimate.interval(0.05, "auc")[1] < 0.5
            cautions.append(_BACKWARD.format(estimate.figure("auc")) if backward else _USELESS)
        return Pipeline.learn(self.method, sample).noting(record, cautions)


def _best_map(
    logs: Floats, y: Ints, w: Floats, shares: Floats, *, plain: bool
) -> tuple[float, Floats, float]:
    """The power, offsets and doubt of the least penalised log loss.

    One pseudo-case, spread over all rows, has its class at random. So a rule that never erred
    still does not become certain. With `plain`, the unpenalised map without doubt, which is
    logistic recalibration, is taken unless it is clearly worse by that loss.
    """
    from scipy.optimize import minimize

    cases, logs = w.sum(), logs - logs.max(axis=1, keepdims=True)
    truths = np.eye(len(shares))[y] * (w / cases)[:, None]
    doubted = (cases * truths + np.outer(w / cases, shares)) / (cases + 1)
    size = max(float(w @ -logs.mean(axis=1) / cases), 1e-9)  # the power is sought in this unit

    def loss(
        point: Floats, targets: Floats = doubted, ridged: float = _RIDGE
    ) -> tuple[float, Floats]:
        power, doubt, shifts = point[0], np.exp(point[1]), point[2:]
        tempered = softmax(power * logs / size + np.log(shares) + shifts)
        mixed = (1 - doubt) * tempered + doubt * shares
        ratios = targets / mixed
        pull = (1 - doubt) * tempered * (ratios - (ratios * tempered).sum(axis=1, keepdims=True))
        ridge, by_doubt = ridged / cases * shifts, doubt * np.vdot(ratios, tempered - shares)
        gradient = np.r_[-np.vdot(pull, logs) / size, by_doubt, ridge - pull.sum(axis=0)]
        return ridge @ shifts / 2 - np.vdot(targets, np.log(mixed)), gradient

    bounds = [(0, 100), (-np.log(cases + 2), np.log(0.9)), *[(None, None)] * len(shares)]
    starts = (np.r_[power, np.log(0.05), 0 * shares] for power in (1.0, 10.0))
    options = {"ftol": 1e-15, "gtol": 1e-10}
    found = (minimize(loss, x, jac=True, bounds=bounds, options=options) for x in starts)
    best = min(found, key=lambda each: round(each.fun, 9)).x
    if plain:
        bounds[1] = _NO_DOUBT, _NO_DOUBT
        start = np.r_[best[0], _NO_DOUBT, best[2:]]
        logistic = minimize(loss, start, (truths, 0), jac=True, bounds=bounds, options=options).x
        if cases * (loss(logistic)[0] - loss(best)[0]) < _CLEARLY_WORSE:
            return float(logistic[0] / size), np.log(shares) + logistic[2:], 0.0
    return float(best[0] / size), np.log(shares) + best[2:], float(np.exp(best[1]))
