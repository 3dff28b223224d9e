"""Steps in splits, searches, files and sources, against scikit-learn's pipelines."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import statdisc as sd
from statdisc import prep
from statdisc.fits.fit import origin_of
from statdisc.learn.inner_folds import InnerFolds
from statdisc.results.plots import _Slice
from tests.support import Literal, dataset, mixed, noise, quietly, words
from tests.support.methods import BUILT_IN
from tests.support.sources import arrow, gap, partitioned, visits

WINE, OILS = sd.datasets.load("wine"), sd.datasets.load("mayonnaise")
X, Y = WINE.drop(columns="cultivar"), WINE["cultivar"]
FOLDS = KFold(5, shuffle=True, random_state=0)
EVERY = [prep.log(9), prep.savgol(3, 1), prep.adjust("g"), prep.scale(), prep.screen(3)]
EVERY += [prep.pca(2)]
FOUR = "y ~ x1 + x2 + abs(x1) + abs(x2)"


def held_out(*steps):
    """Under equal priors, the divisor of scikit-learn's covariance changes no decision."""
    peer = make_pipeline(*steps, LinearDiscriminantAnalysis(priors=[1 / 3] * 3))
    return cross_val_predict(peer, X, Y, cv=FOLDS)


def wines(*steps):
    return sd.lda("cultivar ~ .", WINE, priors="equal", prepare=steps)


@pytest.mark.parametrize(
    "steps",
    [
        [prep.scale(), prep.screen(6), prep.pca(2)],
        [StandardScaler(), SelectKBest(k=6), PCA(2)],
        [make_pipeline(StandardScaler(), SelectKBest(k=6)), prep.pca(2)],
    ],
)
def test_every_split_learns_the_steps_anew(steps):
    expected = held_out(StandardScaler(), SelectKBest(k=6), PCA(2))
    assert wines(*steps).cases(how=FOLDS)["held_out_decision"].tolist() == expected.tolist()


@pytest.mark.parametrize(("step", "name"), [(prep.pca(), "components"), (PCA(), "n_components")])
def test_tuning_a_step_gives_each_candidates_own_error(step, name):
    tuned = sd.tune(wines(step), FOLDS, "error", **{f"pca__{name}": [1, 3, 8]})
    assert_allclose(tuned.tuning["error"], [np.mean(held_out(PCA(k)) != Y) for k in (1, 3, 8)])
    assert tuned.prepared().shape[1] == 8


def test_candidates_that_share_work_equal_those_fitted_alone():
    fit = sd.knn("oil ~ .", OILS, groups="sample", prepare=[prep.savgol(5, 2, 1), prep.pca(3)])
    grid = {"savgol__window": [5, 21], "pca__components": [2, 0.999], "k": [1, 7]}
    table = sd.tune(fit, sd.CV(3), "brier", **grid).tuning
    for row in table.to_dict("records"):
        row["pca__components"] = {2: 2}.get(row["pca__components"], 0.999)
        alone = fit.update(**{name: row[name] for name in grid}).error(sd.CV(3))
        assert row["brier"] == pytest.approx(alone.brier)


def test_auto_takes_the_least_brier_score_of_literal_refits():
    data = sd.datasets.load("sonar").iloc[:, -20:].assign(f=list("pq") * 104)
    fit = sd.lda("object ~ .", data, prepare=prep.pca())
    folds = InnerFolds.at_random(origin_of(fit).design.sample, 10, 0)
    fold = np.zeros(len(data), int)
    for number, (rows, _) in enumerate(folds.tested):
        fold[folds.sample.rows[rows]] = number
    each = (fit.update(pca__components=k).error(sd.CV(folds=fold)) for k in range(1, 20))
    losses = np.array([error.brier for error in each])
    expected = 1 + np.argmax(losses <= losses.min() + 1e-3)
    assert 1 < expected < 19
    assert f"pca(components={expected}), by an inner CV" in words(fit)


def test_auto_goes_by_a_method_that_is_not_linear():
    data = noise(0, 300, 5) * [5, 4, 3, 0.1, 0.1, 1]
    data["y"] = data["x2"].abs() > 2
    for method in (sd.qda, sd.knn, sd.tree):
        assert method("y ~ .", data, prepare=prep.pca()).error(sd.CV(3)).rate < 0.25


def test_components_classify_the_spectra_and_a_saved_rule_takes_raw_ones(tmp_path):
    fit = sd.lda("oil ~ .", OILS, groups="sample", prepare=[prep.snv(), prep.pca()])
    assert fit.error().rate < 0.02
    fit.save(tmp_path / "oils.json")
    brighter = 1.3 * OILS.filter(like="nm") + 0.2
    assert_allclose(
        sd.load(tmp_path / "oils.json").predict_proba(brighter), fit.predict_proba(), atol=1e-7
    )
    assert "Held-out scores" in " ".join(
        t.get_text() for t in fit.plot().figure.findobj(lambda a: hasattr(a, "get_text"))
    )


