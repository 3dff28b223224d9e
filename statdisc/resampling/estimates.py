"""Error estimates, each a blend of tallies, with the size that its interval rests on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from statdisc.core.decision import Decision, Scores
from statdisc.core.errors import RowsNeeded
from statdisc.core.sample import Sample
from statdisc.core.types import Floats, Ints
from statdisc.resampling.intervals import cases_tested, wilson
from statdisc.resampling.plan import TRUE_ERROR
from statdisc.resampling.tally import Figures, Tally, Truth, at_random

Blend: TypeAlias = Sequence[tuple[float, Tally | Figures]]

_APPARENT = "the apparent error in samples like this one, not for the true error"


@dataclass(frozen=True, eq=False)
class Estimate:
    """One estimate of a rule's error."""

    name: str
    target: str  # what its interval is for
    blend: Blend  # every figure is this weighted sum; the weights add up to 1
    cases: float  # the number predicted
    size: float  # the number of independent cases that they are worth
    refits: int = 0
    failed: int = 0
    why: str = ""  # the commonest reason for which refits failed
    cautions: Sequence[str] = ()  # notes that are also given as warnings
    notes: Sequence[str] = ()
    #: The predictions to show, case by case. A loaded fit's estimates have none.
    predictions: Tally | None = None
    rows: Ints = field(default_factory=lambda: np.arange(0))  # the row of each case
    index: pd.Index | None = None  # the user's label of each row
    #: The held-out error of each split, NaN where the refit failed.
    split_rates: Floats = field(default_factory=lambda: np.empty(0))
    test_ratio: float = 0.0  # rows tested per row learned from, in an average split

    @property
    def tally(self) -> Tally:
        """The predictions, which must be there."""
        if self.predictions is None:
            raise RowsNeeded(f"{self.name}, row by row,")
        return self.predictions

    def figure(self, name: str) -> float:
        """The blend's ``rate``, ``auc``, ``brier`` or ``log_loss``, held within its range."""
        total = sum(weight * getattr(part, name) for weight, part in self.blend if weight)
        return float(np.clip(total, 0.0, {"brier": 2, "log_loss": np.inf}.get(name, 1)))

    @property
    def se(self) -> float:
        """The standard error of the rate."""
        return float(np.sqrt(self.figure("rate") * (1 - self.figure("rate")) / self.size))

    def interval(self, alpha: float) -> tuple[float, float]:
        """Wilson's interval for the rate."""
        return wilson(self.figure("rate"), self.size, alpha)

    @property
    def shares(self) -> Floats:
        """The shares of the cases by truth and decision."""
        return np.maximum(sum(weight * part.confusion for weight, part in self.blend), 0)

    @property
    def confusion(self) -> Floats:
        """Cases by truth and decision, averaged over repeats."""
        return self.shares * self.cases / self.shares.sum()

    def risk(self, decision: Decision, priors: Floats | None) -> tuple[float, float]:
        """The mean and variance of one case's cost: under `priors`, or at the cases' own shares."""
        shares = self.shares / self.shares.sum()
        losses, sizes = decision.losses(len(shares)), shares.sum(axis=1)
        if priors is not None:
            lift = priors / priors[sizes > 0].sum() / np.where(sizes > 0, sizes, 1)
            losses = losses * lift[:, None]
        mean = float((shares * losses).sum())
        return mean, float((shares * (losses - mean) ** 2).sum())

    def by_row(self, by_case: Floats) -> Floats:
        """Sums over the cases of each row."""
        rows = 0 if self.index is None else len(self.index)
        return np.column_stack([np.bincount(self.rows, values, rows) for values in by_case.T])

    def mean_proba(self) -> Floats:
        """Each row's probabilities, averaged over repeats; NaN in a row never predicted."""
        times = self.by_row(self.tally.times[:, None])
        return self.by_row(self.tally.proba_sum) / np.where(times > 0, times, np.nan)


def truth_of(sample: Sample) -> Truth:
    """A sample's cases, as predictions are judged on them."""
    return Truth(sample.y, sample.w, len(sample.classes), sample.decision)


def direct_estimate(truth: Truth, scores: Scores, *, apparent: bool) -> Estimate:
    """The fitted rule on its own rows or on test data."""
    tally = Tally.of(truth, scores)
    name, target = ("Apparent", _APPARENT) if apparent else ("Test data", TRUE_ERROR)
    size = cases_tested(tally, counted=not (truth.w % 1).any())
    rows, cases = np.arange(len(truth.y)), float(truth.w.sum())
    return Estimate(name, target, [(1, tally)], cases, size, predictions=tally, rows=rows)


def no_information(apparent: Estimate) -> Estimate:
    """What the fitted rule would score if its decisions met the classes at random."""
    return replace(apparent, name="No information", blend=[(1, at_random(apparent.tally))])


def point_632(out_of_bag: Estimate, apparent: Tally, estimator: str) -> Estimate:
    """The .632 or .632+ estimate, as a blend of apparent, out-of-bag and no-information error."""
    held, chance = out_of_bag.tally, at_random(apparent)
    capped = min(held.rate, chance.rate)
    overfit = 0.0
    if estimator == ".632+" and capped > apparent.rate:
        overfit = (capped - apparent.rate) / (chance.rate - apparent.rate)
    extra = 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
    cap: Tally | Figures = held if held.rate <= chance.rate else chance
    blend: Blend = [(0.368 - extra, apparent), (0.632, held), (extra, cap)]
    return replace(out_of_bag, name=f"Bootstrap {estimator}", target=TRUE_ERROR, blend=blend)
