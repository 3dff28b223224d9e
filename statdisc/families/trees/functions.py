"""Classification trees."""

from typing import Literal

from statdisc.base.types import Costs, Data, Groups, Missing, Priors, Subset, Weights
from statdisc.calls.family import fitting
from statdisc.families.trees.c45 import C45, c45_statistics
from statdisc.families.trees.cart import CART, cart_statistics
from statdisc.families.trees.result.c45 import C45Fit
from statdisc.families.trees.result.cart import CartFit
from statdisc.fits.fit import learn
from statdisc.pipeline.wrappers import Steps


@fitting(CART, CartFit, cart_statistics)
def tree(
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
    cp: float = 0.01,
    min_split: int = 20,
    min_leaf: int | None = None,
    max_depth: int = 30,
    criterion: Literal["gini", "entropy"] = "gini",
    surrogates: int = 5,
    prune: Literal["min", "1se"] | None = None,
    folds: int = 10,
    seed: int = 0,
) -> CartFit:
    r"""A classification tree by CART, with the defaults and results of R's rpart.

    Each node t is split in two, at a cut point of a numeric variable or by a subset of a factor's
    levels. With :math:`p(t)` the probability of reaching a node, the split maximises the fall in
    impurity,

    .. math:: p(t) \, i(t) - p(t_L) \, i(t_L) - p(t_R) \, i(t_R).

    The impurity is Gini's :math:`i = 1 - \sum_r p_r^2` or the entropy
    :math:`i = -\sum_r p_r \log p_r`. The tree is then pruned to the branches that lower the risk
    (the expected cost) by more than ``cp`` times the root's risk per split. Priors and costs affect
    the splits, the pruning and the decisions.

    A case that lacks the variable of a split follows the best surrogate split for which it has a
    value. If there is none, it goes with the majority.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing, prepare
        The arguments that all fitting functions share; see `lda`.
    cp : float
        The complexity parameter: the penalty for each split, as a share of the root's risk.
    min_split : int
        The fewest cases that a node must have to be split.
    min_leaf : int, optional
        The fewest cases on each side of a split. The default is a third of ``min_split``.
    max_depth : int
        The greatest depth of a node. The root has depth 0.
    criterion : {"gini", "entropy"}
        The measure of impurity.
    surrogates : int
        The largest number of surrogate splits that are kept for each split.
    prune : {"min", "1se"}, optional
        "min" prunes further, to the subtree with the lowest cross-validated risk. "1se" takes the
        smallest subtree within one standard error of the lowest risk. Error estimates repeat this
        choice in every refit.
    folds, seed : int
        The number of folds and the random seed of the stratified cross-validation behind ``prune``
        and `CartFit.cp_table`.

    Returns
    -------
    CartFit
        With ``nodes``, ``rules()``, ``splits``, ``importance``, ``cp_table`` and ``prune(cp)``.

    Notes
    -----
    The best subset of a factor's levels is found exactly for two classes, or for up to 14 levels in
    a node. Otherwise the levels are sorted by their share of each class in turn, and the best cut
    of these orders is improved by moving one level at a time.

    Examples
    --------
    >>> import statdisc as sd
    >>> penguins = sd.datasets.load("penguins")
    >>> fit = sd.tree("species ~ . - year", penguins)
    >>> fit.nodes.query("is_leaf")[["split", "n", "errors", "prediction"]]
                               split    n  errors prediction
    node
    4         bill_length_mm < 43.35  151       5     Adelie
    5        bill_length_mm >= 43.35   63       5  Chinstrap
    6   island in {Dream, Torgersen}    7       2  Chinstrap
    7                island = Biscoe  123       0     Gentoo
    """
    method = CART(cp, min_split, min_leaf, max_depth, criterion, surrogates, prune, folds, seed)
    common = priors, costs, weights, groups, subset, missing, prepare
    return learn(tree, method, formula, data, *common)


@fitting(C45, C45Fit, c45_statistics)
def c45(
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
    confidence: float = 0.25,
    min_leaf: int = 2,
) -> C45Fit:
    r"""A classification tree by C4.5, with the defaults and results of Weka's J48.

    A node is split at a cut point of a numeric variable, or into one branch for each level of a
    factor. Among the splits S with at least the average information gain, the tree takes the one
    with the largest gain ratio,

    .. math:: \frac{H(Y) - H(Y \mid S)}{H(S)},

    where H is the entropy and Y the class. Pruning works from the leaves up. It replaces a branch
    by a leaf, or by its largest sub-branch, if that does not raise an upper confidence limit for
    the number of errors.

    A case that lacks the variable of a split is divided among all branches, in proportion to their
    sizes. If the priors or costs favour a rare class, the other classes are weighted down in
    growing and pruning, at most until all classes weigh the same.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing, prepare
        The arguments that all fitting functions share; see `lda`.
    confidence : float
        The tail probability of the confidence limit, above 0 and at most 0.5. Smaller values prune
        more.
    min_leaf : int
        The fewest cases that at least two branches of a split must each have.

    Returns
    -------
    C45Fit
        With ``nodes``, ``rules()`` and ``importance``.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.c45("species ~ .", sd.datasets.load("iris"))
    >>> fit.nodes.query("is_leaf")[["split", "n", "errors", "prediction"]]
                        split   n  errors  prediction
    node
    2      petal_width <= 0.6  50       0      setosa
    5     petal_length <= 4.9  48       1  versicolor
    7      petal_width <= 1.5   3       0   virginica
    8       petal_width > 1.5   3       1  versicolor
    9       petal_width > 1.7  46       1   virginica
    """
    method = C45(confidence, min_leaf)
    common = priors, costs, weights, groups, subset, missing, prepare
    return learn(c45, method, formula, data, *common)
