"""What the results of the two logits take from the rows, and a saved fit keeps in their place."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np

from statdisc.base import limits
from statdisc.base.types import Floats
from statdisc.families.logit import binary_columns, crowding
from statdisc.families.logit.cumulative import cumulative
from statdisc.families.logit.inference import RatioTest, covariances, overall_test, sandwich_at
from statdisc.families.logit.multilogit import LogitRule, Multilogit, likelihood_and_size, maxima
from statdisc.families.logit.multinomial import multinomial
from statdisc.families.logit.ordinal import Ordinal, OrdinalRule, ordinal_rules
from statdisc.families.logit.pooling import pooled_covariance, pooled_test
from statdisc.families.logit.proportional_odds import INFORMATIONS, ScoreTest
from statdisc.families.logit.sandwich import Clustered
from statdisc.families.logit.separation import AT_THE_LIMIT, diagnose
from statdisc.learn.sample import BaseSample, Sample, columns_by_term
from statdisc.learn.sums import side_by_side


class LogitStatistics(NamedTuple):
    """The statistics of a multinomial logit.

    `covariance` is in the coordinates of the basis, and None without a finite maximum. `separation`
    is the warning of it, if there is any. `overall` tests that every slope is 0. `clustered` is
    None without groups or tests. `crowding` explains `swelling`, and `binary_columns` has `steps`.
    If they are pooled over some `imputations`, `clustered` has the degrees of freedom of that.
    """

    llf: float
    llnull: float
    n_parameters: float
    covariance: Annotated[Floats, "coefficients coefficients"] | None
    separation: str | None
    overall: RatioTest
    clustered: Clustered | None
    swelling: float
    steps: Annotated[Floats, "kept"]
    imputations: int = 0


class OrdinalStatistics(NamedTuple):
    """The statistics of a proportional-odds logit.

    `covariance` is that of the thresholds and then the slopes, in the data's units, and None
    without a finite maximum. `overall` tests that every slope is 0. `parallel` has chi-square,
    df and p of the tests of proportional odds: for all `terms` together, and then for each. It
    has them under each kind of information, or is empty. The rest is as in `LogitStatistics`,
    but in the order and the units of `covariance`.
    """

    covariance: Annotated[Floats, "size size"] | None
    overall: RatioTest
    terms: Annotated[list[str], "terms"]
    parallel: dict[str, Annotated[Floats, "terms+1 3"]]
    clustered: Clustered | None
    swelling: float
    steps: Annotated[Floats, "kept"]
    imputations: int = 0


def logit_statistics(method: Multilogit, rule: LogitRule, sample: BaseSample) -> LogitStatistics:
    """The statistics of the rule that `method` learned from `sample`."""
    points, each = [], []
    for likelihood, top in maxima(rule, () if method.ridge else sample.imputations()):
        points.append(top.coefficients)
        each.append(_of_one(method, replace(rule, maximum=top), likelihood.sample))
    if not each:
        return _of_one(method, rule, sample)
    against = rule.against(method.reference_code(sample.classes))
    pooled = _pooled(points, each, np.kron(against, rule.basis.to_design()), sample)
    separation = next(filter(None, (found.separation for found in each)), None)
    return pooled._replace(llf=np.mean([found.llf for found in each]), separation=separation)


def _pooled(points: list[Floats], each: list[Any], contrasts: Floats, sample: BaseSample) -> Any:
    """The first of the imputations' statistics, with what both logits pool."""
    covariance, clustered = pooled_covariance(points, each, contrasts, sample.counts.sum())
    return each[0]._replace(
        covariance=covariance,
        clustered=clustered,
        overall=pooled_test([found.overall for found in each]),
        swelling=np.mean([found.swelling for found in each]),
        imputations=len(each),
    )


def _of_one(method: Multilogit, rule: LogitRule, sample: BaseSample) -> LogitStatistics:
    tasks: Any = partial(_statistics, method, rule), partial(binary_columns.steps, rule.basis.kept)
    found, steps = side_by_side(tasks, sample)
    return LogitStatistics._make([*found, steps, 0])


def _statistics(method: Multilogit, rule: LogitRule, sample: BaseSample) -> tuple[Any, ...]:
    """All `LogitStatistics` but the steps."""
    likelihood, top = multinomial(rule.penalty, sample, rule.basis), rule.maximum
    llf, size, covariance = likelihood_and_size(likelihood, top)
    likelihood.information(top.coefficients)  # so that one pass serves the diagnosis too
    separation = diagnose(likelihood, top) if method.penalty == 0 else None
    found, overall = None, RatioTest(np.nan, 0, np.nan)
    if separation or not top.settled:
        covariance = None
    elif not rule.ridge:
        against = rule.against(method.reference_code(sample.classes))
        found = covariances(
            likelihood, top.coefficients, partial(np.kron, against, rule.basis.to_design())
        )
        covariance = found.reported
    elif sample.n_groups:
        covariance = sandwich_at(likelihood, top.coefficients).covariances()[0]
    if not rule.ridge:
        overall = overall_test(likelihood, top.value, found)
    warning = f"{separation.finding()} {AT_THE_LIMIT}" if separation else None
    clustered = found.clustered if found else None
    swelling = 1.0 if rule.penalty else crowding.swelling(size, likelihood.effective_cases(llf))
    return llf, likelihood.llnull, size, covariance, warning, overall, clustered, swelling


def ordinal_statistics(method: Ordinal, rule: OrdinalRule, sample: Sample) -> OrdinalStatistics:
    """The statistics of the rule that `method` learned from `sample`."""
    points, each = [], []
    for completed in sample.imputations():
        (own,) = ordinal_rules(rule.basis, rule.firth, [completed])
        slopes = own.raw_slopes
        points.append(np.r_[own.thresholds + own.basis.centre @ slopes, slopes])
        each.append(_of_one_ordinal(own, completed))
    if not each:
        return _of_one_ordinal(rule, sample)
    parallel = {
        kind: np.array([*map(pooled_test, zip(*(f.parallel[kind] for f in each), strict=True))])
        for kind in INFORMATIONS
        if all(found.parallel for found in each)
    }
    return _pooled(points, each, np.eye(len(points[0])), sample)._replace(parallel=parallel)


def _of_one_ordinal(rule: OrdinalRule, sample: Sample) -> OrdinalStatistics:
    model, basis = cumulative(rule.firth, sample, rule.basis), rule.basis
    point, cuts = np.r_[rule.thresholds, rule.slopes][None], model.cuts
    found = covariance = clustered = None
    if rule.converged:
        found, units = covariances(model, point, model.to_design), model.to_design()
        covariance = units @ found.reported @ units.T
        if clustered := found.clustered:
            clustered = clustered._replace(covariance=units @ clustered.covariance @ units.T)
    overall = overall_test(model, model.evaluate(point)[0] if rule.firth else rule.llf, found)
    owned = columns_by_term([sample.columns[j] for j in basis.kept])
    parallel, at_maximum = {}, rule.converged and not rule.firth
    small = cuts * basis.size <= limits.COEFFICIENTS and cuts * len(sample.y) <= limits.TABLE_CELLS
    if at_maximum and cuts > 1 and owned and small:
        for kind in INFORMATIONS:
            test = ScoreTest(model, point[0], kind)
            parallel[kind] = np.array([*map(test, [range(len(basis.kept)), *owned.values()])])
    swelling = crowding.swelling(basis.size, model.effective_cases(rule.llf)) if at_maximum else 1.0
    terms, steps = [term.name for term in owned], binary_columns.steps(basis.kept, sample)
    return OrdinalStatistics(covariance, overall, terms, parallel, clustered, swelling, steps)
