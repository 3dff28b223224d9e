"""Each variable's share of a case's log odds, for a rule that is linear in its columns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, UndefinedRows, quote
from statdisc.base.types import Floats, Ints
from statdisc.formula.encoder import Encoder
from statdisc.formula.imputer import FillingEncoder
from statdisc.formula.profile import Profile
from statdisc.frames.frame import Frame
from statdisc.learn.decision import Decision, log_proba
from statdisc.learn.method import LinearScores
from statdisc.origin.origin import Origin
from statdisc.pipeline.pipeline import Pipeline, as_labels
from statdisc.report.content import Table
from statdisc.report.frame import ReportFrame
from statdisc.results.about import free_name, reported
from statdisc.results.effects import UNSCORED

#: A term of more variables is not shared out among them, as that takes all their subsets.
_MOST_TOGETHER = 8
#: The note names the typical values of so many variables.
_NAMED_VALUES = 12
_INSTEAD = "effects() shows how the probabilities change with a variable, for any method."


def why_no_shares(origin: Origin[Any]) -> StatdiscError:
    """The error for a rule that is neither linear nor a tree."""
    pipeline = origin.pipeline
    why = "has log odds that are not linear in its columns, so they do not split into shares"
    if pipeline.rule.holds_rows():
        why = "goes by a case's distances to learning rows, in which all variables act together"
    if origin.family is None:
        why = "is code that statdisc cannot look into"
    if not pipeline.columns:
        why = "uses no variable here"
    return StatdiscError(
        f"explain() is for linear rules and trees. {pipeline.method.title} {why}. {_INSTEAD}"
    )


def explain(origin: Origin[Any], scores: LinearScores, new: Any) -> ReportFrame:
    """The work of `Fit.explain`."""
    pipeline, profile = origin.pipeline, origin.known_profile("explain()")
    frame = origin.frame(new)
    if not (rows := origin.encode(None if new is None else frame)).scorable.all():
        frame = frame.take(np.flatnonzero(rows.scorable))
    finished = pipeline.score_prepared(rows.X)
    first = Decision()(finished._replace(decided=None))
    second = Decision().runner_up(finished, first)
    if ordinal := pipeline.method.is_ordinal:
        second = first + np.sign(second - first)
    own, cases = scores.of(rows.X), np.arange(len(first))
    log_odds = own[cases, first] - own[cases, second]
    shares = _Shares(pipeline, profile, scores, frame, first, second).by_variable()
    added = {"baseline": log_odds - sum(shares.values())}
    if pipeline.calibration and not ordinal:
        logs = log_proba(finished.proba)
        added["calibration"] = logs[cases, first] - logs[cases, second] - log_odds
    names = [
        free_name(name, [*added, *{*shares} - {name}] if name in added else []) for name in shares
    ]
    values = np.column_stack([*shares.values(), *added.values()])
    table = pd.DataFrame(rows.spread(values, np.nan), rows.index, [*names, *added])
    sides = [as_labels(rows.spread(each, -1), pipeline.labels) for each in (first, second)]
    note = " ".join([_note(pipeline, profile), *[UNSCORED] * (not rows.scorable.all())])
    own_names, formats = dict.fromkeys(names, "term"), dict.fromkeys(table, ".4f")
    shown = Table("Shares of the log odds", table, formats, note, own=own_names, by_case=True)
    return reported(origin, shown, partial(_with_classes, table.copy(), sides))


def _with_classes(shares: pd.DataFrame, sides: list[Any], table: Table) -> Table:
    """The frame has only numbers, so that it can be summed. Its report names the two classes.

    They are left out once the user has moved or changed the `shares` in place.
    """
    frame = table.frame.copy()
    kept = shares.columns.intersection(frame.columns)
    unmoved = len(kept) and frame[kept].equals(shares[kept])
    for place, name in enumerate(["class", "against"] if unmoved else []):
        frame.insert(place, free_name(name, frame.columns), sides[place])
    return replace(table, frame=frame)


def _note(pipeline: Pipeline[Any], profile: Profile) -> str:
    names = pipeline.encoder.in_terms
    said = ["A row sums to the log odds of its likeliest class against the runner-up."]
    if pipeline.method.is_ordinal:
        said = [
            "A row sums to the log odds of lying on its likeliest class's side of the next "
            "threshold toward the runner-up, before any priors or calibration."
        ]
    values = "the median of each number and the commonest level of each factor"
    if 0 < len(names) <= _NAMED_VALUES:
        case = profile.typical(names)
        each = ((name, case[name].iloc[0]) for name in names)
        values = ", ".join(
            f"{quote(name)} {f'{x:.6g}' if isinstance(x, float) else quote(x)}" for name, x in each
        )
    said.append(f"The baseline is those log odds for a typical case, which has {values}.")
    if bent := [each.title for each in pipeline.transforms if not each.is_linear]:
        said.append(f"A share is that of the variable as it comes out of {bent[-1]}.")
    return " ".join(said)


@dataclass(frozen=True, eq=False)
class _Shares:
    """The log odds of each row's `first` class against its `second`, less a typical case's.

    Those are a sum over columns. A column that is made of several variables gives each its Shapley
    value: the mean rise when it leaves its typical value, over all orders in which they might.
    """

    pipeline: Pipeline[Any]
    profile: Profile
    scores: LinearScores
    frame: Frame
    first: Ints
    second: Ints

    def by_variable(self) -> dict[str, Floats]:
        encoder, (_, slopes) = self.pipeline.encoder, self._linear
        rises = (self._prepared(self._X) - self._typical) * slopes
        shares = {name: np.zeros(len(self.first)) for name in encoder.in_terms}
        for names, (places, columns) in self._together().items():
            whole = rises[:, places].sum(axis=1)
            each = self._shapley(names, places, columns, whole) if names[1:] else [whole]
            if each is None:  # the term keeps its share
                names, each = (encoder.columns[columns[0]].term.name,), [whole]
            for name, share in zip(names, each, strict=True):
                shares[name] = shares.get(name, 0) + share
        return shares

    def _together(self) -> dict[tuple[str, ...], tuple[list[int], list[int]]]:
        """For each set of variables, the columns made of them: as prepared, and in the design."""
        encoder, stage = self.pipeline.encoder, self._linear[0]
        design = {column.name: j for j, column in enumerate(encoder.columns)}
        found: dict[tuple[str, ...], tuple[list[int], list[int]]] = {}
        for place, column in enumerate(self.pipeline.stages[stage]):
            if column.name not in design:
                bent = self.pipeline.transforms[stage - 1].title
                raise StatdiscError(
                    f"explain() cannot trace {quote(column.name)} back to the variables, because "
                    f"the step {bent} is not known to be linear. {_INSTEAD}"
                )
            names = encoder.made_from(j := design[column.name])
            places, columns = found.setdefault(tuple(sorted(names)), ([], []))
            places.append(place)
            columns.append(j)
        return found

    def _shapley(
        self, names: Sequence[str], places: list[int], columns: list[int], whole: Floats
    ) -> list[Floats] | None:
        """None if they are too many, or if a term is undefined between the two cases."""
        if (k := len(names)) > _MOST_TOGETHER:
            return None
        encoder = Encoder.keep(self.pipeline.encoder, [self.pipeline.inputs[j] for j in columns])
        typical, X = self.profile.typical(names, len(whole)), self._X.copy()
        start = self._typical[:, places]
        rises = {frozenset[str](): 0 * whole, frozenset(names): whole}
        for moved in (each for size in range(1, k) for each in combinations(names, size)):
            between = typical.with_columns({name: self._filled[name] for name in moved})
            X[:, columns] = encoder.encode(between, keep_missing=True, strict=False).X
            try:
                gaps = self._prepared(X)[:, places] - start
            except UndefinedRows:
                return None
            rises[frozenset(moved)] = (gaps * self._linear[1][:, places]).sum(axis=1)
        shares = [
            sum(
                (rises[before | {name}] - rises[before]) / (k * math.comb(k - 1, len(before)))
                for before in rises
                if name not in before
            )
            for name in names
        ]
        return shares if np.isfinite(shares).all() else None  # type: ignore[return-value]

    @cached_property
    def _linear(self) -> tuple[int, Floats]:
        """The first stage in whose columns the log odds are linear, and each row's slopes there."""
        slopes = np.zeros((len(self.pipeline.columns), len(self.scores.slopes)))
        slopes[self.scores.kept] = self.scores.slopes.T
        stage, _, slopes = self.pipeline.pulled_back(self.scores.constants, slopes)
        return stage, slopes.T[self.first] - slopes.T[self.second]

    def _prepared(self, X: Floats) -> Floats:
        """Rows of the design in that stage's columns."""
        return self.pipeline.prepared(X, self._linear[0])

    @cached_property
    def _X(self) -> Floats:
        return self.pipeline.encoder.encode(self.frame, keep_missing=True, strict=False).X

    @cached_property
    def _filled(self) -> Frame:
        encoder, frame = self.pipeline.encoder, self.frame.numbered()
        if isinstance(encoder, FillingEncoder):
            return encoder.imputer.filled(frame, encoder.inputs, strict=False)
        return frame

    @cached_property
    def _typical(self) -> Floats:
        return self._prepared(self.profile.typical_row(self.pipeline.encoder))
