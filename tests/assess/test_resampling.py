"""Error estimates against their definitions, ipred and pure noise."""

import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn import metrics, model_selection
from statsmodels.stats.proportion import proportion_confint

import statdisc as sd
from statdisc.calls.family import as_method
from tests.support import Literal, blobs, dataset, mixed, noise, quietly, reference

FORMULA = "y ~ x1 + x2"


def refits(method, frame, scheme, formula=FORMULA):
    """Each split's fit on its learning rows, with its test rows."""
    for train, test in scheme.split(frame, frame["y"]):
        yield method(formula, frame.iloc[train]), frame.iloc[test]


def test_figures_on_test_data_are_scikit_learns():
    fit, test = sd.lda(FORMULA, mixed(0)), mixed(1)
    error, proba, decision = fit.error(test), fit.predict_proba(test), fit.predict(test)
    truth, by_class = test["y"], fit.confusion(test).by_class
    assert error.rate == pytest.approx(1 - metrics.accuracy_score(truth, decision))
    assert_allclose(error.confusion.table, metrics.confusion_matrix(truth, decision))
    assert error.confusion.kappa == pytest.approx(metrics.cohen_kappa_score(truth, decision))
    assert_allclose(by_class["sensitivity"], metrics.recall_score(truth, decision, average=None))
    assert_allclose(by_class["precision"], metrics.precision_score(truth, decision, average=None))
    assert by_class.loc["a", "specificity"] == pytest.approx((decision[truth != "a"] != "a").mean())
    auc = metrics.roc_auc_score(truth, proba, multi_class="ovr", average="weighted")
    assert error.auc == pytest.approx(auc)
    assert error.log_loss == pytest.approx(metrics.log_loss(truth, proba))
    assert error.brier == pytest.approx(((proba - pd.get_dummies(truth)) ** 2).sum(axis=1).mean())
    wilson = proportion_confint((decision != truth).sum(), 90, 0.1, "wilson")
    assert_allclose(error.conf_int(0.1), wilson)


def test_the_weighted_rate_and_the_cost_go_by_the_priors():
    frame, priors = mixed(0), pd.Series({"a": 0.7, "b": 0.2, "c": 0.1})
    fit = sd.lda(FORMULA, frame, priors=priors, costs={("b", "a"): 4})
    wrong = fit.predict() != frame["y"]
    cost = wrong + 3 * ((frame["y"] == "b") & (fit.predict() == "a"))
    error = fit.error("apparent")
    assert error.weighted_rate == pytest.approx(wrong.groupby(frame["y"]).mean() @ priors)
    assert error.cost == pytest.approx(cost.groupby(frame["y"]).mean() @ priors)


def test_test_data_counts_its_incomplete_rows_and_refuses_a_new_class():
    fit, test = sd.lda(FORMULA, mixed(0)), mixed(1)
    holed = test.assign(x1=test["x1"].mask(test.index < 2), y=test["y"].mask(test.index == 5))
    assert fit.error(holed).rate == fit.error(test.drop([0, 1, 5])).rate
    assert "3 test rows" in repr(fit.error(holed))
    with pytest.raises(sd.StatdiscError, match="'d'"):
        fit.error(test.assign(y="d"))


@pytest.mark.parametrize("scheme", [sd.CV(4, repeats=3), sd.Subsample(7), sd.LOO()])
@pytest.mark.parametrize("method", [sd.lda, sd.qda, sd.knn, sd.tree])
def test_the_rate_pools_all_held_out_predictions(method, scheme):
    frame = mixed(0)[::2]
    wrong = pd.concat(fit.predict(test) != test["y"] for fit, test in refits(method, frame, scheme))
    assert method(FORMULA, frame).error(scheme).rate == pytest.approx(wrong.mean())


