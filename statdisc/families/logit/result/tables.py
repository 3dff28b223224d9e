"""Tables of Wald tests, and how a summary lays them out."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from statdisc.assess.intervals import critical_value
from statdisc.base.types import Floats
from statdisc.families.logit.crowding import is_biased
from statdisc.report.content import Section, Table

#: With more classes than this, the summary has one table of bare coefficients.
_MOST_CLASSES = 7
#: As statsmodels heads them.
_HEADS = {"estimate": "coef", "se": "std err", "p": "P>|z|", "lower": "[0.025", "upper": "0.975]"}
FORMATS = {"z": ".2f", "df": ".1f", _HEADS["p"]: "p"}


class Corrections(NamedTuple):
    """What tests and intervals use in place of the usual standard errors and the normal.

    `errors` are standard errors with every correction, and NaN where a test is withheld. `freedom`
    is that of Student's t, or None for the normal. The estimates are too large by `swelling`.
    """

    errors: Floats
    freedom: Floats | None
    swelling: float


def wald_table(
    estimate: Floats, se: Floats, corrections: Corrections, index: pd.Index, alpha: float
) -> pd.DataFrame:
    """Tests and intervals. `se` is shown, and z is the estimate over it."""
    from scipy.special import ndtr, stdtr, stdtrit

    errors, freedom, swelling = corrections
    se = np.where(np.isnan(errors), np.nan, se)
    with np.errstate(divide="ignore", invalid="ignore"):  # an effect may be exactly 0
        z, t = estimate / se, np.abs(estimate) / errors
    if freedom is None:
        tail, half = ndtr(-t), critical_value(alpha, np.inf) * errors
    else:
        tail, half = stdtr(freedom, -t), stdtrit(freedom, 1 - alpha / 2) * errors
    bounds = np.array([estimate - half, estimate + half])
    shrunk = bounds / np.where(is_biased(z, swelling), swelling, 1)
    columns = {"estimate": estimate, "se": se, "z": z, "p": 2 * tail}
    columns |= {"lower": np.minimum(bounds, shrunk)[0], "upper": np.maximum(bounds, shrunk)[1]}
    return pd.DataFrame(columns, index)


def as_printed(wald: pd.DataFrame, freedom: Floats | None) -> pd.DataFrame:
    """A `wald_table` with statsmodels' heads, and any degrees of freedom."""
    printed = wald.rename(columns=_HEADS)
    if freedom is not None:
        printed.insert(3, "df", freedom)
    return printed


def by_class_and_term(classes: pd.Index, terms: list[str]) -> pd.MultiIndex:
    """Every term within every class. Its levels keep this order, so pandas finds it sorted."""
    codes, names = pd.factorize(pd.Index(terms))
    return pd.MultiIndex(
        [classes, names],
        [np.repeat(np.arange(len(classes)), len(terms)), np.tile(codes, len(classes))],
        names=[classes.name, "term"],
    )


def coefficient_tables(
    params: pd.DataFrame,
    wald: pd.DataFrame,
    freedom: Floats | None,
    reference: Hashable,
    spec: str,
    withheld: str,
    notes: list[str],
    on_tests: list[str],
) -> list[Section]:
    """A table of tests for each class, and their odds ratios.

    There is one table of bare coefficients for many classes, or if `withheld` gives a reason.
    `spec` is the format of the coefficients. `on_tests` are notes for every table that has tests.
    """
    if withheld:
        notes.insert(0, withheld)
    elif params.shape[1] >= _MOST_CLASSES:
        notes[:0] = "Their tests and intervals are in .bse, .pvalues and .odds_ratios().", *on_tests
    else:
        size, printed = len(params), as_printed(wald, freedom)
        tests: list[Section] = [
            Table(
                f"Log odds of {label} against {reference}",
                printed.iloc[k * size : (k + 1) * size].droplevel(0),
                {"coef": spec, **FORMATS},
                note=" ".join([*on_tests, *notes]) if k == params.shape[1] - 1 else "",
            )
            for k, label in enumerate(params.columns)
        ]
        return tests + _odds_ratios(wald, reference, on_tests)
    formats = dict.fromkeys(params.columns, spec)
    return [Table(f"Log odds against {reference}", params, formats, " ".join(notes))]


def odds_ratios(wald: pd.DataFrame) -> pd.DataFrame:
    """A `wald_table` on the scale of odds."""
    with np.errstate(over="ignore"):
        ratios = np.exp(wald[["estimate", "lower", "upper"]])
    return ratios.rename(columns={"estimate": "odds_ratio"}).assign(p=wald["p"])


def _odds_ratios(wald: pd.DataFrame, reference: Hashable, notes: list[str]) -> list[Section]:
    ratios = odds_ratios(wald).drop(index="Intercept", level="term", errors="ignore")
    classes, terms = (ratios.index.get_level_values(k) for k in (0, 1))
    ratios, whose = ratios.set_axis(terms), "the class named"
    if wald.index.levshape[0] > 1:
        ratios.insert(0, "class", [str(label) for label in classes])
    elif len(ratios):
        whose = str(classes[0])
    odds_of = f"{whose} against {reference}"
    return [] if ratios.empty else [odds_ratio_table(ratios, odds_of, notes)]


def odds_ratio_table(ratios: pd.DataFrame, odds_of: str, notes: list[str]) -> Table:
    """`odds_ratios` for a summary, with enough decimals to tell the bounds apart."""
    note = f"The odds of {odds_of}, for one unit of the term, with 95% bounds."
    formats, narrowest = {"p": "p"}, (ratios["upper"] - ratios["lower"]).min()
    if 1e-12 < narrowest < 1e-3 and ratios["upper"].max() < 1e6:  # as for an amount in small units
        formats |= dict.fromkeys(
            ratios.columns[-4:-1], f".{1 - int(np.floor(np.log10(narrowest)))}f"
        )
    return Table("Odds ratios", ratios, formats, " ".join([note, *notes]))
