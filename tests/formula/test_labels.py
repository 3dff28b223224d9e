"""Labels mean in a term, in new data and in an order what the user meant, or they are refused."""

from functools import partial

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import statdisc as sd
from statdisc.formula.design import build_design
from statdisc.formula.tree import evaluate
from statdisc.store.older_terms import terms_from_version_5
from statdisc.store.terms import read_term
from tests.support import blobs, words

K = np.arange(120)
DATA = blobs().assign(s=np.where(K % 3, "yes", "no"), state=np.where(K < 50, "ill", "well"))
TERMS = [
    "I(s == 'yes')",
    "I(s %in% c('yes', 'y'))",
    "ifelse(s != 'no', x2, 0)",
    "grepl('^y', s)",
    "s.isin(['yes'])",
    "np.where(s == 'yes', 1, 0)",
    "recode(s, \"'yes' = 1; else = 0\")",
]
RESPELLED = [
    DATA["s"] == "yes",
    (DATA["s"] == "yes") * 1,
    DATA["s"].str.title(),
    DATA["s"].str[0].str.upper(),
]


@pytest.mark.parametrize("term", TERMS)
def test_a_term_refuses_labels_that_it_would_misread(term, tmp_path):
    fit = sd.lda(formula := f"y ~ x1 + {term}", DATA)
    fit.save(tmp_path / "fit.json")
    for each in (fit, sd.load(tmp_path / "fit.json"), sd.lda(formula, pl.from_pandas(DATA).lazy())):
        for s in RESPELLED:
            with pytest.raises(
                sd.StatdiscError, match=r"'s' has .* not seen; it knows 'no', 'yes'"
            ):
                each.predict(DATA.assign(s=s))
        for s in (DATA["s"].astype("category"), " " + DATA["s"]):
            assert_frame_equal(each.predict_proba(DATA.assign(s=s)), fit.predict_proba())


def test_a_computed_response_refuses_them_too():
    fit, test = sd.lda("state == 'ill' ~ x1", DATA), DATA.assign(state=(K < 50) * 1)
    for data in (test, pl.from_pandas(test).lazy()):
        with pytest.raises(sd.StatdiscError, match=r"'state' has .* it knows 'ill', 'well'"):
            fit.error(data)


def test_booleans_refuse_words():
    fit = sd.lda("y ~ x1 + I(s == TRUE)", data := DATA.assign(s=K % 3 > 0))
    with pytest.raises(sd.StatdiscError, match="'s' has 'no', 'yes'"):
        fit.predict(DATA)
    assert fit.predict(data.assign(s=data["s"] * 1)).equals(fit.predict())


@pytest.mark.parametrize(
    ("term", "trained", "fine", "wrong"),
    [
        ("I(tolower(s) == 'yes')", DATA["s"], "YES", "Y"),
        ("I(s %in% c('yes', 'Y'))", DATA["s"], "Y", "N"),
        ("I(s == 'town 1')", [f"town {k % 30}" for k in K], "Ayr", "Town 1"),
        ("grepl('^C', s)", [f"{'CD'[k % 2]}{k % 10}" for k in K], "C99", 7),
    ],
)
def test_a_term_takes_new_labels_that_it_can_read(term, trained, fine, wrong):
    fit = sd.lda(f"y ~ x1 + {term}", DATA.assign(s=trained))
    assert fit.predict(DATA.assign(s=fine)).notna().all()
    with pytest.raises(sd.StatdiscError, match="has not seen"):
        fit.predict(DATA.assign(s=wrong))


@pytest.mark.parametrize(("op", "expected"), [("nchar", [1, 2]), ("toupper", ["A", "BSS"])])
def test_the_terms_of_an_older_file_keep_the_values_of_release_0_9(op, expected):
    places = [{"op": "constant", "value": k} for k in (1, 2)]
    cut = {"op": "substr", "args": [{"op": "column", "name": "s"}, *places]}
    variable = {"term": {"op": op, "args": [cut]}, "inputs": [{"name": "s"}]}
    old = {"encoder": {"response": {"term": None, "inputs": []}, "variables": [variable]}}
    (new,) = terms_from_version_5(old)["encoder"]["variables"]
    assert new["inputs"] == [{"name": "s", "labels": None}]
    tree = read_term(new["term"], ["s"], {})
    assert evaluate(tree, [pd.Series(["a bc", "bßc"])]).tolist() == expected


