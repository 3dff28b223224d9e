"""The logit's Wald test, and its results as statsmodels has them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.discrete.discrete_model import MNLogit

import statdisc as sd
from tests.support import dataset, mixed, quietly, reference

PIMA = dataset("pima").dropna()
FORMULA = "diabetes ~ glucose + mass + pedigree + age"


@pytest.mark.parametrize(
    "name, hypothesis",
    [
        ("one", "glucose = age"),
        ("one", "glucose = age, 2 * age = 2 * glucose"),
        ("one", [0, 1, 0, 0, -1]),
        ("two", "2 * mass - age = 0.1, pedigree"),
        ("two", ["[pos]pedigree = 0", "2 * mass = age + 0.1"]),
        ("two", ([[0, 0, 2, 0, -1], [0, 0, 0, 1, 0]], [0.1, 0])),
    ],
)
def test_walds_test_is_that_of_car(name, hypothesis):
    test = sd.multilogit(FORMULA, PIMA[::2]).wald_test(hypothesis)
    assert_allclose(
        [test.statistic, test.df, test.pvalue], reference("decisions")["wald"][name], 1e-6
    )


def test_an_equation_holds_for_every_class_unless_it_names_one():
    frame = mixed(0)
    fit = sd.multilogit("y ~ x1 + x2", frame)
    theirs = MNLogit(frame["y"].factorize()[0], frame[["x1", "x2"]].assign(one=1)).fit(disp=False)
    b, V = theirs.params.to_numpy().ravel("F"), theirs.cov_params().to_numpy()
    for hypothesis, R in {
        "x1 = x2": np.array([[1, -1, 0, 0, 0, 0], [0, 0, 0, 1, -1, 0]]),
        "[b]x1 = [c]x2": np.array([[1, 0, 0, 0, -1, 0]]),
    }.items():
        test = fit.wald_test(hypothesis)
        assert (test.statistic, test.df) == (
            pytest.approx(R @ b @ np.linalg.solve(R @ V @ R.T, R @ b)),
            len(R),
        )


def test_with_groups_one_equation_is_the_t_test_of_the_table():
    fit = sd.multilogit(FORMULA, PIMA, groups="pregnant")
    assert fit.wald_test("mass").pvalue == pytest.approx(fit.pvalues.loc["mass", "pos"])


@pytest.mark.parametrize("response", ["y", "I(y == 'b')"])
@pytest.mark.parametrize(
    "more", [{}, {"weights": np.arange(90) % 3 + 1}, {"groups": np.arange(90) % 30}]
)
def test_statsmodels_results_are_the_same_model(response, more):
    base = "b" if response == "y" else True
    fit = sd.multilogit(f"{response} ~ x1 + g:x2", mixed(0), reference=base, **more)
    results = fit.to_statsmodels()
    assert type(results).__module__.startswith("statsmodels")
    assert list(results.params.index) == list(fit.params.index)
    if grouped := "groups" in more:  # statsmodels has one t distribution for all terms
        widths = [np.diff(np.reshape(each.conf_int(), (-1, 2))) for each in (results, fit)]
        assert np.nanmin(widths[0] / widths[1]) == pytest.approx(1)
        assert_allclose(np.ravel(results.tvalues), np.ravel(fit.tvalues), 1e-6)
    for name in ("params", "llf") if grouped else ("params", "bse", "pvalues", "llf"):
        assert_allclose(np.ravel(getattr(results, name)), np.ravel(getattr(fit, name)), 1e-6, 1e-9)
    assert "Intercept" in str(results.summary())


def test_the_summary_has_odds_ratios():
    fit = sd.multilogit(FORMULA, PIMA)
    table = fit.summary(None).tables["Odds ratios"]
    assert_allclose(table["odds_ratio"], np.exp(fit.params["pos"][1:]))
    assert_allclose(table[["lower", "upper"]], np.exp(fit.conf_int()[1:]))


def test_what_cannot_be_tested_is_refused():
    fit = sd.multilogit(FORMULA, PIMA)
    separated = quietly(sd.multilogit)("species ~ .", dataset("iris"), penalty=0)
    for call, cause in [
        (lambda: fit.wald_test("glucos = 0"), "cannot be read.*'glucose'"),
        (lambda: fit.wald_test("mass * age = 0"), "cannot be read"),
        (lambda: fit.wald_test("mass = 0, mass = 1"), "contradict"),
        (lambda: fit.update(penalty=1).wald_test("mass"), "ridge"),
        (lambda: fit.update(penalty="firth").to_statsmodels(), "Firth"),
        (lambda: fit.update(groups=np.arange(392) % 2).wald_test("mass, age"), "2 groups"),
        (lambda: separated.wald_test("sepal_width"), "needs standard errors"),
        (sd.multilogit("y ~ x1", mixed(0), weights=np.full(90, 1.5)).to_statsmodels, "fractions"),
    ]:
        with pytest.raises(sd.StatdiscError, match=cause):
            call()
