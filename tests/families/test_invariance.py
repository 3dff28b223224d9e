"""A fit is the same for weights and repeated rows, and in any order of rows or columns."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.base.errors import silently
from tests.support import mixed
from tests.support.methods import FUNCTIONS

METHODS = FUNCTIONS | {
    "pruned tree": partial(sd.tree, prune="min", cp=0, min_split=4),
    "radial svm": partial(sd.svm, kernel="rbf"),
}


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize("name", METHODS)
def test_a_fit_depends_only_on_its_cases(name, coarse, grouped):
    rng, frame, new = np.random.default_rng(1), mixed(1), mixed(2)
    frame = frame.assign(w=rng.integers(1, 5, 90), who=rng.integers(25, size=90))
    frame["y"] = pd.Categorical(frame["y"], ordered=True)
    if coarse:  # a table, in which rows tie within and across classes
        frame[["x1", "x2"]] = (frame[["x1", "x2"]] / 2).round()

    def proba(rows, formula="y ~ x1 + x2 + g", weights="w"):
        with silently():
            fit = METHODS[name](formula, rows, weights=weights, groups="who" if grouped else None)
        return fit.predict_proba(new)

    expected, repeated = proba(frame), frame.loc[frame.index.repeat(frame["w"])]
    assert_allclose(
        proba(repeated.sample(frac=1, random_state=0), weights=None), expected, atol=1e-4
    )
    assert_allclose(
        proba(frame.sample(frac=1, random_state=1), "y ~ g + x2 + x1"), expected, atol=1e-4
    )


@pytest.mark.parametrize("groups", [None, "who"])
def test_a_trees_cp_table_owes_nothing_to_the_order_of_rows(groups):
    frame = mixed(0).assign(who=np.arange(90) % 23)
    tables = [
        sd.tree("y ~ x1 + x2 + g", rows, groups=groups, cp=0, min_split=4).cp_table
        for rows in (frame, frame.sample(frac=1, random_state=0))
    ]
    assert_allclose(*tables)
