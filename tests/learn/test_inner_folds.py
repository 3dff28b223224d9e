"""Priors and costs count in what a method chooses for itself."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.learn.inner_folds import InnerFolds
from tests.support import noise

FOR_THE_RARE = [{"priors": "equal"}, {"costs": {(1, 0): 19}}]


def shifted(n, share, seed):
    """At equal priors the least error is Phi(-0.75) = 0.227."""
    y = (np.arange(n) < share * n) * 1
    return noise(seed, n, 6).assign(y=y, x0=lambda d: d["x0"] + 1.5 * y)


@pytest.mark.parametrize("given", FOR_THE_RARE)
@pytest.mark.parametrize("method", [sd.svm, sd.c45])
def test_a_rare_class_that_matters_is_not_given_up(method, given):
    test = shifted(2000, 0.5, 9)
    fits = (method("y ~ .", shifted(1000, 0.03, seed), **given) for seed in range(4))
    assert np.mean([fit.error(test).rate for fit in fits]) < 0.3


def test_c45_shows_the_cases_and_not_their_weights():
    tree = sd.c45("y ~ .", shifted(600, 0.05, 0), priors="equal")._rule.tree
    assert_allclose(tree.counts[0], [570, 30])


@pytest.mark.parametrize("given", FOR_THE_RARE)
def test_the_loss_of_knowing_nothing_is_that_of_the_altered_priors(given):
    path = sd.lasso("y ~ .", shifted(200, 0.05, 0), **given).path
    assert path["log_loss"][0] == pytest.approx(np.log(2), abs=0.02)


def test_inner_scores_by_hand():
    """Posteriors of 3 to 1 are even under the lifts."""
    y, w = np.array([0, 1]), np.array([6.0, 2.0])
    folds = InnerFolds(np.zeros((2, 1)), y, w, w[None] / 2, np.array([2 / 3, 2]))
    proba = np.array([[[0.75, 0.25], [0.5, 0.5]]])
    assert_allclose(folds.brier(0, proba), (0.5 + 0.125) / 2)
    assert_allclose(folds.log_loss(0, proba), -np.log(0.5 * 0.75) / 2)


@pytest.mark.parametrize("given", FOR_THE_RARE)
def test_plsda_scores_its_components_under_the_altered_priors(given):
    """Under the shares, even a constant rule has a Brier score of 0.095."""
    assert sd.plsda("y ~ .", shifted(400, 0.05, 0), **given).path["brier"].min() > 0.2
