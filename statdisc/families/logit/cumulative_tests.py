"""Inference for the proportional-odds model, and the test of its assumption."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np

from statdisc.base import limits
from statdisc.base.threads import unattended
from statdisc.base.types import Floats, Ints
from statdisc.families.logit import binary_columns, crowding
from statdisc.families.logit.basis import Basis, independent_basis
from statdisc.families.logit.cumulative import (
    Cumulative,
    FirthCumulative,
    Ordinal,
    OrdinalRule,
    gap_curvatures,
)
from statdisc.families.logit.inference import RatioTest
from statdisc.families.logit.newton import inverse
from statdisc.families.logit.sandwich import Clustered, Sandwich, hotelling_tail, rao_scott_tail
from statdisc.learn.sample import Sample, Term

INFORMATIONS = ("expected", "observed")


class OrdinalStatistics(NamedTuple):
    """What inference takes from the rows.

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


def ordinal_statistics(method: Ordinal, rule: OrdinalRule, sample: Sample) -> OrdinalStatistics:
    """The statistics of the rule that `method` learned from `sample`."""
    model, basis = _model(sample, rule.basis, rule.firth), rule.basis
    point, cuts = np.r_[rule.thresholds, rule.slopes], model.cuts
    gain = rule.llf - (llnull := float(sample.counts @ np.log(sample.shares)))
    if isinstance(model, FirthCumulative):
        gain = model.evaluate(point[None])[0] - model.maximum(cuts)[1]
    covariance = clustered = None
    if rule.converged:
        to_design = _to_design(basis, cuts)
        plain, robust, clustered = _covariances(model, point, to_design)
        covariance = to_design @ robust @ to_design.T
    overall = _ratio_test(model, gain, len(rule.slopes), llnull, clustered and (plain, clustered))
    if clustered:
        clustered = clustered._replace(covariance=to_design @ clustered.covariance @ to_design.T)
    owned: dict[str, list[int]] = {}
    for place, j in enumerate(basis.kept):
        owned.setdefault(sample.columns[j].term.name, []).append(place)
    parallel, at_maximum = {}, rule.converged and not rule.firth
    small = cuts * basis.size <= limits.COEFFICIENTS and cuts * len(sample.y) <= limits.TABLE_CELLS
    if at_maximum and cuts > 1 and owned and small:
        axes = np.linalg.inv(basis.transform[1:, 1:]) / basis.spread
        for kind in INFORMATIONS:
            test = _ScoreTest(model, point, axes, kind)
            parallel[kind] = np.array([test(own) for own in [range(len(axes)), *owned.values()]])
    swelling = crowding.swelling(basis.size, _cases(sample, rule.llf)) if at_maximum else 1.0
    steps = binary_columns.steps(basis.kept, sample)
    return OrdinalStatistics(covariance, overall, list(owned), parallel, clustered, swelling, steps)


def term_test(rule: OrdinalRule, sample: Sample, term: Term) -> RatioTest:
    """The likelihood-ratio test of one term, given all those that do not contain it (type II).

    Under Firth's penalty both fits have that of the larger model, as for the multinomial logit.
    """
    first = sample.columns_of([t for t in sample.terms if not term.variables <= t.variables])
    smaller, larger = map(sample.keep_columns, [first, np.r_[first, sample.terms[term]]])
    model = _model(larger, basis := independent_basis(larger), rule.firth)
    tested = int(np.count_nonzero(basis.kept >= len(first)))
    point, value, converged = model.maximum()
    if isinstance(model, FirthCumulative):
        restricted, least, _ = model.maximum(len(point) - tested)
        llf = model.value(restricted)
    else:
        llf = least = Cumulative(smaller, independent_basis(smaller)).maximum()[1]
    groups = None
    if converged and sample.groups is not None:
        plain, _, clustered = _covariances(model, point, _to_design(basis, model.cuts))
        groups = clustered and (plain, clustered)
    return _ratio_test(model, value - least, tested, llf, groups)


def _model(sample: Sample, basis: Basis, firth: bool) -> Cumulative:
    return (FirthCumulative if firth else Cumulative)(sample, basis)


def _to_design(basis: Basis, cuts: int) -> Floats:
    """The matrix from a point to the thresholds and slopes in the data's units."""
    matrix = np.eye(cuts + basis.size - 1)
    matrix[cuts:, cuts:] = basis.transform[1:, 1:]
    matrix[:cuts, cuts:] = basis.centre @ basis.transform[1:, 1:]
    return matrix


def _cases(sample: Sample, llf: float) -> float:
    """The effective cases. However many classes there are, a case counts for at most one."""
    llnull = sample.counts @ np.log(sample.shares)
    return min(crowding.effective_cases(llf), sample.counts.sum() * llf / llnull)


def _ratio_test(
    model: Cumulative, gain: float, df: int, llf: float, groups: tuple[Floats, Clustered] | None
) -> RatioTest:
    """The test that the last `df` slopes are 0, without which the log-likelihood is `llf`.

    `groups` has the plain covariance and the clustered one, if there are any.
    """
    chi2, size, p = max(2 * gain, 0.0) if df else 0.0, model.cuts + len(model.Z), np.nan
    if groups:
        p = rao_scott_tail(chi2, *groups, np.arange(size - df, size), model.sample.n_groups or 0)
    elif df and model.sample.groups is None:
        p = crowding.ratio_tail(chi2, df, len(model.Z) + 1, _cases(model.sample, llf))
    return RatioTest(chi2, df, p)


