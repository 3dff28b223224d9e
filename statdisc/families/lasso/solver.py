"""The compiled search for the elastic net's coefficients, along a path of falling penalties.

`Z` is columns by rows, and its first column is the intercept's ones, which bear no penalty.
Coefficients `B` are columns by classes, and each column's sum to 0. Linear predictors `eta` and
probabilities `P` are classes by rows. `w` sums to 1.

Each penalty starts from the last solution, and solves for a working set of columns until no other
one would enter. Coordinate descent on the likelihood's quadratic model finds the active columns,
whose coefficients are not 0. Where they are so correlated that it converges slowly, Newton's
method on those columns takes over.
"""

from typing import Any, NamedTuple

import numpy as np

from statdisc.base.compiled import kernel
from statdisc.base.types import Bools, Floats, Ints

_MOST_STEPS, _HALVINGS = 500, 40
#: The most unknowns of a Newton step, and the most sweeps in place of one.
_MOST_UNKNOWNS, _MOST_SWEEPS = 1_500, 1_000
#: The least tolerance of a gradient. Rounding may put a smaller one out of reach.
_LEAST_TOLERANCE = 1e-12


class Problem(NamedTuple):
    """The data. `contrasts` is classes by classes less one, orthonormal and summing to 0."""

    Z: Floats
    y: Ints
    w: Floats
    contrasts: Floats


class State(NamedTuple):
    """The current coefficients and fit, and the solution `before` the latest.

    `G` has the log-likelihood's gradient, as it was last found for each column.
    """

    B: Floats
    before: Floats
    G: Floats
    eta: Floats
    P: Floats
    loss: Floats  # one number


@kernel()
def solve(
    problem: Any, state: Any, penalty: float, last: float, ratio: float, within: float, stop: Bools
) -> bool:
    """Move from the solution at the `last` penalty to that at `penalty`.

    The `Problem` and the `State` come as plain tuples, which numba takes far faster. It says
    whether the KKT conditions hold `within` that share of the penalty.
    """
    data, at = Problem(*problem), State(*state)
    l1, l2 = penalty * ratio, penalty * (1 - ratio)
    tolerance, every = max(within * penalty, _LEAST_TOLERANCE), np.arange(len(at.B))
    working = _working_set(at, every[:0], ratio * max(2 * penalty - last, 0.0))  # the strong rule
    _extrapolate(data, at, _active(at.B, working), l1, l2)
    for _ in range(_MOST_STEPS):
        violation = _violation(data, at, working, l1, l2)
        if violation <= tolerance:
            if len(working) == len(every) or _violation(data, at, every, l1, l2) <= tolerance:
                return True
            working = _working_set(at, working, l1)
        elif stop[0]:
            break
        else:
            goal = max(violation / 20, tolerance / 2)
            step, reached = _descend(data, at, working, l1, l2, goal, stop)
            _advance(data, at, working, step, l1, l2, _HALVINGS)
            for _ in range(0 if reached else len(working)):
                if not _newton(data, at, working, l1, l2) or stop[0]:
                    break
    return False


@kernel(fastmath=True)
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel(fastmath=True)
def _add(into: Floats, factor: float, values: Floats) -> None:
    for i in range(len(into)):
        into[i] += factor * values[i]


@kernel()
def _working_set(at: State, held: Ints, bound: float) -> Ints:
    """The intercept, the active or `held` columns, and those whose gradient passes `bound`."""
    wanted = np.zeros(len(at.B), np.bool_)
    for j in held:
        wanted[j] = True
    for j in range(len(wanted)):
        wanted[j] |= j == 0 or _dot(at.B[j], at.B[j]) > 0 or _dot(at.G[j], at.G[j]) >= bound**2
    return np.nonzero(wanted)[0]


@kernel()
def _extrapolate(data: Problem, at: State, columns: Ints, l1: float, l2: float) -> None:
    """Repeat the move between the last two solutions, but take no column through 0."""
    step = np.zeros((len(columns), at.B.shape[1]))
    for c, j in enumerate(columns):
        _add(step[c], 1.0, at.B[j])
        _add(step[c], -1.0, at.before[j])
        through = j > 0 and -_dot(step[c], at.B[j]) > _dot(at.B[j], at.B[j])
        for k in range(len(step[c])):
            step[c, k] = -at.B[j, k] if through else step[c, k]
    at.before[:] = 0.0
    _add(at.before.ravel(), 1.0, at.B.ravel())
    _advance(data, at, columns, step, l1, l2, 1)


