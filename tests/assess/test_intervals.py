"""The leading figure of an estimate, and its interval."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn import metrics, model_selection
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import statdisc as sd
from tests.support import dataset, mixed, noise, reference, threshold_rules, words

CREDIT, FIVE = dataset("credit"), {("bad", "good"): 5}


def two_normals(seed, each, gap=1.5):
    y = np.repeat([0, 1], each)
    return pd.DataFrame({"x": np.random.default_rng(seed).normal(gap * y), "y": y})


def test_under_priors_the_error_under_them_leads():
    fit = sd.lda("y ~ x", two_normals(0, 200), priors=[0.9, 0.1])
    cut = -np.diff(fit.functions.iloc[0]).item() / np.diff(fit.functions.iloc[1]).item()
    true = 0.9 * stats.norm.sf(cut) + 0.1 * stats.norm.cdf(cut - 1.5)
    error = fit.error()
    lower, upper = error.conf_int(of="weighted_rate")
    assert lower < true < upper < error.conf_int().lower
    assert "true error" not in error.interval_for
    line = f"Error under the priors: {error.weighted_rate:.4f} (95%: {lower:.4f} to {upper:.4f})"
    assert line in words(fit.summary())[:200]
    assert "Best constant rule: 0.1000 (always 0)" in words(fit.summary())[:250]


def test_with_costs_the_expected_cost_leads():
    fit = sd.lda("risk ~ .", CREDIT, costs=FIVE)
    error, tables = fit.error(), fit.summary().tables
    assert_allclose(tables["Expected cost"].iloc[-1], [error.cost, *error.conf_int(of="cost")])
    assert list(tables).index("Expected cost") < list(tables).index("Error rates")
    assert "Expected cost: 0.5450" in words(fit.summary())[:100]
    expected = {"rate": ["good", 0.3], "weighted_rate": ["good", 0.3], "cost": ["bad", 0.7]}
    assert error.constant.round(12).T.to_dict("list") == expected


def test_the_best_constant_rule_stands_beside_every_estimate():
    frame = noise(0, 1000, 3).assign(y=np.arange(1000) < 15)
    fit, said = sd.knn("y ~ .", frame), "Best constant rule: 0.0150 (always False)"
    results = [fit.summary(), fit.error(), fit.errors("cv"), fit.permutation_test(reps=1)]
    for result in [*results, sd.compare([fit, sd.lda("y ~ .", frame)])]:
        assert said in words(result)
    assert "on test data, 0.5000" in words(fit.errors("cv", frame[:30]))


def test_the_interval_under_priors_is_newcombes():
    fit, test = sd.lda("y ~ x", two_normals(0, 30), priors="equal"), two_normals(1, 50)[20:]
    (right, wrong), (missed, _) = fit.confusion(test).table.to_numpy()
    # Twice the mean of two error rates, less 1, is one of them less the other's hit rate.
    difference = confint_proportions_2indep(missed, 50, right, right + wrong, method="newcomb")
    assert_allclose(fit.error(test).conf_int(of="weighted_rate"), (np.array(difference) + 1) / 2)


def test_a_costly_error_counts_before_any_is_seen():
    fit = threshold_rules(costs={(1, 0): 10}, priors="equal")["a"]
    error = fit.error(pd.DataFrame({"a": [-9] * 90 + [9] * 10, "y": [0] * 90 + [1] * 10}))
    upper = [proportion_confint(0, size, method="wilson")[1] for size in (90, 10)]
    assert_allclose(error.conf_int(of="cost"), [0, np.hypot(0.5 * upper[0], 5 * upper[1])])


def test_under_priors_the_resampled_interval_allows_for_the_error_hidden_on_that_scale():
    priors = np.array([0.9, 0.1])
    fit = sd.knn("y ~ x", two_normals(2, 50), k=3, priors=priors)
    rows, error = fit.cases(), fit.error()
    held = rows["held_out_decision"] != rows["truth"]
    wrong = {"e": held, "a": rows["misclassified"], "u": rows["misclassified"] & ~held}
    rates = pd.DataFrame(wrong).groupby(rows["truth"]).mean()
    plain, weighted = (2 + (3 * u - 0.8 * a) / e for e, a, u in (rates.mean(), priors @ rates))
    assert weighted > plain
    cases = 50 / weighted
    bounds = proportion_confint(rates["e"] * cases, cases, method="agresti_coull")
    below, above = (np.hypot(*(priors * (bound - rates["e"]))) for bound in bounds)
    assert_allclose(error.conf_int(of="weighted_rate"), priors @ rates["e"] + [-below, above])


def test_a_trees_few_errors_have_walds_lower_bound():
    frame = two_normals(0, 60).assign(x=lambda d: d["x"] + 2 * (d["y"] == d["y"].max()))
    tree, linear = (method("y ~ x", frame) for method in (sd.tree, sd.lda))
    wilsons = [(linear.error(how), "wilson") for how in ("cv", "oob")]
    for error, kind in [(tree.error(), "normal"), *wilsons]:
        cases = error.rate * (1 - error.rate) / error.se**2
        assert 0 < error.rate * cases < 5
        lower = proportion_confint(error.rate * cases, cases, 0.3, kind)[0]
        assert 0 < error.conf_int(0.3).lower == pytest.approx(lower)


def test_an_average_over_refits_varies_no_more_than_a_proportion():
    fit = sd.knn("y ~ x", two_normals(0, 100), k=1)
    blend, subsamples = fit.error(".632+"), fit.error("subsample")
    assert blend.se == pytest.approx((blend.rate * (1 - blend.rate) / 200) ** 0.5)
    assert subsamples.se <= (subsamples.rate * (1 - subsamples.rate) / 200) ** 0.5 + 1e-12
    tree = sd.tree("y ~ x", two_normals(0, 100)).error(".632+")
    assert tree.se == pytest.approx((1.25 * tree.rate * (1 - tree.rate) / 200) ** 0.5)
    near = fit.error(sd.Subsample(train=0.9))  # whose refits are as those of cross-validation
    assert near.se == pytest.approx((2 * near.rate * (1 - near.rate) / 200) ** 0.5)


@pytest.mark.parametrize(("how", "factor"), [("cv", 2), ("loo", 3), (sd.CV(80), 3)])
def test_a_rule_that_learns_by_heart_counts_its_cases_as_fewer(how, factor):
    error = sd.knn("y ~ x", two_normals(0, 40), k=1).error(how)
    cases = 80 / factor
    assert_allclose(
        error.conf_int(), proportion_confint(error.rate * cases, cases, method="wilson")
    )


def test_apparent_figures_have_no_bounds():
    fit = sd.qda("object ~ .", sd.datasets.load("sonar"), priors=[0.9, 0.1])
    apparent = fit.error("apparent")
    for of in ("rate", "weighted_rate", "cost", "auc"):
        assert np.isnan(apparent.conf_int(of=of)).all()
    for report in (apparent, fit.diagnostics(how="apparent"), sd.compare([fit, fit], "apparent")):
        assert "95%" not in words(report)
        for table in report.tables.values():
            assert table.filter(["lower", "upper"]).isna().all(axis=None)
    assert apparent.undecided()[["lower", "upper"]].isna().all(axis=None)
    rates = fit.summary().tables["Error rates"][["se", "lower", "upper"]]
    assert rates.notna().sum(axis=1).to_dict() == {"Apparent": 0, "10-fold CV": 3}
    assert "95%" not in fit.errors("apparent").plot().get_xlabel()


def test_without_priors_or_costs_the_three_intervals_are_one():
    error = sd.knn("y ~ .", mixed(0)).error()
    for of in ("weighted_rate", "cost"):
        assert_allclose(error.conf_int(0.1, of), error.conf_int(0.1))
    with pytest.raises(sd.StatdiscError, match="Did you mean 'auc'"):
        error.conf_int(of="AUC")


@given(
    st.integers(0, 1000),
    st.sampled_from([mixed(7), sd.CV(3), sd.Subsample(3), sd.Bootstrap(4), sd.NestedCV(3, 1)]),
    st.sampled_from([None, [0.7, 0.2, 0.1]]),
    st.sampled_from([None, np.arange(45) % 9]),
)
def test_every_interval_holds_its_estimate_and_widens_with_its_level(seed, how, priors, groups):
    costs = {("a", "b"): 4, ("c", "c"): 0.5}
    fit = sd.knn("y ~ x1", mixed(seed)[::2], k=3, priors=priors, costs=costs, groups=groups)
    error = fit.error(how)
    for of in ("rate", "weighted_rate", "cost", "auc"):
        wide, narrow = error.conf_int(0.01, of), error.conf_int(0.2, of)
        bounds = [0, wide.lower, narrow.lower, getattr(error, of), narrow.upper, wide.upper, 4]
        assert (np.diff(bounds) >= -1e-12).all()


def test_predictive_values_and_calibration_are_under_the_priors():
    fit, test = sd.lda("y ~ x", two_normals(0, 2000), priors=[0.9, 0.1]), two_normals(1, 5000)
    rates = fit.confusion(test).by_class.loc[1]
    hit, alarm = rates["sensitivity"], 1 - rates["specificity"]
    assert rates["precision"] == pytest.approx(0.1 * hit / (0.1 * hit + 0.9 * alarm))
    assert rates["npv"] == pytest.approx(0.9 * (1 - alarm) / (0.9 * (1 - alarm) + 0.1 * (1 - hit)))
    assert rates["sample_precision"] == pytest.approx(hit / (hit + alarm))
    assert "under the priors" in words(fit.confusion(test))
    ax = fit.plot("calibration", how=test, bins=3)
    assert_allclose(*ax.lines[2].get_data(), atol=0.06)  # the bins
    assert_allclose(*ax.lines[1].get_data(), atol=0.08)  # the smooth curve
    assert "under the priors" in ax.get_title()


def test_on_test_data_the_auc_has_delongs_interval_and_test():
    pima, expected = dataset("pima").dropna(), reference("uncertainty")["delong"]
    terms = {"full": "glucose + mass + pedigree", "tied": "pregnant"}
    fits = {name: sd.lda(f"diabetes ~ {each}", pima[::2]) for name, each in terms.items()}
    for name, fit in fits.items():
        error = fit.error(pima[1::2])
        assert_allclose(np.insert(error.conf_int(of="auc"), 1, error.auc), expected[name], 1e-9)
    pair = sd.compare(fits, pima[1::2], "auc").pairs.iloc[0]
    assert pair["first"] == "full"
    assert_allclose([*pair[["p", "lower", "upper"]]], [expected["p"], *expected["bounds"]], 1e-8)


def test_a_perfect_ranking_of_few_cases_has_an_interval_of_some_width():
    error = threshold_rules()["a"].error(pd.DataFrame({"a": range(10), "y": [0] * 5 + [1] * 5}))
    low = error.conf_int(of="auc").lower
    variance = low * (1 - low) * (1 + 4 * ((1 - low) / (2 - low) + low / (1 + low))) / 25
    assert (1 - low) / np.sqrt(variance) == pytest.approx(stats.norm.ppf(0.975))


@pytest.mark.parametrize("how", ["loo", sd.CV(300), model_selection.LeaveOneOut()])
def test_leave_one_out_has_no_auc(how):
    fit = sd.lda("risk ~ housing", CREDIT[:300])
    error = fit.error(how)
    assert np.isnan(error.auc)
    assert "AUC is withheld" in words(error)
    with pytest.warns(sd.StatdiscWarning, match="withheld"):
        assert np.isnan(error.conf_int(of="auc")).all()
    with pytest.warns(sd.StatdiscWarning, match="different refits"):
        fit.plot("roc", how=how)
    with pytest.raises(sd.StatdiscError, match="withheld"):
        sd.compare([fit, fit], how, "auc")
    with pytest.raises(sd.StatdiscError, match="withheld"):
        sd.tune(fit, how, "auc", shrinkage=[None])


@pytest.mark.parametrize("folds", [10, 100, 300])
def test_many_folds_do_not_drag_the_auc_down(folds):
    fit = sd.lda("risk ~ housing", CREDIT)
    assert fit.error(sd.CV(folds)).auc == pytest.approx(0.567, abs=0.025)


def test_an_error_worse_than_chance_is_explained_and_its_interval_reaches_chance():
    frame = pd.DataFrame({"x": np.arange(60) // 2 % 2, "y": np.arange(60) % 2})
    error = sd.lda("y ~ x", frame).error("loo")
    assert error.rate == pytest.approx(1)
    assert error.conf_int().lower < 0.5
    assert "worse than chance" in words(error)


@pytest.mark.parametrize("estimator", [".632", "optimism"])
def test_a_bootstrap_that_flatters_says_so_and_reaches_the_truth(estimator):
    error = sd.knn("y ~ .", noise(0, 300, 5), k=1).error(sd.Bootstrap(30, estimator))
    assert error.rate < 0.35 < 0.5 < error.conf_int().upper
    assert "may be too low" in words(error)


def test_nested_cv_whose_inner_refits_all_fail_is_an_error():
    with pytest.raises(sd.StatdiscError, match=r"refits failed.*k is 60"):
        sd.knn("species ~ .", dataset("iris"), k=60).error(sd.NestedCV(3, 2))


def test_copies_do_not_flatter():
    frame = noise(0, 200, 3)
    fit = sd.knn("y ~ .", frame, k=1, weights=np.full(200, 2))
    assert fit.error().rate > 0.4
    assert fit.update(groups=frame.index).error().rate > 0.4
    assert fit.update(weights=np.full(200, 2.0001)).error().rate > 0.4
    # Nothing flatters a stiff rule, or a table of counts, so these do not warn.
    sd.lda("y ~ .", frame, weights=np.full(200, 2)).error()
    table = pd.DataFrame({"g": [*"uuvv"], "y": [*"abab"], "n": [90, 10, 20, 80]})
    assert sd.knn("y ~ g", table, weights="n").error().rate == pytest.approx(0.15)
    # Nor do independent cases that coincide because a few values are common.
    sd.knn("risk ~ duration + age", CREDIT, priors=[0.9, 0.1]).error()


class ByPosition:
    """A splitter of a user's own, which insists on as many rows as it has folds."""

    def __init__(self, folds):
        self.folds = folds

    def split(self, X, y):
        rows = np.arange(len(X))
        return [(rows[self.folds != k], rows[self.folds == k]) for k in np.unique(self.folds)]


