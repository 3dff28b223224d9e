"""The result of `statdisc.ordinal`."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd

from statdisc.core.checks import check_choice, check_flag, check_integer, check_number
from statdisc.core.errors import StatdiscError, quote
from statdisc.families.logit.cumulative import OrdinalRule
from statdisc.families.logit.cumulative_tests import INFORMATIONS, OrdinalStatistics, term_test
from statdisc.families.logit.doubts import ROBUST, doubts, freedom_of, with_caution
from statdisc.families.logit.inference import RatioTest
from statdisc.families.logit.plots import plot_estimates
from statdisc.families.logit.tables import HEADS, odds_ratios, ratio_formats, wald_table
from statdisc.model.fit import Fit
from statdisc.model.summary import decision_note, priors_note
from statdisc.plots.style import Axes, literal
from statdisc.report.content import Facts, Section, Table, typed_in, write_p

_SEPARATED = (
    "The terms separate some classes, so some estimates are infinite, and standard errors and "
    "Wald tests are withheld. The fit still predicts, with too much confidence. Use fewer terms."
)
_UNORDERED = (
    "The response has no order of its own, so it is taken as {}. If that is wrong, or to confirm "
    "it, use pd.Categorical(values, levels, ordered=True)."
)
_PARALLEL = (
    "Score tests that a term has the same slope at every threshold. A small p speaks against the "
    "model; multilogit does without that assumption."
)
_ALL = "All terms"


class OrdinalFit(Fit[OrdinalRule]):
    """A fitted proportional-odds logit, as `ordinal` returns.

    The signs are those of R's ``polr``, so a positive slope favours higher classes. If the fit has
    not converged, everything that depends on standard errors is NaN.
    """

    @property
    def converged(self) -> bool:
        """Whether a finite maximum was found. It is False under separation."""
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
        return self._slopes()["se"]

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
        """The log-likelihood at the estimates."""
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
        index, found = self._terms.append(self.thresholds.index), self._statistics.covariance
        if found is None:
            return pd.DataFrame(np.nan, index, index)
        return pd.DataFrame(np.roll(found, len(self._terms), axis=(0, 1)), index, index)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Wald intervals for the slopes: ``lower`` and ``upper`` by term.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.
        """
        return with_caution(self._slopes(alpha)[["lower", "upper"]], self._doubts)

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
        return with_caution(odds_ratios(self._slopes(alpha)), self._doubts)

    def anova(self) -> pd.DataFrame:
        """A likelihood-ratio test of each term, as in `LogitFit.anova`: ``chi2``, ``df``, ``p``."""
        sample = self._model.training("anova()").sample
        index = pd.Index([term.name for term in sample.terms], name="term")
        tests = [term_test(sample, term) for term in sample.terms]
        return with_caution(pd.DataFrame(tests, index, list(RatioTest._fields)), self._doubts)

    def proportional_odds(self, information: str = "expected") -> pd.DataFrame:
        r"""Score tests of the assumption that each slope is the same at every threshold.

        Let U be the score and I the information of the model with separate slopes, both evaluated
        at the fitted estimates. Then :math:`U^\top I^{-1} U` is compared with a chi-square
        distribution. With groups, the test is Hotelling's, on the groups' scores. A small p is
        evidence against proportional odds.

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
                "The test of proportional odds needs three or more classes, a finite maximum, and "
                "a term, and no more slopes over all thresholds than multilogit takes."
            )
        index = pd.Index([_ALL, *found.terms], name="term")
        table = pd.DataFrame(found.parallel[information], index, ["chi2", "df", "p"]).astype(
            {"df": int}
        )
        return with_caution(table, self._doubts)

    @property
    def _statistics(self) -> OrdinalStatistics:
        return self._model.statistics

    @property
    def _terms(self) -> pd.Index:
        return self._column_names[self._rule.basis.kept]

    @property
    def _size(self) -> int:
        return len(self._rule.slopes) + len(self._rule.thresholds)

    @property
    def _doubts(self) -> list[str]:
        sizes = self._model.overview.n_groups, self._counts, len(self._rule.slopes)
        return doubts(*sizes, least_groups=100)

    def _wald(self, alpha: float = 0.05) -> pd.DataFrame:
        """Tests and intervals for the slopes and then the thresholds."""
        check_number("alpha", alpha, 0, 1, strict=True)
        covariance, freedom = self.cov_params(), freedom_of(self._model.overview.n_groups)
        values, errors = np.r_[self.params, self.thresholds], np.sqrt(np.diag(covariance))
        names = pd.Index([0]), covariance.index.tolist()
        return wald_table(values[:, None], errors[:, None], *names, alpha, freedom).droplevel(0)

    def _slopes(self, alpha: float = 0.05) -> pd.DataFrame:
        return self._wald(alpha).iloc[: len(self._terms)]

    def _cautions(self) -> list[str]:
        cautions, classes = super()._cautions(), self.classes
        if not self.converged:
            cautions.append(_SEPARATED)
        worded = any(isinstance(label, str) for label in classes)
        if worded and len(classes) > 2 and not self._model.predictor.encoder.response.ordered:
            shown = [quote(label) for label in classes[:12]]
            if len(classes) > 12:
                shown.append("...")
            cautions.append(_UNORDERED.format(" < ".join(shown)))
        return cautions

    def _facts(self) -> Facts:
        test, grouped = self._statistics.overall, self._model.overview.n_groups is not None
        facts = [
            ("Log-likelihood", f"{self.llf:z.3f}"),
            ("AIC", f"{self.aic:.2f}"),
            ("BIC", f"{self.bic:.2f}"),
            ("Converged", "yes" if self.converged else "no, separated"),
        ]
        if test.df:
            facts.append((f"LR chi2({test.df})", f"{test.chi2:.2f}"))
            facts.append((f"{'Rao-Scott' if grouped else 'LR'} p-value", write_p(test.p)))
        return facts

    def _sections(self) -> list[Section]:
        model, basis, slopes = self._model, self._rule.basis, len(self._terms)
        wald = self._wald().rename(columns=HEADS)
        wald = wald if self.converged else wald[["coef"]]
        formats = {
            "coef": typed_in(np.abs(basis.centre) + 2 * basis.spread),
            "z": ".2f",
            "P>|z|": "p",
        }
        notes = ["The log odds of a class or lower are its threshold less the terms' sum."]
        groups = model.overview.n_groups
        robust = [] if groups is None or not self.converged else [ROBUST.format(freedom_of(groups))]
        notes += [*robust, *self._doubts, priors_note(model), decision_note(model)]
        cuts = wald.iloc[slopes:].drop(columns=["z", "P>|z|"], errors="ignore")
        sections: list[Section] = [
            Table("Coefficients", wald.iloc[:slopes], formats),
            Table(
                "Thresholds", cuts.rename_axis("threshold"), formats, " ".join(filter(None, notes))
            ),
        ]
        if self.converged and slopes:
            ratios = odds_ratios(self._slopes())
            note = "The odds of a higher class, for one unit of the term, with 95% bounds."
            note = " ".join([note, *robust, *self._doubts])
            sections.append(Table("Odds ratios", ratios, ratio_formats(ratios), note))
        if self._statistics.parallel:
            tests = self.proportional_odds().rename_axis(columns=None)
            note = " ".join([_PARALLEL, *self._doubts])
            sections.append(
                Table("Test of proportional odds", tests, {"chi2": ".2f", "p": "p"}, note)
            )
        return sections

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        return {"coefficients": self._plot_coefficients}

    def _plot_coefficients(
        self, ax: Axes | None, *, standardize: bool = True, alpha: float = 0.05, most: int = 30
    ) -> Axes:
        """The slopes; if `standardize`, per standard deviation of each column but the dummies."""
        check_flag("standardize", standardize)
        check_integer("most", most)
        basis, table = self._rule.basis, self._slopes(alpha)[["estimate", "lower", "upper"]]
        if table.empty:
            raise StatdiscError("The model has no slopes to plot.")
        label = f"Log odds of a higher {literal(self._model.predictor.encoder.response.name)}"
        numeric = np.array([not self._columns[j].dummy for j in basis.kept], dtype=bool)
        if standardize and numeric.any():
            table = table.mul(np.where(numeric, basis.spread, 1), axis=0)
            label += ",\nper standard deviation" + ("" if numeric.all() else " or level")
        note = f"with {100 * (1 - alpha):g}% intervals" if self.converged else "no finite maximum"
        ax = plot_estimates(
            pd.concat([table], keys=[0]), pd.Index([0]), f"{label} ({note})", most, ax
        )
        ax.legend_.remove()  # type: ignore[union-attr]
        return ax
