"""Where rms puts the knots of a restricted cubic spline (Harrell, 2015, section 2.4.6)."""

from functools import partial

import numpy as np

from statdisc.base.types import Floats
from statdisc.formula.learning_values import LearningValues

#: A value is heavily tied if it has this share of the cases.
_TIED = 0.05
#: Quantiles at so many steps meet every such value that has two cases or more.
_STEPS = 80
#: Among fewer cases, an outer knot is the value of this rank from its end.
_FEW_CASES, _RANK = 100, 5


def harrells_knots(x: LearningValues, number: int) -> Floats:
    """Knots at equally spaced quantiles, some of which may coincide.

    A variable with few values gets its inner ones. If only an end is heavily tied, as at a
    detection limit, the next value is a knot, and the other knots are placed among the rest.
    """
    if not x.n:
        return np.empty(0)
    low, high = map(float, x.range)
    grid = np.unique(x.quantiles(np.linspace(0, 1, _STEPS + 1)))
    # If the values are few, so are the quantiles, even with those that lie between two values.
    if len(grid) <= (number + 2) * (2 + _STEPS / max(x.n - 1, 1)):
        values = [low]
        while values[-1] < high and len(values) <= number + 2:
            values.append(_next(x, values[-1], high))
        if len(values) <= number + 2:
            return np.array(values[1:-1])
    tied = x.total(partial(_cases_at, grid)) >= _TIED * x.n
    first, last = (tied[[0, -1]] & (not tied[1:-1].any() and _TIED * x.n > 1)).tolist()
    fixed = [_next(x, low, high)] * first + [_next(x, high, low)] * last
    low = np.nextafter(fixed[0], high) if first else -np.inf
    high = np.nextafter(fixed[-1], -np.inf) if last else np.inf
    outer, left = 0.1 if number == 3 else 0.05 if number < 7 else 0.025, number - len(fixed)
    shares = np.linspace(outer if left > 2 else 0.5, 1 - outer, left)
    if left > 1 and _RANK <= (cases := x.total(partial(_cases_in, low, high))[0]) < _FEW_CASES:
        shares[0] = shares[0] if first else (_RANK - 1) / (cases - 1)
        shares[-1] = shares[-1] if last else (cases - _RANK) / (cases - 1)
    return np.r_[fixed, x.quantiles(shares, low, high)]


def _next(x: LearningValues, value: float, toward: float) -> float:
    """The value of the variable that comes next."""
    bounds = sorted([np.nextafter(value, toward), toward])
    return float(x.quantiles([float(toward < value)], *bounds)[0])


def _cases_at(values: Floats, x: Floats, cases: Floats) -> Floats:
    places = np.searchsorted(values, x).clip(max=len(values) - 1)
    return np.bincount(places, cases * (values[places] == x), len(values))


def _cases_in(low: float, high: float, x: Floats, cases: Floats) -> Floats:
    return np.array([cases @ ((low <= x) & (x <= high))])
