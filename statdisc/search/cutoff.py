"""Choosing a cut-off on held-out probabilities, as a method, so that resampling repeats it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from statdisc.assess.abstention import independent_cases
from statdisc.assess.auc import roc_points
from statdisc.assess.estimates import Estimate
from statdisc.assess.how import Resampling, as_scheme, own_copy
from statdisc.assess.plan import for_rows
from statdisc.assess.runs import Resampler
from statdisc.assess.tally import Predictions
from statdisc.base.checks import check_number, with_keyword_hints
from statdisc.base.errors import AllRowsNeeded, StatdiscError, count, listing, quote
from statdisc.base.jobs import Workers
from statdisc.base.types import Floats
from statdisc.calls.arguments import read_positive
from statdisc.fits.fit import F, as_fit, fit_with, origin_of
from statdisc.learn.decision import Cut, Decision, Scores, log_odds
from statdisc.learn.method import Shortcut
from statdisc.learn.sample import Sample, UserRows
from statdisc.learn.sums import Summand
from statdisc.origin.origin import Origin
from statdisc.pipeline.pipeline import Pipeline
from statdisc.pipeline.records import Cutoff
from statdisc.pipeline.wrappers import Wrapper, quiet, without

_TARGETS = ("at", "sensitivity", "specificity")


@dataclass(frozen=True)
class CutoffSearch(Wrapper):
    """The settings of `statdisc.cutoff`."""

    positive: Hashable
    at: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    how: Any = "cv"

    def __post_init__(self) -> None:
        as_scheme(self.how)
        _check_targets(self.at, self.sensitivity, self.specificity)

    def first_sums(self) -> Summand:
        if self.at is None:
            raise AllRowsNeeded(
                "Choosing a cut-off", "Read one off diagnostics().roc, and give it as at=."
            )
        return self.method.first_sums()

    def for_rows(self, rows: UserRows) -> Self:
        positive = rows.sample.classes[read_positive(self.positive, rows.sample.classes)]
        if self.at is not None:
            return replace(self, positive=positive)
        return replace(self, positive=positive, how=for_rows(as_scheme(self.how), rows))

    def with_settings(self, **changes: Any) -> Self:
        """A new target takes the place of the old one."""
        cleared = dict.fromkeys(_TARGETS) if changes.keys() & _TARGETS else {}
        return super().with_settings(**cleared | changes)

    def fit(self, sample: Sample) -> Pipeline[Any]:
        found = self._choose(sample)
        return Pipeline.learn(self.method, sample).noting(*found)

    def _choose(self, sample: Sample) -> tuple[Cutoff, list[str]]:
        """The cut-off, and what the user is to be warned of."""
        if self.positive not in sample.classes:
            raise StatdiscError(f"There is no case of {quote(self.positive)} to learn from.")
        code = sample.classes.index(self.positive)
        if self.at is not None:
            return Cutoff("given", Cut(code, float(self.at))), []
        resampler = Resampler.after_fitting(quiet(self.method), sample)
        estimate = resampler.estimate(as_scheme(self.how), Workers(self.n_jobs, self.progress))
        held = estimate.tally.singly()
        if (held.y == code).all() or not (held.y == code).any():
            raise StatdiscError("A cut-off needs held-out cases on both of its sides.")
        if self.sensitivity is None and self.specificity is None:
            point, aim = _best_point(held, code, sample)
        else:
            own = resampler.apparent.singly()
            point, aim = self._point_on_target(estimate, held, own, code, sample)
        cautions = [*estimate.cautions, *self._cautions(sample, code, *point[1:])]
        record = Cutoff(f"for {aim}, by {estimate.name}", Cut.at_log_odds(code, point[0]))
        return record, cautions

    def _point_on_target(
        self, estimate: Estimate, held: Predictions, own: Predictions, code: int, sample: Sample
    ) -> tuple[Floats, str]:
        """The strictest point that meets the target on new cases, and on the rule's `own` rows.

        Cases that the rule cannot tell apart differ a little from one refit to the next. So a
        threshold among them would take some when they are held out, but none in use.
        """
        sensitive = self.sensitivity is not None
        target = (self.sensitivity if sensitive else self.specificity) or 0.0
        column, order = (1, 1) if sensitive else (2, -1)
        held_roc, own_roc = (_roc(cases, code, sample.priors)[::order] for cases in (held, own))

        def first_with(share: float, points: Floats) -> Floats:
            return points[np.argmax(points[:, column] >= share - 1e-12)]

        side = held.w * ((held.y == code) == sensitive)
        missed = (log_odds(held.proba, code) >= first_with(target, held_roc)[0]) != sensitive
        worth = independent_cases(estimate, held, side, missed)
        point = first_with(min(target * (1 + 1 / worth), 1), held_roc)
        point[0] = order * min(order * point[0], order * first_with(target, own_roc)[0])
        return point, f"{'sensitivity' if sensitive else 'specificity'} {target:g}"

    def shortcut(self, sample: Sample) -> Shortcut | None:
        if self.at is None or (inner := self.method.shortcut(sample)) is None:
            return None
        decision = Decision(sample.costs, self._choose(sample)[0].cut)
        return lambda split: (scores := inner(split)) and decision.marked(scores)

    def leave_one_out(self, sample: Sample) -> Scores | None:
        scores = None if self.at is None else self.method.leave_one_out(sample)
        return scores and Decision(sample.costs, self._choose(sample)[0].cut).marked(scores)

    def _cautions(self, sample: Sample, code: int, hits: float, rejections: float) -> list[str]:
        if hits + rejections < 1 + 1e-12:
            return [
                f"On the held-out cases this cut-off is no better than chance: its sensitivity is "
                f"{hits:.3f} and its specificity {rejections:.3f}. The probabilities may be too "
                "coarse for the target, or the rule too weak."
            ]
        own = sample.counts[code]
        sides = (self.sensitivity, own), (self.specificity, sample.counts.sum() - own)
        return [
            f"With {count(cases, 'case')} on that side, a cut-off can be expected to reach only "
            f"{cases / (cases + 1):.3f} on new cases, and not {target:g}."
            for target, cases in sides
            if target is not None and 1 > target > cases / (cases + 1)
        ]


def _roc(cases: Predictions, code: int, priors: Floats) -> Floats:
    """Rows of a threshold on the log odds, its sensitivity and its specificity."""
    w = cases.w * priors[cases.y] / np.bincount(cases.y, cases.w)[cases.y]
    return np.column_stack(roc_points(cases.y == code, log_odds(cases.proba, code), w))


def _best_point(held: Predictions, code: int, sample: Sample) -> tuple[Floats, str]:
    """The point of the greatest Youden's index or, if there are costs, of the least cost."""
    costly = sample.costs is not None
    points = _roc(held, code, sample.altered_priors)
    weight = sample.altered_priors[code] if costly else 0.5
    merit = points[:, 1:] @ [weight, 1 - weight]
    best = points[np.argmax(merit >= merit.max() - 1e-12)]
    return best, "the least cost" if costly else "Youden's index"