@pytest.mark.parametrize("method", [sd.lda, sd.qda, sd.knn, sd.tree])
def test_bootstrap_estimates_follow_efron_and_tibshirani(method):
    frame, scheme = mixed(0), sd.Bootstrap(15)
    fit, y = method(FORMULA, frame), frame["y"]
    runs = list(refits(method, frame, scheme))
    wrong = pd.concat(refit.predict(test) != test["y"] for refit, test in runs)
    err, E1 = (fit.predict() != y).mean(), wrong.groupby(level=0).mean().mean()
    gamma = y.value_counts(normalize=True) @ (1 - fit.predict().value_counts(normalize=True))
    R = (min(E1, gamma) - err) / (gamma - err) if min(E1, gamma) > err else 0
    optimism = np.mean([r.error(frame).rate - r.error("apparent").rate for r, _ in runs])
    expected = {
        "oob": E1,
        ".632": 0.368 * err + 0.632 * E1,
        ".632+": 0.368 * err
        + 0.632 * E1
        + (min(E1, gamma) - err) * 0.368 * 0.632 * R / (1 - 0.368 * R),
        "optimism": err + optimism,
    }
    assert {e: fit.error(sd.Bootstrap(15, e)).rate for e in expected} == pytest.approx(expected)
    assert fit.errors("apparent").table.loc["No information", "rate"] == pytest.approx(gamma)


@pytest.mark.parametrize("name", reference("workflows")["resampled"])
def test_the_bootstrap_agrees_with_ipred(name):
    case = reference("workflows")["resampled"][name]
    fit = sd.lda(case["formula"], dataset(name))
    assert fit.error(sd.Bootstrap(500)).rate == pytest.approx(case["plus"], abs=0.004)
    assert fit.error(sd.Bootstrap(500, "oob")).rate == pytest.approx(case["out_of_bag"], abs=0.005)


def test_one_neighbour_on_noise_gives_the_published_figures():
    hows = "apparent", sd.Bootstrap(30, "oob"), sd.Bootstrap(30, ".632"), sd.Bootstrap(30)
    fits = [sd.knn("y ~ .", noise(seed, 200, 5), k=1) for seed in range(12)]
    rates = np.mean([[fit.error(how).rate for how in hows] for fit in fits], axis=0)
    assert rates[0] == 0
    assert_allclose(rates[1:], [0.5, 0.316, 0.5], atol=0.025)


@given(st.integers(0, 1000), st.sampled_from([".632+", ".632", "oob", "optimism"]))
def test_every_estimate_stays_in_range(seed, estimator):
    error = quietly(sd.knn("y ~ .", noise(seed, 8, 1), k=1).error)(sd.Bootstrap(6, estimator, seed))
    low, high = error.conf_int()
    assert 0 <= low <= error.rate <= high <= 1
    assert (error.confusion.table >= 0).all(axis=None)


def test_each_split_learns_the_formula_anew():
    frame, scheme = mixed(0), sd.CV(3)
    formula = "y ~ ns(x1, df=3) + I(x2 > x2.median())"
    proba = pd.concat(
        fit.predict_proba(test) for fit, test in refits(sd.lda, frame, scheme, formula)
    )
    assert_allclose(sd.lda(formula, frame).error(scheme).proba, proba.sort_index(), atol=1e-10)


