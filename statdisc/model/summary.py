"""What a fit prints: the short form, and the full summary."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.errors import RowsNeeded, count, warn
from statdisc.core.jobs import Workers
from statdisc.core.search import AFTER_SELECTION, Selection, Tuning
from statdisc.model import error_tables
from statdisc.model.about import about, cutoff_facts, title_of
from statdisc.model.confusion import Confusion, confusion_tables
from statdisc.model.model import Model
from statdisc.report.content import F_FORMATS, Content, Facts, Section, Table
from statdisc.resampling.estimates import NO_AUC, Estimate
from statdisc.resampling.resolve import is_apparent
from statdisc.resampling.runs import RefitsFailed

#: With more classes than this, only one confusion matrix is printed.
_MOST_CLASSES = 10
_RATES = ["error", "cost", "log_loss", "brier", "auc", "se", "partial_r2"]
_NO_RATE = "{} no error rate. Pass labelled cases, as in summary(test_data)."
_NO_EVIDENCE = (
    "With {} for {}, even shuffled classes can look well separated. So the apparent error, and "
    "any correlations or scores of the learning rows, are no evidence. Go by the held-out error "
    "and permutation_test()."
)
_EQUAL_PRIORS = (
    "This method's priors are equal by default, so the header's figures weigh all classes alike. "
    "priors='proportional' uses their shares."
)
_AUC_BELOW_HALF = (
    "An AUC below 0.5 comes from resampling a rule that tells little or nothing: each refit leans "
    "away from the cases that it did not see. The interval therefore reaches above 0.5."
)
_NO_P_TO_ENTER = "The rows of a group are not independent, so F only ranks the terms, and has no p."
_UNASKED = (
    "The apparent error flatters the rule. There is no held-out one, as an earlier step of a "
    "pipeline may have seen these rows. Cross-validate the whole pipeline or, if there is no such "
    "step, ask for summary('cv')."
)
_NONE_SAVED = (
    "No honest error was estimated before saving, and that needs the learning rows. The apparent "
    "error flatters the rule; error(test_data) gives an honest one."
)


def short(model: Model[Any], own_facts: Facts, cautions: Sequence[str]) -> Content:
    """The header block and the classes. Nothing is predicted, so it is instant."""
    overview, predictor, counts = model.overview, model.predictor, model.overview.counts
    counted = overview.source != "parameters"
    cases = f"{counts.sum():,.10g}" if counted else "not given"
    facts = [("Formula", overview.formula), *cutoff_facts(model), ("Observations", cases)]
    if overview.weighted_rows is not None:
        facts.append(("Weighted rows", f"{overview.weighted_rows:,}"))
    if overview.n_groups is not None:
        facts.append(("Groups", f"{overview.n_groups:,}"))
    dropped = "Incomplete rows dropped", f"{overview.n_dropped:,}"
    facts += [
        dropped if overview.source == "rows" else ("Made from", "moments"),
        ("Classes", f"{len(counts):,}"),
        ("Columns", f"{len(predictor.encoder.columns):,}"),
        *own_facts,
    ]
    for search in model.searches:
        if isinstance(search, Tuning):
            facts.append(("Tuned", ", ".join(f"{k}={v!r}" for k, v in search.best.items())))
        elif isinstance(search, Selection):
            among = count(overview.n_terms, "term")
            facts.append(("Selected", f"{' + '.join(search.selected) or 'none'} (of {among})"))
    if found := predictor.calibration:
        amounts = f"power {found.power:.3g} and doubt {found.doubt:.3g}"
        facts.append(("Calibrated", f"{amounts}, by {found.description}"))
    columns = {"n": counts, "share": counts / counts.sum(), "prior": predictor.priors}
    frame = pd.DataFrame(columns, predictor.labels.rename(predictor.encoder.response.name))
    frame = frame if counted else frame[["prior"]]
    classes = Table("Classes", frame, {"n": ",.10g", "share": ".4f", "prior": ".4f"})
    return Content(title_of(model), facts, [classes], cautions, about(model).caption)


def decision_note(model: Model[Any]) -> str:
    """What stands between the largest posterior and the decision; nothing if they are one."""
    decision = model.predictor.decision
    if model.predictor.calibration:
        return "That is before the calibration: equations() gives the whole rule."
    if decision.cut is None and decision.costs is None:
        return ""
    cause = "costs" if decision.cut is None else "cut-off"
    return f"The decision also depends on the {cause}: equations() gives the whole rule."


def priors_note(model: Model[Any]) -> str:
    """What a logit's coefficients must say if the priors are not the classes' shares."""
    counts = model.overview.counts
    if np.allclose(model.predictor.priors, counts / counts.sum()):
        return ""
    return "The coefficients hold under the sample's class shares; predictions use the priors."


def flatters(model: Model[Any]) -> bool:
    """Whether there were so many columns to choose from that any classes could be separated.

    Under shuffled classes, squared canonical correlations average the columns over the cases.
    """
    counts = model.overview.counts
    return model.assessor.saw_rows and 2 * _width(model) > float(counts.sum()) - len(counts)


def _width(model: Model[Any]) -> int:
    return max(model.overview.n_terms, len(model.predictor.encoder.columns))


def estimates_for(
    model: Model[Any], how: Any, workers: Workers
) -> tuple[list[Estimate], list[str]]:
    """The apparent error and the estimate that `how` names, or a note on why there is none."""
    assessor = model.assessor
    if isinstance(how, str) and how == "auto":
        if assessor.prepared:
            return [assessor.apparent], [_UNASKED]
        how = "cv"
    if not assessor.saw_rows:
        unasked = how is None or (isinstance(how, str) and how == "cv")
        note = _NO_RATE.format("Moments alone give" if assessor.of_moments else "The file has")
        return ([], [note]) if unasked else ([assessor.error(how, workers)], [])
    if how is None or is_apparent(how):
        note = "The apparent error flatters the rule; error() gives an honest one."
        return [assessor.error("apparent", workers)], [note]
    try:
        held = assessor.error(how, workers)  # on a source, its last pass gives the apparent one too
        return [assessor.error("apparent", workers), held], []
    except RefitsFailed as reason:
        warn(note := f"There is no honest error. {reason}")
        return [assessor.apparent], [note]
    except RowsNeeded:
        if not model.loaded or not (isinstance(how, str) and how == "cv"):
            raise
        return assessor.usual(workers)[0], [] if assessor.resampled else [_NONE_SAVED]


def full(
    model: Model[Any],
    head: Content,
    own: Sequence[Section],
    estimates: list[Estimate],
    notes: list[str],
) -> Content:
    """The whole report: the short form `head`, the family's `own` tables, and the errors."""
    if model.streamed:
        _ = model.held_out  # so that saving has nothing left to read
    notes = [*notes, *error_tables.notes_of(estimates)]
    priors, counts = model.predictor.priors, model.overview.counts
    if model.method.equal_by_default(priors) and np.ptp(counts) > 0:
        notes.append(_EQUAL_PRIORS)
    if len(counts) == 2 and len(estimates) > 1:  # the header has their AUC
        if not estimates[1].mixed:
            notes.append(NO_AUC)
        elif estimates[1].bias("auc") > 0.01:
            notes.append(_AUC_BELOW_HALF)
    if flatters(model):
        sizes = count(_width(model), "column"), count(counts.sum(), "case")
        notes.append(_NO_EVIDENCE.format(*sizes))
    if model.chose_terms and not any(AFTER_SELECTION in section.note for section in own):
        notes.append(AFTER_SELECTION)
    searched = (search for search in model.searches if isinstance(search, Tuning | Selection))
    searches = [_search(search, model.overview.n_groups) for search in searched]
    sections, facts = [*head.sections, *_costs(model), *searches, *own], list(head.facts)
    if estimates:
        sections += _classification(model, estimates)
        facts[:0] = error_tables.headline(estimates, model.assessor.scale, model.predictor.labels)
    return replace(head, facts=facts, sections=sections, notes=[*head.notes, *notes])


