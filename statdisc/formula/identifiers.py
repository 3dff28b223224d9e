"""Columns under a dot that identify rows or subjects, and do not describe them.

Data are often sorted by class, so such a column can make a useless rule look perfect. A column is
judged by its name and by the classes at each of its values, and never by the order of the rows.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, quote, silently
from statdisc.base.types import Bools, Floats, Ints
from statdisc.formula.expression import Expression
from statdisc.formula.tokens import backticked
from statdisc.formula.variable import learn_variable, missing_inputs, with_fixed_levels
from statdisc.frames.columns import as_numbers, distinct, kind_of
from statdisc.frames.frame import Frame
from statdisc.frames.text import refuse_disguised

#: What a column identifies: "rows", "subjects" with about one class each, or a "panel" of subjects
#: with several. "alike" means that it fixes the class as subjects do, but may be a true predictor.
Verdict = Literal["rows", "subjects", "panel", "alike", None]

#: A column is judged by this many of its smallest values.
_JUDGED = 2_000
#: A column with fewer values identifies nothing.
_FEWEST = 6
#: Columns are cleared on samples of rows of these growing sizes.
_SAMPLE_SIZES = 64, 2_000, 50_000
_NUMBERED = re.compile(r"[^\W\d][\w .#/-]*\d\w*|\d+")  # "s12", "P-003b"

#: "subject": it names a person or a row. "label": it names something. "measure": a quantity.
Hint = Literal["subject", "label", "measure", None]

_WORD = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+")
_PEOPLE = "patient|subject|subj|participant|person|respondent|individual|customer|client|who"
_UNITS = (
    f"{_PEOPLE}|pat|pt|usubj|sub|cust|user|member|student|employee|emp|passenger|animal|donor"
    "|case|sample|specimen|record|rec|row|obs|observation|account|serial|unique|study"
)
_ANIMALS = "litter|chick|rat|mouse|pig|cow|calf|dog|bird"
_NUMBER = "ids?|identifier|no|nr|num|number|code|key|index|idx|names?"
_SUBJECT = re.compile(
    f"(?:{_PEOPLE})|(?:{_UNITS})(?: ?(?:{_NUMBER}))+|id(?: ?(?:{_UNITS}|{_NUMBER}))?|mrn|seqn"
)
_LABEL = re.compile(
    r".*\b(?:ids?|ident|identifier|uu?id|guid)\b.*|.+ (?:no|nr)|(?:.+ )?(?:code|key|name)"
    "|[cefpst]id|index|idx|case|sample|specimen|record|serial|user|animal|donor|student|unnamed"
    f"|{_ANIMALS}"
)
_MEASURE = re.compile(
    r"\b(?:year|yr|age|month|week|day|hour|minute|second|time|date|period|quarter|duration|trend"
    "|dose|dosage|conc|concentration|count|total|size|rank|score|percent|pct|percentile|grade"
    "|height|weight|length|width|depth|distance|area|volume|mass|speed|temp|temperature|pressure"
    r"|altitude|price|cost|income|amount|rate|cycle|wavelength|mg|kg|mm|cm|km)s?\b|^[nt]$"
)
#: Every name of a subject or label contains one of these. This rules most names out quickly.
_STEMS = re.compile(f"{_UNITS}|{_NUMBER}|{_ANIMALS}|mrn|seqn")


@dataclass(frozen=True, eq=False)
class Crosstab:
    """A table of a column's smallest values by class, and the class totals. They add up."""

    counts: pd.DataFrame
    totals: pd.Series

    @classmethod
    def of(cls, name: str, values: Any, classes: pd.Series) -> Crosstab | None:
        """None if the column has neither numbers nor labels."""
        if (kind := kind_of(values)) not in ("number", "text", "category") or values.ndim > 1:
            return None
        if kind == "number":
            codes, labels = pd.factorize(as_numbers(name, values))
        else:
            codes, found = distinct(name, values)
            same, labels = pd.factorize(np.array([str(each).strip() for each in found], object))
            codes = np.append(same, -1)[codes]
        y, names = distinct("The response", classes)
        known, least = (codes >= 0) & (y >= 0), np.argsort(labels)
        least = least[np.bincount(codes[known], minlength=len(labels))[least] > 0][:_JUDGED]
        place = np.full(len(labels), len(least))
        place[least] = np.arange(len(least))
        cells = place[codes[known]] * len(names) + y[known]
        counts = np.bincount(cells, minlength=(len(least) + 1) * len(names))
        counts = counts.reshape(len(least) + 1, len(names))
        columns = pd.Index(names, dtype=object, tupleize_cols=False)
        table = pd.DataFrame(counts[:-1], labels[least], columns)
        return cls(table, pd.Series(counts.sum(axis=0), columns))

    def __add__(self, other: Crosstab) -> Crosstab:
        counts = pd.concat([self.counts, other.counts]).groupby(level=0).sum()
        return Crosstab(counts.iloc[:_JUDGED], self.totals.add(other.totals, fill_value=0))


