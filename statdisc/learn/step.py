"""What comes before a rule: a `Step` that learns a `Transform` from a `Sample`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from statdisc.base.errors import StatdiscError, listing, quote
from statdisc.base.types import Floats, Ints
from statdisc.learn.calculation import Calculation, Expr
from statdisc.learn.method import Method
from statdisc.learn.sample import BaseSample, Column, FilledGaps, Sample, Term

_TRIED_ROWS = 200


class Transform(ABC):
    """The base class of what a `Step` has learned, which turns columns into other columns.

    A subclass holds the learned arrays as a frozen dataclass, and implements `Transform.apply`.
    `Fit.save` stores its fields by their annotations, which may be ``np.ndarray``, ``float``,
    ``int``, ``bool``, ``str``, or lists of those. `Step` has an example. The other hooks in the
    source are for the package's own transforms, and may change.
    """

    #: Whether it is the package's own, and so needs no copies of its input or checks of its output.
    trusted: ClassVar[bool] = False
    #: Whether it fills missing values, so that incomplete rows are to reach it.
    fills_gaps: ClassVar[bool] = False

    @abstractmethod
    def apply(self, X: Floats) -> Floats:
        """The new columns of some rows. A row's values must not depend on the other rows.

        Parameters
        ----------
        X : ndarray
            Rows with the same columns as ``X`` of the `Sample`.

        Returns
        -------
        ndarray
            A row for each row of ``X``, and a column for each of the `Transform.names`.
        """

    def names(self, names: Sequence[str]) -> Sequence[str]:
        """The names of the new columns. By default they keep the old ones.

        Parameters
        ----------
        names : list of str
            The names of the columns of ``X``.
        """
        return names

    def written_out(self, work: Calculation, columns: Sequence[Expr]) -> list[Expr] | None:
        """The new columns as equations, for `Fit.equations`, `Fit.as_sql` and `Fit.to_excel`.

        By default there are none, and those three refuse the fit.

        Parameters
        ----------
        work : object
            ``work.linear(name, constant, slopes, columns)`` adds the equation
            ``name = constant + slopes . columns``, and returns its left side. A step that is not
            linear cannot be written out in this way.
        columns : list
            A symbol for each column of ``X``.

        Returns
        -------
        list
            A symbol for each new column.
        """
        return None

    @property
    def title(self) -> str:
        """What messages call it."""
        return type(self).__name__

    def verify(self) -> None:  # noqa: B027
        """Raise ValueError if its fields, as read from a file, cannot work together."""

    def check(self, X: Floats, columns: Sequence[Column]) -> None:  # noqa: B027
        """Raise `UndefinedRows` for values for which it is not defined."""

    @property
    def is_linear(self) -> bool:
        """Whether it has `pulled_back`."""
        return type(self).pulled_back is not Transform.pulled_back

    def pulled_back(self, slopes: Floats, width: int) -> Floats:
        """From a row of slopes for each new column, a row for each of the `width` old ones."""
        raise NotImplementedError


@dataclass(frozen=True)
class Step(ABC):
    """The base class for a step of your own, which prepares the columns for a classifier.

    Write a subclass as a frozen dataclass whose fields are the step's keywords, implement
    `Step.fit`, and pass an instance as ``prepare=`` to any fitting function. The step is learned
    again in every split, also in those by which a method chooses its own settings. `tune` takes its
    keywords behind the class's name in lower case, as in ``centre__weight=[0, 1]``.

    Attributes
    ----------
    uses_classes : bool
        Whether `Step.fit` looks at the classes. If so, which is the default, the p-values of the
        classifier's tables would be false, and are withheld as they are after a selection.
    learns : bool
        Whether `Step.fit` looks at the rows at all, which is the default. If not, resampling
        applies the step once to all rows, unless something before it is learned.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> import numpy as np, statdisc as sd
    >>> @dataclass(frozen=True)
    ... class Centred(sd.Transform):
    ...     means: np.ndarray
    ...
    ...     def apply(self, X):
    ...         return X - self.means
    >>> @dataclass(frozen=True)
    ... class Centre(sd.Step):
    ...     uses_classes = False
    ...
    ...     def fit(self, sample):
    ...         return Centred(np.average(sample.X, axis=0, weights=sample.w))
    >>> fit = sd.lda("species ~ .", sd.datasets.load("iris"), prepare=Centre())
    >>> fit.means["sepal_length"].round(2).tolist()
    [-0.84, 0.09, 0.74]
    """

    uses_classes: ClassVar[bool] = True
    learns: ClassVar[bool] = True
    #: As in `Transform`.
    fills_gaps: ClassVar[bool] = False
    #: Whether `fit` takes a `Summed` sample too. Such a step is the package's own.
    reads_sources: ClassVar[bool] = False

    @abstractmethod
    def fit(self, sample: Sample) -> Transform:
        """Learn a transform from a sample, or raise `StatdiscError` if that is impossible.

        Parameters
        ----------
        sample : Sample
            The learning rows, with the formula's columns or those of the step before. The transform
            must respect their weights, `Sample.w`.

        Returns
        -------
        Transform
        """

    @classmethod
    def fit_each(cls, steps: Sequence[Self], sample: Sample) -> list[Transform]:
        """The transform of each of several settings, which may share their work."""
        return [step.fit(sample) for step in steps]

    @property
    def chooses(self) -> bool:
        """Whether held-out cases are to choose any of its settings."""
        return False

    def chosen(self, sample: BaseSample, method: Method | None) -> Self:
        """A copy with the settings that it `chooses` for the `method`."""
        return self

    def cautions(self, sample: BaseSample) -> list[str]:
        """What the user is to be warned of."""
        return []

    @property
    def further_terms(self) -> str:
        """Terms that it needs beside the formula's, whose columns have this as `covariate`."""
        return ""

    @property
    def description(self) -> str:
        """The step as reports name it."""
        given = ", ".join(f"{name}={quote(value)}" for name, value in self.settings().items())
        return f"{type(self).__name__}({given})"

    def flexibility(self) -> tuple[float, ...]:
        """As in `Method`."""
        return ()

    def settings(self) -> dict[str, Any]:
        """The keywords that `with_settings` takes, with their values."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def with_settings(self, **changes: Any) -> Self:
        """A copy with other keywords."""
        return replace(self, **changes)


@dataclass(frozen=True, eq=False)
class Kept(Transform):
    """What a selection has learned: the places of the columns that stay."""

    places: Annotated[Ints, "kept < columns"]

    trusted: ClassVar[bool] = True

    def apply(self, X: Floats) -> Floats:
        return X[:, self.places]

    def names(self, names: Sequence[str]) -> Sequence[str]:
        return [names[j] for j in self.places]

    def written_out(self, work: Calculation, columns: Sequence[Expr]) -> list[Expr]:
        return [columns[j] for j in self.places]

    def pulled_back(self, slopes: Floats, width: int) -> Floats:
        old = np.zeros((width, slopes.shape[1]))
        old[self.places] = slopes
        return old


def columns_after(transform: Transform, columns: Sequence[Column]) -> Sequence[Column]:
    """The transform's columns. One with an old name is that column, and any other is a new term."""
    if isinstance(transform, Kept):
        return tuple(columns[j] for j in transform.places)
    if type(transform).names is Transform.names:
        return columns
    old = {column.name: column for column in columns}
    names = list(transform.names(list(old)))
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise StatdiscError(
            f"{transform.title}.names must give distinct strings, not {listing(names)}."
        )
    return tuple(
        old.get(name) or Column(name, Term(name, frozenset([name])), j)
        for j, name in enumerate(names)
    )


