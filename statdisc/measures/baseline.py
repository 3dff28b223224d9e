"""The measure that the same patterns would have if the classes were shuffled."""

from collections.abc import Sequence

import numpy as np

from statdisc.core.types import Floats, Ints
from statdisc.measures.norm import lp_norm

#: numpy's hypergeometric draws take fewer than 1e9 cases. Larger totals are scaled down.
MOST_CASES = 5e8


def permuted_measures(
    sizes: Floats, shares: Floats, orders: Sequence[float], permutations: int, seed: int
) -> Floats:
    """The measures, permutations by orders, for patterns of `sizes` and classes of `shares`.

    A shuffle is a random table with these margins. Drawing that from the sorted margins makes
    it the same for any order of rows or classes, and for weights as for repeated rows.
    """
    scale = min(1.0, MOST_CASES / sizes.sum())
    cases = np.sort(np.maximum(np.rint(sizes * scale), 1).astype(np.intp))
    total = cases.sum()
    counts = np.diff(np.rint(np.cumsum(np.sort(shares)) * total).astype(np.intp), prepend=0)
    rng = np.random.default_rng(seed)
    tables = (_outvoted_by_chance(cases, counts, rng) for _ in range(permutations))
    return np.array([[lp_norm(cells, p) / total for p in orders] for cells in tables])


def _outvoted_by_chance(cases: Ints, counts: Ints, rng: np.random.Generator) -> Floats:
    # Patterns of one case outvote nothing, so they are drawn as one pool, in the first place.
    room = np.r_[np.count_nonzero(cases == 1), cases[cases > 1]]
    largest = np.zeros(len(room) - 1, dtype=np.intp)
    cells = []
    for count in counts:
        drawn = rng.multivariate_hypergeometric(room, count)
        room -= drawn
        smaller = np.minimum(largest, drawn[1:])
        largest = np.maximum(largest, drawn[1:])
        cells.append(smaller[smaller > 0])
    return np.concatenate(cells).astype(float)