def crosstabs(
    names: Sequence[str], response: Expression, frame: Frame, rows: Ints
) -> dict[str, Crosstab | None]:
    """A `Crosstab` on these rows for each of the `suspects`."""
    doubtful = suspects(names, response, frame, rows)
    if not doubtful or (classes := _classes(response, frame, rows)) is None:
        return {}
    return {name: Crosstab.of(name, frame[name].take(rows), classes) for name in doubtful}


def suspects(
    names: Sequence[str], response: Expression, frame: Frame, rows: Ints, *, is_batch: bool = False
) -> list[str]:
    """The columns that may be identifiers, going by their names and by samples of these rows."""
    if not (len(names) and len(rows)):
        return []
    found, places = set(_named_as_identifiers(names)), frame.numeric_places(names)
    first = np.array(frame.table.iloc[rows[0]].array)[
        places[numeric := np.flatnonzero(places >= 0)]
    ]
    with np.errstate(invalid="ignore"):
        numeric = numeric[~(first.astype(float) % 1 > 0)]
    others = {names[j]: frame[names[j]] for j in np.flatnonzero(places < 0).tolist()}
    others = {name: values for name, values in others.items() if _has_many(values)}
    for size in _SAMPLE_SIZES:
        if not (len(numeric) or others):
            break
        if (classes := _classes(response, frame, some := _scattered(rows, size))) is None:
            return [name for name in names if name in found]
        y, every_row = distinct(response.name, classes)[0], len(some) == len(rows)
        if len(numeric):
            X = frame.table.iloc[some, places[numeric]].to_numpy(dtype=float)
            numeric = numeric[_keep_classes_apart(X, y, every_row and not is_batch)]
        if every_row or size > _SAMPLE_SIZES[0]:  # a few rows say little of labels
            others = {name: x for name, x in others.items() if not _mixes_classes(x, some, y)}
        if every_row:
            break
    found |= {*others, *(names[j] for j in numeric)}
    return [name for name in names if name in found] if found else []


def identifiers_among(
    tables: Mapping[str, Crosstab | None], columns: int, *, grouped: bool
) -> list[str]:
    """The identifiers among a dot's `columns`. One of subjects is refused, unless `grouped`."""
    verdicts = {name: _verdict(name, table) for name, table in tables.items() if table}
    unhinted = [name for name in verdicts if _hint(name) not in ("subject", "label")]
    counters = [n for n in unhinted if verdicts[n] == "rows" and _has_numbers(tables[n])]
    # A lone predictor is surely meant. Three or more columns that number the rows are ranks.
    spared = unhinted if columns == 1 else counters if len(counters) > 2 else []
    found = {name: each for name, each in verdicts.items() if each and name not in spared}
    for name, verdict in found.items():
        if verdict in ("subjects", "alike") and not grouped:
            raise StatdiscError(
                f"The dot took in {quote(name)}, which seems to name subjects: the rows at each of "
                "its values share a class, so the error would be far too low. Pass "
                f"groups={quote(name)} to the fit, or leave the column out. If it is a predictor, "
                f"name it, as in '. + {backticked(name)}'."
            )
    return [name for name, verdict in found.items() if verdict != "alike"]


