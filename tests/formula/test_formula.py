"""The formula language, against patsy and R."""

import math
import pickle
import sys
import warnings

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given, settings, strategies as st
from numpy.linalg import matrix_rank
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import statdisc as sd
from statdisc.formula.design import build_design
from statdisc.formula.tokens import backticked
from statdisc.frames.frame import Frame
from tests.support import blobs, dataset, mixed, quietly, reference

FRAME = mixed(0).assign(h=np.arange(90) % 4 == 0, k=np.arange(90) % 5)


def matrix(formula, frame=FRAME):
    sample = quietly(build_design)(formula, frame, coding="regression", scope={}).sample
    return pd.DataFrame(sample.X, columns=sample.names)


def joined(parts):
    operators = st.sampled_from([" + ", " - ", ":", " * ", " / "])
    return st.builds("({}{}{})".format, parts, operators, parts) | st.builds(
        "({})**2".format, parts
    )


right_sides = st.recursive(st.sampled_from(["x1", "x2", "g", "h", "C(k)"]), joined, max_leaves=6)


@settings(max_examples=150)
@given(right_sides, st.sampled_from(["", " - 1"]))
def test_terms_and_their_span_are_patsys(right, intercept):
    formula = f"y ~ {right}{intercept}"
    try:
        expected = patsy.dmatrix(right + intercept, FRAME)
    except patsy.PatsyError:  # no terms at all
        return
    design = quietly(build_design)(formula, FRAME, coding="regression", scope={})
    theirs = {frozenset(f.name() for f in term.factors) for term in expected.design_info.terms}
    assert {frozenset(v.name for v in term) for term in design.formula.terms} == theirs - {
        frozenset()
    }
    X = np.c_[np.ones((90, int(not intercept))), design.sample.X]
    assert X.shape == expected.shape
    assert not X.size or matrix_rank(np.c_[X, expected]) == matrix_rank(expected)


@pytest.mark.parametrize(
    "right",
    [
        "x1 * g",
        "g:h",
        "C(g, Treatment('v')) + C(k, Sum)",
        "C(k, Poly) + C(g, Helmert):x1",
        "C(g, levels=['w', 'u', 'v'])",
        "center(x1) + standardize(x2) + Q('k')",
        "cr(x1, df=4) + np.log(k + 1)",
    ],
)
def test_columns_are_patsys(right):
    expected = patsy.dmatrix(right, FRAME, return_type="dataframe").drop(columns="Intercept")
    found = matrix(f"y ~ {right}")
    assert_frame_equal(found, expected.rename(columns={"Q('k')": "k"})[found.columns])
    assert found.shape == expected.shape


@pytest.mark.parametrize("term", reference("formulas")["terms"])
def test_learned_terms_are_rs_on_old_and_new_rows(term):
    expected = reference("formulas")
    design = build_design(f"Kyphosis ~ {term}", dataset("kyphosis"), coding="contrasts")
    new = design.encoder.encode(Frame(pd.DataFrame(expected["new"])), keep_missing=False)
    assert_allclose(design.sample.X[:10], expected["terms"][term]["train"], atol=1e-10)
    assert_allclose(new.X, expected["terms"][term]["new"], atol=1e-10)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (".", "x1 + x2 + g + h + k"),
        (". - g - `k`", "x1 + x2 + h"),
        ("(x1 + x2 + k)^2", "x1 + x2 + k + x1:x2 + x1:k + x2:k"),
        ("(x1 - x1) / x2", "x2"),
        ("x1 + x2 %in% x1", "x1 + x2:x1"),
        ("I(k^2)", "I(k * k)"),
        ("I(-x1^2)", "I(0 - x1 * x1)"),
        ("I(k %% 2)", "I(k - 2 * (k // 2))"),
        ("factor(k)", "C(k)"),
        ("as.factor(k)", "C(k)"),
        ("relevel(g, ref='v')", "C(g, Treatment('v'))"),
        ("log(k + 1) + sqrt(k) + exp(x1)", "np.log(k + 1) + np.sqrt(k) + np.exp(x1)"),
        ("ifelse(g == 'u^.', 0, x1)", "x1"),
        ("I(h + h)", "I(2 * h)"),
        ("x1 +\n  x2", "x1 + x2"),
    ],
)
def test_what_an_r_user_types(typed, meant):
    assert_allclose(matrix(f"y ~ {typed}"), matrix(f"y ~ {meant}"))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "Int8"])
