"""Newton's method that keeps its Hessian for as long as secant updates make fast progress."""

from collections import deque
from typing import Annotated, ClassVar, NamedTuple, Protocol

import numpy as np

from statdisc.base.threads import unattended
from statdisc.base.types import Floats
from statdisc.learn.sample import Sample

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
_SMALL = 100  # coefficients
#: A step, the fall of the score along it, and their product.
_Secant = tuple[Floats, Floats, float]


class Objective(Protocol):
    """A function to maximise. `Likelihood` describes the members."""

    exact: ClassVar[bool]
    plateau: ClassVar[float]

    @property
    def sample(self) -> Sample: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def curvature_is_free(self) -> bool: ...
    def evaluate(self, coefficients: Floats, /) -> tuple[float, Floats]: ...
    def curvature(self, coefficients: Floats, /) -> Floats: ...
    def length(self, move: Floats) -> float: ...
    def starts(self, size: int) -> list[Floats]: ...


class Maximum(NamedTuple):
    """Where a search ended. `settled` is False if it ran out of steps or found no way up."""

    coefficients: Annotated[Floats, "classes-1 size"]
    value: float
    gradient: Annotated[Floats, "classes-1 size"]
    steps: int
    settled: bool


def maximise(objective: Objective, free: int | None = None) -> Maximum:
    """Maximise over the first `free` coefficients of each class, with the others held at 0."""
    moving = np.zeros(objective.shape, dtype=bool)
    moving[:, :free] = True
    point, value, gradient = _start(objective, int(moving[0].sum()))
    if not moving.any():
        return Maximum(point, value, gradient, 0, True)

    def factor_at(point: Floats) -> Floats:
        curvature, flat = objective.curvature(point), moving.ravel()
        return cholesky(curvature if free is None else curvature[np.ix_(flat, flat)])

    factor, cases = factor_at(point), float(objective.sample.counts.sum())
    secants: deque[_Secant] = deque(maxlen=30)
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
        enough = cases * (objective.plateau if slow and was_slow else TOLERANCE)
        if gain < enough or (stalls > 5 and gain < _UNSEEN):
            return Maximum(point, value, gradient, steps, True)
        move = np.zeros(objective.shape)
        move[moving] = step
        share = min(1, reach / (length := objective.length(move)))
        if not (found := _climb(objective, point, value - _NOISE * cases, move, gain, share)):
            return Maximum(point, value, gradient, steps, gain < _UNSEEN)
        stalls += slow and found[2] <= value
        share, point, value, gradient = found
        step, reach = share * step, max(_REACH, 2 * share * length)
        fall = score - gradient[moving]
        if (curvature := step @ fall) > 0:
            secants.append((step, fall, curvature))
        else:
            secants.clear()
    return Maximum(point, value, gradient, steps, False)


def _climb(
    objective: Objective, point: Floats, floor: float, move: Floats, gain: float, share: float
) -> tuple[float, Floats, float, Floats] | None:
    """The `share` of a move, halved until it rises enough; and there the point, value and gradient.

    At its starting slope, the whole move would rise by `gain`.
    """
    for _ in range(40):
        value, gradient = objective.evaluate(end := point + share * move)
        if value >= floor + 1e-4 * share * gain:
            return share, end, value, gradient
        share /= 2
    return None


def _start(objective: Objective, size: int) -> tuple[Floats, float, Floats]:
    """The first starting point that beats the class shares, or the last; its value and gradient."""
    sample = objective.sample
    for point in objective.starts(size):
        value, gradient = objective.evaluate(point)
        if value > sample.counts @ np.log(sample.shares):
            break
    return point, value, gradient


def cholesky(curvature: Floats) -> Floats:
    """The lower Cholesky factor, after the least lift of the diagonal that rounding calls for."""
    from scipy.linalg.lapack import dpotrf

    if 0 < len(curvature) <= _SMALL:  # numpy's call would take longer than the work
        upper, failed = dpotrf(curvature.T)
        if not failed:
            return upper.T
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


def _direction(factor: Floats, secants: deque[_Secant], score: Floats) -> Floats:
    """The Newton step under the factored matrix with BFGS updates, by the two-loop recursion."""
    from scipy.linalg.lapack import dpotrs

    shares = []
    for step, fall, curvature in reversed(secants):
        shares.append(step @ score / curvature)
        score = score - shares[-1] * fall
    direction = dpotrs(factor.T, score)[0]
    for (step, fall, curvature), share in zip(secants, reversed(shares), strict=True):
        direction += (share - fall @ direction / curvature) * step
    return direction
