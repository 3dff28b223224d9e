"""Confidence intervals for a proportion, an expected loss and an area under the ROC curve."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from statdisc.base.types import Floats

Bounds = tuple[float, float]


def critical_value(alpha: float, freedom: float) -> float:
    """The two-sided quantile of Student's t, which for infinite `freedom` is the normal's."""
    if freedom == np.inf:
        return NormalDist().inv_cdf(1 - alpha / 2)
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - alpha / 2))


def wilson(rate: float, size: float, z: float) -> Bounds:
    """Wilson's score interval for a proportion of `size` cases."""
    pull = z**2 / size
    centre = (rate + pull / 2) / (1 + pull)
    half = (pull * rate * (1 - rate) + pull**2 / 4) ** 0.5 / (1 + pull)
    return min(max(centre - half, 0.0), rate), max(min(centre + half, 1.0), rate)


def agresti_coull(rate: float, size: float, z: float) -> Bounds:
    """Agresti and Coull's interval. It holds Wilson's, and reaches lower where errors are few."""
    centre = (rate * size + z**2 / 2) / (size + z**2)
    half = z * (centre * (1 - centre) / (size + z**2)) ** 0.5
    return max(centre - half, 0.0), min(centre + half, 1.0)


def loss_margins(
    shares: Floats, losses: Floats, size: float, z: float, interval: Callable[..., Bounds]
) -> Bounds:
    """How far a mean loss may lie below and above its estimate, from the `shares` of its cells.

    Each loss but the least has a share with its own `interval`. Their margins add in squares, as in
    Newcombe's interval for a difference, so that a costly error counts before any is seen.
    """
    values, kind = np.unique(losses, return_inverse=True)
    rates = np.bincount(kind.ravel(), shares.ravel()) / shares.sum()
    bounds = np.array([interval(min(rate, 1), size, z) for rate in rates])
    below, above = np.linalg.norm((bounds.T - rates) * (values - values[0]), axis=1)
    return float(below), float(above)


def ratio_bounds(above: Floats, below: Floats) -> Floats:
    """A ratio of two independent shares with its bounds, from each share with its own.

    This is the method of variance estimates recovery (Donner and Zou, 2012), which allows a 0.
    """

    def lower(top: float, least: float, bottom: float, most: float) -> float:
        product, a, c = top * bottom, most * (2 * bottom - most), least * (2 * top - least)
        return c / (product + np.sqrt(max(product**2 - a * c, 0))) if c > 0 else np.float64(0)

    with np.errstate(divide="ignore", invalid="ignore"):
        least = lower(above[0], above[1], below[0], below[2])
        return np.array(
            [above[0] / below[0], least, 1 / lower(below[0], below[1], above[0], above[2])]
        )


def auc_variance(auc: float, sizes: Floats) -> float:
    """The variance that Hanley and McNeil's model gives an AUC, in Newcombe's symmetric form."""
    sizes = sizes[sizes > 0]
    total, tails = sizes.sum(), (1 - auc) / (2 - auc) + auc / (1 + auc)
    each = auc * (1 - auc) * (1 + max(total / 2 - 1, 0) * tails) / (sizes * (total - sizes))
    # The two curves of two classes are one. With more, the estimate's own variance decides.
    return float(each[0] if len(sizes) == 2 else each @ (sizes / total) ** 2)


def auc_interval(auc: float, sizes: Floats, z: float) -> Bounds:
    """The areas from which the estimate lies no more than `z` of their own standard errors."""

    def bound(outside: float) -> float:
        inside = auc
        for _ in range(40):
            middle = (inside + outside) / 2
            near = (middle - auc) ** 2 <= z**2 * auc_variance(middle, sizes)
            inside, outside = (middle, outside) if near else (inside, middle)
        return inside

    return bound(0.0), bound(1.0)
