"""Finding the file behind an engine's error."""

from collections.abc import Iterator
from glob import glob
from pathlib import Path
from typing import Any

from statdisc.base.errors import StatdiscError
from statdisc.streams.source import Reader


def unreadable(source: Reader, columns: list[Any], error: Exception) -> StatdiscError:
    """Most engines do not say which file they failed on, so the local ones are tried in turn."""
    bad = next((file for file in parquet_files(source) if not _is_whole(file, columns)), None)
    what = "The source" if bad is None else f"The file {str(bad)!r}"
    cure = "" if bad is None else " Mend it, or leave it out."
    return StatdiscError(f"{what} cannot be read.{cure} The engine says: {str(error).strip()}")


def parquet_files(source: Reader) -> Iterator[Path]:
    """The local ones that a source may read."""
    for place in source.places():
        for path in map(Path, sorted(glob(place, recursive=True))):
            files = sorted(path.rglob("*")) if path.is_dir() else [path]
            yield from (file for file in files if file.suffix in (".parquet", ".parq", ".pq"))


def _is_whole(file: Path, columns: list[Any]) -> bool:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(file, buffer_size=2**16) as opened:
            stored = [name for name in opened.schema_arrow.names if name in columns]
            for _ in opened.iter_batches(columns=stored or None):
                pass
    except (OSError, pa.ArrowException):
        return False
    return True
