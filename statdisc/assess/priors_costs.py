"""The priors and costs under which a confusion table becomes one figure."""

from typing import Any, NamedTuple

import numpy as np

from statdisc.base.types import Floats
from statdisc.learn.decision import Decision
from statdisc.learn.sample import Sample
from statdisc.pipeline.pipeline import Pipeline

#: The figures that are a mean loss, by their names in the tables.
RISKS = ("rate", "weighted_rate", "cost")
#: The figures that judge the probabilities themselves.
SCORES = ("brier", "log_loss")
#: The figure that each choice of ``by`` stands for.
FIGURES = {"error": "rate", "cost": "cost", "auc": "auc", "log_loss": "log_loss", "brier": "brier"}


class PriorsCosts(NamedTuple):
    """Unless `priors` were `given`, they are the shares of the classes in the learning sample."""

    priors: Floats
    given: bool
    costs: Floats | None
    on_test_data: bool = False
    estimated: bool = False  # whether the priors rest on the classes' shares in a subgroup

    @classmethod
    def of(cls, owner: Sample | Pipeline[Any], on_test_data: bool = False) -> "PriorsCosts":
        """Those of a sample, or of the pipeline that was learned from it.

        Once a rule is updated on a new cohort, that cohort's shares replace the sample's.
        """
        priors, given = owner.priors, owner.given_priors is not None
        if isinstance(owner, Pipeline) and not given and owner.cohorts:
            priors = (counts := owner.cohorts[0].counts) / counts.sum()
        return cls(priors, given, owner.costs, on_test_data)

    @property
    def fixed(self) -> bool:
        """Whether the priors are other than the shares of the very cases that are judged."""
        return self.given or self.on_test_data

    @property
    def given_priors(self) -> Floats | None:
        """The priors, or None if the user gave none."""
        return self.priors if self.given else None

    @property
    def stated(self) -> list[str]:
        """The figures that the costs and priors call for, the one that matters most first."""
        called_for = {"cost": self.costs is not None, "weighted_rate": self.given}
        return [of for of in called_for if called_for[of]]

    @property
    def leading(self) -> str:
        """The figure that a summary opens with, and by which rules are ranked."""
        return next(iter(self.stated), "rate")

    def criterion(self, by: str | None) -> str:
        """`by`, or the choice of it that gives the `leading` figure."""
        return by or ("cost" if self.stated else "error")

    def losses(self, of: str) -> Floats:
        """The loss of each decision under one of the `RISKS`, with truth in rows."""
        return Decision(self.costs if of == "cost" else None).losses(len(self.priors))

    def by_class(self, of: str) -> bool:
        """Whether the figure is a sum of class means with weights that are known."""
        return of == "auc" or (self.given if of in SCORES else self.fixed and of != "rate")

    def class_weights(self, of: str, shares: Floats) -> Floats:
        """The factor by which a case of each class counts, if the classes have these `shares`."""
        if of == "rate" or (of in SCORES and not self.given):
            return np.ones(len(shares))
        return self.priors / self.priors[shares > 0].sum() / np.where(shares > 0, shares, 1)

    def prior_weights(self, shares: Floats) -> Floats:
        """Each class's prior over its share if the priors were given, and otherwise 1."""
        return self.class_weights("weighted_rate" if self.given else "rate", shares)

    def risk(self, of: str, confusion: Floats) -> tuple[float, float]:
        """The mean and the variance of one case's loss."""
        shares = confusion / confusion.sum()
        losses = self.losses(of) * self.class_weights(of, shares.sum(axis=1))[:, None]
        mean = float((shares * losses).sum())
        return mean, float((shares * (losses - mean) ** 2).sum())

    def best_constant(self, of: str, confusion: Floats) -> tuple[int, float]:
        """The one decision that does best for all these cases, and its figure."""
        shares = confusion.sum(axis=1) / confusion.sum()
        risks = (shares * self.class_weights(of, shares)) @ self.losses(of)
        best = int(np.argmax(risks <= risks.min() * (1 + 1e-12)))
        return best, float(risks[best])
