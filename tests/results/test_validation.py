"""Net benefit, observed over expected, the calibration curve, and several classes at once."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import statdisc as sd
from tests.support import HERE, dataset, mixed, quietly, shifted, words
from tests.support.cohorts import FIT, GBSG, R
from tests.support.sources import arrow


def test_the_validation_is_that_of_proc_and_rms():
    study, rms = FIT.diagnostics(how=GBSG), R["val_prob"]
    assert_allclose(study.table.loc["auc"], R["auc"], 1e-8)
    found = study.table.loc[["calibration_slope", "brier", "observed_expected"], "estimate"]
    assert_allclose(found, [rms["Slope"], rms["Brier"], R["observed_expected"]], 1e-5)
    assert (study.cases, study.events, study.threshold) == (623, 165, 0.5)
    assert all(fact in words(study) for fact in ("Cases: 623", "Events: 165", "Threshold: 0.5"))


def test_the_threshold_follows_the_costs_and_any_cut_off():
    fit = sd.lda("y ~ .", shifted(100, 2), costs={(1, 0): 4})
    assert [fit.diagnostics(r).threshold for r in (1, 0)] == pytest.approx([0.2, 0.8])
    assert [sd.cutoff(fit, 1, at=0.3).diagnostics(r).threshold for r in (1, 0)] == [0.3, 0.7]


def test_the_calibration_plot_has_rs_lowess_and_the_spread_of_the_risks():
    ax = FIT.plot("calibration", how=GBSG)
    assert_allclose(ax.lines[1].get_xydata().T, np.clip([*R["smooth"].values()], 0, 1), atol=1e-3)
    events, others = (bars.get_data() for bars in ax.child_axes[0].patches)
    p = FIT.predict_proba(GBSG)["yes"]
    for bars, side, sign in [(events, "yes", 1), (others, "no", -1)]:
        counts = np.histogram(p[GBSG["relapse"] == side].clip(0, bars.edges[-1]), bars.edges)[0]
        assert_allclose(sign * bars.values, counts / counts.max())


def test_the_smooth_curve_counts_weights_as_rows():
    fit = sd.lda("y ~ x0", shifted(200, 1).assign(w=1), weights="w")
    test = shifted(300, 1, seed=1).assign(w=lambda d: 1 + 3 * d["y"])
    repeated = test.loc[test.index.repeat(test["w"])].assign(w=1)
    a, b = (fit.plot("calibration", how=rows).lines[1].get_xydata().T for rows in (test, repeated))
    assert_allclose(np.interp(b[0], *a), b[1], atol=0.01)


def test_net_benefit_counts_true_positives_less_weighted_false_ones():
    table = FIT.net_benefit(how=GBSG, thresholds=[0.1, 0.25, 0.5])
    assert_allclose(table["estimate"], R["benefit"])
    assert_allclose(table["treat_all"], 165 / 623 - 458 / 623 * np.array([1 / 9, 1 / 3, 1]))
    gains = np.where(GBSG["relapse"] == "yes", 1, -1 / 3) * (FIT.predict_proba(GBSG)["yes"] >= 0.25)
    width = table.loc[0.25, "upper"] - table.loc[0.25, "lower"]
    assert width == pytest.approx(2 * 1.96 * gains.std() / 623**0.5, rel=0.02)
    line = FIT.plot("benefit", how=GBSG).lines[-1]
    assert_allclose(line.get_ydata()[[9, 24, 49]], R["benefit"])


def test_net_benefit_holds_under_the_priors_and_includes_a_risk_at_the_threshold():
    rows = pd.DataFrame({"x": [*"aaaabbbb"], "y": [1, 0, 0, 0, 1, 1, 1, 0]})
    fit = sd.tree("y ~ x", rows, min_split=2)  # with risks of 0.25 and 0.75
    assert_allclose(
        fit.net_benefit(1, rows, [0.25, 0.75, 0.8])["estimate"], [1 / 3, 0, 0], atol=1e-12
    )
    rare = sd.lda("y ~ x", rows, priors=[0.9, 0.1]).net_benefit(1, rows, 0.1).iloc[0]
    assert rare[["estimate", "treat_all"]].tolist() == pytest.approx([0.075 - 0.225 / 9, 0])


@pytest.mark.parametrize(
    "how", ["apparent", "cv", "loo", sd.Bootstrap(12), sd.Bootstrap(12, "optimism")]
)
def test_net_benefit_at_one_half_is_the_prevalence_less_the_error(how):
    fit = sd.lda("y ~ .", shifted(120, 3, 0.4))
    found, table = fit.error(how), fit.net_benefit(1, how, 0.5).iloc[0]
    (_, alarms), (_, hits) = found.confusion.table.to_numpy() / 120
    assert table["estimate"] == pytest.approx(
        hits - alarms, abs=0.01 if how == sd.Bootstrap(12) else 1e-9
    )
    assert (how == "apparent") == np.isnan(table["lower"]) == np.isnan(table["upper"])


@pytest.mark.parametrize("thresholds", [1, [], [0.2, 20], "low", [np.nan]])
def test_thresholds_must_be_risks(thresholds):
    with pytest.raises(sd.StatdiscError, match="hreshold"):
        FIT.net_benefit(how=GBSG, thresholds=thresholds)


def test_a_source_has_the_frames_net_benefit_and_overall_figures():
    fit, test = sd.lda("y ~ x1 + x2", mixed(0)), mixed(1)
    assert_frame_equal(fit.net_benefit("b", arrow(test)), fit.net_benefit("b", test))
    streamed, whole = (fit.diagnostics(how=rows).overall for rows in (arrow(test), test))
    assert_allclose(streamed["estimate"], whole["estimate"], atol=1e-3)


def test_hand_and_tills_auc_is_that_of_proc():
    iris = dataset("iris")
    fit = sd.lda("species ~ sepal_length + sepal_width", iris)
    study = fit.diagnostics(how=iris.iloc[np.r_[:20, 50:135]])
    assert study.overall.loc["hand_till_auc", "estimate"] == pytest.approx(R["hand_till"])


def test_several_classes_have_one_table_also_after_saving(tmp_path):
    fit, y = sd.lda("y ~ x1 + x2", mixed(0)), mixed(0)["y"]
    study, proba = fit.diagnostics(), fit.error().proba
    for label in "abc":
        assert_frame_equal(study.table.loc[label], fit.diagnostics(label).table)
    expected = (
        balanced_accuracy_score(y, proba.idxmax(axis=1)),
        roc_auc_score(y, proba, multi_class="ovo"),
    )
    assert_allclose(study.overall["estimate"][1:], expected)
    assert study.events.tolist() == [25, 30, 35]
    fit.save(tmp_path / "fit.json")
    assert_frame_equal(sd.load(tmp_path / "fit.json").diagnostics().overall, study.overall)


def test_an_older_file_has_no_observed_over_expected():
    table = sd.load(HERE / "released/fits-6/cutoff.json").diagnostics().table
    assert table.loc["observed_expected"].isna().all()


@pytest.mark.parametrize(
    "selected",
    [
        lambda data: sd.stepwise("y ~ .", data, size=1),
        lambda data: sd.select("y ~ .", data, size=1),
        lambda data: sd.tune(sd.stepwise("y ~ .", data), size=[1, 2], how=sd.CV(3)),
    ],
)
def test_a_selections_summary_has_the_error_of_all_terms(selected, tmp_path):
    fit, whole = selected(mixed(0)), sd.lda("y ~ .", mixed(0))
    for how in (mixed(1), "cv"):
        error = whole.error(how)
        line = "With all 3 terms: {:.4f} (95%: {:.4f} to {:.4f})".format(
            error.rate, *error.conf_int()
        )
        assert line in words(fit.summary(how))
    fit.save(tmp_path / "fit.json")
    assert line in words(sd.load(tmp_path / "fit.json").summary())
    assert "With all" not in words(fit.summary(None)) + words(whole.summary())


def test_a_selection_says_why_all_terms_have_no_error():
    fit = sd.stepwise("y ~ .", shifted(30, 40, gap=4), size=1)
    assert "on all terms has no error to set beside this one. 40 columns" in words(fit.summary())


def test_a_large_logit_on_all_terms_is_not_fitted_unasked():
    fit = sd.stepwise("y ~ .", shifted(300, 210, gap=4), sd.multilogit, size=1)
    assert "Its 210 coefficients would take too long" in words(quietly(fit.summary)(sd.CV(2)))


def test_the_table_of_all_classes_takes_any_labels_and_names_an_absent_class():
    frame = mixed(0).assign(y=lambda d: [(label, 1) for label in d["y"]])
    study = sd.lda("y ~ x1 + x2", frame).diagnostics(how=frame[25:])
    assert study.table.index.unique("class").tolist() == [("b", 1), ("c", 1)]
    assert "for want of cases: ('a', 1)" in words(study)
