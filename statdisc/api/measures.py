"""The l^p feature measures of Shin, Pino Angulo and Kuboyama, selection by them, their study."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from statdisc.api.common import fitting
from statdisc.api.gaussian import lda
from statdisc.core.checks import check_choice
from statdisc.core.errors import StatdiscError, quote, warn
from statdisc.core.method import Method
from statdisc.core.types import Costs, Data, Missing, Priors, Subset, Weights
from statdisc.formula.design import Design, build_design
from statdisc.measures.binning import Bins, check_bins
from statdisc.measures.features import discretize, numeric_names
from statdisc.measures.norm import as_orders, check_order, table_measure
from statdisc.measures.patterns import census
from statdisc.methods.resolve import as_method
from statdisc.results.features import FeatureReport, feature_report
from statdisc.results.fit import Fit
from statdisc.results.learn import learn
from statdisc.workflows.select import MeasureSearch
from statdisc.workflows.study import Study, run_study
from statdisc.workflows.study_run import Protocol


def lp_distance(table: ArrayLike | pd.DataFrame, p: float = 1) -> float:
    r"""The l^p distance from a table to the nearest one with one class for each pattern.

    With :math:`P(i, j)` the share of pattern i and class j, and :math:`j(i)` the largest class
    of pattern i, it is

    .. math:: \Big(\sum_i \sum_{j \ne j(i)} P(i, j)^p\Big)^{1/p},

    and the largest such cell for infinite p. At p = 1 it is the Bayes risk.

    Parameters
    ----------
    table : array or DataFrame
        Counts or shares, with feature patterns in rows and classes in columns.
        It is divided by its sum.
    p : float
        At least 1; may be ``math.inf``.

    Examples
    --------
    >>> import statdisc as sd
    >>> table = [[40, 3], [4, 53]]
    >>> sd.lp_distance(table), sd.lp_distance(table, p=2)
    (0.07, 0.05)
    """
    check_order(p)
    try:
        cells = np.asarray(table, dtype=float)
    except (TypeError, ValueError):
        raise StatdiscError(
            "The table must hold a count in every cell. Make one with pandas.crosstab(x, y)."
        ) from None
    if cells.ndim != 2:
        raise StatdiscError(
            "The table must have patterns in rows and classes in columns, "
            f"but its shape is {cells.shape}."
        )
    if not (np.isfinite(cells).all() and (cells >= 0).all() and cells.any()):
        raise StatdiscError("The table's counts must be finite, not negative, and not all 0.")
    return table_measure(cells, p)


def lp_measure(
    formula: str,
    data: Data = None,
    p: float = 1,
    bins: Bins = "mdl",
    *,
    weights: Weights = None,
    subset: Subset = None,
    missing: Missing = "auto",
) -> float:
    """How far all terms jointly are from determining the class: 0 if they do.

    This is `lp_distance` of the table of feature patterns by classes. It warns if most
    patterns are unique, as then even noise scores near 0.

    Parameters
    ----------
    formula : str
        ``"response ~ terms"``, as in R. It is Python code, so it must be trusted.
    data : DataFrame or dict, optional
        Left out, the variables come from the caller's scope.
    p : float
        At least 1; may be ``math.inf``.
    bins : str, int, pair, sequence, mapping or None
        How numbers become categories: "mdl", by Fayyad and Irani's rule; a number of bins of
        equal frequency; ``("width", 5)`` or ``("frequency", 5)``, or the bare word for 10 bins;
        a list of cuts; None to keep the values; or a dict of these by column, with "mdl" for
        the rest.
    weights : str or array, optional
        Frequency weights.
    subset : array of bool, optional
        The rows to use.
    missing : {"auto", "drop", "raise"}
        With "auto", missing is a category of its own.

    Examples
    --------
    >>> import statdisc as sd
    >>> sd.lp_measure("species ~ petal_width", sd.datasets.load("iris"))
    0.04
    """
    check_order(p)
    sample = _design(formula, data, weights, subset, missing).sample
    check_bins(bins, numeric_names(sample))
    tally = census(sample, discretize(sample, bins).features)
    for caution in tally.cautions():
        warn(caution)
    return tally.measure(p)


def feature_measures(
    formula: str,
    data: Data = None,
    p: float | Sequence[float] = (1, 2, math.inf),
    bins: Bins = "mdl",
    *,
    weights: Weights = None,
    subset: Subset = None,
    missing: Missing = "auto",
    permutations: int = 20,
    seed: int = 0,
) -> FeatureReport:
    """A report of the l^p measures: of all terms, of each alone, and of all but each.

    Parameters
    ----------
    formula, data, bins, weights, subset, missing
        As for `lp_measure`.
    p : float or sequence of float
    permutations : int
        Shuffles of the classes for the baseline.
    seed : int

    Returns
    -------
    FeatureReport
        With ``joint`` (by p), ``table`` (by term), ``cuts`` and ``plot()``. It prints and
        exports like a summary.

    Examples
    --------
    >>> import statdisc as sd
    >>> report = sd.feature_measures("species ~ .", sd.datasets.load("iris"))
    >>> report.cuts["petal_width"]
    [0.8, 1.75]
    >>> report.table["alone_l1"].idxmin()
    'petal_width'
    """
    design = _design(formula, data, weights, subset, missing)
    return feature_report(design.sample, p, bins, permutations, seed, n_dropped=design.n_dropped)


@fitting()
def select(
    formula: str,
    data: Data = None,
    method: Callable[..., Any] | Method | Any = lda,
    p: float = 1,
    search: str = "forward",
    size: int | None = None,
    *,
    threshold: float = 0.0,
    bins: Bins = "mdl",
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    subset: Subset = None,
    missing: Missing = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    **keywords: Any,
) -> Fit[Any]:
    """Choose terms by the l^p measure, and fit a classifier to them.

    Every search looks for few terms whose measure is within `threshold` of that of all terms.
    The classifier gets their original values, not the bins. Error estimates of the result
    repeat the binning and the search in every split.

    Parameters
    ----------
    {common}
    method : fitting function, Method or scikit-learn classifier
    p : float
        At least 1; may be ``math.inf``.
    search : {"forward", "backward", "exhaustive", "consistency"}
        Add the best term; drop the least useful; try all subsets, smallest first; or rank by
        symmetrical uncertainty and drop from the bottom. Forward search can overlook terms
        that matter only together.
    size : int, optional
        The most terms to select.
    threshold : float
        How far the measure may exceed that of all terms.
    bins
        As for `lp_measure`.
    n_jobs : int, optional
        Workers for exhaustive search; -1 for all cores. The result is the same for any number.
    progress : bool, optional
        Whether to show a progress bar; by default, at a prompt.
    **keywords
        For the method.

    Returns
    -------
    Fit
        With ``selected``, the terms' names, and ``steps``.

    Examples
    --------
    >>> import statdisc as sd
    >>> sd.select("species ~ .", sd.datasets.load("iris"), size=1).selected
    ['petal_width']
    """
    wrapped = as_method(method, **keywords)
    chooser = MeasureSearch(
        wrapped, p, search, size, threshold, deepcopy(bins), n_jobs=n_jobs, progress=progress
    )
    return learn(chooser, formula, data, priors, costs, weights, subset, missing)


def measure_study(
    datasets: Mapping[str, Data],
    response: str = "class",
    subsets: int = 60,
    sizes: str = "uniform",
    classifiers: Sequence[Any] | Mapping[str, Any] = ("naive_bayes", "c45", "svm"),
    seed: int = 0,
    *,
    p: float | Sequence[float] = (1, 2, 3, 4, 5),
    bins: Bins = "mdl",
    folds: int = 10,
    cache: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Study:
    """How closely the l^p measures of random feature subsets go with classifiers' AUC.

    This is the experiment of Shin, Pino Angulo and Kuboyama, "A Theory of Feature Selection
    Measures". The AUC is one class against the rest, weighted by class size, and averaged
    over stratified folds.

    Parameters
    ----------
    datasets : mapping
        Frames by name. Every column but `response` is a feature.
    response : str
    subsets : int
        Drawn from each data set.
    sizes : {"uniform", "log-uniform"}
        How a subset's size is drawn, from 1 to all features.
    classifiers : sequence or mapping
        Fitting functions or their names. A mapping gives them names of your own, and also takes
        a Method or a scikit-learn classifier.
    seed : int
    p : float or sequence of float
    bins
        As for `lp_measure`. Only the measures see the bins.
    folds : int
    cache : path, optional
        A folder that keeps every finished cross-validation, so that a study can resume.
    n_jobs : int, optional
        Workers; -1 for all cores. The results are the same for any number.
    progress : bool, optional
        Whether to show a progress bar; by default, at a prompt.

    Returns
    -------
    Study
        With ``points``, ``curves()``, ``correlations()``, ``spearman()``, ``plot()`` and
        ``figures()``.

    Examples
    --------
    >>> import statdisc as sd
    >>> sets = {"iris": sd.datasets.load("iris")}
    >>> study = sd.measure_study(sets, "species", 5, classifiers=["naive_bayes"], p=[1, 2])
    >>> list(study.points.columns)
    ['dataset', 'subset', 'size', 'features', 'l1', 'l2', 'naive_bayes']
    """
    protocol = Protocol(response, subsets, sizes, as_orders(p), bins, folds, seed)
    return run_study(datasets, protocol, _named_methods(classifiers), cache, n_jobs, progress)


def _design(formula: str, data: Data, weights: Weights, subset: Subset, missing: Missing) -> Design:
    check_choice("missing", missing, ("auto", "drop", "raise"))
    return build_design(
        formula,
        data,
        coding="codes",
        missing="keep" if missing == "auto" else missing,
        weights=weights,
        subset=subset,
    )


def _named_methods(classifiers: Any) -> dict[str, Method]:
    import statdisc

    functions = {name: getattr(statdisc, name) for name in statdisc.__all__ if name.islower()}
    known = {name: f for name, f in functions.items() if getattr(f, "_method", None)}
    if not isinstance(classifiers, Mapping):
        listed = classifiers if isinstance(classifiers, list | tuple) else [classifiers]
        names = [
            c if isinstance(c, str) else getattr(c, "__name__", type(c).__name__) for c in listed
        ]
        if len(set(names)) < len(names):
            raise StatdiscError(f"Classifiers share a name in {quote(names)}. Pass them in a dict.")
        classifiers = dict(zip(names, listed, strict=True))
    for classifier in classifiers.values():
        if isinstance(classifier, str):
            check_choice("A classifier's name", classifier, known)
    return {
        str(name): as_method(known[c] if isinstance(c, str) else c)
        for name, c in classifiers.items()
    }
