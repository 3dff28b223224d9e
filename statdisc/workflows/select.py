"""Choosing terms by the l^p measure, as a method, so that resampling repeats the choice."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from statdisc.core import limits
from statdisc.core.checks import check_choice, check_integer, check_number
from statdisc.core.errors import StatdiscError, count
from statdisc.core.parallel import with_progress
from statdisc.core.sample import Sample
from statdisc.core.search import Choice, Search, Selection
from statdisc.measures.binning import Bins, check_bins, describe_bins
from statdisc.measures.features import discretize, numeric_names
from statdisc.measures.information import information, ranking
from statdisc.measures.norm import check_order
from statdisc.measures.patterns import Patterns, census
from statdisc.measures.searches import SEARCHES, Goal, Step


@dataclass(frozen=True)
class MeasureSearch(Search):
    """The settings of `statdisc.select`."""

    p: float = 1
    search: str = "forward"
    size: int | None = None
    threshold: float = 0.0
    bins: Bins = "mdl"

    def __post_init__(self) -> None:
        check_order(self.p)
        check_choice("search", self.search, SEARCHES)
        if self.size is not None:
            check_integer("size", self.size)
        check_number("threshold", self.threshold, 0, 1)

    def choose(self, sample: Sample) -> Choice:
        terms = list(sample.terms)
        size = len(terms) if self.size is None else min(self.size, len(terms))
        if self.search == "exhaustive":
            _check_subsets(len(terms), size)
        check_bins(self.bins, numeric_names(sample))
        names, features, _, uncut = discretize(sample, self.bins)
        order = ranking(information(features, sample)[1], names)
        ranked = [features[j] for j in order]
        goal = Goal(
            Patterns.of(sample), ranked, self.p, size, self.threshold, self.n_jobs, self.progress
        )

        held = range(len(terms) if self.search in ("backward", "consistency") else 0)
        first = Step("start", [], held, goal.measure(held))
        by_step = False if self.search == "exhaustive" else self.progress  # it has its own bar
        steps = [first, *with_progress(SEARCHES[self.search](goal), None, "select", by_step)]
        chosen = [order[j] for j in steps[-1].held]
        if self.search != "forward":
            chosen.sort()

        cautions = census(sample, [features[j] for j in chosen]).cautions()
        if not chosen:
            cautions = [_nothing_chosen(len(uncut))]
        binning = describe_bins(self.bins)
        record = Selection(
            f"{self.search} search by the l^{self.p:g} measure, binning: {binning}",
            pd.DataFrame(
                list(_rows(steps, [names[j] for j in order])),
                columns=["action", "term", "terms", "measure"],
            ).rename_axis("step"),
            [names[j] for j in chosen],
            "measure",
        )
        return Choice(self.method, sample.columns_of([terms[j] for j in chosen]), record, cautions)


def _check_subsets(terms: int, size: int) -> None:
    subsets = 0
    for k in range(1, size + 1):
        subsets += math.comb(terms, k)
        if subsets > limits.EXHAUSTIVE_SUBSETS:
            raise StatdiscError(
                f"An exhaustive search among {count(terms, 'term')} would pass the limit of "
                f"{limits.EXHAUSTIVE_SUBSETS:,} subsets. Pass size={k - 1} or less, or "
                "search='consistency'."
            )


def _nothing_chosen(uncut: int) -> str:
    cure = (
        f" Binning left {count(uncut, 'term')} with one bin, and such terms may still matter in "
        "an interaction: pass bins=4, or C(x) for a factor."
    )
    message = "No term lowers the measure enough to be selected, so the rule knows only the priors."
    return message + (cure if uncut else "")


def _rows(steps: Sequence[Step], names: Sequence[str]) -> Iterator[tuple[str, str, int, float]]:
    for action, moved, held, measure in steps:
        shown = [names[j] for j in moved]
        if action == "drop" and len(shown) > 3:
            shown = [f"{shown[0]} and {len(shown) - 1:,} more"]
        yield action, " + ".join(shown), len(held), measure
