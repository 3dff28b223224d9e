"""Typicality: the share of a class that is expected farther from its mean than a given row."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, NamedTuple

import numpy as np

from statdisc.assess.clusters import group_effect, mean_influence
from statdisc.base.errors import StatdiscError
from statdisc.base.threads import blocks
from statdisc.base.types import Floats, Ints
from statdisc.families.gaussian import linear, quadratic
from statdisc.families.gaussian.passes import held_out_powers
from statdisc.families.gaussian.rule import GaussianRule, used_columns
from statdisc.learn.copies import distinct_rows
from statdisc.learn.folds import as_they_appear, deal_groups, hold_out
from statdisc.learn.method import Method, drop_absent_classes
from statdisc.learn.sample import Sample
from statdisc.learn.sums import Summed

#: A row is atypical if its typicality is below this for every class.
ATYPICAL = 0.001
#: Squared distances to this power are nearly normal. Wilson and Hilferty's third suits a
#: chi-square, and the heavier tails under shrinkage need a little less.
_POWER = 0.28
#: Held-out distances this many robust standard deviations out are no guide to the ordinary.
_GROSS = 5
#: Distances that are held at a time on the way to those from each row's own class.
_CELLS = 2_000_000


class HeldOutDistances(NamedTuple):
    """How far rows lay from their own class when held out, as roots of squared distances.

    `spread` is their standard deviation as a share of their class's mean, on `freedom` degrees of
    freedom. `sizes` counts the independent rows behind each mean.
    """

    means: Annotated[Floats, "classes"]
    sizes: Annotated[Floats, "classes"]
    spread: float
    freedom: float

    def tail(self, distances: Floats) -> Floats:
        """The share of new rows expected beyond each distance, by Student's prediction bound."""
        from scipy.special import stdtr

        t = (distances**_POWER / self.means - 1) / (self.spread * np.sqrt(1 + 1 / self.sizes))
        return stdtr(self.freedom, -t)

    def own_tail(self, distances: Floats, y: Ints) -> Floats:
        """`tail` for distances that the law was estimated from, each with its part taken out."""
        from scipy.special import stdtr

        others = np.where(self.sizes > 1, 1 - 1 / self.sizes, np.nan)[y]
        t = (distances**_POWER / self.means[y] - 1) / (self.spread * np.sqrt(others))
        freedom = max(self.freedom - 1, 1)
        return stdtr(freedom, -t * np.sqrt(freedom / np.maximum(self.freedom - t**2, 1e-300)))


def has_exact_law(method: Method) -> bool:
    """Whether the covariances are plain pooled or plain separate ones, which are Wishart."""
    settings = method.settings()
    plain = not settings.get("shrinkage") and not settings.get("robust")
    return plain and settings.get("pooling", 0) in (0, 1)


def of_new_rows(method: Method, rule: GaussianRule, counts: Floats, X: Floats) -> Floats:
    """Typicality by Hotelling's predictive F, rows by classes."""
    freedom = counts.sum() - len(counts) if _is_pooled(method, rule) else counts - 1
    return _predictive_f(rule.distances(X), counts, freedom, len(rule.kept))


def of_own_rows(method: Method, rule: GaussianRule, sample: Sample) -> Floats:
    """The same for the learning rows, each under a rule learned without it."""
    if not has_exact_law(method) or sample.groups is not None:
        distances = np.full((len(sample.y), len(sample.classes)), np.nan)
        for refit, test, X, present in _refits(method, rule, sample):
            distances[np.ix_(test, present)] = refit.distances(X)
        own = np.arange(len(sample.y)), sample.y
        shares = (law := ordinary_distances(distances[own], sample)).tail(distances)
        if sample.groups is None:
            shares[own] = law.own_tail(distances[own], sample.y)
        return shares
    w, g = np.minimum(sample.w, 1), len(sample.classes)  # one case, as among repeated rows
    counts = sample.counts - w[:, None] * (sample.y[:, None] == np.arange(g))
    if isinstance(rule, quadratic.QuadraticRule) and not _is_pooled(method, rule):
        distances, freedom = quadratic.distances_without(rule, sample, w)[0], counts - 1
    else:
        if not isinstance(rule, linear.LinearRule):
            rule = linear.LDA().fit(sample := used_columns(rule, sample))
        distances = linear.distances_without(rule, sample, w)[0]
        freedom = (counts - (counts > 1e-9)).sum(axis=1, keepdims=True)
    return _predictive_f(distances, counts, freedom, len(rule.kept))


def held_out_distances(
    method: Method, rule: GaussianRule, sample: Sample
) -> HeldOutDistances | None:
    """What distances are judged against where F does not hold; None where it does."""
    if has_exact_law(method) and sample.n_groups is None:
        return None
    if isinstance(sample, Summed):
        return _of_bins(*held_out_powers(method, used_columns(rule, sample), _POWER), sample)
    distances = np.full(len(sample.y), np.nan)
    for refit, test, X, present in _refits(method, rule, sample):
        y, known = np.searchsorted(present, sample.y[test]), np.isin(sample.y[test], present)
        distances[test[known]] = _from_own_class(refit, X, y * known)[known]
    return ordinary_distances(distances, sample)


def _refits(
    method: Method, rule: GaussianRule, sample: Sample
) -> Iterator[tuple[GaussianRule, Ints, Floats, Ints]]:
    """Any rule learned without each fold, the fold's rows and their matrix, and its classes."""
    # Outliers are looked for in all columns, whichever of the collinear ones the rule left out.
    used = sample if method.settings().get("robust") else used_columns(rule, sample)
    fold = _folds(rule, sample)
    for number in np.unique(fold):
        train, test, _ = hold_out(fold, number)
        rest, present = drop_absent_classes(used.take(train if len(train) else test))
        with suppress(StatdiscError):
            refit = method.fit(rest)
            if len(train) and isinstance(refit, GaussianRule):
                yield refit, test, used.X[test], present


