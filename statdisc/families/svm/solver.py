"""Calling libsvm, which hears no Ctrl-C, so that it never holds this process for long."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statdisc.core.aside import can_run_aside, run_aside
from statdisc.core.errors import StatdiscError
from statdisc.core.types import Floats, Ints

_ITERATIONS = 10_000_000
#: What takes about half a second: cells of the kernel times its cost; steps times the rows.
_BRIEF_KERNEL, _BRIEF_STEPS = 1.5e9, 1e8


class Solution(NamedTuple):
    """The support `vectors` by class, of which there are `sizes`, and each pair's intercept."""

    vectors: Floats
    sizes: Ints
    duals: Floats
    intercepts: Floats
    converged: bool


def solve(Z: Floats, y: Ints, w: Floats, **settings: Any) -> Solution:
    """A machine for each pair of the classes in `y`. The settings are those of ``SVC``.

    A long problem goes to another process. The solution is the same wherever it is found.
    """
    codes = np.unique(y, return_inverse=True)[1]
    attempt = partial(_libsvm, Z, codes, w, settings)
    if not can_run_aside():
        return attempt(_ITERATIONS)
    if len(y) ** 2 * (Z.shape[1] + 20) < _BRIEF_KERNEL:
        steps = min(int(_BRIEF_STEPS / (max(len(y), 500) * codes.max())), _ITERATIONS)
        if (found := attempt(steps)).converged or steps == _ITERATIONS:
            return found
    return run_aside(attempt, _ITERATIONS)


def _libsvm(Z: Floats, y: Ints, w: Floats, settings: dict[str, Any], steps: int) -> Solution:
    # SVC would warn of an early stop, and its checks change the warning filters of all threads.
    from sklearn.svm import _libsvm as libsvm

    libsvm.set_verbosity_wrap(0)
    Z, target, w = (np.ascontiguousarray(each, dtype=float) for each in (Z, y, w))
    options = {"class_weight": np.ones(y.max() + 1), "cache_size": 200.0, "max_iter": steps}
    found = libsvm.fit(Z, target, sample_weight=w, **options, **settings)
    _, vectors, sizes, duals, intercepts, _, _, stopped, *_ = found
    if not (np.isfinite(duals).all() and np.isfinite(intercepts).all()):
        raise StatdiscError("libsvm found no solution. Use scale=True, or a smaller C or gamma.")
    return Solution(vectors, sizes, duals, intercepts, not stopped)
