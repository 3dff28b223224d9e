"""A shortcut is taken wherever the manual says so, and gives what the literal refit gives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.assess import refits
from statdisc.assess.auc import one_vs_rest_auc
from statdisc.calls.family import as_method
from statdisc.fits.fit import origin_of
from statdisc.learn.folds import hold_out
from tests.support import Literal, blobs, quietly
from tests.support.methods import FUNCTIONS

FORMULA = "y ~ x1 + x2"
HALF_POOLED = {"pooling": 0.5, "shrinkage": None}
SETTINGS = [(function, {}) for function in FUNCTIONS.values() if function is not sd.rda]
SETTINGS += [(sd.fisher, {"q": 1}), (sd.rda, HALF_POOLED)]


def has_shortcut(method):
    return bool({"shortcut", "leave_one_out"} & vars(type(method)).keys())


@pytest.fixture
def literal_refits(monkeypatch):
    """The list gets an entry for each refit that takes no shortcut."""
    done, refit = [], refits.refit_scores
    monkeypatch.setattr(refits, "refit_scores", lambda *args: done.append(1) or refit(*args))
    return done


@pytest.mark.parametrize(
    ("method", "keywords", "hows"),
    [
        (sd.lda, {}, ["loo", "cv", sd.Subsample(3), sd.Bootstrap(3)]),
        (sd.qda, {}, ["loo", "cv", sd.Subsample(3), sd.Bootstrap(3)]),
        (sd.fisher, {"q": 1}, ["cv", sd.Bootstrap(3)]),
        (sd.rda, HALF_POOLED, ["cv", sd.Bootstrap(3)]),
        (sd.tree, {}, ["cv"]),
        (sd.knn, {}, ["loo"]),
    ],
)
def test_no_split_is_refitted_literally(literal_refits, method, keywords, hows):
    table = method(FORMULA, blobs(), **keywords).errors(*hows).table
    assert table["rate"].iloc[:-1].between(0.1, 0.45).all()
    assert not literal_refits


@pytest.mark.parametrize("method", [sd.lda, sd.qda, sd.fisher, sd.knn])
def test_leave_one_out_runs_through_no_split(monkeypatch, method):
    splits = []
    monkeypatch.setattr("statdisc.assess.runs.hold_out", lambda *args: splits.append(1))
    assert method(FORMULA, blobs()).error("loo").proba.notna().all(axis=None)
    assert not splits


@pytest.mark.parametrize(
    ("method", "grid"), [(sd.knn, {"k": [1, 3, 9]}), (sd.tree, {"cp": [0, 0.05, 0.3]})]
)
def test_a_grid_shares_one_fit_in_each_split(literal_refits, method, grid):
    ((name, values),) = grid.items()
    tuning = sd.tune(method(FORMULA, blobs()), **grid).tuning
    assert not literal_refits
    alone = [method(FORMULA, blobs(), **{name: value}).error().rate for value in values]
    assert_allclose(tuning["error"], alone)


def test_a_stepwise_search_judges_its_terms_on_the_folds_of_error():
    fit = sd.stepwise(FORMULA, blobs(), by="error")
    alone = sd.lda(f"y ~ {' + '.join(fit.selected)}", blobs()).error()
    assert fit.steps["error"].iloc[-1] == pytest.approx(alone.rate)


def test_a_term_that_learns_rules_out_every_shortcut(literal_refits):
    sd.lda("y ~ scale(x1) + x2", blobs()).errors("loo", "cv")
    assert len(literal_refits) == 120 + 10


def test_an_estimate_is_made_once_and_the_bootstraps_share_their_refits(literal_refits):
    fit = sd.naive_bayes(FORMULA, blobs())
    fit.errors("cv", sd.CV(), *(sd.Bootstrap(7, name) for name in (".632+", ".632", "oob")))
    fit.summary()
    assert len(literal_refits) == 10 + 7


@pytest.mark.parametrize(
    "how", ["loo", sd.CV(5, repeats=2), sd.Subsample(4, 0.45), sd.Bootstrap(6)]
)
@pytest.mark.parametrize(
    "method",
    [as_method(f, **k) for f, k in SETTINGS if has_shortcut(as_method(f))],
    ids=repr,
)
@pytest.mark.parametrize(
    "given",
    [{"priors": "proportional"}, {"priors": [0.5, 0.3, 0.2], "weights": np.linspace(0.6, 2, 60)}],
    ids=["plain", "priors and weights"],
)
def test_shortcuts_equal_the_literal_refit(method, how, given):
    frame = blobs()[::2].assign(x1=lambda d: d["x1"] + 1e6)
    frame.loc[0, "x2"] = 40  # a row on which its class's covariance hangs
    fast, slow = (sd.fit(FORMULA, frame, method=m, **given) for m in (method, Literal(method)))
    assert_allclose(fast.error(how).proba, slow.error(how).proba, atol=1e-7)


@pytest.mark.parametrize(
    "function",
    [sd.stepwise, *(f for f in FUNCTIONS.values() if "shortcut" in vars(type(as_method(f))))],
)
def test_a_shortcut_scores_a_row_without_regard_to_its_class(function):
    """Equal rows that rounded differently by class would be ranked by the truth in the AUC."""
    rng, rows = np.random.default_rng(2), np.arange(600)
    frame = pd.DataFrame(rng.integers(2, size=(600, 2)), columns=["x1", "x2"])
    frame["y"] = (rng.random(600) < 0.3 + 0.25 * frame["x1"]) * 1
    fit = quietly(function)(FORMULA, frame, **(HALF_POOLED if function is sd.rda else {}))
    origin = origin_of(fit)
    method, design = origin.method, origin.design
    shortcut = method.shortcut(design.sample)
    for fold in range(5):
        split = hold_out(rows % 5, fold)
        scores = pd.Series(shortcut(split).proba[:, 1], split.test)
        assert (scores.groupby([frame["x1"], frame["x2"]]).nunique() == 1).all()


@pytest.mark.parametrize("function", [sd.lda, sd.multilogit])
@pytest.mark.parametrize("costs", [None, [[0, 2], [1, 0]]])
def test_on_a_table_of_counts_a_shortcut_breaks_ties_as_the_refit_does(function, costs):
    """Without one row, a cell's odds are even or equal to the costs', or to another cell's."""
    cells = pd.DataFrame({"g": list("aabbccdd"), "y": [0, 1] * 4})
    frame = cells.loc[cells.index.repeat([8, 7, 5, 11, 9, 10, 12, 4])].reset_index(drop=True)
    hows = "loo", sd.CV(20), sd.Subsample(30), sd.Bootstrap(10)
    fast, slow = (
        quietly(sd.fit("y ~ g", frame, method=method, costs=costs).errors)(*hows).table
        for method in (as_method(function), Literal(as_method(function)))
    )
    assert_allclose(fast[["rate", "auc"]], slow[["rate", "auc"]], atol=1e-12)


@pytest.mark.parametrize(
    ("low", "high", "auc"), [(0.3, 0.3 + 1e-11, 0.5), (0.3, 0.3 + 1e-8, 1), (1e-14, 2e-14, 1)]
)
def test_the_auc_ties_only_probabilities_that_differ_by_rounding(low, high, auc):
    assert one_vs_rest_auc(np.arange(2), np.array([[1 - low, low], [1 - high, high]])) == auc
