"""Formula functions that learn from the rows: scaling, polynomials and splines.

Each takes its variable's values in the learning rows, and returns the function to apply from then
on. It reads them through `LearningValues`, and so works alike in memory and on a source.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.checks import check_integer
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.formula.knots import harrells_knots
from statdisc.formula.learning_values import LearningValues, ValuesInMemory
from statdisc.formula.r.vectors import numbers, whole

_MOST_COLUMNS = limits.BASIS


class LearnedFunction:
    """A function of one variable with learned constants. It ignores its other arguments."""

    def __call__(self, x: Any, /, *args: Any, **named: Any) -> Any:
        values = self.apply(_floats(x))
        return pd.Series(values, index=getattr(x, "index", None)) if values.ndim == 1 else values

    def apply(self, x: Floats) -> Floats:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Affine(LearnedFunction):
    """``(x - shift) / divisor``, with a pair for each column if x is a matrix."""

    shift: Annotated[Floats, "shifts"]
    divisor: Annotated[Floats, "divisors"]

    def apply(self, x: Floats) -> Floats:
        return (x - self.shift) / np.where(self.divisor == 0, 1, self.divisor)


def scale(x: Any, center: Any = True, scale: Any = True) -> LearnedFunction:
    """R's ``scale``: subtract the mean, then divide by the root mean square over n - 1."""
    x = _values(x)
    shift = x.mean if center is True else _given(center, 0.0)
    if scale is not True:
        return Affine(*np.atleast_1d(shift, _given(scale, 1.0)))
    return Affine(*np.atleast_1d(shift, np.sqrt(x.squares(shift) / np.maximum(x.n - 1, 1))))


def center(x: Any) -> LearnedFunction:
    """patsy's ``center``."""
    return scale(x, scale=False)


def standardize(
    x: Any, center: bool = True, rescale: bool = True, ddof: int = 0
) -> LearnedFunction:
    """patsy's ``standardize``, which divides by n."""
    x = _values(x)
    spread = np.sqrt(x.variance(ddof)) if rescale else 1.0
    return Affine(*np.atleast_1d(x.mean if center else 0.0, spread))


@dataclass(frozen=True, eq=False)
class Powers(LearnedFunction):
    degree: int

    def apply(self, x: Floats) -> Floats:
        return x[:, None] ** np.arange(1, self.degree + 1)


@dataclass(frozen=True, eq=False)
class Orthogonal(LearnedFunction):
    """Polynomials by the recurrence b[k+1] p[k+1] = (x - a[k]) p[k] - b[k] p[k-1]."""

    mean: float
    a: Annotated[list[float], "degree"]
    b: Annotated[list[float], "degree+1"]

    def apply(self, x: Floats) -> Floats:
        p = [np.zeros(len(x)), np.full(len(x), 1 / self.b[0])]
        for k, a in enumerate(self.a):
            p.append(((x - self.mean - a) * p[-1] - self.b[k] * p[-2]) / self.b[k + 1])
        return np.column_stack(p[2:])


def poly(
    x: Any, *unnamed: Any, degree: int = 1, raw: bool = False, simple: bool = False
) -> LearnedFunction:
    """R's ``poly``: polynomials that are orthonormal on the training rows.

    The degree, and then `raw`, may also follow `x` without their names.
    """
    if len(unnamed) > 2:
        raise StatdiscError("it takes one variable and its degree.")
    degree, raw = unnamed[0] if unnamed else degree, unnamed[1] if unnamed[1:] else raw
    check_integer("The degree", degree := whole(degree), 1, _MOST_COLUMNS)
    if raw:
        return Powers(degree)
    x = _one_variable(x)
    too_few = f"degree {degree} needs more than {degree} distinct values."
    if not x.n:
        raise StatdiscError(too_few)
    found = Orthogonal(float(x.mean), [], [float(np.sqrt(x.n))])
    a = x.rounding_of_mean
    for _ in range(degree):  # Stieltjes' procedure, which on a source takes a pass for each
        unscaled = replace(found, a=[*found.a, a], b=[*found.b, 1.0])
        squares, moment = x.total(partial(_polynomial_sums, unscaled))
        if x.lacks_degree(degree, squares):
            raise StatdiscError(too_few)
        found, a = replace(unscaled, b=[*found.b, float(np.sqrt(squares))]), moment / squares
    return found


def _polynomial_sums(basis: Orthogonal, x: Floats, cases: Floats) -> Floats:
    """The sums of p(x)^2 and of p(x)^2 (x - mean), where p is the last polynomial."""
    squares = basis.apply(x)[:, -1] ** 2 * cases
    return np.array([squares.sum(), squares @ (x - basis.mean)])


