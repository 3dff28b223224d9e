"""Error estimates with the user's labels: one alone, or several side by side."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.assess.estimates import BOUNDED, NO_AUC, Estimate, no_information
from statdisc.base.checks import check_choice, check_number, with_keyword_hints
from statdisc.base.errors import warn
from statdisc.learn.decision import unsqueezed
from statdisc.origin.origin import Origin
from statdisc.plots.estimates import plot_intervals
from statdisc.plots.style import Axes
from statdisc.report.content import Content
from statdisc.report.report import Reportable
from statdisc.results import error_tables, findings
from statdisc.results.about import about
from statdisc.results.confusion import Confusion, confusion_tables
from statdisc.results.subgroups import Levels, Subgroups, WithSubgroups, error_figures

_NO_INFORMATION = "No information: the rule's decisions paired with the classes at random."


class Interval(NamedTuple):
    """A confidence interval."""

    lower: float
    upper: float


@with_keyword_hints
class ErrorEstimate(WithSubgroups, Reportable):
    """One estimate of a rule's error, as `Fit.error` returns.

    Attributes
    ----------
    rate : float
        The share of cases misclassified.
    se : float
        The standard error of the rate. Repeating the resampling does not shrink it.
    interval_for : str
        In words, the quantity that the rate's confidence interval is meant to cover.
    confusion : Confusion
        The confusion matrix of this estimate, with the rates by class.
    failed : int
        The number of refits that failed. In cross-validation and leave-one-out the priors decide
        their test rows, and other schemes leave those refits out.
    """

    def __init__(
        self, origin: Origin[Any], estimate: Estimate, levels: Levels | None = None
    ) -> None:
        self._within = levels and Subgroups(estimate, levels, error_figures)
        self._estimate, self._labels = estimate, origin.pipeline.labels
        self._about, self.confusion = about(origin), Confusion(origin, estimate)
        self.rate, self.se, self.failed = estimate.figure("rate"), estimate.se, estimate.failed
        self.interval_for = error_tables.rate_target(estimate)

    def conf_int(self, alpha: float = 0.05, of: str = "rate") -> Interval:
        """A confidence interval that allows for groups and for the overlap between refits.

        The rate has Wilson's interval, on the effective number of independent cases. The weighted
        rate and the cost combine such intervals for each kind of error. The AUC has DeLong's
        interval on test data with enough independent cases, and otherwise a score interval. An
        apparent figure says nothing about the true one, so its bounds are NaN.

        Parameters
        ----------
        alpha : float
            The interval has level ``1 - alpha``.
        of : {"rate", "weighted_rate", "cost", "auc"}
            The figure that the interval is for.

        Returns
        -------
        tuple
            The bounds, named ``lower`` and ``upper``.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.lda("risk ~ .", sd.datasets.load("south_german"), costs={("bad", "good"): 5})
        >>> [round(bound, 2) for bound in fit.error().conf_int(of="cost")]
        [0.5, 0.66]
        """
        check_number("alpha", alpha, 0, 1, strict=True)
        check_choice("of", of, BOUNDED)
        if of == "auc" and not self._estimate.mixed:
            warn(NO_AUC)
        return Interval(*self._estimate.interval(alpha, of))

    @property
    def constant(self) -> pd.DataFrame:
        """The best constant rule, which gives every case the same class, as a baseline.

        The rows ``rate``, ``weighted_rate`` and ``cost`` each have the best ``decision`` for that
        figure, and the ``value`` that the figure then takes.
        """
        return error_tables.constant_rules(self._estimate, self._labels)

    @property
    def weighted_rate(self) -> float:
        """The classes' error rates, weighted by the priors."""
        return self._estimate.figure("weighted_rate")

    @property
    def cost(self) -> float:
        """The expected cost of one decision, under the priors."""
        return self._estimate.figure("cost")

    @property
    def auc(self) -> float:
        """The area under each class's ROC curve against the rest, averaged by class size.

        It is NaN under leave-one-out, which never ranks two cases by the same rule. On data that is
        read in batches it is computed from narrow bins, and the report says how much the binning
        may have changed it.
        """
        return self._estimate.figure("auc")

    @property
    def brier(self) -> float:
        """The Brier score, summed over the classes, from 0 to 2, and under any given priors."""
        return self._estimate.figure("brier")

    @property
    def log_loss(self) -> float:
        """The mean of minus the log of the true class's probability, under any given priors.

        That probability is taken to be at least 1e-15.
        """
        return self._estimate.figure("log_loss")

    @cached_property
    def proba(self) -> pd.DataFrame:
        """Each row's held-out probabilities, averaged over repeats; missing if never held out."""
        estimate = self._estimate
        return pd.DataFrame(unsqueezed(estimate.mean_proba()), copy(estimate.index), self._labels)

    def undecided(self, thresholds: Sequence[float] | float = findings.THRESHOLDS) -> pd.DataFrame:
        """The error that remains if doubtful cases are left undecided, for several thresholds.

        Parameters
        ----------
        thresholds : float or sequence of float
            The values of ``min_posterior`` in `Fit.predict` to try. The default is 0, 0.5, 0.6,
            0.7, 0.8, 0.9, 0.95 and 0.99.

        Returns
        -------
        DataFrame
            For each threshold, the share of cases ``decided``, the ``error`` among the decided
            cases, and its 95% bounds ``lower`` and ``upper``. If priors were given,
            ``weighted_decided`` and ``weighted_error`` weight the classes by the priors. For the
            bootstrap, the figures are those of the out-of-bag cases.

        Examples
        --------
        >>> import statdisc as sd
        >>> error = sd.lda("object ~ band11 + band36", sd.datasets.load("sonar")).error()
        >>> table = error.undecided([0, 0.8])
        >>> (table.loc[0.8] < table.loc[0])[["decided", "error"]].tolist()
        [True, True]
        """
        return findings.undecided(self._estimate, thresholds)

    def _content(self) -> Content:
        estimate = self._estimate
        frame = pd.DataFrame([error_tables.figures_of(estimate)], error_tables.names_of([estimate]))
        sections = [
            *error_tables.error_sections("Error rate", frame, [estimate], self._labels),
            error_tables.figure_table([estimate], "auc", self._labels),
            *confusion_tables(self.confusion, estimate.name),
        ]
        if self._within:
            sections += self._within.sections([*estimate.priors_costs.stated, "rate", "auc"])
        return self._about.report("Error rate", sections, error_tables.notes_of([estimate]))


