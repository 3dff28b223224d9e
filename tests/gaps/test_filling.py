"""missing="impute": the filled values, and their place in the rule, its splits and its file."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold

import statdisc as sd
from statdisc.gaps.filling import Filling
from tests.support import dataset, mixed, noise, quietly, survey, words
from tests.support.methods import METHODS

PIMA = dataset("pima")
imputing = partial(sd.lda, missing="impute")


def with_gaps(data, share=0.15, seed=0, spared=("y",)):
    holes = np.random.default_rng(seed).random(data.shape) < share
    return data.mask(holes & ~data.columns.isin(spared))


def correlated(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2)) @ np.random.default_rng(0).normal(size=(2, columns))
    X += 0.3 * rng.normal(size=X.shape)
    return pd.DataFrame(X).add_prefix("x").assign(y=np.arange(rows) % 2)


def test_one_gappy_column_is_filled_by_its_regression_on_the_complete_rows():
    """With such a pattern, that is the estimate by maximum likelihood (Anderson, 1957)."""
    data = correlated(600, 4)
    data["x0"] = data["x0"].mask(gaps := data["x1"] > data["x1"].quantile(0.75))
    others = np.c_[np.ones(600), data[["x1", "x2", "x3"]]]
    slopes = np.linalg.lstsq(others[~gaps], data["x0"][~gaps], rcond=None)[0]
    expected = (others @ slopes).clip(data["x0"].min(), data["x0"].max())
    found = imputing("y ~ .", data).prepared()
    assert_allclose(found["x0"][gaps], expected[gaps], atol=0.02)
    assert found[~gaps].equals(data.drop(columns="y")[~gaps])


@pytest.mark.parametrize("gaps", [1, 3, 9])
def test_a_row_gets_the_conditional_mean_by_either_system(gaps):
    rng = np.random.default_rng(0)
    loadings = 0.9 * np.linalg.qr(rng.normal(size=(12, 3)))[0]
    S, x, (centre, unit) = (
        np.linalg.inv(np.eye(12) - loadings @ loadings.T),
        rng.normal(size=12),
        rng.random((2, 12)),
    )
    none = np.zeros(12, dtype=int)
    filling = Filling(none, none > 0, none - 99.0, none + 99.0, centre, unit, loadings)
    z = np.r_[S[:gaps, gaps:] @ np.linalg.solve(S[gaps:, gaps:], x[gaps:]), x[gaps:]]
    given = np.where(np.arange(12) < gaps, np.nan, centre + unit * x)
    assert_allclose(filling.filled(given[None])[0][0], centre + unit * z)


def test_vehicles_with_a_tenth_missing_are_classified_nearly_as_well():
    vehicles = with_gaps(dataset("vehicle"), 0.1, spared=["Class"])
    means = vehicles.fillna(vehicles.mean(numeric_only=True))
    assert imputing("Class ~ .", vehicles).error().rate <= 0.25
    assert sd.lda("Class ~ .", means).error().rate > 0.3


def test_wide_data_is_filled_far_better_than_by_means():
    whole, new = correlated(50, 600), correlated(50, 600, seed=1)
    fit = sd.knn("y ~ .", with_gaps(whole), missing="impute")
    for truth in (whole.drop(columns="y"), new.drop(columns="y")):
        holes = with_gaps(truth.assign(y=0)).drop(columns="y")
        errors = (fit.prepared(holes) - truth)[holes.isna()]
        assert (errors**2).mean(axis=None) < 0.15 * truth.var().mean()


def test_factors_are_filled_and_the_terms_are_computed_afterwards():
    x = np.tile([1.0, 2, 3, 11, 12, 13], 10)
    data = pd.DataFrame({"y": np.arange(60) // 6 % 2, "x": x, "g": np.where(x > 5, "high", "low")})
    data = data.assign(stage=np.where(x > 5, 7, 2), ok=x > 5, count=np.where(x > 5, 3, 0))
    formula = "y ~ x + I(x^2) + log(x) + g + factor(stage) + ok + I(count == 3) + is.na(x)"
    fit = quietly(sd.tree)(formula, with_gaps(data, 0.1), missing="impute")
    found = fit.prepared([dict.fromkeys(data) | given for given in ({"x": 12}, {"g": "low"})])
    assert found.iloc[0, 3:].tolist() == ["high", 7, True, True, False]
    assert found.iloc[1, 3:].tolist() == ["low", 2, False, False, True]
    assert found["x"][1] == pytest.approx(2, abs=0.4)
    assert_allclose(found[["I(x^2)", "log(x)"]], np.c_[found["x"] ** 2, np.log(found["x"])])


@pytest.mark.parametrize("term", ["g", "C(g, Sum)", "I(g == 'v')", "factor(code)"])
def test_a_missing_factor_counts_with_the_chances_of_its_levels(term):
    """Where x is 0, a quarter of the rows have the level v; and where it is 1, half do."""
    v = np.tile([1, 0, 0, 0, 1, 1, 0, 0], 500)
    data = pd.DataFrame({"x": np.tile(np.repeat([0, 1], 4), 500), "code": 3 * v + 2})
    data = data.assign(g=np.where(v, "v", "u"), y=np.arange(4000) // 8 % 2)
    fit = imputing(f"y ~ x + {term}", data)
    at_u, at_v = fit.prepared(data[:2]).iloc[::-1, 1]
    found = fit.prepared({"x": [0, 1], "g": [None] * 2, "code": [None] * 2}).iloc[:, 1]
    assert_allclose((found - at_u) / (at_v - at_u), [0.25, 0.5], atol=1e-3)


def test_a_filled_number_stays_in_the_learning_range():
    fit = imputing("diabetes ~ glucose + log(insulin)", PIMA)
    low = fit.prepared({"glucose": -500, "insulin": None})["log(insulin)"]
    assert low.item() == pytest.approx(np.log(PIMA["insulin"].min()))


def test_a_column_that_hardly_varied_does_not_throw_the_filling():
    data = correlated(200, 3).assign(trace=lambda d: 1e-6 * d["x0"])
    filled = imputing("y ~ .", data, shrinkage=0.5).prepared
    far, farther = (filled(data.assign(x0=np.nan, trace=t))["x0"] for t in (1e-4, 1))
    assert_allclose(far, farther)


def test_the_filling_never_sees_the_class():
    shuffled = PIMA.assign(diabetes=PIMA["diabetes"].sample(frac=1, random_state=0).to_numpy())
    for method in (sd.lda, sd.multilogit):
        fits = (method("diabetes ~ .", data, missing="impute") for data in (PIMA, shuffled))
        assert_allclose(*(fit.prepared() for fit in fits), atol=1e-9)


@pytest.mark.parametrize("method", [sd.lda, sd.multilogit, sd.naive_bayes])
def test_every_split_is_the_fit_to_its_own_rows(method):
    data, folds = with_gaps(mixed(0)), KFold(3, shuffle=True, random_state=0)
    fitted = partial(quietly(method), "y ~ ns(x1, df=2) + x2 + g", missing="impute")
    held = fitted(data).cases(how=folds)["held_out_posterior"]
    for train, test in folds.split(data):
        expected = fitted(data.iloc[train]).predict_proba(data.iloc[test]).max(axis=1)
        assert_allclose(held.iloc[test], expected, atol=1e-7)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_learns_from_all_rows_and_answers_each_alone(name, tmp_path):
    data = with_gaps(mixed(0).assign(site=np.arange(90) % 30), spared=["y", "site"])
    data["y"] = pd.Categorical(data["y"], ordered=True)
    fit = quietly(METHODS[name])("y ~ .", data, missing="impute", groups="site", priors="equal")
    new = with_gaps(mixed(1), 0.4)[::6]
    assert (fit.nobs, fit.n_dropped) == (90, 0)
    proba = fit.predict_proba(new)
    assert proba.notna().all(axis=None)
    assert_allclose(pd.concat(map(fit.predict_proba, new.to_dict("records"))), proba, atol=1e-9)
    copies = [pickle.loads(pickle.dumps(fit))]
    if name != "scikit-learn":
        quietly(fit.save)(tmp_path / "fit.json")
        copies.append(sd.load(tmp_path / "fit.json"))
    for copy in copies:
        assert_allclose(copy.predict_proba(new), proba, atol=1e-12)
        assert str(quietly(copy.summary)(None)) == str(quietly(fit.summary)(None))


@pytest.mark.parametrize("method", [sd.lda, sd.multilogit])
def test_weights_are_repeated_rows_in_any_order_and_any_units(method):
    data, w = with_gaps(survey()), 1 + np.arange(120) % 3
    fit = method("y ~ .", data, weights=w, missing="impute")
    other = data.assign(age=12 * data["age"] + 1e6).iloc[:, ::-1]
    repeated = other.loc[other.index.repeat(w)].sample(frac=1, random_state=0)
    found = method("y ~ .", repeated, missing="impute").predict_proba(other)
    assert_allclose(found, fit.predict_proba(data), atol=1e-6)


def test_any_of_pandas_types_gives_the_same_fit():
    data = with_gaps(survey().assign(g=np.resize(mixed(0)["g"], 120)))
    formula = "y ~ x1 + log(age) + factor(kids) + ok + I(g == 'u')"
    expected = imputing(formula, data).predict_proba()
    nullable = data.convert_dtypes()
    for other in (
        nullable,
        nullable.convert_dtypes(dtype_backend="pyarrow"),
        data.astype({"g": "category"}),
    ):
        fit = imputing(formula, other.set_axis(["same"] * 120))
        assert_allclose(fit.predict_proba(), expected, atol=1e-9)
        assert_allclose(fit.predict_proba(data), expected, atol=1e-9)


def test_without_gaps_the_fit_is_the_plain_one_and_still_fills_new_rows():
    iris = sd.datasets.load("iris")
    fit, plain = imputing("species ~ .", iris), sd.lda("species ~ .", iris)
    assert str(fit.summary()) == str(plain.summary())
    new = iris.assign(petal_width=np.nan)
    assert (fit.predict(new) == iris["species"]).mean() > 0.95
    expected = plain.typicality(new, missing="marginal")
    assert_allclose(fit.typicality(new), expected)
    assert_allclose(fit.cases(new)["typicality"][:50], expected["setosa"][:50])


def test_after_a_selection_the_other_variables_still_fill_the_gaps():
    fit = sd.stepwise("diabetes ~ .", PIMA, size=1, missing="impute")
    assert fit.steps["p"].isna().all()
    new = PIMA.assign(glucose=np.nan)
    assert fit.prepared(new)["glucose"].corr(PIMA["glucose"]) > 0.4
    with pytest.raises(sd.StatdiscError, match="no column 'insulin'"):
        fit.predict(new.drop(columns="insulin"))


def test_the_summary_shows_what_was_missing():
    fit = imputing("diabetes ~ .", PIMA)
    table = fit.summary(None).tables["Missing values"]
    assert table["rows"].to_dict() == {k: n for k, n in PIMA.isna().sum().items() if n}
    assert table["share"]["insulin"] == pytest.approx(374 / 768)
    assert "Rows with filled gaps: 376" in words(fit)
    assert "gaps imputed in 376 rows" in words(fit.confusion())


def test_the_shares_of_filled_gaps_are_of_the_rows_that_have_a_class():
    fit = imputing("diabetes ~ .", PIMA.assign(diabetes=PIMA["diabetes"][::2]))
    table = fit.summary(None).tables["Missing values"]
    assert table["share"]["insulin"] == pytest.approx(PIMA["insulin"][::2].isna().mean())


def test_no_plot_of_the_variables_shows_a_filled_value():
    fit = sd.kda("diabetes ~ insulin + glucose", PIMA, missing="impute")
    rugs = fit.plot("densities", x="insulin").collections[1::2]
    assert {line[0, 0] for rug in rugs for line in rug.get_segments()} <= set(PIMA["insulin"])
    notes = "".join(text.get_text() for text in fit.plot("regions").texts)
    assert f"Not drawn: {PIMA[['insulin', 'glucose']].isna().any(axis=1).sum()} rows" in notes


def test_dropping_over_a_tenth_points_to_imputing():
    def points(formula, data=PIMA):
        return "missing='impute'" in words(sd.lda(formula, data).summary(None))

    assert points("diabetes ~ .") and not points("diabetes ~ pressure + mass")
    assert not points("diabetes ~ mass", PIMA.assign(diabetes=PIMA["diabetes"][::2]))


def test_descriptive_tables_have_only_observed_values():
    by_class = PIMA.groupby("diabetes")
    normal, bayes = (f("diabetes ~ .", PIMA, missing="impute") for f in (sd.qda, sd.naive_bayes))
    for means in (normal.means, bayes.means, normal.summary(None).tables["Group means"].T):
        assert_allclose(means, by_class.mean())
    for sds in (bayes.std, normal.summary(None).tables["Standard deviations"].T):
        assert_allclose(sds, by_class.std())


def test_the_tests_of_normal_classes_are_withheld():
    fit = imputing("diabetes ~ .", PIMA)
    for test in (
        fit.anova,
        fit.manova,
        fit.distance_tests,
        fit.normality,
        lambda: fit.canonical.tests,
    ):
        with pytest.warns(sd.StatdiscWarning, match="filled values as observed"):
            assert test().filter(regex="^(?!df)").isna().all(axis=None)
    assert np.isnan([fit.box_m().statistic, fit.box_m().pvalue]).all()
    assert not [title for title in fit.summary(None).tables if "est" in title]


@pytest.mark.parametrize(("rows", "columns"), [(200, 6), (100, 20)])
def test_typicality_holds_its_level_among_rows_with_like_gaps(rows, columns):
    def flagged(seed):
        fit = imputing("y ~ .", with_gaps(correlated(rows, columns, seed), 0.2, seed))
        return (fit.typicality(with_gaps(correlated(1000, columns, 99), 0.2))[0] < 0.05).mean()

    assert np.mean([flagged(seed) for seed in range(4)]) == pytest.approx(0.05, abs=0.03)


def test_free_text_is_neither_a_factor_nor_in_the_file(tmp_path):
    data = with_gaps(mixed(0)).assign(name=[f"{'Mr' if k % 2 else 'Dr'} X{k}" for k in range(90)])
    fit = imputing("y ~ x1 + x2 + name.str.startswith('Mr')", data)
    assert fit.predict({"x1": None, "x2": 3, "name": "Mr New"}).item() == "c"
    fit.save(tmp_path / "fit.json")
    assert "X17" not in (tmp_path / "fit.json").read_text()


def test_a_search_judges_naive_bayes_as_it_is_fitted():
    fit = sd.naive_bayes("y ~ .", with_gaps(mixed(0), 0.3), missing="impute")
    tuned = sd.tune(fit, by="log_loss", laplace=[1])
    assert tuned.tuning["log_loss"][0] == pytest.approx(fit.error().log_loss)


def test_a_column_that_is_wholly_missing_is_an_error():
    for formula in ("diabetes ~ .", "diabetes ~ age + log(blank)"):
        with pytest.raises(sd.StatdiscError, match=r"'impute' cannot fill 'blank'.* Leave it out"):
            imputing(formula, PIMA.assign(blank=np.nan))
    with pytest.warns(sd.StatdiscWarning, match="Left out as empty: 'Unnamed: 9'"):
        assert imputing("diabetes ~ .", PIMA.assign(**{"Unnamed: 9": np.nan})).nobs == 768


def test_what_is_no_gap_is_not_filled():
    fit = imputing("y ~ .", with_gaps(mixed(0)))
    for name, value, message in [
        ("g", "new", "has not seen"),
        ("x1", "n/a", "x1"),
        ("x1", np.inf, "infinite"),
    ]:
        with pytest.raises(sd.StatdiscError, match=message):
            fit.predict(mixed(1)[:2].assign(**{name: value}))
    assert imputing("y ~ .", with_gaps(mixed(0), spared=())).n_dropped > 0  # those without a class


def test_a_classifier_imputes():
    data = with_gaps(noise(0, 60, 3))
    model = sd.Classifier(sd.lda, missing="impute").fit(data.drop(columns="y"), data["y"])
    assert_allclose(
        model.predict_proba(data.drop(columns="y")), imputing("y ~ .", data).predict_proba()
    )
