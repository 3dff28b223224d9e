"""The result of `statdisc.ordinal`."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.checks import check_choice, check_number
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.families.logit.cumulative import SEPARATED, OrdinalRule
from statdisc.families.logit.cumulative_tests import INFORMATIONS, term_test
from statdisc.families.logit.result.shared import STOPPED, UNSETTLED, WaldFit
from statdisc.families.logit.result.tables import (
    FORMATS,
    as_printed,
    odds_ratios,
    ratio_formats,
    wald_table,
)
from statdisc.families.logit.separation import AT_THE_LIMIT
from statdisc.plots.style import Axes, literal
from statdisc.report.content import Facts, Section, Table, typed_in
from statdisc.results.summary import decision_note, priors_note

_PARALLEL = (
    "Score tests that a term has the same slope at every threshold. A small p speaks against the "
    "model; multilogit does without that assumption."
)
_ALL = "All terms"


class OrdinalFit(WaldFit[OrdinalRule]):
    """A fitted proportional-odds logit, as `ordinal` returns.

    The signs are those of R's ``polr``, so a positive slope favours higher classes. If the fit has
    not converged, everything that depends on standard errors is NaN. Tests and intervals are NaN
    too after a selection of terms, and for a term that rests on too few groups.
    """

    @property
    def converged(self) -> bool:
        """Whether a finite maximum was found. Under separation, it is False with ``penalty=0``."""
        return self._rule.converged

    @property
    def params(self) -> pd.Series:
        """The slopes, each the change in the log odds of a higher class for one unit of a term."""
        return pd.Series(self._rule.raw_slopes, self._terms, name="coef")

    @property
    def thresholds(self) -> pd.Series:
        """The log odds of being at or below each class but the last, where all terms are 0."""
        values = self._rule.thresholds + self._rule.basis.centre @ self._rule.raw_slopes
        names = pd.Index([f"{a}|{b}" for a, b in pairwise(self.classes)], name="threshold")
        return pd.Series(values, names, name="threshold")

    @property
    def bse(self) -> pd.Series:
        """The standard errors of the slopes; with groups, cluster-robust as in `LogitFit.bse`."""
        return pd.Series(
            np.diag(self.cov_params())[: len(self._terms)] ** 0.5, self._terms, name="se"
        )

    @property
    def tvalues(self) -> pd.Series:
        """Wald's z statistics, which are the slopes divided by their standard errors."""
        return self._slopes()["z"]

    @property
    def pvalues(self) -> pd.Series:
        """The two-sided p-values of Wald's z."""
        return self._slopes()["p"]

    @property
    def llf(self) -> float:
        """The log-likelihood at the estimates, without any penalty."""
        return self._rule.llf

    @property
    def aic(self) -> float:
        """The AIC, ``-2 llf + 2 k``, where k counts the slopes and the thresholds."""
        return 2 * self._size - 2 * self.llf

    @property
    def bic(self) -> float:
        """The BIC, ``-2 llf + k log(n)``, with k as for `aic` and n the sum of the weights."""
        return math.log(self.nobs) * self._size - 2 * self.llf

    def cov_params(self) -> pd.DataFrame:
        """The covariance matrix of the estimates, with the slopes first and the thresholds last."""
        return self._labelled(self._statistics.covariance)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Wald intervals for the slopes: ``lower`` and ``upper`` by term.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.
        """
        return self._marked(self._slopes(alpha)[["lower", "upper"]])

    def odds_ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """The factor by which one unit of a term multiplies the odds of a higher class.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.

        Returns
        -------
        DataFrame
            By term: ``odds_ratio``, the bounds ``lower`` and ``upper``, and ``p``.
        """
        return self._marked(odds_ratios(self._slopes(alpha)))

    def anova(self) -> pd.DataFrame:
        """A likelihood-ratio test of each term, as in `LogitFit.anova`: ``chi2``, ``df``, ``p``."""
        sample = self._origin.rows("anova()").sample
        tests = [term_test(self._rule, sample, term) for term in sample.terms]
        return self._ratio_table(tests, [term.name for term in sample.terms])

    def proportional_odds(self, information: str = "expected") -> pd.DataFrame:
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
        DataFrame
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
        if self._origin.pipeline.chose_terms:
            table = table.assign(p=np.nan).rename_axis(columns="NaN after a selection")
        return table.astype({"df": int})

    @property
    def _terms(self) -> pd.Index:
        return self._column_names[self._rule.basis.kept]

    @property
    def _size(self) -> int:
        return len(self._rule.slopes) + len(self._rule.thresholds)

    @property
    def _untestable(self) -> tuple[str, str] | None:
        return None if self.converged else STOPPED

    @property
    def _freedom(self) -> Floats | None:
        return None if (found := super()._freedom) is None else np.roll(found, len(self._terms))

    def _labelled(self, covariance: Floats | None) -> pd.DataFrame:
        index = self._terms.append(self.thresholds.index)
        if covariance is None:
            return pd.DataFrame(np.nan, index, index)
        return pd.DataFrame(np.roll(covariance, len(self._terms), axis=(0, 1)), index, index)

    def _wald(self, alpha: float = 0.05) -> pd.DataFrame:
        """Tests and intervals for the slopes and then the thresholds."""
        check_number("alpha", alpha, 0, 1, strict=True)
        covariance, for_tests = self.cov_params(), self._labelled(self._for_tests)
        se, errors = np.sqrt([np.diag(covariance), np.diag(for_tests)])
        values, index = np.r_[self.params, self.thresholds], covariance.index.rename("term")
        return wald_table(values, se, self._allowance(errors), index, alpha)

    def _slopes(self, alpha: float = 0.05) -> pd.DataFrame:
        return self._wald(alpha).iloc[: len(self._terms)]

    def _cautions(self) -> list[str]:
        cautions = super()._cautions()
        if not self.converged:
            cautions.append(UNSETTLED if self._rule.firth else f"{SEPARATED} {AT_THE_LIMIT}")
        return cautions

    def _facts(self) -> Facts:
        facts = [
            ("Log-likelihood", f"{self.llf:z.3f}"),
            ("AIC", f"{self.aic:.2f}"),
            ("BIC", f"{self.bic:.2f}"),
            ("Converged", "yes" if self.converged else "no, separated"),
        ]
        return facts + self._overall_facts(self._rule.firth)

    def _sections(self) -> list[Section]:
        model, basis, slopes = self._origin, self._rule.basis, len(self._terms)
        printed, withheld = as_printed(wald := self._wald(), self._freedom), self._withheld
        printed = printed[["coef"]] if withheld else printed
        on_tests = [withheld[1]] if withheld else self._on_tests(wald)
        formats = {"coef": typed_in(np.abs(basis.centre) + 2 * basis.spread), **FORMATS}
        notes = ["The log odds of a class or lower are its threshold less the terms' sum."]
        note = " ".join(filter(None, [*notes, *on_tests, priors_note(model), decision_note(model)]))
        cuts = printed.iloc[slopes:].drop(columns=["z", "P>|z|"], errors="ignore")
        sections: list[Section] = [
            Table("Coefficients", printed.iloc[:slopes], formats),
            Table("Thresholds", cuts.rename_axis("threshold"), formats, note),
        ]
        if slopes and not withheld:
            ratios = odds_ratios(wald.iloc[:slopes])
            note = "The odds of a higher class, for one unit of the term, with 95% bounds."
            note = " ".join([note, *on_tests])
            sections.append(Table("Odds ratios", ratios, ratio_formats(ratios), note))
        if self._statistics.parallel:
            tests, formats = self.proportional_odds(), {"chi2": ".2f", "p": "p"}
            sections.append(Table("Test of proportional odds", tests, formats, _PARALLEL))
        return sections

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        return {"coefficients": self._plot_coefficients}

    def _plot_coefficients(
        self, ax: Axes | None, *, standardize: bool = True, alpha: float = 0.05, most: int = 30
    ) -> Axes:
        """The slopes; if `standardize`, per standard deviation or between a column's two values."""
        units, per = self._per_unit(standardize, self._rule.basis.kept, self._rule.basis.spread)
        table = self._slopes(alpha)[["estimate", "lower", "upper"]].mul(units, axis=0)
        label = f"Log odds of a higher {literal(self._origin.pipeline.encoder.response.name)}{per}"
        ax = self._forest(pd.concat([table], keys=[0]), pd.Index([0]), label, alpha, most, ax)
        ax.legend_.remove()  # type: ignore[union-attr]
        return ax
