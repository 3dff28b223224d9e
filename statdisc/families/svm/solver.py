"""Finding the machines: by libsvm, or for the linear kernel by whichever way is quicker.

libsvm hears no Ctrl-C, so it never holds this process for long.
"""

from functools import partial
from itertools import combinations, compress
from typing import Any, NamedTuple

import numpy as np

from statdisc.base.aside import can_run_aside, run_aside
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Bools, Floats, Ints

_ITERATIONS = 10_000_000
#: The work of about half a second: rows squared times a kernel value's cost, and steps times rows.
_BRIEF_KERNEL, _BRIEF_STEPS = 1.5e9, 1e8
#: libsvm's default tolerance, within which a plane counts as found if rounding allows no better.
ROUGH = 1e-3


class DualSolution(NamedTuple):
    """Each row's dual coefficient against each other class, and each pair's intercept."""

    duals: Floats
    intercepts: Floats
    settled: Bools  # whether each pair has converged

    @property
    def converged(self) -> bool:
        return bool(self.settled.all())


def solve(Z: Floats, y: Ints, w: Floats, steps: int | None = None, **settings: Any) -> DualSolution:
    """libsvm's machine for each pair of the classes 0, 1, .... The settings are those of ``SVC``.

    A long problem goes to another process. The solution is the same wherever it is found.
    """
    attempt, steps = partial(_libsvm, Z, y, w, settings), min(steps or _ITERATIONS, _ITERATIONS)
    if not can_run_aside():
        return attempt(steps)
    if len(y) ** 2 * (Z.shape[1] + 20) < _BRIEF_KERNEL:
        brief = min(int(_BRIEF_STEPS / (max(len(y), 500) * y.max())), steps)
        if (found := attempt(brief)).converged or brief == steps:
            return found
    return run_aside(attempt, steps)


def solve_linear(
    Z: Floats, y: Ints, w: Floats, steps: int, *, C: float, tol: float, thin: bool
) -> DualSolution:
    """`solve` for the linear kernel, and the interior-point method where `steps` are too few.

    With `thin`, the solution has as few support vectors as `Pair.thinned` can give it.
    """
    by_libsvm = partial(solve, Z, y, w, kernel="linear", C=C, tol=tol)
    if Z.shape[1] > len(y):
        return by_libsvm()
    classes = y.max() + 1
    pairs = classes * (classes - 1) // 2
    blank = DualSolution(np.zeros((len(y), classes)), np.zeros(pairs), np.zeros(pairs, dtype=bool))
    found = by_libsvm(steps) if steps else blank
    return found if found.converged else _interior(Z, y, C * w, tol, thin, found) or by_libsvm()


def _interior(
    Z: Floats, y: Ints, prices: Floats, tolerance: float, thin: bool, begun: DualSolution
) -> DualSolution | None:
    """The pairs that have not converged, by the interior-point method; None if it fails on one."""
    from statdisc.families.svm.planes import Pair

    members = [np.flatnonzero(y == r) for r in range(y.max() + 1)]
    duals, intercepts, settled = (each.copy() for each in begun)
    for i, (a, b) in compress(enumerate(combinations(range(len(members)), 2)), ~begun.settled):
        rows = np.r_[members[a], members[b]]
        pair = Pair(Z[rows], np.where(y[rows] == a, 1.0, -1.0), prices[rows])
        plane = pair.solved(tolerance)
        if plane.violation == np.inf:
            return None
        if thin:
            plane = pair.thinned(plane, tolerance)
        duals[rows, a + b - y[rows]] = plane.duals
        intercepts[i], settled[i] = plane.intercept, plane.violation <= ROUGH
    return DualSolution(duals, intercepts, settled)


def _libsvm(Z: Floats, y: Ints, w: Floats, settings: dict[str, Any], steps: int) -> DualSolution:
    # SVC would warn of an early stop, and its checks change the warning filters of all threads.
    from sklearn.svm import _libsvm as libsvm

    libsvm.set_verbosity_wrap(0)
    Z, target, w = (np.ascontiguousarray(each, dtype=float) for each in (Z, y, w))
    options = {"class_weight": np.ones(y.max() + 1), "cache_size": 200.0, "max_iter": steps}
    found = libsvm.fit(Z, target, sample_weight=w, **options, **settings)
    support, _, _, coefficients, intercepts, *_, steps_taken = found
    if not (np.isfinite(coefficients).all() and np.isfinite(intercepts).all()):
        raise StatdiscError("libsvm found no solution. Use scale=True, or a smaller C or gamma.")
    duals, others = np.zeros((len(y), y.max() + 1)), np.arange(y.max())
    duals[support[:, None], others + (others >= y[support, None])] = np.abs(coefficients.T)
    return DualSolution(duals, intercepts, steps_taken < steps)
