"""What a saved fit holds: from a fit's `Origin` to the file's fields, and back."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NamedTuple, get_args, get_type_hints

import numpy as np

import statdisc
from statdisc.assess.effective_size import EffectiveSize
from statdisc.assess.estimates import BOUNDED, Estimate
from statdisc.assess.findings import Findings
from statdisc.assess.plan import scheme_key
from statdisc.assess.priors_costs import PriorsCosts
from statdisc.assess.schemes import CV
from statdisc.assess.tally import Figures
from statdisc.base.errors import StatdiscError, quote, warn
from statdisc.base.types import Floats
from statdisc.calls.family import family_named, method_name
from statdisc.formula.profile import Profile
from statdisc.learn.method import PriorRule, is_built_in
from statdisc.learn.step import Kept, Transform, columns_after
from statdisc.origin.origin import Origin, Rows
from statdisc.origin.overview import Overview
from statdisc.origin.saved import Saved
from statdisc.pipeline.pipeline import Pipeline
from statdisc.pipeline.records import Record, Tuning
from statdisc.prep.components import Components
from statdisc.prep.covariates import Adjusted
from statdisc.prep.each_column import Logged, Scaled
from statdisc.prep.each_row import Filtered, LogRatios, RowScores
from statdisc.results.findings import findings_to_save
from statdisc.store import records
from statdisc.store.encoder import (
    SavedEncoder,
    SavedImputer,
    load_encoder,
    save_encoder,
    save_imputer,
    unsaveable,
    with_imputer,
)
from statdisc.store.file import file_text, write_fit_file
from statdisc.store.records import Json
from statdisc.store.terms import Functions

#: Learning rows on which the stored terms are tried before a file is written.
_TRIED_ROWS = 200
#: The built-in transforms by their stored names, which no class of a user's can have.
_TRANSFORMS: dict[str, type[Transform]] = {
    "kept columns": Kept,
    "prep.adjust": Adjusted,
    "prep.clr": LogRatios,
    "prep.log": Logged,
    "prep.pca": Components,
    "prep.savgol": Filtered,
    "prep.scale": Scaled,
    "prep.snv": RowScores,
}


class WrongClass(StatdiscError):
    """The class that `load` was given for a transform does not fit the file."""


class SavedEstimate(NamedTuple):
    """An `Estimate` without its cases."""

    name: str
    target: str
    figures: Figures
    cases: float
    effective_sizes: dict[str, EffectiveSize]
    mixed: bool
    refits: int
    failed: int
    cautions: list[str]
    notes: list[str]
    findings: Findings


class SavedTransform(NamedTuple):
    """The name of a `Transform`'s class, and its fields."""

    kind: str
    fields: Json


class Document(NamedTuple):
    """The content of a file. The method says what its `rule` and `statistics` are."""

    statdisc: str
    method: str
    settings: dict[str, Any]
    functions: list[str]
    imputer: SavedImputer | None
    encoder: SavedEncoder
    transforms: list[SavedTransform]
    priors: Annotated[Floats, "classes"]
    priors_given: bool
    costs: Annotated[Floats, "classes classes"] | None
    rule: Json
    statistics: Json
    held_out: Json
    overview: Overview
    profile: Profile | None
    weights: str | None
    groups: str | None
    searches: list[Record]
    apparent: SavedEstimate | None
    no_information: SavedEstimate | None
    estimates: dict[str, SavedEstimate]
    order: list[str]  # in which the estimates were made


def save_fit(origin: Origin[Any], path: Any) -> None:
    """Write the file of `Fit.save`, after checking that it would open again."""
    functions: dict[str, Any] = {}
    content = records.write(_as_document(origin, functions), Document)
    text = file_text(content)
    _check_stored(origin, origin_from(content, functions).pipeline)
    if origin.pipeline.rule.holds_rows():
        title = origin.pipeline.method.title
        warn(
            f"{title}: this rule consists of learning rows, so the file holds their "
            "values in the formula's columns, and their classes. Share it as you would the data."
        )
    write_fit_file(path, text)


