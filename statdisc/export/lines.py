"""A whole pipeline as a calculation: from the data's columns to the posteriors and the decision."""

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
    DataColumn,
    Expr,
    IsMissing,
    Label,
    Line,
    Lookup,
    Test,
    lines_in,
    needed_for,
    nodes_in,
)
from statdisc.learn.decision import TIE, Cut, Decision
from statdisc.origin.origin import Origin


@dataclass(frozen=True, eq=False)
class WrittenRule:
    """The `lines` that the results need, in order. `levels` is that of the `Calculation`.

    The lines up to the number `last_term` compute the formula's terms.
    """

    lines: list[Line]
    proba: list[Line]
    decision: Line
    levels: dict[str, tuple[list[Any], bool]]
    last_term: int
    cutoff: Compare | None  # of two classes, the test by which the second is chosen

    @cached_property
    def inputs(self) -> dict[str, DataColumn]:
        """How each column is read, by its name."""
        found = (line.value for line in self.lines if isinstance(line.value, DataColumn))
        return {each.column: each for each in found if each.kind != "given"}

    @cached_property
    def keys(self) -> dict[Line, list[Any]]:
        """For each key of a `Lookup` or an `Among`, all the values that it is tested for."""
        found = defaultdict[Line, dict[Any, None]](dict)
        for node in self._nodes:
            if isinstance(node, Lookup | Among):
                values = node.values if isinstance(node, Among) else node.table
                found[node.key] |= dict.fromkeys(values)
        return {line: list(keys) for line, keys in found.items()}

    @cached_property
    def compared(self) -> set[Line]:
        """The terms' lines whose last digits may decide a comparison or a rounding."""
        sides = (line for node in filter(_is_discontinuous, self._nodes) for line in lines_in(node))
        return set(needed_for(line for line in sides if line.number <= self.last_term))

    @property
    def _nodes(self) -> Iterator[Expr | Test]:
        return (node for line in self.lines for node in nodes_in(line.value))


def _is_discontinuous(node: Expr | Test) -> bool:
    match node:
        case Compare(_, _, float(bound)):
            return abs(bound) < limits.MAGNITUDE
        case Compare() | Lookup() | Among() | Apply("floor"):
            return True
    return False


def write_out(origin: Origin[Any], *, every_column: bool = False) -> WrittenRule:
    """The lines of a fit's pipeline. The results are missing wherever `predict` has no answer.

    With `every_column`, that holds even for a bad value in a column that the posteriors do not
    depend on. Otherwise such a column is not read.
    """
    pipeline = origin.pipeline
    work = Calculation(pipeline.encoder.classes)
    columns = written_columns(work, pipeline.encoder, pipeline.method.takes_missing)
    last_term = work.size
    for transform, after in zip(pipeline.transforms, pipeline.stages[1:], strict=True):
        if (made := transform.written_out(work, columns)) is None:
            raise StatdiscError(
                f"The step {transform.title} has no written_out(), so the rule that it prepares "
                "for cannot be written out. The steps of sd.prep can be."
            )
        if len(columns := made) != len(after):
            raise StatdiscError(
                f"{type(transform).__name__}.written_out must give a symbol for each of its "
                f"{len(after)} columns, but it gave {len(made)}."
            )
    if (posteriors := pipeline.rule.written_out(work, columns)) is None:
        why = "is code that statdisc cannot look into"
        if pipeline.rule.holds_rows():
            why = "consists of learning rows, which no equations sum up"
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
    branches: list[tuple[Test, Expr]] = [(IsMissing(proba[0]), math.nan)]
    if second := _second_wins(work, pipeline.decision, proba) if len(proba) == 2 else None:
        labels = [Label(r, label) for r, label in enumerate(work.classes)]
        decision = work.let("decision", work.case([*branches, (second, labels[1])], labels[0]))
    else:
        branches += _decision(work, pipeline.decision, proba)
        decision = work.let("decision", work.case(branches))
    return WrittenRule(
        needed_for([*proba, decision]), proba, decision, work.levels, last_term, second
    )


def _columns_in(node: Any) -> set[str]:
    lines = needed_for(lines_in(node))
    return {line.value.column for line in lines if isinstance(line.value, DataColumn)}


def _second_wins(work: Calculation, decision: Decision, proba: list[Line]) -> Compare | None:
    """Of two classes, `Decision` as one cut-off of the score, or else of the second's probability.

    None if the costs or the cut-off are so extreme that there is no such number.
    """
    if (cut := decision.cut) and cut.log_odds is not None:
        sign, bound = (">=", cut.log_odds) if cut.positive else (">", -cut.log_odds)
        return Compare(work.score, sign, bound) if work.score else None
    # The odds at the cut-off are the ratio of these two. Within the slack, probabilities tie.
    losses = decision.losses(2)
    stakes = losses[[0, 1], [1, 0]] - losses.diagonal()
    slack = TIE * np.abs(losses).max() / (stakes.sum() or 1)  # a tie goes to the first class
    if cut:
        stakes = np.array([cut.threshold, 1 - cut.threshold])[:: 1 if cut.positive else -1]
        slack = TIE * cut.threshold * (-1 if cut.positive else 1)  # or else to the positive one
    if not (stakes > 1e3 * abs(slack) * stakes.sum()).all():  # the slack would not be small
        return None
    bound = float(stakes[0] / stakes.sum())
    if work.score:
        slack, bound = slack / (stakes.prod() / stakes.sum() ** 2), math.log(stakes[0] / stakes[1])
    return Compare(work.score or proba[1], ">" if slack > 0 else ">=", bound, float(slack))


def _reached(work: Calculation, cut: Cut, proba: list[Line]) -> Test:
    """The test of `Cut.is_reached`, written out."""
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
    """`Decision` written out: any cut-off, then the least expected cost, with ties to the first."""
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
