"""Terms that learn from the rows, such as ``scale(x)``, learned in passes that they all share."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from statdisc.formula.expression import Expression
from statdisc.formula.levels import SETTLERS, has_levels_to_settle
from statdisc.formula.r.vectors import numbers
from statdisc.formula.tree import Constant, Input, Node, Operation, evaluate, walk
from statdisc.frames.rows import read_weights
from statdisc.learn.sums import sharing_passes
from statdisc.streams.batch import Batch
from statdisc.streams.column import Column, Learning
from statdisc.streams.learners import SUMMARIES, TRANSFORMS, key_of, stand_in
from statdisc.streams.rounding import constants_in
from statdisc.streams.screen import RowCounts, Screen, needs_all_rows
from statdisc.streams.stream import Stream

#: Gives the total of a function of `Learning`, from a pass.
Ask = Callable[[Callable[[Learning], Any]], Any]


def learns_numbers(expression: Expression) -> bool:
    """Whether the term takes more from the rows than its levels."""
    nodes = walk(expression.tree) if expression.tree else ()
    return any(key_of(node) in SUMMARIES | TRANSFORMS for node in nodes)


@dataclass(eq=False)
class TermLearner:
    """Makes the passes that terms need, and calls `review` on the rows that each has lost."""

    stream: Stream
    review: Callable[[RowCounts], None]
    #: The number of rows that the terms last learned from; None if they needed none.
    rows: int | None = None
    _whole_weights: bool | None = None

    def settled(self, expressions: Sequence[Expression], screen: Screen) -> list[Expression]:
        """The expressions with their levels and breaks fixed, as by `levels.settle`."""
        return self._changed(_settle, expressions, screen)

    def learned(self, expressions: Sequence[Expression], screen: Screen) -> list[Expression]:
        """The expressions with what they take from the rows as constants, as by `tree.learn`."""
        return self._changed(_learn, expressions, screen)

    def _changed(
        self, change: Callable[..., Node], expressions: Sequence[Expression], screen: Screen
    ) -> list[Expression]:
        def task(term: Expression, ask: Ask) -> Expression:
            with term.running(self.stream.header):
                return replace(term, tree=change(term.tree, term, ask)) if term.tree else term

        self.rows = None
        tasks = [partial(task, expression) for expression in expressions]
        terms = sharing_passes(tasks, partial(self._pass, screen))
        for term in terms:
            self.stream.cut_at(term.inputs, constants_in(term.tree) if term.tree else [])
        return terms

    def _pass(self, screen: Screen, wanted: dict[int, Any]) -> dict[int, Any]:
        if (weights := screen.weights) and self._whole_weights is None:
            fractions = self.stream.total(partial(_fractions, weights), [weights], "weights")
            self._whole_weights = not fractions
        job = partial(_answers, screen, wanted, bool(self._whole_weights))
        row_counts, answers = self.stream.total(job, screen.columns, "terms")
        self.review(row_counts)
        self.rows = row_counts.used
        return answers


def _fractions(weights: str, batch: Batch) -> int:
    return int(np.count_nonzero(numbers(read_weights(weights, batch.frame)) % 1 > 0))


def _answers(screen: Screen, wanted: dict[int, Any], whole: bool, batch: Batch) -> Any:
    """As in memory, only whole-number weights repeat a row for a term."""
    found = screen(batch)
    w = found.weights[found.used] if whole else np.ones(found.row_counts.used)  # type: ignore[index]
    rows = Learning(batch.frame, found.rows_of(batch.frame), w)
    return found.row_counts, {k: ask(rows) for k, ask in wanted.items()}


def _settle(node: Node, term: Expression, ask: Ask) -> Node:
    if isinstance(node, Constant | Input) or not has_levels_to_settle(node):
        return node
    node = replace(node, arguments=tuple(_settle(a, term, ask) for a in node.arguments))
    if not isinstance(node, Operation) or node.name not in SETTLERS:
        return node
    learned = replace(node, arguments=tuple(_learn(a, term, ask) for a in node.arguments))
    if (call := _on_column(learned, 0, term, ask)) is None:
        raise needs_all_rows(term)
    (x, *args), named = call
    return SETTLERS[node.name](node, stand_in(node.name, x, named), *args, **named)


def _learn(node: Node, term: Expression, ask: Ask) -> Node:
    """What has no learner here stays as it is, and is refused if it turns out to learn."""
    if isinstance(node, Constant | Input):
        return node
    arguments = tuple(_learn(argument, term, ask) for argument in node.arguments)
    if any(new is not old for new, old in zip(arguments, node.arguments, strict=True)):
        node = replace(node, arguments=arguments)
        if not _reads_columns(node):
            return Constant(evaluate(node, []))
    learner = (SUMMARIES | TRANSFORMS).get(key_of(node))
    if learner is None or not isinstance(node, Operation):
        return node
    if (call := _on_column(node, int(node.name == "call"), term, ask)) is None:
        return node
    args, named = call
    try:
        inspect.signature(learner).bind(*args, **named)
    except TypeError:  # such as a trimmed mean
        return node
    found = Constant(learner(*args, **named))
    return found if key_of(node) in SUMMARIES else replace(node, arguments=(found, *arguments[1:]))


def _on_column(
    node: Operation, place: int, term: Expression, ask: Ask
) -> tuple[list[Any], dict[str, Any]] | None:
    """A call's arguments, with a `Column` at one place. None if others read columns too."""
    arguments = node.arguments
    if len(arguments) <= place or any(map(_reads_columns, arguments[place + 1 :])):
        return None
    x = Column(replace(term, tree=arguments[place]), ask)
    return node.bind(lambda k: x if k == place else evaluate(arguments[k], []))[1:]


def _reads_columns(tree: Node) -> bool:
    return any(isinstance(n, Input) or "_column" in getattr(n, "code", "") for n in walk(tree))
