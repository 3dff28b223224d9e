"""Refitting models to samples of several sizes, from a population or from data."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.assess.priors_costs import PriorsCosts
from statdisc.base.errors import StatdiscError, count, listing, quote, silently, warn
from statdisc.base.types import Data, Groups, Ints
from statdisc.calls.call import Call
from statdisc.calls.family import as_method, family_of
from statdisc.fits.fit import Fit, fit_design, origin_of
from statdisc.formula.names import callers_scope
from statdisc.frames.reading import read_frame, read_labels
from statdisc.learn.decision import Scores
from statdisc.learn.folds import joined_groups
from statdisc.learn.method import Method
from statdisc.origin.origin import Origin
from statdisc.pipeline.wrappers import label_columns
from statdisc.results.common_priors_costs import common_priors_costs, reordered
from statdisc.simulation.mixture import LearnAndTest, Mixture, TestSet, apportion

#: From a learning sample to a fit.
Learner = Callable[[pd.DataFrame], Fit[Any]]
Learners = Mapping[Hashable, Learner]
_PURPOSE = "A learning curve"


@dataclass(frozen=True, eq=False)
class CallLearner:
    """A `Learner` that repeats a fit's call, with the `constants` its formula found in scope.

    If it is `grouped`, a sample's index has its rows' groups.
    """

    call: Call
    constants: dict[str, Any]
    grouped: bool = False

    def __call__(self, sample: pd.DataFrame) -> Fit[Any]:
        call = replace(self.call, groups=sample.index.to_numpy()) if self.grouped else self.call
        return fit_design(call, call.design(sample, {**callers_scope(), **self.constants}))


class Replicate(NamedTuple):
    """One model on one learning sample. If the fit failed, the rates are NaN."""

    model: Hashable
    size: int
    repeat: int
    apparent: float
    error: float
    failure: str


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows of a data set that every model can use, drawn without replacement."""

    frame: pd.DataFrame
    y: Ints
    labels: pd.Index
    n_dropped: int
    groups: Ints | None
    priors_costs: PriorsCosts  # the models' priors and costs, in the order of the labels

    def draw(self, size: int, tested: int, rng: np.random.Generator) -> LearnAndTest:
        """A stratified learning sample, and at most `tested` rows of other groups."""
        order = rng.permutation(len(self.y))
        if self.groups is not None:
            turn = rng.permutation(self.groups.max() + 1)[self.groups]
            order = order[np.argsort(turn[order], kind="stable")]
        chosen = np.zeros(len(order), dtype=bool)
        for r, wanted in enumerate(apportion(size, np.bincount(self.y) / len(order))):
            chosen[np.flatnonzero(self.y[order] == r)[:wanted]] = True
        others = order[~chosen]
        if self.groups is not None:
            others = others[~np.isin(self.groups[others], self.groups[order[chosen]])]
            if len(np.unique(self.y[others])) < len(self.labels):
                raise StatdiscError(
                    f"A size of {size:,} can leave a class with no other group to test on. "
                    "Use smaller sizes."
                )
        test = rng.permutation(others)[:tested]
        of, y = self.priors_costs.leading, self.y[test]
        class_weights = self.priors_costs.class_weights(
            of, np.bincount(y, minlength=len(self.labels)) / len(y)
        )
        losses = (self.priors_costs.losses(of) * class_weights[:, None])[y]
        return self.frame.iloc[order[chosen]], TestSet(self.frame.iloc[test], losses)


@dataclass(frozen=True, eq=False)
class Experiment:
    """Every model on the same samples. Called with a repeat's number, it runs all the sizes."""

    source: Mixture | Pool
    learners: Learners
    sizes: Sequence[int]
    tested: int
    seed: int

    def __call__(self, repeat: int) -> list[Replicate]:
        runs = []
        for size in self.sizes:
            rng = np.random.default_rng([self.seed, size, repeat])
            sample, test = self.source.draw(size, self.tested, rng)
            for name in self.learners:
                try:
                    runs.append(Replicate(name, size, repeat, *self._rates(name, sample, test), ""))
                except StatdiscError as error:
                    runs.append(Replicate(name, size, repeat, np.nan, np.nan, str(error)))
        return runs

    def _rates(self, name: Hashable, sample: pd.DataFrame, test: TestSet) -> tuple[float, float]:
        fit = _quiet_fit(name, self.learners[name], sample)
        loss = test.loss_of(decisions(fit, test.frame, self.source.labels))
        own, of = origin_of(fit).apparent, "rate"
        if isinstance(pool := self.source, Pool):
            of = pool.priors_costs.leading
            labels = origin_of(fit).pipeline.labels
            own = own.judged_under(reordered(pool.priors_costs, pool.labels, labels))
        return own.figure(of), float(loss.mean())


