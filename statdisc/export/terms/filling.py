"""An imputer as lines, whose results then stand in for the data's columns."""

from collections.abc import Sequence

import numpy as np

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, quote
from statdisc.export.terms.numbers import Unwritable
from statdisc.export.terms.tables import Tabled
from statdisc.export.terms.terms import labels_in
from statdisc.formula.imputer import FillingEncoder
from statdisc.formula.variable import Variable
from statdisc.gaps.filling import LEAST_CHANCE
from statdisc.learn.calculation import Apply, Calculation, Expr, IsMissing, Line, is_text


def write_filling(work: Calculation, encoder: FillingEncoder) -> None:
    """Add the lines that fill the gaps, and note their results in `Calculation.filled`."""
    filling, variables = encoder.imputer.filling, list(encoder.imputer.reader.variables.values())
    try:
        _check(encoder)
        read = [_read(work, each, each.name in encoder.computed_from) for each in variables]
    except Unwritable as part:
        raise StatdiscError(
            f"missing='impute' cannot be written out, because of {part}. Hand the rule over with "
            "save(), or fit it with missing='drop'."
        ) from None
    names, given, gaps = list[str](), list[Expr](), list[Line]()
    for variable, (key, table), *reach in zip(variables, read, *filling.reach, strict=True):
        own = [f"{variable.name} {level}" for level in variable.levels or ()] or [variable.name]
        names, gaps = names + own, gaps + [key] * len(own)
        given += (
            [work.lookup(key, {label: 1}, 0) for label in table.keys]
            if table
            else [_clipped(key, *reach)]
        )
    z = [
        work.let(
            f"{name} z", work.case([(IsMissing(gap), 0.0)], _standardised(work, x, centre, unit))
        )
        for name, gap, x, centre, unit in zip(
            names, gaps, given, filling.centre, filling.unit, strict=True
        )
    ]
    precision = np.eye(len(z)) - filling.loadings @ filling.loadings.T
    each = zip(names, filling.centre, filling.unit, _solved(work, precision, z, gaps), strict=True)
    means = (work.linear(f"{name} expected", centre, [unit], [f]) for name, centre, unit, f in each)
    bounds = [*zip(filling.low, filling.high, strict=True)]
    for j, (variable, (key, table)) in enumerate(zip(variables, read, strict=True)):
        name, chances = variable.name, dict[float, Expr]()
        value: Expr = key
        if table is None:
            best: Expr = work.let(f"{name} bounded", _clipped(next(means), *bounds[j]))
            if filling.whole[j]:
                best = Apply("floor", (work.sum([(1, best), (0.5 + 1e-9, 1.0)]),))
        else:  # text is held as the number of its level
            codes = [*map(float, range(len(table.keys)))] if is_text(key) else table.keys
            shares = [work.let("share", _clipped(next(means), LEAST_CHANCE, 1)) for _ in codes]
            best, chances = _likeliest(work, shares, codes), _chances(work, table, shares, codes)
            value = table.as_expr(work, np.r_[codes, np.nan, np.nan]) if is_text(key) else key
        line = work.let(f"{name} filled", work.case([(IsMissing(key), best)], value))
        work.filled[name] = line, table.keys if table and is_text(key) else None
        work.chances[line] = chances


def _check(encoder: FillingEncoder) -> None:
    if (width := len(encoder.imputer.filling.centre)) > limits.WRITTEN_FILLING:
        raise Unwritable(
            f"its {width:,} variables and levels, where the limit is {limits.WRITTEN_FILLING}"
        )
    for each in (*encoder.variables.values(), *encoder.imputer.reader.variables.values()):
        if each.asks_for_gaps:
            raise Unwritable(f"the term {quote(each.name)}, which tests for gaps itself")
        if each.suffixes and not each.tree:
            raise Unwritable("a matrix among the data")


def _read(work: Calculation, variable: Variable, in_term: bool) -> tuple[Line, Tabled | None]:
    """The line that reads a column, and its labels."""
    name = variable.name
    table = None if variable.levels is None else labels_in(work, name, list(variable.levels))
    key = table.key if table else work.read(name, "decimal" if in_term else "number")
    work.refuse_unreadable(key)
    return key, table


def _clipped(value: Line, low: float, high: float) -> Expr:
    return Apply("min", (Apply("max", (value, float(low))), float(high)))


def _standardised(work: Calculation, value: Expr, centre: float, unit: float) -> Expr:
    return Apply("/", (work.sum([(1, value), (-centre, 1.0)]), float(unit)))


def _solved(work: Calculation, K: np.ndarray, z: list[Line], gaps: list[Line]) -> list[Line]:
    """The conditional means f, which solve ``K f = -K z`` on the gaps, and are 0 elsewhere.

    This is Gauss's elimination, in which a column that is no gap has a reciprocal pivot of 0.
    """
    t: list[list[Expr]] = []  # the triangle that is left of K
    pivots, sides, means = list[Line](), list[Line](), list[Line]()

    def less(name: str, first: Sequence[tuple[float, Expr]], *factors: Sequence[Expr]) -> Line:
        products = ((-1, Apply("*", each)) for each in zip(*factors, strict=False))
        return work.let(name, work.sum([*first, *products], name))

    for a, gap in enumerate(gaps):
        t.append(row := list[Expr]())
        for b in range(a + 1):
            row.append(less(f"fill t {a + 1} {b + 1}", [(K[a, b], 1.0)], row[:b], t[b], pivots))
        sides.append(less(f"fill g {a + 1}", [*zip(-K[a], z, strict=True)], row, pivots, sides))
        reciprocal = work.case([(IsMissing(gap), Apply("/", (1.0, row[a])))], 0.0)
        pivots.append(work.let(f"fill r {a + 1}", reciprocal))
    for a in reversed(range(len(gaps))):
        rest = less(f"fill h {a + 1}", [(1, sides[a])], [row[a] for row in t[a + 1 :]], means)
        means.insert(0, work.let(f"fill f {a + 1}", Apply("*", (pivots[a], rest))))
    return means


def _likeliest(work: Calculation, shares: list[Line], values: list[float]) -> Expr:
    """The value beside the largest share, with ties to the first."""
    bound = work.let("likeliest", work.sum([(1, work.extreme("max", shares)), (-1e-9, 1.0)]))
    tests = (work.compare(share, ">=", bound) for share in shares)
    return work.case(zip(tests, values, strict=True))


def _chances(
    work: Calculation, table: Tabled, shares: list[Line], codes: list[float]
) -> dict[float, Expr]:
    """Each level's part of the `shares` if the factor is missing, and else its indicator."""
    total, found = work.let("shares", work.sum((1, each) for each in shares)), dict[float, Expr]()
    for code, label, share in zip(codes, table.keys, shares, strict=True):
        known = work.lookup(table.key, {label: 1}, 0)
        chance = work.case([(IsMissing(table.key), Apply("/", (share, total)))], known)
        found[code] = work.let(f"{table.key.name} {label} chance", chance)
    return found
