"""A sample's terms as discrete features: factors as they are, numbers in bins."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from statdisc.base.threads import map_threads
from statdisc.base.types import Floats
from statdisc.learn.sample import Sample
from statdisc.measures.binning import Binning, Bins, find_cuts, read_bins

Codes: TypeAlias = NDArray[np.integer]


class Feature(NamedTuple):
    """A code below `levels` for each row. Missing values have a code of their own."""

    codes: Codes
    levels: int


class Discretized(NamedTuple):
    """A feature for each term of a sample, and the cuts of each binned column."""

    names: list[str]
    features: list[Feature]
    cuts: dict[str, Floats]
    #: The numeric terms that binning left in one bin.
    uncut: list[str]


def numeric_names(sample: Sample) -> list[str]:
    """The columns that can be binned, which are those that do not come from a factor."""
    return [column.name for column in sample.columns if column.levels is None and not column.dummy]


def discretize(sample: Sample, bins: Bins) -> Discretized:
    """Each term as one feature: the joint pattern of its columns, binned if numeric."""
    binnings = read_bins(bins, sample.names)
    is_coded = sample.X.dtype == np.uint8  # as in a compact design of factors alone

    def code(j: int) -> tuple[Feature, Floats | None]:
        if is_coded:
            return Feature(sample.X[:, j], len(sample.columns[j].levels or ())), None
        return _code_column(sample, j, binnings[j])

    large = len(sample.y) > 2_000 and not is_coded
    coded = map_threads(code, range(len(binnings)), worthwhile=large)
    cuts = [found for _, found in coded]
    return Discretized(
        names=[term.name for term in sample.terms],
        features=[join([coded[j][0] for j in owned]) for owned in sample.terms.values()],
        cuts={name: c for name, c in zip(sample.names, cuts, strict=True) if c is not None},
        uncut=[t.name for t, js in sample.terms.items() if all(_is_one_bin(cuts[j]) for j in js)],
    )


def join(features: Sequence[Feature]) -> Feature:
    """The joint pattern of features, with no more levels than there are rows."""
    if len(features) == 1:
        return features[0]
    key, size = joint_key(features)
    return _by_value(key) if size > len(key) else _compact(key, size)


def joint_key(features: Sequence[Feature]) -> Feature:
    """A number for each pattern, with the features as its digits and the last as the lowest.

    Before the number can overflow, the patterns that occur are renumbered from 0.
    """
    key, size = np.zeros(len(features[0].codes), np.int32), 1
    for codes, levels in features:
        if size * levels >= 2**63:
            key, distinct = pd.factorize(key)
            size = len(distinct)
        size *= levels
        key = key.astype(np.int32 if size < 2**31 else np.int64, copy=False)  # 32 bits sort faster
        key *= levels
        np.add(key, codes, out=key, dtype=key.dtype, casting="unsafe")
    return Feature(key, size)


def _is_one_bin(cuts: Floats | None) -> bool:
    return cuts is not None and not len(cuts)


def _code_column(sample: Sample, j: int, binning: Binning | None) -> tuple[Feature, Floats | None]:
    x, column = np.ascontiguousarray(sample.X[:, j]), sample.columns[j]
    if column.levels is not None:
        return _with_missing(x, len(column.levels)), None
    if column.dummy or binning is None:
        return _by_value(x), None
    cuts = find_cuts(x, sample, binning)
    return _with_missing(np.where(np.isnan(x), x, np.searchsorted(cuts, x)), len(cuts) + 1), cuts


def _with_missing(x: Floats, levels: int) -> Feature:
    """Codes held as floats, in which NaN becomes one more level."""
    missing = np.isnan(x)
    return _compact(np.where(missing, levels, x), levels + bool(missing.any()))


def _by_value(values: np.ndarray) -> Feature:
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return _compact(codes, len(distinct))


def _compact(codes: np.ndarray, levels: int) -> Feature:
    return Feature(codes.astype(np.uint8 if levels <= 256 else np.int32), levels)
