"""What the results of the two logits share: odds ratios, tests, margins and their plots."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from statdisc.base.checks import check_choice, check_flag, check_integer, check_number
from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats
from statdisc.families.logit import crowding
from statdisc.families.logit.basis import Basis
from statdisc.families.logit.curves import Curves
from statdisc.families.logit.delta import L, LikelihoodDelta
from statdisc.families.logit.effects import effect_errors
from statdisc.families.logit.inference import RatioTest, Restriction, ratio_tests
from statdisc.families.logit.likelihood import Likelihood
from statdisc.families.logit.margins import marginal_effects
from statdisc.families.logit.pooling import pooled_test
from statdisc.families.logit.result import restrictions
from statdisc.families.logit.result.estimates import CROWDED, EstimatedFit, P
from statdisc.families.logit.result.plots import plot_estimates
from statdisc.families.logit.result.ratios import OddsRatios, as_steps
from statdisc.families.logit.result.tables import (
    by_class_and_term,
    formats_of,
    wald_table,
)
from statdisc.families.logit.result.wald import WaldTest, wald_test
from statdisc.families.logit.sandwich import FEW_GROUPS
from statdisc.fits.fit import Fit, origin_of
from statdisc.plots.style import Axes, literal
from statdisc.report.content import Facts, Table, write_p
from statdisc.report.frame import ReportFrame
from statdisc.results.about import about, reported
from statdisc.results.effects import Bounds

_NO_TEST = RatioTest(0.0, 0, np.nan)


class LikelihoodFit(EstimatedFit[L, P]):
    """A fitted logit of either kind."""

    def odds_ratios(
        self, alpha: float = 0.05, *, per: Mapping[str, float | tuple[float, float]] | None = None
    ) -> ReportFrame:
        r"""The factor by which a change in a variable multiplies the odds.

        For a change that takes the columns from :math:`x_0` to :math:`x_1`, it is
        :math:`\exp((x_1 - x_0)^\top \beta)`. By default the change is one unit of a term. A curve,
        such as ``ns(age, 3)`` or ``age + I(age^2)``, has one row for the change from the lower to
        the upper quartile, and ``log(x)`` has such a row beside its own. An interaction's row is a
        ratio of odds ratios.

        For `multilogit` they are each class's odds against the reference, and the intercept's row
        holds the odds where all terms are 0. For `ordinal` they are the odds of a higher class.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.
        per : mapping, optional
            For some variables, a step such as ``{"age": 10}``, or a pair of values to go from and
            to. On a curve, a step starts at the median.

        Returns
        -------
        ReportFrame
            By term, and for `multilogit` by class too: ``odds_ratio``, the ``lower`` and ``upper``
            ends of its Wald interval, and ``p``. If a change is not one unit, its size is in
            ``per``, and any ends are in ``from`` and ``to``.

        Examples
        --------
        >>> import statdisc as sd
        >>> credit = sd.datasets.load("south_german")
        >>> fit = sd.multilogit("risk ~ housing + duration + ns(age, 3)", credit, reference="good")
        >>> fit.odds_ratios(per={"duration": 12}).loc["bad"].round(2)[1:]
                         odds_ratio  lower  upper     p   per  from    to
        term
        housing[T.rent]        0.61   0.42   0.89  0.01   NaN   NaN   NaN
        housing[T.own]         1.08   0.62   1.88  0.78   NaN   NaN   NaN
        duration               1.56   1.36   1.79  0.00  12.0   NaN   NaN
        age                    0.64   0.44   0.92  0.02  15.0  27.0  42.0
        """
        rows, wald = self._odds_ratios(alpha, as_steps(per))
        note = self._on_odds(rows, alpha)
        return self._reported("Odds ratios", rows.table(wald), note, wald, rows.view)

    def anova(
        self,
        smaller: Fit[Any] | None = None,
        *,
        by: Literal["term", "variable"] = "term",
        test: Literal["lr", "wald"] = "lr",
    ) -> ReportFrame:
        r"""Likelihood-ratio tests: of each term, of each variable, or against a smaller fit.

        Each is :math:`2 (\ell - \ell_0)`, over all classes. Unlike Wald tests, these remain
        available under separation. With Firth's penalty they use the penalised likelihood, and
        under a ridge they raise an error. With groups, p has Rao and Scott's correction, and with
        many coefficients for the cases, one like Bartlett's. Imputations are pooled (D2).

        Parameters
        ----------
        smaller : Fit, optional
            A fit to the same rows that is nested in this one, as ``age`` is in ``ns(age, 3)``.
        by : {"term", "variable"}
            A term is tested given all terms that do not contain it (type II), so no test depends on
            their order or on the coding of factors. A variable is tested in all its terms at once.
            It has further rows for its interactions, and for its non-linearity if its terms include
            the straight line.
        test : {"lr", "wald"}
            With ``by="variable"``, "wald" gives the tests of rms's ``anova``, which need no
            learning rows.

        Returns
        -------
        ReportFrame
            ``chi2``, ``df`` and ``p``: by term, by variable and test, or in one row.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ housing + rcs(age, 4)", sd.datasets.load("south_german"))
        >>> fit.anova(by="variable").loc["age", "df"].to_dict()
        {'all terms': 3, 'non-linearity': 2}
        >>> fit.anova(fit.update(". ~ age"))["df"].tolist()
        [4]
        """
        check_choice("by", by, ["term", "variable"])
        check_choice("test", test, ["lr", "wald"])
        if (smaller is not None and by != "term") or (test == "wald" and by == "term"):
            raise StatdiscError("Give anova() a smaller fit alone, or by='variable' with any test.")
        if smaller is not None:
            return self._against(smaller)
        if by == "term":
            index, each = restrictions.of_terms(self._origin)
            title, note = "Tests of terms", "Each term given all that do not contain it."
        else:
            index, each = restrictions.of_variables(self._origin, self._curves)
            title, note = "Tests of variables", "Each variable given all others."
        if test == "lr":
            return self._table_of_tests(title, self._ratio_tests(each), index, note)
        if len(self._rule.basis.kept) < len(self._columns):
            raise StatdiscError(
                "Some columns are combinations of others, and Wald's tests would depend on which "
                "were left out. Use test='lr', or a formula without those columns."
            )
        basis, blocks = self._rule.basis, np.eye(self.params.size // len(self.params))
        matrices = (restrictions.as_equations(one, basis, len(self.params)) for one in each)
        found = [self.wald_test(np.kron(blocks, R)) if len(R) else None for R in matrices]
        tests = [RatioTest(x.statistic, x.df, x.pvalue) if x else _NO_TEST for x in found]
        return self._table_of_tests(title, tests, index, note, "Wald")

    def wald_test(self, hypothesis: Any) -> WaldTest:
        r"""Wald's test of the linear hypothesis :math:`R \beta = r`, as a `WaldTest`.

        With the estimates b and their covariance V, the statistic

        .. math:: W = (R b - r)^\top (R V R^\top)^{-1} (R b - r)

        is compared with a chi-square distribution or, with groups, with Hotelling's F.

        Parameters
        ----------
        hypothesis : str, array or tuple
            Equations such as ``"x1 = x2"`` or ``"x1 = 0, 2 * x2 = 1"``, in patsy's syntax and with
            the term names of `params`. In `multilogit` an equation applies to every class, unless
            it names the classes, as in ``"[b]x1 = [c]x1"``. A matrix R or a tuple ``(R, r)`` also
            works.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ housing + age", sd.datasets.load("south_german"))
        >>> fit.wald_test("housing[T.own] = housing[T.rent]").df
        1
        """
        self._check_inference("Wald's test")
        factor, size = crowding.where_needed(self._statistics.swelling), self.params.size
        groups, freedom = self._origin.overview.n_groups, self._freedom
        covariance = self._covariance(self._for_tests)[:size, :size] * factor
        freedom = None if freedom is None else freedom[:size]
        test = wald_test(hypothesis, pd.DataFrame(self.params), covariance, groups, freedom)
        note = f"{test.note} {CROWDED}".strip() if factor > 1 else test.note
        if self._withheld:
            test = WaldTest(np.nan, test.df, np.nan, test.table.assign(se=np.nan))
            note = self._withheld[1]
        return replace(test, note=note, _about=about(self._origin))

    def margins(self, alpha: float = 0.05) -> ReportFrame:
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
        ReportFrame
            By class and term: the ``effect``, its ``se`` by the delta method, ``z``, ``p``, and the
            bounds ``lower`` and ``upper``. Of two classes, whose effects differ only in sign, it
            prints and exports one.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ housing", sd.datasets.load("south_german"))
        >>> fit.margins().loc["bad", "effect"].round(3).to_dict()
        {'housing[rent - free]': -0.13, 'housing[own - free]': 0.016}
        """
        check_number("alpha", alpha, 0, 1, strict=True)
        origin, delta, found = self._origin.learned("margins()"), self._delta, self._statistics
        total = partial(origin.total, label="margins")
        names, effects = marginal_effects(delta, origin.pipeline, self.nobs, total)
        each = self._stored_covariance, self._for_tests
        se, errors = effect_errors(effects, *(V if V is None else delta.in_basis(V) for V in each))
        freedom = None
        if found.clustered and found.imputations:  # an effect draws on all coefficients
            freedom = np.full(len(effects.values), found.clustered.freedom.min())
        elif found.clustered:
            both = delta.sandwich(origin.sample).freedom(np.vstack(effects[1:]))
            freedom = both.reshape(2, -1).min(axis=0)
        corrections = self._corrections(errors, freedom)._replace(swelling=1.0)
        index = by_class_and_term(self._labels, names)
        wald = wald_table(effects.values, se, corrections, index, alpha)
        note, two = "The mean change in the probability", len(self._labels) == 2
        note += f" of {quote(self.classes[self._positive])}" if two else ""
        note += (
            f", with {100 * (1 - alpha):g}% bounds." + " The other class has the opposite." * two
        )
        table = wald.rename(columns={"estimate": "effect"})
        unswollen = wald.assign(z=0)  # no note is to say that these intervals allow for swelling
        return self._reported("Average marginal effects", table, note, unswollen)

    # What each model supplies.

    @property
    @abstractmethod
    def _delta(self) -> LikelihoodDelta[L]: ...

    @property
    @abstractmethod
    def _model(self) -> Callable[[Any, Basis], Likelihood]:
        """What makes the likelihood that tests use."""

    @property
    @abstractmethod
    def _value(self) -> float | None:
        """Its maximum, if that is known."""

    @property
    @abstractmethod
    def _odds_of(self) -> str:
        """Whose odds the coefficients are for."""

    @abstractmethod
    def _labelled(self, terms: list[str]) -> pd.Index:
        """The index of a table with these rows for each set of coefficients."""

    # What follows from that.

    @cached_property
    def _curves(self) -> Curves:
        encoder = self._origin.pipeline.encoder
        computed = any(each.tree for each in encoder.plain.variables.values())
        return Curves(
            encoder, self._origin.profile if computed else None, self._rule.basis.intercept
        )

    def _odds_ratios(self, alpha: float, per: Mapping[str, Any]) -> tuple[OddsRatios, pd.DataFrame]:
        """The rows, and their Wald tests."""
        rows = OddsRatios(self._origin, self._curves, list(self.params.index), per)
        if rows.are_the_terms:
            return rows, self._wald_of_params(alpha)
        matrix = np.kron(np.eye(self.params.size // len(self.params)), rows.matrix)
        thresholds = [(0, 0), (0, len(self._estimates) - self.params.size)]
        index = self._labelled(rows.names)
        return rows, self._of_contrasts(np.pad(matrix, thresholds), index, alpha)

    def _on_odds(self, rows: OddsRatios, alpha: float) -> str:
        unit = "one unit of the term" + " or the change shown" * (not rows.are_the_terms)
        what = f"The odds of {self._odds_of}, for {unit}, with {100 * (1 - alpha):g}% bounds."
        return " ".join([what, *rows.remarks(), *rows.where_held()])

    def _odds_ratio_sections(self) -> list[Table]:
        """For a summary, whose tables of coefficients have the p-values."""
        rows, wald = self._odds_ratios(0.05, {})
        table = rows.table(wald)[wald.index.get_level_values("term") != "Intercept"]
        if table.index.nlevels > 1:
            classes, table = table.index.get_level_values(0), table.droplevel(0)
            if len(self._labels) > 2:
                table.insert(0, "class", [str(label) for label in classes])
        note = " ".join([self._on_odds(rows, 0.05), *self._on_tests(wald)])
        ratios = Table("Odds ratios", table, formats_of(table), note, repeats=["p"])
        return [rows.view(ratios)] if len(table) else []

    def _ratio_tests(self, each: Sequence[Restriction]) -> list[RatioTest]:
        sample = restrictions.learning_sample(self._origin)
        if self._statistics.imputations:
            found = [ratio_tests(self._model, one, None, each) for one in sample.imputations()]
            return [pooled_test(own) for own in zip(*found, strict=True)]
        tests = ratio_tests(self._model, sample, self._value, each)
        if sample.n_groups is not None and not self._statistics.clustered:  # the scores vanish
            return [test._replace(p=np.nan) for test in tests]
        return tests

    def _against(self, smaller: Fit[Any]) -> ReportFrame:
        if not isinstance(smaller, type(self)):
            raise StatdiscError(
                f"anova() takes a smaller fit of the same method, not {type(smaller).__name__}. "
                "sd.compare sets any rules side by side."
            )
        if smaller.params.size > self.params.size:
            return smaller.anova(self)
        restriction = restrictions.of_smaller(self._origin, origin_of(smaller))
        if restrictions.by_likelihoods(self._origin, origin_of(smaller)):
            df, size = self.params.size - smaller.params.size, len(self._estimates)
            ordinal = (self.nobs, self.llnull) if self._method.is_ordinal else None
            cases = crowding.effective_cases(smaller.llf, ordinal)
            chi2 = max(2 * (self.llf - smaller.llf), 0)
            tests = [RatioTest(chi2, df, crowding.ratio_tail(chi2, df, size, cases))]
        else:
            tests = self._ratio_tests([restriction])
        index = pd.Index([smaller.formula], name="against")
        if not tests[0].df:
            raise StatdiscError("The two fits are the same model, so there is nothing to test.")
        note = "It tests what this fit has beyond the smaller one."
        return self._table_of_tests("Test of nested fits", tests, index, note, other=smaller)

    def _table_of_tests(
        self,
        title: str,
        tests: Sequence[RatioTest],
        index: pd.Index,
        note: str,
        kind: str = "Likelihood-ratio",
        other: LikelihoodFit[L, P] | None = None,
    ) -> ReportFrame:
        table, found = pd.DataFrame(tests, index, list(RatioTest._fields)), self._statistics
        notes = [f"{kind} tests.", note]
        if invalid := self._invalid or (other and other._invalid):  # noqa: SLF001
            table, notes = table.assign(p=np.nan), [*notes, invalid[1]]
        elif self._origin.overview.n_groups is not None:
            lacking = table["p"][table["df"] > 0].isna().any()
            notes += ["They allow for the groups.", *[FEW_GROUPS] * bool(lacking)]
        if found.imputations:
            notes.append(f"They are pooled over {found.imputations} imputations.")
        return reported(self._origin, Table(title, table, formats_of(table), " ".join(notes)))

    def _bounds(self) -> Bounds:
        return f"There are no bounds {self._withheld[0]}." if self._withheld else self._delta

    @property
    def _delta_settings(self) -> tuple[L, Any, Any, float, str]:
        """What both kinds of `LikelihoodDelta` take."""
        found, pipeline = self._statistics, self._origin.pipeline
        notes = ["They allow for the groups."] * (self._origin.overview.n_groups is not None)
        notes += [f"They are pooled over {found.imputations} imputations."] * bool(
            found.imputations
        )
        notes += ["They take the classes' shares as fixed."] * pipeline.priors_given
        freedom = found.clustered and found.clustered.freedom  # `_freedom` has another order
        return self._rule, self._for_tests, freedom, found.swelling, " ".join(notes)

    def _plot_margins(self, ax: Axes | None, *, alpha: float = 0.05, most: int = 30) -> Axes:
        table, of = self.margins(alpha)[["effect", "lower", "upper"]], ""
        if len(self._labels) == 2:
            table = table[table.index.codes[0] == self._positive]
            of = f" of {literal(self.classes[self._positive])}"
        label = f"Average effect on the probability{of}"
        return self._forest(table, self._labels, label, alpha, most, ax)

    def _likelihood_facts(self, separated: bool) -> Facts:
        return [
            ("Log-likelihood", f"{self.llf:z.3f}"),
            ("Null log-likelihood", f"{self.llnull:.3f}"),
            ("Pseudo R-squared", f"{self.prsquared:z.4f}"),
            ("AIC", f"{self.aic:.2f}"),
            ("BIC", f"{self.bic:.2f}"),
            ("Converged", "yes" if self.converged else "no, separated" if separated else "no"),
        ]

    def _overall_facts(self) -> Facts:
        from scipy.special import chdtrc

        chi2, df, p = self._overall
        name = by = "Penalised LR" if self._rule.with_penalty else "LR"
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
        if self._rule.with_penalty:
            note += f"; fitted{self._rule.with_penalty}"
        return plot_estimates(table, classes, f"{label}\n{note}", most, ax)
