"""The tables and values on which an exported rule could differ from `predict`, one by one."""

import unicodedata
import uuid
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import psycopg
import pytest
from hypothesis import given, strategies as st

import statdisc as sd
from statdisc.export.labels import SPACES, respellings
from statdisc.frames.columns import as_typed
from tests.support import HERE, dataset, engines, mixed, quietly
from tests.support.databases import TYPES, Database, database
from tests.support.engines import answers, check


@pytest.fixture(params=TYPES)
def tables(request):
    with database(request.param, request) as found:
        yield found


def doses(rows=600):
    rng = np.random.default_rng(0)
    dose = rng.choice([0.1, 0.2, 0.3, 0.7], rows)
    return pd.DataFrame({"y": np.where(rng.random(rows) < dose, "a", "b"), "dose": dose})


@pytest.mark.parametrize("method", [sd.c45, sd.tree])
def test_a_tree_decides_alike_in_single_precision(tables, method):
    iris = dataset("iris")
    single = iris.astype(dict.fromkeys(iris.columns[:4], np.float32))
    fit, decisions = method("species ~ .", iris), method("species ~ .", iris).predict().tolist()
    assert fit.predict(single).tolist() == decisions
    assert method("species ~ .", single).predict(iris).tolist() == decisions
    tables.check(fit, iris, **dict.fromkeys(iris.columns[:4], "REAL"))
    assert [row[0] for row in tables.scored(fit)] == decisions


@pytest.mark.parametrize(("method", "side"), [(sd.c45, "low"), (sd.tree, "high")])
def test_a_value_on_a_printed_cut_goes_where_the_tree_says(method, side):
    """C4.5 prints x <= v for a value v, and CART prints x < m for a midpoint m."""
    for low in np.arange(1, 60) / 10:
        x = np.repeat([low, round(low + 0.2, 1)], 20)
        fit = method("y ~ x", {"x": x, "y": np.repeat(["low", "high"], 20)})
        cut = low if method is sd.c45 else round(low + 0.1, 1)
        assert f"x {'<=' if method is sd.c45 else '<'} {cut:g} " in repr(fit.summary(None))
        near = [cut, np.nextafter(cut, 9), np.nextafter(cut, -9), float(np.float32(cut))]
        assert fit.predict({"x": [*near, cut - 0.001, cut + 0.001]}).tolist() == [
            *[side] * 4,
            "low",
            "high",
        ]


def test_an_older_tree_no_longer_cuts_right_at_a_value():
    fit = sd.load(HERE / "released/fits-5/c45.json")
    nudged = mixed(0).assign(x2=lambda d: np.nextafter(d["x2"], 99))
    pd.testing.assert_frame_equal(fit.predict_proba(nudged), fit.predict_proba(mixed(0)))


@pytest.mark.parametrize("term", ["log2(a)", "ns(a, df=2)", "log1p(a)", "poly(a, 2)", "exp(a / 7)"])
def test_a_cut_on_a_computed_term_keeps_its_value_on_the_same_side(tables, term):
    a = np.arange(1, 41)
    for last in (9, 14, 27):
        frame = pd.DataFrame({"y": a > last, "a": a})
        fit = sd.c45(f"y ~ {term}", frame)
        assert fit.predict().tolist() == frame["y"].tolist()
        tables.check(fit, frame[["a"]])
        check(engines.by_equations(fit, frame), *answers(fit, frame))
        assert [row[0] for row in engines.by_equations(fit, frame, 3)] == frame["y"].tolist()


@pytest.mark.parametrize("term", ["I(dose > 0.1)", "factor(dose)", "cut(dose, c(0, 0.3, 1))"])
@pytest.mark.parametrize("kind", ["REAL", "DECIMAL(4, 2)"])
def test_a_term_reads_a_dose_as_it_was_typed(tables, term, kind):
    clean = sd.lda(f"y ~ {term}", doses())
    for data in (
        tables.store(doses(), {"y": "TEXT", "dose": kind}),
        doses().astype({"dose": np.float32}),
        doses().astype({"dose": "Float32"}),
        doses().assign(dose=lambda d: d["dose"].map(lambda x: Decimal(f"{x:.2f}"))),
    ):
        fit = sd.lda(f"y ~ {term}", data)
        pd.testing.assert_frame_equal(fit.means, clean.means)
        check(tables.scored(fit), *answers(clean, doses()))
        np.testing.assert_allclose(clean.predict_proba(data), clean.predict_proba())


