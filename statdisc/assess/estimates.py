"""Error estimates and their intervals. An estimate such as .632 is a weighted sum of tallies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from statdisc.assess.bins import ScoreBins
from statdisc.assess.effective_size import (
    EffectiveSize,
    auc_size,
    overlap_effect,
    risk_size,
    steadiness,
)
from statdisc.assess.findings import Findings
from statdisc.assess.intervals import (
    Bounds,
    agresti_coull,
    auc_interval,
    critical_value,
    loss_margins,
    wilson,
)
from statdisc.assess.plan import TRUE_ERROR
from statdisc.assess.priors_costs import RISKS, SCORES, PriorsCosts
from statdisc.assess.tally import Figures, Tally, Truth, at_random
from statdisc.base.errors import RowsNeeded
from statdisc.base.types import Floats, Ints
from statdisc.learn.copies import count_fractions
from statdisc.learn.decision import Scores
from statdisc.learn.sample import Sample

Blend: TypeAlias = Sequence[tuple[float, Tally | Figures]]

#: The figures that have an interval.
BOUNDED = (*RISKS, "auc")
#: The effective numbers of errors up to which the lower bound is Wald's, and from which it is not.
_FEW_ERRORS = 5, 14
#: The factor on the variance of a bootstrap estimate of a fitted tree's loss.
_OWN_TREE = 1.25
APPARENT = "nothing, since an apparent figure has no bounds"
NO_AUC = (
    "The AUC is withheld where splits hold out one class at a time, since probabilities from "
    "different refits rank the cases wrongly. Use fewer folds, such as sd.CV(5)."
)
AT_SHARES = (
    "As an earlier release saved them, the Brier score and the log loss are at the sample's class "
    "shares, and not under the priors."
)
_AUC_WITHIN = (
    "The AUC compares only cases that were held out together, since ranking across refits would "
    "understate it."
)
_BELOW_CHANCE = (
    "An error worse than chance comes from resampling itself: holding cases out tilts a weak rule "
    "against their class. The interval therefore reaches down to that of chance."
)
_FLATTERED = (
    "The apparent error is under half the held-out one, so an estimate that leans on it, as the "
    "bootstrap's do, may be too low. Its interval reaches toward that of the held-out error."
)


class OwnRule(NamedTuple):
    """The predictions of the full rule, which was fitted to all rows, by bin of a source's cases.

    `proba` has its mean probabilities, and `strays` the variance of the difference between its log
    odds and the held-out ones.
    """

    proba: Floats
    strays: Floats


@dataclass(frozen=True, eq=False)
class Estimate:
    """One estimate of a rule's error."""

    name: str
    target: str  # what its interval is for
    blend: Blend  # every figure is this weighted sum; the weights add up to 1
    cases: float  # the number predicted
    priors_costs: PriorsCosts
    own: Ints | None = None  # under resampling, the full rule's decision for each case
    least_overlap: float = 1.0  # a lower bound on `overlap_effect`, which nested CV estimates
    refits: int = 0
    failed: int = 0
    why: str = ""  # the commonest reason for which refits failed
    cautions: Sequence[str] = ()  # notes that are also given as warnings
    notes: Sequence[str] = ()
    #: The predictions to show, case by case. A loaded fit's estimates have none.
    predictions: Tally | None = None
    rows: Ints = field(default_factory=lambda: np.arange(0))  # the row of each case
    index: pd.Index | None = None  # the user's label of each row
    averaged: bool = False  # as in `Plan`
    has_leaves: bool = False  # as in `Method`
    rules_out: bool = False  # for `compare`: whether it may give probabilities of 0 that are unseen
    mixed: bool = True  # whether cases of different classes were held out together
    #: The share of the way to the held-out figure by which the apparent one may have flattered it.
    flattered: float = 0.0
    saved_sizes: dict[str, EffectiveSize] | None = None
    saved_findings: Findings | None = None
    own_rule: OwnRule | None = None

    @property
    def tally(self) -> Tally:
        """The predictions case by case. A loaded fit has none, and raises `RowsNeeded`."""
        if self.predictions is None:
            raise RowsNeeded(f"{self.name}, row by row,")
        return self.predictions

    @property
    def has_cases(self) -> bool:
        """Whether more can be found from the cases, which for a loaded fit it cannot."""
        return self.predictions is not None

    def in_bins(self, bins: ScoreBins) -> "Estimate":
        """The estimate with a `tally`. A source's cases must be counted in `bins` for that."""
        return self

    def chance(self) -> Figures:
        """What the predictions would score if they were paired with the classes at random."""
        return at_random(self.tally, self.priors_costs)

    def figure(self, name: str) -> float:
        """One of the `RISKS`, or the ``auc``, ``brier`` or ``log_loss``, held within its range."""
        if name in RISKS[1:]:
            return self.priors_costs.risk(name, self.shares)[0]
        if name == "auc" and not self.mixed:
            return np.nan

        def of(part: Tally | Figures) -> float:
            scored = name in SCORES and isinstance(part, Tally)
            return part.score(name, self.priors_costs) if scored else getattr(part, name)  # type: ignore[union-attr]

        total = sum(weight * of(part) for weight, part in self.blend if weight)
        return float(np.clip(total, 0.0, {"brier": 2, "log_loss": np.inf}.get(name, 1)))

    def judged_under(self, priors_costs: PriorsCosts) -> "Estimate":
        """The same decisions under other priors and costs."""
        tested = not (self.refits or self.apparent)
        return replace(self, priors_costs=priors_costs._replace(on_test_data=tested))

    def retallied(self, change: Callable[[Tally], Tally], **fields: Any) -> "Estimate":
        """The estimate with each of its tallies changed. It keeps its allowance for overlap."""
        changed = cache(change)
        blend = [(k, changed(part) if isinstance(part, Tally) else part) for k, part in self.blend]
        fields |= {"blend": blend, "predictions": changed(self.tally), "own": None}
        return replace(self, least_overlap=self.overlap("rate"), **fields)

    @property
    def apparent(self) -> bool:
        """Whether the rule is judged on its own learning rows."""
        return self.target == APPARENT

    @property
    def size(self) -> float:
        """The number of independent cases that the rate is worth."""
        return float(self.effective_size("rate").sizes.sum())

    @property
    def se(self) -> float:
        """The standard error of the rate."""
        return float(np.sqrt(self.figure("rate") * (1 - self.figure("rate")) / self.size))

    def effective_size(self, of: str) -> EffectiveSize:
        """The effective sample size behind a `BOUNDED` figure."""
        if of not in self._effective_sizes:
            self._effective_sizes[of] = self._find_size(of)
        return self._effective_sizes[of]

    def known_size(self, of: str) -> EffectiveSize:
        """The `effective_size`, if it can be had without reading a source."""
        return self.effective_size(of)

    def interval(self, alpha: float, of: str = "rate") -> Bounds:
        """The interval of a `BOUNDED` figure; NaN if the figure is NaN or apparent."""
        if np.isnan(figure := self.figure(of)) or self.apparent:
            return np.nan, np.nan
        worth = self.effective_size(of)
        z, centres = critical_value(alpha, worth.freedom), (figure, figure + worth.bias)
        if of == "rate":
            lower, upper = zip(*(wilson(c, self.size, z) for c in centres), strict=True)
            return min(*lower, max(figure - z * (worth.se or 0), 0.0)), max(upper)
        if of != "auc":
            below, above = self._margins(of, worth.sizes, z)
            most = float(self.priors_costs.losses(of).max())
            return max(min(centres) - below, 0.0), min(max(centres) + above, most)
        if worth.se is not None:
            return max(figure - z * worth.se, 0.0), min(figure + z * worth.se, 1.0)
        lower, upper = zip(*(auc_interval(c, worth.sizes, z) for c in centres), strict=True)
        return min(lower), max(upper)

    def bounded(self, of: str) -> Floats:
        """A `BOUNDED` figure with its 95% bounds."""
        return np.array([self.figure(of), *self.interval(0.05, of)])

    def bias(self, of: str) -> float:
        """The shift that would undo a bias which resampling itself may have given a figure.

        Holding cases out tilts a weak rule against their class, and can make it look worse than
        chance. A blend with the apparent error can make a rule look too good.
        """
        if not self.refits or of not in BOUNDED:
            return 0.0
        figure = self.figure(of)
        if of == "auc" and figure < 0.5:
            return 0.5 - figure
        if of != "auc":
            shares = self.shares
            chance = self.priors_costs.risk(of, np.outer(shares.sum(axis=1), shares.sum(axis=0)))[0]
            if figure > chance + 1e-12:
                return chance - figure
        held = replace(self, blend=[(1, self.tally)]).figure(of) if self.flattered else figure
        return self.flattered * (held - figure)

    @cached_property
    def findings(self) -> Findings:
        """The diagnostics, undecided shares and prediction sets that were computed so far."""
        return self.saved_findings or Findings()

    @cached_property
    def _effective_sizes(self) -> dict[str, EffectiveSize]:
        return dict(self.saved_sizes or {})

    @cached_property
    def _overlaps(self) -> dict[str, float]:
        return {}

    def _find_size(self, of: str) -> EffectiveSize:
        tally = self.tally
        if of == "rate":
            worth = self._size_of_rate()
        elif of != "auc":
            worth = risk_size(tally, self.priors_costs, of, self.inflation(of))
        elif np.isnan(self.figure(of)):
            return EffectiveSize(np.zeros(tally.truth.n_classes), note="" if self.mixed else NO_AUC)
        else:
            worth = auc_size(tally, self.inflation(of), resampled=self.refits > 0)
            worth = worth._replace(note=_AUC_WITHIN if tally.pooling_misleads else "")
        return worth._replace(bias=self.bias(of))

    def _size_of_rate(self) -> EffectiveSize:
        """An average over many refits may vary less than a proportion does.

        Where errors are few, they may all come from a leaf or a few cases that the fitted rule has
        and its refits lack. The lower bound is then Wald's, which reaches below Wilson's.
        """
        tally, overlap, own = self.tally, self.overlap("rate"), self.target == TRUE_ERROR
        inflation = self.inflation("rate")
        if self.averaged and not own and tally.truth.groups is None:
            inflation = min(inflation, overlap * steadiness(tally, self.priors_costs))
        worth = risk_size(tally, self.priors_costs, "rate", inflation)
        if not (self.has_leaves or (self.averaged and own)) or worth.freedom < np.inf:
            return worth
        rate, cases = self.figure("rate"), worth.sizes.sum() * inflation
        few = np.interp(rate * cases / overlap, _FEW_ERRORS, [1, 0])
        se = few * (rate * (1 - rate) * (overlap if own else inflation) / cases) ** 0.5
        return worth._replace(se=float(se) or None)

    def inflation(self, of: str) -> float:
        """The factor by which a figure varies more than it would on as many test cases.

        That is the `overlap`, unless averaging over very different refits makes up for it. For the
        fitted rule, it does so only in the loss that the rule minimises, and for a tree only in
        part, since that keeps noise of its own.
        """
        if self.averaged and self.target != TRUE_ERROR:
            return 1.0
        if self.averaged and of in (self.priors_costs.stated or RISKS):
            return _OWN_TREE if self.has_leaves else 1.0
        return self.overlap("rate" if of == "auc" else of)

    def overlap(self, of: str) -> float:
        """The factor by which shared learning rows inflate the variance of a mean loss.

        It is at least the factor for the error rate.
        """
        if self.own is None:
            return self.least_overlap
        for each in {"rate", of} - self._overlaps.keys():
            self._overlaps[each] = overlap_effect(self.tally, self.own, self.priors_costs, each)
        effect = max(self.least_overlap, self._overlaps["rate"], self._overlaps[of])
        # Rules that differ in one row all share the same luck, so the excess counts twice.
        one_by_one = not self.mixed and self.tally.truth.groups is None
        return 2 * effect - 1 if one_by_one else effect

    def _margins(self, of: str, sizes: Floats, z: float) -> Bounds:
        """How far a weighted rate or a cost may lie below and above its estimate."""
        shares, losses = self.shares, self.priors_costs.losses(of)
        if not self.priors_costs.by_class(of):
            return loss_margins(shares, losses, sizes.sum(), z, wilson)
        present = np.flatnonzero(sizes * shares.sum(axis=1))
        # A class may have few errors, and under resampling Wilson's lower bound is then too high.
        each = agresti_coull if self.refits else wilson
        margins = np.array([loss_margins(shares[r], losses[r], sizes[r], z, each) for r in present])
        priors = self.priors_costs.priors[present]
        if self.priors_costs.estimated:
            means = np.average(losses[present], 1, shares[present])
            between = z * (means - self.figure(of)) / np.sqrt(sizes[present])
            margins = np.hypot(margins, between[:, None])
        below, above = np.linalg.norm(margins.T * priors / priors.sum(), axis=1)
        return float(below), float(above)

    @property
    def shares(self) -> Floats:
        """The shares of the cases by truth and decision."""
        return np.maximum(sum(weight * part.confusion for weight, part in self.blend), 0)

    @property
    def confusion(self) -> Floats:
        """Cases by truth and decision, averaged over repeats."""
        return self.shares * self.cases / self.shares.sum()

    def by_row(self, by_case: Floats) -> Floats:
        """Sums over the cases of each row."""
        rows = 0 if self.index is None else len(self.index)
        weighted = by_case.T * self.tally.truth.cases
        return np.column_stack([np.bincount(self.rows, values, rows) for values in weighted])

    def mean_proba(self) -> Floats:
        """Each row's probabilities, averaged over repeats; NaN in a row never predicted."""
        times = self.by_row(self.tally.times[:, None])
        return self.by_row(self.tally.proba_sum) / np.where(times > 0, times, np.nan)


