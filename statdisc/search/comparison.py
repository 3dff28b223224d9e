"""The result of comparing models: a ranked table, and their differences in pairs."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations
from typing import Any

import pandas as pd

from statdisc.model.error import figures_of, printed_rates
from statdisc.model.model import Model
from statdisc.plots.estimates import plot_intervals
from statdisc.plots.style import Axes
from statdisc.report.content import Content, Table
from statdisc.report.report import Reportable
from statdisc.resampling.estimates import Estimate
from statdisc.resampling.paired import corrected_t, mcnemar


class Comparison(Reportable):
    """The result of `statdisc.compare`.

    Attributes
    ----------
    table : DataFrame
        A row for each model, least error first: its ``apparent`` error, and the columns of
        `Fit.errors`.
    pairs : DataFrame
        A row for each pair, the better model ``first``: the ``difference`` of their error
        rates, its ``se``, 95% bounds, the ``p`` of the paired test, and ``p_holm``, which
        allows for the number of pairs.
    """

    def __init__(
        self,
        models: Mapping[Hashable, Model[Any]],
        estimates: Mapping[Hashable, Estimate],
        notes: Sequence[str],
    ) -> None:
        from statsmodels.stats.multitest import multipletests

        names = sorted(estimates, key=lambda name: round(estimates[name].figure("rate"), 12))
        self._estimates = [estimates[name] for name in names]
        self._predictors = [models[name].predictor for name in names]
        rows = map(figures_of, self._estimates, self._predictors)
        self.table = pd.DataFrame(rows, pd.Index(names, name="model", tupleize_cols=False))
        apparent = [models[name].assessor.apparent.figure("rate") for name in names]
        self.table.insert(0, "apparent", apparent)

        self._resampled = self._estimates[0].refits > 0
        test = corrected_t if self._resampled else mcnemar
        self.pairs = pd.DataFrame(
            {"first": a, "second": b, **test(estimates[a], estimates[b])._asdict()}
            for a, b in combinations(names, 2)
        )
        p = self.pairs["p"]
        self.pairs["p_holm"] = p.mask(p.notna(), multipletests(p.fillna(1), method="holm")[1])

        holders: dict[str, list[str]] = {}
        for name in names:
            for note in (*estimates[name].cautions, *estimates[name].notes):
                holders.setdefault(note, []).append(str(name))
        self._notes = [*notes] + [
            note if len(whose) == len(names) else f"{', '.join(whose)}: {note}"
            for note, whose in holders.items()
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each model's error with its interval, beside its apparent error."""
        return plot_intervals(ax, self.table)

    def _content(self) -> Content:
        name, table = self._estimates[0].name, self.table.drop(columns="se")
        models = printed_rates("Models", table, self._estimates, self._predictors)
        labels = [f"{a} - {b}" for a, b in self.pairs[["first", "second"]].to_numpy()]
        pairs = self.pairs.iloc[:, 2:].set_axis(pd.Index(labels, name="pair"))
        formats = dict.fromkeys(pairs.columns, ".4f") | {"p": "p", "p_holm": "p"}
        how = "McNemar's exact test."
        if self._resampled:
            how = "The mean difference over the splits' held-out rows; corrected resampled t-test."
        differences = Table("Differences", pairs, formats, f"{how} Holm's p allows for all pairs.")
        return Content("Model comparison", [("Estimate", name)], [models, differences], self._notes)