def _check_targets(*values: float | None) -> None:
    given = {name: x for name, x in zip(_TARGETS, values, strict=True) if x is not None}
    if len(given) > 1:
        raise StatdiscError(f"A cut-off can meet only one of {listing(given)}. Give just one.")
    for name, value in given.items():
        check_number(name, value, 0, 1)


def _on_moments(origin: Origin[Any], positive: Hashable, at: float) -> Origin[Any]:
    """The rule from moments with a cut-off. It has no error estimates to discard."""
    cut = Cut(read_positive(positive, origin.pipeline.encoder.classes), at)
    return replace(origin, pipeline=replace(origin.pipeline, records=(Cutoff("given", cut),)))


@with_keyword_hints
def cutoff(
    fit: F,
    positive: Hashable,
    *,
    at: float | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    how: Resampling = "cv",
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
        The threshold itself. This is the only choice for a rule from `from_moments`, or for data
        that is read in batches.
    sensitivity, specificity : float, optional
        The sensitivity, or specificity, that the threshold is to reach on average on new cases.
        With n cases on that side, it must reach (n + 1) / n times as much on the held-out ones.
    how : str, scheme or splitter
        The resampling that gives the held-out probabilities, as for `Fit.error`.
    n_jobs, progress
        As for `Fit.error`.

    Returns
    -------
    Fit
        A fit of the same class, with the same probabilities and with `Fit.threshold`.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.multilogit("risk ~ checking + duration", sd.datasets.load("south_german"))
    >>> screen = sd.cutoff(fit, "bad", sensitivity=0.9)
    >>> round(screen.threshold, 1), screen.diagnostics().table["estimate"].round(1)["sensitivity"]
    (0.1, ...0.9...)
    """
    origin, targets = origin_of(fit, "cutoff"), (at, sensitivity, specificity)
    if at is not None and not origin.has_apparent:
        _check_targets(*targets)
        return as_fit(_on_moments(origin, positive, float(at)))
    origin = origin.learned("cutoff()")
    method = without(CutoffSearch, origin.call.method)
    search = CutoffSearch(
        method, positive, *targets, own_copy(how), n_jobs=n_jobs, progress=progress
    )
    return fit_with(origin, search)