def products(*bases: Floats) -> pd.DataFrame:
    """The products of polynomials in several variables, up to their degree in all, in R's order."""
    degree = bases[0].shape[1]
    _check_columns(math.comb(len(bases) + degree, degree) - 1)
    columns: dict[tuple[int, ...], Floats] = {(): np.ones(len(bases[0]))}
    for basis in bases:
        columns = {
            (*powers, k): column * basis[:, k - 1] if k else column
            for k in range(degree + 1)
            for powers, column in columns.items()
            if sum(powers) + k <= degree
        }
    return pd.DataFrame({".".join(map(str, p)): column for p, column in columns.items() if any(p)})


def _check_columns(columns: float) -> None:
    if columns > _MOST_COLUMNS:
        raise StatdiscError(f"it would have {columns:,} columns; the limit is {_MOST_COLUMNS}.")


@dataclass(frozen=True, eq=False)
class Spline(LearnedFunction):
    """Combinations of B-splines, continued outside the knots as polynomials or as lines."""

    knots: Annotated[Floats, "knots"]
    degree: int
    combinations: Annotated[Floats, "splines made"]
    linear_tails: bool = False

    def apply(self, x: Floats) -> Floats:
        if not self.linear_tails:
            return self.evaluate(x)
        inside = np.clip(x, self.knots[0], self.knots[-1])
        return self.evaluate(inside) + (x - inside)[:, None] * self.evaluate(inside, derivative=1)

    def evaluate(self, x: Floats, derivative: int = 0) -> Floats:
        from scipy.interpolate import BSpline

        return BSpline(self.knots, self.combinations, self.degree)(x, nu=derivative)


