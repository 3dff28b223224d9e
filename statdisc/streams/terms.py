"""Terms that learn from the rows, such as ``scale(x)``, learned in passes that they all share."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from statdisc.core.errors import AllRowsNeeded
from statdisc.core.sums import sharing_passes
from statdisc.formula import transforms
from statdisc.formula.expression import Expression
from statdisc.formula.levels import BY_RANGE, SETTLERS
from statdisc.formula.r.factors import level_names
from statdisc.formula.r.vectors import like, numbers
from statdisc.formula.transforms import Affine
from statdisc.formula.tree import Constant, Input, Node, Operation, Python, evaluate, walk
from statdisc.streams.column import Column, Learning
from statdisc.streams.screen import Losses, Screen
from statdisc.streams.stream import Batch, Stream


def _scale(x: Column, center: Any = True, scale: Any = True) -> Affine:
    given = transforms.scale([0.0, 1.0], center, scale)
    assert isinstance(given, Affine)
    shift = x.mean if center is True else given.shift
    off = 0 if center is True else (x.mean - shift) ** 2 * x.n / np.maximum(x.n - 1, 1)
    return Affine(
        *np.atleast_1d(shift, np.sqrt(x.variance() + off) if scale is True else given.divisor)
    )


def _standardize(x: Column, center: bool = True, rescale: bool = True, ddof: int = 0) -> Affine:
    spread = np.sqrt(x.variance(ddof)) if rescale else 1.0
    return Affine(*np.atleast_1d(x.mean if center else 0.0, spread))


def _poly(x: Column, *unnamed: Any, **named: Any) -> transforms.Transform:
    degree, raw = transforms.poly_settings(*unnamed, **named)
    return transforms.Powers(degree) if raw else x.orthogonal(degree)


def _spline(basis: Callable[..., transforms.Spline], x: Column, **named: Any) -> transforms.Spline:
    """The basis of a few values that have the column's range and its quantiles at the knots."""
    given = named.get("Boundary_knots")
    low, high = (x.low, x.high) if given is None else given
    ends = np.array([named.get("lower_bound", low), named.get("upper_bound", high)], dtype=float)
    spline = basis(ends, **named)
    inner = len(spline.knots) - 2 * (spline.degree + 1)
    if not inner or named.get("knots") is not None:
        return spline
    return basis(x.quantiles(np.linspace(0, 1, inner + 2), *ends), **named)


def _quantile(
    x: Column, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = False, names: bool = True
) -> Any:
    return like(x.quantiles(numbers(probs)).reshape(np.shape(probs))[()])


def _plain(find: Callable[[Column], Any]) -> Callable[..., float]:
    return lambda x, *, na_rm=False: float(find(x))


def _spread(power: float, ddof: int) -> Callable[..., float]:
    return lambda x, *, ddof=ddof, na_rm=False: float(x.variance(ddof) ** power)


#: What is found of a column: with the names that R's and pandas' functions have in a tree, and
#: with numpy's functions.
_FOUND_BY: list[tuple[Callable[..., Any], list[Any]]] = [
    (_plain(lambda x: x.mean), ["mean", ".mean()", np.mean, np.nanmean]),
    (_plain(lambda x: x.mean * x.n), ["sum", ".sum()", np.sum]),
    (_plain(lambda x: x.low), ["min", ".min()", np.min]),
    (_plain(lambda x: x.high), ["max", ".max()", np.max]),
    (_plain(lambda x: x.quantiles(0.5)[0]), ["median", ".median()", np.median, np.nanmedian]),
    (_plain(lambda x: np.ptp(x.quantiles([0.25, 0.75]))), ["IQR"]),
    (_spread(0.5, ddof=1), ["sd", ".std()"]),
    (_spread(0.5, ddof=0), [np.std, np.nanstd]),
    (_spread(1, ddof=1), ["var", ".var()"]),
    (_spread(1, ddof=0), [np.var]),
    (_quantile, ["quantile"]),
    (lambda x, q=0.5: _quantile(x, q), [".quantile()", np.quantile]),
    (lambda x, *, na_rm=False: np.array([x.low, x.high]), ["range"]),
    (lambda x: level_names(x.labels(of_numbers=True)), ["levels"]),
]
#: Functions whose value is kept.
_SUMMARIES = {key: find for find, keys in _FOUND_BY for key in keys}
#: Functions that give the function to apply from then on.
_TRANSFORMS: dict[Any, Callable[..., Any]] = {
    transforms.scale: _scale,
    transforms.center: lambda x: _scale(x, scale=False),
    transforms.standardize: _standardize,
    transforms.poly: _poly,
    transforms.bs: partial(_spline, transforms.bs),
    transforms.ns: partial(_spline, transforms.ns),
}


