"""What every fitted classifier can do."""

import inspect
import math
import os
from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from statdisc.core.checks import check_choice
from statdisc.core.errors import StatdiscError, quote, warn
from statdisc.core.jobs import Workers
from statdisc.core.keywords import check_keywords, point_members
from statdisc.core.method import Method, PriorRule
from statdisc.core.search import Selection, Tuning
from statdisc.core.types import Costs, Data, Floats, Groups, Ints, Missing, Priors, Subset, Weights
from statdisc.formula.design import Design
from statdisc.measures.binning import Bins
from statdisc.measures.report import FeatureReport, feature_report
from statdisc.model import cases, figures, summary
from statdisc.model.call import Call
from statdisc.model.confusion import Confusion
from statdisc.model.error import ErrorEstimate, ErrorTable
from statdisc.model.family import family_of
from statdisc.model.model import Model
from statdisc.model.permutation import PermutationTest, permutation_test
from statdisc.model.predictor import R
from statdisc.plots.style import Axes
from statdisc.report import html, text
from statdisc.report.content import Content, Facts, Section
from statdisc.report.report import Report
from statdisc.resampling.resolve import How

F = TypeVar("F", bound="Fit[Any]")
S = TypeVar("S", Tuning, Selection)


@point_members
class Fit(Generic[R]):
    """A fitted classifier.

    A fit holds a snapshot of its data and never changes. `save` keeps it without the data.
    A pickle holds the whole frame, and opens only in the same version of statdisc.

    Attributes
    ----------
    formula : str
    nobs : int
        The rows used, or the sum of their weights.
    n_dropped : int
        The rows left out as incomplete.

    Examples
    --------
    >>> import statdisc as sd
    >>> iris = sd.datasets.load("iris")
    >>> fit = sd.lda("species ~ .", iris)
    >>> fit.predict(iris.iloc[[0, 70]]).tolist()
    ['setosa', 'virginica']
    >>> round(fit.error("loo").rate, 2)
    0.02
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        point_members(cls)

    def __init__(self, model: Model[R]) -> None:
        self._model, self._rule, self._method = model, model.predictor.rule, model.method
        self._columns, self._counts = model.predictor.encoder.columns, model.overview.counts
        cases = float(self._counts.sum())
        self.formula, self.n_dropped = model.overview.formula, model.overview.n_dropped
        self.nobs = int(cases) if cases.is_integer() else cases
        for caution in () if model.loaded else self._cautions():
            warn(caution)

    @property
    def _labels(self) -> pd.Index:
        return self._model.predictor.labels

    @property
    def classes(self) -> list[Hashable]:
        """The user's labels: in a Categorical's order, else sorted."""
        return list(self._model.predictor.encoder.response.levels or ())

    @property
    def priors(self) -> pd.Series:
        """The prior of each class."""
        return pd.Series(self._model.predictor.priors, self._labels, name="prior", copy=True)

    @property
    def tuning(self) -> pd.DataFrame:
        """After `statdisc.tune`: a row for each candidate."""
        return self._search(Tuning).table.copy()

    @property
    def best(self) -> dict[str, Any]:
        """After `statdisc.tune`: the keywords chosen."""
        return deepcopy(self._search(Tuning).best)

    @property
    def steps(self) -> pd.DataFrame:
        """After `statdisc.stepwise` or `statdisc.select`: the path of the search."""
        return self._search(Selection).steps.copy()

    @property
    def selected(self) -> list[str]:
        """After `statdisc.stepwise` or `statdisc.select`: the terms chosen."""
        return list(self._search(Selection).selected)

    def _search(self, kind: type[S]) -> S:
        for record in reversed(self._model.searches):
            if isinstance(record, kind):
                return record
        maker = "sd.tune" if kind is Tuning else "sd.stepwise or sd.select"
        raise AttributeError(f"Only a result of {maker} has this.")

    def predict(self, new: Data | None = None) -> pd.Series:
        """The class of least expected cost, for each row of `new` or of the fit's own data.

        The result has the rows' index, and is missing where a row cannot be scored.
        """
        return self._model.predictor.predict(self._model.encode(new))

    def predict_proba(self, new: Data | None = None) -> pd.DataFrame:
        """Posterior probabilities, with a column for each class and rows as in `predict`."""
        return self._model.predictor.predict_proba(self._model.encode(new))

    def error(
        self, how: How = "cv", *, n_jobs: int | None = None, progress: bool | None = None
    ) -> ErrorEstimate:
        """One estimate of the error rate. Resampling repeats all that was learned from the data.

        Parameters
        ----------
        how : str, scheme, splitter or DataFrame
            "apparent", "loo", "cv", "subsample", "nested", "bootstrap" (which is ".632+"),
            ".632", "oob" or "optimism"; a scheme such as ``sd.CV(repeats=10)``; a scikit-learn
            splitter; or test data.
        n_jobs : int, optional
            Worker processes, -1 for all cores. The result is the same for any count.
        progress : bool, optional
            Whether a bar shows after a second. By default, at a prompt or in a notebook.
        """
        estimate = self._model.assessor.error(how, Workers(n_jobs, progress))
        return ErrorEstimate(self._model, estimate)

    def errors(
        self, *hows: How, n_jobs: int | None = None, progress: bool | None = None
    ) -> ErrorTable:
        """Several estimates side by side, each as in `error`, with the no-information rate.

        By default they are apparent, leave-one-out, 10-fold CV, subsampling and .632+.
        Leave-one-out is then left out if it would take thousands of refits, and so is any
        estimate most of whose refits fail. A loaded fit lists the estimates that were saved.
        """
        assessor, workers = self._model.assessor, Workers(n_jobs, progress)
        if not hows:
            return ErrorTable(self._model, *assessor.usual(workers))
        return ErrorTable(self._model, [assessor.error(how, workers) for how in hows], [])

    def confusion(
        self, how: How = "apparent", *, n_jobs: int | None = None, progress: bool | None = None
    ) -> Confusion:
        """The confusion matrix, with truth in rows. The arguments are those of `error`."""
        return self.error(how, n_jobs=n_jobs, progress=progress).confusion

    def summary(
        self, error: How | None = "cv", *, n_jobs: int | None = None, progress: bool | None = None
    ) -> Report:
        """The model's tables, the confusion matrix, and the apparent error beside an honest one.

        `error` is any ``how`` of `Fit.error`, or None to skip resampling.
        """
        estimates, notes = summary.estimates_for(self._model, error, Workers(n_jobs, progress))
        return Report(summary.full(self._model, self._short(), self._sections(), estimates, notes))

    def permutation_test(
        self,
        how: How = "cv",
        reps: int = 999,
        seed: int = 0,
        *,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> PermutationTest:
        r"""Test whether the hit rate is better than chance.

        The classes are shuffled `reps` times, and each time all is learned anew, any search
        included, and the error estimated as `how` says. With b of those rates at or below the
        observed one, :math:`p = (b + 1) / (\text{reps} + 1)`, which is never 0.

        Groups that have one class trade their classes as wholes; in the others, classes are
        shuffled inside the group. On test data the rule stays, and the test rows are shuffled.
        The other arguments are those of `error`.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.lda("species ~ sepal_width", sd.datasets.load("iris"))
        >>> fit.permutation_test(reps=99).pvalue
        0.01
        """
        return permutation_test(self._model, how, reps, seed, Workers(n_jobs, progress))

    def cases(
        self,
        new: Data | None = None,
        *,
        how: How | None = "cv",
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """One row per observation, to find the misclassified and the outlying ones.

        The columns are ``truth``, ``decision``, its ``posterior``, and ``misclassified``. The
        fit's own rows also get the ``held_out_decision`` under `how` and its
        ``held_out_posterior``. Gaussian fits add the squared Mahalanobis ``distance`` to the
        class decided on; the ``typicality`` for that class, as that method gives it; and
        ``atypical``, which is True if that is below 0.001 for every class. Last come the
        ``runner_up``, which is the next best decision, and the ``runner_up_posterior``.
        """
        if new is not None:
            return cases.of_new_rows(self._model, new, self._case_columns)
        return cases.of_own_rows(self._model, how, Workers(n_jobs, progress), self._case_columns)

    def feature_measures(
        self,
        p: float | Sequence[float] = (1, 2, math.inf),
        bins: Bins = "mdl",
        *,
        permutations: int = 20,
        seed: int = 0,
    ) -> FeatureReport:
        """`statdisc.feature_measures` for this fit's rows and terms."""
        _, _, design, own = self._model.training("feature_measures()")
        sample = design.recoded("codes", list(own.terms))
        return feature_report(sample, p, bins, permutations, seed, n_dropped=self.n_dropped)

    def plot(self, kind: str | None = None, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the natural plot for this fit, or the `kind` asked for.

        Parameters
        ----------
        kind : str, optional
            For every fit, "regions" (with ``x`` and ``y``, two variables), "errors", and
            "confusion", "roc" and "calibration" (each with ``how="cv"``). Families add their
            own, such as "scores", "coefficients", "tree", "tuning" and "selection".
        ax : Axes, optional
        """
        kinds = figures.of_searches(self._model) | self._plots() | figures.of_any_fit(self._model)
        kind = next(iter(kinds)) if kind is None else kind
        check_choice("kind", kind, kinds)
        draw = kinds[kind]
        _, *known = inspect.signature(draw).parameters.values()
        if not any(option.kind is option.VAR_KEYWORD for option in known):
            check_keywords(f"The {kind} plot", options, [option.name for option in known])
        return draw(ax, **options)

    def update(self, formula: str | None = None, **changes: Any) -> Self:
        """A new fit with other arguments. In `formula`, a dot stands for the old side, as in R.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.lda("species ~ sepal_length + sepal_width", sd.datasets.load("iris"))
        >>> fit.update(". ~ . - sepal_width + petal_width", priors="equal").formula
        'species ~ sepal_length + petal_width'
        """
        call, _, design, _ = self._model.training("Fitting again")
        return fit_design(*call.changed(design, formula, changes))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to one JSON file, which `statdisc.load` opens in this and later releases.

        The file holds the rule, its tables and the error estimates made so far, so call `summary`
        or `errors` first. It holds no learning row, unless the rule itself consists of rows, as
        that of `statdisc.knn` does; then there is a warning.

        Examples
        --------
        >>> import statdisc as sd
        >>> sd.lda("species ~ petal_length", sd.datasets.load("iris")).save("iris.json")
        >>> sd.load("iris.json").predict({"petal_length": [1.4, 5.9]}).tolist()
        ['setosa', 'virginica']
        """
        from statdisc.model.saving.document import save_model

        save_model(self._model, path)

    def __repr__(self) -> str:
        return text.as_text(self._short())

    def _repr_html_(self) -> str:
        return html.as_html(self._short(), whole=False)

    def _short(self) -> Content:
        return summary.short(self._model, self._facts(), self._cautions())

    # Hooks for a family's subclass.

    def _facts(self) -> Facts:
        """Further facts for the header block."""
        return []

    def _sections(self) -> Sequence[Section]:
        """The model's own tables."""
        return []

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        """The family's plots by kind, the natural one first. Each takes Axes or None first."""
        return {}

    def _case_columns(self, X: Floats, decision: Ints, own: bool) -> dict[str, np.ndarray]:
        """Further columns for `cases`. `own` says that `X` has the learning rows."""
        return {}

    @property
    def _column_names(self) -> pd.Index:
        return pd.Index([column.name for column in self._columns], name="term")

    def _cautions(self) -> list[str]:
        """What the user is warned of, once, and reads again in the summary."""
        return [*self._model.overview.cautions, *self._rule.cautions()]


def model_of(fit: Fit[R], function: str = "This") -> Model[R]:
    """The inside of a fit, for the rest of the package. `function` is named if it is no fit."""
    if not isinstance(fit, Fit):
        raise StatdiscError(
            f"{function} takes fitted models, such as sd.knn('y ~ .', data), not {quote(fit)}."
        )
    return fit._model  # noqa: SLF001 (users of a fit are not to see it)


def as_fit(model: Model[Any]) -> Any:
    """The model in its family's class of result. A rule that knows only the priors has none."""
    plain = model.family is None or isinstance(model.predictor.rule, PriorRule)
    return Fit(model) if plain else model.family.result(model)  # type: ignore[union-attr]


def fit_design(call: Call, design: Design) -> Any:
    """The fit of a call to its design."""
    return as_fit(Model.learn(call, design))


def learn(
    function: Callable[..., F] | object,
    method: Method,
    formula: str,
    data: Data | None,
    priors: Priors,
    costs: Costs,
    weights: Weights,
    groups: Groups,
    subset: Subset,
    missing: Missing,
) -> F:
    """Fit `method`, as the kind of result that the fitting `function` returns."""
    given = priors, costs, weights, groups, subset, missing
    call = Call(family_of(function), method, formula, *given)
    return fit_design(call, call.design(data))
