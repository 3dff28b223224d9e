"""The multinomial logit against R, statsmodels, published tables and arithmetic by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.datasets import anes96
from statsmodels.discrete.discrete_model import MNLogit

import statdisc as sd
from tests.support import blobs, dataset, outside, reference

R = reference("logit")
ANES = "PID ~ logpopul + selfLR + age + educ + income"


@pytest.fixture(scope="module")
def election():
    """Our fit and statsmodels' to the American National Election Study of 1996."""
    data = anes96.load_pandas().data.astype({"PID": int})
    return sd.multilogit(ANES, data), MNLogit.from_formula(ANES, data).fit(disp=False, tol=1e-12)


def in_order_of_r(frame, case):
    """R writes ``sex[T.male]`` as ``sexmale``, and may order terms otherwise."""
    plain = str.maketrans("", "", "[]() ")
    ours = [name.replace("[T.", "").replace("**", "^").translate(plain) for name in frame.index]
    assert len(ours) == len(case["terms"])
    return frame.iloc[[ours.index(name.translate(plain)) for name in case["terms"]]]


def table_of_counts():
    """Three classes by a two-level factor, whose logit is solved by hand."""
    cells = {"g": list("uuuvvv"), "y": list("abcabc"), "n": [10, 20, 5, 8, 4, 24]}
    return pd.DataFrame(cells)


@pytest.mark.parametrize("name", R["plain"])
def test_maximum_likelihood_agrees_with_r(name):
    case = R["plain"][name]
    fit = sd.multilogit(case["formula"], dataset(case["data"]))
    assert fit.converged and not fit.separated
    assert_allclose(in_order_of_r(fit.params, case), case["params"], rtol=1e-7, atol=1e-8)
    assert_allclose(in_order_of_r(fit.bse, case), case["bse"], rtol=1e-7)
    assert fit.llf == pytest.approx(case["llf"], abs=1e-8)


@pytest.mark.parametrize("name", R["firth"])
def test_firth_agrees_with_brglm2(name):
    case = R["firth"][name]
    fit = sd.multilogit(case["formula"], dataset(case["data"]), penalty="firth")
    assert fit.converged and not fit.separated
    assert_allclose(in_order_of_r(fit.params, case), case["params"], rtol=1e-6, atol=1e-7)
    assert_allclose(in_order_of_r(fit.bse, case), case["bse"], rtol=1e-6)


@pytest.mark.parametrize("name", R["ridge"])
def test_ridge_agrees_with_weight_decay_in_nnet(name):
    case = R["ridge"][name]
    fit = sd.multilogit(case["formula"], dataset(case["data"]), penalty=case["penalty"])
    assert_allclose(fit.predict_proba(), case["proba"], atol=1e-6)


def test_terms_are_tested_beside_those_that_do_not_contain_them():
    table = sd.multilogit("risk ~ checking * duration + housing", dataset("credit")).anova()
    assert table["chi2"].to_dict() == pytest.approx(R["type_two"], abs=1e-7)
    df = {"checking": 3, "duration": 1, "housing": 2, "checking:duration": 3}
    assert table["df"].to_dict() == df
    assert_allclose(table["p"], stats.chi2.sf(table["chi2"], table["df"]))


def test_firth_tests_a_term_by_the_penalised_likelihood():
    fit = sd.multilogit("Kyphosis ~ Start + Number", dataset("kyphosis"), penalty="firth")
    assert fit.anova().loc["Start", "chi2"] == pytest.approx(R["penalised_ratio"], abs=1e-7)
    alone = fit.update(". ~ Start")
    assert alone.llr == pytest.approx(alone.anova().loc["Start", "chi2"])


@pytest.mark.parametrize(
    "name",
    [
        "params",
        "bse",
        "tvalues",
        "pvalues",
        "llf",
        "llnull",
        "llr",
        "llr_pvalue",
        "aic",
        "bic",
        "prsquared",
    ],
)
def test_members_are_those_of_statsmodels(election, name):
    ours, theirs = election
    assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5 if "pv" in name else 1e-7)


def test_covariance_intervals_and_odds_ratios_are_those_of_statsmodels(election):
    ours, theirs = election
    assert_allclose(ours.cov_params(), theirs.cov_params(), atol=1e-9)
    assert_allclose(ours.conf_int(0.1), theirs.conf_int(0.1), atol=1e-7)
    ratios = ours.odds_ratios(0.1)
    assert_allclose(ratios[["lower", "upper"]], np.exp(theirs.conf_int(0.1)), rtol=1e-7)
    assert ratios.loc[(6, "selfLR"), "odds_ratio"] == pytest.approx(np.exp(2.0701), rel=1e-4)


def test_marginal_effects_are_those_of_statsmodels(election):
    ours, theirs = election
    margins, expected = ours.margins(), theirs.get_margeff()
    assert_allclose(margins["effect"], expected.margeff.T.ravel(), atol=1e-9)
    assert_allclose(margins["se"], expected.margeff_se.T.ravel(), rtol=1e-6)


