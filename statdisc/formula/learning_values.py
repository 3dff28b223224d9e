"""What a formula's function may ask about its variable, in memory or in a source."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from statdisc.base.types import Floats


class LearningValues(ABC):
    """What a function may ask about its variable. Missing values are skipped.

    For a matrix, a summary has an entry for each column.
    """

    @property
    @abstractmethod
    def n(self) -> Any:
        """The number of cases that have a value."""

    @property
    @abstractmethod
    def mean(self) -> Any:
        """The mean."""

    @property
    @abstractmethod
    def rounding_of_mean(self) -> float:
        """The mean deviation from `mean`, which is not quite 0 if the values lie far from 0."""

    @property
    @abstractmethod
    def range(self) -> tuple[Any, Any]:
        """The least and the greatest value."""

    @abstractmethod
    def squares(self, about: Any) -> Any:
        """The sum of squared deviations from a number."""

    @abstractmethod
    def quantiles(self, probs: Any, low: float = -np.inf, high: float = np.inf) -> Floats:
        """R's default quantiles of the values between two bounds."""

    @abstractmethod
    def total(self, function: Callable[[Floats, Floats], Floats]) -> Floats:
        """The total of a function of some values and of the number of cases that have each."""

    @abstractmethod
    def lacks_degree(self, degree: int, residual: float) -> bool:
        """Whether too few values are distinct for a polynomial of this degree.

        `residual` is the sum of squares of the latest orthogonal polynomial, before its scaling.
        """

    def variance(self, ddof: int = 1) -> Any:
        """The variance, with the divisor n - `ddof`."""
        return self.squares(self.mean) / np.maximum(self.n - ddof, 1)


@dataclass(frozen=True, eq=False)
class ValuesInMemory(LearningValues):
    x: Floats

    @cached_property
    def n(self) -> Any:
        return np.sum(~np.isnan(self.x), axis=0)

    @cached_property
    def mean(self) -> Any:
        return np.nansum(self.x, axis=0) / self.n

    @property
    def rounding_of_mean(self) -> float:
        return float((self.x - self.mean).mean())

    @property
    def range(self) -> tuple[Any, Any]:
        return self.x.min(), self.x.max()

    def squares(self, about: Any) -> Any:
        return np.nansum((self.x - about) ** 2, axis=0)

    def quantiles(self, probs: Any, low: float = -np.inf, high: float = np.inf) -> Floats:
        return np.quantile(self.x[(low <= self.x) & (self.x <= high)], probs)

    def total(self, function: Callable[[Floats, Floats], Floats]) -> Floats:
        return function(self.x, np.ones(len(self.x)))

    def lacks_degree(self, degree: int, residual: float) -> bool:
        return self._distinct <= degree

    @cached_property
    def _distinct(self) -> int:
        return len(np.unique(self.x))
