"""The multinomial logit on awkward units, and on designs that are aliased, large or wide."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from tests.support import blobs, sklearn_logit


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e9), (1e-12, 0), (1e12, 0), ([1e6, 1], 0)])
def test_units_leave_the_likelihood_and_the_tests_alone(scale, shift):
    data = blobs()
    data[["x1", "x2"]] = data[["x1", "x2"]] * scale + shift
    fit, plain = sd.multilogit("y ~ .", data), sd.multilogit("y ~ .", blobs())
    assert round(fit.llf, 4) == -61.9301
    assert fit.predict().equals(plain.predict())
    assert_allclose(fit.tvalues.iloc[1:], plain.tvalues.iloc[1:], atol=1e-5)
    assert_allclose(fit.margins()["z"], plain.margins()["z"], atol=1e-4)


def test_a_shifted_column_keeps_its_standard_error():
    fit = sd.multilogit("y ~ .", blobs().eval("x2 = x2 + 200"))
    assert round(fit.bse.loc["x2", "c"], 3) == 0.574


def test_a_far_point_has_probabilities():
    proba = sd.multilogit("y ~ .", blobs()).predict_proba({"x1": [1e12], "x2": [-1e12]})
    assert proba.iloc[0].tolist() == pytest.approx([0, 1, 0], abs=1e-300)


@pytest.mark.parametrize("penalty", [None, "firth"])
@pytest.mark.parametrize(("term", "name"), [("I(x1 + x2)", r"I\(x1 \+ x2\)"), ("one", "one")])
def test_an_aliased_column_is_named_and_left_out(term, name, penalty):
    with pytest.warns(sd.StatdiscWarning, match=name):
        fit = sd.multilogit(f"y ~ x1 + x2 + {term}", blobs().assign(one=7.0), penalty=penalty)
    plain = sd.multilogit("y ~ x1 + x2", blobs(), penalty=penalty)
    pd.testing.assert_frame_equal(fit.conf_int(), plain.conf_int())
    assert fit.aic == pytest.approx(plain.aic)
    assert_allclose(fit.margins(), plain.margins(), atol=1e-7)


def test_ten_classes_and_a_factor_of_a_hundred_levels():
    counts = np.random.default_rng(0).integers(1, 9, size=(100, 10))
    level, y = np.divmod(np.arange(1000), 10)
    data = pd.DataFrame({"y": y, "f": pd.Categorical(level), "n": counts.ravel()})
    fit = sd.multilogit("y ~ f", data, weights="n")
    assert fit.converged
    shares = counts / counts.sum(axis=1, keepdims=True)
    assert_allclose(fit.predict_proba().iloc[::10], shares, atol=1e-8)


def test_a_ridge_takes_more_columns_than_rows():

    X, y = np.random.default_rng(0).normal(size=(30, 200)), np.arange(30) % 3
    fit = sd.multilogit("y ~ .", pd.DataFrame(X).add_prefix("x").assign(y=y), penalty=4)
    theirs = sklearn_logit(4, tol=1e-12).fit((X - X.mean(axis=0)) / X.std(axis=0), y)
    assert_allclose(
        fit.params.iloc[1:].T * X.std(axis=0), theirs.coef_[1:] - theirs.coef_[0], atol=1e-6
    )
