"""What each step makes of the columns, against R, scipy and arithmetic by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import savgol_filter
from sklearn.feature_selection import f_classif

import statdisc as sd
from statdisc import prep
from tests.support import mixed, noise, quietly, reference, shifted, words

R = reference("preparing")
WINE, PENGUINS = sd.datasets.load("wine"), sd.datasets.load("penguins").dropna()
OILS = sd.datasets.load("mayonnaise").drop(columns="sample")
SPECTRA = OILS.drop(columns="oil").to_numpy()
TINY = pd.DataFrame(
    {"y": list("aabb"), "u": [1.0, 2, 4, 9], "v": [2.0, 8, 1, 1], "w": [3.0, 5, 2, 2]}
)


def prepared(data, *steps, method=sd.knn, **given):
    fit = quietly(method)(
        f"{next(iter(data.select_dtypes(exclude='number')))} ~ .", data, prepare=steps, **given
    )
    return fit.prepared()


def up_to_signs(found, expected, tolerance):
    found, expected = np.asarray(found), np.asarray(expected)
    assert_allclose(found * np.sign((found * expected).sum(axis=0)), expected, atol=tolerance)


@pytest.mark.parametrize(("key", "data"), [("plain", "wine"), ("scaled", "wine"), ("wide", "khan")])
def test_the_components_are_those_of_prcomp(key, data):
    step = prep.pca(5, scale=key == "scaled")
    up_to_signs(prepared(sd.datasets.load(data), step), R["pca"][key], 1e-8)


@pytest.mark.parametrize("share", [0.3, 0.8, 0.95])
def test_a_share_takes_the_fewest_components_that_reach_it(share):
    expected = 1 + np.searchsorted(R["pca"]["shares"], share)
    assert prepared(WINE, prep.pca(share, scale=True)).shape[1] == expected


def test_components_keep_their_digits_in_any_units():
    X = noise(0, 40, 3).drop(columns="y") * [1e9, 1, 1e-3] + [0, 1e5, 0]
    left, singular, _ = np.linalg.svd(X - X.mean(), full_matrices=False)
    up_to_signs(prepared(X.assign(y=list("ab") * 20), prep.pca(3)) / singular, left, 1e-6)


def test_dapc_has_the_posteriors_and_the_original_coefficients_of_r():
    fit = sd.lda("cultivar ~ .", WINE, prepare=prep.pca(5, scale=True))
    original = fit.canonical.original
    assert_allclose(fit.predict_proba(), R["dapc"]["proba"], atol=1e-9)
    up_to_signs(original[1:], R["dapc"]["original"], 1e-9)
    assert list(original.index) == ["Constant", *WINE.columns.drop("cultivar")]
    assert_allclose(fit.summary(None).tables["Coefficients of the original variables"], original)
    assert fit.manova()["p"].notna().all()


def test_the_original_coefficients_give_the_scores_through_every_linear_step():
    linear = [prep.savgol(5, 2, 1, columns=slice("nm1200", "nm1400")), prep.adjust("nm2500")]
    linear += [prep.scale("pareto"), prep.pca(6, columns=slice(None, "nm1300")), prep.screen(200)]
    fit = sd.lda("oil ~ .", OILS, prepare=linear, shrinkage=0.01)
    constant, *slopes = fit.canonical.original.to_numpy()
    assert_allclose(constant + SPECTRA @ slopes, fit.transform(), atol=1e-7)
    bent = sd.lda("oil ~ .", OILS, prepare=[prep.snv(), prep.pca(6)])
    constant, *slopes = bent.canonical.original.to_numpy()
    assert_allclose(constant + prepared(OILS, prep.snv()) @ slopes, bent.transform(), atol=1e-7)
    assert "columns that come out of snv()" in words(bent.summary(None))


@pytest.mark.parametrize("given", [(3, 1, 0), (11, 2, 1), (15, 4, 2), (351, 3, 0)])
def test_savgol_is_scipys_filter(given):
    assert_allclose(prepared(OILS, prep.savgol(*given)), savgol_filter(SPECTRA, *given), atol=1e-11)


def test_a_constant_column_keeps_its_place_in_a_spectrum():
    oils, step = OILS.assign(nm1120=0.0), prep.savgol(5)
    expected = savgol_filter(oils.drop(columns="oil"), 5, 2)
    assert_allclose(prepared(oils, step), expected, atol=1e-11)
    updated = quietly(sd.knn)("oil ~ .", oils).update(prepare=step)
    assert_allclose(updated.prepared(), expected, atol=1e-11)


def test_the_simple_steps_by_hand():
    def first(step):
        return prepared(TINY, step, k=1).iloc[0].tolist()

    logs = np.log([1, 2, 3])
    assert first(prep.snv()) == pytest.approx([-1, 0, 1])
    assert first(prep.log(1)) == pytest.approx(np.log([2, 3, 4]))
    assert first(prep.clr()) == pytest.approx(logs - np.log(6) / 3)
    assert first(prep.scale()) == pytest.approx([-3 / (38 / 3) ** 0.5, -1 / (34 / 3) ** 0.5, 0])
    assert first(prep.scale("pareto"))[0] == pytest.approx(-3 / (38 / 3) ** 0.25)


def test_adjust_removes_the_slopes_of_an_analysis_of_covariance():
    data = PENGUINS[["species", "bill_length_mm", "bill_depth_mm", "body_mass_g", "sex"]]
    for method in (sd.lda, sd.knn, sd.tree):  # which code a factor in three ways
        found = prepared(data, prep.adjust("log(body_mass_g) + sex"), method=method)
        assert list(found) == ["bill_length_mm", "bill_depth_mm"]
        assert_allclose(found, R["adjusted"], atol=1e-9)
    fit = sd.lda("species ~ .", data, prepare=prep.adjust("sex"))
    with pytest.raises(sd.StatdiscError, match="no column 'sex'"):
        fit.predict(data.drop(columns="sex"))


def test_earlier_steps_spare_a_covariate_and_naming_it_keeps_it():
    steps = [prep.log(), prep.adjust("w", columns="u")]
    found = sd.knn("y ~ u + w", TINY, k=1, prepare=steps).prepared()
    slope = np.log(2) / 2  # only class a varies in w
    assert_allclose(found["u"], np.log(TINY["u"]) - slope * (TINY["w"] - 3))
    assert_allclose(found["w"], np.log(TINY["w"]))


def test_adjust_lets_neighbours_see_through_a_batch_effect():
    data = shifted(200, 2, gap=3).assign(batch=np.arange(200) % 40)
    data["x0"] += 10 * np.random.default_rng(1).normal(size=40)[data["batch"]]
    assert sd.knn("y ~ . - batch", data).error().rate > 0.3
    assert sd.knn("y ~ .", data, prepare=prep.adjust("factor(batch)")).error().rate < 0.15


def test_screen_keeps_the_largest_f():
    F = pd.Series(f_classif(X := WINE.drop(columns="cultivar"), WINE["cultivar"])[0], X.columns)
    assert set(prepared(WINE, prep.screen(5))) == set(F.nlargest(5).index)


@pytest.mark.parametrize(
    ("columns", "changed"),
    [
        (None, "u v w"),
        ("v", "v"),
        ("[uw]", "u w"),
        (slice("v", "w"), "v w"),
        (slice(None, "v"), "u v"),
        (["w", "u*"], "u w"),
        (pd.Index(["u", "v"]), "u v"),
    ],
)
def test_columns_are_names_patterns_or_slices(columns, changed):
    found = prepared(TINY, prep.log(columns=columns), k=1)
    assert [name for name in found if not found[name].equals(TINY[name])] == changed.split()


def test_wavelengths_may_be_numbers():
    oils = OILS.rename(columns=lambda name: int(name[2:]) if name[0] == "n" else name)
    found = prepared(oils, prep.pca(2, columns=slice(1104, 2500)))
    assert list(found) == ["PC1", "PC2", "1100"]


def test_factors_pass_through_and_blocks_have_their_own_components():
    assert list(prepared(mixed(0), prep.pca(1), method=sd.lda)) == ["PC1", "g[T.v]", "g[T.w]"]
    found = prepared(mixed(0), prep.pca(1, columns="x1"), prep.pca(1, columns="x2"), method=sd.tree)
    assert list(found) == ["PC2.1", "PC1", "g"]
    assert found["g"].tolist() == mixed(0)["g"].tolist()


def test_a_tree_keeps_its_gaps_through_the_steps():
    data = mixed(0).assign(x1=lambda d: d["x1"].mask(d.index % 9 == 0))
    scaled = prepared(data, prep.scale(), method=sd.tree)["x1"]
    assert_allclose(scaled, (data["x1"] - data["x1"].mean()) / data["x1"].std())
    assert prepared(data, prep.pca(1), method=sd.tree)["PC1"].isna().equals(data["x1"].isna())


BAD = {
    r"clr\(\) needs values above 0, but 'v' .* 1 row\. Replace zeros": (
        prep.clr,
        {"v": [2, 0, 1, 1]},
    ),
    r"log\(\) needs values above 0, but 'u' .*offset=": (prep.log, {"u": [1, -2, 4, 9]}),
    r"snv\(\) cannot .* 'u' to 'w' has one value, such as 2\. Drop": (
        prep.snv,
        {"u": [1, 2, 2, 9], "v": [2, 8, 2, 1]},
    ),
    r"pca\(\) cannot give 4 components: the 3 columns from 'u' to 'w' .*Ask for fewer": (
        lambda: prep.pca(4),
        {},
    ),
    r"pca\(\) cannot give 3 components.* have 2 ": (
        lambda: prep.pca(3),
        {"w": TINY["u"] + TINY["v"]},
    ),
    r"pca\(\), unless it is a whole number": (lambda: prep.pca(2.0), {}),
    r"savgol\(\) needs 5 columns, and has 3\. Give a smaller window": (lambda: prep.savgol(5), {}),
    r"savgol\(\) needs an odd window, such as 5": (lambda: prep.savgol(4), {}),
    r"derivative, in savgol\(\), must be .* from 0 to 1": (lambda: prep.savgol(3, 1, 2), {}),
    r"screen\(\) cannot keep 9 of 3 columns": (lambda: prep.screen(9), {}),
    r"scale\(\) finds no column 'nm\*'": (lambda: prep.scale(columns="nm*"), {}),
    r"scale\(\) finds 'w' after 'u'": (lambda: prep.scale(columns=slice("w", "u")), {}),
    r"log\(\) takes numbers, and 'w' is not": (lambda: prep.log(columns="w"), {"w": list("pqpq")}),
    r"adjust\(\) cannot tell the effect of 'w .*Leave it out": (
        lambda: prep.adjust("w"),
        {"w": [1, 1, 2, 2]},
    ),
    r"Two steps adjust for 'w'": (lambda: [prep.adjust("w", columns=c) for c in "uv"], {}),
    r"no column 'size'": (lambda: prep.adjust("size"), {}),
    r"adjust\(\) takes terms as text": (lambda: prep.adjust(["w"]), {}),
    r"a class: write snv\(\)": (lambda: prep.snv, {}),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_names_the_step_the_column_and_the_cure(message):
    step, changes = BAD[message]
    with pytest.raises(sd.StatdiscError, match=message):
        sd.knn("y ~ .", TINY.assign(**changes), k=1, prepare=step())


def test_new_rows_are_checked_too():
    fit = sd.knn("y ~ .", TINY, k=1, prepare=prep.clr())
    with pytest.raises(sd.StatdiscError, match=r"clr\(\) needs .* 'w'"):
        fit.predict({"u": 1, "v": 1, "w": 0})
