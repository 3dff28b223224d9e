"""Many rows, columns or classes: a call holds and draws what its job needs, or names a limit."""

import io
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import statdisc as sd
from benchmarks.harness import peak_megabytes
from statdisc.base import limits
from statdisc.families.gaussian import typicality
from statdisc.families.logit.basis import Basis
from statdisc.families.pls import components
from statdisc.families.svm import machines
from statdisc.families.svm.calibration import fit_sigmoids
from statdisc.frames.frame import Frame
from statdisc.pipeline import pipeline as predictor

pytestmark = pytest.mark.filterwarnings("ignore::statdisc.StatdiscWarning")


def classes(g, each=8, p=2):
    rng, y = np.random.default_rng(0), np.arange(g * each) % g
    X = rng.normal(size=(g, p))[y] + rng.normal(size=(len(y), p))
    return pd.concat([pd.DataFrame(X).add_prefix("x"), pd.Series(y, name="y")], axis=1)


@cache
def fitted(method, g, formula="y ~ ."):
    return method(formula, classes(g))


def calls_of(monkeypatch, owner, name):
    """The arguments of each later call of a function."""
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or function(*a, **k))
    return calls


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


@pytest.mark.parametrize(
    ("method", "formula", "kind", "options"),
    [
        *((sd.lda, "y ~ .", kind, {}) for kind in ("regions", "decisions", "means", "confusion")),
        *((sd.lda, "y ~ .", kind, {"how": "apparent"}) for kind in ("roc", "calibration")),
        (sd.lda, "y ~ .", "scores", {"regions": True}),
        *((sd.lda, "y ~ x0", kind, {}) for kind in ("scores", "regions", "decisions")),
        (sd.naive_bayes, "y ~ .", "densities", {}),
        (sd.multilogit, "y ~ x0", "coefficients", {}),
    ],
)
def test_a_plot_of_many_classes_has_few_artists_and_says_so(method, formula, kind, options):
    ax = fitted(method, 70, formula).plot(kind, **options)
    ax.figure.savefig(io.BytesIO(), dpi=30)
    legend = [text.get_text() for text in ax.get_legend().get_texts()] if ax.get_legend() else []
    assert len(ax.get_children()) < 80 and len(legend) <= 11
    assert len(ax.get_xticks()) <= 20 and len(ax.get_yticks()) <= 20
    said = " ".join([*legend, *(text.get_text() for text in ax.texts)])
    assert kind == "confusion" or "60 others" in said or "Only the first 10 of" in said


def test_every_row_is_drawn_and_any_class_can_have_its_curve():
    fit = fitted(sd.lda, 70)
    assert sum(len(dots.get_offsets()) for dots in fit.plot().collections) == 560
    assert fit.plot("roc", positive=69).get_legend().get_texts()[0].get_text().endswith(" 69")
    assert len(fitted(sd.lda, 36).plot().get_legend().get_texts()) == 36


def test_a_crowded_tuning_plot_keeps_the_chosen_line():
    grid = {"min_split": range(2, 42), "min_leaf": range(38, 0, -1)}
    tuned = sd.tune(sd.tree("y ~ .", classes(2, 20)), how=sd.CV(2), **grid)
    names = [text.get_text() for text in tuned.plot().get_legend().get_texts()]
    assert len(names) == 10 and str(tuned.best["min_leaf"]) in names


def test_the_plots_of_a_wide_fit_hold_no_grid_of_all_columns():
    fit = sd.rda("y ~ .", classes(3, 10, 3_000), pooling=0.5)
    assert peak_megabytes(fit.plot) < 30
    with pytest.raises(sd.StatdiscError, match="3,000 variables; the limit is 1,000"):
        fit.plot("regions")


