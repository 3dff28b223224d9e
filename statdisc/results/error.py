"""Error estimates with the user's labels: one alone, or several side by side."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from statdisc.core.checks import check_number
from statdisc.core.types import Floats
from statdisc.plots.estimates import plot_intervals
from statdisc.report.content import Content, Table
from statdisc.report.report import Reportable
from statdisc.resampling.estimates import Estimate
from statdisc.resampling.intervals import wilson
from statdisc.resampling.tally import NoInformation
from statdisc.results.confusion import Confusion

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATE = ["rate", "se", "lower", "upper"]
_SCORES = ["auc", "brier", "log_loss"]


class Interval(NamedTuple):
    """A confidence interval."""

    lower: float
    upper: float


class Setting(NamedTuple):
    """What an estimate is read against: the fit's classes, priors and costs."""

    labels: pd.Index
    priors: Floats
    costs: Floats | None
    priors_given: bool


class ErrorEstimate(Reportable):
    """The result of `Fit.error`.

    Attributes
    ----------
    rate : float
        The share of cases misclassified.
    se : float
        Its standard error. Repeats do not shrink it.
    interval_for : str
        What `conf_int` is an interval for.
    failed : int
        Refits that failed. Their rows are left out.
    """

    def __init__(
        self, estimate: Estimate, setting: Setting, index: pd.Index, notes: Sequence[str]
    ) -> None:
        self._estimate, self._setting, self._index, self._notes = estimate, setting, index, notes
        self.rate = estimate.figure("rate")
        self.se = float(np.sqrt(self.rate * (1 - self.rate) / estimate.size))
        self.interval_for = estimate.target
        self.failed = estimate.failures.total()

    def conf_int(self, alpha: float = 0.05) -> Interval:
        """Wilson's interval, on the number of independent cases that the estimate is worth."""
        check_number("alpha", alpha, 0, 1, strict=True)
        return Interval(*wilson(self.rate, self._estimate.size, alpha))

    @cached_property
    def confusion(self) -> Confusion:
        """The confusion matrix, with rates by class."""
        return Confusion(self._estimate.confusion, self._setting.labels, self._estimate.name)

    @property
    def weighted_rate(self) -> float:
        """The classes' error rates, weighted by the priors."""
        return _risk(self._estimate.confusion, self._setting.priors, None)

    @property
    def cost(self) -> float:
        """The expected cost of one decision, under the priors."""
        return _risk(self._estimate.confusion, self._setting.priors, self._setting.costs)

    @property
    def auc(self) -> float:
        """The area under each class's ROC curve against the rest, averaged by class size."""
        return self._estimate.figure("auc")

    @property
    def brier(self) -> float:
        """The Brier score, summed over the classes: from 0 to 2."""
        return self._estimate.figure("brier", 2)

    @property
    def log_loss(self) -> float:
        """The mean of minus the log probability of the truth, which is held above 1e-15."""
        return self._estimate.figure("log_loss", np.inf)

    @cached_property
    def proba(self) -> pd.DataFrame:
        """Held-out probabilities, averaged over repeats; missing in a row never held out."""
        tally = self._estimate.tally
        times = self._by_row(tally.times[:, None])
        proba = self._by_row(tally.proba_sum) / np.where(times > 0, times, np.nan)
        return pd.DataFrame(proba, self._index, self._setting.labels)

    def _by_row(self, by_case: Floats) -> Floats:
        """Sums over the cases of each row."""
        rows = self._estimate.rows
        return np.column_stack([np.bincount(rows, v, len(self._index)) for v in by_case.T])

    def _figures(self, *, scores: bool = True) -> dict[str, float]:
        figures = dict(zip(_RATE, [self.rate, self.se, *self.conf_int()], strict=True))
        names = ["weighted_rate", "cost", *_SCORES * scores, "failed"]
        return figures | {name: getattr(self, name) for name in names}

    def _content(self) -> Content:
        table = rates_table("Error rate", [self])
        sections = [table, self.confusion._matrix(), self.confusion._rates()]
        return Content("Error rate", sections=sections, notes=self._notes)


