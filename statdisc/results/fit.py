"""What every fitted classifier can do."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from statdisc.core.checks import check_choice, check_keywords
from statdisc.core.decision import decide
from statdisc.core.errors import StatdiscError, listing, warn
from statdisc.core.method import Rule, Scores
from statdisc.core.search import Search, SearchedRule, Selection, Tuning
from statdisc.core.types import Data, Floats
from statdisc.formula.design import Design, Encoded
from statdisc.measures.binning import Bins
from statdisc.report.content import Facts, Section
from statdisc.report.report import Report
from statdisc.resampling.estimates import RefitsFailed, TooManyRefits
from statdisc.resampling.refits import Effort
from statdisc.results import cases, figures, summary
from statdisc.results.assessor import Assessor
from statdisc.results.call import Call
from statdisc.results.confusion import Confusion
from statdisc.results.error import ErrorEstimate, ErrorTable
from statdisc.results.features import FeatureReport, feature_report
from statdisc.results.labels import as_labels, spread_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

R = TypeVar("R", bound=Rule)

#: Unasked, `Fit.errors` refits this often at most for leave-one-out. A search counts as ten.
_MOST_REFITS = 1_000


class Fit(Generic[R]):
    """A fitted classifier.

    A fit holds a snapshot of its data and never changes. It can be pickled, to pass it between
    processes that run the same version of statdisc.

    Attributes
    ----------
    formula : str
    nobs : int
        The rows used, or the sum of their weights.
    n_dropped : int
        The rows left out as incomplete.
    tuning, best : DataFrame, dict
        After `statdisc.tune`: a row for each candidate, and the keywords chosen.
    steps, selected : DataFrame, list
        After `statdisc.stepwise` or `statdisc.select`: the path, and the terms chosen.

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

    _families: ClassVar[dict[type[Rule], type[Fit[Any]]]] = {}

    def __init_subclass__(cls, rule: type[Rule] | None = None) -> None:
        super().__init_subclass__()
        if rule is not None:
            Fit._families[rule] = cls

    @staticmethod
    def _learn(call: Call, design: Design) -> Any:
        """Fit the call's method, as the subclass that belongs to the rule it ends in."""
        rule = chosen = call.method.fit(design.sample)
        if not isinstance(rule, Rule):
            raise StatdiscError(f"{type(call.method).__name__}.fit must return a statdisc.Rule.")
        while isinstance(chosen, SearchedRule):
            chosen = chosen.rule
        families = (Fit._families[kind] for kind in type(chosen).__mro__ if kind in Fit._families)
        fit = next(families, Fit)(call, design, rule)
        for caution in fit._cautions:
            warn(caution)
        return fit

    def __init__(self, call: Call, design: Design, rule: Rule) -> None:
        constant = [f"Left out as constant: {listing(design.left_out)}."] * bool(design.left_out)
        self._cautions = [*constant, *rule.cautions()]
        self._call, self._design = call, design
        # After a search these are what it chose; resampling starts again from the call.
        self._method, self._sample = call.method, design.sample
        self._searches: list[Tuning | Selection] = []
        while isinstance(rule, SearchedRule):
            choice, rule = rule.choice, rule.rule
            self._method = choice.method
            if choice.columns is not None:
                self._sample = self._sample.keep_columns(choice.columns)
            self._searches.append(record := choice.record)
            if isinstance(record, Tuning):
                self.tuning, self.best = record.table, record.best
            else:
                self.steps, self.selected = record.steps, record.selected
        self._rule: R = rule  # type: ignore[assignment]
        cases = float(design.sample.counts.sum())
        self.formula, self.n_dropped = call.formula, design.n_dropped
        self.nobs = int(cases) if cases.is_integer() else cases

    @property
    def classes(self) -> list[Hashable]:
        """The user's labels: in a Categorical's order, else sorted."""
        return list(self._sample.classes)

    @property
    def priors(self) -> pd.Series:
        """The prior of each class."""
        return pd.Series(self._sample.priors, self._labels, name="prior", copy=True)

    def predict(self, new: Data = None) -> pd.Series:
        """The class of least expected cost, for each row of `new` or of the fit's own data.

        The result has the rows' index, and is missing where a row cannot be scored.
        """
        encoded = self._encode(new)
        decision = decide(self._score(encoded.X), self._sample.costs)
        labels = as_labels(spread_rows(decision, encoded.scorable, -1), self._labels)
        return pd.Series(labels, encoded.index, name=self._design.response.name)

    def predict_proba(self, new: Data = None) -> pd.DataFrame:
        """Posterior probabilities, with a column for each class and rows as in `predict`."""
        encoded = self._encode(new)
        proba = spread_rows(self._score(encoded.X).proba, encoded.scorable, np.nan)
        return pd.DataFrame(proba, encoded.index, self._labels)

    def error(
        self, how: Any = "cv", *, n_jobs: int | None = None, progress: bool | None = None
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
        return self._assessor.error(how, Effort(n_jobs, progress))

    def errors(
        self, *hows: Any, n_jobs: int | None = None, progress: bool | None = None
    ) -> ErrorTable:
        """Several estimates side by side, each as in `error`, with the no-information rate.

        By default they are apparent, leave-one-out, 10-fold CV, subsampling and .632+.
        Leave-one-out is then left out if it would take thousands of refits, and so is any
        estimate most of whose refits fail.
        """
        most = _MOST_REFITS / (10 if isinstance(self._call.method, Search) else 1)
        effort, estimates, notes = Effort(n_jobs, progress), [], []
        for how in hows or ("apparent", "loo", "cv", "subsample", ".632+"):
            try:
                estimates.append(self._assessor.error(how, effort, math.inf if hows else most))
            except TooManyRefits as reason:
                notes.append(f"Leave-one-out is left out, as {reason}. Ask with errors('loo').")
            except RefitsFailed as reason:
                if hows:
                    raise
                notes.append(f"An estimate is left out. {reason}")
                warn(notes[-1])
        return ErrorTable(estimates, self._assessor.apparent, notes)

    def confusion(
        self, how: Any = "apparent", *, n_jobs: int | None = None, progress: bool | None = None
    ) -> Confusion:
        """The confusion matrix, with truth in rows. The arguments are those of `error`."""
        return self.error(how, n_jobs=n_jobs, progress=progress).confusion

    def summary(
        self, error: Any = "cv", *, n_jobs: int | None = None, progress: bool | None = None
    ) -> Report:
        """The model's tables, the confusion matrix, and the apparent error beside an honest one.

        `error` is any ``how`` of `Fit.error`, or None to skip resampling.
        """
        return Report(summary.full(self, error, Effort(n_jobs, progress)))

    def cases(
        self,
        new: Data = None,
        *,
        how: Any = "cv",
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """One row per observation, to find the misclassified and the outlying ones.

        The columns are ``truth``, ``decision``, its ``posterior``, and ``misclassified``. The
        fit's own rows also get the ``held_out_decision`` under `how` and its
        ``held_out_posterior``. Gaussian fits add the squared Mahalanobis ``distance`` to the
        class decided on; the ``typicality``, which is the share of that class expected farther
        out; and ``atypical``, which is True if that share is below 0.001 for every class.
        """
        if new is not None:
            return cases.of_new_rows(self, new)
        held_out = None if how is None else self.error(how, n_jobs=n_jobs, progress=progress)
        return cases.of_own_rows(self, held_out)

    def feature_measures(
        self,
        p: float | Sequence[float] = (1, 2, math.inf),
        bins: Bins = "mdl",
        *,
        permutations: int = 20,
        seed: int = 0,
    ) -> FeatureReport:
        """`statdisc.feature_measures` for this fit's rows and terms."""
        sample = self._design.recoded("codes", list(self._sample.terms))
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
        kinds = figures.of_searches(self) | self._plots() | figures.of_any_fit(self)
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
        return Fit._learn(*self._call.changed(self._design, formula, changes))

    def __repr__(self) -> str:
        return Report(summary.short(self)).as_text()

    def _repr_html_(self) -> str:
        return Report(summary.short(self))._repr_html_()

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

    def _case_columns(self, X: Floats, decision: np.ndarray) -> dict[str, np.ndarray]:
        """Further columns for `cases`."""
        return {}

    # For subclasses and workflows.

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(self.classes, tupleize_cols=False)

    @property
    def _row_index(self) -> pd.Index:
        return self._design.index

    @cached_property
    def _assessor(self) -> Assessor:
        column = self._call.weights if isinstance(self._call.weights, str) else None
        return Assessor(
            self._call.method, self._design, self._rule, self._sample, self._labels, column
        )

    def _encode(self, new: Data) -> Encoded:
        if new is None and self._design.rows is None:
            return Encoded(self._sample.X, self._row_index, np.ones(len(self._sample.y), bool))
        keep = self._method.base.takes_missing
        return self._design.encode(new, self._sample.columns, keep_missing=keep)

    def _score(self, X: Floats) -> Scores:
        return self._rule.score(X) if len(X) else Scores(np.empty((0, len(self._labels))))

    def _wrapped(self, method: Search) -> Any:
        """The fit of a search around this fit's method, on the same design."""
        return Fit._learn(replace(self._call, method=method), self._design)
