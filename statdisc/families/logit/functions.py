"""The multinomial and the proportional-odds logit."""

from collections.abc import Hashable
from typing import Literal

from statdisc.core.types import Costs, Data, Groups, Missing, Priors, Subset, Weights
from statdisc.families.logit.cumulative import Ordinal
from statdisc.families.logit.cumulative_tests import ordinal_statistics
from statdisc.families.logit.inference import logit_statistics
from statdisc.families.logit.multilogit import Multilogit
from statdisc.families.logit.ordinal_result import OrdinalFit
from statdisc.families.logit.result import LogitFit
from statdisc.model.family import fitting
from statdisc.model.fit import learn


@fitting(Multilogit, LogitFit, logit_statistics)
def multilogit(
    formula: str,
    data: Data | None = None,
    *,
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    groups: Groups = None,
    subset: Subset = None,
    missing: Missing = "auto",
    reference: Hashable | None = None,
    penalty: Literal["firth"] | float | None = None,
) -> LogitFit:
    r"""The multinomial logit; for two classes, logistic regression.

    It estimates the posterior directly, and assumes nothing about the distribution of x:

    .. math:: P(r \mid x) = \exp(x^\top \beta_r) / \sum_s \exp(x^\top \beta_s),

    with :math:`\beta = 0` for the reference class. Priors leave the coefficients alone: they
    re-weight the predicted probabilities by prior over sample share.

    If the terms separate classes, some maximum-likelihood estimates are infinite. The fit then
    warns, names the terms and withholds Wald tests, but still predicts.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing
        As for `statdisc.lda`: an R formula, a frame, and what every fitting function takes.
    reference : label, optional
        The class that the others are set against; by default, the first.
    penalty : "firth" or float, optional
        "firth" adds half the log determinant of the information to the log-likelihood, which
        reduces bias and keeps every estimate finite. A number is a ridge weight: half of it,
        times the sum of the squared slopes on standardised columns, is subtracted. The slopes
        are centred over the classes for this, so that `reference` changes no prediction.

    Returns
    -------
    LogitFit
        With ``params``, ``bse``, ``pvalues`` and the like as statsmodels names them, and
        ``odds_ratios()``, ``anova()`` and ``margins()``.

    Examples
    --------
    >>> import statdisc as sd
    >>> credit = sd.datasets.load("credit")
    >>> fit = sd.multilogit("risk ~ duration + age", credit, reference="good")
    >>> fit.params.round(3)
                 bad
    term
    Intercept -1.025
    duration   0.037
    age       -0.018
    >>> iris = sd.datasets.load("iris")
    >>> sd.multilogit("species ~ .", iris, penalty="firth").converged
    True
    """
    method = Multilogit(reference, penalty)
    return learn(multilogit, method, formula, data, priors, costs, weights, groups, subset, missing)


@fitting(Ordinal, OrdinalFit, ordinal_statistics)
def ordinal(
    formula: str,
    data: Data | None = None,
    *,
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    groups: Groups = None,
    subset: Subset = None,
    missing: Missing = "auto",
) -> OrdinalFit:
    r"""The proportional-odds logit for an ordered response, as R's ``MASS::polr`` has it.

    One set of slopes serves every threshold between two classes:

    .. math:: \operatorname{logit} P(y \le k \mid x) = \zeta_k - x^\top \beta.

    The order is that of a Categorical, or of numbers. Text that is no ordered Categorical gets a
    warning, which shows the order that was taken. Priors re-weight the probabilities, as in
    `multilogit`. The decision is the most probable class; costs can make near misses cheaper.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing
        As for `statdisc.lda`: an R formula, a frame, and what every fitting function takes.

    Returns
    -------
    OrdinalFit
        With ``params``, ``bse``, ``thresholds``, ``odds_ratios()``, ``anova()`` and the test
        ``proportional_odds()``.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.ordinal("installment_rate ~ log(amount) + duration", sd.datasets.load("credit"))
    >>> fit.thresholds.index.tolist()
    ['1|2', '2|3', '3|4']
    """
    return learn(ordinal, Ordinal(), formula, data, priors, costs, weights, groups, subset, missing)
