"""Calibrating a finished rule, and choosing its cut-off, on a new cohort."""

import math
import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import statdisc as sd
from tests.support import HERE, mixed, quietly, shifted, words
from tests.support.cohorts import FIT, GBSG, ROTTERDAM, R
from tests.support.methods import FUNCTIONS, METHODS


def reloaded(fit, folder):
    quietly(fit.save)(folder / "rule.json")
    return sd.load(folder / "rule.json")


def test_recalibration_is_the_logit_on_the_rules_log_odds(tmp_path):
    for fit in (FIT, reloaded(FIT, tmp_path), sd.calibrate(FIT)):
        rule = sd.calibrate(fit, GBSG)
        assert_allclose(rule.predict_proba(GBSG)["yes"], R["recalibrated"], atol=1e-6)
    assert "times {Slope:.4g}, plus {Intercept:.4g}".format(**R["val_prob"]) in words(rule)
    assert_frame_equal(rule.params, FIT.params)


def test_youdens_cut_off_is_that_of_proc():
    rule = sd.cutoff(FIT, "yes", how=GBSG)
    rates = rule.diagnostics(how="apparent").table.loc[["specificity", "sensitivity"], "estimate"]
    assert_allclose([rule.threshold, *rates], R["youden"], 1e-6)


def test_resampling_repeats_the_update_on_the_cohort_and_never_the_fit():
    def update(rows):
        return sd.cutoff(sd.calibrate(FIT, rows), "yes", sensitivity=0.8, how=rows)

    rule, scheme = update(GBSG), sd.CV(3)
    for train, test in scheme.split(GBSG, GBSG["relapse"]):
        refit, rows = update(GBSG.iloc[train]), GBSG.iloc[test]
        assert_allclose(rule.error(scheme).proba.iloc[test], refit.predict_proba(rows), atol=1e-7)
    wrong = sum(
        (update(GBSG.iloc[train]).predict(GBSG.iloc[test]) != GBSG["relapse"].iloc[test]).sum()
        for train, test in scheme.split(GBSG, GBSG["relapse"])
    )
    assert rule.error(scheme).rate == pytest.approx(wrong / 623)
    assert "cohort on which the rule was updated" in words(rule.error(GBSG[::-1]))
    assert "cohort on which" in words(rule.error(GBSG[:300]))
    assert "cohort on which" not in words(update(GBSG[300:]).error(GBSG[:300]))
    assert rule.error(sd.CV("hormones"), within="hormones").subgroups["n"].sum() == 623


def test_the_order_of_the_updates_and_saving_between_them_do_not_matter(tmp_path):
    def cut(fit, how=GBSG):
        return sd.cutoff(fit, "yes", specificity=0.7, how=how)

    expected = cut(sd.calibrate(FIT, GBSG))
    for rule in [
        sd.calibrate(cut(FIT), GBSG),
        sd.calibrate(reloaded(cut(FIT, "cv"), tmp_path), GBSG),
        cut(reloaded(sd.calibrate(FIT, GBSG), tmp_path)),
        cut(sd.calibrate(FIT, GBSG), "cv"),
        sd.calibrate(cut(FIT)),
    ]:
        assert rule.threshold == pytest.approx(expected.threshold)
        assert_allclose(rule.error(sd.CV(2)).proba, expected.error(sd.CV(2)).proba)


def test_a_cut_off_on_a_second_cohort_keeps_the_calibration_of_the_first():
    first = sd.calibrate(FIT, GBSG[:300])
    assert_frame_equal(
        sd.cutoff(first, "yes", how=GBSG[300:]).predict_proba(GBSG), first.predict_proba(GBSG)
    )


def test_both_cohorts_of_a_rule_are_on_record(tmp_path):
    rule = sd.cutoff(sd.calibrate(FIT, GBSG[:300]), "yes", how=GBSG[300:])
    for each in (rule, reloaded(rule, tmp_path)):
        assert "Updated on: a new cohort of 323" in words(each)
        assert "Calibrated on: a new cohort of 300" in words(each)
        assert "cohort on which the rule was updated" in words(each.error(GBSG[:300]))


