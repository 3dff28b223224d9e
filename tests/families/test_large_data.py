"""The paths that only many rows, many columns or threads reach, against plain numpy."""

import pickle
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm
from sklearn.svm import SVC

import statdisc as sd
from statdisc.assess import refits, tally
from statdisc.base import threads
from statdisc.families.logit.likelihood import Likelihood
from statdisc.families.neighbors.search import Index
from statdisc.families.svm.machines import Machines
from statdisc.families.trees import growth, presort
from statdisc.search import losses
from tests.support import noise


def classes(rows, columns, g=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(g, size=rows)
    X = rng.normal(size=(rows, columns)) * (1 + y[:, None] / g) + rng.normal(size=(g, columns))[y]
    return pd.DataFrame(X).add_prefix("x").assign(y=y), X, y


@pytest.fixture
def pools(monkeypatch):
    """Two threads on any machine. The list gets an entry for each pool that is started."""
    started = []

    class Counted(threads.ThreadPoolExecutor):
        def __init__(self, *args):
            started.append(args)
            super().__init__(*args)

    def two():
        return 1 if threading.current_thread().name.startswith("statdisc") else 2

    monkeypatch.setattr(threads, "ThreadPoolExecutor", Counted)
    monkeypatch.setattr(threads, "thread_count", two)
    monkeypatch.setattr(refits, "thread_count", two)
    return started


@pytest.fixture
def calls(monkeypatch):
    """Watch a method. The list gets the arguments and the result of each call."""

    def watch(owner, name):
        made, method = [], getattr(owner, name)

        def watched(*args):
            made.append((*args, method(*args)))
            return made[-1][-1]

        monkeypatch.setattr(owner, name, watched)
        return made

    return watch


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("method", "rows", "g"), [(sd.lda, 100_000, 3), (sd.lda, 220_000, 30), (sd.qda, 220_000, 3)]
)
def test_moments_summed_in_blocks_are_numpys(pools, method, rows, g, weighted):
    frame, X, y = classes(rows, 20, g)
    w = np.arange(rows) % 3 + 1 if weighted else np.ones(rows, dtype=int)
    fit = method("y ~ .", frame, weights=w)
    means = [np.average(X[y == r], axis=0, weights=w[y == r]) for r in range(g)]
    each = np.array([np.cov(X[y == r].T, fweights=w[y == r]) for r in range(g)])
    pooled = np.average(each, axis=0, weights=np.bincount(y, w) - 1)
    assert pools
    assert_allclose(fit.means, means, atol=1e-11)
    assert_allclose(fit.covariance, pooled if method is sd.lda else np.vstack(each), atol=1e-11)
    S = [pooled] * g if method is sd.lda else each
    logs = np.array([multivariate_normal(means[r], S[r]).logpdf(X[::997]) for r in range(g)])
    expected = softmax(logs.T + np.log(np.bincount(y, w)), axis=1)
    assert_allclose(fit.predict_proba(frame)[::997], expected, atol=1e-9)


def test_a_rare_class_and_a_rare_level_are_found_among_many_rows(pools):
    frame, X, y = classes(120_000, 2, 2)
    y[[1, 2, 3]] = 2  # rows that a glance at every 121st passes over
    level = pd.Categorical(np.where(np.isin(np.arange(len(y)), [5, 6]), "rare", "usual"))
    fit = sd.lda("y ~ x0 * x1 + g", frame.assign(y=pd.Categorical(y), g=level))
    columns = np.c_[X, level == "usual", X.prod(axis=1)]
    assert pools
    assert_allclose(fit.means, [columns[y == r].mean(axis=0) for r in range(3)], atol=1e-12)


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
    factored = calls(Likelihood, "curvature")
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


def test_a_tree_that_shares_its_columns_among_threads_finds_the_best_cut(pools):
    frame, X, y = classes(30_000, 20)
    root = sd.tree("y ~ .", frame, max_depth=1).splits.iloc[0]
    left = np.eye(3)[y[X.argsort(axis=0)]].cumsum(axis=0)[:-1]
    sides = (left, np.bincount(y) - left)
    purity = sum((counts**2).sum(axis=2) / counts.sum(axis=2) for counts in sides)
    assert pools
    assert root["variable"] == f"x{purity.max(axis=0).argmax()}"
    assert root["improvement"] == pytest.approx(purity.max() - (np.bincount(y) ** 2).sum() / len(y))


def test_a_tree_is_the_same_when_one_call_sorts_it_and_one_grows_it(pools, monkeypatch):
    frame = classes(30_000, 20)[0]
    shared = sd.tree("y ~ .", frame, max_depth=3, cp=0)
    assert pools
    monkeypatch.setattr(presort, "_BLOCK", 10**9)
    monkeypatch.setattr(growth, "_LARGE", 10**9)
    at_once = sd.tree("y ~ .", frame, max_depth=3, cp=0)
    assert_frame_equal(shared.nodes, at_once.nodes)
    assert_frame_equal(shared.splits, at_once.splits)


