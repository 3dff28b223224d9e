"""What the built-in steps share: each works on some of the columns, and passes the others on."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np

from statdisc.base.checks import check_integer
from statdisc.base.errors import StatdiscError, listing, nearest, quote
from statdisc.base.types import Floats, Ints
from statdisc.frames.frame import as_slice
from statdisc.learn.calculation import Calculation, Expr
from statdisc.learn.sample import BaseSample, Column, Sample
from statdisc.learn.step import Step, Transform

Columns: TypeAlias = str | Iterable[Hashable] | slice | None


@dataclass(frozen=True, repr=False)
class ColumnStep(Step):
    """A built-in step. It learns from sums, and so from a source too."""

    columns: Columns = field(default=None, kw_only=True)

    uses_classes: ClassVar[bool] = False
    reads_sources: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if isinstance(self.columns, Iterable) and not isinstance(self.columns, str):
            object.__setattr__(self, "columns", list(self.columns))

    def __repr__(self) -> str:
        given = (
            f"{name}={quote(value)}"
            for name, value in sorted(vars(self).items(), key=lambda each: each[0] == "columns")
            if value is not None and value is not False
        )
        return f"{type(self).__name__}({', '.join(given)})"

    @property
    def description(self) -> str:
        return repr(self)

    def places(self, sample: BaseSample) -> Ints:
        """The places of its `columns`. In a split, an earlier step may have left some out."""
        numeric = np.array([_is_number(column) for column in sample.columns], dtype=bool)
        if (given := self.columns) is None:
            chosen = numeric
        else:
            chosen, names = np.zeros_like(numeric), {n: j for j, n in enumerate(sample.names)}
            for each in given if isinstance(given, list) else [given]:
                found = self._matching(each, names, sample)
                if len(found) == 1 and not numeric[found[0]]:
                    raise self.error(f"takes numbers, and {quote(each)} is not one. Leave it out.")
                chosen[found] = numeric[found]
        if not chosen.any() and not sample.resampled:
            raise self.error("has no numeric column to work on. Leave the step out.")
        return np.flatnonzero(chosen)

    def _matching(self, given: Any, names: dict[str, int], sample: BaseSample) -> Sequence[int]:
        """The columns of a name, a term, a pattern, or a slice with both its ends."""
        if isinstance(given, slice):
            start, stop = (
                [default] if end is None else self._matching(end, names, sample)
                for end, default in ((given.start, 0), (given.stop, len(names) - 1))
            )
            check_integer("The step of a slice of columns", 1 if given.step is None else given.step)
            if start and stop and start[0] > stop[-1]:
                raise self.error(
                    f"finds {quote(given.start)} after {quote(given.stop)}. Swap them."
                )
            return range(start[0], stop[-1] + 1, given.step or 1) if start and stop else ()
        if (text := str(given)) in names:
            return [names[text]]
        found = [
            j
            for j, column in enumerate(sample.columns)
            if text == column.term.name or fnmatchcase(column.name, text)
        ]
        if not found and not sample.resampled:
            raise self.error(
                f"finds no column {quote(given)}. The formula and any earlier steps give it "
                f"{listing(names)}.{nearest(text, names)}"
            )
        return found

    def error(self, message: str) -> StatdiscError:
        """An error that opens with the step's name."""
        return StatdiscError(f"{type(self).__name__}() {message}")

    def complete(self, sample: BaseSample) -> BaseSample:
        """The rows without a gap. Only a method such as `tree` lets the others reach a step."""
        if isinstance(sample, Sample):
            if not (gaps := np.isnan(sample.X)).any():
                return sample
            whole = sample.take(np.flatnonzero(~gaps.any(axis=1)))
            if whole.n_rows > len(sample.classes) and whole.counts.all():
                return whole
        elif not (gaps := np.isnan(sample.first_total(None).means)).any():  # type: ignore[arg-type]
            return sample
        cure = "impute" if isinstance(sample, Sample) else "drop"
        raise self.error(
            f"needs complete rows, but {quote(sample.names[gaps.sum(axis=0).argmax()])} has too "
            f"many gaps. Pass missing={cure!r}."
        )


def _is_number(column: Column) -> bool:
    return column.levels is None and not column.dummy and not column.covariate


@dataclass(frozen=True, eq=False)
class InPlace(Transform):
    """Changes the columns at some `places`, which keep their names."""

    places: Annotated[Ints, "chosen < columns"]

    trusted: ClassVar[bool] = True

    @abstractmethod
    def change(self, X: Floats) -> Floats:
        """The new values, from those of the chosen columns."""

    @abstractmethod
    def write(self, work: Calculation, x: list[Expr], names: list[str]) -> Iterable[Expr]:
        """`change` as lines, for which the old columns' `names` serve."""

    def apply(self, X: Floats) -> Floats:
        if len(self.places) == X.shape[1]:
            return self.change(X)
        new, places = X.copy(), as_slice(self.places)
        if len(self.places):
            new[:, places] = self.change(X[:, places])
        return new

    def written_out(self, work: Calculation, columns: Sequence[Expr]) -> list[Expr]:
        new, x = list(columns), [work.named(columns[j]) for j in self.places]
        lines = self.write(work, [*x], [line.name for line in x])
        for j, line in zip(self.places, lines, strict=True):
            new[j] = line
        return new


def beside(new: Floats, X: Floats, places: Ints) -> Floats:
    """The `new` columns, and then those of `X` that are not at the `places`."""
    return new if len(places) == X.shape[1] else np.hstack([new, np.delete(X, places, axis=1)])


def others(items: Sequence[Any], places: Ints) -> list[Any]:
    """The items that are not at the `places`."""
    return [items[j] for j in np.delete(np.arange(len(items)), places).tolist()]
