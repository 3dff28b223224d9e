"""What a fit prints: the short form, and the full summary."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statdisc.assess.estimates import NO_AUC, Estimate
from statdisc.assess.how import is_apparent
from statdisc.assess.plan import TRUE_ERROR
from statdisc.assess.runs import RefitsFailed
from statdisc.base.errors import RowsNeeded, count, warn
from statdisc.base.jobs import Workers
from statdisc.origin.origin import Origin
from statdisc.origin.overview import Overview
from statdisc.origin.saved import Saved
from statdisc.pipeline.records import AFTER_SELECTION, Selection, Tuning
from statdisc.report.content import F_FORMATS, Content, Facts, Section, Table
from statdisc.results import error_tables
from statdisc.results.about import (
    about,
    calibration_in_words,
    cohort_facts,
    cutoff_facts,
    steps_in_words,
    title_of,
)
from statdisc.results.all_terms import all_terms_facts, judge_all_terms
from statdisc.results.confusion import Confusion, confusion_tables

#: With more classes than this, only one confusion matrix is printed.
_MOST_CLASSES = 10
#: The lines that a printed fit has for its tables, those around each, and its fewest rows.
_SCREEN, _AROUND_A_TABLE, _FEWEST_ROWS = 54, 6, 8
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
_UNASKED = (
    "The apparent error flatters the rule. There is no held-out one, as an earlier step of a "
    "pipeline may have seen these rows. Cross-validate the whole pipeline or, if there is no such "
    "step, ask for summary('cv')."
)
#: A summary points to imputation if dropping loses more than this share of the rows.
_MANY_LOST = 0.1
_DROPPED = (
    "{:.0%} of the rows were dropped, and new rows with such gaps get no answer. missing='impute' "
    "learns from every row that has a class, and answers every new one."
)
_FILLED = (
    "The rule fills a row's gaps from its other variables, and never from its class. Its error "
    "counts such rows too."
)
_NONE_SAVED = (
    "No honest error was estimated before saving, and that needs the learning rows. The apparent "
    "error flatters the rule; error(test_data) gives an honest one."
)


def short(origin: Origin[Any], own_facts: Facts, cautions: Sequence[str]) -> Content:
    """The header block and the classes. Nothing is predicted, so it is instant."""
    overview, pipeline, counts = origin.overview, origin.pipeline, origin.overview.counts
    counted = overview.source != "parameters"
    cases = f"{counts.sum():,.10g}" if counted else "not given"
    facts = [("Formula", overview.formula), *cutoff_facts(origin), ("Observations", cases)]
    if overview.weighted_rows is not None:
        facts.append(("Weighted rows", f"{overview.weighted_rows:,}"))
    if overview.n_groups is not None:
        facts.append(("Groups", f"{overview.n_groups:,}"))
    dropped = "Incomplete rows dropped", f"{overview.n_dropped:,}"
    facts += [
        dropped if overview.source == "rows" else ("Made from", "moments"),
        *([("Rows with filled gaps", f"{overview.n_filled:,}")] if overview.n_filled else []),
        ("Classes", f"{len(counts):,}"),
        ("Columns", f"{len(pipeline.columns):,}"),
        *own_facts,
    ]
    if steps := steps_in_words(pipeline):
        facts.append(("Prepared by", steps))
    for search in pipeline.records:
        if isinstance(search, Tuning):
            facts.append(("Tuned", ", ".join(f"{k}={v!r}" for k, v in search.best.items())))
        elif isinstance(search, Selection):
            among = count(overview.n_terms, "term")
            facts.append(("Selected", f"{' + '.join(search.selected) or 'none'} (of {among})"))
    if found := pipeline.calibration:
        facts.append(("Calibrated", calibration_in_words(found)))
    facts += cohort_facts(pipeline)
    columns = {"n": counts, "share": counts / counts.sum(), "prior": pipeline.priors}
    frame = pd.DataFrame(columns, pipeline.labels.rename(pipeline.encoder.response.name))
    frame = frame if counted else frame[["prior"]]
    formats, same = {"n": ",.10g", "share": ".4f", "prior": ".4f"}, not pipeline.priors_given
    classes = Table("Classes", frame, formats, repeats=["share"] if same and counted else [])
    _, caption, names = about(origin)
    return Content(title_of(origin), facts, [classes], cautions, caption, names)


def printed(head: Content, own: Sequence[Section]) -> Content:
    """The `short` form with the tables that show the rule, cut to about a screen."""
    sections = [*head.sections, *own]
    most = max(_SCREEN // len(sections) - _AROUND_A_TABLE, _FEWEST_ROWS)
    sections = [
        replace(each, most=most, where=each.where or f"summary().tables[{each.title!r}]")
        if isinstance(each, Table)
        else each
        for each in sections
    ]
    return replace(head, sections=sections).each_once()


def decision_note(origin: Origin[Any]) -> str:
    """A note for a rule that does not simply decide on its largest posterior; else empty."""
    decision = origin.pipeline.decision
    if origin.pipeline.calibration:
        return "That is before the calibration: equations() gives the whole rule."
    if decision.cut is None and decision.costs is None:
        return ""
    cause = "costs" if decision.cut is None else "cut-off"
    return f"The decision also depends on the {cause}: equations() gives the whole rule."


def priors_note(origin: Origin[Any]) -> str:
    """A note for a logit's coefficients, if the priors are not the classes' shares."""
    counts = origin.overview.counts
    if np.allclose(origin.pipeline.priors, counts / counts.sum()):
        return ""
    return "The coefficients hold under the sample's class shares; predictions use the priors."


def flatters(origin: Origin[Any]) -> bool:
    """Whether there were so many columns to choose from that any classes could be separated.

    Under shuffled classes, squared canonical correlations average the columns over the cases.
    """
    counts = origin.overview.counts
    return origin.has_apparent and 2 * _width(origin) > float(counts.sum()) - len(counts)


def _width(origin: Origin[Any]) -> int:
    return max(origin.overview.n_terms, len(origin.pipeline.columns))


def estimates_for(
    origin: Origin[Any], how: Any, workers: Workers
) -> tuple[list[Estimate], list[str]]:
    """The apparent error and the estimate that `how` names, or a note on why there is none."""
    if isinstance(how, str) and how == "auto":
        if origin.in_sklearn:
            return [origin.apparent], [_UNASKED]
        how = "cv"
    if not origin.has_apparent:
        unasked = how is None or (isinstance(how, str) and how == "cv")
        note = _NO_RATE.format(
            "The file has" if origin.overview.source == "rows" else "Moments alone give"
        )
        return ([], [note]) if unasked else ([origin.error(how, workers)], [])
    if how is None or is_apparent(how):
        note = "The apparent error flatters the rule; error() gives an honest one."
        return [origin.error("apparent", workers)], [note]
    try:
        held = origin.error(how, workers)  # on a source, its last pass gives the apparent one too
        notes = judge_all_terms(origin, held, how, workers)
        return [origin.error("apparent", workers), held], notes
    except RefitsFailed as reason:
        warn(note := f"There is no honest error. {reason}")
        return [origin.apparent], [note]
    except RowsNeeded:
        if not isinstance(origin, Saved) or not (isinstance(how, str) and how == "cv"):
            raise
        return origin.usual(workers)[0], [] if origin.estimates else [_NONE_SAVED]


def full(
    origin: Origin[Any],
    head: Content,
    own: Sequence[Section],
    estimates: list[Estimate],
    notes: list[str],
) -> Content:
    """The whole report: the short form `head`, the family's `own` tables, and the errors."""
    origin.after_summary()
    notes = [*notes, *error_tables.notes_of(estimates)]
    priors, counts = origin.pipeline.priors, origin.overview.counts
    if origin.pipeline.method.equal_by_default(priors) and np.ptp(counts) > 0:
        notes.append(_EQUAL_PRIORS)
    if len(counts) == 2 and len(estimates) > 1:  # the header has their AUC
        if not estimates[1].mixed:
            notes.append(NO_AUC)
        elif estimates[1].bias("auc") > 0.01:
            notes.append(_AUC_BELOW_HALF)
    if flatters(origin):
        sizes = count(_width(origin), "column"), count(counts.sum(), "case")
        notes.append(_NO_EVIDENCE.format(*sizes))
    if origin.pipeline.chose_terms and not any(AFTER_SELECTION in section.note for section in own):
        notes.append(AFTER_SELECTION)
    searched = (each for each in origin.pipeline.records if isinstance(each, Tuning | Selection))
    searches = [_search(search, origin.overview) for search in searched]
    sections = [*head.sections, *_gaps(origin.overview), *_costs(origin), *searches, *own]
    facts = list(head.facts)
    if estimates:
        sections += _classification(origin, estimates)
        facts[:0] = error_tables.headline(estimates, origin.pipeline.labels)
    for held in [each for each in estimates if not each.apparent][:1]:
        facts[1:1], worse = all_terms_facts(origin, held)
        if held.target != TRUE_ERROR:  # the table that says so may be hidden
            notes.insert(0, f"The interval of the held-out error is for {held.target}.")
        notes += worse
    return replace(head, facts=facts, sections=sections, notes=[*head.notes, *notes])


