"""Sources that give Arrow batches: a pyarrow dataset, a polars LazyFrame and a DuckDB relation."""

import re
from abc import abstractmethod
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from statdisc.base.errors import StatdiscError
from statdisc.base.extras import remedy
from statdisc.base.jobs import with_progress
from statdisc.base.sql import sql_name
from statdisc.base.threads import blocks, stream_products
from statdisc.base.types import Ints
from statdisc.frames.storage import from_arrow, from_digits, is_converted
from statdisc.learn.sums import total_of
from statdisc.streams.source import Arrays, Pass, Reader, add_up_piece
from statdisc.streams.unreadable import parquet_files

#: A piece's batches, and the number of its first row.
Piece = tuple[Iterable[pa.RecordBatch], int]
_NULLABLE = {pa.bool_(): pd.BooleanDtype(), pa.uint64(): pd.UInt64Dtype()}


class _ArrowSource(Reader):
    """Pieces are summed on our own threads, and only a few are in memory at a time."""

    #: Columns whose levels have an order though Arrow's type does not say so.
    _ordered: Collection[str] = ()
    #: Columns of integers that are too wide for Arrow, and so come as their digits.
    _digits: Collection[str] = ()

    @abstractmethod
    def _pieces(self, reading: Pass) -> Generator[Piece, None, None]:
        """The pieces, in the order of their rows."""

    def add_up(self, reading: Pass) -> tuple[list[int], Any]:
        def add(piece: Piece) -> Any:
            parts = (part for batch in piece[0] for part in _slices(batch, reading.batch_rows))
            arrays = (self._arrays(part, reading.coded) for part in parts)
            return add_up_piece(reading.job, arrays, piece[1])

        with (
            closing(self._pieces(reading)) as every,
            closing(stream_products(add, islice(every, reading.pieces))) as parts,
        ):
            pieces = len(reading.lengths) or None
            return total_of(with_progress(parts, pieces, reading.label, reading.progress))

    def lacks_order(self, column: Any) -> bool:
        return isinstance(column.dtype, pd.CategoricalDtype) and not column.dtype.ordered

    def _arrays(self, batch: pa.RecordBatch, coded: Collection[str]) -> Arrays:
        """A batch's columns, with the types that an Arrow table in memory gets."""
        each = zip(batch.schema.names, batch.columns, strict=True)
        return {n: self._array(n, x.dictionary_encode() if n in coded else x) for n, x in each}

    def _array(self, name: str, values: Any) -> Any:
        return (
            from_digits(values) if name in self._digits else _column(values, name in self._ordered)
        )

    def _header(self, schema: pa.Schema) -> pd.DataFrame:
        return pd.DataFrame(dict(enumerate(map(self._empty, schema)))).set_axis(
            schema.names, axis=1
        )

    def _empty(self, field: pa.Field) -> Any:
        """A column without rows. What pandas could not hold is an object, and may never be read."""
        if field.type in (pa.string(), pa.large_string()) and field.name not in self._digits:
            return pd.array([], dtype="string")
        nested = pa.types.is_nested(field.type)
        return np.empty(0, object) if nested else self._array(field.name, pa.nulls(0, field.type))


