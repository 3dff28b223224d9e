"""The fast searches and the shortcuts of the nearest-neighbour rule, against the definition."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from statdisc.families.neighbors import search
from statdisc.families.neighbors.knn import KNN
from statdisc.families.neighbors.search import Index
from statdisc.learn.decision import Decision
from statdisc.learn.sample import Sample
from statdisc.pipeline.pipeline import refit_scores

seeds = st.integers(0, 10_000)


def all_distances(queries, points, p=2):
    return np.linalg.norm(queries[:, None] - points, ord=p, axis=2)


def votes_by_definition(sample, X, k, p=2):
    """Unscaled, and exact for whole numbers."""
    proba = []
    for distances in all_distances(X, sample.X, p):
        kth = np.sort(np.repeat(distances, sample.w.astype(int)))[k - 1]
        votes = np.bincount(sample.y, sample.w * (distances <= kth))
        proba.append(votes / votes.sum())
    return np.array(proba)


def lattice(rng, rows, columns, weighted=False):
    """Small whole numbers, whose distances tie often."""
    X = rng.integers(4, size=(rows, columns)).astype(float)
    weights = rng.integers(1, 4, rows).astype(float) if weighted else None
    return Sample.from_arrays(X, np.arange(rows) % 3, weights)


AWKWARD = {
    "plain": lambda X, rng: X,
    "far from the origin": lambda X, rng: X + 1e9,
    "tiny": lambda X, rng: X * 1e-30,
    "one column dominates": lambda X, rng: X * np.r_[1e7, np.ones(X.shape[1] - 1)],
    "clusters below single precision": lambda X, rng: 1e-8 * X + rng.integers(2, size=(len(X), 1)),
    "outliers": lambda X, rng: X * np.where(np.arange(len(X)) % 50, 1, 1e20)[:, None],
    "a far query": lambda X, rng: np.r_[X[:-1], X[-1:] * 1e40],
    "ties": lambda X, rng: X.round(),
    "all equal": lambda X, rng: 0 * X,
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("how", ["by_tiles", "by_products", "by_tree", "exhaustively"])
def test_searches_are_exact(kind, how):
    rng = np.random.default_rng(0)
    points, queries = np.split(AWKWARD[kind](rng.normal(size=(844, 9)), rng), [701])
    distances, found = getattr(Index(points, 2), how)(queries, 6)
    every = all_distances(queries, points)
    assert_allclose(distances, np.sort(every)[:, :6], rtol=1e-13)
    assert_allclose(np.take_along_axis(every, found, 1), distances, rtol=1e-13)
    assert all(len(set(row)) == 6 for row in found)


@given(seeds, st.integers(1, 100), st.integers(1, 40), st.integers(1, 9))
def test_screen_takes_any_shape(seed, rows, columns, queries):
    rng = np.random.default_rng(seed)
    points, new = rng.normal(size=(rows, columns)), rng.normal(size=(queries, columns))
    k = rng.integers(1, rows + 1)
    found = Index(points, 2).by_tiles(new, k)[1]
    assert_array_equal(found, np.argsort(all_distances(new, points))[:, :k])


@pytest.mark.parametrize("p", [1, 1.5, 2, 8, np.inf])
@pytest.mark.parametrize("columns", [3, 12])
def test_large_searches_equal_the_definition(monkeypatch, p, columns):
    monkeypatch.setattr(search, "SMALL", 0)
    rng = np.random.default_rng(1)
    points, queries = rng.normal(size=(300, columns)), rng.normal(size=(40, columns))
    distances, _ = Index(points, p).nearest(queries, 4)
    assert_allclose(distances, np.sort(all_distances(queries, points, p))[:, :4], rtol=1e-12)


@given(seeds, st.integers(1, 30), st.sampled_from([1, 2, np.inf]), st.booleans())
def test_all_tied_neighbours_vote(seed, k, p, weighted):
    rng = np.random.default_rng(seed)
    sample, X = lattice(rng, 60, 3, weighted), lattice(rng, 20, 3).X
    rule = KNN(k, "minkowski", scale=False, p=p).fit(sample)
    assert_allclose(rule.proba(X), votes_by_definition(sample, X, k, p))


def test_ties_have_no_cap():
    rng = np.random.default_rng(2)
    sample = lattice(rng, 30_000, 2, weighted=True)
    rule = KNN(3, scale=False).fit(sample)
    assert_allclose(rule.proba(sample.X[:9]), votes_by_definition(sample, sample.X[:9], 3))


@given(seeds, st.sampled_from(["euclidean", "manhattan", "mahalanobis"]))
def test_ties_survive_other_units_and_row_order(seed, metric):
    rng = np.random.default_rng(seed)
    sample = lattice(rng, 50, 3)
    moved = replace(sample, X=sample.X * [0.1, 7, 1e-9] + [1e6, 0, 0])
    before = KNN(4, metric).fit(sample).score(sample.X)
    after = KNN(4, metric).fit(moved.take(rng.permutation(50))).score(moved.X)
    assert_allclose(after.proba, before.proba)
    assert_array_equal(Decision()(after), Decision()(before))


@given(seeds, st.booleans())
def test_path_equals_separate_fits(seed, weighted):
    rng = np.random.default_rng(seed)
    sample, X = lattice(rng, 40, 4, weighted), lattice(rng, 15, 4).X
    methods = [KNN(k, metric) for k in (9, 1, 2, 40, 2) for metric in ("euclidean", "manhattan")]
    for method, scores in zip(methods, KNN.path(methods, sample, X), strict=True):
        alone = method.fit(sample).score(X)
        assert_allclose(scores.proba, alone.proba)
        assert_array_equal(Decision()(scores), Decision()(alone))


@given(seeds, st.integers(1, 12), st.sampled_from(["euclidean", "manhattan"]), st.data())
def test_leave_one_out_equals_the_refits(seed, k, metric, data):
    rng = np.random.default_rng(seed)
    scale, weighted, tied, priors = (data.draw(st.booleans()) for _ in range(4))
    sample = lattice(rng, 24, 3, weighted)
    if not tied:
        sample = replace(sample, X=rng.standard_t(2, size=(24, 3)))
    if priors:
        sample = replace(sample, given_priors=np.array([0.2, 0.5, 0.3]))
    method = KNN(k, metric, scale)
    quick = method.leave_one_out(sample)
    done = np.flatnonzero(~np.isnan(quick.proba[:, 0]))
    assert len(done) >= 22
    for i in done:
        literal = refit_scores(method, sample.take(np.delete(np.arange(24), i)), sample.X[[i]])
        assert_allclose(quick.proba[i], literal.proba[0])
        assert Decision()(quick)[i] == Decision()(literal)[0]


def test_leave_one_out_hands_back_rows_that_a_class_or_column_hangs_on():
    X = np.c_[np.arange(10.0), np.arange(10) == 3]
    sample = Sample.from_arrays(X, np.array([0, 1] * 4 + [0, 2]))
    assert np.flatnonzero(np.isnan(KNN(2).leave_one_out(sample).proba[:, 0])).tolist() == [3, 9]


def test_a_pickle_leaves_out_what_a_search_built():
    points = np.random.default_rng(3).normal(size=(500, 9))
    index = Index(points, 2)
    fresh = pickle.dumps(index)
    found = index.by_tiles(points[:5], 3)[1]
    assert pickle.dumps(index) == fresh
    assert_array_equal(pickle.loads(fresh).by_tiles(points[:5], 3)[1], found)
