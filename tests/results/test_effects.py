"""Effects, intervals, shares and paths, for every method."""

import pickle

import duckdb
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from scipy.stats import chi2, t

import statdisc as sd
from statdisc.formula.profile import Profile
from tests.support import HERE, dataset, mixed, quietly, shifted, survey, words
from tests.support.methods import METHODS

DATA = mixed(0).astype({"y": pd.CategoricalDtype(list("abc"), ordered=True)})
NEW = mixed(1)[::9]
BOUNDS = ["estimate", "lower", "upper"]
BANDED = {"lda", "qda", "fisher", "multilogit", "firth", "ordinal"}
LINEAR = ["lda", "shrunk lda", "reduced fisher", "plsda", "multilogit", "ridge", "elastic net"]


def top_two(fit, new):
    p = np.sort(fit.predict_proba(new), axis=1)
    return np.log(p[:, -1] / p[:, -2])


@pytest.mark.parametrize("name", METHODS)
def test_an_effect_is_the_mean_probability_with_the_variable_set(name):
    fit = quietly(METHODS[name])("y ~ x1 + x2 + I(x1 * x2)", DATA)
    found = (
        fit.effects("x1", at=[-1, 2])
        if name != "select"
        else fit.effects(fit.selected[0][:2], at=[-1, 2])
    )
    x = found.columns[0]
    w = fit.priors[DATA["y"]].to_numpy() / DATA.groupby("y", observed=True)["y"].transform("size")
    expected = [w @ fit.predict_proba(DATA.assign(**{x: value})) for value in (-1, 2)]
    assert_allclose(found["estimate"], np.ravel(expected), atol=1e-12)
    assert list(found) == [x, "class", *BOUNDS]
    cases = fit.predict_interval(NEW)
    assert_allclose(cases["estimate"], fit.predict_proba(NEW).stack(), atol=1e-12)
    for table in (found, cases):
        if name in BANDED:
            assert (table["lower"] <= table["estimate"]).all() and (
                table["upper"] > table["lower"]
            ).all()
        else:
            assert table["lower"].isna().all() and "There are no bounds" in table.note
    assert len(fit.plot("effects", x=x).collections) > 0


@pytest.mark.parametrize(
    ("method", "columns", "bounded"),
    [(sd.lda, 13, True), (sd.lda, 14, False), (sd.qda, 12, True), (sd.qda, 13, False)],
)
def test_an_average_has_no_bounds_where_noise_biases_it(method, columns, bounded):
    # sqrt(1/50 + 1/50) is 0.2, and the limits are 2.75 for 0.2 p and 30 for 0.2 p^2.
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(100, columns))).add_prefix("x")
    fit = method("y ~ .", data.assign(y=["a", "b"] * 50))
    table = fit.effects("x0", at=0)
    assert table["lower"].notna().all() == bounded == ("over='typical'" not in table.note)
    assert fit.effects("x0", at=0, over="typical")["lower"].notna().all()
    assert ("CI)" in fit.plot("effects", x="x0", at=[0, 1]).get_ylabel()) == bounded


def test_ldas_bounds_have_the_large_sample_variance_of_its_log_odds():
    means = pd.DataFrame({"x": [-1.0, 1.0], "z": [0.0, 0.0]}, index=["a", "b"])
    fit = sd.from_moments(means, np.eye(2), [10**5, 10**5], priors="equal")
    lower, upper = fit.predict_interval({"x": 1, "z": 3}).loc[1, ["lower", "upper"]]
    # The squared distances from the means are 13 and 9. With u = (1, 3) and d = (2, 0), the
    # covariance adds (u'u d'd + (u'd)^2) / (2 n).
    variance = (13 + 9 + (10 * 4 + 4) / 2) / 10**5
    width = np.log(upper / (1 - upper) * (1 - lower) / lower)
    assert width == pytest.approx(2 * 1.96 * variance**0.5, rel=1e-3)


def test_very_many_classes_have_no_bounds():
    data = pd.DataFrame({"y": np.arange(510) % 51, "x": np.random.default_rng(0).normal(size=510)})
    assert "over 50 classes" in sd.lda("C(y) ~ x", data).predict_interval({"x": 0}).note
    assert sd.lda("C(y) ~ x", data[data["y"] < 50]).effects("x", at=0)["lower"].notna().all()


