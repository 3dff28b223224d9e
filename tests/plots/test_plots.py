"""Every plot draws on the Axes that it is given, in one style, and shows the fit's own numbers."""

from itertools import combinations

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from matplotlib.text import Text
from numpy.testing import assert_allclose

import statdisc as sd
from tests.support import blobs, dataset, hostile, quietly
from tests.support.methods import FUNCTIONS, METHODS, SELECTIONS
from tests.support.sources import arrow

COMMON = ["regions", "confusion", "roc", "calibration", "errors"]
PLOTS = [(name, None) for name in FUNCTIONS | SELECTIONS] + [("lda", kind) for kind in COMMON]
PLOTS += [("tree", "cp"), ("tree", "regions"), ("c45", "importance")]
PLOTS += [("robust qda", None), ("lasso", "penalty"), ("plsda", "vip"), ("plsda", "components")]
PLOTS += [("half-pooled rda", None), ("stepwise", "stability"), ("lda", "permutation_importance")]


def check_drawing(draw):
    before = dict(mpl.rcParams)
    figure, (other, ax) = plt.subplots(1, 2)
    assert draw(ax) is ax
    figure.canvas.draw()  # which fails on a label that is read as faulty maths
    assert ax.has_data()
    assert not other.has_data()
    assert len(plt.get_fignums()) == 1
    assert not [
        t
        for t in figure.findobj(Text)
        if mpl.cbook.is_math_text(t.get_text())
        and "5" in t.get_text()
        and "mathdefault" not in t.get_text()
    ]
    assert {key for key, value in mpl.rcParams.items() if value != before[key]} <= {"backend"}


@pytest.mark.parametrize(("name", "kind"), PLOTS)
def test_a_fits_plots_take_axes_and_any_labels(name, kind):
    frame = hostile().assign(y=lambda d: pd.Categorical(d["y"], ordered=name == "ordinal"))
    fit = quietly(METHODS[name])("y ~ .", frame)
    check_drawing(lambda ax: quietly(fit.plot)(kind, ax))


def test_other_results_plot_alike():
    fit = sd.knn("y ~ .", hostile())
    results = [sd.tune(fit, k=[1, 5], metric=["euclidean", "manhattan"]), fit.feature_measures()]
    results.append(sd.compare({"$5 or $_": fit, "<b>": fit.update(k=1)}))
    for result in results:
        check_drawing(lambda ax, result=result: result.plot(ax=ax))
        plt.close("all")


def test_scores_are_drawn_where_transform_puts_them():
    iris = dataset("iris")
    fit = sd.lda("species ~ .", iris)
    points = np.vstack([part.get_offsets() for part in fit.plot().collections[:3]])
    assert_allclose(points, fit.transform())


def test_a_class_has_one_colour_in_every_plot():
    fit = sd.lda("y ~ .", blobs())

    def colours(kind):
        return [to_hex(handle.get_color()) for handle in fit.plot(kind).get_legend().legend_handles]

    assert len(set(colours("scores"))) == 3
    assert colours("scores") == colours("regions") == colours("roc") == colours("calibration")


def test_roc_curves_are_held_out_unless_asked():
    fit = sd.knn("y ~ .", blobs().query("y != 'c'"), k=1)
    for options, auc in [({}, fit.error().auc), ({"how": "apparent"}, 1)]:
        x, y = max((line.get_xydata() for line in fit.plot("roc", **options).lines), key=len).T
        assert np.diff(x) @ (y[1:] + y[:-1]) / 2 == pytest.approx(auc)
    assert fit.error().auc < 0.9


