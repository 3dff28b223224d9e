"""The formula's names in a reader's words, and the user's own labels for them."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self, TypeAlias

from statdisc.base.errors import StatdiscError, listing, nearest, quote

#: What users pass as ``labels``.
GivenLabels: TypeAlias = Mapping[Any, Any] | None

#: The opening of calls that only declare a column to be a factor.
_DECLARING = r"((C|factor|ordered|relevel|droplevels|cut|as\.factor|as\.ordered)\( *)+`?"
_POWERS = {"2": "\N{SUPERSCRIPT TWO}", "3": "\N{SUPERSCRIPT THREE}"}


class Phrase(str):
    """Text that names classes, and knows where. Its `pieces` are words and classes in turn."""

    pieces: tuple[str, ...]

    @classmethod
    def of(cls, template: str, *classes: Hashable) -> Self:
        """The `template` with a class for each ``{}``."""
        first, *rest = template.split("{}")
        pairs = zip(map(str, classes), rest, strict=True)
        return cls._joined((first, *(piece for pair in pairs for piece in pair)))

    def then(self, *sentences: str) -> Self:
        """The phrase, and after it any further sentences."""
        return self._joined((*self.pieces[:-1], " ".join([self.pieces[-1], *sentences])))

    @classmethod
    def _joined(cls, pieces: tuple[str, ...]) -> Self:
        (phrase := cls("".join(pieces))).pieces = pieces
        return phrase


class Made(NamedTuple):
    """A variable of a formula: the columns of the data that it is made from, and any levels."""

    inputs: Sequence[str] = ()
    levels: Sequence[Hashable] = ()


@dataclass(frozen=True, eq=False)
class Names:
    """The variables that a report may name, and any labels that the user has for them.

    `plain` are the numeric columns that the formula takes as they are.
    """

    response: str = ""
    classes: Sequence[Hashable] = ()
    plain: Sequence[str] = ()
    made: Mapping[str, Made] = field(default_factory=dict)
    #: By name, and for a level by its variable and its own text.
    labels: Mapping[str | tuple[str, str], str] = field(default_factory=dict)

    def __or__(self, other: Names) -> Names:
        """The names of two fits. The response of the second counts as a further variable."""
        made = {other.response: Made((), other.classes), **other.made, **self.made}
        made.pop(self.response, None)
        return replace(self, plain=[*self.plain, *other.plain], made=made)

    # Reading the user's labels.

    def with_labels(self, labels: GivenLabels, others: Collection[str] = ()) -> Names:
        """The names with further labels, which may also be for some `others` that are shown."""
        if labels is None:
            return self
        if not hasattr(labels, "items"):
            raise StatdiscError(
                f"labels must map names to words, as in {{'age': 'Age, years'}}, not "
                f"{quote(labels)}."
            )
        found = dict(self.labels)
        for key, label in labels.items():
            nested = isinstance(label, Mapping)
            for own, text in (
                [((key, k), v) for k, v in label.items()] if nested else [(key, label)]
            ):
                if not isinstance(text, str):
                    raise StatdiscError(f"The label of {quote(own)} must be text: {quote(text)}.")
                found |= dict.fromkeys(self._meant_by(own, others), text)
        return replace(self, labels=found)

    def _meant_by(self, key: Any, others: Collection[str]) -> list[str | tuple[str, str]]:
        if isinstance(key, str) and key in self._variables:
            return [key]
        if found := list(self._levels_named(key, self._factors)):
            if len(found) > 1 and found[0][0] == self.response:
                raise StatdiscError(
                    f"{quote(key)} is a class, and also a level of {quote(found[1][0])}. Say which "
                    f"you mean, as in {{({quote(self.response)}, {quote(key)}): 'its label'}}."
                )
            return [*found]
        if isinstance(key, tuple) and len(key) == 2:
            return [*self._level_of(*key, others)]
        if str(key) in others:
            return [str(key)]
        raise self._unknown(key, "variable or level")

    def _level_of(self, name: Any, level: Any, others: Collection[str]) -> list[tuple[str, str]]:
        factors = {v: each for v, each in self._factors.items() if name in (v, *each.inputs)}
        if found := list(self._levels_named(level, factors)):
            return found
        if isinstance(level, Real) and name in self._variables and not factors:  # such as 0 and 1
            return [(name, f"{level:g}")]
        if str(level) in others and name in others:  # a subgroup
            return [(name, str(level))]
        if name not in self._variables:
            raise self._unknown(name, "variable")
        levels = [each for factor in factors.values() for each in factor.levels]
        known = f"It has {listing(levels)}." if levels else "It is a number."
        raise StatdiscError(f"{quote(name)} has no level {quote(level)}. {known}")

    @staticmethod
    def _levels_named(key: Any, factors: Mapping[str, Made]) -> Iterator[tuple[str, str]]:
        for name, (_, levels) in factors.items():
            yield from ((name, str(each)) for each in levels if key in (each, str(each)))

    def _unknown(self, key: Any, what: str) -> StatdiscError:
        levels = [level for each in self._factors.values() for level in each.levels]
        known = f" Its variables are {listing(self._variables)}." if self.response else ""
        return StatdiscError(
            f"There is a label for {quote(key)}, but the report has no such {what}."
            + (nearest(key, [*self._variables, *levels]) or known)
        )

    @cached_property
    def _variables(self) -> dict[str, None]:
        inputs = (name for each in self.made.values() for name in each.inputs)
        return dict.fromkeys([self.response, *self.plain, *inputs, *self.made])

    @cached_property
    def _factors(self) -> dict[str, Made]:
        factors = {name: each for name, each in self.made.items() if each.levels}
        return {self.response: Made((), self.classes), **factors}

    # Writing names.

    def header(self, name: str) -> str | None:
        """The user's label for one of the package's own names, if there is one."""
        return None if name in self._variables else self.labels.get(name)

    def level(self, variable: str, level: Hashable) -> str:
        """A level, of a variable or of the factors that are made from it."""
        text = str(level)
        if isinstance(level, float) and (variable, f"{level:g}") in self.labels:
            return self.labels[variable, f"{level:g}"]
        made = (name for name, each in self.made.items() if tuple(each.inputs) == (variable,))
        keys = ((name, text) for name in (variable, *made))
        return next((self.labels[key] for key in keys if key in self.labels), text)

    def of_class(self, label: Hashable) -> str:
        """A class, or a cell that is made of classes, such as ``a|b`` or ``not a``."""
        known, text = set(map(str, self.classes)), str(label)
        found = re.fullmatch(r"(not |)(.*?)(?:(\|| / )(.*))?", text, re.DOTALL)
        if text in known or not found or not {found[2], found[4] or found[2]} <= known:
            return self.level(self.response, text)
        second = found[3] + self.of_class(found[4]) if found[3] else ""
        return found[1] + self.of_class(found[2]) + second

    def variable(self, name: str) -> str:
        """A variable: ``factor(year)`` is the year, and ``I(age^2)`` the age with a small 2."""
        inputs = self.made.get(name, Made()).inputs
        if name in self.labels or not inputs or name in inputs:
            return self.labels.get(name, name)
        if len(inputs) == 1 and re.match(rf"{_DECLARING}{re.escape(inputs[0])}`? *[,)]", name):
            return self.variable(inputs[0])
        if name == f"scale({inputs[0]})":
            return f"{self.variable(inputs[0])}, standardised"
        bare = re.fullmatch(r"I\((.*)\)", name)
        text = re.sub(
            r" *(\^|\*\*) *([23])(?![\w.])", lambda m: _POWERS[m[2]], bare[1] if bare else name
        )
        either = "|".join(map(re.escape, sorted(inputs, key=len, reverse=True)))
        pattern = rf"""'[^']*'|"[^"]*"|`({either})`|(?<![\w.])({either})(?![A-Za-z0-9_(])"""
        return re.sub(
            pattern, lambda m: self.variable(m[1] or m[2]) if m[1] or m[2] else m[0], text
        )

    def term(self, name: str) -> str:
        """A term or a column, such as ``size[T.>50]:age``."""
        if name in self.labels or not (parts := self.parts(name)):
            return self.labels.get(name, name)
        return " \N{MULTIPLICATION SIGN} ".join(self._part(*part) for part in parts)

    def parts(self, name: str) -> list[tuple[str, str | None]]:
        """Each variable of a term or column, with what is in its brackets. Empty if unknown."""
        parts, waiting = [], []
        for piece in name.split(":"):
            waiting.append(piece)
            if part := self._as_part(":".join(waiting)):
                parts.append(part)
                waiting.clear()
        return [] if waiting else parts

    def _as_part(self, text: str) -> tuple[str, str | None] | None:
        if text in self._variables or text in self.labels:
            return text, None
        for found in re.finditer(r"\[", text if text.endswith("]") else ""):
            name, inside = text[: found.start()], text[found.end() : -1]
            if name in self._variables or inside.startswith("T."):  # or one that was not selected
                return name, inside
        return None

    def _part(self, name: str, inside: str | None) -> str:
        variable, levels = self.variable(name), [*map(str, self.made.get(name, Made()).levels)]
        if inside is None:
            return variable
        if inside in levels or inside.startswith("T."):
            level = inside if inside in levels else inside.removeprefix("T.")
            return f"{variable}: {self.level(name, level)}"
        for found in re.finditer(" - ", inside):
            sides = inside[: found.start()], inside[found.end() :]
            if not levels or set(sides) <= set(levels):
                change = " vs ".join(self.level(name, side) for side in sides)
                return f"{variable}: {change}" if levels else f"{variable} ({change})"
        return f"{variable} ({inside})" if inside.startswith("per ") else f"{variable} [{inside}]"

    def sentence(self, text: str) -> str:
        """A title or a note, with the user's labels for its classes and its quoted names."""
        if isinstance(text, Phrase):
            each = enumerate(text.pieces)
            return "".join(self.of_class(x) if k % 2 else self.sentence(x) for k, x in each)
        quoted = {quote(key): label for key, label in self.labels.items() if isinstance(key, str)}
        quoted |= {quote(each): self.of_class(each) for each in self._labelled_classes}
        pattern = "|".join(map(re.escape, quoted))
        return re.sub(pattern, lambda found: quote(quoted[found[0]]), text) if quoted else text

    @property
    def _labelled_classes(self) -> list[str]:
        text = (each for each in self.classes if isinstance(each, str))
        return [each for each in text if (self.response, each) in self.labels]
