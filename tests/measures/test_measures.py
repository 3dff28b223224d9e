"""The l^p measure, binning and the feature report."""

import itertools
import math
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

import statdisc as sd
from tests.support import blobs, dataset, reference

ORDERS = st.sampled_from([1, 1.5, 2, 7, 400, math.inf])
SEEDS = st.integers(0, 2**32 - 1)
TABLES = arrays(int, st.tuples(st.integers(1, 4), st.integers(2, 3)), elements=st.integers(0, 9))
crowded = pytest.mark.filterwarnings("ignore:Most patterns are unique")


def factors(seed, rows=120, columns=3, levels=3):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(levels, size=(rows, columns))).add_prefix("x")
    return frame.astype("category").assign(y=rng.integers(3, size=rows))


def by_crosstab(frame, p):
    patterns = [" ".join(map(str, row)) for row in frame.drop(columns="y").to_numpy()]
    return sd.lp_distance(pd.crosstab(np.array(patterns), frame["y"].to_numpy()), p)


def cuts(x, bins, **keywords):
    frame = pd.DataFrame({"x": np.repeat(x, 2), "y": ["a", "b"] * len(x)})
    return sd.feature_measures("y ~ x", frame, bins=bins, **keywords).cuts["x"]


@given(TABLES.filter(np.any), ORDERS)
def test_it_is_the_distance_to_the_nearest_table_with_one_class_a_pattern(table, p):
    shares, distances = table / table.sum(), []
    for kept in itertools.product(range(table.shape[1]), repeat=len(table)):
        nearest = np.zeros_like(shares)
        nearest[range(len(table)), kept] = shares[range(len(table)), kept]
        gaps = [Decimal(gap) for gap in np.abs(shares - nearest).ravel()]
        power = Decimal(p)
        distances.append(max(gaps) if p == math.inf else sum(g**power for g in gaps) ** (1 / power))
    assert sd.lp_distance(table, p) == approx(float(min(distances)), rel=1e-13, abs=0)


@pytest.mark.parametrize("p", [1, 5, 100.5, 10_000])
def test_nothing_cancels_or_underflows(p):
    assert sd.lp_distance([[4600, 1]], p) == approx(1 / 4601, rel=1e-15, abs=0)
    table = np.array([[10**7, 9999, 9998], [9999, 3, 10**6]])
    powers = sum(Decimal(cell) ** Decimal(p) for cell in (9999, 9998, 9999, 3))
    exact = float(powers ** (1 / Decimal(p)) / int(table.sum()))
    for unit in (1, 2.0**1000, 2.0**-1000):
        assert sd.lp_distance(table * unit, p) == approx(exact, rel=1e-15, abs=0)


@crowded
@given(SEEDS, ORDERS)
def test_a_feature_never_raises_it(seed, p):
    frame = factors(seed)
    path = [sd.lp_measure(f"y ~ {terms}", frame, p) for terms in ("1", "x0", "x0 + x1", ".")]
    assert (np.diff(path) <= 1e-15).all()
    assert path[-1] == approx(by_crosstab(frame, p))


@given(SEEDS, ORDERS, st.integers(2, 5))
def test_an_independent_uniform_feature_scales_it(seed, p, k):
    frame = factors(seed, columns=2)
    crossed = frame.merge(pd.DataFrame({"z": list("abcde")[:k]}), how="cross")
    expected = sd.lp_measure("y ~ .", frame, p) * k ** (1 / p - 1)
    assert sd.lp_measure("y ~ .", crossed, p) == approx(expected)


@pytest.mark.parametrize("case", reference("measures")["tables"], ids=lambda case: case["data"])
def test_factors_with_missing_values_agree_with_r(case):
    frame, response = dataset(case["data"]), case["response"]
    formula = f"{response} ~ {' + '.join(case['columns'])}"
    found = [sd.lp_measure(formula, frame, p) for p in (1, 2, 3.5, math.inf)]
    assert found == approx(case["measures"], rel=1e-12)
    frame["joint"] = frame[case["columns"]].fillna("absent").agg(" ".join, axis=1)
    row = sd.feature_measures(f"{response} ~ C(joint)", frame).table.iloc[0]
    assert row["mutual_info"] == approx(case["mutual_info"], rel=1e-12)
    assert row["sym_uncertainty"] == approx(case["sym_uncertainty"], rel=1e-12)


