"""The multinomial logit, by maximum likelihood, with a ridge, or with Firth's penalty."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np

from statdisc.base import limits
from statdisc.base.checks import check_choice, check_number
from statdisc.base.errors import StatdiscError, count, listing, nearest, quote
from statdisc.base.types import Coding, Floats, Labels
from statdisc.families.logit.basis import Basis, independent_basis, principal_basis
from statdisc.families.logit.multinomial import Multinomial, Ridge, multinomial
from statdisc.families.logit.newton import Maximum, inverse, maximise
from statdisc.families.logit.pooling import first_imputation, pooled_maximum
from statdisc.families.logit.separation import BY_FIRTH, Separation, diagnose
from statdisc.families.logit.shortcut import NearbyRefits
from statdisc.learn.decision import softmax
from statdisc.learn.method import LinearScores, Method, NotedRule, Rule, Shortcut
from statdisc.learn.sample import BaseSample, Column, Sample, Split
from statdisc.learn.sums import Summand
from statdisc.moments.aliasing import dropped_caution
from statdisc.moments.class_sums import class_sums

#: From so many cells, one refit keeps all cores busy.
_LARGE = 1_000_000
#: Under separation, the default is Firth's fit up to so many coefficients, and then this ridge.
_MOST_FOR_FIRTH, _RIDGE = 500, 1.0
_BY_RIDGE = (
    f"The likelihood has no maximum, and Firth's fit is out of reach at this size, so this is a "
    f"ridge with penalty={_RIDGE:g}. sd.tune can choose its weight, penalty='firth' insists on "
    "Firth's fit, and penalty=0 gives the plain limit."
)


@dataclass(frozen=True, eq=False)
class LogitRule(NotedRule):
    """Where the likelihood is largest, in the coordinates of `basis`.

    `penalty` is the one that was applied: "firth", or the weight of a ridge, which may be 0.
    """

    basis: Basis
    maximum: Maximum
    prior_factors: Annotated[Floats, "classes"]
    penalty: str | float

    @property
    def ridge(self) -> float:
        """The weight of the ridge; 0 without one."""
        return 0.0 if isinstance(self.penalty, str) else self.penalty

    @property
    def with_penalty(self) -> str:
        """The words that any penalty adds to a heading."""
        if self.penalty == "firth":
            return " with Firth's penalty"
        return f" with a ridge of {self.penalty:g}" if self.penalty else ""

    def against(self, reference: int) -> Floats:
        """The matrix that turns log odds against the first class into those against another."""
        indicator = np.eye(len(self.prior_factors))[:, 1:]
        return np.delete(indicator, reference, axis=0) - indicator[reference]

    def proba(self, X: Floats) -> Floats:
        scores = self.basis.log_odds(self.maximum.coefficients, X)
        with np.errstate(divide="ignore"):  # a prior may be 0
            scores += np.log(self.prior_factors)[:, None]
        return softmax(scores.T)

    def linear_scores(self) -> LinearScores:
        """The scores are log odds against the first class."""
        basis, first = self.basis, int(self.basis.intercept)
        slopes = np.pad(self.maximum.coefficients @ basis.transform.T, ((1, 0), (0, 0)))
        constants = slopes[:, :first].sum(axis=1)
        constants += np.log(self.prior_factors / self.prior_factors[0])
        return LinearScores(basis.kept, basis.centre, basis.spread, constants, slopes[:, first:])


@dataclass(frozen=True)
class Multilogit(Method):
    """The multinomial logit. `reference` changes how coefficients are shown, never the rule."""

    reference: Hashable | None = None
    penalty: Literal["firth"] | float | None = None

    title: ClassVar[str] = "Multinomial logit"
    coding: ClassVar[Coding] = "regression"
    has_discriminants: ClassVar[bool] = True
    is_linear: ClassVar[bool] = True
    pools: ClassVar[bool] = True
    threaded_from: ClassVar[float] = 200_000

    def __post_init__(self) -> None:
        if not isinstance(self.reference, Hashable):
            raise StatdiscError(f"reference must be one class label, not {quote(self.reference)}.")
        if isinstance(self.penalty, str):
            check_choice("penalty, unless it is a ridge weight,", self.penalty, ["firth", None])
        elif self.penalty is not None:
            check_number("penalty, unless it is 'firth',", self.penalty)

    def fit(self, sample: BaseSample) -> LogitRule:
        if not sample.resampled:  # a resampled split may lack the class, and shows no table
            self.reference_code(sample.classes)
        _check_size(sample, ridge=self.ridge > 0)
        if self.ridge or (first := first_imputation(sample)) is None:
            return self._once(sample)
        rule, tops = self._once(first), []
        for likelihood, top in maxima(rule, sample.imputations()):
            if self.penalty is None and not rule.penalty and (found := diagnose(likelihood, top)):
                rule = self._penalised(first, found)
                tops = [top for _, top in maxima(rule, sample.imputations())]
                break
            tops.append(top)
        return replace(rule, maximum=pooled_maximum(tops))

    def _once(self, sample: BaseSample) -> LogitRule:
        """The rule of a sample as it is."""
        rule, likelihood = self._fitted(sample, "firth" if self.penalty == "firth" else self.ridge)
        if self.penalty is None and (separation := diagnose(likelihood, rule.maximum)):
            return self._penalised(sample, separation)
        return rule

    def starting_from(self, rule: Rule, columns: Sequence[Column]) -> Method:
        if not isinstance(rule, LogitRule):
            return self
        positions = [columns[j].position for j in rule.basis.kept]
        return _WarmStarted(self.reference, self.penalty, rule=rule, positions=positions)

    def shortcut(self, sample: Sample) -> Shortcut | None:
        if not self.penalty:
            with suppress(StatdiscError):
                rule = replace(self, penalty=0).fit(sample)
                if nearby := NearbyRefits.around(sample, rule.basis, rule.maximum):
                    return nearby
        # A shortcut that declines every split still has the refits run on threads.
        return _decline if self.threaded_from <= sample.X.size <= _LARGE else None

    def title_for(self, rule: Rule) -> str:
        assert isinstance(rule, LogitRule)
        title = "Logistic regression" if len(rule.prior_factors) == 2 else self.title
        return title + rule.with_penalty

    def first_sums(self) -> Summand:
        return class_sums

    def likelihood_and_size(self, sample: Sample) -> tuple[float, float]:
        """The log-likelihood and parameters for an AIC. Under separation, it is the supremum."""
        rule = replace(self, penalty=self.penalty or 0).fit(sample)
        return likelihood_and_size(multinomial(rule.penalty, sample, rule.basis), rule.maximum)[:2]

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
        return -self.ridge, self.penalty != "firth", self.penalty == 0

    @property
    def ridge(self) -> float:
        """The weight of the ridge; 0 without one."""
        return 0.0 if self.penalty is None or self.penalty == "firth" else float(self.penalty)

    def _fitted(self, sample: BaseSample, penalty: str | float) -> tuple[LogitRule, Multinomial]:
        basis = independent_basis(sample) if penalty in (0, "firth") else principal_basis(sample)
        likelihood = multinomial(penalty, sample, basis, self._start(sample, basis))
        factors, notes = sample.priors / sample.shares, dropped_caution(sample.columns, basis.kept)
        return LogitRule(basis, maximise(likelihood), factors, penalty, notes=notes), likelihood

    def _penalised(self, sample: BaseSample, separation: Separation) -> LogitRule:
        """The default rule for separated classes."""
        columns = min(len(sample.columns) + sample.intercept, sample.n_rows)
        small = columns * (len(sample.classes) - 1) <= _MOST_FOR_FIRTH
        if not (small and (rule := self._fitted(sample, "firth")[0]).maximum.settled):
            rule = self._fitted(sample, _RIDGE)[0]
        if sample.resampled:
            return rule
        caution = f"{separation.finding()} {_BY_RIDGE if rule.ridge else BY_FIRTH}"
        return replace(rule, notes=[*rule.notes, caution])

    def _start(self, sample: BaseSample, basis: Basis) -> Floats | None:
        """Coefficients near the maximum, if any are known."""
        return None


@dataclass(frozen=True, kw_only=True)
class _WarmStarted(Multilogit):
    """Starts from a `rule` of nearly the same rows, which kept the columns at `positions`."""

    rule: LogitRule
    positions: list[int]

    def _start(self, sample: BaseSample, basis: Basis) -> Floats | None:
        old, coefficients = self.rule.basis, self.rule.maximum.coefficients
        same = self.positions == [sample.columns[j].position for j in basis.kept]
        if not same or coefficients.shape != (len(sample.classes) - 1, basis.size):
            return None
        slopes, first = coefficients @ old.transform.T, basis.intercept
        slopes[:, :first] += slopes[:, first:] @ (basis.centre - old.centre)[:, None]
        return np.linalg.lstsq(basis.transform, slopes.T, rcond=None)[0].T


def maxima(rule: LogitRule, imputations: Iterable[Sample]) -> Iterator[tuple[Multinomial, Maximum]]:
    """The likelihood of each imputation and its maximum, with the rule's basis and penalty."""
    for sample in imputations:
        likelihood = multinomial(rule.penalty, sample, rule.basis, rule.maximum.coefficients)
        yield likelihood, maximise(likelihood)


def likelihood_and_size(model: Multinomial, top: Maximum) -> tuple[float, float, Floats | None]:
    """The plain log-likelihood, the effective number of coefficients, and a ridge's sandwich."""
    llf = model.llf(top.coefficients) if model.penalty else top.value
    if not isinstance(model, Ridge):
        return llf, top.coefficients.size, None
    bread = inverse(model.curvature(top.coefficients))
    information = model.information(top.coefficients)
    return llf, float(np.vdot(bread, information)), bread @ information @ bread


def _decline(split: Split) -> None:
    return None


def _check_size(sample: BaseSample, *, ridge: bool) -> None:
    columns, g = len(sample.columns) + sample.intercept, len(sample.classes)
    coefficients = min(columns, sample.n_rows) * (g - 1)
    if max(coefficients, 0 if ridge else columns) > limits.COEFFICIENTS:
        wide = coefficients <= limits.COEFFICIENTS
        raise StatdiscError(
            f"{count(columns, 'column')} and {g:,} classes need {columns * (g - 1):,} "
            f"coefficients; multilogit takes {limits.COEFFICIENTS:,}. Use fewer terms or levels, "
            f"or {'a ridge such as penalty=1' if wide else 'lda'}."
        )
