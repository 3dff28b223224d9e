"""The four engines on real files, a real Dask cluster, and sources that go wrong."""

import os
import pickle
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import dask.dataframe as dd
import duckdb
import numpy as np
import polars as pl
import pyarrow.dataset as ds
import pytest
import tqdm
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal, assert_series_equal

import statdisc as sd
from statdisc.calls.family import family_names
from statdisc.streams import stream
from tests.support import hostile, quietly
from tests.support.sources import ENGINES, FORMULA, arrow, gap, partitioned, pieces, visits, write

DATA = visits()
each_engine = pytest.mark.parametrize("engine", ENGINES)


@each_engine
def test_every_engine_gives_the_same_fit_and_the_same_folds(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "_FEWEST", 1)
    monkeypatch.setattr(stream, "_CELLS", 2000)  # several batches to a piece
    source = ENGINES[engine](write(DATA, tmp_path, [0, 1, 500]))
    fit = sd.qda(FORMULA, source, weights="share")
    assert gap(fit, sd.qda(FORMULA, DATA, weights="share"), DATA) < 1e-9
    assert repr(fit.summary()) == repr(sd.qda(FORMULA, arrow(DATA), weights="share").summary())
    assert fit.error(source).rate == pytest.approx(fit.error(DATA).rate, abs=1e-12)
    by_place = (sd.naive_bayes("y ~ f", each).error().log_loss for each in (source, arrow(DATA)))
    assert next(by_place) == pytest.approx(next(by_place), rel=1e-12)


@each_engine
def test_names_stay_text(engine, tmp_path):
    data = hostile().assign(**{'a"b': DATA["z"][:200], "^x.*$": DATA["x2"][:200]})
    assert (
        gap(sd.lda("y ~ .", ENGINES[engine](write(data, tmp_path))), sd.lda("y ~ .", data), data)
        < 1e-9
    )


def spoil(file, column):
    """Overwrite the start of one column's pages."""
    import pyarrow.parquet as pq

    metadata, content = pq.read_metadata(file), bytearray(file.read_bytes())
    chunk = metadata.row_group(0).column(metadata.schema.names.index(column))
    start = chunk.dictionary_page_offset or chunk.data_page_offset
    content[start : start + 40] = b"\xff" * 40
    file.write_bytes(content)


@each_engine
def test_only_the_formulas_columns_are_read_and_a_corrupt_file_is_named(engine, tmp_path):
    spoil(write(DATA, tmp_path) / "1.parquet", "z")
    source = ENGINES[engine](tmp_path)
    assert sd.lda("y ~ x2", source).error().rate > 0
    with pytest.raises(sd.StatdiscError, match=r"The file '.*1\.parquet' cannot be read"):
        sd.lda("y ~ z", source)
    (tmp_path / "1.parquet").write_bytes((tmp_path / "0.parquet").read_bytes()[:-50])
    with pytest.raises(sd.StatdiscError, match=r"The file '.*1\.parquet' cannot be read"):
        sd.lda("y ~ x2", ENGINES[engine](tmp_path))


CHANGES = {
    "it had 900 rows, and now has 899": lambda part: part[1:],
    "'x2' now has other values": lambda part: part.assign(x2=part["x2"].mask(part.index == 450, 0)),
    "'y' now has other values": lambda part: part.assign(y="new"),
    "its values now belong to other rows": lambda part: part.assign(x2=part["x2"].to_numpy()[::-1]),
}


@pytest.mark.parametrize("message", CHANGES)
def test_a_source_that_changes_is_an_error(message):
    parts = pieces(DATA, 3)
    source = dd.from_map(lambda k: parts[k], range(3), meta=DATA[:0])
    fit = sd.lda("y ~ x1 + x2", source)
    parts[1] = CHANGES[message](parts[1])
    with pytest.raises(sd.StatdiscError, match=f"changed between two passes: {message}"):
        fit.summary()


@each_engine
def test_a_file_that_is_written_again_is_an_error(engine, tmp_path):
    fit = sd.lda("y ~ x2", ENGINES[engine](write(DATA, tmp_path)))
    write(DATA.assign(x2=DATA["z"])[::2], tmp_path)
    with pytest.raises(sd.StatdiscError, match=r"changed between two passes|cannot be read"):
        fit.summary()


