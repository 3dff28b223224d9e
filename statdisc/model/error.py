"""Error estimates with the user's labels: one alone, or several side by side."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.core.checks import check_number
from statdisc.core.decision import Decision
from statdisc.model.confusion import Confusion, confusion_tables
from statdisc.model.model import Model
from statdisc.model.predictor import Predictor
from statdisc.plots.estimates import plot_intervals
from statdisc.plots.style import Axes
from statdisc.report.content import Content, Table
from statdisc.report.report import Reportable
from statdisc.resampling.estimates import Estimate


class Interval(NamedTuple):
    """A confidence interval."""

    lower: float
    upper: float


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

    def __init__(self, model: Model[Any], estimate: Estimate) -> None:
        self._estimate, self._predictor = estimate, model.predictor
        self.rate, self.se = estimate.figure("rate"), estimate.se
        self.interval_for, self.failed = estimate.target, estimate.failed

    def conf_int(self, alpha: float = 0.05) -> Interval:
        """Wilson's interval, on the number of independent cases that the estimate is worth."""
        check_number("alpha", alpha, 0, 1, strict=True)
        return Interval(*self._estimate.interval(alpha))

    @cached_property
    def confusion(self) -> Confusion:
        """The confusion matrix, with rates by class."""
        return Confusion(self._estimate.confusion, self._predictor.labels, self._estimate.name)

    @property
    def weighted_rate(self) -> float:
        """The classes' error rates, weighted by the priors."""
        return self._estimate.risk(Decision(), self._predictor.priors)[0]

    @property
    def cost(self) -> float:
        """The expected cost of one decision, under the priors."""
        return self._estimate.risk(self._predictor.decision, self._predictor.priors)[0]

    @property
    def auc(self) -> float:
        """The area under each class's ROC curve against the rest, averaged by class size."""
        return self._estimate.figure("auc")

    @property
    def brier(self) -> float:
        """The Brier score, summed over the classes: from 0 to 2."""
        return self._estimate.figure("brier")

    @property
    def log_loss(self) -> float:
        """The mean of minus the log probability of the truth, which is held above 1e-15."""
        return self._estimate.figure("log_loss")

    @cached_property
    def proba(self) -> pd.DataFrame:
        """Held-out probabilities, averaged over repeats; missing in a row never held out."""
        estimate = self._estimate
        return pd.DataFrame(estimate.mean_proba(), estimate.index, self._predictor.labels)

    def _content(self) -> Content:
        estimate = self._estimate
        table = rates_table("Error rate", [estimate], self._predictor)
        sections = [table, *confusion_tables(self.confusion, estimate.name)]
        return Content("Error rate", sections=sections, notes=[*estimate.cautions, *estimate.notes])


class ErrorTable(Reportable):
    """The result of `Fit.errors`.

    Attributes
    ----------
    table : DataFrame
        A row for each estimate, and one for the no-information rate. Its columns are ``rate``,
        ``se``, the 95% bounds ``lower`` and ``upper``, ``weighted_rate``, ``cost``, ``auc``,
        ``brier``, ``log_loss`` and ``failed``.
    """

    def __init__(self, model: Model[Any], estimates: Sequence[Estimate], notes: list[str]) -> None:
        self._estimates, self._predictor = estimates, model.predictor
        every = [*estimates, chance := model.assessor.no_information]
        self.table = pd.DataFrame([figures_of(e, self._predictor) for e in every], _names(every))
        self.table.loc[chance.name, ["se", "lower", "upper"]] = np.nan
        self._notes = [
            "No information: the rule's decisions paired with the classes at random. "
            f"Always choosing the largest class errs at {1 - chance.shares.sum(axis=1).max():.4f}.",
            *dict.fromkeys(note for e in estimates for note in (*e.cautions, *e.notes)),
            *notes,
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each estimate with its interval, against the no-information rate."""
        rows = self.table.iloc[:-1]
        return plot_intervals(ax, rows, hollow="Apparent", chance=self.table["rate"].iloc[-1])

    def _content(self) -> Content:
        table = printed_rates("Error rates", self.table, self._estimates, [self._predictor])
        return Content("Error rates", sections=[table], notes=self._notes)


def figures_of(
    estimate: Estimate, predictor: Predictor[Any], *, scores: bool = True
) -> dict[str, float]:
    """An estimate as a row of a table. `scores` adds the AUC, Brier score and log loss."""
    lower, upper = estimate.interval(0.05)
    row = {"rate": estimate.figure("rate"), "se": estimate.se, "lower": lower, "upper": upper}
    row["weighted_rate"] = estimate.risk(Decision(), predictor.priors)[0]
    row["cost"] = estimate.risk(predictor.decision, predictor.priors)[0]
    if scores:
        row |= {name: estimate.figure(name) for name in ("auc", "brier", "log_loss")}
    return row | {"failed": estimate.failed}


def rates_table(
    title: str, estimates: Sequence[Estimate], predictor: Predictor[Any], *, scores: bool = True
) -> Table:
    """Estimates side by side, ready to print."""
    rows = [figures_of(estimate, predictor, scores=scores) for estimate in estimates]
    return printed_rates(title, pd.DataFrame(rows, _names(estimates)), estimates, [predictor])


def printed_rates(
    title: str,
    frame: pd.DataFrame,
    estimates: Sequence[Estimate],
    predictors: Sequence[Predictor[Any]],
) -> Table:
    """A frame of figures without the columns that say nothing, and with its intervals explained."""
    idle = {
        "weighted_rate": not any(predictor.priors_given for predictor in predictors),
        "cost": all(predictor.decision.costs is None for predictor in predictors),
        "failed": not any(e.failed for e in estimates),
    }
    frame = frame.drop(columns=[name for name in idle if idle[name]])
    by_target: dict[str, dict[str, None]] = {}
    for estimate in estimates:
        by_target.setdefault(estimate.target, {})[estimate.name] = None
    targets = [f"{', '.join(names)}: for {target}." for target, names in by_target.items()]
    formats = {name: ".4f" for name in frame.columns if name not in ("failed", "cost")}
    return Table(title, frame, formats, " ".join(["Lower and upper are 95% bounds.", *targets]))


def _names(estimates: Sequence[Estimate]) -> pd.Index:
    """The estimates' names, numbered where one recurs."""
    names = [estimate.name for estimate in estimates]
    counts = [names[: place + 1].count(name) for place, name in enumerate(names)]
    numbered = [f"{name} ({n})" if n > 1 else name for name, n in zip(names, counts, strict=True)]
    return pd.Index(numbered, name="estimate")
