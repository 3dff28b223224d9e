"""Writing a file so that nobody ever sees half of it."""

import os
import shutil
import uuid
from pathlib import Path


def write_whole(path: Path, text: str) -> None:
    """Write ASCII text. The file gets its name, and replaces any other, only once it is whole."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="ascii") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
