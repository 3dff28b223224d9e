"""Newton's method, which keeps its Hessian for as long as BFGS updates make fast progress.

The *gain* of a step is its product with the score: the rise that the slope at its start promises.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from statdisc.base.threads import unattended
from statdisc.base.types import Floats
from statdisc.families.logit.likelihood import Likelihood

#: The search ends when a step has less gain per case than this.
TOLERANCE = 1e-21
#: Rounding error allowed in the value, per case.
_NOISE = 1e-11
#: Progress is slow if the gain is more than this share of the last one.
_SLOW = 0.1
#: A gain below this ends the search, if rounding hides the rise in the value.
_UNSEEN = 1e-7
#: A step changes the log odds by at most this, or twice as much as the last step did.
_REACH = 4.0
_MOST_STEPS = 500


class Maximum(NamedTuple):
    """Where a search ended. It is not `settled` if it failed, or its last step was too long."""

    coefficients: Annotated[Floats, "classes-1 size"]
    value: float
    gradient: Annotated[Floats, "classes-1 size"]
    steps: int
    settled: bool


def maximise(likelihood: Likelihood, free: int | None = None) -> Maximum:
    """Maximise over the first `free` columns of the coefficients, with the others held at 0."""
    from scipy.linalg.lapack import dpotrs

    moving = np.zeros(likelihood.shape, dtype=bool)
    moving[:, :free] = True
    for point in likelihood.starts(int(moving[0].sum())):
        value, gradient = likelihood.evaluate(point)
        if value > likelihood.llnull:
            break
    if not moving.any():
        return Maximum(point, value, gradient, 0, True)

    def solver_at(point: Floats) -> Callable[[Floats], Floats]:
        curvature, flat = likelihood.curvature(point), moving.ravel()
        factor = cholesky(curvature if free is None else curvature[np.ix_(flat, flat)])
        return lambda score: dpotrs(factor.T, score)[0]

    solve, cases = solver_at(point), likelihood.cases
    secants: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=30)
    last_gain, slow, reach, stalls = np.inf, False, _REACH, 0
    for steps in range(_MOST_STEPS):
        score = gradient[moving]
        step = bfgs_step(score, secants, solve, np.dot)
        was_slow, slow = slow, float(step @ score) > _SLOW * last_gain
        if slow or likelihood.curvature_is_free:
            solve = solver_at(point)
            if likelihood.penalty != "firth":  # whose own curvature only the secants know
                secants.clear()
            step = bfgs_step(score, secants, solve, np.dot)
        gain = last_gain = float(step @ score)
        short = bool(np.abs(step).max() < likelihood.longest_last_step)
        enough = cases * (likelihood.plateau if slow and was_slow else TOLERANCE)
        if gain < enough or (stalls > 5 and gain < _UNSEEN):
            return Maximum(point, value, gradient, steps, short)
        move = np.zeros(likelihood.shape)
        move[moving] = step
        share = min(1, reach / (length := likelihood.length(move)))
        if not (found := _climb(likelihood, point, value - _NOISE * cases, move, gain, share)):
            return Maximum(point, value, gradient, steps, short and gain < _UNSEEN)
        stalls += slow and found[2] <= value
        share, point, value, gradient = found
        step, reach = share * step, max(_REACH, 2 * share * length)
        fall = score - gradient[moving]
        if (curvature := step @ fall) > 0:
            secants.append((step, fall, step / curvature))
        else:
            secants.clear()
    return Maximum(point, value, gradient, steps, False)


def _climb(
    likelihood: Likelihood, point: Floats, floor: float, move: Floats, gain: float, share: float
) -> tuple[float, Floats, float, Floats] | None:
    """Halve the `share` of a move until it rises enough: that share, point, value and gradient."""
    for _ in range(40):
        value, gradient = likelihood.evaluate(end := point + share * move)
        if value >= floor + 1e-4 * share * gain:
            return share, end, value, gradient
        share /= 2
    return None


def cholesky(curvature: Floats) -> Floats:
    """The lower Cholesky factor, with the diagonal raised if rounding makes it fail."""
    lift = 0.0
    while True:
        try:
            return unattended(np.linalg.cholesky, curvature)
        except np.linalg.LinAlgError:
            lift = 10 * lift or 1e-15 * curvature.diagonal().max(initial=1e-200)
            curvature = curvature + lift * np.eye(len(curvature))


def inverse(curvature: Floats) -> Floats:
    """The inverse, by `cholesky`."""
    root = unattended(np.linalg.inv, cholesky(curvature))
    return root.T @ root


def bfgs_step(
    score: Floats,
    secants: Sequence[Any],
    solve: Callable[[Floats], Floats],
    dot: Callable[[Floats, Floats], Any],
) -> Floats:
    """The Newton step, where `solve` divides by a Hessian that the `secants` have since updated.

    A secant is an earlier step, the fall of the score along it, and that step over the `dot`
    product of the two. This is the two-loop recursion of limited-memory BFGS.
    """
    shares = []
    for _, fall, scaled in reversed(secants):
        shares.append(dot(scaled, score))
        score = score - shares[-1] * fall
    direction = solve(score)
    for (step, fall, scaled), share in zip(secants, reversed(shares), strict=True):
        direction += share * step - dot(fall, direction) * scaled
    return direction
