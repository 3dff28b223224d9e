"""What every report says of its fit: the method as it was fitted, and the rows."""

from dataclasses import fields
from typing import Any

import numpy as np

from statdisc.core.errors import count, quote
from statdisc.core.method import Method, PriorRule
from statdisc.core.search import Cutoff, Selection, Tuning
from statdisc.model.external import External
from statdisc.model.model import Model
from statdisc.report.content import About, Facts


def about(model: Model[Any]) -> About:
    """The facts that head a report, and the sentence that goes with a table on its own."""
    overview, method = model.overview, method_in_words(model)
    rows = count(overview.counts.sum(), "observation")
    if overview.n_groups is not None:
        rows += f" in {count(overview.n_groups, 'group')}"
    if overview.n_dropped:
        rows += f", with {count(overview.n_dropped, 'incomplete row')} dropped"
    facts, cut = [("Method", method), ("Formula", overview.formula)], cutoff_facts(model)
    caption = f"{method} ({overview.formula})"
    if overview.source != "parameters":
        facts.append(("Learned from", rows))
        caption += f", on {rows}"
    return About(facts + cut, " ".join([f"{caption}.", *(f"{a}: {b}." for a, b in cut)]))


def title_of(model: Model[Any]) -> str:
    """The method's name, with any penalty that it used."""
    rule = model.predictor.rule
    return model.method.title if isinstance(rule, PriorRule) else model.method.title_for(rule)


def method_in_words(model: Model[Any]) -> str:
    """The title with the settings, any priors and costs, and what searches did."""
    predictor, parts = model.predictor, [title_of(model), *_settings(model.method)]
    if predictor.priors_given:
        equal, each = not np.ptp(predictor.priors), " : ".join(f"{p:.3g}" for p in predictor.priors)
        parts.append("equal priors" if equal else f"priors {each}")
    if predictor.decision.costs is not None:
        parts.append("given costs")
    for search in model.searches:
        if isinstance(search, Tuning):
            parts.append(f"{' and '.join(search.best)} tuned")
        elif isinstance(search, Selection):
            parts.append(
                f"{len(search.selected):,} of {count(model.overview.n_terms, 'term')} selected"
            )
    return ", ".join([*parts, "calibrated"] if predictor.calibration else parts)


def cutoff_facts(model: Model[Any]) -> Facts:
    """The cut-off and how it came about, if the fit has one."""
    for search in model.searches:
        if isinstance(search, Cutoff):
            positive, threshold, log_odds = search.cut
            label = quote(model.predictor.labels[positive])
            shown = f"{threshold:.4g}" if threshold < 0.999 else f"{threshold:.15g}"
            rule = f"P({label}) >= {shown}"
            rule = rule if log_odds is None else f"log odds of {label} >= {log_odds:.6g}"
            return [("Cut-off", f"{rule} ({search.description})")]
    return []


def _settings(method: Method) -> list[str]:
    """The keywords, but for those that are off by default and were left so."""
    if isinstance(method, External):
        own = " ".join(repr(method.estimator).split()).partition("(")[2][:-1]
        return [own] if own else []
    off = {each.name: each.default for each in fields(method) if not each.default}
    return [
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={quote(value)}"
        for name, value in method.settings().items()
        if name not in off or not np.array_equal(value, off[name])
    ]