@kernel()
def _refresh(data: Problem, eta: Floats, at: State) -> None:
    """Find the probabilities and the mean log loss under `eta`."""
    P, loss = at.P, 0.0
    for i in range(len(data.y)):
        top, total = -np.inf, 0.0
        for k in range(len(P)):
            top = max(top, eta[k, i])
        for k in range(len(P)):
            P[k, i] = np.exp(eta[k, i] - top)
            total += P[k, i]
        for k in range(len(P)):
            P[k, i] /= total
        loss += data.w[i] * (np.log(total) + top - eta[data.y[i], i])
    at.loss[0] = loss


@kernel()
def _residuals(data: Problem, P: Floats) -> Floats:
    R = np.empty(P.shape)
    for k in range(len(P)):
        for i in range(len(data.y)):
            R[k, i] = data.w[i] * ((data.y[i] == k) - P[k, i])
    return R


@kernel()
def _violation(data: Problem, at: State, columns: Ints, l1: float, l2: float) -> float:
    """Update the columns' gradients, and return the largest violation of the KKT conditions."""
    R, B, G, worst = _residuals(data, at.P), at.B, at.G, 0.0
    for j in columns:
        size = np.sqrt(_dot(B[j], B[j]))
        pull, squares = (l1 / size + l2) if j and size else 0.0, 0.0
        for k in range(len(R)):
            G[j, k] = _dot(data.Z[j], R[k])
            squares += (G[j, k] - pull * B[j, k]) ** 2
        worst = max(worst, np.sqrt(squares) - (l1 if j and not size else 0.0))
    return worst


@kernel(fastmath=True)
def _descend(
    data: Problem, at: State, columns: Ints, l1: float, l2: float, goal: float, stop: Bools
) -> tuple[Floats, bool]:
    """A step by coordinate descent on the quadratic model, and whether it reached its `goal`.

    It gives up once it has cost as much as a Newton step.
    """
    Z, w, P, (g, n) = data.Z, data.w, at.P, at.P.shape
    R, step, bounds = _residuals(data, P), np.zeros((len(columns), g)), _bounds(data, P, columns)
    unknowns = (g - 1) * len(_active(at.B, columns))
    newton = 3 + unknowns**2 * (n + unknowns / 3) / (6 * len(columns) * n * g)
    change, mean = np.empty(g), np.empty(n)
    for _ in range(min(int(newton), _MOST_SWEEPS)):
        largest = 0.0
        for c, j in enumerate(columns):
            for k in range(g):
                change[k] = bounds[c] * (at.B[j, k] + step[c, k]) + _dot(Z[j], R[k])
            size, factor = np.sqrt(_dot(change, change)), 1 / bounds[c]
            if j:
                factor = (1 - l1 / size) / (bounds[c] + l2) if size > l1 else 0.0
            for k in range(g):
                new = factor * change[k] - at.B[j, k]
                change[k], step[c, k] = new - step[c, k], new
            moved = np.sqrt(_dot(change, change))
            if moved:
                largest, mean[:] = max(largest, moved * (bounds[c] + l2)), 0.0
                for k in range(g):
                    _add(mean, change[k], P[k])
                for k in range(g):
                    for i in range(n):
                        R[k, i] -= w[i] * Z[j, i] * P[k, i] * (change[k] - mean[i])
        if largest <= goal / 2 or stop[0]:
            return step, True
    return step, unknowns > _MOST_UNKNOWNS


@kernel(fastmath=True)
def _bounds(data: Problem, P: Floats, columns: Ints) -> Floats:
    """For each column, more than half its largest curvature, so that every step descends."""
    g, n = P.shape
    bounds = np.full(len(columns), 1e-14)
    for c, j in enumerate(columns):
        for k in range(g):
            curvature = 0.0
            for i in range(n):
                curvature += data.Z[j, i] ** 2 * data.w[i] * P[k, i] * (1 - P[k, i])
            bounds[c] = max(bounds[c], curvature * max(g / (g - 1), 1.2))
    return bounds


@kernel()
def _active(B: Floats, columns: Ints) -> Ints:
    """The intercept, and those of the `columns` whose coefficients are not 0."""
    active, found = np.empty_like(columns), 0
    for j in columns:
        active[found] = j
        found += j == 0 or _dot(B[j], B[j]) > 0
    return active[:found]


