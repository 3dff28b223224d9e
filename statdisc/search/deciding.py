"""`calibrate` and `cutoff`: a fit with other probabilities, or with another threshold."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from statdisc.assess.how import HeldOut, own_copy
from statdisc.base.checks import with_keyword_hints
from statdisc.calls.arguments import read_positive
from statdisc.fits.fit import F, as_fit, fit_with, origin_of
from statdisc.learn.decision import Cut
from statdisc.learn.method import Method
from statdisc.origin.saved import Saved
from statdisc.pipeline.marker import with_marker
from statdisc.pipeline.records import Cutoff
from statdisc.pipeline.wrappers import without
from statdisc.search.calibrate import Calibrated
from statdisc.search.cutoff import CutoffSearch
from statdisc.search.on_cohort import cohort_for, updated, without_links


def _beneath_any_cutoff(method: Method, **settings: Any) -> Method:
    """A cut-off is set on the final probabilities, so it stays on the outside."""
    if isinstance(method, CutoffSearch):
        return replace(method, method=_beneath_any_cutoff(method.method, **settings))
    return Calibrated(method, **settings)


@with_keyword_hints
def calibrate(
    fit: F, how: HeldOut = "cv", *, n_jobs: int | None = None, progress: bool | None = None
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

    On a new cohort, the rule stays as it is, and may be a loaded one. The shares are then the
    cohort's, and the map is logistic recalibration, with :math:`\epsilon = 0` and no penalty,
    unless that fits clearly worse. It replaces any earlier calibration. Error estimates of the
    result resample the cohort, and repeat the calibration in every split.

    Parameters
    ----------
    fit : Fit
        The fit to calibrate. A cut-off that `cutoff` chose is chosen again on the new
        probabilities.
    how : str, scheme, splitter or DataFrame
        The resampling that gives the held-out probabilities, as for `Fit.error`; or a new cohort.
        For a fit that was updated on a cohort, any resampling stands for that cohort again.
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
    origin = origin_of(fit, "calibrate")
    if cohort := cohort_for(origin, how):
        cut, classes = origin.pipeline.found(Cutoff), origin.pipeline.encoder.classes

        def wrap(method: Method) -> Method:
            return (
                CutoffSearch.like(cut, Calibrated(method), classes) if cut else Calibrated(method)
            )

        return as_fit(updated(origin, cohort, wrap, calibrates=True))
    rows = origin.rows("Without a new cohort as how=, calibrate()")
    settings = {"how": own_copy(how), "n_jobs": n_jobs, "progress": progress}
    return fit_with(rows, _beneath_any_cutoff(without(Calibrated, rows.call.method), **settings))


@with_keyword_hints
def cutoff(
    fit: F,
    positive: Hashable,
    *,
    at: float | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    how: HeldOut = "cv",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> F:
    r"""Make a fit decide on one class whenever that class's probability reaches a threshold.

    Give at most one of ``at``, ``sensitivity`` and ``specificity``. With none of them, the
    threshold maximises Youden's index,

    .. math:: J = \text{sensitivity} + \text{specificity} - 1,

    or minimises the expected cost if the fit has costs.

    Unless you give it as ``at``, the threshold is chosen on held-out probabilities, midway between
    two of them. Error estimates and diagnostics of the result repeat the choice in every split, so
    it does not bias them. Below the threshold, the decision is the class of least expected cost
    among the other classes.

    Parameters
    ----------
    fit : Fit
        The fit whose probabilities are used.
    positive : label
        The class to be detected.
    at : float, optional
        The threshold itself. Without a new cohort, this is the only choice for a loaded fit, a rule
        from `from_moments`, or data that is read in batches.
    sensitivity, specificity : float, optional
        The sensitivity, or specificity, that the threshold is to reach on average on new cases.
        With n cases on that side, it must reach (n + 1) / n times as much on the held-out ones.
    how : str, scheme, splitter or DataFrame
        The resampling that gives the held-out probabilities, as for `Fit.error`; or a new cohort,
        on which the threshold is then chosen, as described for `calibrate`.
    n_jobs, progress
        As for `Fit.error`.

    Returns
    -------
    Fit
        A fit of the same class, with the same probabilities and with `Fit.threshold`. If it reads
        just one number, it also has `Fit.marker_cutoffs`.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.multilogit("risk ~ checking + duration", sd.datasets.load("south_german"))
    >>> screen = sd.cutoff(fit, "bad", sensitivity=0.9)
    >>> round(screen.threshold, 1), screen.diagnostics().table["estimate"].round(1)["sensitivity"]
    (0.1, ...0.9...)
    """
    origin, targets = origin_of(fit, "cutoff"), (at, sensitivity, specificity)

    def search(method: Method, **settings: Any) -> CutoffSearch:
        return CutoffSearch(method, positive, *targets, **settings)

    if cohort := cohort_for(origin, how):
        # A calibration on these same rows is repeated too, or resampling would not allow for it.
        earlier = (each for each in origin.pipeline.cohorts if each.calibrated)
        if any(cohort.usable.is_cohort(origin.pipeline, each) for each in earlier):
            return as_fit(updated(origin, cohort, lambda m: search(Calibrated(m)), calibrates=True))
        return as_fit(updated(origin, cohort, search, calibrates=False))
    if at is not None and isinstance(origin, Saved):
        return as_fit(_with_threshold(origin, search(origin.pipeline.method)))
    learned = origin.learned("Without a new cohort as how=, cutoff()")
    method = without(CutoffSearch, learned.call.method)
    return fit_with(learned, search(method, how=own_copy(how), n_jobs=n_jobs, progress=progress))


def _with_threshold(origin: Saved[Any], search: CutoffSearch) -> Saved[Any]:
    """A rule that has no rows, with a given cut-off. Its estimates were of other decisions."""
    pipeline, cautions = without_links(origin, Cutoff)
    cut = Cut(read_positive(search.positive, pipeline.encoder.classes), search.target["at"])
    pipeline = with_marker(pipeline.noting(Cutoff("given", cut, search.target)), None)
    overview = origin.overview._replace(cautions=cautions)
    return replace(origin, pipeline=pipeline, overview=overview, own=(), estimates={}, cache={})
