"""The paths that only many rows, many columns or threads reach, against plain numpy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import norm
from sklearn.svm import SVC

import statdisc as sd
from statdisc.assess import refits
from statdisc.families.logit.multinomial import Multinomial
from statdisc.families.neighbors.search import Index
from statdisc.families.svm.machines import Machines
from tests.support.large_data import classes


@pytest.mark.parametrize("scheme", [sd.CV(12), sd.Bootstrap(3, "oob")], ids=["cv", "bootstrap"])
@pytest.mark.parametrize("method", [sd.lda, sd.qda, sd.tree])
def test_shortcuts_on_threads_equal_the_refits(pools, monkeypatch, method, scheme):
    frame, _, y = classes(5_200, 20)
    fit, batches, threaded = method("y ~ .", frame), [], refits.stream_products

    def counted(function, tasks):
        return threaded(lambda task: batches.append(task) or function(task), tasks)

    monkeypatch.setattr(refits, "stream_products", counted)
    error = fit.error(scheme)
    splits = list(scheme.split(frame, y))
    assert sum(map(len, batches)) == len(splits)
    assert pools
    held = [method("y ~ .", frame.iloc[a]).predict_proba(frame.iloc[b]) for a, b in splits]
    assert_allclose(error.proba.dropna(), pd.concat(held).groupby(level=0).mean(), atol=1e-9)


def test_the_logit_on_many_rows_solves_its_score_equations(pools):
    frame, X, y = classes(60_000, 18, seed=1)
    X = X / 4 + np.random.default_rng(0).normal(size=X.shape)
    frame.iloc[:, :-1] = X
    fit, Z = sd.multilogit("y ~ .", frame), np.c_[np.ones(len(y)), X]
    p = softmax(np.c_[np.zeros(len(y)), Z @ fit.params.to_numpy()], axis=1)
    blocks = [[Z.T * (p[:, r] * ((r == s) - p[:, s])) @ Z for s in (1, 2)] for r in (1, 2)]
    assert pools
    assert_allclose(Z.T @ (np.eye(3)[y] - p), 0, atol=1e-4)
    assert_allclose(fit.cov_params(), np.linalg.inv(np.block(blocks)), atol=1e-12)
    assert_allclose(fit.predict_proba(), p, atol=1e-10)
    assert fit.llf == pytest.approx(np.log(p[np.arange(len(y)), y]).sum())
    slopes = np.r_[0, fit.params.loc["x0"]]
    effects = (p * (slopes - (p @ slopes)[:, None])).mean(axis=0)
    assert_allclose(fit.margins().xs("x0", level="term")["effect"], effects, atol=1e-8)


def test_the_logit_on_many_rows_starts_near_its_maximum(calls):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=6_000)
    factored = calls(Multinomial, "curvature")
    fit = sd.multilogit("y ~ x", {"y": y, "x": rng.normal(size=6_000) + y})
    objective, start, _ = factored[0]
    # From no slopes it would have about 660 to climb.
    assert objective.evaluate(start)[0] == pytest.approx(fit.llf, abs=1)


def test_stepwise_among_over_a_thousand_columns_has_the_lambda_of_determinants():
    frame, X, y = classes(80, 1_100)
    fit = sd.stepwise("y ~ .", frame, size=3)
    chosen = X[:, [int(name[1:]) for name in fit.selected]]
    within = sum(np.cov(chosen[y == r].T, ddof=0) * (y == r).sum() for r in range(3))
    wilks = np.linalg.det(within) / np.linalg.det(np.cov(chosen.T, ddof=0) * 80)
    assert fit.steps["wilks"].iloc[-1] == pytest.approx(wilks)


def test_densities_over_many_rows_and_queries_are_their_definitions(pools):
    frame, X, y = classes(7_000, 2, 2)
    kernels, normals = [], []
    for own in (X[y == 0], X[y == 1]):
        sds = own.std(axis=0, ddof=1)
        kernels.append(logsumexp(norm.logpdf(X[::70, None], own, sds / 2).sum(axis=2), axis=1))
        normals.append(norm.logpdf(X, own.mean(axis=0), sds).sum(axis=1) + np.log(len(own)))
    found = sd.kda("y ~ .", frame, bandwidth=0.5).predict_proba()[::70]
    assert pools
    assert_allclose(found, softmax(np.transpose(kernels), axis=1), atol=1e-10)
    found = sd.naive_bayes("y ~ .", frame).predict_proba(pd.concat([frame] * 3))[-7_000:]
    assert_allclose(found, softmax(np.transpose(normals), axis=1), atol=1e-10)


@pytest.mark.parametrize(("columns", "search"), [(3, "by_tree"), (12, "by_screen")])
def test_many_queries_take_a_fast_search_and_get_the_nearest_rows(calls, columns, search):
    frame, X, y = classes(1_500, columns)
    searches = calls(Index, search)
    found = sd.knn("y ~ .", frame, scale=False).predict_proba(frame)
    assert searches
    assert_allclose(found, np.eye(3)[y[cdist(X, X).argsort(axis=1)[:, :5]]].mean(axis=1))


def test_many_repeated_rows_are_searched_once_and_vote_as_their_counts(calls):
    rng, searches = np.random.default_rng(0), calls(Index, "nearest")
    frame = pd.DataFrame({"x": rng.integers(6, size=6_000), "y": rng.integers(3, size=6_000)})
    found = sd.knn("y ~ x", frame).predict_proba({"x": range(6)})
    assert_allclose(found, pd.crosstab(frame["x"], frame["y"], normalize="index"))
    assert {len(index.points) for index, *_ in searches} == {6 * 3}


def test_machines_trained_on_threads_and_read_in_blocks_are_scikit_learns(pools, calls):
    frame, X, y = classes(500, 2, 2)
    fit, new = sd.svm("y ~ .", frame, kernel="rbf", scale=False), classes(20_000, 2, 2, seed=1)
    blocks = calls(Machines, "values")
    expected = -SVC(gamma=0.5, tol=1e-6).fit(X, y).decision_function(new[1])
    assert pools
    assert_allclose(fit.decision_values(new[0])[0, 1], expected, atol=1e-4)
    assert len(blocks) > 1
