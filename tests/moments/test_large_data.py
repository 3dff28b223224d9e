"""Class moments that are summed in blocks, against plain numpy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal

import statdisc as sd
from tests.support.large_data import classes


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("method", "rows", "g"), [(sd.lda, 220_000, 3), (sd.lda, 220_000, 30), (sd.qda, 220_000, 3)]
)
def test_moments_summed_in_blocks_are_numpys(pools, method, rows, g, weighted):
    frame, X, y = classes(rows, 20, g)
    w = np.arange(rows) % 3 + 1 if weighted else np.ones(rows, dtype=int)
    fit = method("y ~ .", frame, weights=w)
    means = [np.average(X[y == r], axis=0, weights=w[y == r]) for r in range(g)]
    each = np.array([np.cov(X[y == r].T, fweights=w[y == r]) for r in range(g)])
    pooled = np.average(each, axis=0, weights=np.bincount(y, w) - 1)
    assert pools
    assert_allclose(fit.means, means, atol=1e-11)
    assert_allclose(fit.covariance, pooled if method is sd.lda else np.vstack(each), atol=1e-11)
    S = [pooled] * g if method is sd.lda else each
    logs = np.array([multivariate_normal(means[r], S[r]).logpdf(X[::997]) for r in range(g)])
    expected = softmax(logs.T + np.log(np.bincount(y, w)), axis=1)
    assert_allclose(fit.predict_proba(frame)[::997], expected, atol=1e-9)


def test_a_rare_class_and_a_rare_level_are_found_among_many_rows(pools):
    frame, X, y = classes(120_000, 2, 2)
    y[[1, 2, 3]] = 2
    level = pd.Categorical(np.where(np.isin(np.arange(len(y)), [5, 6]), "rare", "usual"))
    fit = sd.lda("y ~ x0 * x1 + g", frame.assign(y=pd.Categorical(y), g=level))
    columns = np.c_[X, level == "usual", X.prod(axis=1)]
    assert pools
    assert_allclose(fit.means, [columns[y == r].mean(axis=0) for r in range(3)], atol=1e-12)
