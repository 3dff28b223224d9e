"""Every column type of every engine gives the fit of a plain frame, or an error that names it."""

import re
import zlib
from decimal import Decimal

import dask
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.frames.columns import from_arrow
from statdisc.frames.reading import lazy_engine
from tests.support.column_types import TYPES, build
from tests.support.sources import ENGINES, gap, visits, write

ROWS = 60
PLAIN = ("y ~ x + v", {})
ROLES = [("v ~ x", {}), ("y ~ x + C(v)", {}), ("y ~ x", {"groups": "v"}), ("y ~ x", {"folds": "v"})]
ROLES += [("y ~ x", {"weights": "v"}), ("y ~ x + is.na(v)", {}), ("y ~ .", {})]
#: By kind of column, the terms that depend most on how it is read. `a` and `b` are its values.
TERMS = {
    "number": ["I(v > b)", "cut(v, c(-Inf, a, b, Inf))", "v.ge(b)", "I(v == b)", "scale(v)"],
    "label": ["as.numeric(v)", "I(v == b)", "nchar(v)", "relevel(v, b)"],
    "flag": ["I(!v)", "I(v + v)", "ifelse(v, x, 0)"],
    "time": ["I(v > b)", "v.dt.days", "I(v.dt.day + v.dt.hour)"],
    "nested": ["I(v == 1)"],
}
TERMS["number"] += ["I(v * v)", "I(v >= median(v))", "np.cbrt(v)", "poly(v, 1)"]


def uses(kind):
    return [*ROLES, *((f"y ~ x + {term}", {}) for term in TERMS[kind])]


def fitted(formula, data, a, b, folds=None, **arguments):
    """The fit and its figures, or else its error. The formula finds `a` and `b` here."""
    try:
        fit = sd.lda(formula, data, **arguments)
        loss = fit.error(sd.CV(folds) if folds else "apparent")
        return fit, [fit.nobs, loss.log_loss, loss.se]
    except sd.StatdiscError as error:
        return None, str(error)


def compare(data, frame, formula, arguments, cuts, *, may_refuse=None):
    (expected, figures), (fit, found) = (
        fitted(formula, each, *cuts, **arguments) for each in (frame, data)
    )
    if fit is None:
        assert expected is None or (may_refuse and may_refuse in found), found
        assert found == figures or re.search("'v'|weights|groups|folds", found), figures
        return
    assert expected is not None, figures
    assert fit.classes == expected.classes
    assert_allclose(found, figures, rtol=1e-9)
    assert_allclose(fit.means, expected.means, rtol=1e-9, atol=1e-12)
    proba = expected.predict_proba(frame)
    assert_allclose(fit.predict_proba(frame), proba, atol=1e-9)
    assert expected.error(data).log_loss == pytest.approx(expected.error(frame).log_loss)
    if hasattr(data, "compute"):
        lazy = expected.predict_proba(data).compute()
        assert_allclose(np.sort(lazy, axis=0), np.sort(proba, axis=0), atol=1e-9)
    elif not lazy_engine(data):
        assert_allclose(expected.predict_proba(data), proba, atol=1e-9)


def check(engine, name, r, gaps, chosen, folder):
    values, kind = TYPES[engine][name]
    if kind is None:
        pytest.skip("This version of the engine lacks the type.")
    which = r.permutation(ROWS) % 4
    others = {"y": np.where(which + r.normal(size=ROWS) > 1.5, "p", "q"), "x": r.normal(size=ROWS)}
    cells = [None if gaps and r.random() < 0.15 else values.cells[k] for k in which]
    frame = pd.DataFrame(others).assign(v=values.plain(cells))
    cuts = values.plain(values.cells)[1:3].tolist()
    refusal = "does not keep" if name in ("dictionary", "Categorical") else None
    if name.startswith("hive") and gaps:
        refusal = "field 'v'" if engine == "dask" else None  # which cannot read a null partition
        if engine == "duckdb" and duckdb.__version__ < "2":
            pytest.skip("An old DuckDB reads the folder of a null partition as text.")
    # Dask would turn objects of any kind into text.
    with dask.config.set({"dataframe.convert-string": not name.endswith("objects")}):
        source, table = build(engine, kind, others, cells, folder)
        for formula, arguments in chosen:
            compare(source, frame, formula, arguments, cuts, may_refuse=refusal)
            if table is not None:
                compare(table, frame, formula, arguments, cuts)


each_type = pytest.mark.parametrize(("engine", "name"), [(e, n) for e in TYPES for n in TYPES[e]])
quiet = pytest.mark.filterwarnings("ignore::statdisc.StatdiscWarning")


@pytest.mark.slow
@quiet
@each_type
def test_a_type_in_a_drawn_use(engine, name, tmp_path):
    r = np.random.default_rng(zlib.crc32(f"{engine} {name}".encode()))
    every = uses(TYPES[engine][name][0].kind)
    check(engine, name, r, r.random() < 0.7, [PLAIN, every[r.integers(len(every))]], tmp_path)


@quiet
@pytest.mark.slowest
@pytest.mark.parametrize("gaps", [False, True])
@each_type
def test_a_type_in_every_use(engine, name, gaps, tmp_path):
    every = [PLAIN, *uses(TYPES[engine][name][0].kind)]
    check(engine, name, np.random.default_rng(gaps), gaps, every, tmp_path)


