"""The tests of normal classes hold their level, or are withheld."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import statdisc as sd
from statdisc.families.gaussian.inference import manova
from statdisc.families.gaussian.roy import roy_tail
from tests.support import HERE, blobs, dataset, mixed, noise, quietly, words
from tests.support.sources import arrow

TESTED = ["Tests of equal means", "Box's M test", "Wilks' tests"]


def in_groups(seed, sizes=(10,) * 20, columns=3, first=10):
    """Noise, half of whose variance a group shares. The `first` groups are of class 0."""
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(sizes), columns))[group] + rng.normal(size=(len(group), columns))
    return pd.DataFrame(X).add_prefix("x").assign(y=(group >= first) * 1, id=group)


def on_means(fit):
    return [fit.anova, fit.manova, fit.distance_tests, lambda: fit.canonical.tests]


def check_withheld(fit, reason):
    for test in on_means(fit):
        with pytest.warns(sd.StatdiscWarning, match=reason):
            table = test()
        assert table["p"].isna().all()
        assert table.iloc[:, 0].notna().all()
    assert np.isnan(fit.box_m().pvalue)
    summary = quietly(fit.summary)()
    assert not any("p" in summary.tables[title] for title in TESTED)
    assert reason in words(summary)


def test_a_selection_withholds_the_tests_of_its_terms(tmp_path):
    fit = sd.stepwise("y ~ .", noise(0, 60, 20))
    fit.save(tmp_path / "fit.json")
    for each in (fit, sd.load(tmp_path / "fit.json")):
        check_withheld(each, "chosen or adapted on these data")
    assert fit.summary(None).tables["Selection"]["p"].notna().any()
    assert fit.normality()["p_kurtosis"].notna().all()


def test_grouped_tests_are_those_of_the_groups_means(tmp_path):
    frame = in_groups(0, [8, 9, 10, 11] * 5).assign(w=lambda d: 1 + d.index % 3)
    repeated = frame.loc[frame.index.repeat(frame["w"])].drop(columns="w")
    means = repeated.groupby("id").mean()
    expected, fit = sd.lda("y ~ .", means), sd.lda("y ~ .", frame, groups="id", weights="w")
    by_scipy = stats.f_oneway(*(part.iloc[:, :3] for _, part in means.groupby("y"))).pvalue
    assert_allclose(fit.anova()["p"], by_scipy)
    fit.save(tmp_path / "fit.json")
    streamed = sd.lda("y ~ .", arrow(frame), groups="id", weights="w")
    for each in (fit, streamed, sd.load(tmp_path / "fit.json")):
        for test, plain in zip(on_means(each), on_means(expected), strict=True):
            assert_allclose(test(), plain())
        assert each.box_m().pvalue == pytest.approx(expected.box_m().pvalue)
    for each in (fit, streamed, sd.rda("y ~ .", repeated, groups="id")):
        assert_allclose(each.normality(), expected.normality())
    assert words(fit.summary(None)).count("On the means of 20 groups") == 3


def test_noise_in_twenty_groups_is_seldom_significant():
    fits = [sd.lda("y ~ .", in_groups(seed), groups="id") for seed in range(100)]
    p = np.array([[fit.canonical.tests["p"].iloc[0], fit.box_m().pvalue] for fit in fits])
    assert np.isfinite(p).all()
    assert ((p < 0.05).mean(axis=0) <= 0.1).all()


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (in_groups(0).assign(y=lambda d: d.index % 2), "several classes"),
        (in_groups(0, [30, 30], first=1), "a single group"),
        (in_groups(0, [1] * 6 + [20] * 24, first=6), "so much smaller"),
    ],
)
def test_grouped_tests_are_withheld_where_means_cannot_stand_in(frame, reason):
    fit = quietly(sd.lda)("y ~ .", frame, groups="id")
    check_withheld(fit, reason)


def test_only_the_tests_that_the_groups_cannot_bear_are_withheld():
    few = sd.lda("y ~ .", in_groups(0, [10] * 6, columns=8, first=3), groups="id")
    assert few.anova()["df2"].eq(4).all()
    with pytest.warns(sd.StatdiscWarning, match="singular"):
        assert few.manova()["p"].isna().all()
    uneven = sd.lda("y ~ .", in_groups(0, [1, 30] * 20, first=20), groups="id")
    assert uneven.manova()["p"].notna().all()
    assert np.isnan(uneven.box_m().pvalue)
    with pytest.warns(sd.StatdiscWarning, match="differ so much in size"):
        assert uneven.normality()[["p_skewness", "p_kurtosis"]].isna().all(axis=None)


def test_an_older_file_of_a_grouped_fit_withholds_its_tests():
    (path,) = sorted(HERE.glob("released/fits-[1-5]/grouped-lda.json"))[-1:]
    check_withheld(sd.load(path), "saved without them")


@pytest.mark.parametrize("terms", ["x1 + g", "x1 + flag", "poly(x1, 2)", "x1 + I(x1^2)", "x1 * x2"])
def test_boxs_test_is_withheld_for_columns_that_cannot_be_normal(terms):
    frame = mixed(0).assign(flag=np.arange(90) % 4 // 3)
    test = sd.lda(f"y ~ {terms}", frame).box_m()
    assert np.isnan(test.pvalue)
    assert "jointly normal" in words(test)


def test_boxs_test_stays_for_transformed_measurements():
    fit = sd.lda("species ~ log(petal_length) + I(sepal_width / sepal_length)", dataset("iris"))
    assert np.isfinite(fit.box_m().pvalue)


def test_roys_p_is_the_integral_of_the_two_roots_density():
    def above(root):  # for 4 columns, 3 classes and 15 cases, m is 1/2 and n is 7/2
        def density(y, x):
            return (x - y) * (x * y) ** 0.5 * ((1 - x) * (1 - y)) ** 3.5

        return integrate.dblquad(density, root / (1 + root), 1, 0, lambda x: x, epsabs=1e-14)[0]

    frame = noise(0, 15, 4).assign(y=np.arange(15) % 3)
    roy = sd.lda("y ~ .", frame).manova().iloc[3]
    assert roy["p"] == pytest.approx(above(roy["value"]) / above(0), rel=1e-4)
    assert roy_tail(20, 4, 2, 12) == pytest.approx(above(20) / above(0), rel=1e-4)
    assert sd.lda("y ~ .", blobs()).manova().columns.name is None


@pytest.mark.slow
@pytest.mark.parametrize(("p", "g", "n"), [(8, 3, 45), (5, 4, 1000), (25, 10, 40)])
def test_each_multivariate_test_holds_its_level(p, g, n):
    rng, found = np.random.default_rng(0), []
    for _ in range(500):
        between, within = rng.normal(size=(g - 1, p)), rng.normal(size=(n - g, p))
        roots = np.linalg.eigvalsh(between @ np.linalg.solve(within.T @ within, between.T))
        found.append(manova(roots[::-1], n, g, p).p)
    assert_allclose((np.array(found) < 0.05).mean(axis=0), 0.055, atol=0.035)
