"""The logits' tests hold their level, or are withheld: with groups, crowding and selection."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import statdisc as sd
from statdisc.pipeline.records import AFTER_SELECTION
from tests.support import dataset, noise, quietly, shifted, words
from tests.support.sources import arrow

LOGITS = pytest.mark.parametrize("method", [sd.multilogit, sd.ordinal])


def clinics(seed, treated, groups=100, size=20, slope=0.0):
    """Groups whose rows share part of their risk, and a term that is 1 in some of them."""
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(groups), size)
    x = rng.normal(size=len(group))
    risk = slope * x + rng.normal(size=groups)[group] + rng.logistic(size=len(group))
    return pd.DataFrame({"y": 1 * (risk > 0), "x": x, "term": 1 * (group < treated), "id": group})


def p_of(fit, term):
    return np.ravel(fit.pvalues.loc[term])[0]


def share_below(p):
    return np.mean(np.less(p, 0.05), axis=0)


@LOGITS
@pytest.mark.parametrize("treated", [1, 2])
def test_a_term_in_one_or_two_groups_has_no_test(method, treated, tmp_path):
    fit = method("y ~ x + term", clinics(0, treated, slope=0.3), groups="id")
    fit.save(tmp_path / "fit.json")
    for each in (fit, sd.load(tmp_path / "fit.json")):
        assert np.isnan(p_of(each, "term")) and p_of(each, "x") < 1e-4
        assert each.conf_int().iloc[-1].isna().all()
        assert each.odds_ratios().iloc[-1].isna().tolist() == [False, True, True, True]
        assert "too few groups has no test" in words(each.summary(None))
        assert "p-value: withheld" in words(each)
    assert fit.anova()["p"].isna().tolist() == [False, True]
    assert np.isfinite(fit.cov_params()).all(axis=None)


@pytest.mark.parametrize("source", [pd.DataFrame, arrow])
def test_nor_has_it_a_margin_or_a_part_in_walds_test(source):
    fit = sd.multilogit("y ~ x + term", source(clinics(0, 1)), groups="id")
    assert fit.margins().loc[1, "p"].isna().tolist() == [False, True]
    assert np.isnan([fit.wald_test("x, term").pvalue, fit.llr_pvalue]).all()
    assert fit.wald_test("x").pvalue == pytest.approx(p_of(fit, "x"))


def test_nor_does_statsmodels_test_it():
    results = sd.multilogit("y ~ x + term", clinics(0, 1), groups="id").to_statsmodels()
    assert np.isnan([*results.pvalues, results.llr_pvalue]).tolist() == [False, False, True, True]


def test_a_term_for_one_large_group_has_no_test():
    data = clinics(0, 80).assign(id=lambda d: d["id"].clip(lower=79))
    assert np.isnan(p_of(sd.multilogit("y ~ term", data, groups="id"), "term"))


def test_a_term_in_five_groups_has_about_four_degrees_of_freedom():
    table = sd.multilogit("y ~ x + term", clinics(0, 5), groups="id").summary(None).tables
    freedom = table["Log odds of 1 against 0"]["df"]
    assert freedom["term"] == pytest.approx(4.5, abs=0.5) and freedom["x"] > 80


@pytest.mark.slow
@LOGITS
def test_a_term_in_three_groups_holds_its_level_and_others_keep_their_power(method):
    samples = (clinics(seed, 3, groups=40, size=10, slope=0.4) for seed in range(120))
    fits = (quietly(method)("y ~ x + term", data, groups="id") for data in samples)
    level, power = share_below([(p_of(fit, "term"), p_of(fit, "x")) for fit in fits])
    assert level < 0.09 and power > 0.75


@pytest.mark.slow
def test_the_overall_test_of_a_crowded_fit_holds_its_level():
    fits = [sd.multilogit("y ~ .", noise(seed, 120, 30)) for seed in range(150)]
    assert share_below([stats.chi2.sf(fit.llr, 30) for fit in fits]) > 0.12
    assert 0.01 < share_below([fit.llr_pvalue for fit in fits]) < 0.09
    assert "Corrected LR p-value" in words(fits[0])


@pytest.mark.slow
def test_the_interval_of_a_strong_slope_in_a_crowded_fit_covers():
    fits = [quietly(sd.multilogit)("y ~ .", shifted(200, 30, gap=2, seed=s)) for s in range(60)]
    usual = [abs(fit.params.loc["x0", 1] - 2) < 1.96 * fit.bse.loc["x0", 1] for fit in fits]
    lower, upper = np.transpose([fit.conf_int().loc[1, "x0"] for fit in fits])
    assert np.mean(usual) < 0.85 and np.mean((lower < 2) & (upper > 2)) > 0.9
    assert lower.min() > 0.5


def test_a_margin_of_few_cases_is_no_surer_than_its_log_odds():
    table = pd.DataFrame({"y": [0, 1, 0, 1], "d": [0, 0, 1, 1], "n": [500, 500, 5, 1]})
    margin = sd.multilogit("y ~ d", table, weights="n").margins().loc[1].iloc[0]
    assert margin["z"] == pytest.approx(-(1 / 3) / np.sqrt(5 / 216 + 1 / 4000))  # -2.18
    woolf = np.log(5) / np.sqrt(2 / 500 + 1 / 5 + 1)
    assert margin["p"] == pytest.approx(2 * stats.norm.sf(woolf))
    assert margin["upper"] > 0


def test_ordinary_data_are_not_corrected():
    fit = sd.multilogit("risk ~ .", sd.datasets.load("south_german"))
    assert_allclose(fit.pvalues, 2 * stats.norm.sf(abs(fit.params / fit.bse)))
    assert_allclose(np.diff(fit.conf_int()), 2 * 1.959964 * fit.bse, rtol=1e-6)
    assert fit.llr_pvalue == pytest.approx(stats.chi2.sf(fit.llr, len(fit.params) - 1), abs=0)


@LOGITS
def test_after_a_selection_only_the_estimates_stay(method, tmp_path):
    fit = sd.stepwise("y ~ .", noise(0, 60, 8), method, by="aic")
    refit = method(f"y ~ {' + '.join(fit.selected)}", noise(0, 60, 8))
    fit.save(tmp_path / "fit.json")
    for each in (fit, sd.load(tmp_path / "fit.json")):
        assert_allclose(each.params.sort_index(), refit.params.sort_index())
        for table in (each.pvalues, each.tvalues, each.conf_int(), each.odds_ratios()["p"]):
            assert table.isna().to_numpy().all()
        summary = words(each.summary(None))
        assert summary.count(AFTER_SELECTION) == 1 and "p-value: withheld" in summary
        assert "P>|z|" not in summary and "Odds ratios" not in summary
        assert "No intervals after a selection" in each.plot("coefficients").get_xlabel()
    assert fit.anova()["p"].isna().all() and AFTER_SELECTION in words(fit.anova())


def test_after_a_selection_the_multinomial_logits_other_tests_are_withheld():
    fit = sd.stepwise("y ~ .", noise(0, 60, 8), sd.multilogit)
    test = fit.wald_test(fit.selected[0])
    assert np.isnan([test.statistic, test.pvalue, fit.llr_pvalue]).all()
    assert test.note == AFTER_SELECTION
    assert fit.margins().notna().any().to_dict() == dict.fromkeys(fit.margins(), False) | {
        "effect": True
    }
    with pytest.raises(sd.StatdiscError, match="chosen or adapted on these data"):
        fit.to_statsmodels()


def test_a_ridge_has_no_tests():
    fit = sd.multilogit("Kyphosis ~ Age + Start", dataset("kyphosis"), penalty=6)
    for table in (fit.pvalues, fit.conf_int(), fit.margins()["p"]):
        assert table.isna().to_numpy().all()
    assert "A ridge biases" in words(fit.summary(None)) and "ridge" in repr(fit.odds_ratios())
