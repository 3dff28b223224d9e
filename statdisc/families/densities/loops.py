"""The sums of kernels as one compiled loop, for resampling."""

import math

import numpy as np

from statdisc.base.compiled import kernel
from statdisc.base.types import Floats

_TAYLOR = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@kernel(fastmath={"reassoc", "contract", "nnan", "nsz"})
def log_sums(logs: Floats, levels: Floats, codes: Floats, gains: Floats) -> Floats:
    """`kernels.log_sums`, with each row kept in the nearest cache."""
    sums = np.empty(len(logs))
    for q in range(len(logs)):
        for j in range(len(codes)):
            level, gain = levels[q, j], gains[q, j]
            for i in range(logs.shape[1]):
                logs[q, i] += gain if codes[j, i] == level else 0.0
        top, total = logs[q, 0], 0.0
        for i in range(logs.shape[1]):
            top = logs[q, i] if logs[q, i] > top else top
        for i in range(logs.shape[1]):
            total += _exp(logs[q, i] - top)
        sums[q] = top + np.log(total)
    return sums


@kernel(fastmath={"contract"})
def _exp(x: float) -> float:
    """The 32nd power of the series for ``exp(x / 32)``, which unlike `math.exp` is vectorised.

    For x <= 0 it is off by less than 1e-14 of itself plus 1e-17, so it serves in a sum with a 1.
    """
    x, value = max(x, -48.0) / 32, 0.0
    for coefficient in _TAYLOR:
        value = value * x + coefficient
    for _ in range(5):
        value *= value
    return value
