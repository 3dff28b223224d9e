"""An estimate within a subgroup of its cases, and how much subgroups differ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from statdisc.assess.estimates import Estimate
from statdisc.assess.findings import Coefficient, Proportion
from statdisc.assess.intervals import auc_variance, critical_value
from statdisc.assess.tally import Figures, Tally, at_random
from statdisc.base.types import Bools, Floats

#: A figure is taken to its log or logit only if its variance there is below this, which takes
#: about ten events.
_PRECISE = 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class Subgroup(Estimate):
    """Some cases of an estimate. Resampling's overlap and biases are those of the `whole`."""

    whole: Estimate

    def bias(self, of: str) -> float:
        return self.whole.bias(of)

    def overlap(self, of: str) -> float:
        return self.whole.overlap(of)


def subgroup(whole: Estimate, inside: Bools) -> Subgroup | None:
    """The estimate on the cases of the rows that are `inside`; None if none was predicted.

    A case keeps the weight that the priors give it in the whole. So a subgroup at a higher risk has
    a higher prior too, which is estimated from its cases.
    """
    cases = np.flatnonzero(inside[whole.rows])
    if not any(inside[whole.rows[rows]].any() for rows, *_ in whole.tally.whole_rounds):
        return None

    def among(tally: Tally) -> Tally:  # the apparent one in a blend has rows, and not cases
        return tally.among(cases if tally.truth is whole.tally.truth else np.flatnonzero(inside))

    part = whole.retallied(among, rows=whole.rows[cases])
    tally, class_weights = part.tally, whole.priors_costs.class_weights
    priors = tally.confusion.sum(axis=1) * class_weights("cost", whole.tally.confusion.sum(axis=1))
    priors = priors / (priors.sum() or 1)
    priors_costs = whole.priors_costs._replace(priors=priors, on_test_data=True, estimated=True)
    chance = at_random(tally, priors_costs)
    own: dict[str, Any] = {
        "blend": [(k, chance if isinstance(each, Figures) else each) for k, each in part.blend],
        "cases": float(tally.truth.w @ (tally.times > 0)),
        "priors_costs": priors_costs,
        "own": None if whole.own is None else whole.own[cases],
    }
    return Subgroup(**{f.name: getattr(part, f.name) for f in fields(part)} | own, whole=whole)


class Effect(NamedTuple):
    """A subgroup's figure, and the `variance` that it would have at any true value."""

    value: float
    variance: Callable[[float], float]
    limits: tuple[float, float] = -np.inf, np.inf

    @classmethod
    def of_share(cls, share: Proportion, per: float = 1.0) -> "Effect":
        """A proportion, divided by a known one."""
        size = share.size * per or np.nan
        return cls(share.rate / (per or np.nan), lambda at: at * max(1 - at * per, 1 / size) / size)

    @classmethod
    def of_area(cls, estimate: Estimate) -> "Effect":
        """An AUC, with the variance behind its interval."""
        if np.isnan(auc := estimate.figure("auc")):
            return cls(auc, lambda at: np.nan)
        sizes, se = (worth := estimate.effective_size("auc")).sizes, worth.se
        scale = 1 if se is None else se**2 / auc_variance(auc, sizes)
        return cls(auc, lambda at: scale * auc_variance(at, sizes))

    @classmethod
    def of_loss(cls, estimate: Subgroup, of: str) -> "Effect":
        """A mean loss under the priors. Its classes vary as they do in all subgroups together."""
        priors_costs, whole = estimate.priors_costs, estimate.whole
        seen = whole.shares.any(axis=1) & (priors_costs.priors > 0)
        shares, losses = whole.shares[seen], priors_costs.losses(of)[seen]
        means = np.average(losses, 1, shares)[:, None]
        centre = whole.figure(of) if priors_costs.estimated else means
        spread = np.average((losses - centre) ** 2, 1, shares)
        sizes, priors = estimate.effective_size(of).sizes[seen], priors_costs.priors[seen]
        variance = (priors / priors.sum()) ** 2 @ (spread / np.where(sizes > 0, sizes, np.nan))
        return cls(
            estimate.figure(of), lambda at: float(variance), (0, priors_costs.losses(of).max())
        )

    @classmethod
    def of_coefficient(cls, found: Coefficient) -> "Effect":
        """An estimate with a standard error."""
        return cls(found.value, lambda at: found.se**2)


class Heterogeneity(NamedTuple):
    """A random-effects analysis of one figure. `tau` is on the scale of the link."""

    subgroups: int
    pooled: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    tau: float = np.nan
    i2: float = np.nan
    q: float = np.nan
    p: float = np.nan


def heterogeneity(effects: Sequence[Effect], scale: str) -> Heterogeneity:
    """Cochran's Q, Paule and Mandel's variance, and Knapp and Hartung's interval for the mean.

    `scale` is "logit", "log" or "identity". A small subgroup may have no logit, and its own
    variance would give a lucky value too much weight. So it is linearised at the common value, and
    takes its variance from there.
    """
    from scipy.special import chdtrc
    from statsmodels.genmod.families import links
    from statsmodels.stats.meta_analysis import combine_effects

    link = {"logit": links.Logit, "log": links.Log, "identity": links.Identity}[scale]()
    known = [each for each in effects if np.isfinite(each.value + each.variance(0.5))]
    values, k = np.array([each.value for each in known]), len(known)

    def variances(at: Floats) -> Floats:
        return np.array([each.variance(x) for each, x in zip(known, at, strict=True)])

    if k < 2:
        return Heterogeneity(k)
    mean = np.full(k, values.mean())
    if not variances(mean).all() or (scale == "logit" and values.min() > 1 - 1e-12):
        return Heterogeneity(k, mean[0])  # all lie at the end of the scale
    common = np.full(k, np.average(values, weights=1 / variances(mean)))
    precise = variances(common) * link.deriv(common) ** 2 < _PRECISE
    own = variances(values) * link.deriv(values) ** 2  # which is 0 or huge at an end of the scale
    at = np.where(precise & (own > 0) & (own < 10), values, common)
    y, v = link(at) + (values - at) * link.deriv(at), variances(at) * link.deriv(at) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):  # if all are equal
        found = combine_effects(y, v, method_re="pm", atol=1e-9)
    w, q = 1 / v, max(float(found.q), 0)
    typical = (k - 1) * w.sum() / (w.sum() ** 2 - w @ w)
    half = critical_value(0.05, k - 1) * np.sqrt(max(found.var_hksj_re, found.var_eff_w_re))
    with np.errstate(over="ignore"):
        bounded = link.inverse(found.mean_effect_re + half * np.array([0, -1, 1]))
    pooled, lower, upper = np.clip(bounded, *known[0].limits)
    i2 = found.tau2 / (found.tau2 + typical)
    return Heterogeneity(k, pooled, lower, upper, found.tau2**0.5, i2, q, chdtrc(k - 1, q))
