"""The multinomial logit, by maximum likelihood, with a ridge, or with Firth's penalty."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from statdisc.core import limits
from statdisc.core.aliasing import dropped_caution
from statdisc.core.checks import check_choice, check_number
from statdisc.core.decision import softmax
from statdisc.core.errors import StatdiscError, count, listing, nearest, quote
from statdisc.core.method import Method, Rule
from statdisc.core.parallel import blocks
from statdisc.core.sample import Sample
from statdisc.core.types import Coding, Floats, Labels
from statdisc.methods.logit.basis import independent_basis, principal_basis
from statdisc.methods.logit.likelihood import Firth, Likelihood, Ridge
from statdisc.methods.logit.newton import Maximum, cholesky, maximise
from statdisc.methods.logit.separation import Separation, diagnose


@dataclass(frozen=True, eq=False)
class LogitRule(Rule):
    """A maximised likelihood. What only inference needs is computed when first asked for."""

    objective: Likelihood
    maximum: Maximum

    def proba(self, X: Floats) -> Floats:
        sample, basis = self.objective.sample, self.objective.basis
        slopes = self.maximum.coefficients @ basis.transform.T
        scores = np.zeros((len(sample.classes), len(X)))
        for rows in blocks(len(X), 4096):
            scores[1:, rows] = slopes @ basis.centred(X[rows])
        with np.errstate(divide="ignore"):  # a prior may be 0
            scores += np.log(sample.priors / sample.shares)[:, None]
        return softmax(scores.T)

    @property
    def penalised(self) -> bool:
        """Whether more than the likelihood was maximised."""
        return isinstance(self.objective, Ridge | Firth)

    @cached_property
    def llf(self) -> float:
        """The log-likelihood at the estimates, without any penalty."""
        if self.penalised:
            return float(self.objective.log_likelihood(self.maximum.coefficients)[0])
        return float(self.maximum.value)

    @cached_property
    def n_parameters(self) -> float:
        """The number of coefficients; under a ridge, their effective number."""
        if isinstance(self.objective, Ridge):
            return float(np.vdot(self._inverse_curvature, self._information))
        return self.maximum.coefficients.size

    @cached_property
    def covariance(self) -> Floats:
        """That of the coefficients, in the coordinates of the basis; under a ridge, a sandwich."""
        if isinstance(self.objective, Ridge):
            return self._inverse_curvature @ self._information @ self._inverse_curvature
        return self._inverse_curvature

    @cached_property
    def _inverse_curvature(self) -> Floats:
        root = np.linalg.inv(cholesky(self.objective.curvature(self.maximum.coefficients)))
        return root.T @ root

    @cached_property
    def _information(self) -> Floats:
        return self.objective.information(self.maximum.coefficients)

    @property
    def converged(self) -> bool:
        """Whether a finite maximum was found."""
        return self.maximum.settled and not self.separation

    @cached_property
    def separation(self) -> Separation | None:
        """What makes estimates infinite, if anything does. A penalty keeps them finite."""
        return None if self.penalised else diagnose(self.objective, self.maximum, self.covariance)

    def cautions(self) -> Sequence[str]:
        cautions = dropped_caution(self.objective.sample.names, self.objective.basis.kept)
        if self.separation:
            cautions.append(self.separation.caution())
        elif not self.maximum.settled:
            cautions.append(
                "The estimates did not converge, so standard errors and Wald tests are withheld. "
                "Use fewer terms, or a ridge such as penalty=1."
            )
        return cautions


@dataclass(frozen=True)
class Multilogit(Method):
    """The multinomial logit. `reference` changes how coefficients are shown, never the rule."""

    reference: Hashable | None = None
    penalty: Literal["firth"] | float | None = None

    title: ClassVar[str] = "Multinomial logit"
    coding: ClassVar[Coding] = "regression"

    def __post_init__(self) -> None:
        if not isinstance(self.reference, Hashable):
            raise StatdiscError(f"reference must be one class label, not {quote(self.reference)}.")
        if isinstance(self.penalty, str):
            check_choice("penalty, unless it is a ridge weight,", self.penalty, ["firth", None])
        elif self.penalty is not None:
            check_number("penalty, unless it is 'firth',", self.penalty)

    def fit(self, sample: Sample) -> LogitRule:
        if sample.origin is None:  # a resampled split may lack the class, and shows no table
            self.reference_code(sample.classes)
        objective = self.objective(sample)
        return LogitRule(objective, maximise(objective))

    def objective(self, sample: Sample) -> Likelihood:
        """The function that `fit` maximises."""
        _check_size(sample, ridge=self._ridge > 0)
        if self._ridge:
            return Ridge(sample, principal_basis(sample), self._ridge)
        return (Firth if self.penalty == "firth" else Likelihood)(sample, independent_basis(sample))

    def reference_code(self, classes: Labels) -> int:
        """The code of the class that the others are set against."""
        if self.reference is None:
            return 0
        if self.reference not in classes:
            raise StatdiscError(
                f"reference must be one of the classes {listing(classes)}, "
                f"not {quote(self.reference)}.{nearest(self.reference, classes)}"
            )
        return classes.index(self.reference)

    def flexibility(self) -> tuple[float, ...]:
        return -self._ridge, self.penalty != "firth"

    @property
    def _ridge(self) -> float:
        return 0.0 if self.penalty is None or self.penalty == "firth" else float(self.penalty)


def _check_size(sample: Sample, *, ridge: bool) -> None:
    columns, g = len(sample.columns) + sample.intercept, len(sample.classes)
    coefficients = min(columns, len(sample.y)) * (g - 1)
    if max(coefficients, 0 if ridge else columns) > limits.COEFFICIENTS:
        wide = coefficients <= limits.COEFFICIENTS
        raise StatdiscError(
            f"{count(columns, 'column')} and {g:,} classes need {columns * (g - 1):,} "
            f"coefficients; multilogit takes {limits.COEFFICIENTS:,}. Use fewer terms or levels, "
            f"or {'a ridge such as penalty=1' if wide else 'lda'}."
        )