GRADES = ["low", "medium", "high"]
GRADED = DATA.assign(y=np.array(GRADES)[np.digitize(DATA["x1"] + np.cos(K), [0, 1.5])])
LISTED = "c('low', 'medium', 'high')"


@pytest.mark.parametrize(
    "response", ["y", "ordered(y)", "as.ordered(y)", "factor(y, ordered=TRUE)", "C(y)"]
)
@pytest.mark.parametrize("kind", [object, "category"])
def test_ordinal_refuses_the_alphabets_order(response, kind):
    with pytest.raises(sd.StatdiscError, match=r"no order.*ordered\(y, levels=c"):
        sd.ordinal(f"{response} ~ x1", GRADED.astype({"y": kind}))


def test_ordinal_takes_an_order_however_it_is_given():
    codes = GRADED["y"].map(GRADES.index)
    slope = sd.ordinal("y ~ x1", GRADED.assign(y=codes)).params
    assert slope["x1"] > 1
    letters = np.array(list("abc"))[codes]
    for response, y in [
        *((f"{f}(y, levels={LISTED})", GRADED["y"]) for f in ("factor", "C", "ordered")),
        ("y", pd.Categorical(GRADED["y"], GRADES)),
        ("y", pd.Categorical(letters, ordered=True)),
        ("y", letters),
        ("ordered(y)", "stage " + (2 * codes).astype(str)),
        ("factor(y, c('a', 'b', 'c'))", letters),
        ("cut(y, 3, labels=c('a', 'b', 'c'))", codes),
    ]:
        assert_allclose(sd.ordinal(f"{response} ~ x1", GRADED.assign(y=y)).params, slope)


def test_the_alphabet_drives_neither_kappa_nor_cuts_nor_comparisons():
    assert "eighted kappa" in words(sd.lda(f"ordered(y, {LISTED}) ~ x1", GRADED).confusion())
    assert "eighted kappa" not in words(sd.lda("ordered(y) ~ x1", GRADED).confusion())
    data = GRADED.assign(low=GRADED["y"] == "low")
    with pytest.warns(sd.StatdiscWarning, match="gives no order"):
        assert len(sd.tree("low ~ ordered(y)", data).nodes) == 3
    with pytest.raises(sd.StatdiscError, match="no order"):
        sd.lda("state ~ I(ordered(y) > 'low')", data)


@pytest.mark.parametrize(
    "labels",
    [["0", "1", "2", "3+"], ["<5", "5-10", ">10"], ["1", "2", ">=3"], ["2", "3", "4", "5more"]],
    ids=" ".join,
)
def test_bands_are_a_factor(labels):
    data = DATA.assign(s=np.resize(labels, 120))
    for rows in (data, pl.from_pandas(data).lazy()):
        assert_allclose(sd.lda("y ~ x1 + s", rows).means, sd.lda("y ~ x1 + C(s)", data).means)


@pytest.mark.parametrize(
    ("labels", "cure"),
    [
        (["<0.5", "0.7", "1.2", "3.4"], "replace each bound such as '<0.5' by a number;"),
        ([*map(str, range(50, 90)), "90+"], r"replace each bound such as '90\+' by a number;"),
        (["1", "2", "3", "?"], r"na_values=\['\?'\], which makes those rows incomplete"),
    ],
)
def test_numbers_read_as_text_are_refused_with_advice_that_hides_no_loss(labels, cure):
    with pytest.raises(sd.StatdiscError, match=cure):
        sd.lda("y ~ x1 + s", DATA.assign(s=np.resize(labels, 120)))