def test_rows_in_a_new_order_matter_only_if_the_folds_go_by_place():
    r = np.random.default_rng(0)
    source = dd.from_map(lambda _: DATA.sample(frac=1, random_state=r), [0], meta=DATA[:0])
    assert sd.lda("y ~ x2", source).error().rate == sd.lda("y ~ x2", arrow(DATA)).error().rate
    with pytest.raises(sd.StatdiscError, match="another order"):
        sd.lda("y ~ f", source).error()


def test_datasets_that_are_partitioned_filtered_or_csv(tmp_path):
    DATA.to_parquet(tmp_path / "hive", partition_cols=["y"], index=False)
    DATA.to_csv(tmp_path / "all.csv", index=False)
    hive, formula = ds.dataset(tmp_path / "hive", partitioning="hive"), "y ~ x1 + x2"
    for source in (
        hive,
        ds.dataset(tmp_path / "all.csv", format="csv"),
        dd.read_parquet(tmp_path / "hive"),
    ):
        assert gap(sd.lda(formula, source), sd.lda(formula, DATA), DATA) < 1e-9
    some = hive.filter((ds.field("z") > 1) & (ds.field("y") != "b"))
    assert (
        gap(sd.lda(formula, some), sd.lda(formula, DATA.query("z > 1 and y != 'b'")), DATA) < 1e-9
    )


def test_enums_keep_their_order_and_decimals_are_numbers():
    lazy = pl.from_pandas(DATA).lazy().with_columns(pl.col("y").cast(pl.Enum(["c", "a", "b"])))
    query = "select y::enum('c', 'a', 'b') y, x2::decimal(9, 4) x2 from d"
    relation = duckdb.from_df(DATA[["y", "x2"]].astype({"y": object})).query("d", query)
    for source in (lazy, relation):
        fit = sd.lda("y ~ x2", source)
        assert fit.classes == ["c", "a", "b"]
        assert fit.means["x2"]["b"] == pytest.approx(DATA["x2"][DATA["y"] == "b"].mean(), abs=1e-4)


def test_columns_of_odd_types_matter_only_if_they_are_used():
    lazy = pl.from_pandas(DATA).lazy().with_columns(many=pl.concat_list("z", "z"))
    lazy = lazy.with_columns(pl.col("w").cast(pl.Int128))
    relation = duckdb.from_df(DATA[["y", "w"]].astype({"y": object}))
    for source in (lazy, relation.project("*, [w] as many, union_value(a := 1) as either")):
        assert gap(sd.lda("y ~ w", source), sd.lda("y ~ w", DATA), DATA) < 1e-9
        with pytest.raises(sd.StatdiscError, match=r"'many' holds (lists|neither)"):
            sd.lda("y ~ many", source)
    with pytest.raises(sd.StatdiscError, match="It is the index"):
        sd.lda("y ~ z", dd.from_pandas(DATA.set_index("z"), npartitions=2))


def test_categories_that_differ_by_partition():
    unknown = partitioned(DATA[::-1]).astype({"y": "category", "f": "category"})
    formula = "y ~ f + as.numeric(f):x2"
    assert_frame_equal(sd.lda(formula, unknown).means, sd.lda(formula, DATA).means)


@each_engine
def test_the_way_to_sample_works_as_written(engine, tmp_path):
    data = ENGINES[engine](write(visits(rows=20_000), tmp_path))
    with pytest.raises(sd.StatdiscError) as caught:
        sd.tree("y ~ x2", data)
    ways = re.findall(r"(data\.\w+\(.*?\)) from (\w+)", str(caught.value))
    way = next(way for way, name in ways if name.lower() == engine)
    assert 100 < sd.lda("y ~ x2", eval(way)).nobs < 300


@each_engine
def test_a_source_without_rows(engine, tmp_path):
    with pytest.raises(sd.StatdiscError, match="no rows"):
        sd.lda("y ~ x2", ENGINES[engine](write(DATA[:0].astype({"y": "string"}), tmp_path, 1)))


