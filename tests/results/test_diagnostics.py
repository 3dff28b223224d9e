"""Diagnostics, cut-offs, abstaining and prediction sets."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import statdisc as sd
from benchmarks.coverage import decisions
from benchmarks.coverage.cells import run_cell
from benchmarks.coverage.settings import Setting
from tests.support import (
    Literal,
    blobs,
    dataset,
    mixed,
    near_copies,
    noise,
    quietly,
    reference,
    shifted,
    words,
)
from tests.support.methods import BUILT_IN, METHODS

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
        fit.diagnostics()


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


@pytest.mark.parametrize("costs", [None, {("a", "b"): 5}])
def test_undecided_is_what_predict_leaves_open(costs):
    fit, new = sd.qda("y ~ .", mixed(0).drop(columns="g"), costs=costs), mixed(1)
    table = fit.error(new).undecided([0, 0.6, 0.9])
    for least, row in table.iterrows():
        decided = fit.predict(new, least)
        assert decided.notna().equals(fit.cases(new)["posterior"] >= least)
        wrong = (decided != new["y"])[decided.notna()]
        assert row[["decided", "error"]].tolist() == pytest.approx([len(wrong) / 90, wrong.mean()])
    assert table.loc[0, ["lower", "upper"]].tolist() == pytest.approx(fit.error(new).conf_int())


def test_undecided_is_given_under_the_priors_too():
    error = sd.lda(FORMULA, PIMA, priors=[0.9, 0.1]).error()
    row = error.undecided(0).iloc[0]
    assert [row["error"], row["weighted_error"]] == pytest.approx([error.rate, error.weighted_rate])


@pytest.mark.parametrize("by_class", [False, True])
def test_a_set_has_the_classes_that_reach_the_conformal_rank(by_class):
    frame, new = mixed(0), mixed(1)
    fit = sd.lda("y ~ .", frame)
    own = pd.Series(fit.error().proba.to_numpy()[np.arange(90), frame["y"].factorize()[0]])
    for label, column in fit.predict_set(new, 0.85, by_class).items():
        held = own[frame["y"] == label] if by_class else own
        bound = np.quantile(held, 0.15, method="weibull")  # of rank 0.15 (n + 1)
        assert column.equals(fit.predict_proba(new)[label] >= bound)


def test_a_rows_set_does_not_depend_on_its_batch_and_is_missing_without_an_answer():
    fit, new = sd.knn("y ~ x1 + x2", mixed(0)), mixed(1)
    whole = fit.predict_set(new)
    assert_frame_equal(fit.predict_set(new[::-7]), whole[::-7])
    sets = fit.predict_set(new.assign(x1=new["x1"].mask(new.index == 2)))
    assert sets.isna().all(axis=1).tolist() == (new.index == 2).tolist()


def test_too_few_cases_for_a_level_leave_no_class_out():
    with pytest.warns(sd.StatdiscWarning, match="at least 33 .* leaves out class 'a', 'b'"):
        sets = sd.lda("y ~ .", mixed(0)).predict_set(mixed(1), 0.97, by_class=True)
    assert sets.all().tolist() == [True, True, False]


@pytest.mark.parametrize("name", BUILT_IN)
def test_decisions_survive_saving(name, tmp_path):
    fit = quietly(BUILT_IN[name])(FORMULA, PIMA[:90].assign(site=np.arange(90) // 2), groups="site")
    screen, new = quietly(sd.cutoff)(fit, "pos", sensitivity=0.8, how=sd.CV(2)), PIMA[90:]
    screen.error()
    quietly(screen.save)(tmp_path / "fit.json")
    loaded = sd.load(tmp_path / "fit.json")
    assert loaded.threshold == screen.threshold
    assert loaded.predict(new, 0.6).equals(screen.predict(new, 0.6))
    for ask in (
        lambda f: f.diagnostics(prevalence=0.02).table,
        lambda f: f.diagnostics("neg").table,
        lambda f: f.diagnostics("pos", new).table,
        lambda f: f.error().undecided(),
        lambda f: f.predict_set(new, 0.8, by_class=True),
        lambda f: f.predict_set(new),
    ):
        assert_frame_equal(ask(loaded), ask(screen))
    kept, every = loaded.diagnostics().roc, screen.diagnostics().roc
    assert len(kept) <= 50 and len(kept.merge(every)) == len(kept)


def test_a_loaded_fit_has_what_was_asked_before_saving_and_names_what_was_not(tmp_path):
    fit, new = sd.lda("y ~ .", mixed(0)), mixed(1)
    table, sets = fit.diagnostics("b").table, fit.predict_set(new, 0.83)
    fit.save(tmp_path / "fit.json")
    loaded = sd.load(tmp_path / "fit.json")
    assert_frame_equal(loaded.diagnostics("b").table, table)
    assert_frame_equal(loaded.predict_set(new, 0.83), sets)
    with pytest.warns(sd.StatdiscWarning, match="these are of level 0.9"):
        assert_frame_equal(loaded.predict_set(new, 0.88), fit.predict_set(new, 0.9))
    assert_frame_equal(
        loaded.predict_set(new, 0.88, how=mixed(2)), fit.predict_set(new, 0.88, how=mixed(2))
    )
    for ask in (partial(loaded.diagnostics, "a"), partial(loaded.error().undecided, 0.55)):
        with pytest.raises(sd.StatdiscError, match="not asked for before saving"):
            ask()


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
    assert sure.table["calibration_intercept":].isna().all(axis=None)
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


def test_a_cut_off_meets_its_target_on_average():
    found = run_cell(decisions.on_target, Setting(60, 2, exact=True), "lda", 150)
    assert all(0.06 < level.wrong < 0.1 for level in found.values())


def test_with_costs_a_cut_off_goes_by_them():
    """Bayes' threshold is 1 / (1 + 9), and Youden's for equal classes 1 / 2."""
    fit = sd.lda("y ~ x0", shifted(4000, 1), costs={(1, 0): 9})
    assert sd.cutoff(fit, 1).threshold == pytest.approx(0.1, abs=0.04)
    assert sd.cutoff(fit.update(costs=None), 1).threshold == pytest.approx(0.5, abs=0.1)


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
