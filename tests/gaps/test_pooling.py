"""The logits on multiple imputations, against mice."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import chi2, f

import statdisc as sd
from statdisc.families.logit.pooling import pooled_covariance, pooled_test
from statdisc.fits.fit import origin_of
from statdisc.gaps.chains import IMPUTATIONS
from tests.gaps.test_filling import PIMA, with_gaps
from tests.support import noise, quietly, reference, shifted, survey, words

R = reference("preparing")
FIT = sd.multilogit("diabetes ~ .", PIMA, missing="impute")


def assert_near_mice(estimates, errors, mice):
    """Within three Monte Carlo errors, of both sets of imputations together."""
    between, se = np.array(mice["between"]), np.array(mice["se"])
    assert (
        np.abs(estimates - mice["estimate"]) < 3 * np.sqrt(between / IMPUTATIONS + between / 200)
    ).all()
    assert (np.abs(errors / se - 1) < 0.01 + 3 * between / se**2 / np.sqrt(2 * IMPUTATIONS)).all()


def test_the_logit_agrees_with_mice():
    assert_near_mice(FIT.params["pos"].to_numpy(), FIT.bse["pos"].to_numpy(), R["pima"])
    assert (
        FIT.pvalues["pos"]["pregnant"]
        < 0.001
        < 0.1
        < sd.multilogit("diabetes ~ .", PIMA).pvalues["pos"]["pregnant"]
    )


def test_the_ordinal_logit_agrees_with_mice_where_factors_have_gaps():
    formula = "stage ~ I(age / 10) + hepato + spiders + albumin + log(copper) + I(platelet / 100)"
    fit = sd.ordinal(formula, sd.datasets.load("pbc"), missing="impute")
    assert_near_mice(
        np.r_[fit.params, fit.thresholds], np.sqrt(np.diag(fit.cov_params())), R["pbc"]
    )


def test_rubins_rules_and_the_pooled_test_are_those_of_r():
    each = [
        SimpleNamespace(covariance=np.array(V), clustered=None) for V in R["rubin"]["covariances"]
    ]
    total, for_tests = pooled_covariance(R["rubin"]["points"], each, np.eye(2), 29)
    assert_allclose(np.diag(total), R["rubin"]["variances"])
    assert_allclose(for_tests.freedom, R["rubin"]["df"])
    F, freedom = R["d2"]["result"]
    found = pooled_test([(d, 2, chi2.sf(d, 2)) for d in R["d2"]["statistics"]])
    assert found == pytest.approx((2 * F, 2, f.sf(F, 2, freedom)))


def test_the_tables_pool_the_plain_fits_to_each_imputation():
    import statsmodels.api as sm

    imputations = list(origin_of(FIT).sample.imputations())
    fits = [sm.Logit(each.y, sm.add_constant(each.X)).fit(disp=False) for each in imputations]
    points = np.array([fit.params for fit in fits])
    total = np.mean([fit.cov_params() for fit in fits], axis=0) + 31 / 30 * np.cov(points.T)
    assert_allclose(FIT.params["pos"], points.mean(axis=0), rtol=1e-7)
    assert_allclose(FIT.cov_params(), total, rtol=1e-6)
    assert FIT.llf == pytest.approx(np.mean([fit.llf for fit in fits]))
    slopes = np.mean([fit.get_margeff().margeff for fit in fits], axis=0)
    assert_allclose(FIT.margins().loc["pos", "effect"], slopes, rtol=0.01)


def test_the_rule_has_the_coefficients_of_the_tables():
    intercept, *slopes = FIT.params["pos"]
    assert_allclose(FIT.predict_proba()["pos"], expit(intercept + FIT.prepared() @ slopes))
    assert "pooled over 30 imputations" in words(FIT.summary(None))


def test_every_test_of_a_term_tells_the_same_story():
    wald, joint = FIT.pvalues["pos"]["pedigree"], FIT.wald_test("pedigree = 0").pvalue
    assert joint == pytest.approx(wald)
    assert FIT.anova()["p"]["pedigree"] == pytest.approx(wald, rel=0.3)
    with pytest.raises(sd.StatdiscError, match="filled values as observed"):
        FIT.to_statsmodels()


def test_an_imputation_keeps_what_was_observed_and_draws_only_observed_values():
    data = with_gaps(survey())
    sample = origin_of(sd.multilogit("y ~ .", data, missing="impute")).sample
    observed = sample.as_observed().X
    for each in sample.imputations():
        known = ~np.isnan(observed[each.rows])
        assert np.array_equal(each.X[known], observed[each.rows][known])
        assert all(np.isin(x, seen).all() for x, seen in zip(each.X.T, observed.T, strict=True))


def test_gaps_that_depend_on_the_class_leave_the_slope_unbiased():
    """One filling, which must not see the class, would give about two thirds of it."""
    data = shifted(4000, 2)
    lost = np.random.default_rng(1).random(4000) < np.where(data["y"], 0.7, 0.2)
    fit = sd.multilogit("y ~ .", data.assign(x0=data["x0"].mask(lost)), missing="impute")
    assert_allclose(fit.params[1], [-(1.5**2) / 2, 1.5, 0], atol=0.12)


def test_imputations_go_through_steps_and_a_selection():
    scaled = FIT.update(prepare=sd.prep.scale())
    assert_allclose(scaled.tvalues[1:], FIT.tvalues[1:], rtol=1e-6)
    chosen = sd.stepwise("diabetes ~ .", PIMA, sd.multilogit, by="bic", missing="impute")
    assert "glucose" in chosen.selected and chosen.pvalues.isna().all(axis=None)


@pytest.mark.parametrize("method", [sd.multilogit, sd.ordinal])
def test_separation_in_any_imputation_brings_firths_fit(method):
    with pytest.warns(sd.StatdiscWarning, match="Firth"):
        fit = method("y ~ .", with_gaps(shifted(40, 3, gap=3.5)), missing="impute")
    assert np.abs(fit.params).max(axis=None) < 10 and fit.bse.notna().all(axis=None)


def test_with_too_many_variables_the_tests_are_withheld():
    data = with_gaps(noise(0, 60, 200))
    fit = sd.multilogit("y ~ .", data, missing="impute", prepare=sd.prep.pca(3))
    for table in (fit.bse, fit.pvalues, fit.conf_int(), fit.anova()[["p"]]):
        assert table.isna().all(axis=None)
    assert np.isnan(fit.llr_pvalue)
    assert "too many for multiple imputation" in words(quietly(fit.summary)(None))


@pytest.mark.parametrize("seen", [0, 3])
def test_a_variable_that_a_class_all_but_lacks_has_no_test(seen):
    data = shifted(100, 2)
    data.loc[data.index[data["y"] == 0][seen:], "x0"] = np.nan
    with pytest.warns(sd.StatdiscWarning, match="'x0' is missing in all or most rows of class 0"):
        fit = sd.multilogit("y ~ .", data, missing="impute")
    assert fit.pvalues.isna().all(axis=None)


@pytest.mark.parametrize("method", [sd.multilogit, sd.ordinal])
def test_a_cell_that_only_some_imputations_draw_is_left_out(method):
    rng = np.random.default_rng(0)
    data = shifted(200, 1).assign(g=rng.choice(list("uv"), 200), h=rng.choice(list("pq"), 200))
    data["h"] = data["h"].mask(data["g"] == "v", "p").mask(data.index % 4 == 0)
    with pytest.warns(sd.StatdiscWarning, match=r"Left out .*'g\[T.v\]:h"):
        fit = method("y ~ x0 + g * h", data, missing="impute")
    assert fit.converged and fit.bse.notna().all(axis=None)


def test_the_order_of_equal_rows_in_different_groups_does_not_matter():
    data = with_gaps(survey()[["y", "kids", "ok"]]).assign(site=np.arange(120) % 17)
    fits = (
        sd.multilogit("y ~ .", rows, groups="site", missing="impute")
        for rows in (data, data.sample(frac=1, random_state=0))
    )
    assert_allclose(*(fit.params for fit in fits), atol=1e-8)


def test_a_model_without_terms_has_nothing_to_fill():
    fit = sd.multilogit("diabetes ~ 1", PIMA, missing="impute")
    assert fit.params.squeeze() == pytest.approx(np.log(268 / 500))
