"""The functions that a term can learn from a `Column`, as they would from its values."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from statdisc.formula import transforms
from statdisc.formula.levels import BY_RANGE
from statdisc.formula.r.factors import level_names
from statdisc.formula.r.vectors import like, numbers
from statdisc.formula.transforms import Affine
from statdisc.formula.tree import Node, Operation, Python
from statdisc.streams.column import Column
from statdisc.streams.screen import needs_all_rows


def _scale(x: Column, center: Any = True, scale: Any = True) -> Affine:
    given = transforms.scale([0.0, 1.0], center, scale)
    assert isinstance(given, Affine)
    shift = x.mean if center is True else given.shift
    off = 0 if center is True else (x.mean - shift) ** 2 * x.n / np.maximum(x.n - 1, 1)
    return Affine(
        *np.atleast_1d(shift, np.sqrt(x.variance() + off) if scale is True else given.divisor)
    )


def _standardize(x: Column, center: bool = True, rescale: bool = True, ddof: int = 0) -> Affine:
    spread = np.sqrt(x.variance(ddof)) if rescale else 1.0
    return Affine(*np.atleast_1d(x.mean if center else 0.0, spread))


def _poly(x: Column, *unnamed: Any, **named: Any) -> transforms.Transform:
    degree, raw = transforms.poly_settings(*unnamed, **named)
    return transforms.Powers(degree) if raw else x.orthogonal(degree)


def _spline(basis: Callable[..., transforms.Spline], x: Column, **named: Any) -> transforms.Spline:
    """The basis of a few values that have the column's range and its quantiles at the knots."""
    given = named.get("Boundary_knots")
    low, high = (x.low, x.high) if given is None else given
    ends = np.array([named.get("lower_bound", low), named.get("upper_bound", high)], dtype=float)
    spline = basis(ends, **named)
    inner = len(spline.knots) - 2 * (spline.degree + 1)
    if not inner or named.get("knots") is not None:
        return spline
    # The column's own extremes are no bounds, since their last bits may vary between passes.
    bounds = np.where(ends == [x.low, x.high], [-np.inf, np.inf], ends)
    return basis(x.quantiles(np.linspace(0, 1, inner + 2), *bounds), **named)


def _quantile(
    x: Column, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = False, names: bool = True
) -> Any:
    return like(x.quantiles(numbers(probs)).reshape(np.shape(probs))[()])


def _one_quantile(x: Column, q: Any = 0.5) -> Any:
    return _quantile(x, q)


def _range(x: Column, *, na_rm: bool = False) -> Any:
    return np.array([x.low, x.high])


def _refuse(x: Column, *others: Any, **named: Any) -> None:
    raise needs_all_rows(x.expression)


def _plain(find: Callable[[Column], Any]) -> Callable[..., float]:
    def plain(x: Column, *, na_rm: bool = False) -> float:
        if np.size(found := find(x)) > 1:
            raise needs_all_rows(x.expression)
        return float(found)

    return plain


def _spread(power: float, ddof: int) -> Callable[..., float]:
    return lambda x, *, ddof=ddof, na_rm=False: float(x.variance(ddof) ** power)


#: What is found of a column: with the names that R's and pandas' functions have in a tree, and
#: with numpy's functions.
_FOUND_BY: list[tuple[Callable[..., Any], list[Any]]] = [
    (_plain(lambda x: x.mean), ["mean", ".mean()", np.mean, np.nanmean]),
    (_plain(lambda x: x.mean * x.n), ["sum", ".sum()", np.sum]),
    (_plain(lambda x: x.low), ["min", np.min]),
    (_plain(lambda x: x.high), ["max", np.max]),
    (lambda x: x.extremes.low, [".min()"]),
    (lambda x: x.extremes.high, [".max()"]),
    (_plain(lambda x: x.quantiles(0.5)[0]), ["median", ".median()", np.median, np.nanmedian]),
    (_plain(lambda x: np.ptp(x.quantiles([0.25, 0.75]))), ["IQR"]),
    (_spread(0.5, ddof=1), ["sd", ".std()"]),
    (_spread(0.5, ddof=0), [np.std, np.nanstd]),
    (_spread(1, ddof=1), ["var", ".var()"]),
    (_spread(1, ddof=0), [np.var]),
    (_quantile, ["quantile"]),
    (_one_quantile, [".quantile()", np.quantile]),
    (_range, ["range"]),
    (lambda x: level_names(x.labels(of_numbers=True)), ["levels"]),
]
#: Functions whose value is kept.
SUMMARIES = {key: find for find, keys in _FOUND_BY for key in keys}
#: Functions that give the function to apply from then on.
TRANSFORMS: dict[Any, Callable[..., Any]] = {
    transforms.scale: _scale,
    transforms.center: lambda x: _scale(x, scale=False),
    transforms.standardize: _standardize,
    transforms.poly: _poly,
    transforms.bs: partial(_spline, transforms.bs),
    transforms.ns: partial(_spline, transforms.ns),
    **dict.fromkeys([transforms.cr, transforms.cc, transforms.te], _refuse),
}


def key_of(node: Node) -> Any:
    """Under which the tables would have the node's function."""
    if not isinstance(node, Operation):
        return None
    if node.name != "call":
        return node.name
    callee = node.arguments[0]
    try:
        function = callee.run() if isinstance(callee, Python) and callee.name else None
    except (NameError, AttributeError):  # which is reported when the term is run
        return None
    return function if inspect.isroutine(function) or type(function) is type(np.mean) else None


def stand_in(name: str, x: Column, named: dict[str, Any]) -> Any:
    """Values from which a settler finds what it would from all. None if it needs none."""
    if name in BY_RANGE:
        return None if np.size(named.get("breaks", 0)) > 1 else np.array([x.low, x.high])
    if name in ("factor", "ordered"):
        by_place = name == "ordered" or {"labels", "ordered"} & named.keys()
        if named.get("levels") is not None or not by_place:
            return None
    return x.labels(of_numbers=not name.startswith("as."))
