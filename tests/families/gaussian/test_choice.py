"""The choice of the shrinkage and the floor by held-out cases."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import f_oneway, multivariate_normal

import statdisc as sd
from statdisc.families.gaussian import choice
from statdisc.learn.inner_folds import InnerFolds
from tests.support import noise, quietly, shifted, words
from tests.support.sources import arrow

LDA, RDA = partial(sd.lda, shrinkage="auto"), partial(sd.rda, pooling=0.5)
both = pytest.mark.parametrize("method", [quietly(LDA), quietly(RDA)], ids=["lda", "rda"])


def spectra():
    """Three classes that differ by a faint peak, under a large offset and slope."""
    rng, y, band = np.random.default_rng(0), np.arange(60) % 3, np.linspace(-1, 1, 12)
    X = rng.normal(size=(60, 3)) @ [band**0, band, band**2] + rng.normal(size=(60, 12)) / 3000
    X += np.exp(-((band - (y[:, None] - 1) / 2) ** 2) * 20) / 200
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def alleles():
    """Three breeds. Each of 15 rare alleles has one carrier, and gaps filled with its mean."""
    rng, y = np.random.default_rng(0), np.arange(120) % 3
    common = rng.binomial(2, np.where(np.arange(24) % 3 == y[:, None], 0.75, 0.25)) / 2
    rare = np.where(rng.random((120, 15)) < 0.05, 0.5 / 120, 0)
    rare[np.arange(15) * 7, np.arange(15)] = 0.5
    return pd.DataFrame(np.c_[common, rare]).add_prefix("x").assign(y=y)


@both
def test_spectra_are_shrunk_less_than_the_analytic_amount(method):
    fit = method("y ~ .", spectra())
    assert fit.best["shrinkage"] <= 1e-4
    assert fit.error().rate < 0.05 < 0.3 < fit.update(shrinkage="analytic").error().rate
    assert_allclose(fit.predict_proba(), fit.update(**fit.best).predict_proba())


def test_the_analytic_amount_stays_if_held_out_cases_cannot_tell():
    assert LDA("tumour ~ .", sd.datasets.load("khan")).best == {"shrinkage": "analytic"}


def test_a_gain_in_one_fold_is_not_clear():
    # Their mean and its standard error are both 0.2; and 0.4 and 0.245.
    assert not choice._gains_clearly(np.array([1.0, 0, 0, 0, 0]))
    assert choice._gains_clearly(np.array([1.0, 1, 0, 0, 0]))


@pytest.mark.parametrize("pooling", [1, 0.5])
@pytest.mark.parametrize(
    "frame", [alleles().iloc[:, np.r_[:24, -1]], noise(0, 30, 40)], ids=["tall", "wide"]
)
def test_the_brier_scores_are_those_of_normal_densities(monkeypatch, frame, pooling):
    fold, g = np.arange(len(frame)) % 5, frame["y"].nunique()
    monkeypatch.setattr(InnerFolds, "balanced", lambda Z, sample, _: given(Z, sample, fold))
    X, y, expected = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy(), []
    for k in range(5):
        parts = [X[(fold != k) & (y == r)] for r in range(g)]  # of equal sizes
        pooled, logs = np.mean([np.cov(part.T) for part in parts], axis=0), []
        for part in parts:
            C = (1 - pooling) * np.cov(part.T) + pooling * pooled
            sds = np.sqrt(np.diag(C))
            R = 0.7 * C / np.outer(sds, sds) + 0.3 * np.eye(len(C))
            sds = np.maximum(sds, 0.9 * np.median(sds))
            normal = multivariate_normal(part.mean(axis=0), R * np.outer(sds, sds))
            logs.append(normal.logpdf(X[fold == k]))
        expected += [*((softmax(logs, axis=0).T - np.eye(g)[y[fold == k]]) ** 2).sum(axis=1)]
    method = LDA if pooling == 1 else RDA
    table = method("y ~ .", frame, floor=0.9).tuning.set_index("shrinkage")
    assert table["brier"][0.3] == pytest.approx(np.mean(expected), rel=1e-6)


def given(Z, sample, fold):
    return InnerFolds.given(type(sample)(Z, sample.y, sample.classes, sample.columns), fold)


@both
@pytest.mark.parametrize("frame", [spectra(), alleles()], ids=["spectra", "alleles"])
def test_weights_order_and_source_make_no_difference(method, frame):
    weighted = frame.assign(w=1 + (frame.index % 4 == 0))
    fit = method("y ~ .", weighted, weights="w")
    for other in (
        method("y ~ .", frame.loc[frame.index.repeat(weighted["w"])]),
        method("y ~ .", weighted.iloc[::-1, ::-1], weights="w"),
        method("y ~ .", arrow(weighted), weights="w"),
    ):
        assert other.best == fit.best
        assert_allclose(other.tuning["brier"], fit.tuning["brier"], atol=1e-6)
        assert_allclose(other.predict_proba(frame), fit.predict_proba(frame), atol=1e-6)


def test_without_a_collapsing_column_units_make_no_difference():
    frame = spectra()
    fit, other = (LDA("y ~ .", each) for each in (frame, frame.assign(x0=frame["x0"] / 1e6)))
    assert "floor" not in fit.tuning
    assert_allclose(other.tuning["brier"], fit.tuning["brier"], atol=1e-6)


def test_a_rare_allele_does_not_decide_its_carriers_class():
    fit = LDA("y ~ .", alleles())
    assert fit.best["floor"] == 0.5 and "Floor: 0.5 of the median sd" in words(fit)
    assert fit.error().rate < 0.02 < 0.04 < fit.update(floor=0).error().rate


def test_a_floor_is_refused_where_a_column_in_small_units_tells():
    frame = shifted(100, 4, gap=3).assign(x0=lambda d: d["x0"] / 1000)
    frame.loc[0, "x1"] = 1e4
    assert LDA("y ~ .", frame).best["floor"] == 0


def test_the_floor_raises_small_variances_but_not_in_tests(tmp_path):
    frame = pd.DataFrame(
        {
            "a": [-0.1, 0, 0.1, 0.9, 1, 1.1],
            "b": [2, -2, 0, 0, 2, -2],
            "c": [-3, 3, 0, 3, 0, -3],
            "y": [0, 0, 0, 1, 1, 1],
        }
    )
    sd.lda("y ~ .", frame, shrinkage=1, floor=0.5).save(tmp_path / "fit.json")
    fit = sd.load(tmp_path / "fit.json")
    assert_allclose(fit.covariance, np.diag([1, 4, 9]), atol=1e-12)  # from sds of 0.1, 2 and 3
    assert fit.anova()["F"]["a"] == pytest.approx(f_oneway(frame["a"][:3], frame["a"][3:])[0])
    with pytest.raises(sd.StatdiscError, match="floor applies only with shrinkage"):
        sd.lda("y ~ .", frame, floor=0.5)


@pytest.mark.parametrize(("shrinkage", "left_out"), [("auto", False), (0.5, True)])
def test_held_out_scores_show_the_breeds(shrinkage, left_out):
    fit = sd.lda("y ~ .", alleles(), shrinkage=shrinkage)
    ax = fit.plot("scores", held_out=True)
    drawn = np.vstack([points.get_offsets() for points in ax.collections])
    assert np.abs(drawn).max() < 4 * fit.transform().abs().max(axis=None)
    note = f"Left out: the held-out scores of {120 - len(drawn)} rows"
    assert (len(drawn) < 120) == any(note in text.get_text() for text in ax.texts) == left_out


def test_a_fold_without_any_rule_leaves_the_choice_to_the_others():
    frame = spectra().assign(marker=lambda d: (d["y"] == 0) & (d.index > 0))
    assert LDA("y ~ .", frame).best["shrinkage"] <= 1e-4


def test_the_users_own_tuning_is_the_one_reported():
    tuned = sd.tune(sd.rda("y ~ .", spectra()), sd.CV(3), pooling=[0.5, 1])
    assert [*tuned.best] == ["pooling"] and len(tuned.tuning) == 2
    assert tuned.plot("tuning").get_xlabel() == "pooling"


def test_nothing_repeats_the_search_needlessly(monkeypatch):
    frame, searches, search = shifted(40, 12), [], choice._inner_folds
    monkeypatch.setattr(choice, "_inner_folds", lambda s: searches.append(1) or search(s))
    fits = LDA("y ~ .", frame), RDA("y ~ .", frame), sd.stepwise("y ~ .", frame, shrinkage="auto")
    for fit in fits:
        fit.summary(None), fit.typicality(frame), fit.typicality()
    assert len(searches) == 3
    gaps = frame[:4].drop(columns="y").mask(np.eye(4, 12, dtype=bool))
    fits[0].cases(gaps, missing="marginal", how=sd.CV(3))
    assert len(searches) == 3 + 3 + 4  # the whole rule's folds; one fit and its folds for all gaps
