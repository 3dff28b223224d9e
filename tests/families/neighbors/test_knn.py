"""The nearest-neighbour rule as a user meets it."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import statdisc as sd
from tests.support import blobs, dataset, outside
from tests.support.nonparametric_cases import each_case, halves

LINE = pd.DataFrame({"y": list("aabbb"), "x": [0.0, 1, 3, 4, 9]}, index=list("vwxyz"))


def at(fit, x):
    return fit.predict_proba({"x": [x]}).iloc[0].tolist()


@each_case("knn", "k", "scale")
def test_agrees_with_class_knn(case):
    formula, train, test = halves(case)
    fit = sd.knn(formula, train, k=case["k"], scale=case["scale"])
    clear = np.array(case["clear"])
    assert clear.mean() > 0.6
    assert (fit.predict(test).astype(str) == case["decision"])[clear].all()
    assert_allclose(fit.predict_proba(test).max(axis=1)[clear], np.array(case["share"])[clear])


def test_vowel_figure_of_the_elements_of_statistical_learning():
    vowel = pd.read_csv(outside("published/esl_vowel.csv"))
    train, test = (vowel[vowel["is_train"] == flag].filter(regex=r"^(y|x\.)") for flag in (1, 0))
    fit = sd.knn("y ~ .", train, k=1, scale=False)
    assert fit.error("apparent").rate == 0
    assert round(fit.error(test).rate, 2) == 0.44


@pytest.mark.parametrize(
    ("keywords", "metric", "options"),
    [
        ({}, "seuclidean", lambda X: {"V": X.var(axis=0, ddof=1)}),
        ({"scale": False}, "euclidean", lambda X: {}),
        ({"metric": "manhattan", "scale": False}, "cityblock", lambda X: {}),
        (
            {"metric": "minkowski", "p": 3},
            "minkowski",
            lambda X: {"p": 3, "w": X.std(0, ddof=1) ** -3},
        ),
        ({"metric": "minkowski", "p": np.inf, "scale": False}, "chebyshev", lambda X: {}),
        ({"metric": "mahalanobis"}, "mahalanobis", lambda X: {"VI": np.linalg.inv(np.cov(X.T))}),
    ],
)
def test_neighbors_are_at_scipys_distances(keywords, metric, options):
    wine = dataset("wine")
    train, new = wine.iloc[::2], wine.iloc[1:40:2]
    X, Q = (part.drop(columns="cultivar").to_numpy() for part in (train, new))
    every = pd.DataFrame(cdist(Q, X, metric, **options(X)), new.index, train.index)
    found = sd.knn("cultivar ~ .", train, k=3, **keywords).neighbors(new)
    for row, distances in every.iterrows():
        voters = distances[distances <= distances.nsmallest(3).max() * (1 + 1e-10)]
        assert set(found.loc[row, "neighbor"]) == set(voters.index)
        assert_allclose(found.loc[row, "distance"], voters.sort_values())


def test_neighbors_keep_both_indexes_and_skip_rows_that_cannot_be_scored():
    fit = sd.knn("y ~ x", LINE, k=1, scale=False, weights=[1, 2, 1, 1, 1])
    found = fit.neighbors(pd.DataFrame({"x": [np.nan, 2, 8]}, index=["lost", "tied", "far"]))
    assert found.reset_index().to_numpy().tolist() == [
        ["tied", "w", "a", 1, 2],
        ["tied", "x", "b", 1, 1],
        ["far", "z", "b", 1, 1],
    ]
    assert fit.neighbors(LINE[:0]).shape == (0, 4)


def test_neighbors_name_the_learning_rows_after_others_were_dropped():
    fit = sd.knn("y ~ x", LINE.assign(x=[np.nan, 1, 3, 4, 9]), k=1)
    assert fit.neighbors()["neighbor"].to_dict() == {row: row for row in "wxyz"}


def test_a_tied_vote_goes_to_the_nearer_class_and_then_by_class_order():
    fit = sd.knn("y ~ x", LINE, k=2)
    assert at(fit, 2.1) == [0.5, 0.5]
    assert fit.predict({"x": [1.9, 2.1, 2]}).tolist() == ["a", "b", "a"]


def test_priors_reweight_the_votes():
    # One vote from the 2 cases of a, and two from the 3 of b.
    assert at(sd.knn("y ~ x", LINE, k=3), 2.6) == pytest.approx([1 / 3, 2 / 3])
    assert at(sd.knn("y ~ x", LINE, k=3, priors="equal"), 2.6) == pytest.approx([3 / 7, 4 / 7])


def test_no_level_of_a_factor_is_special():
    data = {"y": list("aabbcc"), "f": list("uuvvww")}
    found = sd.knn("y ~ f", data, k=6, scale=False).neighbors(data)
    assert set(found["distance"].round(9)) == {0, round(2**0.5, 9)}


def test_mahalanobis_ignores_any_linear_recoding():
    data = blobs()
    plain = sd.knn("y ~ x1 + x2", data, metric="mahalanobis")
    mixed = sd.knn("y ~ I(x1 + 50*x2) + I(x2 - 3)", data, metric="mahalanobis")
    assert_allclose(mixed.predict_proba(), plain.predict_proba())
    with pytest.warns(sd.StatdiscWarning, match=r"I\(x1 \+ x2\)"):
        aliased = sd.knn("y ~ x1 + x2 + I(x1 + x2)", data, metric="mahalanobis")
    assert_allclose(aliased.predict_proba(), plain.predict_proba())


def test_summary_shows_which_column_rules_an_unscaled_distance():
    wine = dataset("wine")
    variances = wine.drop(columns="cultivar").var()
    table = sd.knn("cultivar ~ .", wine, scale=False).summary(error=None).tables["Columns"]
    assert_allclose(table["share"], variances / variances.sum())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"k": 6}, "only 5 cases"),
        ({"k": 2.5}, "whole number"),
        ({"metric": "manhatan"}, "Did you mean 'manhattan'"),
        ({"p": 3}, "needs metric='minkowski'"),
        ({"metric": "minkowski", "p": 0.5}, "at least 1"),
        ({"scale": "no"}, "True or False"),
    ],
)
def test_bad_settings_are_refused(keywords, message):
    with pytest.raises(sd.StatdiscError, match=message):
        sd.knn("y ~ x", LINE, **keywords)


@pytest.mark.parametrize(
    ("method", "keywords"), [(sd.knn, {}), (sd.knn, {"metric": "manhattan"}), (sd.kda, {})]
)
def test_no_matrix_of_rows_by_queries_is_held(monkeypatch, method, keywords):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # each thread has a block of its own
    rows = 4000
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 9))).add_prefix("x")
    fit = method("y ~ .", data.assign(y=np.arange(rows) % 2), **keywords)
    fit.predict(data[:300])  # imports and compilation are not counted
    tracemalloc.start()
    fit.predict(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows * rows