def test_by_and_held_values_are_set_too_and_weights_are_cases():
    w = np.arange(90) % 3 + 1
    fit = sd.multilogit("y ~ ns(x1, 2) * g + x2", DATA, weights=w, penalty="firth")
    found = fit.effects("x1", "g", {"x1": [0, 1], "x2": 0.5})
    assert found[["x1", "g"]][::3].to_numpy().tolist() == [[x, g] for g in "uvw" for x in (0, 1)]
    assert_allclose(
        found["estimate"][-3:], fit.predict_proba({"x1": 1, "g": "w", "x2": 0.5}).iloc[0]
    )
    repeated = fit.update(data=DATA.loc[DATA.index.repeat(w)], weights=None)
    pd.testing.assert_frame_equal(fit.effects("x1", "x2"), repeated.effects("x1", "x2"), rtol=1e-5)


def test_effects_go_through_steps_and_hold_filled_values_fixed():
    wine = dataset("wine")
    fit = sd.lda("cultivar ~ .", wine, prepare=[sd.prep.log(), sd.prep.pca(3)])
    expected = fit.predict_proba(wine.assign(alcohol=12)).mean()
    assert_allclose(fit.effects("alcohol", at=12)["estimate"], expected)
    gappy = DATA.assign(x2=DATA["x2"].mask(DATA.index % 4 == 0))
    fit = sd.multilogit("y ~ x1 + x2", gappy, missing="impute")
    expected = fit.predict_proba(fit.prepared().assign(x1=3)).mean()
    assert_allclose(fit.effects("x1", at=3)["estimate"], expected)


def test_a_source_and_a_loaded_fit_give_the_frames_effects(tmp_path):
    fit, data = sd.lda("y ~ x1 + x2 + g", mixed(0)), mixed(0)
    streamed = sd.lda("y ~ x1 + x2 + g", duckdb.from_df(data))
    pd.testing.assert_frame_equal(streamed.effects("x1", "g"), fit.effects("x1", "g"))
    streamed.save(tmp_path / "fit.json")
    loaded = sd.load(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(loaded.effects("x1", over=data), fit.effects("x1"))
    pd.testing.assert_frame_equal(loaded.explain(NEW), fit.explain(NEW))
    typical = {"x1": 1, "x2": data["x2"].median(), "g": data["g"].mode()[0]}
    found = loaded.effects("x1", at=1, over="typical")
    assert_allclose(found[BOUNDS], fit.predict_interval(typical)[BOUNDS])
    with pytest.raises(sd.StatdiscError, match="over='typical'"):
        loaded.effects("x1")


def test_the_linear_rules_interval_by_hand():
    """For one column, the variance of the log odds has a part of the means, the priors and s."""
    data = shifted(60, 1, share=0.4)
    by_class, x, freedom = data.groupby("y")["x0"], 1.3, 58
    (m0, m1), n = by_class.mean(), by_class.size().to_numpy()
    k, variance = (freedom - 2) / freedom, by_class.var() @ (n - 1) / freedom
    squares = np.array([x - m0, x - m1]) ** 2 / variance
    linear = k * (squares[0] - squares[1]) / 2
    centre = np.log(n[1] / n[0]) + linear + (1 / n[1] - 1 / n[0]) / 2
    of_means = t.ppf(0.975, freedom) ** 2 * (squares + 1) @ (1 / n)
    of_s = linear * (chi2.ppf([0.025, 0.975], freedom) / (freedom - 2) - 1)  # linear is above 0
    found = sd.lda("y ~ x0", data).predict_interval({"x0": x}).iloc[1]
    bounds = centre + np.array([-1, 1]) * np.sqrt(of_means + of_s**2)
    assert_allclose([found["lower"], found["upper"]], expit(bounds))


def test_a_clear_case_stays_clear_in_a_small_sample():
    iris = dataset("iris")
    for method, each in [(sd.lda, 6), (sd.qda, 15)]:
        fit = method("species ~ .", iris.groupby("species").head(each))
        assert fit.predict_interval(iris[:1])["lower"][0] > 0.999


def test_a_table_says_why_it_is_blank_or_far_out():
    fit = sd.multilogit("risk ~ log(age)", dataset("south_german"))
    assert "undefined" in fit.effects("age", at=[-1, 30]).note
    assert "far outside the learning range: age" in fit.effects("age", at=400).note
    assert "outside" not in fit.effects("age").note
    assert "blank" in fit.predict_interval({"age": [np.nan]}).note


@pytest.mark.parametrize("method", [sd.lda, sd.qda, sd.multilogit, sd.ordinal])
def test_bounds_ignore_units_and_survive_extreme_cases(method):
    fit = method("y ~ x1 + x2", DATA)
    moved = method("y ~ x1 + x2", DATA.assign(x1=DATA["x1"] * 1e-3 + 1e3))
    found = moved.predict_interval(NEW.assign(x1=NEW["x1"] * 1e-3 + 1e3))
    assert_allclose(found[BOUNDS], fit.predict_interval(NEW)[BOUNDS], atol=1e-4)
    far = fit.predict_interval({"x1": [50, -1e4, np.nan], "x2": [0, 0, 0]})[BOUNDS]
    assert far[:6].stack().between(0, 1).all() and far[6:].isna().all(axis=None)


@pytest.mark.parametrize(
    ("why", "fit"),
    [
        ("with groups", lambda: sd.lda("y ~ x1", DATA, groups=DATA.index // 5)),
        ("after a calibration", lambda: sd.calibrate(sd.multilogit("y ~ x1", DATA))),
        ("too few", lambda: sd.qda("y ~ x1 + x2", DATA.groupby("y", observed=True).head(6))),
    ],
)
def test_bounds_that_would_not_hold_are_withheld(why, fit):
    table = quietly(fit)().effects("x1")
    assert table["lower"].isna().all() and why in table.note


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("x3",), "x must be one of .* not 'x3'"),
        (("x1", "G"), "Did you mean 'g'"),
        (("x1", "x1"), "both 'x1'"),
        (("g", None, ["u", "z"]), "'z'"),
        (("x1", None, ["low"]), "'x1'"),
        (("x1", None, {"z": 1}), "Each key of at"),
        (("x1", None, {"x2": [1, 2]}), "Pass that as by="),
        (("x1", None, []), "must have a value"),
        (("x1", "x2", {"x1": range(200), "x2": range(200)}), "the limit is 10,000"),
    ],
)
def test_an_unknown_variable_or_level_is_named(arguments, message):
    with pytest.raises(sd.StatdiscError, match=message):
        sd.lda("y ~ .", DATA).effects(*arguments)