def test_a_cohort_that_is_coded_backwards_is_named_and_its_caution_goes_with_it():
    flipped = GBSG.assign(relapse=GBSG["relapse"].map({"yes": "no", "no": "yes"}))
    with pytest.warns(sd.StatdiscWarning, match="ranks this cohort backwards"):
        rule = sd.calibrate(FIT, flipped)
    with pytest.warns(sd.StatdiscWarning, match="no better than chance"):
        rule = sd.cutoff(rule, "yes", how=flipped[:300])
    assert "backwards" in words(rule) and "than chance" in words(rule)
    again = words(sd.calibrate(rule, GBSG))
    assert "backwards" not in again and "than chance" not in again


def test_an_older_files_target_is_met_again_after_calibrating():
    rule = sd.calibrate(sd.load(HERE / "released/fits-6/cutoff.json"), mixed(3))
    assert "for sensitivity 0.8, by a new cohort" in words(rule)


@pytest.mark.parametrize("name", [*FUNCTIONS, "stepwise", "scikit-learn"])
def test_every_method_is_updated_into_one_rule(name, tmp_path):
    fit, cohort, new = quietly(METHODS[name])("y ~ .", mixed(0)), mixed(1)[10:], mixed(2)
    rule = quietly(sd.cutoff)(sd.calibrate(fit, cohort), "b", sensitivity=0.8, how=cohort)
    assert type(rule) is type(fit)
    assert (rule.predict(cohort)[cohort["y"] == "b"] == "b").mean() >= 0.8
    assert rule.error("apparent").log_loss < fit.error(cohort).log_loss
    summary = quietly(rule.summary)(sd.CV(2))
    assert "a new cohort of 80 cases" in words(summary)
    copy = pickle.loads(pickle.dumps(rule)) if name == "scikit-learn" else reloaded(rule, tmp_path)
    assert_frame_equal(copy.predict_proba(new), rule.predict_proba(new))
    assert_series_equal(copy.predict(new), rule.predict(new))
    assert words(quietly(copy.summary)(sd.CV(2))) == words(summary)


def test_the_updated_rule_is_handed_over():
    rule, row = sd.cutoff(sd.calibrate(FIT, GBSG), "yes", how=GBSG), GBSG.iloc[5]
    scope = row.to_dict()
    exec(rule.equations().code, vars(math).copy(), scope)
    assert scope["p_yes"] == pytest.approx(R["recalibrated"][5], abs=1e-6)


def test_given_priors_stay_and_estimated_ones_become_the_cohorts():
    learning, cohort = shifted(300, 2), shifted(2000, 2, 0.1, seed=1)
    for priors, share in [(None, 0.1), ([0.7, 0.3], 0.3)]:
        rule = sd.calibrate(sd.lda("y ~ .", learning, priors=priors), cohort)
        by_class = rule.predict_proba(cohort)[1].groupby(cohort["y"]).mean()
        assert by_class @ [1 - share, share] == pytest.approx(share, abs=0.005)
        error = rule.error("apparent")
        assert error.weighted_rate == pytest.approx(
            error.confusion.by_class["error"] @ [1 - share, share]
        )


def test_a_cohort_that_the_rule_separates_does_not_make_it_certain():
    rule = sd.calibrate(sd.lda("y ~ .", shifted(100, 2)), shifted(30, 2, gap=12, seed=1))
    assert rule.predict_proba(shifted(30, 2, gap=30)).min(axis=None) > 0.005


