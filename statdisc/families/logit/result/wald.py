"""Wald's test of linear hypotheses about a logit's coefficients."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, count
from statdisc.base.types import Floats
from statdisc.families.logit.sandwich import FEW_GROUPS, hotelling_tail
from statdisc.formula.constraints import read_constraints
from statdisc.report.content import About, Content, Table
from statdisc.report.report import Reportable


@dataclass(frozen=True, repr=False, eq=False)
class WaldTest(Reportable):
    """Wald's test of a linear hypothesis, as `LogitFit.wald_test` returns.

    Attributes
    ----------
    statistic : float
        The chi-square statistic.
    df : int
        The degrees of freedom, which is the number of independent equations.
    pvalue : float
        The p-value, from the chi-square distribution or, with groups or gaps, from F.
    table : DataFrame
        For each equation, the ``estimate`` of its left side minus its right side, with its ``se``.
    note : str
        How the p-value was found or why it is withheld, or an empty string.
    """

    statistic: float
    df: int
    pvalue: float
    table: pd.DataFrame
    note: str = ""
    _about: About = field(default=About([], ""), kw_only=True)

    def _content(self) -> Content:
        row = pd.DataFrame([{"chi2": self.statistic, "df": self.df, "p": self.pvalue}])
        test = Table("Wald test", row, {"chi2": ".2f", "p": "p"}, self.note, index=False)
        return self._about.report("Wald test", [test, Table("Hypothesis", self.table)])


def wald_test(
    hypothesis: Any,
    params: pd.DataFrame,
    covariance: Floats,
    groups: int | None,
    freedom: Floats | None,
) -> WaldTest:
    """The test on coefficients that are terms by classes.

    The covariance is class after class, as are the degrees of `freedom` that groups or gaps leave.
    """
    from scipy.special import chdtrc, fdtrc

    terms, classes = params.index.tolist(), params.shape[1]
    full = [f"[{label}]{term}" for label in params.columns for term in terms]
    matrix, values = _for_each_class(hypothesis, terms, full, classes)
    gaps, V = matrix @ params.to_numpy().T.ravel() - values, matrix @ covariance @ matrix.T
    se = np.sqrt(np.diag(V))
    correlations, z = V / np.outer(se, se), gaps / se
    # The rank is that of the equations, in units in which the coefficients are alike.
    scaled = np.column_stack([matrix * np.sqrt(np.diag(covariance)), values]) / se[:, None]
    df = int(np.linalg.matrix_rank(scaled[:, :-1], 1e-9))
    if (
        np.linalg.matrix_rank(
            scaled / np.r_[np.ones(len(full)), 1 + np.abs(scaled[:, -1]).max()], 1e-9
        )
        > df
    ):
        raise StatdiscError("The equations of the hypothesis contradict each other.")
    if groups is not None and df >= groups:
        raise StatdiscError(
            f"{count(groups, 'group')} cannot test {count(df, 'equation')} at once."
        )
    spreads, axes = np.linalg.eigh(correlations)
    chi2 = float(((z @ axes[:, -df:]) ** 2 / spreads[-df:]).sum())
    p, note = chdtrc(df, chi2), ""
    if groups is not None and freedom is not None:
        least = np.minimum(freedom[matrix.any(axis=0)].min(), groups - df)
        p = hotelling_tail(chi2, df, groups, least)
        note = f"It is cluster-robust, and p is by F on {df} and {least:,.1f} df."
        if np.isnan(least):
            chi2, se, note = np.nan, se * np.nan, FEW_GROUPS
    elif freedom is not None:
        p = fdtrc(df, least := freedom[matrix.any(axis=0)].min(), chi2 / df)
        note = f"It is pooled over the imputations, and p is by F on {df} and {least:,.1f} df."
    names = terms if classes == 1 else full
    index = pd.Index([_equation(*each, names) for each in zip(matrix, values, strict=True)])
    table = pd.DataFrame({"estimate": gaps, "se": se}, index.rename("equation"))
    return WaldTest(chi2, df, float(p), table, note)


def _for_each_class(
    hypothesis: Any, terms: list[str], full: list[str], classes: int
) -> tuple[Floats, Floats]:
    """The equations on all coefficients. One in bare terms holds for every class."""
    listed = hypothesis if isinstance(hypothesis, list) else [hypothesis]
    if not all(isinstance(each, str | dict) for each in listed):  # a matrix, or one and its values
        matrix, values = read_constraints(hypothesis, full)
        matrix = np.hstack([np.zeros((len(matrix), len(terms))), matrix])
    else:
        matrix, values = read_constraints(hypothesis, [*terms, *full])
    rows, sides = [], []
    for bare, own, value in zip(
        matrix[:, : len(terms)], matrix[:, len(terms) :], values, strict=True
    ):
        each = np.kron(np.eye(classes), bare) + own if bare.any() else own[None]
        rows += [row for row in each if row.any()]
        sides += [value] * np.count_nonzero(each.any(axis=1))
    if not rows:
        raise StatdiscError("The hypothesis says nothing about any coefficient.")
    return np.array(rows), np.array(sides)


def _equation(row: Floats, value: float, names: list[str]) -> str:
    terms = (
        f"{'-' if k < 0 else '+'} {'' if abs(k) == 1 else f'{abs(k):g} * '}{name}"
        for k, name in zip(row, names, strict=True)
        if k
    )
    return f"{' '.join(terms).removeprefix('+ ')} = {value + 0:g}"