def _verdict(name: str, table: Crosstab) -> Verdict:
    counts, labels, clue = table.counts.to_numpy(), table.counts.index, _hint(name)
    if len(labels) < _FEWEST or clue == "measure":
        return None
    named, numeric, sizes = clue is not None, _has_numbers(table), counts.sum(axis=1)
    if numeric and not np.isfinite(labels).all():
        return None
    if numeric and (labels.to_numpy() % 1).any():  # "ID" is also an inner diameter
        spelled_out = clue == "subject" and len(name.strip()) > 2 and sizes.mean() >= 2
        if not (spelled_out or (named and _counts_rows(labels.to_numpy(), sizes))):
            return None
    strays, by_chance = _strays(counts, table.totals.to_numpy())
    if len(labels) >= (0.8 if named else 0.9) * sizes.sum():
        if named:
            return "rows"
        if numeric:
            return "rows" if not strays and _counts_rows(labels.to_numpy(), sizes) else None
        return "rows" if len(labels) >= 10 and not _is_misread(name, labels) else None
    coded = numeric or np.mean([bool(_NUMBERED.fullmatch(label)) for label in labels]) > 0.9
    classes = int(np.count_nonzero(table.totals))
    alike = sizes.max() <= (0.4 if named else 0.2) * table.totals.sum()
    alike &= named or sizes.mean() >= 2
    if alike and by_chance >= 4 and len(labels) >= (classes + 1 if named else max(8, 2 * classes)):
        if named and strays <= 0.25 * by_chance and (coded or clue == "subject"):
            return "subjects"
        if numeric and not strays and by_chance >= 8 and _numbers_subjects(table):
            return "alike"
        words = not (numeric or _is_misread(name, labels))
        if words and coded and strays <= 0.03 * by_chance:
            return "subjects"
        if words and not strays and len(labels) >= (8 if named else 16):
            return "alike"
    return "panel" if clue == "subject" and coded and len(labels) >= 10 else None


def _has_numbers(table: Crosstab | None) -> bool:
    return table is not None and table.counts.index.dtype.kind == "f"


def _strays(counts: np.ndarray, totals: np.ndarray) -> tuple[float, float]:
    """How many rows lie outside their value's commonest class, and about how many chance gives."""
    repeats = counts.sum() - np.count_nonzero(counts.any(axis=1))
    return counts.sum() - counts.max(axis=1).sum(), repeats * (1 - totals.max() / totals.sum())


def _counts_rows(values: Floats, sizes: Ints) -> bool:
    """Whether sorted numbers follow each other in one step, and yet hardly ever repeat.

    Measurements tie about half as often as they lie one step apart.
    """
    gaps, ties = np.diff(values), sizes.sum() - len(sizes)
    steps = int(np.isclose(gaps, gaps.min()).sum())
    years = values[0] >= 1700 and values[-1] <= 2100 and values[0] % 1000 != 1
    return not years and steps >= min(30, max(14, 0.75 * len(gaps))) + 20 * ties


def _numbers_subjects(table: Crosstab) -> bool:
    """Whether numbers that fix the class number subjects, or are a scale cut into the classes.

    They number subjects if the class keeps changing along them, or if they are consecutive and
    most have the same number of rows, as in a study with a few dropouts.
    """
    counts, gaps = table.counts.to_numpy(), np.diff(table.counts.index)
    changes = np.count_nonzero(np.diff(counts.argmax(axis=1)))
    scattered = changes >= max(len(gaps) / 5, 2.0 * int(np.count_nonzero(table.totals)))
    complete = np.mean((sizes := counts.sum(axis=1)) == sizes.max())
    return bool(scattered or (complete > 2 / 3 and (gaps == 1).all()))