def truth_of(sample: Sample) -> Truth:
    """A sample's cases, as predictions are judged on them."""
    return Truth(sample.y, sample.w, len(sample.classes), sample.decision, sample.groups)


def direct_estimate(
    truth: Truth, scores: Scores, priors_costs: PriorsCosts, *, apparent: bool
) -> Estimate:
    """The fitted rule on its own rows or on test data."""
    tally = Tally.of(truth._replace(counted=not count_fractions(truth.w)), scores)
    name, target = ("Apparent", APPARENT) if apparent else ("Test data", TRUE_ERROR)
    rows, cases = np.arange(len(truth.y)), float(truth.w.sum())
    return Estimate(name, target, [(1, tally)], cases, priors_costs, predictions=tally, rows=rows)


def no_information(apparent: Estimate) -> Estimate:
    """What the fitted rule would score if its decisions met the classes at random."""
    return replace(apparent, name="No information", blend=[(1, apparent.chance())])


def point_632(out_of_bag: Estimate, apparent: Tally, estimator: str) -> Estimate:
    """The .632 or .632+ estimate, as a blend of apparent, out-of-bag and no-information error."""
    held, chance = out_of_bag.tally, at_random(apparent, out_of_bag.priors_costs)
    capped = min(held.rate, chance.rate)
    overfit = 0.0
    if estimator == ".632+" and capped > apparent.rate:
        overfit = (capped - apparent.rate) / (chance.rate - apparent.rate)
    extra = 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
    cap: Tally | Figures = held if held.rate <= chance.rate else chance
    blend: Blend = [(0.368 - extra, apparent), (0.632, held), (extra, cap)]
    return replace(out_of_bag, name=f"Bootstrap {estimator}", target=TRUE_ERROR, blend=blend)


def with_bias_note(estimate: Estimate, apparent: Tally, *, plus: bool = False) -> Estimate:
    """A resampled estimate that allows for its bias, with a note if that passes its standard error.

    The apparent error may have pulled it too low by all but half a standard error of that pull.
    .632+ corrects for that itself, except for trees and for rules that learn their rows by heart.
    """
    held, se = estimate.tally.rate, estimate.se
    pull, by_heart = held - estimate.figure("rate"), apparent.rate <= held / 2
    if pull > max(se / 2, 1e-12) and (by_heart or estimate.has_leaves or not plus):
        notes = [_FLATTERED] if by_heart and pull > se else []
        return replace(estimate, flattered=1 - se / 2 / pull, notes=[*estimate.notes, *notes])
    if (bias := estimate.bias("rate")) and -bias > estimate.se and not estimate.cautions:
        return replace(estimate, notes=[*estimate.notes, _BELOW_CHANCE])
    return estimate