def origin_from(content: dict[str, Any], functions: Functions) -> Origin[Any]:
    """The fit that a file's content describes. Unsound content may raise any exception."""
    saved: Document = records.read(content, Document, {}, "fit")
    if (family := family_named(saved.method)) is None:
        raise ValueError(f"this release has no method {quote(saved.method)}")
    method, encoder = family.method(**saved.settings), load_encoder(saved.encoder, functions)
    encoder = with_imputer(encoder, saved.imputer, functions)
    sizes = {"classes": len(encoder.classes), "columns": len(encoder.columns)}
    if len(saved.priors) != sizes["classes"]:
        raise ValueError("the priors do not fit the classes")
    transforms, columns = list[Transform](), encoder.columns
    for name, stored in saved.transforms:
        transforms.append(_load_transform(name, stored, functions, sizes))
        sizes["columns"] = len(columns := columns_after(transforms[-1], columns))
    rule, found = PriorRule(saved.priors), dict[str, Any]()
    if saved.rule is not None:
        rule = records.read(saved.rule, _returned_by(method.fit), sizes, "rule")
        rule.verify(columns)
        for name in ("statistics", "held_out"):
            hint = _returned_by(getattr(family, name))
            found[name] = records.read(getattr(saved, name), hint, sizes, name)
    given = saved.priors, saved.priors_given, saved.costs
    links = tuple(transforms), tuple(map(_in_order, saved.searches))
    pipeline = Pipeline(method, encoder.columns, rule, *given, *links, own_encoder=encoder)
    if pipeline.decision.cut and not 0 <= pipeline.decision.cut.positive < sizes["classes"]:
        raise ValueError("the cut-off is for no class")
    estimate = partial(_load_estimate, priors_costs=PriorsCosts.of(pipeline))
    found["estimates"] = {key: estimate(saved.estimates[key]) for key in saved.order}
    found["own"] = tuple(estimate(each) for each in (saved.apparent, saved.no_information) if each)
    found["profile"] = saved.profile and saved.profile.verified(encoder)
    return Saved(family, pipeline, saved.overview, saved.weights, saved.groups, **found)


def _in_order(search: Record) -> Record:
    """A tuning's keywords in the order of its table, since JSON's objects keep no order."""
    if not isinstance(search, Tuning):
        return search
    return replace(search, best={k: search.best[k] for k in search.table if k in search.best})


def as_if_loaded(origin: Origin[Any]) -> Origin[Any]:
    """The fit without its rows, as if saved and loaded, even if it cannot be saved."""
    if not isinstance(origin, Rows):
        return origin

    def bare(estimate: Estimate, key: str = "") -> Estimate:
        return _load_estimate(_save_estimate(origin, estimate, key), origin.priors_costs)

    return Saved(
        *(origin.family, origin.pipeline, origin.overview),
        *(origin.weights, origin.groups, origin.in_sklearn),
        estimates={key: bare(each, key) for key, each in origin.estimates.items()},
        cache=origin.cache,
        statistics=origin.statistics,
        held_out=origin.held_out,
        profile=origin.profile,
        own=(bare(origin.apparent), bare(origin.no_information)),
    )


def _as_document(origin: Origin[Any], functions: dict[str, Any]) -> Document:
    family, pipeline = origin.family, origin.pipeline
    if family is None:
        raise StatdiscError(
            f"The method {method_name(pipeline.method)} cannot be saved: a file holds no code, and "
            "so only statdisc's own methods. Keep the data and the script, or pickle the fit for "
            "use with the same versions."
        )
    encoder = save_encoder(pipeline.encoder, functions)
    transforms = [_save_transform(each, functions) for each in pipeline.transforms]
    rule = statistics = held_out = None
    if not isinstance(pipeline.rule, PriorRule):
        rule = records.write(pipeline.rule, _returned_by(origin.pipeline.method.fit))
        statistics = records.write(origin.statistics, _returned_by(family.statistics))
        found = origin.before_saving(lambda: origin.held_out, "typicality")
        held_out = records.write(found, _returned_by(family.held_out))
    apparent = no_information = None
    profile = None if origin.has_apparent else origin.profile
    if origin.has_apparent and origin.before_saving(lambda: origin.apparent, "apparent error"):
        apparent = _save_estimate(origin, origin.apparent)
        no_information, profile = _save_estimate(origin, origin.no_information), origin.profile
    return Document(
        statdisc=statdisc.__version__,
        method=family.name,
        settings=origin.pipeline.method.settings(),
        functions=sorted(functions),
        imputer=save_imputer(pipeline.encoder, functions),
        encoder=encoder,
        transforms=transforms,
        priors=pipeline.priors,
        priors_given=pipeline.priors_given,
        costs=pipeline.costs,
        rule=rule,
        statistics=statistics,
        held_out=held_out,
        overview=origin.overview,
        profile=profile,
        weights=origin.weights,
        groups=origin.groups,
        searches=list(pipeline.records),
        apparent=apparent,
        no_information=no_information,
        estimates={key: _save_estimate(origin, e, key) for key, e in origin.estimates.items()},
        order=list(origin.estimates),
    )


