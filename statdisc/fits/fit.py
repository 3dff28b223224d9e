"""What every fitted classifier can do."""

import math
import os
from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar

import numpy as np
import pandas as pd

from statdisc.assess.how import How, Resampling
from statdisc.base.checks import check_choice, check_integer, check_number, with_keyword_hints
from statdisc.base.errors import StatdiscError, quote, warn
from statdisc.base.jobs import Workers
from statdisc.base.types import (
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
from statdisc.calls.call import Call
from statdisc.calls.family import family_of
from statdisc.calls.steps import with_steps
from statdisc.formula.building import Design
from statdisc.formula.design import FrameDesign
from statdisc.formula.encoder import Encoded
from statdisc.frames.frame import Frame
from statdisc.learn.method import Method, PriorRule
from statdisc.learn.sample import columns_by_term
from statdisc.measures.binning import Bins
from statdisc.measures.report import FeatureReport, feature_report
from statdisc.origin.origin import Learned, Origin, Rows
from statdisc.origin.saved import Saved
from statdisc.pipeline.pipeline import Pipeline, R, label_index
from statdisc.pipeline.records import Cutoff, Selection, Tuning
from statdisc.pipeline.wrappers import Steps
from statdisc.plots.style import Axes
from statdisc.report import html, text
from statdisc.report.content import Content, Facts, Section
from statdisc.report.report import Report
from statdisc.results import cases, findings, importance, plots, summary
from statdisc.results.confusion import Confusion
from statdisc.results.diagnostics import (
    Diagnostics,
    check_prevalence,
    names_no_class,
    positive_code,
)
from statdisc.results.error import ErrorEstimate, ErrorTable
from statdisc.results.permutation import PermutationTest, permutation_test
from statdisc.results.subgroups import Levels

if TYPE_CHECKING:
    from statdisc.export.equations import Equations

S = TypeVar("S", Tuning, Selection)
F = TypeVar("F", bound="Fit[Any]")


@with_keyword_hints
class Fit(Generic[R]):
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
        with_keyword_hints(cls)

    def __init__(self, origin: Origin[R]) -> None:
        pipeline, overview = origin.pipeline, origin.overview
        self._origin, self._rule, self._method = origin, pipeline.rule, pipeline.method
        self._columns, self._counts = pipeline.columns, overview.counts
        self.formula, self.n_dropped = overview.formula, overview.n_dropped
        cases = math.nan if overview.source == "parameters" else float(self._counts.sum())
        self.nobs = int(cases) if cases.is_integer() else cases
        for caution in () if isinstance(origin, Saved) else self._cautions():
            warn(caution)

    @property
    def _labels(self) -> pd.Index:
        return self._origin.pipeline.labels

    @property
    def classes(self) -> list[Hashable]:
        """The class labels, in the order of a Categorical response and otherwise sorted."""
        return list(self._origin.pipeline.encoder.classes)

    @property
    def priors(self) -> pd.Series:
        """The prior probability of each class."""
        return pd.Series(self._origin.pipeline.priors, self._labels, name="prior", copy=True)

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
        estimates, notes = summary.estimates_for(self._origin, error, Workers(n_jobs, progress))
        notes = [*notes, *self._notes()]
        content = summary.full(self._origin, self._short(), self._sections(), estimates, notes)
        return Report(content if digits is None else content.with_digits(digits))

    # Answers for new rows, and handing the rule over.

    @property
    def threshold(self) -> float:
        """After `cutoff`, the probability at or above which the positive class is chosen.

        One that rounds to 0 or 1 is applied by its log odds, which the summary shows.
        """
        if (cut := self._origin.pipeline.decision.cut) is None:
            raise AttributeError("Only a result of sd.cutoff has this.")
        return cut.threshold

    @property
    def marker_cutoffs(self) -> list[float]:
        """After `cutoff` on one numeric variable, its values at which the decision changes.

        There is one, unless the probability both rises and falls within the range of the data. The
        header of every report says on which side the positive class lies.
        """
        if (cutoff := self._origin.pipeline.found(Cutoff)) is None or cutoff.marker is None:
            raise AttributeError(
                "Only a result of sd.cutoff has this, if it reads one numeric variable, is defined "
                "all along it, and changes its decision there from one to four times."
            )
        return list(cutoff.marker.values)

    def predict(
        self, new: Data | None = None, min_posterior: float | None = None, *, missing: Gaps = "auto"
    ) -> pd.Series:
        """Assign each row to the class of least expected cost.

        Without costs or a `cutoff`, this is the class with the largest posterior probability.

        Parameters
        ----------
        new : DataFrame, optional
            The rows to classify: any data in memory that `lda` takes, or a Dask frame. The default
            is the fit's own data.
        min_posterior : float, optional
            A row stays undecided unless the chosen class has at least this probability.
            `ErrorEstimate.undecided` shows the effect of each such threshold.
        missing : {"auto", "marginal"}
            With "auto", incomplete rows are classified by a fit with ``missing="impute"``, and by
            `tree`, `c45` and `naive_bayes`. With "marginal", `lda`, `qda`, `rda` and `fisher`
            classify an incomplete row from the columns that it has.

        Returns
        -------
        Series
            One decision for each input row, under the same index. It is missing where a row cannot
            be scored or stays undecided. For a Dask frame it is a lazy Dask series.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.lda("species ~ petal_length + petal_width", sd.datasets.load("iris"))
        >>> new = {"petal_length": [5.9, 4.9, 4.0], "petal_width": [2.2, 1.7, None]}
        >>> fit.predict(new, min_posterior=0.9, missing="marginal").fillna("undecided").tolist()
        ['virginica', 'undecided', 'versicolor']
        """
        if min_posterior is not None:
            check_number("min_posterior", min_posterior, 0, 1)
        if (source := self._origin.batches(new)) is not None:
            return self._lazily("predict", source, missing, min_posterior=min_posterior)
        pipeline, rows = self._answering(new, missing)
        return pipeline.predict(rows, min_posterior)

    def predict_proba(self, new: Data | None = None, *, missing: Gaps = "auto") -> pd.DataFrame:
        """The posterior probability of each class for each row.

        Parameters
        ----------
        new, missing
            As for `Fit.predict`.

        Returns
        -------
        DataFrame
            A column for each class and a row for each input row, under the same index. The values
            are missing where a row cannot be scored.

        Examples
        --------
        >>> import statdisc as sd
        >>> iris = sd.datasets.load("iris")
        >>> sd.lda("species ~ .", iris).predict_proba(iris.loc[[70]]).round(2)
            setosa  versicolor  virginica
        70     0.0        0.25       0.75
        """
        if (source := self._origin.batches(new)) is not None:
            return self._lazily("predict_proba", source, missing)
        pipeline, rows = self._answering(new, missing)
        return pipeline.predict_proba(rows)

    def predict_set(
        self,
        new: Data,
        level: float = 0.9,
        by_class: bool = False,
        *,
        how: How = "cv",
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        r"""Conformal prediction sets: for each new row, the classes that cannot be ruled out.

        A set holds every class whose probability reaches a bound. The bound is the probability that
        the true class reached in :math:`\text{level} \cdot (n + 1)` of the n held-out cases, and
        ties at the bound are settled by a lot that depends only on the row. The coverage does not
        rely on calibrated probabilities. A set is empty if no class is probable enough.

        Parameters
        ----------
        new : DataFrame
            The rows to classify.
        level : float
            The share of new cases whose set should hold the true class.
        by_class : bool
            Whether the level should hold within each class, and not only over all cases.
        how, n_jobs, progress
            The source of the held-out cases, as for `Fit.error`. "apparent" is refused.

        Returns
        -------
        DataFrame
            Booleans, with a column for each class and a row for each input row.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.lda("species ~ sepal_length", sd.datasets.load("iris"))
        >>> fit.predict_set({"sepal_length": [4.6, 6.3]})
           setosa  versicolor  virginica
        0    True       False      False
        1   False        True       True
        """
        rows, workers = self._origin.encode(new), Workers(n_jobs, progress)
        return findings.prediction_sets(self._origin, rows, level, by_class, how, workers)

    def prepared(self, new: Data | None = None) -> pd.DataFrame:
        """The columns that the method sees: after any filling, the formula's terms, and the steps.

        Parameters
        ----------
        new : DataFrame, optional
            As for `Fit.predict`.

        Returns
        -------
        DataFrame
            A row for each input row, under the same index. It is missing where a row cannot be
            scored.

        Examples
        --------
        >>> import statdisc as sd
        >>> iris = sd.datasets.load("iris")
        >>> sd.lda("species ~ .", iris, prepare=sd.prep.pca(2)).prepared(iris[:1]).round(2)
            PC1   PC2
        0 -2.68  0.32
        """
        rows = self._origin.encode(new)
        values = np.array(rows.spread(rows.X, np.nan))
        table = pd.DataFrame(values, rows.index, self._column_names.rename(None))
        for j, column in enumerate(self._columns):
            if column.levels is not None:
                codes = np.nan_to_num(values[:, j], nan=-1).astype(int)
                labels = label_index(column.levels)
                table.isetitem(j, pd.Categorical.from_codes(codes, labels, column.ordered))
        return table

    def equations(self, digits: int = 15) -> "Equations":
        """The whole rule as equations, from the data's columns to the decision.

        Equations exist for every built-in rule that does not consist of learning rows.

        Parameters
        ----------
        digits : int
            The significant digits of the coefficients. Cut points are always written exactly.

        Returns
        -------
        Equations
            A report, whose ``code`` has the equations as text that Python can run.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ duration + age", sd.datasets.load("south_german"))
        >>> print(fit.equations(digits=3).code)
        score_bad = 0
        score_good = 1.02 - 0.0375 * duration + 0.0183 * age
        ...
        """
        from statdisc.export.equations import Equations

        return Equations(self._origin, digits)

    def as_sql(self, table: str, dialect: str = "duckdb", *, prefix: str = "") -> str:
        """The rule as one SQL query, for the methods that have `Fit.equations`.

        The query returns the table's columns, the ``decision``, and a probability ``p_<class>`` for
        each class. The added columns are NULL where `Fit.predict` has no answer. If the formula
        uses a column with one of their names, they all get the prefix ``rule_``. If the table has
        any other column of such a name, the query fails, and calls that name ambiguous.

        Parameters
        ----------
        table : str or tuple of str
            The name of a table or view; or its schema and its name, as a tuple.
        dialect : {"duckdb", "postgres", "sqlite"}
            The database that will run the query.
        prefix : str
            What the names of the added columns begin with, such as ``"new_"`` for a table that was
            scored before.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.lda("species ~ petal_length", sd.datasets.load("iris"))
        >>> '"p_setosa"' in fit.as_sql("flowers", "postgres")
        True
        """
        from statdisc.export.sql import as_query

        return as_query(self._origin, table, dialect, prefix)

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write the rule as an Excel calculator, with input cells, lists of levels and formulas.

        This works for the methods that have `Fit.equations`, and needs the extra ``excel``. For a
        workbook of the fit's tables, use ``summary().to_excel(path)``.

        Parameters
        ----------
        path : str or path
            The file to write.

        Examples
        --------
        >>> import statdisc as sd
        >>> sd.lda("species ~ .", sd.datasets.load("iris")).to_excel("calculator.xlsx")
        """
        from statdisc.export.workbook import write_calculator

        write_calculator(self._origin, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to one JSON file, which `load` opens in this and later releases.

        The file holds the rule, its tables and the error estimates made so far, so call
        `Fit.summary` or `Fit.errors` first. It holds no learning rows, unless the rule itself
        consists of rows, as that of `knn` does; saving then gives a warning. A scikit-learn
        classifier or a `Method` of your own cannot be saved.

        Parameters
        ----------
        path : str or path
            The file to write. If it exists, it must be a saved fit, and not be read-only.

        Examples
        --------
        >>> import statdisc as sd
        >>> sd.lda("species ~ petal_length", sd.datasets.load("iris")).save("iris.json")
        >>> sd.load("iris.json").predict({"petal_length": [1.4, 5.9]}).tolist()
        ['setosa', 'virginica']
        """
        from statdisc.store.document import save_fit

        save_fit(self._origin, path)

    # How good the rule is.

    def error(
        self,
        how: How = "cv",
        *,
        within: str | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> ErrorEstimate:
        """Estimate the error rate, by resampling or on test data.

        Resampling repeats in every split all that was learned from the data, including any tuning,
        selection of terms or choice of a cut-off.

        Parameters
        ----------
        how : str, scheme, splitter or DataFrame
            - "apparent" classifies the learning rows themselves, which is optimistic.
            - "cv", "loo", "subsample" and "nested" stand for `CV` (10 folds), `LOO`, `Subsample`
              and `NestedCV` with their defaults.
            - ".632+" (or "bootstrap"), ".632", "oob" and "optimism" are those of `Bootstrap`.
            - A scheme such as ``sd.CV(repeats=10)``, or a scikit-learn splitter, sets the splits.
            - A data frame is used as test data.
        within : str, optional
            The name of a column of the data or the test data, such as the centre or the sex. The
            result then has the figures for each of its levels, and their heterogeneity.
        n_jobs : int, optional
            The number of worker processes, or -1 for all cores. It does not affect the result.
        progress : bool, optional
            Whether a progress bar appears after a second. By default it does at a prompt and in a
            notebook.

        Returns
        -------
        ErrorEstimate

        Examples
        --------
        >>> import statdisc as sd
        >>> error = sd.lda("species ~ .", sd.datasets.load("iris")).error("loo")
        >>> round(error.rate, 3), [round(bound, 3) for bound in error.conf_int()]
        (0.02, [0.006, 0.065])
        """
        levels = Levels.of(self._origin, how, within)
        estimate = self._origin.error(how, Workers(n_jobs, progress))
        return ErrorEstimate(self._origin, estimate, levels)

    def errors(
        self, *hows: How, n_jobs: int | None = None, progress: bool | None = None
    ) -> ErrorTable:
        """Set several error estimates beside the no-information rate and the best constant rule.

        Parameters
        ----------
        *hows
            The estimates, each a ``how`` of `Fit.error`. The default is "apparent", "loo", "cv",
            "subsample" and ".632+". It omits leave-one-out if that would take over 1,000 refits (or
            100 searches), and any estimate for which most refits fail. For a loaded fit, the
            default is the estimates that were saved.
        n_jobs, progress
            As for `Fit.error`.

        Returns
        -------
        ErrorTable

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.lda("species ~ .", sd.datasets.load("iris"))
        >>> fit.errors("apparent", "loo").table["rate"].round(2).to_dict()
        {'Apparent': 0.02, 'Leave-one-out': 0.02, 'No information': 0.67}
        """
        origin, workers = self._origin, Workers(n_jobs, progress)
        if not hows:
            return ErrorTable(origin, *origin.usual(workers))
        return ErrorTable(origin, [origin.error(how, workers) for how in hows], [])

    def confusion(
        self, how: How = "apparent", *, n_jobs: int | None = None, progress: bool | None = None
    ) -> Confusion:
        """The confusion matrix, with the rates by class and Cohen's kappa.

        Parameters
        ----------
        how, n_jobs, progress
            As for `Fit.error`, but the default is to classify the learning rows themselves.

        Returns
        -------
        Confusion
        """
        return self.error(how, n_jobs=n_jobs, progress=progress).confusion

    def diagnostics(
        self,
        positive: Hashable | None = None,
        how: How = "cv",
        prevalence: float | None = None,
        *,
        within: str | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> Diagnostics:
        r"""Sensitivity, specificity, predictive values, AUC and calibration, with intervals.

        With sensitivity Se and specificity Sp, the likelihood ratios are
        :math:`LR^+ = Se / (1 - Sp)` and :math:`LR^- = (1 - Se) / Sp`. At a prevalence :math:`\pi`,
        the odds of the positive class after a positive decision are :math:`LR^+ \pi / (1 - \pi)`.

        Parameters
        ----------
        positive : label, optional
            The class that is set against all others. The default is the positive class of a
            `cutoff`, or else the second of two classes. With more, each class is taken in turn,
            and the balanced accuracy and Hand and Till's AUC sum them up.
        how, within, n_jobs, progress
            As for `Fit.error`.
        prevalence : float, optional
            The prevalence at which the predictive values are computed. The default is the positive
            class's prior if priors were given, and otherwise its share of the cases.

        Returns
        -------
        Diagnostics

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ checking + duration", sd.datasets.load("south_german"))
        >>> fit.diagnostics("bad", prevalence=0.05).table.loc[["specificity", "npv"]].round(1)
                     estimate  lower  upper
        measure
        specificity       0.9    0.9    0.9
        npv               1.0    1.0    1.0
        """
        check_prevalence(prevalence)
        origin, levels = self._origin, Levels.of(self._origin, how, within)
        each = prevalence is None and names_no_class(origin.pipeline, positive)
        code = None if each else positive_code(origin.pipeline, positive)
        estimate = origin.error(how, Workers(n_jobs, progress))
        return Diagnostics(origin, estimate, code, prevalence, levels)

    def net_benefit(
        self,
        positive: Hashable | None = None,
        how: How = "cv",
        thresholds: Sequence[float] | float | None = None,
        *,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        r"""The net benefit of treating the cases whose risk reaches a threshold.

        Someone who would treat at the risk t weighs a false positive as :math:`t / (1 - t)` true
        ones. So for n cases, Vickers and Elkin's (2006) net benefit is

        .. math:: \frac{TP}{n} - \frac{FP}{n} \frac{t}{1 - t}.

        The rule is of use where that beats both treating all and treating none, which has 0. It
        depends on the prevalence, so give a fit to a case-control study its ``priors``. The fit's
        costs and any cut-off play no part.

        Parameters
        ----------
        positive : label, optional
            The class to be treated. The default is that of a `cutoff`, or the second of two.
        how, n_jobs, progress
            As for `Fit.error`.
        thresholds : float or sequence of float, optional
            The risks t. The default is 0.01, 0.02, ..., 0.99.

        Returns
        -------
        DataFrame
            For each threshold, the ``estimate``, its 95% bounds ``lower`` and ``upper``, and the
            net benefit of ``treat_all``. ``plot("benefit")`` draws it as a decision curve.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ checking + duration", sd.datasets.load("south_german"))
        >>> fit.net_benefit("bad", thresholds=0.25)[["estimate", "treat_all"]].round(1)
                   estimate  treat_all
        threshold
        0.25            0.1        0.1
        """
        code = positive_code(self._origin.pipeline, positive)
        estimate = self._origin.error(how, Workers(n_jobs, progress))
        return findings.net_benefit(self._origin, estimate, code, thresholds)

    def permutation_test(
        self,
        how: How = "cv",
        reps: int = 999,
        seed: int = 0,
        *,
        by: str = "auc",
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> PermutationTest:
        r"""Test whether the rule classifies better than chance.

        For each permutation of the class labels, the rule is fitted again, with any search, and its
        held-out figure is estimated. If b of these are at least as good as the observed one,
        :math:`p = (b + 1) / (\text{reps} + 1)`.

        With groups, those that hold a single class exchange their labels as wholes, and in the
        other groups the labels are permuted within the group. On test data the rule is not
        refitted, and the labels of the test rows are permuted.

        Parameters
        ----------
        how, n_jobs, progress
            As for `Fit.error`.
        reps, seed : int
            The number of permutations, and their random seed.
        by : {"auc", "error", "cost", "log_loss", "brier"}
            The figure that is tested. The AUC sees signal even if the priors, the costs or a rare
            class make the rule decide on one class throughout.

        Returns
        -------
        PermutationTest

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.lda("species ~ sepal_width", sd.datasets.load("iris"))
        >>> fit.permutation_test(reps=99).pvalue
        0.01
        """
        return permutation_test(self._origin, how, by, reps, seed, Workers(n_jobs, progress))

    # What its searches found, and which terms matter.

    @property
    def tuning(self) -> pd.DataFrame:
        """After `tune`, a table with a row for each candidate.

        It has the candidate's keywords, its loss in a column named after the criterion, the ``se``
        of the loss, the number of refits that ``failed``, and whether it was ``chosen``.
        """
        return self._search(Tuning).table.copy()

    @property
    def best(self) -> dict[str, Any]:
        """After `tune`, the chosen value of each tuned keyword."""
        return deepcopy(self._search(Tuning).best)

    @property
    def steps(self) -> pd.DataFrame:
        """After `stepwise` or `select`, a table with a row for each step of the search.

        It has the ``action``, the ``term`` added or dropped, the number of ``terms`` then in the
        model, and the value of the criterion. A search by Wilks' lambda has ``partial_r2``, ``F``,
        ``df1``, ``df2``, ``p`` and ``wilks``. With groups or filled gaps, ``p`` is NaN.
        """
        steps, why = self._search(Selection).steps, summary.why_no_p_to_enter(self._origin.overview)
        return steps.assign(p=np.nan) if why and "p" in steps else steps.copy()

    @property
    def selected(self) -> list[str]:
        """After `stepwise` or `select`, the names of the chosen terms."""
        return list(self._search(Selection).selected)

    def _search(self, kind: type[S]) -> S:
        if found := [each for each in self._origin.pipeline.records if isinstance(each, kind)]:
            return found[0 if kind is Tuning else -1]  # the user's tuning, not the method's own
        maker = (
            "sd.tune, or of 'auto' in lda or rda," if kind is Tuning else "sd.stepwise or sd.select"
        )
        raise AttributeError(f"Only a result of {maker} has this.")

    def stability(
        self,
        how: Resampling = "subsample",
        *,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> pd.Series:
        """After `stepwise`, `select` or `lasso`, the share of resampled fits that select each term.

        The whole selection, with any choice of a penalty, is repeated on the learning rows of each
        split. A low share means that the term's selection depends on the particular sample, or that
        a correlated term often takes its place.

        Parameters
        ----------
        how, n_jobs, progress
            As for `Fit.error`, but ``how`` must be a form of resampling.

        Returns
        -------
        Series
            The share for every term of the formula, largest first.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.stepwise("species ~ .", sd.datasets.load("iris"), size=1)
        >>> fit.stability().index[:2].tolist()
        ['petal_length', 'petal_width']
        """
        return importance.stability(self._origin, how, Workers(n_jobs, progress))

    def permutation_importance(
        self,
        how: How = "cv",
        by: str | None = None,
        *,
        repeats: int = 5,
        seed: int = 0,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """The rise in the held-out loss when the values of each variable are permuted.

        Let L be the loss, and :math:`x_i^{(v)}` case i with the value of variable v taken from
        another case at random. The importance of v is the mean of

        .. math:: L(y_i, x_i^{(v)}) - L(y_i, x_i).

        A variable changes in all its terms at once, such as ``x``, ``I(x**2)`` and ``x:z``. The
        result shows what the rule depends on, and not what causes the class. Correlated variables
        can stand in for each other, so that each looks unimportant.

        Parameters
        ----------
        how, n_jobs, progress
            As for `Fit.error`. On test data the rule is not refitted, so only the variables that it
            uses are assessed.
        by : {"error", "cost", "log_loss", "brier"}, optional
            The loss. The default is "cost" if the fit has priors or costs, and otherwise "error".
            With many correlated variables, only the last two are fine enough to rank them.
        repeats : int
            The number of random swaps for each held-out case.
        seed : int
            The random seed of the swaps.

        Returns
        -------
        DataFrame
            The ``importance`` of each variable and its standard error ``se``, largest first. The
            standard error reflects the sampling of cases or groups, so more repeats do not reduce
            it to 0. An apparent importance has none.

        Examples
        --------
        >>> import statdisc as sd
        >>> sd.qda("species ~ .", sd.datasets.load("iris")).permutation_importance().index[0]
        'petal_length'
        """
        workers = Workers(n_jobs, progress)
        return importance.permutation_importance(self._origin, how, by, repeats, seed, workers)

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
            return cases.of_own_rows(self._origin, how, workers, self._case_columns)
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
        origin = self._origin.learned("feature_measures()")
        sample = origin.as_codes(list(columns_by_term(origin.pipeline.inputs)), bins)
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
        - "roc", "calibration" and "benefit": curves with ``how="cv"``, the ``positive`` class,
          ``label`` and ``color``. Pass the ``ax`` of an earlier plot to add a curve to it.
          "calibration" has the observed shares in ``bins=10``, a lowess curve, and the spread of
          the risks. "benefit" is the decision curve, with the ``thresholds`` of `Fit.net_benefit`.
        - "subgroups": a forest plot of the levels of the column ``within``, with ``how="cv"``.
          ``of`` is a figure of `Fit.error`, or of `Fit.diagnostics` for the ``positive`` class. The
          default is the AUC for two classes, and otherwise the figure that the summary opens with.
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
        return plots.draw(self._origin, self._plots(), kind, ax, options)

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
        origin = self._origin.learned("Fitting again")
        return fit_design(*origin.call.changed(origin.design, formula, changes))

    def _lazily(self, member: str, source: Any, missing: Gaps, **options: Any) -> Any:
        from statdisc.fits.lazy import lazy_answers

        origin = self._origin  # without its rows, the fit is light enough to be sent to workers
        light = type(self)(Saved(origin.family, origin.pipeline, origin.overview))
        answer = partial(getattr(light, member), missing=missing, **options)
        self._answering(pd.DataFrame(columns=self._origin.pipeline.encoder.inputs), missing)
        kinds = {"labels": member == "predict", "gaps": missing == "marginal"}
        return lazy_answers(answer, self._origin.pipeline, source, **kinds)

    def _answering(self, new: Data | Frame | None, missing: Gaps) -> tuple[Pipeline[R], Encoded]:
        """The pipeline that `missing` asks for, and the rows as it takes them."""
        check_choice("missing", missing, ["auto", "marginal"])
        if missing == "auto":
            return self._origin.pipeline, self._origin.encode(new)
        return self._with_gaps(new)

    def _with_gaps(self, new: Data | Frame | None) -> tuple[Pipeline[R], Encoded]:
        """A hook for families that can integrate a missing column out."""
        method, answers = self._origin.pipeline.method, self._origin.pipeline.answers_all
        cure = "Fit it with missing='impute', or to the columns that those rows have."
        cure = "It has its own way with them: leave missing= out." if answers else cure
        raise StatdiscError(
            f"missing='marginal' is for lda, qda, rda and fisher, whose normal densities can do "
            f"without a column. {method.title} cannot take incomplete rows in that way. {cure}"
        )

    def __repr__(self) -> str:
        return text.as_text(self._short())

    def _repr_html_(self) -> str:
        return html.as_html(self._short().for_screen())

    def _short(self) -> Content:
        return summary.short(self._origin, self._facts(), self._cautions())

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
        frame = self._origin.frame(new)
        return cases.of_new_rows(*self._answering(frame, missing), frame, self._case_columns)

    def _case_columns(self, X: Floats, decision: Ints, own: bool) -> dict[str, np.ndarray]:
        """Further columns for `cases`. `own` says that `X` has the learning rows."""
        return {}

    @property
    def _column_names(self) -> pd.Index:
        return pd.Index([column.name for column in self._columns], name="term")

    def _cautions(self) -> list[str]:
        """What the user is warned of, once, and reads again in the summary."""
        return [*self._origin.overview.cautions, *self._rule.cautions()]


def origin_of(fit: Fit[R], function: str = "This") -> Origin[R]:
    """The origin of a fit, with its pipeline. `function` is named if it is given no fit."""
    if not isinstance(fit, Fit):
        raise StatdiscError(
            f"{function} takes fitted models, such as sd.knn('y ~ .', data), not {quote(fit)}."
        )
    return fit._origin  # noqa: SLF001 (users of a fit are not to see it)


def as_fit(origin: Origin[Any]) -> Any:
    """The fit in its family's class of result. A rule that knows only the priors has none."""
    plain = origin.family is None or isinstance(origin.pipeline.rule, PriorRule)
    return Fit(origin) if plain else origin.family.result(origin)  # type: ignore[union-attr]


def fit_design(call: Call, design: Design) -> Any:
    """The fit of a call to its design."""
    if isinstance(design, FrameDesign):
        return as_fit(Rows.of(call, design))
    from statdisc.origin.source import Source

    return as_fit(Source.of(call, design))


def fit_with(origin: Learned[Any], method: Method) -> Any:
    """The fit of another method to the same rows, with the same arguments."""
    return fit_design(*replace(origin.call, method=method).on(origin.design))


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
    prepare: Steps,
) -> F:
    """Fit `method`, as the kind of result that the fitting `function` returns."""
    given = priors, costs, weights, groups, subset, missing
    call = Call(family_of(function), with_steps(method, prepare), formula, *given)
    return fit_design(call, call.design(data))
