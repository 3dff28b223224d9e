"""A model as the content of a file, and back."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, NamedTuple, get_args, get_type_hints

import numpy as np

import statdisc
from statdisc.core.decision import Decision
from statdisc.core.errors import StatdiscError, quote, warn
from statdisc.core.method import PriorRule
from statdisc.core.search import Record, SearchedRule, Tuning, calibration_among, cut_among
from statdisc.core.types import Floats
from statdisc.formula.encoder import Encoder
from statdisc.model.assessor import Assessor
from statdisc.model.decisions import findings_to_save
from statdisc.model.family import family_named, method_name
from statdisc.model.model import Model, Overview
from statdisc.model.predictor import Predictor
from statdisc.model.saving import records
from statdisc.model.saving.encoder import SavedEncoder, load_encoder, save_encoder, unsaveable
from statdisc.model.saving.file import as_text, write_fit
from statdisc.model.saving.records import Json
from statdisc.model.saving.terms import Functions
from statdisc.resampling.estimates import BOUNDED, Estimate
from statdisc.resampling.findings import Findings
from statdisc.resampling.plan import scheme_key
from statdisc.resampling.scale import Scale
from statdisc.resampling.schemes import CV
from statdisc.resampling.spread import Spread
from statdisc.resampling.tally import Figures

#: Learning rows on which the stored terms are tried before a file is written.
_TRIED_ROWS = 200


class SavedEstimate(NamedTuple):
    """An `Estimate` without its cases."""

    name: str
    target: str
    figures: Figures
    cases: float
    spreads: dict[str, Spread]
    mixed: bool
    refits: int
    failed: int
    cautions: list[str]
    notes: list[str]
    findings: Findings


class Document(NamedTuple):
    """The content of a file. The method says what its `rule` and `statistics` are."""

    statdisc: str
    method: str
    settings: dict[str, Any]
    functions: list[str]
    encoder: SavedEncoder
    priors: Annotated[Floats, "classes"]
    priors_given: bool
    costs: Annotated[Floats, "classes classes"] | None
    rule: Json
    statistics: Json
    held_out: Json
    overview: Overview
    weights: str | None
    groups: str | None
    searches: list[Record]
    apparent: SavedEstimate | None
    no_information: SavedEstimate | None
    estimates: dict[str, SavedEstimate]
    order: list[str]  # in which the estimates were made


def save_model(model: Model[Any], path: Any) -> None:
    """The work of `Fit.save`. Nothing is written that would not open again."""
    functions: dict[str, Any] = {}
    content = records.write(_as_document(model, functions), Document)
    text = as_text(content)
    _check_terms(model, load_model(content, functions).predictor.encoder)
    if model.predictor.rule.holds_rows():
        warn(
            f"{model.method.title}: this rule consists of learning rows, so the file holds their "
            "values in the formula's columns, and their classes. Share it as you would the data."
        )
    write_fit(path, text)


def load_model(content: dict[str, Any], functions: Functions) -> Model[Any]:
    """The model in a file's content. Content that is not sound raises some exception."""
    saved: Document = records.read(content, Document, {}, "fit")
    if (family := family_named(saved.method)) is None:
        raise ValueError(f"this release has no method {quote(saved.method)}")
    method, encoder = family.method(**saved.settings), load_encoder(saved.encoder, functions)
    sizes = {"classes": len(encoder.classes), "columns": len(encoder.columns)}
    if len(saved.priors) != sizes["classes"]:
        raise ValueError("the priors do not fit the classes")
    rule, statistics, held_out = PriorRule(saved.priors), None, None
    if saved.rule is not None:
        rule = records.read(saved.rule, _returned_by(method.fit), sizes, "rule")
        rule.verify(encoder.columns)
        statistics = records.read(
            saved.statistics, _returned_by(family.statistics), sizes, "statistics"
        )
        held_out = records.read(saved.held_out, _returned_by(family.held_out), sizes, "held_out")
    priors = saved.priors, saved.priors_given
    decision = Decision(saved.costs, cut_among(saved.searches))
    if decision.cut and not 0 <= decision.cut.positive < sizes["classes"]:
        raise ValueError("the cut-off is for no class")
    calibration = calibration_among(saved.searches)
    predictor = Predictor(encoder, rule, *priors, decision, method.takes_missing, calibration)
    scale = Scale(*priors, saved.costs)
    resampled = {key: _load_estimate(saved.estimates[key], scale) for key in saved.order}
    fixed = [_load_estimate(each, scale) for each in (saved.apparent, saved.no_information) if each]
    overview, searches = saved.overview, list(map(_in_order, saved.searches))
    given = saved.weights, saved.groups, None, resampled, fixed
    assessor = Assessor(predictor, *given, of_moments=overview.source != "rows")
    return Model(family, method, predictor, overview, searches, assessor, statistics, held_out)


def _in_order(search: Record) -> Record:
    """The order of a tuning's keywords is that of its table, since JSON's objects keep none."""
    if not isinstance(search, Tuning):
        return search
    return replace(search, best={k: search.best[k] for k in search.table if k in search.best})


