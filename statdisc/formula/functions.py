"""The functions and constants that a formula may use without importing them."""

import string
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from statdisc.formula.r import car, factors, logic, maths, strings, summaries, vectors
from statdisc.formula.r.factors import Contrast, RContrast
from statdisc.formula.transforms import TRANSFORMS, poly


def identity(x: Any) -> Any:
    """``I()``: arithmetic, not formula algebra."""
    return x


_SAME_IN_NUMPY = "sqrt exp expm1 log2 log10 log1p abs sign sin cos tan sinh cosh tanh floor trunc"
_UFUNCS = {name: ("numpy", name) for name in _SAME_IN_NUMPY.split()}
_UFUNCS |= {f"a{f}": ("numpy", f"arc{f}") for f in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
_UFUNCS |= {"ceiling": ("numpy", "ceil")}
_UFUNCS |= {"lgamma": ("scipy.special", "gammaln")}

#: Functions whose value in a row depends on that row alone, once their levels are fixed.
ROW_BY_ROW: dict[str, Callable[..., Any]] = {
    **{name: maths.of_one_number(*ufunc) for name, ufunc in _UFUNCS.items()},
    "I": identity,
    "log": maths.log,
    "round": maths.round_,
    "signif": maths.signif,
    "pmin": maths.pmin,
    "pmax": maths.pmax,
    "atan2": maths.atan2,
    "gamma": maths.gamma,
    "factorial": maths.factorial,
    "choose": maths.choose,
    "qlogis": maths.qlogis,
    "plogis": maths.plogis,
    "qnorm": maths.qnorm,
    "pnorm": maths.pnorm,
    "rowSums": maths.row_sums,
    "rowMeans": maths.row_means,
    "findInterval": maths.find_interval,
    "cbind": vectors.cbind,
    "ifelse": logic.ifelse,
    "replace": logic.replace,
    "match": factors.match,
    "xor": logic.xor,
    "is.na": logic.is_na,
    "is.finite": logic.is_finite,
    "is.element": logic.is_element,
    "C": factors.categorical,
    "factor": factors.factor,
    "as.factor": factors.as_factor_,
    "ordered": factors.ordered,
    "relevel": factors.relevel,
    "addNA": factors.add_na,
    "interaction": factors.interaction,
    "cut": factors.cut,
    "as.numeric": factors.as_numeric,
    "as.integer": factors.as_integer,
    "as.vector": factors.as_vector,
    "as.logical": factors.as_logical,
    "as.character": strings.as_character,
    "paste": strings.paste,
    "paste0": strings.paste0,
    "tolower": strings.tolower,
    "toupper": strings.toupper,
    "trimws": strings.trimws,
    "substr": strings.substr,
    "nchar": strings.nchar,
    "startsWith": strings.starts_with,
    "endsWith": strings.ends_with,
    "grepl": strings.grepl,
    "logit": car.logit,
    "basicPower": car.basic_power,
    "bcPower": car.box_cox,
    "yjPower": car.yeo_johnson,
    "recode": car.recode,
}
#: Summaries of a column. Their value in the learning rows is kept for new rows.
SUMMARIES: dict[str, Callable[..., Any]] = {
    **{name: getattr(summaries, f"{name}_") for name in ("min", "max", "sum")},
    **{name: getattr(summaries, name) for name in ("mean", "median", "sd", "var", "mad")},
    "quantile": summaries.quantile,
    "IQR": summaries.iqr,
    "range": summaries.range_,
    "length": summaries.length,
}
#: Functions that make a short vector, such as knots or levels.
SEQUENCES: dict[str, Callable[..., Any]] = {
    "c": vectors.combine,
    "seq": vectors.seq,
    "rep": vectors.rep,
    "rev": vectors.rev,
    "sort": vectors.sort,
    "unique": vectors.unique,
    "levels": factors.level_names,
}
_OTHER_NAMES = {
    "as.double": "as.numeric",
    "unclass": "as.numeric",
    "as.ordered": "ordered",
    "droplevels": "factor",
    "as.matrix": "as.vector",
    "Recode": "recode",
}

#: What a name means where it is called.
FUNCTIONS: dict[str, Any] = {
    **ROW_BY_ROW,
    **SUMMARIES,
    **SEQUENCES,
    **{alias: ROW_BY_ROW[name] for alias, name in _OTHER_NAMES.items()},
    **{function.__name__: function for function in TRANSFORMS},
    "polym": poly,
}
#: R's contrasts, which its ``C`` also knows without their prefix.
R_CONTRASTS = {
    **{name.lower(): RContrast(name) for name in ("Treatment", "Sum", "Helmert", "Poly")},
    "SAS": RContrast("Treatment", -1),
    "sdif": RContrast("Diff"),
}
#: What a name means, called or not.
CONSTANTS: dict[str, Any] = {
    **{name: Contrast(name) for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
    **{f"contr.{name}": contrast for name, contrast in R_CONTRASTS.items()},
    **dict.fromkeys(["NA", "NA_real_", "NA_integer_", "NA_character_", "NaN"], np.nan),
    **{"TRUE": True, "T": True, "FALSE": False, "F": False, "NULL": None},
    **{"Inf": np.inf, "pi": np.pi, "np": np, "pd": pd},
    "letters": vectors.combine(*string.ascii_lowercase),
    "LETTERS": vectors.combine(*string.ascii_uppercase),
}

#: The packages whose functions of these names are ours, as in ``splines::ns``.
PACKAGES = ("base", "stats", "splines", "MASS", "car", "rms")

_ACROSS_ROWS = "Its value in a row depends on the other rows, so make it a column of the data."
_UNSUPPORTED = {
    "offset": "Give the variable a coefficient of its own, by writing it as a term.",
    "s lo ti pspline": "For a smooth curve, use a spline such as ns(x, df=4).",
    "Error cluster strata": "For rows that belong together, pass groups= to the fit.",
    "Surv": "The response must be a class.",
    "rank lag lead diff cumsum cumprod cummax cummin order ave seq_along": _ACROSS_ROWS,
    "reorder": "Give the order yourself, with factor(x, levels=c(...)).",
    "if_else": "Use ifelse().",
    "cut2": "Use cut(x, breaks).",
    "as.Date": "Use pd.to_datetime(x).",
}
#: Functions of R that we lack, and what to do instead.
UNSUPPORTED = {name: cure for names, cure in _UNSUPPORTED.items() for name in names.split()}