@pytest.mark.parametrize("splitter", [model_selection.PredefinedSplit, ByPosition])
@pytest.mark.parametrize(
    "keywords", [{}, {"weights": np.full(90, 3)}, {"subset": np.arange(90) % 7 > 0}]
)
@pytest.mark.parametrize("incomplete", [[], [7], [89]])
def test_a_splitter_numbers_the_users_rows(splitter, keywords, incomplete):
    frame, folds = mixed(0), np.arange(90) % 4
    frame.loc[incomplete, "x1"] = np.nan
    fit = sd.lda("y ~ .", frame, **keywords)
    found, expected = fit.error(splitter(folds)), fit.error(sd.CV(folds))
    assert_frame_equal(found.proba, expected.proba)
    assert_allclose([found.se, *found.conf_int()], [expected.se, *expected.conf_int()])
    tuned = [sd.tune(fit, how, shrinkage=[0.1, 0.9]) for how in (splitter(folds), sd.CV(folds))]
    assert_frame_equal(*(each.error(sd.CV(2)).proba for each in tuned))


@pytest.mark.parametrize("rows", [80, 100])
def test_a_splitter_for_other_data_is_refused(rows):
    with pytest.raises(sd.StatdiscError, match=f"numbers {rows} rows, but the data has 90"):
        sd.lda("y ~ .", mixed(0)).error(model_selection.PredefinedSplit(np.arange(rows) % 3))


