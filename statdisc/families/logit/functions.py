"""The multinomial and the proportional-odds logit."""

from collections.abc import Hashable
from typing import Literal

from statdisc.base.types import Costs, Data, Groups, Missing, Priors, Subset, Weights
from statdisc.calls.family import fitting
from statdisc.families.logit.multilogit import Multilogit
from statdisc.families.logit.ordinal import Ordinal
from statdisc.families.logit.result.multilogit import LogitFit
from statdisc.families.logit.result.ordinal import OrdinalFit
from statdisc.families.logit.statistics import logit_statistics, ordinal_statistics
from statdisc.fits.fit import learn
from statdisc.pipeline.wrappers import Steps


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
    prepare: Steps = None,
    reference: Hashable | None = None,
    penalty: Literal["firth"] | float | None = None,
) -> LogitFit:
    r"""The multinomial logit; for two classes, logistic regression.

    It models the posterior probabilities directly, and assumes nothing about the distribution of x:

    .. math:: P(r \mid x) = \exp(x^\top \beta_r) / \sum_s \exp(x^\top \beta_s),

    with :math:`\beta = 0` for the reference class. Priors do not change the coefficients. They
    re-weight each class's predicted probability by the ratio of its prior to its sample share.

    If the terms separate the classes, the likelihood has no maximum. The default is then Firth's
    fit, with a warning that names the terms. Past 500 coefficients it is a ridge of weight 1.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing, prepare
        The arguments that all fitting functions share; see `lda`.
    reference : label, optional
        The baseline class of the log odds. The default is the first class.
    penalty : "firth" or float, optional
        "firth" adds half the log determinant of the information matrix to the log-likelihood, which
        reduces bias and keeps every estimate finite. A number :math:`\lambda` gives a ridge penalty
        of :math:`\lambda / 2` times the sum of the squared slopes of the standardised columns. The
        ridge centres the slopes over the classes, so that the choice of ``reference`` changes no
        prediction. 0 is plain maximum likelihood even under separation, where it gives the
        predictions in the limit, and no standard errors.

    Returns
    -------
    LogitFit
        With ``params``, ``bse``, ``pvalues`` and the like as statsmodels names them, and
        ``odds_ratios()``, ``anova()`` and ``margins()``.

    Examples
    --------
    >>> import statdisc as sd
    >>> credit = sd.datasets.load("south_german")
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
    common = priors, costs, weights, groups, subset, missing, prepare
    return learn(multilogit, method, formula, data, *common)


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
    prepare: Steps = None,
    penalty: Literal["firth", 0] | None = None,
) -> OrdinalFit:
    r"""The proportional-odds logit for an ordered response, as in R's ``MASS::polr``.

    One set of slopes :math:`\beta` serves every threshold :math:`\zeta_k` between adjacent classes:

    .. math:: \operatorname{logit} \, P(y \le k \mid x) = \zeta_k - x^\top \beta.

    The classes are in the order of a Categorical, and otherwise sorted. Three or more text labels
    in no order but the alphabet's are an error, which shows how to give one. Priors re-weight the
    probabilities, as in `multilogit`. The decision is the most probable class, unless you give
    costs, which can make near misses cheaper.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing, prepare
        The arguments that all fitting functions share; see `lda`.
    penalty : "firth" or 0, optional
        "firth" adds half the log determinant of the expected information to the log-likelihood,
        which keeps every estimate finite. The default does so, with a warning, only if the terms
        separate the classes. 0 is plain maximum likelihood even then.

    Returns
    -------
    OrdinalFit
        With ``params``, ``bse``, ``thresholds``, ``odds_ratios()``, ``anova()`` and the test
        ``proportional_odds()``.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.ordinal("employment ~ age + duration", sd.datasets.load("south_german"))
    >>> fit.odds_ratios()["odds_ratio"].round(2).to_dict()
    {'age': 1.05, 'duration': 1.01}
    """
    method = Ordinal(penalty)
    common = priors, costs, weights, groups, subset, missing, prepare
    return learn(ordinal, method, formula, data, *common)
