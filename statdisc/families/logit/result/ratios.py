"""A logit's odds ratios by variable, with the words that say what each row compares."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats
from statdisc.families.logit.contrasts import Contrasts, short_number
from statdisc.families.logit.curves import Curves
from statdisc.origin.origin import Origin
from statdisc.report.content import Table
from statdisc.report.names import Names
from statdisc.results.about import steps_in_words, variables_of

_CHANGES = ["per", "from", "to"]
_CURVES = {
    "rcs": "restricted cubic spline",
    "ns": "natural spline",
    "bs": "B-spline",
    "poly": "polynomial",
}
#: The variables with which a row interacts, each with the value at which the row holds.
Held = tuple[tuple[str, str], ...]


def as_steps(per: Any) -> Mapping[str, Any]:
    """The user's ``per``."""
    if not isinstance(per, Mapping | None):
        raise StatdiscError(f"per must be like {{'age': 10}}, not {quote(per)}.")
    return per or {}


@dataclass(frozen=True, eq=False)
class OddsRatios:
    """The rows of a fit whose coefficients for one class have these `terms`."""

    origin: Origin[Any]
    curves: Curves
    terms: list[str]
    per: Mapping[str, Any]

    @property
    def are_the_terms(self) -> bool:
        """Whether each row is just one coefficient."""
        return not self.per and not self.curves.bent

    @cached_property
    def _contrasts(self) -> Contrasts:
        profile = partial(self.origin.known_profile, "An odds ratio along a curve")
        return Contrasts(self.origin.pipeline, self.curves, self.per, profile)

    @cached_property
    def _rows(self) -> dict[str, tuple[Floats, str, tuple[float, float]]]:
        """By name: the weights of the coefficients, the name as it is shown, and step and start."""
        kept = self.origin.pipeline.rule.basis.kept.tolist()
        first = len(self.terms) - len(kept)  # any intercept
        rows = (
            {"Intercept": (np.eye(1, len(self.terms))[0], "Intercept", (np.nan, np.nan))}
            if first
            else {}
        )
        for name, row in self._contrasts.rows.items():
            if row.weights.keys() & {*kept}:
                weights = np.r_[[0.0] * first, [row.weights.get(j, 0) for j in kept]]
                rows[name] = weights, row.shown, row.change
        return rows

    @property
    def names(self) -> list[str]:
        return self.terms if self.are_the_terms else list(self._rows)

    @property
    def matrix(self) -> Floats:
        """Rows by coefficients."""
        return np.array([weights for weights, _, _ in self._rows.values()])

    @cached_property
    def shown(self) -> dict[str, str]:
        """Each row's name with its change, such as ``age[per 10]:sex[T.male]``."""
        if self.are_the_terms:
            return {name: name for name in self.terms}
        return {name: shown for name, (_, shown, _) in self._rows.items()}

    def table(self, wald: pd.DataFrame) -> pd.DataFrame:
        """The odds ratios from the Wald tests of the rows, class after class."""
        with np.errstate(over="ignore"):
            table = np.exp(wald[["estimate", "lower", "upper"]])
        table = table.rename(columns={"estimate": "odds_ratio"}).assign(p=wald["p"])
        if self.are_the_terms:
            return table
        step, start = np.array([change for _, _, change in self._rows.values()]).T
        changes = np.tile(np.c_[step, start, start + step], (len(wald) // len(step), 1))
        return table.assign(**pd.DataFrame(changes, wald.index, _CHANGES).dropna(axis=1, how="all"))

    @property
    def view(self) -> Callable[[Table], Table]:
        """What prints such a table with the changes in its rows' names."""
        return partial(_with_changes_in_names, {k: v for k, v in self.shown.items() if k != v})

    @cached_property
    def _variables(self) -> Names:
        return variables_of(self.origin.pipeline.encoder)

    @cached_property
    def _parts(self) -> dict[str, dict[str, str | None]]:
        """The variables of each row, with their levels; nothing if no row is a product."""
        if not any(":" in name for name in self.shown):
            return {}
        return {name: dict(self._variables.parts(shown)) for name, shown in self.shown.items()}

    @cached_property
    def _products(self) -> list[dict[str, str | None]]:
        return [parts for parts in self._parts.values() if len(parts) > 1]

    @property
    def _in_typical_case(self) -> set[str]:
        return set() if self.are_the_terms else {*self._contrasts.in_typical_case}

    @cached_property
    def held(self) -> dict[str, Held]:
        """For each row that is part of a product, where the product's other variables are."""
        sets = list(dict.fromkeys(tuple(parts) for parts in self._products))
        values = {name: self._value_held(name) for each in sets for name in each}
        typical, found = self._in_typical_case, {}
        for name, parts in self._parts.items():
            others = (n for each in sets if parts.keys() < {*each} for n in each if n not in parts)
            if parts and name not in typical:
                found[name] = tuple((n, values[n]) for n in dict.fromkeys(others))
        return {name: held for name, held in found.items() if held}

    def _value_held(self, name: str) -> str:
        if not self.are_the_terms and name in self._contrasts.medians:
            return short_number(self._contrasts.medians[name])
        if name not in self._variables.made or not (levels := self._variables.made[name].levels):
            return "0"
        seen = {parts.get(name) for parts in self._products}
        left = [str(level) for level in levels if not {f"T.{level}", str(level)} & seen]
        return left[0] if len(left) == 1 else "its mean"  # as under contr.sum

    def remarks(self) -> Iterator[str]:
        """What a reader must know of the rows, but for where they are `held`."""
        pipeline, made = self.origin.pipeline, self._variables.made
        for name in () if self.are_the_terms else self.curves.bent:
            if name in self._rows:
                own = [
                    pipeline.encoder.variables[v].name
                    for v in pipeline.encoder.numeric_readers(name)
                ]
                kind = _CURVES.get(own[0].partition("(")[0].rpartition(":")[2], "curve")
                size = f" with {self.curves.width(name)} df" * self.curves.stands_alone(name)
                kind = f"a {kind}{size}"
                kind = self._variables.term(own[0]) if self.curves.width(name) == 1 else kind
                ends = "" if name in self.per else ", and is compared between its quartiles"
                yield f"{quote(name)} enters as {kind}{ends}."
        nested = [
            any(n in made and str(x) in map(str, made[n].levels) for n, x in each.items())
            for each in self._products
        ]
        if self._products and not any(nested):
            yield "The row of an interaction is a ratio of odds ratios."
        if (typical := self._in_typical_case) and (
            pipeline.transforms or any(len(x) > 1 and x & typical for x in self.curves.inputs)
        ):
            yield "A change between two values is that of an otherwise typical case."
        if steps := steps_in_words(pipeline):
            yield f"The terms are as they come out of {steps}."

    def where_held(self) -> Iterator[str]:
        """`held` in sentences, one for each term."""
        terms = {tuple(self._parts[name]): held for name, held in self.held.items()}
        for variables, held in terms.items():
            at = " and ".join(f"{quote(name)} is {value}" for name, value in held)
            yield f"That of {quote(':'.join(variables))} holds where {at}."


def _with_changes_in_names(shown: Mapping[str, str], table: Table) -> Table:
    frame = table.shown.drop(columns=_CHANGES, errors="ignore")
    level = "term" if frame.index.nlevels > 1 else None
    return replace(table, printed=frame.rename(index=shown, level=level))
