"""Exact Euclidean neighbours from one matrix product, for work too small to wait for a compiler.

The product gives every squared distance but for rounding. The points are dealt into sets, and
the k-th least of the sets' minima is no nearer than the k-th neighbour. Only the few points
within that limit are measured from their own coordinates.
"""

import numpy as np

from statdisc.base.types import Floats, Ints

_SETS = 4  # for each neighbour that is wanted


def nearest_by_products(points: Floats, queries: Floats, k: int) -> tuple[Floats, Ints] | None:
    """`Index.nearest`; or None if ties or rounding leave too many points within the limits."""
    (n, d), sets = points.shape, _SETS * k
    centred, asked = points - points[0], queries - points[0]
    lengths = np.einsum("ij,ij->i", centred, centred)
    scores = np.dot(np.c_[centred, lengths], np.c_[-2 * asked, np.ones(len(asked))].T)
    minima = scores[: n - n % sets].reshape(-1, sets, len(queries)).min(axis=0)
    sizes = lengths.max() + np.einsum("ij,ij->i", asked, asked)
    limits = np.partition(minima, k - 1, axis=0)[k - 1] + 8 * (d + 8) * np.finfo(float).eps * sizes
    passed = np.flatnonzero(scores <= limits)
    if len(passed) > sets * len(queries):
        return None
    point, query = np.divmod(passed, len(queries))
    steps = points.take(point, axis=0)
    steps -= queries.take(query, axis=0)
    distances = np.sqrt(np.square(steps.T, order="C").sum(axis=0))  # in the order of `cdist`
    order = np.lexsort([distances, query])
    first = order[np.searchsorted(query[order], np.arange(len(queries)))[:, None] + np.arange(k)]
    return distances[first], point[first]
