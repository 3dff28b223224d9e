"""Writing a file so that nobody ever sees half of it."""

import os
import shutil
import uuid
from pathlib import Path
from typing import Any

from statdisc.base.errors import StatdiscError, quote


def as_path(path: Any) -> Path:
    """The path that the user gave, checked, and with ``~`` expanded."""
    if not isinstance(path, str | os.PathLike):
        raise StatdiscError(f"path must be the name of a file, not {quote(path)}.")
    return Path(path).expanduser()


def write_file(path: Any, content: str | bytes, example: str) -> None:
    """Write the user's file, or leave things as they were. An error suggests the name `example`."""
    target = as_path(path).resolve()
    if target.exists() and not target.is_file():
        raise StatdiscError(f"{quote(str(path))} is not a file. Give a name such as {example!r}.")
    try:
        # A rename would replace a read-only file, and os.access alone lets the superuser pass.
        if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
            raise StatdiscError(f"{quote(str(path))} is read-only. Give another name.")
        write_whole(target, content)
    except OSError as error:
        raise StatdiscError(f"{quote(str(path))} cannot be written: {error.strerror}.") from error


def write_whole(path: Path, content: str | bytes) -> None:
    """Write bytes or ASCII text. The file gets its name, or replaces another, only once whole."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content.encode("ascii") if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
