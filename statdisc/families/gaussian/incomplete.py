"""A normal fit's answers for incomplete rows, and how far each such answer can be trusted."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.errors import RowsNeeded, StatdiscError, count, listing, nearest, warn
from statdisc.core.jobs import Workers, with_progress
from statdisc.core.types import Bools, Data, Floats
from statdisc.families.gaussian import typicality
from statdisc.families.gaussian.marginal import MarginalRule, WithoutColumns, marginal, patterns
from statdisc.families.gaussian.statistics import is_robust
from statdisc.formula.encoder import Encoded
from statdisc.formula.frame import Frame
from statdisc.model.model import Model
from statdisc.model.predictor import Predictor
from statdisc.resampling.plan import for_rows
from statdisc.resampling.resolve import as_scheme, is_apparent, is_test_data
from statdisc.resampling.runs import Resampler

_ON_LOADED = "{} needs the learning rows, which this fit does not have, so it is missing for {}."


def marginal_rows(model: Model[Any], new: Data | Frame | None) -> tuple[Predictor[Any], Encoded]:
    """The predictor for incomplete rows, and the rows that have a column that it uses."""
    predictor, frame = model.predictor, model.frame(new)
    inputs = predictor.encoder.inputs
    absent = [name for name in inputs if name not in frame]
    if absent and len(absent) < len(inputs):
        spare = [name for name in frame.names if name not in inputs]
        warn(
            f"The new data has no column {listing(absent)}, which counts as missing in every row."
            + nearest(absent[0], spare)
        )
        frame = frame.with_columns(dict.fromkeys(absent, pd.Series(np.nan, frame.index)))
    rule = MarginalRule(predictor.rule, model.overview.counts)
    tolerant = replace(predictor, rule=rule, takes_missing=True)
    X, index, _ = tolerant.encode(frame, strict=new is not None)
    scorable = np.isfinite(X[:, predictor.rule.kept]).sum(axis=1) > 0
    return tolerant, Encoded(X[scorable], index, scorable)


def distances(model: Model[Any], X: Floats) -> Floats:
    """Each row's squared distances on the columns that it has."""
    found = np.empty((len(X), len(model.overview.counts)))
    for present, rows in patterns(X):
        found[rows] = marginal(model.predictor.rule, model.overview.counts, present).distances(
            X[rows]
        )
    return found


def typicalities(model: Model[Any], X: Floats) -> Floats:
    """The typicality of rows that each lack a column, as that of the rule on the other columns."""
    method, counts, training = model.method, model.overview.counts, model.assessor.training
    found = np.full((len(X), len(counts)), np.nan)
    by_f = typicality.has_exact_law(method) and model.overview.n_groups is None
    if len(X) and not by_f and training is None:
        what = "Under shrinkage, partial pooling or groups, typicality on fewer columns"
        warn(_ON_LOADED.format(what, count(len(X), "row")))
        return found
    for present, rows in patterns(X):
        rule = marginal(model.predictor.rule, counts, present)
        alone, law = replace(rule, kept=np.arange(len(rule.kept))), None
        if training and not by_f:
            law = typicality.held_out_distances(
                method, alone, training.sample.keep_columns(rule.kept)
            )
        if law:
            found[rows] = law.tail(rule.distances(X[rows]))
        else:
            found[rows] = typicality.of_new_rows(method, rule, counts, X[rows])
    return found


def rule_errors(model: Model[Any], X: Floats, how: Any, workers: Workers) -> Floats:
    """For each row, the error under `how` of the rule on the columns that it has."""
    assessor, errors = model.assessor, np.full(len(X), np.nan)
    every = list(patterns(X))
    try:
        whole = assessor.error(how, workers)
    except RowsNeeded:
        whole = None
    for present, rows in with_progress(every, len(every), "Sets of columns", workers.progress):
        if whole is None:
            break
        known, key = whole.findings.without, str(np.flatnonzero(~present).tolist())
        if present.all():
            errors[rows] = whole.figure("rate")
        elif key not in known and (assessor.training or is_test_data(how)):
            known[key] = _error_on(model, present, how, workers._replace(progress=False))
        errors[rows] = known.get(key, errors[rows])
    if (unknown := np.isnan(errors).sum()) and assessor.training is None:
        what = "The error of a rule on columns that cases() was not asked about before saving"
        what = what if assessor.saw_rows and model.loaded else "The error of each row's rule"
        warn(_ON_LOADED.format(what, count(unknown, "row")))
    return errors


def _error_on(model: Model[Any], present: Bools, how: Any, workers: Workers) -> float:
    predictor = model.predictor
    if is_test_data(how) or is_apparent(how):
        rule = marginal(predictor.rule, model.overview.counts, present)
        reduced = replace(model.assessor, predictor=replace(predictor, rule=rule))
        return reduced.error(how, workers).figure("rate")
    _, method, design, sample = model.training("The error on fewer columns")
    if model.searches or method.settings().get("shrinkage") == "auto" or is_robust(method):
        absent = tuple(sample.columns[j].position for j in np.flatnonzero(~present).tolist())
        method, sample = WithoutColumns(method, absent), design.sample
    else:  # the marginal rule is then the refit, which has its shortcuts
        sample = sample.keep_columns(predictor.rule.kept[present[predictor.rule.kept]])
    scheme = for_rows(as_scheme(how), design)
    try:
        return Resampler.after_fitting(method, sample).estimate(scheme, workers).figure("rate")
    except StatdiscError as reason:
        names = listing(predictor.encoder.columns[j].name for j in np.flatnonzero(present).tolist())
        warn(f"The rule on {names} has no error estimate. {reason}")
        return np.nan