def test_election_study_as_stata_prints_it(election):
    fit = election[0]
    assert round(fit.llf, 6) == -1461.922747
    assert round(fit.params.loc["selfLR", 6], 4) == 2.0701
    assert round(fit.bse.loc["selfLR", 6], 4) == 0.1434


def test_heart_disease_as_in_the_elements_of_statistical_learning():
    heart = pd.read_csv(outside("published/esl_saheart.csv"))
    fit = sd.multilogit("chd ~ tobacco + ldl + famhist + age", heart)
    terms = ["Intercept", "tobacco", "ldl", "famhist[T.Present]", "age"]
    assert fit.params.loc[terms, 1].round(3).tolist() == [-4.204, 0.081, 0.168, 0.924, 0.044]
    assert fit.bse.loc[terms, 1].round(3).tolist() == [0.498, 0.026, 0.054, 0.223, 0.010]


def test_vowels_as_in_the_elements_of_statistical_learning():
    vowel = pd.read_csv(outside("published/esl_vowel.csv"), index_col=0)
    learn = vowel.pop("is_train") == 1
    fit = sd.multilogit("y ~ .", vowel[learn])
    assert round(fit.error("apparent").rate, 2) == 0.22
    assert round(fit.error(vowel[~learn]).rate, 2) == 0.51


@pytest.mark.parametrize(("penalty", "added"), [(None, 0), ("firth", 0.5)])
def test_a_saturated_table_gives_its_log_odds(penalty, added):
    fit = sd.multilogit("y ~ g", table_of_counts(), weights="n", penalty=penalty)
    logs = np.log(table_of_counts()["n"].to_numpy().reshape(2, 3) + added)
    odds = logs[:, 1:] - logs[:, :1]
    assert_allclose(fit.params, [odds[0], odds[1] - odds[0]])


def test_a_saturated_table_gives_woolfs_errors_and_differences_of_shares():
    fit = sd.multilogit("y ~ g", table_of_counts(), weights="n")
    assert fit.bse.loc["g[T.v]", "c"] == pytest.approx(np.sqrt(1 / 10 + 1 / 5 + 1 / 8 + 1 / 24))
    u, v = 5 / 35, 24 / 36
    effect = fit.margins().loc[("c", "g[v - u]")]
    assert effect["effect"] == pytest.approx(v - u)
    assert effect["se"] == pytest.approx(np.sqrt(u * (1 - u) / 35 + v * (1 - v) / 36))


def test_without_terms_the_fit_is_the_class_shares():
    fit = sd.multilogit("y ~ 1", table_of_counts(), weights="n")
    assert_allclose(fit.params, [np.log([24 / 18, 29 / 18])])
    assert fit.llf == pytest.approx(fit.llnull)
    assert fit.anova().empty and fit.margins().empty
    assert "Log odds of c against a" in fit.summary().tables


def test_marginal_effects_pass_through_every_term_of_a_variable():
    credit = dataset("credit")
    fit = sd.multilogit("risk ~ age * housing + I(age^2) + log(amount) + bs(duration, 4)", credit)

    def mean_at(**values):
        return fit.predict_proba(credit.assign(**values))["bad"].mean()

    effects = fit.margins().loc["bad", "effect"]
    for name in ("age", "amount", "duration"):
        slope = (
            mean_at(**{name: credit[name] + 1e-3}) - mean_at(**{name: credit[name] - 1e-3})
        ) / 2e-3
        assert effects[name] == pytest.approx(slope, rel=1e-5)
    change = mean_at(housing="rent") - mean_at(housing="free")
    assert effects["housing[rent - free]"] == pytest.approx(change)


def test_a_marginal_effect_does_not_depend_on_how_the_curve_is_written():
    plain = sd.multilogit("y ~ x1 + I(x1^2) + x2", blobs()).margins()
    orthogonal = sd.multilogit("y ~ poly(x1, 2) + scale(x2)", blobs()).margins()
    pd.testing.assert_frame_equal(plain, orthogonal, rtol=1e-6)


@pytest.mark.parametrize("penalty", [None, "firth", 3])
def test_the_reference_class_changes_the_table_and_no_prediction(penalty):
    first = sd.multilogit("y ~ .", blobs(), penalty=penalty)
    last = first.update(reference="c")
    assert (last.reference, list(last.params)) == ("c", ["a", "b"])
    assert_allclose(last.params["b"], first.params["b"] - first.params["c"])
    assert_allclose(last.predict_proba(), first.predict_proba())
    reordered = blobs().astype({"y": pd.CategoricalDtype(list("cab"))})
    refit = sd.multilogit("y ~ .", reordered, penalty=penalty)
    assert_allclose(last.params, refit.params, rtol=1e-7)
    assert_allclose(last.cov_params(), refit.cov_params(), atol=1e-8)