def test_thirty_leaves_have_no_overlapping_boxes():
    fit = sd.tree("word ~ . - speaker", dataset("vowel"), cp=0.0065)
    assert fit.nodes["is_leaf"].sum() >= 30
    ax = fit.plot()
    ax.figure.canvas.draw()
    for artists in (ax.patches, ax.texts):
        boxes = [artist.get_window_extent() for artist in artists]
        assert len(boxes) == len(fit.nodes)
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "region"}, "Did you mean 'regions'"),
        ({"kind": "regions", "x": "x3"}, "'x3'"),
        ({"kind": "scores", "x": 3}, "from 1 to 2"),
        ({"kind": "roc", "who": "cv"}, "no keyword 'who'"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        sd.lda("y ~ .", blobs()).plot(**options)


def test_a_number_that_is_only_cut_gets_a_numeric_axis():
    ax = sd.lda("y ~ cut(x1, c(-9, 0, 9)) + x2", blobs()).plot("regions")
    assert ax.get_xlabel() == "x1"
    assert ax.get_xlim()[0] < blobs()["x1"].min() < 0


def drawn_points(ax, classes):
    return np.vstack([part.get_offsets() for part in ax.findobj(PathCollection)[:classes]])


@pytest.mark.parametrize("method", [sd.qda, sd.knn, sd.rda, sd.svm])
def test_the_default_plot_of_many_columns_rings_just_the_wrong_decisions(method):
    iris = dataset("iris")
    fit = method("species ~ .", iris)
    ax, decided = fit.plot(), fit.predict()
    assert not ax.images
    points, rings = drawn_points(ax, 3), ax.collections[3]
    wrong = (decided != iris["species"]).to_numpy()
    assert_allclose(rings.get_offsets(), points[wrong])
    colours = dict(zip(fit.classes, ax.get_legend().legend_handles, strict=True))
    assert [*map(to_hex, rings.get_edgecolors())] == [
        to_hex(colours[label].get_color()) for label in decided[wrong]
    ]
    canonical = sd.lda("species ~ .", iris).transform()
    assert_allclose(np.abs(np.corrcoef(points.T, canonical.T)[:2, 2:]), np.eye(2), atol=1e-8)


def test_regions_are_the_default_only_where_they_hold_their_rows():
    assert sd.qda("y ~ .", blobs()).plot().get_title() == "Decision regions"
    spiked = blobs().assign(x1=lambda d: d["x1"].where(d["y"] != "a", 0.5))
    assert not sd.knn("y ~ I(x1 == 0.5) + x2", spiked).plot().images


def test_a_slice_draws_the_rows_that_it_misplaces_hollow():
    iris = dataset("iris")
    fit = sd.qda("species ~ .", iris)
    sliced = iris.assign(**iris[["petal_length", "petal_width"]].median())
    ax = fit.plot(x="sepal_length", y="sepal_width")
    agree = (fit.predict(sliced) == fit.predict()).sum()
    assert len(drawn_points(ax, 3)) == pytest.approx(agree, abs=2)


def test_the_default_plot_never_raises(tmp_path):
    penguins, frame = dataset("penguins").dropna(), blobs()
    by_class = frame.groupby("y", observed=True)
    fits = [
        sd.naive_bayes("species ~ island + sex", penguins),
        sd.naive_bayes("species ~ .", dataset("penguins")),
        sd.knn("y ~ X", {"y": frame["y"], "X": frame[["x1", "x2"]].to_numpy()}),
        sd.qda("y ~ x1", frame),
        quietly(sd.stepwise)("y ~ .", frame, enter=0),
        sd.from_moments(by_class.mean(), by_class.cov()),
        sd.lda("y ~ .", arrow(frame)),
        sd.naive_bayes("y ~ .", arrow(frame)),
    ]
    for fit in [*fits[:2], *fits[3:5], sd.kda("y ~ .", frame)]:
        quietly(fit.save)(tmp_path / "fit.json")
        fits.append(sd.load(tmp_path / "fit.json"))
    for fit in fits:
        check_drawing(lambda ax, fit=fit: fit.plot(ax=ax))
        plt.close("all")


def test_the_means_plot_is_in_pooled_standard_deviations():
    means = pd.DataFrame({"u": [1.0, 3.0], "v": [0.0, 12.0]}, ["a", "b"])
    ax = sd.from_moments(means, np.diag([1.0, 4.0])).plot()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["v", "u"]
    assert_allclose([line.get_xdata() for line in ax.lines], [[-3, -1], [3, 1]])


@pytest.mark.parametrize(("cases", "columns"), [(4, 2), (10, 2), (15, 18)])
def test_an_ellipse_holds_95_percent_of_new_cases(cases, columns):
    def draw(each):
        y = np.repeat([0, 1, 2], each)
        X = rng.normal(size=(len(y), columns)) + 3 * np.eye(3, columns)[y]
        return pd.DataFrame(X).add_prefix("x").assign(y=y)

    rng, ax, held = np.random.default_rng(0), plt.gca(), []
    for _ in range(15):
        fit, new = sd.lda("y ~ .", draw(cases)), draw(200)
        lines = fit.plot(ax=ax, loadings=False).lines[-3:]
        for line, (_, scores) in zip(lines, fit.transform(new).groupby(new["y"]), strict=True):
            held.append(line.get_path().contains_points(scores).mean())
    assert np.mean(held) == pytest.approx(0.95, abs=0.04)
    assert "95% of a normal class's new cases" in ax.get_title("left")
