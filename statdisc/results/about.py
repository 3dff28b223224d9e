"""What every report says of its fit: the method as it was fitted, and the rows."""

from collections.abc import Collection, Hashable
from dataclasses import fields
from typing import Any

import numpy as np

from statdisc.base.errors import count, quote
from statdisc.calls.external import External
from statdisc.formula.encoder import Encoder
from statdisc.learn.method import Method, PriorRule
from statdisc.origin.origin import Origin
from statdisc.pipeline.calibration import Calibration
from statdisc.pipeline.pipeline import Pipeline
from statdisc.pipeline.records import Cutoff, Preparation, Selection, Tuning
from statdisc.report.content import About, Facts, Table
from statdisc.report.frame import ReportFrame, View
from statdisc.report.names import Made, Names


def about(origin: Origin[Any]) -> About:
    """The facts that head a report, and the sentence that goes with a table on its own."""
    overview, method = origin.overview, method_in_words(origin)
    rows = count(overview.counts.sum(), "observation")
    if overview.n_groups is not None:
        rows += f" in {count(overview.n_groups, 'group')}"
    if overview.n_dropped:
        rows += f", with {count(overview.n_dropped, 'incomplete row')} dropped"
    if overview.n_filled:
        rows += f", with gaps imputed in {count(overview.n_filled, 'row')}"
    facts = [("Method", method), ("Formula", overview.formula)]
    cut = cohort_facts(origin.pipeline) + cutoff_facts(origin)
    caption = f"{method} ({overview.formula})"
    if overview.source != "parameters":
        facts.append(("Learned from", rows))
        caption += f", on {rows}"
    caption = " ".join([f"{caption}.", *(f"{a}: {b}." for a, b in cut)])
    return About(facts + cut, caption, variables_of(origin.pipeline.encoder))


def variables_of(encoder: Encoder) -> Names:
    """The variables that the fit's reports may name."""
    others = encoder.plain.variables.values()
    made = {each.name: Made(each.expression.inputs, each.levels or ()) for each in others}
    return Names(encoder.response.name, encoder.classes, encoder.plain.names, made)


def reported(origin: Origin[Any], table: Table, *views: View) -> ReportFrame:
    """A table of the fit, as a `ReportFrame`."""
    return ReportFrame.of(about(origin), table, *views)


def free_name(name: str, taken: Collection[Hashable]) -> str:
    """A variable's name as that of a column, with underscores after it if it is `taken`."""
    return free_name(f"{name}_", taken) if name in taken else name


def title_of(origin: Origin[Any]) -> str:
    """The method's name, with any penalty that it used."""
    method, rule = origin.pipeline.method, origin.pipeline.rule
    return method.title if isinstance(rule, PriorRule) else method.title_for(rule)


def method_in_words(origin: Origin[Any]) -> str:
    """The title with the settings, any priors and costs, and what searches did."""
    pipeline, parts = origin.pipeline, [title_of(origin), *_settings(origin.pipeline.method)]
    if steps := steps_in_words(pipeline):
        parts.append(f"after {steps}")
    if pipeline.priors_given:
        equal, each = not np.ptp(pipeline.priors), " : ".join(f"{p:.3g}" for p in pipeline.priors)
        parts.append("equal priors" if equal else f"priors {each}")
    if pipeline.costs is not None:
        parts.append("given costs")
    for search in pipeline.records:
        if isinstance(search, Tuning):
            parts.append(f"{' and '.join(search.best)} tuned")
        elif isinstance(search, Selection):
            parts.append(
                f"{len(search.selected):,} of {count(origin.overview.n_terms, 'term')} selected"
            )
    return ", ".join([*parts, "calibrated"] if pipeline.calibration else parts)


def steps_in_words(pipeline: Pipeline[Any]) -> str:
    """The steps of ``prepare=`` with their settings, in order."""
    steps = (each.description for each in pipeline.records if isinstance(each, Preparation))
    return " and ".join(steps)


def cutoff_facts(origin: Origin[Any]) -> Facts:
    """The cut-off and how it came about, if the fit has one."""
    if (cutoff := origin.pipeline.found(Cutoff)) is None:
        return []
    positive, threshold, log_odds = cutoff.cut
    label = quote(origin.pipeline.labels[positive])
    shown = f"{threshold:.4g}" if threshold < 0.999 else f"{threshold:.15g}"
    rule = f"P({label}) >= {shown}"
    rule = rule if log_odds is None else f"log odds of {label} >= {log_odds:.6g}"
    marker = f", that is {cutoff.marker.in_words}" if cutoff.marker else ""
    return [("Cut-off", f"{rule} ({cutoff.description}){marker}")]


def cohort_facts(pipeline: Pipeline[Any]) -> Facts:
    """The cohort on which the rule was updated, and any other that its calibration came from."""
    facts = []
    for name, cohort in zip(["Updated on", "Calibrated on"], pipeline.cohorts, strict=False):
        by_class = zip(cohort.counts, pipeline.labels, strict=True)
        each = ", ".join(f"{n:,.10g} {quote(label)}" for n, label in by_class)
        classes = f" ({each})" if len(cohort.counts) <= 5 else ""
        facts.append((name, f"a new cohort of {count(cohort.counts.sum(), 'case')}{classes}"))
    return facts


def calibration_in_words(found: Calibration) -> str:
    """The amounts of a calibration. Two classes without doubt have a line in the log odds."""
    amounts = f"power {found.power:.3g} and doubt {found.doubt:.3g}"
    if len(found.priors) == 2 and not found.doubt:
        levels = found.offsets + (1 - found.power) * np.log(found.priors) - np.log(found.shares)
        amounts = f"log odds times {found.power:.4g}, plus {levels[1] - levels[0]:.4g}"
    return f"{amounts}, by {found.description}"


def _settings(method: Method) -> list[str]:
    """The keywords as text, without those that were left at a default of None, False or 0."""
    if isinstance(method, External):
        own = " ".join(repr(method.estimator).split()).partition("(")[2][:-1]
        return [own] if own else []
    off = {each.name: each.default for each in fields(method) if not each.default}
    return [
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={quote(value)}"
        for name, value in method.settings().items()
        if name not in off or not np.array_equal(value, off[name])
    ]
