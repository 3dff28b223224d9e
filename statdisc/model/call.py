"""The arguments of a fit, kept so that it can be made again with changes."""

from __future__ import annotations

from collections import ChainMap
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from statdisc.core.checks import check_choice, check_keywords
from statdisc.core.errors import StatdiscError, listing
from statdisc.core.method import Method
from statdisc.core.sample import Sample
from statdisc.core.types import Costs, Data, Groups, Missing, Priors, Subset, Weights
from statdisc.formula.algebra import fill_dots
from statdisc.formula.design import Design, Handling, build_design, without_constant_columns
from statdisc.formula.frame import Frame
from statdisc.formula.names import callers_scope
from statdisc.model.arguments import read_costs, read_priors
from statdisc.model.family import Family

_ROW_ARGUMENTS = {"data", "weights", "groups", "subset", "missing"}
_COMMON = _ROW_ARGUMENTS | {"priors", "costs"}


@dataclass(frozen=True, eq=False)
class Call:
    """Everything that a fitting function was given, apart from the data."""

    family: Family | None
    method: Method
    formula: str
    priors: Priors = None
    costs: Costs = None
    weights: Weights = None
    groups: Groups = None
    subset: Subset = None
    missing: Missing = "auto"

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, ["auto", "drop", "raise"])
        for name in ("priors", "costs", "weights", "groups", "subset"):  # safe from later edits
            object.__setattr__(self, name, deepcopy(getattr(self, name)))

    @property
    def handling(self) -> Handling:
        """What becomes of incomplete rows."""
        if self.missing != "auto":
            return self.missing
        return "keep" if self.method.base.takes_missing else "drop"

    @property
    def row_columns(self) -> list[str]:
        """The columns of weights and groups, which a dot leaves out."""
        return [name for name in (self.weights, self.groups) if isinstance(name, str)]

    def design(
        self, data: Data | Frame | None, scope: Any = None, formula: str | None = None
    ) -> Design:
        """The design for this call, with its priors and costs."""
        coding = self.method.base.coding
        design = build_design(
            formula or self.formula,
            data,
            coding=coding,
            missing=self.handling,
            weights=self.weights,
            groups=self.groups,
            subset=self.subset,
            scope=scope,
        )
        design = without_constant_columns(design)
        constant = design.left_out
        if not design.sample.columns and (constant or coding != "regression"):
            why = f"{listing(constant)} never vary" if constant else "the formula has no terms"
            raise StatdiscError(f"There is nothing to tell the classes apart by: {why}.")
        return self.with_priors_and_costs(design)

    def changed(
        self, design: Design, formula: str | None, changes: dict[str, Any]
    ) -> tuple[Call, Design]:
        """The call after `Fit.update`, and its design, which is rebuilt only if it must be."""
        check_keywords("update", changes, [*sorted(_COMMON), *self.method.settings()])
        common = {name: value for name, value in changes.items() if name in _COMMON - {"data"}}
        settings = {name: value for name, value in changes.items() if name not in _COMMON}
        method = self.method.with_settings(**settings) if settings else self.method
        call = replace(self, method=method, **common)
        old = design.formula.without(call.row_columns)
        text = self.formula if formula is None else fill_dots(formula, old)
        call = replace(call, formula=text)
        if formula is None and not _ROW_ARGUMENTS & changes.keys():
            return call, call.with_priors_and_costs(design)
        scope = ChainMap(design.constants, callers_scope())  # type: ignore[arg-type]
        if changes.get("data") is not None:
            rebuilt = call.design(changes["data"], scope)
        else:  # a dot keeps the meaning that it had
            rebuilt = call.design(design.frame, scope, None if formula else old.text())
        if text not in (formula, self.formula):
            call = replace(call, formula=rebuilt.formula.text())
        swept = old.swept | rebuilt.formula.swept
        return call, replace(rebuilt, formula=rebuilt.formula._replace(swept=swept))

    def with_priors_and_costs(self, design: Design) -> Design:
        classes = design.sample.classes
        priors = self.method.base.default_priors if self.priors is None else self.priors
        given, costs = read_priors(priors, classes), read_costs(self.costs, classes)
        return replace(design, sample=replace(design.sample, given_priors=given, costs=costs))


class Training(NamedTuple):
    """What a fit was learned from, so that it can be learned again.

    `method` is the call's, ready to run without the frame. `sample` is the design's, cut to the
    columns that the rule reads.
    """

    call: Call
    method: Method
    design: Design
    sample: Sample
