"""A formula that is spelt as in R or pandas means the same here, or its error names the cure."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from pandas import cut  # noqa: F401 (a formula calls it)
from pandas.testing import assert_frame_equal

import statdisc as sd
from statdisc.formula.design import build_design
from tests.support import quietly, survey

d = survey()
g = np.array(list("uvw"))[np.arange(120) % 3]
shuffled = d["x1"][::-1].reset_index(drop=True)
other, first_half = d.assign(x1=shuffled), d[:60]
PREDICTORS = ["x1", "x2", "age", "kids", "ok[T.True]"]


def columns_of(fit):
    return list(fit.means.columns)


def values(term, data=d):
    return quietly(build_design)(f"y ~ {term}", data, coding="contrasts", scope=globals()).sample.X


@pytest.mark.parametrize("formula", ["d$y ~ d$x1", "d.y ~ d.x1", "d['y'] ~ d[['x1']]"])
@pytest.mark.parametrize("data", [d, None], ids=["data", "scope"])
def test_a_frames_column_is_that_column_in_new_data_too(formula, data):
    fit, plain = sd.lda(formula, data), sd.lda("y ~ x1", d)
    assert_frame_equal(fit.predict_proba(other), plain.predict_proba(other))
    assert fit.error(other).rate == plain.error(other).rate
    if data is not None:
        assert_allclose(fit.update(data=other).means, plain.update(data=other).means)


def test_a_dict_or_a_polars_frame_may_stand_before_the_dollar():
    columns, table = d.to_dict("list"), pl.from_pandas(d)  # noqa: F841
    assert columns_of(sd.lda("columns$y ~ columns$x1")) == ["x1"]
    assert columns_of(sd.lda("table['y'] ~ .", table)) == PREDICTORS


def test_a_flag_that_new_data_spells_as_text_still_compares():
    fit = sd.lda("y ~ I(ok == TRUE)", d)
    assert_frame_equal(fit.predict_proba(d.astype({"ok": str})), fit.predict_proba())


def test_pythons_spelling_of_a_column_keeps_its_name():
    fit = sd.lda("d.y ~ d.x1", d)
    assert columns_of(fit) == ["d.x1"]
    assert_frame_equal(fit.predict_proba({"d.x1": [1]}), fit.predict_proba({"x1": [1]}))


def test_another_frames_column_is_not_the_datas():
    assert_allclose(values("other$x1 + x1"), np.c_[shuffled, d["x1"]])
    assert_allclose(values("I(x1 - mean(first_half$x1))")[:, 0], d["x1"] - d["x1"][:60].mean())
    with pytest.raises(sd.StatdiscError, match="60 values, but the data has 120 rows"):
        values("first_half$x1")


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I((kids > 1) & ~ok)", (d.kids > 1) & ~d.ok),
        ("I(kids.astype(int) & 1 == 1)", d.kids % 2 == 1),
        ("I(age.astype(int) & 6)", d.age & 6),
        ("I(2 * age % 7)", 2 * d.age % 7),
        ("I(2 * age // 7)", 2 * d.age // 7),
        ("np.where(x1 > 0 & ok, 1, 2)", 2 - ((d.x1 > 0) & d.ok)),
        ("kids.isin({1} | {2})", d.kids.isin([1, 2])),
        ("kids.isin(range(1, 3))", d.kids.isin([1, 2])),
        ("I(sum([x1, x2]))", d.x1 + d.x2),
        ("x1.apply(lambda v: max(v, 0)^2 if v < 1 and v > -1 else 2)",
         np.where(d.x1.abs() < 1, d.x1.clip(0) ** 2, 2)),
        ("np.c_[x1, x2][:, 1]", d.x2),
        ("kids.map({0: 5, 1: -1, 2: 0, 3: 0})", np.array([5, -1, 0, 0])[d.kids]),
        ("np.clip(x1, *(0, 1))", d.x1.clip(0, 1)),
        ("mean(np.c_[x1, x2], axis=1)", (d.x1 + d.x2) / 2),
        ("pd.cut(age, [0, 30, 99], labels=False)", d.age > 30),  # it counts from 0
        ("I(" + " + ".join(["x1"] * 300) + ")", 300 * d.x1),
        ("I(" + " - ".join(["x1"] * 300) + ")", -298 * d.x1),
        ("I(" + " | ".join(["ok"] * 300) + ")", d.ok),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)  # fmt: skip
def test_python_keeps_its_meaning(term, expected):
    assert_allclose(values(term)[:, 0], np.asarray(expected, dtype=float), atol=1e-9)


def test_relevel_sets_the_reference_class_of_the_logit():
    found, expected = (
        sd.multilogit("relevel(y, 'b') ~ x1", d),
        sd.multilogit("y ~ x1", d, reference="b"),
    )
    assert_frame_equal(found.params, expected.params)
    with pytest.warns(sd.StatdiscWarning, match="position, which is that of the level 1"):
        sd.lda("y ~ relevel(factor(kids), ref=2)", d)


@pytest.mark.parametrize(
    "term",
    [
        "cut(x1, 3)",
        "cut(x1, quantile(x1), include.lowest=T)",
        "factor(rare, labels=1:3)",
        "factor(rare, rev(unique(rare)))",
    ],
)
def test_levels_that_come_from_the_rows_survive_resampling(term):
    data = d.assign(rare=np.where(d.index == 7, 9, d.kids % 2))
    assert quietly(sd.naive_bayes(f"y ~ base::{term} + scale(x2)", data).error)().failed == 0


@pytest.mark.parametrize(
    ("term", "cure"),
    [
        ("offset(x2)", r"offset\(\) is not supported"),
        ("s(x1)", r"ns\(x, df=4\)"),
        ("lag(x1)", "column of the data"),
        ("x1 + (1 | kids)", "groups="),
        ("x1 + (x2 | kids)", "groups='kids'"),
        ("I(ok && ok)", "write & in place"),
        ("I(ok and ok)", "use &"),
        ("I(1 < x1 < 2)", "1 < x & x < 2"),
        ("I(kids = 1)", "write =="),
        ("I(kids == c(1, 2))", "use %in%"),
        ("kids %in% c(1, 2)", r"write I\("),
        ("I(if (ok) 1 else 2)", "ifelse"),
        ("x1 x2", r"Put a \+"),
        ("x1 \N{MINUS SIGN} x2", "Type -"),
        ("I(g == \N{LEFT DOUBLE QUOTATION MARK}u u\N{RIGHT DOUBLE QUOTATION MARK})", "straight"),
        ("sqrt(x1, x2)", "only 1 unnamed"),
        ("np.maximum(x1, x2, age)", "use pmax"),
        ("poly(x1, x2, 2)", "name the degree"),
        ("scale(x1, centre=F)", "no argument 'centre'"),
        ("dplyr::recode(kids)", "no function 'dplyr::recode'"),
        ("as.Date(g)", "pd.to_datetime"),
        ("I(g + 1)", "needs numbers, and got the label 'u'"),
        ("I(length * 2)", "no column 'length'"),
        ("factor(kids, labels=c('a', 'b'))", "2 labels for the levels 0, 1, 2, 3"),
        ("I(x1" + " - x1 + x2" * 150 + ")", "limit of 200"),
        ("pd.cut(x1, np.quantile(x1, [0, 0.5, 1]))", "fixed numbers"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_not_supported_names_the_cure(term, cure):
    with pytest.raises(sd.StatdiscError, match=cure) as refusal:
        quietly(sd.lda)(f"y ~ {term}", d.assign(g=g))
    assert term.startswith(("x1 x2", "scale")) or "Did you mean" not in str(refusal.value)
    assert term == "x1 x2" or "backticks" not in str(refusal.value)


DOSES = pd.DataFrame({"dose": range(1, 7), "dead": [1, 4, 9, 13, 18, 19], "n": 20})


@pytest.mark.parametrize(
    ("response", "weights"),
    [("cbind(dead, n - dead)", None), ("dead / n", "n"), ("dead / n", None)],
)
def test_counts_and_proportions_are_led_to_the_long_form(response, weights):
    with pytest.raises(sd.StatdiscError, match="long = ") as refusal:
        sd.multilogit(f"{response} ~ dose", DOSES, weights=weights)
    names = {"pd": pd, "data": DOSES, "successes": DOSES.dead, "failures": DOSES.n - DOSES.dead}
    long = eval(str(refusal.value).split("long = ")[1].split(", and fit")[0], names)
    fit = sd.multilogit("y ~ dose", long, weights="count")
    assert_allclose(fit.params.iloc[:, 0], [-3.774134, 1.148072], atol=1e-6)  # R's glm


@pytest.mark.parametrize("holes", [[], [3, 50, 97]], ids=["complete", "incomplete"])
@pytest.mark.parametrize(
    "term",
    ["x1.fillna(x1.groupby(g).transform('mean'))", "x1.fillna(x1.ffill())", "I(x2 + 1:120)",
     "ifelse(is.na(x1), x2.rank(), x1)", "np.where(x1 > 99, x1.shift(), x1)", "I(x1 %in% x2)"],
)  # fmt: skip
def test_a_term_that_could_depend_on_its_batch_is_refused(term, holes):
    data = d.assign(g=g, x1=d["x1"].mask(d.index.isin(holes)))
    with pytest.raises(sd.StatdiscError, match="depends on the other rows"):
        sd.lda(f"y ~ {term}", data)


TERMS = ["x1.fillna(x1.mean())", "C(kids.astype(int))", "g.str.upper()", "as.numeric(g)"]
TERMS += [
    "ifelse(is.na(x1) | ok, x2, x1)",
    "poly(x1, 2)",
    "base::cut(x1, 3)",
    "I(g == 'u' & kids > 1)",
]


@settings(max_examples=60)
@given(st.sampled_from(TERMS), st.sets(st.tuples(st.integers(0, 3), st.sampled_from([1, 4, 5, 6]))))
def test_a_row_alone_is_predicted_as_in_any_incomplete_batch(term, holes):
    fit, new = sd.lda(f"y ~ {term} + x2", d.assign(g=g)), d.assign(g=g)[::30].astype(object)
    for cell in holes:
        new.iloc[cell] = None
    alone = [fit.predict_proba(row) for row in new.to_dict("records")]
    assert_allclose(pd.concat(alone), fit.predict_proba(new), atol=1e-12)
