"""Choosing terms by the l^p measure, as a method, so that resampling repeats the choice."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from statdisc.base import limits
from statdisc.base.checks import check_choice, check_integer, check_number, with_short_help
from statdisc.base.errors import StatdiscError, count
from statdisc.base.jobs import with_progress
from statdisc.base.types import Costs, Data, Groups, Missing, Priors, Subset, Weights
from statdisc.calls.family import OtherMethod, as_method
from statdisc.families.gaussian.functions import lda
from statdisc.fits.fit import learn
from statdisc.learn.sample import Sample
from statdisc.learn.step import Kept
from statdisc.measures.binning import Bins, check_bins, describe_bins
from statdisc.measures.features import discretize, numeric_names
from statdisc.measures.information import information, ranking
from statdisc.measures.norm import check_p
from statdisc.measures.patterns import Patterns, count_patterns
from statdisc.measures.searches import SEARCHES, Goal, Iteration
from statdisc.pipeline.records import Selection
from statdisc.pipeline.wrappers import Link, StepFirst, Steps

if TYPE_CHECKING:
    from statdisc.search.stepwise import Selected


@dataclass(frozen=True)
class MeasureSearch(StepFirst):
    """The settings of `statdisc.select`."""

    p: float = 1
    search: str = "forward"
    size: int | None = None
    threshold: float = 0.0
    bins: Bins = "mdl"

    selects_terms: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_p(self.p)
        check_choice("search", self.search, SEARCHES)
        if self.size is not None:
            check_integer("size", self.size)
        check_number("threshold", self.threshold, 0, 1)

    def link(self, sample: Sample) -> Link:
        terms = list(sample.terms)
        size = len(terms) if self.size is None else min(self.size, len(terms))
        if self.search == "exhaustive":
            _check_subsets(len(terms), size)
        check_bins(self.bins, numeric_names(sample))
        names, features, _, uncut = discretize(sample, self.bins)
        order = ranking(information(features, sample)[1], names)
        ranked = [features[j] for j in order]
        patterns = Patterns.of(_at_stake(sample))
        goal = Goal(patterns, ranked, self.p, size, self.threshold, self.n_jobs, self.progress)

        held = range(len(terms) if self.search in ("backward", "consistency") else 0)
        first = Iteration("start", [], held, goal.measure(held))
        by_step = False if self.search == "exhaustive" else self.progress  # it has its own bar
        steps = [first, *with_progress(SEARCHES[self.search](goal), None, "select", by_step)]
        chosen = [order[j] for j in steps[-1].held]
        if self.search != "forward":
            chosen.sort()

        cautions = count_patterns(sample, [features[j] for j in chosen]).cautions()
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
        return Link(Kept(sample.columns_of([terms[j] for j in chosen])), record, cautions)


def _at_stake(sample: Sample) -> Sample:
    """The sample with its classes weighted by any priors and costs."""
    if sample.given_priors is None and sample.costs is None:
        return sample
    return replace(sample, weights=sample.w * (sample.altered_priors / sample.shares)[sample.y])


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


def _rows(path: Sequence[Iteration], names: Sequence[str]) -> Iterator[tuple[str, str, int, float]]:
    for action, moved, held, measure in path:
        shown = [names[j] for j in moved]
        if action == "drop" and len(shown) > 3:
            shown = [f"{shown[0]} and {len(shown) - 1:,} more"]
        yield action, " + ".join(shown), len(held), measure


@with_short_help
def select(
    formula: str,
    data: Data | None = None,
    method: Callable[..., Selected] | OtherMethod = lda,  # type: ignore[assignment]
    p: float = 1,
    search: str = "forward",
    size: int | None = None,
    *,
    threshold: float = 0.0,
    bins: Bins = "mdl",
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    groups: Groups = None,
    subset: Subset = None,
    missing: Missing = "auto",
    prepare: Steps = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **keywords: Any,
) -> Selected:
    """Choose terms by the l^p measure, and fit a classifier to them.

    Every search looks for a small set of terms whose `lp_measure` is within ``threshold`` of the
    measure of all terms. Numeric terms are binned for the measure, but the classifier gets their
    original values. With priors or costs, the measure weights each class by its prior times the
    cost of missing it. Error estimates of the result repeat the binning and the search in every
    split.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing, prepare
        The arguments that all fitting functions share; see `lda`.
    method : fitting function, Method or scikit-learn classifier
        The classifier that is fitted to the chosen terms.
    p : float
        The order of the measure, from 1 to ``math.inf``.
    search : {"forward", "backward", "exhaustive", "consistency"}
        "forward" adds the best term at each step, and can overlook terms that matter only together.
        "backward" drops the least useful term at each step. "exhaustive" tries all subsets,
        smallest first. "consistency" ranks the terms by symmetrical uncertainty and tries to drop
        each, starting with the weakest.
    size : int, optional
        The largest number of terms to select.
    threshold : float
        How far the measure of the chosen terms may exceed the measure of all terms.
    bins
        As for `lp_measure`.
    n_jobs, progress
        As for `Fit.error`. Only exhaustive search uses the workers.
    **keywords
        The method's own keywords, such as ``k`` for `knn`.

    Returns
    -------
    Fit
        A fit of the method's class, with `Fit.selected` and `Fit.steps`.

    Examples
    --------
    >>> import statdisc as sd
    >>> sd.select("species ~ .", sd.datasets.load("iris"), size=1).selected
    ['petal_width']
    """
    wrapped = as_method(method, [field.name for field in fields(MeasureSearch)], **keywords)
    chooser = MeasureSearch(
        wrapped, p, search, size, threshold, deepcopy(bins), n_jobs=n_jobs, progress=progress
    )
    common = priors, costs, weights, groups, subset, missing, prepare
    return learn(method, chooser, formula, data, *common)
