"""A whole predictor as steps: from the data's columns to the probabilities and the decision."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from statdisc.core.calculation import (
    Calculation,
    Expr,
    Input,
    Label,
    Missing,
    Step,
    Test,
    needed_for,
    steps_in,
)
from statdisc.core.decision import TIE, Cut, Decision
from statdisc.core.errors import StatdiscError
from statdisc.formula.written.columns import written_columns
from statdisc.model.model import Model


class Written(NamedTuple):
    """The `steps` that the results need, in order. `levels` is that of the `Calculation`."""

    steps: list[Step]
    proba: list[Step]
    decision: Step
    levels: dict[str, tuple[list[Any], bool]]

    @property
    def inputs(self) -> dict[str, Input]:
        """How each column is read, by its name."""
        found = (step.value for step in self.steps if isinstance(step.value, Input))
        return {each.column: each for each in found if each.kind != "given"}


def write_out(model: Model[Any], guards: Literal["all", "needed", "none"]) -> Written:
    """The steps. With "all" `guards`, the results are missing wherever `predict` has no answer.

    "needed" leaves out the guards on columns that the posteriors do not depend on.
    """
    predictor = model.predictor
    work = Calculation(predictor.encoder.classes)
    columns = written_columns(work, predictor.encoder, predictor.takes_missing)
    if (posteriors := predictor.rule.written_out(work, columns)) is None:
        why = "is code that statdisc cannot look into"
        why = (
            "consists of learning rows, which no equations sum up"
            if predictor.rule.holds_rows()
            else why
        )
        cure = "Hand it over with save(), or fit" if model.family else "Fit"
        raise StatdiscError(
            f"{model.method.title} cannot be written out, as this rule {why}. {cure} lda, qda, "
            "rda, fisher, plsda, multilogit, lasso, ordinal, normal naive_bayes, tree or c45, "
            "which can."
        )
    if predictor.calibration:
        posteriors = predictor.calibration.written_out(work, posteriors)
    refusals, used = [] if guards == "none" else work.refusals, _columns_in(tuple(posteriors))
    if refusals := [test for test in refusals if guards == "all" or _columns_in(test) <= used]:
        refused = work.let("no answer", work.case([(work.any_of(refusals), 1.0)], 0.0))
        posteriors = [work.case([(work.compare(refused, "==", 0), p)]) for p in posteriors]
    proba = [work.let(f"p_{r}", p) for r, p in zip(work.classes, posteriors, strict=True)]
    branches = _decision(work, predictor.decision, proba)
    if guards == "none":
        decision = work.let("decision", work.case(branches[:-1], branches[-1][1]))
    else:
        decision = work.let("decision", work.case([(Missing(proba[0]), math.nan), *branches]))
    return Written(needed_for([*proba, decision]), proba, decision, work.levels)


def _columns_in(node: Any) -> set[str]:
    steps = needed_for(steps_in(node))
    return {step.value.column for step in steps if isinstance(step.value, Input)}


def _reached(work: Calculation, cut: Cut, proba: list[Step]) -> Test:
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


def _decision(work: Calculation, decision: Decision, proba: list[Step]) -> list[tuple[Test, Expr]]:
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
