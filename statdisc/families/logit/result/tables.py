"""Tables of Wald tests, and how a summary lays them out."""

import numpy as np
import pandas as pd

from statdisc.base.types import Floats
from statdisc.families.logit.inference import Corrections, wald_bounds

#: As statsmodels heads them.
_HEADS = {"estimate": "coef", "se": "std err", "p": "P>|z|", "lower": "[0.025", "upper": "0.975]"}
FORMATS = {"z": ".2f", "df": ".1f", _HEADS["p"]: "p"}


def wald_table(
    estimate: Floats, se: Floats, corrections: Corrections, index: pd.Index, alpha: float
) -> pd.DataFrame:
    """Tests and intervals. `se` is shown, and z is the estimate over it."""
    from scipy.special import ndtr, stdtr

    errors, freedom, _ = corrections
    se = np.where(np.isnan(errors), np.nan, se)
    with np.errstate(divide="ignore", invalid="ignore"):  # an effect may be exactly 0
        z, t = estimate / se, np.abs(estimate) / errors
    tail = ndtr(-t) if freedom is None else stdtr(freedom, -t)
    lower, upper = wald_bounds(estimate, se, corrections, alpha)
    columns = {
        "estimate": estimate,
        "se": se,
        "z": z,
        "p": 2 * tail,
        "lower": lower,
        "upper": upper,
    }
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


def formats_of(frame: pd.DataFrame) -> dict[str, str]:
    """Those of a table of tests. Odds ratios and effects get the decimals that they need."""
    formats = {"z": ".2f", "chi2": ".2f", "p": "p"}
    if "odds_ratio" in frame:
        narrowest = (frame["upper"] - frame["lower"]).min()
        if 1e-12 < narrowest < 1e-3 and frame["upper"].max() < 1e6:  # an amount in small units
            spec = f".{1 - int(np.floor(np.log10(narrowest)))}f"
            formats |= dict.fromkeys(["odds_ratio", "lower", "upper"], spec)
    if "effect" in frame and (least := frame["se"].min()) > 1e-8:
        decimals = max(4, 1 - int(np.floor(np.log10(least))))
        formats |= dict.fromkeys(["effect", "se", "lower", "upper"], f".{decimals}f")
    return formats
