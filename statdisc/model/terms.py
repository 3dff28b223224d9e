"""Which terms matter: how surely they were selected, and how much the rule leans on them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.checks import check_choice, check_integer
from statdisc.core.errors import StatdiscError
from statdisc.core.jobs import Workers
from statdisc.core.sample import Sample
from statdisc.core.search import Unwrapped
from statdisc.core.types import Floats, Ints
from statdisc.formula.encoder import Encoder
from statdisc.formula.frame import Frame
from statdisc.formula.reading import read_frame
from statdisc.model.model import Model
from statdisc.resampling.estimates import truth_of
from statdisc.resampling.importance import Recompute, Rises, Swapper
from statdisc.resampling.plan import Plan, for_rows, plan_of, scheme_key
from statdisc.resampling.readings import Refit, readings
from statdisc.resampling.resolve import as_scheme, is_apparent, is_test_data
from statdisc.resampling.scale import FIGURES

#: Splits share their learning rows, which can double a variance, as in `overlap_effect`.
_OVERLAP = 2
_PURPOSE = "Importance without test data"


def selects(model: Model[Any]) -> bool:
    """Whether a search, or the method itself, chose among the terms."""
    return model.chose_terms or model.predictor.rule.narrowed() is not None


def stability(model: Model[Any], how: Any, workers: Workers) -> pd.Series:
    """The work of `Fit.stability`."""
    if not selects(model):
        raise StatdiscError(
            "stability() is for a fit that selects terms: sd.stepwise, sd.select or sd.lasso. "
            "Any fit has permutation_importance()."
        )
    if is_apparent(how) or is_test_data(how):
        raise StatdiscError("stability() repeats the selection, so how must name a resampling.")
    method = model.training("stability()").method
    if (key := _key("stability", how)) not in model.found or not key:
        cases, plan = _splits(model, how, "stability()")
        term = pd.factorize(pd.Series([column.term.name for column in cases.columns]))
        chosen = [
            np.unique(term[0][read]) for _, read in readings(_read, method, cases, plan, workers)
        ]
        shares = np.bincount(np.concatenate(chosen), minlength=len(term[1])) / len(chosen)
        found = pd.Series(shares, term[1].rename("term"), name="stability")
        model.found[key] = found.sort_values(ascending=False, kind="stable")
    return model.found[key].copy()


def permutation_importance(
    model: Model[Any], how: Any, by: str | None, repeats: int, seed: int, workers: Workers
) -> pd.DataFrame:
    """The work of `Fit.permutation_importance`."""
    check_choice("by", by, [*(name for name in FIGURES if name != "auc"), None])
    by = model.assessor.scale.criterion(by)
    check_integer("repeats", repeats, 1, 1_000)
    check_integer("seed", seed, 0)
    if (key := _key(f"importance {by} {repeats} {seed}", how)) not in model.found or not key:
        found = _importance(model, how, FIGURES[by], repeats, seed, workers)
        model.found[key] = found.sort_values("importance", ascending=False, kind="stable")
    return model.found[key].copy()


def _importance(
    model: Model[Any], how: Any, of: str, repeats: int, seed: int, workers: Workers
) -> pd.DataFrame:
    predictor, scale, encoder = model.predictor, model.assessor.scale, model.predictor.encoder
    if resampled := not (is_test_data(how) or is_apparent(how)):
        cases, plan = _splits(model, how, _PURPOSE)
        truth = truth_of(cases)._replace(groups=plan.groups, counted=cases.counted)
    elif is_apparent(how):
        cases = model.training(_PURPOSE).sample.as_cases()[0]
        X, truth = (
            cases.X,
            truth_of(cases)._replace(decision=predictor.decision, counted=cases.counted),
        )
    if is_test_data(how):
        estimate = model.assessor.on_test_data(frame := read_frame(how))
        X, _, scorable = predictor.encode(frame)
        X = X[np.searchsorted(np.flatnonzero(scorable), estimate.rows)]
        truth, rows = estimate.tally.truth, estimate.rows
    else:
        design = model.training(_PURPOSE).design
        frame, rows = design.frame, np.flatnonzero(design.used)[cases.rows]
        encoder = design.encoder.keep(cases.columns)
    columns, entangled = _columns_by_variable(encoder)
    names, recomputing = list(columns), None
    if entangled:
        recomputing = _Recomputing(encoder, frame.take(rows, encoder.inputs).numbered(), names)
    mixed = [name in entangled for name in names]
    swapper = Swapper(truth, scale, of, [*columns.values()], mixed, recomputing, repeats, seed)
    shares = np.bincount(truth.y, truth.w, truth.n_classes) / truth.w.sum()
    rises, lifts = Rises(truth, len(names)), scale.lifts(of, shares)
    if resampled:
        method = model.training(_PURPOSE).method
        for _, swaps in readings(swapper.in_split, method, cases, plan, workers):
            rises.add(swaps, lifts)
    else:
        rises.add(swapper.among(predictor, X), lifts)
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
            learning, w = self.frame.take(refit.split.train), refit.train.weights
            variables = {
                v: each.relearned(learning, w) if each.learns else each
                for v, each in encoder.variables.items()
            }
            encoder = replace(encoder, variables=variables, known_layout=None)
        return partial(self._swapped, encoder)

    def _swapped(self, encoder: Encoder, v: int, cases: Ints, donors: Ints) -> Floats:
        name = self.names[v]
        given = {name: self.frame.take(donors, [name]).numbered()[name]}
        frame = self.frame.take(cases).numbered().with_columns(given)
        return encoder.encode(frame, keep_missing=True, strict=False).X


def _key(what: str, how: Any) -> str:
    """Under which a result is kept; empty for data, or for a scheme that holds any."""
    scheme = None if is_apparent(how) or is_test_data(how) else scheme_key(as_scheme(how))
    return f"{what} {scheme}" if scheme else ""


def _splits(model: Model[Any], how: Any, purpose: str) -> tuple[Sample, Plan]:
    design = model.training(purpose).design
    cases = design.sample.as_cases()[0]
    return cases, plan_of(for_rows(as_scheme(how), design), cases)


def _read(refit: Refit) -> Ints:
    """The columns that a refit selected. One that saw a single class selected none."""
    columns = Unwrapped.of(refit.rule).columns
    return np.empty(0, dtype=np.intp) if columns is None else columns