@pytest.mark.parametrize(
    ("name", "most"), [("decimal32", 9), ("decimal64", 18), ("decimal128", 38), ("decimal256", 76)]
)
def test_decimals_are_rounded_correctly_at_every_precision_and_scale(name, most):
    if not hasattr(pa, name):
        pytest.skip("This version of pyarrow lacks the type.")
    r = np.random.default_rng(0)
    for precision in range(1, most + 1):
        for scale in range(precision + 1):
            digits = ("".join(map(str, row)) for row in r.integers(10, size=(6, precision)))
            cells = [Decimal(f"{r.choice(['-', ''])}{each}e-{scale}") for each in digits]
            column = pa.array([*cells, None], getattr(pa, name)(precision, scale))[1:]
            found = from_arrow(column).astype(float)
            assert found[:-1].tolist() == [float(cell) for cell in cells[1:]], (precision, scale)
            assert np.isnan(found[-1])


DATA = visits().dropna(ignore_index=True)[["y", "x2", "f", "patient", "fold"]]


@pytest.mark.parametrize("engine", ENGINES)
def test_decimals_in_files_fall_on_the_right_side_of_a_cut(engine, tmp_path):
    plain = DATA.assign(rate=DATA["patient"] / 100)
    stored = DATA.assign(rate=[Decimal(k).scaleb(-2) for k in DATA["patient"]])
    source = ENGINES[engine](write(stored, tmp_path))
    for terms in ("I(rate > 0.35)", "cut(rate, c(-1, 0.35, 0.57, 1))", "rate.gt(0.35)"):
        expected = sd.lda(f"y ~ x2 + {terms}", plain)
        for data in (source, stored):
            assert gap(sd.lda(f"y ~ x2 + {terms}", data), expected, plain) < 1e-9
            assert expected.error(data).log_loss == pytest.approx(expected.error(plain).log_loss)
        assert_allclose(expected.predict_proba(stored), expected.predict_proba(plain), atol=1e-12)


@pytest.mark.skipif(pl.__version__ < "2", reason="An old polars cannot open the file.")
def test_a_decimal_that_polars_cannot_read_matters_only_if_it_is_used(tmp_path):
    wide = pd.array([Decimal("0.35")] * len(DATA), pd.ArrowDtype(pa.decimal256(60, 2)))
    source = ENGINES["polars"](write(DATA.assign(wide=wide), tmp_path))
    assert gap(sd.lda("y ~ x2", source), sd.lda("y ~ x2", DATA), DATA) < 1e-9
    with pytest.raises(sd.StatdiscError, match="cannot be read"):
        sd.lda("y ~ wide", source)


def test_intervals_are_durations():
    relation = duckdb.from_df(DATA[["y", "patient"]].astype({"y": object}))
    relation = relation.project("y, to_days(patient::int) as stay")
    expected = sd.lda("y ~ patient", DATA).means.to_numpy()
    assert_allclose(sd.lda("y ~ stay.dt.days", relation).means, expected)
    offsets = DATA.assign(stay=[pd.DateOffset(days=k) for k in DATA["patient"]])
    for data in (relation, offsets):
        with pytest.raises(sd.StatdiscError, match=r"'stay' holds (dates or times|intervals)"):
            sd.lda("y ~ stay", data)


def test_wide_integers_are_numbers_in_an_update_and_as_bytes():
    connection = duckdb.connect(config={"arrow_lossless_conversion": True})
    relation = connection.from_df(DATA[["y", "x2", "patient"]].astype({"y": object}))
    lazy = pl.from_pandas(DATA).lazy().cast({"patient": pl.Int128})
    for source in (lazy, relation.project("y, x2, patient::hugeint as patient")):
        fit = sd.lda("y ~ x2", source).update(". ~ . + patient")
        assert gap(fit, sd.lda("y ~ x2 + patient", DATA), DATA) < 1e-9


def test_a_dask_partition_of_integers_is_a_factor_only_if_it_was_made_one(tmp_path):
    DATA.to_parquet(tmp_path, partition_cols=["fold"], index=False)
    source = dd.read_parquet(tmp_path)
    assert sd.lda("y ~ fold", source).means.shape[1] == 1
    assert sd.lda("y ~ year", source.rename(columns={"fold": "year"})).means.shape[1] == 1
    assert sd.lda("y ~ fold", source.astype({"fold": "category"})).means.shape[1] == 3


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "term", ["as.numeric({})", "I({} > 'u')", "as.integer(factor({}))", "factor({}, labels=1:3)"]
)
def test_a_term_gets_the_order_of_a_stored_factor_or_is_refused(term, engine, tmp_path):
    data = DATA.astype({"f": pd.CategoricalDtype(["w", "u", "v"], ordered=True)})
    source, formula = ENGINES[engine](write(data, tmp_path)), f"y ~ {term.format('f')}"
    expected = sd.lda(formula, data).means
    if engine in ("polars", "duckdb"):
        with pytest.raises(sd.StatdiscError, match=f"levels of 'f', which {engine} does not keep"):
            sd.lda(formula, source)
        if engine == "polars" and pl.__version__ < "2":
            pytest.skip("An old polars cannot read the file's ordered dictionary.")
        formula = "y ~ " + term.format("ordered(f, c('w', 'u', 'v'))")
    assert_allclose(sd.lda(formula, source).means, expected)


def test_a_refusal_leaves_the_connection_free():
    connection = duckdb.connect()
    relation = connection.sql("select i % 2 as y, i as x, -1 as w from range(2000000) as t(i)")
    with pytest.raises(sd.StatdiscError, match="weights must be") as caught:
        sd.lda("y ~ x", relation, weights="w")
    assert caught.traceback  # which keeps the pass's variables alive, as a prompt does
    assert connection.sql("select 1").fetchall() == [(1,)]