@given(st.lists(st.floats(width=32), min_size=1, max_size=50))
def test_single_precision_is_read_as_numpy_prints_it(values):
    values = np.array([*values, 0.1, 999999.94, 1e-13, 2**-20], dtype=np.float32)
    np.testing.assert_array_equal(as_typed(pd.Series(values)), [float(str(x)) for x in values])


def test_an_older_file_reads_single_precision_as_it_learned_it(tables):
    """The file is from 0.9.0. Its levels are the widened values, which typed ones would miss."""
    fit, single = sd.load(HERE / "released/terms-5/singles.json"), doses().astype({"dose": "f4"})
    expected = sd.lda("y ~ factor(dose)", doses()).predict_proba()
    np.testing.assert_allclose(fit.predict_proba(single), expected)
    tables.check(fit, single.astype({"dose": float})[:20])


@pytest.mark.parametrize("old", ["decision", "p_b"])
def test_a_table_that_was_scored_before_never_gives_its_old_results(tables, old):
    fit, frame = sd.lda("y ~ dose", doses()), doses(20).assign(**{old: "old"})
    with pytest.raises(Exception, match=f"(?i)ambiguous.*{old}|{old}.*ambiguous"):
        tables.check(fit, frame)
    found = tables.run(f"SELECT new_p_b FROM ({fit.as_sql('t', tables.dialect, prefix='new_')}) s")
    assert sorted(p for (p,) in found.fetchall()) == pytest.approx(
        sorted(fit.predict_proba(frame)["b"])
    )


def test_classes_that_differ_in_case_get_names_that_the_database_tells_apart(tables):
    frame = doses().replace({"y": {"a": "B"}})
    fit = quietly(sd.lda)("y ~ dose", frame)
    tables.check(fit, frame[:5])
    query = fit.as_sql("t", tables.dialect)
    names = '"p_B", "p_b"' if tables.dialect == "postgres" else "p_B_1, p_b_2"
    found = tables.run(f"SELECT {names} FROM ({query}) AS s ORDER BY id").fetchall()
    np.testing.assert_allclose(found, fit.predict_proba(frame[:5]))


def untidy_penguins():
    names = {"Biscoe": "Biscoe\t", "Dream": "Dre\u0301am\xa0", "Torgersen": "Torgersen\r"}
    penguins = dataset("penguins").dropna()[["species", "island", "sex"]]
    return penguins.assign(island=penguins["island"].astype(str).map(names)).astype(str)


UNTIDY = ["island", "C(island) + sex", "I(island == 'Biscoe') + I(island %in% c('Dréam'))"]


@pytest.mark.parametrize("terms", UNTIDY)
def test_labels_that_always_had_spaces_or_loose_accents_are_found(tables, terms):
    fit = quietly(sd.naive_bayes)(f"species ~ {terms}", frame := untidy_penguins())
    tables.check(fit, frame)
    assert [row[0] for row in tables.scored(fit)] == fit.predict().tolist()
    check(engines.by_equations(fit, frame), *answers(fit, frame))


@given(st.text("aeoAİß\u0301\u0323\u0302\u212bÅệάάΩ각가\u11a8 ", min_size=1, max_size=4))
def test_every_spelling_of_a_short_label_is_listed(text):
    label = unicodedata.normalize("NFC", text)
    assert text == label or respellings([label]).get(text) == label


def test_the_spaces_are_all_that_python_strips():
    assert set(SPACES) == set(filter(str.isspace, map(chr, range(0x110000))))


def test_free_text_in_another_case_has_no_answer(tables):
    frame = doses(90).assign(note=[f"note {k}" if k % 2 else "none" for k in range(90)])
    fit = sd.lda("y ~ dose + I(note == 'none')", frame)
    tables.check(fit, frame[:4].assign(note=["None", "none.", "other", "none\t"]))
    assert [row[0] is None for row in tables.scored(fit)] == [True, True, False, False]


