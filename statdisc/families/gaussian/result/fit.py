"""What the fits of normal classes share: means, distances, outliers and checks of assumptions."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.checks import check_by_class, check_cells, check_integer
from statdisc.base.errors import StatdiscError, count, warn
from statdisc.base.jobs import Workers
from statdisc.base.types import Bools, Data, Floats, Gaps, Ints
from statdisc.families.gaussian import inference, typicality
from statdisc.families.gaussian.bands import LinearDelta, QuadraticDelta
from statdisc.families.gaussian.linear import grand_mean
from statdisc.families.gaussian.mcd import KEPT
from statdisc.families.gaussian.plots import plot_distances, plot_means
from statdisc.families.gaussian.result import incomplete
from statdisc.families.gaussian.result.significance import FILLED, BoxM, Tests, box_table
from statdisc.families.gaussian.rule import GaussianRule, used_columns
from statdisc.families.gaussian.statistics import ATYPICAL, Observed, is_robust, outlying
from statdisc.fits.fit import Fit
from statdisc.formula.encoder import Encoded
from statdisc.formula.imputer import FillingEncoder
from statdisc.frames.frame import Frame
from statdisc.pipeline.pipeline import Pipeline
from statdisc.plots.style import Axes
from statdisc.report.content import Facts, Section, Table
from statdisc.report.frame import ReportFrame
from statdisc.results.cases import of_new_rows
from statdisc.results.effects import Bounds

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
_OF_THE_RULE = "Covariances, distances and canonical figures describe the rule on the filled rows."
#: Rows of a table by term that a summary prints.
MOST_TERMS = 30
_TOO_FEW = "The rows are too few for the columns, so typicality is withheld. Use fewer columns."
_NO_REFERENCE = (
    "This fit was saved without its held-out distances, so typicality is the chi-square tail, "
    "which calls far too many rows atypical. Fit and save it again."
)


class GaussianFit(Fit[G]):
    """What `statdisc.lda`, `statdisc.fisher`, `statdisc.qda` and `statdisc.rda` share."""

    @property
    def means(self) -> pd.DataFrame:
        """The class means, with classes in rows and terms in columns.

        After ``missing="impute"`` they are those of the observed values.
        """
        means = (self._observed or self._rule).means
        return pd.DataFrame(means, self._labels, self._terms, copy=True)

    @property
    def _observed(self) -> Observed | None:
        """What was observed of the rule's columns, if gaps in just those were filled."""
        filled = self._origin.overview.n_filled and not self._origin.pipeline.transforms
        return self._origin.statistics.observed if filled else None

    @property
    def distances(self) -> pd.DataFrame:
        """Squared Mahalanobis distances between the class means, under the pooled covariance."""
        return pd.DataFrame(self._tests.pooled.distances, self._labels, self._labels)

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

    def _as_matrices(self, covariances: Sequence[Any]) -> list[Floats]:
        """Covariances as full matrices, which a shrunk one otherwise never needs."""
        cells = len(covariances) * len(self._terms) ** 2
        check_cells("The covariance", cells, limits.TABLE_CELLS, "Fit to fewer columns to see it.")
        return [S.times(np.eye(len(self._terms))) for S in covariances]

    def distance_tests(self) -> ReportFrame:
        """For each pair of classes, the F test that their means are equal.

        The columns are the squared Mahalanobis ``distance``, ``F``, ``df1``, ``df2`` and ``p``.
        """
        return self._tests.distances().for_user(self._origin, "Tests of the distances")

    def anova(self) -> ReportFrame:
        """For each term alone, the F test that its class means are equal.

        The columns are Wilks' lambda, ``wilks``, and ``F``, ``df1``, ``df2`` and ``p``.
        """
        return self._tests.anova(self._terms).for_user(self._origin, "Tests of equal means")

    def manova(self) -> ReportFrame:
        """The tests of Wilks, Pillai, Hotelling-Lawley and Roy that all class means are equal.

        The columns are the statistic's ``value``, ``F``, ``df1``, ``df2`` and ``p``. If there is
        more than one canonical variate, Roy's F is an upper bound, and his p is from the exact
        distribution of the greatest root. Where the usual F of the Hotelling-Lawley trace would
        reject too often, its p is McKeon's, or NaN if the sample is too small for that.
        """
        return self._tests.manova().for_user(self._origin, "Multivariate tests")

    def box_m(self) -> BoxM:
        r"""Box's test that the classes have equal covariances, as a `BoxM`.

        With the pooled covariance S and the class covariances :math:`S_r`, the statistic is

        .. math:: M = (n - g) \log |S| - \sum_r (n_r - 1) \log |S_r|.

        The p-value comes from the chi-square approximation or, if the classes are too small for
        that, from the exact cumulants of M. It is withheld if the columns cannot be jointly normal,
        as with factors, products or splines.
        """
        return self._tests.box_m()

    def normality(self) -> ReportFrame:
        """Mardia's tests of multivariate normality, with a row for each class.

        The ``skewness`` has the large-sample ``chi2`` and ``df``, and ``p_skewness`` from its exact
        mean and variance, which holds in small samples too. The ``kurtosis`` has ``z`` and
        ``p_kurtosis``.
        """
        return self._tests.normality().for_user(self._origin, "Mardia's tests")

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
        rows = self._by_class(new, missing)
        distances = rows.spread(self._distances(rows.X), np.nan)
        return pd.DataFrame(distances, rows.index, self._labels)

    def typicality(self, new: Data | None = None, *, missing: Gaps = "auto") -> pd.DataFrame:
        r"""For each row and class, the probability that a member lies farther from the class mean.

        Posteriors sum to 1 even for a row that resembles no class, whereas all its typicalities are
        then small. For a new row of class r, with p columns and a covariance on :math:`\nu` degrees
        of freedom, the squared Mahalanobis distance :math:`D_r^2` satisfies

        .. math:: \frac{n_r}{n_r + 1} \frac{\nu - p + 1}{\nu p} D_r^2 \sim F(p, \nu - p + 1).

        This distribution does not hold under shrinkage, partial pooling or groups, with filled
        gaps, or after a selection or a step on many columns. A distance is then compared with the
        held-out distances of the learning rows.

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
        rows = self._by_class(new, missing)
        if new is not None:
            values = rows.spread(self._typicality(rows.X), np.nan)
        else:
            learned = self._origin.rows("typicality() without new data").design.learned
            values = np.full((len(learned), len(self._labels)), np.nan)
            if (others := rows.scorable & ~learned).any():  # such as rows of weight 0
                values[others] = self._typicality(rows.X[others[rows.scorable]])
            values[learned] = self._own_typicality
        return pd.DataFrame(values, rows.index, self._labels)

    def _by_class(self, new: Data | None, missing: Gaps) -> Encoded:
        """The rows for a table with a column for each class."""
        _, rows = self._answering(new, "marginal" if self._never_filled else missing)
        check_by_class(len(rows.index), len(self._labels))
        return rows

    @property
    def _never_filled(self) -> bool:
        """Whether it fills new rows, yet learned from none such, and so has no law for them."""
        pipeline = self._origin.pipeline
        fills = isinstance(pipeline.encoder, FillingEncoder) and not pipeline.transforms
        return fills and not self._origin.overview.n_filled

    @cached_property
    def _outlying(self) -> Bools:
        return outlying(self._rule, self._origin.rows("outliers").sample)

    def _facts(self) -> Facts:
        return [("Estimates", "robust (MCD)")] if is_robust(self._method) else []

    def _shrinkage_facts(self, amount: str) -> Facts:
        settings = self._method.settings()
        how = " (analytic)" if isinstance(settings["shrinkage"], str) else ""
        floor = [("Floor", f"{settings['floor']:g} of the median sd")] if settings["floor"] else []
        return [("Shrinkage", amount + how), *floor]

    def _outlier_tables(self) -> list[Table]:
        if not is_robust(self._method):
            return []
        outliers = self._origin.statistics.outliers
        columns = {"n": self._counts, "outliers": outliers, "share": outliers / self._counts}
        formats = {"n": ",.10g", "outliers": ",.10g", "share": ".4f"}
        return [Table("Outliers", pd.DataFrame(columns, self._labels), formats, _LEFT_OUT)]

    def _notes(self) -> list[str]:
        if self._origin.overview.n_filled:
            return [f"{FILLED} {_OF_THE_RULE}"]
        share = self._origin.statistics.atypical or 0.0
        cases = round(share * self._counts.sum())
        if share < _MANY_ATYPICAL or cases < _FEWEST_ATYPICAL:
            return []
        return [_TRY_ROBUST.format(count(cases, "case"), share)]

    @property
    def _observed_note(self) -> str:
        if not self._origin.overview.n_filled:
            return ""
        return "Of the observed values." if self._observed else "Of the rows as they were filled."

    @property
    def _means_table(self) -> Table:
        return Table("Group means", self.means.T, note=self._observed_note, most=MOST_TERMS)

    def _bounds(self) -> Bounds:
        pipeline, overview, rule = self._origin.pipeline, self._origin.overview, self._rule
        settings = self._method.settings()
        plain = not any(map(settings.get, ["shrinkage", "pooling", "robust"]))
        reasons = {
            "for shrunk, partly pooled or robust estimates": not plain,
            "on fewer than all projections": getattr(rule, "q", 0)
            < len(getattr(rule, "eigenvalues", ())),
            "after a selection": pipeline.chose_terms,
            "with groups; multilogit has them": overview.n_groups is not None,
            "with filled gaps; multilogit has them": overview.n_filled,
            "without the number of cases in each class": overview.source == "parameters",
        }
        if why := next((why for why, holds in reasons.items() if holds), None):
            return f"There are no bounds {why}."
        kind: Any = LinearDelta if rule.pooled else QuadraticDelta
        if not ((delta := kind(rule, self._counts, pipeline.priors_given)).spare > 0).all():
            return "There are no bounds, as the cases are too few for the columns."
        return delta

    def _sections(self) -> Sequence[Section]:
        if not self._tests.shown:
            return [self._means_table, *self._outlier_tables()]
        tests = self._tests.anova(self._terms)
        return [self._means_table, tests.table("Tests of equal means", most=MOST_TERMS)]

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        robust = {"distances": self._plot_distances} if is_robust(self._method) else {}
        return robust | {"means": self._plot_means}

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

    def _plot_means(self, ax: Axes | None, most: int = 20) -> Axes:
        check_integer("most", most)
        gaps = self.means - grand_mean(self._rule.means, self._counts)
        response = self._origin.pipeline.encoder.response.name
        return plot_means(ax, gaps / np.sqrt(self._tests.pooled.variances), response, most)

    def _with_gaps(self, new: Data | Frame | None) -> tuple[Pipeline[G], Encoded]:
        return incomplete.marginal_rows(self._origin, new)

    def _cases(self, new: Any, missing: Gaps, how: Any, workers: Workers) -> pd.DataFrame:
        if missing == "auto":
            table = super()._cases(new, missing, how, workers)
            if not self._never_filled:
                return table
            code = self._labels.get_indexer(table["decision"])
            distances, shares = self.mahalanobis(new).to_numpy(), self.typicality(new).to_numpy()
            return table.assign(**self._distance_columns(distances, code, shares))
        pipeline, rows = self._answering(new, missing)

        def further(X: Floats, decision: Ints, own: bool) -> dict[str, np.ndarray]:
            if new is None:
                shares = self.typicality(missing=missing).to_numpy()[rows.scorable]
            else:
                shares = self._typicality(X)
            columns = self._distance_columns(self._distances(X), decision, shares)
            columns["columns_used"] = np.isfinite(X[:, self._rule.kept]).sum(axis=1)
            if how is not None:
                columns["rule_error"] = incomplete.rule_errors(self._origin, X, how, workers)
            return columns

        table = of_new_rows(pipeline, rows, self._origin.frame(new), further, whole=True)
        if new is None and how is not None:  # the incomplete rows were never learned from
            own = self.cases(how=how).filter(like="held_out").reset_index(drop=True)
            learned = self._origin.rows("cases()").design.learned
            own = own.set_axis(np.flatnonzero(learned)).reindex(range(len(table)))
            for name in own:
                source = table[name.removeprefix("held_out_")].reset_index(drop=True)
                column = own[name].astype(source.dtype).where(learned, source)
                table.insert(table.columns.get_loc("runner_up"), name, column.array)
        return table

    def _case_columns(self, X: Floats, decision: Ints, own: bool) -> dict[str, np.ndarray]:
        shares = self._own_typicality if own else self._typicality(X)
        return self._distance_columns(self._distances(X), decision, shares)

    def _distance_columns(
        self, distances: Floats, decision: Ints, shares: Floats
    ) -> dict[str, np.ndarray]:
        rows = np.arange(len(distances))
        return {
            "distance": distances[rows, decision],
            "typicality": shares[rows, decision],
            "atypical": shares.max(axis=1) < ATYPICAL,
        }

    def _distances(self, X: Floats) -> Floats:
        if np.isnan(X).any():
            return incomplete.distances(self._origin, X)
        return self._rule.distances(X)

    def _typicality(self, X: Floats) -> Floats:
        if (gaps := np.isnan(X[:, self._rule.kept]).any(axis=1)).any():
            shares = np.empty((len(X), len(self._labels)))
            shares[gaps] = incomplete.typicalities(self._origin, X[gaps])
            shares[~gaps] = self._typicality(X[~gaps])
            return shares
        if self._origin.held_out is not None:
            if np.isnan(self._origin.held_out.spread):
                warn(_TOO_FEW)
            return self._origin.held_out.tail(self._rule.distances(X))
        if typicality.has_exact_law(self._method) and self._origin.overview.n_groups is None:
            return typicality.of_new_rows(self._method, self._rule, self._counts, X)
        warn(_NO_REFERENCE)
        return inference.chi2_tail(self._rule.distances(X), len(self._rule.kept))

    @cached_property
    def _own_typicality(self) -> Floats:
        origin = self._origin.rows("The typicality of the learning rows")
        return typicality.of_own_rows(self._method, self._rule, origin.sample, origin.choice)

    @property
    def _tests(self) -> Tests:
        return Tests(self._origin)

    def _box_section(self) -> list[Table]:
        with suppress(StatdiscError):  # a robust fit or a singular class has no test
            return [box_table(self._tests.box_m())] if self._tests.shown else []
        return []

    @property
    def _terms(self) -> pd.Index:
        return pd.Index([self._columns[j].name for j in self._rule.kept], name="term")