def _gaps(overview: Overview) -> list[Table]:
    """What was missing, if it was filled or lost many rows."""
    rows = overview.weighted_rows or overview.counts.sum()
    rows += 0 if overview.n_filled else overview.n_dropped
    lost = min(overview.n_dropped, sum(gap.rows for gap in overview.gaps))
    if not overview.n_filled and not lost > _MANY_LOST * rows:
        return []
    frame = (
        pd.DataFrame(overview.gaps).set_index("variable").assign(share=lambda d: d["rows"] / rows)
    )
    frame = frame.sort_values("rows", ascending=False, kind="stable")
    note = _FILLED if overview.n_filled else _DROPPED.format(overview.n_dropped / rows)
    return [Table("Missing values", frame, {"rows": ",d", "share": ".4f"}, note, most=20)]


def _costs(origin: Origin[Any]) -> list[Table]:
    costs, labels = origin.pipeline.costs, origin.pipeline.labels
    if costs is None:
        return []
    frame, formats = pd.DataFrame(costs, labels.rename("truth"), labels), dict.fromkeys(labels, "g")
    return [Table("Costs", frame, formats, "Truth in rows, decision in columns.")]


def why_no_p_to_enter(overview: Overview) -> str:
    """Why the F of a selection's steps has no p; empty if it has one."""
    why = "Some values were filled" if overview.n_filled else ""
    why = why if overview.n_groups is None else "The rows of a group are not independent"
    return why and f"{why}, so F only ranks the terms, and has no p."


