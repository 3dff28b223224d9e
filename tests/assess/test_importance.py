"""Permutation importance, by variable."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import ndtr

import statdisc as sd
from tests.support import blobs, mixed, noise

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


@pytest.mark.parametrize("how", ["cv", "apparent", "test"])
def test_the_importance_of_the_only_useful_column_is_what_chance_would_lose(how):
    frame, test = (noise(seed, 3000, 2).eval("x0 = x0 + 2 * y") for seed in (0, 1))
    table = sd.lda("y ~ .", frame).permutation_importance(test if how == "test" else how)
    assert table.index.tolist() == ["x0", "x1"]
    gaps = np.abs(table["importance"] - [0.5 - ndtr(-1), 0])
    if how == "apparent":
        assert table["se"].isna().all() and (gaps < 0.02).all()
    else:
        assert (gaps < 3 * table["se"]).all() and 0.005 < table.loc["x0", "se"] < 0.015


def test_importance_takes_a_factor_whole_and_follows_costs_weights_and_workers():
    frame = mixed(0).assign(w=np.arange(90) % 2 + 1)
    costs = 3 * (1 - pd.DataFrame(np.eye(3), list("abc"), list("abc")))
    fit = sd.lda("y ~ x1 + x2 + g", frame, weights="w", costs=costs)
    table = fit.permutation_importance(by="error")
    assert set(table.index) == {"x1", "x2", "g"}
    assert_allclose(fit.permutation_importance(by="cost"), 3 * table)
    repeated = sd.lda("y ~ x1 + x2 + g", frame.loc[frame.index.repeat(frame["w"])])
    assert_allclose(fit.update().permutation_importance(by="error", n_jobs=2), table)
    gaps = repeated.permutation_importance() - table  # they draw other swaps
    assert (gaps.abs().max(axis=1) < table["se"]).all()


def test_a_term_that_no_refit_selects_has_no_importance_and_a_loaded_fit_takes_test_data(tmp_path):
    frame = blobs().assign(z=np.arange(120) % 5)
    fit = sd.lasso("y ~ .", frame, penalty=0.15)
    assert fit.permutation_importance(by="log_loss").loc["z"].tolist() == [0, 0]
    fit.save(tmp_path / "fit.json")
    loaded = sd.load(tmp_path / "fit.json")
    assert_frame_equal(loaded.permutation_importance(frame), fit.permutation_importance(frame))


def test_failed_refits_are_owned_up_to():
    @dataclass(frozen=True)
    class Fussy(sd.Method):
        def fit(self, sample):
            if sample.rows[0]:
                raise sd.StatdiscError("It needs the first row.")
            return sd.lda("y ~ .", blobs())._rule

    with pytest.warns(sd.StatdiscWarning, match="1 of 10 refits failed.*first row"):
        sd.fit("y ~ .", blobs(), method=Fussy()).permutation_importance()
