"""What every fitted classifier can do."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, Self, TypeVar

import numpy as np
import pandas as pd

from statdisc.core.checks import check_integer
from statdisc.core.errors import StatdiscError, quote, warn
from statdisc.core.jobs import Workers
from statdisc.core.keywords import point_members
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
from statdisc.model.assessable import Assessable
from statdisc.model.call import Call
from statdisc.model.family import family_of
from statdisc.model.model import Model
from statdisc.model.predictor import R
from statdisc.plots.style import Axes
from statdisc.report import html, text
from statdisc.report.content import Content, Facts, Section
from statdisc.report.report import Report
from statdisc.resampling.resolve import How

F = TypeVar("F", bound="Fit[Any]")


@point_members
class Fit(Assessable[R]):
    """A fitted classifier, as every fitting function returns.

    A fit holds a snapshot of its data and never changes; `Fit.update` makes a new one. `Fit.save`
    stores a fit without the data. A pickle holds the rows and columns that the fit used, and is
    meant only for the same version of statdisc.

    `tune`, `stepwise`, `select`, `cutoff`, `calibrate` and `load` return the class of the
    underlying method, such as `LinearFit`. If a search chose no term, the result is a plain `Fit`,
    whose rule uses only the priors.

    Attributes
    ----------
    formula : str
        The model formula.
    nobs : int or float
        The number of rows used, or the sum of their weights.
    n_dropped : int
        The number of rows left out because they were incomplete.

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
        """The class labels, in the order of a Categorical response and otherwise sorted."""
        return list(self._model.predictor.encoder.classes)

    @property
    def priors(self) -> pd.Series:
        """The prior probability of each class."""
        return pd.Series(self._model.predictor.priors, self._labels, name="prior", copy=True)

    def summary(
        self,
        error: How | Literal["auto"] | None = "auto",
        *,
        digits: int | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> Report:
        """The full report: the model's tables, confusion matrices, and apparent and held-out error.

        Parameters
        ----------
        error : str, scheme, splitter, DataFrame or None
            How the held-out error is estimated, as ``how`` in `Fit.error`. None skips resampling.
            "auto" is "cv", but None for the ``fit_`` of a `Classifier`, whose rows an earlier step
            of a pipeline may have seen.
        digits : int, optional
            The significant digits of the tables. By default, coefficients have enough digits to
            reproduce the rule from the printed page.
        n_jobs, progress
            As for `Fit.error`.

        Returns
        -------
        Report

        Examples
        --------
        >>> import statdisc as sd
        >>> summary = sd.lda("species ~ .", sd.datasets.load("iris")).summary()
        >>> list(summary.tables)
        ['Classes', 'Group means', ..., 'Error rates']
        """
        if digits is not None:
            check_integer("digits", digits, 1, 17)
        estimates, notes = summary.estimates_for(self._model, error, Workers(n_jobs, progress))
        notes = [*notes, *self._notes()]
        content = summary.full(self._model, self._short(), self._sections(), estimates, notes)
        return Report(content if digits is None else content.with_digits(digits))

    def cases(
        self,
        new: Data | None = None,
        *,
        how: How | None = "cv",
        missing: Gaps = "auto",
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """A table with a row for each observation, to find misclassified and outlying cases.

        Parameters
        ----------
        new : DataFrame, optional
            The rows to classify. The default is the rows that the fit used.
        how, n_jobs, progress
            The resampling for the held-out columns, as for `Fit.error`. ``how=None`` omits them.
        missing : {"auto", "marginal"}
            As for `Fit.predict`. "marginal" adds ``columns_used``, the number of columns that the
            row has, and ``rule_error``, the estimated error of the rule on just those columns.

        Returns
        -------
        DataFrame
            It has the ``decision`` with its ``posterior``, and the next best decision,
            ``runner_up``, with its ``runner_up_posterior``. Labelled rows have ``truth`` and
            ``misclassified``. The fit's own rows have ``held_out_decision`` and
            ``held_out_posterior``.

            `lda`, `qda`, `rda` and `fisher` add the squared Mahalanobis ``distance`` to the class
            decided on, the ``typicality`` for that class (see `LinearFit.typicality`), and
            ``atypical``, which is True if the typicality is below 0.001 for every class.

        Examples
        --------
        >>> import statdisc as sd
        >>> cases = sd.lda("species ~ .", sd.datasets.load("iris")).cases()
        >>> cases.query("misclassified").index.tolist()
        [70, 83, 133]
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
        """The report of the l^p feature measures for the rows and terms that this fit uses.

        Parameters
        ----------
        p, bins, permutations, seed
            As for `statdisc.feature_measures`.
        """
        _, design = self._model.origin("feature_measures()")
        terms = list(self._model.sample("feature_measures()").terms)
        if self._model.streamed:
            from statdisc.measures.merged import recoded_sample

            sample = recoded_sample(design, terms, bins)
        else:
            sample = design.as_codes(terms)
        return feature_report(sample, p, bins, permutations, seed, n_dropped=self.n_dropped)

    def plot(self, kind: str | None = None, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw a plot of the fit, and return its matplotlib Axes.

        A class has the same colour in every plot, and no global setting of matplotlib is changed.

        Parameters
        ----------
        kind : str, optional
            One of the kinds under Notes. The default is the first of them that the fit can draw, or
            that takes the ``options``. It is "regions" only if two variables show the whole rule,
            and neither that nor "decisions" if all terms are factors.
        ax : Axes, optional
            The matplotlib Axes to draw on. By default a new figure is made.
        **options
            The options of the kind.

        Notes
        -----
        These kinds belong to some methods only. ``most`` limits the number of items drawn.

        - "tuning" (`tune`, and `rda` with ``pooling="auto"``): the loss of each candidate.
        - "selection" (`stepwise`, `select`): the criterion at each step.
        - "distances" (``robust=True``): robust against classical Mahalanobis distances.
        - "scores" (`lda`, `fisher`, `plsda`): the rows on the projections numbered ``x=1`` and
          ``y=2``. ``loadings=False`` omits the terms' arrows, ``new`` is a frame of new rows to
          mark, and ``regions=True`` shades the decision regions. ``held_out=True`` places each row
          by a rule fitted without it, and is the default if there are more than about half as many
          columns as rows. A single projection is drawn as histograms, with the cut-off if that
          projection alone decides.
        - "means" (`lda`, `qda`, `rda`, `fisher`): the standardised class means of ``most=20``
          terms. It is the default only for a fit that has no rows.
        - "vip" (`plsda`): the importance of each column, with ``most=20``.
        - "components" (`plsda` with "auto"): the Brier score by the number of components.
        - "path" (`lasso`): the size of the coefficients by penalty; ``most=10`` columns are named.
        - "penalty" (`lasso`, if it chose its penalty): the held-out log loss by penalty.
        - "coefficients" (`multilogit`, `ordinal`): the slopes and their intervals, with
          ``alpha=0.05`` and ``most=30``. ``standardize=True``, the default, gives the slopes of
          numeric columns per standard deviation or, if they have two values, from one to the other.
        - "margins" (`multilogit`): the average marginal effects, with ``alpha`` and ``most``.
        - "tree" and "importance" (`tree`, `c45`): the diagram, with ``most=40`` leaves, and the
          importance of ``most=25`` variables.
        - "cp" (`tree`): the cross-validated risk of each subtree.
        - "densities" (`kda`, `naive_bayes`): the class densities of the column named ``x``.

        Every fit has the following kinds, apart from the last.

        - "regions": the decision regions over the variables named ``x`` and ``y``. The other
          variables are held at their medians or commonest levels, or at the values in the dict
          ``at``. Rows that the rule decides otherwise than this slice are hollow. For `lda` and
          `fisher`, ``x="LD1"`` gives the territorial map over the projections.
        - "decisions": the learning rows on their first two canonical variates, or on principal
          components if the fit is wide, with a ring around each that the rule gets wrong.
        - "confusion": the confusion matrix, with ``how="cv"``.
        - "roc" and "calibration": curves with ``how="cv"``, the ``positive`` class, ``label`` and
          ``color``; "calibration" also takes ``bins=10``. Pass the ``ax`` of an earlier plot to add
          a curve to it.
        - "errors": the default estimates of `Fit.errors`, with ``of`` as in
          `ErrorTable.plot`.
        - "permutation_importance": with ``how``, ``by``, ``repeats`` and ``seed`` as in
          `Fit.permutation_importance`, and ``most=20``.
        - "stability" (`stepwise`, `select`, `lasso`): with ``how`` as in `Fit.stability`, and
          ``most=20``.

        Examples
        --------
        >>> import statdisc as sd
        >>> iris = sd.datasets.load("iris")
        >>> ax = sd.lda("species ~ .", iris).plot("roc", positive="virginica")
        >>> ax = sd.qda("species ~ .", iris).plot("roc", ax, positive="virginica")
        """
        return figures.draw(self._model, self._plots(), kind, ax, options)

    def update(self, formula: str | None = None, **changes: Any) -> Self:
        """Fit again with some arguments changed, and return the new fit.

        Parameters
        ----------
        formula : str, optional
            A new formula. As in R, a dot stands for the same side of the old formula.
        **changes
            New values for other arguments of the fitting function, such as ``data`` or ``priors``.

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
