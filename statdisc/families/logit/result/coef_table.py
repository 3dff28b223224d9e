"""Odds ratios as a journal prints them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.base.checks import check_flag, check_integer, with_keyword_hints
from statdisc.base.errors import StatdiscError, nearest, quote
from statdisc.families.logit.result.multilogit import LogitFit
from statdisc.families.logit.result.shared import LikelihoodFit
from statdisc.fits.fit import Fit, origin_of
from statdisc.formula.encoder import Encoder
from statdisc.origin.overview import Overview
from statdisc.report.content import Content, Table
from statdisc.report.names import GivenLabels, Names
from statdisc.report.report import Report
from statdisc.results.about import title_of, variables_of

_INDENT = "\N{EM SPACE}"


@with_keyword_hints
def coef_table(
    fits: Fit[Any] | Mapping[Any, Fit[Any]],
    labels: GivenLabels = None,
    digits: int = 2,
    *,
    per: Mapping[str, float | tuple[float, float]] | None = None,
    alpha: float = 0.05,
    p: bool = False,
) -> Report:
    """The table of odds ratios that a journal prints, with classes or models side by side.

    Each cell is "OR (95% CI)", from `LogitFit.odds_ratios`. A factor has a row for each level, with
    its reference. The table ends with the number of cases, and its note says how it was fitted.

    Parameters
    ----------
    fits : Fit or mapping
        A fit of `multilogit` or `ordinal`, or several by their names.
    labels : mapping, optional
        Your words for variables, levels and classes, as in `Report.relabel`.
    digits : int
        The decimals. A cell gets more if its bounds could not otherwise be told apart.
    per : mapping, optional
        The steps of some variables, as in `LogitFit.odds_ratios`.
    alpha : float
        The intervals have level ``1 - alpha``.
    p : bool
        Whether each column is followed by its p-values.

    Returns
    -------
    Report
        With one table of text, "Odds ratios".

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.multilogit("risk ~ housing + age", sd.datasets.load("south_german"))
    >>> table = sd.coef_table(fit, {"housing": "Home", "age": "Age, years"}, per={"age": 10})
    >>> table.tables["Odds ratios"].iloc[:, 0].tolist()
    ['', '1 (reference)', '1.64 (1.15, 2.33)', '0.70 (0.42, 1.18)', '1.24 (1.08, 1.42)', '1,000']
    >>> table.to_docx("table2.docx")
    """
    check_integer("digits", digits, 1, 10)
    check_flag("p", p)
    named = dict(fits) if isinstance(fits, Mapping) else {None: fits}
    if not named or not all(isinstance(fit, LikelihoodFit) for fit in named.values()):
        other = next((fit for fit in named.values() if not isinstance(fit, LikelihoodFit)), fits)
        kind = title_of(origin_of(other)) if isinstance(other, Fit) else type(other).__name__
        raise StatdiscError(
            "coef_table takes a fit of sd.multilogit or sd.ordinal, or a dict of them by name, as "
            f"only those have odds ratios with intervals. It got {kind}. For any other fit's "
            "tables, use summary().relabel(labels)."
        )
    if not isinstance(per := {} if per is None else per, Mapping):
        raise StatdiscError(f"per must be like {{'age': 10}}, not {quote(per)}.")
    models = [_Model.of(name, fit, per, alpha) for name, fit in named.items()]
    names = reduce(or_, (model.names for model in models))
    if unknown := [name for name in per if not any(name in each.steps for each in models)]:
        hint = nearest(unknown[0], {name for each in models for name in each.steps})
        raise StatdiscError(f"per has {quote(unknown[0])}, which is in no fit.{hint}")
    layout = _Layout(models, digits, f"OR ({100 * (1 - alpha):g}% CI)", p)
    terms = {key.term for model in models for cells in model.columns.values() for key in cells}
    names = names.with_labels(labels, {*terms, *map(str, named)})
    table = layout(names)
    return Report(Content(table.title, sections=[table], names=names))


class _Row(NamedTuple):
    """A term, with a factor's level, or with the step and the ends by which one is `moved`."""

    term: str
    level: str | None = None
    change: tuple[float, ...] = ()
    moved: str | None = None  # which variable of an interaction


