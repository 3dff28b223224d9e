"""Fits of normal classes: their means, covariances and the checks on their assumptions."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from statdisc.core.errors import StatdiscError
from statdisc.core.sample import Sample
from statdisc.core.types import Floats
from statdisc.methods.gaussian import inference
from statdisc.methods.gaussian.covariance import Shrunk
from statdisc.methods.gaussian.linear import LDA, LinearRule
from statdisc.methods.gaussian.quadratic import QDA, RDA, QuadraticRule
from statdisc.methods.gaussian.rule import GaussianRule, squared_lengths
from statdisc.report.content import F_FORMATS, Content, Facts, Section, Table
from statdisc.report.report import Reportable
from statdisc.results.fit import Fit

G = TypeVar("G", bound=GaussianRule)

#: Rows of a table by term that a summary prints.
MOST_TERMS = 30
_ATYPICAL = 0.001


def f_table(test: inference.FTest, name: str, index: pd.Index) -> pd.DataFrame:
    """F tests as a frame, whose first column is called `name`."""
    return pd.DataFrame(np.column_stack(test), index, [name, *test._fields[1:]])


@dataclass(frozen=True, repr=False)
class BoxM(Reportable):
    """Box's test that all classes have one covariance."""

    statistic: float
    chi2: float
    df: int
    pvalue: float

    def _table(self) -> Table:
        row = {"M": self.statistic, "chi2": self.chi2, "df": self.df, "p": self.pvalue}
        note = "A small p speaks against equal covariances, or against normality."
        return Table("Box's M test", pd.DataFrame([row]), {"p": "p"}, note, index=False)

    def _content(self) -> Content:
        return Content("Equality of covariances", sections=[self._table()])


class GaussianFit(Fit[G]):
    """What `statdisc.lda`, `statdisc.fisher`, `statdisc.qda` and `statdisc.rda` share.

    The tests use the unshrunk covariances, and refuse if those are singular.
    """

    @property
    def means(self) -> pd.DataFrame:
        """Classes by terms."""
        return pd.DataFrame(self._rule.means, self._labels, self._terms, copy=True)

    @property
    def distances(self) -> pd.DataFrame:
        """Squared Mahalanobis distances between the class means, under the pooled covariance."""
        return pd.DataFrame(_between(self._pooled), self._labels, self._labels)

    def distance_tests(self) -> pd.DataFrame:
        """For each pair of classes, the squared distance and the F test that it is zero."""
        counts, rule = self._sample.counts, self._plain
        first, second = np.triu_indices(len(counts), 1)
        sizes = counts[first], counts[second], counts.sum() - len(counts)
        test = inference.two_classes(_between(rule)[first, second], *sizes, len(rule.kept))
        pairs = [self._labels[first], self._labels[second]]
        return f_table(test, "distance", pd.MultiIndex.from_arrays(pairs, names=["from", "to"]))

    def anova(self) -> pd.DataFrame:
        """For each term alone, Wilks' lambda and the F test that its class means are equal."""
        counts, rule = self._sample.counts, self._pooled
        between = counts @ (rule.means - rule.centre) ** 2
        within = rule.covariance.variances() * (counts.sum() - len(counts))
        test = inference.one_way(between, within, counts.sum(), len(counts))
        return f_table(test, "wilks", self._terms)

    def manova(self) -> pd.DataFrame:
        """The four tests that the class means are equal. Roy's F is an upper bound."""
        counts, rule = self._sample.counts, self._plain
        test = inference.manova(rule.eigenvalues, counts.sum(), len(counts), len(rule.kept))
        names = ["Wilks' lambda", "Pillai's trace", "Hotelling-Lawley trace", "Roy's greatest root"]
        return f_table(test, "value", pd.Index(names))

    def box_m(self) -> BoxM:
        r"""Box's test that the covariances are equal, with its chi-square approximation.

        .. math:: M = (n - g) \log |S| - \sum_r (n_r - 1) \log |S_r|
        """
        log_dets = np.array([S.log_det for S in self._separate.covariances])
        pooled, columns = self._plain.covariance.log_det, len(self._plain.kept)
        M, chi2, df = inference.box_m(log_dets, pooled, self._sample.counts, columns)
        return BoxM(M, chi2, df, float(inference.chi2_tail(chi2, df)))

    def normality(self) -> pd.DataFrame:
        """Mardia's tests of multivariate skewness and kurtosis, with a row for each class."""
        rule, sample, rows = self._separate, self._used, []
        for r, covariance in enumerate(rule.covariances):
            own = sample.y == r
            white = covariance.whiten(sample.X[own][:, rule.kept] - rule.means[r])
            rows.append(inference.mardia(white, sample.w[own]))
        return pd.DataFrame(rows, self._labels)

    def _sections(self) -> Sequence[Section]:
        return [
            Table("Group means", self.means.T, most=MOST_TERMS),
            Table("Tests of equal means", self.anova(), F_FORMATS, most=MOST_TERMS),
        ]

    def _case_columns(self, X: Floats, decision: np.ndarray) -> dict[str, np.ndarray]:
        distances, df = self._rule.distances(X), len(self._rule.kept)
        decided = distances[np.arange(len(X)), decision]
        return {
            "distance": decided,
            "typicality": inference.chi2_tail(decided, df),
            "atypical": inference.chi2_tail(distances.min(axis=1), df) < _ATYPICAL,
        }

    def _box_section(self) -> list[Table]:
        with suppress(StatdiscError):  # a singular class has no test
            return [self.box_m()._table()]
        return []

    @cached_property
    def _terms(self) -> pd.Index:
        return pd.Index([self._rule.names[j] for j in self._rule.kept], name="term")

    @cached_property
    def _used(self) -> Sample:
        kept, sample = self._rule.kept, self._sample
        return sample if len(kept) == len(sample.columns) else sample.keep_columns(kept)

    @cached_property
    def _pooled(self) -> LinearRule:
        """The linear rule, shrunk if this fit is."""
        if isinstance(self._rule, LinearRule):
            return self._rule
        return LDA(self._method.settings().get("shrinkage")).fit(self._used)

    @cached_property
    def _plain(self) -> LinearRule:
        shrunk = isinstance(self._pooled.covariance, Shrunk)
        return self._unshrunk(LDA()) if shrunk else self._pooled

    @cached_property
    def _separate(self) -> QuadraticRule:
        if isinstance(self._method, QDA) and isinstance(self._rule, QuadraticRule):
            return self._rule
        return self._unshrunk(QDA())

    def _unshrunk(self, method: LDA | QDA) -> Any:
        try:
            return method.fit(self._used)
        except StatdiscError as error:
            cause = str(error).partition(" Use fewer")[0].partition(" Leave one")[0]
            raise StatdiscError(f"This test needs covariances of full rank. {cause}") from None


