"""Kernel discriminant analysis in closed form and by its compiled sums, against the refits."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import statdisc as sd
from statdisc.assess.plan import plan_of
from statdisc.families.densities import kda, kernels, loops
from statdisc.families.densities.kda import KDA
from statdisc.learn.folds import hold_out
from statdisc.learn.sample import Sample
from statdisc.pipeline.pipeline import refit_scores

ROWS = 45
WEIGHTED = {"weights": np.linspace(0.3, 3, ROWS), "given_priors": np.array([0.2, 0.5, 0.3])}


def sample_of(**given):
    """Two numbers, a constant, and two factors. Row 4 is far out, and row 9 has its own level."""
    rng, y = np.random.default_rng(0), np.arange(ROWS) % 3
    X = np.c_[
        rng.normal(size=(ROWS, 2)) + y[:, None], np.ones(ROWS), rng.integers(3, size=(ROWS, 2))
    ]
    X[4, 0], X[9, 3] = 1000, 3
    X[:, 1] += 1e5
    sample = Sample.from_arrays(X, y)
    factors = [column._replace(levels=tuple("abcde")) for column in sample.columns[3:]]
    return replace(sample, columns=(*sample.columns[:3], *factors), **given)


@pytest.mark.parametrize("bandwidth", ["scott", "silverman", 0.05])
@pytest.mark.parametrize("given", [{}, WEIGHTED, {"weights": WEIGHTED["weights"]}])
@pytest.mark.parametrize(
    ("columns", "literal"), [([0, 1, 2, 3, 4], [4, 9]), ([0, 1], [4]), ([3, 4], [9])]
)
def test_leave_one_out_equals_the_refits(monkeypatch, bandwidth, given, columns, literal):
    sample, method = sample_of(**given).keep_columns(np.array(columns)), KDA(bandwidth)
    with monkeypatch.context() as small:
        small.setattr(kernels, "_TILE", 7)
        small.setattr(kernels, "_CELLS", 28)
        proba = method.leave_one_out(sample).proba
    assert np.flatnonzero(np.isnan(proba[:, 0])).tolist() == literal
    for row in np.setdiff1d(range(0, ROWS, 2), literal):
        refit = refit_scores(method, *sample.split(hold_out(np.arange(ROWS), row)))
        assert_allclose(proba[row], refit.proba[0], atol=1e-8)


def test_leave_one_out_leaves_borrowed_spreads_to_the_refits():
    sample = sample_of()
    sample.X[sample.y == 0, 0] = 1
    assert KDA().leave_one_out(sample) is None
    pair = Sample.from_arrays(np.arange(6.0)[:, None] ** 2, np.array([0, 0, 1, 1, 1, 1]))
    assert np.isnan(KDA().leave_one_out(pair).proba[:, 0]).tolist() == [True] * 2 + [False] * 4


@pytest.mark.parametrize("given", [{}, WEIGHTED])
@pytest.mark.parametrize("bandwidth", ["scott", 0.05])
def test_the_compiled_sums_equal_the_refits(monkeypatch, given, bandwidth):
    monkeypatch.setattr(kda, "_COMPILED_FROM", 0)
    sample, method = sample_of(**given), KDA(bandwidth)
    shortcut = method.shortcut(sample)
    for split in [*plan_of(sd.CV(3), sample).splits, *plan_of(sd.Bootstrap(5), sample).splits]:
        refit = refit_scores(method, *sample.split(split))
        assert_allclose(shortcut(split).proba, refit.proba, rtol=1e-9)


def test_the_compiled_exponential_is_good_to_the_last_digits():
    logs = np.zeros((2000, 101))
    logs[:, 1:] = -np.geomspace(1e-3, 1e3, 2000)[:, None]
    none = np.empty((2000, 0))
    sums = loops.log_sums(logs.copy(), none, np.empty((0, 101)), none)
    assert_allclose(sums, logsumexp(logs, axis=1), rtol=0, atol=2e-14)
