"""Choosing a method's keywords by resampling, as a method, so that resampling repeats it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core import limits
from statdisc.core.checks import check_choice, check_keywords
from statdisc.core.errors import StatdiscError, count
from statdisc.core.method import Method
from statdisc.core.sample import Sample
from statdisc.core.search import Choice, Search, Tuning
from statdisc.resampling.refits import Effort
from statdisc.resampling.resolve import as_scheme
from statdisc.workflows.judge import LOSSES, Verdict, judge

_RULES = {"min": "the least", "1se": "the simplest within one standard error of the least"}


@dataclass(frozen=True)
class Tuned(Search):
    """The settings of `statdisc.tune`."""

    grid: Mapping[str, Sequence[Any]]
    how: Any = "cv"
    by: str = "error"
    rule: str = "min"

    def __post_init__(self) -> None:
        as_scheme(self.how)
        check_choice("by", self.by, LOSSES)
        check_choice("rule", self.rule, _RULES)

    def choose(self, sample: Sample) -> Choice:
        points = [dict(zip(self.grid, v, strict=True)) for v in product(*self.grid.values())]
        candidates = [self.method.with_settings(**point) for point in points]
        scheme, effort = as_scheme(self.how), Effort(self.n_jobs, self.progress)
        verdicts = judge(candidates, sample, scheme, self.by, effort)
        best = self._best(candidates, verdicts)

        table = pd.DataFrame({name: _column([p[name] for p in points]) for name in self.grid})
        table[self.by] = [verdict.loss for verdict in verdicts]
        table["se"] = [verdict.se for verdict in verdicts]
        table["failed"] = [verdict.failed for verdict in verdicts]
        table["chosen"] = np.arange(len(points)) == best
        name = scheme._plan(sample.as_cases()[0]).name
        description = f"{name}; * marks {_RULES[self.rule]} {self.by.replace('_', ' ')}"
        record = Tuning(description, table, points[best], self.by)
        return Choice(candidates[best], None, record, _cautions(verdicts))

    def with_settings(self, **changes: Any) -> Any:
        """A keyword that is set is no longer tuned."""
        changed = super().with_settings(**changes)
        grid = {name: values for name, values in changed.grid.items() if name not in changes}
        return replace(changed, grid=grid) if grid else changed.method

    def _best(self, candidates: Sequence[Method], verdicts: Sequence[Verdict]) -> int:
        """Only candidates with the fewest failures compete: the others skipped some rows."""
        judged = [c for c, verdict in enumerate(verdicts) if not math.isnan(verdict.loss)]
        if not judged:
            raise StatdiscError(f"No candidate could be judged. {verdicts[0].why}")
        fewest = min(verdicts[c].failed for c in judged)
        rivals = [c for c in judged if verdicts[c].failed == fewest]

        def simplest_within(bound: float) -> int:
            near = [c for c in rivals if verdicts[c].loss <= bound * (1 + 1e-9)]
            return min(near, key=lambda c: (candidates[c].flexibility(), verdicts[c].loss))

        least = simplest_within(min(verdicts[c].loss for c in rivals))
        if self.rule == "min":
            return least
        return simplest_within(verdicts[least].loss + verdicts[least].se)


def read_grid(method: Method, given: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The values to try for each keyword. A single value is a list of one."""
    known = method.settings()
    if not given:
        own = list(method.base.settings())
        hint = f"as in {own[0]}=[...]" if own else "but this method has no keywords"
        raise StatdiscError(f"tune needs values to try, {hint}.")
    check_keywords(method.base.title, given, known)
    grid = {}
    for name, values in given.items():
        several = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
        listed = islice(values, limits.GRID + 1) if several else [values]
        grid[name] = [v.item() if isinstance(v, np.generic) else v for v in listed]
        if not grid[name]:
            raise StatdiscError(f"There are no values to try for {name}.")
    if math.prod(map(len, grid.values())) > limits.GRID:
        raise StatdiscError(f"The grid passes the limit of {limits.GRID:,} candidates.")
    return grid


def _column(values: list[Any]) -> pd.Series:
    """None stays None, where pandas would make it NaN."""
    return pd.Series(values, dtype=object if any(v is None for v in values) else None)


def _cautions(verdicts: Sequence[Verdict]) -> list[str]:
    reasons = [verdict.why for verdict in verdicts if verdict.failed]
    if not reasons:
        return []
    return [
        f"Refits failed for {len(reasons):,} of {count(len(verdicts), 'candidate')}, and the "
        f"choice is among those with the fewest failures. {reasons[0]}"
    ]
