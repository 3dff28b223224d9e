"""Which rows a design can use, and the errors and warnings about its variables."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from statdisc.base.errors import StatdiscError, count, listing, quote, warn
from statdisc.base.types import Bools, Floats, Ints
from statdisc.formula.expression import Expression
from statdisc.formula.tokens import backticked
from statdisc.formula.traits import sets_missing
from statdisc.formula.variable import Variable, is_missing, missing_inputs
from statdisc.frames.columns import distinct, missing_rows
from statdisc.frames.frame import Frame
from statdisc.frames.order import how_to_order, is_alphabetical, no_order
from statdisc.frames.text import (
    check_not_identifier,
    check_response,
    refuse_near_twins,
    warn_of_numbers_as_levels,
    warn_of_odd_levels,
)

Handling = Literal["keep", "drop", "raise", "impute"]
_WEIGHTS = "the weights"
_LONG_FORM = (
    "Give each outcome a row, with its count as the weight: long = pd.concat([data.assign(y=1, "
    "count=successes), data.assign(y=0, count=failures)]), and fit 'y ~ ...' to long with "
    "weights='count'."
)


class RowCounts(NamedTuple):
    """How many rows a design was offered, and how many it lost. The counts of batches add up."""

    offered: int  # those in the subset whose weight is not 0
    complete: int  # of those, the ones that have every required input
    used: int  # of those, the ones in which every required term is defined
    gaps: dict[str, int]  # by variable, the offered rows that lack an input
    undefined: dict[str, int]  # by term, the complete rows that it dropped
    unexplained: dict[str, int]  # by term, what `count_lost` finds


def complete_rows(
    required: Sequence[Expression],
    optional: Sequence[Expression],
    frame: Frame,
    offered: Bools,
    weights: Floats | None,
) -> tuple[Bools, RowCounts]:
    """The offered rows that have a weight and every required input, and the counts.

    Gaps in `optional` variables are only counted.
    """
    complete, gaps = offered.copy(), {}
    for place, variable in enumerate([*required, *optional]):
        if (gap := missing_inputs(variable, frame)) is not None:
            gaps[variable.name] = int((gap & offered).sum())
            if place < len(required):
                complete &= ~gap
    if weights is not None:
        gaps[_WEIGHTS] = int((np.isnan(weights) & offered).sum())
        complete &= ~np.isnan(weights)
    n = int(np.count_nonzero(complete))
    return complete, RowCounts(int(np.count_nonzero(offered)), n, n, gaps, {}, {})


def check_row_counts(counts: RowCounts, required: Sequence[Expression], missing: Handling) -> None:
    """Refuse to lose rows if `missing` forbids it, or if no row is left."""
    response, needed = required[0].name, {_WEIGHTS, *(each.name for each in required)}
    lost = {name: rows for name, rows in counts.gaps.items() if rows and name in needed}
    worst = sorted(lost, key=lambda name: -lost[name])
    where = ", ".join(f"{quote(name)} in {count(lost[name], 'row')}" for name in worst[:5])
    if lost and missing == "raise":
        raise StatdiscError(f"Values are missing: {where}. Pass missing='drop' or 'impute'.")
    if lost.get(response) == counts.offered:
        raise StatdiscError(f"No row is complete: the response {quote(response)} is empty.")
    if not counts.complete:
        raise StatdiscError(
            f"No row is complete. Missing are {where}. Leave such columns out, or pass "
            "missing='impute'."
        )
    if counts.undefined and (missing == "raise" or not counts.used):
        raise undefined_in(counts.undefined, counts.complete - counts.used, counts.complete)


def undefined_in(terms: Iterable[str], lost: int, rows: int) -> StatdiscError:
    """The error for terms that came out missing in `lost` of the `rows`."""
    return StatdiscError(f"{listing(terms)}: undefined in {lost:,} of {count(rows, 'row')}.")


def never_defined(terms: Iterable[str]) -> StatdiscError:
    """The error for terms that go on losing rows."""
    return StatdiscError(
        f"{listing(terms)}: undefined in further rows each time that it is learned without "
        "those in which it was. Give it fixed numbers."
    )


def warn_if_lost(variable: Variable, values: np.ndarray, frame: Frame) -> None:
    """Warn of rows in which a term is missing though its inputs are not."""
    if variable.expression.tree is not None:
        warn_of_undefined(variable.name, count_lost(variable.expression, is_missing(values), frame))


def count_lost(expression: Expression, lost: Bools, frame: Frame) -> int:
    """How many `lost` rows have all the term's inputs. 0 if it sets values missing on purpose."""
    if expression.tree is None or not lost.any() or sets_missing(expression.tree):
        return 0
    for gaps in (missing_rows(frame[name]) for name in expression.inputs):
        lost = lost if gaps is None else lost & ~gaps
    return int(lost.sum())