def as_if_loaded(model: Model[Any]) -> Model[Any]:
    """The model with what a file would keep of its rows, whether or not it can be saved."""
    old = model.assessor
    if old.training is None:
        return model

    def bare(estimate: Estimate, key: str = "") -> Estimate:
        return _load_estimate(_save_estimate(model, estimate, key), old.scale)

    resampled = {key: bare(each, key) for key, each in old.resampled.items()}
    saved = [bare(old.apparent), bare(old.no_information)]
    assessor = replace(old, training=None, resampled=resampled, saved=saved)
    own = not isinstance(model.predictor.rule, PriorRule)
    statistics, held_out = (model.statistics, model.held_out) if own else (None, None)
    return replace(model, assessor=assessor, saved_statistics=statistics, saved_held_out=held_out)


def _as_document(model: Model[Any], functions: dict[str, Any]) -> Document:
    family, predictor, assessor = model.family, model.predictor, model.assessor
    if family is None:
        raise StatdiscError(
            f"The method {method_name(model.method)} cannot be saved: a file holds no code, and so "
            "only statdisc's own methods. Keep the data and the script, or pickle the fit for use "
            "with the same versions."
        )
    encoder = save_encoder(predictor.encoder, functions)
    rule = statistics = held_out = None
    if not isinstance(predictor.rule, PriorRule):
        rule = records.write(predictor.rule, _returned_by(model.method.fit))
        statistics = records.write(model.statistics, _returned_by(family.statistics))
        found = _unless_changed(model, lambda: model.held_out, "typicality")
        held_out = records.write(found, _returned_by(family.held_out))
    apparent = no_information = None
    if assessor.saw_rows and _unless_changed(model, lambda: assessor.apparent, "apparent error"):
        apparent = _save_estimate(model, assessor.apparent)
        no_information = _save_estimate(model, assessor.no_information)
    return Document(
        statdisc=statdisc.__version__,
        method=family.name,
        settings=model.method.settings(),
        functions=sorted(functions),
        encoder=encoder,
        priors=predictor.priors,
        priors_given=predictor.priors_given,
        costs=predictor.decision.costs,
        rule=rule,
        statistics=statistics,
        held_out=held_out,
        overview=model.overview,
        weights=assessor.weights,
        groups=assessor.groups,
        searches=model.searches,
        apparent=apparent,
        no_information=no_information,
        estimates={key: _save_estimate(model, e, key) for key, e in assessor.resampled.items()},
        order=list(assessor.resampled),
    )


def _unless_changed(model: Model[Any], find: Callable[[], Any], what: str) -> Any:
    """What takes a pass over a source if no summary has made one; None if that is too late."""
    try:
        return find()
    except StatdiscError as error:
        if not model.streamed:
            raise
        warn(f"The rule is saved without its {what}, which needs the learning rows. {error}")
        return None


def _check_terms(model: Model[Any], stored: Encoder) -> None:
    """Refuse a term whose stored form gives other values on some of the learning rows."""
    if model.assessor.training is None:
        return
    design, encoder = model.assessor.training.design, model.predictor.encoder
    rows = np.arange(len(design.frame)) if design.rows is None else design.rows
    frame = design.frame.take(rows[:: 1 + len(rows) // _TRIED_ROWS])
    pairs = zip(*([e.response, *e.variables.values()] for e in (encoder, stored)), strict=True)
    for variable, copy in pairs:
        expected = variable.read(frame, strict=False)
        with suppress(StatdiscError):
            if np.allclose(copy.read(frame, strict=False), expected, 1e-9, equal_nan=True):
                continue
        raise unsaveable(variable, "Its stored form would give other values.")


def _save_estimate(model: Model[Any], estimate: Estimate, key: str = "") -> SavedEstimate:
    figures = Figures(estimate.shares, *map(estimate.figure, Figures._fields[1:]))
    spreads = {of: estimate.known_spread(of) for of in BOUNDED}
    findings = findings_to_save(model, estimate, usual=key == scheme_key(CV()))
    own: dict[str, Any] = {"figures": figures, "spreads": spreads, "findings": findings}
    rest = {name: getattr(estimate, name) for name in SavedEstimate._fields if name not in own}
    return SavedEstimate(**own | rest)


def _load_estimate(saved: SavedEstimate, scale: Scale) -> Estimate:
    fields = saved._asdict()
    blend, spreads = [(1, fields.pop("figures"))], fields.pop("spreads")
    if spreads.keys() != set(BOUNDED):
        raise ValueError(f"the estimate {quote(saved.name)} lacks an interval")
    fields["saved_findings"] = fields.pop("findings")
    return Estimate(blend=blend, scale=scale, saved_spreads=spreads, **fields)


def _returned_by(function: Callable[..., Any] | None) -> Any:
    """A method that may choose its own settings is saved as the one that it chose."""
    hint = type(None) if function is None else get_type_hints(function)["return"]
    return get_args(hint)[0] if SearchedRule in get_args(hint) else hint
