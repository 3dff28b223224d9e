"""The protocol of Shin, Pino Angulo and Kuboyama: random subsets, their measures and AUCs."""

import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statdisc.assess.auc import one_vs_rest_aucs
from statdisc.base import limits
from statdisc.base.checks import check_choice, check_integer
from statdisc.base.errors import StatdiscError, count, quote, warn
from statdisc.base.jobs import map_jobs, with_progress
from statdisc.base.types import Coding, Data, Floats, Ints
from statdisc.families.svm.machines import SVM
from statdisc.formula.design import build_design
from statdisc.formula.screening import check_order
from statdisc.formula.tokens import backticked
from statdisc.learn.decision import all_log_odds
from statdisc.learn.folds import deal_folds, hold_out
from statdisc.learn.method import Method
from statdisc.learn.sample import Sample, Term
from statdisc.measures.binning import Bins, check_bins
from statdisc.measures.features import discretize, numeric_names
from statdisc.measures.patterns import Patterns
from statdisc.pipeline.pipeline import refit_scores
from statdisc.study.cache import Cache, FoldAucs, Key, describe, digest, sample_digest

#: One cross-validation: the number of a data set, and some of its terms.
Task = tuple[int, list[Term]]


@dataclass(frozen=True)
class Protocol:
    """The settings of a study."""

    response: str
    subsets: int
    sizes: str
    orders: tuple[float, ...]
    bins: Bins
    folds: int
    seed: int

    def __post_init__(self) -> None:
        check_integer("subsets", self.subsets, 1, limits.SPLITS)
        check_choice("sizes", self.sizes, ("uniform", "log-uniform"))
        check_integer("folds", self.folds, 2)
        check_integer("seed", self.seed, 0)


class Draw(NamedTuple):
    """One random subset of a data set's terms, and its measure for each p."""

    terms: list[Term]
    measures: list[float]


class Dataset(NamedTuple):
    """A data set in each coding that is needed, with each row's fold and the subsets drawn."""

    name: str
    samples: dict[Coding, Sample]
    fold: Ints
    draws: list[Draw]


def draw_subsets(
    data: Mapping[str, Data], protocol: Protocol, methods: Sequence[Method]
) -> list[Dataset]:
    """Draw each data set's folds and subsets, which depend on its name but on no other set."""
    datasets = [_dataset(str(name), frame, protocol, methods) for name, frame in data.items()]
    numeric = (name for dataset in datasets for name in numeric_names(dataset.samples["codes"]))
    check_bins(protocol.bins, dict.fromkeys(numeric))
    return datasets


def run_classifiers(
    datasets: Sequence[Dataset],
    methods: Mapping[str, Method],
    cache: Cache,
    n_jobs: int | None,
    progress: bool | None,
) -> dict[str, list[FoldAucs]]:
    """Each classifier's AUCs on each subset of each data set, from the cache where possible."""
    outcomes = {}
    for name, method in methods.items():
        pairs = [
            (key, (d, terms))
            for d, one in enumerate(datasets)
            for key, terms in _keys(one, method, cache)
        ]
        done = {i: known for i, (key, _) in enumerate(pairs) if (known := cache.load(key))}
        waiting = [i for i in range(len(pairs)) if i not in done]
        data = [(dataset.samples[method.base.coding], dataset.fold) for dataset in datasets]
        tasks = (pairs[i][1] for i in waiting)
        fresh = map_jobs(partial(_fold_aucs, method, data), tasks, n_jobs)
        shown = with_progress(fresh, len(waiting), name, progress)
        for outcome, i in zip(shown, waiting, strict=True):
            cache.save(pairs[i][0], outcome)
            done[i] = outcome
        outcomes[name] = [done[i] for i in range(len(pairs))]
        _check_failures(name, outcomes[name])
    return outcomes


