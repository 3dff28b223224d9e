"""What keeps wide data from flattering: calibration, stability, importance, held-out scores."""

import sqlite3
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit, ndtr

import statdisc as sd
from tests.support import blobs, mixed, noise, quietly, words


def copied(rows, seed=0):
    """Five copies of one column, so naive Bayes has five times the true log odds, which are x."""
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.3).astype(int)
    x = rng.normal(size=rows) + y - 0.5
    return pd.DataFrame({f"x{j}": x for j in range(5)}).assign(y=y)


def test_calibration_recovers_the_true_probabilities():
    frame = copied(20_000)
    fit = sd.calibrate(sd.naive_bayes("y ~ .", frame))
    truth = expit(frame["x0"] + np.log(3 / 7))
    assert np.abs(fit.predict_proba()[1] - truth).mean() < 0.01
    even = sd.calibrate(sd.naive_bayes("y ~ .", frame, priors="equal"))
    assert np.abs(even.predict_proba()[1] - expit(frame["x0"])).mean() < 0.01
    assert isinstance(fit, sd.NaiveBayesFit)


def test_a_wide_rule_loses_its_false_certainty():
    frame = noise(0, 60, 400)
    frame.iloc[:, :400] += (
        np.random.default_rng(1).normal(size=(60, 1)) + frame[["y"]].to_numpy() / 2
    )
    fit = sd.lda("y ~ .", frame, shrinkage=0.99)
    assert sd.calibrate(fit).error().log_loss < 0.8 < 1.5 < fit.error().log_loss


def test_a_rule_that_never_erred_does_not_become_certain():
    fit = sd.calibrate(
        sd.lda("y ~ x", {"y": [0] * 10 + [1] * 10, "x": [*range(10), *range(90, 100)]})
    )
    assert_allclose(fit.predict_proba().max(axis=1), (20 + 0.5) / 21, atol=2e-3)


def test_calibration_is_repeated_in_every_split():
    frame = mixed(0).assign(fold=np.arange(90) % 3)
    formula = "y ~ x1 + x2 + g"
    error = sd.calibrate(sd.knn(formula, frame)).error(sd.CV("fold"))
    for k, part in frame.groupby("fold"):
        alone = sd.calibrate(sd.knn(formula, frame[frame["fold"] != k]))
        assert_allclose(error.proba.loc[part.index], alone.predict_proba(part), atol=1e-9)


@pytest.mark.parametrize("method", [sd.lda, sd.tree, sd.ordinal])
def test_a_calibrated_rule_is_saved_and_written_out(method, tmp_path):
    frame = blobs().assign(y=np.repeat([1, 2, 3], 40))
    fit = sd.calibrate(method("y ~ .", frame, priors=[0.2, 0.3, 0.5]))
    new = pd.DataFrame({"x1": [0.0, 1, 900, -900, np.nan], "x2": [0.0, 2, -900, 5, 1]})
    fit.save(tmp_path / "fit.json")
    assert_frame_equal(sd.load(tmp_path / "fit.json").predict_proba(new), fit.predict_proba(new))
    new.to_sql("new", database := sqlite3.connect(":memory:"))
    found = pd.read_sql(fit.as_sql("new", "sqlite"), database).filter(like="p_")
    database.close()
    assert_allclose(found, fit.predict_proba(new), atol=1e-9)


def test_a_cutoff_stays_outside_and_a_second_calibration_replaces_the_first():
    plain = sd.naive_bayes("y ~ .", copied(300))
    first = sd.calibrate(sd.cutoff(plain, 1, sensitivity=0.9))
    assert first.threshold == sd.cutoff(sd.calibrate(plain), 1, sensitivity=0.9).threshold
    assert_frame_equal(sd.calibrate(first).predict_proba(), sd.calibrate(plain).predict_proba())


def test_incomplete_rows_are_calibrated_too():
    fit, new = sd.calibrate(sd.lda("y ~ .", blobs())), {"x1": [1.0, 1.0], "x2": [0.5, None]}
    found = fit.predict_proba(new, missing="marginal")
    assert_allclose(found[:1], fit.predict_proba(new)[:1])
    assert fit.cases(new, missing="marginal")["rule_error"][0] == fit.error().rate


@pytest.mark.parametrize(
    "method",
    [
        lambda *given: sd.stepwise(*given, size=3),
        lambda *given: sd.select(*given, size=2, bins=3),
        lambda *given: sd.lasso(*given, penalty=0.08),
        lambda *given: sd.calibrate(sd.stepwise(*given, sd.lasso, size=5, penalty=0.1)),
    ],
)
def test_stability_counts_the_selections_of_literal_refits(method):
    frame = mixed(0).join(noise(0, 90, 12).drop(columns="y").add_prefix("n"))
    scheme, method = sd.Subsample(8, 0.5), quietly(method)
    chosen = [
        term
        for train, _ in scheme.split(frame, frame["y"])
        for term in method("y ~ .", frame.iloc[train]).selected
    ]
    found = method("y ~ .", frame).stability(scheme)
    assert found[found > 0].to_dict() == (pd.Series(chosen).value_counts() / 8).to_dict()
    assert len(found) == 15
    assert found.is_monotonic_decreasing


def test_stability_needs_a_selection_and_a_resampling():
    with pytest.raises(sd.StatdiscError, match="selects terms"):
        sd.lda("y ~ .", blobs()).stability()
    with pytest.raises(sd.StatdiscError, match="must name a resampling"):
        sd.stepwise("y ~ .", blobs()).stability(blobs())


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


def separation(ax):
    """The share of the drawn points' variance that lies between the classes."""
    parts = [np.asarray(part.get_offsets()) for part in ax.collections[:3]]
    return (
        1 - np.mean([part.var(axis=0).sum() for part in parts]) / np.vstack(parts).var(axis=0).sum()
    )


@pytest.mark.parametrize(
    "method",
    [
        lambda *given: sd.lda(*given, shrinkage="auto"),
        lambda *given: sd.plsda(*given, components=3),
        lambda *given: sd.stepwise(*given, size=12),
    ],
)
def test_on_wide_noise_the_summary_warns_and_the_plot_holds_rows_out(method):
    fit = method("y ~ .", noise(0, 60, 300).assign(y=np.arange(60) % 3))
    assert "With 300 columns for 60 cases, even shuffled" in words(fit.summary(None))
    assert (
        separation(fit.plot("scores")) < 0.2 < 0.7 < separation(fit.plot("scores", held_out=False))
    )


def test_real_separation_survives_being_held_out():
    fit = sd.lda("cultivar ~ .", sd.datasets.load("wine"))
    own, held = (
        np.vstack([part.get_offsets() for part in fit.plot(**options).collections[:3]])
        for options in ({}, {"held_out": True})
    )
    assert_allclose(own, fit.transform())
    assert 0.01 < np.abs(held - own).mean() < 0.2
    assert "no evidence" not in words(fit.summary(None))


def test_stepwise_warns_when_the_rows_are_used_up():
    frame = noise(0, 30, 200)
    with pytest.warns(sd.StatdiscWarning, match=r"holds 2\d columns for 30 rows"):
        sd.stepwise("y ~ .", frame)
    assert len(sd.stepwise("y ~ .", frame, size=5).selected) == 5
