"""Rubin's rules, which make one fit of those to the imputations of a sample with gaps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from statdisc.base.types import Floats
from statdisc.families.logit.basis import independent_basis
from statdisc.families.logit.inference import RatioTest
from statdisc.families.logit.newton import Maximum
from statdisc.families.logit.sandwich import Clustered
from statdisc.learn.sample import Sample


def first_imputation(sample: Any) -> Sample | None:
    """The first imputation, if any, with 0 in each column that is redundant in one of them.

    Such a column is that of a cell which was never observed, and is only sometimes drawn.
    """
    first, kept = None, np.arange(len(sample.columns))
    for each in sample.imputations():
        first, kept = first or each, np.intersect1d(kept, independent_basis(each).kept)
    return first and replace(first, X=first.X * np.isin(np.arange(len(sample.columns)), kept))


def pooled_maximum(tops: Sequence[Maximum]) -> Maximum:
    """The mean of the coefficients, and of the values."""
    coefficients, values, gradients, steps, settled = zip(*tops, strict=True)
    means = np.mean(coefficients, axis=0), float(np.mean(values)), np.mean(gradients, axis=0)
    return Maximum(*means, max(steps), all(settled))


def pooled_covariance(
    points: Sequence[Floats], each: Sequence[Any], contrasts: Floats, cases: float
) -> tuple[Floats | None, Clustered | None]:
    """The total covariance, and what tests use, from the estimates and statistics of `each` fit.

    The total is the mean covariance plus 1 + 1/m times that between the m estimates. Each of the
    `contrasts` gets Barnard and Rubin's (1999) degrees of freedom.
    """
    if any(found.covariance is None for found in each):
        return None, None
    m, spare = len(each), max(cases - len(contrasts), 1)
    between = (1 + 1 / m) * np.atleast_2d(np.cov(np.reshape(points, (m, -1)).T))
    within = np.mean([found.covariance for found in each], axis=0)
    for_tests = np.mean([(found.clustered or found).covariance for found in each], axis=0) + between
    complete = np.mean([f.clustered.freedom if f.clustered else spare for f in each], axis=0)
    share = np.divide(*((contrasts @ V * contrasts).sum(axis=1) for V in (between, for_tests)))
    observed = complete * (complete + 1) / (complete + 3) * (1 - share)
    return within + between, Clustered(for_tests, 1 / (share**2 / (m - 1) + 1 / observed))


def pooled_test(tests: Sequence[Any]) -> RatioTest:
    """One test from chi-square, df and p in each imputation: the D2 of Li and others (1991).

    It pools the chi-squares that have those p-values, and so keeps any correction in them. The
    result's `chi2` is its F times the df.
    """
    from scipy.special import chdtri, fdtrc

    plain, dfs, p = np.array(tests, dtype=float).T
    if not (df := int(dfs.max())):
        return RatioTest(0.0, 0, np.nan)
    chi2, m = np.where(p > 1e-300, chdtri(df, p), plain), len(tests)
    r = max((1 + 1 / m) * np.sqrt(chi2).var(ddof=1), 1e-12)
    F = np.maximum(chi2.mean() / df - (m + 1) / (m - 1) * r, 0) / (1 + r)
    freedom = min(df ** (-3 / m) * (m - 1) * (1 + 1 / r) ** 2, 1e9)
    return RatioTest(float(F * df), df, np.nan if np.isnan(p).any() else fdtrc(df, freedom, F))
