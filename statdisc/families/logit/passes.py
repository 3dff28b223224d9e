"""The likelihood of rows that stay in their source, with one pass for each point."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from statdisc.base.types import Floats
from statdisc.families.logit.basis import Basis
from statdisc.families.logit.multinomial import Firth, Likelihood, Ridge
from statdisc.learn.sample import Sample
from statdisc.learn.sums import Summed


@dataclass(frozen=True, eq=False)
class SummedLikelihood(Likelihood):
    """A pass costs more than a Hessian does, so each gives the information too.

    A refit starts so near its maximum that its first Hessian serves to the end.
    """

    sample: Summed  # type: ignore[assignment]

    @property
    def curvature_is_free(self) -> bool:
        return self._hinted is None or not self._points

    def log_likelihood(self, coefficients: Floats) -> tuple[float, Floats]:
        return self._at(coefficients, self.curvature_is_free)[:2]

    def information(self, coefficients: Floats) -> Floats:
        return self._at(coefficients, True)[2]

    def least_information(self, coefficients: Floats) -> Floats:
        return self._at(coefficients, False)[2]

    def starts(self, size: int) -> list[Floats]:
        if self._hinted is not None and size == self.basis.size:
            return [self._hinted]
        if not self.basis.intercept or size <= 1:
            return [self.null()]
        return [self.discriminant(size), self.null()]

    def _class_sums(self) -> Floats:
        sums, kept = self.sample.own_sums, self.basis.kept
        shifted = (sums.anchors[:, kept] - self.basis.centre) * sums.counts[:, None]
        return np.column_stack([sums.counts, sums.sums[:, kept] + shifted])

    def _at(self, coefficients: Floats, informed: bool) -> Any:
        """The value, the score and the information, which unless `informed` may be a bound."""
        key = coefficients.tobytes()
        if (key, True) not in self._points and (key, informed) not in self._points:
            self._points.clear()
            summand = partial(
                _derivatives, self.basis, coefficients, 0 if informed else self.stride
            )
            self._points[key, informed] = self.sample.total(summand)
        return next(iter(self._points.values()))

    @cached_property
    def _points(self) -> dict[tuple[bytes, bool], Any]:
        """The last point, with what its pass gave."""
        return {}

    @cached_property
    def _hinted(self) -> Floats | None:
        """The coefficients of the sample's hint in this basis, if it has the same shape."""
        if self.sample.hint is None:
            return None
        rule, positions = self.sample.hint
        if not hasattr(rule, "maximum") or rule.maximum.coefficients.shape != self.shape:
            return None
        old, new = rule.basis, self.basis
        if not np.array_equal(positions[old.kept], self.sample.positions[new.kept]):
            return None
        slopes = rule.maximum.coefficients @ old.transform.T
        slopes[:, : new.intercept] += (
            slopes[:, new.intercept :] @ (new.centre - old.centre)[:, None]
        )
        return np.linalg.lstsq(new.transform, slopes.T, rcond=None)[0].T


@dataclass(frozen=True, eq=False)
class SummedRidge(SummedLikelihood, Ridge):
    """`Ridge` on a source."""


@dataclass(frozen=True, eq=False)
class SummedFirth(SummedLikelihood, Firth):
    """`Firth` on a source, whose penalty takes a second pass for each point."""

    @property
    def curvature_is_free(self) -> bool:
        return True

    def length(self, move: Floats) -> float:
        return Likelihood.length(self, move)

    def adjustment(self, coefficients: Floats, covariance: Floats) -> Floats:
        return self.sample.total(partial(_adjustment, self.basis, coefficients, covariance))


def _derivatives(basis: Basis, coefficients: Floats, stride: int, batch: Sample) -> Any:
    own = Likelihood(batch, basis)
    information = partial(own.information_of_every, stride) if stride else own.information
    return *own.log_likelihood(coefficients), information(coefficients)


def _adjustment(basis: Basis, coefficients: Floats, covariance: Floats, batch: Sample) -> Floats:
    return Firth(batch, basis).adjustment(coefficients, covariance)
