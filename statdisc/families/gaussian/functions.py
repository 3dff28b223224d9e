"""Discriminant analysis with normal classes."""

from typing import Literal

from statdisc.core.types import Costs, Data, Groups, Missing, Priors, Subset, Weights
from statdisc.families.gaussian.covariance import Shrinkage
from statdisc.families.gaussian.linear import LDA, Fisher
from statdisc.families.gaussian.linear_result import LinearFit
from statdisc.families.gaussian.quadratic import QDA
from statdisc.families.gaussian.quadratic_result import QuadraticFit
from statdisc.families.gaussian.regularised import RDA
from statdisc.families.gaussian.statistics import normal_statistics
from statdisc.families.gaussian.typicality import held_out_distances
from statdisc.model.family import fitting
from statdisc.model.fit import learn


@fitting(LDA, LinearFit, normal_statistics, held_out_distances)
def lda(
    formula: str,
    data: Data | None = None,
    *,
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    groups: Groups = None,
    subset: Subset = None,
    missing: Missing = "auto",
    shrinkage: Shrinkage = None,
    robust: bool = False,
) -> LinearFit:
    r"""Linear discriminant analysis: the Bayes rule for normal classes with one covariance.

    With the class means, the pooled covariance :math:`S = W / (n - g)` and priors :math:`\pi_r`,

    .. math:: P(r \mid x) \propto \pi_r \exp(-(x - \bar x_r)^\top S^{-1} (x - \bar x_r) / 2).

    Parameters
    ----------
    formula : str
        ``"response ~ terms"``, as in R. It is Python code, so it must be trusted.
    data : DataFrame or dict, optional
        A pandas, polars or Arrow frame. Left out, the variables come from the caller's scope. A
        pyarrow dataset, polars LazyFrame, DuckDB relation or Dask frame is read in batches, by the
        normal rules, naive Bayes and `multilogit`.
    priors : "proportional", "equal", mapping or sequence, optional
        By label, or in class order.
    costs : DataFrame or mapping, optional
        Truth in rows and decision in columns, or ``{(truth, decision): cost}``.
        Errors left out cost 1.
    weights : str or array, optional
        Frequency weights: the fit equals that on repeated rows.
    groups : str or array, optional
        The patient, site or speaker of each row, where rows of one group are not independent.
        No split parts a group, and intervals allow for them. A dot leaves their column out.
    subset : array of bool, optional
        The rows to use.
    missing : {"auto", "drop", "raise"}
        "auto" keeps incomplete rows if the method can use them, and else drops them.
    shrinkage : float or "auto", optional
        An amount a from 0 to 1 replaces S by ``(1 - a) S + a diag(S)``, which allows more
        columns than rows. "auto" estimates a as Schäfer and Strimmer (2005) do.
    robust : bool
        Whether the means and the covariance leave out the ``outliers`` that a reweighted minimum
        covariance determinant finds. The priors still count them. There are then no tests.

    Returns
    -------
    LinearFit
        With ``means``, ``functions``, ``canonical``, ``transform()``, ``manova()``, ``box_m()``
        and more.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.lda("species ~ .", sd.datasets.load("iris"))
    >>> fit.canonical.correlations.round(4).tolist()
    [0.9848, 0.4712]
    >>> fit.confusion().table
    decision    setosa  versicolor  virginica
    truth
    setosa          50           0          0
    versicolor       0          48          2
    virginica        0           1         49
    """
    method = LDA(shrinkage, robust)
    return learn(lda, method, formula, data, priors, costs, weights, groups, subset, missing)


