"""The figures behind diagnostics and prediction sets, which hold no case and so can be saved."""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np

from statdisc.assess.intervals import Bounds, agresti_coull, critical_value, wilson
from statdisc.base.types import Floats


class Proportion(NamedTuple):
    """A proportion with its effective sample `size`, and degrees of `freedom` for Student's t."""

    rate: float
    size: float
    freedom: float
    resampled: bool

    def bounds(self, alpha: float) -> Bounds:
        """Wilson's interval; under resampling Agresti and Coull's, which is a little wider."""
        if not self.size > 0:
            return np.nan, np.nan
        interval = agresti_coull if self.resampled else wilson
        return interval(self.rate, self.size, critical_value(alpha, self.freedom))

    def allowing(self, shift: float) -> "Proportion":
        """The proportion, with the square of a possible bias `shift` added to its variance."""
        if not shift or not self.size:
            return self
        variance = self.rate * (1 - self.rate) or 0.25
        return self._replace(size=float(1 / (1 / self.size + shift**2 / variance)))


class Coefficient(NamedTuple):
    """An estimate with its standard error."""

    value: float
    se: float
    freedom: float

    def bounds(self, alpha: float) -> Bounds:
        """Wald's interval."""
        half = critical_value(alpha, self.freedom) * self.se
        return self.value - half, self.value + half


class Accuracy(NamedTuple):
    """How well one class is told from the rest, at its `prevalence` among the cases judged."""

    prevalence: float
    sensitivity: Proportion
    specificity: Proportion
    ppv: Proportion
    npv: Proportion
    auc: Annotated[Floats, "3"]  # with its 95% bounds
    brier: Proportion
    intercept: Coefficient
    slope: Coefficient
    observed: Proportion  # the prevalence, as precise as its ratio to the `expected` one
    expected: float  # the mean probability
    roc: Annotated[Floats, "3 points"]  # thresholds, sensitivities and specificities
    notes: list[str]


class SetBounds(NamedTuple):
    """For each class, the probability above which it enters a prediction set.

    Of the rows that have just that probability, the share `ties` gets the class too.
    """

    least: Annotated[Floats, "classes"]
    ties: Annotated[Floats, "classes"]
    too_few: list[int]  # the classes whose cases cannot support the level


@dataclass(eq=False)
class Findings:
    """Filled as the user asks, and kept in a saved fit. The keys are JSON's, and so are text."""

    accuracy: dict[str, Accuracy] = field(default_factory=dict)  # by the code of the class
    undecided: dict[str, Annotated[Floats, "6"]] = field(default_factory=dict)  # by threshold
    sets: dict[str, SetBounds] = field(default_factory=dict)  # by level
    sets_by_class: dict[str, SetBounds] = field(default_factory=dict)
    #: The figures of all classes together, each with its 95% bounds, by their names in the table.
    overall: dict[str, Annotated[Floats, "3"]] = field(default_factory=dict)
    #: After a selection, the leading figure of the rule on all terms, with its 95% bounds.
    all_terms: Annotated[Floats, "3"] | None = None
    #: The error of the rule without some columns, by the list of their positions.
    without: dict[str, float] = field(default_factory=dict)
