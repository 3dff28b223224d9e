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
from statdisc.base.errors import StatdiscError, count, nearest, quote
from statdisc.base.types import Floats
from statdisc.families.logit.result.multilogit import LogitFit
from statdisc.families.logit.result.ratios import Held, OddsRatios, as_steps
from statdisc.families.logit.result.shared import LikelihoodFit
from statdisc.fits.fit import Fit, origin_of
from statdisc.formula.variable import Variable
from statdisc.origin.overview import Overview
from statdisc.report.content import Content, Table
from statdisc.report.names import GivenLabels, Names
from statdisc.report.report import Report
from statdisc.results.about import title_of, variables_of

_INDENT = "\N{EM SPACE}"
#: A column's heading takes two lines if it has more characters than this.
_HEADING = 20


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
    per = as_steps(per)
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
    """A term with any change, or a factor with a level; and where its partners are `held`."""

    term: str
    level: str | None = None
    held: Held = ()
    prepared: bool = False  # whether its unit is that of a step's column

    def worded(self, names: Names) -> tuple[str, str | None]:
        """Its heading, and any level."""
        heading = names.term(self.term)
        if all((self.term, value) in names.labels for value in "01") and self.level is None:
            heading = names.term(f"{self.term}[1 - 0]")
        at = ", ".join(f"{names.variable(n)} = {names.level(n, value)}" for n, value in self.held)
        heading += " (as prepared)" * self.prepared + f" at {at}" * bool(at)
        return heading, None if self.level is None else names.level(self.term, self.level)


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
    remarks: list[str]

    @classmethod
    def of(cls, name: Hashable, fit: Any, per: Mapping[str, Any], alpha: float) -> _Model:
        pipeline = (origin := origin_of(fit)).pipeline
        if not pipeline.rule.basis.intercept:
            raise StatdiscError(
                "Without an intercept, some rows are odds and no odds ratios. Fit with one."
            )
        steps = {*pipeline.encoder.in_terms, *(column.name for column in pipeline.columns)}
        rows, wald = fit._odds_ratios(alpha, {key: per[key] for key in per if key in steps})  # noqa: SLF001
        labels = list(fit.params.columns) if isinstance(fit, LogitFit) else [None]
        figures = np.split(rows.table(wald).iloc[:, :4].to_numpy(), len(labels))
        columns = {
            label: dict(_rows(rows, own)) for label, own in zip(labels, figures, strict=True)
        }
        remarks = [*rows.remarks(), *fit._why_withheld(wald)]  # noqa: SLF001
        known = title_of(origin), origin.overview, variables_of(pipeline.encoder), steps
        return cls(name, *known, getattr(fit, "reference", None), columns, remarks)

    def heading(self, label: Hashable, names: Names) -> tuple[str, str]:
        """Whose odds a column has, in two parts."""
        if self.reference is None:
            return "Higher", names.variable(self.names.response)
        own, other = (names.level(self.names.response, x) for x in (label, self.reference))
        return own, f"vs {other}"

    def sentences(self, names: Names) -> list[str]:
        """How it was fitted, and to which cases."""
        overview, response = self.overview, self.names.response
        each = zip(self.names.classes, overview.counts, strict=True)
        cases = [f"{names.level(response, label)} (n = {_count(n)})" for label, n in each]
        order = " < " if self.reference is None else ", "
        said = [f"{self.title}.", f"{names.variable(response)}: {order.join(cases)}."]
        if overview.weighted_rows:
            said.append(f"The cases are the weights of {count(overview.weighted_rows, 'row')}.")
        said += [f"The cases are in {overview.n_groups:,} groups."] if overview.n_groups else []
        said += [f"Left out as incomplete: {count(overview.n_dropped, 'row')}."] * bool(
            overview.n_dropped
        )
        return [*said, *map(names.sentence, self.remarks)]


def _rows(ratios: OddsRatios, values: Floats) -> Iterator[tuple[_Row, Any]]:
    """The rows of one class. A factor that has a reference gets all its levels, in their order."""
    pipeline, figures = ratios.origin.pipeline, dict(zip(ratios.names, values, strict=True))
    encoder, changed = pipeline.encoder, {k for k, shown in ratios.shown.items() if k != shown}
    factors: dict[str, Variable] = {}
    for column, ((part, *others), _) in zip(encoder.columns, encoder.recipes, strict=True):
        variable = encoder.variables[part.variable]
        if not others and variable.levels and column.name.startswith(f"{variable.name}[T."):
            factors[column.name] = variable
    crossed = {part.variable for parts, _ in encoder.recipes if parts[1:] for part in parts}
    given_way = {  # such as log(x), beside the row of x between its quartiles
        each.name
        for v, each in encoder.variables.items()
        if each.tree
        and v not in crossed
        and len(own := each.expression.inputs) == 1
        and own[0] in changed
    }
    prepared = {
        column.name for column in encoder.columns if pipeline.transforms and not column.dummy
    }
    for name, shown in ratios.shown.items():
        held = ratios.held.get(name, ())
        if factor := factors.get(name):
            for level in factor.levels or ():
                dummy = f"{factor.name}[T.{level}]"
                cell = figures.get(dummy, np.full(4, np.nan)) if dummy in factors else None
                yield _Row(factor.name, str(level), held), cell
        elif name != "Intercept" and (name in changed or name not in given_way):
            yield _Row(shown, None, held, name in prepared and name not in changed), figures[name]


