"""Frames from SPSS, Stata, Excel and other libraries give the clean result, or name the cause."""

import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import statdisc as sd
from tests.support import dataset, mixed, quietly, survey

PEOPLE = survey().drop(columns="ok")
REFUSED = PEOPLE.assign(age=PEOPLE["age"].mask(PEOPLE.index % 40 == 0, 99))


def through_spss(frame, labels, folder):
    pyreadstat.write_sav(frame, str(folder / "a.sav"), variable_value_labels=labels)
    return pd.read_spss(folder / "a.sav")


def through_stata(frame, labels, folder):
    frame.to_stata(folder / "a.dta", value_labels=labels, write_index=False)
    return pd.read_stata(folder / "a.dta")


def through_excel(frame, labels, folder):
    frame.to_excel(folder / "a.xlsx", index=False)
    return pd.read_excel(folder / "a.xlsx")


def assert_clean(found, clean):
    assert found.classes == clean.classes
    assert_allclose(found.predict_proba(), clean.predict_proba(), atol=1e-10)


@pytest.mark.parametrize("through", [through_spss, through_stata])
@pytest.mark.parametrize("right", [".", "log(age)", "I(age > 30)", "as.numeric(age)"])
def test_a_number_with_one_value_label_is_refused(through, right, tmp_path):
    read = through(REFUSED, {"age": {99: "refused"}}, tmp_path)
    cause = "'age' holds numbers as text.*'refused'.*convert_categoricals=False"
    with pytest.raises(sd.StatdiscError, match=cause):
        sd.lda(f"y ~ {right}", read)
    with pytest.raises(sd.StatdiscError, match=cause):
        sd.lda("y ~ .", REFUSED).predict(read)
    assert quietly(sd.naive_bayes)("y ~ C(age)", read).nobs == 120


@pytest.mark.parametrize("through", [through_spss, through_stata])
def test_a_value_label_that_no_row_has_never_makes_dummies_silently(through, tmp_path):
    read = through(PEOPLE, {"age": {99: "refused"}}, tmp_path)
    if read.attrs:
        assert_clean(sd.lda("y ~ .", read), sd.lda("y ~ .", PEOPLE))
    else:
        with pytest.warns(sd.StatdiscWarning, match="'age' is a Categorical of 47 numbers"):
            sd.naive_bayes("y ~ .", read)


@pytest.mark.parametrize("through", [through_spss, through_stata, through_excel])
def test_a_bundled_set_comes_back_from_any_program(through, tmp_path):
    clean = dataset("penguins").dropna().reset_index(drop=True)
    labels = {name: dict(enumerate(sorted(set(clean[name])))) for name in ("species", "sex")}
    coded = clean.assign(**{name: pd.factorize(clean[name], sort=True)[0] for name in labels})
    read = through(clean if through is through_excel else coded, labels, tmp_path)
    formula = "species ~ . + I(sex == 'male' & body_mass_g > 4000)"
    assert_clean(sd.lda(formula, read), sd.lda(formula, clean))


@pytest.mark.parametrize("method", [sd.lda, sd.tree, sd.stepwise])
@pytest.mark.parametrize("ending", [",", ", "])
def test_a_separator_at_the_end_of_each_line_is_an_empty_column(method, ending):
    lines = PEOPLE.to_csv(index=False).splitlines()
    read = pd.read_csv(io.StringIO("".join(f"{line}{ending}\n" for line in lines)))
    with pytest.warns(sd.StatdiscWarning, match="Left out as empty: '(Unnamed: 5| )'"):
        fit = method("y ~ .", read)
    assert_clean(fit, method("y ~ .", PEOPLE))
    assert "Left out as empty" in repr(fit)
    assert fit.predict(PEOPLE).notna().all()


def test_the_measures_name_an_empty_column_too():
    with pytest.warns(sd.StatdiscWarning, match="Left out as empty: 'notes'"):
        found = sd.lp_measure("y ~ . - age - x1", PEOPLE.assign(notes=None))
    assert found == sd.lp_measure("y ~ . - age - x1", PEOPLE)


@pytest.mark.parametrize("separator", [", ", " ,", " , "])
def test_spaces_around_the_separator_give_the_clean_result(separator):
    clean = dataset("penguins").iloc[:, ::-1]
    read = pd.read_csv(io.StringIO(clean.to_csv(index=False).replace(",", separator)))
    formula = "species ~ . - island + I(sex == 'male'):bill_depth_mm"
    found, expected = (sd.lda(formula, data, groups="year") for data in (read, clean))
    assert_clean(found, expected)
    assert found.error(clean).rate == expected.error(read).rate == expected.error(clean).rate


def test_a_name_that_two_headers_match_is_refused():
    with pytest.raises(sd.StatdiscError, match="any of ' x', 'x '"):
        sd.lda("y ~ x", PEOPLE.rename(columns={"x1": " x", "x2": "x "}))


SPELLINGS = [str, " {}".format, "{}\xa0".format, lambda s: unicodedata.normalize("NFD", s)]


