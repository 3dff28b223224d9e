"""Newton's method that keeps its Hessian for as long as secant updates make fast progress."""

from collections import deque
from typing import Annotated, NamedTuple

import numpy as np

from statdisc.core.threads import unattended
from statdisc.core.types import Floats
from statdisc.families.logit.likelihood import Likelihood

#: The search ends when a step promises less gain per case than this.
TOLERANCE = 1e-21
#: Rounding error allowed in the objective, per case.
_NOISE = 1e-11
#: Progress is slow if the promised gain is more than this share of the last.
_SLOW = 0.1
#: A promised gain below this ends the search if rounding keeps it from being seen.
_UNSEEN = 1e-7
#: A step changes the log odds by at most this, or twice as much as the last step did.
_REACH = 4.0
_MOST_STEPS = 500


class Maximum(NamedTuple):
    """Where a search ended. `settled` is False if it ran out of steps or found no way up."""

    coefficients: Annotated[Floats, "classes-1 size"]
    value: float
    gradient: Annotated[Floats, "classes-1 size"]
    steps: int
    settled: bool


def maximise(objective: Likelihood, free: int | None = None) -> Maximum:
    """Maximise over the first `free` coefficients of each class, with the others held at 0."""
    moving = np.zeros(objective.shape, dtype=bool)
    moving[:, :free] = True
    point, value, gradient = _start(objective, int(moving[0].sum()))
    if not moving.any():
        return Maximum(point, value, gradient, 0, True)

    def factor_at(point: Floats) -> Floats:
        curvature, flat = objective.curvature(point), moving.ravel()
        return cholesky(curvature if free is None else curvature[np.ix_(flat, flat)])

    factor = factor_at(point)
    secants: deque[tuple[Floats, Floats]] = deque(maxlen=30)
    last_gain, slow, reach, stalls = np.inf, False, _REACH, 0
    for steps in range(_MOST_STEPS):
        score = gradient[moving]
        step = _direction(factor, secants, score)
        was_slow, slow = slow, float(step @ score) > _SLOW * last_gain
        if slow or objective.curvature_is_free:
            factor = factor_at(point)
            if objective.exact:
                secants.clear()
            step = _direction(factor, secants, score)
        gain = last_gain = float(step @ score)
        enough = objective.cases * (objective.plateau if slow and was_slow else TOLERANCE)
        if gain < enough or (stalls > 5 and gain < _UNSEEN):
            return Maximum(point, value, gradient, steps, True)
        move = np.zeros(objective.shape)
        move[moving] = step
        move *= min(1, reach / objective.length(move))
        if not (found := _climb(objective, point, value, gradient, move)):
            return Maximum(point, value, gradient, steps, gain < _UNSEEN)
        stalls += slow and found[1] <= value
        move, value, gradient = found
        point, step = point + move, move[moving]
        reach = max(_REACH, 2 * objective.length(move))
        fall = score - gradient[moving]
        if step @ fall > 0:
            secants.append((step, fall))
        else:
            secants.clear()
    return Maximum(point, value, gradient, steps, False)


def _climb(
    objective: Likelihood, point: Floats, value: float, gradient: Floats, move: Floats
) -> tuple[Floats, float, Floats] | None:
    """The move, halved until it rises enough, with the value and gradient where it ends."""
    for _ in range(40):
        new_value, new_gradient = objective.evaluate(point + move)
        if new_value >= value + 1e-4 * np.vdot(move, gradient) - _NOISE * objective.cases:
            return move, new_value, new_gradient
        move = move / 2
    return None


def _start(objective: Likelihood, size: int) -> tuple[Floats, float, Floats]:
    """The best of the objective's starting points, with its value and gradient."""
    points = objective.starts(size)
    return max(((point, *objective.evaluate(point)) for point in points), key=lambda at: at[1])


def cholesky(curvature: Floats) -> Floats:
    """The lower Cholesky factor, after the least lift of the diagonal that rounding calls for."""
    lift = 1e-15 * curvature.diagonal().max(initial=1e-200)
    while True:
        try:
            return unattended(np.linalg.cholesky, curvature)
        except np.linalg.LinAlgError:
            curvature = curvature + lift * np.eye(len(curvature))
            lift *= 10


def _direction(factor: Floats, secants: deque[tuple[Floats, Floats]], score: Floats) -> Floats:
    """The Newton step under the factored matrix with BFGS updates, by the two-loop recursion."""
    from scipy.linalg import cho_solve

    shares = []
    for step, fall in reversed(secants):
        shares.append(step @ score / (step @ fall))
        score = score - shares[-1] * fall
    direction = cho_solve((factor.T, False), score, check_finite=False)
    for (step, fall), share in zip(secants, reversed(shares), strict=True):
        direction += (share - fall @ direction / (step @ fall)) * step
    return direction