def _fold_aucs(method: Method, data: Sequence[tuple[Sample, Ints]], task: Task) -> FoldAucs:
    """The AUC in each fold that holds two classes or more."""
    started = time.process_time()
    (sample, fold), terms = data[task[0]], task[1]
    sample = sample.keep_columns(sample.columns_of(terms))
    auc, errors = [], []
    for number in range(fold.max() + 1):
        split = hold_out(fold, number)
        truth = sample.y[split.test]
        if (truth == truth[0]).all():
            continue
        try:
            ranking = _ranking(method, *sample.split(split))
            auc += one_vs_rest_aucs([(truth, ranking, np.ones(len(truth)))])
        except StatdiscError as error:
            errors.append(str(error))
    return FoldAucs(auc, errors, time.process_time() - started)


def _dataset(name: str, data: Data, protocol: Protocol, methods: Sequence[Method]) -> Dataset:
    formula = f"{backticked(str(protocol.response))} ~ ."
    codings = dict.fromkeys(["codes", *(method.base.coding for method in methods)])
    try:
        designs = {
            coding: build_design(formula, data, coding=coding, missing="keep", scope={})
            for coding in codings
        }
        if any(method.base.is_ordinal for method in methods):
            check_order(designs["codes"].encoder.response)
    except StatdiscError as error:
        raise StatdiscError(f"In the data set {quote(name)}: {error}") from error
    for caution in designs["codes"].cautions:
        warn(f"In the data set {quote(name)}: {caution}")
    samples: dict[Any, Sample] = {coding: design.sample for coding, design in designs.items()}
    sample = samples["codes"]
    if not sample.terms or len(sample.y) < 2 * protocol.folds:
        raise StatdiscError(
            f"The data set {quote(name)} has {count(len(sample.terms), 'feature')} and "
            f"{count(len(sample.y), 'row')}. It needs a feature, and two rows for each fold."
        )
    rng = np.random.default_rng([protocol.seed, zlib.crc32(name.encode())])
    fold = deal_folds(sample.y, protocol.folds, rng)
    return Dataset(name, samples, fold, list(_draws(sample, protocol, rng)))


def _draws(sample: Sample, protocol: Protocol, rng: np.random.Generator) -> Iterator[Draw]:
    features = dict(zip(sample.terms, discretize(sample, protocol.bins).features, strict=True))
    terms, start = sorted(features, key=lambda term: term.name), Patterns.of(sample)
    for _ in range(protocol.subsets):
        if protocol.sizes == "uniform":
            size = int(rng.integers(len(terms))) + 1
        else:
            size = int((len(terms) + 1) ** rng.random())
        chosen = [terms[j] for j in sorted(rng.permutation(len(terms))[:size])]
        patterns = start.split(features[term] for term in chosen)
        yield Draw(chosen, [patterns.measure(p) for p in protocol.orders])


def _keys(dataset: Dataset, method: Method, cache: Cache) -> Iterator[tuple[Key, list[Term]]]:
    sample = dataset.samples[method.base.coding]
    shared = {}
    if cache.folder is not None:
        shared = {
            "data": sample_digest(sample),
            "folds": digest(dataset.fold),
            "classifier": describe(method),
        }
    for terms, _ in dataset.draws:
        yield {**shared, "features": [term.name for term in terms]}, terms


def _ranking(method: Method, train: Sample, X: Floats) -> Floats:
    """Scores that rank the rows of `X` for each class."""
    if not method.base.takes_missing:
        # Dropping incomplete rows would give each subset and classifier rows of its own.
        known = ~np.isnan(train.X)
        means = np.nansum(train.X, axis=0) / np.maximum(known.sum(axis=0), 1)
        train = replace(train, X=np.where(known, train.X, means))
        X = np.where(np.isnan(X), means, X)
    if isinstance(method, SVM):
        return method.decision_values(train, X)
    return all_log_odds(refit_scores(method, train, X).proba)


def _check_failures(name: str, outcomes: Sequence[FoldAucs]) -> None:
    errors = [error for outcome in outcomes for error in outcome.errors]
    if not errors:
        return
    folds = len(errors) + sum(len(outcome.auc) for outcome in outcomes)
    message = f"{quote(name)} failed in {len(errors):,} of {count(folds, 'fold')}"
    if 2 * len(errors) > folds:
        raise StatdiscError(f"{message}. First: {errors[0]}")
    warn(f"{message}, which are left out of its AUC. First: {errors[0]}")