def test_copies_of_columns_put_the_cp_table_on_threads_and_leave_it_the_same(pools):
    frame = classes(3_000, 2)[0]
    plain = sd.tree("y ~ .", frame).cp_table
    assert not pools
    copies = {f"z{j}": frame[f"x{j % 2}"] for j in range(18)}
    threaded = sd.tree("y ~ .", frame.assign(**copies)).cp_table
    assert pools
    assert_frame_equal(threaded, plain)


def test_the_cp_table_is_the_same_on_one_thread(pools, monkeypatch):
    frame = classes(3_000, 20)[0]
    threaded = sd.tree("y ~ .", frame).cp_table
    assert pools
    monkeypatch.setattr(threads, "thread_count", lambda: 1)
    assert_frame_equal(threaded, sd.tree("y ~ .", frame).cp_table)


@pytest.mark.parametrize("complete", [True, False])
def test_a_trees_refits_seek_surrogates_only_if_a_row_can_need_one(calls, complete):
    frame = classes(200, 3)[0]
    frame.loc[0, "x0"] = 0 if complete else np.nan
    fit = sd.tree("y ~ .", frame)
    grown = calls(growth.Grower, "grow")
    fit.error("cv")
    assert any((tree.splits.agreement < 1).any() for *_, tree in grown) != complete


def test_the_measure_of_many_rows_is_that_of_their_table(pools):
    codes = np.random.default_rng(0).integers(5, size=(250_000, 4))
    frame = pd.DataFrame(codes, columns=list("abcy"))
    table = np.sort(frame.value_counts().unstack("y").to_numpy(), axis=1)[:, :-1] / len(frame)
    found = sd.lp_measure("y ~ .", frame.astype("category"), p=2)
    assert pools
    assert found == pytest.approx(np.linalg.norm(table))


def test_predictions_summed_early_give_the_same_figures(monkeypatch):
    frame, scheme = classes(200, 2)[0], sd.CV(4, repeats=5)
    late = sd.lda("y ~ .", frame).error(scheme)
    monkeypatch.setattr(tally, "_UNRANKED", 1_000)
    early = sd.lda("y ~ .", frame).error(scheme)
    assert [early.auc, early.brier, early.log_loss] == pytest.approx(
        [late.auc, late.brier, late.log_loss]
    )
    assert_allclose(early.proba, late.proba, atol=1e-15)


def test_summing_many_predictions_copies_few_at_a_time():
    estimate = sd.lda("y ~ .", classes(2_000, 2)[0]).error(sd.Subsample(200, 0.5))
    tracemalloc.start()
    assert 0 < estimate.brier < 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 1_000 * 3 * 8 / 4  # a quarter of the probabilities' bytes


def test_a_fit_lets_go_of_the_replicates_once_their_figures_are_shown():
    def kept(reps):
        fit = sd.lda("y ~ .", classes(500, 2)[0])
        repr(fit.errors(sd.Bootstrap(reps)))
        return len(pickle.dumps(fit))

    assert kept(100) < 1.1 * kept(10)


def test_given_folds_hold_out_whole_rows_of_any_weight():
    frame, scheme = classes(60, 2)[0], sd.CV(np.arange(60) % 3)
    w = (np.arange(60) % 4 + 1) * 10**6
    fit, wrong = sd.lda("y ~ .", frame, weights=w), np.empty(60)
    for train, test in scheme.split(frame):
        part = sd.lda("y ~ .", frame.iloc[train], weights=w[train])
        wrong[test] = part.predict(frame.iloc[test]) != frame["y"].iloc[test]
    assert fit.error(scheme).rate == pytest.approx(np.average(wrong, weights=w))


def test_a_grid_too_large_for_one_pass_gives_the_same_table(monkeypatch, calls):
    fit = sd.knn("y ~ .", classes(90, 2)[0])
    at_once = sd.tune(fit, k=[1, 3, 5, 7, 9]).tuning
    passes = calls(losses, "fill_runs")
    monkeypatch.setattr(losses, "_CELLS", 1_500)
    assert_frame_equal(sd.tune(fit, k=[1, 3, 5, 7, 9]).tuning, at_once)
    assert [len(runs) for runs, *_ in passes] == [2, 2, 1]


def test_the_plots_of_a_large_tree_say_what_they_leave_out():
    fit = sd.tree("y ~ .", noise(0, 6_000, 30), cp=0, min_split=2)
    assert fit.plot("tree", most=8).get_title() == f"The top 15 of {len(fit.nodes):,} nodes"
    assert fit.plot("importance").get_title() == "The largest 25 of 30"
    assert len(fit.cp_table) > 40
    assert_allclose(fit.plot("cp").lines[1].get_ydata(), fit.cp_table["xerror"])