def test_screening_finds_nothing_in_noise_even_inside_tune():
    fits = [sd.lda("y ~ .", noise(seed, 40, 200), prepare=prep.screen(10)) for seed in range(30)]
    tuned = [sd.tune(fit, sd.CV(3), screen__size=[2, 10]) for fit in fits]
    assert np.mean([fit.error("apparent").rate for fit in fits]) < 0.15
    assert np.mean([fit.error().rate for fit in fits]) == pytest.approx(0.5, abs=0.07)
    assert np.mean([fit.tuning["error"] for fit in tuned]) == pytest.approx(0.5, abs=0.07)
    assert np.mean([fit.error(sd.CV(4)).rate for fit in tuned]) == pytest.approx(0.5, abs=0.07)
    with pytest.warns(sd.StatdiscWarning, match="withheld"):
        assert fits[0].manova()["p"].isna().all()


def test_typicality_holds_its_level_after_components_of_many_columns():
    def flagged(seed):
        fit = sd.lda("y ~ .", noise(seed, 80, 80), prepare=prep.pca(20))
        return (fit.typicality(noise(100 + seed, 500, 80))[0] < 0.05).mean()

    assert np.mean([flagged(seed) for seed in range(8)]) == pytest.approx(0.05, abs=0.025)


ROWS = []


def counted(X):
    ROWS.append(len(X))
    return np.sqrt(X)


@pytest.mark.parametrize(
    "search", [lambda fit: fit, partial(sd.tune, shrinkage=[0.1, 0.5]), sd.calibrate]
)
def test_a_step_that_learns_nothing_runs_once(search):
    fit = search(wines(FunctionTransformer(counted), prep.pca(4)))
    ROWS.clear()
    fit.error(sd.CV(4))
    assert [rows for rows in ROWS if rows > 1] == [len(WINE)]


