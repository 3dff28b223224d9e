"""The arguments of a fit, kept so that it can be made again with changes."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from statdisc.base.checks import check_choice, check_keywords
from statdisc.base.errors import AllRowsNeeded, StatdiscError, listing
from statdisc.base.types import Costs, Data, Groups, Missing, Priors, Subset, Weights
from statdisc.calls.arguments import read_costs, read_priors
from statdisc.calls.family import Family
from statdisc.calls.steps import with_steps
from statdisc.formula.algebra import Formula, fill_dots, has_dot, sides
from statdisc.formula.building import Design
from statdisc.formula.design import build_design
from statdisc.formula.names import callers_scope, columns_given, resolve, response_columns
from statdisc.formula.screening import Handling, check_order
from statdisc.formula.withheld import not_in_pickle
from statdisc.frames.frame import Frame, is_vector
from statdisc.frames.reading import lazy_engine, read_frame
from statdisc.learn.method import Method
from statdisc.learn.sample import Sample
from statdisc.pipeline.prepared import steps_of
from statdisc.pipeline.wrappers import Wrapper, label_columns

_ROW_ARGUMENTS = {"data", "weights", "groups", "subset", "missing"}
_VECTORS = ("weights", "groups", "subset")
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
    in_sklearn: bool = False  # as in `Origin`

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, ["auto", "drop", "raise", "impute"])
        for name in ("priors", "costs", "weights", "groups", "subset"):  # safe from later edits
            if not (hasattr(value := getattr(self, name), "dask") or lazy_engine(value)):
                object.__setattr__(self, name, deepcopy(value))

    @property
    def handling(self) -> Handling:
        """What becomes of incomplete rows."""
        if self.missing != "auto":
            return self.missing
        return "keep" if self.method.takes_missing else "drop"

    @property
    def not_in_dot(self) -> list[Any]:
        """What a dot leaves out besides the response: weights, groups, and a search's own."""
        return [self.weights, self.groups, *label_columns(self.method)]

    def design(
        self,
        data: Data | Frame | None,
        scope: Mapping[str, Any] | None = None,
        formula: str | None = None,
        not_in_dot: Sequence[str] = (),
    ) -> Design:
        """The design for this call, with its priors and costs."""
        coding, formula = self.method.base.coding, formula or self.formula
        build: Callable[..., Design] = build_design
        if lazy_engine(data):
            from statdisc.streams.design import stream_design

            if self.missing == "impute":
                raise AllRowsNeeded("missing='impute'", "Dropping incomplete rows does not.")
            summand = self.method.first_sums()
            build = partial(stream_design, first_sums=lambda _: summand)
        steps = steps_of(self.method)
        design = build(
            formula,
            data,
            coding=coding,
            missing=self.handling,
            weights=self.weights,
            groups=self.groups,
            subset=self.subset,
            scope=scope,
            not_in_dot=[*not_in_dot, *label_columns(self.method)],
            covariates=list(filter(None, (step.further_terms for step in steps))),
        )
        design = design if steps else design.without_constant_columns()  # snv, say, needs them all
        constant = design.left_out
        has_null_model = coding == "regression" or self.method.base.is_ordinal
        if not design.sample.columns and (constant or not has_null_model):
            why = f"{listing(constant)} never vary" if constant else "the formula has no terms"
            said = [f"There is nothing to tell the classes apart by: {why}."]
            raise StatdiscError(" ".join(said + design.formula.cautions()))
        return self.with_priors_and_costs(design)

    def changed(
        self, design: Design, formula: str | None, changes: dict[str, Any]
    ) -> tuple[Call, Design]:
        """The call after `Fit.update`, and its design, which is rebuilt only if it must be."""
        method = (
            with_steps(self.method, changes["prepare"]) if "prepare" in changes else self.method
        )
        check_keywords("update", changes, [*sorted(_COMMON), "prepare", *method.settings()])
        rebuild = formula is not None or changes.keys() & {"prepare", *_ROW_ARGUMENTS}
        changes = {name: value for name, value in changes.items() if name != "prepare"}
        common = {name: value for name, value in changes.items() if name in _COMMON - {"data"}}
        settings = {name: value for name, value in changes.items() if name not in _COMMON}
        method = method.with_settings(**settings) if settings else method
        call = replace(self, method=method, **common)
        if not rebuild:
            return call.on(design)
        call = _after_pickling(self, call, design, changes)
        return call.rebuilt(design, formula, changes.get("data"))

    def on(self, design: Design) -> tuple[Call, Design]:
        """The call on the rows of a design that was made for another method, priors or costs."""
        kept = design.formula.without(columns_given(design.frame, label_columns(self.method)))
        if not design.serves(self.method) or kept.terms != design.formula.terms:
            return self.rebuilt(design, None, None)
        return self, self.with_priors_and_costs(design)

    def rebuilt(self, design: Design, new: str | None, data: Data | None) -> tuple[Call, Design]:
        """The call with a `new` formula or `data`, or with the design's, and a fresh design."""
        scope = ChainMap(design.constants, callers_scope())  # type: ignore[arg-type]
        withheld = design.withheld
        if withheld and withheld.constants:
            raise not_in_pickle("Fitting again", f"{listing(withheld.constants)} from the scope")
        source = design.source if data is None else data
        frame = design.frame if data is None else header_of(data)
        if new is None and has_dot(self.formula) and not (withheld and data is None):
            # What the dot left out stays out: the weights of one fit are no predictor of the next.
            every = [*design.frame.own_names, *design.frame.withheld]
            spared = [name for name in every if name not in design.formula.from_dot]
            rebuilt = self.design(source, scope, None, spared)
            left = design.formula.identifiers
            kept = [
                n for n in left if n in frame and n not in columns_given(frame, self.not_in_dot)
            ]
            formula = rebuilt.formula._replace(identifiers=(*kept, *rebuilt.formula.identifiers))
            return self, replace(rebuilt, formula=formula)
        old = design.formula.without(columns_given(frame, self.not_in_dot))
        if new is not None:
            text = fill_dots(new, _beside_response(old, new, frame, scope))
        else:  # written out, the terms find the vectors that they took from the scope
            text = self.formula if data is not None and old == design.formula else old.text()
        rebuilt = self.design(source, scope, text)
        unchanged = new is None and old == design.formula
        shown = self.formula if unchanged else new if text == new else rebuilt.formula.text()
        formula = rebuilt.formula._replace(from_dot=old.from_dot | rebuilt.formula.from_dot)
        formula = formula._replace(absent=()) if new and has_dot(new) else formula
        if withheld and data is None:
            rebuilt = rebuilt.built_from(design)
            formula = old if unchanged else formula
        return replace(self, formula=shown), replace(rebuilt, formula=formula)

    def bare(self, ready: Method, sample: Sample) -> Call:
        """The call for a pickle, with any vectors only for the sample's rows, and as codes."""
        vectors = {"weights": sample.w, "groups": sample.groups, "subset": sample.w > 0}
        given: Any = {
            name: each for name, each in vectors.items() if is_vector(getattr(self, name))
        }
        return replace(self, method=_with_codes(self.method, ready), **given)

    def with_priors_and_costs(self, design: Design) -> Design:
        classes = design.sample.classes
        if self.method.base.is_ordinal:
            check_order(design.encoder.response)
        priors = self.method.base.default_priors if self.priors is None else self.priors
        given, costs = read_priors(priors, classes), read_costs(self.costs, classes)
        return replace(design, sample=replace(design.sample, given_priors=given, costs=costs))