def test_hundreds_of_features_neither_overflow_nor_collide():
    # Rows differ in one place each, so a key that lost any digit would merge two of them.
    single = pd.DataFrame(np.eye(300, dtype=bool)).add_prefix("x")
    frame = pd.concat([single.assign(y=np.arange(300) % 2)] * 2 + [single[:7].assign(y=2)])
    assert sd.lp_measure("y ~ .", frame) == approx(7 / 607)
    report = sd.feature_measures("y ~ .", frame, p=2)
    assert report.joint.loc[2, "measure"] == approx(math.sqrt(7) / 607)
    assert (report.table["rise_l2"] == 0).all()


@pytest.mark.parametrize(
    "formula", ["y ~ a + b + d", "y ~ c + a", "y ~ a:d + b", "y ~ a:b", "y ~ e + b"]
)
@pytest.mark.parametrize("missing", [False, True])
def test_factors_whose_codes_fill_or_pass_a_byte(formula, missing):
    rng, levels = np.random.default_rng(0), {"a": 15, "b": 18, "c": 255, "d": 17, "e": 257, "y": 3}
    frame = pd.DataFrame({name: rng.integers(size, size=60_000) for name, size in levels.items()})
    frame.loc[: 999 if missing else -1, "b"] = np.nan
    names = formula[4:].replace(":", " + ").split(" + ")
    if missing and ":b" in formula:  # a term is missing as a whole
        frame.loc[:999, "a"] = np.nan
    cells = frame.groupby([*names, "y"], dropna=False).size()
    expected = 1 - cells.groupby(level=names, dropna=False).max().sum() / len(frame)
    factors = frame.astype("category").apply(lambda x: x.cat.rename_categories("l{}".format))
    assert sd.lp_measure(formula, factors) == pytest.approx(expected)


def test_many_levels():
    frame = factors(0, rows=9000, columns=1, levels=700).assign(z=np.arange(9000) % 3 == 0)
    report = sd.feature_measures("y ~ .", frame, p=2)
    assert report.joint.loc[2, "measure"] == approx(by_crosstab(frame, 2))
    assert report.table.loc["x0", "alone_l2"] == approx(by_crosstab(frame[["x0", "y"]], 2))


def test_missing_is_a_category_unless_dropped():
    frame = pd.DataFrame({"x": [1, 1, 1, 1, 1, np.nan, np.nan, np.nan], "y": list("aaaabbbb")})
    for bins in ("mdl", None, 3, "width", [0.5]):
        assert sd.lp_measure("y ~ x", frame, bins=bins) == 1 / 8
    assert sd.lp_measure("y ~ x", frame, missing="drop") == 1 / 5
    assert sd.lp_measure("y ~ x", frame, subset=np.arange(8) > 1) == 1 / 6
    with pytest.raises(sd.StatdiscError, match="missing"):
        sd.lp_measure("y ~ x", frame, missing="raise")


def test_unbinned_noise_scores_zero_with_a_warning():
    with pytest.warns(sd.StatdiscWarning, match="Most patterns are unique: 100%"):
        assert sd.lp_measure("y ~ x1", blobs(), bins=None) == 0
    with pytest.warns(sd.StatdiscWarning, match="Most patterns are unique"):
        report = sd.feature_measures("y ~ x1", blobs(), bins=None)
    assert (report.joint["permuted"] == 0).all()
    assert "Most patterns are unique" in report.as_text()


@crowded
@pytest.mark.parametrize("name", reference("measures")["mdl"])
def test_mdl_cuts_are_wekas(name):
    case = reference("measures")["mdl"][name]
    found = sd.feature_measures(f"{case['response']} ~ .", dataset(name), p=1).cuts
    assert found == {column: approx(cuts, abs=1e-6) for column, cuts in case["cuts"].items()}


@crowded
def test_published_mdl_cuts():
    iris = sd.feature_measures("species ~ .", dataset("iris")).cuts
    assert np.ravel([*iris.values()]) == approx([5.55, 6.15, 2.95, 3.35, 2.45, 4.75, 0.8, 1.75])
    sonar = sd.feature_measures("object ~ .", dataset("sonar")).cuts
    assert np.bincount([len(found) for found in sonar.values()]).tolist() == [39, 21]


