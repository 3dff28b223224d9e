"""A normal fit's answers for incomplete rows, and how far each such answer can be trusted."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statdisc.assess.plan import for_rows
from statdisc.assess.resolve import as_scheme, is_apparent, is_test_data
from statdisc.assess.runs import Resampler
from statdisc.base.errors import RowsNeeded, StatdiscError, count, listing, nearest, warn
from statdisc.base.jobs import Workers, with_progress
from statdisc.base.types import Bools, Data, Floats
from statdisc.families.gaussian import typicality
from statdisc.families.gaussian.marginal import MarginalRule, WithoutColumns, marginal, patterns
from statdisc.families.gaussian.statistics import is_robust
from statdisc.formula.encoder import Encoded
from statdisc.frames.frame import Frame
from statdisc.origin.origin import Origin, Rows
from statdisc.origin.saved import Saved
from statdisc.pipeline.pipeline import Pipeline

_ON_LOADED = "{} needs the learning rows, which this fit does not have, so it is missing for {}."


def marginal_rows(origin: Origin[Any], new: Data | Frame | None) -> tuple[Pipeline[Any], Encoded]:
    """The predictor for incomplete rows, and the rows that have a column that it uses."""
    pipeline, frame = origin.pipeline, origin.frame(new)
    if pipeline.transforms:
        raise StatdiscError(
            "missing='marginal' does not go with prepare=, whose steps need every column."
        )
    inputs = pipeline.encoder.inputs
    absent = [name for name in inputs if name not in frame]
    if absent and len(absent) < len(inputs):
        spare = [name for name in frame.names if name not in inputs]
        warn(
            f"The new data has no column {listing(absent)}, which counts as missing in every row."
            + nearest(absent[0], spare)
        )
        frame = frame.with_columns(dict.fromkeys(absent, pd.Series(np.nan, frame.index)))
    rule = MarginalRule(pipeline.rule, origin.overview.counts)
    tolerant = replace(pipeline, rule=rule)
    X, index, _ = pipeline.encoder.encode(frame, keep_missing=True, strict=new is not None)
    scorable = np.isfinite(X[:, pipeline.rule.kept]).sum(axis=1) > 0
    return tolerant, Encoded(X[scorable], index, scorable)


def distances(origin: Origin[Any], X: Floats) -> Floats:
    """Each row's squared distances on the columns that it has."""
    found = np.empty((len(X), len(origin.overview.counts)))
    for present, rows in patterns(X):
        found[rows] = marginal(origin.pipeline.rule, origin.overview.counts, present).distances(
            X[rows]
        )
    return found


def typicalities(origin: Origin[Any], X: Floats) -> Floats:
    """The typicality of rows that each lack a column, as that of the rule on the other columns."""
    method, counts, training = (
        origin.pipeline.method,
        origin.overview.counts,
        _rows_of(origin),
    )
    found = np.full((len(X), len(counts)), np.nan)
    by_f = typicality.has_exact_law(method) and origin.overview.n_groups is None
    if len(X) and not by_f and training is None:
        what = "Under shrinkage, partial pooling or groups, typicality on fewer columns"
        warn(_ON_LOADED.format(what, count(len(X), "row")))
        return found
    for present, rows in patterns(X):
        rule = marginal(origin.pipeline.rule, counts, present)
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


def rule_errors(origin: Origin[Any], X: Floats, how: Any, workers: Workers) -> Floats:
    """For each row, the error under `how` of the rule on the columns that it has."""
    errors = np.full(len(X), np.nan)
    every = list(patterns(X))
    try:
        whole = origin.error(how, workers)
    except RowsNeeded:
        whole = None
    for present, rows in with_progress(every, len(every), "Sets of columns", workers.progress):
        if whole is None:
            break
        known, key = whole.findings.without, str(np.flatnonzero(~present).tolist())
        if present.all():
            errors[rows] = whole.figure("rate")
        elif key not in known and (_rows_of(origin) or is_test_data(how)):
            known[key] = _error_on(origin, present, how, workers._replace(progress=False))
        errors[rows] = known.get(key, errors[rows])
    if (unknown := np.isnan(errors).sum()) and _rows_of(origin) is None:
        what = "The error of a rule on columns that cases() was not asked about before saving"
        what = (
            what
            if isinstance(origin, Saved) and origin.has_apparent
            else "The error of each row's rule"
        )
        warn(_ON_LOADED.format(what, count(unknown, "row")))
    return errors


def _rows_of(origin: Origin[Any]) -> Rows[Any] | None:
    try:
        return origin.rows("")
    except RowsNeeded:
        return None


def _error_on(origin: Origin[Any], present: Bools, how: Any, workers: Workers) -> float:
    pipeline = origin.pipeline
    if is_test_data(how) or is_apparent(how):
        rule = marginal(pipeline.rule, origin.overview.counts, present)
        reduced = replace(origin, pipeline=replace(pipeline, rule=rule))
        return reduced.error(how, workers).figure("rate")
    own = origin.rows("The error on fewer columns")
    method, design, sample = own.method, own.design, own.sample
    if origin.pipeline.records or method.settings().get("shrinkage") == "auto" or is_robust(method):
        absent = tuple(sample.columns[j].position for j in np.flatnonzero(~present).tolist())
        method, sample = WithoutColumns(method, absent), design.sample
    else:  # the marginal rule is then the refit, which has its shortcuts
        sample = sample.keep_columns(pipeline.rule.kept[present[pipeline.rule.kept]])
    scheme = for_rows(as_scheme(how), design)
    try:
        return Resampler.after_fitting(method, sample).estimate(scheme, workers).figure("rate")
    except StatdiscError as reason:
        names = listing(pipeline.columns[j].name for j in np.flatnonzero(present).tolist())
        warn(f"The rule on {names} has no error estimate. {reason}")
        return np.nan
