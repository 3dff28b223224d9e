"""Terms that learn from the rows, such as ``scale(x)``, learned in passes that they all share."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from statdisc.formula import transforms
from statdisc.formula.expression import Expression
from statdisc.formula.levels import BY_RANGE, fix_levels
from statdisc.formula.r.factors import level_names
from statdisc.formula.r.vectors import like, numbers
from statdisc.formula.screening import RowCounts
from statdisc.formula.tree import Constant, InputColumn, Node, Operation, Python, evaluate, walk
from statdisc.frames.reading import read_weights
from statdisc.learn.copies import count_fractions
from statdisc.learn.sums import sharing_passes
from statdisc.streams.batch import Batch
from statdisc.streams.column import LearningBatch, ValuesInSource
from statdisc.streams.reading import RowFilter, needs_all_rows
from statdisc.streams.rounding import constants_in
from statdisc.streams.stream import Stream

#: Gives the total of a function of `LearningBatch`, from a pass.
Ask = Callable[[Callable[[LearningBatch], Any]], Any]
Check = Callable[[RowCounts], None] | None


def _quantile(
    x: ValuesInSource, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = False, names: bool = True
) -> Any:
    return like(x.quantiles(numbers(probs)).reshape(np.shape(probs))[()])


def _one_quantile(x: ValuesInSource, q: Any = 0.5) -> Any:
    return _quantile(x, q)


def _range(x: ValuesInSource, *, na_rm: bool = False) -> Any:
    return np.array(x.range)


def _refuse(x: ValuesInSource, *others: Any, **named: Any) -> None:
    raise needs_all_rows(x.expression)


def _plain(find: Callable[[ValuesInSource], Any]) -> Callable[..., float]:
    def plain(x: ValuesInSource, *, na_rm: bool = False) -> float:
        if np.size(found := find(x)) > 1:
            raise needs_all_rows(x.expression)
        return float(found)

    return plain


def _spread(power: float, ddof: int) -> Callable[..., float]:
    return lambda x, *, ddof=ddof, na_rm=False: float(x.variance(ddof) ** power)


#: How each summary is found in a source, and the functions that ask for it: R's and pandas' by
#: their names in a tree, and numpy's as they are.
_FOUND_BY: list[tuple[Callable[..., Any], list[Any]]] = [
    (_plain(lambda x: x.mean), ["mean", ".mean()", np.mean, np.nanmean]),
    (_plain(lambda x: x.mean * x.n), ["sum", ".sum()", np.sum]),
    (_plain(lambda x: x.range[0]), ["min", np.min]),
    (_plain(lambda x: x.range[1]), ["max", np.max]),
    (lambda x: x.extremes.low, [".min()"]),
    (lambda x: x.extremes.high, [".max()"]),
    (_plain(lambda x: x.quantiles(0.5)[0]), ["median", ".median()", np.median, np.nanmedian]),
    (_plain(lambda x: np.ptp(x.quantiles([0.25, 0.75]))), ["IQR"]),
    (_spread(0.5, ddof=1), ["sd", ".std()"]),
    (_spread(0.5, ddof=0), [np.std, np.nanstd]),
    (_spread(1, ddof=1), ["var", ".var()"]),
    (_spread(1, ddof=0), [np.var]),
    (_quantile, ["quantile"]),
    (_one_quantile, [".quantile()", np.quantile]),
    (_range, ["range"]),
    (lambda x: level_names(x.labels(of_numbers=True)), ["levels"]),
]
#: Functions whose value is kept.
SUMMARIES = {key: find for find, keys in _FOUND_BY for key in keys}
#: Functions that return the function to apply from then on. patsy's need all rows at once.
TRANSFORMS: dict[Any, Callable[..., Any]] = {f: f for f in transforms.TRANSFORMS}
TRANSFORMS |= dict.fromkeys([transforms.cr, transforms.cc, transforms.te], _refuse)


def _function_of(node: Node) -> Any:
    """The node's function as a key of `SUMMARIES` or `TRANSFORMS`; None if it calls none."""
    if not isinstance(node, Operation):
        return None
    if node.name != "call":
        return node.name
    callee = node.arguments[0]
    try:
        function = callee.run() if isinstance(callee, Python) and callee.name else None
    except (NameError, AttributeError):  # which is reported when the term is run
        return None
    return function if inspect.isroutine(function) or type(function) is type(np.mean) else None


def learns_numbers(expression: Expression) -> bool:
    """Whether the term takes more from the rows than its levels."""
    nodes = walk(expression.tree) if expression.tree else ()
    return any(_function_of(node) in SUMMARIES | TRANSFORMS for node in nodes)


