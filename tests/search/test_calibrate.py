"""Calibrating a rule's probabilities."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit

import statdisc as sd
from tests.support import blobs, mixed, noise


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