class QuadraticFit(GaussianFit[QuadraticRule], rule=QuadraticRule):
    """The result of `statdisc.qda` and `statdisc.rda`."""

    @property
    def covariance(self) -> pd.DataFrame:
        """The classes' covariances, stacked as by ``groupby().cov()``: take ``.loc[label]``."""
        index = pd.MultiIndex.from_product([self._labels, self._terms])
        return pd.DataFrame(
            np.vstack([S.matrix() for S in self._rule.covariances]), index, self._terms
        )

    def _facts(self) -> Facts:
        if not isinstance(self._method, RDA):
            return []
        shrinkage = self._method.shrinkage
        amount = "auto, by class" if shrinkage == "auto" else f"{shrinkage or 0:g}"
        return [("Pooling", f"{self._method.pooling:g}"), ("Shrinkage", amount)]

    def _sections(self) -> Sequence[Section]:
        covariances = self._rule.covariances
        sds = pd.DataFrame(
            np.sqrt([S.variances() for S in covariances]).T, self._terms, self._labels
        )
        by_class = pd.DataFrame({"log determinant": [S.log_det for S in covariances]}, self._labels)
        if isinstance(covariances[0], Shrunk):
            by_class["shrinkage"] = [S.amount for S in covariances if isinstance(S, Shrunk)]
        means, tests = super()._sections()
        return [
            means,
            Table("Standard deviations", sds, most=MOST_TERMS),
            tests,
            Table("Covariances", by_class, {"shrinkage": ".4f"}),
            *(self._box_section() if isinstance(self._method, QDA) else []),
        ]


def _between(rule: LinearRule) -> Floats:
    return np.array([squared_lengths(rule.centroids - centroid) for centroid in rule.centroids])
