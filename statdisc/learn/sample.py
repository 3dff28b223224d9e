"""A learning sample as arrays: all that a method sees."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from statdisc.base import limits
from statdisc.base.deferred import Named
from statdisc.base.types import Bools, Floats, Ints, Labels
from statdisc.learn.copies import (
    MANY_CASES,
    are_cells,
    by_chance,
    count_fractions,
    repeated,
    several_per_row,
    table_kind,
)
from statdisc.learn.decision import Decision

#: A table with over `MANY_CASES`, and over so many in the average row, is dealt into blocks.
BLOCKS = 30
#: The `Sample.balancing_weights` leave the average class at least so many cases.
_LEAST_BALANCED = 15


class Term(NamedTuple):
    """One term of a formula. `variables` has several members for an interaction."""

    name: str
    variables: frozenset[str]


class Column(NamedTuple):
    """One column of a design matrix."""

    name: str  # as printed
    term: Term  # the term that it belongs to
    position: int  # its place in the formula's full design
    levels: Labels | None = None  # for a factor held as codes 0, 1, ..., the label of each code
    ordered: bool = False  # whether those levels have an order
    dummy: bool = False  # whether it codes factors alone, as indicators or contrasts
    covariate: str = ""  # if only a step reads it, that step's `further_terms`


class Split(NamedTuple):
    """Rows to learn from and rows to predict. A bootstrap draws `train` rows `copies` times."""

    train: Ints
    test: Ints
    copies: Floats | None = None


#: Learns the columns again in a split. It takes the split's learning sample, and the places in the
#: design of its learning rows and then its test rows. It returns their matrix and its columns.
Relearn: TypeAlias = Callable[["Sample", Ints], tuple[Floats, Sequence[Column]]]


class FilledGaps(Protocol):
    """The way back from a filled sample to its raw rows. A result may have further columns."""

    def observed(self, sample: Sample) -> Sample:
        """The sample with NaN wherever a cell rests on a filled value."""

    def imputations(self, sample: Sample) -> Iterator[Sample]:
        """The sample with its gaps drawn at random, many times over; never, if it is too wide."""


S = TypeVar("S", bound="BaseSample")


class BaseSample(ABC):
    """What a learning sample can answer, whether it is a `Sample` in memory or `Summed` in passes.

    A method that uses no more than this can learn from a source.
    """

    classes: Labels
    columns: Sequence[Column]
    given_priors: Floats | None
    costs: Floats | None
    intercept: bool
    resampled: bool
    bootstrapped: bool = False
    relearn: Relearn | None = None
    gaps: FilledGaps | None = None
    #: Whether a search can resample it for each of its candidates.
    splittable: ClassVar[bool] = True
    #: Whether a `total` costs so much that it pays to compute more in each, and to ask for fewer.
    slow_passes: ClassVar[bool] = False

    @property
    @abstractmethod
    def counts(self) -> Floats:
        """The number of cases in each class."""

    @property
    @abstractmethod
    def n_rows(self) -> int:
        """The number of rows."""

    @property
    @abstractmethod
    def least_weight(self) -> float:
        """The weight of the lightest row."""

    @property
    @abstractmethod
    def n_groups(self) -> int | None:
        """The number of groups; None if the rows are independent."""

    @abstractmethod
    def total(self, summand: Callable[[Sample], Any]) -> Any:
        """The total of a function over the batches. Rows in memory are one batch."""

    @abstractmethod
    def first_total(self, summand: Callable[[Sample], Any]) -> Any:
        """A `total` that the method's `first_sums` hold, so that a source needs no further pass.

        A source returns those first sums, which may hold more than `summand` asks for.
        """

    @property
    def shares(self) -> Floats:
        """Each class's share of the cases."""
        return self.counts / self.counts.sum()

    @property
    def priors(self) -> Floats:
        """The prior of each class, as given or else as its share of the cases."""
        return self.shares if self.given_priors is None else self.given_priors

    @property
    def decision(self) -> Decision:
        """How the posteriors of a rule learned here become a class."""
        return Decision(self.costs)

    @property
    def names(self) -> list[str]:
        """The name of each column of ``X``."""
        columns = self.columns
        return [*columns.names] if isinstance(columns, Named) else [c.name for c in columns]

    @cached_property
    def terms(self) -> dict[Term, list[int]]:
        """The columns of `X` that each term owns."""
        return columns_by_term(self.columns)

    def columns_of(self, terms: Sequence[Term]) -> Ints:
        """The columns of `X` that `terms` own, in design order."""
        return np.array(sorted(j for term in terms for j in self.terms[term]), dtype=np.intp)

    def keep_columns(self: Any, kept: Ints) -> Any:
        """The same rows with fewer columns."""
        return replace(self, columns=tuple(self.columns[j] for j in kept))

    def keep_classes(self: Any, kept: Ints) -> Any:
        """The sample with only these classes, coded anew, and their priors and costs."""
        priors, costs = self.given_priors, self.costs
        return replace(
            self,
            classes=tuple(self.classes[r] for r in kept),
            given_priors=None if priors is None else priors[kept] / priors[kept].sum(),
            costs=None if costs is None else costs[np.ix_(kept, kept)],
        )

    @property
    def largest_total(self) -> int:
        """How many numbers a `total` may have. One that goes from batch to batch is limited."""
        return sys.maxsize

    def relearning(self, relearn: Relearn) -> Self:
        """The sample with another way to learn its columns again, if it can be split."""
        return self

    def unshared(self) -> Self:
        """The sample for a user's code, which might write to its arrays."""
        return self

    def numeric(self) -> BaseSample:
        """The complete rows, with any factor that is held as codes turned into indicators."""
        return self

    def as_observed(self) -> Self:
        """The sample with NaN in the cells that were filled. After a step, those cannot be told."""
        return self

    def imputations(self) -> Iterator[Sample]:
        """The multiple imputations of a sample whose gaps were filled. They use the classes."""
        return iter(())

    def thinned(self, most: int) -> Sample | None:
        """Evenly spaced rows, up to `most` of them; None if reading any would take a pass."""
        return None


