"""Robust normal rules, and the choice of rda's amounts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from scipy.stats import chi2

import statdisc as sd
from tests.support import blobs, dataset, mixed, quietly, shifted, words
from tests.support.sources import arrow

both = pytest.mark.parametrize("method", [sd.lda, sd.qda])


def normal(seed, rows=400, columns=5):
    rng, y = np.random.default_rng(seed), np.arange(rows) % 2
    X = (rng.normal(size=(rows, columns)) + y[:, None]) @ rng.normal(size=(columns, columns))
    return pd.DataFrame(X + 20).add_prefix("x").assign(y=y)


def spoilt(frame, share, factor=10):
    """The first rows, with one of their cells multiplied."""
    frame, columns = frame.copy(), frame.select_dtypes("number").columns.drop("y", errors="ignore")
    for row in range(int(share * len(frame))):
        frame.loc[row, columns[row % len(columns)]] *= factor
    return frame


@both
@pytest.mark.parametrize(("share", "factor"), [(0.1, 10), (0.35, 10), (0.1, 1e30)])
def test_spoilt_rows_are_found_and_the_rule_is_that_of_the_others(method, share, factor):
    frame, number = spoilt(normal(0), share, factor), int(share * 400)
    fit = method("y ~ .", frame, robust=True)
    assert fit.outliers[:number].all()
    assert fit.outliers[number:].sum() <= 2
    others = method("y ~ .", frame[~fit.outliers])
    stretch = 0.999 / chi2.cdf(chi2.ppf(0.999, 5), 7)
    assert_allclose(fit.means, others.means)
    assert_allclose(fit.covariance, others.covariance * stretch)
    assert fit.priors.tolist() == [0.5, 0.5]
    table = fit.summary(None).tables["Outliers"]
    assert table["outliers"].tolist() == fit.outliers.groupby(frame["y"]).sum().tolist()


@both
def test_a_tight_cluster_that_hides_from_the_classical_fit_is_found(method):
    frame = normal(1)
    frame.iloc[:60, :5] = 45 + np.random.default_rng(0).normal(size=(60, 5)) / 10
    assert not method("y ~ .", frame).cases(how=None)["atypical"][:60].any()
    assert method("y ~ .", frame, robust=True).outliers[:60].all()


@both
@settings(max_examples=5)
@given(st.integers(0, 10_000), st.sampled_from([150, 5_000]))
def test_the_outliers_owe_nothing_to_order_or_units(method, seed, rows):
    rng, frame = np.random.default_rng(seed), normal(seed, rows, 3)
    frame.iloc[:, :3] += rng.standard_t(1.5, (rows, 3)) / 3
    moved = frame.sample(frac=1, random_state=seed)
    moved.iloc[:, :3] = moved.iloc[:, :3] * [1e6, -1, 1e-6] + [0, 1e3, 1]
    found = method("y ~ x0 + x1 + x2", frame, robust=True).outliers
    assert found.any()
    assert method("y ~ x2 + x0 + x1", moved, robust=True).outliers.sort_index().equals(found)


@both
def test_a_rare_level_or_a_coarse_scale_is_no_outlier(method):
    frame = normal(2).assign(rare=np.arange(400) % 11 == 0, coarse=np.arange(400) % 7 // 5)
    assert method("y ~ .", frame, robust=True).outliers.sum() <= 2
    assert method("species ~ .", dataset("iris"), robust=True).outliers.mean() < 0.05


def test_the_spoilt_part_of_a_sum_does_not_hide_that_it_is_one():
    frame = normal(3).assign(total=lambda d: d["x0"] + d["x1"])
    frame.loc[:9, "x0"] += 0.5
    with pytest.warns(sd.StatdiscWarning, match="combination of earlier columns: 'total'"):
        assert sd.lda("y ~ .", frame, robust=True).outliers[:10].all()


@both
def test_it_has_no_classical_tests(method, tmp_path):
    fit = method("y ~ .", spoilt(normal(0), 0.1), robust=True)
    fit.save(tmp_path / "fit.json")
    for each in (fit, sd.load(tmp_path / "fit.json")):
        assert not [title for title in each.summary(None).tables if "test" in title.lower()]
        tests = [each.anova, each.manova, each.box_m, each.distance_tests]
        tests += [lambda each=each: each.canonical.tests] * (method is sd.lda)
        for test in [*tests, fit.normality]:
            with pytest.raises(sd.StatdiscError, match=r"^This test assumes classical"):
                test()


@both
def test_a_classical_summary_points_to_it_only_if_many_rows_are_atypical(method):
    dirty = method("y ~ .", spoilt(normal(0), 0.05))
    number = dirty.cases(how=None)["atypical"].sum()
    assert f"{number} cases ({number / 400:.1%}) are atypical" in words(dirty.summary(None))
    assert "robust=True" not in words(method("y ~ .", normal(0)).summary(None))
    assert not hasattr(dirty, "outliers")


@both
def test_the_plot_has_both_distances(method):
    frame = spoilt(normal(0), 0.1)
    fit, own = method("y ~ .", frame, robust=True), frame["y"] == 0
    x, y = fit.plot().collections[0].get_offsets().T
    assert_allclose(x**2, method("y ~ .", frame).mahalanobis()[0][own])
    assert_allclose(y**2, fit.mahalanobis()[0][own])


def test_what_it_cannot_do_is_said():
    with pytest.raises(sd.StatdiscError, match="does not go with shrinkage"):
        sd.lda("y ~ .", blobs(), robust=True, shrinkage="auto")
    with pytest.warns(sd.StatdiscWarning, match="only 10 cases for 5 columns"):
        sd.qda("y ~ .", normal(0, 20), robust=True)


def test_rda_pools_equal_covariances_and_not_unequal_ones():
    frame = normal(0, 120, 20)
    assert sd.rda("y ~ .", frame, pooling="auto").best["pooling"] >= 0.9
    frame = normal(0)
    frame.iloc[::2, :5] = (frame.iloc[::2, :5] - 20) * 4 + 20
    assert sd.rda("y ~ .", frame, pooling="auto", shrinkage=None).best == {
        "pooling": 0,
        "shrinkage": None,
    }


def test_rda_shrinks_less_where_small_differences_between_columns_tell():
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    X = rng.normal(size=(90, 1)) + rng.normal(size=(90, 4)) / 300 + np.eye(4)[y] / 60
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    halved = sd.rda("y ~ .", frame, pooling=0.5, shrinkage="analytic")
    chosen = sd.rda("y ~ .", frame)
    assert chosen.error().rate < 0.05 < 0.2 < halved.error().rate
    assert_allclose(chosen.predict_proba(), sd.rda("y ~ .", frame, **chosen.best).predict_proba())


def test_rda_prints_the_amounts_used():
    fit = quietly(sd.rda)("y ~ .", mixed(0), pooling=0.5, shrinkage="analytic")
    used = fit.summary(None).tables["Covariances"]["shrinkage"]
    assert f"Shrinkage: {used.min():.3g} to {used.max():.3g} (analytic)" in words(fit)


def with_ties(change, seed=0):
    frame = shifted(200, 2, gap=2, seed=seed)
    return frame.assign(x1=change(frame["x1"], np.random.default_rng(seed).random(200)))


TIES = {
    "detection limit": lambda x, u: x.clip(lower=-0.13),
    "low limit": lambda x, u: x.clip(lower=-0.4),
    "ceiling": lambda x, u: x.clip(upper=0.2),
    "floor and ceiling": lambda x, u: x.clip(-0.4, 0.4),
    "zeros": lambda x, u: (x + 6) * (u > 0.3),
    "coarse": lambda x, u: x.round(),
    "balanced dummy": lambda x, u: x.index % 2,
}


@pytest.mark.parametrize("method", [sd.lda, sd.qda])
@pytest.mark.parametrize("ties", TIES)
def test_ties_make_no_outliers_and_hide_none(method, ties):
    for seed in range(3):
        frame = with_ties(TIES[ties], seed)
        assert method("y ~ .", frame, robust=True).outliers.sum() <= 2
        frame.loc[::10, "x1"] += 15 * frame["x1"].std().round() + 15
        assert method("y ~ .", frame, robust=True).outliers[::10].all()


def test_a_detection_limit_leaves_the_robust_rule_as_good_as_the_classical():
    frame = with_ties(TIES["detection limit"])
    assert sd.qda("y ~ .", frame, robust=True).error().rate == pytest.approx(0.165, abs=0.015)


def test_a_far_code_for_missing_values_is_no_detection_limit():
    frame = with_ties(lambda x, u: x.mask(u < 0.25, 99))
    assert sd.qda("y ~ .", frame, robust=True).outliers[frame["x1"] == 99].all()


def test_rdas_choice_is_by_the_priors_and_the_costs():
    frame = shifted(300, 4, share=0.04, gap=0.5)
    plain, equal = (sd.rda("y ~ .", frame, priors=priors).tuning for priors in (None, "equal"))
    # On classes this alike, the Brier score is about that of the priors: 2 p (1 - p).
    assert plain["brier"].min() == pytest.approx(2 * 0.04 * 0.96, abs=0.01)
    assert equal["brier"].min() == pytest.approx(0.5, abs=0.1)
    assert_allclose(sd.rda("y ~ .", frame, costs={(1, 0): 24}).tuning["brier"], equal["brier"])


def test_rda_chooses_alike_on_a_large_frame_in_any_order_and_on_its_source(monkeypatch):
    monkeypatch.setattr("statdisc.learn.excerpt._MOST_ROWS", 100)
    frame = shifted(600, 3, share=0.2)
    brier = sd.rda("y ~ .", frame).tuning["brier"]
    for other in (frame.iloc[::-1, ::-1], arrow(frame)):
        assert_allclose(sd.rda("y ~ .", other).tuning["brier"], brier)


def test_rda_fits_classes_that_are_each_one_group():
    frame = blobs().assign(site=lambda d: d["y"].str.upper())
    assert quietly(sd.rda)("y ~ .", frame, groups="site").best == sd.rda("y ~ .", blobs()).best