def _is_misread(name: str, labels: pd.Index) -> bool:
    """Whether text is numbers or dates, which get an error of their own."""
    try:
        refuse_disguised(name, labels.tolist())
    except StatdiscError:
        return True
    return False


def _classes(response: Expression, frame: Frame, rows: Ints) -> pd.Series | None:
    """The response in some rows; None if it is faulty, as the design will say."""
    try:
        if response.tree is None and (column := frame[response.inputs[0]]).ndim == 1:
            return column.take(rows)
        part = frame.only(response.inputs).take(rows)
        gaps = missing_inputs(response, part)
        complete = part.take(None if gaps is None else np.flatnonzero(~gaps))
        with silently():
            ready = with_fixed_levels(response, complete, None, complete)
            variable = learn_variable(ready, complete, None, as_labels=True)[0]
            codes = variable.read(part, strict=False)
    except StatdiscError:
        return None
    return pd.Series(codes).where(codes >= 0)


def _scattered(rows: Ints, size: int) -> Ints:
    """Rows spread by the golden ratio, so that they follow no period in the data."""
    places = np.arange(size) * 0.6180339887 % 1
    return rows if size >= len(rows) else rows[np.unique((places * len(rows)).astype(int))]


def _has_many(values: Any) -> bool:
    """Whether a column's type allows for as many values as an identifier has."""
    if values.ndim > 1 or values.dtype.kind in "bmM":
        return False
    return not isinstance(values.dtype, pd.CategoricalDtype) or len(values.dtype.categories) >= 8


def _keep_classes_apart(X: Floats, y: Ints, every_row: bool) -> Bools:
    """The columns of whole numbers in which no two classes share a value."""
    X, y = X[y >= 0].T, y[y >= 0]
    order = X.argsort(axis=1)
    with np.errstate(invalid="ignore"):
        gaps = np.diff(np.take_along_axis(X, order, axis=1))
        apart = ~((gaps == 0) & (np.diff(y[order]) != 0)).any(axis=1) & ~(gaps % 1 > 0).any(axis=1)
    if every_row and len(X) > 100:  # too many to judge singly: keep those with steps or repeats
        least = np.where(gaps > 0, gaps, np.inf).min(axis=1, keepdims=True, initial=np.inf)
        apart &= (gaps <= least).sum(axis=1) >= 14
    return apart


def _mixes_classes(values: Any, rows: Ints, y: Ints) -> bool:
    """Whether in these rows the labels repeat, and clearly across classes."""
    try:
        codes, labels = values.array.take(rows).factorize()
    except (TypeError, NotImplementedError):  # they are no labels, as the design will say
        return True
    known = (codes >= 0) & (y >= 0)
    if not 0 < 2 * len(labels) <= known.sum():
        return False
    classes = int(y.max()) + 1
    cells = codes[known].astype(np.intp) * classes + y[known]
    counts = np.bincount(cells, minlength=len(labels) * classes).reshape(-1, classes)
    strays, by_chance = _strays(counts, counts.sum(axis=0))
    return strays > 0.3 * by_chance


def _hint(name: str) -> Hint:
    """What a name suggests, alike for ``PatientID``, ``patient.id`` and ``PATIENTID``."""
    words = " ".join(_WORD.findall(name)).casefold()
    if _SUBJECT.fullmatch(words):
        return "subject"
    # "X" is what R calls the row names of a file.
    if (_MEASURE.search(words) and not words.endswith(" id")) or name == "x":
        return "measure"
    return "label" if _LABEL.fullmatch(words) else None


def _named_as_identifiers(names: Sequence[str]) -> list[str]:
    """The names that suggest a subject or a label."""
    if not _STEMS.search(" ".join(names).casefold()):
        return []
    found = (name for name in names if _STEMS.search(name.casefold()))
    return [name for name in found if _hint(name) in ("subject", "label")]
