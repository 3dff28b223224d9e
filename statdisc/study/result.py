"""A study's points, and how closely the measures go with the classifiers' AUC."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statdisc.base.checks import check_choice, check_number
from statdisc.base.errors import StatdiscError, listing, quote
from statdisc.measures.binning import describe_bins
from statdisc.measures.norm import order_label
from statdisc.plots.style import Axes
from statdisc.report.content import Content, Table
from statdisc.report.report import Reportable
from statdisc.study.cache import FoldAucs
from statdisc.study.plots import KINDS, plot_panel, study_figure
from statdisc.study.run import Dataset, Protocol

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AUC_THRESHOLDS = (0.95, 0.90, 0.85, 0.80)
BINS_PER_UNIT = 100

_DECIMALS = 12  # values that agree so far are equal: on a bin's edge, at a threshold, in rank


class Study(Reportable):
    """The measures and AUCs of random feature subsets, as `measure_study` returns.

    Attributes
    ----------
    points : DataFrame
        A row for each subset. It has the ``dataset``, the number of the ``subset``, its ``size``,
        its ``features``, the measures ``l1``, ``l2`` and so on, and each classifier's mean AUC in a
        column with the classifier's name.
    failed : Series
        For each classifier, the number of folds in which it could not be fitted.
    cpu_seconds : Series
        For each classifier, the processor time of its fits, including fits read from the cache.
    """

    def __init__(
        self,
        protocol: Protocol,
        datasets: Sequence[Dataset],
        outcomes: Mapping[str, Sequence[FoldAucs]],
    ) -> None:
        self._protocol, self._classifiers = protocol, list(outcomes)
        rows = [
            (dataset.name, number, len(terms), tuple(term.name for term in terms), *measures)
            for dataset in datasets
            for number, (terms, measures) in enumerate(dataset.draws, start=1)
        ]
        self.points = pd.DataFrame(rows, columns=point_columns(protocol))
        for name, found in outcomes.items():
            self.points[name] = [np.mean(o.auc) if o.auc else math.nan for o in found]
        each = outcomes.items()
        self.failed = pd.Series({name: sum(len(o.errors) for o in own) for name, own in each})
        self.cpu_seconds = pd.Series({name: sum(o.cpu_seconds for o in own) for name, own in each})

    def curves(self, t: float | Sequence[float] = AUC_THRESHOLDS) -> pd.DataFrame:
        """The share of subsets with an AUC above t, as a function of their measure.

        :math:`P_t(x)` is this share among the subsets whose measure lies in the bin
        :math:`[x, x + 0.01)`.

        Parameters
        ----------
        t : float or sequence of float
            The thresholds for the AUC. The default is 0.95, 0.90, 0.85 and 0.80.

        Returns
        -------
        DataFrame
            A row for each ``classifier``, ``p``, ``t`` and non-empty bin ``x``. It has the number
            ``n`` of subsets in the bin, the number with an AUC ``above`` t, and their ratio ``P``.
        """
        thresholds = _as_thresholds(t)
        rows = []
        for name, p, points in self._pairs():
            bins = np.floor((points["measure"] * BINS_PER_UNIT).round(_DECIMALS - 2))
            for level in thresholds:
                counts = (points["auc"] > level).groupby(bins).agg(["size", "sum"])
                for start, n, above in counts.itertuples():
                    rows.append((name, p, level, start / BINS_PER_UNIT, n, above, above / n))
        return pd.DataFrame(rows, columns=["classifier", "p", "t", "x", "n", "above", "P"])

    def correlations(
        self, max_x: float | None = None, t: float | Sequence[float] = AUC_THRESHOLDS
    ) -> pd.DataFrame:
        """Pearson's correlation of x with :math:`P_t(x)`, as in the table of Shin and others.

        Each bin of `Study.curves` counts once, however many subsets it holds.

        Parameters
        ----------
        max_x : float, optional
            Only the bins that start below this value are used. Such a window favours large p, whose
            measures are smaller.
        t : float or sequence of float
            As for `Study.curves`.

        Returns
        -------
        DataFrame
            A row for each classifier and p, and a column for each t. A value is NaN if there is
            only one bin, or if :math:`P_t(x)` is constant.
        """
        if max_x is not None:
            check_number("max_x", max_x, strict=True)
        curves = self.curves(t)
        window = curves if max_x is None else curves[curves["x"] < max_x]
        table = pd.DataFrame(math.nan, self._index(), pd.Index(_as_thresholds(t), name="t"))
        for (name, p, level), curve in window.groupby(["classifier", "p", "t"]):
            table.loc[(name, p), level] = _pearson(curve["x"], curve["P"])
        return table

    def spearman(self, by_dataset: bool = False) -> pd.DataFrame:
        """Spearman's correlation of the measure with the AUC, which needs no bins.

        Parameters
        ----------
        by_dataset : bool
            Whether to return a column of correlations for each data set, in place of the summary.

        Returns
        -------
        DataFrame
            A row for each classifier and p. ``pooled`` is the correlation over all subsets, and
            ``within`` is the mean of the correlations within data sets. ``datasets`` counts the
            data sets in that mean, which are those in which both the measure and the AUC vary.
        """
        pairs = [points for _, _, points in self._pairs()]
        each = pd.DataFrame(
            [{name: _spearman(part) for name, part in pts.groupby("dataset")} for pts in pairs],
            index=self._index(),
            columns=self.points["dataset"].unique(),
            dtype=float,
        )
        if by_dataset:
            return each
        pooled = [_spearman(points) for points in pairs]
        within, defined = each.mean(axis=1), each.count(axis=1)
        return pd.DataFrame({"pooled": pooled, "within": within, "datasets": defined})

    def plot(
        self,
        kind: str = "scatter",
        ax: Axes | None = None,
        *,
        classifier: str | None = None,
        p: float | None = None,
    ) -> Axes:
        """Plot the results for one classifier and one order p.

        Parameters
        ----------
        kind : {"scatter", "curves"}
            "scatter" draws the AUC against the measure, and "curves" draws `Study.curves`.
        ax : Axes, optional
            The matplotlib Axes to draw on. By default a new figure is made.
        classifier : str, optional
            The classifier's name. The default is the study's first.
        p : float, optional
            The order of the measure. The default is the study's first.
        """
        check_choice("kind", kind, KINDS)
        name = self._classifiers[0] if classifier is None else classifier
        check_choice("classifier", name, self._classifiers)
        orders = self._protocol.orders
        p = orders[0] if p is None else p
        if p not in orders:
            raise StatdiscError(f"The study has p = {listing(orders)}, not {quote(p)}.")
        return plot_panel(kind, self._panels(kind, name)[p], name, p, ax)

    def figures(self) -> dict[tuple[str, str], Figure]:
        """The figures of Shin and others, each with a panel for every p.

        The result is a dict of matplotlib figures, whose keys are pairs of a ``kind`` of
        `Study.plot` and a classifier's name.
        """
        return {
            (kind, name): study_figure(kind, self._panels(kind, name), name)
            for kind in KINDS
            for name in self._classifiers
        }

    def _panels(self, kind: str, classifier: str) -> dict[float, pd.DataFrame]:
        """For each p, what a plot of this kind shows."""
        if kind == "scatter":
            return {p: self._pair(classifier, p) for p in self._protocol.orders}
        curves = self.curves()
        own = curves[curves["classifier"] == classifier]
        return {p: own[own["p"] == p] for p in self._protocol.orders}

    def _pair(self, classifier: str, p: float) -> pd.DataFrame:
        """The points that have an AUC, as ``dataset``, ``measure`` and ``auc``."""
        points = self.points[["dataset", order_label(p), classifier]].dropna()
        return points.set_axis(["dataset", "measure", "auc"], axis=1).round(_DECIMALS)

    def _pairs(self) -> Iterator[tuple[str, float, pd.DataFrame]]:
        return ((name, p, self._pair(name, p)) for name, p in self._index())

    def _index(self) -> pd.MultiIndex:
        # Levels in the order given keep the codes sorted, which look-ups by label need.
        levels: list[list[Any]] = [self._classifiers, list(self._protocol.orders)]
        codes = np.indices([len(level) for level in levels]).reshape(2, -1)
        return pd.MultiIndex(levels, codes, names=["classifier", "p"])

    def _content(self) -> Content:
        protocol, points = self._protocol, self.points
        zero = (points[order_label(protocol.orders[0])] == 0).mean()
        facts = [
            ("Data sets", f"{points['dataset'].nunique():,}"),
            ("Subsets of each", f"{protocol.subsets:,}"),
            ("Subset sizes", protocol.sizes),
            ("Binning", describe_bins(protocol.bins)),
            ("Folds", str(protocol.folds)),
            ("Seed", str(protocol.seed)),
            ("With measure 0", f"{zero:.1%}"),
            ("Failed folds", f"{self.failed.sum():,}"),
        ]
        sections = [
            _table(
                "Correlation of x with P_t(x), all bins",
                self.correlations().rename(columns="t={:.2f}".format),
                "P_t(x) is the share with AUC above t among subsets with a measure in "
                "[x, x + 0.01). Blank: undefined.",
            ),
            _table(
                "Correlation of x with P_t(x), bins below 0.1",
                self.correlations(0.1).rename(columns="t={:.2f}".format),
                "This window favours large p, whose measures are smaller.",
            ),
            _table(
                "Spearman correlation of measure with AUC",
                self.spearman(),
                "Selection compares subsets of one data set, so 'within' is what bears on it.",
            ),
        ]
        return Content("Study of feature measures", facts, sections)


def point_columns(protocol: Protocol) -> list[str]:
    """The columns of `Study.points`, before those of the classifiers."""
    return ["dataset", "subset", "size", "features", *map(order_label, protocol.orders)]


def _table(title: str, frame: pd.DataFrame, note: str) -> Table:
    formats = {label: ".2f" for label in frame.columns if label != "datasets"} | {"p": "g"}
    own = dict.fromkeys(frame.columns.difference(["datasets", "within", "pooled"]), "term")
    return Table(
        title, frame.rename_axis(columns=None).reset_index(), formats, note, False, own=own
    )


def _as_thresholds(t: Any) -> list[float]:
    levels = list(t) if np.ndim(t) else [t]
    for level in levels:
        check_number("t", level, 0, 1)
    return list(dict.fromkeys(map(float, levels)))


def _pearson(a: pd.Series, b: pd.Series) -> float:
    return float(np.corrcoef(a, b)[0, 1]) if a.nunique() > 1 and b.nunique() > 1 else math.nan


def _spearman(points: pd.DataFrame) -> float:
    return _pearson(points["measure"].rank(), points["auc"].rank())