def applied(
    transform: Transform, X: Floats, before: Sequence[Column], after: Sequence[Column]
) -> Floats:
    """`Transform.apply` between these columns, with checks that no method meets unsound values."""
    if isinstance(transform, Kept):
        return transform.apply(X)
    if not len(X):
        return np.empty((0, len(after)))
    name, copy = f"{transform.title}.apply", not transform.trusted
    with np.errstate(all="ignore"):
        transform.check(X, before)
        new = np.array(transform.apply(np.copy(X)), dtype=float) if copy else transform.apply(X)
        if transform.trusted and np.isfinite(new.sum()):
            return new
    if new.shape != (len(X), len(after)):
        raise StatdiscError(
            f"{name} must give numbers of shape {len(X), len(after)}, with a column for each of "
            f"its names(), but it gave shape {new.shape}."
        )
    unsound = np.isinf(new) | np.isnan(new) & ~np.isnan(X).any(axis=1, keepdims=True)
    if unsound.any():
        column = after[unsound.any(axis=0).argmax()].name
        raise StatdiscError(f"{name} gave {new[unsound][0]} in the column {quote(column)}.")
    for j, column in enumerate(after):  # compiled loops take a factor's codes as indices
        if column.levels and not np.array_equal(new[:, j], X[:, before.index(column)], True):
            raise StatdiscError(
                f"{name} changed {quote(column.name)}, which holds the codes of a factor. Leave "
                "it as it is, or give the new column another name."
            )
    return new


def check_row_by_row(transform: Transform, sample: Sample) -> None:
    """Refuse a transform that goes by the rows that it is given, and not by what it has learned."""
    X, before = sample.thinned(_TRIED_ROWS).X, sample.columns
    after = columns_after(transform, before)
    together, apart = (applied(transform, rows, before, after) for rows in (X, X[1::2]))
    # The bound allows for a step that computes in single precision.
    differs = np.abs(together[1::2] - apart) > 1e-4 * (1e-9 + np.fmax.reduce(np.abs(together)))
    if differs.any():
        raise StatdiscError(
            f"{transform.title}.apply gives a row other values of "
            f"{quote(after[differs.any(axis=0).argmax()].name)} among other rows. Learn what it "
            "needs, such as means, in the step's fit()."
        )


def transformed(sample: Sample, transform: Transform) -> Sample:
    """The same rows in the transform's columns. A split of them does not learn it again."""
    if isinstance(transform, Kept):
        return sample.keep_columns(transform.places)
    columns = columns_after(transform, sample.columns)
    X = applied(transform, sample.X, sample.columns, columns)
    gaps = sample.gaps and _GapsBefore(sample.gaps, sample.columns, transform)
    return replace(sample, X=X, columns=columns, relearn=None, gaps=gaps)


@dataclass(frozen=True, eq=False)
class _GapsBefore:
    """The `gaps` of the sample that had these `columns`, before a `transform`."""

    gaps: FilledGaps
    columns: Sequence[Column]
    transform: Transform

    def observed(self, sample: Sample) -> Sample:
        return sample

    def imputations(self, sample: Sample) -> Iterator[Sample]:
        before = replace(sample, columns=self.columns, gaps=self.gaps)
        return (transformed(each, self.transform) for each in before.imputations())
