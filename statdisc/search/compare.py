"""Several fits judged on the same rows and the same splits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np

from statdisc.assess.estimates import Estimate
from statdisc.assess.how import How, as_scheme, is_apparent, is_test_data
from statdisc.assess.plan import for_rows
from statdisc.assess.priors_costs import FIGURES
from statdisc.assess.runs import RefitsFailed
from statdisc.assess.schemes import CV, LOO, Bootstrap, NestedCV, Subsample
from statdisc.assess.splitters import Splitter, repeatable
from statdisc.base.checks import check_choice, with_keyword_hints
from statdisc.base.errors import AllRowsNeeded, StatdiscError, count, quote, warn
from statdisc.base.jobs import Workers
from statdisc.base.types import Bools, Costs, Priors
from statdisc.calls.family import method_name
from statdisc.fits.fit import Fit, origin_of
from statdisc.frames.reading import lazy_engine, read_frame
from statdisc.learn.folds import joined_groups
from statdisc.learn.method import is_built_in
from statdisc.origin.origin import Origin, Rows
from statdisc.results.common_priors_costs import common_priors_costs
from statdisc.search.comparison import Comparison

#: Each model's learning rows, by its name.
_ByName = dict[Any, Rows[Any]]
#: The most repeats of "cv", and the rows that they may have together: for quick fits, and for slow.
_REPEATS, _SLOW_REPEATS = (10, 30_000), (3, 5_000)
#: A row of more columns counts as several.
_COLUMNS = 50
#: The numbers of folds whose own refits give the tests.
_TESTED_FOLDS = range(5, 21)


@with_keyword_hints
def compare(
    fits: Mapping[Any, Fit[Any]] | Sequence[Fit[Any]],
    how: How = "cv",
    by: str | None = None,
    priors: Priors = None,
    costs: Costs = None,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    r"""Rank models on the same rows and splits, and test their differences in pairs.

    Models that use different rows are refitted to the rows that they share, and the groups of any
    model are kept whole for all. Under resampling, each of the n cases has a mean difference in
    loss over its repeats. Let v be the variance of those means, and W the mean variance within a
    case. The difference between two models then has the variance

    .. math:: (f v + c W) / n,

    where f is the factor by which overlapping refits widen each model's own interval. W is the
    noise of a refit, which the fitted rule has too; c is 1.5 with a tree and otherwise 0.5. The
    interval is a score interval after Tango's, which allows for cases on which the rules differ
    and which the data lacks. This is the form for the error rate under repeated cross-validation.
    "How the numbers are checked", in the manual, has it for the other figures and schemes.

    On test data, error rates have McNemar's test and AUCs have DeLong's. The report names the test
    that was used, or says why there is none.

    Parameters
    ----------
    fits : mapping or list
        Two or more fits, by name. The fits in a list are named after their methods.
    how, n_jobs, progress
        As for `Fit.error`. But "cv" deals the ten folds up to ten times, so that the verdict does
        not hang on one seed. Large data, searches and slow methods get fewer repeats, and the
        report says how many. ``sd.CV()`` deals them once. Under the bootstrap, subsampling,
        leave-one-out, nested CV, or under 5 or over 20 folds, the table of the models is by that
        scheme, but their differences are still by "cv".
    by : {"error", "cost", "auc", "log_loss", "brier"}, optional
        The figure by which the models are ranked and tested. The default is the expected cost if
        there are costs, the error under the priors if there are priors, and otherwise the error.
    priors, costs : optional
        The priors and costs under which every model's decisions are judged, given as for `lda`. No
        model is refitted for them. The default is those of the first fit that has any, with a
        warning if the fits differ. If you pass ``priors``, "error" weights the classes by them.

    Returns
    -------
    Comparison
        With ``table``, ``pairs``, ``constant`` and ``plot()``.

    Examples
    --------
    >>> import statdisc as sd
    >>> iris = sd.datasets.load("iris")
    >>> models = {"sepals": sd.lda("species ~ sepal_length + sepal_width", iris),
    ...           "all": sd.lda("species ~ .", iris)}
    >>> sd.compare(models).table.index.tolist()
    ['all', 'sepals']
    """
    check_choice("by", by, [*FIGURES, None])
    listed = list(fits.values()) if isinstance(fits, Mapping) else fits
    if not isinstance(listed, list | tuple) or len(listed) < 2:
        raise StatdiscError("compare needs two or more fits, as in {'linear': a, 'tree': b}.")
    inside = [origin_of(fit, "compare") for fit in listed]
    names = fits if isinstance(fits, Mapping) else _names(inside)
    models: Mapping[Any, Origin[Any]] = dict(zip(names, inside, strict=True))
    notes = []
    if lazy_engine(how):
        raise AllRowsNeeded("A comparison", "Each fit's own error(test_data) does not.")
    if is_test_data(how):
        frame = read_frame(how)
        usable = np.logical_and.reduce([origin.usable(frame) for origin in inside])
        _check_classes(models)
        columns = [m.groups for m in inside if m.groups is not None]
        groups = max(columns, key=frame.__contains__, default=None)
        regrouped = {name: replace(m, groups=groups) for name, m in models.items()}
        estimates = {name: each.on_test_data(frame, usable) for name, each in regrouped.items()}
        tested = None
    else:
        given = {name: m.rows("Comparing on anything but test data") for name, m in models.items()}
        if (shared := _on_common_rows(given)) != given:
            rows = count(next(iter(shared.values())).sample.n_rows, "row")
            notes.append(f"The models were refitted to the {rows} that all can use.")
        _check_same_cases(shared)
        if (grouped := _with_common_groups(shared)) != shared:
            notes.append("The groups of each model were kept whole for all.")
        models, scheme = grouped, how if is_apparent(how) else as_scheme(how)
        if isinstance(how, str) and how == "cv":
            scheme = CV(repeats=min(map(_repeats, grouped.values())))
        if isinstance(scheme, Splitter):
            design = next(iter(grouped.values())).design
            scheme = repeatable(for_rows(scheme, design), design.sample)
        workers = Workers(n_jobs, progress)
        estimates = {name: origin.error(scheme, workers) for name, origin in models.items()}
        tested = _by_ten_folds(grouped, estimates, scheme, by, workers)
    by_model, cautions = common_priors_costs(models, priors, costs)
    for caution in cautions:
        warn(caution)
    of = next(iter(by_model.values())).leading if by is None else FIGURES[by]
    of = "weighted_rate" if by == "error" and priors is not None else of
    return Comparison(models, estimates, by_model, of, cautions + notes, tested)


def _by_ten_folds(
    models: _ByName, own: dict[Any, Estimate], scheme: Any, by: str | None, workers: Workers
) -> dict[Any, Estimate] | None:
    """The estimates to test if the scheme's refits are too far from the rules, or too alike.

    None where its `own` will do, and where ten folds fail more often or have no AUC.
    """
    folds = getattr(scheme, "folds", None)
    unusual = isinstance(folds, Integral) and folds not in _TESTED_FOLDS
    if not (unusual or isinstance(scheme, Bootstrap | Subsample | LOO | NestedCV)):
        return None
    alike: Any = {name: v for name, v in vars(scheme).items() if name in ("groups", "seed")}
    tenfold = CV(repeats=min(map(_repeats, models.values())), **alike)
    try:
        found = {name: origin.by_scheme(tenfold, workers) for name, origin in models.items()}
    except RefitsFailed:
        return None
    worse = any(e.failed / e.refits > own[n].failed / own[n].refits for n, e in found.items())
    return None if worse or (by == "auc" and not all(e.mixed for e in found.values())) else found


def _repeats(origin: Rows[Any]) -> int:
    """How often the folds can be dealt before a comparison stops being quick."""
    pipeline, sample = origin.pipeline, origin.design.sample
    if sample.groups is not None and sample.groups.max() < CV.folds:
        return 1  # each fold is one group, however they are dealt
    slow = pipeline.method.slow or not is_built_in(pipeline.method)
    most, rows = _SLOW_REPEATS if slow or origin.is_costly or pipeline.searched else _REPEATS
    return int(np.clip(rows / sample.n_rows / max(len(sample.columns) / _COLUMNS, 1), 1, most))


def _names(models: Sequence[Origin[Any]]) -> list[str]:
    """The names of the methods, numbered where one recurs."""
    titles = [method_name(origin.pipeline.method) for origin in models]
    return [f"{t} ({i + 1})" if titles.count(t) > 1 else t for i, t in enumerate(titles)]


def _on_common_rows(models: _ByName) -> _ByName:
    """The fits on the rows that they share: by position in one frame, else by index label."""
    designs = [origin.design for origin in models.values()]
    if all(design.frame.index.equals(designs[0].frame.index) for design in designs):
        keys = [np.arange(len(design.frame)) for design in designs]
    elif all(design.frame.index.is_unique for design in designs):
        every = reduce(lambda a, b: a.union(b, sort=False), (d.frame.index for d in designs))
        keys = [every.get_indexer(design.frame.index) for design in designs]
    else:
        raise StatdiscError(
            "The models were fitted to different frames, whose rows cannot be matched because "
            "index labels repeat. Fit them to one frame."
        )
    used = [key if d.rows is None else key[d.rows] for key, d in zip(keys, designs, strict=True)]
    shared = reduce(np.intersect1d, used)
    if not len(shared):
        raise StatdiscError("The models have no row in common. Fit them to one frame.")
    return {
        name: origin if len(own) == len(shared) else _on_subset(origin, np.isin(key, shared))
        for (name, origin), key, own in zip(models.items(), keys, used, strict=True)
    }


def _on_subset(origin: Rows[Any], subset: Bools) -> Rows[Any]:
    return Rows.of(*origin.call.changed(origin.design, None, {"subset": subset}))


def _with_common_groups(models: _ByName) -> _ByName:
    """The fits with groups that keep the groups of each one whole."""
    groups = reduce(joined_groups, (each.design.sample.groups for each in models.values()))
    if groups is None:
        return _with_common_copies(models)
    changed = dict(models)
    for name, each in models.items():
        if not np.array_equal(each.design.sample.groups, groups):  # type: ignore[arg-type]
            design = replace(each.design, sample=replace(each.design.sample, groups=groups))
            changed[name] = Rows.of(replace(each.call, groups=groups), design)
    return changed


def _with_common_copies(models: _ByName) -> _ByName:
    """The same for copies of rows, which one model's terms may show and another's not."""
    own = {name: each.design.sample.settled().groups for name, each in models.items()}
    found = [copies for copies in own.values() if copies is not None]
    finest, changed = max(found, key=np.max, default=None), dict(models)
    for name, each in models.items():
        if finest is not None and ((mine := own[name]) is None or not np.array_equal(mine, finest)):
            sample = replace(each.design.sample, groups=finest, copied=True)
            changed[name] = Rows.of(each.call, replace(each.design, sample=sample))
    return changed


def _check_classes(models: Mapping[Any, Origin[Any]]) -> None:
    (first, one), *others = models.items()
    for name, origin in others:
        if set(origin.pipeline.labels) != set(one.pipeline.labels):
            raise StatdiscError(f"{quote(first)} and {quote(name)} have different classes.")


def _check_same_cases(models: _ByName) -> None:
    _check_classes(models)
    (first, one), *others = models.items()
    for name, origin in others:
        a, b = one.design, origin.design
        recoded = one.pipeline.labels.get_indexer(origin.pipeline.labels)[b.sample.y]
        agree = {
            "order of rows": a.index.equals(b.index),
            "response": np.array_equal(recoded, a.sample.y),
            "weights": np.array_equal(a.sample.w, b.sample.w),
        }
        for what in (what for what, same in agree.items() if not same):
            raise StatdiscError(
                f"{quote(first)} and {quote(name)} differ in their {what}, so they cannot be "
                "compared on the same splits. Fit them to one frame, or pass test data."
            )
