"""Permutation importance, by variable."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from tests.support import noise

LOANS = sd.datasets.load("south_german")


@pytest.mark.parametrize("how", [sd.CV(3), LOANS[::2], "apparent"], ids=["cv", "test", "apparent"])
@pytest.mark.parametrize(
    "spellings",
    [
        ("duration + age + I(age^2)", "duration + poly(age, 2)"),
        ("duration * age", "scale(duration) * scale(age)"),
        ("duration + age", "I(duration + age) + I(duration - age)"),
        ("duration * housing", "housing + housing:scale(duration)"),
    ],
    ids=str,
)
def test_one_rule_has_one_importance_however_it_is_written(spellings, how):
    fits = (sd.multilogit(f"risk ~ {terms}", LOANS) for terms in spellings)
    first, second = (fit.permutation_importance(how, "log_loss")["importance"] for fit in fits)
    assert first.index.tolist() == second.index.tolist() and first.index[0] == "duration"
    assert_allclose(first, second, atol=1e-6)
    assert first.iloc[1] < 0.03


def test_either_variable_of_a_pure_interaction_takes_the_rule_to_chance():
    data = noise(0, 1000, 3).assign(y=lambda d: d["x0"] * d["x1"] > 0)
    fit = sd.tree("y ~ I(x0 * x1) + x2", data)
    found = fit.permutation_importance(sd.CV(3))["importance"]
    assert_allclose(found[["x0", "x1", "x2"]], [0.5, 0.5, 0], atol=0.03)


def test_a_swap_that_leaves_a_term_undefined_changes_nothing():
    data = noise(0, 200, 2).assign(x1=lambda d: d["x0"] - np.exp(d["x1"] + d["y"]))
    assert sd.lda("y ~ log(x0 - x1)", data).permutation_importance().notna().all(axis=None)
