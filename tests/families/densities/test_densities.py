"""Kernel discriminant analysis and naive Bayes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import gaussian_kde, norm

import statdisc as sd
from tests.support import blobs, dataset
from tests.support.nonparametric_cases import each_case, halves

EVERY_KIND = [(sd.kda, {}), (sd.naive_bayes, {}), (sd.naive_bayes, {"density": "kernel"})]


@each_case("naive_bayes", "laplace")
@pytest.mark.filterwarnings("ignore:.*labels that:statdisc.StatdiscWarning")
def test_naive_bayes_agrees_with_e1071(case):
    formula, train, test = halves(case, complete=False)
    fit = sd.naive_bayes(formula, train, laplace=case["laplace"])
    assert_allclose(fit.predict_proba(test[:20]), case["proba"], atol=1e-12)


@each_case("kernel_bayes")
def test_kernel_naive_bayes_has_rs_bandwidth(case):
    formula, train, test = halves(case, complete=False)
    fit = sd.naive_bayes(formula, train, density="kernel")
    assert_allclose(fit.predict_proba(test[:20]), case["proba"], atol=1e-12)


@each_case("kda")
def test_kda_agrees_with_its_definition_in_r(case):
    formula, train, test = halves(case)
    assert_allclose(sd.kda(formula, train).predict_proba(test[:20]), case["proba"], atol=1e-12)


@pytest.mark.parametrize("bandwidth", ["scott", "silverman", 0.2])
def test_kda_in_one_variable_is_scipys_estimate(bandwidth):
    data, new = blobs()[:100], np.linspace(-2, 4, 9)
    joint = [len(x) * gaussian_kde(x, bandwidth)(new) for _, x in data.groupby("y")["x1"]]
    found = sd.kda("y ~ x1", data, bandwidth=bandwidth).predict_proba({"x1": new})
    assert_allclose(found, (joint / np.sum(joint, axis=0)).T)


@pytest.mark.parametrize("spread", [1, 30])
def test_kda_in_ten_dimensions_equals_a_direct_log_sum_exp(spread):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4400, 10)), np.arange(4400) % 2  # a class fills more than one tile
    new = spread * rng.normal(size=(20, 10))
    logs = [
        logsumexp(norm.logpdf(new[:, None], own, 0.3 * own.std(0, ddof=1)).sum(axis=2), axis=1)
        for own in (X[y == 0], X[y == 1])
    ]
    train, test = (pd.DataFrame(part).add_prefix("x") for part in (X, new))
    found = sd.kda("y ~ .", train.assign(y=y), bandwidth=0.3).predict_proba(test)
    assert_allclose(found, softmax(np.transpose(logs), axis=1), rtol=1e-8, atol=1e-300)


def test_kda_smooths_a_factor_by_hand():
    # h = 1 and three levels: a case keeps 2/3 and gives 1/6 to each other level.
    data = {"y": list("aaabbb"), "f": list("uuvvww")}
    a, b = (2 / 3 + 2 / 3 + 1 / 6), 3 / 6
    found = sd.kda("y ~ f", data, bandwidth=1).predict_proba({"f": ["u"]})
    assert found.iloc[0].tolist() == pytest.approx([a / (a + b), b / (a + b)])


def test_kda_keeps_the_dependence_between_a_factor_and_a_number():
    rng = np.random.default_rng(0)
    f, side = rng.integers(2, size=(2, 200))
    data = {"y": f ^ side, "f": np.array(["u", "v"])[f], "x": side + rng.normal(0, 0.1, 200)}
    assert sd.kda("y ~ f + x", data).error("cv").rate == 0
    assert sd.naive_bayes("y ~ f + x", data).error("cv").rate > 0.35


def test_an_interaction_of_factors_is_one_factor():
    data = {"y": list("abba") * 5, "f": list("uuvv") * 5, "g": list("stst") * 5}
    assert_allclose(sd.naive_bayes("y ~ f + g", data).predict_proba(), 0.5)
    # Its own cell has 5 + 1 cases in one class, and 0 + 1 in the other.
    assert_allclose(sd.naive_bayes("y ~ f:g", data).predict_proba().max(axis=1), 6 / 7)


@given(st.sampled_from(["normal", "kernel"]), st.sampled_from(["island", "body_mass_g"]))
def test_a_missing_value_predicts_as_the_fit_without_its_term(density, lost):
    penguins = dataset("penguins")
    formula = "species ~ island + sex + body_mass_g + bill_depth_mm"
    full = sd.naive_bayes(formula, penguins, density=density)
    less = sd.naive_bayes(f"{formula} - {lost}", penguins, density=density)
    assert_allclose(full.predict_proba(penguins.assign(**{lost: np.nan})), less.predict_proba())


def test_a_row_with_nothing_known_gets_the_priors():
    fit = sd.naive_bayes("y ~ .", blobs(), priors=[0.2, 0.3, 0.5])
    assert_allclose(fit.predict_proba({"x1": [np.nan], "x2": [np.nan]}), [[0.2, 0.3, 0.5]])


def test_without_smoothing_a_row_that_every_class_rules_out_has_a_posterior():
    data = {"y": list("aabb"), "f": list("uuvv"), "g": list("sstt")}
    new = {"f": ["u", "u"], "g": ["s", "t"]}
    found = sd.naive_bayes("y ~ f + g", data, laplace=0).predict_proba(new)
    assert_allclose(found, [[1, 0], [0.5, 0.5]], atol=1e-50)


@pytest.mark.parametrize(("method", "keywords"), EVERY_KIND)
def test_a_class_without_spread_borrows_one_and_says_so(method, keywords):
    data = blobs()
    data.loc[data["y"] == "b", "x2"] = 0.0
    with pytest.warns(sd.StatdiscWarning, match="'x2' inside class 'b'"):
        fit = method("y ~ x1 + x2", data, **keywords)
    assert fit.predict({"x1": [2, 2], "x2": [0.01, 2]}).tolist() == ["b", "c"]


def test_naive_bayes_tables_are_the_groups_own_statistics():
    penguins = dataset("penguins")
    fit = sd.naive_bayes("species ~ body_mass_g + sex + bill_depth_mm", penguins, laplace=0)
    groups = penguins.groupby("species")[["body_mass_g", "bill_depth_mm"]]
    assert_allclose(fit.means, groups.mean())
    assert_allclose(fit.std, groups.std())
    shares = pd.crosstab(penguins["sex"], penguins["species"], normalize="columns")
    assert_allclose(fit.probabilities.loc["sex"], shares)
    tables = fit.summary(error=None).tables
    assert list(tables["Probabilities of levels, given the class"].index) == [
        "sex[female]",
        "sex[male]",
    ]


def test_a_combination_of_levels_that_no_case_has_is_not_listed():
    data = {"y": list("aabb"), "f": list("uuvv"), "g": list("stss")}
    probabilities = sd.naive_bayes("y ~ f:g", data).probabilities.loc["f:g"]
    assert list(probabilities.index) == ["u:s", "u:t", "v:s"]
    assert_allclose(probabilities, [[0.4, 0.2], [0.4, 0.2], [0.2, 0.6]])


@pytest.mark.parametrize(("method", "keywords"), EVERY_KIND)
@pytest.mark.parametrize("formula", ["species ~ sex", "species ~ body_mass_g"])
def test_summary_needs_neither_numbers_nor_factors(method, keywords, formula):
    text = method(formula, dataset("penguins"), **keywords).summary(error=None).as_text()
    assert text.count(formula.partition("~ ")[2]) >= 2


def test_the_density_plots_draw_the_fitted_curves():
    data = blobs()
    own = data.loc[data["y"] == "c", "x2"]
    fit = sd.kda("y ~ x1 + x2", data, bandwidth=0.4)
    grid, heights = fit.plot("densities", x="x2").lines[2].get_data()
    assert_allclose(heights, gaussian_kde(own, 0.4)(grid))
    grid, heights = sd.naive_bayes("y ~ .", data).plot("densities", x="x2").lines[2].get_data()
    assert_allclose(heights, norm.pdf(grid, own.mean(), own.std()))


def test_the_density_plot_picks_the_telling_column_and_refuses_others():
    fit = sd.naive_bayes("species ~ sex + year + flipper_length_mm", dataset("penguins"))
    assert fit.plot("densities").get_xlabel() == "flipper_length_mm"
    with pytest.raises(sd.StatdiscError, match="'year', 'flipper_length_mm'"):
        fit.plot("densities", x="sex")
    with pytest.raises(sd.StatdiscError, match="has none"):
        fit.update("species ~ sex").plot("densities")


@pytest.mark.parametrize(
    ("method", "keywords", "message"),
    [
        (sd.kda, {"bandwidth": 0}, "bandwidth must be a number"),
        (sd.kda, {"bandwidth": "scot"}, "Did you mean 'scott'"),
        (sd.naive_bayes, {"laplace": -1}, "at least 0"),
        (sd.naive_bayes, {"density": "gaussian"}, "'normal', 'kernel'"),
    ],
)
def test_bad_settings_are_refused(method, keywords, message):
    with pytest.raises(sd.StatdiscError, match=message):
        method("y ~ .", blobs(), **keywords)
