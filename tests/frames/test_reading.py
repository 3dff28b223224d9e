"""Any frame gives the result of the clean one, or a message that names the cause."""

import io
import sys
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from tests.support import blobs, dataset, mixed, quietly, run
from tests.support.two_arms import visits

#: One entry for each way in which a formula meets data, as a function that gives numbers.
USES = {
    "lda": lambda formula, data: sd.lda(formula, data).predict_proba().dropna(),
    "multilogit": lambda formula, data: sd.multilogit(formula, data, penalty=1).llf,
    "knn": lambda formula, data: sd.knn(formula, data).predict_proba().dropna(),
    "tree": lambda formula, data: sd.tree(formula, data).nodes["n"],
    "stepwise": lambda formula, data: sd.stepwise(formula, data, size=2).steps["wilks"],
    "measure": partial(sd.lp_measure, p=2, bins=2),
    "report": lambda formula, data: sd.feature_measures(formula, data, permutations=2).joint,
}


@pytest.fixture(params=USES)
def use(request):
    return quietly(USES[request.param])


@pytest.fixture(params=USES)
def loud_use(request):
    return USES[request.param]


def holed():
    frame = mixed(0).assign(n=np.arange(90) % 7, flag=np.arange(90) % 4 == 0)
    frame.loc[2, "x1"], frame.loc[30, "g"], frame.loc[60, "y"] = np.nan, None, None
    return frame


TYPES = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda d: d.astype(object),
    "objects with NA": lambda d: d.astype(object).where(d.notna(), pd.NA),
    "decimals": lambda d: d.assign(x2=d["x2"].map(Decimal)),
    "unused levels": lambda d: d.astype(
        {"g": pd.CategoricalDtype(list("tuvw")), "y": pd.CategoricalDtype(list("aXbc"))}
    ),
    "polars": pl.from_pandas,
    "dict": lambda d: d.to_dict("list"),
    "repeated index": lambda d: d.set_axis([7] * len(d)),
    "empty rows": lambda d: d.convert_dtypes().reindex([-1, *d.index, -2]),
}


@pytest.mark.parametrize("convert", TYPES.values(), ids=TYPES)
def test_every_type_gives_the_fit_on_the_plain_frame(use, convert):
    formula = "y ~ . + I(n^2)"
    assert_allclose(use(formula, convert(holed())), use(formula, holed()), atol=1e-12)


@pytest.mark.parametrize("convert", TYPES.values(), ids=TYPES)
def test_every_type_serves_as_new_data(convert):
    fit, new = sd.lda("y ~ . + I(n^2)", holed()), convert(holed())
    assert_allclose(fit.predict_proba(new).dropna(), fit.predict_proba().dropna(), atol=1e-12)
    assert fit.error(new).rate == fit.error("apparent").rate


