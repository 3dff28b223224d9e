"""Searches for few features whose measure is as low as that of all.

Features arrive best first, and every tie goes to the earlier one.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from statdisc.base.jobs import map_jobs, with_progress
from statdisc.measures.features import Feature
from statdisc.measures.patterns import Patterns

#: Measures this close, relative to their size, differ only by rounding.
_TIE = 1e-12

Chosen = tuple[int, ...]


class Iteration(NamedTuple):
    """One row of a search's path: its `action` on the features `moved`.

    `held` are the features selected afterwards, and `measure` is theirs.
    """

    action: str
    moved: Sequence[int]
    held: Sequence[int]
    measure: float


@dataclass(frozen=True, eq=False)
class Goal:
    """A search's aim: at most `size` features, whose measure is within `threshold` of `lowest`."""

    start: Patterns
    features: Sequence[Feature]
    p: float
    size: int
    threshold: float
    n_jobs: int | None = 1
    progress: bool | None = False

    def split(self, patterns: Patterns, chosen: Iterable[int]) -> Patterns:
        """`patterns` with the `chosen` features added."""
        return patterns.split(self.features[j] for j in chosen)

    def measure(self, chosen: Iterable[int]) -> float:
        """The measure of the `chosen` features."""
        return self.split(self.start, chosen).measure(self.p)

    @cached_property
    def lowest(self) -> float:
        """The measure of all features, which no subset can beat."""
        return self.measure(range(len(self.features)))

    def is_met(self, measure: float) -> bool:
        """Whether a measure is low enough."""
        return not _is_below(self.lowest + self.threshold, measure)


def forward(goal: Goal) -> Iterator[Iteration]:
    """Add the feature that gives the lowest measure, until the goal is met."""
    patterns, held = goal.start, list[int]()
    candidates = list(range(len(goal.features)))
    while len(held) < goal.size and not goal.is_met(patterns.measure(goal.p)):
        best, least, splitting = -1, math.inf, []
        for j in candidates:
            trial = goal.split(patterns, [j])
            if trial.same_as(patterns):
                continue  # it splits no mixed pattern, and so none of their parts later
            splitting.append(j)
            if _is_below(measure := trial.measure(goal.p), least):
                best, least = j, measure
        if not splitting:
            return
        patterns, held, candidates = goal.split(patterns, [best]), [*held, best], splitting
        yield Iteration("add", [best], held, least)


def backward(goal: Goal) -> Iterator[Iteration]:
    """Drop the feature whose loss raises the measure least, while the goal stays met."""
    return _eliminate(goal, list(range(len(goal.features))))


def consistency(goal: Goal) -> Iterator[Iteration]:
    """Drop features from the worst up, keeping each one without which the goal is missed.

    A feature never raises the measure, so the next one to keep is found by binary search.
    """
    kept, needed = list[int](), goal.start
    undecided = len(goal.features)
    while undecided:
        enough, measure = _shortest_prefix(goal, needed, undecided)
        held = [*range(enough), *kept]
        if enough < undecided:
            yield Iteration("drop", range(undecided - 1, enough - 1, -1), held, measure)
        if not enough:
            break
        undecided = enough - 1
        kept, needed = [undecided, *kept], goal.split(needed, [undecided])
        yield Iteration("keep", [undecided], held, measure)
    if len(kept) > goal.size:
        yield from _eliminate(goal, kept)


def exhaustive(goal: Goal) -> Iterator[Iteration]:
    """Try all subsets of one feature, then two, and so on, until the goal is met."""
    best, least = Chosen(), goal.start.measure(goal.p)
    for size in range(1, goal.size + 1):
        if goal.is_met(least):
            return
        firsts = range(len(goal.features) - size + 1)
        found = map_jobs(partial(_best_from, goal, size), firsts, goal.n_jobs)
        shown = with_progress(found, len(firsts), f"subsets of {size}", goal.progress)
        best, least = _first_lowest([(best, least), *shown])
        if len(best) == size:
            yield Iteration("best", best, best, least)


SEARCHES: dict[str, Callable[[Goal], Iterator[Iteration]]] = {
    search.__name__: search for search in (forward, backward, exhaustive, consistency)
}


def _is_below(measure: float, other: float) -> bool:
    return measure < other * (1 - _TIE)


def _eliminate(goal: Goal, held: list[int]) -> Iterator[Iteration]:
    # The measure without a feature only rises as others go. An old value is thus a lower
    # bound, and only the feature at the head of the queue needs measuring again.
    def place(j: int, measure: float) -> tuple[float, int]:
        return float(f"{measure:.11e}"), -j

    without = goal.start.without_each([goal.features[j] for j in held])
    queue = sorted(place(j, rest.measure(goal.p)) for j, rest in zip(held, without, strict=True))
    while queue:
        j = -heapq.heappop(queue)[1]
        others = [k for k in held if k != j]
        measure = goal.measure(others)
        if queue and place(j, measure) > queue[0]:
            heapq.heappush(queue, place(j, measure))
        elif len(held) > goal.size or goal.is_met(measure):
            held = others
            yield Iteration("drop", [j], held, measure)
        else:
            return


def _shortest_prefix(goal: Goal, patterns: Patterns, enough: int) -> tuple[int, float]:
    """How many leading features `patterns` needs to meet the goal, and its measure then."""
    if not goal.is_met(patterns.measure(goal.p)):
        too_few = 0
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            trial = goal.split(patterns, range(too_few, middle))
            if goal.is_met(trial.measure(goal.p)):
                enough = middle
            else:
                too_few, patterns = middle, trial
        return enough, goal.split(patterns, [too_few]).measure(goal.p)
    return 0, patterns.measure(goal.p)


def _first_lowest(measured: Iterable[tuple[Chosen, float]]) -> tuple[Chosen, float]:
    best, least = Chosen(), math.inf
    for subset, measure in measured:
        if _is_below(measure, least):
            best, least = subset, measure
    return best, least


def _best_from(goal: Goal, size: int, first: int) -> tuple[Chosen, float]:
    """The best subset of `size` features that starts with `first`."""
    return _first_lowest(_subsets(goal, goal.split(goal.start, [first]), (first,), size - 1))


def _subsets(
    goal: Goal, patterns: Patterns, held: Chosen, more: int
) -> Iterator[tuple[Chosen, float]]:
    """Every way to add `more` later features to those `held`, with its measure."""
    if not more:
        yield held, patterns.measure(goal.p)
        return
    for j in range(held[-1] + 1, len(goal.features) - more + 1):
        trial = goal.split(patterns, [j])
        if not trial.same_as(patterns):  # else a smaller subset has the same measure
            yield from _subsets(goal, trial, (*held, j), more - 1)