def test_small_integers_do_not_overflow(dtype):
    frame = FRAME.assign(v=pd.array(np.arange(90) + 30, dtype))
    expected = (np.arange(90) + 30.0)[:, None] ** [2, 10]
    assert_allclose(matrix("y ~ I(v**2) + I(v^10)", frame), expected)


@pytest.mark.parametrize("power", ["**", "^"])
def test_a_bare_power_warns_that_i_was_meant(power):
    with pytest.warns(sd.StatdiscWarning, match=r"I\(x1\*\*2\)"):
        sd.lda(f"y ~ x1 + x1{power}2", blobs())


NAMES = [
    "leaf len",
    "leaf.wid",
    "class",
    "Größe",
    "花弁",
    "log",
    "C",
    "I",
    "np",
    "a`b",
    "a\\",
    "1st",
]
NAMES += [
    "x~y",
    ".",
    "it's",
    'say "a"',
    "a^2",
    "#",
    "ﬁ",
    "_column0",
    "None",
    "a\nb",
    " x ",
    "x2.abs",
]


@pytest.mark.parametrize("name", NAMES)
def test_any_name_works_and_prints_as_written(name):
    frame, expected = blobs().rename(columns={"x1": name}), sd.lda("y ~ x1 + x2", blobs())
    quoted = backticked(name)
    for right in (".", f"{quoted} + x2", f"I({quoted} * 2) + x2", f"scale({quoted}) + I(x2)"):
        fit = sd.lda(f"y ~ {right}", frame)
        assert_allclose(fit.predict_proba(frame), expected.predict_proba(), atol=1e-12)
    assert list(sd.lda("y ~ .", frame).update(". ~ . - x2").means.columns) == [name]


@settings(max_examples=150)
@given(
    st.text(st.sampled_from("ab.`\\^~'\" ()+-é花\n#1_") | st.characters(codec="utf-8"), max_size=6)
)
def test_a_fuzzed_name_is_the_column(name):
    if name not in ("y", "x2"):
        frame, quoted = FRAME[["y", "x1", "x2"]].rename(columns={"x1": name}), backticked(name)
        assert_allclose(
            matrix(f"y ~ . - x2 + I({quoted}^2)", frame), FRAME[["x1"]].to_numpy() ** [1, 2]
        )


PIECES = [
    *".`^'\"()[]+-*:/,=~ 012é\\%<>!&|@{};$",
    "x1",
    "x2",
    "g",
    "y",
    "I(",
    "C(",
    "log(",
    "Q(",
    "**",
]
PIECES += ["poly(", "bs(", "np.", "%in%", "`x1`", "lambda", " if ", "1e3", ".5", "\n"]
PIECES += [
    "%%",
    "%/%",
    "::",
    "NA",
    "T",
    "1L",
    "c(",
    "cut(",
    "factor(",
    "ifelse(",
    "pmax(",
    "na.rm=",
]


@pytest.mark.slow
@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.sampled_from(["{}", "I({})"]))
def test_fuzzed_text_gives_a_design_or_our_error(text, frame):
    try:
        found = matrix("y ~ " + frame.format(text))
    except sd.StatdiscError:
        return
    assert np.isfinite(found).all(axis=None)


def test_a_name_that_is_code_is_never_run(tmp_path):
    name = f"open({str(tmp_path / 'ran')!r}, 'w')"
    fit = sd.lda("y ~ .", blobs().rename(columns={"x1": name}))
    fit.update(". ~ . + I(x2^2)").summary()
    assert fit.means.columns[0] == name
    assert not list(tmp_path.iterdir())


def test_5000_terms_leave_the_recursion_limit_alone():
    limit, names = sys.getrecursionlimit(), [f"v{j}" for j in range(5000)]
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 5000)), columns=names)
    fit = sd.lda("y ~ " + " + ".join(names), wide.assign(y=np.arange(30) % 2), shrinkage=0.5)
    assert list(fit.means.columns) == names
    assert sys.getrecursionlimit() == limit


