"""Refitting models to samples of several sizes, from a population or from data."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from statdisc.core.decision import decide
from statdisc.core.errors import StatdiscError, StatdiscWarning, count, listing, quote
from statdisc.core.method import Method, Scores
from statdisc.core.types import Data, Ints
from statdisc.formula.frame import read_frame
from statdisc.methods.resolve import as_method
from statdisc.results.fit import Fit
from statdisc.results.labels import spread_rows
from statdisc.results.learn import learn
from statdisc.workflows.mixture import Mixture, Trial, apportion

#: From a learning sample to a fit.
Learner = Callable[[pd.DataFrame], Fit[Any]]


class Run(NamedTuple):
    """One model on one learning sample. If the fit failed, the rates are NaN."""

    model: Hashable
    size: int
    repeat: int
    apparent: float
    error: float
    failure: str


class Source(Protocol):
    """Where samples come from."""

    @property
    def labels(self) -> pd.Index:
        """The classes, in the order of a trial's losses."""

    def draw(self, size: int, tested: int, rng: np.random.Generator) -> tuple[pd.DataFrame, Trial]:
        """A stratified learning sample, and at most `tested` other rows."""


@dataclass(frozen=True, eq=False)
class Fresh:
    """New rows from known distributions."""

    mixture: Mixture

    @property
    def labels(self) -> pd.Index:
        return self.mixture.labels

    def draw(self, size: int, tested: int, rng: np.random.Generator) -> tuple[pd.DataFrame, Trial]:
        return self.mixture.sample(size, rng, stratify=True), self.mixture.trial(tested, rng)


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows of a data set that every model can use, drawn without replacement."""

    frame: pd.DataFrame
    y: Ints
    labels: pd.Index
    n_dropped: int

    @classmethod
    def of(cls, data: Data, learners: Mapping[Hashable, Learner]) -> Pool:
        """One fit of each model to all the data shows which rows those are."""
        frame = read_frame(data)
        fits = {name: _pilot(name, learner, frame.table) for name, learner in learners.items()}
        responses = dict.fromkeys(fit._design.response.name for fit in fits.values())
        if len(responses) > 1:
            raise StatdiscError(f"The models must share one response, not {listing(responses)}.")
        usable = np.all([fit._assessor.usable(frame) for fit in fits.values()], axis=0)
        first = next(iter(fits.values()))
        # Numbered as they first appear, so that the samples do not depend on the labels.
        y, present = pd.factorize(first._design.truth(frame)[usable])
        return cls(frame.table[usable], y, first._labels[present], int((~usable).sum()))

    def draw(self, size: int, tested: int, rng: np.random.Generator) -> tuple[pd.DataFrame, Trial]:
        order = rng.permutation(len(self.y))
        chosen = np.zeros(len(order), dtype=bool)
        for r, wanted in enumerate(apportion(size, np.bincount(self.y) / len(order))):
            chosen[np.flatnonzero(self.y[order] == r)[:wanted]] = True
        test = rng.permutation(order[~chosen])[:tested]
        losses = 1 - np.eye(len(self.labels))[self.y[test]]
        return self.frame.iloc[order[chosen]], Trial(self.frame.iloc[test], losses)


@dataclass(frozen=True, eq=False)
class Experiment:
    """Every model on the same samples. Called with a repeat's number, it runs all the sizes."""

    source: Source
    learners: Mapping[Hashable, Learner]
    sizes: Sequence[int]
    tested: int
    seed: int

    def __call__(self, repeat: int) -> list[Run]:
        runs = []
        for size in self.sizes:
            rng = np.random.default_rng([self.seed, size, repeat])
            sample, trial = self.source.draw(size, self.tested, rng)
            for name in self.learners:
                try:
                    runs.append(Run(name, size, repeat, *self._rates(name, sample, trial), ""))
                except StatdiscError as error:
                    runs.append(Run(name, size, repeat, np.nan, np.nan, str(error)))
        return runs

    def _rates(self, name: Hashable, sample: pd.DataFrame, trial: Trial) -> tuple[float, float]:
        fit = _quiet_fit(name, self.learners[name], sample)
        loss = trial.loss_of(decisions(fit, trial.frame, self.source.labels))
        return fit.error("apparent").rate, float(loss.mean())


def decisions(fit: Fit[Any], frame: pd.DataFrame, labels: pd.Index) -> Ints:
    """Places in `labels`. A row that cannot be scored, as at a new level, goes by the priors."""
    sample, keep = fit._sample, fit._method.base.takes_missing
    places = places_among(labels, fit._labels)
    X, _, scorable = fit._design.encode(frame, sample.columns, keep_missing=keep, strict=False)
    blind = int(decide(Scores(sample.priors[None]), sample.costs)[0])
    return places[spread_rows(decide(fit._score(X), sample.costs), scorable, blind)]


def places_among(labels: pd.Index, decided: pd.Index) -> Ints:
    """Where each of a rule's labels stands among the true ones."""
    places = labels.get_indexer(decided)
    if (places < 0).any():
        raise StatdiscError(
            f"The rule decides on {listing(decided[places < 0].unique())}, but the classes are "
            f"{listing(labels)}. Fit it to a sample that has these classes."
        )
    return places


def as_learners(models: Any, formula: str) -> dict[Hashable, Learner]:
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
        _check_whole_rows(name, model)
        return partial(_update, model)
    if isinstance(model, Method | type) or hasattr(model, "get_params"):
        return partial(_learn, as_method(model), formula)
    if not callable(model):
        raise StatdiscError(
            f"Model {quote(name)} must be a fit, a fitting function like sd.lda, a function from "
            f"a frame to a fit, or a scikit-learn classifier, not {quote(model)}."
        )
    takes_formula = next(iter(inspect.signature(model).parameters), None) == "formula"
    return partial(model, formula) if takes_formula else model


def _update(fit: Fit[Any], sample: pd.DataFrame) -> Fit[Any]:
    return fit.update(data=sample)


def _learn(method: Method, formula: str, sample: pd.DataFrame) -> Fit[Any]:
    return learn(method, formula, sample, None, None, None, None, "auto")


def _name_of(model: Any) -> str:
    if isinstance(model, Fit):
        return model._method.base.title
    return getattr(getattr(model, "func", model), "__name__", type(model).__name__)


def _quiet_fit(name: Hashable, learner: Learner, sample: pd.DataFrame) -> Fit[Any]:
    """Small samples are often separated or aliased. As in resampling, that earns no warning."""
    with warnings.catch_warnings(action="ignore", category=StatdiscWarning):
        fit = learner(sample.copy())
    if not isinstance(fit, Fit):
        raise StatdiscError(f"Model {quote(name)} must return a fit, not a {type(fit).__name__}.")
    return fit


def _pilot(name: Hashable, learner: Learner, data: pd.DataFrame) -> Fit[Any]:
    try:
        fit = _quiet_fit(name, learner, data)
    except StatdiscError as error:
        cure = "" if "y" in data else " A bare method needs formula=, which is 'y ~ .' by default."
        raise StatdiscError(
            f"Model {quote(name)} cannot be fitted to all {count(len(data), 'row')}. {error}{cure}"
        ) from error
    _check_whole_rows(name, fit)
    return fit


def _check_whole_rows(name: Hashable, fit: Fit[Any]) -> None:
    if fit._call.weights is not None or fit._call.subset is not None:
        raise StatdiscError(
            f"Model {quote(name)} has weights or a subset, but a learning curve draws and counts "
            "plain rows. Pass data with those rows, each as often as its weight says."
        )
