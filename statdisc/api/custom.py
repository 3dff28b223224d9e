"""Fitting a classifier that the user brings."""

from typing import Any

from statdisc.api.common import fitting
from statdisc.core.types import Costs, Data, Missing, Priors, Subset, Weights
from statdisc.methods.resolve import as_method
from statdisc.results.fit import Fit
from statdisc.results.learn import learn


@fitting()
def fit(
    formula: str,
    data: Data = None,
    *,
    method: Any,
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    subset: Subset = None,
    missing: Missing = "auto",
    **settings: Any,
) -> Fit[Any]:
    """Give any classifier formulas, summaries, honest error, tuning and plots.

    Parameters
    ----------
    {common}
    method : estimator, Method or function
        A scikit-learn classifier with ``predict_proba``, which is cloned; a subclass of
        `statdisc.Method`; or a fitting function such as `statdisc.lda`.
    **settings
        The method's own keywords.

    Examples
    --------
    >>> import statdisc as sd
    >>> from sklearn.naive_bayes import GaussianNB
    >>> fit = sd.fit("species ~ .", sd.datasets.load("iris"), method=GaussianNB())
    >>> round(fit.error("apparent").rate, 2)
    0.04
    """
    chosen = as_method(method, **settings)
    return learn(chosen, formula, data, priors, costs, weights, subset, missing)
