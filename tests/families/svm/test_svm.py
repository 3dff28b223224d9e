"""The support vector machine and its calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.svm import SVC

import statdisc as sd
from statdisc.families.svm import machines as svm, solver
from statdisc.families.svm.calibration import couple, fit_sigmoids
from statdisc.learn.sample import Sample
from tests.support import blobs, dataset, survey
from tests.support.nonparametric_cases import each_case, halves

seeds = st.integers(0, 10_000)


@pytest.fixture(params=["libsvm", "interior"])
def either_solver(request, monkeypatch):
    steps = 10**6 if request.param == "libsvm" else 0
    monkeypatch.setattr(svm, "steps_worth_trying", lambda Z, y: steps)


@each_case("svm", "kernel")
def test_machines_agree_with_e1071(case, either_solver):
    formula, train, test = halves(case)
    fit = sd.svm(formula, train, kernel=case["kernel"], C=case["C"])
    values = {}
    for (a, b), column in fit.decision_values(test[:20]).items():
        values[f"{a}/{b}"], values[f"{b}/{a}"] = column, -column
    assert_allclose(pd.DataFrame(values)[case["pairs"]], case["values"], atol=1e-4)
    assert fit.n_support.sum() == case["vectors"]
    # e1071 counts the pairs' votes; the calibrated posterior differs near a boundary only.
    assert (fit.predict(test).astype(str) == case["decision"]).mean() > 0.95


def test_coefficients_give_the_decision_values_in_the_datas_units():
    wine = dataset("wine")
    fit = sd.svm("cultivar ~ .", wine)
    X = np.c_[np.ones(len(wine)), wine.drop(columns="cultivar")]
    assert_allclose(X @ fit.coefficients, fit.decision_values(), atol=1e-9)
    assert_allclose(fit.summary(error=None).tables["Separating hyperplanes"], fit.coefficients)
    with pytest.raises(sd.StatdiscError, match="linear kernel"):
        fit.update(kernel="rbf").coefficients  # noqa: B018


def test_decision_values_have_a_row_for_each_row():
    fit = sd.svm("y ~ .", blobs())
    new = pd.DataFrame({"x1": [0, np.nan], "x2": [0, 0]}, index=["u", "v"])
    assert fit.decision_values(new).isna().sum(axis=1).to_dict() == {"u": 0, "v": 3}
    assert fit.decision_values(new[:0]).shape == (0, 3)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
def test_unscaled_machines_are_scikit_learns(kernel):
    data = blobs()[:80]
    keywords = {"kernel": kernel, "C": 0.5, "gamma": 0.1, "degree": 2, "coef0": 0.3}
    X = data[["x1", "x2"]]
    expected = -SVC(tol=1e-8, **keywords).fit(X, data["y"]).decision_function(X)
    found = sd.svm("y ~ .", data, scale=False, **keywords).decision_values()
    assert_allclose(found["a", "b"], expected, atol=1e-4)


def test_probabilities_come_near_the_true_posterior():
    rng = np.random.default_rng(0)
    y = (rng.random(1500) < 0.3).astype(int)
    new = np.linspace(-1, 3, 9)
    fit = sd.svm("y ~ x", {"y": y, "x": rng.normal(2 * y)})
    truth = expit(2 * new - 2 + np.log(0.3 / 0.7))
    assert_allclose(fit.predict_proba({"x": new})[1], truth, atol=0.05)


def test_a_machine_that_learns_noise_by_heart_stays_unsure():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 10))).add_prefix("x")
    fit = sd.svm("y ~ .", noise.assign(y=np.arange(200) % 2), kernel="rbf", C=1000)
    assert (np.sign(fit.decision_values()[0, 1]) == [1, -1] * 100).all()
    assert_allclose(fit.predict_proba()[0].iloc[::2].median(), 0.5, atol=0.15)


def test_a_class_of_one_row_can_be_calibrated():
    data = pd.concat([blobs(), pd.DataFrame({"y": ["d"], "x1": [9.0], "x2": [9.0]})])
    assert sd.svm("y ~ .", data).predict(data[-1:]).tolist() == ["d"]


def test_an_early_stop_is_warned_of(monkeypatch):
    monkeypatch.setattr(solver, "_ITERATIONS", 3)
    with pytest.warns(sd.StatdiscWarning, match="before it converged"):
        sd.svm("y ~ .", blobs(), kernel="rbf")


@pytest.mark.parametrize("seed", range(5))
def test_the_sigmoid_maximises_platts_likelihood(seed):
    rng = np.random.default_rng(seed)
    first = np.arange(60) < 25
    values, w = rng.normal(2.0 * first - 1), rng.integers(1, 4, 60).astype(float)
    target = np.where(first, (w[:25].sum() + 1) / (w[:25].sum() + 2), 1 / (w[25:].sum() + 2))

    def loss(theta):
        p = expit(theta[0] * values + theta[1])
        return -w @ (target * np.log(p) + (1 - target) * np.log1p(-p))

    best = minimize(loss, [1, 0], method="Nelder-Mead", tol=1e-6).x
    assert_allclose(fit_sigmoids(values, first, w, np.array([len(w)]))[:, 0], best, atol=5e-3)


@given(seeds, st.integers(2, 8))
def test_coupling_recovers_a_posterior_from_its_pairwise_odds(seed, classes):
    proba = np.random.default_rng(seed).dirichlet(np.full(classes, 2), size=5)
    assert_allclose(couple(np.log(proba[:, :, None] / proba[:, None, :])), proba, atol=1e-10)


def test_uncalibrated_scores_rank_as_scikit_learns():
    data = blobs()
    X, y = data[["x1", "x2"]].to_numpy(), np.repeat([0, 1, 2], 40)
    expected = SVC(kernel="linear", tol=1e-8).fit(X, y).decision_function(X)
    found = svm.SVM(scale=False).decision_values(Sample.from_arrays(X, y), X)
    assert_allclose(found, expected, atol=5e-3)


def test_uncalibrated_scores_put_an_absent_class_last():
    X = np.array([[0.0], [1], [3], [4]])
    sample = replace(Sample.from_arrays(X, np.array([0, 0, 2, 2])), classes=tuple("abc"))
    scores = svm.SVM().decision_values(sample, X)
    assert scores.argmax(axis=1).tolist() == [0, 0, 2, 2]
    assert scores.argmin(axis=1).tolist() == [1] * 4


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"kernel": "gaussian"}, "'linear', 'rbf'"),
        ({"C": 0}, "C must be a number above 0"),
        ({"gamma": "scale"}, "gamma must be a number"),
        ({"degree": 2.5}, "whole number"),
    ],
)
def test_bad_settings_are_refused(keywords, message):
    with pytest.raises(sd.StatdiscError, match=message):
        sd.svm("y ~ .", blobs(), **keywords)


@pytest.mark.slow
def test_an_svm_is_the_same_in_a_process_of_its_own(monkeypatch):
    expected = sd.svm("y ~ .", survey(), kernel="rbf").predict_proba()
    monkeypatch.setattr(solver, "_BRIEF_STEPS", 5000)
    monkeypatch.setattr(solver, "can_run_aside", lambda: True)
    found = sd.svm("y ~ .", survey(), kernel="rbf").predict_proba()
    assert_frame_equal(found, expected, check_exact=True)
