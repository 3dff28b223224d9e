"""The multinomial logit, by maximum likelihood, with a ridge, or with Firth's penalty."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal
from weakref import WeakKeyDictionary

import numpy as np

from statdisc.base import limits
from statdisc.base.checks import check_choice, check_number
from statdisc.base.errors import StatdiscError, count, listing, nearest, quote
from statdisc.base.types import Bools, Coding, Floats, Labels
from statdisc.families.logit.basis import Basis, independent_basis, principal_basis
from statdisc.families.logit.likelihood import Firth, Likelihood, Ridge
from statdisc.families.logit.newton import Maximum, inverse, maximise
from statdisc.families.logit.passes import SummedFirth, SummedLikelihood, SummedRidge
from statdisc.families.logit.separation import BY_FIRTH, Separation, diagnose
from statdisc.families.logit.shortcut import NearbyRefits
from statdisc.learn.decision import Scores, softmax
from statdisc.learn.method import LinearScores, Method, NotedRule, Rule, Shortcut
from statdisc.learn.sample import Sample, Split
from statdisc.learn.sums import Summand, Summed
from statdisc.moments.aliasing import dropped_caution
from statdisc.moments.class_sums import class_sums

_LARGE = 1_000_000  # cells
#: The most coefficients of a Firth's fit that was not asked for, and the ridge that serves past it.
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
        if not sample.resampled:  # a resampled split may lack the class, and shows no table
            self.reference_code(sample.classes)
        _check_size(sample, ridge=self.ridge > 0)
        rule, objective = _maximised(sample, "firth" if self.penalty == "firth" else self.ridge)
        if not self.penalty and not sample.resampled:
            _whole_fits[sample] = rule
        if self.penalty is None and (separation := diagnose(objective, rule.maximum)):
            return _finite(sample, separation if not sample.resampled else None)
        return rule

    def shortcut(self, sample: Sample) -> Shortcut | None:
        if not self.penalty:
            with suppress(StatdiscError):
                rule = _whole_fits.get(sample) or replace(self, penalty=0).fit(sample)
                objective = Likelihood(sample, rule.basis)
                if nearby := NearbyRefits.around(objective, rule.maximum):
                    return nearby
                if self.penalty is None and (separation := diagnose(objective, rule.maximum)):
                    assert separation.rows is not None
                    return partial(_still_separated, sample, separation.rows)
        # Splits that are declined share the cores, which a large refit fills by itself.
        return _decline if self.threaded_from <= sample.X.size <= _LARGE else None

    def title_for(self, rule: Rule) -> str:
        penalty = getattr(rule, "penalty", 0)
        if penalty == "firth":
            return f"{self.title} with Firth's penalty"
        return f"{self.title} with a ridge of {penalty:g}" if penalty else self.title

    def first_sums(self) -> Summand:
        return class_sums

    def likelihood_and_size(self, sample: Sample) -> tuple[float, float]:
        """What an AIC is made of. Under separation, the default goes by the likelihood's limit."""
        rule = replace(self, penalty=self.penalty or 0).fit(sample)
        return likelihood_and_size(objective_of(sample, rule.basis, rule.penalty), rule.maximum)[:2]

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


def objective_of(sample: Sample, basis: Basis, penalty: str | float) -> Likelihood:
    """The function that a fit with this penalty maximises."""
    kinds: Any = Firth, Ridge, Likelihood
    if isinstance(sample, Summed):
        kinds = SummedFirth, SummedRidge, SummedLikelihood
    firth, ridge, plain = kinds
    if penalty == "firth":
        return firth(sample, basis)
    return ridge(sample, basis, penalty) if penalty else plain(sample, basis)


def likelihood_and_size(objective: Likelihood, top: Maximum) -> tuple[float, float, Floats | None]:
    """The plain log-likelihood, the effective number of coefficients, and a ridge's sandwich."""
    penalised = isinstance(objective, Ridge | Firth)
    llf = float(objective.log_likelihood(top.coefficients)[0] if penalised else top.value)
    if not isinstance(objective, Ridge):
        return llf, top.coefficients.size, None
    bread = inverse(objective.curvature(top.coefficients))
    information = objective.information(top.coefficients)
    return llf, float(np.vdot(bread, information)), bread @ information @ bread


def _maximised(sample: Sample, penalty: str | float) -> tuple[LogitRule, Likelihood]:
    basis = independent_basis(sample) if penalty in (0, "firth") else principal_basis(sample)
    maximum = maximise(objective := objective_of(sample, basis, penalty))
    factors, notes = sample.priors / sample.shares, dropped_caution(sample.columns, basis.kept)
    return LogitRule(basis, maximum, factors, penalty, notes=notes), objective


def _finite(sample: Sample, named: Separation | None = None) -> LogitRule:
    """The default rule for separated classes, with a warning if the separation is to be `named`."""
    columns = min(len(sample.columns) + sample.intercept, sample.n_rows)
    small = columns * (len(sample.classes) - 1) <= _MOST_FOR_FIRTH
    if not (small and (rule := _maximised(sample, "firth")[0]).maximum.settled):
        rule = _maximised(sample, _RIDGE)[0]
    if named is None:
        return rule
    caution = f"{named.finding()} {_BY_RIDGE if rule.ridge else BY_FIRTH}"
    return replace(rule, notes=[*rule.notes, caution])


def _still_separated(sample: Sample, separated: Bools, split: Split) -> Scores | None:
    """A split that keeps one of the `separated` rows has no maximum either, and need not search."""
    if not separated[split.train].any():
        return None
    train, X = sample.split(split)
    return _finite(train).score(X)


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