@dataclass(frozen=True, eq=False)
class _Model:
    """For each class, the estimate, bounds and p of each row. A reference row has None."""

    name: Hashable
    title: str
    overview: Overview
    names: Names
    steps: set[str]  # the names that ``per`` may have
    reference: Hashable | None  # None for proportional odds
    columns: dict[Hashable, dict[_Row, Any]]
    remarks: str

    @classmethod
    def of(cls, name: Hashable, fit: Any, per: Mapping[str, Any], alpha: float) -> _Model:
        pipeline = (origin := origin_of(fit)).pipeline
        steps = {*pipeline.encoder.in_terms, *(column.name for column in pipeline.columns)}
        ratios = fit.odds_ratios(alpha, per={key: per[key] for key in per if key in steps})
        by_class: dict[Hashable, pd.DataFrame] = {None: ratios}
        if is_logit := isinstance(fit, LogitFit):
            codes = ratios.index.codes[0]
            by_class = {label: ratios[codes == k] for k, label in enumerate(fit.params.columns)}
        columns = {label: dict(_rows(own, pipeline.encoder)) for label, own in by_class.items()}
        remarks = ratios.note.partition("% bounds.")[2].strip()
        known = title_of(origin), origin.overview, variables_of(pipeline.encoder), steps
        return cls(name, *known, fit.reference if is_logit else None, columns, remarks)

    def heading(self, label: Hashable, names: Names) -> str:
        """Whose odds a column has."""
        if self.reference is None:
            return f"Higher {names.variable(self.names.response)}"
        return " vs ".join(names.level(self.names.response, x) for x in (label, self.reference))

    def note(self, names: Names) -> str:
        """How it was fitted, and to which cases."""
        overview, response = self.overview, self.names.response
        each = zip(self.names.classes, overview.counts, strict=True)
        cases = ", ".join(f"{names.level(response, label)} (n = {n:,.10g})" for label, n in each)
        said = [f"{self.title} of {names.variable(response)}: {cases}."]
        said += [f"The cases are in {overview.n_groups:,} groups."] if overview.n_groups else []
        said += [f"Left out as incomplete: {overview.n_dropped:,}."] * bool(overview.n_dropped)
        return " ".join([*said, names.sentence(self.remarks)]).strip()


def _rows(ratios: pd.DataFrame, encoder: Encoder) -> Iterator[tuple[_Row, Any]]:
    """The rows of one class. A factor that has a reference gets all its levels, in their order."""
    terms = ratios.index.get_level_values("term")
    figures = dict(
        zip(terms, ratios[["odds_ratio", "lower", "upper", "p"]].to_numpy(), strict=True)
    )
    steps = ratios.reindex(columns=["per", "from", "to"]).to_numpy()
    changes = {term: tuple(own[~np.isnan(own)]) for term, own in zip(terms, steps, strict=True)}
    factors: dict[str, dict[Any, str]] = {}
    level_of: dict[str, Any] = {}
    for column, ((part, *others), _) in zip(encoder.columns, encoder.recipes, strict=True):
        variable = encoder.variables[part.variable]
        if not others and variable.levels and column.name.startswith(f"{variable.name}[T."):
            factors.setdefault(variable.name, {})[variable.levels[part.pick]] = column.name  # type: ignore[index]
            level_of[column.name] = variable
    crossed = {part.variable for parts, _ in encoder.recipes if parts[1:] for part in parts}
    given_way = {  # such as log(x), beside the row of x between its quartiles
        each.name
        for v, each in encoder.variables.items()
        if each.tree and v not in crossed and all(map(changes.get, each.expression.inputs))
    }
    for term, change in changes.items():
        if factor := level_of.get(term):
            own = factors[factor.name]
            for level in factor.levels:
                cell = figures.get(own[level], np.full(4, np.nan)) if level in own else None
                yield _Row(factor.name, str(level)), cell
        elif term != "Intercept" and (change or term not in given_way):
            partners = (name for name in changes if f":{name}:" in f":{term}:" and name != term)
            moved = next((name for name in partners if change and changes[name] == change), None)
            yield _Row(term, None, change, moved), figures[term]


