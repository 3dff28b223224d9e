"""Resampling a table of counts, copies of rows, and classes that a split holds out whole."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit

import statdisc as sd
from statdisc.fits.fit import origin_of
from tests.support import noise

COUNTS = pd.DataFrame({"y": list("aabb") * 2, "f": list("uvuv") * 2, "h": list("ppppqqqq")})
#: By hand, the best rule goes by f, and errs in 0.10 + 0.12 + 0.04 + 0.03 of the cases.
SHARES, BEST = np.array([0.30, 0.10, 0.12, 0.25, 0.09, 0.04, 0.03, 0.07]), 0.29
IRIS = sd.datasets.load("iris")


def table(total, method=sd.lda):
    return method("y ~ f + h", COUNTS, weights=SHARES * total)


def sample_of(fit):
    return origin_of(fit).design.sample


@pytest.mark.parametrize("total", [699.5, 1234.5, 10_000, 6e6, 1e15])
def test_a_table_has_its_error_at_any_total(total):
    fit = table(total)
    for how in ("cv", "loo", sd.CV(5, 3), sd.Subsample(30), sd.Bootstrap(30), sd.NestedCV(3, 2)):
        assert fit.error(how).rate == pytest.approx(BEST, abs=0.01)
    assert fit.error().se == pytest.approx(np.sqrt(BEST * (1 - BEST) / total), rel=0.05)
    assert sample_of(fit).as_cases()[0].n_rows <= 10_000


@pytest.mark.parametrize("total", [1234.5, 6e6, 1e15])
@pytest.mark.parametrize("method", [sd.svm, partial(sd.tree, prune="1se")])
def test_inner_folds_divide_the_rows_of_a_table(method, total):
    assert table(total, method).error(sd.CV(2)).rate == pytest.approx(BEST)


def test_searches_resample_a_table_by_its_rows():
    fit = table(1e12)
    for searched in sd.tune(fit, shrinkage=[0, 0.5]), sd.cutoff(fit, "a"), sd.calibrate(fit):
        assert searched.error(sd.CV(3)).rate == pytest.approx(BEST, abs=1e-4)


def test_blocks_do_not_flatter_a_table_of_noise():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame({"x": np.repeat(np.arange(400), 2), "y": [0, 1] * 400})
    fit = sd.knn("y ~ x", cells, weights=rng.poisson(32, 800), k=1)
    assert sample_of(fit).as_cases()[0].blocks is not None
    assert fit.error("apparent").rate < 0.46
    assert fit.error().rate == pytest.approx(0.5, abs=0.015)


def test_leave_one_out_of_a_table_leaves_out_one_case():
    w = np.array([3, 2, 2, 3, 1, 2, 2, 1])
    rows = COUNTS.loc[COUNTS.index.repeat(w)]
    for method in sd.lda, sd.naive_bayes:
        found = method("y ~ f + h", COUNTS, weights=w).error("loo")
        expected = method("y ~ f + h", rows).error("loo")
        assert_allclose([found.rate, found.brier], [expected.rate, expected.brier])


@pytest.mark.parametrize("columns", [1, 3])
@pytest.mark.parametrize("weight", [None, 3, 1e6, 7.5])
def test_copies_stay_together(columns, weight):
    frame = noise(0, 200, columns)
    given = (
        {"data": frame, "weights": [weight] * 200} if weight else {"data": pd.concat([frame] * 3)}
    )
    fit, plain = sd.knn("y ~ .", k=1, **given), sd.knn("y ~ .", frame, k=1)
    for how in "cv", "loo", sd.Subsample(5), sd.Bootstrap(5, "oob"):
        assert fit.error(how).rate == pytest.approx(plain.error(how).rate)
    assert "copies of each of the 200 distinct rows" in " ".join(repr(fit.error()).split())
    assert sd.tune(fit, k=[1, 9]).tuning["error"].min() > 0.35


def test_an_oversampled_class_is_seen_in_rounded_data():
    frame = pd.concat([IRIS, IRIS[100:].sample(50, replace=True, random_state=0)])
    assert sample_of(sd.lda("species ~ .", frame)).settled().copied


def test_rows_that_coincide_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    party = np.arange(400) % 2
    votes = pd.DataFrame(rng.random((400, 16)) < np.where(party, 0.9, 0.1)[:, None]).add_prefix("v")
    assert votes.duplicated().mean() > 0.3
    fits = [
        sd.lda(f"species ~ {x}", IRIS) for x in (".", "petal_length", "petal_length * petal_width")
    ]
    for fit in *fits, sd.lda("y ~ .", votes.assign(y=party)):
        assert not sample_of(fit).settled().copied


@pytest.mark.parametrize(
    ("rows", "groups", "how"),
    [
        (IRIS, np.where(np.arange(150) < 50, 0, np.arange(150) % 9 + 1), "cv"),
        (IRIS[49:], None, "cv"),
        (IRIS[49:], None, "loo"),
        (IRIS, None, sd.CV(np.r_[[0] * 50, np.arange(100) % 4])),
        (IRIS, None, PredefinedSplit(np.r_[[0] * 50, np.arange(100) % 4])),
    ],
)
def test_a_class_that_is_held_out_whole_is_named(rows, groups, how):
    with pytest.warns(sd.StatdiscWarning, match="whole class 'setosa' is held out"):
        sd.lda("species ~ .", rows, groups=groups).error(how)


def test_a_class_within_one_group_is_not_blamed_on_a_weak_rule():
    frame = noise(0, 200, 2).sort_values("y").assign(x0=lambda d: d["x0"] + 4 * d["y"])
    fit = sd.lda("y ~ .", frame, groups=np.where(frame["y"], 0, np.arange(200) % 20 + 1))
    with pytest.warns(sd.StatdiscWarning, match="whole class 1 is held out"):
        assert "weak rule" not in " ".join(repr(fit.summary()).split())


def test_failed_refits_do_not_hide_a_class():
    """qda cannot spare any of the five rows, so it can find none of them."""
    fit = sd.qda("species ~ .", IRIS.iloc[np.r_[:100, 100:105]])
    with pytest.warns(sd.StatdiscWarning, match="5 of 105 refits failed and count as"):
        assert fit.error("loo").rate >= 5 / 105


@pytest.mark.parametrize("total", [1, 10, 15])
@pytest.mark.parametrize("how", ["cv", "loo", sd.Bootstrap(10)], ids=str)
def test_a_table_of_shares_has_its_error_at_a_small_total(total, how):
    table = pd.DataFrame({"y": list("aabb") * 2, "f": list("uvuv") * 2, "h": list("ppppqqqq")})
    shares = np.array([0.30, 0.10, 0.12, 0.25, 0.09, 0.04, 0.03, 0.07])
    fit = sd.multilogit("y ~ f + h", table, weights=shares * total)
    assert fit.error(how).rate == pytest.approx(0.29, abs=0.005)
