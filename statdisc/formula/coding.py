"""From terms to the columns of a design matrix."""

import heapq
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, listing, quote
from statdisc.base.threads import map_threads
from statdisc.base.types import Coding, Floats
from statdisc.formula.r.factors import Contrast, RContrast
from statdisc.formula.variable import Variable
from statdisc.learn.sample import Column, Term


class Part(NamedTuple):
    """One multiplicand of a column.

    `pick` is None for a variable's own values; a number for a matrix's column or a level's
    indicator; an array for a contrast's value at each level.
    """

    variable: int
    pick: int | Floats | None = None


class Recipe(NamedTuple):
    """How to make a column: as the product of its parts, or as the code of their combination.

    In the latter case, `joint` has each part's number of levels.
    """

    parts: tuple[Part, ...]
    joint: tuple[int, ...] | None = None


#: The columns that one variable brings to a term, each with its name.
_Block = list[tuple[str, Part]]


def plan_columns(
    terms: Sequence[Sequence[int]],
    variables: Sequence[Variable],
    coding: Coding,
    intercept: bool,
    rows: int,
) -> tuple[tuple[Column, ...], tuple[Recipe, ...]]:
    """Name every column and say how it is made, or refuse a design that is too large."""
    columns: list[Column] = []
    recipes: list[Recipe] = []
    # For each set of numeric variables, the combinations of factors already spanned beside it.
    spanned: dict[frozenset[int], set[frozenset[int]]] = {
        frozenset(): {frozenset()} if intercept else set()
    }
    for members in terms:
        names = [variables[v].name for v in members]
        term = Term(":".join(names), frozenset(names))
        factors = [v for v in members if variables[v].levels is not None]
        only_factors = len(factors) == len(members)
        if coding == "codes" and only_factors:
            column, recipe = joint_factor(term, members, variables, len(columns))
            columns.append(column)
            recipes.append(recipe)
            continue
        if factors and coding in ("contrasts", "regression"):
            seen = spanned.setdefault(frozenset(members) - set(factors), set())
            pieces = _without_redundancy(term, factors, seen)
        else:
            spanned.setdefault(frozenset(members), set()).add(frozenset())
            alone = len(members) == 1
            pieces = [{v: not (alone and len(variables[v].levels or ()) == 2) for v in factors}]
        for piece in pieces:
            used = [v for v in members if v in piece or v not in factors]
            blocks = [_block(v, variables[v], piece.get(v, True), coding) for v in used]
            _check_size(term, len(columns) + math.prod(map(len, blocks)), rows, variables)
            for backwards in itertools.product(*reversed(blocks)):  # the first varies fastest
                labels, parts = zip(*reversed(backwards), strict=True)
                columns.append(Column(":".join(labels), term, len(columns), dummy=only_factors))
                recipes.append(Recipe(parts))
    return tuple(columns), tuple(recipes)


def fill_matrix(
    recipes: Sequence[Recipe],
    values: Mapping[int, np.ndarray],
    rows: int,
    *,
    small: bool = False,
    chances: Mapping[int, Floats] | None = None,
) -> Floats:
    """The design matrix, column-major, with NaN where a variable is missing.

    With `small`, all cells are codes below 256, and are held as bytes unless one is missing. A
    factor that has the `chances` of its levels gives expected indicators or contrasts.
    """
    gaps = {v: x < 0 for v, x in values.items() if x.dtype.kind != "f" and x.min(initial=0) < 0}
    X = np.empty((rows, len(recipes)), np.uint8 if small and not gaps else float, order="F")

    def fill(j: int) -> None:
        parts, joint = recipes[j]
        X[:, j] = _values(parts[0], values, chances)
        for place, part in enumerate(parts[1:], start=1):
            if joint:
                X[:, j] = X[:, j] * joint[place] + _values(part, values, chances)
            else:
                X[:, j] *= _values(part, values, chances)
        for part in parts:
            if part.variable in gaps:
                X[gaps[part.variable], j] = np.nan

    map_threads(fill, range(len(recipes)), worthwhile=rows > 100_000)
    return X


def _values(
    part: Part, values: Mapping[int, np.ndarray], chances: Mapping[int, Floats] | None
) -> np.ndarray:
    x = values[part.variable]
    if part.pick is None:
        return x
    x = chances.get(part.variable, x) if chances else x
    if isinstance(part.pick, np.ndarray):
        return x @ part.pick if x.ndim == 2 else part.pick[x]
    return x[:, part.pick] if x.ndim == 2 else x == part.pick


