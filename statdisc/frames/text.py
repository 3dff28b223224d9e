"""Signs that a column of labels is not what it seems."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from itertools import pairwise
from numbers import Number
from typing import Any

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, listing, quote, warn
from statdisc.frames.advice import option

_NUMBER = re.compile(
    r"""[(<>]?\s*[-+\N{MINUS SIGN}]?\s*[$€£¥]?\s*-?
        (?:\d[\d.,'\N{RIGHT SINGLE QUOTATION MARK}\s]*|[.,]\d+)
        (?:e[-+]?\d+)?\s*[%$€£¥)-]?""",
    re.VERBOSE | re.IGNORECASE,
)
_MEASUREMENT = re.compile(r"[-+]?\d[\d.,]*\s?[^\W\d_]{1,3}")  # "12.5 kg"
#: A band of numbers, such as "3+", "<5", ">= 3", "5-10" or "5 or more".
_BAND = re.compile(
    r"""[<>≤≥]=?\s*\S*\d.* | .*\d\S*\s*\+ | .*\d%?\s*(?:[-\N{EN DASH}]|to)\s*[$€£¥]?\d.*
        | .*(?<![a-z])(?:more|many|less|fewer|over|under|above|below|plus|up)(?![a-z]).*""",
    re.VERBOSE | re.IGNORECASE,
)
_MOST_BANDS = 20
_STRIP = "strip the signs and units"
_DATE = re.compile(r"(?:\d{4}-\d\d-\d\d|\d\d?([./-])\d\d?\1\d{4}|\d\d?/\d\d?/\d\d)(?:[ T].*)?")
_MISSING = {"?", "??", ".", "-", "--", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>"}
_ENOUGH = 2_000  # distinct values that suffice to tell what a column holds


def tidy(label: Any) -> Any:
    """Text without outer spaces, and with its accents composed. Other labels stay as they are."""
    return unicodedata.normalize("NFC", label).strip() if isinstance(label, str) else label


def refuse_partly_labelled(name: str, labels: Sequence[Hashable]) -> None:
    """Refuse categories that are mostly numbers but partly text, as value labels make them."""
    words = [label for label in labels if isinstance(label, str)]
    numbers = [label for label in labels if isinstance(label, Number)]
    if words and len(numbers) > len(words):
        raise StatdiscError(
            f"{quote(name)} holds numbers as text or labels, such as {quote(numbers[0])}, beside "
            f"{listing(words, 3)}, as when SPSS or Stata labels only some values. To use them as "
            "numbers, read the file with convert_categoricals=False and set any codes for missing "
            "to NaN; as categories, wrap the column in C()."
        )


def refuse_disguised(name: str, labels: Sequence[Hashable]) -> None:
    """Refuse text whose distinct values are mostly numbers or dates."""
    texts = [str(label).strip() for label in labels[:_ENOUGH]]
    filled = [text for text in texts if text and text.casefold() not in _MISSING]
    dates = [text for text in filled if _DATE.fullmatch(text)]
    if 2 * len(dates) > len(filled):
        raise StatdiscError(
            f"{quote(name)} holds dates, such as {quote(dates[0])}. Leave it out, turn it into "
            "a number, or wrap it in C() if each date is a category."
        )
    numbers = [text for text in filled if _NUMBER.fullmatch(text)]
    if len(filled) > 20:  # a few values with a unit, like doses, make a fair factor
        numbers += [text for text in filled if _MEASUREMENT.fullmatch(text)]
    if 2 * len(numbers) <= len(filled) or _are_bands(filled):
        return
    odd = set(texts) - set(numbers)
    others = sorted({str(label) for label in labels[:_ENOUGH] if str(label).strip() in odd})
    example = next((text for text in numbers if not _is_plain(text)), numbers[0])
    raise StatdiscError(
        f"{quote(name)} holds numbers as text, such as {quote(example)}"
        + (f", beside {listing(others, 3)}" if others else "")
        + f". To use them as numbers, {' and '.join(_cures(example, others))}; "
        "as categories, wrap the column in C()."
    )


def _are_bands(texts: Sequence[str]) -> bool:
    """Whether a few labels are bands and whole numbers. Beside fractions, "<0.5" is a limit."""
    others = [text for text in texts if _is_plain(text) or not _BAND.fullmatch(text)]
    whole = all(re.fullmatch(r"-?\d+", text) for text in others if _NUMBER.fullmatch(text))
    return whole and len(others) < len(texts) <= _MOST_BANDS


def _cures(example: str, others: Sequence[str]) -> list[str]:
    """Advice on turning text like the `example` into numbers, and on any `others` among it."""
    cures, thousands = [], option("thousands")
    bounds = [text for text in (example, *others) if _BAND.fullmatch(text.strip())]
    if bounds and not _is_plain(bounds[0]):
        cures.append(f"replace each bound such as {quote(bounds[0])} by a number")
    elif "," in example:
        other = f"{thousands}','" if thousands else "strip the commas"
        cures.append(f"read the file with {option('comma')} or {other}")
    elif not _is_plain(example):
        cures.append(f"read the file with {thousands}, or " * bool(thousands) + _STRIP)
    if words := [text for text in others if text not in bounds][:3]:
        reading = option("missing", f"[{', '.join(map(quote, words))}]")
        cures.append(
            f"replace {listing(words)} by numbers or, where that means missing, read the file with "
            f"{reading}, which makes those rows incomplete"
        )
    return cures or ["wrap the column in as.numeric()"]


def _is_plain(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def warn_of_odd_levels(name: str, levels: Sequence[Hashable]) -> None:
    """Warn of levels that are blank, stand for missing, or are one level typed in several ways."""
    if all(isinstance(level, Number) for level in levels):
        return
    spellings: dict[str, list[Hashable]] = {}
    for level in levels:
        plain = " ".join(unicodedata.normalize("NFKC", str(level)).casefold().split())
        plain = "".join(filter(str.isprintable, plain))
        spellings.setdefault(plain if plain in _MISSING else plain.rstrip(".,;"), []).append(level)
    twins = [level for group in spellings.values() if len(group) > 1 for level in group]
    if twins:
        warn(
            f"{quote(name)} has labels that differ only in case, spaces, a final stop or type: "
            f"{listing(twins)}. They count as different; to merge them, clean the column with "
            ".str.strip().str.lower()."
        )
    markers = _MISSING - {"-", "--"} if "+" in spellings else _MISSING
    blank = [level for plain in sorted({"", *markers}) for level in spellings.get(plain, [])]
    if blank:
        warn(
            f"{quote(name)} has labels that are blank or may mean missing: {listing(blank)}. "
            f"They count as labels. To make those rows incomplete, read the file with "
            f"{option('missing')}."
        )


def warn_of_numbers_as_levels(name: str, levels: Sequence[Hashable], *, ordered: bool) -> None:
    """Warn of many categories that are all numbers, in the forms that Stata and SPSS give them."""
    from_stata = ordered and all(isinstance(level, Number) for level in levels)
    from_spss = all(isinstance(level, float) and level.is_integer() for level in levels)
    if len(levels) > 10 and (from_stata or from_spss):
        warn(
            f"{quote(name)} is a Categorical of {len(levels):,} numbers, so each gets a level of "
            "its own. For a measurement, convert it with .astype(float), or read the file with "
            "convert_categoricals=False; for categories, wrap it in C()."
        )


def refuse_near_twins(name: str, levels: Sequence[Hashable]) -> None:
    """Refuse levels that differ only by floating-point error, as 0.3 and 0.1 * 3 do."""
    floats = sorted(level for level in levels if isinstance(level, float))
    for a, b in pairwise(floats):
        if a % 1 + b % 1 and f"{a:.15g}" == f"{b:.15g}":
            raise StatdiscError(
                f"{quote(name)} has the labels {a!r} and {b!r}, which differ only by rounding "
                "error. Round the column."
            )


def check_not_identifier(name: str, levels: int, cases: float, *, declared: bool) -> None:
    """Refuse a factor with about a level per row, and warn of one that comes close."""
    if levels > limits.LEVELS or (not declared and levels >= max(20, 0.9 * cases)):
        past = f" The limit is {limits.LEVELS:,} levels." if levels > limits.LEVELS else ""
        raise StatdiscError(
            f"{quote(name)} has {levels:,} different labels in {cases:,.0f} rows, so it looks "
            f"like an identifier.{past} Leave it out of the formula, as in 'y ~ . - id'."
        )
    if levels >= max(10, 0.5 * cases):
        warn(
            f"{quote(name)} has {levels:,} different labels in {cases:,.0f} rows. "
            "If it is an identifier, leave it out of the formula."
        )


def check_response(name: str, classes: Sequence[Hashable], cases: float, kind: str) -> None:
    """Refuse a response that is a measurement or an identifier, or that has one class."""
    if len(classes) == 1:
        raise StatdiscError(
            f"The response {quote(name)} has only the class {quote(classes[0])} in the rows "
            "used. Discrimination needs at least two."
        )
    numeric = kind == "number"
    # Half points are as fair a scale as whole ones. Finer steps are if each has many rows.
    fine = numeric and any(label % 0.5 for label in classes)  # type: ignore[operator]
    fractions = fine and len(classes) > min(cases / 10, 30)
    crowded = kind != "category" and len(classes) > max(10, 0.6 * cases)
    found = f"The response {quote(name)} has {len(classes):,} values in {cases:,.0f} rows"
    cure = "Cut a measurement into classes with cut(); wrap true classes in C()."
    if len(classes) > limits.CLASSES:
        raise StatdiscError(f"{found}; the limit is {limits.CLASSES:,} classes. Is it continuous?")
    if crowded or (fractions and len(classes) > 10):
        raise StatdiscError(f"{found}, so it looks continuous or like an identifier. {cure}")
    if numeric and len(classes) > 30:
        warn(f"{found}, and each counts as a class. {cure}")
