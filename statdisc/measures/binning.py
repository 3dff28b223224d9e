"""Where to cut a numeric column. A bin holds the values above one cut, up to the next."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from statdisc.base import limits
from statdisc.base.checks import check_choice, check_integer
from statdisc.base.errors import StatdiscError, listing, nearest, quote
from statdisc.base.types import Floats, Ints
from statdisc.learn.sample import Sample

#: "mdl", "frequency", "width", a count, (kind, count), cuts or None; or those by column name.
Bins: TypeAlias = str | int | Sequence[Any] | Floats | Mapping[str, Any] | None

USUAL_COUNT = 10


class Binning(NamedTuple):
    """One column's binning: a kind, with the number of bins or the cuts that it needs."""

    kind: str
    bins: int = USUAL_COUNT
    cuts: tuple[float, ...] = ()


def read_binning(spec: Any) -> Binning | None:
    """What the user wrote for one column. None keeps the values."""
    if spec is None:
        return None
    if isinstance(spec, str):
        check_choice("bins", spec, ("mdl", "frequency", "width"))
        return Binning(spec)
    if isinstance(spec, Integral):
        spec = ("frequency", spec)
    if isinstance(spec, tuple | list) and len(spec) == 2 and isinstance(spec[0], str):
        check_choice("The kind of bins", spec[0], ("frequency", "width"))
        check_integer("The number of bins", spec[1], 1, limits.LEVELS)
        return Binning(spec[0], int(spec[1]))
    try:
        cuts = np.asarray(spec, dtype=float)
    except (TypeError, ValueError):
        cuts = np.array(np.nan)
    if cuts.ndim != 1 or np.isnan(cuts).any():
        raise StatdiscError(
            "bins must be 'mdl', 'frequency', 'width', a number of bins, a pair such as "
            f"('width', 5), a list of cuts, None, or a dict of these by column, not {quote(spec)}."
        )
    return Binning("given", cuts=tuple(np.unique(cuts[np.isfinite(cuts)])))


def check_bins(bins: Bins, numeric: Collection[str]) -> None:
    """Refuse binning for a column that is not among the `numeric` ones."""
    for name in bins if isinstance(bins, Mapping) else ():
        if name not in numeric:
            known = f" The numeric columns are {listing(numeric)}." if numeric else ""
            raise StatdiscError(
                f"bins names {quote(name)}, which is not a numeric column of the formula."
                f"{nearest(name, numeric)}{known}"
            )


def read_bins(bins: Bins, names: Sequence[str]) -> list[Binning | None]:
    """The binning of each named column. Those that a mapping leaves out get MDL."""
    if isinstance(bins, Mapping):
        return [read_binning(bins.get(name, "mdl")) for name in names]
    return [read_binning(bins)] * len(names)


def describe_bins(bins: Bins) -> str:
    """The binning in a few words."""
    if isinstance(bins, Mapping):
        return "by column"
    binning = read_binning(bins)
    if binning is None:
        return "none"
    names = {"mdl": "MDL", "given": "given cuts"}
    return names.get(binning.kind, f"{binning.bins} of equal {binning.kind}")


def find_cuts(x: Floats, sample: Sample, binning: Binning) -> Floats:
    """The rising cuts for a column of `sample`. Missing values play no part."""
    if binning.kind == "given":
        return np.array(binning.cuts)
    order = np.argsort(x)[: len(x) - np.isnan(x).sum()]
    x = x[order]
    if not len(x) or x[0] == x[-1]:
        return np.empty(0)
    if binning.kind == "width":
        return _equal_width(x, binning.bins)
    if binning.kind == "frequency":
        return _midpoints(x, _equal_frequency(x, sample.w[order], binning.bins))
    from statdisc.measures.kernels import mdl_boundaries

    y = sample.y[order].astype(np.intp, copy=False)
    return _midpoints(x, np.flatnonzero(mdl_boundaries(x, y, sample.w[order], len(sample.classes))))


def _equal_width(x: Floats, bins: int) -> Floats:
    share = np.arange(1, bins) / bins
    cuts = x[0] * (1 - share) + x[-1] * share
    # A value that is on a cut but for rounding belongs below it, in any units.
    slack = 4 * np.spacing(max(-x[0], x[-1]))
    on_or_below = x[np.searchsorted(x, cuts + slack, side="right") - 1]
    return np.unique(np.maximum(cuts, on_or_below))


def _equal_frequency(x: Floats, w: Floats, bins: int) -> Ints:
    """The changes of value nearest to each quantile; the lower of two equally near."""
    changes = np.flatnonzero(x[:-1] < x[1:])
    shares = np.cumsum(w)[changes] / w.sum()
    halfway = (shares[:-1] + shares[1:]) / 2
    return np.unique(changes[np.searchsorted(halfway, np.arange(1, bins) / bins - 1e-12)])


def _midpoints(x: Floats, after: Ints) -> Floats:
    low, high = x[after], x[after + 1]
    middle = low / 2 + high / 2
    return np.where(middle < high, middle, low)  # neighbouring floats have no middle
