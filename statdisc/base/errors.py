"""The package's error and warning, and the wording that messages share."""

import math
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

import numpy as np

_silent = ContextVar("silent", default=False)
#: Spaces and joiners that are part of how words are written, though Python does not print them.
_SPELLING = frozenset(map(chr, [*range(0x2000, 0x200B), 0x200C, 0x200D, 0x202F, 0x3000]))
_AT_ONCE = "needs all rows at once, and data that is read in batches is never collected unasked."
_HOW_TO_SAMPLE = (
    "To work on a sample in memory, pass data.sample(frac=0.01).compute() from Dask, "
    "data.gather_every(100).collect() from polars, data.filter('random() < 0.01').df() from "
    "DuckDB, or data.take(range(0, data.count_rows(), 100)) from pyarrow."
)


class StatdiscError(ValueError):
    """The error for bad input, a subclass of ``ValueError``.

    The message names the column, class or value at fault, and says what to do. A keyword that a
    function does not have raises ``TypeError`` instead, unless the function passes its keywords on
    to a method, as `tune` does. In both cases, the message for a keyword of R, SAS or scikit-learn,
    such as ``prior=`` or ``minsplit=``, names the keyword to use here.
    """


class RowsNeeded(StatdiscError):
    """A loaded fit was asked for something that needs its learning rows. Its argument says what."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} needs the learning rows, which a loaded fit does not have. "
            "Fit the model to its data again for that."
        )


class OnlyMoments(RowsNeeded):
    """`RowsNeeded` for a rule from `statdisc.from_moments`."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} needs the learning rows, which a rule from moments does not have. "
            "Labelled cases of your own give its error, as in error(test_data)."
        )


class OnlyCohort(RowsNeeded):
    """`RowsNeeded` for a rule that was calibrated, or got its cut-off, on a new cohort."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} needs the learning rows, which a rule that was updated on a new "
            "cohort does not have. Ask the fit that it was made from."
        )


class CohortNeeded(RowsNeeded):
    """`RowsNeeded` for such a rule after loading, whose errors are those on the cohort."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} needs the cohort on which the rule was updated, which a loaded fit "
            "does not have. Pass that cohort to sd.calibrate or sd.cutoff again."
        )


class AllRowsNeeded(RowsNeeded):
    """`RowsNeeded` for data that is read in batches. A second argument offers another way."""

    def __str__(self) -> str:
        return " ".join([f"{self.args[0]} {_AT_ONCE}", *self.args[1:], _HOW_TO_SAMPLE])


class UndefinedRows(StatdiscError):
    """A step is not defined for some rows. The arguments are the message, and a mask of those."""

    def __str__(self) -> str:
        return str(self.args[0])


class StatdiscWarning(UserWarning):
    """The warning for doubtful input or a result that needs care, a subclass of ``UserWarning``."""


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
    if not _silent.get():
        warnings.warn(message, StatdiscWarning, stacklevel=user_frame()[1] + 1)


@contextmanager
def silently() -> Iterator[None]:
    """Hold back `warn` in this thread. Python's own filters are shared by all threads."""
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)


def raise_if_interrupted(error: BaseException | None) -> None:
    """Raise the Ctrl-C behind an error, if there is one: compiled code may have wrapped it."""
    while error is not None:
        if isinstance(error, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        error = error.__cause__ or (error.__context__ if isinstance(error, SystemError) else None)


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
    """`` Did you mean 'x'?`` if `word` looks like a slip for one candidate alone, else nothing."""
    typed = _letters(word)
    slips = [(_slips(typed, _letters(candidate)), candidate) for candidate in candidates]
    least = min((number for number, _ in slips), default=math.inf)
    best = [candidate for number, candidate in slips if number == least]
    return f" Did you mean {quote(best[0])}?" if len(best) == 1 and least < math.inf else ""


def _letters(word: object) -> str:
    return re.sub(r"[\s._-]", "", str(word).casefold())[:100]


def _slips(typed: str, meant: str) -> float:
    """The number of typing errors between two words; infinite if they are simply different."""
    if typed == meant:
        return 0
    short, long = sorted((typed, meant), key=len)
    if len(short) == len(long) and re.sub(r"\d", "", typed) == re.sub(r"\d", "", meant):
        return math.inf  # x3 is no slip for x2
    if meant.startswith(typed) and len(typed) >= 4:
        return 2.5  # cut short
    allowed = 2 if len(short) > 7 else int(len(long) > 2 or long == 2 * short)
    # In a short word, one other letter makes another word, as in lag and log.
    other_word = len(long) < 5 and sorted(short) != sorted(long) and len(short) == len(long)
    if other_word or len(long) - len(short) > allowed:
        return math.inf
    return next((k for k in range(1, allowed + 1) if _within(typed, meant, k)), math.inf)


def _within(a: str, b: str, slips: int) -> bool:
    """Whether so many letters added, dropped, changed or swapped turn one word into the other."""
    while a and b and a[0] == b[0]:
        a, b = a[1:], b[1:]
    if a == b or not slips:
        return a == b
    mended = [(a[1:], b), (a, b[1:]), (a[1:], b[1:]), (a[1:2] + a[:1] + a[2:], b)]
    return any(_within(*pair, slips - 1) for pair in mended)


def one_line(text: str) -> str:
    """Text with line breaks and terminal controls written out, so that it cannot break a table."""
    if text.isprintable():
        return text
    text = text.replace("\xa0", " ")
    return "".join(c if c.isprintable() or c in _SPELLING else repr(c)[1:-1] for c in text)
