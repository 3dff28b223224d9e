"""A keyword that is misspelt, or is another tool's, gets an error that points to ours."""

import pytest

import statdisc as sd
from statdisc.base.errors import nearest
from tests.support import survey

d = survey()


@pytest.mark.parametrize(
    ("call", "pointer"),
    [
        (lambda: sd.lda("y ~ .", d, prior=[0.2, 0.3, 0.5]), "that is priors="),
        (lambda: sd.qda("y ~ .", d, CV=True), r"error\('loo'\)"),
        (lambda: sd.lda("y ~ .", d, **{"na.action": None}), "that is missing="),
        (lambda: sd.lda("y ~ .", d).predict(newdata=d), "that is new="),
        (lambda: sd.lda("y ~ .", d).transform(X=d), "that is new="),
        (lambda: sd.lda("y ~ .", d).predict(d, type="prob"), "predict_proba"),
        (lambda: sd.lda("y ~ .", d).error(cv=5), "that is how="),
        (lambda: sd.tree("y ~ .", d, minsplit=5), "that is min_split="),
        (lambda: sd.tree("y ~ .", d, min_samples_leaf=5), "that is min_leaf="),
        (lambda: sd.tree("y ~ .", d, cost=5), "that is costs="),
        (lambda: sd.svm("y ~ .", d, cost=5), "that is C="),
        (lambda: sd.knn("y ~ .", d, n_neighbors=5), "that is k="),
        (lambda: sd.multilogit("y ~ .", d, C=5), "penalty=, which is its inverse"),
        (lambda: sd.CV(n_splits=5), "that is folds="),
        (lambda: sd.Bootstrap(random_state=5), "that is seed="),
        (lambda: sd.lda("y ~ .", d, shrinkge=0.5), "Did you mean 'shrinkage'"),
        (lambda: sd.lda("y ~ .", d, minsplit=5), r"'minsplit'\.$"),
    ],
)
def test_another_tools_keyword_is_a_type_error_that_points_to_ours(call, pointer):
    with pytest.raises(TypeError, match=pointer):
        call()


@pytest.mark.parametrize(
    ("call", "pointer"),
    [
        (lambda: sd.stepwise("y ~ .", d, slentry=0.1), "that is enter="),
        (lambda: sd.select("y ~ .", d, prior="equal"), "that is priors="),
        (lambda: sd.tune(sd.knn("y ~ .", d), n_neighbors=[1, 3]), "that is k="),
        (lambda: sd.svm("y ~ .", d).update(cost=2), "that is C="),
        (lambda: sd.select("y ~ .", d, sd.knn, metric="minkowski").update(p=3), "'p' is ambiguous"),
    ],
)
def test_so_does_the_error_of_a_call_that_takes_a_methods_keywords(call, pointer):
    with pytest.raises(sd.StatdiscError, match=pointer):
        call()


@pytest.mark.parametrize(
    ("typed", "known", "meant"),
    [
        ("sepal.length", ["Sepal_Length", "sepal_width"], "Sepal_Length"),
        ("speices", ["species", "sex"], "species"),
        ("bill_length", ["bill_length_mm", "bill_depth_mm"], "bill_length_mm"),
        ("bill", ["bill_length_mm", "bill_depth_mm"], None),
        ("x3", ["x1", "y"], None),
        ("income2019", ["income2018"], None),
        ("male", ["female"], None),
        ("lag", ["log"], None),
        ("cbind", ["sin"], None),
    ],
)
def test_a_hint_is_given_only_for_a_likely_slip(typed, known, meant):
    assert nearest(typed, known) == (f" Did you mean {meant!r}?" if meant else "")
