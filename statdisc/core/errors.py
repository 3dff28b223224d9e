"""The package's error and warning, and the wording that messages share."""

import difflib
import sys
import warnings
from collections.abc import Iterable
from types import FrameType

import numpy as np


class StatdiscError(ValueError):
    """Bad input. The message names the column, class or value, and what to do."""


class RowsNeeded(StatdiscError):
    """A loaded fit was asked for something that needs its learning rows. Its argument says what."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} needs the learning rows, which a loaded fit does not have. "
            "Fit the model to its data again for that."
        )


class StatdiscWarning(UserWarning):
    """Doubtful input, or a result to be read with care."""


def user_frame() -> tuple[FrameType, int]:
    """The innermost frame outside this package, and how far above the caller it is."""
    frame, height = sys._getframe(1), 0  # noqa: SLF001
    while frame.f_back and _is_ours(frame):
        frame, height = frame.f_back, height + 1
    return frame, height


def _is_ours(frame: FrameType) -> bool:
    # Doctests run under their module's name, but from no file.
    module = str(frame.f_globals.get("__name__")).partition(".")[0]
    return module in ("statdisc", "functools") and not frame.f_code.co_filename.startswith("<doc")


def warn(message: str) -> None:
    """Issue a `StatdiscWarning` that points at the user's line."""
    warnings.warn(message, StatdiscWarning, stacklevel=user_frame()[1] + 1)


def quote(value: object) -> str:
    """A label or name as Python shows it, without numpy's wrappers, cut if very long."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 100 else text[:96] + "..." + text[-1]


def listing(values: Iterable[object], most: int = 8) -> str:
    """Values as a message lists them: ``'a', 'b' and 3 more``."""
    values = list(values)
    shown = ", ".join(map(quote, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def count(number: float, noun: str, plural: str | None = None) -> str:
    """A number with its noun: ``1 row``, ``1,200 rows``."""
    return f"{number:,.10g} {noun if number == 1 else plural or noun + 's'}"


def nearest(word: object, candidates: Iterable[object]) -> str:
    """`` Did you mean 'x'?`` if a candidate is close to `word`, else nothing."""
    by_text = {str(candidate).strip().casefold(): candidate for candidate in candidates}
    close = difflib.get_close_matches(str(word).strip().casefold(), by_text, n=1, cutoff=0.5)
    return f" Did you mean {quote(by_text[close[0]])}?" if close else ""


def one_line(text: str) -> str:
    """Text with line breaks and terminal controls written out, so that it cannot break a table."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c == "\xa0" else repr(c)[1:-1] for c in text)
