"""The canonical tables of a linear fit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statdisc.core.errors import StatdiscError
from statdisc.core.sample import Sample
from statdisc.core.types import Floats
from statdisc.methods.gaussian import inference
from statdisc.methods.gaussian.covariance import Shrunk
from statdisc.methods.gaussian.linear import LinearRule
from statdisc.report.content import F_FORMATS, Content, Table
from statdisc.report.report import Reportable
from statdisc.results.gaussian import MOST_TERMS, f_table


@dataclass(frozen=True, eq=False, repr=False)
class Canonical(Reportable):
    """The solutions of ``B a = eigenvalue * W a``, named LD1, LD2, ....

    B weights the classes by their sizes, whatever the priors. On each projection, the first
    class that is off centre lies on the positive side.
    """

    _rule: LinearRule
    _sample: Sample
    _labels: pd.Index
    _terms: pd.Index

    @property
    def eigenvalues(self) -> pd.Series:
        """The ratio of between-class to within-class sums of squares on each projection."""
        return pd.Series(self._rule.eigenvalues, self._names, name="eigenvalue", copy=True)

    @property
    def proportions(self) -> pd.Series:
        """Each eigenvalue's share of their sum."""
        return pd.Series(self._shares, self._names, name="proportion")

    @property
    def correlations(self) -> pd.Series:
        """The canonical correlations between the terms and the class indicators."""
        return pd.Series(self._correlations, self._names, name="correlation")

    @property
    def coefficients(self) -> pd.DataFrame:
        """Raw coefficients, which give scores of unit pooled variance."""
        return self._by_term(self._rule.projection)

    @property
    def standardized(self) -> pd.DataFrame:
        """The coefficients for terms scaled to unit pooled variance."""
        return self._by_term(self._rule.projection * self._sds)

    @property
    def structure(self) -> pd.DataFrame:
        """Pooled within-class correlations between the terms and the scores."""
        rule = self._rule
        return self._by_term(rule.covariance.times(rule.projection) / self._sds)

    @property
    def centroids(self) -> pd.DataFrame:
        """Each class's mean score."""
        return pd.DataFrame(self._rule.centroids, self._labels, self._names, copy=True)

    @property
    def tests(self) -> pd.DataFrame:
        """Wilks' test that a canonical correlation and all later ones are zero, by Rao's F."""
        if isinstance(self._rule.covariance, Shrunk):
            raise StatdiscError("Wilks' tests do not hold under shrinkage. Fit without it.")
        counts, rule = self._sample.counts, self._rule
        sizes = counts.sum(), len(counts), len(rule.kept)
        return f_table(inference.wilks_by_dimension(rule.eigenvalues, *sizes), "wilks", self._names)

    def _content(self) -> Content:
        return Content("Canonical discriminant analysis", sections=self._tables(len(self._names)))

    def _tables(self, most: int) -> list[Table]:
        """The tables, with coefficients and centroids for the first `most` projections."""
        values, shares = self._rule.eigenvalues, self._shares
        overview = pd.DataFrame(
            np.column_stack([values, shares, shares.cumsum(), self._correlations]),
            self._names,
            ["eigenvalue", "proportion", "cumulative", "correlation"],
        )
        tables = [Table("Canonical functions", overview, dict.fromkeys(overview.columns, ".4f"))]
        if not isinstance(self._rule.covariance, Shrunk):
            note = "Each row tests that its correlation and all later ones are zero."
            tables.append(Table("Wilks' tests", self.tests, F_FORMATS, note))
        cut = f"The first {most} are shown; .canonical has all." if most < len(values) else ""
        for title, frame in {
            "Raw canonical coefficients": self.coefficients,
            "Standardised canonical coefficients": self.standardized,
            "Structure matrix": self.structure,
            "Class centroids": self.centroids,
        }.items():
            formats = {} if title.startswith("Raw") else dict.fromkeys(self._names, ".4f")
            shown = frame.iloc[:, :most] if cut else frame
            tables.append(Table(title, shown, formats, cut, most=MOST_TERMS))
        return tables

    @cached_property
    def _names(self) -> pd.Index:
        return pd.Index([f"LD{k + 1}" for k in range(len(self._rule.eigenvalues))])

    @property
    def _shares(self) -> Floats:
        return self._rule.eigenvalues / (self._rule.eigenvalues.sum() or np.nan)

    @property
    def _correlations(self) -> Floats:
        return np.sqrt(self._rule.eigenvalues / (1 + self._rule.eigenvalues))

    @property
    def _sds(self) -> Floats:
        return np.sqrt(self._rule.covariance.variances())[:, None]

    def _by_term(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self._terms, self._names, copy=True)
