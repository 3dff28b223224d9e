"""Mardia's test of skewness, against its null distribution by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import statdisc as sd
from statdisc.families.gaussian.mardia import skewness_moments


def null_skewness(rows, columns, draws=20_000):
    Z = np.random.default_rng(0).normal(size=(draws, rows, columns))
    Q = np.linalg.qr(Z - Z.mean(axis=1, keepdims=True))[0]
    hat = Q @ Q.transpose(0, 2, 1)
    return rows * (hat * hat * hat).sum(axis=(1, 2))


@pytest.mark.parametrize(("rows", "columns"), [(6, 2), (12, 10), (15, 3), (20, 8)])
def test_the_moments_are_those_of_normal_samples(rows, columns):
    drawn, (mean, variance) = null_skewness(rows, columns), skewness_moments(rows, columns)
    assert mean == pytest.approx(drawn.mean(), rel=0.01)
    assert variance == pytest.approx(drawn.var(), rel=0.05)


@pytest.mark.parametrize("rows", [4, 25, 1e15])
def test_one_column_has_the_textbooks_moments(rows):
    """The square of the skewness g, whose variance and kurtosis Fisher (1930) found."""
    n, second = rows, 6 * (rows - 2) / (rows + 1) / (rows + 3)
    kurtosis = 3 * (n**2 + 27 * n - 70) * (n + 1) * (n + 3) / (n - 2) / (n + 5) / (n + 7) / (n + 9)
    assert skewness_moments(n, 1) == pytest.approx((second, (kurtosis - 1) * second**2), 1e-9, 0)


def test_the_p_value_is_the_simulated_one_and_in_large_classes_the_usual_one():
    X = np.random.default_rng(3).gamma(9, size=(20 + 20_000, 8))
    X[20:] = np.random.default_rng(0).normal(size=(20_000, 8))
    frame = pd.DataFrame(X).add_prefix("x").assign(y=np.arange(len(X)) >= 20)
    small, large = sd.lda("y ~ .", frame).normality().itertuples()
    assert small.p_skewness == pytest.approx(
        (null_skewness(20, 8) > small.skewness).mean(), abs=0.02
    )
    assert large.p_skewness == pytest.approx(stats.chi2.sf(large.chi2, large.df), abs=0.01)
