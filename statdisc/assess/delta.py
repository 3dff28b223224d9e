"""The delta method for a rule's probabilities, of single cases or averaged over many."""

from abc import ABC, abstractmethod

import numpy as np

from statdisc.base.threads import blocks, check_stop
from statdisc.base.types import Floats, Ints

#: The numbers that are held at a time.
_CELLS = 500_000


class DeltaMethod(ABC):
    """How a rule's probabilities move with its estimates, and how those vary between samples.

    Rows come in *sets* of equal length: a single case each, or all cases at one value of a
    variable. A set's *totals* have a row for each class: its probability, and then the gradient of
    that in the estimates. The totals of several batches add up.
    """

    classes: int
    size: int  # of a gradient
    note: str  # what a table says of the bounds
    averages = True  # whether they also hold for a mean over many cases

    @abstractmethod
    def coordinates(self, X: Floats) -> Floats:
        """Rows of the rule's matrix as the other members take them, by a linear map."""

    @abstractmethod
    def proba(self, Z: Floats) -> Floats:
        """The probabilities around which the intervals lie, rows by classes."""

    @abstractmethod
    def gradient(self, Z: Floats, rates: Floats) -> Floats:
        """For each set and class, the sum of the `rates` times the gradients of the log scores.

        `Z` is sets by rows by coordinates, and `rates` sets by classes by log scores by rows.
        """

    @abstractmethod
    def on_log_odds(self, log_odds: Floats, gradients: Floats, alpha: float) -> Floats:
        """The lower and the upper bounds of log odds that have these gradients."""

    def as_if_new(self, Z: Floats, y: Ints) -> Floats:
        """Sets of learning rows of the classes `y`, as the rule would see them if they were new."""
        return Z

    def totals(self, Z: Floats, w: Floats) -> Floats:
        """Those of each set, for weights `w` by row, or by class and row."""
        (sets, rows, width), g = Z.shape, self.classes
        found, own = np.zeros((sets, g, 1 + self.size)), np.arange(g)
        for part in blocks(rows, 1 + _CELLS // (sets * g * (g + width))):
            check_stop()
            some = Z[:, part]
            p = self.proba(some.reshape(sets * some.shape[1], width))
            p = p.T.reshape(g, sets, -1).swapaxes(0, 1)
            weighted = p * w[..., part]
            # p_c moves with score r at p_c (1[c = r] - p_r). A sum keeps the digits of 1 - p_c.
            rates = -weighted[:, :, None] * p[:, None]
            rates[:, own, own] = 0
            rates[:, own, own] = -rates.sum(axis=2)
            found[..., 0] += weighted.sum(axis=2)
            found[..., 1:] += self.gradient(some, rates)
        return found

    def bounds(self, totals: Floats, alpha: float) -> Floats:
        """The lower and the upper bounds, each sets by classes. They are found on the log odds."""
        from scipy.special import expit

        p = totals[..., 0].clip(1e-300)
        rest = p @ (1 - np.eye(self.classes))
        gradients = totals[..., 1:] * (1 / p + 1 / rest)[..., None]
        log_odds, gradients = (np.log(p) - np.log(rest)).ravel(), gradients.reshape(-1, self.size)
        parts = blocks(len(log_odds), 1 + _CELLS // (self.size + self.classes**2))
        found = np.hstack([self.on_log_odds(log_odds[k], gradients[k], alpha) for k in parts])
        return expit(found).reshape(2, *p.shape)

    def sets_at_once(self, cells: int = _CELLS) -> int:
        """How many sets have totals of about so many numbers."""
        return 1 + cells // (self.classes * self.size)


def with_features(rates: Floats, features: Floats) -> Floats:
    """`DeltaMethod.gradient` where each log score has its own slopes for the same `features`."""
    sets, classes, scores, rows = rates.shape
    return (rates.reshape(sets, classes * scores, rows) @ features).reshape(sets, classes, -1)
