"""The exact law of Roy's greatest root, when all class means are equal.

The chance that every root is below a bound is a ratio of Pfaffians (de Bruijn, 1955; Chiani, 2016).
Their matrices are integrated numerically, over the angle whose squared tangent is the root, and in
orthonormal polynomials, which keep them well conditioned.
"""

import numpy as np

from statdisc.base.types import Floats

#: With more roots, the weights underflow.
_MOST_ROOTS = 200


def roy_tail(root: float, columns: int, contrasts: int, freedom: float) -> float:
    """The probability above a greatest eigenvalue of W^-1 B, where W has `freedom`."""
    s, total = min(columns, contrasts), freedom + contrasts
    if s > _MOST_ROOTS or freedom < columns:
        return np.nan
    # No angle lies much beyond the sum of these two.
    edge, reach = np.arcsin(np.sqrt(np.array([columns, contrasts]) / total)).sum(), 8 / total**0.5
    bound, steps = np.arctan(np.sqrt(max(root, 1e-300))), max(2000, 60 * s)
    spans = (0, min(bound, edge + reach)), (bound, min(max(bound, edge) + reach, np.pi / 2))
    angles = np.concatenate([a + (b - a) * (np.arange(steps) + 0.5) / steps for a, b in spans])
    widths, x = np.repeat([(b - a) / steps for a, b in spans], steps), np.sin(angles) ** 2
    logs = abs(columns - contrasts) * np.log(np.sin(angles))
    logs -= (freedom - columns) * np.log1p(np.tan(angles) ** 2) / 2
    masses = _orthonormal(x, np.exp(logs - logs.max()), widths, s) * widths
    below, above = masses[:, :steps], masses[:, steps:]
    across = np.outer(below.sum(axis=1), above.sum(axis=1))
    lost = _bordered(_ordered_pairs(above) + across - across.T, above)
    ratio = np.linalg.solve(lost + _bordered(_ordered_pairs(below), below), lost)
    if (first_order := np.trace(ratio) / 2) < 1e-8:
        return float(max(first_order, 0))
    return float(1 - np.sqrt(np.clip(np.linalg.det(np.eye(len(ratio)) - ratio), 0, 1)))


def _orthonormal(x: Floats, weight: Floats, widths: Floats, count: int) -> Floats:
    """Rows of `weight` times polynomials in `x` of rising degree, by their recurrence."""
    rows = [weight / np.sqrt(widths @ weight**2)]
    while len(rows) < count:
        row = x * rows[-1]
        for earlier in rows[-2:]:
            row = row - (widths @ (row * earlier)) * earlier
        rows.append(row / np.sqrt(widths @ row**2))
    return np.array(rows)


def _ordered_pairs(masses: Floats) -> Floats:
    """For two rows, the double sum of their products times the sign of the points' order."""
    before = masses.cumsum(axis=1) @ masses.T
    return before - before.T


def _bordered(skew: Floats, masses: Floats) -> Floats:
    """A Pfaffian needs an even order, so an odd matrix gains the rows' totals."""
    totals = masses.sum(axis=1, keepdims=True)
    return np.block([[skew, totals], [-totals.T, 0]]) if len(skew) % 2 else skew