@pytest.mark.parametrize(
    ("source", "missing", "comma"),
    [
        (lambda d: pl.from_pandas(d).lazy(), "null_values=", "decimal_comma="),
        (lambda d: duckdb.from_arrow(pa.table(d)), "nullstr=", "decimal_separator="),
        (lambda d: ds.dataset(pa.table(d)), "null_values=", "decimal_point="),
    ],
)
def test_advice_for_a_source_has_its_engines_keywords(source, missing, comma):
    for labels, keyword in ((["1", "2", "3", "?"], missing), (["1,5", "2,5"], comma)):
        with pytest.raises(sd.StatdiscError, match=keyword):
            sd.lda("y ~ x1 + s", source(DATA.assign(s=np.resize(labels, 120))))
    with pytest.warns(sd.StatdiscWarning, match=missing):
        sd.lda("y ~ x1 + s", source(DATA.assign(s=np.resize(["u", "v", "?"], 120))))


def test_labels_that_differ_by_rounding_error_are_refused():
    with pytest.raises(sd.StatdiscError, match="differ only by rounding error"):
        sd.lda("y ~ x1 + factor(s)", DATA.assign(s=np.resize([0.3, 0.1 * 3, 0.5], 120)))


@pytest.mark.parametrize(
    "term",
    [r"grepl('[\\d]', s)", r"grepl('s\\Z', s)", "logit(x1)", "I(c(5, 6)[factor(K %% 2 + 1)])"],
)
def test_what_r_would_read_otherwise_is_refused(term):
    with pytest.raises(sd.StatdiscError, match=r"differently|proportions|no index"):
        sd.lda(f"y ~ {term}", DATA)


def test_removing_a_term_that_is_not_there_gets_a_warning():
    data = DATA.assign(x0=np.sin(K), x3=np.cos(K))
    with pytest.warns(sd.StatdiscWarning, match="removes 'x3', which it does not have"):
        assert list(sd.lda("y ~ x0-x3", data).means) == ["x0"]
    fit = sd.lda("y ~ x0:x3", data)
    assert_allclose(fit.means["x0:x3"], (data["x0"] * data["x3"]).groupby(data["y"]).mean())
    assert fit.update(". ~ . - x1").formula == "y ~ x0:x3"
    assert list(sd.lda("y ~ x0 * x3 - x3:x0", data).means) == ["x0", "x3"]


def test_only_the_users_own_function_replaces_rs():
    from math import log

    from sklearn.preprocessing import scale

    def column(term, **scope):
        return build_design(f"y ~ {term}", DATA, coding="codes", scope=scope).sample.X[:, 0]

    x = DATA["x1"]
    assert_allclose(column("scale(x1)", scale=scale), (x - x.mean()) / x.std())
    assert_allclose(column("log(x1 + 9)", log=log), np.log(x + 9))
    assert_allclose(column("x1.abs().map(sqrt)"), x.abs() ** 0.5)
    assert_allclose(column("log(x1)", log=doubled), 2 * x)  # as if imported: the scope has no name
    assert_allclose(column("log(x1)", log=partial(np.multiply, 2)), 2 * x)


def doubled(x):
    return 2 * x


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_weights_that_are_counts_but_for_rounding_error_are_counts(dtype):
    share = np.array([0.30, 0.10, 0.12, 0.25, 0.09, 0.04, 0.03, 0.07], dtype)
    data = pd.DataFrame({"y": list("aabb") * 2, "f": list("uvuv") * 2, "h": list("ppppqqqq")})
    data["n"] = share * dtype(10_000) + np.spacing(dtype(700)) * (K[:8] == 0) * 4
    data["n"] = data["n"].astype(dtype)
    fit = sd.lda("y ~ f + h", data, weights="n")
    assert fit.error().rate == pytest.approx(0.29)
    assert sd.lda("y ~ f + h", pl.from_pandas(data).lazy(), weights="n").nobs == 10_000


@pytest.mark.parametrize(
    ("labels", "ordered"),
    [
        (["6 months", "1 year", "2 years"], False),
        (["10 mg", "50 mg", "1 g"], False),
        (["1 year", "2 years", "5 years"], True),
        (["1 low", "2 medium", "3 high"], True),
    ],
)
def test_numbers_give_labels_an_order_unless_their_units_differ(labels, ordered):
    data = blobs().assign(y=lambda d: d["y"].map(dict(zip("abc", labels, strict=True))))
    if ordered:
        assert sd.ordinal("y ~ x1", data).classes == labels
    else:
        with pytest.raises(sd.StatdiscError, match="no order"):
            sd.ordinal("y ~ x1", data)
