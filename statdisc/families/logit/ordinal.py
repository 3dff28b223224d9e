"""The proportional-odds model: logit P(y <= k) = threshold k - x'b."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Annotated, ClassVar, Literal

import numpy as np

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, count, quote
from statdisc.base.types import Floats
from statdisc.families.logit.basis import Basis, independent_basis
from statdisc.families.logit.cumulative import cumulative, gaps, log_probabilities
from statdisc.families.logit.newton import maximise
from statdisc.families.logit.pooling import first_imputation
from statdisc.families.logit.separation import BY_FIRTH
from statdisc.learn.calculation import Apply, Calculation, Expr
from statdisc.learn.decision import softmax
from statdisc.learn.method import Method, NotedRule, Rule
from statdisc.learn.sample import Sample
from statdisc.moments.aliasing import dropped_caution

SEPARATED = "The terms separate some classes."


@dataclass(frozen=True, eq=False)
class OrdinalRule(NotedRule):
    """The `slopes` in the coordinates of `basis`, and the `thresholds` for centred columns."""

    basis: Basis
    slopes: Annotated[Floats, "slopes"]
    thresholds: Annotated[Floats, "classes-1"]
    prior_factors: Annotated[Floats, "classes"]
    llf: float
    converged: bool
    firth: bool  # whether the likelihood had Firth's penalty

    @property
    def raw_slopes(self) -> Floats:
        """The slopes of the kept columns, in the data's units."""
        return self.basis.transform[1:, 1:] @ self.slopes

    @property
    def with_penalty(self) -> str:
        """The words that any penalty adds to a heading."""
        return " with Firth's penalty" * self.firth

    def proba(self, X: Floats) -> Floats:
        eta = (self.raw_slopes @ self.basis.centred(X)[1:]).clip(-1e6, 1e6)
        return softmax(log_probabilities(self.thresholds, eta) + np.log(self.prior_factors))

    def linear_form(self, columns: int) -> tuple[Floats, Floats]:
        slopes = np.zeros((1, columns))
        slopes[0, self.basis.kept] = self.raw_slopes
        return -self.thresholds - self.raw_slopes @ self.basis.centre, slopes

    def written_out(self, work: Calculation, columns: Sequence[Expr]) -> list[Expr]:
        """A class's probability is a product, which loses no digits as a difference would."""
        basis, labels = self.basis, work.classes
        x, left = work.all_centred([columns[j] for j in basis.kept], basis.centre, basis.spread)
        if len(labels) == 2:
            constant = (
                np.diff(np.log(self.prior_factors)) - self.thresholds - self.raw_slopes @ left
            )
            return work.logistic(work.linear("score", constant[0], self.raw_slopes, x))
        score = work.linear("score", -float(self.raw_slopes @ left), self.raw_slopes, x)
        up_to: list[Expr] = []
        above: list[Expr] = []
        for label, threshold in zip(labels, self.thresholds, strict=False):
            for sign, name, found in ((1, "up to", up_to), (-1, "above", above)):
                gap = work.linear(f"gap {name} {label}", -sign * threshold, [sign], [score])
                capped = work.case([(work.compare(gap, ">", 300), 300.0)], gap)
                odds = work.sum([(1, 1.0), (1, Apply("exp", (work.named(capped),)))])
                found.append(work.let(f"{name} {label}", Apply("/", (1.0, odds))))
        factors = self.prior_factors * -np.expm1(-gaps(self.thresholds))
        parts = [up_to[0], *map(_product, above, up_to[1:]), above[-1]]
        return work.shares("mass", [work.sum([each]) for each in zip(factors, parts, strict=True)])


@dataclass(frozen=True)
class Ordinal(Method):
    """Proportional odds, with the classes in their order."""

    penalty: Literal["firth", 0] | None = None

    title: ClassVar[str] = "Proportional-odds logit"
    is_ordinal: ClassVar[bool] = True
    is_linear: ClassVar[bool] = True
    pools: ClassVar[bool] = True

    def __post_init__(self) -> None:
        known = isinstance(self.penalty, str | Real | None) and self.penalty in (None, "firth", 0)
        if not known or self.penalty is False:
            raise StatdiscError(
                f"penalty must be None, 'firth' or 0, not {quote(self.penalty)}. For a ridge, use "
                "multilogit."
            )

    def fit(self, sample: Sample) -> OrdinalRule:
        if len(sample.columns) > limits.COEFFICIENTS:
            raise StatdiscError(
                f"ordinal takes {limits.COEFFICIENTS:,} columns, and the formula has "
                f"{count(len(sample.columns), 'column')}. Use fewer terms or levels."
            )
        first = first_imputation(sample)
        basis = independent_basis(first or sample)
        notes = dropped_caution(sample.columns, basis.kept)

        def each(firth: bool) -> list[OrdinalRule]:
            return list(ordinal_rules(basis, firth, sample.imputations() if first else [sample]))

        rules = each(self.penalty == "firth")
        if self.penalty is None and not all(rule.converged for rule in rules):
            rules, notes = each(True), [*notes, f"{SEPARATED} {BY_FIRTH}"]
        means = {
            name: np.mean([getattr(rule, name) for rule in rules], axis=0)
            for name in ("slopes", "thresholds", "llf")
        }
        return replace(rules[0], **means, converged=all(r.converged for r in rules), notes=notes)

    def likelihood_and_size(self, sample: Sample) -> tuple[float, float]:
        """The log-likelihood and parameters for an AIC. Under separation, it is the supremum."""
        rule = Ordinal(self.penalty or 0).fit(sample)
        return rule.llf, len(rule.slopes) + len(rule.thresholds)

    def title_for(self, rule: Rule) -> str:
        assert isinstance(rule, OrdinalRule)
        return self.title + rule.with_penalty

    def flexibility(self) -> tuple[float, ...]:
        return self.penalty != "firth", self.penalty == 0


def ordinal_rules(basis: Basis, firth: bool, samples: Iterable[Sample]) -> Iterator[OrdinalRule]:
    """The rule of each sample, in one basis. Rubin's rules take the mean of the imputations'."""
    for sample in samples:
        top = maximise(model := cumulative(firth, sample, basis))
        thresholds, slopes = np.split(top.coefficients[0], [model.cuts])
        llf = model.llf(top.coefficients) if firth else top.value
        factors = sample.priors / sample.shares
        yield OrdinalRule(basis, slopes, thresholds, factors, llf, top.settled, firth, notes=[])


def _product(a: Expr, b: Expr) -> Expr:
    return Apply("*", (a, b))
