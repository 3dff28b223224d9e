"""The functions of the car package that Fox and Weisberg's formulas use."""

import re
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, quote
from statdisc.formula.r.factors import factor
from statdisc.formula.r.logic import is_element
from statdisc.formula.r.vectors import as_series, combine, kind, like, numbers, text_of, texts

_VALUE = r"""'[^']*'|"[^"]*"|[-+]?[\w.]+(?:[eE][-+]\d+)?"""
_RECODING = re.compile(
    rf"""\s*(?: (?P<low>{_VALUE})\s*:\s*(?P<high>{_VALUE})
              | c\((?P<several>(?:\s*(?:{_VALUE})\s*,?)++)\)
              | (?P<one>{_VALUE}) )
        \s*=\s*(?P<new>{_VALUE})\s*(?:;\s*|$)""",
    re.VERBOSE,
)
_WORDS = {"lo": -np.inf, "hi": np.inf, "NA": np.nan}


def logit(p: Any, percents: bool | None = None, adjust: float | None = None) -> Any:
    """car's ``logit``. `logit_settings` fixes its defaults from the learning rows."""
    share = numbers(p) / (100 if percents else 1)
    share = 0.5 + (1 - 2 * (adjust or 0)) * (share - 0.5) if adjust else share
    return like(np.log(share / (1 - share)), p)


def logit_settings(p: Any, percents: Any = None, adjust: Any = None) -> dict[str, Any]:
    """car's defaults: values above 1 mean percentages, and if 0 or 1 occurs, adjust is 0.025."""
    values = numbers(p)
    percents = bool((values > 1).any() if percents is None else percents)
    if (values < 0).any() or (values > (100 if percents else 1)).any():
        raise StatdiscError("it takes proportions from 0 to 1, or percentages from 0 to 100.")
    at_end = ((values == 0) | (values == (100 if percents else 1))).any()
    return {"percents": percents, "adjust": (0.025 if at_end else 0) if adjust is None else adjust}


def basic_power(U: Any, lambda_: float) -> Any:
    """car's ``basicPower``, in which the power 0 is the logarithm."""
    values = np.where(numbers(U) > 0, numbers(U), np.nan)
    return like(np.log(values) if abs(lambda_) <= 1e-6 else values**lambda_, U)


def box_cox(U: Any, lambda_: float) -> Any:
    """car's ``bcPower``."""
    power = basic_power(U, lambda_)
    return power if abs(lambda_) <= 1e-6 else (power - 1) / lambda_


def yeo_johnson(U: Any, lambda_: float) -> Any:
    """car's ``yjPower``."""
    size = np.abs(numbers(U)) + 1
    return like(np.where(numbers(U) >= 0, box_cox(size, lambda_), -box_cox(size, 2 - lambda_)), U)


def recode(var: Any, recodes: str, as_factor: bool | None = None, *, levels: Any = None) -> Any:
    """car's ``recode``, as in ``"lo:29 = 'young'; c(30, 31) = NA; else = 'old'"``.

    The first recoding that fits a value applies, and a value that none fits stays.
    """
    labels, found = texts(var).copy(), list(_RECODING.finditer(recodes))
    if "".join(recoding[0] for recoding in found) != recodes or not found:
        raise StatdiscError(
            f"{quote(recodes)} is not a list of recodings such as '1:3 = 0; 4 = 1'."
        )
    new = [_value(recoding["new"]) for recoding in found]
    for recoding, value in zip(reversed(found), reversed(new), strict=True):
        labels[np.asarray(_fits(recoding, var))] = None if pd.isna(value) else text_of(value)
    result = pd.Series(labels, as_series(var).index)
    keeps_labels = kind(var) in ("text", "category") and found[-1]["one"] != "else"
    if kind(var) == "category" if as_factor is None else as_factor:
        return factor(result, levels)
    if keeps_labels or any(isinstance(value, str) and not _is_number(value) for value in new):
        return result
    return result.astype(float)


def _fits(recoding: re.Match[str], var: Any) -> Any:
    if recoding["one"] == "else":
        return np.ones(len(as_series(var)), dtype=bool)
    if recoding["low"]:
        return (numbers(var) >= _value(recoding["low"])) & (
            numbers(var) <= _value(recoding["high"])
        )
    listed = re.findall(_VALUE, recoding["several"] or recoding["one"])
    return is_element(var, combine(*map(_value, listed)))


def _value(written: str) -> Any:
    if written[0] in "'\"":
        return written[1:-1]
    if written not in _WORDS and not _is_number(written):
        raise StatdiscError(f"the label {written} needs quotes of its own.")
    return _WORDS[written] if written in _WORDS else float(written)


def _is_number(text: str) -> bool:
    return not pd.isna(pd.to_numeric(text, errors="coerce"))
