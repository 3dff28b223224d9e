"""Stated priors and costs count in every search, test, loss and adapter."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn import metrics
from sklearn.model_selection import GridSearchCV

import statdisc as sd
from tests.support import blobs, mixed, noise, quietly, shifted, words

LOANS = sd.datasets.load("south_german")
NUMBERS = LOANS[["duration", "amount", "age"]]
RARE, NEW = shifted(200, 2, 0.1), shifted(20_000, 2, seed=1)


def test_tuning_lowers_the_true_error_under_the_priors():
    fit = sd.knn("y ~ .", RARE, priors="equal")
    tuned = sd.tune(fit, k=range(1, 42, 4))
    assert tuned.error(NEW).rate < 0.27 < fit.error(NEW).rate
    assert "least error under the priors" in words(tuned.summary(None))
    assert sd.tune(fit, by="error", k=range(1, 42, 4)).error(NEW).rate > 0.35


@pytest.mark.parametrize(
    ("stated", "by"),
    [({}, "error"), ({"priors": "equal"}, "cost"), ({"costs": {(1, 0): 9}}, "cost")],
)
def test_searches_go_by_the_leading_figure_also_inside_splits(stated, by):
    fit, how = sd.knn("y ~ .", RARE, **stated), sd.CV(3)
    plain, told = (sd.tune(fit, how, each, k=[1, 5, 25]) for each in (None, by))
    assert plain.tuning.equals(told.tuning)
    assert plain.error(how).proba.equals(told.error(how).proba)
    assert fit.permutation_importance(how).equals(fit.permutation_importance(how, by))
    assert (
        fit.errors(how)
        .plot()
        .get_xlabel()
        .lower()
        .startswith(
            {"priors": "error under", "costs": "expected cost"}.get(
                next(iter(stated), ""), "error rate"
            )
        )
    )


def test_compare_goes_by_the_priors():
    fits = {"1-NN": sd.knn("y ~ .", RARE, k=1, priors="equal")}
    fits["lda"] = sd.lda("y ~ .", RARE, priors="equal")
    assert sd.compare(fits).table.index[0] == "lda"
    assert sd.compare(fits, by="error").table.index[0] == "1-NN"


def test_fishers_own_priors_do_not_rank_other_models():
    fits = [sd.fisher("y ~ .", RARE), sd.lda("y ~ .", RARE)]
    for order in (fits, fits[::-1]):
        assert "Ranked by: Error rate" in words(quietly(sd.compare)(order))


def three_classes():
    """`wide` parts a from the others, and `narrow` parts b from c."""
    y = np.repeat(list("abc"), [200, 50, 50])
    data = noise(0, 300, 2).assign(y=y)
    return data.assign(wide=data.pop("x0") + 4 * (y == "a"), narrow=data.pop("x1") + 3 * (y == "c"))


@pytest.mark.parametrize("search", [sd.stepwise, sd.select])
@pytest.mark.parametrize(
    "stated", [{"costs": {("b", "c"): 30, ("c", "b"): 30}}, {"priors": [0.02, 0.49, 0.49]}], ids=str
)
def test_a_selection_keeps_the_term_that_the_priors_or_costs_call_for(search, stated):
    data = three_classes()[["y", "wide", "narrow"]]
    assert search("y ~ .", data, size=1).selected == ["wide"]
    assert search("y ~ .", data, size=1, **stated).selected == ["narrow"]


def test_a_learning_curve_goes_by_the_priors():
    """The Bayes error under equal priors is 0.227, and the plain rate of that rule too."""
    data = shifted(3000, 1, 0.1)
    models = {
        "lda": sd.lda("y ~ .", data, priors="equal"),
        "1-NN": sd.knn("y ~ .", data, k=1, priors="equal"),
    }
    curve = sd.learning_curve(data, models, 500, reps=4)
    error = curve.table["error"].droplevel("size")
    assert error["lda"] == pytest.approx(stats.norm.sf(0.75), abs=0.03)
    assert error["1-NN"] > 0.33
    assert "under the priors" in words(curve)


@pytest.mark.parametrize(
    "stated", [{"priors": {"bad": 0.02, "good": 0.98}}, {"costs": {("bad", "good"): 100}}], ids=str
)
@pytest.mark.parametrize("how", ["cv", "loo", LOANS[::3]], ids=["cv", "loo", "test"])
def test_the_permutation_test_sees_signal_in_a_rule_that_decides_alike(stated, how):
    fit = sd.lda("risk ~ checking + duration", LOANS, **stated)
    assert fit.predict().nunique() == 1
    assert fit.permutation_test(how, 19).pvalue == 0.05
    assert fit.permutation_test(how, 19, by="error").pvalue > 0.5


@pytest.mark.parametrize("by", ["auc", "error", "cost", "log_loss", "brier"])
@pytest.mark.parametrize("how", [sd.CV(3), mixed(1)], ids=["cv", "test"])
def test_the_permutation_test_is_of_the_figure_named(by, how):
    fit = sd.lda("y ~ .", mixed(0), priors=[0.5, 0.3, 0.2], costs={("a", "b"): 3})
    test = fit.permutation_test(how, 19, by=by)
    assert test.statistic == pytest.approx(getattr(fit.error(how), by.replace("error", "rate")))
    assert test.pvalue == 0.05


def test_the_scores_are_those_where_the_priors_hold():
    data, priors = shifted(400, 2), {0: 0.95, 1: 0.05}
    fit = sd.lda("y ~ .", data, priors=priors)

    def loss(x):
        joint = np.array([0.95, 0.05]) * stats.norm.pdf(x, [0, 1.5])
        return -joint @ np.log(joint / joint.sum())

    assert fit.error().log_loss == pytest.approx(integrate.quad(loss, -8, 9)[0], abs=0.02)
    for how, rows in [("cv", data), ("apparent", data), (NEW[9000:], NEW[9000:])]:
        error, y = fit.error(how), rows["y"]
        w = y.map(priors) / y.map(y.value_counts())
        assert error.log_loss == pytest.approx(metrics.log_loss(y, error.proba, sample_weight=w))
        brier = metrics.brier_score_loss(y, error.proba[1], sample_weight=w)
        assert error.brier == pytest.approx(2 * brier)
    table = fit.diagnostics().table
    assert (
        table.loc["calibration_intercept", "lower"]
        < 0
        < table.loc["calibration_intercept", "upper"]
    )
    assert sd.calibrate(fit).error(NEW).log_loss == pytest.approx(fit.error(NEW).log_loss, abs=0.01)
    for by in ("log_loss", "brier"):
        fits = {"wrong": fit.update(priors=None), "right": fit}
        assert sd.compare(fits, by=by, priors=priors).table.index[0] == "right"


def test_a_sources_scores_are_under_the_priors_too():
    fit, new = sd.lda("y ~ .", mixed(0), priors=[0.7, 0.2, 0.1]), mixed(1)
    source = pytest.importorskip("polars").from_pandas(new).lazy()
    found, expected = (fit.errors(each).table[["brier", "log_loss"]] for each in (source, new))
    assert_allclose(found, expected)


def test_without_priors_the_scores_on_test_data_are_at_its_own_shares():
    error = sd.lda("y ~ .", shifted(400, 2)).error(RARE)
    assert error.log_loss == pytest.approx(metrics.log_loss(RARE["y"], error.proba))


def with_cutoff(formula, data):
    return sd.cutoff(sd.lda(formula, data), data[formula.split()[0]].iloc[0], sensitivity=0.95)


@pytest.mark.parametrize("method", [sd.lda, sd.qda, sd.multilogit, with_cutoff])
def test_the_decision_function_agrees_with_the_decision(method):
    def classifier(costs):
        return sd.Classifier(method, costs=None if method is with_cutoff else costs)

    two = classifier({("bad", "good"): 5}).fit(NUMBERS, LOANS["risk"])
    scores = two.decision_function(NUMBERS)
    assert (two.classes_[(scores > 0) * 1] == two.predict(NUMBERS)).all()
    assert metrics.roc_auc_score(LOANS["risk"], scores) == pytest.approx(
        two.fit_.error("apparent").auc
    )
    if method is not sd.qda:
        assert_allclose(NUMBERS @ two.coef_[0] + two.intercept_, scores, atol=1e-9)
    X, y = blobs()[["x1", "x2"]], blobs()["y"]
    three = classifier({("a", "b"): 9, ("c", "a"): 4}).fit(X, y)
    assert (three.classes_[three.decision_function(X).argmax(axis=1)] == three.predict(X)).all()
    assert (three.classes_[three.predict_proba(X).argmax(axis=1)] != three.predict(X)).any()


def test_a_grid_search_goes_by_the_classifiers_priors():
    X, y = RARE.drop(columns="y"), RARE["y"]
    classifier = sd.Classifier(sd.knn, priors="equal")
    assert GridSearchCV(classifier, {"k": [1, 25]}).fit(X, y).best_params_ == {"k": 25}
    balanced = metrics.balanced_accuracy_score(y, classifier.fit(X, y).predict(X))
    assert classifier.score(X, y) == pytest.approx(balanced)
    plain = sd.Classifier(sd.fisher).fit(X, y)
    assert plain.score(X, y) == pd.Series(plain.predict(X) == y).mean()


def test_stepwise_keeps_its_f_tests_under_fishers_own_priors_or_given_levels():
    data = three_classes()[["y", "wide", "narrow"]]
    assert "F" in sd.stepwise("y ~ .", data, sd.fisher, size=1).steps
    assert "F" in sd.stepwise("y ~ .", data, size=1, enter=0.05, priors="equal").steps


def test_the_classes_that_make_up_the_rest_are_mixed_by_the_priors():
    data, priors = mixed(0), {"a": 0.05, "b": 0.3, "c": 0.65}
    fit, y = sd.lda("y ~ x1", data, priors=priors), data["y"]
    error, table = fit.error(), fit.diagnostics("b").table["estimate"]
    w = y.map(priors) / y.map(y.value_counts())
    auc = metrics.roc_auc_score(y == "b", error.proba["b"], sample_weight=w)
    assert table["auc"] == pytest.approx(auc)
    assert f"{auc:.3f}" in fit.plot("roc", positive="b").get_legend().get_texts()[0].get_text()
    cleared = np.average(error.proba.idxmax(axis=1) != "b", weights=w * (y != "b"))
    assert table["specificity"] == pytest.approx(cleared)
    assert error.confusion.by_class.loc["b", "specificity"] == pytest.approx(cleared)
