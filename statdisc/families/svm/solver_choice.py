"""Whether libsvm or the interior-point method is likely to find linear machines sooner.

libsvm's time grows with the support vectors, so it wins on few rows, on many columns, and on
classes that lie apart. Both solve the same problem, so a wrong guess only costs time.
"""

import numpy as np

from statdisc.base.threads import unattended
from statdisc.base.types import Floats, Ints

#: libsvm's seconds for one row in one step, and for one column in a cell of the kernel.
_STEP, _CELL = 3e-9, 3e-10
_STEPS_PER_VECTOR, _VECTORS_PER_ERROR = 15, 2.5


def steps_worth_trying(Z: Floats, y: Ints) -> int:
    """As many steps of libsvm as the interior-point method would cost; 0 if they seem too few."""
    g, columns = y.max() + 1, Z.shape[1]
    rows, pairs = 2 * len(y) / g, g * (g - 1) / 2  # the rows are the average pair's
    allowed = 3e-3 + 2e-6 * rows + 1e-9 * columns**2 * (rows + columns)
    vectors = allowed / (rows * (_STEPS_PER_VECTOR * _STEP + (columns + 20) * _CELL))
    if (
        vectors < rows
        and columns <= len(y)
        and vectors < columns / 2 + _VECTORS_PER_ERROR * _errors(Z, y) / pairs
    ):
        return 0
    return int(allowed / (rows * _STEP) * pairs**0.25)  # the slowest pair may take longer


def _errors(Z: Floats, y: Ints) -> int:
    """How often a linear discriminant prefers another class to a row's own."""
    means = np.array([Z[y == r].mean(axis=0) for r in range(y.max() + 1)])
    within = Z - means[y]
    scatter = unattended(lambda rows: rows.T @ rows, within, long=5_000_000)
    scatter += np.diag(1 + 1e-9 * scatter.diagonal())
    slopes = unattended(lambda matrix: np.linalg.solve(matrix, means.T), scatter)
    scores = Z @ slopes - (means.T * slopes).sum(axis=0) / 2
    return int((scores > scores[np.arange(len(y)), y, None]).sum())
