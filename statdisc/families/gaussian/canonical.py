"""The canonical tables of a linear fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.families.gaussian.covariance import Shrunk
from statdisc.families.gaussian.linear import LinearRule
from statdisc.families.gaussian.result import MOST_TERMS
from statdisc.families.gaussian.significance import Tests
from statdisc.report.content import Content, Table, typed_in
from statdisc.report.report import Reportable

_FLATTERED = "With so many columns, high correlations are no evidence of separation."
#: What each table's numbers are under shrinkage.
_SHRUNK = {
    "Canonical functions": "Under the shrunk covariance, not those of the rows' own scores.",
    "Raw canonical coefficients": "The scores have variance 1 under the shrunk covariance. Their "
    "pooled variance in the sample can be far from 1.",
    "Structure matrix": "The correlations that the shrunk covariance implies, not the sample's.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Canonical(Reportable):
    r"""The canonical variates of a linear rule, as `LinearFit.canonical` gives them.

    The variates, or projections, are named LD1, LD2 and so on. They solve
    :math:`B a = \lambda W a`, where B and W are the between-class and within-class sums of squares
    and products. B weights the classes by their sizes, whatever the priors. Each sign is chosen so
    that the first class with a non-zero centroid lies on the positive side.

    Under shrinkage, W is the shrunk matrix. The variances and correlations here are then those that
    the shrunk matrix implies, and not those of the rows' own scores.
    """

    _rule: LinearRule
    _labels: pd.Index
    _terms: pd.Index
    _tests: Tests
    _flattered: bool  # whether shuffled classes would have high correlations too

    @property
    def eigenvalues(self) -> pd.Series:
        """The ratio of between-class to within-class sums of squares on each projection."""
        return pd.Series(self._rule.eigenvalues, self._names, name="eigenvalue", copy=True)

    @property
    def proportions(self) -> pd.Series:
        """Each eigenvalue's share of their sum."""
        return (self.eigenvalues / (self._rule.eigenvalues.sum() or np.nan)).rename("proportion")

    @property
    def correlations(self) -> pd.Series:
        """The canonical correlations between the terms and the class indicators."""
        return np.sqrt(self.eigenvalues / (1 + self.eigenvalues)).rename("correlation")

    @property
    def coefficients(self) -> pd.DataFrame:
        """The raw coefficients, which give scores of variance 1 under `LinearFit.covariance`."""
        return self._by_term(self._rule.projection)

    @property
    def constants(self) -> pd.Series:
        """The constants that are added to the raw coefficients times a row, to give its scores."""
        return pd.Series(-self._rule.centre @ self._rule.projection, self._names, name="constant")

    @property
    def standardized(self) -> pd.DataFrame:
        """The coefficients for terms scaled to unit pooled variance."""
        return self._by_term(self._rule.projection * self._sds)

    @property
    def structure(self) -> pd.DataFrame:
        """The correlations between the terms and the scores, under `LinearFit.covariance`."""
        rule = self._rule
        return self._by_term(rule.covariance.times(rule.projection) / self._sds)

    @property
    def centroids(self) -> pd.DataFrame:
        """The mean score of each class on each projection."""
        return pd.DataFrame(self._rule.centroids, self._labels, self._names, copy=True)

    @property
    def tests(self) -> pd.DataFrame:
        """Wilks' tests that a canonical correlation and all later ones are zero, by Rao's F.

        The columns are ``wilks``, ``F``, ``df1``, ``df2`` and ``p``. A shrunk or robust fit has no
        such tests.
        """
        if isinstance(self._rule.covariance, Shrunk):
            raise StatdiscError("Wilks' tests do not hold under shrinkage. Fit without it.")
        return self._tests.by_dimension().for_user()

    def _content(self) -> Content:
        tables = self._tables(len(self._names))
        return self._tests.about.report("Canonical discriminant analysis", tables)

    def _tables(self, most: int) -> list[Table]:
        """The tables, with coefficients and centroids for the first `most` projections."""
        values, shares = self.eigenvalues, self.proportions
        overview = pd.DataFrame(
            np.column_stack([values, shares, shares.cumsum(), self.correlations]),
            values.index,
            ["eigenvalue", "proportion", "cumulative", "correlation"],
        )
        shrunk = _SHRUNK if isinstance(self._rule.covariance, Shrunk) else {}
        title, formats = "Canonical functions", dict.fromkeys(overview.columns, ".4f")
        note = f"{shrunk.get(title, '')} {_FLATTERED if self._flattered else ''}".strip()
        tables = [Table(title, overview, formats, note)]
        if not shrunk and not self._tests.refusal:
            note = "Each row tests that its correlation and all later ones are zero."
            tables.append(self._tests.by_dimension().table("Wilks' tests", note))
        cut = f"The first {most} are shown; .canonical has all." if most < len(values) else ""
        for title, frame in {
            "Raw canonical coefficients": self.coefficients,
            "Standardised canonical coefficients": self.standardized,
            "Structure matrix": self.structure,
            "Class centroids": self.centroids,
        }.items():
            shown, note = frame.iloc[:, :most], f"{shrunk.get(title, '')} {cut}".strip()
            spec, printed = ".4f", None
            if title.startswith("Raw"):
                constants = self.constants.iloc[:most].to_frame("Constant").T
                spec, printed = (
                    typed_in(self._rule.sizes),
                    pd.concat([constants, shown]).rename_axis("term"),
                )
            formats = dict.fromkeys(values.index, spec)
            tables.append(Table(title, shown, formats, note, most=MOST_TERMS, printed=printed))
        return tables

    @cached_property
    def _names(self) -> pd.Index:
        return pd.Index([f"LD{k + 1}" for k in range(len(self._rule.eigenvalues))])

    @property
    def _sds(self) -> Floats:
        return np.sqrt(self._rule.covariance.variances())[:, None]

    def _by_term(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self._terms, self._names, copy=True)


def canonical_tables(canonical: Canonical, most: int) -> list[Table]:
    """The tables for a summary, with the first `most` projections."""
    return canonical._tables(most)  # noqa: SLF001 (the class is this module's)
