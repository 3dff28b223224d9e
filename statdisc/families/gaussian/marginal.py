"""Normal rules for incomplete rows. Without some columns, a normal density is still normal."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from statdisc.base.errors import StatdiscError
from statdisc.base.types import Bools, Floats, Ints
from statdisc.families.gaussian.linear import LinearRule, canonical_rule
from statdisc.families.gaussian.quadratic import QuadraticRule
from statdisc.families.gaussian.rule import GaussianRule
from statdisc.learn.copies import distinct_rows
from statdisc.learn.method import Method, Rule
from statdisc.learn.sample import Sample
from statdisc.pipeline.pipeline import Pipeline
from statdisc.pipeline.wrappers import quiet


def marginal(rule: GaussianRule, counts: Floats, present: Bools) -> GaussianRule:
    """The rule on those columns of X that are `present`, of which it must use one or more."""
    if (own := present[rule.kept]).all():
        return rule
    kept, means = rule.kept[own], rule.means[:, own]
    if isinstance(rule, LinearRule):
        return canonical_rule(counts, rule.priors, kept, means, rule.covariance.on(own), rule.q, [])
    assert isinstance(rule, QuadraticRule)
    return replace(rule, kept=kept, means=means, covariances=[S.on(own) for S in rule.covariances])


def patterns(X: Floats) -> Iterator[tuple[Bools, Ints]]:
    """Each set of columns that some rows have, with those rows."""
    if len(X):
        packed = np.packbits(present := ~np.isnan(X), axis=1)
        first, pattern = distinct_rows(packed * 1.0, np.zeros(len(X), np.intp))
        rows = np.split(np.argsort(pattern, kind="stable"), np.cumsum(np.bincount(pattern))[:-1])
        yield from zip(present[first], rows, strict=True)


@dataclass(frozen=True, eq=False)
class MarginalRule(Rule):
    """A normal `rule`, with its classes' `counts`, that judges a row on the columns it has."""

    rule: GaussianRule
    counts: Floats

    def proba(self, X: Floats) -> Floats:
        proba = np.empty((len(X), len(self.counts)))
        for present, rows in patterns(X):
            proba[rows] = marginal(self.rule, self.counts, present).proba(X[rows])
        return proba


@dataclass(frozen=True)
class WithoutColumns(Method):
    """Learns as `method` does, from all columns, and answers without those at some `positions`."""

    method: Method
    positions: tuple[int, ...]
    #: By split, the method with the amounts that it chose there, which serve any `positions`.
    chosen: dict[int, Method] = field(default_factory=dict, compare=False)

    def fit(self, sample: Sample) -> Rule:
        split = hash((*sample.rows.tolist(), *sample.w.tolist()))
        pipeline = Pipeline.learn(self.chosen.get(split) or quiet(self.method), sample)
        if self.method is self.method.base:
            self.chosen[split] = pipeline.method
        if not isinstance(rule := pipeline.rule, GaussianRule):
            return pipeline
        present = ~np.isin([column.position for column in pipeline.columns], self.positions)
        if not present[rule.kept].any():
            raise StatdiscError("The rule uses none of the columns that are left.")
        return replace(pipeline, rule=marginal(rule, sample.counts, present))