def test_a_grid_is_expanded_and_scored_in_parts(monkeypatch):
    fit = sd.lda("y ~ .", classes(2, 600).assign(f=pd.Categorical(np.arange(1200) // 4)))
    assert peak_megabytes(lambda: fit.plot("regions")) < 100  # the whole grid has 139
    assert peak_megabytes(lambda: fitted(sd.lda, 100).plot("scores", regions=True)) < 100  # 128
    monkeypatch.setattr(limits, "CELLS", 1_000_000)
    with pytest.raises(sd.StatdiscError, match="grid of the regions"):
        fit.plot("regions")


def test_the_tests_of_proportional_odds_factor_no_large_matrix_twice(monkeypatch):
    solved, inverted = (calls_of(monkeypatch, np.linalg, name) for name in ("solve", "pinv"))
    tests = sd.ordinal("y ~ .", classes(60, p=6)).proportional_odds()
    assert tests["df"].tolist() == [58 * 6, *[58] * 6]
    assert len(solved) == 2 and not inverted  # once for each kind of information


def test_nor_do_they_hold_the_rows_by_classes(monkeypatch):
    data = classes(100, 200)
    sd.ordinal("y ~ .", classes(3)).proportional_odds()
    assert peak_megabytes(sd.ordinal("y ~ .", data).proportional_odds) < 16
    monkeypatch.setattr(limits, "TABLE_CELLS", 1_000_000)
    with pytest.raises(sd.StatdiscError, match="1,000,000 rows times thresholds"):
        sd.ordinal("y ~ .", data).proportional_odds()


@cache
def crowd():
    return classes(1_000, 600)


BY_CLASS = ["predict_proba", "predict_set", "cases", "typicality", "mahalanobis"]


@pytest.mark.parametrize("member", BY_CLASS)
def test_too_many_rows_by_classes_are_refused_before_they_are_held(member):
    def refused(call, *new):
        with pytest.raises(sd.StatdiscError, match=r"600,000,000 cells; the limit is 500,000,000"):
            call(*new)

    new, fit = crowd(), fitted(sd.lda, 1_000)
    assert peak_megabytes(lambda: refused(getattr(fit, member), new)) < 100
    if member != "predict_set":
        refused(getattr(sd.lda("y ~ .", new), member))


def test_so_are_those_of_other_calls(monkeypatch):
    data, X = classes(4, p=3), classes(4, p=3).drop(columns="y")
    model, svm = sd.Classifier(sd.lda).fit(X, data["y"]), sd.svm("y ~ .", data)
    monkeypatch.setattr(predictor, "_CELLS", 40)
    monkeypatch.setattr(limits, "CELLS", 95)
    for call in (model.predict_proba, model.decision_function, model.fit_.transform):
        with pytest.raises(sd.StatdiscError, match="Pass fewer rows"):
            call(X)
    with pytest.raises(sd.StatdiscError, match="pairs of classes"):
        svm.decision_values(X[:20])
    assert len(model.predict(X)) == 32


@pytest.mark.parametrize(
    ("fit", "limit"),
    [
        *((method, "100,000,000") for method in (sd.lasso, sd.plsda, sd.svm)),
        (lambda *given: sd.lda(*given, robust=True), "100,000,000"),
        (lambda *given: sd.ordinal(*given, penalty="firth"), "100,000,000"),
        (lambda *given: sd.calibrate(sd.lda(*given)), "20,000,000"),
    ],
)
def test_a_fit_that_would_hold_too_many_rows_by_classes_is_refused(fit, limit):
    def refused():
        with pytest.raises(sd.StatdiscError, match=f"limit is {limit}"):
            fit("y ~ .", data)

    data = crowd()[:101_000]
    assert peak_megabytes(refused) < 100


def test_work_in_parts_holds_less_and_finds_the_same(monkeypatch):
    data = classes(100, 60, 12)
    new = data.assign(x0=data["x0"].mask(data.index == 5), y=data["y"].mask(data.index == 5000))
    fit = sd.lda("y ~ .", data)
    fit.predict_set(data[:1])
    calls = [
        lambda: fit.cases(new),
        lambda: fit.predict_set(new),
        lambda: sd.lda("y ~ .", data, shrinkage=0.1).typicality(data[:3]),
        lambda: sd.plsda("y ~ .", data).path,
    ]

    def run(cells):
        for module in (predictor, typicality, components):
            monkeypatch.setattr(module, "_CELLS", cells)
        tables = []
        return tables, [peak_megabytes(lambda call=call: tables.append(call())) for call in calls]

    for expected, most, found, held in zip(*run(10**9), *run(30_000), strict=True):
        assert_frame_equal(found, expected)
        assert held < 0.6 * most


def test_a_path_of_components_is_the_same_in_parts(monkeypatch):
    fit, grid = sd.plsda("y ~ .", classes(3, 20, 5)), {"components": [1, 3, 9]}
    expected = [fit.update(components=k).error().brier for k in (1, 3, 5)]
    monkeypatch.setattr(components, "_CELLS", 30)
    assert_allclose(sd.tune(fit, by="brier", **grid).tuning["brier"], expected)


def test_no_marginal_effect_goes_through_all_columns(monkeypatch):
    fit = sd.multilogit("y ~ .", classes(2, 10, 100), penalty=1)
    fit.summary(None)
    whitened = calls_of(monkeypatch, Basis, "whitened")
    copied = calls_of(monkeypatch, Frame, "with_columns")
    assert len(fit.margins()) == 200
    assert len(whitened) == 1 and max(len(frame.names) for frame, _ in copied) == 1


def test_the_covariance_of_a_wide_ridge_is_refused():
    with pytest.raises(sd.StatdiscError, match="limit is 100,000,000"):
        sd.multilogit("y ~ .", classes(4, 5, 3_400), penalty=1).cov_params()


def test_sigmoids_fitted_together_are_those_of_each_pair_alone(monkeypatch):
    calls = calls_of(monkeypatch, machines, "fit_sigmoids")
    sd.svm("y ~ .", classes(6)[3:], weights=np.arange(45) % 3 + 1)
    assert len(calls) == 5
    *columns, sizes = calls[0]
    pairs = zip(*(np.split(column, sizes.cumsum()[:-1]) for column in columns), strict=True)
    alone = [fit_sigmoids(*pair, np.array([len(pair[0])])) for pair in pairs]
    assert_allclose(fit_sigmoids(*calls[0]), np.hstack(alone), atol=1e-12)


@pytest.mark.parametrize("method", [sd.tree, sd.c45])
def test_a_tree_of_too_many_nodes_by_classes_is_refused(monkeypatch, method):
    monkeypatch.setattr(limits, "TABLE_CELLS", 300)
    with pytest.raises(sd.StatdiscError, match=r"nodes by classes.*the limit is 300"):
        method("y ~ .", classes(40))
