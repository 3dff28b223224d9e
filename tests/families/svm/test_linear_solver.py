"""The linear machine's own solver, against libsvm and the conditions that define its minimum."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import statdisc as sd
from statdisc.families.svm import interior, machines, solver
from statdisc.families.svm.cancelling import accurate_product
from statdisc.families.svm.planes import Pair
from statdisc.families.svm.solver_choice import steps_worth_trying
from tests.support import blobs, mixed, noise


@pytest.fixture
def never_libsvm(monkeypatch):
    monkeypatch.setattr(machines, "steps_worth_trying", lambda Z, y: 0)
    monkeypatch.setattr(solver, "_libsvm", None)


def awkward_pair(seed):
    """Rows with ties, dependent columns, unlike units and unlike prices, in turn."""
    rng = np.random.default_rng(seed)
    n, p = rng.choice([3, 20, 150]), rng.choice([1, 4, 12])
    X = rng.normal(size=(n, p))
    first = X[:, 0] * rng.choice([0, 1, 30]) + rng.normal(size=n) > rng.choice([0, 1.5])
    first[:2] = True, False
    X = [
        X,
        X.round(),
        np.c_[np.eye(4)[rng.integers(4, size=n)], X > 0],
        np.c_[X, X[:, 0], np.zeros(n)],
        X * 10.0 ** rng.integers(-3, 4, p),
    ][seed % 5]
    prices = 10.0 ** (rng.integers(-4, 3) + rng.uniform(-2, 0, n) * (seed % 2))
    return Pair(X - X.mean(axis=0), 2.0 * first - 1, prices)


def test_the_duals_prove_the_minimum_and_few_lie_between_their_bounds():
    for seed in range(150):
        Z, signs, prices = pair = awkward_pair(seed)
        duals, intercept, _ = pair.thinned(pair.solved(1e-6), 1e-6)
        margins = signs * (Z @ (Z.T @ (signs * duals)) + intercept)
        assert ((duals >= 0) & (duals <= prices)).all()
        assert abs(signs @ duals) < 1e-9 * duals.sum()
        assert (margins[duals < prices] > 1 - 1e-5).all()
        assert (margins[duals > 0] < 1 + 1e-5).all()
        assert ((duals > 0) & (duals < prices)).sum() <= Z.shape[1] + 1


@pytest.mark.parametrize("C", [0.05, 3])
def test_weighted_machines_and_their_support_vectors_are_libsvms(C, never_libsvm):
    frame, w = blobs(), np.arange(120) % 4 + 0.5
    X = frame[["x1", "x2"]].to_numpy()
    expected = SVC(kernel="linear", C=C, tol=1e-9, decision_function_shape="ovo")
    expected.fit(X, frame["y"], sample_weight=w)
    fit = sd.svm("y ~ .", frame, weights=w, C=C, scale=False)
    assert_allclose(fit.decision_values(), expected.decision_function(X), atol=1e-4)
    assert fit.n_support.tolist() == expected.n_support_.tolist()


def test_an_intercept_that_no_row_fixes_is_midway_between_its_limits(never_libsvm):
    # All rows are inside the margin, so the slope is C * (0 + 1 - 3 - 8). The intercept keeps
    # the value at 0 below 1, and that at 8 above -1: it lies between -0.92 and 1.
    fit = sd.svm("y ~ x", {"y": list("aabb"), "x": [0, 1, 3, 8]}, C=0.001, scale=False)
    assert_allclose(fit.coefficients["a", "b"], [0.04, -0.01])


def test_the_posteriors_are_those_from_libsvm(monkeypatch):
    found = []
    for steps in (10**6, 0):
        monkeypatch.setattr(machines, "steps_worth_trying", lambda Z, y, steps=steps: steps)
        frame = pd.concat([mixed(0), mixed(1)[:1].assign(y="alone")], ignore_index=True)
        found.append(sd.svm("y ~ .", frame, groups=np.arange(91) // 2).predict_proba())
    assert_allclose(*found, atol=1e-4)


def test_a_rare_class_in_noise_does_not_make_every_row_a_support_vector():
    # The slopes are 0, so each common row is on the margin, and 60 can balance the rare ones.
    fit = sd.svm("y ~ .", noise(0, 2500, 3).assign(y=np.arange(2500) < 60))
    assert_allclose(fit.decision_values(), 1, atol=1e-6)
    assert 60 <= fit.n_support[False] <= 60 + 4
    assert fit.n_support[True] == 60


def test_a_column_in_hundreds_of_thousands_gives_the_plane_of_one_in_thousands():
    # In either unit, the penalty on its slope is next to nothing.
    credit = sd.datasets.load("south_german")
    fit = sd.svm("risk ~ .", credit, scale=False)
    cents = sd.svm("risk ~ .", credit.assign(amount=100 * credit["amount"]), scale=False)
    assert_allclose(cents.decision_values(), fit.decision_values(), atol=1e-3)
    slopes = [each.coefficients.loc["amount"].item() for each in (cents, fit)]
    assert 100 * slopes[0] == pytest.approx(slopes[1], rel=1e-3)


def test_a_column_too_large_for_the_duals_digits_is_warned_of():
    frame = noise(0, 600, 2)
    with pytest.warns(sd.StatdiscWarning, match="scale=True"):
        sd.svm("y ~ .", frame.assign(x1=1e10 * frame["x1"]), scale=False)


def test_a_column_that_is_constant_in_a_pair_has_no_slope_there(never_libsvm):
    frame = blobs().assign(x3=lambda d: np.where(d["y"] == "c", d["x1"] ** 2, 0.3))
    assert sd.svm("y ~ .", frame).coefficients.loc["x3", ("a", "b")] == 0


def test_libsvm_takes_over_if_the_search_finds_nothing(monkeypatch):
    monkeypatch.setattr(machines, "steps_worth_trying", lambda Z, y: 0)
    expected = sd.svm("y ~ .", blobs()).decision_values()
    monkeypatch.setattr(interior, "_MOST_STEPS", 1)
    assert_allclose(sd.svm("y ~ .", blobs()).decision_values(), expected, atol=1e-4)


def test_libsvm_is_tried_on_few_rows_and_on_classes_that_lie_apart():
    Z, y = np.random.default_rng(0).normal(size=(2000, 10)), np.arange(2000) % 2
    assert steps_worth_trying(Z[:100], y[:100])
    assert steps_worth_trying(Z + 3 * y[:, None], y)
    assert not steps_worth_trying(Z, y)


def test_threads_change_no_bit():
    frame = noise(0, 8000, 10)
    with threadpool_limits(1):
        expected = sd.svm("y ~ .", frame).predict_proba()
    assert_frame_equal(sd.svm("y ~ .", frame).predict_proba(), expected, check_exact=True)


def test_a_product_that_cancels_keeps_its_digits():
    rng = np.random.default_rng(0)
    weights, rows = rng.random(200), 1e6 * rng.normal(size=(200, 1))
    rows[-1] -= weights @ rows / weights[-1]
    exact = sum(Fraction(a) * Fraction(b) for a, b in zip(weights, rows[:, 0], strict=True))
    assert accurate_product(weights, rows) == pytest.approx(float(exact), abs=1e-12)


def test_the_pairs_that_libsvm_leaves_unsettled_are_finished():
    rng, y = np.random.default_rng(0), np.arange(240) % 4
    X, w = rng.normal(size=(240, 3)) + np.array([0, 0.5, 6, 6.5])[y, None], np.ones(240)
    begun = solver.solve(X, y, w, 50, kernel="linear", C=1.0, tol=1e-6)
    assert begun.settled.tolist() == [False, True, True, True, True, False]
    found = solver.solve_linear(X, y, w, 50, C=1.0, tol=1e-6, thin=True)
    expected = SVC(kernel="linear", tol=1e-9).fit(X, y)
    assert found.converged
    assert_allclose(found.intercepts, expected.intercept_, atol=1e-4)
    assert_allclose(found.duals.sum(), np.abs(expected.dual_coef_).sum(), rtol=1e-5)
