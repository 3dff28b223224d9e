"""Our methods inside scikit-learn, and its classifiers inside ours."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import check_estimator

import statdisc as sd
from tests.support import blobs, dataset, mixed, noise, quietly, shifted, sklearn_logit, words
from tests.support.methods import FUNCTIONS


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::statdisc.StatdiscWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("method", FUNCTIONS.values())
def test_every_method_passes_check_estimator(method):
    results = check_estimator(sd.Classifier(method), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    if method is sd.qda and sklearn.__version__.startswith(("1.6", "1.7")):
        # Two of their checks give a class no more rows than columns, which qda must refuse.
        failed = {name: error for name, error in failed.items() if "singular" not in str(error)}
    if method is sd.ordinal:  # one check has the classes "one", "three" and "two"
        failed = {name: error for name, error in failed.items() if "no order" not in str(error)}
    assert failed == {}
    assert sum(r["status"] == "passed" for r in results) > 40


@pytest.mark.filterwarnings("ignore::statdisc.StatdiscWarning")
@pytest.mark.parametrize(
    "check",
    [
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_dataframe_column_names_consistency",
        "check_set_output_transform",
    ],
)
def test_it_passes_the_checks_on_names_that_check_estimator_leaves_out(check):
    getattr(estimator_checks, check)("Classifier", sd.Classifier(sd.lda))


@pytest.mark.parametrize("keywords", [{}, {"C": 5.0}])
def test_a_grid_search_reaches_the_parameters_of_a_wrapped_classifier(keywords):
    X, y, Cs = blobs()[["x1", "x2"]], blobs()["y"], [1e-4, 1.0]
    wrapped = sd.Classifier(LogisticRegression(), **keywords)
    ours = GridSearchCV(wrapped, {"method__C": Cs}, scoring="neg_log_loss").fit(X, y)
    theirs = GridSearchCV(LogisticRegression(), {"C": Cs}, scoring="neg_log_loss").fit(X, y)
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in (ours, theirs)))
    assert (
        wrapped.set_params(method=GaussianNB(), method__var_smoothing=2).method.var_smoothing == 2
    )
    with pytest.raises(ValueError, match="Invalid parameter 'c'"):
        wrapped.set_params(method__c=1)


def test_a_classifier_on_a_frame_is_the_fit_to_its_formula():
    frame, options = mixed(0), {"priors": "equal", "costs": {("a", "b"): 3}}
    model = sd.Classifier(sd.lda, "x1 * g + I(x2^2)", **options).fit(
        frame.drop(columns="y"), frame["y"]
    )
    fit = sd.lda("y ~ x1 * g + I(x2^2)", frame, **options)
    assert_allclose(model.predict_proba(frame.drop(columns="y")), fit.predict_proba())
    assert model.predict(frame.drop(columns="y")).tolist() == fit.predict().tolist()


def test_a_grid_search_over_a_pipeline_agrees_with_tune():
    frame, ks = blobs(), [1, 5, 25]
    pipeline = make_pipeline(StandardScaler(), sd.Classifier(sd.knn, scale=False))
    search = GridSearchCV(pipeline, {"classifier__k": ks}, cv=sd.CV()).fit(
        frame[["x1", "x2"]], frame["y"]
    )
    tuned = sd.tune(sd.knn("y ~ .", frame), k=ks)
    assert_allclose(1 - search.cv_results_["mean_test_score"], tuned.tuning["error"])


def test_a_foreign_classifier_gets_its_own_held_out_probabilities():
    wine, model = dataset("wine"), make_pipeline(StandardScaler(), LogisticRegression())
    X, y = wine.drop(columns="cultivar").to_numpy(), wine["cultivar"].to_numpy(str)
    expected = cross_val_predict(model, X, y, cv=sd.CV(), method="predict_proba")
    assert_allclose(sd.fit("cultivar ~ .", wine, method=model).error().proba, expected, atol=1e-9)
    assert not hasattr(model[-1], "coef_")


def test_a_random_classifier_gives_the_same_result_twice():
    first, second = (sd.fit("y ~ .", blobs(), method=RandomForestClassifier(5)) for _ in range(2))
    assert np.array_equal(first.predict_proba(), second.predict_proba())


@pytest.mark.parametrize("method", [LinearSVC(), LinearRegression(), "lda", len])
def test_what_is_no_classifier_with_probabilities_is_refused(method):
    with pytest.raises(sd.StatdiscError, match="classifier"):
        sd.fit("y ~ .", blobs(), method=method)


def wine():
    frame = dataset("wine")
    return frame.drop(columns="cultivar"), frame["cultivar"]


@pytest.mark.parametrize("classes", ["AB", "ABC"])
def test_coefficients_and_scores_equal_scikit_learns(classes):
    X, y = (part[wine()[1].isin(list(classes))] for part in wine())
    X = (X - X.mean()) / X.std(ddof=0)
    ours = sd.Classifier(sd.lasso, penalty=0.1, l1_ratio=0).fit(X, y)
    # For two classes theirs has one vector, which is the difference of two of ours.
    C = (4 - len(classes)) / 0.1 / len(y)
    theirs = sklearn_logit(1 / C, tol=1e-12, max_iter=1000).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)


@pytest.mark.parametrize(
    "method", [sd.lda, sd.fisher, sd.multilogit, sd.lasso, sd.plsda, sd.stepwise]
)
def test_a_linear_rule_has_a_coefficient_for_every_column(method):
    frame = blobs().assign(one=1, z=np.arange(120) % 5)
    X = frame[["one", "x1", "z", "x2"]]
    model = quietly(sd.Classifier(method).fit)(X, frame["y"])
    scores = model.decision_function(X)
    assert_allclose(X @ model.coef_.T + model.intercept_, scores, atol=1e-9)
    assert_allclose(softmax(scores, axis=1), model.predict_proba(X), atol=1e-12)
    assert not model.coef_[:, 0].any()


@pytest.mark.parametrize("method", [sd.lda, sd.lasso, sd.plsda, sd.svm, sd.tree, sd.ordinal])
def test_rfe_finds_the_useful_columns(method):
    frame = noise(0, 200, 6).eval("x1 = x1 + 2 * y").eval("x4 = x4 - 2 * y")
    search = RFE(sd.Classifier(method), n_features_to_select=2)
    search.fit(frame.drop(columns="y").to_numpy(), frame["y"])
    assert np.flatnonzero(search.support_).tolist() == [1, 4]


def test_it_serves_as_a_reduction_step():
    X, y = wine()
    pipeline = make_pipeline(sd.Classifier(sd.plsda, components=2), LogisticRegression())
    found = pipeline.set_output(transform="pandas").fit(X, y)[0].transform(X)
    assert_frame_equal(found, sd.plsda("cultivar ~ .", dataset("wine"), components=2).transform())
    assert sd.Classifier(sd.fisher, q=1).fit_transform(X, y).shape == (178, 1)


def test_it_lacks_what_its_method_lacks():
    model = sd.Classifier(sd.knn)
    for each in (model, clone(model).fit(*wine()), sd.Classifier(sd.kda).fit(*wine())):
        members = [
            "transform",
            "fit_transform",
            "decision_function",
            "coef_",
            "feature_importances_",
        ]
        assert not [name for name in members if hasattr(each, name)]


def test_it_takes_searches():
    def tuned(formula, data, **given):
        return sd.tune(sd.knn(formula, data, **given), k=[1, 15])

    X, y = wine()
    search = GridSearchCV(sd.Classifier(sd.stepwise), {"size": [1, 4]}, cv=3).fit(X, y)
    expected = sd.stepwise("cultivar ~ .", dataset("wine"), size=4)
    assert search.best_estimator_.fit_.selected == expected.selected
    assert_allclose(search.transform(X), expected.transform())
    model = sd.Classifier(tuned, priors="equal").fit(X, y)
    assert model.fit_.best == tuned("cultivar ~ .", dataset("wine"), priors="equal").best
    with pytest.raises(sd.StatdiscError, match="starts from a fit"):
        sd.Classifier(sd.calibrate).fit(X, y)


def test_a_transformed_term_keeps_its_importance():
    frame = blobs()
    X, y = frame.drop(columns="y"), frame["y"]
    plain, bent = (sd.Classifier(sd.tree, terms).fit(X, y) for terms in ("x1 + x2", "exp(x1) + x2"))
    assert plain.feature_importances_.min() > 0.2
    assert_allclose(bent.feature_importances_, plain.feature_importances_)


def test_a_classifier_claims_no_held_out_error_unless_asked():
    data = noise(0, 60, 300)
    pipeline = make_pipeline(SelectKBest(k=10), sd.Classifier(sd.lda))
    fit = pipeline.fit(data.drop(columns="y"), data["y"])[-1].fit_
    assert "Held-out" not in words(fit.summary())
    assert fit.summary().tables["Error rates"].index.tolist() == ["Apparent"]
    for asked in (fit.summary("cv"), fit.error()):
        assert "10-fold CV" in words(asked) and "whole pipeline" in words(asked)


@pytest.mark.parametrize(
    "method", [sd.lda, sd.rda, sd.multilogit, sd.tree, sd.stepwise, GaussianNB()]
)
def test_the_pickle_of_a_classifier_holds_no_rows(method):
    data = shifted(2000, 3).rename(index="patient {}".format)
    X, y = data.drop(columns="y"), data["y"]
    classifier = sd.Classifier(method).fit(X, y)
    stored = pickle.dumps(classifier)
    assert b"patient" not in stored
    assert sum(value.tobytes() in stored for value in X["x0"].to_numpy()) < 5
    opened = pickle.loads(stored)
    for name in ("predict_proba", "decision_function", "transform"):
        if hasattr(classifier, name):
            assert_allclose(getattr(opened, name)(X), getattr(classifier, name)(X))
    for name in ("coef_", "feature_importances_"):
        assert_allclose(getattr(opened, name, 0), getattr(classifier, name, 0))
    assert opened.fit_.summary().tables.keys() == classifier.fit_.summary().tables.keys()
    for whole in (classifier, copy.deepcopy(classifier)):
        assert len(whole.fit_.predict()) == 2000


PARTLY = make_column_transformer((SimpleImputer(), ["mass"]), remainder="passthrough")
IMPUTING = make_pipeline(StandardScaler(), SimpleImputer(), GaussianNB())
BY_NAME = make_column_transformer((SimpleImputer(), make_column_selector(dtype_include="number")))


@pytest.mark.parametrize(
    ("method", "rows"),
    [
        (IMPUTING, 768),
        (make_pipeline(BY_NAME, GaussianNB()), 768),
        (GridSearchCV(IMPUTING, {"simpleimputer__strategy": ["mean"]}, cv=2), 768),
        (RandomForestClassifier(3), 768),
        (make_pipeline(StandardScaler(), RandomForestClassifier(3)), 768),
        (make_pipeline(StandardScaler(), GaussianNB()), 392),
        (GaussianNB(), 392),
        (make_pipeline(PARTLY, GaussianNB()), 392),
        (BaggingClassifier(IMPUTING, 2), 768),
    ],
)
def test_a_classifier_that_can_take_incomplete_rows_gets_them(method, rows):
    pima = dataset("pima")
    fit = sd.fit("diabetes ~ .", pima, method=method)
    assert (
        fit.nobs == fit.predict(pima).count() == fit.error(sd.CV(2)).proba.count().iloc[0] == rows
    )
    assert fit.update(missing="drop").nobs == 392


def test_an_imputing_pipeline_gives_scikit_learns_probabilities_with_missing_levels_too():
    pima = dataset("pima")
    X, y = pima.drop(columns="diabetes"), pima["diabetes"]
    expected = clone(IMPUTING).fit(X, y).predict_proba(X)
    assert_allclose(sd.fit("diabetes ~ .", pima, method=IMPUTING).predict_proba(), expected)
    penguins = sd.datasets.load("penguins")
    picked = make_column_transformer((SimpleImputer(), ["body_mass_g"]), (OneHotEncoder(), ["sex"]))
    for method in (IMPUTING, make_pipeline(picked, GaussianNB())):
        assert (
            sd.fit("species ~ body_mass_g + sex", penguins, method=method).predict().count() == 344
        )


def test_a_classifiers_fit_still_claims_no_held_out_error_after_a_refit():
    data = shifted(60, 2)
    fit = sd.Classifier(sd.lda).fit(data.drop(columns="y"), data["y"]).fit_
    for again in (fit.update(priors="equal"), sd.cutoff(fit, 1)):
        assert again.summary().tables["Error rates"].index.tolist() == ["Apparent"]


def test_an_ordinal_classifier_takes_the_order_of_a_categorical():
    data = noise(0, 200, 2)
    y = pd.cut(2 * data["x0"] + data["x1"], [-99, -1, 1, 99], labels=["low", "medium", "high"])
    classifier = sd.Classifier(sd.ordinal).fit(X := data[["x0"]], y)
    expected = sd.ordinal("y ~ x0", data.assign(y=y))
    assert classifier.coef_.item() > 0
    assert_allclose(classifier.predict_proba(X), expected.predict_proba()[classifier.classes_])
    assert classifier.predict(X).tolist() == expected.predict().tolist()


@pytest.mark.parametrize(
    ("step", "by_hand"),
    [
        (make_column_transformer(("passthrough", ["x2"])), "x2"),
        (make_column_transformer(("passthrough", ["x2", "g[T.v]"])), "x2 + I(g == 'v')"),
        (make_column_transformer((OneHotEncoder(drop="first"), ["g"])), "g"),
        (
            make_column_transformer((StandardScaler(), make_column_selector("x1"))),
            "standardize(x1)",
        ),
        (FunctionTransformer(lambda X: X[["x2"]]), "x2"),
        (FunctionTransformer(lambda X: X[:, 1:2]), "x2"),
    ],
)
def test_a_pipeline_may_pick_its_columns_by_name(step, by_hand):
    logit = LogisticRegression(tol=1e-10)
    found = sd.fit("y ~ .", mixed(0), method=make_pipeline(step, logit))
    expected = sd.fit(f"y ~ {by_hand}", mixed(0), method=logit)
    assert_allclose(found.predict_proba(mixed(1)), expected.predict_proba(mixed(1)), atol=1e-6)
    assert found.error().failed == 0
