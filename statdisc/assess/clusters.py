"""The design effect: how much groups of cases inflate the variance of a mean."""

from typing import NamedTuple

import numpy as np

from statdisc.base.types import Bools, Floats, Ints


class Influence(NamedTuple):
    """Each row's influence on a weighted mean, or on a sum of such means over `strata`."""

    deviations: Floats  # its weight times its distance from the mean of its stratum
    weights: Floats
    strata: Ints
    cases: Floats  # the independent cases in it
    events: Bools  # whether it has an event, such as an error

    @property
    def variance(self) -> float:
        """The variance of the mean, if all cases are independent."""
        return float(self.deviations @ (self.deviations / self.cases))


def design_effect(
    parts: Influence, groups: Ints | None, variance: float | None = None
) -> tuple[float, float]:
    """The factor, at least 1, by which groups inflate the variance, and its degrees of freedom.

    It is the sandwich of the groups' totals, each raised for its leverage. Groups without events
    hide how strongly events cluster, so the factor is drawn toward its greatest value, at which a
    group is one case, the more so the fewer groups have any.

    If each part is itself a sum over rows, `variance` is the variance from those rows.
    """
    if groups is None:
        return 1.0, np.inf
    deviations, weights, strata, cases, events = parts
    cell = np.unique(groups * (strata.max() + 1) + strata, return_inverse=True)[1]
    leverage = np.bincount(cell, weights)[cell] / np.bincount(strata, weights)[strata].clip(1e-300)
    totals = np.bincount(groups, deviations / np.sqrt(np.maximum(1 - leverage, 1e-9)))
    squares = np.bincount(groups, weights) ** 2
    greatest = squares.sum() / (weights @ (weights / cases))
    effect = greatest
    variance = parts.variance if variance is None else variance
    if variance > 0 and leverage.max() < 1 - 1e-9:
        effect = totals @ totals / variance
    eventful = np.count_nonzero(np.bincount(groups, events))
    doubt = (1 - eventful / np.count_nonzero(squares)) / (1 + eventful) ** 2
    effect = max(effect, 1) + doubt * max(greatest - max(effect, 1), 0)
    return float(effect), max(float(squares.sum() ** 2 / (squares @ squares)) - 1, 1.0)


def mean_influence(values: Floats, weights: Floats, strata: Ints, cases: Floats) -> Influence:
    """The influences on the weighted sum of `values`. Any value but 0 is an event."""
    means = np.bincount(strata, weights * values) / np.bincount(strata, weights).clip(1e-300)
    deviations = weights * (values - means[strata])
    return Influence(deviations, weights, strata, cases, (values != 0) & (weights > 0))
