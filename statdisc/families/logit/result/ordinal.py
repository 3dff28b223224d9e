"""The result of `statdisc.ordinal`."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.checks import check_choice
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.families.logit.basis import Basis
from statdisc.families.logit.cumulative import cumulative
from statdisc.families.logit.delta import CumulativeDelta
from statdisc.families.logit.likelihood import Likelihood
from statdisc.families.logit.ordinal import SEPARATED, OrdinalRule
from statdisc.families.logit.proportional_odds import INFORMATIONS
from statdisc.families.logit.result.estimates import UNSETTLED
from statdisc.families.logit.result.shared import LikelihoodFit
from statdisc.families.logit.result.tables import FORMATS, as_printed, formats_of
from statdisc.families.logit.separation import AT_THE_LIMIT
from statdisc.learn.method import LinearScores
from statdisc.plots.style import Axes, literal
from statdisc.report.content import Facts, Section, Table
from statdisc.report.frame import ReportFrame
from statdisc.results.about import reported
from statdisc.results.summary import decision_note, priors_note

_PARALLEL = (
    "Score tests that a term has the same slope at every threshold. A small p speaks against the "
    "model; multilogit does without that assumption."
)
_ALL, _TITLE = "All terms", "Test of proportional odds"
_MODEL = "The log odds of a class or lower are its threshold less the terms' sum."


class OrdinalFit(LikelihoodFit[OrdinalRule, pd.Series]):
    """A fitted proportional-odds logit, as `ordinal` returns.

    The signs are those of R's ``polr``, so a positive slope favours higher classes. If the fit has
    not converged, everything that depends on standard errors is NaN. Tests and intervals are NaN
    too after a selection of terms, and for a term that rests on too few groups.
    """

    @property
    def thresholds(self) -> pd.Series:
        """The log odds of being at or below each class but the last, where all terms are 0."""
        values = self._rule.thresholds + self._rule.basis.centre @ self._rule.raw_slopes
        names = pd.Index([f"{a}|{b}" for a, b in pairwise(self.classes)], name="threshold")
        return pd.Series(values, names, name="threshold")

    def proportional_odds(self, information: str = "expected") -> ReportFrame:
        r"""Score tests of the assumption that each slope is the same at every threshold.

        Let U be the score and I the information of the model with separate slopes, both evaluated
        at the fitted estimates. Then :math:`U^\top I^{-1} U` is compared with a chi-square
        distribution. With groups, the test is Hotelling's, on the groups' scores. A small p is
        evidence against proportional odds. After a selection of terms, p is withheld.

        Parameters
        ----------
        information : {"expected", "observed"}
            The kind of information matrix. "observed" gives the test of SAS's LOGISTIC, which
            rejects far too often in small samples.

        Returns
        -------
        ReportFrame
            ``chi2``, ``df`` and ``p``: first for all terms together, and then for each.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.ordinal("employment ~ age + duration", sd.datasets.load("south_german"))
        >>> fit.proportional_odds()["df"].to_dict()
        {'All terms': 6, 'age': 3, 'duration': 3}
        """
        check_choice("information", information, INFORMATIONS)
        if not (found := self._statistics).parallel:
            raise StatdiscError(
                "The test of proportional odds needs three or more classes, a term, a maximum of "
                "the plain likelihood, no more slopes over all thresholds than multilogit takes, "
                f"and at most {limits.TABLE_CELLS:,} rows times thresholds."
            )
        index = pd.Index([_ALL, *found.terms], name="term")
        table = pd.DataFrame(found.parallel[information], index, ["chi2", "df", "p"])
        table = table.assign(p=np.nan) if self._invalid else table
        note = f"{_PARALLEL} {self._invalid[1]}" if self._invalid else _PARALLEL
        tests = Table(_TITLE, table.astype({"df": int}), formats_of(table), note)
        return reported(self._origin, tests)

    @property
    def _terms(self) -> pd.Index:
        return self._column_names[self._rule.basis.kept]

    @property
    def _index(self) -> pd.Index:
        return self._terms.append(self.thresholds.index)

    @property
    def _estimates(self) -> Floats:
        return np.r_[self._rule.raw_slopes, self.thresholds]

    @property
    def _converged(self) -> bool:
        return self._rule.converged

    @property
    def _llf_and_size(self) -> tuple[float, float]:
        return self._rule.llf, len(self._rule.slopes) + len(self._rule.thresholds)

    @property
    def _freedom(self) -> Floats | None:
        return None if (found := super()._freedom) is None else np.roll(found, len(self._terms))

    def _like_params(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(values[: len(self._terms)], self._terms, name=name)

    def _covariance(self, stored: Floats) -> Floats:
        return np.roll(stored, len(self._terms), axis=(0, 1))

    @property
    def _value(self) -> float | None:
        return None if self._rule.firth else self._rule.llf

    @property
    def _model(self) -> Callable[[Any, Basis], Likelihood]:
        return partial(cumulative, self._rule.firth)

    @property
    def _delta(self) -> CumulativeDelta:
        return CumulativeDelta(*self._delta_settings)

    @property
    def _odds_of(self) -> str:
        return "a higher class"

    def _labelled(self, terms: list[str]) -> pd.Index:
        return pd.Index(terms, name="term")

    def _linear_scores(self) -> LinearScores:
        """Each class's score less that of the class below is the log odds above their threshold."""
        rule, basis = self._rule, self._rule.basis
        slopes = np.arange(len(self._labels))[:, None] * rule.raw_slopes
        constants = -np.r_[0, rule.thresholds.cumsum()]
        return LinearScores(basis.kept, basis.centre, basis.spread, constants, slopes)

    def _wald(self, alpha: float = 0.05) -> pd.DataFrame:
        return super()._wald(alpha).rename_axis("term")

    def _cautions(self) -> list[str]:
        cautions = super()._cautions()
        if not self.converged:
            cautions.append(UNSETTLED if self._rule.firth else f"{SEPARATED} {AT_THE_LIMIT}")
        return cautions

    def _facts(self) -> Facts:
        return self._likelihood_facts(separated=True) + self._overall_facts()

    def _sections(self) -> list[Section]:
        origin, slopes = self._origin, len(self._terms)
        printed, withheld = as_printed(wald := self._wald(), self._freedom), self._withheld
        printed = printed[["coef"]] if withheld else printed
        notes = [_MODEL, *self._why_withheld(wald), priors_note(origin), decision_note(origin)]
        cuts = printed.iloc[slopes:].drop(columns=["z", "P>|z|"], errors="ignore")
        sections: list[Section] = [
            *[Table("Coefficients", printed.iloc[:slopes], FORMATS)][:slopes],
            Table(
                "Thresholds", cuts.rename_axis("threshold"), FORMATS, " ".join(filter(None, notes))
            ),
            *([] if withheld else self._odds_ratio_sections()),
        ]
        if self._statistics.parallel:
            tests = pd.DataFrame(self.proportional_odds())
            sections.append(Table(_TITLE, tests, formats_of(tests), _PARALLEL))
        return sections

    def _shown(self) -> Sequence[Section]:
        slopes = Table("Coefficients", self.params.to_frame(), where=".params")
        cuts = Table(
            "Thresholds", self.thresholds.to_frame("coef"), {}, _MODEL, where=".thresholds"
        )
        return [slopes, cuts] if len(self._terms) else [cuts]

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        return {"coefficients": self._plot_coefficients, "margins": self._plot_margins}

    def _plot_coefficients(
        self, ax: Axes | None, *, standardize: bool = True, alpha: float = 0.05, most: int = 30
    ) -> Axes:
        """The slopes; if `standardize`, per standard deviation or between a column's two values."""
        units, per = self._per_unit(standardize, self._rule.basis.kept, self._rule.basis.spread)
        table = self._wald_of_params(alpha)[["estimate", "lower", "upper"]].mul(units, axis=0)
        label = f"Log odds of a higher {literal(self._origin.pipeline.encoder.response.name)}{per}"
        ax = self._forest(pd.concat([table], keys=[0]), pd.Index([0]), label, alpha, most, ax)
        ax.legend_.remove()  # type: ignore[union-attr]
        return ax
