"""The multinomial logit, by maximum likelihood, with a ridge, or with Firth's penalty."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal
from weakref import WeakKeyDictionary

import numpy as np

from statdisc.core import limits
from statdisc.core.aliasing import dropped_caution
from statdisc.core.checks import check_choice, check_number
from statdisc.core.class_sums import class_sums
from statdisc.core.decision import softmax
from statdisc.core.errors import StatdiscError, count, listing, nearest, quote
from statdisc.core.method import LinearScores, Method, NotedRule, Shortcut
from statdisc.core.sample import Sample, Split
from statdisc.core.sums import Summand, Summed
from statdisc.core.types import Coding, Floats, Labels
from statdisc.families.logit.basis import Basis, independent_basis, principal_basis
from statdisc.families.logit.likelihood import Firth, Likelihood, Ridge
from statdisc.families.logit.newton import Maximum, maximise
from statdisc.families.logit.passes import SummedFirth, SummedLikelihood, SummedRidge
from statdisc.families.logit.shortcut import NearbyRefits

_LARGE = 1_000_000  # cells


@dataclass(frozen=True, eq=False)
class LogitRule(NotedRule):
    """Where the likelihood is largest, in the coordinates of `basis`."""

    basis: Basis
    maximum: Maximum
    prior_factors: Annotated[Floats, "classes"]

    def proba(self, X: Floats) -> Floats:
        scores = self.basis.log_odds(self.maximum.coefficients, X)
        with np.errstate(divide="ignore"):  # a prior may be 0
            scores += np.log(self.prior_factors)[:, None]
        return softmax(scores.T)

    def only_reads(self) -> bool:
        return True

    def linear_scores(self) -> LinearScores:
        """The scores are log odds against the first class."""
        basis, first = self.basis, int(self.basis.intercept)
        slopes = np.pad(self.maximum.coefficients @ basis.transform.T, ((1, 0), (0, 0)))
        constants = slopes[:, :first].sum(axis=1)
        constants += np.log(self.prior_factors / self.prior_factors[0])
        return LinearScores(basis.kept, basis.centre, basis.spread, constants, slopes[:, first:])


#: The unpenalised rule of each whole sample that is still in use, from which its refits start.
_whole_fits: WeakKeyDictionary[Sample, LogitRule] = WeakKeyDictionary()


@dataclass(frozen=True)
class Multilogit(Method):
    """The multinomial logit. `reference` changes how coefficients are shown, never the rule."""

    reference: Hashable | None = None
    penalty: Literal["firth"] | float | None = None

    title: ClassVar[str] = "Multinomial logit"
    coding: ClassVar[Coding] = "regression"
    has_discriminants: ClassVar[bool] = True
    threaded_from: ClassVar[float] = 200_000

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
        _check_size(sample, ridge=self.ridge > 0)
        basis = principal_basis(sample) if self.ridge else independent_basis(sample)
        maximum, factors = maximise(self.objective(sample, basis)), sample.priors / sample.shares
        rule = LogitRule(basis, maximum, factors, notes=dropped_caution(sample.columns, basis.kept))
        if not self.penalty and sample.origin is None:
            _whole_fits[sample] = rule
        return rule

    def shortcut(self, sample: Sample) -> Shortcut | None:
        if not self.penalty:
            with suppress(StatdiscError):
                rule = _whole_fits.get(sample) or self.fit(sample)
                if nearby := NearbyRefits.around(Likelihood(sample, rule.basis), rule.maximum):
                    return nearby
        # Splits that are declined share the cores, which a large refit fills by itself.
        return _decline if self.threaded_from <= sample.X.size <= _LARGE else None

    def first_sums(self) -> Summand:
        return class_sums

    def objective(self, sample: Sample, basis: Basis) -> Likelihood:
        """The function that `fit` maximises."""
        if isinstance(sample, Summed):
            if self.ridge:
                return SummedRidge(sample, basis, self.ridge)
            return (SummedFirth if self.penalty == "firth" else SummedLikelihood)(sample, basis)
        if self.ridge:
            return Ridge(sample, basis, self.ridge)
        return (Firth if self.penalty == "firth" else Likelihood)(sample, basis)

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
        return -self.ridge, self.penalty != "firth"

    @property
    def ridge(self) -> float:
        """The weight of the ridge; 0 without one."""
        return 0.0 if self.penalty is None or self.penalty == "firth" else float(self.penalty)


def _decline(split: Split) -> None:
    return None


def _check_size(sample: Sample, *, ridge: bool) -> None:
    columns, g = len(sample.columns) + sample.intercept, len(sample.classes)
    coefficients = min(columns, sample.n_rows) * (g - 1)
    if max(coefficients, 0 if ridge else columns) > limits.COEFFICIENTS:
        wide = coefficients <= limits.COEFFICIENTS
        raise StatdiscError(
            f"{count(columns, 'column')} and {g:,} classes need {columns * (g - 1):,} "
            f"coefficients; multilogit takes {limits.COEFFICIENTS:,}. Use fewer terms or levels, "
            f"or {'a ridge such as penalty=1' if wide else 'lda'}."
        )
