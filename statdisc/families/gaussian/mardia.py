"""Mardia's tests of multivariate normality, from the third and fourth moments of each class."""

from functools import partial
from typing import Any, TypeAlias

import numpy as np

from statdisc.base.checks import check_cells
from statdisc.base.threads import blocks
from statdisc.base.types import Floats
from statdisc.families.gaussian.inference import chi2_tail
from statdisc.families.gaussian.quadratic import QuadraticRule
from statdisc.learn.sample import BaseSample, Sample, take_rows

#: The third moments, the rows' lengths to the fourth power, the cases and the rows of one class.
MardiaSums: TypeAlias = tuple[Any, float, float, int]


def mardia_by_class(rule: QuadraticRule, sample: BaseSample) -> list[dict[str, float]]:
    """The tests for each class of the sample that `rule` was learned from. They take one pass."""
    g, p = rule.means.shape
    check_cells("Mardia's sums", g * p**3, sample.largest_total, "Test a sample in memory.")
    sums = sample.total(partial(_sums_by_class, rule, sample.n_rows))
    return [mardia_tests(sums[r], p) for r in range(g)]


def _sums_by_class(rule: QuadraticRule, all_rows: int, batch: Sample) -> dict[int, MardiaSums]:
    sums = {}
    for r in np.unique(batch.y).tolist():
        rows = np.flatnonzero(batch.y == r)
        Z = rule.covariances[r].whiten(take_rows(batch.X, rows)[:, rule.kept] - rule.means[r])
        sums[r] = mardia_sums(Z, batch.w[rows], whole=batch.n_rows == all_rows)
    return sums


def mardia_sums(Z: Floats, w: Floats, *, whole: bool) -> MardiaSums:
    """The sums of rows that were whitened by their class's covariance.

    The tests need only the norm of the third moments. If the rows are the `whole` class and few,
    that norm stands for them, as it comes faster from pairs of rows than from triples of columns.
    """
    if whole and len(Z) <= Z.shape[1] ** 2:
        cubes = sum(w[rows] @ (Z[rows] @ Z.T) ** 3 @ w for rows in blocks(len(Z), 256))
        thirds = np.sqrt(max(cubes, 0))
    else:
        thirds = np.array([np.dot(Z.T * (w * column), Z) for column in Z.T])
    return thirds, w @ np.einsum("ij,ij->i", Z, Z) ** 2, w.sum(), len(w)


def mardia_tests(sums: MardiaSums, p: int) -> dict[str, float]:
    """The tests for one class on `p` columns.

    Both are referred to their exact means and variances: the kurtosis to a normal law (Mardia,
    1974), and the skewness to a scaled chi-square. With one row more than columns, both statistics
    are constants, and there is no test.
    """
    from scipy.special import ndtr

    thirds, fourths, n, rows = sums
    skewness, kurtosis = np.vdot(thirds, thirds) * n / (n - 1) ** 3, fourths * n / (n - 1) ** 2
    z = tail = np.nan
    if min(n, rows) > max(p + 1, 3):
        mean, variance = skewness_moments(float(n), p)
        tail = float(chi2_tail(2 * mean * skewness / variance, 2 * mean**2 / variance))
        variance = 8 * p * (p + 2) * (n - 3) * (n - p - 1) * (n - p + 1) / (n + 3) / (n + 5)
        z = ((n + 1) * kurtosis - p * (p + 2) * (n - 1)) / np.sqrt(variance)
    return {
        "skewness": skewness,
        "chi2": n * skewness / 6,
        "df": p * (p + 1) * (p + 2) // 6,
        "p_skewness": tail,
        "kurtosis": kurtosis,
        "z": z,
        "p_kurtosis": 2 * ndtr(-abs(z)),
    }


def skewness_moments(n: float, p: int) -> tuple[float, float]:
    """The exact mean and variance of the skewness of `n` normal rows.

    The skewness is n times the sum of the cubed entries of the centred rows' hat matrix. That is a
    uniformly random projection of rank p in n - 1 dimensions, whose moments are rational in n and
    p. In large samples these are the moments of 6 chi-square / n.
    """
    by_power_of_n = [
        *(p + 1, 5 * p**2 + 41 * p + 30, 48 * p**2 + 214 * p - 170),
        *(134 * p**2 + 230 * p - 1116, 144 * p**2 - 215 * p - 599, 53 * p**2 - 271 * p + 1470),
    ]
    common = p * (p + 2) / (n + 1) / (n + 3)
    variance = 12 * common * (n - p - 1) * (n - p + 1) * np.polyval(by_power_of_n, n)
    divisor = np.prod(n + np.array([-1, 1, 2, 3, 5, 7, 9]))
    return common * ((n + 1) * (p + 1) - 6), float(variance / divisor)
