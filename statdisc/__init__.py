"""Discriminant analysis in the style of R.

>>> import statdisc as sd
>>> fit = sd.lda("species ~ bill_length_mm + bill_depth_mm", sd.datasets.load("penguins"))
>>> fit.classes
['Adelie', 'Chinstrap', 'Gentoo']

``fit.summary()`` prints the model's tables, and the apparent error beside an honest one.
"""

import importlib
from typing import TYPE_CHECKING, Any

from statdisc import datasets
from statdisc.core.errors import StatdiscError, StatdiscWarning

if TYPE_CHECKING:
    from statdisc.api.custom import fit
    from statdisc.api.estimator import Classifier
    from statdisc.api.gaussian import fisher, lda, qda, rda
    from statdisc.api.logit import multilogit
    from statdisc.api.measures import (
        feature_measures,
        lp_distance,
        lp_measure,
        measure_study,
        select,
    )
    from statdisc.api.nonparametric import kda, knn, naive_bayes, svm
    from statdisc.api.simulation import Population, learning_curve
    from statdisc.api.trees import c45, tree
    from statdisc.api.workflows import compare, stepwise, tune
    from statdisc.core.method import Method, Rule
    from statdisc.core.sample import Sample
    from statdisc.resampling.schemes import CV, LOO, Bootstrap, NestedCV, Subsample
    from statdisc.results.fit import Fit

__version__ = "0.1.0"

__all__ = [
    "CV",
    "LOO",
    "Bootstrap",
    "Classifier",
    "Fit",
    "Method",
    "NestedCV",
    "Population",
    "Rule",
    "Sample",
    "StatdiscError",
    "StatdiscWarning",
    "Subsample",
    "c45",
    "compare",
    "datasets",
    "feature_measures",
    "fisher",
    "fit",
    "kda",
    "knn",
    "lda",
    "learning_curve",
    "lp_distance",
    "lp_measure",
    "measure_study",
    "multilogit",
    "naive_bayes",
    "qda",
    "rda",
    "select",
    "stepwise",
    "svm",
    "tree",
    "tune",
]

#: Each is imported at its first use, so that nobody waits for methods that they never call.
_HOMES = {
    "api.custom": ["fit"],
    "api.estimator": ["Classifier"],
    "api.gaussian": ["fisher", "lda", "qda", "rda"],
    "api.logit": ["multilogit"],
    "api.measures": ["feature_measures", "lp_distance", "lp_measure", "measure_study", "select"],
    "api.nonparametric": ["kda", "knn", "naive_bayes", "svm"],
    "api.simulation": ["Population", "learning_curve"],
    "api.trees": ["c45", "tree"],
    "api.workflows": ["compare", "stepwise", "tune"],
    "core.method": ["Method", "Rule"],
    "core.sample": ["Sample"],
    "resampling.schemes": ["CV", "LOO", "Bootstrap", "NestedCV", "Subsample"],
    "results.fit": ["Fit"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"statdisc.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'statdisc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
