"""What Newton's method and the tests need of a model, be it multinomial or ordinal."""

import math
from abc import ABC, abstractmethod

import numpy as np

from statdisc.base.types import Floats
from statdisc.families.logit import crowding
from statdisc.families.logit.basis import Basis
from statdisc.families.logit.sandwich import CaseScores
from statdisc.learn.sample import BaseSample


class Likelihood(ABC):
    """The log-likelihood of a sample, with any penalty, as a function to maximise.

    Its argument is a matrix of coefficients, whose last columns are slopes in the coordinates of
    the `basis`. Matrices over all coefficients follow ``ravel()``.
    """

    sample: BaseSample
    basis: Basis
    shape: tuple[int, int]  # of the coefficients
    #: "firth", or the weight of a ridge, which may be 0.
    penalty: str | float = 0
    #: A gain per case below which slow progress ends the search.
    plateau: float = 1e-17
    #: If the search ends at a Newton step that is longer than this, there is no finite maximum.
    longest_last_step: float = math.inf
    #: Whether `evaluate` finds the `curvature` too, so that every step may as well use it.
    curvature_is_free = False

    @abstractmethod
    def evaluate(self, coefficients: Floats, /) -> tuple[float, Floats]:
        """The value and the gradient."""

    @abstractmethod
    def llf(self, coefficients: Floats, /) -> float:
        """The value without the penalty."""

    @abstractmethod
    def curvature(self, coefficients: Floats, /) -> Floats:
        """The negative Hessian; under Firth's penalty, just the expected information."""

    @abstractmethod
    def length(self, move: Floats) -> float:
        """How far a move of the coefficients changes the log odds."""

    @abstractmethod
    def starts(self, free: int) -> list[Floats]:
        """Starting points that are 0 but for their first `free` columns, the boldest first."""

    @abstractmethod
    def case_scores(self, coefficients: Floats, /) -> CaseScores:
        """The scores of single cases, for the sandwich."""

    @abstractmethod
    def to_design(self) -> Floats:
        """The matrix that takes all coefficients to the data's units."""

    def inverse_covariance(self, coefficients: Floats, /) -> Floats:
        """The matrix whose inverse is the bread of the sandwich."""
        return self.curvature(coefficients)

    def effective_cases(self, llf: float) -> float:
        """As the module `crowding` counts them for this model."""
        return crowding.effective_cases(llf)

    @property
    def cases(self) -> float:
        """The sum of the weights."""
        return float(self.sample.counts.sum())

    @property
    def llnull(self) -> float:
        """The sample's `null_log_likelihood`."""
        return null_log_likelihood(self.sample.counts, intercept=self.sample.intercept)


def null_log_likelihood(counts: Floats, *, intercept: bool) -> float:
    """The log-likelihood at the class shares; without an `intercept`, at equal shares."""
    if not intercept:
        return -float(counts.sum()) * math.log(len(counts))
    return float(counts @ np.log(counts / counts.sum()))