@each_engine
def test_passes_show_progress(engine, tmp_path, monkeypatch, capsys):
    def at_once(self, *args, shown=tqdm.tqdm.__init__, **options):
        shown(self, *args, **options | {"delay": 0})

    monkeypatch.setattr(tqdm.tqdm, "__init__", at_once)
    fit = sd.lda("y ~ x2 + f", ENGINES[engine](write(DATA, tmp_path)))
    assert "Pass" not in capsys.readouterr().err
    fit.summary(progress=True)
    assert "Pass 4: 10-fold CV" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    fit.update(". ~ . + z")
    assert "Pass 2: sums" in capsys.readouterr().err


@each_engine
def test_a_pickle_keeps_the_rule_and_its_estimates(engine, tmp_path):
    fit = sd.multilogit("y ~ x2", ENGINES[engine](write(DATA, tmp_path)))
    summary = repr(fit.summary())
    assert repr(pickle.loads(pickle.dumps(fit)).summary()) == summary


def test_fits_in_several_threads():
    with ThreadPoolExecutor(3) as pool:
        rates = pool.map(lambda k: sd.lda("y ~ x2", arrow(DATA, k)).error().log_loss, [2, 3, 4])
    assert np.ptp(list(rates)) < 1e-12


@pytest.mark.parametrize("method", family_names())
def test_predictions_for_a_dask_frame_are_lazy(method):
    data, read = DATA.assign(y=DATA["fold"]).set_axis(DATA.index * 2), []
    parts, fit = pieces(data, [1, 1, 400]), quietly(getattr(sd, method))("y ~ x1 + f", data)
    new = dd.from_map(lambda k: read.append(k) or parts[k], range(4), meta=data[:0])
    labels, proba = fit.predict(new, min_posterior=0.3), fit.predict_proba(new)
    assert not read
    assert labels.dtype == "Int64"
    assert_series_equal(labels.compute(), fit.predict(data, 0.3).astype("Int64"))
    assert_frame_equal(proba.compute(), fit.predict_proba(data))


def test_a_lazy_prediction_sends_no_learning_row():
    fit = sd.stepwise("y ~ x1 + x2", DATA.rename(index="a private name {}".format))
    assert b"a private name" in pickle.dumps(fit)
    assert b"a private name" not in cloudpickle.dumps(fit.predict(partitioned(DATA[["x1", "x2"]])))


def test_lazy_predictions_of_the_fits_own_rows_and_with_gaps():
    frame = dd.from_pandas(DATA, npartitions=3)
    fit = sd.lda("y ~ x1 + x2", frame)
    both = frame.assign(decision=fit.predict(missing="marginal")).compute()
    assert both["decision"].tolist() == fit.predict(DATA, missing="marginal").tolist()
    with pytest.raises(sd.StatdiscError, match="no column 'x2'"):
        fit.predict(frame[["x1"]])
    with pytest.raises(sd.StatdiscError, match="cannot take incomplete rows"):
        sd.multilogit("y ~ x1", DATA).predict(frame, missing="marginal")
    with pytest.raises(sd.StatdiscError, match=r"collect it.*Dask frame.*as_sql"):
        fit.predict(arrow(DATA))


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", silence_logs=50, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cluster_gives_the_same_answer_though_a_worker_is_killed(client, tmp_path):
    frame = dd.read_parquet(str(write(DATA, tmp_path, 6)))
    victim, ours = tmp_path / "victim", os.getpid()

    def dies_once(x):
        """The first worker to come here kills itself, in the middle of a pass."""
        if os.getpid() != ours and not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return x

    with client.as_current():
        workers = set(client.run(os.getpid).values())
        fit = sd.lda("y ~ dies_once(x1) + scale(x2) + f", frame, groups="patient")
        assert int(victim.read_text()) in workers
        expected = sd.lda("y ~ dies_once(x1) + scale(x2) + f", arrow(DATA), groups="patient")
        assert gap(fit, expected, DATA) < 1e-9
        assert repr(fit.summary(progress=True)) == repr(expected.summary())
        assert fit.predict(frame).compute().dropna().tolist() == fit.predict(DATA).dropna().tolist()
        with pytest.raises(sd.StatdiscError, match="weights must be finite and not negative"):
            sd.lda("y ~ z", frame, weights="x2")