@dataclass(frozen=True, eq=False)
class Sample(BaseSample):
    """The learning rows as arrays, which `Method.fit` receives.

    A method or step of your own gets a copy of the arrays.

    Attributes
    ----------
    X : ndarray
        The design matrix of floats, rows by columns, in any memory order and with no intercept
        column. It holds NaN only if the method sets ``takes_missing``.
    y : ndarray
        The class of each row, as a code from 0. In `Method.fit` every class has a row.
    classes : tuple
        The label of each class code.
    columns : sequence
        A record for each column of ``X``, with its ``name`` and ``levels``. If the column holds a
        factor's codes, ``levels`` has the label of each code, and otherwise it is None.
    groups : ndarray or None
        The group of each row, as a code from 0, or None if the rows are independent. A method that
        holds rows out must keep each group whole.
    costs : ndarray or None
        The cost matrix, with the true class in rows and the decision in columns, or None if every
        error costs 1.
    weights : ndarray or None
        The positive frequency weights, or None if all are 1. `Sample.w` is never None.
    given_priors : ndarray or None
        The priors, or None if they are to be the class shares. `Sample.priors` is never None.
    intercept : bool
        False if the formula has ``- 1`` and the method's ``coding`` is "regression".
    """

    X: Floats
    y: Ints
    classes: Labels
    columns: Sequence[Column]
    weights: Floats | None = None
    given_priors: Floats | None = None
    costs: Floats | None = None
    intercept: bool = True
    #: Each row's place in the design; None if the rows are the design's own.
    places: Ints | None = None
    #: Whether it is only a part of the user's rows, as in a split, and so is shown in no table.
    resampled: bool = False
    #: In a batch whose last bits vary between passes, a hash of each row that does not.
    hashes: Ints | None = None
    #: Whether the weights count copies of one case, which must stay together.
    bootstrapped: bool = False
    #: If its columns were learned, by terms such as ``scale(x)`` or by steps, how to do so again.
    relearn: Relearn | None = None
    #: If `missing="impute"` filled any of its cells, the way back to the raw rows.
    gaps: FilledGaps | None = None
    groups: Ints | None = None
    #: Whether the groups are not the user's, but sets of copies; None until `settled` has looked.
    copied: bool | None = None
    #: Where the cases of a table were dealt at random into blocks, the block of each row.
    blocks: Ints | None = None

    @classmethod
    def from_arrays(cls, X: Floats, y: Ints, weights: Floats | None = None) -> Sample:
        """A sample with columns ``x1, x2, ...`` and classes ``0, 1, ...``."""
        names = [f"x{j + 1}" for j in range(X.shape[1])]
        columns = (Column(name, Term(name, frozenset([name])), j) for j, name in enumerate(names))
        return cls(X, y, tuple(range(y.max() + 1)), tuple(columns), weights)

    @cached_property
    def w(self) -> Floats:
        """The frequency weight of each row; all ones if no weights were given."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @cached_property
    def counts(self) -> Floats:
        """The number of cases in each class, which is the sum of its rows' weights."""
        return np.bincount(self.y, self.weights, len(self.classes)).astype(float)

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def least_weight(self) -> float:
        return float(self.w.min())

    @property
    def n_groups(self) -> int | None:
        return None if self.groups is None else int(self.groups.max()) + 1

    @property
    def units(self) -> Ints | None:
        """The groups, or else the blocks, which a random split keeps whole; None if just rows."""
        return self.blocks if self.groups is None else self.groups

    @property
    def counted(self) -> bool:
        """Whether each row is as many cases as its weight says, and not one case of that weight."""
        if self.weights is None or self.bootstrapped:
            return False
        is_table = self.groups is None and self.copied is False and several_per_row(self.w.mean())
        return is_table or self.blocks is not None or not count_fractions(self.weights)

    @property
    def altered_priors(self) -> Floats:
        """Each prior times the mean cost of missing its class, scaled to sum to 1.

        A proper score under these priors judges probabilities where the decisions turn on them
        (Breiman and others, 1984, section 4.4).
        """
        if self.costs is None:
            return self.priors
        missed = np.maximum(self.costs - self.costs.diagonal()[:, None], 0).sum(axis=1)
        altered = self.priors * np.maximum(missed, 1e-6 * missed.max() or 1)
        return altered / altered.sum()

    @property
    def balancing_weights(self) -> Floats | None:
        """Class weights for a method that only counts errors, such as a tree; None if all are 1.

        Such a method may never predict a rare class, and rescaling its posteriors cannot repair
        that. So the weights move each class's share toward its altered prior. They never move it
        past equal shares or away from them, as another class would then be the rare one.
        """
        if self.given_priors is None and self.costs is None:
            return None
        shares, equal = self.shares, np.full(len(self.classes), 1 / len(self.classes))
        balanced = np.median([shares, self.altered_priors, equal], axis=0)
        by_class = balanced / balanced.sum() / shares
        if np.allclose(by_class, 1):
            return None
        # A case that weighed more than 1 would pass for several, and earn a leaf of its own.
        return by_class * np.clip(
            _LEAST_BALANCED * len(by_class) / self.counts.sum(), 1 / by_class.max(), 1
        )

    @property
    def rows(self) -> Ints:
        """Each row's place in the design."""
        return np.arange(len(self.y)) if self.places is None else self.places

    def keep_columns(self, kept: Ints) -> Self:
        columns = tuple(self.columns[j] for j in kept)
        relearn = self.relearn and partial(_relearn_kept, self.relearn, columns)
        return replace(self, X=self.X[:, kept], columns=columns, relearn=relearn)

    def keep_classes(self, kept: Ints) -> Self:
        y = np.searchsorted(kept, self.y) % len(kept)  # any rows of other classes weigh 0
        return replace(super().keep_classes(kept), y=y)

    def relearning(self, relearn: Relearn) -> Self:
        return replace(self, relearn=relearn)

    def unshared(self) -> Self:
        given = ((each.name, getattr(self, each.name)) for each in fields(self))
        copies: dict[str, Any] = {k: np.copy(v) for k, v in given if isinstance(v, np.ndarray)}
        return replace(self, **copies)

    def numeric(self) -> Sample:
        if np.isnan(self.X.sum()) and (gaps := np.isnan(self.X).any(axis=1)).any():
            return self.take(np.flatnonzero(~gaps)).numeric()
        if all(column.levels is None for column in self.columns):
            return self
        parts = [
            x[:, None] if column.levels is None else x[:, None] == np.arange(1, len(column.levels))
            for x, column in zip(self.X.T, self.columns, strict=True)
        ]
        columns = [c for c, part in zip(self.columns, parts, strict=True) for _ in part.T]
        return replace(self, X=np.hstack(parts, dtype=float), columns=tuple(columns))

    def as_observed(self) -> Sample:
        return self.gaps.observed(self).only(self.columns) if self.gaps else self

    def imputations(self) -> Iterator[Sample]:
        return (
            each.only(self.columns) for each in (self.gaps.imputations(self) if self.gaps else ())
        )

    def only(self, columns: Sequence[Column]) -> Sample:
        """The sample in these of its columns."""
        if columns is self.columns:
            return self
        place = {column: j for j, column in enumerate(self.columns)}
        return self.keep_columns(np.array([place[column] for column in columns], dtype=np.intp))

    def thinned(self, most: int) -> Sample:
        step = 1 + self.n_rows // most
        return self if step == 1 else self.take(np.arange(0, self.n_rows, step))

    def take(self, rows: Ints) -> Sample:
        """Some of the rows, with their columns as they were learned from all."""
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            places=self.rows[rows],
            resampled=True,
            groups=None if self.groups is None else renumbered(self.groups[rows]),
            blocks=None if self.blocks is None else renumbered(self.blocks[rows]),
        )

    def split(self, split: Split) -> tuple[Sample, Floats]:
        """The learning sample of a split and its test matrix, with the columns learned anew.

        After a step they may be other columns, and fewer or more.
        """
        train = self.take(split.train)
        if split.copies is not None:
            train = replace(train, weights=train.w * split.copies, bootstrapped=True)
        if self.relearn is None:
            return train, self.X[split.test]
        X, columns = self.relearn(train, np.r_[train.rows, self.rows[split.test]])
        return replace(train, X=X[: train.n_rows], columns=columns), X[train.n_rows :]

    def total(self, summand: Callable[[Sample], Any]) -> Any:
        return summand(self)

    def first_total(self, summand: Callable[[Sample], Any]) -> Any:
        return summand(self)

    def settled(self) -> Sample:
        """The sample with equal rows as groups, if it has more of them than chance explains.

        Rows or columns that are then taken from it inherit the answer, and are not examined again.
        """
        if self.copied is not None or self.groups is not None:
            return self
        return self._with_copies

    @cached_property
    def _with_copies(self) -> Sample:
        if found := repeated(self.X, self.y, cases := self.cases):
            first, row = found
            if not by_chance(self.X[first], self.y[first], np.bincount(row, cases), self._mains()):
                return replace(self, groups=row, copied=True)
        return replace(self, copied=False)

    @property
    def cases(self) -> Floats:
        """The number of cases that each row stands for in resampling.

        With fractional weights that average under 2, each row is one weighted case. The exception
        is a table of proportions, which is resampled as if it came from many cases.
        """
        if self.weights is None or self.bootstrapped:
            return np.ones(self.n_rows)
        kind = table_kind(
            self.w.mean(), self.counted, lambda: self.units is None and are_cells(self.X, self.y)
        )
        if kind == "counts":
            return np.maximum(np.rint(self.weights), 1)
        if kind == "shares":
            return np.ceil(self.weights * MANY_CASES / self.w.mean())
        return np.ones(self.n_rows)

    def _mains(self) -> list[list[int]]:
        """The columns of each term, except interactions whose main effects are all terms too."""
        alone = {name for term in self.terms if len(term.variables) == 1 for name in term.variables}
        terms = self.terms.items()
        return [j for term, j in terms if len(term.variables) == 1 or not term.variables <= alone]

    @property
    def divisible(self) -> bool:
        """For a `settled` sample, whether the cases of one row may fall into different folds."""
        return self.weights is not None and self.units is None and self.cases.max() > 1

    def as_cases(self) -> tuple[Sample, Ints]:
        """Rows that a split may keep whole, and the row that each came from.

        A row of weight 5 in a table of counts becomes five rows. If that would be too many, or a
        weight is a fraction, each case goes to a random block, and a row's cases in one block
        become one row. Blocks are samples of the table, so schemes deal them as they would cases.
        """
        sample = self.settled()
        if not sample.divisible:
            return sample, np.arange(self.n_rows)
        cases, width = sample.cases, len(self.columns)
        few = cases.sum() <= max(MANY_CASES, BLOCKS * self.n_rows)
        if few and (rows := repeated_rows(self.weights, width)) is not None:
            return replace(sample.take(rows), weights=None), rows
        blocks = BLOCKS if BLOCKS * self.X.size <= limits.EXPANDED_CELLS else BLOCKS // 3
        dealt = np.random.default_rng(0).multinomial(cases.astype(np.int64), [1 / blocks] * blocks)
        rows, block = np.nonzero(dealt)
        weights = dealt[rows, block] * (self.w / cases)[rows]
        return replace(sample.take(rows), weights=weights, blocks=renumbered(block)), rows


