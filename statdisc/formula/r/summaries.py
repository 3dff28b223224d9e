"""R's functions that sum up a column. All skip missing values, whatever ``na.rm`` says."""

import builtins
from collections.abc import Iterator
from typing import Any

import numpy as np

from statdisc.base.types import Floats
from statdisc.formula.r.vectors import is_numeric, like, numbers, plain

_QUARTILES = (0, 0.25, 0.5, 0.75, 1)
#: numpy's names for R's nine types of quantile.
_QUANTILE_TYPES = """inverted_cdf averaged_inverted_cdf closest_observation
interpolated_inverted_cdf hazen weibull linear median_unbiased normal_unbiased"""


def _present(*vectors: Any) -> Floats:
    """All the numbers that are not missing; a NaN if there is none."""
    values = np.concatenate([numbers(x).ravel() for x in vectors])
    return values[~np.isnan(values)] if not np.isnan(values).all() else np.full(1, np.nan)


def mean(x: Any, trim: float = 0, na_rm: bool = False, *, axis: int | None = None) -> Any:
    """R's ``mean``, and numpy's along an `axis`."""
    if axis is not None:
        return np.nanmean(x, axis=axis)
    if not trim:
        return float(_present(x).mean())
    values = np.sort(_present(x))
    cut = min(int(len(values) * trim), (len(values) - 1) // 2)
    return float(values[cut : len(values) - cut].mean())


def median(x: Any, na_rm: bool = False, *, axis: int | None = None) -> Any:
    """R's ``median``, and numpy's along an `axis`."""
    return float(np.median(_present(x))) if axis is None else np.nanmedian(x, axis=axis)


def var(x: Any, *, na_rm: bool = False) -> float:
    """R's ``var`` of one variable."""
    values = _present(x)
    return float(values.var(ddof=1)) if len(values) > 1 else np.nan


def sd(x: Any, na_rm: bool = False) -> float:
    """R's ``sd``."""
    return float(np.sqrt(var(x)))


def quantile(
    x: Any, probs: Any = _QUARTILES, na_rm: bool = False, names: bool = True, type: int = 7
) -> Any:
    """R's ``quantile``."""
    method: Any = dict(enumerate(_QUANTILE_TYPES.split(), start=1)).get(type, type)
    return like(np.quantile(_present(x), probs, method=method))


def iqr(x: Any, na_rm: bool = False) -> float:
    """R's ``IQR``."""
    return float(np.ptp(quantile(x, [0.25, 0.75])))


def mad(x: Any, center: Any = None, constant: float = 1.4826, na_rm: bool = False) -> float:
    """R's ``mad``."""
    return constant * median(np.abs(numbers(x) - (median(x) if center is None else center)))


def length(x: Any) -> int:
    """R's ``length``."""
    return int(np.size(plain(x)))


def range_(*values: Any, na_rm: bool = False) -> Any:
    """R's ``range``; of whole numbers alone, Python's."""
    if all(isinstance(value, int | np.integer) for value in values):
        return range(*values)
    return np.array([_present(*values).min(), _present(*values).max()])


def min_(*values: Any, na_rm: bool = False, **named: Any) -> Any:
    """R's ``min``."""
    return _of_all("min", values, named)


def max_(*values: Any, na_rm: bool = False, **named: Any) -> Any:
    """R's ``max``."""
    return _of_all("max", values, named)


def sum_(*values: Any, na_rm: bool = False, **named: Any) -> Any:
    """R's ``sum``."""
    return _of_all("sum", values, named)


def _of_all(name: str, values: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """A summary of all the arguments' numbers. Other arguments go to Python's builtin."""
    pythons = isinstance(values[0], list | tuple | set | dict | range | Iterator)
    if named or pythons or not all(map(is_numeric, values)):
        return getattr(builtins, name)(*values, **named)
    total = getattr(_present(*values), name)()
    if name == "sum" and np.isnan(_present(*values)).all():
        total = 0
    return int(total) if all(isinstance(value, int) for value in values) else float(total)