@pytest.mark.parametrize("method", [sd.lda, sd.qda, sd.multilogit, sd.ordinal, sd.naive_bayes])
def test_one_extreme_value_aborts_no_query(tables, method):
    frame = doses().rename(columns={"dose": "p"}).assign(x=np.arange(600) % 7)
    frame["y"] = pd.Categorical(frame["y"], ordered=True)
    fit = method("y ~ I(p^2) + x + x:p + I(x / p) + sin(x^3)", frame, costs={("a", "b"): 0.1})
    sizes = [0.5, 0, 1e-200, 5e-324, 1e-160, -1e60, 1e110, 1e300, np.inf, np.nan]
    tables.check(fit, pd.DataFrame({"p": [*sizes, *[0.5] * 10], "x": [*[1] * 10, *sizes]}))


def test_a_score_that_overflows_gives_no_answer(tables):
    fit = sd.qda("y ~ dose", doses().assign(dose=lambda d: d["dose"] * 1e-30))
    tables.store(pd.DataFrame({"dose": [1e140]}), {"dose": "FLOAT8"})
    assert tables.scored(fit) == [(None, None, None)]


def test_a_fit_on_zeros_and_ones_runs_on_booleans(tables):
    frame = doses(60).assign(flag=np.arange(60) % 2)
    tables.check(sd.lda("y ~ dose + flag + I(2 * flag * dose)", frame), frame, flag="BOOLEAN")
    assert None not in [row[0] for row in tables.scored(sd.lda("y ~ flag", frame))]


def test_text_among_numbers_gives_a_row_no_answer(tables):
    fit, texts = sd.lda("y ~ dose", doses()), [" 0.3", "n/a", "", "1,5", "1e999", "1e-999"]
    tables.store(pd.DataFrame({"dose": texts}), {"dose": "TEXT"})
    numbers = pd.DataFrame({"dose": [0.3, None, None, None, None, 0]})
    check(tables.scored(fit), *answers(fit, numbers))


def test_a_query_runs_in_a_database_that_is_not_unicode(postgres):
    postgres.execute("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'")
    frame = doses(40).assign(town=["Bâle\t", "Genf"] * 20)
    with psycopg.connect(postgres.info.dsn, dbname="latin", autocommit=True) as connection:
        tables, fit = Database("postgres", connection), sd.lda("y ~ dose + town", frame)
        tables.check(fit, frame)
        assert None not in [row[0] for row in tables.scored(fit)]


@pytest.mark.slow
def test_a_calculator_keeps_labels_and_the_last_digits_of_numbers(tmp_path):
    labels = {"a": "東京\u3000都", "b": "می\u200cرود", "c": "c\tc"}
    named = mixed(0).replace({"y": labels, "g": {"u": labels["a"], "v": labels["b"], "w": ""}})
    fit = quietly(sd.lda)("y ~ g + x1", named)
    jobs = [(fit, named.drop_duplicates("g").replace({"g": {"": " "}}))]
    fit.to_excel(tmp_path / "rule.xlsx")
    fit.summary().to_excel(tmp_path / "tables.xlsx")
    for name in ("rule.xlsx", "tables.xlsx"):
        cells = {
            v for s in openpyxl.load_workbook(tmp_path / name) for row in s.values for v in row
        }
        assert {labels["a"], labels["b"]} <= cells
    assert labels["b"] in fit.summary().as_text()

    tenths = doses().replace({"dose": {0.3: 0.1 * 3}})
    edge = pd.DataFrame({"dose": [0.3, 0.1 * 3, 0.1, 0.29]})
    terms = ["I(dose > 0.3)", "I(dose + 0.2 > 0.5)", "cut(dose, c(0, 0.1 * 3, 1), right=FALSE)"]
    jobs += [(sd.lda(f"y ~ {term}", tenths), edge) for term in [*terms, "floor(dose * 100)"]]
    jobs += [(sd.lda("y ~ factor(dose)", tenths), edge[1:]), (sd.c45("y ~ dose", tenths), edge)]
    penguins = untidy_penguins()
    for terms in UNTIDY:
        fit = quietly(sd.naive_bayes)(f"species ~ {terms}", penguins)
        jobs.append((fit, penguins.drop_duplicates("island")))
    for found, job in zip(engines.by_workbook(tmp_path, jobs), jobs, strict=True):
        check(found, *answers(*job))


