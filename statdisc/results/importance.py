"""Which terms matter: how surely they were selected, and how much the rule leans on them."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from statdisc.assess.each_split import Refit, in_each_split
from statdisc.assess.estimates import truth_of
from statdisc.assess.how import as_scheme, is_apparent, is_test_data
from statdisc.assess.importance import Recompute, Rises, Swapper
from statdisc.assess.plan import Plan, for_rows, plan_of, scheme_key
from statdisc.assess.priors_costs import FIGURES
from statdisc.base.checks import check_choice, check_integer
from statdisc.base.errors import StatdiscError
from statdisc.base.jobs import Workers
from statdisc.base.types import Floats, Ints
from statdisc.formula.encoder import Encoder
from statdisc.frames.frame import Frame
from statdisc.frames.reading import read_frame
from statdisc.learn.sample import Sample
from statdisc.origin.origin import Origin
from statdisc.pipeline.records import Preparation, Selection

#: Splits share their learning rows, which can double a variance, as in `overlap_effect`.
_OVERLAP = 2
_PURPOSE = "Importance without test data"


def selects(origin: Origin[Any]) -> bool:
    """Whether a search, or the method itself, chose among the terms."""
    return bool(origin.pipeline.found(Selection) or origin.pipeline.rule.narrowed())


def stability(origin: Origin[Any], how: Any, workers: Workers) -> pd.Series:
    """The work of `Fit.stability`."""
    if not selects(origin):
        raise StatdiscError(
            "stability() is for a fit that selects terms: sd.stepwise, sd.select or sd.lasso. "
            "Any fit has permutation_importance()."
        )
    if is_apparent(how) or is_test_data(how):
        raise StatdiscError("stability() repeats the selection, so how must name a resampling.")
    method = origin.rows("stability()").method
    if (key := _key("stability", how)) not in origin.cache or not key:
        cases, plan = _splits(origin, how, "stability()")
        chosen = [terms for _, terms in in_each_split(_selected, method, cases, plan, workers)]
        offered = () if origin.pipeline.found(Preparation) else cases.terms  # a step makes others
        times = Counter(dict.fromkeys((term.name for term in offered), 0))
        times.update(chain.from_iterable(chosen))
        found = (pd.Series(times, name="stability") / len(chosen)).rename_axis("term")
        origin.cache[key] = found.sort_values(ascending=False, kind="stable")
    return origin.cache[key].copy()


def permutation_importance(
    origin: Origin[Any], how: Any, by: str | None, repeats: int, seed: int, workers: Workers
) -> pd.DataFrame:
    """The work of `Fit.permutation_importance`."""
    check_choice("by", by, [*(name for name in FIGURES if name != "auc"), None])
    by = origin.priors_costs.criterion(by)
    check_integer("repeats", repeats, 1, 1_000)
    check_integer("seed", seed, 0)
    if (key := _key(f"importance {by} {repeats} {seed}", how)) not in origin.cache or not key:
        found = _importance(origin, how, FIGURES[by], repeats, seed, workers)
        origin.cache[key] = found.sort_values("importance", ascending=False, kind="stable")
    return origin.cache[key].copy()


def _importance(
    origin: Origin[Any], how: Any, of: str, repeats: int, seed: int, workers: Workers
) -> pd.DataFrame:
    pipeline, priors_costs, encoder = origin.pipeline, origin.priors_costs, origin.pipeline.encoder
    if resampled := not (is_test_data(how) or is_apparent(how)):
        cases, plan = _splits(origin, how, _PURPOSE)
        truth = truth_of(cases)._replace(groups=plan.groups, counted=cases.counted)
    elif is_apparent(how):
        sample = origin.rows(_PURPOSE).design.sample
        inputs = set(pipeline.inputs)
        read = [j for j, column in enumerate(sample.columns) if column in inputs]
        cases = sample.keep_columns(np.array(read, dtype=np.intp)).as_cases()[0]
        X = cases.X
        truth = truth_of(cases)._replace(decision=pipeline.decision, counted=cases.counted)
    if is_test_data(how):
        estimate = origin.on_test_data(frame := read_frame(how))
        X, _, scorable = encoder.encode(frame, keep_missing=pipeline.takes_missing)
        X = X[np.searchsorted(np.flatnonzero(scorable), estimate.rows)]
        truth, rows = estimate.tally.truth, estimate.rows
    else:
        design = origin.rows(_PURPOSE).design
        frame, rows = design.frame, np.flatnonzero(design.used)[cases.rows]
        encoder = design.encoder.keep(cases.columns)
    columns, entangled = _columns_by_variable(encoder)
    names, recomputing = list(columns), None
    if entangled:
        recomputing = _Recomputing(encoder, frame.take(rows, encoder.inputs).numbered(), names)
    mixed = [name in entangled for name in names]
    swapper = Swapper(
        truth, priors_costs, of, [*columns.values()], mixed, recomputing, repeats, seed
    )
    shares = np.bincount(truth.y, truth.w, truth.n_classes) / truth.w.sum()
    rises, class_weights = Rises(truth, len(names)), priors_costs.class_weights(of, shares)
    if resampled:
        method = origin.rows(_PURPOSE).method
        for _, swaps in in_each_split(swapper.in_split, method, cases, plan, workers):
            rises.add(swaps, class_weights)
    else:
        rises.add(swapper.among(pipeline, X), class_weights)
    means, variances = rises.means_and_variances()
    se = np.nan if is_apparent(how) else np.sqrt(variances * (_OVERLAP if resampled else 1))
    return pd.DataFrame({"importance": means, "se": se}, pd.Index(names, name="variable"))


def _columns_by_variable(encoder: Encoder) -> tuple[dict[str, list[int]], set[str]]:
    """The columns that each of the data's variables enters, and the variables that share any."""
    columns: dict[str, list[int]] = {}
    entangled = set[str]()
    for j, recipe in enumerate(encoder.recipes):
        each = (encoder.variables[part.variable].expression.inputs for part in recipe.parts)
        inputs = dict.fromkeys(name for names in each for name in names)
        for name in inputs:
            columns.setdefault(name, []).append(j)
        entangled.update(inputs if len(inputs) > 1 else ())
    return columns, entangled


