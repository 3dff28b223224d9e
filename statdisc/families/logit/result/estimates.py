"""The estimates of either logit, with their standard errors, tests and intervals."""

import math
from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.checks import check_cells, check_number
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.families.logit import crowding
from statdisc.families.logit.delta import L
from statdisc.families.logit.inference import Corrections, RatioTest
from statdisc.families.logit.likelihood import null_log_likelihood
from statdisc.families.logit.result.tables import formats_of, wald_table
from statdisc.families.logit.sandwich import FEW_GROUPS
from statdisc.fits.fit import Fit
from statdisc.pipeline.records import AFTER_SELECTION
from statdisc.report.content import Table
from statdisc.report.frame import ReportFrame, View
from statdisc.results.about import reported

P = TypeVar("P", bound=pd.DataFrame | pd.Series)  # the type of `params`
_ROBUST = "Standard errors are cluster-robust."
_LEVERAGE = (
    "Tests and intervals also allow for the groups' leverage, and use Student's t on df from the "
    "groups that carry each term."
)
CROWDED = "With so many coefficients for its cases, tests and intervals are corrected for that."
UNSETTLED = (
    "The estimates did not converge, so standard errors and Wald tests are withheld. "
    "Use fewer terms, or multilogit with a ridge such as penalty=1."
)
RIDGE = (
    "A ridge biases the coefficients, so tests and intervals would be false, and are withheld. "
    "For those, fit with penalty='firth'."
)
_POOLED = (
    "The estimates and tests are pooled over {} imputations by Rubin's rules, and the "
    "log-likelihood is their mean."
)
_FILLED_ONCE = (
    "with filled gaps",
    "Each gap was filled once. Tests and intervals would take those values as observed, and are "
    "withheld. missing='impute' allows for them, unless the variables are too many for multiple "
    "imputation or a class has hardly any values of one.",
)
_STOPPED = (
    "without a finite maximum",
    "These are where the search stopped: they predict, but estimate nothing.",
)


