"""Comparing models, tuning a method's keywords, and stepwise selection."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import deepcopy
from typing import Any, TypeVar

from statdisc.api.common import fitting
from statdisc.api.gaussian import lda
from statdisc.core.errors import StatdiscError, quote
from statdisc.core.method import Method
from statdisc.core.types import Costs, Data, Missing, Priors, Subset, Weights
from statdisc.methods.external import External
from statdisc.methods.resolve import as_method
from statdisc.resampling.refits import Effort
from statdisc.results.comparison import Comparison
from statdisc.results.fit import Fit
from statdisc.results.learn import learn
from statdisc.workflows.compare import compare_fits
from statdisc.workflows.stepwise import Stepwise
from statdisc.workflows.tune import Tuned, read_grid

AnyFit = TypeVar("AnyFit", bound=Fit[Any])


def compare(
    fits: Mapping[Hashable, Fit[Any]] | Sequence[Fit[Any]],
    how: Any = "cv",
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    r"""Rank models by their error on the same rows and splits, and test their differences.

    Models that use different rows are refitted to the rows that they share. With differences
    :math:`d_1, \dots, d_J` over the splits, the corrected resampled t-test has

    .. math:: t = \bar d \big/ \sqrt{(1/J + n_{test}/n_{train})\, s_d^2}

    on :math:`J - 1` degrees of freedom. On test data the test is McNemar's.

    Parameters
    ----------
    fits : mapping or list
        Fits by name. Those in a list go by their methods' names.
    how, n_jobs, progress
        As for `Fit.error`.

    Returns
    -------
    Comparison
        With ``table``, best model first; ``pairs``; and ``plot()``.

    Examples
    --------
    >>> import statdisc as sd
    >>> iris = sd.datasets.load("iris")
    >>> models = {"sepals": sd.lda("species ~ sepal_length + sepal_width", iris),
    ...           "all": sd.lda("species ~ .", iris)}
    >>> sd.compare(models).table.index.tolist()
    ['all', 'sepals']
    """
    listed = list(fits.values()) if isinstance(fits, Mapping) else fits
    if not isinstance(listed, list | tuple) or len(listed) < 2:
        raise StatdiscError("compare needs two or more fits, as in {'linear': a, 'tree': b}.")
    for fit in listed:
        _check_fit("compare", fit)
    if not isinstance(fits, Mapping):
        methods = [fit._method.base for fit in fits]
        titles = [m.title if isinstance(m, External) else type(m).__name__ for m in methods]
        names = [f"{t} ({i + 1})" if titles.count(t) > 1 else t for i, t in enumerate(titles)]
        fits = dict(zip(names, fits, strict=True))
    return compare_fits(fits, how, Effort(n_jobs, progress))


def tune(
    fit: AnyFit,
    how: Any = "cv",
    by: str = "error",
    rule: str = "min",
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **grid: Any,
) -> AnyFit:
    """Choose a method's keywords by resampling.

    The least loss in the table flatters the choice. Error estimates of the result repeat the
    search in every split, and so do not.

    Parameters
    ----------
    fit : Fit
    how : str, scheme or splitter
        As for `Fit.error`. All candidates see the same splits.
    by : {"error", "cost", "log_loss"}
        "cost" is the expected cost under the fit's priors and costs.
    rule : {"min", "1se"}
        The least loss, or the simplest candidate within one standard error of it. Ties go
        to the simpler candidate; where a method has no such order, to the earlier.
    n_jobs, progress
        As for `Fit.error`.
    **grid
        Values to try for the method's keywords. Every combination is a candidate.

    Returns
    -------
    Fit
        With ``best``, the keywords chosen, and ``tuning``, a row for each candidate.

    Examples
    --------
    >>> import statdisc as sd
    >>> sd.tune(sd.fisher("word ~ . - speaker", sd.datasets.load("vowel")), q=[1, 3]).best
    {'q': 3}
    """
    _check_fit("tune", fit)
    method, earlier = fit._call.method, {}
    if isinstance(method, Tuned):  # one search over both grids
        earlier, method = dict(method.grid), method.method
    values = read_grid(method, earlier | grid)
    search = Tuned(method, values, deepcopy(how), by, rule, n_jobs=n_jobs, progress=progress)
    return fit._wrapped(search)


@fitting()
def stepwise(
    formula: str,
    data: Data = None,
    method: Callable[..., Any] | Method | Any = lda,
    by: str = "wilks",
    direction: str = "both",
    size: int | None = None,
    *,
    force: str | Sequence[str] = (),
    enter: float = 0.15,
    stay: float = 0.15,
    how: Any = "cv",
    priors: Priors = None,
    costs: Costs = None,
    weights: Weights = None,
    subset: Subset = None,
    missing: Missing = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    **keywords: Any,
) -> Fit[Any]:
    r"""Add and drop the formula's terms one at a time, and fit a classifier to those left.

    A factor moves as one term, and an interaction is held only with its main effects. Error
    estimates of the result repeat the search in every split.

    With :math:`q` columns held, a column that takes Wilks' lambda from :math:`\Lambda_q` to
    :math:`\Lambda_{q+1}` has, as in SAS's STEPDISC,

    .. math:: F = \frac{n - g - q}{g - 1} \left(\frac{\Lambda_q}{\Lambda_{q+1}} - 1\right).

    Parameters
    ----------
    {common}
    method : fitting function, Method or scikit-learn classifier
    by : {"wilks", "aic", "bic", "error", "cost", "log_loss"}
        "aic" and "bic" are the logit's own for `multilogit`. For other methods they are those
        of normal classes with one covariance, :math:`n \log \Lambda_q + k q (g - 1)` with
        :math:`k = 2` or :math:`\log n`. The last three are the method's loss under `how`.
    direction : {"both", "forward", "backward"}
        "backward" starts from all terms, the others from those forced in.
    size : int, optional
        The most terms to select.
    force : str or list of str
        Terms that are always held.
    enter, stay : float
        For "wilks", the significance levels of F to enter and to stay.
    how : str, scheme or splitter
        For a loss, as in `Fit.error`.
    n_jobs, progress
        As for `Fit.error`.
    **keywords
        For the method.

    Returns
    -------
    Fit
        With ``selected``, the terms' names, and ``steps``.

    Examples
    --------
    >>> import statdisc as sd
    >>> sd.stepwise("species ~ .", sd.datasets.load("iris"), size=2).selected
    ['petal_length', 'sepal_width']
    """
    settings = deepcopy((by, direction, size, force, enter, stay, how))
    search = Stepwise(as_method(method, **keywords), *settings, n_jobs=n_jobs, progress=progress)
    return learn(search, formula, data, priors, costs, weights, subset, missing)


def _check_fit(function: str, fit: object) -> None:
    if not isinstance(fit, Fit):
        raise StatdiscError(
            f"{function} takes fitted models, such as sd.knn('y ~ .', data), not {quote(fit)}."
        )