def test_variables_of_any_type_or_name_have_their_own_values():
    data = survey().rename(columns={"x1": "class", "x2": "baseline"})
    fit = sd.multilogit("y ~ `class` + baseline + factor(kids) + ok + cut(age, 3)", data)
    assert list(fit.effects("class"))[:2] == ["class_", "class"]
    assert fit.effects("kids", "ok")[["kids", "ok"]][::3].to_numpy().tolist() == [
        [kids, ok] for ok in (False, True) for kids in range(4)
    ]
    assert fit.effects("age")["estimate"].notna().all()
    assert list(fit.explain(data[:1])) == ["class", "baseline_", "kids", "ok", "age", "baseline"]


def test_the_plot_has_a_panel_for_each_level_and_the_users_words():
    fit = sd.multilogit("y ~ x1 * g", DATA, penalty="firth")
    labels = {"x1": "Dose, $ per $", "g": "Ward", "v": "Second", "y": "Outcome", "b": "Better"}
    panels = fit.plot("effects", x="x1", by="g", labels=labels).figure.axes
    assert [ax.get_title() for ax in panels] == ["Ward: u", "Ward: Second", "Ward: w"]
    assert [text.get_text() for text in panels[-1].get_legend().texts] == ["a", "Better", "c"]
    assert panels[0].figure.get_supxlabel() == r"Dose, \$ per \$"
    expected = fit.effects("x1", "g").query("g == 'v' and `class` == 'b'")
    assert_allclose(panels[1].lines[1].get_xydata(), expected[["x1", "estimate"]])
    one = fit.plot("effects", x="x1", by="g", positive="b")
    assert_allclose(one.lines[1].get_ydata(), expected["estimate"])
    figure, (_, right) = plt.subplots(1, 2)
    assert fit.plot("effects", right, x="g", by="x1") is right and len(figure.axes) == 4


@pytest.mark.parametrize("name", LINEAR)
def test_the_shares_sum_to_the_log_odds(name, tmp_path):
    fit = quietly(METHODS[name])(
        "y ~ ns(x1, 2) + x2 * g + I(x1 * x2)", DATA, priors=[0.5, 0.3, 0.2]
    )
    fit.save(tmp_path / "fit.json")
    found = sd.load(tmp_path / "fit.json").explain(NEW)
    assert set(found) == {"x1", "x2", "g", "baseline"} and found.index.equals(NEW.index)
    assert_allclose(found.sum(axis=1), top_two(fit, NEW), atol=1e-8)
    typical = {"x1": DATA["x1"].median(), "x2": DATA["x2"].median(), "g": DATA["g"].mode()[0]}
    assert_allclose(fit.explain(typical).drop(columns="baseline"), 0, atol=1e-10)