def needs_rows(expression: Expression) -> bool:
    """Whether `learn_terms` has work to do on the term."""
    known = _SUMMARIES | _TRANSFORMS | SETTLERS
    return expression.tree is not None and any(
        _key(node) in known for node in walk(expression.tree)
    )


def learns_numbers(expression: Expression) -> bool:
    """Whether the term takes more from the rows than its levels and breaks."""
    known = _SUMMARIES | _TRANSFORMS
    return expression.tree is not None and any(
        _key(node) in known for node in walk(expression.tree)
    )


@dataclass(eq=False)
class TermLearner:
    """Learns terms on the rows that pass a screen, and calls `review` on what each pass lost."""

    stream: Stream
    screen: Screen
    review: Callable[[Losses], None]
    #: The number of rows from which the terms learned, if any did.
    rows: int | None = None
    _whole: bool | None = None

    def learn(self, expressions: Sequence[Expression]) -> list[Expression]:
        """The expressions with what they take from the rows as constants."""
        tasks = [partial(self._learned, expression) for expression in expressions]
        return sharing_passes(tasks, self._pass)

    def _learned(self, expression: Expression, ask: Any) -> Expression:
        if not needs_rows(expression):
            return expression
        assert expression.tree is not None
        with expression.running(self.stream.header):
            return replace(
                expression, tree=_learned(expression.tree, expression, ask), constants={}
            )

    def _pass(self, wanted: dict[int, Any]) -> dict[int, Any]:
        if (weights := self.screen.weights) and self._whole is None:
            self._whole = not self.stream.total(partial(_fractions, weights), [weights], "weights")
        job = partial(_answers, self.screen, wanted, bool(self._whole))
        losses, answers = self.stream.total(job, self.screen.columns, "terms")
        self.review(losses)
        self.rows = losses.used
        return answers


def _fractions(weights: str, batch: Batch) -> int:
    return int(np.count_nonzero(numbers(batch.frame[weights]) % 1 > 0))


def _answers(screen: Screen, wanted: dict[int, Any], whole: bool, batch: Batch) -> Any:
    """As in memory, only whole-number weights repeat a row for a term."""
    found = screen(batch)
    w = found.weights[found.used] if whole else np.ones(found.losses.used)  # type: ignore[index]
    rows = Learning(batch.frame, found.rows_of(batch.frame), w)
    return found.losses, {k: ask(rows) for k, ask in wanted.items()}


def _key(node: Node) -> Any:
    """Under which the tables would have the node's function."""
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


def _reads_columns(node: Node) -> bool:
    return isinstance(node, Input) or (isinstance(node, Python) and "_column" in node.code)


def _learned(node: Node, term: Expression, ask: Any) -> Node:
    """`tree.learn` and `levels.settle` at once. What is not known here stays as it is."""
    if isinstance(node, Constant | Input):
        return node
    arguments = tuple(_learned(argument, term, ask) for argument in node.arguments)
    if any(new is not old for new, old in zip(arguments, node.arguments, strict=True)):
        node = replace(node, arguments=arguments)
        if not any(map(_reads_columns, walk(node))):
            return Constant(evaluate(node, []))
    key = _key(node)
    if not isinstance(node, Operation) or key not in _SUMMARIES | _TRANSFORMS | SETTLERS:
        return node
    first = int(node.name == "call")
    rest = arguments[first + 1 :]
    if len(arguments) <= first or any(_reads_columns(n) for a in rest for n in walk(a)):
        if key in SETTLERS:
            raise AllRowsNeeded("A function with a second column", "Give it fixed values.")
        return node
    x = Column(replace(term, tree=arguments[first]), ask)
    _, args, named = node.bind(lambda k: x if k == first else evaluate(arguments[k], []))
    if key in SETTLERS:
        return SETTLERS[key](node, _stand_in(key, x, named), *args[1:], **named)
    learner = _SUMMARIES.get(key) or _TRANSFORMS[key]
    try:
        inspect.signature(learner).bind(*args, **named)
    except TypeError:  # such as a trimmed mean
        return node
    found = Constant(learner(*args, **named))
    return found if key in _SUMMARIES else replace(node, arguments=(found, *arguments[1:]))


def _stand_in(name: str, x: Column, named: dict[str, Any]) -> Any:
    """Values from which a settler finds what it would from all. None if it needs none."""
    if name in BY_RANGE:
        return None if np.size(named.get("breaks", 0)) > 1 else np.array([x.low, x.high])
    if name in ("factor", "ordered"):
        by_place = name == "ordered" or {"labels", "ordered"} & named.keys()
        if named.get("levels") is not None or not by_place:
            return None
    return x.labels(of_numbers=not name.startswith("as."))
