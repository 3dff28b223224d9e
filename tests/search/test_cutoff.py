"""Choosing a cut-off on held-out probabilities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import statdisc as sd
from benchmarks.coverage import decisions
from benchmarks.coverage.cells import run_cell
from benchmarks.coverage.settings import Setting
from tests.support import (
    Literal,
    blobs,
    dataset,
    near_copies,
    noise,
    quietly,
    shifted,
    words,
)

LOANS = sd.datasets.load("south_german")
PIMA = dataset("pima").dropna()
FORMULA = "diabetes ~ glucose + mass + pedigree + age"


@pytest.mark.parametrize("target", [{"sensitivity": 0.9}, {"specificity": 0.95}, {}], ids=str)
def test_a_cut_off_is_the_best_on_the_held_out_probabilities(target):
    fit = sd.lda(FORMULA, PIMA)
    p, y = fit.error().proba["pos"].to_numpy(), (PIMA["diabetes"] == "pos").to_numpy()
    rates = pd.DataFrame(
        [[(p[y] >= t).mean(), (p[~y] < t).mean()] for t in p], p, ["sensitivity", "specificity"]
    )
    for name, least in target.items():
        cases = np.count_nonzero(y == (name == "sensitivity"))
        rates = rates[rates[name] >= least * (cases + 1) / cases].drop(columns=name)
    threshold = sd.cutoff(fit, "pos", **target).threshold
    assert rates.sum(axis=1)[p[p >= threshold].min()] == pytest.approx(rates.sum(axis=1).max())
    assert threshold == pytest.approx((p[p >= threshold].min() + p[p < threshold].max()) / 2)


@pytest.mark.parametrize("groups", [None, "site"])
def test_a_cut_off_is_chosen_anew_inside_every_split(groups):
    frame = PIMA[:200].assign(site=np.arange(200) % 20, fold=np.arange(200) % 4)

    def screen(rows):
        return sd.cutoff(sd.lda(FORMULA, rows, groups=groups), "pos", sensitivity=0.85)

    parts = [(screen(frame[frame["fold"] != k]), frame[frame["fold"] == k]) for k in range(4)]
    assert len({rule.threshold for rule, _ in parts}) == 4
    literal = sum(rule.confusion(test).table for rule, test in parts)
    assert_frame_equal(screen(frame).confusion(sd.CV("fold")).table, literal)


@pytest.mark.slow
def test_youdens_cut_off_finds_nothing_in_noise():
    found = []
    for seed in range(25):
        table = quietly(sd.cutoff)(sd.lda("y ~ .", noise(seed, 40, 2)), 1).diagnostics().table
        found.append(table["estimate"][["sensitivity", "specificity"]].sum() - 1)
    assert np.mean(found) < 0.06


@pytest.mark.parametrize("how", ["loo", "cv", sd.Bootstrap(5)])
def test_a_given_cut_off_keeps_the_shortcuts_and_equals_the_costs_that_imply_it(how):
    fit = sd.lda(FORMULA, PIMA[:120])
    literal = sd.fit(FORMULA, PIMA[:120], method=Literal(fit._method))
    costly = fit.update(costs={("pos", "neg"): 4})
    for each in (fit, literal):
        assert_frame_equal(
            sd.cutoff(each, "pos", at=0.2).confusion(how).table, costly.confusion(how).table
        )


def test_a_cut_off_goes_with_searches_and_updates():
    screen = sd.cutoff(sd.tune(sd.knn("y ~ .", blobs()), k=[3, 9]), "b", at=1 / 3)
    assert screen.best and screen.predict().eq("b").equals(screen.predict_proba()["b"] > 0.33)
    assert sd.tune(sd.cutoff(sd.knn("y ~ .", blobs()), "b", at=0.1), k=[3, 9]).threshold == 0.1
    assert sd.cutoff(screen, "a", at=0.7).diagnostics(how="apparent").positive == "a"
    plain = sd.cutoff(sd.lda("y ~ .", blobs()), "b", at=0.2)
    assert (
        plain.update(sensitivity=0.8).threshold == sd.cutoff(plain, "b", sensitivity=0.8).threshold
    )
    assert "P('b') >= 0.2 (given)" in words(plain.update(". ~ x1"))
    assert not hasattr(sd.lda("y ~ .", blobs()), "threshold")


def test_a_target_that_the_cases_cannot_support_is_warned_of():
    with pytest.warns(sd.StatdiscWarning, match="40 cases.*only 0.976"):
        sd.cutoff(sd.lda("y ~ .", blobs()), "b", sensitivity=0.99)
    with pytest.warns(sd.StatdiscWarning, match="no better than chance"):
        sd.cutoff(sd.knn("y ~ .", blobs(), k=1), "b", sensitivity=1)


def test_a_cut_off_does_not_fall_inside_a_tie():
    """By hand: the two riskiest levels have 135 and 105 of the 300 bad loans."""
    fit, bad = sd.multilogit("risk ~ checking", LOANS), LOANS["risk"] == "bad"
    assert sd.cutoff(fit, "bad", sensitivity=0.6).predict()[bad].eq("bad").mean() == 0.8
    for target in (0.3, 0.5, 0.7, 0.82, 0.9):
        for method in (sd.multilogit, sd.naive_bayes, sd.tree):
            fit = method("risk ~ checking + housing", LOANS)
            assert (
                sd.cutoff(fit, "bad", sensitivity=target).predict()[bad].eq("bad").mean() >= target
            )
            assert (
                sd.cutoff(fit, "bad", specificity=target).predict()[~bad].eq("good").mean()
                >= target
            )


@pytest.mark.slow
def test_a_cut_off_meets_its_target_on_average():
    found = run_cell(decisions.on_target, Setting(60, 2, exact=True), "lda", 150)
    assert all(0.06 < level.wrong < 0.1 for level in found.values())


def test_with_costs_a_cut_off_goes_by_them():
    """Bayes' threshold is 1 / (1 + 9), and Youden's for equal classes 1 / 2."""
    fit = sd.lda("y ~ x0", shifted(4000, 1), costs={(1, 0): 9})
    assert sd.cutoff(fit, 1).threshold == pytest.approx(0.1, abs=0.04)
    assert sd.cutoff(fit.update(costs=None), 1).threshold == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("classes", [2, 3])
def test_an_extreme_cut_off_or_calibration_is_written_out(classes):
    duckdb = pytest.importorskip("duckdb")
    data = near_copies(120, 150)
    data["y"] += (classes - 2) * (data.index % 4 == 0)
    fit, how = sd.naive_bayes("y ~ .", data), sd.CV(3)
    screen = quietly(sd.cutoff)(fit, 0, specificity=0.97, how=how)
    assert "log odds" in words(screen)
    for each in (screen, sd.calibrate(fit, how)):
        found = duckdb.sql(each.as_sql("data", dialect="duckdb")).df()
        assert found["decision"].astype(int).tolist() == each.predict().tolist()
        assert_allclose(found["p_0"], each.predict_proba()[0], atol=1e-9)