@dataclass(frozen=True, eq=False)
class _Layout:
    """Makes the table for any labels."""

    models: list[_Model]
    digits: int
    figure: str
    with_p: bool

    def __call__(self, names: Names) -> Table:
        bare = replace(names, labels={})  # two rows may have one label
        rows, titles, heads, cells = self._rows(bare), [], [], []
        odds = [model.heading(label, names) for model in self.models for label in model.columns]
        on_one_line = max(len(" ".join(each)) for each in odds) <= _HEADING
        for model in self.models:
            name = [] if model.name is None else [self._name(model, names)]
            for k, (label, own) in enumerate(model.columns.items()):
                found = {row.worded(bare): figures for row, figures in own.items()}
                whose = " ".join(parts := model.heading(label, names))
                titles.append(": ".join([*name, whose] if len({*odds}) > 1 else name) or whose)
                heads.append(
                    [
                        *(x * (k == 0) for x in name),
                        *([whose] if on_one_line else parts),
                        self.figure,
                    ]
                )
                column = [self._cell(found[row]) if row in found else "" for row in rows]
                cells.append([*column, _count(model.overview.counts.sum())])
                if self.with_p:
                    titles.append(f"{titles[-1]}, p")
                    heads.append([""] * (len(heads[-1]) - 1) + ["p"])
                    cells.append([*(_write_p(found.get(row)) for row in rows), ""])
        each = ((key[1] is None, *row.worded(names)) for key, row in rows.items())
        labels = [
            heading if heads_all else f"{_INDENT}{level}" for heads_all, heading, level in each
        ]
        index = pd.Index([*labels, "Number of cases"], name="Variable")
        first, *more = zip(*heads, strict=True)
        printed = pd.DataFrame(
            [*more, *zip(*cells, strict=True)],
            index.insert(0, "").repeat([len(more), *[1] * len(index)]),
            first,
            dtype=object,
        )
        return Table(
            "Odds ratios",
            pd.DataFrame(zip(*cells, strict=True), index, titles, dtype=object),
            note=self._note(names),
            most=sum(printed.shape),
            printed=printed,
            subheaded=len(more),
            rewritten=self,
        )

    def _note(self, names: Names) -> str:
        """What holds for all models, and then what holds for each one."""
        said = [model.sentences(names) for model in self.models]
        notes = [sentence for sentence in said[0] if all(sentence in each for each in said)]
        whose: dict[str, list[str]] = {}
        for model, each in zip(self.models, said, strict=True):
            if own := " ".join(sentence for sentence in each if sentence not in notes):
                whose.setdefault(own, []).append(self._name(model, names))
        notes += [f"{', '.join(models)}: {own}" for own, models in whose.items()]
        return " ".join(["OR, odds ratio; CI, confidence interval.", *notes])

    @staticmethod
    def _name(model: _Model, names: Names) -> str:
        return names.labels.get(str(model.name), str(model.name))

    def _rows(self, bare: Names) -> dict[tuple[str, str | None], _Row]:
        """Those of all models, by their `bare` words. A factor's levels stand below its name."""
        by_heading: dict[str, dict[tuple[str, str | None], _Row]] = {}
        for model in self.models:
            for row in (row for own in model.columns.values() for row in own):
                key = row.worded(bare)
                by_heading.setdefault(key[0], {(key[0], None): row}).setdefault(key, row)
        return {key: row for rows in by_heading.values() for key, row in rows.items()}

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


def _count(cases: float) -> str:
    return f"{cases:,.1f}".removesuffix(".0")


def _write(ratio: float, digits: int) -> str:
    """A ratio that would round to 0, or be very long, has two significant digits."""
    return f"{ratio:.{digits}f}" if 10.0**-digits <= ratio < 1e6 else f"{ratio:.2g}"


def _write_p(figures: Any) -> str:
    p = math.nan if figures is None else figures[3]
    return "" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"