def joint_factor(
    term: Term, members: Sequence[int], variables: Sequence[Variable], position: int
) -> tuple[Column, Recipe]:
    """The one column that codes the combinations of the levels of some factors."""
    each = [variables[v].levels or () for v in members]
    sizes = tuple(map(len, each))
    if math.prod(sizes) > limits.LEVELS:
        raise StatdiscError(
            f"The term {quote(term.name)} has {math.prod(sizes):,} combinations of levels; "
            f"the limit is {limits.LEVELS:,}."
        )
    single = len(members) == 1
    levels = each[0] if single else tuple(":".join(map(str, c)) for c in itertools.product(*each))
    column = Column(term.name, term, position, levels, single and variables[members[0]].ordered)
    return column, Recipe(tuple(map(Part, members)), sizes)


def _without_redundancy(
    term: Term, factors: Sequence[int], spanned: set[frozenset[int]]
) -> list[dict[int, bool]]:
    """Code a term's factors so that the design keeps its full rank.

    This is patsy's rule. A term spans one product of contrasts for each subset of its factors.
    Those not yet spanned are kept, and two that differ by one factor merge into one piece that
    has all of that factor's levels. In a piece, True means all levels and False means contrasts.
    """
    if len(factors) > 12:
        raise StatdiscError(f"The term {quote(term.name)} crosses over 12 factors, the limit.")
    # From a piece's factors to those with all their levels. In order of size, then as written.
    pieces: dict[frozenset[int], frozenset[int]] = {}
    for size in range(len(factors) + 1):
        for subset in map(frozenset, itertools.combinations(factors, size)):
            if subset not in spanned:
                spanned.add(subset)
                pieces[subset] = frozenset()
    order = list(pieces)
    place, waiting = {subset: k for k, subset in enumerate(order)}, list(range(len(order)))
    while waiting:  # always the earliest piece that may merge
        short = order[heapq.heappop(waiting)]
        longer = (short | {v} for v in factors if v not in short)
        long = next((s for s in longer if short in pieces and pieces.get(s) == pieces[short]), None)
        if long is not None:
            pieces[long] = pieces.pop(short) | (long - short)
            for changed in {long, *(long - {v} for v in long)} & pieces.keys():
                heapq.heappush(waiting, place[changed])
    return [{v: v in full for v in subset} for subset, full in pieces.items()]


def _block(number: int, variable: Variable, full: bool, coding: Coding) -> _Block:
    name, levels = variable.name, variable.levels
    if levels is None:
        if variable.suffixes is None:
            return [(name, Part(number))]
        return [(name + suffix, Part(number, k)) for k, suffix in enumerate(variable.suffixes)]
    contrast = variable.contrast if coding in ("contrasts", "regression") else None
    contrast = Contrast("Treatment") if contrast is None else contrast
    if len(levels) > 1 and not (isinstance(contrast, Contrast) and contrast.kind == "Treatment"):
        return _patsy_block(number, variable, full)
    if full or len(levels) <= 1:  # a lone level gives a constant column, which is warned of
        return [(f"{name}[{level}]", Part(number, k)) for k, level in enumerate(levels)]
    reference = _reference(variable, contrast)
    return [
        (f"{name}[T.{level}]", Part(number, k)) for k, level in enumerate(levels) if k != reference
    ]


def _reference(variable: Variable, contrast: Contrast) -> int:
    """The code of the reference level. patsy takes a label or a position, and R only a position."""
    levels, wanted = variable.levels or (), contrast.argument
    if wanted in levels and not isinstance(contrast, RContrast):
        return levels.index(wanted)
    if wanted is None or (isinstance(wanted, int) and -len(levels) <= wanted < len(levels)):
        return (wanted or 0) % len(levels)
    raise StatdiscError(
        f"{quote(variable.name)} has no level {quote(wanted)}. It has {listing(levels)}."
    )


def _patsy_block(number: int, variable: Variable, full: bool) -> _Block:
    from patsy import PatsyError, contrasts

    contrast, levels = variable.contrast, list(variable.levels or ())
    try:
        if isinstance(contrast, Contrast):
            arguments = [] if contrast.argument is None else [contrast.argument]
            contrast = getattr(contrasts, contrast.kind)(*arguments)
        coded = contrasts.code_contrast_matrix(full, levels, contrast)
    except (PatsyError, TypeError, ValueError, AttributeError, IndexError) as error:
        raise StatdiscError(f"The contrast in {quote(variable.name)} failed: {error}") from error
    if len(coded.matrix) != len(levels):
        raise StatdiscError(f"The contrast in {quote(variable.name)} needs a row for each level.")
    return [
        (variable.name + suffix, Part(number, column))
        for suffix, column in zip(coded.column_suffixes, coded.matrix.T, strict=True)
    ]


def _check_size(term: Term, width: int, rows: int, variables: Sequence[Variable]) -> None:
    if width > limits.COLUMNS or (width > len(variables) and width * rows > limits.CELLS):
        raise StatdiscError(
            f"With the term {quote(term.name)} the design has {width:,} columns and {rows:,} "
            f"rows; the limits are {limits.COLUMNS:,} columns and {limits.CELLS:,} cells. "
            "Leave the term out or merge its levels."
        )