def _from_own_class(rule: GaussianRule, X: Floats, y: Ints) -> Floats:
    """Each row's squared distance from the mean of its class."""
    parts = blocks(len(y), _CELLS // len(rule.means))
    return np.concatenate([rule.distances(X[k])[np.arange(len(y[k])), y[k]] for k in parts])


def ordinary_distances(distances: Floats, sample: Sample) -> HeldOutDistances:
    """The law of the rows' cross-validated `distances` from their own classes."""
    g, roots = len(sample.classes), distances**_POWER
    known = roots > 0
    if known.sum() < g + 2:
        return HeldOutDistances(np.full(g, np.nan), np.ones(g), np.nan, 1.0)
    roots, y = roots[known], sample.y[known]
    medians = np.array([np.median(roots[y == r]) if (y == r).any() else 1 for r in range(g)])
    gaps = roots / medians[y] - 1
    w = sample.w[known] * (gaps <= _GROSS * 1.4826 * np.median(np.abs(gaps)))

    cases = np.bincount(y, w, g)
    overall = np.full(g, w @ roots / w.sum())  # for a class that was never held out
    means = np.divide(np.bincount(y, w * roots, g), cases, out=overall, where=cases > 0)
    sizes, gaps = np.maximum(np.bincount(y, w > 0, g), 1), roots / means[y] - 1
    freedom = max(sizes.sum() - g, 1)
    spread = np.sqrt(w @ gaps**2 / w.sum() * sizes.sum() / freedom)
    if sample.groups is not None:  # the means and the spread rest on fewer independent rows
        groups, one = sample.groups[known], np.ones(len(y))
        sizes /= group_effect(mean_influence(gaps, w, y, one), groups)[0]
        freedom /= group_effect(mean_influence(gaps**2, w, 0 * y, one), groups)[0]
    return HeldOutDistances(means, sizes, max(float(spread), 1e-12), max(float(freedom), 1))


def _of_bins(y: Ints, sums: Floats, sample: Sample) -> HeldOutDistances:
    """`ordinary_distances` from `held_out_powers`. A group counts as just one row."""
    g, (rows, w, first, _) = len(sample.classes), sums
    if rows.sum() < g + 2:
        return HeldOutDistances(np.full(g, np.nan), np.ones(g), np.nan, 1.0)
    medians = np.array([_median(first[y == r] / w[y == r], rows[y == r]) for r in range(g)])
    gaps = first / w / medians[y] - 1
    ordinary = gaps <= _GROSS * 1.4826 * _median(np.abs(gaps), rows)
    rows, w, first, second = (np.bincount(y, each * ordinary, g) for each in sums)
    means = np.divide(first, w, out=np.full(g, first.sum() / w.sum()), where=w > 0)
    sizes, groups = np.maximum(rows, 1), sample.n_groups or np.inf
    freedom = max(sizes.sum() - g, 1)
    spread = np.sqrt(max((second / means**2 - w).sum(), 0) / w.sum() * sizes.sum() / freedom)
    least = max(float(spread), 1e-12), max(float(min(freedom, groups - 1)), 1)
    return HeldOutDistances(means, np.minimum(sizes, groups), *least)


def _median(values: Floats, times: Floats) -> float:
    """That of values which each occur so many times; 1 if there are none."""
    order = np.argsort(values)
    return (
        values[order[np.searchsorted(np.cumsum(times[order]), times.sum() / 2)]]
        if len(order)
        else 1
    )


def _folds(rule: GaussianRule, sample: Sample) -> Ints:
    """Folds that keep groups, or else copies, whole. Rows are dealt in the order of distance."""
    folds = 20 if len(sample.y) <= 1000 else 5
    first, row = distinct_rows(sample.X, sample.y)
    y = sample.y[first]
    own = np.round(np.log(_from_own_class(rule, sample.X[first], y) + 1e-9), 6)
    if (groups := sample.groups) is not None:
        means = np.bincount(groups, own[row] * sample.w) / np.bincount(groups, sample.w)
        order, fold = np.lexsort((own[row], means.round(6)[groups])), np.empty_like(row)
        strata, groups = as_they_appear(sample.y[order]), as_they_appear(groups[order])
        fold[order] = deal_groups(strata, groups, folds, np.random.default_rng(0))
        return fold
    order = np.lexsort((own, y))
    fold = np.empty(len(y), dtype=np.intp)
    fold[order] = (np.arange(len(y)) - np.searchsorted(y[order], y[order])) % folds
    return fold[row]


def _is_pooled(method: Method, rule: GaussianRule) -> bool:
    return isinstance(rule, linear.LinearRule) or method.settings().get("pooling") == 1


def _predictive_f(distances: Floats, counts: Floats, freedom: Floats, columns: int) -> Floats:
    """The tail of F for a new row, if the mean has `counts` cases and the covariance `freedom`."""
    from scipy.special import chdtrc, fdtrc

    df2 = np.where(freedom - columns + 1 > 1e-9, freedom - columns + 1, np.nan)
    F = np.maximum(distances, 0) * counts / (counts + 1) * df2 / (columns * (df2 + columns - 1))
    # With so many cases F is a chi-square, and older SciPy loses digits of its tail.
    return chdtrc(columns, columns * F) if np.all(df2 > 1e10) else fdtrc(columns, df2, F)