@dataclass(eq=False)
class TermLearner:
    """Makes the passes that terms need. The `RowCounts` of each pass go to a `check`."""

    stream: Stream
    #: The number of rows that the terms last learned from; None if they needed none.
    rows: int | None = None
    _whole_weights: bool | None = None

    def with_fixed_levels(
        self, terms: Sequence[Expression], rows: RowFilter, check: Check = None
    ) -> list[Expression]:
        """The terms with their levels and breaks fixed, as by `levels.fix_levels`."""
        return self._changed(_fix_levels, terms, partial(self._pass, rows, check))

    def learned(
        self, terms: Sequence[Expression], rows: RowFilter, check: Check = None
    ) -> list[Expression]:
        """The terms with what they take from the rows as constants, as by `tree.learn`."""
        return self._changed(_learn, terms, partial(self._pass, rows, check))

    def _changed(
        self,
        change: Callable[..., Node],
        terms: Sequence[Expression],
        make_pass: Callable[..., Any],
    ) -> list[Expression]:
        def task(term: Expression, ask: Ask) -> Expression:
            with term.running(self.stream.header):
                return replace(term, tree=change(term.tree, term, ask)) if term.tree else term

        self.rows = None
        terms = sharing_passes([partial(task, term) for term in terms], make_pass)
        for term in terms:
            self.stream.cut_at(term.inputs, constants_in(term.tree) if term.tree else [])
        return terms

    def _pass(self, row_filter: RowFilter, check: Check, wanted: dict[int, Any]) -> dict[int, Any]:
        if (weights := row_filter.weights) and self._whole_weights is None:
            fractions = self.stream.total(partial(_fractions, weights), [weights], "weights")
            self._whole_weights = not fractions
        job = partial(_answers, row_filter, wanted, bool(self._whole_weights))
        row_counts, answers = self.stream.total(job, row_filter.columns, "terms")
        if check:
            check(row_counts)
        self.rows = row_counts.used
        return answers


def _fractions(weights: str, batch: Batch) -> int:
    return count_fractions(numbers(read_weights(weights, batch.frame)))


def _answers(row_filter: RowFilter, wanted: dict[int, Any], whole: bool, batch: Batch) -> Any:
    """Every term's sums on a batch. As in memory, weights count only if all are `whole`."""
    found = row_filter(batch)
    w = found.weights[found.used] if whole else np.ones(found.row_counts.used)  # type: ignore[index]
    rows = LearningBatch(batch.frame, found.rows_of(batch.frame), w)
    return found.row_counts, {k: ask(rows) for k, ask in wanted.items()}


def _fix_levels(tree: Node, term: Expression, ask: Ask) -> Node:
    def arguments(node: Operation) -> tuple[list[Any], dict[str, Any]]:
        learned = replace(node, arguments=tuple(_learn(a, term, ask) for a in node.arguments))
        if (call := _on_column(learned, 0, term, ask)) is None:
            raise needs_all_rows(term)
        (x, *args), named = call
        return [_representatives(node.name, x, named), *args], named

    return fix_levels(tree, arguments)


def _representatives(function: str, x: ValuesInSource, named: dict[str, Any]) -> Any:
    """A few values that give a function the same levels or breaks as the whole column would.

    They are the column's extremes, or one of each of its labels. None if the call has its own.
    """
    if function in BY_RANGE:
        return None if np.size(named.get("breaks", 0)) > 1 else np.array(x.range)
    if function in ("factor", "ordered"):
        by_place = function == "ordered" or {"labels", "ordered"} & named.keys()
        if named.get("levels") is not None or not by_place:
            return None
    return x.labels(of_numbers=not function.startswith("as."))


def _learn(node: Node, term: Expression, ask: Ask) -> Node:
    """Replace summaries and transforms by constants. `evaluated` refuses others that learn."""
    if isinstance(node, Constant | InputColumn):
        return node
    arguments = tuple(_learn(argument, term, ask) for argument in node.arguments)
    if any(new is not old for new, old in zip(arguments, node.arguments, strict=True)):
        node = replace(node, arguments=arguments)
        if not _reads_columns(node):
            return Constant(evaluate(node, []))
    learner = (SUMMARIES | TRANSFORMS).get(_function_of(node))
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
    return (
        found
        if _function_of(node) in SUMMARIES
        else replace(node, arguments=(found, *arguments[1:]))
    )


def _on_column(
    node: Operation, place: int, term: Expression, ask: Ask
) -> tuple[list[Any], dict[str, Any]] | None:
    """A call's arguments, with a `ValuesInSource` at one place. None if others read columns too."""
    arguments = node.arguments
    if len(arguments) <= place or any(map(_reads_columns, arguments[place + 1 :])):
        return None
    x = ValuesInSource(replace(term, tree=arguments[place]), ask)
    return node.bind(lambda k: x if k == place else evaluate(arguments[k], []))[1:]


def _reads_columns(tree: Node) -> bool:
    return any(
        isinstance(n, InputColumn) or "_column" in getattr(n, "code", "") for n in walk(tree)
    )
