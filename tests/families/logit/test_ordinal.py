"""Proportional odds against MASS::polr and SAS's manual, and weighted kappa."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import cohen_kappa_score

import statdisc as sd
from tests.support import blobs, dataset, reference, words

R = reference("wide")["ordinal"]
FORMULA = "employment ~ I(age / 10) + log(amount) + housing + residence"


def credit():
    frame, levels = (
        dataset("credit"),
        ["unemployed", "short", "medium", "long", "very long"],
    )
    ordered = pd.Categorical(frame["employment"], levels, ordered=True)
    return frame.assign(
        employment=ordered, w=np.arange(1, 1001) % 3 + 1, site=np.arange(1, 1001) % 97
    )


def cheese():
    """McCullagh and Nelder's tasting of four additives, on a scale from 1 to 9."""
    counts = [
        [0, 0, 1, 7, 8, 8, 19, 8, 1],
        [6, 9, 12, 11, 7, 6, 1, 0, 0],
        [1, 1, 6, 8, 23, 7, 5, 1, 0],
        [0, 0, 0, 1, 3, 7, 14, 16, 11],
    ]
    rows = {"additive": np.repeat(list("ABCD"), 9), "taste": np.tile(np.arange(1, 10), 4)}
    return pd.DataFrame(rows).assign(n=np.ravel(counts))


@pytest.mark.parametrize(("case", "weights"), [("plain", None), ("weighted", "w")])
def test_it_equals_polr(case, weights):
    fit, expected = sd.ordinal(FORMULA, credit(), weights=weights), R[case]
    order = ["I(age / 10)", "log(amount)", "housing[T.own]", "housing[T.rent]", "residence"]
    errors = np.sqrt(np.diag(fit.cov_params().loc[names := [*order, *fit.thresholds.index], names]))
    assert_allclose(fit.params[order], expected["params"], atol=1e-5, rtol=0)
    assert_allclose(fit.thresholds, expected["thresholds"], atol=1e-5, rtol=0)
    assert_allclose(errors, expected["se"], atol=1e-5, rtol=0)
    assert_allclose(fit.bse[order], expected["se"][:5], atol=1e-5, rtol=0)
    assert_allclose(fit.predict_proba()[:50], expected["proba"], atol=1e-6, rtol=0)
    assert (fit.llf, fit.aic) == pytest.approx((expected["llf"], expected["aic"]), abs=1e-6)
    terms = ["I(age / 10)", "log(amount)", "housing", "residence"]
    assert_allclose(fit.anova().loc[terms, "chi2"], expected["ratios"], atol=1e-6)
    grouped = fit.update(groups="site")
    assert_allclose(grouped.bse[order], expected["clustered"][:5], atol=1e-5, rtol=0)


def test_the_cheese_tasting_gives_the_figures_of_sas():
    fit = sd.ordinal("taste ~ relevel(factor(additive), 'D')", cheese(), weights="n")
    assert_allclose(fit.proportional_odds("observed").iloc[0], [17.2866, 21, 0.6936], atol=1e-3)
    assert_allclose(-fit.params, [1.6128, 4.9645, 3.3227], atol=2e-4)
    assert -2 * fit.llf == pytest.approx(711.348, abs=1e-3)
    assert "LR chi2(3): 148.45" in words(fit)


def test_the_test_finds_the_term_whose_odds_are_not_proportional():
    rng = np.random.default_rng(0)
    shifts, spreads = rng.normal(size=(2, 1500))
    latent = shifts + np.exp(spreads / 3) * rng.logistic(size=1500)
    frame = pd.DataFrame({"y": np.digitize(latent, [-1.5, 0, 1.5]), "a": shifts, "b": spreads})
    for groups in (None, np.arange(1500) // 3):
        p = sd.ordinal("y ~ a + b", frame, groups=groups).proportional_odds()["p"]
        assert max(p["All terms"], p["b"]) < 1e-6
        assert p["a"] > 0.05


def test_two_classes_give_logistic_regression():
    frame = dataset("credit")
    fit, logit = (method("risk ~ age + housing", frame) for method in (sd.ordinal, sd.multilogit))
    assert_allclose(np.r_[-fit.thresholds, fit.params], logit.params["good"], atol=1e-8)
    assert_allclose(fit.bse, logit.bse["good"][1:], atol=1e-8)
    with pytest.raises(sd.StatdiscError, match="three or more classes"):
        fit.proportional_odds()


@pytest.mark.parametrize("x", [range(9), [0, 0, 0, 1, 1, 1, 1, 1, 1]])
def test_the_limit_under_separation_withholds_the_tests(x):
    with pytest.warns(sd.StatdiscWarning, match="separate some classes"):
        fit = sd.ordinal("y ~ x", {"y": [1, 1, 1, 2, 2, 2, 3, 3, 3], "x": list(x)}, penalty=0)
    assert not fit.converged
    assert fit.bse.isna().all()
    assert fit.predict()[:3].tolist() == [1, 1, 1]
    assert list(fit.summary(None).tables["Coefficients"]) == ["coef"]


def test_stepwise_goes_by_its_own_aic():
    fit = sd.stepwise(FORMULA + " + telephone + foreign_worker", credit(), sd.ordinal, by="aic")
    assert fit.steps["aic"].iloc[-1] == pytest.approx(fit.aic)
    assert "age" in fit.selected[0]


@pytest.mark.parametrize("method", [sd.lda, sd.tree, sd.ordinal])
def test_any_fit_to_an_ordered_response_has_weighted_kappa(method, tmp_path):
    fit = method(FORMULA, frame := credit())
    truth, decision = frame["employment"].cat.codes, fit.predict().map(fit.classes.index)
    linear, quadratic = (
        cohen_kappa_score(truth, decision, weights=w) for w in ("linear", "quadratic")
    )
    fit.save(tmp_path / "fit.json")
    for each in (fit, sd.load(tmp_path / "fit.json")):
        found = each.confusion()
        assert (found.weighted_kappa, found.quadratic_kappa) == pytest.approx((linear, quadratic))
        assert f"Weighted kappa {linear:.4f} (linear)" in words(each.summary(None))


def test_classes_without_an_order_have_none():
    found = sd.lda("y ~ .", blobs()).confusion()
    assert np.isnan(found.weighted_kappa)
    assert "Weighted" not in words(found)
