"""Sensitivity, specificity, predictive values, the AUC and calibration."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import statdisc as sd
from benchmarks.coverage.settings import Setting
from tests.support import (
    dataset,
    mixed,
    near_copies,
    noise,
    quietly,
    reference,
    shifted,
    words,
)
from tests.support.methods import METHODS

R = reference("decisions")
LOANS = sd.datasets.load("south_german")
PIMA = dataset("pima").dropna()
FORMULA = "diabetes ~ glucose + mass + pedigree + age"


@pytest.mark.parametrize("size, rows", [("large", None), ("small", 40)])
def test_a_study_on_test_data_has_rs_figures(size, rows):
    found = sd.multilogit(FORMULA, PIMA[::2]).diagnostics("pos", PIMA[1::2][:rows])
    table, expected = found.table, R[size]
    error = sd.multilogit(FORMULA, PIMA[::2]).error(PIMA[1::2][:rows])
    assert table.loc["auc"].tolist() == pytest.approx(
        [expected["auc"][0], *error.conf_int(of="auc")]
    )
    for name in ("sensitivity", "specificity", "ppv", "npv", *["auc"] * (size == "large")):
        assert_allclose(table.loc[name], expected[name], rtol=0, atol=1e-8, err_msg=name)
    estimates = table.loc[["brier", "calibration_intercept", "calibration_slope"], "estimate"]
    assert_allclose(
        estimates, [expected["brier"], expected["intercept"], expected["slope"][0]], 1e-7
    )
    half = table.loc["calibration_slope", "upper"] - expected["slope"][0]
    assert 1 - 1e-6 <= half / (1.959964 * expected["slope"][1]) < 1.3
    points = np.array(expected["roc"], dtype=float)
    assert_allclose(found.roc[["specificity", "sensitivity"]], points[:, 1:], atol=1e-12)
    assert_allclose(found.roc["threshold"][1:-1], points[1:-1, 0], atol=1e-8)


def two_by_two(tp, fn, fp, tn):
    """A rule that says "ill" just where x is 1, and test data with these counts."""
    rule = sd.from_moments(pd.DataFrame({"x": [1, 0]}, ["ill", "well"]), [[1]])
    cells = pd.DataFrame({"class": ["ill", "ill", "well", "well"], "x": [1, 0, 1, 0]})
    return rule, cells.loc[cells.index.repeat([tp, fn, fp, tn])]


def test_predictive_values_follow_the_prevalence_by_bayes_theorem():
    rule, test = two_by_two(90, 10, 40, 160)
    table = rule.diagnostics("ill", test, prevalence=0.05).table
    expected = [0.9, 0.8, 0.045 / (0.045 + 0.19), 0.76 / (0.76 + 0.005), 4.5, 0.125, 0.85]
    assert_allclose(table["estimate"][:7], expected)
    # Simel's interval for log LR, which the two methods agree on in samples of this size
    se = np.sqrt(1 / 90 - 1 / 100 + 1 / 40 - 1 / 200)
    assert_allclose(table.loc["lr_positive"][1:], 4.5 * np.exp([-1.96 * se, 1.96 * se]), 0.015)
    assert_allclose(table.loc["ppv"], 1 - 1 / (1 + table.loc["lr_positive"] / 19))


def test_a_test_without_false_alarms_has_a_finite_lower_bound():
    rule, test = two_by_two(15, 5, 0, 30)
    table = rule.diagnostics("ill", test, prevalence=0.1).table
    assert table.loc["lr_positive"].tolist() == [np.inf, pytest.approx(6.5, abs=0.3), np.inf]
    assert table.loc["ppv", "estimate"] == 1 > table.loc["ppv", "lower"] > 0.3


@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_diagnostics_a_cut_off_and_sets(name):
    fit = quietly(METHODS[name])("y ~ .", mixed(0), priors=[0.5, 0.2, 0.3])
    error, table = fit.error(sd.CV(3)), fit.diagnostics("b", sd.CV(3)).table
    by_class = error.confusion.by_class.loc["b", ["sensitivity", "precision", "npv"]]
    assert_allclose(table.loc[["sensitivity", "ppv", "npv"], "estimate"], by_class)
    assert table[:"brier"].notna().all(axis=None)
    shown = table.dropna()
    assert shown["estimate"].between(shown["lower"], shown["upper"]).all()
    screen, new = quietly(sd.cutoff)(fit, "b", specificity=0.9, how=sd.CV(3)), mixed(1)
    assert type(screen) is type(fit)
    assert_frame_equal(proba := screen.predict_proba(new), fit.predict_proba(new))
    assert screen.predict(new).eq("b").equals(proba["b"].ge(screen.threshold))
    sets = fit.predict_set(new, 0.8, how=sd.CV(3)).to_numpy()
    assert 0.6 < sets[np.arange(90), new["y"].factorize()[0]].mean() < 0.97


def test_one_of_several_classes_is_set_against_the_rest():
    fit = sd.lda("y ~ .", mixed(0))
    table, p, y = fit.diagnostics("c").table, fit.error().proba["c"], mixed(0)["y"] == "c"
    assert_allclose(
        table.loc[["auc", "brier"], "estimate"], [roc_auc_score(y, p), ((p - y) ** 2).mean()]
    )
    with pytest.raises(sd.StatdiscError, match="Name the positive class"):
        fit.diagnostics(prevalence=0.1)


def test_repeats_judge_single_rules_and_not_their_average():
    fit, scheme = sd.knn("y ~ .", mixed(0), k=1), sd.CV(2, repeats=8)
    table = fit.diagnostics("a", scheme).table["estimate"]
    assert table["auc"] == pytest.approx((table["sensitivity"] + table["specificity"]) / 2)


@pytest.mark.parametrize(
    "how",
    [
        "apparent",
        "loo",
        "subsample",
        sd.Bootstrap(20),
        sd.NestedCV(3, 2),
        sd.Bootstrap(9, "optimism"),
    ],
)
def test_every_estimate_gives_its_own_sensitivity(how):
    fit = sd.lda(FORMULA, PIMA)
    table, error = fit.diagnostics("pos", how).table["estimate"], fit.error(how)
    assert table["sensitivity"] == pytest.approx(error.confusion.by_class.loc["pos", "sensitivity"])
    assert table["auc"] == pytest.approx(error.auc, nan_ok=True)


def test_weights_count_as_repeated_rows():
    frame = PIMA[:150].assign(w=np.arange(150) % 3 + 1)
    weighted = sd.lda(FORMULA, frame, weights="w")
    repeated = sd.lda(FORMULA, frame.loc[frame.index.repeat(frame["w"])])
    test = PIMA[150:].assign(w=np.arange(242) % 2 + 1)
    long = test.loc[test.index.repeat(test["w"])]
    assert_frame_equal(
        weighted.diagnostics("pos", test).table, repeated.diagnostics("pos", long).table
    )
    a, b = (sd.cutoff(fit, "pos", sensitivity=0.8) for fit in (weighted, repeated))
    assert a.threshold == pytest.approx(b.threshold)
    assert_frame_equal(a.diagnostics().table, b.diagnostics().table)
    assert_frame_equal(weighted.error().undecided(), repeated.error().undecided())
    assert_frame_equal(weighted.predict_set(test), repeated.predict_set(test))


def test_a_tree_that_never_calls_a_class_may_have_a_specificity_of_one():
    """Its refits raise some false alarms, which this rule cannot."""
    rare = Setting(1000, 5, (0.985, 0.015))
    fits = (rare.fit("tree", rare.draw(np.random.default_rng(seed))) for seed in range(60))
    silent = [fit.diagnostics(1) for fit in fits if not fit.predict().any()]
    alarmed = [each for each in silent if each.table.loc["specificity", "estimate"] < 0.996]
    assert alarmed
    for found in alarmed:
        assert found.table.loc["specificity", "upper"] == 1
        assert found.table.loc["calibration_slope"].isna().all()


def test_copies_in_a_group_narrow_no_interval():
    frame = PIMA.assign(patient=np.arange(len(PIMA)))
    fit, test = sd.lda(FORMULA, frame[:190], groups="patient"), frame[190:]
    once, often = (fit.diagnostics("pos", rows).table for rows in (test, pd.concat([test] * 6)))
    assert_allclose(often["upper"] - often["lower"], once["upper"] - once["lower"], rtol=0.13)


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda fit: sd.cutoff(fit, "poss"), "no class.*Did you mean 'pos'"),
        (lambda fit: sd.cutoff(fit, "pos", at=0.2, sensitivity=0.9), "only one of"),
        (lambda fit: sd.cutoff(fit, "pos", sensitivity=90), "from 0 to 1"),
        (lambda fit: sd.cutoff(fit, "pos", how="apparent"), "must judge by resampling"),
        (lambda fit: fit.diagnostics(["pos"]), "one class label"),
        (lambda fit: fit.diagnostics("pos", prevalence=5), "between 0 and 1"),
        (lambda fit: fit.diagnostics("pos", PIMA[PIMA["diabetes"] == "neg"]), "cases of the pos"),
        (lambda fit: fit.predict(PIMA, min_posterior=80), "from 0 to 1"),
        (lambda fit: fit.predict_set(PIMA, 95), "between 0 and 1"),
        (lambda fit: fit.predict_set(PIMA, how="apparent"), "held-out"),
        (lambda fit: fit.error().undecided("high"), "threshold must be a number"),
    ],
)
def test_a_wrong_argument_is_named(call, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        call(sd.lda(FORMULA, PIMA))


def slope_of(diagnostics):
    return diagnostics.table.loc["calibration_slope"]


def test_a_slope_is_withheld_where_it_cannot_hold():
    unstable, data = sd.lda("y ~ .", noise(0, 40, 25)), shifted(200, 2, gap=1)
    assert "slope is withheld" in words(unstable.diagnostics())
    assert slope_of(unstable.diagnostics()).isna().all()
    assert slope_of(unstable.diagnostics(1, noise(1, 40, 25))).notna().all()
    forest = sd.fit("y ~ .", data, method=RandomForestClassifier(10))
    for fit in (sd.tree("y ~ .", data), forest):
        assert slope_of(fit.diagnostics(how=sd.CV(3))).isna().all()
    sure = sd.knn("y ~ .", data).diagnostics(how=shifted(200, 2, seed=1))
    assert sure.table["calibration_intercept":"calibration_slope"].isna().all(axis=None)
    for fit in (sd.lda("y ~ .", data), sd.multilogit("risk ~ checking", LOANS)):
        assert slope_of(fit.diagnostics()).notna().all()


def test_optimism_corrects_the_slope_and_the_brier_score_as_rms_does():
    fit, expected = sd.multilogit("diabetes ~ .", PIMA), R["validate"]
    table = fit.diagnostics(how="optimism").table["estimate"]
    assert table["calibration_slope"] == pytest.approx(expected["Slope"], abs=0.025)
    assert table["brier"] == pytest.approx(expected["B"], abs=0.003)
    assert table["auc"] == pytest.approx(expected["Dxy"] / 2 + 0.5, abs=0.005)


@pytest.mark.parametrize("estimator", ["optimism", ".632+"])
def test_a_blend_has_one_brier_score_and_each_table_says_its_scale(estimator):
    fit, how = sd.lda(FORMULA, PIMA), sd.Bootstrap(8, estimator)
    error, diagnostics = fit.error(how), fit.diagnostics(how=how)
    assert error.brier == pytest.approx(2 * diagnostics.table.loc["brier", "estimate"])
    assert "from 0 to 1" in words(diagnostics)
    for report in (error, fit.errors(how), sd.compare([fit, fit], how)):
        assert "from 0 to 2" in words(report)


@pytest.mark.parametrize("copies", [200, 1500])
def test_ranks_and_cuts_use_log_odds(copies, tmp_path):
    data, how = near_copies(300, copies), sd.CV(3)
    fit, signal = sd.naive_bayes("y ~ .", data), data.drop(columns="y").mean(axis=1)
    auc = roc_auc_score(data["y"], signal)
    assert fit.predict_proba()[1].eq(1).mean() > 0.2
    assert fit.error("apparent").auc == pytest.approx(auc, abs=0.002)
    assert sd.calibrate(fit, how).error("apparent").auc == pytest.approx(auc, abs=0.002)
    for name, side in {"sensitivity": 1, "specificity": 0}.items():
        screen = sd.cutoff(fit, 1, **{name: 0.9}, how=how)
        assert 0.9 <= screen.predict()[data["y"] == side].eq(side).mean() < 0.94
    screen.save(tmp_path / "fit.json")
    assert sd.load(tmp_path / "fit.json").predict(data).equals(screen.predict(data))
    assert "log odds of 1 >=" in words(screen)


def test_a_sources_ranks_use_log_odds():
    data = near_copies(300, 200)
    fit = sd.naive_bayes("y ~ .", data)
    source = pytest.importorskip("polars").from_pandas(data).lazy()
    assert fit.error(source).auc == pytest.approx(fit.error(data).auc, abs=0.002)