def _save_transform(transform: Transform, functions: dict[str, Any]) -> SavedTransform:
    """A user's own class is named among the `functions`, which `load` must be given."""
    kind, name = type(transform), transform.title
    if own := next((known for known, each in _TRANSFORMS.items() if each is kind), None):
        return SavedTransform(own, records.write(transform, kind))
    if is_built_in(transform):
        raise StatdiscError(
            f"The step {name} cannot be saved: a file holds no code, and so none of "
            "scikit-learn's. Use the steps of sd.prep, or pickle the fit for the same versions."
        )
    if functions.setdefault(name, kind) is not kind:
        raise StatdiscError(f"Two of the fit's classes or functions are named {quote(name)}.")
    try:
        records.read(stored := records.write(transform, kind), kind, {}, name)
    except (TypeError, ValueError, NameError, StopIteration) as error:
        raise _unsaveable_transform(name, error) from error
    return SavedTransform(name, stored)


def _unsaveable_transform(name: str, why: object) -> StatdiscError:
    return StatdiscError(
        f"{name} cannot be saved: {why}. It must be a dataclass that keeps its arguments as they "
        "are, each annotated with its type: np.ndarray, float, int, bool, str, or a list of those."
    )


def _load_transform(name: str, stored: Json, functions: Functions, sizes: records.Sizes) -> Any:
    if name in _TRANSFORMS:
        (transform := records.read(stored, _TRANSFORMS[name], sizes, name)).verify()
        return transform
    kind = functions[name]
    try:
        if not (isinstance(kind, type) and issubclass(kind, Transform)):
            raise TypeError("it is no subclass of Transform")
        return records.read(stored, kind, sizes, name)
    except (TypeError, ValueError) as error:
        raise WrongClass(
            f"The class given for {quote(name)} is not the one that was saved: {error}."
        ) from error


def _check_stored(origin: Origin[Any], stored: Pipeline[Any]) -> None:
    """Refuse a term or transform whose stored form gives other values on some learning rows."""
    if not isinstance(origin, Rows):
        return
    design, encoder = origin.design, origin.pipeline.encoder
    rows = np.arange(len(design.frame)) if design.rows is None else design.rows
    frame = design.frame.take(rows[:: 1 + len(rows) // _TRIED_ROWS])
    variables = ([e.response, *e.variables.values()] for e in (encoder, stored.encoder))
    for variable, copy in zip(*variables, strict=True):
        expected = variable.read(frame, strict=False)
        with suppress(StatdiscError):
            if np.allclose(copy.read(frame, strict=False), expected, 1e-9, equal_nan=True):
                continue
        raise unsaveable(variable, "Its stored form would give other values.")
    if not stored.transforms:
        return
    X = encoder.encode(frame, keep_missing=stored.takes_missing, strict=False).X
    for transform, again in zip(origin.pipeline.transforms, stored.transforms, strict=True):
        found, X = again.apply(np.copy(X)), np.array(transform.apply(np.copy(X)), dtype=float)
        if np.shape(found) != X.shape or not np.allclose(found, X, 1e-9, 0, equal_nan=True):
            raise _unsaveable_transform(type(transform).__name__, "it would load with other values")


def _save_estimate(origin: Origin[Any], estimate: Estimate, key: str = "") -> SavedEstimate:
    figures = Figures(estimate.shares, *map(estimate.figure, Figures._fields[1:]))
    sizes = {of: estimate.known_size(of) for of in BOUNDED}
    findings = findings_to_save(origin, estimate, usual=key == scheme_key(CV()))
    made = ("figures", "effective_sizes", "findings")
    rest = {name: getattr(estimate, name) for name in SavedEstimate._fields if name not in made}
    return SavedEstimate(figures=figures, effective_sizes=sizes, findings=findings, **rest)


def _load_estimate(saved: SavedEstimate, priors_costs: PriorsCosts) -> Estimate:
    fields = saved._asdict()
    blend, effective_sizes = [(1, fields.pop("figures"))], fields.pop("effective_sizes")
    if effective_sizes.keys() != set(BOUNDED):
        raise ValueError(f"the estimate {quote(saved.name)} lacks an interval")
    fields["saved_findings"] = fields.pop("findings")
    return Estimate(blend=blend, priors_costs=priors_costs, saved_sizes=effective_sizes, **fields)


def _returned_by(function: Callable[..., Any] | None) -> Any:
    """The type that a function returns. Of ``Rule | Pipeline`` it is the rule's, which is saved."""
    hint = type(None) if function is None else get_type_hints(function)["return"]
    return get_args(hint)[0] if Pipeline[Any] in get_args(hint) else hint
