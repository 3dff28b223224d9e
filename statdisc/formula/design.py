"""The design of a frame in memory."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, listing, quote, warn
from statdisc.base.types import Bools, Data, Floats, Ints
from statdisc.formula import screening
from statdisc.formula.algebra import Formula
from statdisc.formula.building import Builder, Design, DesignOptions, UsedRows
from statdisc.formula.coding import Recipe, fill_matrix
from statdisc.formula.encoder import Encoder, inputs_of
from statdisc.formula.expression import Expression
from statdisc.formula.identifiers import Crosstab, crosstabs
from statdisc.formula.imputer import FillingEncoder, Imputer
from statdisc.formula.names import resolve
from statdisc.formula.refilling import Refilling, scarce_in_class
from statdisc.formula.runs import Runs, resolve_in_runs
from statdisc.formula.tokens import backticked
from statdisc.formula.traits import asks_for_gaps
from statdisc.formula.variable import (
    Variable,
    is_missing,
    learn_variable,
    noting_unused,
    with_fixed_levels,
)
from statdisc.formula.withheld import Withheld, bare_formula, bare_frame, masked, not_in_pickle
from statdisc.frames.columns import missing_rows, refuse_unusable
from statdisc.frames.frame import Frame, pruned
from statdisc.frames.reading import read_frame, read_labels, read_subset, read_weights
from statdisc.learn.method import Method
from statdisc.learn.sample import Column, Relearn, Sample, Term

#: A frame with more rows shares its columns of floats with the sample, which halves its memory.
_TALL = 10_000
#: `Runs` save time in a frame with at least this many columns, and at most `_TALL` rows.
_WIDE = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class FrameDesign(Design):
    """A design whose rows are in memory."""

    sample: Sample
    snapshot: Frame  # a copy of all the data, with the vectors taken from the scope
    subset: Bools | None  # for every row of the frame
    rows: Ints | None  # the rows of the frame that are in the sample; None for all

    @property
    def frame(self) -> Frame:
        return self.snapshot

    @property
    def source(self) -> Frame:
        return self.snapshot

    def constant_columns(self) -> list[int]:
        X, suspects = self.sample.X, np.arange(len(self.sample.columns))
        for head in (X[:2], X[:32]):  # most columns vary in their first rows
            some = np.ascontiguousarray(head[:, suspects])
            suspects = suspects[~(np.fmax.reduce(some) > np.fmin.reduce(some))]
        return [
            j for j in suspects.tolist() if not np.fmax.reduce(X[:, j]) > np.fmin.reduce(X[:, j])
        ]

    def serves(self, method: Method) -> bool:
        return True

    @property
    def index(self) -> pd.Index:
        """The index of the sample's rows."""
        return pruned(self.frame.index if self.rows is None else self.frame.index[self.rows])

    @property
    def used(self) -> Bools:
        every = np.arange(len(self.frame))
        return np.isin(every, every if self.rows is None else self.rows)

    @property
    def learned(self) -> Bools:
        """For each row that was `offered`, whether it is in the sample."""
        self._require_offered()
        return self.used if self.subset is None else self.used[self.subset]

    def offered(self, names: Sequence[str]) -> Frame:
        """Some columns of the rows that were given to learn from, the incomplete ones too."""
        self._require_offered()
        return self.frame.take(_positions(self.subset), names)

    def _require_offered(self) -> None:
        if self.withheld and self.withheld.dropped:
            raise not_in_pickle("A call without new data", "the rows that the fit dropped")

    def bare(self, columns: Iterable[str]) -> Self:
        """The design for a pickle: the sample's rows, in the formula's columns and these."""
        names = [*inputs_of([self.formula.response, *self.formula.variables()]), *columns]
        variables = [self.encoder.response, *self.encoder.variables.values()]
        dtypes = {  # a term may use the codes of a category, so they must stay
            name: masked(dtype, variable.unused)
            for variable in variables
            for name, dtype in zip(variable.expression.inputs, variable.types, strict=False)
            if isinstance(dtype, pd.CategoricalDtype)
        }
        frame = bare_frame(self.frame.only(names).take(self.rows), dtypes)
        others = self.frame.withheld.union(self.frame.own_names).difference(frame.names)
        n_rows, rows, dropped, gone = self.withheld or Withheld(len(self.frame), None, False, ())
        formula, constants = bare_formula(self.formula, n_rows)
        if self.rows is not None:
            rows = self.rows if rows is None else rows[self.rows]
            dropped = dropped or not self.learned.all()
        return replace(
            self,
            formula=formula,
            snapshot=replace(frame, withheld=others),
            subset=None,
            rows=np.arange(len(frame)) if dropped else None,  # None would claim every row
            withheld=Withheld(n_rows, rows, dropped, gone + constants),
        )

    def read_labels(self, name: str, value: Any) -> Ints:
        return read_labels(name, self.for_frame(value), self.frame, self.rows)

    def built_from(self, old: Design) -> Self:
        """A refit to a pickle's rows is refused if it could have used rows that are gone."""
        if old.withheld is None or old.withheld.rows is None:
            return self
        if not old.withheld.dropped:
            return replace(self, withheld=old.withheld)
        before, now = ({d.formula.response, *d.formula.variables()} for d in (old, self))
        if not before <= now:
            raise not_in_pickle("A fit on fewer variables", "the rows that this one dropped")
        rows = np.arange(len(self.frame)) if self.rows is None else self.rows
        n_dropped = self.n_dropped + old.n_dropped
        return replace(self, rows=rows, n_dropped=n_dropped, withheld=old.withheld)

    def as_codes(self, terms: Sequence[Term]) -> Sample:
        """Some terms on the sample's rows, with their factors as codes."""
        encoder = self.coded_encoder(terms, rows := self.sample.n_rows)
        clean = self.frame.take(self.rows, encoder.inputs)
        needed = {part.variable for recipe in encoder.recipes for part in recipe.parts}
        values = {v: encoder.variables[v].read(clean, strict=False) for v in sorted(needed)}
        X = fill_matrix(encoder.recipes, values, rows)
        return replace(
            self.sample, X=X, columns=encoder.columns, intercept=True, relearn=None, gaps=None
        )


