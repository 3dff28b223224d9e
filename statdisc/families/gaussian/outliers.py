"""What a normal fit says about outliers: those that it left out, or that it should."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from statdisc.base.errors import count
from statdisc.base.types import Bools
from statdisc.families.gaussian.mcd import KEPT
from statdisc.families.gaussian.plots import plot_distances
from statdisc.families.gaussian.rule import GaussianRule, used_columns
from statdisc.families.gaussian.statistics import is_robust, outlying
from statdisc.fits.fit import Fit
from statdisc.plots.style import Axes
from statdisc.report.content import Facts, Table

G = TypeVar("G", bound=GaussianRule)

#: From this share and this number of atypical cases, a classical fit points to the robust one.
_MANY_ATYPICAL, _FEWEST_ATYPICAL = 0.03, 5
_TRY_ROBUST = (
    "{} ({:.1%}) are atypical of every class, where 0.1% are expected; cases() shows them. If they "
    "are errors, they distort this rule, and robust=True fits it without them."
)
_LEFT_OUT = (
    "Left out of the means and covariances; .outliers has the rows. A normal class loses about "
    "0.1%, and one with heavy tails more. Tests that assume classical estimates are not shown."
)


class WithOutliers(Fit[G]):
    """The base of `GaussianFit`."""

    @property
    def outliers(self) -> pd.Series:
        """With ``robust=True``, whether each learning row was left out of the estimates.

        Examples
        --------
        >>> import statdisc as sd
        >>> iris = sd.datasets.load("iris")
        >>> iris.loc[7, "sepal_width"] *= 10
        >>> bool(sd.lda("species ~ .", iris, robust=True).outliers[7])
        True
        """
        if not is_robust(self._method):
            raise AttributeError("Only a fit with robust=True has this. See cases() for others.")
        index = self._origin.rows("outliers").design.index
        return pd.Series(self._outlying, index, name="outlier", copy=True)

    @cached_property
    def _outlying(self) -> Bools:
        return outlying(self._rule, self._origin.rows("outliers").sample)

    def _facts(self) -> Facts:
        return [("Estimates", "robust (MCD)")] if is_robust(self._method) else []

    def _outlier_tables(self) -> list[Table]:
        if not is_robust(self._method):
            return []
        outliers = self._origin.statistics.outliers
        columns = {"n": self._counts, "outliers": outliers, "share": outliers / self._counts}
        formats = {"n": ",.10g", "outliers": ",.10g", "share": ".4f"}
        return [Table("Outliers", pd.DataFrame(columns, self._labels), formats, _LEFT_OUT)]

    def _notes(self) -> list[str]:
        share = self._origin.statistics.atypical or 0.0
        cases = round(share * self._counts.sum())
        if share < _MANY_ATYPICAL or cases < _FEWEST_ATYPICAL:
            return []
        return [_TRY_ROBUST.format(count(cases, "case"), share)]

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        return {"distances": self._plot_distances} if is_robust(self._method) else {}

    def _plot_distances(self, ax: Axes | None) -> Axes:
        from scipy.special import chdtri

        sample, rows = self._origin.rows("The distances plot").sample, self.outliers.to_frame()
        used, own = used_columns(self._rule, sample), (np.arange(len(rows)), sample.y)
        classical = self._method.with_settings(robust=False).fit(used)
        assert isinstance(classical, GaussianRule)
        rows["classical"] = np.sqrt(classical.distances(used.X)[own])
        rows["robust"] = np.sqrt(self._rule.distances(sample.X)[own])
        names = self.classes, self._origin.pipeline.encoder.response.name
        bound = np.sqrt(chdtri(len(self._rule.kept), 1 - KEPT))
        return plot_distances(ax, rows, sample.y, *names, bound)
