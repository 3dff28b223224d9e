"""The lasso."""

from statdisc.base.types import Costs, Data, Groups, Missing, Priors, Subset, Weights
from statdisc.calls.family import fitting
from statdisc.families.lasso.lasso import Lasso, Penalty
from statdisc.families.lasso.result import LassoFit
from statdisc.fits.fit import learn
from statdisc.pipeline.wrappers import Steps


@fitting(Lasso, LassoFit)
def lasso(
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
    penalty: Penalty = "auto",
    l1_ratio: float = 1.0,
) -> LassoFit:
    r"""The multinomial lasso and elastic net, which select columns even if they outnumber the rows.

    With standardised columns, and :math:`\beta_j` the coefficients of column j for all classes, the
    fit minimises

    .. math:: -\frac{1}{n} \sum_i \log P(y_i \mid x_i) + \lambda \sum_j \left(
              \alpha \lVert \beta_j \rVert + \frac{1 - \alpha}{2} \lVert \beta_j \rVert^2 \right).

    A column is therefore kept or dropped for all classes at once. This is glmnet's multinomial
    model with ``type.multinomial="grouped"``, even for two classes. A factor has an indicator
    column for each level, or one column for two levels, and each column is selected separately.
    Priors re-weight the probabilities, as in `multilogit`.

    Parameters
    ----------
    formula, data, priors, costs, weights, groups, subset, missing, prepare
        The arguments that all fitting functions share; see `lda`.
    penalty : float, "auto" or "1se"
        The weight :math:`\lambda`. "auto" chooses the value with the lowest log loss in an inner
        10-fold cross-validation, and "1se" the largest value whose loss is within one standard
        error of the lowest. The loss is that under the priors, each times the cost of missing its
        class. Error estimates repeat the choice in every split.
    l1_ratio : float
        The mixing weight :math:`\alpha`, from 0 to 1. Below 1, correlated columns tend to enter
        together. At 0 the penalty is a ridge, and all columns enter.

    Returns
    -------
    LassoFit
        With ``selected``, ``params``, ``penalty`` and ``path``. New rows need only the variables
        that were selected.

    Examples
    --------
    >>> import statdisc as sd
    >>> sd.lasso("cultivar ~ .", sd.datasets.load("wine"), penalty=0.3).selected
    ['alcohol', 'flavanoids', 'color_intensity', 'od280_od315', 'proline']
    """
    method = Lasso(penalty, l1_ratio)
    common = priors, costs, weights, groups, subset, missing, prepare
    return learn(lasso, method, formula, data, *common)
