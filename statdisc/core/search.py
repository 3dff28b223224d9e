"""Methods that search before they fit. Resampling one repeats its search."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from statdisc.core.calibration import Calibration
from statdisc.core.decision import Cut, Scores
from statdisc.core.errors import AllRowsNeeded, StatdiscError, listing
from statdisc.core.keywords import check_keywords
from statdisc.core.method import Method, PriorRule, Rule
from statdisc.core.sample import Sample, UserRows
from statdisc.core.sums import Summand
from statdisc.core.types import Floats, Ints

#: What stands in place of p-values and intervals after a selection.
AFTER_SELECTION = (
    "The terms were chosen on these data, so their p-values and intervals would be false, and are "
    "withheld. permutation_test() tests the rule with its search. To test the chosen terms, fit "
    "them to other rows."
)


@dataclass(frozen=True, eq=False)
class Tuning:
    """The record of a search over settings: a row of `table` per candidate."""

    description: str
    table: pd.DataFrame
    best: dict[str, Any]
    criterion: str


@dataclass(frozen=True, eq=False)
class Selection:
    """The record of a search over terms.

    `steps` has the columns ``action`` and ``term``, then `criterion` among other figures.
    """

    description: str
    steps: pd.DataFrame
    selected: list[str]
    criterion: str


@dataclass(frozen=True, eq=False)
class Cutoff:
    """The record of the choice of a cut-off."""

    description: str
    cut: Cut


Record: TypeAlias = Tuning | Selection | Cutoff | Calibration


@dataclass(frozen=True, eq=False)
class Choice:
    """What a search settled on: a method, and the columns it gets (None for all)."""

    method: Method
    columns: Ints | None
    record: Record
    cautions: Sequence[str] = ()

    @property
    def cut(self) -> Cut | None:
        """The cut-off, if that is what was chosen."""
        return self.record.cut if isinstance(self.record, Cutoff) else None


@dataclass(frozen=True, eq=False)
class SearchedRule(Rule):
    """The rule of the chosen method on the chosen columns."""

    choice: Choice
    rule: Rule

    @property
    def innermost(self) -> Rule:
        return self.rule.innermost

    def proba(self, X: Floats) -> Floats:
        return self.score(X).proba

    def score(self, X: Floats) -> Scores:
        scores = self.rule.score(self._chosen(X))
        if isinstance(self.choice.record, Calibration):
            scores = scores._replace(proba=self.choice.record(scores.proba))
        return scores._replace(cut=self.choice.cut or scores.cut)

    def projected(self, X: Floats) -> Floats | None:
        return self.rule.projected(self._chosen(X))

    def _chosen(self, X: Floats) -> Floats:
        return X if self.choice.columns is None else X[:, self.choice.columns]


class Unwrapped(NamedTuple):
    """The classifier's own `rule`, the `columns` that it reads (None for all), and the `choices`
    of any searches around it, from the outside in."""

    rule: Rule
    columns: Ints | None
    choices: list[Choice]

    @classmethod
    def of(cls, rule: Rule) -> "Unwrapped":
        choices = []
        while isinstance(rule, SearchedRule):
            choices.append(rule.choice)
            rule = rule.rule
        own, rule = rule.narrowed() or (None, rule)
        cuts = [cut for cut in [*(choice.columns for choice in choices), own] if cut is not None]
        return cls(rule, reduce(np.take, cuts) if cuts else None, choices)

    @property
    def records(self) -> list[Record]:
        """What the searches found."""
        return [choice.record for choice in self.choices]


@dataclass(frozen=True)
class Search(Method):
    """A method that wraps another. Its keywords are its own and the wrapped method's."""

    method: Method
    #: For the user's own call; searches inside resampling run quietly in their worker.
    n_jobs: int | None = field(default=1, kw_only=True)
    progress: bool | None = field(default=False, kw_only=True)

    @abstractmethod
    def choose(self, sample: Sample) -> Choice:
        """Run the search."""

    def for_rows(self, rows: UserRows) -> Self:
        """A copy whose own resampling has its groups and folds as codes, and so needs no frame."""
        return self

    def fit(self, sample: Sample) -> SearchedRule:
        choice = self.choose(sample)
        if choice.columns is not None:
            sample = sample.keep_columns(choice.columns)
        rule = choice.method.fit(sample) if sample.columns else PriorRule(sample.priors)
        return SearchedRule(choice, rule)

    @property
    def base(self) -> Method:
        return self.method.base

    def first_sums(self) -> Summand:
        raise AllRowsNeeded("This search")

    def flexibility(self) -> tuple[float, ...]:
        return self.method.flexibility()

    def settings(self) -> dict[str, Any]:
        own = {name: value for name, value in super().settings().items() if name != "method"}
        return own | self.method.settings()

    def with_settings(self, **changes: Any) -> Self:
        check_keywords(self.base.title, changes, self.settings())
        own = super().settings().keys()
        if twice := sorted(changes.keys() & own & self.method.settings().keys()):
            raise StatdiscError(
                f"{listing(twice)} is ambiguous: both the search and the method that it wraps "
                "have such a keyword. Run the search again with the values that you want."
            )
        inner = {name: changes.pop(name) for name in self.method.settings() if name in changes}
        return replace(self, method=self.method.with_settings(**inner), **changes)


def cut_among(records: Sequence[Record]) -> Cut | None:
    """The cut-off that one of the searches chose, if any did."""
    return next((record.cut for record in records if isinstance(record, Cutoff)), None)


def calibration_among(records: Sequence[Record]) -> Calibration | None:
    """The calibration that one of the searches learned, if any did."""
    return next((record for record in records if isinstance(record, Calibration)), None)


def without(kind: type[Search], method: Method) -> Method:
    """The same method, without its searches of one kind."""
    if not isinstance(method, Search):
        return method
    inner = without(kind, method.method)
    return inner if isinstance(method, kind) else replace(method, method=inner)


def quiet(method: Method) -> Method:
    """The same method, with no workers and no progress bar in any of its searches."""
    if not isinstance(method, Search):
        return method
    return replace(method, method=quiet(method.method), n_jobs=1, progress=False)


def for_rows(method: Method, rows: UserRows) -> Method:
    """The same method, after `Search.for_rows` on each of its searches."""
    if not isinstance(method, Search):
        return method
    return replace(method.for_rows(rows), method=for_rows(method.method, rows))


def label_columns(method: Method) -> list[str]:
    """The data's columns that the method's searches take their groups or folds from."""
    if not isinstance(method, Search):
        return []
    given = (getattr(getattr(method, "how", None), name, None) for name in ("groups", "folds"))
    return [value for value in given if isinstance(value, str)] + label_columns(method.method)
