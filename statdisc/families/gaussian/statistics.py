"""The further fits on which the tests of a normal rule rest."""

from __future__ import annotations

from typing import Annotated, Any, NamedTuple

import numpy as np

from statdisc.core.errors import StatdiscError
from statdisc.core.method import Method
from statdisc.core.sample import Sample
from statdisc.core.types import Floats
from statdisc.families.gaussian.covariance import Shrunk
from statdisc.families.gaussian.linear import LDA, LinearRule
from statdisc.families.gaussian.quadratic import QDA, QuadraticRule
from statdisc.families.gaussian.rule import GaussianRule


class Pooled(NamedTuple):
    """What the tests take from a linear rule."""

    centroids: Annotated[Floats, "classes roots"]
    eigenvalues: Annotated[Floats, "roots"]
    variances: Annotated[Floats, "rank"]
    log_det: float

    @classmethod
    def of(cls, rule: LinearRule) -> Pooled:
        S = rule.covariance
        return cls(rule.centroids, rule.eigenvalues, S.variances(), S.log_det)


class NormalStatistics(NamedTuple):
    """The pooled covariance, as shrunk as the rule's and unshrunk, and each class's own.

    Text stands for a covariance that is singular, and says why.
    """

    pooled: Pooled
    unshrunk: Pooled | str
    log_dets: Annotated[Floats, "classes"] | str


def normal_statistics(method: Method, rule: GaussianRule, sample: Sample) -> NormalStatistics:
    """The statistics of the rule that `method` learned from `sample`."""
    used, shrinkage = used_columns(rule, sample), method.settings().get("shrinkage")
    pooled = rule if isinstance(rule, LinearRule) else LDA(shrinkage).fit(used)
    plain = unshrunk_rule(LDA(), used) if isinstance(pooled.covariance, Shrunk) else pooled
    own = separate_rule(method, rule, used)
    return NormalStatistics(
        Pooled.of(pooled),
        plain if isinstance(plain, str) else Pooled.of(plain),
        own if isinstance(own, str) else np.array([S.log_det for S in own.covariances]),
    )


def used_columns(rule: GaussianRule, sample: Sample) -> Sample:
    """The sample without the columns that the rule left out."""
    return sample if len(rule.kept) == len(sample.columns) else sample.keep_columns(rule.kept)


def separate_rule(method: Method, rule: Any, used: Sample) -> QuadraticRule | str:
    """The rule with an unshrunk covariance for each class, or why there is none."""
    return rule if isinstance(method, QDA) else unshrunk_rule(QDA(), used)


def unshrunk_rule(method: LDA | QDA, used: Sample) -> Any:
    """The method's rule, or why there is none."""
    try:
        return method.fit(used)
    except StatdiscError as error:
        return str(error.args[0])  # the cure of a `Singular` is meant for a fit, not for a test
