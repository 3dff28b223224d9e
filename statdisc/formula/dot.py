"""Reading a whole formula, and what its dot must leave out: the response, weights and groups."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, listing, quote, warn
from statdisc.base.types import Bools
from statdisc.formula.algebra import Formula, only_adds_dot, parse
from statdisc.formula.expression import Expression
from statdisc.formula.names import Names
from statdisc.formula.runs import Runs
from statdisc.formula.tokens import Token, tokenize, unquoted
from statdisc.frames.columns import same_values
from statdisc.frames.frame import Frame, aligned, common_index, is_vector

#: With fewer rows, a predictor may match the classes by chance.
_CONVINCING = 20


def resolve(
    formula: str, frame: Frame | None, scope: Mapping[str, Any], *, not_in_dot: Sequence[Any] = ()
) -> tuple[Formula, Frame]:
    """Parse a formula. The frame comes back with the vectors that were taken from the scope.

    `not_in_dot` has weights, groups and the like, as the user gave them.
    """
    names = Names(formula, _empty_frame(formula, scope) if frame is None else frame, scope)

    def others(response: Expression) -> list[Expression]:
        if frame is None:
            raise StatdiscError("A dot stands for the columns of the data, so pass data.")
        return [*map(Expression.column, _swept(response, names, not_in_dot))]

    return parse(formula, names.variable, others), names.frame.borrowing(names.captured)


def resolve_in_runs(
    formula: str, frame: Frame | None, scope: Mapping[str, Any], *, not_in_dot: Sequence[Any] = ()
) -> tuple[Formula, Frame, Runs | None]:
    """`resolve`, but on a wide frame the formula lacks the columns that follow in `Runs`."""
    if frame is None or not Runs.suit(frame) or not only_adds_dot(formula):
        return *resolve(formula, frame, scope, not_in_dot=not_in_dot), None
    names, written = Names(formula, frame, scope), set[str]()

    def noted(tokens: Sequence[Token]) -> Expression:
        written.update((variable := names.variable(tokens)).inputs)
        return variable

    response = parse(formula, noted, lambda _: []).response
    apart, runs = Runs.among(_swept(response, names, not_in_dot), frame, written)
    parsed = parse(formula, names.variable, lambda _: [*map(Expression.column, apart)])
    return parsed, frame.borrowing(names.captured), runs if runs.names else None


def _swept(response: Expression, names: Names, not_in_dot: Sequence[Any]) -> list[str]:
    """The columns that a dot stands for."""
    used = response_columns(response, names.frame.borrowing(names.captured))
    used |= columns_given(names.frame, not_in_dot)
    return [name for name in names.frame.own_names if name not in used]


def response_columns(response: Expression, frame: Frame) -> set[str]:
    """The data's columns that the response reads or, if it comes from the scope, was made of."""
    found, borrowed = set(response.inputs), [n for n in response.inputs if n in frame.borrowed]
    if not borrowed:
        return found
    vectors = [frame[name] for name in borrowed]
    clues = [*_words(response.name), *(str(getattr(v, "name", "") or "") for v in vectors)]
    named = {frame.header(clue) for clue in clues if clue in frame} - frame.borrowed
    named |= columns_given(frame, vectors)
    recoded = [] if named else [name for v in vectors for name in _recodings(frame, v)]
    if recoded:
        warn(f"The dot leaves out {listing(recoded)}, which is {quote(response.name)} recoded.")
    return found | named | set(recoded)


def columns_given(frame: Frame, arguments: Sequence[Any]) -> set[str]:
    """The data's columns that the arguments name, or whose values they have."""
    found = {frame.header(a) for a in arguments if isinstance(a, str) and a in frame}
    for given in arguments:
        given = given.to_flat_index() if isinstance(given, pd.MultiIndex) else given
        if is_vector(given) and np.ndim(given) == 1 and len(given) == len(frame) > 0:
            values = aligned("The weights or groups", given, frame.index)
            alike = (name for name, cell in _row(frame, 0) if _equal(cell, values.iloc[0]))
            found |= {name for name in alike if same_values(frame[name], values)}
            # Such as data["site"].astype(str). Numbers that were changed are other numbers.
            relabelled = values.dtype.kind not in "fiub" and str(values.name) in frame
            found |= {str(values.name)} if relabelled else set()
    return found


def empty_columns(formula: Formula, frame: Frame, rows: Bools) -> list[str]:
    """The columns that a dot took in, and that have no value in these rows."""
    if not formula.swept or not rows.any():
        return []
    blank = [name for name, cell in _row(frame, int(rows.argmax())) if _equal(cell, None)]
    held = set(formula.variables()) if blank else ()
    taken = (name for name in blank if name in formula.swept and Expression.column(name) in held)
    return [name for name in taken if frame[name][rows].isna().all()]


def _empty_frame(formula: str, scope: Mapping[str, Any]) -> Frame:
    """No columns, and the rows of the first vector in scope that the formula names."""
    heads = (token.text.partition(".")[0] for token in tokenize(formula) if token.kind == "name")
    named = (scope.get(head) for head in heads)
    vectors = (
        v
        for each in named
        for v in (each.values() if "$" in formula and isinstance(each, dict) else [each])
    )
    return Frame(pd.DataFrame(index=common_index(vectors)))


def _words(source: str) -> Iterator[str]:
    """What could be a column's name in ``d["y"]`` or ``d.y.values``."""
    for token in tokenize(source) if "`" not in source else ():
        parts = token.text.split(".") if token.kind == "name" else ["", unquoted(token)]
        if token.kind in ("name", "string"):
            yield from (".".join(parts[1:end]) for end in range(2, len(parts) + 1))


def _recodings(frame: Frame, labels: Any) -> list[str]:
    """The columns that sort the rows into the same classes as these labels do."""
    if labels.ndim != 1 or len(frame) < _CONVINCING:
        return []
    codes = pd.factorize(labels)[0]
    first, *_, last = [*np.flatnonzero(codes == np.bincount(codes + 1).argmax() - 1)] * 2
    pairs = zip(_row(frame, first), _row(frame, last), strict=True)
    alike = (name for (name, a), (_, b) in pairs if _equal(a, b))
    return [name for name in alike if np.array_equal(pd.factorize(frame[name])[0], codes)]


def _row(frame: Frame, row: int) -> Iterator[tuple[str, Any]]:
    return zip(map(str, frame.table.columns), frame.table.iloc[row].tolist(), strict=True)


def _equal(a: Any, b: Any) -> bool:
    if not (pd.api.types.is_scalar(a) and pd.api.types.is_scalar(b)):
        return False
    return pd.isna(a) and pd.isna(b) if pd.isna(a) or pd.isna(b) else bool(a == b)