def _search(search: Tuning | Selection, overview: Overview) -> Table:
    note = search.description[0].upper() + search.description[1:] + "."
    if isinstance(search, Selection):
        steps = search.steps
        steps = steps.drop(columns="terms") if "F" in steps else steps  # to fit the page
        if "F" in steps and (why := why_no_p_to_enter(overview)):
            steps, note = steps.drop(columns="p"), f"{note} {why}"
        return Table("Selection", steps, F_FORMATS | dict.fromkeys(_RATES, ".4f"), note)
    table = search.table.assign(chosen=search.table["chosen"].map({True: "*", False: ""}))
    formats = dict.fromkeys(_RATES, ".4f") | dict.fromkeys(search.best, "g")
    note += " That figure is optimistic."
    idle = [] if table["failed"].any() else ["failed"]
    return Table(
        "Tuning",
        table.drop(columns=idle),
        formats,
        note,
        index=False,
        own=dict.fromkeys(search.best, "term"),
    )


def _classification(origin: Origin[Any], estimates: list[Estimate]) -> list[Table]:
    labels = origin.pipeline.labels
    each = [(Confusion(origin, estimate), estimate.name) for estimate in estimates]
    matrices = confusion_tables(*each[0])[:1]
    if len(estimates) > 1 and len(labels) <= _MOST_CLASSES:
        matrices += confusion_tables(*each[-1], "Held-out confusion matrix")[:1]
    by_class = pd.DataFrame({name: confusion.by_class["error"] for confusion, name in each})
    rows = [error_tables.figures_of(estimate, scores=False) for estimate in estimates]
    rates = pd.DataFrame(rows, error_tables.names_of(estimates))
    errors = error_tables.error_sections("Error rates", rates, estimates, labels)
    if len(estimates) <= 2 and not any(estimate.failed for estimate in estimates):
        stated = estimates[0].priors_costs.stated
        errors = [  # the header has these figures
            replace(each, repeats=stated if stated and each is errors[-1] else [*each.frame])
            for each in errors
        ]
    in_matrices = (
        [*by_class] if len(matrices) == len(estimates) and len(labels) <= _MOST_CLASSES else []
    )
    formats = dict.fromkeys(by_class.columns, ".4f")
    return [*matrices, Table("Error by class", by_class, formats, repeats=in_matrices), *errors]
