"""The fitting functions of kernel discriminant analysis and naive Bayes."""

from typing import Literal

from statdisc.base.types import Costs, Data, Groups, Missing, Priors, Subset, Weights
from statdisc.calls.family import fitting
from statdisc.families.densities.kda import KDA
from statdisc.families.densities.naive_bayes import NaiveBayes
from statdisc.families.densities.result import KernelFit, NaiveBayesFit
from statdisc.fits.fit import learn
from statdisc.pipeline.wrappers import Steps


@fitting(KDA, KernelFit)
def kda(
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
    bandwidth: Literal["scott", "silverman"] | float = "scott",
) -> KernelFit:
    r"""Kernel discriminant analysis: the Bayes rule on a kernel estimate of each class density.

    Let :math:`s_{rj}` be the standard deviation of column j among the :math:`n_r` cases of class r,
    and :math:`\varphi` the standard normal density. The density of class r is estimated as

    .. math:: \hat f_r(x) = \frac{1}{n_r} \sum_{i \in r} \prod_j \frac{1}{h_r s_{rj}}
              \varphi\Bigl(\frac{x_j - x_{ij}}{h_r s_{rj}}\Bigr).

    A factor with L levels has Aitchison and Aitken's kernel. It gives a case's own level the weight
    :math:`1 - \lambda` and spreads the rest evenly over the other levels, with
    :math:`\lambda = (1 - 1/L) \, h_r^2 / (1 + h_r^2)`.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing, prepare
        The arguments that all fitting functions share; see `lda`.
    bandwidth : {"scott", "silverman"} or float
        The bandwidth :math:`h_r` in standard deviations, which `tune` can choose. With d numeric
        columns, Scott's rule is :math:`n_r^{-1/(d+4)}` and Silverman's is
        :math:`(n_r (d+2) / 4)^{-1/(d+4)}`.

    Returns
    -------
    KernelFit
        With ``bandwidths`` and ``plot("densities")``.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.kda("species ~ petal_length", sd.datasets.load("iris"), bandwidth=0.5)
    >>> fit.predict({"petal_length": [1.5, 4.0, 6.0]}).tolist()
    ['setosa', 'versicolor', 'virginica']
    """
    method = KDA(bandwidth)
    common = priors, costs, weights, groups, subset, missing, prepare
    return learn(kda, method, formula, data, *common)


@fitting(NaiveBayes, NaiveBayesFit)
def naive_bayes(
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
    laplace: float = 1,
    density: Literal["normal", "kernel"] = "normal",
) -> NaiveBayesFit:
    r"""Naive Bayes: the Bayes rule if the terms are independent within each class.

    With the prior :math:`\pi_r`, and :math:`\hat f_{rj}` the estimated density of term j in class
    r,

    .. math:: P(r \mid x) \propto \pi_r \prod_j \hat f_{rj}(x_j).

    A missing value is skipped, both in fitting and in prediction. Level l of a factor with L levels
    has the probability :math:`(n_{rl} + a) / (n_r + a L)`. An interaction of factors counts as one
    factor, so ``a:b`` in place of ``a + b`` lets the two depend on each other.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing, prepare
        The arguments that all fitting functions share; see `lda`.
    laplace : float
        The count a that is added to every level in every class.
    density : {"normal", "kernel"}
        The density of a numeric term: normal, or a kernel estimate with R's default bandwidth.

    Returns
    -------
    NaiveBayesFit
        With ``means``, ``std``, ``probabilities`` and ``plot("densities")``.

    Examples
    --------
    >>> import statdisc as sd
    >>> penguins = sd.datasets.load("penguins")
    >>> fit = sd.naive_bayes("species ~ island + bill_length_mm", penguins)
    >>> fit.nobs, fit.n_dropped
    (344, 0)
    >>> fit.predict({"island": ["Torgersen"], "bill_length_mm": [None]}).tolist()
    ['Adelie']
    """
    method = NaiveBayes(laplace, density)
    common = priors, costs, weights, groups, subset, missing, prepare
    return learn(naive_bayes, method, formula, data, *common)
