"""The score test of proportional odds."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from statdisc.base.threads import unattended
from statdisc.base.types import Floats, Ints
from statdisc.families.logit.cumulative import Cumulative, gap_curvatures
from statdisc.families.logit.sandwich import hotelling_tail

INFORMATIONS = ("expected", "observed")


def _totals(groups: Ints, values: Floats) -> Floats:
    """The sums of each row of `values`, with the groups in rows."""
    return np.column_stack([np.bincount(groups, row) for row in values])


class ScoreTest:
    """The score test against the model in which each threshold has slopes of its own.

    That model's coefficients are an intercept and slopes for one threshold after the other. The
    `point` is the proportional-odds fit, and `kind` is one of the `INFORMATIONS`.
    """

    def __init__(self, model: Cumulative, point: Floats, kind: str) -> None:
        # The standardised columns of the design, in the coordinates of the slopes.
        axes = np.linalg.inv(model.basis.transform[1:, 1:]) / model.basis.spread
        cuts, groups, size = model.cuts, model.sample.groups, len(axes) + 1

        def fitted(x: Floats) -> Floats:
            """From a row for each coefficient, those of the thresholds and the common slopes."""
            x = x.reshape(cuts, size, -1)
            return np.vstack([x[:, 0], x[:, 1:].sum(axis=0)])

        def extra(x: Floats) -> Floats:
            """Likewise, those of the separate slopes of each threshold after the first."""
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
