"""Fits of normal classes: their means, covariances and the checks on their assumptions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from statdisc.core import limits
from statdisc.core.checks import check_cells
from statdisc.core.errors import StatdiscError, listing, warn
from statdisc.core.jobs import Workers
from statdisc.core.types import Data, Floats, Gaps, Ints
from statdisc.families.gaussian import incomplete, inference, typicality
from statdisc.families.gaussian.covariance import Dense
from statdisc.families.gaussian.linear import LinearRule, grand_mean
from statdisc.families.gaussian.outliers import G, WithOutliers
from statdisc.families.gaussian.passes import mardia_by_class
from statdisc.families.gaussian.rule import squared_lengths, used_columns
from statdisc.families.gaussian.statistics import NOT_CLASSICAL, Pooled, is_robust, separate_rule
from statdisc.formula.encoder import Encoded
from statdisc.formula.frame import Frame
from statdisc.model.cases import of_new_rows
from statdisc.model.predictor import Predictor
from statdisc.model.summary import dependence_caution
from statdisc.report.content import F_FORMATS, Content, Section, Table
from statdisc.report.report import Reportable

T = TypeVar("T")

#: Rows of a table by term that a summary prints.
MOST_TERMS = 30
_NO_COUNTS = "A test needs the number of cases in each class. Give from_moments the counts=."
_SMALL_CLASSES = "The classes are too small for chi-square, so p is from M's exact cumulants."
_NO_REFERENCE = (
    "This fit was saved without its held-out distances, so typicality is the chi-square tail, "
    "which calls far too many rows atypical. Fit and save it again."
)


def f_table(test: inference.FTest, name: str, index: pd.Index) -> pd.DataFrame:
    """F tests as a frame, whose first column is called `name`."""
    return pd.DataFrame(np.column_stack(test), index, [name, *test._fields[1:]])


@dataclass(frozen=True, repr=False)
class BoxM(Reportable):
    """Box's test that all classes have the same covariance, as `LinearFit.box_m` returns.

    Attributes
    ----------
    statistic : float
        Box's M.
    chi2 : float
        M, scaled to have approximately a chi-square distribution.
    df : int
        The degrees of freedom of the chi-square distribution.
    pvalue : float
        The p-value. A small one is evidence against equal covariances, or against normality.
    note : str
        Any caution about the test, or an empty string.
    """

    statistic: float
    chi2: float
    df: int
    pvalue: float
    note: str = ""

    def _content(self) -> Content:
        return Content("Equality of covariances", sections=[_box_table(self)])


class GaussianFit(WithOutliers[G]):
    """What `statdisc.lda`, `statdisc.fisher`, `statdisc.qda` and `statdisc.rda` share."""

    @property
    def means(self) -> pd.DataFrame:
        """The class means, with classes in rows and terms in columns."""
        return pd.DataFrame(self._rule.means, self._labels, self._terms, copy=True)

    @property
    def distances(self) -> pd.DataFrame:
        """Squared Mahalanobis distances between the class means, under the pooled covariance."""
        return pd.DataFrame(_between(self._pooled), self._labels, self._labels)

    def _written_out(self, covariances: Sequence[Any]) -> list[Floats]:
        """Covariances as full matrices, which a shrunk one otherwise never needs."""
        cells = len(covariances) * len(self._terms) ** 2
        check_cells("The covariance", cells, limits.TABLE_CELLS, "Fit to fewer columns to see it.")
        return [S.times(np.eye(len(self._terms))) for S in covariances]

    def distance_tests(self) -> pd.DataFrame:
        """For each pair of classes, the F test that their means are equal.

        The columns are the squared Mahalanobis ``distance``, ``F``, ``df1``, ``df2`` and ``p``.
        """
        counts, rule = self._counts, self._unshrunk
        first, second = np.triu_indices(len(counts), 1)
        sizes = counts[first], counts[second], counts.sum() - len(counts)
        test = inference.two_classes(_between(rule)[first, second], *sizes, len(rule.variances))
        pairs = [self._labels[first], self._labels[second]]
        index = pd.MultiIndex.from_arrays(pairs, names=["from", "to"])
        return self._tested(f_table(test, "distance", index))

    def anova(self) -> pd.DataFrame:
        """For each term alone, the F test that its class means are equal.

        The columns are Wilks' lambda, ``wilks``, and ``F``, ``df1``, ``df2`` and ``p``.
        """
        return self._tested(self._anova())

    def manova(self) -> pd.DataFrame:
        """The tests of Wilks, Pillai, Hotelling-Lawley and Roy that all class means are equal.

        The columns are the statistic's ``value``, ``F``, ``df1``, ``df2`` and ``p``. If there is
        more than one canonical variate, Roy's F is an upper bound, and so its p is a lower bound.
        """
        counts, rule = self._counts, self._unshrunk
        test = inference.manova(rule.eigenvalues, counts.sum(), len(counts), len(rule.variances))
        names = ["Wilks' lambda", "Pillai's trace", "Hotelling-Lawley trace", "Roy's greatest root"]
        bound = "Roy's p is a lower bound" if len(rule.eigenvalues) > 1 else None
        return self._tested(f_table(test, "value", pd.Index(names)).rename_axis(columns=bound))

    def box_m(self) -> BoxM:
        r"""Box's test that the classes have equal covariances, as a `BoxM`.

        With the pooled covariance S and the class covariances :math:`S_r`, the statistic is

        .. math:: M = (n - g) \log |S| - \sum_r (n_r - 1) \log |S_r|.

        The p-value comes from the chi-square approximation or, if the classes are too small for
        that, from the exact cumulants of M.
        """
        return self._tested(self._box_m())

    def normality(self) -> pd.DataFrame:
        """Mardia's tests of multivariate normality, with a row for each class.

        The ``skewness`` has ``chi2``, ``df`` and ``p_skewness``. The ``kurtosis`` has ``z`` and
        ``p_kurtosis``.
        """
        sample = used_columns(self._rule, self._model.sample("normality()"))
        rule = _full_rank(separate_rule(self._method, self._rule, sample))
        table = pd.DataFrame(mardia_by_class(rule, sample), self._labels)
        if len(untested := table.index[table["z"].isna()]):
            warn(f"Class {listing(untested)} has too few rows for Mardia's tests, so it has no p.")
        return self._tested(table)

    def mahalanobis(self, new: Data | None = None, *, missing: Gaps = "auto") -> pd.DataFrame:
        r"""The squared Mahalanobis distance of each row from the mean of each class.

        .. math:: D_r^2(x) = (x - \bar x_r)^\top S_r^{-1} (x - \bar x_r),

        where :math:`S_r` is the covariance that the rule uses for class r.

        Parameters
        ----------
        new, missing
            As for `Fit.predict`.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.lda("species ~ .", sd.datasets.load("iris"))
        >>> fit.mahalanobis().iloc[70].round(2).to_dict()
        {'setosa': 130.86, 'versicolor': 8.67, 'virginica': 6.51}
        """
        _, rows = self._answering(new, missing)
        distances = rows.spread(self._distances(rows.X), np.nan)
        return pd.DataFrame(distances, rows.index, self._labels)

    def typicality(self, new: Data | None = None, *, missing: Gaps = "auto") -> pd.DataFrame:
        r"""For each row and class, the probability that a member lies farther from the class mean.

        Posteriors sum to 1 even for a row that resembles no class, whereas all its typicalities are
        then small. For a new row of class r, with p columns and a covariance on :math:`\nu` degrees
        of freedom, the squared Mahalanobis distance :math:`D_r^2` satisfies

        .. math:: \frac{n_r}{n_r + 1} \frac{\nu - p + 1}{\nu p} D_r^2 \sim F(p, \nu - p + 1).

        This distribution does not hold under shrinkage, partial pooling or groups. A distance is
        then compared with the held-out distances of the learning rows.

        Parameters
        ----------
        new, missing
            As for `Fit.predict`. Without ``new``, each learning row is judged by the rule fitted
            without that row.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.qda("species ~ petal_length + petal_width", sd.datasets.load("iris"))
        >>> fit.typicality({"petal_length": [4.9, 3.0], "petal_width": [1.6, 2.4]}).round(2)
           setosa  versicolor  virginica
        0     0.0        0.37       0.26
        1     0.0        0.00       0.00
        """
        _, rows = self._answering(new, missing)
        if new is not None:
            values = rows.spread(self._typicality(rows.X), np.nan)
        else:
            learned = self._model.training("typicality() without new data").design.learned
            values = np.full((len(learned), len(self._labels)), np.nan)
            if (others := rows.scorable & ~learned).any():  # such as rows of weight 0
                values[others] = self._typicality(rows.X[others[rows.scorable]])
            values[learned] = self._own_typicality
        return pd.DataFrame(values, rows.index, self._labels)

    def _sections(self) -> Sequence[Section]:
        means = Table("Group means", self.means.T, most=MOST_TERMS)
        if self._untested:
            return [means, *self._outlier_tables()]
        tests = self._anova(), F_FORMATS, self._dependence
        return [means, Table("Tests of equal means", *tests, most=MOST_TERMS)]

    def _with_gaps(self, new: Data | Frame | None) -> tuple[Predictor[G], Encoded]:
        return incomplete.marginal_rows(self._model, new)

    def _cases(self, new: Data | None, missing: Gaps, how: Any, workers: Workers) -> pd.DataFrame:
        if missing == "auto":
            return super()._cases(new, missing, how, workers)
        predictor, rows = self._answering(new, missing)

        def further(X: Floats, decision: Ints, own: bool) -> dict[str, np.ndarray]:
            shares = (
                None
                if new is not None
                else self.typicality(missing=missing).to_numpy()[rows.scorable]
            )
            columns = self._judged(X, decision, self._typicality(X) if shares is None else shares)
            columns["columns_used"] = np.isfinite(X[:, self._rule.kept]).sum(axis=1)
            if how is not None:
                columns["rule_error"] = incomplete.rule_errors(self._model, X, how, workers)
            return columns

        table = of_new_rows(predictor, rows, self._model.frame(new), further)
        if new is None and how is not None:  # the incomplete rows were never learned from
            own = self.cases(how=how).filter(like="held_out").reset_index(drop=True)
            learned = self._model.training("cases()").design.learned
            own = own.set_axis(np.flatnonzero(learned)).reindex(range(len(table)))
            for name in own:
                source = table[name.removeprefix("held_out_")].reset_index(drop=True)
                column = own[name].astype(source.dtype).where(learned, source)
                table.insert(table.columns.get_loc("runner_up"), name, column.array)
        return table

    def _case_columns(self, X: Floats, decision: Ints, own: bool) -> dict[str, np.ndarray]:
        return self._judged(X, decision, self._own_typicality if own else self._typicality(X))

    def _judged(self, X: Floats, decision: Ints, shares: Floats) -> dict[str, np.ndarray]:
        rows = np.arange(len(X))
        return {
            "distance": self._distances(X)[rows, decision],
            "typicality": shares[rows, decision],
            "atypical": shares.max(axis=1) < typicality.ATYPICAL,
        }

    def _distances(self, X: Floats) -> Floats:
        return (
            incomplete.distances(self._model, X) if np.isnan(X).any() else self._rule.distances(X)
        )

    def _typicality(self, X: Floats) -> Floats:
        if (gaps := np.isnan(X[:, self._rule.kept]).any(axis=1)).any():
            shares = np.empty((len(X), len(self._labels)))
            shares[gaps], shares[~gaps] = (
                incomplete.typicalities(self._model, X[gaps]),
                self._typicality(X[~gaps]),
            )
            return shares
        if self._model.held_out is not None:
            return self._model.held_out.tail(self._rule.distances(X))
        if typicality.has_exact_law(self._method):
            return typicality.of_new_rows(self._method, self._rule, self._counts, X)
        warn(_NO_REFERENCE)
        return inference.chi2_tail(self._rule.distances(X), len(self._rule.kept))

    @cached_property
    def _own_typicality(self) -> Floats:
        sample = self._model.training("The typicality of the learning rows").sample
        return typicality.of_own_rows(self._method, self._rule, sample)

    @property
    def _dependence(self) -> str:
        """The caution that goes with every normal-theory test if the rows come in groups."""
        return dependence_caution(self._model.overview.n_groups)

    @property
    def _untested(self) -> str:
        """Why the fit has no tests; nothing if it has."""
        if is_robust(self._method):
            return NOT_CLASSICAL
        return _NO_COUNTS if self._model.overview.source == "parameters" else ""

    def _tested(self, result: T) -> T:
        if self._untested:
            raise StatdiscError(self._untested)
        if self._dependence:
            warn(self._dependence)
        return result

    def _anova(self) -> pd.DataFrame:
        counts, means = self._counts, self._rule.means
        between = counts @ (means - grand_mean(means, counts)) ** 2
        within = self._pooled.variances * (counts.sum() - len(counts))
        test = inference.one_way(between, within, counts.sum(), len(counts))
        return f_table(test, "wilks", self._terms)

    def _box_m(self) -> BoxM:
        log_dets = _full_rank(self._model.statistics.log_dets)
        pooled, columns = self._unshrunk.log_det, len(self._unshrunk.variances)
        M, chi2, df = inference.box_m(log_dets, pooled, self._counts, columns)
        if inference.box_m_holds(self._counts, columns):
            return BoxM(M, chi2, df, float(inference.chi2_tail(chi2, df)), self._dependence)
        note = f"{_SMALL_CLASSES} {self._dependence}".strip()
        return BoxM(M, chi2, df, inference.box_m_tail(M, self._counts, columns), note)

    def _box_section(self) -> list[Table]:
        with suppress(StatdiscError):  # a singular class has no test
            return [] if self._untested else [_box_table(self._box_m())]
        return []

    @property
    def _terms(self) -> pd.Index:
        return pd.Index([self._columns[j].name for j in self._rule.kept], name="term")

    @property
    def _pooled(self) -> Pooled:
        """The pooled covariance, shrunk if this fit is."""
        linear = isinstance(self._rule, LinearRule)
        return Pooled.of(self._rule) if linear else self._model.statistics.pooled  # type: ignore[arg-type]

    @property
    def _unshrunk(self) -> Pooled:
        if isinstance(getattr(self._rule, "covariance", None), Dense):
            return self._pooled
        return _full_rank(self._model.statistics.unshrunk)


def _between(rule: Pooled) -> Floats:
    return np.array([squared_lengths(rule.centroids - centroid) for centroid in rule.centroids])


def _full_rank(found: T | str) -> T:
    if isinstance(found, str):
        singular = f"This test needs covariances of full rank. {found}"
        raise StatdiscError(found if found == NOT_CLASSICAL else singular)
    return found


def _box_table(test: BoxM) -> Table:
    row = {"M": test.statistic, "chi2": test.chi2, "df": test.df, "p": test.pvalue}
    note = f"A small p speaks against equal covariances, or against normality. {test.note}".strip()
    return Table("Box's M test", pd.DataFrame([row]), {"p": "p"}, note, index=False)
