"""Comparing models on the same splits or test data."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.optimize import minimize_scalar
from sklearn.model_selection import KFold
from statsmodels.stats.contingency_tables import mcnemar

import statdisc as sd
from statdisc.assess.paired import _score_bound
from statdisc.search.comparison import _holm
from tests.support import blobs, dataset, mixed, shifted, threshold_rules, words


def three(frame):
    return {
        "one": sd.lda("y ~ x1", frame),
        "two": sd.lda("y ~ x1 + x2", frame),
        "tree": sd.tree("y ~ x1 + x2", frame),
    }


def test_compare_ranks_and_makes_the_test_of_its_docstring():
    frame, scheme = blobs(), sd.CV(5, repeats=3)
    fits, n = three(frame), len(frame)
    result = sd.compare(fits, scheme)
    assert result.table["rate"].is_monotonic_increasing
    assert result.table["rate"].to_dict() == {
        name: f.error(scheme).rate for name, f in fits.items()
    }
    wrong = {name: np.zeros((3, n)) for name in fits}
    for k, (train, test) in enumerate(scheme.split(frame, frame["y"])):
        for name, fit in three(frame.iloc[train]).items():
            wrong[name][k // 5, test] = fit.predict(frame.iloc[test]) != frame["y"].iloc[test]

    def overlap(name):
        held, own = wrong[name].mean(axis=0), fits[name].predict() != frame["y"]
        excess = 3 * np.maximum(own - held, 0).mean() - own.mean() * n / (n + 25)
        return 2 + excess / max(held.mean(), own.mean())

    for pair in result.pairs.itertuples():
        d, f = (
            wrong[pair.first] - wrong[pair.second],
            (overlap(pair.first) + overlap(pair.second)) / 2,
        )
        c = 1.5 if "tree" in (pair.first, pair.second) else 0.5
        se = np.sqrt((f * d.mean(axis=0).var() + c * d.var(axis=0, ddof=1).mean()) / n)
        assert (pair.difference, pair.se) == pytest.approx((d.mean(), se))
        assert pair.p == pytest.approx(2 * stats.norm.sf(abs(d.mean()) / se))
    ordered = result.pairs.sort_values("p")
    holm = np.minimum(np.maximum.accumulate(ordered["p"] * [3, 2, 1]), 1)
    assert_allclose(ordered["p_holm"], holm)


def test_costs_set_a_least_variance():
    frame = shifted(400, 2)
    fits = [sd.lda(formula, frame, costs={(1, 0): 3}) for formula in ("y ~ x0", "y ~ x1")]
    losses = [
        (fit.error(sd.CV()).proba[1].ge(0.25) != frame["y"]) * (1 + 2 * frame["y"]) for fit in fits
    ]
    se = np.sqrt(1.8 * np.var(losses[0] - losses[1]) / 400)
    assert sd.compare(fits, sd.CV()).pairs.loc[0, "se"] == pytest.approx(se)


def test_holms_adjustment_keeps_the_order_stops_at_one_and_counts_a_withheld_test():
    p = pd.Series([0.035, np.nan, 0.01, 0.03, 0.6])  # times 3, 1, 5, 4 and 2
    assert_allclose(_holm(p), [0.12, np.nan, 0.05, 0.12, 1])


def test_compare_makes_mcnemars_test_on_test_data():
    fits, test = three(mixed(0)), mixed(1)
    test.loc[0, "x2"] = np.nan  # which only some can score, so that none is judged on it
    result = sd.compare(fits, test)
    wrong = {name: (fit.predict(test) != test["y"])[1:] for name, fit in fits.items()}
    for pair in result.pairs.itertuples():
        a, b = wrong[pair.first], wrong[pair.second]
        assert pair.p == pytest.approx(mcnemar(pd.crosstab(a, b).to_numpy()).pvalue)
        assert pair.difference == pytest.approx(a.mean() - b.mean())


def test_compare_refits_to_the_rows_that_all_can_use():
    frame = mixed(0)
    frame.loc[[3, 50], "x2"] = np.nan
    expected = sd.compare(three(frame.dropna())).table
    result = sd.compare(three(frame))
    assert_frame_equal(result.table, expected)
    assert "88 rows" in repr(result)
    apart = three(frame) | {"two": three(frame.dropna())["two"]}
    assert_frame_equal(sd.compare(apart).table, expected)


@pytest.mark.parametrize("how", [KFold(3, shuffle=True), "loo", sd.Bootstrap(5), "apparent"])
def test_a_model_does_not_differ_from_itself(how):
    frame = blobs()
    result = sd.compare([sd.lda("y ~ .", frame), sd.lda("y ~ x2 + x1", frame)], how)
    assert result.pairs[["difference", "p", "p_holm"]].to_numpy().tolist() == [[0, 1, 1]]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda d: sd.lda("g ~ x1", d), "different classes"),
        (lambda d: sd.lda("y ~ x1", d[::-1]), "order of rows"),
        (lambda d: sd.lda("y ~ x1", d.assign(y=d["y"].to_numpy()[::-1])), "response"),
        (lambda d: sd.lda("y ~ x1", d, weights=np.arange(90) + 1), "weights"),
        (lambda d: sd.lda("y ~ x1", d.set_axis(d.index + 100)), "no row in common"),
        (lambda d: sd.lda, "takes fitted models"),
    ],
)
def test_compare_refuses_what_cannot_be_paired(other, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        sd.compare({"a": sd.lda("y ~ x1", mixed(0)), "b": other(mixed(0))})


CREDIT, FIVE = dataset("credit"), {("bad", "good"): 5}


def test_compare_puts_models_on_one_scale():
    fits = {"costs": sd.lda("risk ~ .", CREDIT, costs=FIVE), "none": sd.lda("risk ~ .", CREDIT)}
    with pytest.warns(sd.StatdiscWarning) as caught:
        assert sd.compare(fits, sd.CV()).table["cost"].round(3).to_dict() == {
            "none": 0.891,
            "costs": 0.545,
        }
    assert ["differ in their costs" in str(each.message) for each in caught] == [True]
    result = sd.compare(fits, sd.CV(), "cost", costs=FIVE)
    assert result.table.index.tolist() == ["costs", "none"]
    assert result.pairs.loc[0, "difference"] == pytest.approx(0.545 - 0.891)
    assert result.pairs.loc[0, "p"] < 0.001


def backward_classes(frame):
    return frame.assign(y=pd.Categorical(frame["y"], [*"cba"]))


def test_priors_weigh_every_models_errors_whatever_its_order_of_classes():
    frame, priors = mixed(0), {"a": 0.7, "b": 0.2, "c": 0.1}
    backward = backward_classes(frame)
    fits = {"one": sd.lda("y ~ x1", frame), "two": sd.lda("y ~ x2", backward, priors=priors)}
    with pytest.warns(sd.StatdiscWarning, match="differ in their priors.*'two'"):
        sd.compare(fits)
    result = sd.compare(fits, sd.CV(), priors=priors)
    each = {n: f.confusion("cv").by_class["error"] @ pd.Series(priors) for n, f in fits.items()}
    assert result.table["weighted_rate"].to_dict() == pytest.approx(each)
    assert result.pairs.loc[0, "difference"] == pytest.approx(-abs(each["one"] - each["two"]))


@pytest.mark.parametrize(("worse", "better"), [(0, 0), (1, 0), (2, 9), (12, 0), (7, 6), (0, 3)])
def test_the_outer_bound_is_tangos_for_rare_discordant_cases(worse, better):
    """In counts: the likeliest Poisson means that differ by the bound have the variance there."""
    gap, z = worse - better, stats.norm.isf(0.025)
    bound = _score_bound(gap, (worse + better) ** 0.5, 1, z)
    if bound <= 0:
        assert bound == pytest.approx(gap + z * (worse + better) ** 0.5)
        return

    def deviance(least):
        return -stats.poisson.logpmf([worse, better], [least + bound, least]).sum()

    least = minimize_scalar(deviance, bounds=(0, 50), options={"xatol": 1e-10}).x
    assert bound - gap == pytest.approx(z * (2 * least + bound) ** 0.5, rel=1e-5)


@pytest.mark.parametrize("by", ["error", "cost", "auc", "log_loss", "brier"])
@pytest.mark.parametrize("how", ["cv", sd.CV(), sd.Bootstrap(20)], ids=str)
def test_an_interval_leaves_out_zero_just_when_its_test_rejects(how, by):
    fits = three(blobs()) | {"knn": sd.knn("y ~ x2", blobs())}
    pairs = sd.compare(fits, how, by).pairs
    assert ((pairs["lower"] > 0) | (pairs["upper"] < 0)).equals(pairs["p"] < 0.05)
    assert pairs["difference"].between(pairs["lower"], pairs["upper"]).all()


@pytest.mark.parametrize(
    "how", [sd.Bootstrap(20), sd.Subsample(20), sd.CV(2, 5), sd.LOO()], ids=str
)
def test_refits_too_far_from_the_rule_or_too_alike_give_the_figures_and_not_the_test(how):
    frame = shifted(120, 2)
    fits = {"lda": sd.lda("y ~ .", frame), "knn": sd.knn("y ~ x1", frame, k=1)}
    result = sd.compare(fits, how)
    assert result.table["rate"].to_dict() == {n: fit.error(how).rate for n, fit in fits.items()}
    assert result.pairs.equals(sd.compare(fits).pairs)
    assert "These are by 10 x 10-fold CV" in words(result)
    assert "These are by" not in words(sd.compare(fits, sd.CV(5)))


@pytest.mark.parametrize(("each", "columns"), [(15, 13), (11, 9)])
def test_leave_one_out_keeps_its_own_test_where_ten_folds_fail(each, columns):
    wine = sd.datasets.load("wine").groupby("cultivar", observed=True).head(each)
    formula = "cultivar ~ " + " + ".join(wine.columns.drop("cultivar")[:columns])
    with warnings.catch_warnings(action="ignore", category=sd.StatdiscWarning):
        fits = [sd.lda(formula, wine), sd.qda(formula, wine)]
    result = sd.compare(fits, "loo")
    assert result.pairs.loc[0, "difference"] == pytest.approx(-np.ptp(result.table["rate"]))
    assert "These are by" not in words(result)


@pytest.mark.parametrize(("by", "widest"), [("error", 1), ("auc", 1), ("brier", 2)])
def test_a_bound_stays_within_what_a_difference_can_be(by, widest):
    frame = shifted(48, 2)
    fits = [sd.lda("y ~ x0", frame), sd.tree("y ~ x1", frame)]
    pair = sd.compare(fits, sd.CV(np.arange(48) // 2 % 2), by).pairs.iloc[0]
    assert -widest <= pair["lower"] < pair["upper"] <= widest


def test_folds_of_one_group_each_are_dealt_once():
    frame = shifted(120, 2).assign(site=np.arange(120) // 2 % 6)
    fits = [sd.lda(formula, frame, groups="site") for formula in ("y ~ x0", "y ~ x1")]
    assert "Estimate: 6-fold CV" in words(sd.compare(fits))


def test_a_test_by_other_folds_keeps_the_schemes_groups():
    frame = shifted(120, 2).assign(site=np.arange(120) % 20)
    fits = [sd.lda(formula, frame) for formula in ("y ~ x0", "y ~ x1")]
    few, ten = (sd.compare(fits, sd.CV(k, r, groups="site")).pairs for k, r in [(3, 1), (10, 10)])
    assert few.loc[0, "se"] == pytest.approx(ten.loc[0, "se"])


def test_a_nearly_unanimous_vote_may_give_a_new_case_a_probability_of_zero():
    frame = shifted(80, 2, gap=0.3)
    plain, vote = sd.lda("y ~ .", frame), sd.knn("y ~ .", frame, k=11)
    assert 0 < vote.predict_proba(frame).min(axis=None) <= 2 / 11

    def worst(fit):
        pair = sd.compare({"vote": fit, "lda": plain}, frame, "log_loss").pairs.iloc[0]
        return pair["upper"] if pair["first"] == "vote" else -pair["lower"]

    assert worst(vote) > 3 * -np.log(1e-15) / 80
    assert worst(vote.update(k=41)) < 0.2
    with warnings.catch_warnings(action="ignore", category=sd.StatdiscWarning):
        assert worst(sd.calibrate(vote)) < 0.2


def test_a_difference_in_log_loss_allows_for_a_class_that_a_rule_rules_out():
    """Both rules rule the same classes out, so nothing but an unseen case makes the interval."""
    frame = pd.DataFrame({"x": [0, 1] * 8, "y": ["a", "b"] * 8})
    fits = [sd.knn("y ~ x", frame, k=1), sd.tree("y ~ x", frame, min_split=2)]
    pair = sd.compare(fits, frame, "log_loss").pairs.iloc[0]
    assert pair["se"] == pytest.approx(-np.log(1e-15) / 16)


def test_a_difference_in_log_loss_allows_for_a_sure_rules_error_that_the_data_lacks():
    frame = pd.DataFrame({"x": [0, 1] * 8, "z": [0, 0, 1, 1] * 4, "y": ["a", "b"] * 8})
    fits = {"sure": sd.tree("y ~ x", frame, min_split=2), "even": sd.lda("y ~ z", frame)}
    pair = sd.compare(fits, frame, "log_loss").pairs.iloc[0]
    se = np.log(0.5 / 1e-15) / 16  # a case of the class that one rule rules out
    assert pair[["difference", "se"]].tolist() == pytest.approx([-np.log(2), se])
    twins = [sd.lda("y ~ x1", data) for data in (mixed(0), backward_classes(mixed(0)))]
    assert not sd.compare(twins, by="log_loss").pairs.loc[0, "se"] > 1e-9


@pytest.mark.parametrize("by", ["error", "cost", "auc", "log_loss", "brier"])
@pytest.mark.parametrize("method", [sd.lda, sd.tree, sd.knn])
def test_rules_that_answer_alike_get_an_interval_of_zero(method, by):
    frame = shifted(215, 2, 0.1)
    fits = [method("y ~ x0 + x1", frame), method("y ~ .", frame)]
    pair = sd.compare(fits, sd.CV(5, 2), by).pairs.iloc[0]
    assert_allclose(pair[["lower", "upper", "p"]].astype(float), [0, 0, 1], atol=1e-9)


def test_rules_that_rank_alike_have_all_but_the_same_auc():
    frame = shifted(215, 1, 0.1)
    pair = sd.compare([sd.lda("y ~ x0", frame), sd.multilogit("y ~ x0", frame)], by="auc").pairs
    assert -0.01 < pair.loc[0, "lower"] < pair.loc[0, "upper"] < 0.01


def test_two_faultless_rules_may_still_differ():
    frame = shifted(50, 2, gap=20)
    pair = sd.compare([sd.knn("y ~ x0", frame, k=1), sd.tree("y ~ .", frame)]).pairs.iloc[0]
    assert pair["se"] == pytest.approx(2 / 50)  # a leaf of two cases
    bound = (z := stats.norm.isf(0.025)) * (1 + z**2) ** 0.5 * 2 / 50
    assert pair[["lower", "upper"]].tolist() == pytest.approx([-bound, bound])


def test_the_verdict_of_the_tour_does_not_hang_on_the_seed():
    penguins = sd.datasets.load("penguins").dropna().drop(columns=["island", "sex", "year"])
    fits = [method("species ~ .", penguins) for method in (sd.lda, sd.tree)]
    p = [sd.compare(fits, sd.CV(repeats=10, seed=k)).pairs.loc[0, "p"] for k in range(6)]
    assert max(p) < min(0.02, 5 * min(p))
    assert sd.compare(fits).pairs.loc[0, "p"] == p[0]


@pytest.mark.parametrize(
    ("rows", "other", "name"),
    [
        (100, sd.qda, "10 x 10-fold CV"),
        (8000, sd.qda, "3 x 10-fold CV"),
        (40_000, sd.qda, "10-fold CV"),
        (100, sd.stepwise, "3 x 10-fold CV"),
        (100, sd.plsda, "3 x 10-fold CV"),
    ],
)
def test_the_folds_are_repeated_where_that_is_cheap(rows, other, name):
    frame = shifted(rows, 2)
    assert f"Estimate: {name}" in words(sd.compare([sd.lda("y ~ .", frame), other("y ~ .", frame)]))


def discordant(worse, better, size):
    """Two rules on test data of which each alone gets so many cases wrong."""
    place = np.arange(size)
    wrong = {"a": place < worse, "b": (place >= worse) & (place < worse + better)}
    test = pd.DataFrame({name: np.where(each, -1, 1) for name, each in wrong.items()}).assign(y=1)
    return sd.compare(threshold_rules(), test).pairs.iloc[0]


@given(st.integers(0, 14), st.integers(0, 14), st.sampled_from([28, 200]))
def test_mcnemars_interval_leaves_out_zero_just_when_its_test_rejects(worse, better, size):
    pair = discordant(worse, better, size)
    assert pair["lower"] <= pair["difference"] < pair["upper"]
    assert (pair["upper"] < 0) == (pair["p"] < 0.05)


def test_mcnemars_interval_is_the_melded_one():
    assert discordant(0, 0, 50)["upper"] == pytest.approx(1 - 0.025 ** (1 / 50))
    pair, rng = discordant(2, 9, 67), np.random.default_rng(0)
    share = rng.beta(12, 56, 10**6)  # the upper law serves both bounds, as they enclose 0
    lower = np.quantile(share * (2 * rng.beta(2, 10, 10**6) - 1), 0.025)
    upper = np.quantile(share * (2 * rng.beta(3, 9, 10**6) - 1), 0.975)
    assert_allclose([pair["lower"], pair["upper"]], [lower, upper], atol=5e-4)


def test_apparent_figures_have_no_test():
    result = sd.compare([sd.knn("y ~ .", blobs(), k=1), sd.lda("y ~ .", blobs())], "apparent")
    assert result.pairs[["se", "lower", "upper", "p", "p_holm"]].isna().all(axis=None)
    assert "so have no test" in words(result)