@fitting(QDA, QuadraticFit, normal_statistics, held_out_distances)
def qda(
    formula: str,
    data: Data | None = None,
    *,
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    groups: Groups = None,
    subset: Subset = None,
    missing: Missing = "auto",
    robust: bool = False,
) -> QuadraticFit:
    r"""Quadratic discriminant analysis: normal classes, each with its own covariance.

    With the class covariances :math:`S_r`, which divide by :math:`n_r - 1`,

    .. math:: P(r \mid x) \propto \pi_r |S_r|^{-1/2}
              \exp(-(x - \bar x_r)^\top S_r^{-1} (x - \bar x_r) / 2).

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing
        As for `statdisc.lda`: an R formula, a frame, and what every fitting function takes.
    robust : bool
        As for `statdisc.lda`, with each class searched for outliers by itself.

    Returns
    -------
    QuadraticFit
        With ``means``, ``covariance``, ``box_m()``, ``normality()`` and more.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.qda("species ~ .", sd.datasets.load("iris"))
    >>> round(fit.error("apparent").rate, 4), round(fit.error("loo").rate, 4)
    (0.02, 0.0267)
    """
    return learn(qda, QDA(robust), formula, data, priors, costs, weights, groups, subset, missing)


@fitting(RDA, QuadraticFit, normal_statistics, held_out_distances)
def rda(
    formula: str,
    data: Data | None = None,
    *,
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    groups: Groups = None,
    subset: Subset = None,
    missing: Missing = "auto",
    pooling: float | Literal["auto"] = 0.5,
    shrinkage: Shrinkage = "auto",
) -> QuadraticFit:
    r"""Regularised discriminant analysis, for classes too small for `qda`.

    Each class covariance is drawn toward the pooled one, and then toward its own diagonal, so
    the rule does not depend on units:

    .. math:: C_r = (1 - \lambda) S_r + \lambda S, \qquad
              \hat\Sigma_r = (1 - a) C_r + a \operatorname{diag}(C_r).

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing
        As for `statdisc.lda`: an R formula, a frame, and what every fitting function takes.
    pooling : float or "auto"
        Lambda. Without shrinkage, 0 gives `qda` and 1 gives `lda`. "auto", which is often far
        better than the default, takes the least Brier score in an inner 5-fold cross-validation.
        If `shrinkage` is "auto" too, that also tries smaller and larger amounts of it. The
        result then has ``best`` and ``tuning``.
    shrinkage : float, "auto" or None
        The amount a. "auto" estimates it for each class as Schäfer and Strimmer (2005) do.

    Returns
    -------
    QuadraticFit

    Examples
    --------
    >>> import statdisc as sd
    >>> few = sd.datasets.load("wine").iloc[::6]
    >>> fit = sd.rda("cultivar ~ .", few)
    >>> fit.nobs, fit.means.shape
    (30, (3, 13))
    """
    method = RDA(pooling, shrinkage)
    return learn(rda, method, formula, data, priors, costs, weights, groups, subset, missing)


@fitting(Fisher, LinearFit, normal_statistics, held_out_distances)
def fisher(
    formula: str,
    data: Data | None = None,
    *,
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    groups: Groups = None,
    subset: Subset = None,
    missing: Missing = "auto",
    q: int | None = None,
) -> LinearFit:
    r"""Fisher's discriminant analysis: the nearest centroid on the best-separating projections.

    A projection a maximises :math:`a^\top B a / a^\top W a`, between-class over within-class
    sums of squares. For two classes it is :math:`W^{-1} (\bar x_1 - \bar x_2)`. Distance is
    measured on projections of unit pooled variance. Priors are equal unless given, so with all
    projections this is `lda` with equal priors.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing
        As for `statdisc.lda`: an R formula, a frame, and what every fitting function takes.
    q : int, optional
        How many projections the rule uses. By default all: one fewer than the classes, or as
        many as the columns if that is less.

    Returns
    -------
    LinearFit
        With ``directions``, ``criterion``, ``transform()`` and ``canonical``.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.fisher("species ~ .", sd.datasets.load("iris"), q=1)
    >>> fit.directions["LD1"].round(3).tolist()
    [0.209, 0.386, -0.554, -0.707]
    """
    return learn(fisher, Fisher(q), formula, data, priors, costs, weights, groups, subset, missing)