@dataclass(frozen=True, eq=False)
class _Layout:
    """Makes the table for any labels."""

    models: list[_Model]
    digits: int
    figure: str
    with_p: bool

    def __call__(self, names: Names) -> Table:
        bare = replace(names, labels={})  # two rows may have one label
        rows, heads, cells = self._rows(bare), [], []
        for model in self.models:
            for label, own in model.columns.items():
                found = {self._worded(row, bare): figures for row, figures in own.items()}
                heads.append(self._head(model, label, names))
                column = [self._cell(found[row]) if row in found else "" for row in rows]
                cells.append([self.figure, *column, f"{model.overview.counts.sum():,.10g}"])
                if self.with_p:
                    heads.append(f"{heads[-1]}, p")
                    cells.append(["p", *(_write_p(found.get(row)) for row in rows), ""])
        each = ((key, self._worded(row, names)) for key, row in rows.items())
        labels = [row.term if key.level is None else f"{_INDENT}{row.level}" for key, row in each]
        index = pd.Index(["", *labels, "Number of cases"], name="Variable")
        frame = pd.DataFrame(np.transpose(cells), index, heads, dtype=object)
        shown = [head if text[0] != "p" else "" for head, text in zip(heads, cells, strict=True)]
        whose: dict[str, list[str]] = {}
        for model in self.models:
            whose.setdefault(model.note(names), []).append(self._name(model, names))
        notes = [f"{', '.join(own)}: " * (len(whose) > 1) + note for note, own in whose.items()]
        note = " ".join(["OR, odds ratio; CI, confidence interval.", *notes])
        return Table(
            "Odds ratios",
            frame[1:],
            note=note,
            most=len(frame) + len(heads),
            printed=frame.set_axis(shown, axis=1),
            subheaded=True,
            rewritten=self,
        )

    @staticmethod
    def _name(model: _Model, names: Names) -> str:
        return names.labels.get(str(model.name), str(model.name))

    def _head(self, model: _Model, label: Hashable, names: Names) -> str:
        if model.name is None:
            return model.heading(label, names)
        name = self._name(model, names)
        odds = {each.heading(own, names) for each in self.models for own in each.columns}
        return name if len(odds) == 1 else f"{name}: {model.heading(label, names)}"

    def _rows(self, bare: Names) -> dict[_Row, _Row]:
        """Those of all models, by their `bare` words. A factor's levels stand below its name."""
        by_term: dict[str, dict[_Row, _Row]] = {}
        for model in self.models:
            for row in (row for own in model.columns.values() for row in own):
                key = self._worded(row, bare)
                by_term.setdefault(key.term, {_Row(key.term): row}).setdefault(key, row)
        return {key: row for rows in by_term.values() for key, row in rows.items()}

    @staticmethod
    def _worded(row: _Row, names: Names) -> _Row:
        if row.level is not None:
            return _Row(names.variable(row.term), names.level(row.term, row.level))
        step, *ends = [f"{x:,.6g}" for x in row.change] or [""]
        change = f" ({ends[1]} vs {ends[0]})" if ends else f" (per {step})" if step else ""
        if row.moved is None:
            return _Row(names.term(row.term) + change)
        labels = {**names.labels, row.moved: names.variable(row.moved) + change}
        return _Row(replace(names, labels=labels).term(row.term))

    def _cell(self, figures: Any) -> str:
        if figures is None:
            return "1 (reference)"
        if math.isnan(figures[0]):
            return "not estimable"
        for digits in range(self.digits, self.digits + 6):
            ratio, low, high = (_write(x, digits) for x in figures[:3])
            if math.isnan(figures[1]) or low != ratio != high:
                break
        return ratio if math.isnan(figures[1]) else f"{ratio} ({low}, {high})"


def _write(ratio: float, digits: int) -> str:
    """A ratio that would round to 0, or be very long, has two significant digits."""
    return f"{ratio:.{digits}f}" if 10.0**-digits <= ratio < 1e6 else f"{ratio:.2g}"


def _write_p(figures: Any) -> str:
    p = math.nan if figures is None else figures[3]
    return "" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"
