"""After a selection, the held-out figure of the same method on all the terms."""

from dataclasses import replace
from typing import Any

import numpy as np

from statdisc.assess.estimates import Estimate
from statdisc.base.errors import StatdiscError, count, silently
from statdisc.base.jobs import Workers
from statdisc.origin.origin import Learned, Origin
from statdisc.pipeline.records import Selection
from statdisc.pipeline.wrappers import on_all_terms
from statdisc.report.content import Facts
from statdisc.results.error_tables import write_figure

_NONE = "The rule on all terms has no error to set beside this one. "
#: A logit with more is not fitted unasked, as separated classes would make it take minutes.
_MOST_COEFFICIENTS = 200
_SLOW = "Its {:,} coefficients would take too long. Fit it yourself, and use sd.compare."
_WORSE = (
    "All terms do better than the selection, at {} against {}. sd.compare on the two fits tests "
    "that difference."
)


def judge_all_terms(origin: Origin[Any], held: Estimate, how: Any, workers: Workers) -> list[str]:
    """Add the figure to the findings of the `held` estimate, or say why there is none."""
    known = held.findings.all_terms is not None
    if known or not origin.pipeline.found(Selection) or not isinstance(origin, Learned):
        return []
    sample = origin.design.sample
    if origin.pipeline.method.coding == "regression":
        coefficients = len(sample.columns) * (len(sample.classes) - 1)
        if coefficients > min(_MOST_COEFFICIENTS, sample.n_rows):
            return [_NONE + _SLOW.format(coefficients)]
    try:
        with silently():
            call = replace(origin.call, method=on_all_terms(origin.call.method))
            whole = type(origin).of(*call.on(origin.design)).error(how, workers)
    except StatdiscError as error:
        return [_NONE + str(error)]
    if whole.failed or not np.isclose(whole.cases, held.cases):
        return [_NONE + (whole.why or "It answers other test rows.")]
    held.findings.all_terms = whole.bounded(held.priors_costs.leading)
    return []


def all_terms_facts(origin: Origin[Any], held: Estimate) -> tuple[Facts, list[str]]:
    """The header's line for all terms, and a note if the selection lies beyond its bounds."""
    if (found := held.findings.all_terms) is None:
        return [], []
    figure, lower, upper = map(write_figure, found)
    own = held.figure(held.priors_costs.leading)
    name = f"With all {count(origin.overview.n_terms, 'term')}"
    notes = [_WORSE.format(figure, write_figure(own))] if own > found[2] else []
    return [(name, f"{figure} (95%: {lower} to {upper}), without the selection")], notes
