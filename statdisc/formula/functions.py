"""The functions that a formula may call without importing them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.errors import StatdiscError, listing
from statdisc.formula.transforms import TRANSFORMS


@dataclass(frozen=True, eq=False)
class Declared:
    """Values that the formula declares to be a factor, with the contrast it asks for."""

    values: pd.Series
    contrast: Any = None


@dataclass(frozen=True)
class Contrast:
    """One of patsy's contrasts by name: ``Sum``, or with its argument, ``Treatment("b")``."""

    kind: str
    argument: Any = None

    def __call__(self, argument: Any = None, **named: Any) -> "Contrast":
        return Contrast(self.kind, next(iter(named.values()), argument))


def identity(x: Any) -> Any:
    """``I()``: arithmetic, not formula algebra."""
    return x


def categorical(x: Any, contrast: Any = None, levels: Sequence[Hashable] | None = None) -> Declared:
    """patsy's ``C``."""
    values = pd.Series(x.values if isinstance(x, Declared) else x)
    if levels is not None:
        unlisted = values[values.notna() & ~values.isin(list(levels))]
        if len(unlisted):
            raise StatdiscError(f"its levels leave out {listing(unlisted.unique())}.")
        values = pd.Series(pd.Categorical(values.astype(object), categories=list(levels)))
    return Declared(values, contrast)


def factor(x: Any, levels: Sequence[Hashable] | None = None) -> Declared:
    """R's ``factor``."""
    return categorical(x, levels=levels)


def relevel(x: Any, ref: Hashable) -> Declared:
    """R's ``relevel``: `ref` becomes the level that the others are compared with."""
    return categorical(x, Contrast("Treatment", ref))


def log(x: Any, base: float = np.e) -> Any:
    """R's ``log``."""
    return np.log(x) / np.log(base)


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    """R's ``ifelse``."""
    return np.where(pd.Series(test).astype("boolean").fillna(False).to_numpy(bool), yes, no)


def combine(*values: Any) -> list[Any]:
    """R's ``c``."""
    return list(values)


def sd(x: Any) -> float:
    """R's ``sd``."""
    return float(np.nanstd(x, ddof=1))


_UFUNCS = ("sqrt", "exp", "expm1", "log2", "log10", "log1p", "abs", "sin", "cos", "tan", "floor")
_CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly")

FUNCTIONS: dict[str, Any] = {
    **{function.__name__: function for function in (*TRANSFORMS, factor, relevel, log, ifelse, sd)},
    **{name: getattr(np, name) for name in _UFUNCS},
    **{name: Contrast(name) for name in _CONTRASTS},
    "I": identity,
    "C": categorical,
    "as.factor": factor,
    "is.na": pd.isna,
    "c": combine,
    "mean": np.nanmean,
    "median": np.nanmedian,
    "pmin": np.minimum,
    "pmax": np.maximum,
    "np": np,
    "pd": pd,
    "pi": np.pi,
    "TRUE": True,
    "FALSE": False,
}

#: Calls whose first argument is a column of labels, even if these are numbers.
FACTOR_MAKERS = {"C", "factor", "as_factor", "relevel"}

#: Functions whose value in a row depends on that row alone, as that of every ufunc does.
ROW_BY_ROW = [
    np.where, pd.isna, identity, categorical, factor, relevel, log, ifelse, combine,
    *(Contrast(name) for name in _CONTRASTS),
]  # fmt: skip