def _covariances(
    model: Cumulative, point: Floats, contrasts: Floats
) -> tuple[Floats, Floats, Clustered | None]:
    """The inverse information; with groups the sandwich, and else it again; and what tests use."""
    plain, sample = inverse(model.derivatives(point)[1]), model.sample
    if sample.groups is None:
        return plain, plain, None
    mass, up, low = model.by_class(point)

    def scores(_: Sample, rows: Ints, y: Ints) -> tuple[Floats, Floats]:
        number = np.arange(model.cuts)[:, None]
        by_cut = up[y, rows] * (y == number) + low[y, rows] * (y == number + 1)
        by_slope = -model.Z[:, rows] * by_cut.sum(axis=0)
        return mass[y, rows] / sample.w[rows], np.vstack([by_cut, by_slope])

    sandwich = Sandwich(sample, scores, plain)
    robust, raised = sandwich.covariances()
    return plain, robust, Clustered(raised, sandwich.freedom(contrasts))


def _totals(groups: Ints, values: Floats) -> Floats:
    """The sums of each row of `values`, with the groups in rows."""
    return np.column_stack([np.bincount(groups, row) for row in values])


class _ScoreTest:
    """The score test against the model in which each threshold has slopes of its own.

    That model's coefficients are an intercept and slopes for one threshold after the other. The
    columns of `axes` are the design's standardised ones, in the coordinates of the slopes.
    """

    def __init__(self, model: Cumulative, point: Floats, axes: Floats, kind: str) -> None:
        cuts, groups, size = model.cuts, model.sample.groups, len(axes) + 1

        def fitted(x: Floats) -> Floats:
            """From rows for the coefficients to rows for the thresholds and the common slopes."""
            x = x.reshape(cuts, size, -1)
            return np.vstack([x[:, 0], x[:, 1:].sum(axis=0)])

        def extra(x: Floats) -> Floats:
            """To rows for each later threshold's own slopes."""
            return (axes.T @ x.reshape(cuts, size, -1)[1:, 1:]).reshape(-1, x.shape[1])

        D = np.vstack([np.ones(len(model.sample.y)), model.Z])
        (up, low), y = model.row_scores(point), model.sample.y
        by_threshold = (up * (y == k) + low * (y == k + 1) for k in range(cuts))
        information = _information(model, point, D, kind)
        pulled = fitted(information).T
        shared = extra(pulled)
        explained = np.linalg.solve(fitted(pulled), shared.T).T
        # The scores of the extra slopes, less their regression on those of the fitted model.
        if groups is None:
            scores = np.concatenate([D @ own for own in by_threshold])[:, None]
            information = extra(information)
            self._information = extra(information.T)
            self._information -= explained @ shared.T
        else:
            scores = np.hstack([_totals(groups, D * own) for own in by_threshold]).T
        self._scores, self._grouped = extra(scores) - explained @ fitted(scores), groups is not None
        self._places = np.arange(len(shared)).reshape(cuts - 1, -1)

    def __call__(self, columns: Sequence[int]) -> tuple[float, float, float]:
        """Chi-square, df and p for the hypothesis that some columns' slopes are all alike."""
        from scipy.special import chdtrc

        own = self._places[:, list(columns)].ravel()
        scores, df = self._scores[own], len(own)
        if not self._grouped:
            chi2 = _quadratic_form(scores[:, 0], self._information[np.ix_(own, own)])
            return chi2, df, chdtrc(df, chi2)
        if (groups := scores.shape[1]) <= df + 1:
            return np.nan, df, np.nan
        # Hotelling's test that the groups' scores have mean 0.
        chi2 = _quadratic_form(scores.sum(axis=1), groups * np.atleast_2d(np.cov(scores)))
        return chi2, df, hotelling_tail(chi2, df, groups)


def _quadratic_form(score: Floats, variance: Floats) -> float:
    """By Cholesky's factor or, if `variance` is close to singular, by its slower pseudo-inverse."""
    from scipy.linalg.lapack import dpotrf, dpotrs

    root, failed = unattended(dpotrf, variance)
    if failed or np.diag(root).min() ** 2 < 1e-10 * np.diag(variance).max():
        return float(score @ unattended(np.linalg.pinv, variance, hermitian=True) @ score)
    return score @ dpotrs(root, score)[0]


def _information(model: Cumulative, point: Floats, D: Floats, kind: str) -> Floats:
    """The larger model's information, in which only neighbouring thresholds share any.

    A row counts for its own class in the "observed" one, and for each by its probability in the
    "expected" one.
    """
    from scipy.special import expit

    cuts, size, eta = model.cuts, len(D), point[model.cuts :] @ model.Z
    edges, y, w = np.r_[-np.inf, point[:cuts], np.inf], model.sample.y, model.sample.w

    def of_class(k: int) -> Floats:
        if kind == "observed":
            return w * (y == k)
        low, high = edges[k : k + 2]
        return w * expit(high - eta) * expit(eta - low) * -np.expm1(low - high)

    ties, information = gap_curvatures(point[:cuts]), np.zeros((cuts, size, cuts, size))
    for k, (below, above) in enumerate(pairwise(map(of_class, range(cuts + 1)))):
        density = expit(point[k] - eta) * expit(eta - point[k])
        own = below * (density + ties[k]) + above * (density + ties[k + 1])
        information[k, :, k] = (D * own) @ D.T
        if k:
            information[k, :, k - 1] = information[k - 1, :, k] = -ties[k] * (D * below) @ D.T
    return information.reshape(cuts * size, -1)
