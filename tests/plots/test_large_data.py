"""Plots of many rows, columns or classes draw and hold only what they need."""

import io
from functools import cache

import numpy as np
import pandas as pd
import pytest

import statdisc as sd
from benchmarks.harness import peak_megabytes
from statdisc.base import limits

pytestmark = pytest.mark.filterwarnings("ignore::statdisc.StatdiscWarning")


def classes(g, each=8, p=2):
    rng, y = np.random.default_rng(0), np.arange(g * each) % g
    X = rng.normal(size=(g, p))[y] + rng.normal(size=(len(y), p))
    return pd.concat([pd.DataFrame(X).add_prefix("x"), pd.Series(y, name="y")], axis=1)


@cache
def fitted(method, g, formula="y ~ ."):
    return method(formula, classes(g))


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
