"""Effective sample sizes: how many independent cases an estimate is worth."""

from typing import Annotated, NamedTuple

import numpy as np

from statdisc.assess.auc import auc_influence, one_vs_rest_auc
from statdisc.assess.clusters import Influence, design_effect, mean_influence
from statdisc.assess.intervals import auc_variance
from statdisc.assess.priors_costs import SCORES, PriorsCosts
from statdisc.assess.tally import Tally
from statdisc.base.types import Floats, Ints

#: DeLong's own interval needs so many cases in each class, and cases' worth of wrong ranks.
_DELONG_CASES, _DELONG_WRONG = 25, 3


class EffectiveSize(NamedTuple):
    """The effective sample size behind one figure, from which its interval follows.

    `sizes` counts independent cases, by class or in all, and `freedom` is that of Student's t.
    One bound is moved by `bias`. An AUC that has an `se` gets Wald's interval instead, and a rate
    gets Wald's lower bound if that is lower.
    """

    sizes: Annotated[Floats, "strata"]
    freedom: float = np.inf
    bias: float = 0.0
    se: float | None = None
    note: str = ""


def overlap_effect(held: Tally, own: Ints, priors_costs: PriorsCosts, of: str) -> float:
    """The factor by which shared learning rows inflate the variance of a resampled mean loss.

    Each case helps to predict the others and is predicted by them. For a rule that fits noise
    this symmetry can double the binomial variance, and for a stable one it adds nothing. The
    share of the loss that the full rule's `own` decisions hide places it between the two.

    A rule can look stable by luck in a small sample, which therefore gets less of that credit. And
    one that errs on a case which it gets right without that case is unstable, so such reversals
    add to the factor. The constants were set by simulation: see docs/validation.md.
    """
    y, weights = held.truth.y, _case_weights(held, priors_costs, of)
    without, within = case_losses(held, priors_costs, of), priors_costs.losses(of)[y, own]
    apparent, reversals = weights @ within, weights @ np.maximum(within - without, 0)
    if not (worse := max(weights @ without, apparent)):
        return 1.0
    cases = held.sizes(np.zeros_like(y)).item()
    return float(2 + (3 * reversals - apparent * cases / (cases + 25)) / worse)


def steadiness(held: Tally, priors_costs: PriorsCosts) -> float:
    """The variance of the cases' mean errors, as a share of that of single predictions."""
    size, rate = held.sizes(np.zeros_like(held.truth.y)).item(), held.rate
    variance = size * influence(held, priors_costs, "rate").variance
    return (variance + 0.1 / size) / (rate * (1 - rate) + 0.1 / size)


def influence(
    tally: Tally, priors_costs: PriorsCosts, of: str, less: Floats | float = 0.0
) -> Influence:
    """Each case's influence on a figure. `less` is first subtracted from the cases' losses."""
    if of == "auc":
        return _auc_influence(tally)
    truth, weights = tally.truth, _case_weights(tally, priors_costs, of)
    strata = truth.y if priors_costs.by_class(of) else np.zeros_like(truth.y)
    return mean_influence(case_losses(tally, priors_costs, of) - less, weights, strata, truth.cases)


def case_losses(tally: Tally, priors_costs: PriorsCosts, of: str) -> Floats:
    """Each case's loss, averaged over its predictions."""
    if of in SCORES:
        sums = tally.score_sums(of)
    else:
        sums = np.einsum("ij,ij->i", tally.decided, priors_costs.losses(of)[tally.truth.y])
    return sums / np.maximum(tally.times, 1)


def risk_size(tally: Tally, priors_costs: PriorsCosts, of: str, overlap: float) -> EffectiveSize:
    """The effective size behind an error rate or an expected cost."""
    y, groups = tally.truth.y, tally.truth.groups
    sizes = class_sizes(tally) if priors_costs.by_class(of) else tally.sizes(np.zeros_like(y))
    if groups is None:
        return EffectiveSize(sizes / overlap)
    effect, freedom = design_effect(influence(tally, priors_costs, of), groups)
    return EffectiveSize(sizes / (overlap * effect), freedom)


def auc_size(tally: Tally, overlap: float, *, resampled: bool) -> EffectiveSize:
    """The effective size behind an AUC, by Hanley and McNeil's variance or DeLong's if greater."""
    sizes, parts = class_sizes(tally), _auc_influence(tally)
    effect, freedom = design_effect(parts, tally.truth.groups)
    auc = one_vs_rest_auc(*tally.mean_predictions())
    return size_of_area(auc, sizes, parts.variance, effect, freedom, overlap, resampled=resampled)


def size_of_area(
    auc: float,
    sizes: Floats,
    variance: float,
    effect: float,
    freedom: float,
    overlap: float,
    *,
    resampled: bool,
) -> EffectiveSize:
    """`auc_size` from the classes' `sizes`, DeLong's `variance` and the `design_effect`."""
    least, excess = sizes[sizes > 0].min(), variance / (auc_variance(auc, sizes) or np.inf)
    plain = least >= _DELONG_CASES and least * min(auc, 1 - auc) >= _DELONG_WRONG
    se = variance**0.5 if plain and not resampled and freedom == np.inf else None
    return EffectiveSize(sizes / (overlap * effect * max(excess, 1)), freedom, se=se or None)


def class_sizes(tally: Tally) -> Floats:
    """The distinct cases predicted in each class."""
    sizes = tally.sizes(tally.truth.y)
    return np.pad(sizes, (0, tally.truth.n_classes - len(sizes)))


def _case_weights(tally: Tally, priors_costs: PriorsCosts, of: str) -> Floats:
    """Each case's weight in a mean loss."""
    return tally.shares * tally.times * tally.row_weights(of, priors_costs)


def _auc_influence(tally: Tally) -> Influence:
    truth, seen = tally.truth, tally.times > 0
    deviations, weights = np.zeros((2, len(seen)))
    y, proba, w = tally.mean_predictions()
    deviations[seen] = auc_influence(y, proba, w, truth.cases[seen])
    totals = np.bincount(y, w)
    weights[seen] = w / totals[y]
    # A case below its class's mean placement is one that shows how wrong ranks cluster.
    return Influence(deviations, weights, truth.y, truth.cases, deviations < -1e-12)