@pytest.mark.parametrize("how", ["loo", "cv", sd.Bootstrap(10)], ids=str)
@pytest.mark.parametrize("formula", ["cultivar ~ .", "cultivar ~ . - ash + I(ash / mean(ash))"])
def test_running_once_equals_running_in_each_split(how, formula):
    fit = quietly(sd.lda)(formula, WINE[::3], prepare=[prep.log(), prep.snv()])
    literal = quietly(sd.fit)(formula, WINE[::3], method=Literal(origin_of(fit).method))
    assert fit.error(how).log_loss == pytest.approx(literal.error(how).log_loss)


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_method_takes_every_step_with_weights_and_is_saved(name, tmp_path):
    data, w = mixed(0), 1 + np.arange(90) % 3
    method = partial(quietly(BUILT_IN[name]), FOUR, prepare=EVERY, priors="equal")
    fit = method(data, weights=w)
    repeated = method(data.loc[data.index.repeat(w)].sample(frac=1, random_state=0))
    assert_allclose(fit.prepared(data), repeated.prepared(data), atol=1e-9)
    quietly(fit.save)(tmp_path / "fit.json")
    for copy in (sd.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert_allclose(copy.predict_proba(data), fit.predict_proba(data), atol=1e-12)
        assert str(quietly(copy.summary)(None)) == str(quietly(fit.summary)(None))


@pytest.mark.parametrize("source", [arrow, partitioned])
@pytest.mark.parametrize(
    ("method", "steps"),
    [
        (sd.lda, [prep.log(9), prep.savgol(3, 1), prep.adjust("f"), prep.scale(), prep.pca(2)]),
        (sd.multilogit, [prep.screen(2)]),
        (partial(sd.naive_bayes, missing="drop"), [prep.snv(), prep.pca(0.9, scale=True)]),
        (partial(sd.qda), [prep.pca()]),
        (partial(sd.stepwise, size=2), [prep.pca(3)]),
    ],
)
def test_a_source_gives_the_fit_and_the_folds_of_its_frame(source, method, steps):
    data = visits(rows=400)
    fits = [method("y ~ x1 + x2 + z", d, weights="w", prepare=steps) for d in (data, source(data))]
    assert gap(*fits, data) < 1e-8
    first, second = (fit.error(sd.CV(folds="fold")) for fit in fits)
    assert first.log_loss == pytest.approx(second.log_loss)
    assert list(fits[1].summary(None).tables) == list(fits[0].summary(None).tables)


def test_what_a_source_a_file_or_a_query_cannot_hold_is_named(tmp_path):
    fit, source = wines(prep.log(), StandardScaler()), arrow(visits(rows=100))
    for call in (
        fit.equations,
        lambda: fit.save(tmp_path / "f.json"),
        lambda: fit.update(data=arrow(WINE)),
    ):
        with pytest.raises(sd.StatdiscError, match="step StandardScaler"):
            call()
    with pytest.raises(sd.StatdiscError, match="missing='impute' needs all rows"):
        sd.lda("y ~ x1 + x2", source, missing="impute")
    with pytest.raises(sd.StatdiscError, match=r"pca\(\) needs complete rows, but 'x1'"):
        sd.naive_bayes("y ~ x1 + x2", source, prepare=prep.pca(1))


def test_a_transformer_may_pick_columns_by_name_and_names_its_own():
    step = make_column_transformer((PCA(1), ["ash", "hue"]), (StandardScaler(), ["proline"]))
    assert list(wines(step).prepared()) == ["pca__pca0", "standardscaler__proline"]
    assert list(wines(FunctionTransformer(np.log)).prepared()) == list(X)


def test_an_imputer_of_scikit_learn_gets_the_incomplete_rows_and_no_test_trusts_it():
    pima = dataset("pima")
    fit = sd.multilogit("diabetes ~ .", pima, prepare=[prep.scale(), SimpleImputer()])
    assert (fit.nobs, fit.predict().isna().sum()) == (768, 0)
    assert fit.pvalues.isna().all(axis=None)
    summary = words(quietly(fit.summary)(None))
    assert "insulin 374 0.4870" in summary
    assert "Each gap was filled once" in summary
    assert fit.update(data=pima.dropna()).pvalues.notna().all(axis=None)
    assert quietly(sd.lda("diabetes ~ .", pima, prepare=SimpleImputer()).anova)()["p"].isna().all()
    some = make_column_transformer((SimpleImputer(), ["insulin"]), remainder="passthrough")
    with pytest.raises(sd.StatdiscError, match=r"leaves gaps in '.*glucose'"):
        sd.lda("diabetes ~ .", pima, prepare=some)


def test_a_logit_after_such_an_imputer_keeps_its_leave_one_out():
    fit = sd.multilogit("diabetes ~ insulin", dataset("pima")[:120], prepare=SimpleImputer())
    assert "Leave-one-out is left out" not in words(quietly(fit.errors)())


def test_the_regions_are_blank_where_a_step_is_undefined():
    iris = sd.datasets.load("iris")
    iris["petal_width"] -= 0.09  # so that the grid's margin reaches below 0
    formula = "species ~ petal_length + petal_width"
    logged = "species ~ log(petal_length) + log(petal_width)"
    ours, terms = sd.lda(formula, iris, prepare=prep.log()), sd.lda(logged, iris)
    decisions = [_Slice.of(origin_of(fit)).decision for fit in (ours, terms)]
    assert (decisions[0] == -1).any()
    assert (decisions[0] == decisions[1]).all()


def test_adjusting_for_the_groups_themselves_gets_a_warning():
    batches = WINE.assign(batch=[f"b{k % 6}" for k in range(len(WINE))], person=range(len(WINE)))
    fit = partial(sd.lda, "cultivar ~ alcohol + ash", batches, prepare=prep.adjust("batch"))
    with pytest.warns(sd.StatdiscWarning, match="occurs in one group alone"):
        fit(groups="batch")
    fit(groups="person")


def test_savgol_refuses_wavelengths_that_were_sorted_as_text():
    spectra = pd.DataFrame(X.to_numpy(), columns=[f"nm{900 + 20 * k}" for k in range(13)])
    fit = partial(sd.knn, "y ~ .", prepare=prep.savgol(5))
    with pytest.raises(sd.StatdiscError, match="finds 'nm1120', 'nm1140', 'nm900'"):
        fit(spectra.sort_index(axis=1).assign(y=Y))
    assert fit(spectra.iloc[:, ::-1].assign(y=Y)).nobs == len(Y)


def test_only_a_transformer_that_ignores_the_classes_keeps_the_tests():
    assert wines(make_pipeline(StandardScaler(), PCA(3))).anova()["p"].notna().all()
    assert quietly(wines(SelectKBest(k=3)).anova)()["p"].isna().all()


def test_a_classifier_has_coefficients_in_its_own_columns():
    two = Y != "C"
    model = sd.Classifier(sd.lda, prepare=[prep.scale(), prep.pca(3)]).fit(X[two], Y[two])
    linear = X[two] @ model.coef_[0] + model.intercept_
    assert_allclose(linear, model.decision_function(X[two]), atol=1e-9)


def test_a_tree_tells_a_component_from_a_column_that_passed_through():
    data = mixed(0)[["g", "x1", "x2", "y"]]
    rules = words(sd.tree("y ~ .", data, min_split=4, prepare=prep.pca(2)).rules())
    assert "PC1" in rules and " g " in rules


def test_auto_learns_earlier_steps_again_on_tall_data():
    ROWS.clear()
    data = noise(0, 12_100, 3).abs().assign(y=np.arange(12_100) % 2)
    sd.lda("y ~ .", data, prepare=[prep.screen(2), FunctionTransformer(counted), prep.pca()])
    assert sum(rows == 12_000 for rows in ROWS) == 10


def test_a_pickle_leaves_out_data_that_a_covariate_only_summed_up():
    others = pd.DataFrame({"ash": np.arange(500.0), "name": "a patient's name"})  # noqa: F841
    fit = sd.lda("cultivar ~ .", WINE, prepare=prep.adjust("I(ash - mean(others.ash))"))
    assert b"patient" not in pickle.dumps(fit)


def test_typicality_is_withheld_once_chosen_columns_use_up_the_rows():
    fit = sd.lda("y ~ .", noise(0, 30, 100), prepare=prep.screen(25))
    with pytest.warns(sd.StatdiscWarning, match="typicality is withheld"):
        assert fit.typicality(noise(1, 3, 100)).isna().all(axis=None)
