"""Odds ratios, tests and bounds by variable, against R's glm, rms, effects and emmeans."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from tests.support import HERE, dataset, mixed, quietly, reference, words

R = reference("effects")
YEARS = ["unemployed", "under 1", "1 to 4", "4 to 7", "7 or more"]
LOANS = dataset("south_german").astype({"employment": pd.CategoricalDtype(YEARS, ordered=True)})
CURVED = "risk ~ rcs(age, 4) * housing + duration + log(amount)"
BOUNDS, RATIOS = ["estimate", "lower", "upper"], ["odds_ratio", "lower", "upper"]


def loaded(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    return sd.load(tmp_path / "fit.json")


def test_a_cases_interval_is_that_of_glm_on_the_log_odds(tmp_path):
    fit = sd.multilogit("risk ~ housing + ns(age, 3) * duration", LOANS)
    for each in (fit, fit.update(reference="good"), loaded(fit, tmp_path)):
        found = each.predict_interval(pd.DataFrame(R["new"]))
        assert found[["row", "class"]].to_numpy().tolist()[1:3] == [[0, "good"], [1, "bad"]]
        assert_allclose(found[BOUNDS][1::2], R["interval"], rtol=1e-6)
        assert_allclose(
            found[["estimate", "upper", "lower"]][::2], 1 - np.array(R["interval"]), 1e-5
        )


def test_an_average_over_the_rows_is_that_of_emmeans():
    fit = sd.multilogit("risk ~ housing + ns(age, 3) * duration", LOANS)
    assert_allclose(fit.effects("housing")[BOUNDS][1::2], R["averaged"], rtol=1e-6)


@pytest.mark.parametrize(
    ("method", "response", "key"),
    [(sd.multilogit, "housing", "several"), (sd.ordinal, "employment", "ordinal")],
)
def test_the_bands_of_several_classes_are_those_of_the_effects_package(method, response, key):
    fit = method(f"{response} ~ ns(age, 3) + duration", LOANS)
    found = fit.effects("age", "duration", {"age": [25, 50], "duration": [12, 36]})
    for name in BOUNDS:
        assert_allclose(found[name], np.ravel(R[key][name]), atol=2e-6)


def test_odds_ratios_of_a_curve_and_its_partner_are_those_of_rms(tmp_path):
    fit = sd.multilogit(CURVED, LOANS)
    rows = {"age": "age", "own": "housing[T.own]", "both": "age:housing[T.own]"}
    for each in (fit, loaded(fit, tmp_path)):
        table = each.odds_ratios(per={"duration": 12}).loc["good"]
        for key in ("age", "own", "both", "duration", "amount"):
            assert_allclose(table.loc[rows.get(key, key), RATIOS], R["ratios"][key], rtol=1e-6)
        assert table.loc["age", ["per", "from", "to"]].tolist() == [15, 27, 42]
        assert not table.index.str.contains("rcs").any() and "log(amount)" in table.index
    chosen = fit.odds_ratios(per={"age": (30, 60)}).loc[("good", "age"), RATIOS]
    assert_allclose(chosen, R["ratios"]["chosen"], rtol=1e-6)
    assert "'housing' holds where 'age' is 33" in words(fit.odds_ratios())
    steps = sd.ordinal("employment ~ rcs(age, 4) + duration", LOANS).odds_ratios()
    assert_allclose(steps.loc["age", RATIOS], R["ratios"]["ordinal"], rtol=1e-6)


@pytest.mark.parametrize(
    ("terms", "prepare"),
    [
        ("poly(age, 2)", None),
        ("scale(age) + I(age^2 / 100)", None),
        ("bs(age, degree=2)", None),
        ("age + I(age^2)", sd.prep.scale()),
    ],
)
def test_how_a_curve_is_written_does_not_change_its_odds_ratio(terms, prepare):
    b = sd.multilogit("risk ~ age + I(age^2) + duration", LOANS).params["good"]
    table = sd.multilogit(f"risk ~ {terms} + duration", LOANS, prepare=prepare).odds_ratios()
    assert table.index.get_level_values(1).tolist() == ["Intercept", "age", "duration"]
    by_hand = np.exp(15 * b["age"] + (42**2 - 27**2) * b["I(age^2)"])
    assert table.loc[("good", "age"), "odds_ratio"] == pytest.approx(by_hand)


def test_a_step_is_a_power_of_the_ratio_for_one_unit():
    fit = sd.multilogit("housing ~ age * risk + log(amount)", LOANS)
    one, ten = fit.odds_ratios(), fit.odds_ratios(per={"age": 10, "log(amount)": np.log(2)})
    powers = {"age": 10, "age:risk[T.good]": 10, "log(amount)": np.log(2), "risk[T.good]": 1}
    for term, power in powers.items():
        assert_allclose(ten.xs(term, level=1)[RATIOS], one.xs(term, level=1)[RATIOS] ** power)
    assert_allclose(ten["p"], one["p"])
    plain = sd.multilogit("risk ~ age + duration", LOANS)
    expected = plain.odds_ratios(per={"age": 10}).loc[("good", "age"), RATIOS]
    for other in (plain.update(". ~ scale(age) + duration"), plain.update(prepare=sd.prep.pca(2))):
        assert_allclose(other.odds_ratios(per={"age": 10}).loc[("good", "age"), RATIOS], expected)


@pytest.mark.parametrize(
    ("per", "message"),
    [
        ({"agee": 1}, "Did you mean 'age'"),
        ({"housing": 1}, "enters as a factor"),
        ({"age": 0}, "a step of 0"),
        ({"age": "ten"}, "must be a number"),
        ({"amount": (-1, 5)}, "undefined"),
        ({"rcs(age, 4)[0]": 2}, "Each key of per"),
        (10, "per must be like"),
    ],
)
def test_a_step_that_makes_no_sense_is_refused(per, message):
    with pytest.raises(sd.StatdiscError, match=message):
        sd.multilogit(CURVED, LOANS).odds_ratios(per=per)


def test_no_term_is_lost_beside_a_variable_that_is_moved():
    def rows(terms, **more):
        per = more.pop("per", None)
        table = sd.multilogit(f"risk ~ {terms}", LOANS, **more).odds_ratios(per=per)
        return table.loc["good"].index.tolist()[1:]

    assert rows("age + I(age^2) + amount + I(age * amount)") == ["age", "amount", "I(age * amount)"]
    assert rows("age + I(age / amount)", per={"age": 10}) == ["age", "I(age / amount)"]
    assert "ns(age, 2)[1]:duration" in rows("ns(age, 2) * duration", prepare=sd.prep.scale())
    assert rows("poly(age, duration, degree=2)") == ["age", "duration"]


def test_a_quartile_row_needs_no_typical_value_of_other_variables():
    data = LOANS.assign(
        name=[f"n{k}" for k in range(1000)], less=LOANS["amount"] - LOANS["duration"]
    )
    fit = sd.multilogit("risk ~ log(age) + nchar(name) + log(amount) + log(amount - less)", data)
    rows = fit.summary(None).tables["Odds ratios"].index
    assert "age" in rows and "log(amount - less)" in rows


def test_only_an_interaction_of_contrasts_is_called_a_ratio_of_odds_ratios():
    crossed, nested = (sd.multilogit(f"risk ~ housing {x} age", LOANS).odds_ratios() for x in "*/")
    assert "ratio of odds ratios" in crossed.note and "ratio of odds ratios" not in nested.note
    assert "'age' holds where 'housing' is free" in crossed.note


def test_without_an_intercept_or_with_aliased_columns_no_test_is_false():
    large = sd.multilogit("risk ~ 0 + ns(age, 3)", LOANS)
    with pytest.raises(sd.StatdiscError, match="not nested"):
        large.anova(large.update(". ~ 0 + age"))
    assert large.anova(by="variable").index.tolist() == [("age", "all terms")]
    aliased = quietly(sd.multilogit)("risk ~ age + ns(age, 3)", LOANS)
    expected = sd.multilogit("risk ~ ns(age, 3)", LOANS).anova(by="variable")
    assert_allclose(aliased.anova(by="variable"), expected, rtol=1e-6)
    with pytest.raises(sd.StatdiscError, match="combinations of others"):
        aliased.anova(by="variable", test="wald")


def test_walds_tests_by_variable_are_those_of_rms_and_need_no_rows(tmp_path):
    fits = {"binary": sd.multilogit(CURVED, LOANS)}
    fits["ordinal"] = sd.ordinal("employment ~ rcs(age, 4) + duration", LOANS)
    for key, fit in fits.items():
        fit = loaded(fit, tmp_path)
        found = fit.anova(by="variable", test="wald")
        assert len(found) == {"binary": 7, "ordinal": 3}[key]
        for name in ("chi2", "df"):
            assert_allclose(found[name], R["wald"][key][name][: len(found)], rtol=1e-5)
        with pytest.raises(sd.StatdiscError, match="test='wald'"):
            fit.anova(by="variable")


@pytest.mark.parametrize("source", [False, True])
def test_ratio_tests_by_variable_are_differences_of_deviances(source):
    data = LOANS[["risk", "age", "housing", "duration"]]
    fit = sd.multilogit(
        "risk ~ rcs(age, 4) * housing + duration", duckdb.from_df(data) if source else data
    )
    found = fit.anova(by="variable").loc["age"]
    assert found["df"].to_dict() == {"all terms": 9, "interactions": 6, "non-linearity": 6}
    assert_allclose(found["chi2"], R["lr"], rtol=1e-6)
    assert_allclose(fit.odds_ratios().loc[("good", "age"), ["from", "to"]], [27, 42])


def test_a_curve_without_the_straight_line_has_no_test_of_it():
    found = sd.multilogit("risk ~ log(age) + sqrt(age) + cut(duration, 3)", LOANS).anova(
        by="variable"
    )
    assert found.index.tolist() == [("age", "all terms"), ("duration", "all terms")]


def test_nested_fits_are_found_by_their_span_in_either_order():
    large = sd.multilogit("housing ~ ns(age, 3) + duration", LOANS)
    small = large.update(". ~ age + duration")
    for table in (large.anova(small), small.anova(large)):
        assert_allclose(table[["chi2", "df"]], [[R["nested"]["several"], 4]], rtol=1e-5)
    large = sd.ordinal("employment ~ ns(age, 3) + duration", LOANS)
    found = large.anova(large.update(". ~ age"))
    assert_allclose(found[["chi2", "df"]], [[R["nested"]["ordinal"], 3]], rtol=1e-6)


@pytest.mark.parametrize("method", [sd.multilogit, sd.ordinal])
@pytest.mark.parametrize("more", [{}, {"penalty": "firth"}, {"groups": np.arange(1000) // 20}])
def test_a_fit_without_one_term_gives_that_terms_test(method, more, tmp_path):
    large = method("employment ~ age + housing", LOANS, **more)
    small, expected = large.update(". ~ age"), large.anova().loc["housing"]
    assert_allclose(large.anova(small).iloc[0], expected, rtol=1e-6)
    if not more:
        assert_allclose(loaded(large, tmp_path).anova(small).iloc[0], expected, rtol=1e-6)


def test_fits_that_are_not_nested_or_have_other_rows_are_refused():
    fit = sd.multilogit("risk ~ age + duration", LOANS)
    others = {
        "not nested": fit.update(". ~ amount"),
        "same rows": sd.multilogit("risk ~ age", LOANS[1:]),
        "same response": sd.multilogit("housing ~ 1", LOANS),
        "cannot make 'age'": sd.multilogit("risk ~ age", LOANS.assign(age=LOANS["amount"])),
        "same method": sd.lda("risk ~ age", LOANS),
        "same model": fit.update(". ~ duration + scale(age)"),
    }
    for message, other in others.items():
        with pytest.raises(sd.StatdiscError, match=message):
            fit.anova(other)


def test_the_ordinal_logit_has_the_null_model_and_the_logits_figures():
    fit = sd.ordinal("employment ~ age + housing", LOANS)
    null = fit.update(". ~ 1")
    assert_allclose([null.llf, null.llnull, fit.llnull], R["null"]["llf"])
    assert_allclose(null.thresholds, R["null"]["cuts"], atol=1e-6)
    assert fit.prsquared == pytest.approx(1 - R["null"]["fitted"] / R["null"]["llf"])
    assert fit.anova(null)["chi2"].item() == pytest.approx(fit.llr)
    assert null.error().rate == pytest.approx(1 - 0.339) and "Thresholds" in null.summary().tables
    assert_allclose(fit.margins()["effect"], R["margins"]["effect"], rtol=1e-4)
    assert_allclose(fit.margins()["se"], R["margins"]["se"], rtol=1e-3)
    test = fit.wald_test("housing[T.own] = housing[T.rent]")
    assert test.statistic == pytest.approx(R["margins"]["equal"], rel=1e-3)


@pytest.mark.parametrize("more", [{"groups": "site"}, {"missing": "impute"}, {"priors": "equal"}])
def test_of_two_classes_both_logits_give_the_same(more):
    data = LOANS.assign(site=LOANS.index // 25, age=LOANS["age"].mask(LOANS.index % 9 == 0))
    a, b = (m("risk ~ ns(age, 2) + housing", data, **more) for m in (sd.multilogit, sd.ordinal))
    assert_allclose(
        a.margins()[["effect", "se", "lower"]], b.margins()[["effect", "se", "lower"]], 1e-4
    )
    assert_allclose(a.effects("age")[BOUNDS], b.effects("age")[BOUNDS], rtol=1e-4)
    assert_allclose(a.odds_ratios()[RATIOS][1:], b.odds_ratios()[RATIOS], rtol=1e-4)
    assert_allclose(a.anova(by="variable"), b.anova(by="variable"), rtol=1e-3)


def test_margins_follow_a_variable_through_the_steps():
    formula, figures = "risk ~ age + amount + housing", ["effect", "se"]
    plain = sd.multilogit("risk ~ log(age) + log(amount) + housing", LOANS).margins()
    steps = sd.multilogit(formula, LOANS, prepare=[sd.prep.log(), sd.prep.pca(2)]).margins()
    assert_allclose(steps[figures], plain[figures], rtol=1e-5)


def test_withheld_bounds_and_tests_say_why_in_a_note_and_not_in_a_name():
    chosen = quietly(sd.stepwise)("y ~ .", mixed(0), sd.multilogit)
    ridge = sd.multilogit("y ~ .", mixed(0), penalty=1)
    for fit, why in [(chosen, "selection"), (ridge, "ridge")]:
        for table in (fit.effects("x1"), fit.odds_ratios(), fit.margins(), fit.conf_int()):
            assert table["lower"].isna().all() and table.columns.name is None
            assert why in words(table) or "chosen" in table.note


def test_an_older_file_keeps_its_rows_and_says_what_it_lacks():
    fit = sd.load(HERE / "released/fits-5/multilogit.json")
    assert fit.odds_ratios().index.equals(fit.conf_int().index)
    assert fit.predict_interval(mixed(1))["lower"].notna().all()
    assert fit.odds_ratios(per={"x2": 2})["per"].max() == 2
    assert "out_of_range" not in fit.cases(mixed(1))
    for call in (lambda: fit.explain(mixed(1)), lambda: fit.odds_ratios(per={"x1": 2})):
        with pytest.raises(sd.StatdiscError, match="Fit and save it again"):
            call()


def test_a_tables_note_says_once_what_holds_for_all_models():
    fits = {"Curved": sd.multilogit("risk ~ rcs(age, 3)", LOANS)}
    fits["Straight"] = fits["Curved"].update(". ~ age")
    note = " ".join(sd.coef_table(fits).as_text().split())
    assert note.count("Logistic regression.") == 1 and "Straight:" not in note
    assert "Curved: 'age' enters as a restricted cubic spline" in note
