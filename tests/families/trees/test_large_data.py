"""The paths of the trees that only many rows, many columns or threads reach."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import statdisc as sd
from statdisc.base import threads
from statdisc.families.trees import growth, presort
from tests.support import noise
from tests.support.large_data import classes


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


def test_the_plots_of_a_large_tree_say_what_they_leave_out():
    fit = sd.tree("y ~ .", noise(0, 6_000, 30), cp=0, min_split=2)
    assert fit.plot("tree", most=8).get_title() == f"The top 15 of {len(fit.nodes):,} nodes"
    assert fit.plot("importance").get_title() == "The largest 25 of 30"
    assert len(fit.cp_table) > 40
    assert_allclose(fit.plot("cp").lines[1].get_ydata(), fit.cp_table["xerror"])