def as_text(write):
    return lambda d: d.assign(x2=d["x2"].map(write))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (
            as_text(lambda x: f"{x:.1f}".replace(".", ",")),
            "'x2' holds numbers as text.*decimal=.*C\\(\\)",
        ),
        (as_text(lambda x: f"{x * 1e4:,.0f}".replace(",", " ")), "'x2' holds numbers.*thousands="),
        (as_text("{:.0%}".format), "'x2' holds numbers as text, such as '.*%'"),
        (as_text("${:.2f}".format), "'x2' holds numbers as text"),
        (as_text("{:.2f} kg".format), "'x2' holds numbers as text"),
        (as_text(lambda x: "?" if x > 3 else str(x)), r"'x2'.*na_values=\['\?'\]"),
        (as_text(lambda x: "n.d." if x > 3 else x), r"'x2'.*na_values=\['n.d.'\]"),
        (lambda d: d.assign(x2=pd.date_range("2020", periods=120)), "'x2' holds dates"),
        (lambda d: d.assign(x2=["31.12.2020", "01.01.2021"] * 60), "'x2' holds dates"),
        (as_text(lambda x: np.inf if x > 3 else x), "'x2' is infinite"),
        (as_text(lambda x: [x]), "'x2' holds"),
        (as_text(lambda x: " " if x > 3 else str(x)), r"'x2'.*na_values=\[' '\]"),
        (lambda d: pd.concat([as_text(str)(d), pd.DataFrame({"x2": ["mm"]})]), "beside 'mm'"),
        (as_text(complex), "'x2' holds neither"),
        (lambda d: d.set_axis(["y", "x1", "x1"], axis=1), "several columns named 'x1'"),
        (lambda d: d.assign(y=d["x1"] ** 2), "'y'.*continuous"),
        (
            lambda d: d.rename(columns={"y": "Y"}),
            "no column 'y'. It has 'Y', 'x1'.*Did you mean 'Y'",
        ),
        (lambda d: d.to_numpy(), "must be a pandas or polars frame"),
    ],
)
def test_what_cannot_be_read_is_refused(use, spoil, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        use("y ~ .", spoil(blobs()))


@pytest.mark.parametrize(
    ("column", "label", "cause"),
    [
        ("g", "U", "'U', 'u'"),
        ("g", " u", "' u', 'u'"),
        ("y", "a ", "'a', 'a '"),
        ("g", "u.", "'u', 'u.'"),
        ("g", "u\u200b", "differ only"),
        ("g", "", "blank"),
        ("y", "?", "missing"),
    ],
)
def test_doubtful_labels_are_named(loud_use, column, label, cause):
    frame = mixed(0)
    frame.loc[[0, 40, 80], column] = label
    with pytest.warns(sd.StatdiscWarning) as caught:
        loud_use("y ~ .", frame)
    assert any(cause in str(warning.message) for warning in caught)


def test_a_row_number_swept_in_by_the_dot_is_named(loud_use):
    with pytest.warns(sd.StatdiscWarning) as caught:
        loud_use("y ~ .", blobs().sample(frac=1, random_state=0).assign(case=range(120)))
    assert any("leaves out 'case' as an identifier" in str(w.message) for w in caught)


def test_an_identifier_that_is_named_as_a_term_is_refused(use):
    with pytest.raises(sd.StatdiscError, match=r"'id'.*identifier"):
        use("y ~ . + id", blobs().assign(id=[f"case {i}" for i in range(120)]))


def test_an_id_is_named_even_if_some_repeat():
    with pytest.warns(sd.StatdiscWarning, match="leaves out 'Patient ID' as an identifier"):
        sd.lda("y ~ .", blobs().assign(**{"Patient ID": np.arange(120) % 70 * 1237}))


@pytest.mark.parametrize("response", ["y", "C(y)"])
def test_a_class_that_is_lost_with_its_incomplete_rows_is_named(response):
    frame = blobs().assign(x2=lambda d: d["x2"].mask(d["y"] == "c"))
    with pytest.warns(sd.StatdiscWarning, match="Every row of 'c' is incomplete"):
        assert sd.lda(f"{response} ~ .", frame).classes == ["a", "b"]


def test_a_loose_column_is_matched_by_its_index():
    frame = blobs()
    loose = {"y": frame["y"], "x1": frame["x1"][::-1]}
    assert_allclose(sd.lda("y ~ x1", loose).means, frame.groupby("y")[["x1"]].mean())
    with pytest.raises(sd.StatdiscError, match="index of 'x1' differs"):
        sd.lda("y ~ x1", loose | {"x1": frame["x1"].set_axis(frame.index + 1)})


def test_empty_rows_are_counted_in_the_summary():
    fit = sd.lda("y ~ .", blobs().reindex(range(123)))
    assert "Incomplete rows dropped: 3" in " ".join(repr(fit.summary(None)).split())


def spaced(frame):
    return frame.to_csv(index=False).replace(",", ", ")


def mixed_case(frame):
    return frame.assign(**{
        name: column.where(frame.index % 9 > 0, column.str.upper())
        for name, column in frame.items() if column.dtype.kind not in "if"
    }).to_csv(index=False)  # fmt: skip


def with_gap(frame):
    first = frame.select_dtypes("number").columns[0]
    return frame.assign(**{first: frame[first].mask(frame.index == 0)})


#: A way to save a frame, and the message that it earns; None if it is read cleanly.
SAVED = {
    "semicolons": (
        lambda d: d.dropna().to_csv(index=False, sep=";", decimal=",", float_format="%.1f"),
        r"sep=';'",
    ),
    "tabs": (lambda d: d.to_csv(index=False, sep="\t"), r"sep='\\t'"),
    "decimal commas": (
        lambda d: d.astype(dict.fromkeys(d.select_dtypes("number"), float)).to_csv(
            index=False, decimal=","
        ),
        "decimal=','",
    ),
    "title": (lambda d: "Survey of 2009\n" + d.to_csv(index=False), "skiprows="),
    "padded title": (
        lambda d: "Survey" + "," * (d.shape[1] - 1) + "\n" + d.to_csv(index=False),
        "skiprows=",
    ),
    "question marks": (lambda d: d.to_csv(index=False, na_rep="?"), r"na_values=\['\?'\]"),
    "spaces": (spaced, None),
    "mixed case": (mixed_case, "differ only in case"),
    "row numbers": (lambda d: d.to_csv(), "row number"),
    "n/a": (lambda d: d.to_csv(index=False, na_rep="n/a"), None),
    "empty rows": (lambda d: d.to_csv(index=False) + ("," * (d.shape[1] - 1) + "\r\n") * 3, None),
    "accents": (
        lambda d: d.rename(columns=lambda c: c.replace("a", "á")).to_csv(index=False),
        None,
    ),
    "byte order mark": (lambda d: "\ufeff" + d.to_csv(index=False), None),
}


@pytest.mark.parametrize(("name", "response"), [("penguins", "species"), ("credit", "risk")])
@pytest.mark.parametrize(("save", "cause"), SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(name, response, save, cause):
    frame = with_gap(dataset(name))
    read = pd.read_csv(io.BytesIO(save(frame).encode()))
    if cause is None:
        found, clean = (sd.lda(f"{response} ~ .", d).predict_proba() for d in (read, frame))
        assert_allclose(found.dropna(), clean.dropna(), atol=1e-10)
    else:
        with pytest.raises((sd.StatdiscError, sd.StatdiscWarning), match=cause):
            sd.lda(f"{response} ~ .", read)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"weights": -np.ones(120)}, "not negative"),
        ({"weights": np.ones(5)}, "5 values"),
        ({"weights": "y"}, "must hold numbers"),
        ({"weights": np.full(120, 1 / 120)}, "do not scale them"),
        ({"subset": np.arange(120)}, "True or False"),
        ({"priors": {"a": 0.5, "b": 0.25, "C": 0.25}}, "'C', which is no class"),
        ({"priors": {"a": 0.5, "b": 0.5}}, "no value for 'c'"),
        ({"priors": [0.5, 0.3, 0.3]}, "sum to 1"),
        ({"priors": [1.5, -0.25, -0.25]}, "above 0"),
        ({"priors": "uniform"}, "'equal'"),
        ({"costs": {("a", "d"): 2}}, "'d', which is no class"),
        ({"costs": {"a": 2}}, "costs must be"),
        ({"missing": "omit"}, "missing must be"),
        ({"shrinkage": 2}, "from 0 to 1"),
    ],
)
def test_bad_arguments_are_refused(keywords, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        sd.lda("y ~ .", blobs(), **keywords)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y ~ " + "x1 + " * 250_000 + "x2", "characters; the limit"),
        ("y ~ " + "(" * 60 + "x1" + ")" * 60, "nest deeper"),
        ("y ~ I(" + "x1 + " * 500 + "x2)", "longer than the limit"),
        ("y ~ " + " * ".join(f"I(x1 + {k})" for k in range(40)), "50,000 terms"),
        ("y ~ poly(x1, 100):poly(x2, 100):bs(x1, df=100)", "columns and"),
    ],
    ids=["length", "nesting", "term", "terms", "columns"],
)
def test_limits_of_a_formula(formula, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        sd.lda(formula, blobs())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_identifiers_are_refused_under_a_memory_cap():
    script = """
import resource; resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
import numpy as np, pandas as pd, statdisc as sd
k = np.arange(60_000)  # whose indicators would take 29 GB
d = pd.DataFrame({"y": k % 2, "x": np.sin(k), "id": [f"p{i}" for i in k], "g": k % 9_000})
for use in (sd.lda, sd.tree, sd.lp_measure):
    for formula in ("y ~ x + id", "y ~ C(id)", "id ~ x", "x ~ y", "y ~ C(g):C(g + 1)"):
        try:
            use(formula, d)
        except sd.StatdiscError as error:
            print("limit" in str(error))
"""
    assert run(script).stdout.split() == ["True"] * 15


def test_a_column_that_the_rule_needs_is_not_offered_as_the_typo_of_another():
    fit = sd.lda("arm ~ x1 + x11", visits().rename(columns={"x2": "x11"}))
    with pytest.raises(sd.StatdiscError, match="no column 'x1'") as caught:
        fit.predict({"x11": [0.0], "other": [1]})
    assert "Did you mean" not in str(caught.value)
