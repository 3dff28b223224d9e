"""Classification trees."""

from typing import Literal

from statdisc.core.types import Costs, Data, Groups, Missing, Priors, Subset, Weights
from statdisc.families.trees.c45 import C45, c45_statistics
from statdisc.families.trees.c45_result import C45Fit
from statdisc.families.trees.cart import CART, cart_statistics
from statdisc.families.trees.cart_result import CartFit
from statdisc.model.family import fitting
from statdisc.model.fit import learn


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
    r"""A classification tree by CART, with rpart's defaults and results.

    Each node t is split in two, at a cut of a number or by a subset of a factor's levels,
    where the impurity falls most:

    .. math:: p(t) \, i(t) - p(t_L) \, i(t_L) - p(t_R) \, i(t_R),

    with Gini's :math:`i = 1 - \sum_r p_r^2` or the entropy :math:`i = -\sum_r p_r \log p_r`.
    The tree is then cut back to the branches that lower the risk by more than `cp` times the
    root's risk per split. Priors and costs enter the splits, the pruning and the decisions.

    A case that lacks a split's variable follows the best surrogate split for which it has
    a value, and failing that the majority.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing
        As for `statdisc.lda`: an R formula, a frame, and what every fitting function takes.
    cp : float
        The price of a split, as a share of the root's risk.
    min_split : int
        The fewest cases in a node that is split.
    min_leaf : int, optional
        The fewest cases on each side of a split; by default a third of `min_split`.
    max_depth : int
        The root has depth 0.
    criterion : {"gini", "entropy"}
    surrogates : int
        The most surrogates kept for a split.
    prune : {"min", "1se"}, optional
        Prune further, to the subtree of least cross-validated risk or the smallest within one
        standard error of that. Error estimates repeat this choice in every split.
    folds, seed : int
        For the stratified cross-validation behind `prune` and ``cp_table``.

    Returns
    -------
    CartFit
        With ``nodes``, ``rules()``, ``splits``, ``importance``, ``cp_table`` and ``prune(cp)``.

    Notes
    -----
    The best subset of levels is found exactly for two classes, or for up to 14 levels in a
    node. Beyond that, the levels are cut in the order of each class's share, and the best of
    these subsets is improved one level at a time.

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
    return learn(tree, method, formula, data, priors, costs, weights, groups, subset, missing)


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
    confidence: float = 0.25,
    min_leaf: int = 2,
) -> C45Fit:
    r"""A classification tree by C4.5, with the defaults and results of Weka's J48.

    A node is split at a cut of a number, or into a branch for each level of a factor. Among
    the splits S of at least average information gain, it takes that of the best gain ratio,

    .. math:: \frac{H(Y) - H(Y \mid S)}{H(S)}.

    From the leaves up, a branch is then replaced by a leaf, or by its largest sub-branch, if
    that does not raise an upper confidence limit for its errors.

    A case that lacks a split's variable goes down every branch, in parts as large as the
    branches are. Priors and costs leave the tree alone: they enter the decisions.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing
        As for `statdisc.lda`: an R formula, a frame, and what every fitting function takes.
    confidence : float
        The tail probability of the limit, above 0 and at most 0.5. Smaller values prune more.
    min_leaf : int
        At least two branches of a split have this many cases.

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
    return learn(c45, method, formula, data, priors, costs, weights, groups, subset, missing)