class EstimatedFit(Fit[L], Generic[L, P]):
    """A fitted logit of either kind. The *estimates* are its `params`, and then any thresholds."""

    @property
    def params(self) -> P:
        """The coefficients, each the change in the log odds for one unit of a term.

        For `multilogit` they are each class's against the reference, and for `ordinal` those of a
        higher class. Unless `converged`, some are only where the search stopped.
        """
        return self._like_params(self._estimates, "coef")

    @property
    def converged(self) -> bool:
        """Whether a finite maximum was found. Under separation, it is False with ``penalty=0``."""
        return self._converged

    @property
    def bse(self) -> P:
        """The standard errors of `params`.

        They come from the inverse information matrix, or from a sandwich estimate under a ridge.
        With groups they are cluster-robust, and those of imputations are pooled by Rubin's rules.
        They lack the corrections that tests and intervals make for few groups or many coefficients.
        """
        return self._like_params(self._standard_errors(self._stored_covariance), "se")

    @property
    def tvalues(self) -> P:
        """Wald's z statistics, which are `params` divided by their standard errors."""
        return self._like_params(self._wald()["z"].to_numpy(), "z")

    @property
    def pvalues(self) -> P:
        """The two-sided p-values of Wald's z."""
        return self._like_params(self._wald()["p"].to_numpy(), "p")

    @property
    def llf(self) -> float:
        """The log-likelihood at the estimates, without any penalty."""
        return self._llf_and_size[0]

    @property
    def llnull(self) -> float:
        """The null log-likelihood, at the class shares; without an intercept, at equal shares."""
        return null_log_likelihood(self._counts, intercept=self._rule.basis.intercept)

    @property
    def llr(self) -> float:
        """The likelihood-ratio statistic for all slopes; penalised for Firth, NaN for a ridge."""
        return self._statistics.overall.chi2

    @property
    def llr_pvalue(self) -> float:
        """The p-value of `llr`; with groups, after Rao and Scott's correction."""
        return self._overall.p

    @property
    def prsquared(self) -> float:
        """McFadden's pseudo R-squared, ``1 - llf / llnull``."""
        return 1 - self.llf / self.llnull

    @property
    def aic(self) -> float:
        """The AIC, ``-2 llf + 2 k``.

        k counts the coefficients and any thresholds. Under a ridge, it is their effective number.
        """
        return 2 * self._llf_and_size[1] - 2 * self.llf

    @property
    def bic(self) -> float:
        """The BIC, ``-2 llf + k log(n)``, with k as for `aic` and n the sum of the weights."""
        return math.log(self.nobs) * self._llf_and_size[1] - 2 * self.llf

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the estimates: by class and term, or the slopes and then thresholds."""
        index, stored = self._index, self._stored_covariance
        check_cells("The covariance", len(index) ** 2, limits.TABLE_CELLS, "Fit to fewer columns.")
        return pd.DataFrame(np.nan if stored is None else self._covariance(stored), index, index)

    def conf_int(self, alpha: float = 0.05) -> ReportFrame:
        """Wald intervals: ``lower`` and ``upper`` by term, and for `multilogit` by class too.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.
        """
        wald = self._wald_of_params(alpha)
        note = f"Wald's {100 * (1 - alpha):g}% bounds."
        return self._reported("Intervals of the coefficients", wald[["lower", "upper"]], note, wald)

    # What each model supplies.

    @property
    @abstractmethod
    def _estimates(self) -> Floats:
        """All estimates in the data's units, as one vector."""

    @property
    @abstractmethod
    def _index(self) -> pd.Index:
        """Their labels."""

    @property
    @abstractmethod
    def _converged(self) -> bool: ...

    @property
    @abstractmethod
    def _llf_and_size(self) -> tuple[float, float]: ...

    @abstractmethod
    def _like_params(self, values: Floats, name: str) -> P:
        """A value for each estimate, laid out as `params` is."""

    @abstractmethod
    def _covariance(self, stored: Floats) -> Floats:
        """The covariance of the estimates, from the form in which the statistics have it."""

    @property
    def _positive(self) -> int:
        """Of two classes, the one whose odds the coefficients are for."""
        return 1

    def _variances(self, stored: Floats) -> Floats:
        return np.diag(self._covariance(stored))

    @property
    def _untestable(self) -> tuple[str, str] | None:
        """Why the method gives no Wald tests, in a few words and in full; None if it does."""
        return None if self.converged else _STOPPED

    # What follows from that.

    @property
    def _statistics(self) -> Any:
        return self._origin.statistics

    @property
    def _invalid(self) -> tuple[str, str] | None:
        """Why no test of any kind holds, in a few words and in full; None if they do."""
        if self._origin.pipeline.chose_terms:
            return "after a selection", AFTER_SELECTION
        return (self._untestable or _FILLED_ONCE) if self._filled_once else None

    @property
    def _withheld(self) -> tuple[str, str] | None:
        """Why there are no Wald tests."""
        return self._invalid or self._untestable

    @property
    def _filled_once(self) -> bool:
        return bool(self._origin.overview.n_filled and not self._statistics.imputations)

    @property
    def _stored_covariance(self) -> Floats | None:
        """None if there is none, or if it would take filled values as observed."""
        return None if self._filled_once else self._statistics.covariance

    def _standard_errors(self, stored: Floats | None) -> Floats:
        return self._estimates * np.nan if stored is None else np.sqrt(self._variances(stored))

    def _wald(self, alpha: float = 0.05) -> pd.DataFrame:
        """The tests and intervals of all estimates."""
        check_number("alpha", alpha, 0, 1, strict=True)
        se, errors = map(self._standard_errors, [self._statistics.covariance, self._for_tests])
        return wald_table(self._estimates, se, self._corrections(errors), self._index, alpha)

    def _wald_of_params(self, alpha: float) -> pd.DataFrame:
        return self._wald(alpha).iloc[: self.params.size]

    @property
    def _for_tests(self) -> Any:
        """The covariance that tests use; None without a finite maximum."""
        return (self._statistics.clustered or self._statistics).covariance

    @property
    def _freedom(self) -> Floats | None:
        """Each coefficient's degrees of freedom, if the rows come in groups or were imputed."""
        return self._statistics.clustered and self._statistics.clustered.freedom

    def _corrections(self, errors: Floats, freedom: Floats | None = None) -> Corrections:
        """`errors` already allow for any groups. By default `freedom` is the coefficients'."""
        found, freedom = self._statistics, self._freedom if freedom is None else freedom
        errors = errors * (
            np.nan if self._withheld else crowding.where_needed(found.swelling) ** 0.5
        )
        if freedom is not None:
            errors = np.where(np.isnan(freedom), np.nan, errors)
        return Corrections(errors, freedom, found.swelling)

    def _on_tests(self, wald: pd.DataFrame) -> list[str]:
        """The notes for a table of the coefficients' tests."""
        found = self._statistics
        notes = [_POOLED.format(found.imputations)] if found.imputations else []
        if found.clustered and self._origin.overview.n_groups is not None:
            plain = np.array_equal(found.clustered.covariance, found.covariance)  # an older file's
            notes += [_ROBUST] if plain else [_ROBUST, _LEVERAGE]
            notes += [FEW_GROUPS] if wald["p"].isna().any() else []
        biased = crowding.is_biased(wald["z"].to_numpy(), found.swelling).any()
        return [*notes, CROWDED] if biased or crowding.where_needed(found.swelling) > 1 else notes

    def _why_withheld(self, wald: pd.DataFrame) -> list[str]:
        """The notes for any table of Wald's tests or intervals."""
        return [self._withheld[1]] if self._withheld else self._on_tests(wald)

    def _reported(
        self, title: str, frame: pd.DataFrame, note: str, wald: pd.DataFrame, *views: View
    ) -> ReportFrame:
        """A table that comes from these Wald tests, with its notes."""
        note = " ".join([note, *self._why_withheld(wald)])
        if len(self._labels) == 2:
            views = (partial(_of_one_class, self.classes[self._positive]), *views)
        return reported(self._origin, Table(title, frame, formats_of(frame), note), *views)

    def _of_contrasts(self, matrix: Floats, index: pd.Index, alpha: float) -> pd.DataFrame:
        """As `_wald`, for some linear combinations of the estimates."""
        check_number("alpha", alpha, 0, 1, strict=True)
        se, errors = (
            np.sqrt((matrix @ self._covariance(V) * matrix).sum(axis=1).clip(0))
            if V is not None and not self._withheld
            else np.full(len(matrix), np.nan)
            for V in (self._statistics.covariance, self._for_tests)
        )
        if (freedom := self._freedom) is not None:
            freedom = np.where(matrix, freedom, np.inf).min(axis=1).clip(max=1e9)
        corrections = self._corrections(errors, freedom)
        return wald_table(matrix @ self._estimates, se, corrections, index, alpha)

    def _check_inference(self, what: str) -> None:
        if getattr(self._rule, "ridge", 0):
            raise StatdiscError(f"{what} does not hold. {RIDGE}")
        if self._filled_once:
            raise StatdiscError(f"{what} does not hold. {self._invalid[1]}")  # type: ignore[index]
        if not self.converged or np.isnan(self.bse.to_numpy()).any():
            raise StatdiscError(
                f"{what} needs standard errors, which this fit lacks. Under separation, use "
                "anova() or penalty='firth'."
            )

    @property
    def _overall(self) -> RatioTest:
        test = self._statistics.overall
        return test._replace(p=np.nan) if self._invalid else test


def _of_one_class(label: Hashable, table: Table) -> Table:
    """Of two classes, a table prints one, and needs no column for it."""
    if (frame := table.frame).index.nlevels == 1:
        return table
    return replace(table, printed=frame[frame.index.isin([label], level=0)].droplevel(0))