class ErrorTable(Reportable):
    """The result of `Fit.errors`.

    Attributes
    ----------
    table : DataFrame
        A row for each estimate, and one for the no-information rate. Its columns are ``rate``,
        ``se``, the 95% bounds ``lower`` and ``upper``, ``weighted_rate``, ``cost``, ``auc``,
        ``brier``, ``log_loss`` and ``failed``.
    """

    def __init__(
        self, estimates: Sequence[ErrorEstimate], apparent: ErrorEstimate, notes: Sequence[str]
    ) -> None:
        chance, setting = NoInformation(apparent._estimate.tally), apparent._setting
        baseline = {name: getattr(chance, name) for name in ["rate", *_SCORES]} | {
            "weighted_rate": _risk(chance.confusion, setting.priors, None),
            "cost": _risk(chance.confusion, setting.priors, setting.costs),
            "failed": 0,
        }
        rows = [*(estimate._figures() for estimate in estimates), baseline]
        self.table = pd.DataFrame(rows, _names(estimates).append(pd.Index(["No information"])))
        self.table.index.name = "estimate"
        self._estimates = estimates
        majority = 1 - chance.confusion.sum(axis=1).max()
        self._notes = [
            "No information: the rule's decisions paired with the classes at random. "
            f"Always choosing the largest class errs at {majority:.4f}.",
            *dict.fromkeys(note for estimate in estimates for note in estimate._notes),
            *notes,
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each estimate with its interval, against the no-information rate."""
        rows = self.table.iloc[:-1]
        return plot_intervals(ax, rows, hollow="Apparent", chance=self.table["rate"].iloc[-1])

    def _content(self) -> Content:
        table = printed_rates("Error rates", self.table, self._estimates)
        return Content("Error rates", sections=[table], notes=self._notes)


def rates_table(title: str, estimates: Sequence[ErrorEstimate], *, scores: bool = True) -> Table:
    """Estimates side by side, ready to print."""
    rows = [estimate._figures(scores=scores) for estimate in estimates]
    return printed_rates(title, pd.DataFrame(rows, _names(estimates)), estimates)


def printed_rates(title: str, frame: pd.DataFrame, estimates: Sequence[ErrorEstimate]) -> Table:
    """A frame of figures without the columns that say nothing, and with its intervals explained."""
    idle = {
        "weighted_rate": not any(e._setting.priors_given for e in estimates),
        "cost": all(e._setting.costs is None for e in estimates),
        "failed": not any(e.failed for e in estimates),
    }
    frame = frame.drop(columns=[name for name in idle if idle[name]])
    by_target: dict[str, dict[str, None]] = {}
    for estimate in estimates:
        by_target.setdefault(estimate.interval_for, {})[estimate._estimate.name] = None
    targets = [f"{', '.join(names)}: for {target}." for target, names in by_target.items()]
    formats = {name: ".4f" for name in frame.columns if name not in ("failed", "cost")}
    return Table(title, frame, formats, " ".join(["Lower and upper are 95% bounds.", *targets]))


def _names(estimates: Sequence[ErrorEstimate]) -> pd.Index:
    """The estimates' names, numbered where one recurs."""
    names = [estimate._estimate.name for estimate in estimates]
    counts = [names[: place + 1].count(name) for place, name in enumerate(names)]
    numbered = [name + f" ({n})" * (n > 1) for name, n in zip(names, counts, strict=True)]
    return pd.Index(numbered, name="estimate")


def _risk(confusion: Floats, priors: Floats, costs: Floats | None) -> float:
    """The mean cost within each class that has cases, weighted by the priors."""
    losses = 1 - np.eye(len(confusion)) if costs is None else costs
    sizes = confusion.sum(axis=1)
    present = sizes > 0
    within = (confusion * losses).sum(axis=1)[present] / sizes[present]
    return float(np.average(within, weights=priors[present]))