@settings(max_examples=30)
@given(st.integers(0, 999), st.sampled_from([object, "category"]))
def test_labels_in_any_spelling_are_one_label(seed, dtype):
    clean, rng = mixed(0).replace({"a": "ä", "u": "ü"}), np.random.default_rng(seed)
    typed = clean.assign(**{c: [rng.choice(SPELLINGS)(v) for v in clean[c]] for c in ("y", "g")})
    if dtype == "category":
        order = {c: sorted(set(typed[c]), key=lambda s: s.strip()[0] in "äü" or len(s.strip()) > 1)
                 for c in ("y", "g")}  # fmt: skip
        typed = typed.astype({c: pd.CategoricalDtype(levels) for c, levels in order.items()})
    typed = typed.rename(columns={"x1": "x1 "})
    for right in ("x1 + g", "x1 + I(g == 'ü')", "x1 + g.isin(['ü'])"):
        with pytest.warns(sd.StatdiscWarning, match="count as one"):
            fit = sd.lda(f"y ~ {right}", typed)
        expected = sd.lda(f"y ~ {right}", clean)
        for found in (fit.predict_proba(clean), expected.predict_proba(typed)):
            assert_frame_equal(found[expected.classes], expected.predict_proba())


def test_letter_case_and_spaces_that_all_labels_have_stay():
    padded = PEOPLE.assign(y=" " + PEOPLE["y"])
    assert sd.lda("y ~ .", padded, priors={"a": 0.2, "b": 0.4, " c": 0.4}).classes[0] == " a"
    with pytest.warns(sd.StatdiscWarning, match="differ only in case"):
        assert len(sd.lda("y ~ .", PEOPLE.replace({"y": {"c": "A"}})).classes) == 3


def test_columns_named_by_numbers_work_or_name_the_cure():
    numbered, clean = PEOPLE.set_axis(range(5), axis=1), sd.lda("y ~ .", PEOPLE)
    for formula in ("0 ~ .", "`0` ~ `1` + `2` + `3` + `4`"):
        assert_clean(sd.lda(formula, numbered), clean)
    for formula in ("0 ~ 2 + 3", "y ~ ."):
        with pytest.raises(sd.StatdiscError, match="backticks"):
            sd.lda(formula, numbered)


def test_a_header_of_several_rows_is_led_to_one():
    data = PEOPLE.set_axis(pd.MultiIndex.from_arrays([list(PEOPLE), ["", *"mmnn"]]), axis=1)
    with pytest.raises(sd.StatdiscError, match="several rows") as refusal:
        sd.lda("y ~ .", data)
    exec(str(refusal.value).split("Join them: ")[1].rstrip("."), {"data": data})
    assert_clean(sd.lda("y ~ .", data), sd.lda("y ~ .", PEOPLE))


def test_a_response_in_half_points_fits_as_it_does_when_doubled():
    grade = np.arange(273) % 11
    data = pd.DataFrame({"x": grade + np.sin(np.arange(273)), "whole": grade, "half": grade / 2})
    half, whole = sd.lda("half ~ x", data), sd.lda("whole ~ x", data)
    assert half.predict().tolist() == (whole.predict() / 2).tolist()
    with pytest.raises(sd.StatdiscError, match="continuous"):
        sd.lda("sepal_width ~ petal_width", dataset("iris"))


@pytest.mark.parametrize(
    "convert", [pa.table, lambda d: d.to_dict("records"), lambda d: d.to_records(index=False)]
)
def test_tables_and_records_are_data(convert):
    clean = sd.lda("y ~ .", PEOPLE)
    assert_clean(sd.lda("y ~ .", convert(PEOPLE)), clean)
    assert_frame_equal(clean.predict_proba(convert(PEOPLE)), clean.predict_proba())
    assert clean.error(PEOPLE.to_dict("records")).rate == clean.error("apparent").rate


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table], ids=["polars", "arrow"])
def test_other_libraries_labels_are_as_in_pandas(convert):
    holed = PEOPLE.assign(kids=PEOPLE["kids"].astype("Int64").mask(PEOPLE.index == 0))
    fit = sd.lda("kids ~ x1", convert(holed))
    assert [repr(label) for label in fit.classes] == ["0", "1", "2", "3"]


def test_an_enum_keeps_its_order_and_nested_columns_may_lie_unused():
    table = pl.from_pandas(PEOPLE).with_columns(
        pl.col("y").cast(pl.Enum(["c", "a", "b"])),
        square=pl.Series(np.ones((120, 2, 2))),
        ragged=pl.Series([[1] * (k % 3) for k in range(120)]),
        record=pl.Series([{"a": 1}] * 120),
    )
    arrow = pa.table(PEOPLE.astype({"y": pd.CategoricalDtype(["c", "a", "b"], ordered=True)}))
    for data in (table, arrow):
        assert sd.lda("y ~ x1", data).classes == ["c", "a", "b"]
    assert sd.lda("I(y > 'c') ~ x1", table).priors[True] == pytest.approx(2 / 3)
