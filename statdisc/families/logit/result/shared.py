"""What the two logits' results share: which tests they give, and what they say of them."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.checks import check_flag, check_integer
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.families.logit import crowding
from statdisc.families.logit.inference import RatioTest
from statdisc.families.logit.result.plots import plot_estimates
from statdisc.families.logit.result.tables import Allowance
from statdisc.families.logit.sandwich import FEW_GROUPS
from statdisc.fits.fit import Fit
from statdisc.pipeline.pipeline import R
from statdisc.pipeline.records import AFTER_SELECTION
from statdisc.plots.style import Axes
from statdisc.report.content import Facts, write_p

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
STOPPED = (
    "without a finite maximum",
    "These are where the search stopped: they predict, but estimate nothing.",
)


class WaldFit(Fit[R]):
    """A logit, whose statistics have ``clustered``, ``swelling``, ``steps`` and ``overall``."""

    @property
    def _statistics(self) -> Any:
        return self._origin.statistics

    @property
    @abstractmethod
    def _untestable(self) -> tuple[str, str] | None:
        """Why the method gives no Wald tests, in a few words and in full; None if it does."""

    @property
    def _withheld(self) -> tuple[str, str] | None:
        """The same, with the selection of terms among the reasons."""
        return (
            ("after a selection", AFTER_SELECTION)
            if self._origin.pipeline.chose_terms
            else self._untestable
        )

    @property
    def _for_tests(self) -> Floats | None:
        """The covariance that tests use."""
        return (self._statistics.clustered or self._statistics).covariance

    @property
    def _freedom(self) -> Floats | None:
        """Each coefficient's degrees of freedom, if the rows come in groups."""
        return self._statistics.clustered and self._statistics.clustered.freedom

    @property
    def _with_penalty(self) -> str:
        """The words that any penalty adds to a heading."""
        return self._method.title_for(self._rule).removeprefix(self._method.title)

    def _allowance(self, errors: Floats, freedom: Floats | None = None) -> Allowance:
        """From standard errors that allow for any groups, and their df if not the coefficients'."""
        found, freedom = self._statistics, self._freedom if freedom is None else freedom
        errors = errors * (
            np.nan if self._withheld else crowding.where_needed(found.swelling) ** 0.5
        )
        if freedom is not None:
            errors = np.where(np.isnan(freedom), np.nan, errors)
        return Allowance(errors, freedom, found.swelling)

    def _on_tests(self, wald: pd.DataFrame) -> list[str]:
        """The notes for a table of the coefficients' tests."""
        found, notes = self._statistics, []
        if found.clustered:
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

    def _ratio_table(self, tests: list[RatioTest], terms: list[str]) -> pd.DataFrame:
        table = pd.DataFrame(tests, pd.Index(terms, name="term"), list(RatioTest._fields))
        return self._marked(table.assign(p=np.nan) if self._origin.pipeline.chose_terms else table)

    @property
    def _overall(self) -> RatioTest:
        test = self._statistics.overall
        return test._replace(p=np.nan) if self._origin.pipeline.chose_terms else test

    def _overall_facts(self, firth: bool) -> Facts:
        from scipy.special import chdtrc

        chi2, df, p = self._overall
        name = by = "Penalised LR" if firth else "LR"
        if self._origin.overview.n_groups is not None:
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