def test_unsupervised_cuts():
    x = [0, 1, 2, 3, 4, 20]
    assert cuts(x, 3) == cuts(x, ("frequency", 3)) == [1.5, 3.5]
    assert cuts(x, ("width", 4)) == [5, 10, 15]
    assert cuts(x, "width") == approx(range(2, 20, 2))
    assert cuts(x, [3, 1, math.inf]) == cuts(x, {"x": np.array([1, 3])}) == [1, 3]
    assert cuts([0, *[1] * 9], 2) == [0.5]
    assert cuts([7, 7], 2) == cuts([7, 7], "width") == []


def test_a_value_on_a_cut_is_in_the_bin_below():
    frame = pd.DataFrame({"x": [1, 1, 2, 2, 3, 3], "y": list("aaaabb")})
    assert sd.lp_measure("y ~ x", frame, bins=[2]) == 0
    frame["x"] = np.repeat([1 + 2**-52, 1 + 2**-52, 1 + 2**-51], 2)
    assert sd.lp_measure("y ~ x", frame, bins=2) == 0


@pytest.mark.parametrize("bins", ["mdl", 4, ("width", 6)])
@pytest.mark.parametrize(("scale", "shift"), [(1, 1e9), (1e-12, 0), (1e12, 0)])
def test_units_order_and_labels_do_not_matter(bins, scale, shift):
    iris = dataset("iris").drop(columns="sepal_length")
    other = iris.sample(frac=1, random_state=0).iloc[:, ::-1].copy()
    other.iloc[:, 1:] = other.iloc[:, 1:] * scale + shift
    other["species"] = other["species"].map({"setosa": 3, "versicolor": 1, "virginica": 2})
    one, two = (sd.feature_measures("species ~ .", d, bins=bins) for d in (iris, other))
    pd.testing.assert_frame_equal(one.joint, two.joint)
    pd.testing.assert_frame_equal(one.table, two.table, check_like=True)


@crowded
@given(SEEDS, st.sampled_from(["mdl", 3, ("width", 3), None]))
def test_weights_equal_repeated_rows(seed, bins):
    frame = blobs().round(1).assign(f=factors(seed)["x0"])
    w = np.random.default_rng(seed).integers(4, size=len(frame))
    weighted = sd.feature_measures("y ~ .", frame, bins=bins, weights=w)
    repeated = sd.feature_measures("y ~ .", frame.loc[frame.index.repeat(w)], bins=bins)
    assert weighted.cuts == repeated.cuts
    assert weighted.as_text() == repeated.as_text()


@pytest.mark.parametrize("weight", [0.001, 1.5, 1e12])
@crowded
def test_fractional_and_huge_weights(weight):
    frame = factors(1).assign(w=weight)
    joint = sd.feature_measures("y ~ .", frame, weights="w").joint
    assert joint["measure"].tolist() == approx([by_crosstab(factors(1), p) for p in joint.index])
    assert (joint["permuted"] <= joint["no_features"] + 1e-8).all()


def test_the_report_follows_its_definitions():
    frame = factors(3, rows=400, columns=5, levels=2)
    report = sd.feature_measures("y ~ .", frame, p=(1, 2.5))
    for p in (1, 2.5):
        joint = by_crosstab(frame, p)
        assert report.joint.loc[p, "measure"] == approx(joint)
        assert report.joint.loc[p, "no_features"] == approx(by_crosstab(frame[["y"]], p))
        for term, row in report.table.iterrows():
            assert row[f"alone_l{p}"] == approx(by_crosstab(frame[[term, "y"]], p))
            assert row[f"rise_l{p}"] == approx(by_crosstab(frame.drop(columns=term), p) - joint)


def test_the_baseline_of_countless_cases_is_the_measure_under_independence():
    frame = pd.DataFrame({"x": list("uuuv"), "y": list("aabb")})
    joint = sd.feature_measures("y ~ x", frame, weights=[1e12] * 4).joint
    # Half of each pattern is outvoted: 3/8 and 1/8 of all cases.
    expected = [np.linalg.norm([3 / 8, 1 / 8], p) for p in joint.index]
    assert joint["permuted"].tolist() == approx(expected, abs=1e-4)


def test_the_baseline_is_the_mean_over_all_shuffles():
    frame = pd.DataFrame({"x": list("uuuvvwz"), "y": list("aaabbcc")})
    shuffles = set(itertools.permutations(frame["y"]))
    tables = [np.eye(4)[[0, 0, 0, 1, 1, 2, 3]].T @ np.equal.outer(y, list("abc")) for y in shuffles]
    joint = sd.feature_measures("y ~ x", frame, permutations=2000).joint
    for p, row in joint.iterrows():
        exact = [sd.lp_distance(table, p) for table in tables]
        assert row["permuted"] == approx(np.mean(exact), abs=4 * np.std(exact) / 2000**0.5 + 1e-12)
        assert row["permuted_sd"] == approx(np.std(exact), rel=0.1, abs=1e-12)