def bs(
    x: Any,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    degree: int = 3,
    intercept: bool = False,
    Boundary_knots: Sequence[float] | None = None,
    *,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> Spline:
    """R's ``bs``: a B-spline basis. The last three arguments are patsy's spellings."""
    check_integer("The degree", degree := whole(degree), 0, 20)
    x, df, intercept = _one_variable(x), whole(df), bool(intercept or include_intercept)
    low, high = x.range if Boundary_knots is None else Boundary_knots
    low = low if lower_bound is None else lower_bound
    high = high if upper_bound is None else upper_bound
    if not low < high:
        raise StatdiscError("a spline needs more than one distinct value.")
    if knots is None:
        fewest = degree + intercept
        check_integer("df", fewest if df is None else df, max(fewest, 1), _MOST_COLUMNS)
        inner = _quantile_knots(x, (df or fewest) - fewest, low, high)
    else:
        inner = np.sort(np.atleast_1d(knots))
        _check_columns(len(inner) + degree + intercept)
    padded = np.r_[[low] * (degree + 1), inner, [high] * (degree + 1)].astype(float)
    return Spline(padded, degree, np.eye(len(inner) + degree + 1)[:, int(not intercept) :])


def ns(
    x: Any,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    intercept: bool = False,
    Boundary_knots: Sequence[float] | None = None,
) -> Spline:
    """R's ``ns``: the cubic splines that do not bend at the boundary, continued as lines."""
    if df is not None:
        check_integer("df", df := whole(df), 1 + intercept, _MOST_COLUMNS - 2)
    cubic = bs(x, df and df + 2, knots, 3, intercept, Boundary_knots)
    curvature = cubic.evaluate(cubic.knots[[0, -1]], derivative=2)
    straight = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    return Spline(cubic.knots, 3, cubic.combinations @ straight, linear_tails=True)


def rcs(x: Any, parms: Any = 5) -> Spline:
    """rms's restricted cubic spline, with so many knots or with these. Its first column is x."""
    from scipy.interpolate import make_lsq_spline

    if np.size(parms) == 1:
        check_integer("The number of knots", number := whole(np.ravel(parms)[0]), 3, _MOST_COLUMNS)
        knots = np.sort(harrells_knots(_one_variable(x), number))
        knots = (
            knots[np.diff(knots, prepend=-np.inf) > 1e-9 * np.ptp(knots)] if len(knots) else knots
        )
    else:
        _check_columns(len(knots := np.unique(numbers(parms))))
    if len(knots) < 3 or not np.isfinite(knots).all():
        raise StatdiscError(
            "it needs three distinct knots. For a variable with many ties, give them as in "
            "rcs(x, c(1, 2, 5)), or use factor(x)."
        )
    padded = np.r_[[knots[0]] * 3, knots, [knots[-1]] * 3]
    points = np.interp(np.arange(4 * len(knots) - 3) / 4, np.arange(len(knots)), knots)
    cubes = np.maximum(points[:, None] - knots, 0) ** 3 / np.ptp(knots) ** 2
    # Inside the outer knots the last cube is 0, and the one before it straightens the others.
    bends = cubes[:, :-2] - cubes[:, -2:-1] * (knots[-1] - knots[:-2]) / (knots[-1] - knots[-2])
    combinations = make_lsq_spline(points, np.c_[points, bends], padded).c
    return Spline(padded, 3, np.ascontiguousarray(combinations), linear_tails=True)


def _quantile_knots(x: LearningValues, number: int, low: float, high: float) -> Floats:
    """Knots at quantiles. Those that fall on the boundary move an eighth of a gap inward."""
    knots = x.quantiles(np.linspace(0, 1, number + 2)[1:-1], low, high) if number else np.empty(0)
    inside = knots[(low < knots) & (knots < high)]
    first, last = inside.min(initial=high), inside.max(initial=low)
    return np.clip(knots, low + (first - low) / 8, high - (high - last) / 8)


@dataclass(frozen=True, eq=False)
class _FromPatsy:
    """A stateful transform in patsy's style, kept as its fields, as it refuses to be pickled."""

    kind: type
    fields: dict[str, Any]

    def __call__(self, *args: Any, **named: Any) -> Any:
        transform: Any = object.__new__(self.kind)
        vars(transform).update(self.fields)
        return transform.transform(*args, **named)


def _learn_with_patsy(kind: type, /, *args: Any, **named: Any) -> _FromPatsy:
    transform = kind()
    transform.memorize_chunk(*args, **named)
    transform.memorize_finish()
    return _FromPatsy(kind, vars(transform))


@dataclass(frozen=True, eq=False)
class CubicSpline:
    """patsy's ``cr`` or ``cc``, with its knots and constraints given."""

    cyclic: bool
    knots: Annotated[Floats, "knots"]
    constraints: Annotated[Floats, "constraints splines"] | None

    def __call__(self, x: Any, *args: Any, **named: Any) -> Any:
        import patsy

        low, *inner, high = self.knots
        return (patsy.cc if self.cyclic else patsy.cr)(x, None, inner, low, high, self.constraints)


@dataclass(frozen=True, eq=False)
class TensorProduct:
    """patsy's ``te``, with its constraints given."""

    constraints: Annotated[Floats, "constraints products"] | None

    def __call__(self, *bases: Any, **named: Any) -> Any:
        import patsy

        return patsy.te(*bases, constraints=self.constraints)


def cr(*args: Any, **named: Any) -> CubicSpline:
    """patsy's natural cubic regression spline."""
    return CubicSpline(False, *_learned_by("cr", args, named, "_all_knots", "_constraints"))


def cc(*args: Any, **named: Any) -> CubicSpline:
    """patsy's cyclic cubic regression spline."""
    return CubicSpline(True, *_learned_by("cc", args, named, "_all_knots", "_constraints"))


def te(*args: Any, **named: Any) -> TensorProduct:
    """patsy's tensor product of splines."""
    widths = [np.shape(basis)[1] if np.ndim(basis) == 2 else 1 for basis in args]
    if (columns := math.prod(widths)) > limits.TENSOR or columns * len(args[0]) > limits.CELLS:
        raise StatdiscError(
            f"it would have {columns:,} columns; the limits are {limits.TENSOR:,} columns and "
            f"{limits.CELLS:,} cells."
        )
    return TensorProduct(*_learned_by("te", args, named, "_constraints"))


def _learned_by(function: str, args: Any, named: Any, *fields: str) -> list[Any]:
    """Some of what a patsy spline learns, under private names: hence setup.cfg's cap on patsy."""
    import patsy

    if function != "te":
        given = dict(zip(("x", "df", "knots"), args, strict=False)) | named
        _check_columns(max(given.get("df") or 0, np.size(given.get("knots"))))
    kind = getattr(patsy, function).__patsy_stateful_transform__
    learned = _learn_with_patsy(kind, *args, **named).fields
    return [learned[name] for name in fields]


TRANSFORMS = (scale, center, standardize, poly, bs, ns, rcs, cr, cc, te)


def learner_of(function: Any) -> Callable[..., Callable[..., Any]] | None:
    """How a function learns, if it is one of ours or made by ``patsy.stateful_transform``."""
    if kind := getattr(function, "__patsy_stateful_transform__", None):
        return lambda *args, **named: _learn_with_patsy(kind, *args, **named)
    return function if any(function is transform for transform in TRANSFORMS) else None


def _given(value: Any, neutral: float) -> Floats:
    return numbers(neutral if value is None or value is False else value)


def _floats(x: Any) -> Floats:
    if isinstance(x, pd.Series) and x.dtype == "category":  # whose labels may be numbers
        return x.to_numpy(float, na_value=np.nan)
    return numbers(x)


def _values(x: Any) -> LearningValues:
    return x if isinstance(x, LearningValues) else ValuesInMemory(_floats(x))


def _one_variable(x: Any) -> LearningValues:
    """The finite values of a variable that must not be a matrix."""
    if isinstance(x, LearningValues):
        if not np.ndim(x.n):
            return x
    elif (values := _floats(x)).ndim == 1:
        return ValuesInMemory(values[np.isfinite(values)])
    raise StatdiscError("it takes one variable, not a matrix.")
