"""The permutation test."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import statdisc as sd
from statdisc.assess.permutations import shuffled
from tests.support import blobs, noise, quietly, threshold_rules


def test_the_permutation_test_counts_the_observed_rate_among_the_others():
    fit = sd.lda("y ~ .", blobs())
    test = fit.permutation_test(reps=49)
    assert (test.rate, test.pvalue, len(test.null)) == (fit.error().rate, 1 / 50, 49)
    assert test.null.mean() == pytest.approx(2 / 3, abs=0.03)
    assert_allclose(fit.permutation_test(reps=49, n_jobs=2).null, test.null)
    assert (fit.permutation_test(reps=49, seed=1).null != test.null).any()
    assert sum(bar.get_height() for bar in test.plot().patches) == 49
    # A rule that always says one class ties with every permutation.
    constant = sd.tree("y ~ .", noise(0, 60, 1)[1:], max_depth=0)
    assert constant.permutation_test("apparent", 9).pvalue == 1


def test_the_permutation_test_repeats_the_search():
    fit = sd.stepwise("y ~ .", noise(0, 40, 100), direction="forward", size=3)
    fixed = sd.lda(f"y ~ {' + '.join(fit.selected)}", noise(0, 40, 100))
    assert fixed.permutation_test("apparent", 39).pvalue == 1 / 40
    assert fit.permutation_test("apparent", 39).pvalue > 0.1


def test_on_test_data_the_permutation_test_is_fishers():
    test = pd.DataFrame({"a": [-1] * 10 + [1] * 10, "y": [0] * 7 + [1] * 3 + [0] * 3 + [1] * 7})
    exact = stats.fisher_exact([[7, 3], [3, 7]], "greater").pvalue
    found = threshold_rules()["a"].permutation_test(test, 9999)
    assert found.pvalue == pytest.approx(exact, abs=0.01)


def test_groups_of_one_class_trade_it_whole_and_others_shuffle_inside():
    groups, y = np.array([0, 1, 2, 3, 3, 0, 3, 2]), np.array([0, 1, 2, 0, 1, 0, 1, 2])
    rng = np.random.default_rng(0)
    drawn = {tuple(shuffled(y, groups, rng)) for _ in range(300)}
    assert drawn == {
        (a, b, c, d, e, a, f, c)
        for a, b, c in permutations([0, 1, 2])
        for d, e, f in permutations([0, 1, 1])
    }


def test_permutations_that_give_no_estimate_are_counted():
    frame = pd.DataFrame({"x": [0, 0, 0, 1, 2, 0, 3, 0.0], "y": [0, 0, 0, 0, 1, 1, 1, 1]})
    with pytest.warns(sd.StatdiscWarning, match="permutations gave no estimate"):
        assert 30 < len(sd.qda("y ~ x", frame).permutation_test("apparent", 60).null) < 60
    with pytest.raises(sd.StatdiscError, match="reps must be"):
        quietly(sd.lda("y ~ x", frame).permutation_test)(reps=10**9)