@dataclass(frozen=True, eq=False)
class _Recomputing:
    """The formula on cases with one of the `names` swapped. `frame` has a row for each case."""

    encoder: Encoder
    frame: Frame
    names: list[str]

    def __call__(self, refit: Refit | None) -> Recompute:
        encoder = self.encoder
        if refit and refit.train.relearn:
            encoder = encoder.relearned(self.frame.take(refit.split.train), refit.train.weights)
        return partial(self._swapped, encoder)

    def _swapped(self, encoder: Encoder, v: int, cases: Ints, donors: Ints) -> Floats:
        name = self.names[v]
        given = {name: self.frame.take(donors, [name]).numbered()[name]}
        frame = self.frame.take(cases).numbered().with_columns(given)
        return encoder.encode(frame, keep_missing=True, strict=False).X


def _key(what: str, how: Any) -> str:
    """The key under which a result is cached; empty if `how` holds data, and so has none."""
    scheme = None if is_apparent(how) or is_test_data(how) else scheme_key(as_scheme(how))
    return f"{what} {scheme}" if scheme else ""


def _splits(origin: Origin[Any], how: Any, purpose: str) -> tuple[Sample, Plan]:
    design = origin.rows(purpose).design
    cases = design.sample.as_cases()[0]
    return cases, plan_of(for_rows(as_scheme(how), design), cases)


def _selected(refit: Refit) -> list[str]:
    """The terms that a refit selected. One that saw a single class selected none."""
    narrowed = refit.pipeline.narrowed()
    selects = narrowed or refit.pipeline.found(Selection)
    columns = (narrowed[1] if narrowed else refit.pipeline).columns if selects else ()
    return list(dict.fromkeys(column.term.name for column in columns))
