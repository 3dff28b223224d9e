"""A fitted multinomial logit: its coefficients, tests and effects, with their labels."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.checks import check_flag, check_integer, check_number
from statdisc.core.errors import StatdiscError
from statdisc.core.types import Floats
from statdisc.families.logit.doubts import ROBUST, doubts, freedom_of, with_caution
from statdisc.families.logit.effects import standard_errors
from statdisc.families.logit.inference import Estimates, LogitStatistics, RatioTest, term_tests
from statdisc.families.logit.margins import marginal_effects
from statdisc.families.logit.multilogit import LogitRule, Multilogit
from statdisc.families.logit.plots import plot_estimates
from statdisc.families.logit.statsmodels_fit import as_statsmodels
from statdisc.families.logit.tables import (
    by_class_and_term,
    coefficient_tables,
    odds_ratios,
    wald_table,
)
from statdisc.families.logit.wald import WaldTest, wald_test
from statdisc.model.fit import Fit
from statdisc.model.summary import decision_note, priors_note
from statdisc.plots.style import Axes, literal
from statdisc.report.content import Facts, Section, typed_in, write_p

_UNSETTLED = (
    "The estimates did not converge, so standard errors and Wald tests are withheld. "
    "Use fewer terms, or a ridge such as penalty=1."
)
_STOPPED = "These are where the search stopped: they predict, but estimate nothing."
_RIDGE = "A ridge shrinks them toward 0, a bias that .bse and .pvalues ignore."


class LogitFit(Fit[LogitRule]):
    """A fitted multinomial logit, as `multilogit` returns. Its members follow statsmodels' names.

    The coefficients are log odds against the reference class, in frames with terms in rows and the
    other classes in columns. If the fit has not converged, everything that depends on standard
    errors is NaN.
    """

    _method: Multilogit

    @property
    def reference(self) -> Hashable:
        """The baseline class of the log odds."""
        return self.classes[self._estimates.reference]

    @property
    def converged(self) -> bool:
        """Whether a finite maximum was found. It is False under separation."""
        return self._rule.maximum.settled and not self.separated

    @property
    def separated(self) -> bool:
        """Whether separation makes some estimates infinite. With a penalty it is always False."""
        return not self._method.penalty and self._statistics.separation is not None

    @property
    def params(self) -> pd.DataFrame:
        """The coefficients. Under separation, some are only the values at which fitting stopped."""
        return self._by_term(self._estimates.coefficients())

    @property
    def bse(self) -> pd.DataFrame:
        """The standard errors of the coefficients.

        They come from the inverse information matrix, or from a sandwich estimate under a ridge.
        With G groups they are cluster-robust, and tests and intervals use Student's t on G - 1
        degrees of freedom.
        """
        return self._by_term(self._estimates.standard_errors(self._statistics))

    @property
    def tvalues(self) -> pd.DataFrame:
        """Wald's z statistics, which are the coefficients divided by their standard errors."""
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.DataFrame:
        """The two-sided p-values of Wald's z."""
        p = self._wald(0.05)["p"].to_numpy()
        return self._by_term(p.reshape(len(self._others), -1).T)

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
        return self._statistics.overall.p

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
        return pd.DataFrame(self._estimates.covariance(self._statistics), index, index)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Wald intervals for the coefficients: ``lower`` and ``upper`` by class and term.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.
        """
        return with_caution(self._wald(alpha)[["lower", "upper"]], self._doubts)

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
        return with_caution(odds_ratios(self._wald(alpha)), self._doubts)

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
        covariance, groups = (
            self._estimates.covariance(self._statistics),
            self._model.overview.n_groups,
        )
        return wald_test(hypothesis, self.params, covariance, groups, " ".join(self._doubts))

    def to_statsmodels(self) -> Any:
        """The same model as a results object of statsmodels, with the same rows and reference.

        The model is ``Logit`` or ``MNLogit``, or ``GLM`` for two classes with weights. With groups
        its covariance is cluster-robust. It ignores priors, costs and any cut-off. A penalised fit,
        or one that has not converged, cannot be converted.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ age", sd.datasets.load("south_german"))
        >>> bool(abs(fit.to_statsmodels().llf - fit.llf) < 1e-8)
        True
        """
        if self._method.penalty:
            raise StatdiscError(
                "statsmodels has neither Firth's penalty nor this ridge. Fit without it."
            )
        self._check_inference("to_statsmodels()")
        _, _, design, sample = self._model.training("to_statsmodels()")
        basis, estimates = self._rule.basis, self._estimates
        X = np.column_stack(
            [np.ones((len(sample.y), int(basis.intercept))), sample.X[:, basis.kept]]
        )
        codes = np.argsort([estimates.reference, *estimates.others])[sample.y]
        response = pd.Series(codes, design.index, name=design.encoder.response.name)
        robust = None if sample.groups is None else estimates.covariance(self._statistics)
        exog = pd.DataFrame(X, design.index, self._names)
        return as_statsmodels(sample, exog, response, estimates.coefficients(), robust)

    def anova(self) -> pd.DataFrame:
        """A likelihood-ratio test of each term, over all its columns and all classes.

        Each term is tested given all terms that do not contain it (type II), so no test depends on
        the order of the terms or the coding of factors. Unlike Wald tests, these remain available
        under separation. With Firth's penalty they use the penalised likelihood, and under a ridge
        they raise an error. With groups, p has Rao and Scott's correction.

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
        sample = self._model.sample("anova()")
        index = pd.Index([term.name for term in sample.terms], name="term")
        tests = term_tests(self._method, self._rule, sample)
        table = pd.DataFrame(tests, index, list(RatioTest._fields))
        if sample.n_groups is not None and not self.converged:  # the groups' scores vanish
            table["p"] = np.nan
        return with_caution(table, self._doubts)

    def margins(self, alpha: float = 0.05) -> pd.DataFrame:
        r"""Average marginal effects: how each variable changes the probability of each class.

        For a numeric variable, the effect is the sample mean of
        :math:`\partial P(r \mid x) / \partial x_j`, through every term that the variable enters,
        such as squares and interactions. For a factor, it is the mean change in probability from
        the base level to each other level. The effects sum to 0 over the classes, and depend on
        neither the reference class nor the priors.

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
        (_, design), sample = self._model.origin("margins()"), self._model.sample("margins()")
        encoder, covariance = self._model.predictor.encoder, self._statistics.covariance
        effects = marginal_effects(self._rule, sample, encoder, design)
        values = np.array([average[:, 0] for _, average in effects])
        errors = np.array([standard_errors(average, covariance) for _, average in effects])
        table = wald_table(
            values, errors, self._labels, [name for name, _ in effects], alpha, self._freedom
        )
        return with_caution(table.rename(columns={"estimate": "effect"}), self._doubts)

    @cached_property
    def _estimates(self) -> Estimates:
        return Estimates(self._rule, self._method.reference_code(tuple(self.classes)))

    @property
    def _statistics(self) -> LogitStatistics:
        return self._model.statistics

    @cached_property
    def _names(self) -> list[str]:
        """The names of the coefficients: the intercept's, and those of the columns in use."""
        names = [self._columns[j].name for j in self._rule.basis.kept]
        return ["Intercept", *names] if self._rule.basis.intercept else names

    @property
    def _others(self) -> pd.Index:
        return self._labels[self._estimates.others]

    @property
    def _freedom(self) -> float:
        return freedom_of(self._model.overview.n_groups)

    @property
    def _doubts(self) -> list[str]:
        return doubts(self._model.overview.n_groups, self._counts, len(self._rule.basis.kept))

    def _check_inference(self, what: str) -> None:
        if self._method.ridge:
            raise StatdiscError(
                f"{what} does not hold under a ridge, which biases the coefficients. Fit with "
                "penalty=None or penalty='firth'."
            )
        if not self.converged or np.isnan(self.bse.to_numpy()).any():
            raise StatdiscError(
                f"{what} needs standard errors, which this fit lacks. Under separation, use "
                "anova() or penalty='firth'."
            )

    def _by_term(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, pd.Index(self._names, name="term"), self._others)

    def _wald(self, alpha: float) -> pd.DataFrame:
        check_number("alpha", alpha, 0, 1, strict=True)
        estimates = self._estimates
        values, errors = estimates.coefficients(), estimates.standard_errors(self._statistics)
        return wald_table(values, errors, self._others, self._names, alpha, self._freedom)

    def _facts(self) -> Facts:
        test, penalty = self._statistics.overall, self._method.penalty
        facts = [
            ("Log-likelihood", f"{self.llf:z.3f}"),
            ("Null log-likelihood", f"{self.llnull:.3f}"),
            ("Pseudo R-squared", f"{self.prsquared:.4f}"),
            ("AIC", f"{self.aic:.2f}"),
            ("BIC", f"{self.bic:.2f}"),
            ("Converged", "yes" if self.converged else "no, separated" if self.separated else "no"),
        ]
        if self._method.ridge:
            facts.append(("Effective coefficients", f"{self._statistics.n_parameters:.1f}"))
        elif test.df:
            name = "Penalised LR" if penalty else "LR"
            facts.append((f"{name} chi2({test.df})", f"{test.chi2:.2f}"))
            name = name if self._freedom == math.inf else "Rao-Scott"
            facts.append((f"{name} p-value", write_p(test.p) or "withheld"))
        return facts

    def _cautions(self) -> list[str]:
        if self.separated:
            return [*super()._cautions(), str(self._statistics.separation)]
        return super()._cautions() if self.converged else [*super()._cautions(), _UNSETTLED]

    def _sections(self) -> list[Section]:
        doubt = _RIDGE if self._method.ridge else ""
        notes = list(filter(None, [priors_note(self._model), decision_note(self._model)]))
        on_tests = [ROBUST.format(self._freedom)] if self._freedom < math.inf else []
        sizes = np.abs(self._rule.basis.centre) + 2 * self._rule.basis.spread
        tables = self.params, self._wald(0.05), self.reference, typed_in(sizes)
        doubt = doubt if self.converged else _STOPPED
        return coefficient_tables(*tables, doubt, notes, [*on_tests, *self._doubts])

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        return {"coefficients": self._plot_coefficients, "margins": self._plot_margins}

    def _plot_coefficients(
        self, ax: Axes | None, *, standardize: bool = True, alpha: float = 0.05, most: int = 30
    ) -> Axes:
        """The slopes; if `standardize`, per standard deviation of each column but the dummies."""
        check_flag("standardize", standardize)
        basis = self._rule.basis
        slopes = np.tile(np.arange(len(self._names)) >= basis.intercept, len(self._others))
        table = self._wald(alpha).loc[slopes, ["estimate", "lower", "upper"]]
        label = f"Log odds against {literal(self.reference)}"
        numeric = np.array([not self._columns[j].dummy for j in basis.kept], dtype=bool)
        if standardize and numeric.any():
            spread = basis.spread
            if not basis.intercept:  # then the basis has the spread about 0
                sample = self._model.training("Standardising without an intercept").sample
                columns = sample.X.T[basis.kept]
                spread = np.sqrt([np.cov(x, ddof=0, aweights=sample.w) for x in columns])
            table = table.mul(np.tile(np.where(numeric, spread, 1), len(self._others)), axis=0)
            label += ",\nper standard deviation" + ("" if numeric.all() else " or level")
        return self._forest(table, label, alpha, most, ax)

    def _plot_margins(self, ax: Axes | None, *, alpha: float = 0.05, most: int = 30) -> Axes:
        table = self.margins(alpha)[["effect", "lower", "upper"]]
        return self._forest(table, "Average effect on the probability", alpha, most, ax)

    def _forest(
        self, table: pd.DataFrame, label: str, alpha: float, most: int, ax: Axes | None
    ) -> Axes:
        check_integer("most", most)
        if table.empty:
            raise StatdiscError("The model has no slopes to plot.")
        note = f"with {100 * (1 - alpha):g}% intervals" if self.converged else "no finite maximum"
        return plot_estimates(table, self._labels, f"{label} ({note})", most, ax)