def pool_for(data: Data, learners: Learners, groups: Groups) -> tuple[Pool, Learners]:
    """The rows that every model can use, as one fit of each to all the data shows.

    The learners are returned too, with the dot in their formulas expanded. Columns that no formula
    uses are dropped, unless a user's function may read them. The groups of any model hold for all.
    """
    frame = read_frame(data)
    own = {k: each.call.groups for k, each in learners.items() if isinstance(each, CallLearner)}
    given: list[Groups] = [each for each in (groups, *own.values()) if each is not None]
    if given:
        lacking = {name: _regrouped(learners[name], given[0]) for name in own if own[name] is None}
        learners = {**learners, **lacking}
    models = {name: _pilot(name, learner, frame.table) for name, learner in learners.items()}
    responses = dict.fromkeys(model.pipeline.encoder.response.name for model in models.values())
    if len(responses) > 1:
        raise StatdiscError(f"The models must share one response, not {listing(responses)}.")
    usable = np.all([model.usable(frame) for model in models.values()], axis=0)
    first = next(iter(models.values())).pipeline
    # Numbered as they first appear, so that the samples do not depend on the labels.
    y, present = pd.factorize(first.encoder.truth(frame)[usable])
    given += [model.groups or None for model in models.values()]
    rows = np.flatnonzero(usable)
    every = (read_labels("groups", each, frame, rows) for each in given if each is not None)
    codes = reduce(joined_groups, every, None)
    used, written = [*first.encoder.response.expression.inputs], dict(learners)
    for name, model in models.items():
        if isinstance(learners[name], CallLearner):
            design = (origin := model.rows(_PURPOSE)).design
            call = replace(origin.call, formula=design.formula.text())
            written[name] = CallLearner(call, design.constants, grouped=codes is not None)
            used += [*design.encoder.inputs, *label_columns(call.method)]
    if all(isinstance(learner, CallLearner) for learner in learners.values()):
        frame = frame.only(used).numbered()
    table = frame.table[usable] if codes is None else frame.table[usable].set_axis(pd.Index(codes))
    by_model, cautions = common_priors_costs(models, None, None)
    for caution in cautions:
        warn(caution)
    labels = first.labels[present]
    priors_costs = reordered(next(iter(by_model.values())), first.labels, labels)
    return Pool(table, y, labels, int((~usable).sum()), codes, priors_costs), written


def without_groups(learners: Learners) -> Learners:
    """The learners for a population, whose rows are independent."""
    return {name: _regrouped(each, None) for name, each in learners.items()}


def _regrouped(learner: Learner, groups: Groups) -> Learner:
    if not isinstance(learner, CallLearner):
        return learner
    return replace(learner, call=replace(learner.call, groups=groups))


def decisions(fit: Fit[Any], frame: pd.DataFrame, labels: pd.Index) -> Ints:
    """The decisions as places in `labels`. A row that cannot be scored goes by the priors."""
    pipeline = origin_of(fit).pipeline
    places = places_among(labels, pipeline.labels)
    by_priors = int(pipeline.decision(Scores(pipeline.priors[None]))[0])
    return places[pipeline.decide(pipeline.encode(frame, strict=False), by_priors)]


def places_among(labels: pd.Index, decided: pd.Index) -> Ints:
    """Where each of a rule's labels stands among the true ones."""
    places = labels.get_indexer(decided)
    if (places < 0).any():
        raise StatdiscError(
            f"The rule decides on {listing(decided[places < 0].unique())}, but the classes are "
            f"{listing(labels)}. Fit it to a sample that has these classes."
        )
    return places


def as_learners(models: Any, formula: str) -> Learners:
    """From a mapping by name, a list, or one model."""
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, list | tuple) else [models]
        models = {_name_of(model): model for model in listed}
        if len(models) < len(listed):
            raise StatdiscError("Some models have the same name. Pass {'name': model, ...}.")
    if not models:
        raise StatdiscError("models is empty. Pass, for example, {'linear': sd.lda}.")
    return {name: _as_learner(name, model, formula) for name, model in models.items()}


def _as_learner(name: Hashable, model: Any, formula: str) -> Learner:
    if isinstance(model, Fit):
        origin = origin_of(model).rows(_PURPOSE)
        _check_whole_rows(name, origin.call)
        return CallLearner(origin.call, origin.design.constants)
    if family_of(model) or isinstance(model, Method | type) or hasattr(model, "get_params"):
        return CallLearner(Call(family_of(model), as_method(model), formula), {})
    if not callable(model):
        raise StatdiscError(
            f"Model {quote(name)} must be a fit, a fitting function like sd.lda, a function from "
            f"a frame to a fit, or a scikit-learn classifier, not {quote(model)}."
        )
    takes_formula = next(iter(inspect.signature(model).parameters), None) == "formula"
    return partial(model, formula) if takes_formula else model


def _name_of(model: Any) -> str:
    if isinstance(model, Fit):
        return origin_of(model).pipeline.method.title
    return getattr(getattr(model, "func", model), "__name__", type(model).__name__)


def _quiet_fit(name: Hashable, learner: Learner, sample: pd.DataFrame) -> Fit[Any]:
    """Small samples are often separated or aliased. As in resampling, that earns no warning."""
    with silently():
        fit = learner(sample.copy())
    if not isinstance(fit, Fit):
        raise StatdiscError(f"Model {quote(name)} must return a fit, not a {type(fit).__name__}.")
    return fit


def _pilot(name: Hashable, learner: Learner, data: pd.DataFrame) -> Origin[Any]:
    """A model's fit to all the data, which shows the rows and columns that it can use."""
    try:
        model = origin_of(_quiet_fit(name, learner, data))
    except StatdiscError as error:
        cure = "" if "y" in data else " A bare method needs formula=, which is 'y ~ .' by default."
        raise StatdiscError(
            f"Model {quote(name)} cannot be fitted to all {count(len(data), 'row')}. {error}{cure}"
        ) from error
    _check_whole_rows(name, model.rows(_PURPOSE).call)
    return model


def _check_whole_rows(name: Hashable, call: Call) -> None:
    if call.weights is not None or call.subset is not None:
        raise StatdiscError(
            f"Model {quote(name)} has weights or a subset, but a learning curve draws and counts "
            "plain rows. Pass data with those rows, each as often as its weight says."
        )
