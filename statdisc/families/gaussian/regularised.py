"""Regularised discriminant analysis."""

from dataclasses import dataclass
from typing import Any, Literal

from statdisc.base.checks import check_choice, check_number
from statdisc.families.gaussian.choice import fit_chosen
from statdisc.families.gaussian.covariance import (
    Dense,
    Shrinkage,
    Shrunk,
    check_shrinkage,
    class_correlations,
    scatter_to_shrink,
    summand_for,
)
from statdisc.families.gaussian.quadratic import QuadraticRule, by_sums, plain_fit
from statdisc.learn.method import Method, Shortcut
from statdisc.learn.sample import Sample
from statdisc.learn.sums import Summand
from statdisc.moments.aliasing import dropped_caution
from statdisc.pipeline.pipeline import Pipeline


@dataclass(frozen=True)
class RDA(Method):
    """Class covariances drawn toward the pooled one, and then toward their diagonals."""

    pooling: float | Literal["auto"] = "auto"
    shrinkage: Shrinkage = "auto"
    floor: float | None = None

    title = "Regularised discriminant analysis"
    has_discriminants = True

    def __post_init__(self) -> None:
        if isinstance(self.pooling, str):
            check_choice("pooling, unless a number from 0 to 1,", self.pooling, ["auto"])
        else:
            check_number("pooling", self.pooling, 0, 1)
        check_shrinkage(self.shrinkage, self.floor)

    def fit(self, sample: Sample) -> QuadraticRule | Pipeline[Any]:
        if self.pooling == "auto" or self.shrinkage == "auto":
            return fit_chosen(self, sample)
        if not self.shrinkage:
            return plain_fit(sample, self.pooling)
        kept, scatter = scatter_to_shrink(sample)
        covariances = list[Dense | Shrunk]()
        for R in class_correlations(sample, kept, scatter, self.pooling):
            covariances += Shrunk.each(R, [self.shrinkage], self.floor)
        covariances *= len(sample.classes) if self.pooling == 1 else 1
        notes = dropped_caution(sample.columns, kept)
        return QuadraticRule(kept, sample.priors, scatter.means, covariances, notes=notes)

    def first_sums(self) -> Summand:
        return summand_for(self.shrinkage)

    def shortcut(self, sample: Sample) -> Shortcut | None:
        return None if self.shrinkage or self.pooling == "auto" else by_sums(sample, self.pooling)

    def flexibility(self) -> tuple[float, ...]:
        amounts = self.pooling, self.shrinkage
        return tuple(-0.5 if isinstance(amount, str) else -(amount or 0) for amount in amounts)
