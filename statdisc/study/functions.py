"""`measure_study`, and the reading of its arguments."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from statdisc.base.checks import check_choice, with_keyword_hints
from statdisc.base.errors import StatdiscError, listing, quote
from statdisc.base.types import Data
from statdisc.calls.family import as_method, family_named, family_names
from statdisc.learn.method import Method
from statdisc.measures.binning import Bins
from statdisc.measures.norm import as_orders
from statdisc.study.cache import Cache
from statdisc.study.result import Study, point_columns
from statdisc.study.run import Protocol, draw_subsets, run_classifiers


@with_keyword_hints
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
    """Study how well the l^p measures of random feature subsets predict classifiers' AUC.

    This is the experiment of Shin, Pino Angulo and Kuboyama, "A Theory of Feature Selection
    Measures". The AUC is that of each class against the rest, weighted by class size, and averaged
    over stratified folds.

    Parameters
    ----------
    datasets : mapping
        Data frames by name. Every column but the response is a feature.
    response : str
        The name of the class column, which must be the same in every data set.
    subsets : int
        The number of feature subsets drawn from each data set.
    sizes : {"uniform", "log-uniform"}
        The distribution of a subset's size, between 1 and the number of features.
    classifiers : sequence or mapping
        Fitting functions or their names. A mapping gives them names of your own, and may also hold
        a `Method` or a scikit-learn classifier.
    seed : int
        The random seed of the subsets and the folds.
    p : float or sequence of float
        The orders of the measure.
    bins
        As for `lp_measure`. Only the measures use the bins; the classifiers get the original
        values.
    folds : int
        The number of cross-validation folds.
    cache : path, optional
        A folder that keeps every finished cross-validation, so that an interrupted study can
        resume.
    n_jobs, progress
        As for `Fit.error`.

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
    methods = _named_methods(classifiers)
    if not isinstance(datasets, Mapping) or not datasets:
        raise StatdiscError("Pass the data sets in a dict by name, such as {'sonar': sonar}.")
    if not methods:
        raise StatdiscError("A study needs at least one classifier.")
    if taken := [name for name in point_columns(protocol) if name in methods]:
        raise StatdiscError(f"The study's table uses {listing(taken)}. Rename that classifier.")
    stored = Cache(cache)
    drawn = draw_subsets(datasets, protocol, list(methods.values()))
    return Study(protocol, drawn, run_classifiers(drawn, methods, stored, n_jobs, progress))


def _named_methods(classifiers: Any) -> dict[str, Method]:
    if not isinstance(classifiers, Mapping):
        listed = classifiers if isinstance(classifiers, list | tuple) else [classifiers]
        names = [
            c if isinstance(c, str) else getattr(c, "__name__", type(c).__name__) for c in listed
        ]
        if len(set(names)) < len(names):
            raise StatdiscError(f"Classifiers share a name in {quote(names)}. Pass them in a dict.")
        classifiers = dict(zip(names, listed, strict=True))
    return {str(name): _as_method(classifier) for name, classifier in classifiers.items()}


def _as_method(classifier: Any) -> Method:
    family = family_named(classifier) if isinstance(classifier, str) else None
    if isinstance(classifier, str) and family is None:
        check_choice("A classifier's name", classifier, family_names())
    return as_method(family.method if family else classifier)