def test_folds_are_stratified_and_groups_stay_whole():
    frame = mixed(0).assign(patient=np.arange(90) // 3)
    for _, test in sd.CV(5).split(frame, frame["y"]):
        assert frame["y"].iloc[test].value_counts().to_dict() == {"a": 5, "b": 6, "c": 7}
    for train, test in sd.CV(5, groups="patient").split(frame, frame["y"]):
        assert not set(frame["patient"].iloc[train]) & set(frame["patient"].iloc[test])


def test_copies_of_a_case_flatter_a_rule_only_in_splits_that_the_user_gives():
    twins = noise(0, 100, 3).reset_index(names="case").loc[np.repeat(range(100), 3)]
    fit = sd.knn("y ~ x0 + x1 + x2", twins, k=1)
    with pytest.warns(sd.StatdiscWarning, match="Copies of a row"):
        assert fit.error(model_selection.KFold(10, shuffle=True, random_state=0)).rate < 0.05
    for whole in fit.error(sd.CV(groups="case")), fit.error():
        assert whole.rate > 0.35
        assert whole.se > np.sqrt(0.2 / 100)


def test_folds_may_be_given_for_the_frame_or_for_the_rows_used():
    frame = mixed(0).assign(fold=np.arange(90) % 4)
    frame.loc[7, "x1"] = np.nan
    fit = sd.lda(FORMULA, frame)
    expected = fit.error(sd.CV("fold")).proba
    for folds in (frame["fold"], frame["fold"].to_numpy(), frame["fold"].drop(7).tolist()):
        assert_frame_equal(fit.error(sd.CV(folds)).proba, expected)


def test_splitters_go_both_ways():
    frame, splitter = mixed(0), model_selection.StratifiedKFold(5, shuffle=True, random_state=1)
    fit, X = sd.lda(FORMULA, frame), frame[["x1", "x2"]]
    for scheme in (splitter, sd.CV(5)):
        decision = model_selection.cross_val_predict(
            sd.Classifier(sd.lda), X, frame["y"], cv=scheme
        )
        assert fit.error(scheme).rate == pytest.approx((decision != frame["y"]).mean())


def test_repeats_do_not_narrow_the_interval():
    fit = sd.lda(FORMULA, blobs())
    for how in (sd.CV(repeats=30), sd.Subsample(300), sd.Bootstrap(300), sd.NestedCV(5, 10)):
        error = fit.error(how)
        assert error.se >= np.sqrt(error.rate * (1 - error.rate) / 120) - 1e-12


@pytest.mark.parametrize("k", [1, 3, 15])
def test_the_interval_allows_for_the_error_that_the_learning_sample_hides(k):
    fit = sd.knn("y ~ .", noise(0, 100, 3), k=k)
    error, apparent = fit.error(), fit.error("apparent").rate
    rows = fit.cases()
    reversals = (rows["misclassified"] & (rows["held_out_decision"] == rows["truth"])).mean()
    cases = 100 / (2 + (3 * reversals - 0.8 * apparent) / error.rate)  # 50 for one neighbour
    assert apparent < error.rate
    assert error.se == pytest.approx(np.sqrt(error.rate * (1 - error.rate) / cases))
    upper = proportion_confint(error.rate * cases, cases, 0.05, "wilson")[1]
    assert error.conf_int().upper == pytest.approx(upper)


def test_the_interval_allows_for_errors_that_come_in_groups():
    cases = noise(0, 30, 2).reset_index(names="case")
    frame = cases.loc[np.repeat(range(30), 4)]
    error = sd.knn("y ~ x0 + x1", frame, k=1).error(sd.CV(groups="case"))
    # The four copies of a case are right or wrong together, so this is the error of 30 cases,
    # which count half for a rule that learns them by heart.
    assert error.se == pytest.approx(np.sqrt(2 * error.rate * (1 - error.rate) / 29), rel=1e-3)


def test_nested_cv_follows_bates_hastie_and_tibshirani():
    frame, K, scheme = noise(3, 40, 6), 4, sd.NestedCV(4, repeats=6)
    splits = list(scheme.split(frame, frame["y"]))
    outer, inner, excess = [], [], []
    for repeat in range(6):
        folds = [test for _, test in splits[10 * repeat :][:K]]

        def wrong(test, *others):
            fit = sd.lda("y ~ .", frame.drop(np.concatenate([test, *others])))
            return (fit.predict(frame.loc[test]) != frame["y"][test]).to_numpy()

        for held in folds:
            out = wrong(held)
            inside = np.concatenate([wrong(fold, held) for fold in folds if fold is not held])
            excess.append((inside.mean() - out.mean()) ** 2 - out.var(ddof=1) / len(out))
            outer.append(out.mean())
            inner.append(inside.mean())
    cv, nested = np.mean(outer), np.mean(inner)
    inflation = np.clip(np.mean(excess) * (K - 1) / K / (nested * (1 - nested) / 40), 1, K)
    error = sd.lda("y ~ .", frame).error(scheme)
    assert error.rate == pytest.approx(nested - (1 + (K - 2) / K) * (nested - cv))
    assert error.se == pytest.approx(np.sqrt(inflation * error.rate * (1 - error.rate) / 40))


def test_failed_refits_are_counted_warned_of_and_printed():
    fit = sd.qda(FORMULA, blobs()[:83])  # without one of its three rows, class c is singular
    with pytest.warns(sd.StatdiscWarning, match="3 of 10 refits failed.*class 'c'"):
        error = fit.error()
    assert error.failed == 3
    assert "3 of 10 refits failed" in repr(quietly(fit.summary)())
    with pytest.raises(sd.StatdiscError, match="3 of 3 refits failed"):
        fit.error(sd.CV(3))


def test_errors_says_when_it_leaves_out_leave_one_out():
    frame = noise(0, 1200, 1)
    assert "Leave-one-out" in sd.lda("y ~ .", frame).errors().table.index
    table = sd.lda("y ~ .", frame, shrinkage=0.5).errors()
    assert "Leave-one-out" not in table.table.index
    assert "Leave-one-out is left out" in repr(table)


def test_errors_goes_on_without_an_estimate_that_cannot_be_made():
    fit = sd.lda("y ~ .", noise(0, 40, 30))  # a bootstrap sample has about 25 distinct rows
    with pytest.warns(sd.StatdiscWarning, match="left out.*refits failed"):
        names = fit.errors().table.index
    assert list(names) == ["Apparent", "Leave-one-out", "10-fold CV", "No information"]
    with pytest.raises(sd.StatdiscError, match="refits failed"):
        fit.errors("cv", ".632+")


def results_with(**workers):
    frame = mixed(0)
    fit = sd.tune(sd.knn("y ~ scale(x1) + x2", frame), sd.CV(3), k=[1, 5, 9], **workers)
    chosen = sd.stepwise("y ~ .", frame, by="error", how=sd.CV(3), **workers)
    compared = sd.compare([fit, chosen], sd.CV(3), **workers)
    return fit.tuning, chosen.steps, compared.table, fit.error(sd.Bootstrap(4), **workers).proba


def test_workers_change_nothing():
    for found, expected in zip(results_with(n_jobs=2), results_with(n_jobs=1), strict=True):
        assert_frame_equal(found, expected)


@pytest.mark.slow
@pytest.mark.filterwarnings("default")  # Dask's own
def test_the_same_calls_run_on_a_dask_cluster():
    import joblib
    from distributed import Client, LocalCluster

    expected = results_with()
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            found = results_with(n_jobs=-1)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(done) == 2
    assert sum(done.values()) > 0
    for one, other in zip(found, expected, strict=True):
        assert_frame_equal(one, other)


def test_an_interrupt_leaves_the_fit_usable():
    calls = []

    class Interrupted(Literal):
        def fit(self, sample):
            calls.append(1)
            if len(calls) == 5:
                raise KeyboardInterrupt
            return super().fit(sample)

    fit = sd.fit(FORMULA, blobs(), method=Interrupted(as_method(sd.lda)))
    with pytest.raises(KeyboardInterrupt):
        fit.error()
    assert_allclose(fit.error().proba, sd.lda(FORMULA, blobs()).error().proba, atol=1e-12)


@pytest.mark.parametrize(
    ("progress", "at_prompt", "shown"),
    [(None, False, False), (None, True, True), (False, True, False), (True, False, True)],
)
def test_a_bar_shows_at_a_prompt_or_when_asked_for(monkeypatch, progress, at_prompt, shown):
    bars = []
    monkeypatch.setattr("tqdm.tqdm", lambda items, **options: bars.append(options) or items)
    if at_prompt:
        monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    sd.lda(FORMULA, blobs()).error(progress=progress)
    assert [(bar["total"], bar["delay"]) for bar in bars] == [(10, 1)] * shown


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit: fit.error("bootstarp"), "Did you mean 'bootstrap'"),
        (lambda fit: fit.error(10), "how must be"),
        (lambda fit: fit.error(sd.CV), "how must be"),
        (lambda fit: fit.error(sd.CV(1)), "folds must be"),
        (lambda fit: fit.error(sd.CV(500)), "more than the 120 rows"),
        (lambda fit: fit.error(sd.CV([1, 2])), "2 values"),
        (lambda fit: fit.error(sd.Subsample(train=1)), "train must be"),
        (lambda fit: fit.error(model_selection.GroupKFold(2)), "groups="),
        (lambda fit: fit.error(n_jobs=0), "n_jobs"),
        (lambda fit: fit.error(blobs().drop(columns="y")), "no column 'y'"),
    ],
)
def test_bad_requests_are_refused(call, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        call(sd.lda(FORMULA, blobs()))