def test_terms_with_several_columns_are_one_feature():
    frame = blobs().assign(f=factors(0)["x0"], g=factors(0)["x1"])
    report = sd.feature_measures("y ~ f:g + poly(x1, 2)", frame, bins=2)
    assert report.table["levels"].to_dict() == {"f:g": 9, "poly(x1, 2)": 4}
    assert report.table.loc["f:g", "alone_l1"] == sd.lp_measure("y ~ f + g", frame)


def test_the_report_owns_up_to_terms_with_one_bin():
    frame = pd.DataFrame({"a": [0, 0, 1, 1] * 20, "b": [0, 1] * 40, "y": list("nyyn") * 20})
    report = sd.feature_measures("y ~ .", frame)
    assert report.joint.loc[1, "measure"] == 0.5
    assert "2 terms with one bin: 'a', 'b'" in " ".join(report.as_text().split())
    cured = sd.feature_measures("y ~ .", frame, bins=4)
    assert cured.table["rise_l1"].tolist() == [0.5, 0.5]
    assert "one bin" not in cured.as_text()


def test_the_report_prints_exports_and_pickles():
    iris = dataset("iris").rename(columns={"petal_width": "<b>$5"})
    report = pickle.loads(pickle.dumps(sd.feature_measures("species ~ .", iris)))
    assert max(map(len, repr(report).splitlines())) <= 80
    assert "0.8, 1.75" in repr(report)
    assert "&lt;b&gt;$5" in report.as_html()
    assert report.tables["Each term alone"].index[0] == "<b>$5"


def test_the_plot_shows_the_best_terms_first():
    report = sd.feature_measures("species ~ .", dataset("iris"))
    ax = report.plot(p=2, most=2)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["petal_width", "petal_length"]
    drawn = ax.collections[1].get_offsets()[:, 0].tolist()
    assert drawn == report.table["alone_l2"].nsmallest(2).tolist()
    with pytest.raises(sd.StatdiscError, match="not 3"):
        report.plot(p=3)


def test_a_fit_reports_on_its_own_rows_and_terms():
    penguins, formula = dataset("penguins"), "species ~ bill_length_mm + sex + island"
    expected = sd.feature_measures(formula, penguins, missing="drop").table
    pd.testing.assert_frame_equal(sd.lda(formula, penguins).feature_measures().table, expected)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"p": 0.5}, "at least 1"),
        ({"p": math.nan}, "at least 1"),
        ({"p": "2"}, "at least 1"),
        ({"p": []}, "at least 1"),
        ({"bins": "mld"}, "Did you mean 'mdl'"),
        ({"bins": 0}, "number of bins"),
        ({"bins": True}, "number of bins"),
        ({"bins": 2.5}, "list of cuts"),
        ({"bins": ("mdl", 3)}, "kind of bins"),
        ({"bins": {"x11": 3}}, "Did you mean 'x1'"),
        ({"missing": "keep"}, "missing must be"),
    ],
)
@pytest.mark.parametrize("function", [sd.lp_measure, sd.feature_measures])
def test_bad_keywords(function, keywords, message):
    with pytest.raises(sd.StatdiscError, match=message):
        function("y ~ .", blobs(), **keywords)


@pytest.mark.parametrize(
    "table", [[1, 2], [[1, -1]], [[0, 0]], [[1, np.nan]], [["a", "b"]], [[1], [1, 2]], [[]]]
)
def test_bad_tables(table):
    with pytest.raises(sd.StatdiscError, match="table"):
        sd.lp_distance(table)


def test_the_measure_of_many_rows_is_that_of_their_table(pools):
    codes = np.random.default_rng(0).integers(5, size=(250_000, 4))
    frame = pd.DataFrame(codes, columns=list("abcy"))
    table = np.sort(frame.value_counts().unstack("y").to_numpy(), axis=1)[:, :-1] / len(frame)
    found = sd.lp_measure("y ~ .", frame.astype("category"), p=2)
    assert pools
    assert found == pytest.approx(np.linalg.norm(table))
