"""Discriminant analysis in the style of R.

>>> import statdisc as sd
>>> fit = sd.lda("species ~ bill_length_mm + bill_depth_mm", sd.datasets.load("penguins"))
>>> fit.classes
['Adelie', 'Chinstrap', 'Gentoo']

``fit.summary()`` prints the model's tables, and the apparent error beside an honest one.
"""

from typing import TYPE_CHECKING, Any

from statdisc import datasets
from statdisc.api.custom import fit
from statdisc.api.gaussian import fisher, lda, qda, rda
from statdisc.api.logit import multilogit
from statdisc.api.measures import feature_measures, lp_distance, lp_measure, measure_study, select
from statdisc.api.nonparametric import kda, knn, naive_bayes, svm
from statdisc.api.simulation import Population, learning_curve
from statdisc.api.trees import c45, tree
from statdisc.api.workflows import compare, stepwise, tune
from statdisc.core.errors import StatdiscError, StatdiscWarning
from statdisc.core.method import Method, Rule
from statdisc.core.sample import Sample
from statdisc.resampling.schemes import CV, LOO, Bootstrap, NestedCV, Subsample
from statdisc.results.fit import Fit

if TYPE_CHECKING:
    from statdisc.api.estimator import Classifier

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


def __getattr__(name: str) -> Any:
    if name != "Classifier":
        raise AttributeError(f"module 'statdisc' has no attribute {name!r}")
    from statdisc.api.estimator import Classifier  # which loads scikit-learn

    return Classifier


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
