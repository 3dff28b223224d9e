"""CART and C4.5 on cases that can be solved by hand or by brute force."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import statdisc as sd
from tests.support import dataset, quietly

STUMP = {"cp": 0, "min_split": 2, "min_leaf": 1, "max_depth": 1}


def impurity(y, criterion):
    shares = y.value_counts(normalize=True)
    return len(y) * (1 - shares @ shares if criterion == "gini" else -shares @ np.log(shares))


@given(st.integers(0, 9999), st.sampled_from(["gini", "entropy"]), st.integers(2, 4))
def test_the_first_split_is_the_best_of_all(seed, criterion, classes):
    rng = np.random.default_rng(seed)
    y = pd.Series(rng.integers(classes, size=60))
    g = pd.Series(np.array(list("pqrstu"))[(y + rng.integers(3, size=60)) % 6])
    x = (y + rng.normal(size=60)).round(1)
    sides = [x < cut for cut in np.unique(x)[1:]]
    sides += [g.isin(part) for size in (1, 2, 3) for part in combinations(set(g), size)]
    gains = [
        impurity(y, criterion) - impurity(y[left], criterion) - impurity(y[~left], criterion)
        for left in sides
    ]
    splits = sd.tree("y ~ x + g", criterion=criterion, **STUMP).splits
    assert splits["improvement"].iloc[0] == pytest.approx(max(gains))


@pytest.mark.parametrize("method", [sd.tree, sd.c45])
def test_a_factor_of_200_levels_is_learned_without_error(method):
    level = np.arange(4000) % 200
    fit = method("y ~ C(level)", {"y": level % 3, "level": level})
    assert fit.error("apparent").rate == 0
    assert max(map(len, repr(fit.summary(None)).splitlines())) <= 80


@pytest.mark.parametrize("method", [sd.tree, sd.c45])
def test_each_rule_selects_the_rows_of_its_leaf(method):
    wine = dataset("wine")
    fit = method("cultivar ~ .", wine)
    for leaf in fit.rules().table.itertuples():
        rows = wine.query(leaf.rule)
        assert (len(rows), (rows["cultivar"] != leaf.prediction).sum()) == (leaf.n, leaf.errors)
        assert set(fit.predict(rows)) == {leaf.prediction}


def test_pruning_gives_the_subtrees_of_the_table():
    fit = sd.tree("risk ~ .", dataset("credit"), cp=0.004)
    for row in fit.cp_table.itertuples():
        pruned = fit.prune(row.cp * 1.0001)
        assert (~pruned.nodes["is_leaf"]).sum() == row.nsplit
        assert pruned.error("apparent").rate == pytest.approx(0.3 * row.rel_error)


def test_pruning_by_cross_validation_reads_the_table():
    fit = sd.tree("risk ~ .", dataset("credit"), cp=0.002)
    table = fit.cp_table
    best = table.loc[table["xerror"].idxmin()]
    near = table[table["xerror"] <= best["xerror"] + best["xstd"]]
    for rule, splits in [("min", best["nsplit"]), ("1se", near["nsplit"].min())]:
        assert (~fit.update(prune=rule).nodes["is_leaf"]).sum() == splits
        assert_frame_equal(fit.prune(rule).nodes, fit.update(prune=rule).nodes)


def test_a_column_without_a_value_in_a_node_does_not_keep_it_from_being_split():
    x = np.arange(120.0)
    data = {"y": np.repeat(list("abc"), [20, 40, 60]), "x": x, "z": np.where(x < 80, np.nan, x % 7)}
    # As rpart has them.
    assert sd.tree("y ~ x + z", data).nodes["n"].to_dict() == {1: 120, 2: 60, 4: 20, 5: 40, 3: 60}


def test_with_no_other_column_a_case_that_lacks_the_value_follows_the_majority():
    data = {"y": list("aaaaabbbc"), "x": [0, 0, 0, 0, 0, 1, 1, 1, np.nan]}
    assert sd.tree("y ~ x", data, **STUMP).nodes["n"].tolist() == [9, 6, 3]


def test_c45_sends_a_missing_value_down_every_branch():
    frame = pd.DataFrame({"g": list("u" * 30 + "v" * 10), "y": list("a" * 30 + "b" * 10)})
    assert_allclose(sd.c45("y ~ g", frame).predict_proba({"g": [None]}), [[0.75, 0.25]])


def test_the_table_survives_folds_too_small_to_relearn_a_term():
    frame = pd.DataFrame({"y": list("ppq"), "x": [0.0, 1.0, 2.0]})
    assert len(quietly(sd.tree)("y ~ poly(x, 2)", frame).cp_table) == 1


@pytest.mark.parametrize(
    ("method", "keywords"),
    [
        (sd.tree, {"cp": -1}),
        (sd.tree, {"criterion": "information"}),
        (sd.tree, {"max_depth": 1000}),
        (sd.tree, {"prune": True}),
        (sd.c45, {"confidence": 0.9}),
        (sd.c45, {"min_leaf": 0}),
    ],
)
def test_bad_settings_are_refused(method, keywords):
    with pytest.raises(sd.StatdiscError, match=next(iter(keywords))):
        method("species ~ .", dataset("iris"), **keywords)


@pytest.mark.parametrize("method", [sd.tree, sd.c45])
def test_counts_wider_than_the_page_leave_room_for_the_splits(method):
    fit = method("y ~ x", {"y": list("aabb"), "x": [0, 1, 3, 4]}, weights=[1e14] * 4)
    assert "2) x <" in fit.summary(None).as_text()
    assert_allclose(fit.confusion("apparent").table, 2e14 * np.eye(2))
