"""What a fit prints: the short form, and the full summary."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from statdisc.core.errors import count, warn
from statdisc.core.search import Selection, Tuning
from statdisc.report.content import F_FORMATS, Content, Facts, Section, Table
from statdisc.resampling.estimates import RefitsFailed
from statdisc.resampling.refits import Effort
from statdisc.resampling.resolve import is_apparent
from statdisc.results.error import ErrorEstimate, rates_table

if TYPE_CHECKING:
    from statdisc.results.fit import Fit

#: With more classes than this, only one confusion matrix is printed.
_MOST_CLASSES = 10
_RATES = ["error", "cost", "log_loss", "se", "partial_r2"]


def short(fit: Fit[Any]) -> Content:
    """The header block and the classes. Nothing is predicted, so it is instant."""
    return Content(fit._method.base.title, _facts(fit), [_classes(fit)], fit._cautions)


def full(fit: Fit[Any], how: Any, effort: Effort) -> Content:
    """The whole report, with the error estimated as `how` says."""
    estimates, notes = [fit._assessor.apparent], []
    if how is None or is_apparent(how):
        notes.append("The apparent error flatters the rule; error() gives an honest one.")
    else:
        try:
            estimates.append(fit._assessor.error(how, effort))
            notes += estimates[-1]._notes
        except RefitsFailed as reason:
            notes.append(f"There is no honest error. {reason}")
            warn(notes[-1])
    if any(isinstance(search, Selection) for search in fit._searches):
        notes.append("The terms were chosen on these data, so p-values are optimistic.")
    elif fit._searches:
        notes.append("The settings were chosen on these data, so any p-values are optimistic.")
    sections = [
        _classes(fit),
        *_costs(fit),
        *map(_search, fit._searches),
        *fit._sections(),
        *_classification(estimates),
    ]
    return Content(fit._method.base.title, _facts(fit), sections, [*fit._cautions, *notes])


def _facts(fit: Fit[Any]) -> Facts:
    sample = fit._sample
    facts = [
        ("Formula", fit.formula),
        ("Observations", f"{fit.nobs:,.10g}"),
        *[("Weighted rows", f"{len(sample.y):,}")] * (sample.weights is not None),
        ("Incomplete rows dropped", f"{fit.n_dropped:,}"),
        ("Classes", f"{len(sample.classes):,}"),
        ("Columns", f"{len(sample.columns):,}"),
        *fit._facts(),
    ]
    for search in fit._searches:
        if isinstance(search, Tuning):
            facts.append(("Tuned", ", ".join(f"{k}={v!r}" for k, v in search.best.items())))
        else:
            among = count(len(fit._design.sample.terms), "term")
            facts.append(("Selected", f"{' + '.join(search.selected) or 'none'} (of {among})"))
    return facts


def _classes(fit: Fit[Any]) -> Table:
    sample = fit._sample
    columns = {"n": sample.counts, "share": sample.shares, "prior": sample.priors}
    frame = pd.DataFrame(columns, fit._labels.rename(fit._design.response.name))
    return Table("Classes", frame, {"n": ",.10g", "share": ".4f", "prior": ".4f"})


def _costs(fit: Fit[Any]) -> list[Table]:
    if fit._sample.costs is None:
        return []
    frame = pd.DataFrame(fit._sample.costs, fit._labels.rename("truth"), fit._labels)
    formats = dict.fromkeys(frame.columns, "g")
    return [Table("Costs", frame, formats, "Truth in rows, decision in columns.")]


def _search(search: Tuning | Selection) -> Table:
    note = search.description[0].upper() + search.description[1:] + "."
    if isinstance(search, Selection):
        steps = search.steps.drop(columns=["terms"] * ("F" in search.steps))  # to fit the page
        return Table("Selection", steps, F_FORMATS | dict.fromkeys(_RATES, ".4f"), note)
    table = search.table.assign(chosen=search.table["chosen"].map({True: "*", False: ""}))
    formats = dict.fromkeys(_RATES, ".4f") | dict.fromkeys(search.best, "g")
    note += " That figure is optimistic."
    idle = [] if table["failed"].any() else ["failed"]
    return Table("Tuning", table.drop(columns=idle), formats, note, index=False)


def _classification(estimates: list[ErrorEstimate]) -> list[Section]:
    apparent, honest = estimates[0].confusion, estimates[-1].confusion
    matrices = [apparent._matrix()]
    if len(estimates) > 1 and len(apparent.table) <= _MOST_CLASSES:
        matrices.append(honest._matrix("Held-out confusion matrix"))
    by_class = pd.DataFrame({e._estimate.name: e.confusion.by_class["error"] for e in estimates})
    return [
        *matrices,
        Table("Error by class", by_class, dict.fromkeys(by_class.columns, ".4f")),
        rates_table("Error rates", estimates, scores=False),
    ]
