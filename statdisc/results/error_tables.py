"""Error estimates as tables. With costs or priors, the figure that respects them comes first."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from statdisc.assess.estimates import AT_SHARES, Estimate
from statdisc.assess.priors_costs import RISKS
from statdisc.base.errors import quote
from statdisc.report.content import Facts, Table

TITLES = {
    "rate": "Error rate",
    "weighted_rate": "Error under the priors",
    "cost": "Expected cost",
    "auc": "AUC",
    "log_loss": "Log loss",
    "brier": "Brier score",
}


def figures_of(estimate: Estimate, *, scores: bool = True) -> dict[str, float]:
    """An estimate as a row of a table. `scores` adds the AUC, Brier score and log loss."""
    lower, upper = estimate.interval(0.05)
    row = {"rate": estimate.figure("rate"), "se": estimate.se, "lower": lower, "upper": upper}
    names = [*RISKS[1:], *(["auc", "brier", "log_loss"] if scores else [])]
    return row | {name: estimate.figure(name) for name in names} | {"failed": estimate.failed}


def bounded(estimates: Sequence[Estimate], of: str, index: pd.Index) -> pd.DataFrame:
    """One figure of each estimate, with its 95% bounds."""
    rows = [estimate.bounded(of) for estimate in estimates]
    return pd.DataFrame(rows, index, [of, "lower", "upper"])


def constant_rules(estimate: Estimate, labels: pd.Index) -> pd.DataFrame:
    """For each kind of loss, the best single ``decision`` for all cases, and its ``value``."""
    codes, values = zip(
        *(estimate.priors_costs.best_constant(of, estimate.shares) for of in RISKS), strict=True
    )
    return pd.DataFrame({"decision": labels[list(codes)], "value": values}, pd.Index(RISKS))


def constant_in_words(estimate: Estimate, of: str, labels: pd.Index) -> str:
    """The best constant rule's figure and decision."""
    code, value = estimate.priors_costs.best_constant(of, estimate.shares)
    return f"{write_figure(value)} (always {quote(labels[code])})"


def headline(estimates: Sequence[Estimate], labels: pd.Index) -> Facts:
    """The first lines of a summary: the held-out figures, the apparent one, and the baseline."""
    apparent = [estimate for estimate in estimates if estimate.apparent]
    held = [estimate for estimate in estimates if not estimate.apparent][:1]
    first, *others = estimates[0].priors_costs.stated or ["rate"]

    def with_interval(of: str) -> Facts:
        title = "Held-out error" if of == "rate" else TITLES[of]
        figures = [(e, map(write_figure, e.bounded(of))) for e in held]
        return [(title, "{} (95%: {} to {}), by {}".format(*each, e.name)) for e, each in figures]

    facts, name = with_interval(first), "Apparent cost" if first == "cost" else "Apparent error"
    facts += [(name, write_figure(estimate.figure(first))) for estimate in apparent]
    facts.append(("Best constant rule", constant_in_words([*held, *apparent][0], first, labels)))
    if len(labels) == 2 and held and not np.isnan(held[0].figure("auc")):
        others.append("auc")
    return facts + [fact for of in others for fact in with_interval(of)]


def figure_table(
    estimates: Sequence[Estimate], of: str, labels: pd.Index, index: pd.Index | None = None
) -> Table:
    """One figure with its intervals, ready to print."""
    frame = bounded(estimates, of, names_of(estimates) if index is None else index)
    note = bounds_note(estimates) + _constant_note(estimates, of, labels)
    if of == "auc":
        note = " ".join([note, *dict.fromkeys(e.effective_size(of).note for e in estimates)])
    spec = ".4f" if frame.max(axis=None) < 1000 or of != "cost" else ",.1f"
    return Table(TITLES[of], frame, dict.fromkeys(frame.columns, spec), " ".join(note.split()))


def rates_table(
    title: str, frame: pd.DataFrame, estimates: Sequence[Estimate], labels: pd.Index
) -> Table:
    """A frame of `figures_of`, without its redundant columns, with its intervals explained."""
    priors_costs = estimates[0].priors_costs
    idle = {name: name not in priors_costs.stated for name in RISKS[1:]}
    idle["failed"] = not any(e.failed for e in estimates)
    frame = frame.drop(columns=[name for name in idle if idle[name]])
    by_target: dict[str, dict[str, None]] = {}
    for estimate in (each for each in estimates if not each.apparent):
        by_target.setdefault(rate_target(estimate), {})[estimate.name] = None
    targets = [f"{'; '.join(names)}: for {target}." for target, names in by_target.items()]
    if len(targets) > 1:
        targets.insert(0, "The bounds are for different quantities.")
    note = " ".join([bounds_note(estimates), *targets]) + _constant_note(estimates, "rate", labels)
    if "brier" in frame:
        note += " The Brier score is summed over the classes, from 0 to 2."
        if priors_costs.given and AT_SHARES not in notes_of(estimates):
            note += " It and the log loss are under the priors."
    if "se" in frame:
        frame = frame.assign(se=frame["se"].where(frame["lower"].notna()))
    formats = {name: ".4f" for name in frame.columns if name not in ("failed", "cost")}
    return Table(title, frame, formats, note)


def error_sections(
    title: str, frame: pd.DataFrame, estimates: Sequence[Estimate], labels: pd.Index
) -> list[Table]:
    """A table for each figure that the priors and costs call for, and then the `rates_table`."""
    leading = [figure_table(estimates, of, labels) for of in estimates[0].priors_costs.stated]
    return [*leading, rates_table(title, frame, estimates, labels)]


def rate_target(estimate: Estimate) -> str:
    """What the plain rate's interval is for. Under other priors, that is not the true error."""
    shares, priors_costs = estimate.shares.sum(axis=1), estimate.priors_costs
    if estimate.apparent or not priors_costs.given or np.allclose(shares, priors_costs.priors):
        return estimate.target
    return f"{estimate.target.replace('true ', '')} at the sample's class shares, not the priors"


def notes_of(estimates: Iterable[Estimate]) -> list[str]:
    """The estimates' cautions and notes, each once."""
    return list(dict.fromkeys(note for e in estimates for note in (*e.cautions, *e.notes)))


def names_of(estimates: Sequence[Estimate]) -> pd.Index:
    """The estimates' names, numbered where one recurs."""
    names = [estimate.name for estimate in estimates]
    counts = [names[: place + 1].count(name) for place, name in enumerate(names)]
    numbered = [f"{name} ({n})" if n > 1 else name for name, n in zip(names, counts, strict=True)]
    return pd.Index(numbered, name="estimate")


def write_figure(value: float) -> str:
    """A rate or a cost, as the tables have it."""
    return f"{value:.4f}" if value < 1000 else f"{value:,.1f}"


def bounds_note(estimates: Sequence[Estimate]) -> str:
    """What the bounds are. An apparent figure says nothing of the true one, and so has none."""
    bounded, unbounded = "Lower and upper are 95% bounds.", "Apparent figures have no bounds."
    return " ".join(sorted({unbounded if each.apparent else bounded for each in estimates})[::-1])


def _constant_note(estimates: Sequence[Estimate], of: str, labels: pd.Index) -> str:
    """The constant rule on the first estimate's cases, and on any test data."""
    if of == "auc":
        return " A constant rule has 0.5."
    first, *others = estimates
    words = [
        constant_in_words(e, of, labels) for e in (first, *(e for e in others if not e.refits))
    ]
    return f" Best constant rule: {'; on test data, '.join(dict.fromkeys(words))}."
