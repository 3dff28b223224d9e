"""The l^p feature measures of Shin, Pino Angulo and Kuboyama, and their report."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from statdisc.base.checks import check_choice, with_keyword_hints
from statdisc.base.errors import StatdiscError, warn
from statdisc.base.types import Data, Missing, Subset, Weights
from statdisc.formula.design import build_design
from statdisc.formula.names import callers_scope
from statdisc.frames.reading import lazy_engine
from statdisc.learn.sample import Sample
from statdisc.measures.binning import Bins, check_bins
from statdisc.measures.features import discretize, numeric_names
from statdisc.measures.norm import check_p, table_measure
from statdisc.measures.patterns import count_patterns
from statdisc.measures.report import FeatureReport, feature_report


@with_keyword_hints
def lp_distance(table: ArrayLike | pd.DataFrame, p: float = 1) -> float:
    r"""The l^p distance from a table to the nearest one in which each pattern has one class.

    A pattern is one combination of the features' values. Let :math:`P(i, j)` be the share of cases
    with pattern i and class j, and :math:`j(i)` the commonest class of pattern i. The distance is

    .. math:: \Bigl(\sum_i \sum_{j \ne j(i)} P(i, j)^p\Bigr)^{1/p}.

    For infinite p it is the largest cell in this sum. At p = 1 it is the Bayes risk.

    Parameters
    ----------
    table : array or DataFrame
        Counts or shares, with feature patterns in rows and classes in columns.
        It is divided by its sum.
    p : float
        The order of the norm, from 1 to ``math.inf``.

    Returns
    -------
    float

    Examples
    --------
    >>> import statdisc as sd
    >>> table = [[40, 3], [4, 53]]
    >>> sd.lp_distance(table), sd.lp_distance(table, p=2)
    (0.07, 0.05)
    """
    check_p(p)
    try:
        cells = np.asarray(table, dtype=float)
    except (TypeError, ValueError):
        raise StatdiscError(
            "The table must hold a count in every cell. Make one with pandas.crosstab(x, y)."
        ) from None
    if cells.ndim != 2:
        raise StatdiscError(
            "The table must have patterns in rows and classes in columns, "
            f"but its shape is {cells.shape}."
        )
    if not (np.isfinite(cells).all() and (cells >= 0).all() and cells.any()):
        raise StatdiscError("The table's counts must be finite, not negative, and not all 0.")
    return table_measure(cells, p)


@with_keyword_hints
def lp_measure(
    formula: str,
    data: Data | None = None,
    p: float = 1,
    bins: Bins = "mdl",
    *,
    weights: Weights = None,
    subset: Subset = None,
    missing: Missing = "auto",
) -> float:
    """The l^p measure of how far the terms jointly are from determining the class.

    This is the `lp_distance` of the table of feature patterns by classes, so it is 0 if the terms
    determine the class. There is a warning if most patterns are unique, because even noise then has
    a measure near 0.

    Parameters
    ----------
    formula, data, weights, subset
        As for `lda`.
    p : float
        The order of the norm, from 1 to ``math.inf``.
    bins : str, int, pair, sequence, mapping or None
        How numeric columns are cut into categories.

        - "mdl" uses Fayyad and Irani's minimum description length rule.
        - An integer gives that many bins of equal frequency.
        - ``("width", 5)`` and ``("frequency", 5)`` give 5 bins of equal width or frequency. "width"
          or "frequency" alone gives 10.
        - A list of numbers gives the cut points.
        - None makes each distinct value a category.
        - A dict gives any of these by column, and the other columns get "mdl".
    missing : {"auto", "drop", "raise"}
        With "auto", a missing value is a category of its own. "drop" drops incomplete rows, and
        "raise" makes them an error.

    Returns
    -------
    float

    Examples
    --------
    >>> import statdisc as sd
    >>> sd.lp_measure("species ~ petal_width", sd.datasets.load("iris"))
    0.04
    """
    check_p(p)
    sample, _ = _sample(formula, data, bins, weights, subset, missing, shuffled=False)
    check_bins(bins, numeric_names(sample))
    counts = count_patterns(sample, discretize(sample, bins).features)
    for caution in counts.cautions():
        warn(caution)
    return counts.measure(p)


@with_keyword_hints
def feature_measures(
    formula: str,
    data: Data | None = None,
    p: float | Sequence[float] = (1, 2, math.inf),
    bins: Bins = "mdl",
    *,
    weights: Weights = None,
    subset: Subset = None,
    missing: Missing = "auto",
    permutations: int = 20,
    seed: int = 0,
) -> FeatureReport:
    """Report the l^p measures of all terms together, of each alone, and without each in turn.

    Parameters
    ----------
    formula, data, bins, weights, subset, missing
        As for `lp_measure`.
    p : float or sequence of float
        The orders of the measure, each from 1 to ``math.inf``.
    permutations : int
        The number of permutations of the classes, which show the measure that chance would give.
    seed : int
        The random seed of the permutations.

    Returns
    -------
    FeatureReport
        With ``joint`` (by p), ``table`` (by term), ``cuts`` and ``plot()``. It prints and
        exports like a summary.

    Examples
    --------
    >>> import statdisc as sd
    >>> report = sd.feature_measures("species ~ .", sd.datasets.load("iris"))
    >>> report.cuts["petal_width"]
    [0.8, 1.75]
    >>> report.table["alone_l1"].idxmin()
    'petal_width'
    """
    sample, n_dropped = _sample(formula, data, bins, weights, subset, missing, shuffled=True)
    return feature_report(sample, p, bins, permutations, seed, n_dropped=n_dropped)


def _sample(
    formula: str,
    data: Data | None,
    bins: Bins,
    weights: Weights,
    subset: Subset,
    missing: Missing,
    *,
    shuffled: bool,
) -> tuple[Sample, int]:
    """The sample, and the number of rows dropped. A source becomes its table of patterns."""
    check_choice("missing", missing, ("auto", "drop", "raise"))
    options: Any = {"coding": "codes", "missing": "keep" if missing == "auto" else missing}
    options |= {"weights": weights, "groups": None, "subset": subset}
    design: Any
    if lazy_engine(data):
        from statdisc.measures.merged import merged_sample, pattern_summand
        from statdisc.streams.survey import Request, stream_design

        request = Request(**options, summand=partial(pattern_summand, bins))
        design = stream_design(formula, data, request, callers_scope(), ())
        sample = merged_sample(design, shuffled=shuffled)
    else:
        design = build_design(formula, data, **options, compact=True)
        sample = design.sample
    for caution in design.cautions:
        warn(caution)
    return sample, design.n_dropped
