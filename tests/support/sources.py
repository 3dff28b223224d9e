"""A frame as each kind of source, cut into pieces."""

from itertools import pairwise

import dask
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds

from statdisc.fits.fit import origin_of

FORMULA = "y ~ x1 + scale(x2) + log(z) + f"


def visits(seed=0, rows=900, classes=3):
    """Sorted by class, with gaps, weights of 0, and groups and folds that run across the frame."""
    r = np.random.default_rng(seed)
    k, group = np.sort(r.integers(classes, size=rows)), r.integers(60, size=rows)
    frame = pd.DataFrame(
        {
            "y": np.array(list("abcdefgh"))[k],
            "x1": r.normal(size=rows) + k + r.normal(size=60)[group],
            "x2": r.normal(size=rows) * (1 + k) - (k == 1),
            "z": r.gamma(2, size=rows),
            "f": r.choice(["v", "u", "w"], rows),
            "w": r.integers(0, 4, rows),
            "share": r.random(rows) + 0.1,
            "patient": group,
            "fold": group % 4,
        }
    )
    frame.loc[::50, "x1"] = np.nan
    frame.loc[7::90, "f"] = None
    return frame


def pieces(frame, cuts):
    """The frame cut before these rows, or into so many parts. A repeated cut leaves one empty."""
    cuts = np.linspace(0, len(frame), cuts + 1)[1:-1].astype(int) if np.ndim(cuts) == 0 else cuts
    return [frame.iloc[a:b] for a, b in zip([0, *cuts], [*cuts, len(frame)], strict=True)]


def arrow(frame, cuts=3):
    table = pa.Table.from_pandas(frame, preserve_index=False).combine_chunks()
    ends = np.cumsum([0, *map(len, pieces(frame, cuts))])
    return ds.dataset([table[a:b] for a, b in pairwise(ends)], table.schema)


def partitioned(frame, cuts=3):
    return dd.from_delayed([dask.delayed(part) for part in pieces(frame, cuts)], meta=frame[:0])


def write(frame, folder, cuts=3):
    """Parquet files with two row groups each."""
    schema = pa.Schema.from_pandas(frame, preserve_index=False)
    for number, part in enumerate(pieces(frame, cuts)):
        size = 1 + len(part) // 2
        part.to_parquet(
            folder / f"{number}.parquet", index=False, schema=schema, row_group_size=size
        )
    return folder


#: Each engine's view of a folder of Parquet files.
ENGINES = {
    "pyarrow": ds.dataset,
    "polars": lambda folder: pl.scan_parquet(folder / "*.parquet"),
    "duckdb": lambda folder: duckdb.read_parquet(str(folder / "*.parquet")),
    "dask": lambda folder: dd.read_parquet(str(folder)),
}


def passes(fit):
    """How often the fit's source has been read."""
    return origin_of(fit).design.stream.passes


def gap(first, second, new):
    """The largest difference between two fits' probabilities, whose gaps must be the same."""
    a, b = first.predict_proba(new), second.predict_proba(new)
    assert a.isna().equals(b.isna())
    assert a.notna().any(axis=None)
    return np.nanmax(np.abs(a - b))
