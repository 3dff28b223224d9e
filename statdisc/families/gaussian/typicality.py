"""Typicality: the share of a class that is expected farther from its mean than a given row."""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from statdisc.assess.clusters import design_effect, mean_influence
from statdisc.assess.held_out import Choice, HeldOutValues, held_out_values, refits_by_fold
from statdisc.base.threads import blocks
from statdisc.base.types import Floats, Ints
from statdisc.families.gaussian.inference import predictive_tail
from statdisc.families.gaussian.linear import LDA
from statdisc.families.gaussian.rule import GaussianRule, used_columns
from statdisc.learn.folds import deal_by_measure
from statdisc.learn.method import Method
from statdisc.learn.sample import BaseSample, Sample

#: Squared distances to this power are nearly normal. Wilson and Hilferty's third suits a
#: chi-square, and the heavier tails under shrinkage need a little less.
_POWER = 0.28
#: Held-out distances this many robust standard deviations out are outliers, and are left out.
_GROSS = 5
#: With a larger share of the cases less the classes as chosen columns, the folds' distances are
#: too unlike each other and the rule's.
_USED_UP = 0.75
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

    @classmethod
    def by_refits(cls, method: Method, rule: GaussianRule, sample: Sample) -> HeldOutDistances:
        """Cross-validate the `method` that learned `rule` from `sample`."""
        used = _refitted_on(method, rule, sample)
        return cls.of(held_out_values(method, used, _roots, lambda: _folds(rule, sample)), sample)

    @classmethod
    def of(cls, found: HeldOutValues, sample: BaseSample) -> HeldOutDistances:
        """The distribution of the roots that were `found`, less the gross outliers."""
        g, y, roots = len(sample.classes), found.y, found.values
        if found.rows.sum() < g + 2:
            return cls(np.full(g, np.nan), np.ones(g), np.nan, 1.0)
        medians = np.array([found.median(roots, y == r) if r in y else 1 for r in range(g)])
        gaps = roots / medians[y] - 1
        ordinary = gaps <= _GROSS * 1.4826 * found.median(np.abs(gaps))

        cases = np.bincount(y, w := found.w * ordinary, g)
        overall = np.full(g, w @ roots / w.sum())  # for a class that was never held out
        means = np.divide(np.bincount(y, w * roots, g), cases, out=overall, where=cases > 0)
        sizes, gaps = np.maximum(np.bincount(y, found.rows * ordinary, g), 1), roots / means[y] - 1
        freedom = max(sizes.sum() - g, 1)
        squares = w @ gaps**2 + ordinary @ (found.squares / means[y] ** 2)
        spread = np.sqrt(squares / w.sum() * sizes.sum() / freedom)
        if found.groups is not None:  # the means and the spread rest on fewer independent rows
            one = np.ones(len(y))
            sizes /= design_effect(mean_influence(gaps, w, y, one), found.groups)[0]
            freedom /= design_effect(mean_influence(gaps**2, w, 0 * y, one), found.groups)[0]
        elif groups := sample.n_groups:  # bins do not tell how alike rows are, so a group is one
            sizes, freedom = np.minimum(sizes, groups), min(freedom, groups - 1)
        return cls(means, sizes, max(float(spread), 1e-12), max(float(freedom), 1))

    def tail(self, distances: Floats) -> Floats:
        """The share of new rows expected beyond each distance, by Student's prediction bound."""
        from scipy.special import stdtr

        t = (distances**_POWER / self.means - 1) / (self.spread * np.sqrt(1 + 1 / self.sizes))
        return stdtr(self.freedom, -t)

    def own_tail(self, distances: Floats, y: Ints) -> Floats:
        """`tail` for the very distances that were held out, each judged by the others."""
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
    pooled = rule.pooled or method.settings().get("pooling") == 1
    return predictive_tail(rule.distances(X), counts, len(rule.kept), pooled=pooled)


def of_own_rows(
    method: Method, rule: GaussianRule, sample: Sample, choice: Choice | None
) -> Floats:
    """Typicality of the learning rows, each under a rule learned without it."""
    if has_exact_law(method) and sample.groups is None and not sample.gaps and not choice:
        if method.settings().get("pooling") == 1:
            rule = LDA().rule(sample := used_columns(rule, sample))
        return rule.own_typicality(sample)
    distances, law = _held_out_rows(method, rule, sample, choice)
    shares, own = law.tail(distances), (np.arange(len(sample.y)), sample.y)
    if sample.groups is None:
        shares[own] = law.own_tail(distances[own], sample.y)
    return shares


def held_out_distances(
    method: Method, rule: GaussianRule, sample: Sample, choice: Choice | None
) -> HeldOutDistances | None:
    """What distances are judged against where F does not hold; None where it does."""
    if choice:
        return _held_out_rows(method, rule, sample, choice)[1]
    exact = has_exact_law(method) and sample.n_groups is None and not sample.gaps
    return None if exact else HeldOutDistances.by_refits(method, rule, sample)


def _held_out_rows(
    method: Method, rule: GaussianRule, sample: Sample, choice: Choice | None
) -> tuple[Floats, HeldOutDistances]:
    """Each row's held-out distance from every class, and the law of those from its own."""
    if choice and "auto" in choice.method.base.settings().values():
        # Distances under other amounts would be on another scale than the rule's.
        choice = choice._replace(method=choice.method.with_settings(**method.settings()))
    method, used = choice or (method, _refitted_on(method, rule, sample))
    fold, distances = _folds(rule, sample), np.full((len(sample.y), len(sample.classes)), np.nan)
    spare = min(sample.n_rows, sample.counts.sum()) - len(sample.classes)
    used_up = choice and has_exact_law(method.base) and len(rule.kept) > _USED_UP * spare
    for test, X, refit, present in () if used_up else refits_by_fold(method, used, fold):
        scale = 1.0
        if choice:
            if not isinstance(refit.rule, GaussianRule):  # no column was chosen
                continue
            # A squared distance grows with the number of columns, which a fold chooses too.
            X, scale, refit = refit.prepared(X), len(rule.kept) / len(refit.rule.kept), refit.rule
        distances[np.ix_(test, present)] = scale * refit.distances(X)
    roots = distances[np.arange(len(fold)), sample.y] ** _POWER
    return distances, HeldOutDistances.of(HeldOutValues.of_rows(roots, sample), sample)


def _refitted_on(method: Method, rule: GaussianRule, sample: Sample) -> Sample:
    """Refits have the rule's columns. But outliers are looked for in the collinear ones too."""
    return sample if method.settings().get("robust") else used_columns(rule, sample)


def _from_own_class(rule: GaussianRule, X: Floats, y: Ints) -> Floats:
    """Each row's squared distance from the mean of its class."""
    parts = blocks(len(y), _CELLS // len(rule.means))
    return np.concatenate([rule.distances(X[k])[np.arange(len(y[k])), y[k]] for k in parts])


def _roots(rule: GaussianRule, X: Floats, y: Ints) -> Floats:
    return _from_own_class(rule, X, y) ** _POWER


def _folds(rule: GaussianRule, sample: Sample) -> Ints:
    """Folds that each get their share of the near and the far rows."""

    def log_distance(X: Floats, y: Ints) -> Floats:
        return np.round(np.log(_from_own_class(rule, X, y) + 1e-9), 6)

    return deal_by_measure(sample, log_distance, 20 if sample.n_rows <= 1000 else 5)
