"""The priors and costs under which a confusion table becomes one figure."""

from typing import NamedTuple

import numpy as np

from statdisc.core.decision import Decision
from statdisc.core.types import Floats

#: The figures that are a mean loss, by their names in the tables.
RISKS = ("rate", "weighted_rate", "cost")


class Scale(NamedTuple):
    """`priors` are `fixed` unless they are the shares of the very cases that are judged."""

    priors: Floats
    fixed: bool
    costs: Floats | None

    def losses(self, of: str) -> Floats:
        """The loss of each decision under one of the `RISKS`, with truth in rows."""
        return Decision(self.costs if of == "cost" else None).losses(len(self.priors))

    def by_class(self, of: str) -> bool:
        """Whether the figure is a sum of class means with weights that are known."""
        return of == "auc" or (self.fixed and of in ("weighted_rate", "cost"))

    def lifts(self, of: str, shares: Floats) -> Floats:
        """The factor by which a case of each class counts, if the classes have these `shares`."""
        if of == "rate":
            return np.ones(len(shares))
        return self.priors / self.priors[shares > 0].sum() / np.where(shares > 0, shares, 1)

    def risk(self, of: str, confusion: Floats) -> tuple[float, float]:
        """The mean and the variance of one case's loss."""
        shares = confusion / confusion.sum()
        losses = self.losses(of) * self.lifts(of, shares.sum(axis=1))[:, None]
        mean = float((shares * losses).sum())
        return mean, float((shares * (losses - mean) ** 2).sum())

    def best_constant(self, of: str, confusion: Floats) -> tuple[int, float]:
        """The one decision that does best for all these cases, and its figure."""
        shares = confusion.sum(axis=1) / confusion.sum()
        risks = (shares * self.lifts(of, shares)) @ self.losses(of)
        best = int(np.argmax(risks <= risks.min() * (1 + 1e-12)))
        return best, float(risks[best])