def test_without_data_the_variables_in_scope_are_captured():
    frame, power = blobs(), 2
    y, x1, x2 = frame["y"], frame["x1"].to_numpy(copy=True), frame["x2"].tolist()  # noqa: F841
    fit = sd.lda("y ~ x1 + x2 + I(x1**power)")
    x1[:], power = 0, 3  # noqa: F841
    expected = sd.lda("y ~ x1 + x2 + I(x1**2)", frame)
    for new in (None, frame[::7]):
        assert_frame_equal(fit.predict_proba(new), expected.predict_proba(new))
    assert pickle.loads(pickle.dumps(fit)).error().rate == expected.error().rate


def test_the_callers_own_function_is_used_but_maths_log_is_not():
    log, halved = math.log, lambda x: x / 2  # noqa: F841
    fit = sd.lda("y ~ halved(x1) + log(x2 + 9)", blobs())
    expected = blobs().assign(x1=lambda d: d["x1"] / 2, x2=lambda d: np.log(d["x2"] + 9))
    assert_allclose(fit.means, expected.groupby("y").mean())


@pytest.mark.parametrize(
    "term", ["scale(x1)", "center(x1)", "bs(x1, df=4)", "poly(x1, 2)", "I(x1 > 0)"]
)
def test_one_missing_value_costs_one_row(term):
    frame = blobs()
    frame.loc[4, "x1"] = np.nan
    fit = sd.lda(f"y ~ {term} + x2", frame)
    assert (fit.nobs, fit.n_dropped) == (119, 1)
    assert_allclose(fit.means, sd.lda(f"y ~ {term} + x2", frame.dropna()).means)


def test_rows_lost_to_a_term_are_counted():
    lost = (blobs()["x1"] < 0).sum()
    with pytest.warns(sd.StatdiscWarning, match=rf"'log\(x1\)' is undefined in {lost} rows"):
        assert sd.lda("y ~ log(x1) + x2", blobs()).n_dropped == lost


@pytest.mark.parametrize(
    "term",
    ["I(x1 - x1.mean())", "I(x1 / np.std(x1))", "I(x1 > median(x1))", "I(x1 / max(x1))",
     "pd.qcut(x1, 3)", "pd.cut(x1, 3)", "I(x1.rank())", "np.cumsum(x1)", "I(x1.shift())",
     "I(x1 - x1[0])", "I(x1 - x1.groupby(g).transform('mean'))", "I(np.argsort(x1))"],
)  # fmt: skip
def test_a_term_across_rows_is_frozen_or_refused(term):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sd.StatdiscWarning)
        try:
            fit = sd.lda(f"y ~ {term} + x2", FRAME)
        except sd.StatdiscError as error:
            assert "depends on the other rows" in str(error)
            return
    assert_allclose(fit.predict_proba(FRAME[50:53]), fit.predict_proba()[50:53])


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("x1 + x2", "needs a tilde"),
        ("~ x1", "response is missing"),
        ("y ~", "term is missing"),
        ("y ~ x1 +", "term is missing"),
        ("y ~ (x1", "never closed"),
        ("y ~ `x1", "never closed"),
        ("y ~ x1 ~ x2", "does not belong"),
        ("y ~ x1 + 3", "number is no term"),
        ("y ~ y + x1", "also among the predictors"),
        ("y ~ lgo(x1)", "Did you mean 'log'"),
        ("y ~ . - x11", "Did you mean 'x1'"),
        ("y ~ 1", "no terms"),
        (None, "must be text"),
    ],
)
def test_a_faulty_formula_is_explained(formula, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        sd.lda(formula, FRAME)


def test_a_polynomial_of_an_empty_column_lacks_distinct_values():
    data = pd.DataFrame({"y": [0, 1] * 5, "x": np.nan})
    with pytest.raises(sd.StatdiscError, match="degree 2 needs more than 2 distinct values"):
        sd.naive_bayes("y ~ poly(x, 2)", data)
