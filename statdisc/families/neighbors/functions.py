"""The nearest-neighbour rule's fitting function."""

from typing import Literal

from statdisc.base.types import Costs, Data, Groups, Missing, Priors, Subset, Weights
from statdisc.calls.family import fitting
from statdisc.families.neighbors.knn import KNN, knn_statistics
from statdisc.families.neighbors.result import NeighborsFit
from statdisc.fits.fit import learn
from statdisc.pipeline.wrappers import Steps


@fitting(KNN, NeighborsFit, knn_statistics)
def knn(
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
    k: int = 5,
    metric: Literal["euclidean", "manhattan", "minkowski", "mahalanobis"] = "euclidean",
    scale: bool = True,
    p: float | None = None,
) -> NeighborsFit:
    r"""The k-nearest-neighbour rule, with exact neighbours.

    If class r has :math:`n_r` cases and the prior :math:`\pi_r`, and :math:`k_r` of the k cases
    nearest to x belong to it, then

    .. math:: P(r \mid x) \propto \pi_r \, k_r / n_r.

    Under proportional priors this is the class's share of the votes. All cases that are tied at the
    k-th distance vote. A tied vote goes to the class whose voters are nearer on average, and then
    to the earlier class. A factor has an indicator column for each level, or one column for two
    levels.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing, prepare
        The arguments that all fitting functions share; see `lda`.
    k : int
        The number of neighbours, which `tune` can choose. A row of weight 3 counts as three.
    metric : {"euclidean", "manhattan", "minkowski", "mahalanobis"}
        The distance. "mahalanobis" uses the covariance of all cases, whatever their class.
    scale : bool
        Whether each column is divided by its standard deviation.
    p : float, optional
        For ``metric="minkowski"``, the power, from 1 to ``math.inf``. The default is 2.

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
    common = priors, costs, weights, groups, subset, missing, prepare
    return learn(knn, method, formula, data, *common)
