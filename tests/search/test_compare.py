"""Comparing models on the same splits or test data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.model_selection import KFold
from statsmodels.stats.contingency_tables import mcnemar

import statdisc as sd
from statdisc.search.comparison import _holm
from tests.support import blobs, dataset, mixed, threshold_rules, words


def three(frame):
    return {
        "one": sd.lda("y ~ x1", frame),
        "two": sd.lda("y ~ x1 + x2", frame),
        "tree": sd.tree("y ~ x1 + x2", frame),
    }


def test_compare_ranks_and_makes_the_corrected_t_test():
    frame, scheme = blobs(), sd.CV(5, repeats=2)
    fits = three(frame)
    result = sd.compare(fits, scheme)
    assert result.table["rate"].is_monotonic_increasing
    assert result.table["rate"].to_dict() == {
        name: f.error(scheme).rate for name, f in fits.items()
    }
    rates = pd.DataFrame(
        {name: fit.error(frame.iloc[test]).rate for name, fit in three(frame.iloc[train]).items()}
        for train, test in scheme.split(frame, frame["y"])
    )
    for pair in result.pairs.itertuples():
        d = rates[pair.first] - rates[pair.second]
        se = np.sqrt((1 / 10 + 1 / 4) * d.var())
        assert (pair.difference, pair.se) == pytest.approx((d.mean(), se))
        assert pair.p == pytest.approx(2 * stats.t.sf(abs(d.mean()) / se, 9))
    ordered = result.pairs.sort_values("p")
    holm = np.minimum(np.maximum.accumulate(ordered["p"] * [3, 2, 1]), 1)
    assert_allclose(ordered["p_holm"], holm)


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
        assert sd.compare(fits).table["cost"].round(3).to_dict() == {"none": 0.891, "costs": 0.545}
    assert ["differ in their costs" in str(each.message) for each in caught] == [True]
    result = sd.compare(fits, by="cost", costs=FIVE)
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
    result = sd.compare(fits, priors=priors)
    each = {n: f.confusion("cv").by_class["error"] @ pd.Series(priors) for n, f in fits.items()}
    assert result.table["weighted_rate"].to_dict() == pytest.approx(each)
    assert result.pairs.loc[0, "difference"] == pytest.approx(-abs(each["one"] - each["two"]))


def test_a_difference_in_log_loss_allows_for_a_class_that_a_rule_rules_out():
    """Both rules rule the same classes out, so nothing but four unseen cases make the variance."""
    frame = pd.DataFrame({"x": [0, 1] * 8, "y": ["a", "b"] * 8})
    fits = [sd.knn("y ~ x", frame, k=1), sd.tree("y ~ x", frame, min_split=2)]
    pair = sd.compare(fits, frame, "log_loss").pairs.iloc[0]
    assert pair["se"] == pytest.approx(-2 * np.log(1e-15) / 16)


def test_a_difference_in_log_loss_allows_for_a_sure_rules_error_that_the_data_lacks():
    frame = pd.DataFrame({"x": [0, 1] * 8, "z": [0, 0, 1, 1] * 4, "y": ["a", "b"] * 8})
    fits = {"sure": sd.knn("y ~ x", frame, k=1), "even": sd.lda("y ~ z", frame)}
    pair = sd.compare(fits, frame, "log_loss").pairs.iloc[0]
    square = 1 * np.log(1 / 0.5) ** 2 + 0.5 * np.log(1e-15 / 0.5) ** 2
    assert pair[["difference", "se"]].tolist() == pytest.approx([-np.log(2), (square / 16) ** 0.5])
    twins = [sd.lda("y ~ x1", data) for data in (mixed(0), backward_classes(mixed(0)))]
    assert not sd.compare(twins, by="log_loss").pairs.loc[0, "se"] > 1e-9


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
