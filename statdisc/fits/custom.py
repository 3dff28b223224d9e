"""Fitting a classifier that the user brings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from statdisc.base.checks import with_short_help
from statdisc.base.types import Costs, Data, Groups, Missing, Priors, Subset, Weights
from statdisc.calls.external import External, GapsRefused
from statdisc.calls.family import OtherMethod, as_method
from statdisc.fits.fit import Fit, learn
from statdisc.pipeline.wrappers import Steps

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    F = TypeVar("F", bound=Fit[Any], default=Fit[Any])


@with_short_help
def fit(
    formula: str,
    data: Data | None = None,
    *,
    method: Callable[..., F] | OtherMethod,
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    groups: Groups = None,
    subset: Subset = None,
    missing: Missing = "auto",
    prepare: Steps = None,
    **settings: Any,
) -> F:
    """Fit a scikit-learn classifier, or one of your own, to a formula.

    The result has the summary, error estimates and plots of any `Fit`, and can be tuned.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing, prepare
        The arguments that all fitting functions share; see `lda`.
    method : estimator, Method or function
        A scikit-learn classifier with ``predict_proba``; a subclass of `Method`, or an instance of
        one; or a fitting function such as `lda`. A scikit-learn classifier is cloned, and any
        ``random_state`` that is None is set to 0. Its probabilities are re-weighted to any priors
        that you give. It gets the incomplete rows too if it takes NaN, or if it imputes first.
    **settings
        The method's own keywords.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import statdisc as sd
    >>> from sklearn.naive_bayes import GaussianNB
    >>> fit = sd.fit("species ~ .", sd.datasets.load("iris"), method=GaussianNB())
    >>> round(fit.error("apparent").rate, 2)
    0.04
    """
    chosen = as_method(method, **settings)
    common = priors, costs, weights, groups, subset, missing, prepare
    try:
        return learn(method, chosen, formula, data, *common)
    except GapsRefused:
        assert isinstance(chosen, External)
        method = replace(chosen, refused_gaps=True)
    return learn(method, method, formula, data, *common)