def test_priors_reweight_predictions_and_leave_coefficients_alone():
    plain = sd.multilogit("y ~ g", table_of_counts(), weights="n")
    equal = plain.update(priors="equal")
    assert_allclose(equal.params, plain.params)
    likelihoods = np.array([10 / 18, 20 / 24, 5 / 29])
    assert_allclose(equal.predict_proba().iloc[0], likelihoods / likelihoods.sum())
    assert "predictions use the priors" in " ".join(equal.summary(None).as_text().split())


@pytest.mark.parametrize("penalty", [None, "firth", 3])
def test_weights_equal_repeated_rows_in_every_table(penalty):
    data = blobs().assign(n=np.arange(120) % 4)
    weighted = sd.multilogit("y ~ x1 * x2", data, weights="n", penalty=penalty)
    repeated = sd.multilogit("y ~ x1 * x2", data.loc[data.index.repeat(data["n"])], penalty=penalty)
    for name in ("params", "bse", "llf", "llnull", "llr", "bic"):
        assert_allclose(getattr(weighted, name), getattr(repeated, name), rtol=1e-7)
    assert_allclose(weighted.margins(), repeated.margins(), atol=1e-6)


def test_a_ridge_has_a_sandwich_covariance_and_an_effective_size():
    data = dataset("kyphosis")
    fit = sd.multilogit("Kyphosis ~ Age + Number + Start", data, penalty=6)
    X = np.c_[np.ones(len(data)), data[["Age", "Number", "Start"]]]
    p = fit.predict_proba()["present"].to_numpy()
    information = X.T * (p * (1 - p)) @ X
    # Centred over two classes a slope b is -b/2 and b/2, which halves the weight.
    bread = np.linalg.inv(information + 6 / 2 * np.diag(X.var(axis=0)))
    assert_allclose(fit.cov_params(), bread @ information @ bread, rtol=1e-7)
    assert fit.aic == pytest.approx(2 * np.trace(bread @ information) - 2 * fit.llf)
    with pytest.raises(sd.StatdiscError, match="not chi-square"):
        fit.anova()


def test_many_rows_summed_in_blocks_agree_with_statsmodels():
    rng = np.random.default_rng(1)
    y = rng.integers(3, size=60_000)
    X = rng.normal(size=(len(y), 16)) + rng.normal(scale=0.3, size=(3, 16))[y]
    ours = sd.multilogit("y ~ .", pd.DataFrame(X).add_prefix("x").assign(y=y))
    theirs = MNLogit(y, np.c_[np.ones(len(y)), X]).fit(disp=False)
    assert_allclose([ours.params, ours.bse], [theirs.params, theirs.bse], atol=1e-9)


def test_the_summary_has_a_table_per_class_or_one_for_many():
    few = sd.multilogit("y ~ .", blobs(), reference="b")
    table = few.summary(None).tables["Log odds of c against b"]
    assert_allclose(table[["coef", "std err"]].T, [few.params["c"], few.bse["c"]])
    many = sd.multilogit("word ~ x1 + x2", dataset("vowel")).summary(None)
    assert many.tables["Log odds against had"].shape == (3, 10)
    assert max(map(len, many.as_text().splitlines())) <= 80


def test_the_coefficient_plot_draws_slopes_per_standard_deviation():
    data = dataset("credit").rename(columns={"age": "$age$"})
    fit = sd.multilogit("risk ~ `$age$` + telephone", data)
    slopes = fit.params["good"].iloc[1:].to_numpy()
    ax = fit.plot()
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$age\$", "telephone[T.yes]"]
    assert_allclose(ax.collections[-1].get_offsets()[:, 0], slopes * [data["$age$"].std(ddof=0), 1])
    assert_allclose(fit.plot(standardize=False).collections[-1].get_offsets()[:, 0], slopes)
    effects = fit.plot("margins").collections[-1].get_offsets()[:, 0]
    assert_allclose(effects, fit.margins().loc["good", "effect"])
    assert fit.plot(most=1).get_title() == "The largest 1 of 2"


def test_resampling_survives_the_loss_of_the_reference_class():
    data = blobs().iloc[39:]
    fit = sd.multilogit("y ~ .", data, reference="a", penalty=1)
    with pytest.warns(sd.StatdiscWarning, match="whole class 'a'"):
        left_out = fit.error("loo")
    assert left_out.failed == 0 and left_out.proba.iloc[0]["a"] == 0


def test_too_many_coefficients_are_refused():
    data = pd.DataFrame({"y": np.arange(3000) % 30, "f": pd.Categorical(np.arange(3000) // 10)})
    with pytest.raises(sd.StatdiscError, match="8,700 coefficients"):
        sd.multilogit("y ~ f", data)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"reference": "B"}, "Did you mean 'b'"),
        ({"reference": ["a"]}, "one class label"),
        ({"penalty": "frith"}, "Did you mean 'firth'"),
        ({"penalty": -1}, "at least 0"),
        ({"penalty": True}, "must be a number"),
    ],
)
def test_bad_keywords_are_refused(keywords, message):
    with pytest.raises(sd.StatdiscError, match=message):
        sd.multilogit("y ~ .", blobs(), **keywords)
