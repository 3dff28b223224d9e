"""PLS-DA against R's pls and MASS."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.families.pls.plsda import PLSDA
from statdisc.learn.inner_folds import InnerFolds
from tests.support import blobs, mixed, reference

R = reference("wide")["pls"]
CASES = {"wine": ("cultivar", 5, True), "sonar": ("object", 6, False), "khan": ("tumour", 4, True)}


@pytest.mark.parametrize("name", CASES)
def test_it_equals_kernelpls_and_lda_on_its_scores(name):
    (response, size, scale), expected = CASES[name], R[name]
    fit = sd.plsda(f"{response} ~ .", sd.datasets.load(name), components=size, scale=scale)
    signs = np.sign((fit.transform().to_numpy() * expected["scores"]).sum(axis=0))
    assert_allclose(fit.transform() * signs, expected["scores"], atol=1e-8, rtol=0)
    assert_allclose(fit.loadings[:60] * signs, expected["loadings"], atol=1e-8, rtol=0)
    assert_allclose(fit.vip[:60], expected["vip"], atol=1e-8, rtol=0)
    assert_allclose(fit.predict_proba(), expected["proba"], atol=1e-7, rtol=0)
    for share in ("x_explained", "y_explained"):
        assert_allclose(fit.path[share], expected[share], atol=1e-10)


def test_all_components_give_lda_and_more_are_refused():
    iris = sd.datasets.load("iris")
    fit, linear = sd.plsda("species ~ .", iris, components=4), sd.lda("species ~ .", iris)
    assert_allclose(fit.predict_proba(), linear.predict_proba(), atol=1e-7)
    assert_allclose(np.diff(fit.functions), np.diff(linear.functions), rtol=1e-5)
    with pytest.raises(sd.StatdiscError, match="components is 5, but these data have 4"):
        fit.update(components=5)


def test_every_number_of_components_comes_from_one_fit():
    fit = sd.plsda("y ~ .", mixed(0), priors=[0.5, 0.3, 0.2])
    tuned = sd.tune(fit, by="log_loss", components=[1, 2, 3, 4], scale=[True, False])
    for row in tuned.tuning.itertuples():
        alone = fit.update(components=row.components, scale=row.scale)
        assert row.log_loss == pytest.approx(alone.error().log_loss, abs=1e-9)


def test_auto_goes_by_the_brier_score_of_literal_refits():
    fit = sd.plsda("object ~ .", sd.datasets.load("sonar"))
    sample = fit._origin.sample
    X = (sample.X - sample.X.mean(axis=0)) / sample.X.std(axis=0, ddof=1)
    folds, total = InnerFolds.balanced(X, sample, 10), 0
    for fold in range(10):
        train, new, truth, _ = folds.fold(fold)
        proba = PLSDA(3).fit(train).proba(new)
        total += ((proba - np.eye(2)[truth]) ** 2).sum()
    brier = fit.path["brier"]
    assert brier[3] == pytest.approx(total / 208)
    assert fit.components == brier.index[brier <= brier.min() + 0.001][0]
    assert_allclose(fit.transform(), fit.update(components=fit.components).transform(), atol=1e-12)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_unscaled_columns_may_have_any_common_unit(unit):
    frame = blobs()
    plain = sd.plsda("y ~ .", frame, scale=False)
    moved = sd.plsda("y ~ .", frame.assign(x1=frame.x1 * unit, x2=frame.x2 * unit), scale=False)
    assert_allclose(moved.predict_proba(), plain.predict_proba(), atol=1e-9)
    assert_allclose(moved.transform() / unit, plain.transform(), atol=1e-9)


def test_columns_that_say_nothing_give_the_priors():
    fit = sd.plsda("y ~ x", {"y": list("aabb"), "x": [0, 1, 0, 1]})
    assert fit.components == 0
    assert_allclose(fit.predict_proba(), 0.5)
    assert "Components" in fit.summary(None).tables
