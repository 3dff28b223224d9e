"""A fitted multinomial logit: its coefficients, tests and effects, with their labels."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.checks import check_number
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.families.logit import crowding
from statdisc.families.logit.effects import effect_errors
from statdisc.families.logit.inference import RatioTest, sandwich_at, term_tests
from statdisc.families.logit.margins import marginal_effects
from statdisc.families.logit.multilogit import LogitRule, Multilogit
from statdisc.families.logit.multinomial import multinomial
from statdisc.families.logit.result.shared import CROWDED, RIDGE, UNSETTLED, LikelihoodFit
from statdisc.families.logit.result.statsmodels_fit import as_statsmodels
from statdisc.families.logit.result.tables import by_class_and_term, coefficient_tables, wald_table
from statdisc.families.logit.result.wald import WaldTest, wald_test
from statdisc.plots.style import Axes, literal
from statdisc.report.content import Facts, Section
from statdisc.results.about import about
from statdisc.results.summary import decision_note, priors_note


class LogitFit(LikelihoodFit[LogitRule, pd.DataFrame]):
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
        return self.classes[self._reference]

    @property
    def separated(self) -> bool:
        """Whether the likelihood has no maximum. If a penalty was asked for, it is False."""
        stood_in = self._method.penalty is None and bool(self._rule.penalty)
        return stood_in or self._statistics.separation is not None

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
    def prsquared(self) -> float:
        """McFadden's pseudo R-squared, ``1 - llf / llnull``."""
        return 1 - self.llf / self.llnull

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
        factor = crowding.where_needed(self._statistics.swelling)
        groups = self._origin.overview.n_groups
        covariance = self._covariance(self._for_tests) * factor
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
        if self._origin.overview.n_filled:
            raise StatdiscError(
                "statsmodels would take the filled values as observed. Use the fit's own tables."
            )
        self._check_inference("to_statsmodels()")
        if self._withheld:
            raise StatdiscError(f"statsmodels would print p-values. {self._withheld[1]}")
        origin = self._origin.rows("to_statsmodels()")
        design, sample = origin.design, origin.sample
        codes = np.argsort([self._reference, *self._other_codes])[sample.y]
        response = pd.Series(codes, design.index, name=design.encoder.response.name)
        exog = pd.DataFrame(sample.X[:, self._rule.basis.kept], design.index)
        tests = self.cov_params(), self._wald(), self.llr_pvalue
        return as_statsmodels(sample, exog, response, *tests)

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
        rule, found, total = self._rule, self._statistics, partial(origin.total, label="margins")
        names, effects = marginal_effects(rule, origin.pipeline.encoder, self.nobs, total)
        se, errors = effect_errors(effects, self._stored_covariance, self._for_tests)
        freedom = None
        if found.clustered and found.imputations:  # an effect draws on all coefficients
            freedom = np.full(len(effects.values), found.clustered.freedom.min())
        elif found.clustered:
            likelihood = multinomial(rule.penalty, origin.sample, rule.basis)
            sandwich = sandwich_at(likelihood, rule.maximum.coefficients)
            freedom = sandwich.freedom(np.vstack(effects[1:])).reshape(2, -1).min(axis=0)
        corrections = self._corrections(errors, freedom)._replace(swelling=1.0)
        index = by_class_and_term(self._labels, names)
        table = wald_table(effects.values, se, corrections, index, alpha)
        return self._marked(table.rename(columns={"estimate": "effect"}))

    @cached_property
    def _reference(self) -> int:
        return self._method.reference_code(tuple(self.classes))

    @cached_property
    def _names(self) -> list[str]:
        """The names of the coefficients: the intercept's, and those of the columns in use."""
        names = [self._columns[j].name for j in self._rule.basis.kept]
        return ["Intercept", *names] if self._rule.basis.intercept else names

    @property
    def _other_codes(self) -> list[int]:
        """The classes that have coefficients."""
        return [r for r in range(len(self.classes)) if r != self._reference]

    @property
    def _index(self) -> pd.Index:
        return by_class_and_term(self._labels[self._other_codes], self._names)

    @property
    def _estimates(self) -> Floats:
        rule = self._rule
        in_basis = rule.against(self._reference) @ rule.maximum.coefficients
        return (in_basis @ rule.basis.to_design().T).ravel()

    @property
    def _converged(self) -> bool:
        return self._rule.maximum.settled and self._statistics.separation is None

    @property
    def _llf_and_size(self) -> tuple[float, float]:
        return self._statistics.llf, self._statistics.n_parameters

    def _like_params(self, values: Floats, name: str) -> pd.DataFrame:
        terms, classes = pd.Index(self._names, name="term"), self._labels[self._other_codes]
        return pd.DataFrame(values.reshape(len(classes), -1).T, terms, classes)

    def _covariance(self, stored: Floats) -> Floats:
        both = np.kron(self._rule.against(self._reference), self._rule.basis.to_design())
        return both @ stored @ both.T

    def _variances(self, stored: Floats) -> Floats:
        """Class by class, since a wide ridge's whole covariance may not fit in memory."""
        V = stored.reshape(self._rule.maximum.coefficients.shape * 2)
        V = np.pad(V, [(1, 0), (0, 0)] * 2)  # the first class has zeros
        a, b, to_design = self._other_codes, self._reference, self._rule.basis.to_design()
        shared = V[a, :, b]
        by_class = V[a, :, a] - shared - shared.transpose(0, 2, 1) + V[b, :, b]
        return ((to_design @ by_class) * to_design).sum(axis=2).ravel()

    @property
    def _value(self) -> float | None:
        return None if self._rule.ridge else self._rule.maximum.value

    def _term_tests(self, sample: Any, value: float | None) -> list[RatioTest]:
        if self._method.ridge:
            raise StatdiscError(
                "Under a ridge the likelihood ratio is not chi-square. Test the terms with "
                "penalty=None or penalty='firth', or set models side by side with sd.compare."
            )
        # A ridge that only stood in for Firth's penalty is left out.
        penalty = 0 if self._rule.ridge else self._rule.penalty
        tests = term_tests(partial(multinomial, penalty), sample, value)
        if sample.n_groups is not None and not self._statistics.clustered:  # the scores vanish
            tests = [test._replace(p=np.nan) for test in tests]
        return tests

    @property
    def _untestable(self) -> tuple[str, str] | None:
        return super()._untestable or (("under a ridge", RIDGE) if self._rule.ridge else None)

    def _check_inference(self, what: str) -> None:
        if self._rule.ridge:
            raise StatdiscError(f"{what} does not hold. {RIDGE}")
        if self._filled_once:
            raise StatdiscError(f"{what} does not hold. {self._invalid[1]}")  # type: ignore[index]
        if not self.converged or np.isnan(self.bse.to_numpy()).any():
            raise StatdiscError(
                f"{what} needs standard errors, which this fit lacks. Under separation, use "
                "anova() or penalty='firth'."
            )

    def _facts(self) -> Facts:
        first, *rest = self._likelihood_facts(self.separated)
        null = ("Null log-likelihood", f"{self.llnull:.3f}")
        facts = [first, null, ("Pseudo R-squared", f"{self.prsquared:.4f}"), *rest]
        if self._rule.ridge:
            return [*facts, ("Effective coefficients", f"{self._statistics.n_parameters:.1f}")]
        return facts + self._overall_facts()

    def _cautions(self) -> list[str]:
        if separation := self._statistics.separation:
            return [*super()._cautions(), separation]
        return super()._cautions() if self.converged else [*super()._cautions(), UNSETTLED]

    def _sections(self) -> list[Section]:
        notes = list(filter(None, [priors_note(self._origin), decision_note(self._origin)]))
        wald, withheld = self._wald(), self._withheld[1] if self._withheld else ""
        tables = self.params, wald, self._freedom, self.reference, self._coefficient_format
        return coefficient_tables(*tables, withheld, notes, self._on_tests(wald))

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        return {"coefficients": self._plot_coefficients, "margins": self._plot_margins}

    def _plot_coefficients(
        self, ax: Axes | None, *, standardize: bool = True, alpha: float = 0.05, most: int = 30
    ) -> Axes:
        """The slopes; if `standardize`, per standard deviation or between a column's two values."""
        basis, spread = self._rule.basis, self._rule.basis.spread
        slopes = np.tile(np.arange(len(self._names)) >= basis.intercept, len(self._other_codes))
        table = self._wald(alpha).loc[slopes, ["estimate", "lower", "upper"]]
        if standardize and not basis.intercept and np.isnan(self._statistics.steps).any():
            sample = self._origin.rows("Standardising without an intercept").sample
            columns = sample.X.T[basis.kept]  # the basis has their spread about 0
            spread = np.sqrt([np.cov(x, ddof=0, aweights=sample.w) for x in columns])
        units, per = self._per_unit(standardize, basis.kept, spread)
        table = table.mul(np.tile(units, len(self._other_codes)), axis=0)
        label = f"Log odds against {literal(self.reference)}{per}"
        return self._forest(table, self._labels, label, alpha, most, ax)

    def _plot_margins(self, ax: Axes | None, *, alpha: float = 0.05, most: int = 30) -> Axes:
        table = self.margins(alpha)[["effect", "lower", "upper"]]
        label = "Average effect on the probability"
        return self._forest(table, self._labels, label, alpha, most, ax)
