"""A source reduced to its distinct patterns, as a sample whose weights count their cases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from statdisc.base import limits
from statdisc.base.checks import check_cells
from statdisc.base.errors import AllRowsNeeded, listing
from statdisc.base.types import Floats, Ints
from statdisc.formula.encoder import Encoder
from statdisc.learn.copies import distinct_rows
from statdisc.learn.sample import Sample, Term
from statdisc.learn.sums import Summand
from statdisc.measures.binning import Binning, Bins, check_bins, read_bins
from statdisc.streams.design import StreamedDesign


@dataclass(frozen=True, eq=False)
class PatternTable:
    """The cases of each pair of a pattern and a class that occurs."""

    X: Floats
    y: Ints
    w: Floats

    @classmethod
    def of(cls, X: Floats, y: Ints, w: Floats) -> PatternTable:
        first, cell = distinct_rows(X, y)
        cure = "Use fewer terms or coarser cuts."
        check_cells("The table of patterns", len(first) * (X.shape[1] + 2), limits.SUMS, cure)
        return cls(X[first], y[first], np.bincount(cell, w))

    def __add__(self, other: PatternTable) -> PatternTable:
        return self.of(np.r_[self.X, other.X], np.r_[self.y, other.y], np.r_[self.w, other.w])


def pattern_summand(bins: Bins, encoder: Encoder) -> Summand:
    """The function from a batch to its `PatternTable`.

    Cuts cannot be found batch by batch, so a numeric column needs given cuts, or no binning.
    """
    columns = encoder.columns
    numeric = {j: c.name for j, c in enumerate(columns) if c.levels is None and not c.dummy}
    check_bins(bins, list(numeric.values()))
    binnings = read_bins(bins, [column.name for column in columns])
    cut = {j: found for j in numeric if (found := binnings[j]) is not None}
    if sought := [numeric[j] for j in cut if cut[j].kind != "given"]:
        raise AllRowsNeeded(
            f"Finding the cuts of {listing(sought, 4)}",
            "Give them as bins=, for example a sample's feature_measures().cuts.",
        )
    return partial(_patterns, cut)


def _patterns(cut: dict[int, Binning], batch: Sample) -> PatternTable:
    X = batch.X.copy(order="F")
    for j, binning in cut.items():
        X[:, j] = _stand_ins(X[:, j], binning.cuts)
    return PatternTable.of(X, batch.y, batch.w)


def _stand_ins(x: Floats, cuts: Sequence[float]) -> Floats:
    """Each value replaced by one that stands for its whole bin."""
    inside = np.r_[cuts, np.nextafter(cuts[-1], np.inf) if len(cuts) else 0]
    return np.where(np.isnan(x), x, inside[np.searchsorted(cuts, x).clip(0, len(cuts))])


def merged_sample(design: StreamedDesign, *, shuffled: bool) -> Sample:
    """The sample whose weighted rows are the table's cells.

    If its cases are to be `shuffled`, the weights must count cases.
    """
    if shuffled and not design.counted:
        raise AllRowsNeeded("Shuffling rows whose weights are fractions", "lp_measure does not.")
    table, summed = design.sample.sums, design.sample
    return Sample(table.X, table.y, summed.classes, summed.columns, table.w)


def recoded_sample(design: StreamedDesign, terms: Sequence[Term], bins: Bins) -> Sample:
    """`merged_sample` for some terms of a fit's design."""
    return merged_sample(design.as_codes(terms, partial(pattern_summand, bins)), shuffled=True)
