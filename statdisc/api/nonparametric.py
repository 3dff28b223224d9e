"""Nearest neighbours, estimated densities and the support vector machine."""

from typing import Literal, cast

from statdisc.api.common import fitting
from statdisc.core.types import Costs, Data, Missing, Priors, Subset, Weights
from statdisc.methods.kda import KDA
from statdisc.methods.naive_bayes import NaiveBayes
from statdisc.methods.neighbors.knn import KNN
from statdisc.methods.svm import SVM
from statdisc.results.densities import KernelFit, NaiveBayesFit
from statdisc.results.learn import learn
from statdisc.results.neighbors import NeighborsFit
from statdisc.results.svm import SVMFit


@fitting(KNN)
def knn(
    formula: str,
    data: Data = None,
    *,
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    subset: Subset = None,
    missing: Missing = "auto",
    k: int = 5,
    metric: Literal["euclidean", "manhattan", "minkowski", "mahalanobis"] = "euclidean",
    scale: bool = True,
    p: float | None = None,
) -> NeighborsFit:
    r"""The k-nearest-neighbour rule, with exact neighbours.

    If :math:`k_r` of the k cases nearest to x are among the :math:`n_r` of class r, then

    .. math:: P(r \mid x) \propto \pi_r \, k_r / n_r,

    which under proportional priors is the share of the votes. Every case tied at the k-th
    distance votes. A tied vote goes to the class whose voters are nearer on average, and then
    by class order. A factor enters as one indicator for each level, or one for two levels.

    Parameters
    ----------
    {common}
    k : int
        The number of neighbours. A row of weight 3 counts as three. `tune` can choose it.
    metric : {"euclidean", "manhattan", "minkowski", "mahalanobis"}
        The last uses the covariance of all cases, whatever their class.
    scale : bool
        Whether each column is divided by its standard deviation.
    p : float, optional
        The power of the Minkowski distance, from 1 to ``math.inf``; by default 2.

    Returns
    -------
    NeighborsFit
        With ``neighbors(new)``.

    Examples
    --------
    >>> import statdisc as sd
    >>> iris = sd.datasets.load("iris")
    >>> fit = sd.knn("species ~ .", iris.drop(index=70), k=5)
    >>> fit.predict_proba(iris.loc[[70]]).loc[70].tolist()
    [0.0, 0.4, 0.6]
    """
    method = KNN(k, metric, scale, p)
    return cast(NeighborsFit, learn(method, formula, data, priors, costs, weights, subset, missing))


@fitting(KDA)
def kda(
    formula: str,
    data: Data = None,
    *,
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    subset: Subset = None,
    missing: Missing = "auto",
    bandwidth: Literal["scott", "silverman"] | float = "scott",
) -> KernelFit:
    r"""Kernel discriminant analysis: the Bayes rule on a kernel estimate of each class density.

    With :math:`s_{rj}` the standard deviation of column j among the :math:`n_r` cases of class r,

    .. math:: \hat f_r(x) = \frac{1}{n_r} \sum_{i \in r} \prod_j \frac{1}{h_r s_{rj}}
              \varphi\Big(\frac{x_j - x_{ij}}{h_r s_{rj}}\Big).

    A factor with L levels has Aitchison and Aitken's kernel: a case keeps :math:`1 - \lambda`
    at its own level and spreads the rest evenly over the others, where
    :math:`\lambda = (1 - 1/L) \, h_r^2 / (1 + h_r^2)`.

    Parameters
    ----------
    {common}
    bandwidth : {"scott", "silverman"} or float
        The multiple h, which `tune` can choose. With d numeric columns, Scott's rule is
        :math:`n_r^{-1/(d+4)}` and Silverman's is :math:`(n_r (d+2) / 4)^{-1/(d+4)}`.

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
    return cast(KernelFit, learn(method, formula, data, priors, costs, weights, subset, missing))


@fitting(NaiveBayes)
def naive_bayes(
    formula: str,
    data: Data = None,
    *,
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    subset: Subset = None,
    missing: Missing = "auto",
    laplace: float = 1,
    density: Literal["normal", "kernel"] = "normal",
) -> NaiveBayesFit:
    r"""Naive Bayes: the Bayes rule if the terms are independent within each class.

    .. math:: P(r \mid x) \propto \pi_r \prod_j \hat f_{rj}(x_j).

    A missing value is skipped, in learning and in predicting. Level l of a factor with L levels
    has the probability :math:`(n_{rl} + a) / (n_r + a L)`. An interaction of factors is one
    factor, so ``a:b`` in place of ``a + b`` lets the two depend on each other.

    Parameters
    ----------
    {common}
    laplace : float
        The count a that is added to every level in every class.
    density : {"normal", "kernel"}
        For numbers: a normal curve, or a kernel estimate with R's default bandwidth.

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
    fit = learn(method, formula, data, priors, costs, weights, subset, missing)
    return cast(NaiveBayesFit, fit)


@fitting(SVM)
def svm(
    formula: str,
    data: Data = None,
    *,
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    subset: Subset = None,
    missing: Missing = "auto",
    kernel: Literal["linear", "rbf", "radial", "poly", "polynomial", "sigmoid"] = "linear",
    C: float = 1.0,
    scale: bool = True,
    gamma: float | None = None,
    degree: int = 3,
    coef0: float = 0.0,
) -> SVMFit:
    r"""The support vector machine, from libsvm, with calibrated probabilities.

    For each pair of classes, coded :math:`y = \pm 1`, it finds the f that minimises

    .. math:: \tfrac12 \lVert f \rVert^2 + C \sum_i \max\big(0,\, 1 - y_i f(x_i)\big).

    A sigmoid, fitted to values of f held out in five folds, turns them into probabilities, and
    those of all pairs are coupled into one posterior. The decision follows that posterior, so
    priors and costs apply; near a boundary it can differ from the sign of f.

    Parameters
    ----------
    {common}
    kernel : {"linear", "rbf", "poly", "sigmoid"}
        :math:`u^\top v`; :math:`\exp(-\gamma \lVert u - v \rVert^2)`;
        :math:`(\gamma u^\top v + c_0)^d`; :math:`\tanh(\gamma u^\top v + c_0)`.
        R's names "radial" and "polynomial" work too.
    C : float
        The price of a case inside the margin. `tune` can choose it, and `gamma`.
    scale : bool
        Whether each column is standardised.
    gamma : float, optional
        By default 1 over the number of columns.
    degree : int
        The d of the polynomial kernel.
    coef0 : float
        The :math:`c_0` of the polynomial and sigmoid kernels.

    Returns
    -------
    SVMFit
        With ``decision_values(new)``, ``n_support`` and, for the linear kernel, ``coefficients``.

    Examples
    --------
    >>> import statdisc as sd
    >>> wine = sd.datasets.load("wine")
    >>> fit = sd.svm("cultivar ~ .", wine, kernel="rbf", C=10)
    >>> fit.error("apparent").rate
    0.0
    """
    method = SVM(kernel, C, scale, gamma, degree, coef0)
    return cast(SVMFit, learn(method, formula, data, priors, costs, weights, subset, missing))