class ErrorTable(Reportable):
    """Several estimates of a rule's error side by side, as `Fit.errors` returns.

    Attributes
    ----------
    table : DataFrame
        A row for each estimate, and one for the no-information rate, which is the error if the
        rule's decisions are paired with the cases at random. The columns are ``rate``, ``se``, the
        rate's 95% bounds ``lower`` and ``upper``, ``weighted_rate``, ``cost``, ``auc``, ``brier``,
        ``log_loss`` and ``failed``, as `ErrorEstimate` defines them. `Report.tables` has the
        intervals of the AUC, and of the cost and the weighted rate if costs or priors were given.
    constant : DataFrame
        The best constant rule on the learning rows, as in `ErrorEstimate.constant`.
    """

    def __init__(
        self, origin: Origin[Any], estimates: Sequence[Estimate], notes: list[str]
    ) -> None:
        self._estimates, self._labels = estimates, origin.pipeline.labels
        self._about = about(origin)
        self._chance = (
            origin.no_information if origin.has_apparent else no_information(estimates[0])
        )
        every = [*estimates, self._chance]
        self.table = pd.DataFrame(map(error_tables.figures_of, every), error_tables.names_of(every))
        self.table.loc[self._chance.name, ["se", "lower", "upper"]] = np.nan
        self.constant = error_tables.constant_rules(self._chance, self._labels)
        self._notes = [_NO_INFORMATION, *error_tables.notes_of(estimates), *notes]

    def plot(self, ax: Axes | None = None, *, of: str | None = None) -> Axes:
        """Plot the estimates with intervals, against no information and the best constant rule.

        Parameters
        ----------
        ax : Axes, optional
            The matplotlib Axes to draw on. By default a new figure is made.
        of : {"rate", "weighted_rate", "cost", "auc"}, optional
            The figure to plot. The default is the one that the fit's summary opens with.
        """
        of = self._chance.priors_costs.leading if of is None else of
        check_choice("of", of, BOUNDED)
        rows = error_tables.bounded(self._estimates, of, self.table.index[:-1])
        lines = {"no information": self._chance.figure(of)}
        if of != "auc":
            lines["best constant rule"] = self.constant.loc[of, "value"]
        return plot_intervals(ax, rows, error_tables.TITLES[of], lines, hollow="Apparent")

    def _content(self) -> Content:
        estimates, labels = self._estimates, self._labels
        tables = error_tables.error_sections("Error rates", self.table, estimates, labels)
        tables.append(error_tables.figure_table(estimates, "auc", labels))
        return self._about.report("Error rates", tables, self._notes)