def test_searches_go_by_the_greatest_auc():
    frame = two_normals(0, 60).assign(z=noise(1, 120, 1)["x0"])
    fit, ks = sd.knn("y ~ .", frame), [1, 5, 31]
    tuned = sd.tune(fit, by="auc", k=ks)
    areas = [metrics.roc_auc_score(frame["y"], fit.update(k=k).error().proba[1]) for k in ks]
    assert_allclose(tuned.tuning["auc"], areas)
    assert tuned.best == {"k": ks[np.argmax(areas)]} != {"k": 1}
    chosen = sd.stepwise("y ~ .", frame, by="auc", size=1)
    assert chosen.selected == ["x"]
    assert_allclose(chosen.steps["auc"], [0.5, sd.lda("y ~ x", frame).error().auc])


@pytest.mark.parametrize("lazy", [False, True])
def test_test_data_of_one_group_has_that_groups_intervals(lazy):
    data = two_normals(0, 100).assign(site=np.arange(200) % 10)
    fit, new = sd.lda("y ~ x", data, groups="site"), two_normals(1, 250).assign(site="new")
    error = fit.error(pytest.importorskip("polars").from_pandas(new).lazy() if lazy else new)
    assert_allclose(error.conf_int(), proportion_confint(500 * error.rate, 500, method="wilson"))
    plain = fit.update(groups=None).error(new)
    assert_allclose(error.conf_int(of="auc"), plain.conf_int(of="auc"), atol=1e-3)
    assert "this one group" in error.interval_for and "one group" in words(error)
    assert np.ptp(fit.error(new.assign(site=np.arange(500) % 2)).conf_int()) > 0.2


def test_test_data_that_holds_learning_rows_says_so():
    data = two_normals(0, 50)
    fit = sd.lda("y ~ x", data[::2])
    assert "learned from 50 test rows" in words(fit.error(data))
    for new in (data[1::2], two_normals(1, 50)):
        assert "test rows" not in words(fit.error(new))
