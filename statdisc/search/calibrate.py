"""Rescaling probabilities on held-out ones, as a method, so that resampling repeats it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from statdisc.assess.how import Resampling, as_scheme, own_copy
from statdisc.assess.plan import for_rows
from statdisc.assess.runs import Resampler
from statdisc.base.checks import with_keyword_hints
from statdisc.base.jobs import Workers
from statdisc.base.types import Floats, Ints
from statdisc.fits.fit import F, fit_with, origin_of
from statdisc.learn.decision import softmax
from statdisc.learn.method import Method
from statdisc.learn.sample import Sample, UserRows
from statdisc.pipeline.calibration import Calibration, evidence, floor_for
from statdisc.pipeline.pipeline import Pipeline
from statdisc.pipeline.wrappers import Wrapper, quiet, without
from statdisc.search.cutoff import CutoffSearch

#: The weight of the ridge on the offsets, in cases.
_RIDGE = 1.0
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
        resampler = Resampler.after_fitting(quiet(self.method), sample)
        estimate = resampler.estimate(as_scheme(self.how), Workers(self.n_jobs, self.progress))
        held = estimate.tally.singly()
        w = held.w * (estimate.cases / held.w.sum())
        floor = floor_for(held.proba)
        found = _best_map(evidence(held.proba, sample.priors, floor), held.y, w, sample.shares)
        record = Calibration(estimate.name, *found, sample.shares, sample.priors, floor)
        cautions = list(estimate.cautions)
        if np.ptp(record(held.proba), axis=0).max() < 0.01:
            cautions.append(_USELESS)
        return Pipeline.learn(self.method, sample).noting(record, cautions)


def _best_map(logs: Floats, y: Ints, w: Floats, shares: Floats) -> tuple[float, Floats, float]:
    """The power, offsets and doubt of the least penalised log loss.

    One pseudo-case, spread over all rows, has its class at random. So a rule that never erred
    still does not become certain.
    """
    from scipy.optimize import minimize

    cases, logs = w.sum(), logs - logs.max(axis=1, keepdims=True)
    targets = (cases * np.eye(len(shares))[y] + shares) / (cases + 1) * (w / cases)[:, None]
    size = max(float(w @ -logs.mean(axis=1) / cases), 1e-9)  # the power is sought in this unit

    def loss(point: Floats) -> tuple[float, Floats]:
        power, doubt, shifts = point[0], np.exp(point[1]), point[2:]
        tempered = softmax(power * logs / size + np.log(shares) + shifts)
        mixed = (1 - doubt) * tempered + doubt * shares
        ratios = targets / mixed
        pull = (1 - doubt) * tempered * (ratios - (ratios * tempered).sum(axis=1, keepdims=True))
        ridge, by_doubt = _RIDGE / cases * shifts, doubt * np.vdot(ratios, tempered - shares)
        gradient = np.r_[-np.vdot(pull, logs) / size, by_doubt, ridge - pull.sum(axis=0)]
        return ridge @ shifts / 2 - np.vdot(targets, np.log(mixed)), gradient

    bounds = [(0, 100), (-np.log(cases + 2), np.log(0.9)), *[(None, None)] * len(shares)]
    starts = (np.r_[power, np.log(0.05), 0 * shares] for power in (1.0, 10.0))
    options = {"ftol": 1e-15, "gtol": 1e-10}
    found = (minimize(loss, x, jac=True, bounds=bounds, options=options) for x in starts)
    best = min(found, key=lambda each: round(each.fun, 9)).x
    return float(best[0] / size), np.log(shares) + best[2:], float(np.exp(best[1]))


def _beneath_any_cutoff(method: Method, **settings: Any) -> Method:
    """A cut-off is set on the final probabilities, so it stays on the outside."""
    if isinstance(method, CutoffSearch):
        return replace(method, method=_beneath_any_cutoff(method.method, **settings))
    return Calibrated(method, **settings)


@with_keyword_hints
def calibrate(
    fit: F, how: Resampling = "cv", *, n_jobs: int | None = None, progress: bool | None = None
) -> F:
    r"""Rescale a fit's probabilities so that they are calibrated on held-out cases.

    With the rule's posteriors :math:`p_r`, its priors :math:`\pi_r` and the classes' sample shares
    :math:`s_r`, the new probabilities are

    .. math:: (1 - \epsilon) \frac{e^{b_r} (p_r / \pi_r)^\beta}{\sum_k e^{b_k} (p_k / \pi_k)^\beta}
              + \epsilon s_r.

    If priors were given, these are then re-weighted from the shares to the priors. The power
    :math:`\beta`, the offsets :math:`b_r` and the mixing weight :math:`\epsilon` minimise the
    held-out log loss, with a slight penalty. Decisions follow the new probabilities. Error
    estimates of the result repeat the calibration in every split, so it does not bias them.

    Parameters
    ----------
    fit : Fit
        The fit to calibrate. A cut-off that `cutoff` chose is chosen again on the new
        probabilities.
    how : str, scheme or splitter
        The resampling that gives the held-out probabilities, as for `Fit.error`.
    n_jobs, progress
        As for `Fit.error`.

    Returns
    -------
    Fit
        A fit of the same class, with the same coefficients and tables.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.naive_bayes("object ~ .", sd.datasets.load("sonar"))
    >>> bool(fit.error().log_loss > 2 * sd.calibrate(fit).error().log_loss)
    True
    """
    origin = origin_of(fit, "calibrate").rows("calibrate()")
    settings = {"how": own_copy(how), "n_jobs": n_jobs, "progress": progress}
    search = _beneath_any_cutoff(without(Calibrated, origin.call.method), **settings)
    return fit_with(origin, search)