def test_an_interaction_is_shared_out_by_shapleys_rule():
    data = shifted(200, 3)
    fit = sd.multilogit("y ~ x0 * x1 + x2", data)
    b, (s, u, v), case = fit.params[1], data.median()[:3], {"x0": 4, "x1": 2, "x2": -1}
    expected = [
        (4 - s) * (b["x0"] + b["x0:x1"] * (2 + u) / 2),
        (2 - u) * (b["x1"] + b["x0:x1"] * (4 + s) / 2),
        (-1 - v) * b["x2"],
    ]
    assert_allclose(fit.explain(case).iloc[0, :3], expected)
    shown = fit.explain(case).relabel({0: "Well", 1: "Ill"}).tables["Shares of the log odds"]
    assert shown[["class", "against"]].to_dict("index") == {0: {"class": "Ill", "against": "Well"}}


def test_shares_go_through_steps_gaps_and_calibration():
    wine = dataset("wine")
    plain = sd.lda("cultivar ~ log(alcohol) + log(ash) + log(hue)", wine)
    steps = sd.lda("cultivar ~ alcohol + ash + hue", wine, prepare=[sd.prep.log(), sd.prep.pca(3)])
    assert_allclose(steps.explain(), plain.explain(), atol=1e-8)
    gappy = DATA.assign(
        x2=DATA["x2"].mask(DATA.index % 4 == 0), g=DATA["g"].mask(DATA.index % 7 == 0)
    )
    filled, calibrated = (
        sd.lda("y ~ x1 * x2 + x1 * g", gappy, missing="impute"),
        sd.calibrate(plain),
    )
    two = sd.svm("y ~ x0 + x1", shifted(80, 2), priors=[0.3, 0.7])
    for fit, new in [(filled, gappy), (calibrated, wine), (two, shifted(9, 2))]:
        assert_allclose(fit.explain(new).sum(axis=1), top_two(fit, new), atol=1e-7)
    dropped = sd.lda("y ~ x1 * x2", gappy).explain()
    assert dropped["x1"].isna().tolist() == gappy["x2"].isna().tolist()


def test_the_ordinal_shares_sum_to_the_log_odds_of_a_side():
    fit = sd.ordinal("y ~ x1 + x2", DATA)
    p = fit.predict_proba(NEW).to_numpy()
    first, second = np.argsort(-p)[:, :2].T
    sides = [
        row[: a + 1].sum() if b > a else row[a:].sum()
        for row, a, b in zip(p, first, second, strict=True)
    ]
    assert_allclose(fit.explain(NEW).sum(axis=1), logit(sides))


@pytest.mark.parametrize("method", [sd.tree, sd.c45])
def test_a_trees_path_ends_in_the_leaf_that_predicts(method):
    fit = method("y ~ .", DATA)
    paths = fit.explain(NEW)
    ends = paths.groupby(level=0).tail(1)
    assert fit.nodes.loc[ends["node"], "is_leaf"].all()
    assert ends["prediction"].tolist() == fit.predict(NEW).tolist()
    assert_allclose(ends["probability"], fit.predict_proba(NEW).max(axis=1))
    for row, step in paths[paths["split"].str.startswith("x")].iterrows():
        assert (
            eval(step["split"], dict(NEW.loc[row]))
            and step["value"] == NEW.loc[row, step["split"][:2]]
        )
    assert "missing" in fit.explain(NEW.assign(x1=np.nan, x2=np.nan)).note


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("qda", "not linear"),
        ("knn", "distances"),
        ("svm", "several classes"),
        ("scikit-learn", "code"),
    ],
)
def test_other_methods_say_why_they_have_no_shares(name, why):
    with pytest.raises(sd.StatdiscError, match=why):
        METHODS[name]("y ~ x1 + x2", DATA).explain(NEW)


def test_an_older_file_has_effects_over_a_frame():
    fit, rows = sd.load(HERE / "released/fits-10/multilogit.json"), mixed(3)
    expected = fit.predict_proba(rows.assign(x1=1)).mean()
    assert_allclose(fit.effects("x1", at=1, over=rows)["estimate"], expected)


