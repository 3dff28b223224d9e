"""The report of a diagnostic study: one class against the rest."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from statdisc.assess.estimates import Estimate
from statdisc.assess.findings import Accuracy, Coefficient, Proportion
from statdisc.assess.intervals import ratio_bounds
from statdisc.base.checks import check_number
from statdisc.base.errors import StatdiscError, listing, quote
from statdisc.calls.arguments import read_positive
from statdisc.origin.origin import Origin
from statdisc.pipeline.pipeline import Pipeline
from statdisc.report.content import Content, Table
from statdisc.report.report import Reportable
from statdisc.results import error_tables, findings
from statdisc.results.about import about
from statdisc.results.confusion import counts_table

_ALPHA = 0.05
_READING = (
    "The Brier score is that of the positive class alone, from 0 to 1. Probabilities that are "
    "right have a calibration intercept of 0 and a slope of 1; a slope below 1 means that they are "
    "too extreme."
)


class Diagnostics(Reportable):
    """The diagnostic accuracy of a rule for one class, as `Fit.diagnostics` returns.

    Attributes
    ----------
    table : DataFrame
        The columns are the ``estimate`` and its 95% bounds ``lower`` and ``upper``. The rows are
        ``sensitivity``, ``specificity``, the predictive values ``ppv`` and ``npv``, the likelihood
        ratios ``lr_positive`` and ``lr_negative``, ``auc``, ``brier`` (here from 0 to 1),
        ``calibration_intercept`` and ``calibration_slope``. Well-calibrated probabilities have an
        intercept of 0 and a slope of 1. A figure that could not be trusted is missing, with a note.
    roc : DataFrame
        The ROC curve: the ``sensitivity`` and ``specificity`` at each ``threshold``, highest
        threshold first. The cases are ranked by their log odds, so thresholds may round alike.
    positive : label
        The class that is set against all others.
    prevalence : float
        The prevalence at which the predictive values hold.
    """

    def __init__(
        self, origin: Origin[Any], estimate: Estimate, positive: int, prevalence: float | None
    ) -> None:
        self._origin, self._estimate, self._code = origin, estimate, positive
        self._found = found = findings.accuracy(origin, estimate, positive)
        self._stated = prevalence is not None
        self.positive = origin.pipeline.encoder.classes[positive]
        self.prevalence = found.prevalence if prevalence is None else float(prevalence)
        rows = _rows(found, self.prevalence if self._stated or self._under_priors else None)
        index = pd.Index(list(rows), name="measure")
        self.table = pd.DataFrame(list(rows.values()), index, ["estimate", "lower", "upper"])
        if estimate.apparent:
            self.table[["lower", "upper"]] = np.nan
        columns = ["threshold", "sensitivity", "specificity"]
        self.roc = pd.DataFrame(found.roc.T, columns=columns, copy=True)

    @property
    def _under_priors(self) -> bool:
        return self._origin.pipeline.priors_given

    def _content(self) -> Content:
        estimate, origin = self._estimate, self._origin
        source = "given" if self._stated else "the prior" if self._under_priors else "these cases"
        facts = [
            ("Positive class", str(self.positive)),
            ("Judged by", estimate.name),
            ("Prevalence", f"{self.prevalence:.4g} ({source})"),
        ]
        note = f"The predictive values hold at a prevalence of {self.prevalence:.4g}."
        note = " ".join([note, error_tables.bounds_note([estimate]), _READING])
        sections = [
            Table("Diagnostic accuracy", self.table, dict.fromkeys(self.table, ".4f"), note),
            counts_table(
                "Two-by-two table", self._two_by_two(), f"{estimate.name}; truth in rows."
            ),
        ]
        notes = [*self._found.notes, *error_tables.notes_of([estimate])]
        if self._under_priors:
            notes.append("The Brier score and the calibration are under the fit's priors.")
        elif self._stated:
            notes.append(
                "The Brier score and the calibration are at these cases' own prevalence of "
                f"{self._found.prevalence:.4g}. For another, fit with priors=."
            )
        if estimate.apparent:
            notes.append("These are the rows that the rule learned from, so they flatter it.")
        return about(origin).report("Diagnostic study", sections, notes, facts)

    def _two_by_two(self) -> pd.DataFrame:
        labels, cases = self._origin.pipeline.labels, self._estimate.confusion
        own = np.arange(len(labels)) == self._code
        sides = np.array([own, ~own], dtype=float)
        other = labels[1 - self._code] if len(labels) == 2 else f"not {self.positive}"
        names = pd.Index([self.positive, other], tupleize_cols=False)
        return pd.DataFrame(sides @ cases @ sides.T, names.rename("truth"), names)


def positive_code(pipeline: Pipeline[Any], positive: Hashable | None) -> int:
    """The code of the class named; by default that of the cut-off, or the second of two."""
    classes = pipeline.encoder.classes
    if positive is not None:
        return read_positive(positive, classes)
    if pipeline.decision.cut is not None:
        return pipeline.decision.cut.positive
    if len(classes) > 2:
        raise StatdiscError(
            f"Name the positive class, such as positive={quote(classes[-1])}. "
            f"The classes are {listing(classes)}."
        )
    return 1


def check_prevalence(prevalence: float | None) -> None:
    """Refuse anything but None and a share."""
    if prevalence is not None:
        check_number("prevalence", prevalence, 0, 1, strict=True)


def _rows(found: Accuracy, prevalence: float | None) -> dict[str, Any]:
    """Each measure with its bounds. At a known `prevalence`, predictive values follow by Bayes."""
    hits, rejections = _bounded(found.sensitivity), _bounded(found.specificity)
    misses, alarms = (1 - each[[0, 2, 1]] for each in (hits, rejections))
    lr_positive, lr_negative = ratio_bounds(hits, alarms), ratio_bounds(misses, rejections)
    ppv, npv = _bounded(found.ppv), _bounded(found.npv)
    if prevalence is not None:
        odds = prevalence / (1 - prevalence)
        ppv, npv = 1 - 1 / (1 + odds * lr_positive), 1 / (1 + odds * lr_negative[[0, 2, 1]])
    return {
        "sensitivity": hits,
        "specificity": rejections,
        "ppv": ppv,
        "npv": npv,
        "lr_positive": lr_positive,
        "lr_negative": lr_negative,
        "auc": found.auc,
        "brier": _bounded(found.brier),
        "calibration_intercept": _bounded(found.intercept),
        "calibration_slope": _bounded(found.slope),
    }


def _bounded(figure: Proportion | Coefficient) -> np.ndarray:
    return np.array([figure[0], *figure.bounds(_ALPHA)])