def warn_of_undefined(name: str, rows: int) -> None:
    """Warn that a term is undefined in so many rows, if in any."""
    if rows:
        warn(
            f"The term {quote(name)} is undefined in {count(rows, 'row')}, "
            "where it counts as missing."
        )


def warn_of_lost_classes(response: Variable, dropped: Frame) -> None:
    """Warn of classes that occur only in the `dropped` rows."""
    labels = distinct(response.name, response.evaluate(dropped)[0].dropna().astype(object))[1]
    if lost := [label for label in labels if label not in (response.levels or ())]:
        warn(
            f"Every row of {listing(lost)} is incomplete, so the fit knows no such class. "
            "Leave out the columns that are missing there, or use sd.tree."
        )


def refuse_counts(response: Expression) -> None:
    """Refuse the ``cbind(successes, failures)`` of R's ``glm``."""
    if getattr(response.tree, "name", "") == "cbind":
        raise StatdiscError(f"The response must be a class, not counts. {_LONG_FORM}")


def trials_of(response: Variable, y: Ints, weights: Floats | None) -> tuple[int, int] | None:
    """Evidence that the response is a share of successes, and the weight a number of trials.

    It counts the rows that weigh over 1, and those in which share times weight is not whole.
    None if the response cannot be shares.
    """
    if response.kind != "number":
        return None
    shares = np.array(response.levels, dtype=float)
    if not (shares % 1).any() or shares.min() < 0 or shares.max() > 1:
        return None
    if weights is None:
        return 0, 0
    whole = np.isclose(successes := shares[y] * weights, np.round(successes), atol=0.01)
    return int((weights > 1).sum()), int((~whole).sum())


def refuse_proportions(response: Variable, trials: tuple[int, int] | None, rows: int) -> None:
    """Refuse a response that is each row's share of successes, going by `trials_of`."""
    if trials and (
        (trials[0] and not trials[1]) or max(2, rows / 2) < len(response.levels or ()) <= 30
    ):
        raise StatdiscError(
            f"The response {quote(response.name)} holds proportions, not classes. {_LONG_FORM} "
            "If the numbers do name classes, wrap the response in C()."
        )


def check_order(response: Variable) -> None:
    """Refuse a response whose classes nobody has put in order, for a method that needs one."""
    levels, expression = response.levels or (), response.expression
    if is_alphabetical(levels) and not (response.ordered or expression.order == "listed"):
        raise no_order(response.name, backticked(expression.inputs[0]), levels)


def warn_of_lost_order(predictors: Iterable[Variable]) -> None:
    """Warn of each ``ordered(x)`` that stays unordered, as its order would be the alphabet's."""
    for variable in predictors:
        if variable.expression.order == "asked" and not variable.ordered:
            cure = how_to_order(backticked(variable.expression.inputs[0]), variable.levels or ())
            warn(f"{quote(variable.name)} gives no order, so its levels have none. {cure}")


def check_variables(response: Variable, predictors: Sequence[Variable], cases: float) -> None:
    """Refuse or warn of variables that are probably not what the user thinks."""
    check_response(response.name, response.levels or (), cases, response.kind)
    warn_of_odd_levels(response.name, response.levels or ())
    for variable in (response, *predictors):
        refuse_near_twins(variable.name, variable.levels or ())
        if variable.merged:
            warn(
                f"{quote(variable.name)} has labels that differ only in outer spaces or in how "
                f"accents are encoded: {listing(variable.merged)}. Such labels count as one."
            )
    for variable in predictors:
        if variable.levels is not None:
            check_not_identifier(
                variable.name, len(variable.levels), cases, declared=variable.declared
            )
            warn_of_odd_levels(variable.name, variable.levels)
            if variable.kind == "category" and not variable.declared:
                warn_of_numbers_as_levels(variable.name, variable.levels, ordered=variable.ordered)
