"""Inference for the proportional-odds model, and the test of its assumption."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from statdisc.core import limits
from statdisc.core.sample import Sample, Term
from statdisc.core.types import Floats, Ints
from statdisc.families.logit.basis import independent_basis
from statdisc.families.logit.cumulative import (
    Cumulative,
    Ordinal,
    OrdinalRule,
    gap_curvatures,
    log_probabilities,
)
from statdisc.families.logit.inference import RatioTest
from statdisc.families.logit.newton import cholesky
from statdisc.families.logit.sandwich import hotelling_tail, rao_scott_tail

INFORMATIONS = ("expected", "observed")


class OrdinalStatistics(NamedTuple):
    """What inference takes from the rows.

    `covariance` is that of the thresholds and then the slopes, in the data's units, and None
    without a finite maximum. `overall` tests that every slope is 0. `parallel` has chi-square,
    df and p of the tests of proportional odds: for all `terms` together, and then for each. It
    has them under each kind of information, or is empty.
    """

    covariance: Annotated[Floats, "size size"] | None
    overall: RatioTest
    terms: Annotated[list[str], "terms"]
    parallel: dict[str, Annotated[Floats, "terms+1 3"]]


def ordinal_statistics(method: Ordinal, rule: OrdinalRule, sample: Sample) -> OrdinalStatistics:
    """The statistics of the rule that `method` learned from `sample`."""
    model, basis = Cumulative(sample, rule.basis), rule.basis
    point, cuts = np.r_[rule.thresholds, rule.slopes], model.cuts
    llnull = float(sample.counts @ np.log(sample.shares))
    overall = _ratio_test(model, point, rule.llf - llnull, len(rule.slopes), rule.converged)
    owned: dict[str, list[int]] = {}
    for place, j in enumerate(basis.kept):
        owned.setdefault(sample.columns[j].term.name, []).append(place)
    if not rule.converged:
        return OrdinalStatistics(None, overall, list(owned), {})
    to_design = np.eye(len(point))
    to_design[cuts:, cuts:] = basis.transform[1:, 1:]
    to_design[:cuts, cuts:] = basis.centre @ basis.transform[1:, 1:]
    covariance = to_design @ _covariances(model, point)[1] @ to_design.T
    parallel = {}
    if cuts > 1 and owned and cuts * basis.size <= limits.COEFFICIENTS:
        axes = np.linalg.inv(basis.transform[1:, 1:]) / basis.spread
        for kind in INFORMATIONS:
            test = _ScoreTest(model, point, axes, kind)
            parallel[kind] = np.array([test(own) for own in [range(len(axes)), *owned.values()]])
    return OrdinalStatistics(covariance, overall, list(owned), parallel)


def term_test(sample: Sample, term: Term) -> RatioTest:
    """The likelihood-ratio test of one term, given all those that do not contain it (type II)."""
    first = sample.columns_of([t for t in sample.terms if not term.variables <= t.variables])
    smaller, larger = (
        Cumulative(each, independent_basis(each))
        for each in map(sample.keep_columns, [first, np.r_[first, sample.terms[term]]])
    )
    point, value, converged = larger.maximum()
    tested = len(larger.Z) - len(smaller.Z)
    return _ratio_test(larger, point, value - smaller.maximum()[1], tested, converged)


def _ratio_test(
    model: Cumulative, point: Floats, gain: float, df: int, converged: bool
) -> RatioTest:
    """The test that the last `df` slopes are 0."""
    from scipy.special import chdtrc

    chi2, groups = max(2 * gain, 0.0) if df else 0.0, model.sample.groups
    if not df or (groups is not None and not converged):
        return RatioTest(chi2, df, np.nan)
    if groups is None:
        return RatioTest(chi2, df, float(chdtrc(df, chi2)))
    plain, robust = (each[-df:, -df:] for each in _covariances(model, point))
    return RatioTest(chi2, df, rao_scott_tail(chi2, plain, robust, groups.max() + 1))


def _covariances(model: Cumulative, point: Floats) -> tuple[Floats, Floats]:
    """The inverse information and, with groups, the sandwich times G / (G - 1); else it again."""
    root = np.linalg.inv(cholesky(model.derivatives(point)[1]))
    plain, groups = root.T @ root, model.sample.groups
    if groups is None:
        return plain, plain
    by_threshold = _by_threshold(model, point)
    scores = _totals(groups, np.vstack([by_threshold, -model.Z * by_threshold.sum(axis=0)]))
    number = len(scores)
    return plain, plain @ scores.T @ scores @ plain * (
        number / (number - 1) if number > 1 else np.nan
    )


def _by_threshold(model: Cumulative, point: Floats) -> Floats:
    """Each row's derivative by each cumulative logit: thresholds by rows."""
    (by_upper, by_lower), number = model.row_scores(point), np.arange(model.cuts)[:, None]
    return by_upper * (model.sample.y == number) + by_lower * (model.sample.y == number + 1)


