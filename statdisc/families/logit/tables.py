"""The logit's Wald tables, and how its summary lays them out."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from statdisc.core.types import Floats
from statdisc.report.content import Section, Table
from statdisc.resampling.intervals import critical_value

#: With more classes than this, the summary has one table of bare coefficients.
_MOST_CLASSES = 7
#: As statsmodels heads them.
HEADS = {"estimate": "coef", "se": "std err", "p": "P>|z|", "lower": "[0.025", "upper": "0.975]"}


def wald_table(
    estimates: Floats,
    errors: Floats,
    classes: pd.Index,
    terms: list[str],
    alpha: float,
    freedom: float,
) -> pd.DataFrame:
    """Tests and intervals by class and term, from matrices of terms by classes.

    They are Student's on these degrees of `freedom`, and so the normal's if that is infinite.
    """
    from scipy.special import ndtr, stdtr

    estimate, se = estimates.T.ravel(), errors.T.ravel()
    with np.errstate(divide="ignore", invalid="ignore"):  # an effect may be exactly 0
        z = estimate / se
    half = critical_value(alpha, freedom) * se
    tail = ndtr(-np.abs(z)) if freedom == np.inf else stdtr(freedom, -np.abs(z))
    columns = {"estimate": estimate, "se": se, "z": z, "p": 2 * tail}
    columns |= {"lower": estimate - half, "upper": estimate + half}
    return pd.DataFrame(columns, by_class_and_term(classes, terms))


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
    reference: Hashable,
    spec: str,
    doubt: str,
    notes: list[str],
    on_tests: list[str],
) -> list[Section]:
    """A table of tests for each class, and their odds ratios; if too many or in `doubt`, one table.

    `spec` is the format of the coefficients. `on_tests` are notes for every table that has tests.
    """
    if doubt:
        notes.insert(0, doubt)
    elif params.shape[1] >= _MOST_CLASSES:
        notes[:0] = "Their tests and intervals are in .bse, .pvalues and .odds_ratios().", *on_tests
    else:
        size = len(params)
        tests: list[Section] = [
            Table(
                f"Log odds of {label} against {reference}",
                wald.iloc[k * size : (k + 1) * size].droplevel(0).rename(columns=HEADS),
                {"coef": spec, "z": ".2f", HEADS["p"]: "p"},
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
    note = f"The odds of {whose} against {reference}, for one unit of the term, with 95% bounds."
    if ratios.empty:
        return []
    return [Table("Odds ratios", ratios, ratio_formats(ratios), " ".join([note, *notes]))]


def ratio_formats(ratios: pd.DataFrame) -> dict[str, str]:
    """Formats for a table of `odds_ratios`, with enough decimals to tell its bounds apart."""
    formats, narrowest = {"p": "p"}, (ratios["upper"] - ratios["lower"]).min()
    if 1e-12 < narrowest < 1e-3 and ratios["upper"].max() < 1e6:  # as for an amount in small units
        formats |= dict.fromkeys(
            ratios.columns[-4:-1], f".{1 - int(np.floor(np.log10(narrowest)))}f"
        )
    return formats