def test_labels_that_are_times_are_refused_by_name():
    frame = doses(40).assign(day=pd.Categorical(pd.to_datetime(["2020-01-01", "2020-02-01"] * 20)))
    with pytest.raises(sd.StatdiscError, match=r"'day' cannot be written out.*times"):
        sd.lda("y ~ day", frame).as_sql("t")


@pytest.mark.parametrize(
    "term",
    [
        "I(a / b > 1 / 3)",
        "cut(a / b, c(0, 1 / 3, 2 / 3, Inf))",
        "floor((a * 30)^(1 / 3))",
        "plogis(a, 0, b - 0.5)",
    ],
)
def test_a_term_that_lands_on_its_bound_falls_on_the_side_of_predict(tables, term):
    a, b = (each.ravel() / 10 for each in np.mgrid[1:10, 1:10])
    frame = pd.DataFrame({"y": (a > b) ^ (np.arange(81) % 5 == 0), "a": a, "b": b})
    fit = quietly(sd.lda)(f"y ~ {term}", frame)
    tables.check(fit, frame[["a", "b"]])
    check(engines.by_equations(fit, frame), *answers(fit, frame))


@pytest.mark.parametrize("sign", [">", ">=", "=="])
def test_the_rows_at_the_median_of_a_logarithm_stay_at_it(tables, sign):
    """log(1 + x) lies above log1p(x) at the first of these medians, and below at the second."""
    for median in (0.1, 0.2):
        frame = doses(60).assign(dose=np.tile([median / 2, median, 2 * median], 20))
        tables.check(sd.lda(f"y ~ I(log1p(dose) {sign} median(log1p(dose)))", frame), frame)


def test_a_cube_root_is_that_of_r():
    fit = sd.lda("y ~ I(m^(1 / 3))", {"y": list("aabb"), "m": [27, 27, 1, 8]})
    assert fit.means.iloc[0, 0] == 3


@pytest.mark.parametrize("method", [sd.c45, sd.tree])
def test_dates_as_numbers_are_cut_as_small_numbers_are(method):
    rows = [("a", 101, "p"), ("a", 111, "q"), ("b", 105, "r"), ("b", 107, "r"), ("a", 401, "p")]
    small = pd.DataFrame(rows * 10, columns=["g", "day", "y"])
    new = pd.DataFrame({"g": "a", "day": np.arange(100, 410)})
    large, later = (d.assign(day=d["day"] + 20240000) for d in (small, new))
    expected = method("y ~ g + day", small).predict(new)
    assert expected.nunique() == 2
    assert method("y ~ g + day", large).predict(later).equals(expected)


def test_a_fit_on_booleans_runs_on_decimals(tables):
    frame = doses(60).assign(flag=np.arange(60) % 2 == 0)
    fit = sd.lda("y ~ dose + flag", frame)
    tables.check(fit, frame.astype({"flag": float}), flag="NUMERIC(6, 2)")
    assert [row[0] for row in tables.scored(fit)] == fit.predict().tolist()


@pytest.mark.parametrize(
    ("term", "labels", "cause"),
    [
        ("tolower(v)", ["İzmir", "Bursa"], "changes in its own way"),
        ("toupper(v)", ["Straße", "Weg"], "changes in its own way"),
        ("factor(v)", [2**60 + 1, 2**61 + 1], "would not be found"),
        ("factor(v)", [uuid.UUID(int=1), uuid.UUID(int=2)], "would not be found"),
    ],
)
def test_labels_that_another_program_would_miss_are_refused(term, labels, cause):
    with pytest.raises(sd.StatdiscError, match=f"cannot be written out.*{cause}"):
        sd.lda(f"y ~ dose + {term}", doses(40).assign(v=labels * 20)).as_sql("t")


def test_an_older_file_with_decimal_levels_still_finds_them(tables):
    """The file is from 0.9.0, which kept the levels of factor(dose) as decimals."""
    fit = sd.load(HERE / "released/terms-5/decimals.json")
    stored = tables.check(fit, doses(40), dose="DECIMAL(4, 2)")
    expected = sd.lda("y ~ factor(dose)", doses()).predict_proba(doses(40))
    np.testing.assert_allclose(fit.predict_proba(stored), expected)
