"""A whole predictor as steps: from the data's columns to the probabilities and the decision."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from statdisc.base import limits
from statdisc.base.errors import StatdiscError
from statdisc.export.terms.columns import written_columns
from statdisc.learn.calculation import (
    Among,
    Apply,
    Calculation,
    Compare,
    Expr,
    Input,
    Label,
    Line,
    Lookup,
    Missing,
    Test,
    needed_for,
    nodes_in,
    steps_in,
)
from statdisc.learn.decision import TIE, Cut, Decision
from statdisc.origin.origin import Origin


@dataclass(frozen=True, eq=False)
class Written:
    """The `steps` that the results need, in order. `levels` is that of the `Calculation`.

    The steps up to the number `last_term` make the rule's columns.
    """

    steps: list[Line]
    proba: list[Line]
    decision: Line
    levels: dict[str, tuple[list[Any], bool]]
    last_term: int

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """How each column is read, by its name."""
        found = (step.value for step in self.steps if isinstance(step.value, Input))
        return {each.column: each for each in found if each.kind != "given"}

    @cached_property
    def keys(self) -> dict[Line, list[Any]]:
        """For each step that is looked up, all the values that it is held against."""
        found = defaultdict[Line, dict[Any, None]](dict)
        for node in self._nodes:
            if isinstance(node, Lookup | Among):
                found[node.key] |= dict.fromkeys(
                    node.values if isinstance(node, Among) else node.table
                )
        return {step: list(keys) for step, keys in found.items()}

    @cached_property
    def compared(self) -> set[Line]:
        """The steps of the terms whose last digits may decide a comparison or a rounding."""
        sides = (step for node in filter(_is_abrupt, self._nodes) for step in steps_in(node))
        return set(needed_for(step for step in sides if step.number <= self.last_term))

    @property
    def _nodes(self) -> Iterator[Expr | Test]:
        return (node for step in self.steps for node in nodes_in(step.value))


def _is_abrupt(node: Expr | Test) -> bool:
    match node:
        case Compare(_, _, float(bound)):
            return abs(bound) < limits.MAGNITUDE
        case Compare() | Lookup() | Among() | Apply("floor"):
            return True
    return False


def write_out(origin: Origin[Any], *, every_column: bool = False) -> Written:
    """The steps. The results are missing wherever `predict` has no answer.

    A column that the posteriors do not depend on is read only for the sake of `every_column`.
    """
    pipeline = origin.pipeline
    work = Calculation(pipeline.encoder.classes)
    columns = written_columns(work, pipeline.encoder, pipeline.method.takes_missing)
    last_term = work.size
    for transform in pipeline.transforms:
        if (made := transform.written_out(work, columns)) is None:
            raise StatdiscError(
                f"{type(transform).__name__} has no written_out(), so the rule that it prepares "
                "for cannot be written out. Hand it over with save()."
            )
        columns = made
    if (posteriors := pipeline.rule.written_out(work, columns)) is None:
        why = "is code that statdisc cannot look into"
        why = (
            "consists of learning rows, which no equations sum up"
            if pipeline.rule.holds_rows()
            else why
        )
        cure = "Hand it over with save(), or fit" if origin.family else "Fit"
        raise StatdiscError(
            f"{pipeline.method.title} cannot be written out, as this rule {why}. {cure} lda, "
            "qda, rda, fisher, plsda, multilogit, lasso, ordinal, normal naive_bayes, tree or "
            "c45, which can."
        )
    if pipeline.calibration:
        posteriors = pipeline.calibration.written_out(work, posteriors)
    used = _columns_in(tuple(posteriors))
    if refusals := [test for test in work.refusals if every_column or _columns_in(test) <= used]:
        refused = work.let("no answer", work.case([(work.any_of(refusals), 1.0)], 0.0))
        posteriors = [work.case([(work.compare(refused, "==", 0), p)]) for p in posteriors]
    proba = [work.let(f"p_{r}", p) for r, p in zip(work.classes, posteriors, strict=True)]
    branches = [(Missing(proba[0]), math.nan), *_decision(work, pipeline.decision, proba)]
    decision = work.let("decision", work.case(branches))
    return Written(needed_for([*proba, decision]), proba, decision, work.levels, last_term)


def _columns_in(node: Any) -> set[str]:
    steps = needed_for(steps_in(node))
    return {step.value.column for step in steps if isinstance(step.value, Input)}


def _reached(work: Calculation, cut: Cut, proba: list[Line]) -> Test:
    """As `Cut.is_reached` has it."""
    if cut.log_odds is None:
        return work.compare(proba[cut.positive], ">=", cut.threshold * (1 - TIE))
    rest: list[Expr] = list(work.gaps or proba)
    own = rest.pop(cut.positive)
    if work.gaps:
        odds = work.sum([(1, own), (-1, work.log_total("others", rest))])
        return work.compare(work.let("log odds", odds), ">=", cut.log_odds)
    least = math.exp(min(cut.log_odds, 690))
    return work.compare(own, ">=", work.sum((least, each) for each in rest))


def _decision(work: Calculation, decision: Decision, proba: list[Line]) -> list[tuple[Test, Expr]]:
    """As `Decision` has it: any cut-off, then the least expected cost, with ties to the first."""
    rivals, branches = list(range(len(proba))), list[tuple[Test, Expr]]()
    if (cut := decision.cut) is not None:
        rivals.remove(cut.positive)
        reached = _reached(work, cut, proba)
        branches.append((reached, Label(cut.positive, work.classes[cut.positive])))
    if len(rivals) == 1:
        tests = [work.compare(proba[rivals[0]], ">=", 0)]
    elif decision.costs is None:
        best = work.extreme("max", [proba[r] for r in rivals])
        bound = work.let("best", work.sum([(1, best), (-TIE, 1.0)]))
        tests = [work.compare(proba[r], ">=", bound) for r in rivals]
    else:
        costs = [
            work.linear(f"cost {work.classes[r]}", 0, decision.costs[:, r], proba) for r in rivals
        ]
        slack = TIE * float(np.abs(decision.costs).max())
        bound = work.let("least", work.sum([(1, work.extreme("min", costs)), (slack, 1.0)]))
        tests = [work.compare(cost, "<=", bound) for cost in costs]
    branches += [(test, Label(r, work.classes[r])) for test, r in zip(tests, rivals, strict=True)]
    return branches
