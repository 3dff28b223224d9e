"""A tree is the same by every path: shortcut or literal, compiled or not, at once or in parts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import statdisc as sd
from statdisc.core import compiled
from statdisc.core.folds import hold_out
from statdisc.core.sample import Split
from statdisc.families.trees import growth, presort
from statdisc.families.trees.c45 import C45
from statdisc.families.trees.cart import CART
from statdisc.model.fit import model_of
from tests.support import quietly, run

ROWS = 90
METHODS = [CART(cp=0, min_split=6), CART(min_split=6, criterion="entropy", surrogates=1), C45()]
each_method = pytest.mark.parametrize("method", METHODS, ids=["gini", "entropy", "c45"])
GIVEN = {
    "weights": np.linspace(0.4, 2.5, ROWS),
    "priors": [0.5, 0.3, 0.2],
    "costs": [[0, 1, 3], [2, 0, 1], [1, 1, 0]],
}


def awkward(holes=True, **given):
    """A sample with ties, a constant, an ordered factor, rare levels and perhaps missing values."""
    rng = np.random.default_rng(3)
    y = rng.integers(3, size=ROWS)
    near = y[:, None] + rng.normal(size=(ROWS, 5))
    frame = pd.DataFrame(
        {
            "smooth": near[:, 0],
            "tied": near[:, 1].round(),
            "few": pd.Categorical(near[:, 2] // 1),
            "many": pd.Categorical(near[:, 3] // 0.4),
            "grade": pd.Categorical(near[:, 4] // 1, ordered=True),
            "nearly_constant": np.arange(ROWS) == 7,
        }
    )
    if holes:
        frame = frame.mask(rng.random(frame.shape) < [0.1, 0, 0.1, 0, 0, 0])
    fit = quietly(sd.c45)("y ~ .", frame.assign(y=y), **given)
    return model_of(fit).training("the test").sample


def splits():
    """Each row left out, then folds and bootstrap samples. Each is tested on all rows."""
    rng, every = np.random.default_rng(0), np.arange(ROWS)
    yield from (hold_out(every, row)._replace(test=every) for row in every)
    yield from (hold_out(every % 3, fold)._replace(test=every) for fold in range(3))
    for copies in rng.poisson(size=(3, ROWS)):
        yield Split(np.flatnonzero(copies), every, copies[copies > 0].astype(float))
    yield Split(every, every, rng.integers(1, 4, ROWS).astype(float))


def arrays(method, sample):
    """All that the fitted tree consists of, and its answers."""
    rule = method.fit(sample)
    tree = rule.tree
    if isinstance(method, CART):
        tree = tree.counts, tree.child, tree.fallback, tree.complexity, *tree.splits
    return [*tree, rule.proba(sample.X), method.shortcut(sample)(next(splits())).proba]


@each_method
@pytest.mark.parametrize("holes", [False, True], ids=["complete", "holes"])
@pytest.mark.parametrize("given", [{}, GIVEN], ids=["plain", "weighted"])
def test_the_shortcut_equals_the_literal_refit(method, holes, given):
    sample = awkward(holes, **given)
    shortcut = method.shortcut(sample)
    for split in splits():
        train, X = sample.split(split)
        assert_array_equal(shortcut(split).proba, method.fit(train).proba(X))


@each_method
@pytest.mark.parametrize("train", [np.arange(ROWS)[::-1], np.arange(ROWS) // 2])
def test_the_shortcut_declines_rows_that_are_shuffled_or_repeated(method, train):
    assert method.shortcut(awkward())(Split(train, np.arange(3))) is None


def test_the_shortcut_leaves_pruning_and_blank_rows_to_the_literal_refit():
    sample = awkward()
    assert CART(prune="min").shortcut(sample) is None
    blank = np.where(np.arange(ROWS)[:, None] == 0, np.nan, sample.X)
    assert CART().shortcut(replace(sample, X=blank)) is None


def test_c45_borrows_no_branch_when_a_row_less_makes_a_factor_one_of_many_levels():
    # 12 levels are fewer than 30% of 41 rows, and not of 40.
    rng, every = np.random.default_rng(0), np.arange(41)
    frame = pd.DataFrame(rng.integers(2, size=(41, 5)), columns=list("yabcd"))
    fit = quietly(sd.c45)("y ~ .", frame.assign(g=every % 12).astype("category"))
    sample = model_of(fit).training("the test").sample
    shortcut = C45(0.5).shortcut(sample)
    for split in (hold_out(every, row)._replace(test=every) for row in every):
        train, X = sample.split(split)
        assert_array_equal(shortcut(split).proba, C45(0.5).fit(train).proba(X))


@pytest.mark.parametrize(("name", "value"), [("_LARGE", 100), ("_ROOM", 150)])
def test_a_tree_grown_in_parts_is_that_grown_at_once(monkeypatch, name, value):
    sample = awkward(**GIVEN)
    at_once = arrays(METHODS[0], sample)
    monkeypatch.setattr(growth, name, value)
    assert_equal(arrays(METHODS[0], sample), at_once)


def test_the_radix_sort_orders_ties_as_numpys_sort_does(monkeypatch):
    sample = awkward()
    by_numpy = presort.presort(sample).entries
    monkeypatch.setattr(presort, "_FEW", 0)
    assert_array_equal(presort.presort(sample).entries, by_numpy)


def test_a_grid_of_cp_has_the_surrogates_that_its_rows_need():
    sample, X = awkward(holes=False), awkward().X
    methods = [CART(cp, min_split=6) for cp in (0, 0.03)]
    for method, scores in zip(methods, CART.path(methods, sample, X), strict=True):
        assert_allclose(scores.proba, method.fit(sample).proba(X))


@each_method
@pytest.mark.parametrize("given", [{}, GIVEN], ids=["plain", "weighted"])
def test_python_gives_the_very_tree_of_the_compiled_code(monkeypatch, method, given):
    sample = awkward(**given)
    monkeypatch.setattr(compiled._Kernel, "can_wait", lambda *_: False)
    by_numba = arrays(method, sample)
    monkeypatch.setattr(compiled._Kernel, "can_wait", lambda *_: True)
    monkeypatch.setattr(compiled._Kernel, "__call__", None)
    assert_equal(arrays(method, sample), by_numba)


def test_the_first_small_trees_do_not_wait_for_the_compiler(tmp_path):
    script = """
import statdisc as sd
for method in sd.tree, sd.c45:
    print("Leaves" in repr(method("species ~ .", sd.datasets.load("iris")).summary()))
"""
    done = run(script, NUMBA_CACHE_DIR=str(tmp_path))
    assert (done.stdout, done.stderr) == ("True\nTrue\n", "")


def nothing():
    """The quickest kernel to compile."""


def test_python_stands_in_only_while_the_work_is_small_and_nothing_is_compiled(
    monkeypatch, tmp_path
):
    def stands_in(kernel, cells):
        return compiled.for_size(kernel, cells) is not kernel

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    first, second, later = (compiled.kernel()(nothing) for _ in range(3))
    assert not stands_in(first, 10_000)
    assert [stands_in(first, 1_000) for _ in range(40)] == [True] * 30 + [False] * 10
    assert stands_in(second, 1)
    second()
    assert not stands_in(second, 1)
    assert not stands_in(later, 1)  # as in a later process, which finds the code on disk