def test_a_sources_rare_extreme_is_among_the_values():
    data = pd.DataFrame({"y": ["a", "b"] * 30_000, "z": np.arange(60_000) % 3})
    data.loc[100, "z"] = 7  # a row that the fit does not keep
    effects = sd.lda("y ~ z", duckdb.from_df(data)).effects("z")
    assert effects["z"].unique().tolist() == [0, 1, 2, 7]


def test_a_source_may_have_durations():
    data = DATA.assign(stay=pd.to_timedelta(np.arange(90) % 31, unit="D"))
    fits = (sd.lda("y ~ x1 + I(stay.dt.days)", each) for each in (data, duckdb.from_df(data)))
    assert_allclose(*(fit.effects("x1")["estimate"] for fit in fits))


@pytest.mark.parametrize("at", [["zz", "u"], ["u", "zz"], ["u", "u", "zz"]])
def test_an_older_file_names_an_unknown_level(at):
    with pytest.raises(sd.StatdiscError, match="'zz', which the fit has not seen"):
        sd.load(HERE / "released/fits-10/multilogit.json").effects("g", at=at, over=mixed(3))


def test_a_date_has_effects_over_a_frame():
    data = DATA.assign(day=pd.date_range("2020-01-01", periods=90, freq="20D"))
    fit, day = sd.lda("y ~ x1 + I(day.dt.year)", data), pd.Timestamp("2021-01-01")
    expected = fit.predict_proba(data.assign(day=day)).mean()
    assert_allclose(fit.effects("day", at=[day], over=data)["estimate"], expected)


def test_shares_that_were_sorted_in_place_name_no_other_cases_classes():
    data = pd.DataFrame({"y": list("aaabbb"), "x": [1.0, 2, 3, -1, -2, -3]})
    shares = sd.lda("y ~ x", data).explain({"x": [2, -3]})
    shares["total"] = shares.sum(axis=1)
    assert shares.tables["Shares of the log odds"]["class"].tolist() == ["a", "b"]
    shares.iloc[:] = shares.to_numpy()[::-1].copy()
    assert "class" not in shares.tables["Shares of the log odds"]


def test_a_value_far_outside_is_marked(tmp_path):
    fit = sd.tree("risk ~ log(age) + duration + housing", dataset("south_german"))  # 19 to 75
    new = {"age": [19, 100, 110, np.nan], "duration": [4, 4, -99, 500], "housing": ["own"] * 4}
    fit.save(tmp_path / "fit.json")
    for each in (fit, sd.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        cases = each.cases(new)
        assert cases["outside"].tolist() == ["", "", "duration, age", "duration"]
        assert cases["out_of_range"].tolist() == [False, False, True, True]


def test_a_profile_has_rs_quartiles_and_no_ones_extreme_or_free_text(tmp_path):
    rng = np.random.default_rng(0)
    data = shifted(300, 2).assign(note=[f"name {k}" for k in range(300)], w=rng.integers(1, 4, 300))
    fit = sd.lda("y ~ x0 + x1 + nchar(note)", data, weights="w")
    profile: Profile = fit._origin.profile
    cases = data.loc[data.index.repeat(data["w"]), ["x0", "x1"]]
    assert_allclose(profile.spreads[:, 1:4], cases.quantile([0.25, 0.5, 0.75]).T)
    fit.save(tmp_path / "fit.json")
    text = (tmp_path / "fit.json").read_text()
    assert "name " not in text and repr(data["x0"].max().item()) not in text
    with pytest.raises(sd.StatdiscError, match="typical value of 'note'"):
        fit.explain(data)


def test_a_large_sources_range_is_that_of_all_its_rows():
    data = shifted(60_000, 2)
    data.loc[31_234, "x1"] = 1000
    fit = sd.lda("y ~ .", duckdb.from_df(data))
    assert fit.cases({"x0": [0, 0], "x1": [1400, 1600]})["out_of_range"].tolist() == [False, True]
    assert_allclose(fit._origin.profile.spreads[:, 2], data.median()[:2], atol=0.05)
    rare = data.assign(g=np.where(data.index == 777, "rare", np.where(data.index % 3, "a", "b")))
    levels = sd.lda("y ~ x0 + relevel(g, 'b')", duckdb.from_df(rare)).effects("g")["g"]
    assert set(levels) == {"a", "b", "rare"}
    assert "60,000 learning rows" in words(fit.effects("x0"))