class DatasetSource(_ArrowSource):
    """A pyarrow dataset. Its own scanner reads ahead without limit, so we take it file by file."""

    def __init__(self, dataset: Any) -> None:
        self.data, self.header = dataset, self._header(dataset.schema)

    def places(self) -> Iterable[str]:
        return getattr(self.data, "files", ())

    def only_refers(self) -> bool:
        return hasattr(self.data, "files")

    def _pieces(self, reading: Pass) -> Generator[Piece, None, None]:
        yield from zip(self._batches(reading), reading.starts(), strict=False)

    def _batches(self, reading: Pass) -> Iterator[Iterable[pa.RecordBatch]]:
        import pyarrow.dataset as ds

        # pyarrow has no public way to a filtered dataset's filter or files.
        dataset, wanted = self.data, self.data._scan_options.get("filter")  # noqa: SLF001
        for fragment in dataset._get_fragments(wanted):  # noqa: SLF001
            if not isinstance(fragment, ds.ParquetFileFragment):
                yield self._scanned(fragment, wanted, reading)
                continue
            for group in fragment.split_by_row_group(wanted, dataset.schema):
                plain = wanted is None and self._is_as_declared(group, reading.columns)
                yield (
                    self._paged(group, reading) if plain else self._scanned(group, wanted, reading)
                )

    def _scanned(self, fragment: Any, wanted: Any, reading: Pass) -> Iterator[pa.RecordBatch]:
        options = {"filter": wanted, "batch_size": reading.batch_rows, "use_threads": False}
        yield from fragment.to_batches(self.data.schema, reading.columns, **options)

    def _is_as_declared(self, group: Any, columns: list[str]) -> bool:
        """Whether each column is in the file with the dataset's type, or is in the file's path."""
        stored, declared = group.physical_schema, self.data.schema
        keys = _partition_keys(group).keys() - set(stored.names)
        rest = [name for name in columns if name not in keys]
        own = {field.name: field.type for field in stored}
        plain = (own.get(name) == declared.field(name).type and "." not in name for name in rest)
        return bool(rest) and all(plain) and not group.format.read_options.dictionary_columns

    def _paged(self, group: Any, reading: Pass) -> Iterator[pa.RecordBatch]:
        """A row group page by page, where the scanner would hold all of it."""
        import pyarrow.parquet as pq

        keys, schema = _partition_keys(group), self.data.schema
        stored = [name for name in reading.columns if name in group.physical_schema.names]
        with group.open() as handle:
            coded = [name for name in stored if name in reading.coded]
            options = {"buffer_size": 2**16, "pre_buffer": False, "read_dictionary": coded}
            file = pq.ParquetFile(handle, metadata=group.metadata, **options)
            for batch in file.iter_batches(
                reading.batch_rows, [group.row_groups[0].id], stored, use_threads=False
            ):
                columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                for name in set(reading.columns) - set(stored):
                    columns[name] = pa.repeat(
                        pa.scalar(keys[name], schema.field(name).type), len(batch)
                    )
                yield pa.record_batch(columns)


class PolarsSource(_ArrowSource):
    """A LazyFrame, run by polars' streaming engine."""

    def __init__(self, frame: Any) -> None:
        import polars as pl

        if [int(part) for part in pl.__version__.split(".")[:2]] < [1, 37]:
            raise StatdiscError(
                f"polars {pl.__version__} takes an error in a query for the end of its rows. So "
                "reading a LazyFrame in batches needs polars 1.37 or later, "
                + remedy("polars>=1.37", "polars")
            )
        types = frame.collect_schema().items()
        self.data = frame
        self._digits = [name for name, kind in types if str(kind).endswith("Int128")]
        self._ordered = {name for name, kind in types if kind == pl.Enum}
        # polars lists a file's decimals of over 38 digits, but refuses them once they are read.
        each = self._readable().collect_schema().items()
        known = {n: float if (getattr(t, "precision", 0) or 0) > 38 else t for n, t in each}
        self.header = self._header(pl.DataFrame(schema=known).to_arrow().schema)

    def places(self) -> Iterable[str]:
        """The plan names only the first of several files, so the others are sought beside it."""
        for first, others in re.findall(r"SCAN \[([^,\]]+)(,?)", self.data.explain()):
            folders = (folder for folder in Path(first).parents if "=" not in folder.name)
            yield str(next(folders)) if others else first

    def only_refers(self) -> bool:
        return not re.search(r"\bDF \[|in-mem", self.plan())

    def plan(self) -> str:
        return str(self.data.explain(optimized=False))

    def _pieces(self, reading: Pass) -> Generator[Piece, None, None]:
        import polars as pl

        # By number, since polars takes a name such as "^x$" for a pattern.
        columns = pl.nth([self.header.columns.get_loc(name) for name in reading.columns])
        yield from _numbered(self._readable().select(columns).collect_batches())

    def _readable(self) -> Any:
        return self.data.cast(dict.fromkeys(self._digits, str)) if self._digits else self.data


