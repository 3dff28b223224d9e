"""Our methods inside scikit-learn, and its classifiers inside ours."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

import statdisc as sd
from tests.methods import FUNCTIONS
from tests.support import blobs, dataset, mixed


@pytest.mark.filterwarnings("ignore::statdisc.StatdiscWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("method", FUNCTIONS.values())
def test_every_method_passes_check_estimator(method):
    results = check_estimator(sd.Classifier(method), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    if method is sd.qda and sklearn.__version__.startswith(("1.6", "1.7")):
        # Two of their checks give a class no more rows than columns, which qda must refuse.
        failed = {name: error for name, error in failed.items() if "singular" not in str(error)}
    assert failed == {}
    assert sum(r["status"] == "passed" for r in results) > 40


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
