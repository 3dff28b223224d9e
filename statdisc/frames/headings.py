"""What a column's name suggests that it holds."""

import re
from collections.abc import Sequence
from typing import Literal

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
#: Every name of a subject or label has one of these, which are quick to seek in many names.
_STEMS = re.compile(f"{_UNITS}|{_NUMBER}|{_ANIMALS}|mrn|seqn")


def hint(name: str) -> Hint:
    """The suggestion, alike for ``PatientID``, ``patient.id`` and ``PATIENTID``."""
    words = " ".join(_WORD.findall(name)).casefold()
    if _SUBJECT.fullmatch(words):
        return "subject"
    # "X" is what R calls the row names of a file.
    if (_MEASURE.search(words) and not words.endswith(" id")) or name == "x":
        return "measure"
    return "label" if _LABEL.fullmatch(words) else None


def naming(names: Sequence[str]) -> list[str]:
    """The names that suggest a subject or a label."""
    if not _STEMS.search(" ".join(names).casefold()):
        return []
    found = (name for name in names if _STEMS.search(name.casefold()))
    return [name for name in found if hint(name) in ("subject", "label")]
