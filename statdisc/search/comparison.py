"""The result of comparing models: a ranked table, and their differences in pairs."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from operator import or_
from typing import Any

import numpy as np
import pandas as pd

from statdisc.assess.estimates import BOUNDED, NO_AUC, Estimate
from statdisc.assess.paired import paired_test
from statdisc.assess.priors_costs import RISKS, PriorsCosts
from statdisc.base.errors import StatdiscError
from statdisc.origin.origin import Origin
from statdisc.plots.estimates import plot_intervals
from statdisc.plots.style import Axes
from statdisc.report.content import Content, Table
from statdisc.report.report import Reportable
from statdisc.results import error_tables
from statdisc.results.about import about

_OTHER_SCHEME = (
    "These are by {}, whose refits tell better how the fitted rules differ. So they need not match "
    "the table of the models."
)
#: A rule whose least probability is so few votes may well give a new case's class none.
_FEW_VOTES = 2.5


class Comparison(Reportable):
    """A ranking of models with tests of their differences, as `compare` returns.

    Attributes
    ----------
    table : DataFrame
        A row for each model, best first. It has the ``apparent`` error and the columns of
        `ErrorTable.table`, all under the same priors and costs.
    pairs : DataFrame
        A row for each pair of models, with the better one as ``first`` and the other as ``second``.
        It has the ``difference`` in the figure that ranks them, its ``se``, its 95% bounds
        ``lower`` and ``upper``, the ``p`` of the paired test, and ``p_holm``, which is adjusted for
        the number of pairs by Holm's method. Where no valid test exists, all but the difference are
        missing. Under some schemes all of these are by the default folds: see `compare`.
    constant : DataFrame
        The best constant rule, as in `ErrorEstimate.constant`.
    """

    def __init__(
        self,
        models: Mapping[Hashable, Origin[Any]],
        estimates: Mapping[Hashable, Estimate],
        by_model: Mapping[Hashable, PriorsCosts],
        of: str,
        notes: Sequence[str],
        tested: Mapping[Hashable, Estimate] | None,
    ) -> None:
        estimates = {name: each.judged_under(by_model[name]) for name, each in estimates.items()}
        figures = {name: each.figure(of) for name, each in estimates.items()}
        if np.isnan(list(figures.values())).any():
            mixed = all(each.mixed for each in estimates.values())
            raise StatdiscError("An AUC needs cases of two classes." if mixed else NO_AUC)
        names = sorted(figures, key=lambda n: round(figures[n], 12), reverse=of == "auc")
        self._of, self._estimates = of, [estimates[name] for name in names]
        self._labels = models[names[0]].pipeline.labels
        index = pd.Index(names, name="model", tupleize_cols=False)
        self.table = pd.DataFrame(map(error_tables.figures_of, self._estimates), index)
        own = {n: m.apparent.judged_under(by_model[n]) for n, m in models.items() if m.has_apparent}
        self._apparent = {
            figure: [own[name].figure(figure) if name in own else np.nan for name in names]
            for figure in ("rate", of)
        }
        self.table.insert(0, "apparent", self._apparent["rate"])
        self.constant = error_tables.constant_rules(self._estimates[0], self._labels)

        paired = (
            {n: e.judged_under(by_model[n]) for n, e in tested.items()} if tested else estimates
        )
        if of == "log_loss":
            paired = {name: _with_zeros(each, models[name]) for name, each in paired.items()}
        self.pairs = pd.DataFrame(
            {"first": a, "second": b, **paired_test(paired[a], paired[b], of)._asdict()}
            for a, b in combinations(names, 2)
        )
        self._tests, p = list(dict.fromkeys(self.pairs.pop("test"))), self.pairs["p"]
        if tested:
            self._tests.insert(0, _OTHER_SCHEME.format(tested[names[0]].name))
        self.pairs["p_holm"] = p if len(p) == 1 else _holm(p)

        holders: dict[str, list[str]] = {}
        for name in names:
            for note in error_tables.notes_of([estimates[name]]):
                holders.setdefault(note, []).append(str(name))
        self._notes = [*notes] + [
            note if len(whose) == len(names) else f"{', '.join(whose)}: {note}"
            for note, whose in holders.items()
        ]
        self._fits = [(str(name), about(models[name]).caption) for name in names]
        self._names = reduce(or_, (about(each).names for each in models.values()))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the figure that ranks the models, with its interval and its apparent value.

        Parameters
        ----------
        ax : Axes, optional
            The matplotlib Axes to draw on. By default a new figure is made.
        """
        of, index = self._of, self.table.index
        rows = (
            error_tables.bounded(self._estimates, of, index) if of in BOUNDED else self.table[[of]]
        )
        rows = rows.assign(apparent=self._apparent[of])
        lines = {"best constant rule": self.constant.loc[of, "value"]} if of in RISKS else {}
        return plot_intervals(ax, rows, error_tables.TITLES[of], lines)

    def _content(self) -> Content:
        of, estimates, labels = self._of, self._estimates, self._labels
        table = self.table.drop(columns="se")
        sections = [error_tables.rates_table("Models", table, estimates, labels)]
        if of in BOUNDED[1:]:
            sections.insert(0, error_tables.figure_table(estimates, of, labels, table.index))
        names = [f"{a} - {b}" for a, b in self.pairs[["first", "second"]].to_numpy()]
        pairs = self.pairs.iloc[:, 2:].set_axis(pd.Index(names, name="pair"))
        formats = dict.fromkeys(pairs.columns, ".4f") | {"p": "p", "p_holm": "p"}
        holm = ["Holm's p allows for all pairs."] if pairs["se"].notna().any() else []
        sections.append(Table("Differences", pairs, formats, " ".join(self._tests + holm)))
        facts = [("Estimate", estimates[0].name), ("Ranked by", error_tables.TITLES[of])]
        notes = [
            *(f"{name}: {fit}" for name, fit in self._fits),
            *self._notes,
            *([] if estimates[0].mixed else [NO_AUC]),
        ]
        return Content("Model comparison", facts, sections, notes, names=self._names)


def _with_zeros(estimate: Estimate, origin: Origin[Any]) -> Estimate:
    """The estimate with `rules_out`, for a resampled tree or for nearly unanimous votes."""
    votes = origin.pipeline.method.base.votes_per_case
    close = votes > 0 and votes * estimate.tally.singly().proba.min() < _FEW_VOTES
    rules_out = (close or estimate.has_leaves) and not origin.pipeline.calibration
    return replace(estimate, rules_out=bool(rules_out))


def _holm(p: pd.Series) -> pd.Series:
    """Holm's adjustment: the k-th smallest of m counts m - k + 1 times, and the order is kept.

    statsmodels' collects all of Python's garbage at each call, which can take over a second.
    """
    order = np.argsort(values := p.fillna(1).to_numpy(float))
    adjusted = np.maximum.accumulate(values[order] * np.arange(len(p), 0, -1))
    return p.mask(p.notna(), np.minimum(adjusted, 1)[np.argsort(order)])
