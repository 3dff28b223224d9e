"""What the results of the two logits share: their estimates, tests and intervals."""

import math
from abc import abstractmethod
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.checks import check_cells, check_flag, check_integer, check_number
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.families.logit import crowding
from statdisc.families.logit.inference import RatioTest
from statdisc.families.logit.multilogit import LogitRule
from statdisc.families.logit.ordinal import OrdinalRule
from statdisc.families.logit.pooling import pooled_test
from statdisc.families.logit.result.plots import plot_estimates
from statdisc.families.logit.result.tables import Corrections, odds_ratios, wald_table
from statdisc.families.logit.sandwich import FEW_GROUPS
from statdisc.fits.fit import Fit
from statdisc.learn.sample import columns_by_term
from statdisc.pipeline.records import AFTER_SELECTION
from statdisc.plots.style import Axes
from statdisc.report.content import Facts, typed_in, write_p

L = TypeVar("L", bound=LogitRule | OrdinalRule)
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


class LikelihoodFit(Fit[L], Generic[L, P]):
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

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Wald intervals: ``lower`` and ``upper`` by term, and for `multilogit` by class too.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.
        """
        return self._marked(self._wald_of_params(alpha)[["lower", "upper"]])

    def odds_ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """The factor by which one unit of a term multiplies the odds.

        For `multilogit` they are each class's odds against the reference, and the intercept's row
        holds the odds where all terms are 0. For `ordinal` they are the odds of a higher class.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.

        Returns
        -------
        DataFrame
            With the rows of `conf_int`: ``odds_ratio``, the ``lower`` and ``upper`` ends of its
            Wald interval, and ``p``.

        Examples
        --------
        >>> import statdisc as sd
        >>> credit = sd.datasets.load("south_german")
        >>> fit = sd.multilogit("risk ~ housing", credit, reference="good")
        >>> fit.odds_ratios().loc["bad"].round(2)
                         odds_ratio  lower  upper     p
        term
        Intercept              0.64   0.48   0.87  0.00
        housing[T.rent]        0.55   0.39   0.77  0.00
        housing[T.own]         1.07   0.66   1.74  0.78
        """
        return self._marked(odds_ratios(self._wald_of_params(alpha)))

    def anova(self) -> pd.DataFrame:
        """A likelihood-ratio test of each term, over all its columns and all classes.

        Each term is tested given all terms that do not contain it (type II), so no test depends on
        the order of the terms or the coding of factors. Unlike Wald tests, these remain available
        under separation. With Firth's penalty they use the penalised likelihood, and under a ridge
        they raise an error. With groups, p has Rao and Scott's correction, and with many
        coefficients for the cases, one like Bartlett's. The tests of imputations are pooled (D2).

        Returns
        -------
        DataFrame
            ``chi2``, ``df`` and ``p`` by term.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ housing + age", sd.datasets.load("south_german"))
        >>> fit.anova()["df"].to_dict()
        {'housing': 2, 'age': 1}
        """
        sample = self._origin.learned("anova()").sample
        if self._statistics.imputations:
            each = [self._term_tests(completed, None) for completed in sample.imputations()]
            tests = [pooled_test(own) for own in zip(*each, strict=True)]
        else:
            tests = self._term_tests(sample, self._value)
        terms = [term.name for term in columns_by_term(self._columns)]
        table = pd.DataFrame(tests, pd.Index(terms, name="term"), list(RatioTest._fields))
        return self._marked(table.assign(p=np.nan) if self._invalid else table)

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

    @abstractmethod
    def _term_tests(self, sample: Any, value: float | None) -> list[RatioTest]:
        """The test of each term on a sample, whose maximum has this `value` if that is known."""

    @property
    @abstractmethod
    def _value(self) -> float | None:
        """The maximum that `_term_tests` may start from."""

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
    def _coefficient_format(self) -> str:
        return typed_in(np.abs(self._rule.basis.centre) + 2 * self._rule.basis.spread)

    @property
    def _for_tests(self) -> Any:
        """The covariance that tests use; None without a finite maximum."""
        return (self._statistics.clustered or self._statistics).covariance

    @property
    def _freedom(self) -> Floats | None:
        """Each coefficient's degrees of freedom, if the rows come in groups or were imputed."""
        return self._statistics.clustered and self._statistics.clustered.freedom

    @property
    def _with_penalty(self) -> str:
        """The words that any penalty adds to a heading."""
        return self._method.title_for(self._rule).removeprefix(self._method.title)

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

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table whose columns' name says why any test is withheld, or names the penalty."""
        name = self._with_penalty.strip() or None
        if table["lower" if "lower" in table else "p"].isna().any():
            if self._withheld:
                name = f"NaN {self._withheld[0]}"
            elif self._freedom is not None:
                name = "NaN: too few groups"
        return table.rename_axis(columns=name)

    @property
    def _overall(self) -> RatioTest:
        test = self._statistics.overall
        return test._replace(p=np.nan) if self._invalid else test

    def _likelihood_facts(self, separated: bool) -> Facts:
        return [
            ("Log-likelihood", f"{self.llf:z.3f}"),
            ("AIC", f"{self.aic:.2f}"),
            ("BIC", f"{self.bic:.2f}"),
            ("Converged", "yes" if self.converged else "no, separated" if separated else "no"),
        ]

    def _overall_facts(self) -> Facts:
        from scipy.special import chdtrc

        chi2, df, p = self._overall
        name = by = "Penalised LR" if self._with_penalty else "LR"
        if self._statistics.imputations:
            name = by = f"Pooled {name}"
        elif self._origin.overview.n_groups is not None:
            by = "Rao-Scott"
        elif p > chdtrc(df, chi2) * (1 + 1e-9):
            by = "Corrected LR"
        facts = [(f"{name} chi2({df})", f"{chi2:.2f}"), (f"{by} p-value", write_p(p) or "withheld")]
        return facts if df else []

    def _per_unit(self, standardize: bool, kept: Any, spread: Floats) -> tuple[Floats, str]:
        """What to multiply the slopes by in their plot, and the words for it."""
        check_flag("standardize", standardize)
        dummy = np.array([self._columns[j].dummy for j in kept], dtype=bool)
        steps = np.where(dummy | (not standardize), 1, self._statistics.steps)
        numeric = np.isnan(steps)
        units = ["per standard deviation"] if numeric.any() else []
        if standardize and not (numeric.all() or dummy.all()):
            units.append("from one level or value to the other")
        return np.where(numeric, spread, steps), ",\n" * bool(units) + ", or ".join(units)

    def _forest(
        self, table: pd.DataFrame, classes: pd.Index, label: str, alpha: float, most: int, ax: Any
    ) -> Axes:
        check_integer("most", most)
        if table.empty:
            raise StatdiscError("The model has no slopes to plot.")
        note = f"With {100 * (1 - alpha):g}% intervals"
        if self._withheld:
            note = f"No intervals {self._withheld[0]}"
        elif table["lower"].isna().any():
            note += ", unless a term rests on too few groups"
        if self._with_penalty:
            note += f"; fitted{self._with_penalty}"
        return plot_estimates(table, classes, f"{label}\n{note}", most, ax)
