"""What every fitted classifier can do."""

import inspect
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from statdisc.core.checks import check_choice, check_integer
from statdisc.core.errors import StatdiscError, quote, warn
from statdisc.core.jobs import Workers
from statdisc.core.keywords import check_keywords, point_members
from statdisc.core.method import Method, PriorRule
from statdisc.core.types import (
    Costs,
    Data,
    Floats,
    Gaps,
    Groups,
    Ints,
    Missing,
    Priors,
    Subset,
    Weights,
)
from statdisc.formula.design import Design
from statdisc.measures.binning import Bins
from statdisc.measures.report import FeatureReport, feature_report
from statdisc.model import cases, figures, summary
from statdisc.model.call import Call
from statdisc.model.confusion import Confusion
from statdisc.model.diagnostics import Diagnostics, check_prevalence, positive_code
from statdisc.model.error import ErrorEstimate, ErrorTable
from statdisc.model.family import family_of
from statdisc.model.model import Model
from statdisc.model.permutation import PermutationTest, permutation_test
from statdisc.model.predictor import R
from statdisc.model.searched import Searched
from statdisc.plots.style import Axes
from statdisc.report import html, text
from statdisc.report.content import Content, Facts, Section
from statdisc.report.report import Report
from statdisc.resampling.resolve import How

F = TypeVar("F", bound="Fit[Any]")


@point_members
class Fit(Searched[R]):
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
        cases = math.nan if model.overview.source == "parameters" else cases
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
        self,
        error: How | None = "cv",
        *,
        digits: int | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> Report:
        """The model's tables, the confusion matrix, and the apparent error beside an honest one.

        `error` is any ``how`` of `Fit.error`, or None to skip resampling. `digits` sets the
        significant digits of the tables. By default coefficients have enough to be typed in.
        """
        if digits is not None:
            check_integer("digits", digits, 1, 17)
        estimates, notes = summary.estimates_for(self._model, error, Workers(n_jobs, progress))
        notes = [*notes, *self._notes()]
        content = summary.full(self._model, self._short(), self._sections(), estimates, notes)
        return Report(content if digits is None else content.with_digits(digits))

    def diagnostics(
        self,
        positive: Hashable | None = None,
        how: How = "cv",
        prevalence: float | None = None,
        *,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> Diagnostics:
        r"""Sensitivity, specificity, predictive values, AUC and calibration, with intervals.

        The likelihood ratios are :math:`LR^+ = Se / (1 - Sp)` and :math:`LR^- = (1 - Se) / Sp`. At
        a prevalence :math:`\pi`, the odds of the class after a positive decision are
        :math:`LR^+ \pi / (1 - \pi)`.

        Parameters
        ----------
        positive : label
            The class that is set against all others. By default it is that of a cut-off, or else
            the second of two.
        how, n_jobs, progress
            As for `error`.
        prevalence : float, optional
            For the predictive values. By default it is the class's prior if priors were given,
            and else its share of the cases.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ checking + duration", sd.datasets.load("credit"))
        >>> fit.diagnostics("bad", prevalence=0.05).table.loc[["specificity", "npv"]].round(1)
                     estimate  lower  upper
        measure
        specificity       0.9    0.9    0.9
        npv               1.0    1.0    1.0
        """
        check_prevalence(prevalence)
        code = positive_code(self._model.predictor, positive)
        estimate = self._model.assessor.error(how, Workers(n_jobs, progress))
        return Diagnostics(self._model, estimate, code, prevalence)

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
        missing: Gaps = "auto",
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

        With ``missing="marginal"``, a Gaussian fit judges each row on the columns that it has. It
        adds their number, ``columns_used``, and ``rule_error``, which is the error under `how` of
        the rule on just those columns.
        """
        workers = Workers(n_jobs, progress)
        if new is None and missing == "auto":
            return cases.of_own_rows(self._model, how, workers, self._case_columns)
        return self._cases(new, missing, how, workers)

    def feature_measures(
        self,
        p: float | Sequence[float] = (1, 2, math.inf),
        bins: Bins = "mdl",
        *,
        permutations: int = 20,
        seed: int = 0,
    ) -> FeatureReport:
        """`statdisc.feature_measures` for this fit's rows and terms."""
        _, design = self._model.origin("feature_measures()")
        terms = list(self._model.sample("feature_measures()").terms)
        if self._model.streamed:
            from statdisc.measures.merged import recoded_sample

            sample = recoded_sample(design, terms, bins)
        else:
            sample = design.recoded("codes", terms)
        return feature_report(sample, p, bins, permutations, seed, n_dropped=self.n_dropped)

    def plot(self, kind: str | None = None, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the natural plot for this fit, or the `kind` asked for.

        Parameters
        ----------
        kind : str, optional
            For every fit, "regions" (with ``x`` and ``y``, two variables), "errors", and
            "confusion", "roc" and "calibration" (each with ``how="cv"``). The last two take
            ``positive``, ``label`` and ``color``, and add to the curves that `ax` has. Families add
            their own, such as "scores", "coefficients", "tree", "tuning" and "selection".
            "permutation_importance" and "stability" take the arguments of those methods.
        ax : Axes, optional
        """
        own = self._plots()  # they come early, and one may stand in for a common plot
        kinds = figures.of_searches(self._model) | own | figures.of_any_fit(self._model) | own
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
        call, design = self._model.origin("Fitting again")
        return fit_design(*call.changed(design, formula, changes))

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

    def _notes(self) -> list[str]:
        """Advice for the end of the summary."""
        return []

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        """The family's plots by kind, the natural one first. Each takes Axes or None first."""
        return {}

    def _cases(self, new: Data | None, missing: Gaps, how: Any, workers: Workers) -> pd.DataFrame:
        """`cases` for new rows, or for rows that may be incomplete."""
        frame = self._model.frame(new)
        return cases.of_new_rows(*self._answering(frame, missing), frame, self._case_columns)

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
