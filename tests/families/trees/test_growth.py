"""A tree is the same by every path: shortcut or literal, compiled or not, at once or in parts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal

import statdisc as sd
from statdisc.base import compiled
from statdisc.families.trees import gain_ratio, growth, pessimistic, presort
from statdisc.families.trees.c45 import C45
from statdisc.families.trees.cart import CART
from statdisc.fits.fit import origin_of
from statdisc.learn.folds import hold_out
from statdisc.learn.sample import Split
from tests.support import dataset, quietly, run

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
    return origin_of(fit).sample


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


@pytest.mark.parametrize(("seed", "levels"), [(1, 3), (5, 3), (21, 3), (1, 12), (4, 12)])
def test_c45_borrows_only_the_branches_that_a_refit_would_grow(seed, levels):
    rng, every = np.random.default_rng(seed), np.arange(41)
    y = rng.integers(2, size=41)
    frame = pd.DataFrame(y[:, None] + rng.normal(size=(41, 3)), columns=list("abc"))
    frame["a"] = frame["a"].mask(rng.random(41) < 0.2)
    # 12 levels are fewer than 30% of 41 rows, and not of 40.
    frame = frame.assign(y=y, g=pd.Categorical(every % levels))
    sample = origin_of(quietly(sd.c45)("y ~ .", frame)).sample

    def grown(rows, whole=None):
        data = presort.presort(sample).learning(Split(rows, rows))
        return gain_ratio.grow(data, y, rows, np.ones(len(rows)), 2, 2.0, whole)

    def branch(nodes, number=0):
        node = nodes[number]
        below = [branch(nodes, node["child"] + b) for b in range(node["width"])]
        return [*node[["rows", "column", "cut", "errors", "kept_width"]].tolist(), below]

    whole = grown(every)
    for rows in (np.delete(every, row) for row in every):
        assert_equal(branch(grown(rows, whole).nodes), branch(grown(rows).nodes))


@pytest.mark.parametrize(("name", "value"), [("_LARGE", 100), ("_ROOM", 150)])
def test_a_tree_grown_in_parts_is_that_grown_at_once(monkeypatch, name, value):
    sample = awkward(**GIVEN)
    at_once = arrays(METHODS[0], sample)
    monkeypatch.setattr(growth, name, value)
    assert_equal(arrays(METHODS[0], sample), at_once)


def test_c45s_pruning_goes_on_where_it_ran_out_of_room(monkeypatch):
    sample = awkward(**GIVEN)
    with_room = arrays(C45(), sample)
    monkeypatch.setattr(pessimistic, "_ROOM", 1)
    assert_equal(arrays(C45(), sample), with_room)


def test_the_radix_sort_orders_ties_as_numpys_sort_does(monkeypatch):
    sample = awkward()
    by_numpy = presort.presort(sample).entries
    monkeypatch.setattr(presort, "_FEW", 0)
    assert_array_equal(presort.presort(sample).entries, by_numpy)


def test_a_held_out_row_that_alone_lacks_its_values_follows_a_surrogate():
    iris = dataset("iris").copy()
    iris.loc[0, ["petal_length", "petal_width"]] = np.nan
    sample = origin_of(sd.tree("species ~ .", iris)).sample
    split = hold_out(np.arange(150), 0)
    by_grid = CART.path([CART(0), CART(0.1)], *sample.split(split))
    # Its short sepal marks it as setosa, where the majority would lead it astray.
    for scores in [CART().shortcut(sample)(split), *by_grid]:
        assert_array_equal(scores.proba, [[1, 0, 0]])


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


def test_small_trees_need_no_folder_for_the_cache():
    script = """
from numba.core import caching
def unwritable(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = unwritable
import statdisc as sd
print(len(sd.tree("species ~ .", sd.datasets.load("iris")).nodes))
"""
    done = run(script)
    assert (done.stdout, done.stderr) == ("5\n", "")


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