def _costs(model: Model[Any]) -> list[Table]:
    costs, labels = model.predictor.decision.costs, model.predictor.labels
    if costs is None:
        return []
    frame, formats = pd.DataFrame(costs, labels.rename("truth"), labels), dict.fromkeys(labels, "g")
    return [Table("Costs", frame, formats, "Truth in rows, decision in columns.")]


def _search(search: Tuning | Selection, groups: int | None) -> Table:
    note = search.description[0].upper() + search.description[1:] + "."
    if isinstance(search, Selection):
        steps = search.steps
        steps = steps.drop(columns="terms") if "F" in steps else steps  # to fit the page
        if "F" in steps and groups is not None:
            steps, note = steps.drop(columns="p"), f"{note} {_NO_P_TO_ENTER}"
        return Table("Selection", steps, F_FORMATS | dict.fromkeys(_RATES, ".4f"), note)
    table = search.table.assign(chosen=search.table["chosen"].map({True: "*", False: ""}))
    formats = dict.fromkeys(_RATES, ".4f") | dict.fromkeys(search.best, "g")
    note += " That figure is optimistic."
    idle = [] if table["failed"].any() else ["failed"]
    return Table("Tuning", table.drop(columns=idle), formats, note, index=False)


def _classification(model: Model[Any], estimates: list[Estimate]) -> list[Table]:
    labels, scale = model.predictor.labels, model.assessor.scale
    each = [(Confusion(e, labels, scale, model.ordered, about(model)), e.name) for e in estimates]
    matrices = confusion_tables(*each[0])[:1]
    if len(estimates) > 1 and len(labels) <= _MOST_CLASSES:
        matrices += confusion_tables(*each[-1], "Held-out confusion matrix")[:1]
    by_class = pd.DataFrame({name: confusion.by_class["error"] for confusion, name in each})
    rows = [error_tables.figures_of(estimate, scores=False) for estimate in estimates]
    rates = pd.DataFrame(rows, error_tables.names_of(estimates))
    return [
        *matrices,
        Table("Error by class", by_class, dict.fromkeys(by_class.columns, ".4f")),
        *error_tables.error_sections("Error rates", rates, estimates, scale, labels),
    ]
