"""The multinomial logit on awkward units, degenerate designs and separated classes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import statdisc as sd
from tests.support import blobs, dataset, quietly, sklearn_logit


def is_separated(X, y):
    """The definition: some direction lowers no margin of a row's class, and raises one."""
    Z, classes = np.c_[np.ones(len(X)), X], np.eye(y.max() + 1)
    margins = np.array(
        [np.kron(classes[r] - rival, z) for z, r in zip(Z, y, strict=True) for rival in classes]
    )
    best = linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1))
    return -best.fun > 1e-6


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


def test_complete_separation_is_named_and_still_predicts():
    data = blobs()
    data["x1"] += 20 * np.repeat([0, 1, 2], 40)
    with pytest.warns(sd.StatdiscWarning, match="Complete separation by 'x1':.*are withheld"):
        fit = sd.multilogit("y ~ .", data, penalty=0)
    assert fit.separated and not fit.converged
    for withheld in (fit.bse, fit.pvalues, fit.conf_int(), fit.cov_params(), fit.margins()["se"]):
        assert withheld.isna().to_numpy().all()
    assert fit.error("apparent").rate == fit.error("cv").rate == 0
    assert fit.llr == pytest.approx(2 * 120 * np.log(3))
    assert "std err" not in fit.summary(None).as_text()
    assert np.isfinite(fit.update(penalty="firth").bse.to_numpy()).all()


def test_a_dummy_inside_one_class_is_quasi_complete_separation():
    data = blobs().assign(flag=(np.arange(120) < 5).astype(int))
    with pytest.warns(sd.StatdiscWarning, match="Quasi-complete separation by 'flag': in 5 rows"):
        fit = sd.multilogit("y ~ .", data, penalty=0)
    # In the limit those rows are predicted with certainty, and the others fitted without them.
    assert fit.llf == pytest.approx(sd.multilogit("y ~ x1 + x2", data.iloc[5:]).llf, abs=1e-6)


@pytest.mark.parametrize(("name", "kind"), [("penguins", "Complete"), ("iris", "Quasi-complete")])
def test_separated_real_data_has_finite_estimates_under_firth(name, kind):
    with pytest.warns(sd.StatdiscWarning, match=f"^{kind} separation"):
        fit = sd.multilogit("species ~ .", dataset(name))
    firth = fit.update(penalty="firth")
    assert fit.separated and fit.params.equals(firth.params) and fit.pvalues.equals(firth.pvalues)
    assert firth.converged and np.isfinite(firth.bse.to_numpy()).all()
    assert firth.error("apparent").rate < 0.03


def test_one_overlapping_pair_is_not_separation():
    x = np.r_[np.arange(-50.0, 0), 1e-4, -1e-4, np.arange(1.0, 51)]
    assert sd.multilogit("y ~ x", {"y": np.repeat([0, 1], 51), "x": x}).converged


def test_the_diagnosis_agrees_with_the_definition():
    rng, verdicts = np.random.default_rng(0), []
    for trial in range(120):
        classes, rows, columns = rng.integers(2, 5), rng.integers(12, 40), rng.integers(1, 5)
        y = np.arange(rows) % classes
        X = rng.normal(size=(rows, columns)) + rng.normal(size=(classes, columns))[y]
        X = X.round() if trial % 2 else X
        verdicts.append(is_separated(X, y))
        fit = quietly(sd.multilogit)("y ~ X", {"y": y, "X": X})
        assert fit.separated == verdicts[-1], trial
        assert fit.converged and ("Firth" in repr(fit)) == verdicts[-1], trial
        assert quietly(fit.update)(penalty=0).converged != verdicts[-1], trial
    assert 30 < sum(verdicts) < 90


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


def test_resampling_survives_the_loss_of_the_reference_class():
    data = blobs().iloc[39:]
    fit = sd.multilogit("y ~ .", data, reference="a", penalty=1)
    with pytest.warns(sd.StatdiscWarning, match="whole class 'a'"):
        left_out = fit.error("loo")
    assert left_out.failed == 0 and left_out.proba.iloc[0]["a"] == 0


def test_too_many_coefficients_are_refused():
    data = pd.DataFrame({"y": np.arange(3000) % 30, "f": pd.Categorical(np.arange(3000) // 10)})
    with pytest.raises(sd.StatdiscError, match="8,700 coefficients"):
        sd.multilogit("y ~ f", data)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"reference": "B"}, "Did you mean 'b'"),
        ({"reference": ["a"]}, "one class label"),
        ({"penalty": "frith"}, "Did you mean 'firth'"),
        ({"penalty": -1}, "at least 0"),
        ({"penalty": True}, "must be a number"),
    ],
)
def test_bad_keywords_are_refused(keywords, message):
    with pytest.raises(sd.StatdiscError, match=message):
        sd.multilogit("y ~ .", blobs(), **keywords)
