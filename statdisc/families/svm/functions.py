"""The support vector machine's fitting function."""

from typing import Literal

from statdisc.base.types import Costs, Data, Groups, Missing, Priors, Subset, Weights
from statdisc.calls.family import fitting
from statdisc.families.svm.machines import SVM
from statdisc.families.svm.result import SVMFit
from statdisc.fits.fit import learn
from statdisc.pipeline.wrappers import Steps


@fitting(SVM, SVMFit)
def svm(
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
    kernel: Literal["linear", "rbf", "radial", "poly", "polynomial", "sigmoid"] = "linear",
    C: float = 1.0,
    scale: bool = True,
    gamma: float | None = None,
    degree: int = 3,
    coef0: float = 0.0,
) -> SVMFit:
    r"""The support vector machine, with calibrated probabilities.

    For each pair of classes, coded :math:`y = \pm 1`, it finds the decision function f that
    minimises

    .. math:: \tfrac12 \lVert f \rVert^2 + C \sum_i \max\bigl(0,\, 1 - y_i f(x_i)\bigr).

    A sigmoid, fitted to the held-out values of f from five folds, turns f into a probability. The
    probabilities of all pairs are then coupled into one posterior. The decision follows the
    posterior, so priors and costs apply, and near a boundary it can disagree with the sign of f.

    If the priors or costs favour a rare class, the losses of the other classes are weighted down,
    at most until all classes weigh the same.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing, prepare
        The arguments that all fitting functions share; see `lda`.
    kernel : {"linear", "rbf", "poly", "sigmoid"}
        The kernels are, in this order, :math:`u^\top v`,
        :math:`\exp(-\gamma \lVert u - v \rVert^2)`, :math:`(\gamma u^\top v + c_0)^d` and
        :math:`\tanh(\gamma u^\top v + c_0)`. R's names "radial" and "polynomial" work too.
    C : float
        The penalty for violating the margin. `tune` can choose it, and ``gamma`` too.
    scale : bool
        Whether each column is standardised.
    gamma : float, optional
        The :math:`\gamma` of the non-linear kernels. The default is 1 over the number of columns.
    degree : int
        The degree d of the polynomial kernel.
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
    common = priors, costs, weights, groups, subset, missing, prepare
    return learn(svm, method, formula, data, *common)
