"""The report of a diagnostic study: one class against the rest, or each in turn."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from statdisc.assess.estimates import Estimate
from statdisc.assess.findings import Accuracy
from statdisc.assess.subgroups import Subgroup
from statdisc.base.checks import check_number
from statdisc.base.errors import StatdiscError, listing, quote
from statdisc.calls.arguments import read_positive
from statdisc.origin.origin import Origin
from statdisc.pipeline.pipeline import Pipeline
from statdisc.report.content import Content, Facts, Table, with_bounds
from statdisc.report.report import Reportable
from statdisc.results import error_tables, findings
from statdisc.results.about import about
from statdisc.results.confusion import Confusion, confusion_tables, counts_table
from statdisc.results.diagnostic_figures import class_figures, one_class, overall_figures
from statdisc.results.subgroups import Figure, Levels, Subgroups, WithSubgroups

_COLUMNS = ["estimate", "lower", "upper"]
_READING = (
    "The Brier score is that of the positive class alone, from 0 to 1. Probabilities that are "
    "right have a calibration intercept of 0, and a slope and an observed over expected of 1. A "
    "slope below 1 means that they are too extreme, and a ratio above 1 that they are too low."
)
_OVERALL = (
    "The balanced accuracy is the mean of the sensitivities. Hand and Till's AUC is the mean over "
    "all pairs of classes. Neither depends on the classes' shares."
)
_BY_CLASS = ["sensitivity", "specificity", "auc", "ppv", "npv", "observed_expected"]
_BY_SUBGROUP = ["auc", "sensitivity", "specificity", "observed_expected", "calibration_slope"]


class Diagnostics(WithSubgroups, Reportable):
    """The diagnostic accuracy of a rule, as `Fit.diagnostics` returns.

    It is for one class against the rest or, if there are several and none is named, for each.

    Attributes
    ----------
    table : DataFrame
        The columns are the ``estimate`` and its 95% bounds ``lower`` and ``upper``. The rows are
        ``sensitivity``, ``specificity``, the predictive values ``ppv`` and ``npv``, the likelihood
        ratios ``lr_positive`` and ``lr_negative``, ``auc``, ``brier`` (here from 0 to 1),
        ``calibration_intercept``, ``calibration_slope``, and ``observed_expected``, the events over
        the sum of their probabilities. A figure that could not be trusted is missing, with a note.
        For each class, the rows are by class and measure.
    roc : DataFrame
        The ROC curve: the ``sensitivity`` and ``specificity`` at each ``threshold``, highest
        threshold first. The cases are ranked by their log odds, so thresholds may round alike.
        For each class, the rows are by class and point.
    positive : label
        The class that is set against all others; None if each is in turn.
    prevalence : float
        The prevalence at which the predictive values hold. For each class, it is a Series.
    cases, events : float
        The number of cases judged, and of those in the positive class, or a Series for each class.
    threshold : float
        The probability from which the rule decides on the positive class. With several classes and
        no `cutoff` there is no such number, and it is NaN.
    """

    def __init__(
        self,
        origin: Origin[Any],
        estimate: Estimate,
        positive: int | None,
        prevalence: float | None,
        levels: Levels | None = None,
    ) -> None:
        self._origin, self._estimate, self._code = origin, estimate, positive
        self._stated, labels = prevalence, origin.pipeline.labels.rename("class")
        sizes = estimate.confusion.sum(axis=1).round(9)
        codes = np.flatnonzero(sizes).tolist() if positive is None else [positive]
        self._found = found = [findings.accuracy(origin, estimate, code) for code in codes]
        tables = [_frame(one_class(estimate, each, self._known(each))) for each in found]
        curves = [
            pd.DataFrame(each.roc.T, columns=["threshold", "sensitivity", "specificity"], copy=True)
            for each in found
        ]
        self.cases, self.threshold = estimate.cases, _threshold(origin.pipeline, positive)
        self.positive: Any = None
        self.prevalence: Any = pd.Series([each.prevalence for each in found], labels[codes])
        self.events: Any = pd.Series(sizes[codes], labels[codes])
        if positive is None:
            self.table, self.roc = (_by_class(each, labels[codes]) for each in (tables, curves))
            findings.overall(estimate)  # so that a saved fit has it
        else:
            self.positive = origin.pipeline.encoder.classes[positive]
            self.table, self.roc, self.events = tables[0], curves[0], float(sizes[positive])
            self.prevalence = found[0].prevalence if prevalence is None else float(prevalence)
        self._within = levels and Subgroups(estimate, levels, self._figures, positive)

    @property
    def overall(self) -> pd.DataFrame:
        """The figures of all classes together, with 95% bounds.

        The rows are ``accuracy``, ``balanced_accuracy``, which is the mean of the sensitivities,
        and ``hand_till_auc``, the mean AUC over all ordered pairs of classes. A class without cases
        is left out of both.
        """
        return _frame(findings.overall(self._estimate))

    def _known(self, found: Accuracy) -> float | None:
        """The prevalence, if it is not estimated from the cases."""
        return self._stated or (found.prevalence if self._origin.pipeline.priors_given else None)

    def _figures(self, part: Subgroup) -> dict[str, Figure]:
        if self._code is None:
            return overall_figures(part)
        found = findings.find_accuracy(self._origin, part, self._code)
        return class_figures(part, found, self._code, self._stated)

    def _content(self) -> Content:
        estimate, under_priors = self._estimate, self._origin.pipeline.priors_given
        facts = [("Judged by", estimate.name), ("Cases", f"{self.cases:,.10g}")]
        notes = [*dict.fromkeys(note for each in self._found for note in each.notes)]
        notes += error_tables.notes_of([estimate])
        if self._code is None:
            sections, shown = self._of_each_class(), list(self.overall.index)
        else:
            sections, shown = self._of_one_class(self._code), _BY_SUBGROUP
            source = "given" if self._stated else "the prior" if under_priors else "these cases"
            facts.insert(0, ("Positive class", str(self.positive)))
            facts.append(("Events", f"{self.events:,.10g}"))
            facts.append(("Prevalence", f"{self.prevalence:.4g} ({source})"))
        facts += _threshold_facts(self._origin.pipeline, self.threshold)
        if under_priors:
            notes.append("The Brier score and the calibration are under the fit's priors.")
        elif self._stated:
            notes.append(
                "The Brier score and the calibration are at these cases' own prevalence of "
                f"{self._found[0].prevalence:.4g}. For another, fit with priors=."
            )
        if estimate.apparent:
            notes.append("These are the rows that the rule learned from, so they flatter it.")
        sections += self._within.sections(shown) if self._within else []
        return about(self._origin).report("Diagnostic study", sections, notes, facts)

    def _of_one_class(self, code: int) -> list[Table]:
        labels, estimate = self._origin.pipeline.labels, self._estimate
        note = f"The predictive values hold at a prevalence of {self.prevalence:.4g}."
        note = " ".join([note, error_tables.bounds_note([estimate]), _READING])
        own = np.arange(len(labels)) == code
        sides = np.array([own, ~own], dtype=float)
        other = labels[1 - code] if len(labels) == 2 else f"not {self.positive}"
        names = pd.Index([self.positive, other], tupleize_cols=False)
        counts = pd.DataFrame(sides @ estimate.confusion @ sides.T, names.rename("truth"), names)
        return [
            Table("Diagnostic accuracy", self.table, dict.fromkeys(_COLUMNS, ".4f"), note),
            counts_table("Two-by-two table", counts, f"{estimate.name}; truth in rows."),
        ]

    def _of_each_class(self) -> list[Table]:
        estimate, frame, printed = self._estimate, self.events.to_frame("n"), {}
        for name, rows in self.table.groupby(level="measure", sort=False):
            frame[[name, f"{name}_lower", f"{name}_upper"]] = rows.to_numpy()
            printed[name] = with_bounds(rows)
        shown = frame[["n"]].assign(**{name: printed[name] for name in _BY_CLASS})
        note = "Each class against the rest" + ("." if estimate.apparent else ", with 95% bounds.")
        overall = f"{error_tables.bounds_note([estimate])} {_OVERALL}"
        if len(absent := self._origin.pipeline.labels[~estimate.shares.any(axis=1)]):
            overall += f" Left out, for want of cases: {listing(absent)}."
        return [
            Table("Diagnostic accuracy", frame, {"n": ",.6g"}, note, printed=shown),
            Table("All classes", self.overall, dict.fromkeys(_COLUMNS, ".4f"), overall),
            confusion_tables(Confusion(self._origin, estimate), estimate.name)[0],
        ]


def _frame(rows: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="measure"), _COLUMNS)


def _by_class(frames: list[pd.DataFrame], classes: pd.Index) -> pd.DataFrame:
    """The frames below each other. As keys of concat, tuples would become several levels."""
    joined = pd.concat(frames)
    index = pd.MultiIndex.from_arrays([classes.repeat(list(map(len, frames))), joined.index])
    return joined.set_axis(index)


def _threshold(pipeline: Pipeline[Any], positive: int | None) -> float:
    """That of any cut-off; else, for two classes, where both decisions cost alike."""
    cut, two = pipeline.decision.cut, len(pipeline.labels) == 2
    if cut and cut.positive == positive:
        return cut.threshold
    if not two or positive is None:
        return np.nan
    if cut:
        return 1 - cut.threshold
    losses = pipeline.decision.losses(2)
    regrets = losses[[0, 1], [1, 0]] - losses.diagonal()
    return float(regrets[1 - positive] / (regrets.sum() or np.nan))


def _threshold_facts(pipeline: Pipeline[Any], threshold: float) -> Facts:
    """How the rule decides. Every report has a line for a cut-off already."""
    if pipeline.decision.cut:
        return []
    if np.isnan(threshold):
        return [
            ("Decision", "likeliest class" if pipeline.costs is None else "least expected cost")
        ]
    return [("Threshold", f"{threshold:.4g}" + " (by the costs)" * (pipeline.costs is not None))]


def names_no_class(pipeline: Pipeline[Any], positive: Hashable | None) -> bool:
    """Whether neither the user nor the fit singles out one of several classes."""
    return positive is None and pipeline.decision.cut is None and len(pipeline.labels) > 2


def positive_code(pipeline: Pipeline[Any], positive: Hashable | None) -> int:
    """The code of the class named; by default that of the cut-off, or the second of two."""
    classes = pipeline.encoder.classes
    if names_no_class(pipeline, positive):
        raise StatdiscError(
            f"Name the positive class, such as positive={quote(classes[-1])}. "
            f"The classes are {listing(classes)}."
        )
    if positive is not None:
        return read_positive(positive, classes)
    return 1 if pipeline.decision.cut is None else pipeline.decision.cut.positive


def check_prevalence(prevalence: float | None) -> None:
    """Refuse anything but None and a share."""
    if prevalence is not None:
        check_number("prevalence", prevalence, 0, 1, strict=True)
