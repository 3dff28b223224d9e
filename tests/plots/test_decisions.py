"""The plots of a decision: ROC and calibration curves, scores and the territorial map."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import statdisc as sd
from tests.support import dataset, quietly

PIMA = dataset("pima").dropna()
FORMULA = "diabetes ~ glucose + mass + age"


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def notes(ax):
    return " ".join(text.get_text() for text in ax.texts)


def test_roc_curves_overlay_and_mark_the_operating_point():
    screen, tree = sd.cutoff(sd.lda(FORMULA, PIMA), "neg", at=0.8), sd.tree(FORMULA, PIMA)
    ax = screen.plot("roc", label="_$screen$", color="red")
    tree.plot("roc", ax, positive="neg")
    assert legend(ax) == [
        f"{screen.error().auc:.3f}  _\\$screen\\$",
        f"{tree.error().auc:.3f}  tree",
    ]
    _, curve, point, other, _ = ax.lines
    assert curve.get_color() == point.get_color() == "red" != other.get_color()
    rates = screen.confusion("cv").by_class.loc["neg"]
    assert_allclose(point.get_xydata(), [[1 - rates["specificity"], rates["sensitivity"]]])


def test_calibration_has_intervals_and_resolves_a_rare_class():
    rng = np.random.default_rng(0)
    x = rng.normal(size=8000)
    frame = pd.DataFrame({"x": x, "y": rng.random(8000) < 1 / (1 + np.exp(4.7 - x))})
    ax = sd.multilogit("y ~ x", frame).plot("calibration")
    bars = np.array(ax.collections[0].get_segments())
    predicted, lower, upper = bars[:, 0, 0], bars[:, 0, 1], bars[:, 1, 1]
    assert 0.012 < frame["y"].mean() < 0.018 and len(bars) == 10
    assert ((lower < predicted) & (predicted < upper)).sum() >= 9
    assert upper.max() < ax.get_xlim()[1] < 0.3


def test_the_scores_plot_shows_new_specimens_and_the_cut_off():
    fit = sd.cutoff(sd.lda(FORMULA, PIMA), "pos", at=0.2)
    new = pd.DataFrame({"glucose": [90, 180, None], "mass": 30, "age": 40}, ["$a", "b", "c"])
    ax = fit.plot("scores", new=new)
    assert legend(ax) == ["neg", "pos", "new", "cut-off"]
    assert "1 new row" in notes(ax) and "\\$a" in notes(ax)
    assert_allclose(ax.lines[-2].get_xdata(), fit.transform(new)["LD1"][:2])
    assert (fit.transform()["LD1"] < ax.lines[-1].get_xdata()[0]).equals(fit.predict() == "pos")


def test_the_scores_plot_says_when_arrows_are_left_out():
    assert "6 longest of 13" in notes(sd.lda("cultivar ~ .", dataset("wine")).plot())
    assert "longest" not in notes(sd.lda("species ~ .", dataset("iris")).plot())


def test_the_territorial_map_puts_every_row_in_the_region_of_its_decision():
    from matplotlib.colors import to_rgb

    from statdisc.plots.style import colour

    fit = sd.lda("cultivar ~ .", dataset("wine"), costs={("A", "B"): 50})
    (image,) = fit.plot("regions", x="LD1", y="LD2").images
    (left, right, bottom, top), pixels = image.get_extent(), image.get_array()
    places = (
        (fit.transform() - [left, bottom]) / [right - left, top - bottom] * len(pixels)
    ).astype(int)
    expected = [to_rgb(colour(fit.classes.index(label))) for label in fit.predict()]
    assert_allclose(pixels[places["LD2"], places["LD1"], :3], expected)
    assert re.search(r"slice: \d+%.*\n.*x='LD1'", notes(fit.plot("regions")))
    plt.close("all")
    glass = quietly(sd.lda)("Type ~ .", dataset("glass"))
    assert "other projections change" in notes(glass.plot("scores", regions=True))