def test_weights_of_a_cohort_count_as_rows():
    fit = sd.lda("y ~ x0", shifted(100, 1).assign(w=1), weights="w")
    cohort = shifted(150, 1, seed=1).assign(w=np.arange(150) % 3)
    repeated = cohort.loc[cohort.index.repeat(cohort["w"])].assign(w=1)
    a, b = (sd.cutoff(sd.calibrate(fit, rows), 1, how=rows) for rows in (cohort, repeated))
    assert a.threshold == pytest.approx(b.threshold, abs=1e-6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sd.calibrate(FIT, ROTTERDAM[:500]), "learned from 49. rows of this cohort"),
        (
            lambda: sd.cutoff(FIT, "yes", how=GBSG.query("relapse == 'no'")),
            "no usable case of 'yes'",
        ),
        (lambda: sd.cutoff(sd.calibrate(FIT, GBSG), "yes", how=ROTTERDAM), "learned from 2,965"),
        (lambda: sd.calibrate(FIT, GBSG.drop(columns="relapse")), "'relapse'"),
        (lambda: sd.calibrate(FIT, GBSG).update(". ~ age"), "updated on a new cohort"),
        (lambda: sd.calibrate(sd.load(HERE / "released/fits-6/lda.json")), "Without a new cohort"),
    ],
)
def test_what_cannot_be_updated_is_refused(call, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        call()


def test_an_updated_rule_keeps_no_other_column_in_a_pickle_and_ignores_later_edits():
    cohort = GBSG.assign(name="Mustermann", site=np.arange(623) % 2)
    rule = sd.calibrate(FIT, cohort)
    cohort["site"] = 5
    assert rule.error(within="site").subgroups.index.tolist() == [0, 1]
    assert b"Mustermann" not in pickle.dumps(rule)
    assert len(deepcopy(rule).error(within="site").subgroups) == 2
    named = sd.datasets.load("gbsg").rename(index=lambda k: f"P{k:03}")
    stored = pickle.dumps(sd.calibrate(FIT, named))
    assert not any(label.encode() in stored for label in named.index[named["relapse"].isna()])
    assert pickle.loads(stored).error().rate == pytest.approx(rule.error().rate)


def test_a_loaded_fit_takes_a_given_threshold_and_drops_its_old_errors(tmp_path):
    FIT.error()
    rule = sd.cutoff(reloaded(FIT, tmp_path), "yes", at=0.2)
    assert rule.predict(GBSG).eq("yes").equals(FIT.predict_proba(GBSG)["yes"].ge(0.2))
    assert "Held-out error" not in words(rule.summary())
    table = sd.compare({"cut": rule, "plain": FIT}, GBSG).table
    assert table["apparent"].isna().to_dict() == {"cut": True, "plain": False}


# One marker.


def test_a_markers_cut_off_is_in_its_own_units_as_in_proc(tmp_path):
    rule = sd.cutoff(sd.multilogit("relapse ~ log1p(pgr)", ROTTERDAM), "yes", how=GBSG)
    assert rule.marker_cutoffs == pytest.approx(R["pgr"][:1], abs=0.02)
    assert f"that is pgr <= {rule.marker_cutoffs[0]:.4g}" in words(rule.diagnostics())
    assert reloaded(rule, tmp_path).marker_cutoffs == rule.marker_cutoffs


def test_a_logits_marker_cut_off_solves_its_equation(tmp_path):
    fit = sd.multilogit("y ~ x0", shifted(100, 1))
    (a, b), rules = fit.params.to_numpy().ravel(), (fit, reloaded(fit, tmp_path))
    for rule in rules:
        assert sd.cutoff(rule, 1, at=0.8).marker_cutoffs == pytest.approx([(np.log(4) - a) / b])


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(
    ("method", "formula"),
    [(sd.qda, "y ~ x"), (sd.c45, "y ~ x"), (sd.tree, "y ~ x"), (sd.lda, "y ~ I(x > 1002)")],
)
def test_the_stated_stretches_decide_as_the_rule_does(method, formula, positive):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": 1000 + np.r_[rng.normal(0, 1, 90), rng.normal(1, 5, 90)].round()})
    rule = sd.cutoff(method(formula, frame.assign(y=np.arange(180) // 90)), positive, at=0.5)
    stated = words(rule).split("that is ")[1].split(" Observations")[0]
    assert frame.eval(stated).equals(rule.predict().eq(positive).rename(None))


@pytest.mark.parametrize("formula", ["y ~ x1 + x2", "y ~ g", "y ~ factor(round(x1))"])
def test_other_rules_have_no_marker(formula):
    rule = sd.cutoff(
        sd.naive_bayes(formula, mixed(0).assign(x1=lambda d: d["x1"] // 2 * 2)), "b", at=0.3
    )
    assert not hasattr(rule, "marker_cutoffs")