def header_of(data: Data) -> Frame:
    """The data as a frame; of a source, only the columns' names and types."""
    if not lazy_engine(data):
        return read_frame(data)
    from statdisc.streams.stream import Stream

    return Stream(data).header


def _after_pickling(old: Call, new: Call, design: Design, changes: dict[str, Any]) -> Call:
    """The `new` call, with its vectors cut to a pickle's rows. It is refused if it needs more."""
    if design.withheld is None or design.withheld.rows is None:
        return new
    if changes.get("data") is not None:
        if vectors := [n for n in _VECTORS if is_vector(getattr(old, n)) and n not in changes]:
            raise StatdiscError(
                f"A pickle holds {listing(vectors)} only for the rows that the fit used. "
                "Pass that again beside the data."
            )
        return new
    if "subset" in changes and np.shape(new.subset) != (len(design.frame),):  # type: ignore[arg-type]
        raise not_in_pickle("Another subset", "rows that the fit did not use")
    if design.withheld.dropped and changes.keys() & {"weights", "missing"}:
        raise not_in_pickle("This change", "the rows that the fit dropped")
    return replace(new, **{name: design.for_frame(getattr(new, name)) for name in _VECTORS})


def _beside_response(old: Formula, new: str, frame: Frame, scope: Mapping[str, Any]) -> Formula:
    """The old formula without the terms that read the response of the `new` one."""
    left = sides(new)[0]
    if [token.text for token in left] in ([], ["."]):
        return old
    alone, frame = resolve(f"{new[: left[-1].end]} ~ 1", frame, scope)
    if alone.response == old.response:
        return old
    return old.not_reading(response_columns(alone.response, frame))


def _with_codes(given: Method, ready: Method) -> Method:
    """The `given` method, with a search's groups or folds as the codes that `ready` has."""
    if not (isinstance(given, Wrapper) and isinstance(ready, Wrapper)):
        return given
    how = getattr(given, "how", None)
    vectors = any(is_vector(getattr(how, name, None)) for name in ("groups", "folds"))
    coded = {"how": ready.how} if vectors else {}  # type: ignore[attr-defined]
    return replace(given, method=_with_codes(given.method, ready.method), **coded)