class DuckDBSource(_ArrowSource):
    """A relation, which is run again for each pass."""

    def __init__(self, relation: Any) -> None:
        types = {name: t.id for name, t in zip(relation.columns, relation.types, strict=True)}
        wide = ["uhugeint", "bignum", "varint"]
        if "hugeint" in types.values():  # which a setting turns from a decimal into bytes
            (kind,) = _reader(relation.project("0::hugeint").limit(0), 1).schema.types
            wide += [] if pa.types.is_decimal(kind) else ["hugeint"]
        self._ordered = {name for name, kind in types.items() if kind == "enum"}
        self._digits = [name for name, kind in types.items() if kind in wide]
        self.data = relation
        self.header = self._header(_reader(self._readable().limit(0), 1).schema)

    def only_refers(self) -> bool:
        return False

    def places(self) -> Iterable[str]:
        """The arguments of Parquet's readers, and other names with its endings."""
        query = self.data.sql_query()
        read = " ".join(re.findall(r"parquet\w*\([^)]*", query))
        return re.findall(r"'([^']+)'", read) + re.findall(r"""([^'"]+\.p\w*q\w*)['"]""", query)

    def lacks_order(self, column: Any) -> bool:
        """DuckDB reads a factor as text, so only a file's own schema tells."""
        import pyarrow.parquet as pq

        files = islice(parquet_files(self), 1) if column.dtype == "string" else ()
        fields = (field for file in files for field in pq.read_schema(file))
        return any(f.name == column.name and pa.types.is_dictionary(f.type) for f in fields)

    def plan(self) -> str:
        """The query hides what its views and macros do, and a wide plan is cut off."""
        return f"{self.data.sql_query()} {self.data.explain()}"

    def _pieces(self, reading: Pass) -> Generator[Piece, None, None]:
        names = ", ".join(map(sql_name, reading.columns))
        # A result that is left open would block the user's connection.
        with _reader(self._readable().project(names), reading.batch_rows) as batches:
            yield from _numbered(batches)

    def _readable(self) -> Any:
        casts = ", ".join(f"{name}::varchar as {name}" for name in map(sql_name, self._digits))
        return self.data.project(f"* replace ({casts})") if casts else self.data


def _slices(batch: Any, rows: int) -> list[pa.RecordBatch]:
    """An Arrow batch or a polars frame, in batches of up to so many rows."""
    if isinstance(batch, pa.RecordBatch):
        return [batch[block] for block in blocks(len(batch), rows)]
    return batch.to_arrow().to_batches(rows)


def _column(values: Any, ordered: bool) -> Any:
    kind = values.type
    if pa.types.is_floating(kind):
        return values.to_numpy(zero_copy_only=False)
    if is_converted(kind):
        return from_arrow(values)
    if values.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        nullable = _NULLABLE.get(kind, pd.Int64Dtype())
        return values.to_pandas(types_mapper=lambda _: nullable).array
    if not pa.types.is_dictionary(kind):
        return values.to_pandas(date_as_object=False).array
    ordered, levels = ordered or kind.ordered, values.dictionary.to_pylist()
    dtype, places = _categories(tuple(levels), kind.value_type, ordered)
    codes = values.indices.cast(pa.int32()).fill_null(-1) if values.null_count else values.indices
    return pd.Categorical.from_codes(places.take(codes.to_numpy()), dtype=dtype, validate=False)


@lru_cache(maxsize=64)
def _categories(
    levels: tuple[Any, ...], kind: Any, ordered: bool
) -> tuple[pd.CategoricalDtype, Ints]:
    """The type for a dictionary, sorted unless ordered; and the code of each entry, and of -1.

    The `kind` keeps the cache from taking 1 for 1.0.
    """
    text = any(isinstance(level, str) for level in levels[:1])
    places, labels = pd.factorize(
        pd.Index(list(levels), dtype=object if text else None), sort=not ordered
    )
    return pd.CategoricalDtype(labels, ordered), np.append(places, -1).astype(np.int32)


def _numbered(batches: Iterable[Any]) -> Iterator[Piece]:
    """Each batch as a piece."""
    start = 0
    for batch in batches:
        rows = len(batch)  # older polars deadlocks if two threads touch one frame
        yield [batch], start
        start += rows


def _partition_keys(fragment: Any) -> dict[str, Any]:
    import pyarrow.dataset as ds

    return dict(ds.get_partition_keys(fragment.partition_expression))


def _reader(relation: Any, rows: int) -> pa.RecordBatchReader:
    read = getattr(type(relation), "to_arrow_reader", None) or type(relation).fetch_arrow_reader
    return read(relation, rows)