def build_design(
    formula: str, data: Data | Frame | None, *, compact: bool = False, **options: Any
) -> FrameDesign:
    """Apply a formula to data in memory, with the `DesignOptions`.

    A `compact` design of factors alone may hold their codes as bytes, and is not for a method.
    """
    return _FrameBuilder(formula, DesignOptions(**options), data, compact).build()


class _FrameBuilder(Builder[FrameDesign]):
    """Has all the rows at hand, and so carries out each stage at once."""

    def __init__(self, text: str, options: DesignOptions, data: Any, compact: bool) -> None:
        self.given = None if data is None else read_frame(data)
        super().__init__(text, options)
        #: Whether the data is the user's own, who may change it after the fit.
        self.needs_copy = not isinstance(data, Frame)
        self.compact = compact
        self.runs: Runs | None = None
        self.imputer: Imputer | None = None
        self.n_filled = 0

    def parse(self, not_in_dot: Sequence[Any]) -> Formula:
        rows, width = (0, 0) if self.given is None else self.given.table.shape
        plain = not self.options.covariates and self.options.missing != "impute"
        if self.given and plain and _WIDE <= width <= limits.COLUMNS and rows <= _TALL:
            found = resolve_in_runs(self.text, self.given, self.scope, not_in_dot)
            formula, self.frame, self.runs = found
        else:
            formula, self.frame = resolve(self.text, self.given, self.scope, not_in_dot)
        self.weights = read_weights(self.options.weights, self.frame)
        self.subset = read_subset(self.options.subset, self.frame)
        self.offered = np.ones(len(self.frame), dtype=bool) if self.subset is None else self.subset
        if self.weights is not None:
            self.offered = self.offered & (self.weights != 0)
        return formula

    def unnamed_columns(self) -> list[str]:
        return [*super().unnamed_columns(), *(self.runs.names if self.runs else ())]

    def suspect_columns(self, names: Sequence[str]) -> Mapping[str, Crosstab | None]:
        return crosstabs(names, self.formula.response, self.frame, np.flatnonzero(self.offered))

    def drop_incomplete_rows(self) -> None:
        self.why_no_rows = ": the subset or the weights leave none" if len(self.frame) else ""
        data = self.frame.only(inputs_of(self.written)) if self.runs else self.frame
        optional = list(
            filter(self.formula.is_from_dot, self.optional)
        )  # which may be empty columns
        used, counts = screening.complete_rows(
            self.required, optional, data, self.offered, self.weights
        )
        self.check_counts(counts)
        self.gaps = self.gaps_of_predictors(counts)
        # A term's values may share memory with its inputs, so terms are computed from a copy.
        plain = all(each.tree is None for each in self.written)
        self.copy_later = self.needs_copy and plain and len(data) > _TALL and used.all()
        self.data = data.snapshot() if self.needs_copy and not self.copy_later else data
        self._use(used)

    def _use(self, used: Bools) -> None:
        """Go on with these rows of `data`. `clean` and `w` are their inputs and weights."""
        self.used, self.rows = used, _positions(used)
        self.clean = self.data.take(self.rows, inputs_of(self.written))
        whole = self.weights is None or self.rows is None
        self.w = self.weights if whole else self.weights[self.rows]  # type: ignore[index]

    def fix_levels(self) -> list[Expression]:
        return [with_fixed_levels(each, self.clean, self.w, self.data) for each in self.written]

    def learn_variables(self, terms: Sequence[Expression]) -> list[Variable]:
        learned = [learn_variable(terms[0], self.clean, self.w, as_labels=True)]
        self.filled = self.clean
        if self.options.missing == "impute" and terms[1:]:
            self._fill(*learned[0], terms[1:])
        learned += map(self._learn_predictor, terms[1:])
        self.values = [values for _, values in learned]
        return [variable for variable, _ in learned]

    def _fill(self, response: Variable, y: Ints, terms: Sequence[Expression]) -> None:
        """Learn the imputer, and fill the gaps of the rows in use."""
        found = ((name, missing_rows(self.clean[name])) for name in inputs_of(terms))
        gaps = {name: rows for name, rows in found if rows is not None}
        empty = [name for name, rows in gaps.items() if rows.all()]
        if empty := [name for name in empty if self.clean[name].isna().all(axis=None)]:
            raise StatdiscError(
                f"missing='impute' cannot fill {listing(empty)}, which has no value in any row. "
                f"Leave it out, as in '. - {backticked(empty[0])}'."
            )
        self.imputer = Imputer.learn(response, terms, self.clean, self.w)
        self.filled = self.imputer.filled(self.clean, inputs_of(t for t in terms if t.tree))
        if gaps and (scarce := scarce_in_class(self.imputer.values(self.clean), y, self.w)):
            name = self.imputer.reader.columns[scarce[0]].name
            label = (response.levels or ())[scarce[1]]
            warn(
                f"{quote(name)} is missing in all or most rows of class {quote(label)}, so little "
                "shows how it differs there, and its filled values may mislead. Leave it out."
            )
        self.gaps = {name: int(rows.sum()) for name, rows in gaps.items()}
        self.n_filled = int(np.any([*gaps.values()], axis=0).sum())

    def _learn_predictor(self, term: Expression) -> tuple[Variable, np.ndarray]:
        try:
            if self.imputer and term.tree and asks_for_gaps(term.tree):
                variable, values = learn_variable(term, self.clean, self.w)
                return variable, variable.or_filled(values, self.filled)
            return learn_variable(term, self.filled, self.w)
        except StatdiscError:
            if term.tree is None:  # the cell that made text of a column may be in a dropped row
                refuse_unusable(term.name, self.data[term.name])
            raise

    def confirm_rows(self, variables: Sequence[Variable]) -> UsedRows | None:
        n, self.undefined = len(self.clean), []
        lost = np.zeros(n, dtype=bool)
        for place, (variable, values) in enumerate(zip(variables, self.values, strict=True)):
            if variable.tree is not None and (gaps := is_missing(values)).any():
                screening.warn_if_lost(variable, values, self.filled if place else self.clean)
                if place < len(self.required) or self.imputer:
                    lost |= gaps
                    self.undefined.append(variable.name)
        if self.undefined:
            if lost.all() or self.options.missing == "raise":
                raise screening.undefined_in(self.undefined, int(lost.sum()), n)
            self.used[np.flatnonzero(self.used)[lost]] = False
            self._use(self.used)
            return None
        others = np.flatnonzero(self.offered & ~self.used)
        dropped = self.data.take(others, self.formula.response.inputs) if len(others) else None
        trials = screening.trials_of(variables[0], self.values[0], self.w)
        return UsedRows(n, n if self.w is None else self.w.sum(), trials, dropped)

    def finish(self, variables: Sequence[Variable]) -> FrameDesign:
        pairs = zip(variables, self.written, strict=True)
        variables = [noting_unused(v, written, self.clean, self.data) for v, written in pairs]
        encoder = self.encoder(variables, len(self.clean))
        encoder = FillingEncoder.of(encoder, self.imputer) if self.imputer else encoder
        formula, data, sample = self.formula, self.data, self._sample(encoder)
        if runs := self.runs:
            formula = runs.formula(formula)
            data = self.frame.snapshot() if self.needs_copy else self.frame
            runs = runs if self.rows is None else runs._replace(X=runs.X[self.rows])
            encoder, sample = runs.joined(formula, encoder, sample, self.options.coding)
        elif self.copy_later:
            plain = zip(encoder.plain.names, encoder.plain.places, strict=True)
            data = data.snapshot({n: sample.X[:, j] for n, j in plain if data[n].dtype == float})
        return FrameDesign(
            formula=formula,
            encoder=encoder,
            sample=sample,
            n_dropped=int(self.offered.sum()) - sample.n_rows,
            gaps=self.gaps,
            n_filled=self.n_filled,
            weighted=sample.weights is not None,
            snapshot=data,
            subset=self.subset,
            rows=self.rows,
        )

    def _sample(self, encoder: Encoder) -> Sample:
        y, values, columns = self.values[0], dict(enumerate(self.values[1:])), encoder.columns
        relearn: Relearn | None = None
        gaps, w, groups = None, self.w, self.options.groups
        if isinstance(encoder, FillingEncoder) and self.n_filled:
            raw = bare_frame(self.clean.only(encoder.inputs).numbered(), {})
            relearn = gaps = Refilling(raw.snapshot(), encoder)
        elif learners := {v: each for v, each in encoder.variables.items() if each.learns}:
            inputs = self.clean.only(inputs_of(each.expression for each in learners.values()))
            inputs = bare_frame(inputs.numbered(), {})
            relearn = _RelearnTerms(inputs, learners, values, encoder.recipes, columns)
        small = (
            self.compact and not self.runs and all(0 < len(c.levels or ()) < 256 for c in columns)
        )
        return Sample(
            X=fill_matrix(
                encoder.recipes, values, len(y), small=small, chances=encoder.chances(self.filled)
            ),
            y=y.astype(np.intp, copy=encoder.response.kind == "category"),
            classes=encoder.classes,
            columns=columns,
            weights=None if w is None or (w == 1).all() else w,
            intercept=self.intercept,
            relearn=relearn,
            gaps=gaps,
            groups=None if groups is None else read_labels("groups", groups, self.frame, self.rows),
        )


@dataclass(frozen=True, eq=False)
class _RelearnTerms:
    """Learns terms such as ``scale(x)`` again in one split. `frame` has just their inputs."""

    frame: Frame
    learners: dict[int, Variable]
    values: dict[int, np.ndarray]
    recipes: Sequence[Recipe]
    columns: Sequence[Column]

    def __call__(self, train: Sample, rows: Ints) -> tuple[Floats, Sequence[Column]]:
        values = {v: found[rows] for v, found in self.values.items()}
        learning, every = self.frame.take(train.rows), self.frame.take(rows)
        for v, variable in self.learners.items():
            fresh = variable.relearned(learning, train.weights).read(every)
            if (is_missing(fresh) & ~is_missing(values[v])).any():
                raise StatdiscError(f"{quote(variable.name)} is undefined in held-out rows.")
            values[v] = fresh
        return fill_matrix(self.recipes, values, len(rows)), self.columns


def _positions(mask: Bools | None) -> Ints | None:
    return None if mask is None or mask.all() else np.flatnonzero(mask)
