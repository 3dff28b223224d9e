"""The figures of each subgroup, and their heterogeneity."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.metrics import roc_auc_score

import statdisc as sd
from tests.support import mixed, shifted, words
from tests.support.cohorts import FIT, GBSG, R
from tests.support.sources import arrow

DATA = shifted(240, 2).assign(site=np.arange(240) % 3)


def test_subgroups_of_a_new_cohort_are_those_of_proc_and_metafor():
    error, study = FIT.error(GBSG, within="ages"), FIT.diagnostics(how=GBSG, within="ages")
    for found in (error, study):
        assert_allclose(found.subgroups[["auc", "auc_lower", "auc_upper"]], R["areas"], 1e-7)
        assert_allclose(found.heterogeneity.loc["auc"], R["pooled_auc"], 1e-5, 1e-7)
    assert_allclose(error.heterogeneity.loc["rate"], R["pooled_rate"], 1e-5, 1e-7)
    assert_allclose(study.subgroups["calibration_slope"], R["slopes"], 1e-6)
    # Ours has the sandwich variance where that is the greater.
    assert_allclose(study.heterogeneity.loc["calibration_slope"][:4], R["pooled_slope"][:4], 0.05)


@pytest.mark.parametrize("given", [{}, {"groups": "id"}])
def test_a_subgroup_of_test_data_has_the_figures_of_its_own_rows(given):
    fit = sd.lda("y ~ x0 + x1", DATA.assign(id=np.arange(240) // 4), **given)
    test = shifted(300, 2, seed=1).assign(site=np.arange(300) % 3, id=np.arange(300) // 6)
    errors, studies = fit.error(test, within="site"), fit.diagnostics(how=test, within="site")
    for site, rows in test.groupby("site"):
        alone, row = fit.error(rows), errors.subgroups.loc[site]
        for of in ["rate", "auc"]:
            assert_allclose(
                row.filter(regex=f"^{of}"), [getattr(alone, of), *alone.conf_int(of=of)]
            )
        assert_allclose(
            studies.subgroups.loc[site][2:], fit.diagnostics(how=rows).table.values.ravel()
        )


@pytest.mark.parametrize(
    "how",
    ["apparent", "cv", "loo", sd.CV(3, 12), sd.Subsample(30), sd.Bootstrap(30, ".632")],
    ids=str,
)
@pytest.mark.parametrize("weights", [None, np.arange(240) % 4])
def test_the_subgroups_errors_average_to_the_whole(how, weights):
    found = sd.lda("y ~ x0 + x1", DATA, weights=weights).error(how, within="site")
    table, exact = found.subgroups, not isinstance(how, sd.Subsample)
    assert table["n"].sum() == (240 if weights is None else 360)
    assert np.average(table["rate"], weights=table["n"]) == pytest.approx(
        found.rate, 1e-9 if exact else 0.02
    )


def test_held_out_predictions_stay_with_their_rows_after_gaps_and_a_subset():
    frame = DATA.assign(x1=DATA["x1"].mask(DATA.index % 7 == 0)).sample(frac=1, random_state=0)
    found = sd.lda("y ~ x0 + x1", frame, subset=frame["x0"] > -1.5).error(within="site")
    rows = frame.loc[found.proba.index].assign(p=found.proba[1])
    expected = [roc_auc_score(each["y"], each["p"]) for _, each in rows.groupby("site")]
    assert_allclose(found.subgroups["auc"], expected)


def test_holding_out_each_centre_tests_it_on_the_rule_from_the_others():
    found = sd.lda("y ~ x0 + x1", DATA).error(sd.CV("site"), within="site").subgroups
    for site, rows in DATA.groupby("site"):
        alone = sd.lda("y ~ x0 + x1", DATA.drop(rows.index)).error(rows)
        assert found.loc[site, ["rate", "auc"]].tolist() == pytest.approx([alone.rate, alone.auc])


def test_small_subgroups_get_pearsons_test_also_with_no_errors():
    rule = sd.lda("y ~ x", pd.DataFrame({"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]}))
    counts = np.array([[0, 12], [2, 8], [5, 10]])
    x = np.repeat([-1, 1] * 3, counts.ravel())
    test = pd.DataFrame({"x": x, "y": 1, "site": np.repeat([*"abc"], counts.sum(axis=1))})
    found = rule.error(test, within="site").heterogeneity
    assert found.loc["rate", "q"] == pytest.approx(stats.chi2_contingency(counts)[0])
    assert found.loc["auc", "subgroups"] == 0


def test_a_subgroup_of_one_class_keeps_the_figures_that_it_has():
    frame = DATA.assign(site=DATA["site"].mask(DATA.index >= 210, 9))
    study = sd.lda("y ~ x0 + x1", frame).diagnostics(within="site")
    row = study.subgroups.loc[9]
    assert row[["n", "events"]].tolist() == [30, 0]
    assert row[["auc", "sensitivity", "calibration_slope"]].isna().all()
    assert row["specificity_lower"] < row["specificity"] <= row["specificity_upper"]
    assert study.heterogeneity.loc[["auc", "specificity"], "subgroups"].tolist() == [3, 4]


def test_labels_as_people_type_them_give_the_same_subgroups():
    fit, names = sd.lda("y ~ x0 + x1", DATA), np.array(["a", "b", "c"], dtype=object)[DATA["site"]]
    untidy = names + np.where(DATA.index % 5, "", " ")
    untidy[:3], names[:3] = [None, "", " "], None
    clean, typed = (fit.error(DATA.assign(site=each), within="site") for each in (names, untidy))
    assert_frame_equal(clean.subgroups, typed.subgroups)
    assert "for want of a value: 3 rows" in words(typed)


def test_several_classes_have_their_overall_figures_by_subgroup():
    fit, test = sd.lda("y ~ x1 + x2", mixed(0)), mixed(1).assign(half=np.arange(90) % 2)
    table = fit.diagnostics(how=test, within="half").subgroups
    for half, rows in test.groupby("half"):
        assert_allclose(table.loc[half][1:], fit.diagnostics(how=rows).overall.values.ravel())


@pytest.mark.parametrize(
    ("within", "how", "cause"),
    [
        ("sit", "cv", "Did you mean 'site'"),
        ("x0", "cv", "240 values.*pd.cut"),
        (["site"], "cv", "name of a column"),
        ("site", DATA.drop(columns="site"), "'site'"),
        ("site", arrow(DATA), "all rows at once"),
    ],
    ids=range(5),
)
def test_what_cannot_be_a_subgroup_is_refused(within, how, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        sd.lda("y ~ x1", DATA).error(how, within=within)


@pytest.mark.parametrize("of", [None, "rate", "sensitivity", "observed_expected", "ppv"])
def test_the_forest_plot_has_the_tables_figures(of):
    ax = FIT.plot("subgroups", within="ages", how=GBSG, of=of)
    report = FIT.error if of == "rate" else FIT.diagnostics
    table, name = report(how=GBSG, within="ages").subgroups, of or "auc"
    bars, squares = ax.collections[:2]
    assert_allclose(squares.get_offsets()[:, 0], table[name])
    assert_allclose([bar[:, 0] for bar in bars.get_segments()[:4]], table.filter(like=f"{name}_"))


@pytest.mark.parametrize("how", ["cv", shifted(240, 2, seed=1)], ids=["cv", "test"])
def test_under_priors_a_subgroup_at_high_risk_keeps_its_higher_prevalence(how):
    frame = DATA if isinstance(how, str) else how
    frame = frame.assign(high=frame["x0"] > 1)
    learning, how = (frame, how) if isinstance(how, str) else (DATA, frame)
    fit = sd.lda("y ~ x0 + x1", learning, priors=[0.8, 0.2], costs={(1, 0): 3})
    error, study = fit.error(how, within="high"), fit.diagnostics(how=how, within="high")
    rows = frame.assign(p=error.proba[1], w=np.where(frame["y"], 0.2, 0.8))
    rows["cost"] = np.where(rows["y"], 3 * (rows["p"] < 0.25), rows["p"] > 0.25)
    for high, own in rows.groupby("high"):
        ratio = own["w"] @ own["y"] / (own["w"] @ own["p"])
        assert study.subgroups.loc[high, "observed_expected"] == pytest.approx(ratio)
        cost = np.average(own["cost"], weights=own["w"])
        se = np.linalg.norm(own["w"] * (own["cost"] - cost)) / own["w"].sum()
        found = error.subgroups.loc[high]
        assert found["cost"] == pytest.approx(cost)
        assert 0.9 < (found["cost_upper"] - found["cost_lower"]) / (2 * 1.96 * se) < 1.4


@pytest.mark.parametrize("how", [sd.Bootstrap(60), sd.Subsample(60), sd.CV(3, 2)], ids=str)
def test_one_subgroup_of_all_cases_is_the_whole(how):
    error = sd.lda("y ~ x0 + x1", DATA.assign(site=1)).error(how, within="site")
    found = error.subgroups.loc[1, ["rate", "auc", "auc_lower", "auc_upper"]]
    assert_allclose(found, [error.rate, error.auc, *error.conf_int(of="auc")], 1e-9)


def test_subgroups_at_the_end_of_the_scale_have_no_pooled_bounds():
    fit = sd.cutoff(sd.lda("y ~ x0", DATA), 1, at=1)
    table = fit.diagnostics(within="site").heterogeneity.loc[["sensitivity", "specificity"]]
    assert table["pooled"].tolist() == [0, 1]
    assert table[["lower", "upper", "p"]].isna().all(axis=None)


def test_a_column_without_values_has_no_subgroups():
    with pytest.raises(sd.StatdiscError, match="missing in every row"):
        FIT.error(GBSG.assign(site=np.nan), within="site")
