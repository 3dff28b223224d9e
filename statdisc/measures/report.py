"""The feature report: how well the terms, jointly and one by one, determine the class."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.checks import check_integer
from statdisc.base.errors import StatdiscError, count, listing, quote, warn
from statdisc.base.types import Floats
from statdisc.learn.sample import Sample
from statdisc.measures.baseline import permuted_measures
from statdisc.measures.binning import Bins, check_bins, describe_bins
from statdisc.measures.features import discretize, numeric_names
from statdisc.measures.information import information, ranking
from statdisc.measures.norm import as_orders, order_label
from statdisc.measures.patterns import PatternCounts, Patterns, count_patterns
from statdisc.measures.plots import plot_features
from statdisc.plots.style import Axes
from statdisc.report.content import Content, Facts, Section, Table
from statdisc.report.report import Reportable


class FeatureReport(Reportable):
    """The l^p measures of a set of terms, as `feature_measures` returns.

    Attributes
    ----------
    joint : DataFrame
        A row for each p. It has the ``measure`` of all terms together, the measure with
        ``no_features``, and the measure's mean ``permuted`` and standard deviation ``permuted_sd``
        when the classes are permuted.
    table : DataFrame
        A row for each term, with its number of ``levels``. For each p there is a column such as
        ``alone_l1``, the measure of the term alone, and one such as ``rise_l1``, the rise in the
        joint measure when the term is dropped. ``mutual_info`` is the mutual information with the
        class in bits, and ``sym_uncertainty`` is the symmetrical uncertainty.
    cuts : dict
        The list of cut points of each binned column. A value on a cut point is in the lower bin.
    """

    def __init__(
        self,
        joint: pd.DataFrame,
        table: pd.DataFrame,
        cuts: dict[str, list[float]],
        facts: Facts,
        notes: Sequence[str],
    ) -> None:
        self.joint, self.table, self.cuts = joint, table, cuts
        self._facts, self._notes = facts, notes

    def plot(self, ax: Axes | None = None, *, p: float | None = None, most: int = 25) -> Axes:
        """Plot the measure of each term alone, and the measure of all terms without it.

        Parameters
        ----------
        ax : Axes, optional
            The matplotlib Axes to draw on. By default a new figure is made.
        p : float, optional
            The order of the measure. The default is the first in the report.
        most : int
            The largest number of terms to draw. The best terms are kept.
        """
        check_integer("most", most)
        orders = self.joint.index.tolist()
        p = orders[0] if p is None else p
        if p not in orders:
            raise StatdiscError(f"The report has p = {listing(orders)}, not {quote(p)}.")
        joint, table = self.joint.loc[p], self._best_first()
        alone, rise = (table[f"{kind}_{order_label(p)}"] for kind in ("alone", "rise"))
        terms = pd.DataFrame({"alone": alone, "without": joint["measure"] + rise})
        worth = np.maximum(joint["no_features"] - alone, rise).to_numpy()
        return plot_features(terms.iloc[np.argsort(-worth, kind="stable")], joint, p, most, ax)

    def _best_first(self) -> pd.DataFrame:
        uncertainty = self.table["sym_uncertainty"].to_numpy()
        return self.table.iloc[ranking(uncertainty, self.table.index.tolist())]

    def _content(self) -> Content:
        table = self._best_first()
        rises = [name for name in table.columns if name.startswith("rise_")]
        joint = self.joint.rename(index="{:g}".format)
        sections: list[Section] = [
            Table(
                "All terms jointly",
                joint,
                note="Lower is better; at p = 1 the measure is the Bayes risk of the patterns. "
                "Permuted: the same patterns with the classes shuffled.",
            )
        ]
        if len(table):
            note = "Best first by SU, the symmetrical uncertainty. MI: mutual information, in bits."
            if self.joint.index.max() > 1:
                note += " For p > 1, more levels lower the measure even of a useless term."
            alone = table.drop(columns=rises).rename(columns=_heading)
            sections.append(Table("Each term alone", alone, note=note))
            rise = table[rises].rename(columns=_heading)
            sections.append(Table("Rise when a term is dropped", rise))
        if cuts := {name: _write_cuts(found) for name, found in self.cuts.items() if found}:
            sections.append(Table("Cuts", pd.DataFrame({"cuts": cuts}).rename_axis("column")))
        return Content("Feature measures", self._facts, sections, self._notes)


def feature_report(
    sample: Sample,
    p: float | Sequence[float],
    bins: Bins,
    permutations: int,
    seed: int,
    *,
    n_dropped: int,
) -> FeatureReport:
    """The report on a sample whose factors are codes. Priors and costs play no part."""
    orders = as_orders(p)
    check_integer("permutations", permutations, 2, limits.PERMUTATIONS)
    check_integer("seed", seed, 0)
    check_bins(bins, numeric_names(sample))
    names, features, cuts, uncut = discretize(sample, bins)

    def measures(counts: PatternCounts) -> list[float]:
        return [counts.measure(order) for order in orders]

    start, full = Patterns.of(sample), count_patterns(sample, features)
    permuted = permuted_measures(sample, full.sizes, orders, permutations, seed)
    joint = {
        "measure": measures(full),
        "no_features": measures(start.counts()),
        "permuted": permuted.mean(axis=0),
        "permuted_sd": _beyond_rounding(permuted.std(axis=0, ddof=1), permuted.mean(axis=0)),
    }
    shape = len(features), len(orders)
    alone = np.reshape([measures(start.split([feature]).counts()) for feature in features], shape)
    without = np.reshape([measures(rest.counts()) for rest in start.without_each(features)], shape)
    rise = _beyond_rounding(without - joint["measure"], without)
    mutual, uncertainty = information(features, sample)
    table = {
        "levels": [np.count_nonzero(np.bincount(feature.codes)) for feature in features],
        **{f"alone_{order_label(order)}": alone[:, k] for k, order in enumerate(orders)},
        **{f"rise_{order_label(order)}": rise[:, k] for k, order in enumerate(orders)},
        "mutual_info": mutual,
        "sym_uncertainty": uncertainty,
    }
    facts = [
        ("Observations", f"{full.total:,.10g}"),
        ("Rows dropped", f"{n_dropped:,}"),
        ("Classes", f"{len(sample.classes):,}"),
        ("Terms", f"{len(names):,}"),
        ("Binning", describe_bins(bins)),
        ("Patterns", f"{len(full.sizes):,}"),
    ]
    notes = full.cautions()
    for caution in notes:
        warn(caution)
    if uncut:
        notes.append(
            f"Binning left {count(len(uncut), 'term')} with one bin: {listing(uncut)}. Such a "
            "term may still matter in an interaction; to see, pass bins=4, or C(x) for a factor."
        )
    return FeatureReport(
        pd.DataFrame(joint, index=pd.Index(orders, name="p")),
        pd.DataFrame(table, index=pd.Index(names, name="term")),
        {name: found.tolist() for name, found in cuts.items()},
        facts,
        notes,
    )


def _heading(column: str) -> str:
    """A column of the table by term, short enough for the defaults to fit in 80 characters."""
    return {"mutual_info": "MI", "sym_uncertainty": "SU"}.get(column, column.rpartition("_")[2])


def _beyond_rounding(differences: Floats, level: Floats) -> Floats:
    return np.where(differences > 1e-13 * level, differences, 0.0)


def _write_cuts(cuts: Sequence[float]) -> str:
    """With enough digits to show the steps between them, even far from zero."""
    step = np.diff(cuts).min() if len(cuts) > 1 else math.inf
    digits = 4 + math.ceil(math.log10(max(np.abs(cuts).max() / step, 100)))
    return ", ".join(f"{cut:.{min(digits, 17)}g}" for cut in cuts)
