"""A fitted multinomial logit: its coefficients, tests and effects, with their labels."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.checks import check_cells, check_number
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.families.logit import crowding
from statdisc.families.logit.effects import effect_errors
from statdisc.families.logit.inference import Estimates, sandwich_of, term_tests
from statdisc.families.logit.margins import marginal_effects
from statdisc.families.logit.multilogit import LogitRule, Multilogit, objective_of
from statdisc.families.logit.result.shared import CROWDED, RIDGE, STOPPED, UNSETTLED, WaldFit
from statdisc.families.logit.result.statsmodels_fit import as_statsmodels
from statdisc.families.logit.result.tables import (
    by_class_and_term,
    coefficient_tables,
    odds_ratios,
    wald_table,
)
from statdisc.families.logit.result.wald import WaldTest, wald_test
from statdisc.plots.style import Axes, literal
from statdisc.report.content import Facts, Section, typed_in
from statdisc.results.about import about
from statdisc.results.summary import decision_note, priors_note


class LogitFit(WaldFit[LogitRule]):
    """A fitted multinomial logit, as `multilogit` returns. Its members follow statsmodels' names.

    The coefficients are log odds against the reference class, in frames with terms in rows and the
    other classes in columns. If the fit has not converged, everything that depends on standard
    errors is NaN. Tests and intervals are NaN too under a ridge, after a selection of terms, and
    for a term that rests on too few groups.
    """

    _method: Multilogit

    @property
    def reference(self) -> Hashable:
        """The baseline class of the log odds."""
        return self.classes[self._estimates.reference]

    @property
    def converged(self) -> bool:
        """Whether a finite maximum was found. Under separation, it is False with ``penalty=0``."""
        return self._rule.maximum.settled and self._statistics.separation is None

    @property
    def separated(self) -> bool:
        """Whether the likelihood has no maximum. If a penalty was asked for, it is False."""
        stood_in = self._method.penalty is None and bool(self._rule.penalty)
        return stood_in or self._statistics.separation is not None

    @property
    def params(self) -> pd.DataFrame:
        """The coefficients. Unless `converged`, some are only where the search stopped."""
        return self._by_term(self._estimates.coefficients())

    @property
    def bse(self) -> pd.DataFrame:
        """The standard errors of the coefficients.

        They come from the inverse information matrix, or from a sandwich estimate under a ridge.
        With groups they are cluster-robust. They are the usual ones, without the corrections that
        tests and intervals make for few groups or many coefficients.
        """
        return self._by_term(self._estimates.standard_errors(self._statistics.covariance))

    @property
    def tvalues(self) -> pd.DataFrame:
        """Wald's z statistics, which are the coefficients divided by their standard errors."""
        return self._of_wald("z")

    @property
    def pvalues(self) -> pd.DataFrame:
        """The two-sided p-values of Wald's z."""
        return self._of_wald("p")

    @property
    def llf(self) -> float:
        """The log-likelihood at the estimates, without any penalty."""
        return self._statistics.llf

    @property
    def llnull(self) -> float:
        """The null log-likelihood, at the class shares; without an intercept, at equal shares."""
        return self._statistics.llnull

    @property
    def llr(self) -> float:
        """The likelihood-ratio statistic for all slopes; penalised for Firth, NaN for a ridge."""
        return self._statistics.overall.chi2

    @property
    def llr_pvalue(self) -> float:
        """The p-value of `llr`; with groups, after Rao and Scott's correction."""
        return self._overall.p

    @property
    def aic(self) -> float:
        """The AIC, ``-2 llf + 2 k`` for k coefficients, or their effective number under a ridge."""
        return 2 * self._statistics.n_parameters - 2 * self.llf

    @property
    def bic(self) -> float:
        """The BIC, ``-2 llf + k log(n)``, with k as for `aic` and n the sum of the weights."""
        return math.log(self.nobs) * self._statistics.n_parameters - 2 * self.llf

    @property
    def prsquared(self) -> float:
        """McFadden's pseudo R-squared, ``1 - llf / llnull``."""
        return 1 - self.llf / self.llnull

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the coefficients, with class and term along both axes."""
        index = by_class_and_term(self._others, self._names)
        check_cells("The covariance", len(index) ** 2, limits.TABLE_CELLS, "Fit to fewer columns.")
        return pd.DataFrame(self._estimates.covariance(self._statistics.covariance), index, index)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Wald intervals for the coefficients: ``lower`` and ``upper`` by class and term.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.
        """
        return self._marked(self._wald(alpha)[["lower", "upper"]])

    def odds_ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """The factor by which one unit of a term multiplies a class's odds against the reference.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.

        Returns
        -------
        DataFrame
            By class and term: ``odds_ratio``, the ``lower`` and ``upper`` ends of its Wald
            interval, and ``p``. The intercept's row holds the odds where all terms are 0.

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
        return self._marked(odds_ratios(self._wald(alpha)))

    def wald_test(self, hypothesis: Any) -> WaldTest:
        r"""Wald's test of the linear hypothesis :math:`R \beta = r`, as a `WaldTest`.

        With the estimates b and their covariance V, the statistic

        .. math:: W = (R b - r)^\top (R V R^\top)^{-1} (R b - r)

        is compared with a chi-square distribution or, with groups, with Hotelling's F.

        Parameters
        ----------
        hypothesis : str, array or tuple
            Equations such as ``"x1 = x2"`` or ``"x1 = 0, 2 * x2 = 1"``, in patsy's syntax and with
            the term names of `params`. An equation applies to every class, unless it names the
            classes, as in ``"[b]x1 = [c]x1"``. A matrix R or a tuple ``(R, r)`` also works.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ housing + age", sd.datasets.load("south_german"))
        >>> fit.wald_test("housing[T.own] = housing[T.rent]").df
        1
        """
        self._check_inference("Wald's test")
        factor, groups = (
            crowding.where_needed(self._statistics.swelling),
            self._origin.overview.n_groups,
        )
        covariance = self._estimates.covariance(self._for_tests) * factor
        test = wald_test(hypothesis, self.params, covariance, groups, self._freedom)
        note = f"{test.note} {CROWDED}".strip() if factor > 1 else test.note
        if self._withheld:
            test = WaldTest(np.nan, test.df, np.nan, test.table.assign(se=np.nan))
            note = self._withheld[1]
        return replace(test, note=note, _about=about(self._origin))

    def to_statsmodels(self) -> Any:
        """The same model as a results object of statsmodels, with the same rows and reference.

        The model is ``Logit`` or ``MNLogit``, or ``GLM`` for two classes with weights. With groups
        its covariance is cluster-robust. It ignores priors, costs and any cut-off. A penalised fit,
        one that has not converged, or one whose terms were selected cannot be converted.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ age", sd.datasets.load("south_german"))
        >>> bool(abs(fit.to_statsmodels().llf - fit.llf) < 1e-8)
        True
        """
        if self._rule.penalty:
            raise StatdiscError(
                "statsmodels has neither Firth's penalty nor this ridge. Fit without it, on "
                "terms that do not separate the classes."
            )
        self._check_inference("to_statsmodels()")
        if self._withheld:
            raise StatdiscError(f"statsmodels would print p-values. {self._withheld[1]}")
        origin = self._origin.rows("to_statsmodels()")
        design, sample = origin.design, origin.sample
        codes = np.argsort([self._estimates.reference, *self._estimates.others])[sample.y]
        response = pd.Series(codes, design.index, name=design.encoder.response.name)
        exog = pd.DataFrame(sample.X[:, self._rule.basis.kept], design.index)
        tests = self.cov_params(), self._wald(0.05), self.llr_pvalue
        return as_statsmodels(sample, exog, response, *tests)

    def anova(self) -> pd.DataFrame:
        """A likelihood-ratio test of each term, over all its columns and all classes.

        Each term is tested given all terms that do not contain it (type II), so no test depends on
        the order of the terms or the coding of factors. Unlike Wald tests, these remain available
        under separation. With Firth's penalty they use the penalised likelihood, and under a ridge
        they raise an error. With groups, p has Rao and Scott's correction, and with many
        coefficients for the cases, one like Bartlett's.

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
        if self._method.ridge:
            raise StatdiscError(
                "Under a ridge the likelihood ratio is not chi-square. Test the terms with "
                "penalty=None or penalty='firth', or set models side by side with sd.compare."
            )
        sample = self._origin.learned("anova()").sample
        tests = term_tests(self._rule, sample)
        if sample.n_groups is not None and not self._statistics.clustered:  # the scores vanish
            tests = [test._replace(p=np.nan) for test in tests]
        return self._ratio_table(tests, [term.name for term in sample.terms])

    def margins(self, alpha: float = 0.05) -> pd.DataFrame:
        r"""Average marginal effects: how each variable changes the probability of each class.

        For a numeric variable, the effect is the sample mean of
        :math:`\partial P(r \mid x) / \partial x_j`, through every term that the variable enters,
        such as squares and interactions. For a factor, or a number with just two values, it is the
        mean change in probability from the base level to each other level. The effects sum to 0
        over the classes. With priors, both the probabilities and the mean are under those priors.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.

        Returns
        -------
        DataFrame
            By class and term: the ``effect``, its ``se`` by the delta method, ``z``, ``p``, and the
            bounds ``lower`` and ``upper``.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ housing", sd.datasets.load("south_german"))
        >>> fit.margins().loc["bad", "effect"].round(3).to_dict()
        {'housing[rent - free]': -0.13, 'housing[own - free]': 0.016}
        """
        check_number("alpha", alpha, 0, 1, strict=True)
        origin = self._origin.learned("margins()")
        if origin.pipeline.transforms:
            raise StatdiscError("margins() cannot follow a variable through the steps of prepare=.")
        design, sample = origin.design, origin.sample
        rule, found = self._rule, self._statistics
        names, effects = marginal_effects(rule, sample, self._origin.pipeline.encoder, design)
        se, errors = effect_errors(effects, found.covariance, self._for_tests)
        freedom = None
        if found.clustered:
            sandwich = sandwich_of(objective_of(sample, rule.basis, rule.penalty), rule.maximum)
            freedom = sandwich.freedom(np.vstack(effects[1:])).reshape(2, -1).min(axis=0)
        allowance = self._allowance(errors, freedom)._replace(swelling=1.0)
        index = by_class_and_term(self._labels, names)
        table = wald_table(effects.values, se, allowance, index, alpha)
        return self._marked(table.rename(columns={"estimate": "effect"}))

    @cached_property
    def _estimates(self) -> Estimates:
        return Estimates(self._rule, self._method.reference_code(tuple(self.classes)))

    @cached_property
    def _names(self) -> list[str]:
        """The names of the coefficients: the intercept's, and those of the columns in use."""
        names = [self._columns[j].name for j in self._rule.basis.kept]
        return ["Intercept", *names] if self._rule.basis.intercept else names

    @property
    def _others(self) -> pd.Index:
        return self._labels[self._estimates.others]

    @property
    def _untestable(self) -> tuple[str, str] | None:
        if not self.converged:
            return STOPPED
        return ("under a ridge", RIDGE) if self._rule.ridge else None

    def _check_inference(self, what: str) -> None:
        if self._rule.ridge:
            raise StatdiscError(f"{what} does not hold. {RIDGE}")
        if not self.converged or np.isnan(self.bse.to_numpy()).any():
            raise StatdiscError(
                f"{what} needs standard errors, which this fit lacks. Under separation, use "
                "anova() or penalty='firth'."
            )

    def _by_term(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, pd.Index(self._names, name="term"), self._others)

    def _of_wald(self, column: str) -> pd.DataFrame:
        return self._by_term(self._wald(0.05)[column].to_numpy().reshape(len(self._others), -1).T)

    def _wald(self, alpha: float) -> pd.DataFrame:
        check_number("alpha", alpha, 0, 1, strict=True)
        estimates, index = self._estimates, by_class_and_term(self._others, self._names)
        covariances = self._statistics.covariance, self._for_tests
        se, errors = (estimates.standard_errors(each).T.ravel() for each in covariances)
        values = estimates.coefficients().T.ravel()
        return wald_table(values, se, self._allowance(errors), index, alpha)

    def _facts(self) -> Facts:
        facts = [
            ("Log-likelihood", f"{self.llf:z.3f}"),
            ("Null log-likelihood", f"{self.llnull:.3f}"),
            ("Pseudo R-squared", f"{self.prsquared:.4f}"),
            ("AIC", f"{self.aic:.2f}"),
            ("BIC", f"{self.bic:.2f}"),
            ("Converged", "yes" if self.converged else "no, separated" if self.separated else "no"),
        ]
        if self._rule.ridge:
            return [*facts, ("Effective coefficients", f"{self._statistics.n_parameters:.1f}")]
        return facts + self._overall_facts(firth=bool(self._rule.penalty))

    def _cautions(self) -> list[str]:
        if separation := self._statistics.separation:
            return [*super()._cautions(), separation]
        return super()._cautions() if self.converged else [*super()._cautions(), UNSETTLED]

    def _sections(self) -> list[Section]:
        notes = list(filter(None, [priors_note(self._origin), decision_note(self._origin)]))
        sizes, wald = (
            np.abs(self._rule.basis.centre) + 2 * self._rule.basis.spread,
            self._wald(0.05),
        )
        tables = self.params, wald, self._freedom, self.reference, typed_in(sizes)
        doubt = self._withheld[1] if self._withheld else ""
        return coefficient_tables(*tables, doubt, notes, self._on_tests(wald))

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        return {"coefficients": self._plot_coefficients, "margins": self._plot_margins}

    def _plot_coefficients(
        self, ax: Axes | None, *, standardize: bool = True, alpha: float = 0.05, most: int = 30
    ) -> Axes:
        """The slopes; if `standardize`, per standard deviation or between a column's two values."""
        basis, spread = self._rule.basis, self._rule.basis.spread
        slopes = np.tile(np.arange(len(self._names)) >= basis.intercept, len(self._others))
        table = self._wald(alpha).loc[slopes, ["estimate", "lower", "upper"]]
        if standardize and not basis.intercept and np.isnan(self._statistics.steps).any():
            sample = self._origin.rows("Standardising without an intercept").sample
            columns = sample.X.T[basis.kept]  # the basis has their spread about 0
            spread = np.sqrt([np.cov(x, ddof=0, aweights=sample.w) for x in columns])
        units, per = self._per_unit(standardize, basis.kept, spread)
        table = table.mul(np.tile(units, len(self._others)), axis=0)
        label = f"Log odds against {literal(self.reference)}{per}"
        return self._forest(table, self._labels, label, alpha, most, ax)

    def _plot_margins(self, ax: Axes | None, *, alpha: float = 0.05, most: int = 30) -> Axes:
        table = self.margins(alpha)[["effect", "lower", "upper"]]
        label = "Average effect on the probability"
        return self._forest(table, self._labels, label, alpha, most, ax)
