"""A fitted multinomial logit: its coefficients, tests and effects, with their labels."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats
from statdisc.families.logit.basis import Basis
from statdisc.families.logit.delta import MultinomialDelta
from statdisc.families.logit.likelihood import Likelihood
from statdisc.families.logit.multilogit import LogitRule, Multilogit
from statdisc.families.logit.multinomial import multinomial
from statdisc.families.logit.result.estimates import RIDGE, UNSETTLED
from statdisc.families.logit.result.shared import LikelihoodFit
from statdisc.families.logit.result.statsmodels_fit import as_statsmodels
from statdisc.families.logit.result.tables import FORMATS, as_printed, by_class_and_term
from statdisc.plots.style import Axes, literal
from statdisc.report.content import Facts, Section, Table
from statdisc.report.names import Phrase
from statdisc.results.summary import decision_note, priors_note

#: With more classes than this, the summary has one table of bare coefficients.
_MOST_CLASSES = 7
_ELSEWHERE = "Their tests and intervals are in .bse, .pvalues and .odds_ratios()."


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
        return self._labelled(self._names)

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

    @property
    def _model(self) -> Callable[[Any, Basis], Likelihood]:
        if self._method.ridge:
            raise StatdiscError(
                "Under a ridge the likelihood ratio is not chi-square. Test the terms with "
                "penalty=None or penalty='firth', or set models side by side with sd.compare."
            )
        # A ridge that only stood in for Firth's penalty is left out.
        return partial(multinomial, 0 if self._rule.ridge else self._rule.penalty)

    @property
    def _delta(self) -> MultinomialDelta:
        return MultinomialDelta(*self._delta_settings, reference=self._reference)

    @property
    def _positive(self) -> int:
        return self._other_codes[0]

    @property
    def _odds_of(self) -> str:
        whose = quote(self.classes[self._positive]) if len(self._labels) == 2 else "each class"
        return f"{whose} against {quote(self.reference)}"

    def _labelled(self, terms: list[str]) -> pd.Index:
        return by_class_and_term(self._labels[self._other_codes], terms)

    @property
    def _untestable(self) -> tuple[str, str] | None:
        return super()._untestable or (("under a ridge", RIDGE) if self._rule.ridge else None)

    def _facts(self) -> Facts:
        facts = self._likelihood_facts(self.separated)
        if self._rule.ridge:
            return [*facts, ("Effective coefficients", f"{self._statistics.n_parameters:.1f}")]
        return facts + self._overall_facts()

    def _cautions(self) -> list[str]:
        if separation := self._statistics.separation:
            return [*super()._cautions(), separation]
        return super()._cautions() if self.converged else [*super()._cautions(), UNSETTLED]

    def _sections(self) -> list[Section]:
        notes = list(filter(None, [priors_note(self._origin), decision_note(self._origin)]))
        wald, params = self._wald(), self.params
        if self._withheld or params.shape[1] >= _MOST_CLASSES:
            further = [] if self._withheld else [_ELSEWHERE]
            return [self._coefficients(" ".join([*further, *self._why_withheld(wald), *notes]))]
        printed, note = as_printed(wald, self._freedom), " ".join([*self._on_tests(wald), *notes])
        tests: list[Section] = [
            Table(
                Phrase.of("Log odds of {} against {}", label, self.reference),
                printed.iloc[k * len(params) : (k + 1) * len(params)].droplevel(0),
                FORMATS,
                note if k == params.shape[1] - 1 else "",
            )
            for k, label in enumerate(params.columns)
        ]
        return [*tests, *self._odds_ratio_sections()]

    def _coefficients(self, note: str) -> Table:
        title, own = (
            Phrase.of("Log odds against {}", self.reference),
            self._labels[self._other_codes],
        )
        return Table(title, self.params, note=note, own=dict.fromkeys(own, "class"))

    def _shown(self) -> Sequence[Section]:
        return [replace(self._coefficients(priors_note(self._origin)), where=".params")]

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