def _totals(groups: Ints, values: Floats) -> Floats:
    """The sums of each row of `values`, with the groups in rows."""
    return np.column_stack([np.bincount(groups, row) for row in values])


class _ScoreTest:
    """The score test against the model in which each threshold has slopes of its own.

    That model's coefficients are an intercept and slopes for one threshold after the other. The
    columns of `axes` are the design's standardised ones, in the coordinates of the slopes.
    """

    def __init__(self, model: Cumulative, point: Floats, axes: Floats, kind: str) -> None:
        cuts, groups = model.cuts, model.sample.groups
        D, by_threshold = (
            np.vstack([np.ones(len(model.sample.y)), model.Z]),
            _by_threshold(model, point),
        )
        self._cuts, self._axes, self._totals = cuts, np.pad(axes, ((1, 0), (0, 0))), None
        self._score, self._information = (
            (by_threshold @ D.T).ravel(),
            _information(model, point, D, kind),
        )
        if groups is not None:
            self._totals = np.hstack([_totals(groups, D * own) for own in by_threshold])
        each = np.eye(len(D))
        self._fitted = np.hstack(
            [np.kron(np.eye(cuts), each[:, :1]), np.tile(each[:, 1:], (cuts, 1))]
        )

    def __call__(self, columns: Sequence[int]) -> tuple[float, float, float]:
        """Chi-square, df and p for the hypothesis that some columns' slopes are all alike."""
        from scipy.special import chdtrc

        extra = np.kron(np.eye(self._cuts)[:, 1:], self._axes[:, list(columns)])
        pulled = self._fitted.T @ self._information
        extra -= self._fitted @ np.linalg.solve(pulled @ self._fitted, pulled @ extra)
        score, df = self._score @ extra, extra.shape[1]
        if self._totals is None:
            chi2 = (
                score @ np.linalg.pinv(extra.T @ self._information @ extra, hermitian=True) @ score
            )
            return chi2, df, chdtrc(df, chi2)
        if (groups := len(self._totals)) <= df + 1:
            return np.nan, df, np.nan
        # Hotelling's test that the groups' scores have mean 0.
        spread = groups * np.atleast_2d(np.cov(self._totals @ extra, rowvar=False))
        chi2 = score @ np.linalg.pinv(spread, hermitian=True) @ score
        return chi2, df, hotelling_tail(chi2, df, groups)


def _information(model: Cumulative, point: Floats, D: Floats, kind: str) -> Floats:
    """The larger model's information, in which only neighbouring thresholds share any.

    A row counts for its own class in the "observed" one, and for each by its probability in the
    "expected" one.
    """
    cuts, size, eta = model.cuts, len(D), point[model.cuts :] @ model.Z
    shares = model.sample.y == np.arange(cuts + 1)[:, None]
    if kind == "expected":
        shares = np.exp(log_probabilities(point[:cuts], eta).T)
    weights, logits = shares * model.sample.w, point[:cuts, None] - eta
    densities = np.exp(-np.logaddexp(0, logits) - np.logaddexp(0, -logits))
    ties, information = gap_curvatures(point[:cuts]), np.zeros((cuts, size, cuts, size))
    for k in range(cuts):
        own = weights[k] * (densities[k] + ties[k]) + weights[k + 1] * (densities[k] + ties[k + 1])
        information[k, :, k] = (D * own) @ D.T
        if k:
            information[k, :, k - 1] = information[k - 1, :, k] = -ties[k] * (D * weights[k]) @ D.T
    return information.reshape(cuts * size, -1)