@kernel()
def _advance(
    data: Problem, at: State, columns: Ints, step: Floats, l1: float, l2: float, tries: int
) -> bool:
    """Take the step, halved until the objective does not rise. Says whether it was taken whole."""
    before = at.loss[0] + _penalty(at.B, columns, step, 0.0, l1, l2)
    shift, share = np.zeros(at.eta.shape), 1.0
    for c, j in enumerate(columns):
        for k in range(len(shift)):
            _add(shift[k], step[c, k], data.Z[j])
    for _ in range(tries):
        eta = at.eta.copy()
        _add(eta.ravel(), share, shift.ravel())
        _refresh(data, eta, at)
        after = at.loss[0] + _penalty(at.B, columns, step, share, l1, l2)
        if after <= before + 1e-14:
            _add(at.eta.ravel(), share, shift.ravel())
            for c, j in enumerate(columns):
                _add(at.B[j], share, step[c])
            return share == 1
        share /= 2
    _refresh(data, at.eta, at)
    return False


@kernel()
def _penalty(B: Floats, columns: Ints, step: Floats, share: float, l1: float, l2: float) -> float:
    """The columns' penalty after a share of the step."""
    total = 0.0
    for c in range(1, len(columns)):
        squares = 0.0
        for k in range(B.shape[1]):
            squares += (B[columns[c], k] + share * step[c, k]) ** 2
        total += l1 * np.sqrt(squares) + l2 * squares / 2
    return total


@kernel()
def _newton(data: Problem, at: State, working: Ints, l1: float, l2: float) -> bool:
    """A Newton step on the active columns. It stops where one reaches 0, and says if one did."""
    columns, C, B = _active(at.B, working), data.contrasts, at.B
    _violation(data, at, columns, l1, l2)
    (g, d), m = C.shape, len(columns)
    H, gradient, b = _information(data, at.P, columns), np.empty(m * d), np.empty(d)
    axes = np.ascontiguousarray(C.T)
    for c, j in enumerate(columns):
        size = np.sqrt(_dot(B[j], B[j]))
        pull = l1 / size + l2 if j else 0.0
        for r in range(d):
            b[r] = _dot(B[j], axes[r])
            gradient[c * d + r] = _dot(at.G[j], axes[r]) - pull * b[r]
            H[c * d + r, c * d + r] += pull
            for s in range(r + 1 if j else 0):
                H[c * d + r, c * d + s] -= l1 * b[r] * b[s] / size**3
    _solve_in_place(H, gradient)

    step, share, leaving = np.zeros((m, g)), 1.0, 0
    for c, j in enumerate(columns):
        for r in range(d):
            _add(step[c], gradient[c * d + r], axes[r])
        toward, squares = -_dot(B[j], step[c]), _dot(B[j], B[j])
        if j and l1 and toward * share > squares:
            share, leaving = squares / toward, c
    for c, j in enumerate(columns):
        for k in range(g):
            step[c, k] = -B[j, k] if c and c == leaving else share * step[c, k]
    return _advance(data, at, columns, step, l1, l2, _HALVINGS) and leaving > 0


@kernel(fastmath=True)
def _information(data: Problem, P: Floats, columns: Ints) -> Floats:
    """The lower triangle of the log loss's curvature, in the columns' contrasts."""
    C, (g, n), d = data.contrasts, P.shape, len(P) - 1
    H, means = np.zeros((len(columns) * d, len(columns) * d)), np.zeros((d, n))
    weights, weighted = np.empty(n), np.empty(n)
    for r in range(d):
        for k in range(g):
            _add(means[r], C[k, r], P[k])
        for s in range(r + 1):
            for i in range(n):
                weights[i] = -means[r, i] * means[s, i]
            for k in range(g):
                _add(weights, C[k, r] * C[k, s], P[k])
            for a, j in enumerate(columns):
                for i in range(n):
                    weighted[i] = data.w[i] * weights[i] * data.Z[j, i]
                for c in range(a + 1):
                    value = _dot(weighted, data.Z[columns[c]])
                    H[a * d + r, c * d + s] = H[a * d + s, c * d + r] = value
    return H


@kernel()
def _solve_in_place(H: Floats, x: Floats) -> None:
    """Solve ``H z = x`` by Cholesky from H's lower triangle. A pivot near 0 is raised."""
    for a in range(len(x)):
        for c in range(a):
            H[a, c] = (H[a, c] - _dot(H[a, :c], H[c, :c])) / H[c, c]
        least = 1e-11 * H[a, a] + 1e-30
        H[a, a] = np.sqrt(max(H[a, a] - _dot(H[a, :a], H[a, :a]), least))
        x[a] = (x[a] - _dot(H[a, :a], x[:a])) / H[a, a]
    for a in range(len(x) - 1, -1, -1):
        x[a] /= H[a, a]
        _add(x[:a], -x[a], H[a, :a])