def _relearn_kept(
    relearn: Relearn, wanted: Sequence[Column], train: Sample, rows: Ints
) -> tuple[Floats, Sequence[Column]]:
    """Those of the `wanted` columns that come out again."""
    X, columns = relearn(train, rows)
    place = {column: j for j, column in enumerate(columns)}
    found = tuple(column for column in wanted if column in place)
    return X[:, [place[column] for column in found]], found


class UserRows(Protocol):
    """A sample, with the user's data that it came from."""

    @property
    def sample(self) -> Sample: ...

    @property
    def used(self) -> Bools:
        """For each of the user's rows, whether it is in the sample."""

    def read_labels(self, name: str, value: Any) -> Ints:
        """Groups or folds, given as a column's name or a vector, as codes for the sample."""


def columns_by_term(columns: Sequence[Column]) -> dict[Term, list[int]]:
    """The places of the columns that each term owns."""
    owned: dict[Term, list[int]] = {}
    for j, column in enumerate(columns):
        owned.setdefault(column.term, []).append(j)
    return owned


def take_rows(X: Floats, rows: Ints) -> Floats:
    """``X[rows]``. Unless rows lie together, a column at a time is ten times as fast."""
    if X.flags.f_contiguous:
        return X.T.take(rows, axis=1).T
    if X.flags.c_contiguous or len(rows) < 1000:
        return X.take(rows, axis=0)
    taken = np.empty((len(rows), X.shape[1]), order="F")
    for column, into in zip(X.T, taken.T, strict=True):
        column.take(rows, out=into, mode="clip")  # the default mode would buffer
    return taken


def one_row_each(y: Ints, classes: int) -> Ints:
    """A row of each class; -1 for one that has none."""
    rows = np.full(classes, -1)
    rows[y] = np.arange(len(y))
    return rows


def renumbered(codes: Ints) -> Ints:
    """The codes from 0 and without gaps, in the same order."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def repeated_rows(weights: Floats | None, width: int) -> Ints | None:
    """Each row number as often as its weight says; None where that cannot or need not be done."""
    if weights is None or count_fractions(weights):
        return None
    if weights.sum() * max(width, 10) > limits.EXPANDED_CELLS:
        return None
    return np.repeat(np.arange(len(weights)), weights.astype(np.intp))
