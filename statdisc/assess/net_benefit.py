"""Net benefit: the true positives of treating above a risk, less the weighted false ones."""

from functools import partial

import numpy as np

from statdisc.assess.accuracy import blended, predictions_of, proportion_of
from statdisc.assess.estimates import Estimate
from statdisc.assess.intervals import critical_value
from statdisc.assess.tally import Predictions
from statdisc.base.types import Floats
from statdisc.learn.decision import TIE, reaches


def net_benefits(
    estimate: Estimate,
    positive: int,
    priors: Floats | None,
    thresholds: Floats,
    full: Floats | None,
) -> Floats:
    """For each threshold: the net benefit, its 95% bounds, and that of treating all.

    The true and the false positives each have a proportion's interval, and their margins are
    combined (Zou and Donner, 2008). Given `priors` fix the prevalence, and make the two
    independent. Otherwise a case can be only one of them, so they are correlated.

    A resampled tree may treat more or fewer cases than its refits. `full` then has its own
    probabilities for the rows. The benefit is scaled by that ratio, up to 2, and the change counts
    as a further standard error.
    """
    held, parts = predictions_of(estimate, priors)
    truth, odds = estimate.tally.truth, thresholds / (1 - thresholds)
    weights: Floats = np.bincount(held.rows, held.w / held.w.sum(), len(truth.y))
    sides = np.array([truth.y == positive, truth.y != positive])
    treated = partial(_treated, positive, thresholds)
    shares = blended(parts, treated).clip(0, (sides @ weights)[:, None])
    # An estimate that leans on the apparent figures may be too high, as for the error.
    drifts = estimate.flattered * (treated(held) - shares)

    def margins(side: int) -> Floats:
        """How far the share of one side that is treated may lie below and above its estimate."""
        among = weights if priors is None else weights * sides[side]
        found, rows = None, []
        for least, share in zip(thresholds, shares[side], strict=True):
            if found is None or truth.groups is not None:  # only groups make the size vary
                called = held.w * reaches(held.proba[:, positive], least) / held.w.sum()
                by_case = np.bincount(held.rows, called, len(weights)) / weights.clip(1e-300)
                found = proportion_of(estimate, by_case * sides[side], among)
            bounds = found._replace(rate=min(share / among.sum(), 1)).bounds(0.05)
            rows.append(np.abs(np.multiply(bounds, among.sum()) - share))
        return np.transpose(rows)

    hits, alarms = margins(0), odds * margins(1)[::-1]
    correlation = np.sqrt(np.prod(shares / (1 - shares).clip(1e-300), axis=0)) * (priors is None)
    below, above = np.sqrt(hits**2 + alarms**2 + 2 * correlation * hits * alarms)
    benefit, prevalence = shares[0] - odds * shares[1], sides[0] @ weights
    if full is not None:
        refits = estimate.tally.singly()
        own = refits._replace(proba=full[estimate.rows[refits.rows]])
        before, after = (treated(each).sum(axis=0) for each in (refits, own))
        ratio = np.minimum(after / before.clip(1e-300), 2)
        shift = critical_value(0.05, np.inf) * benefit * (ratio - 1)
        below, above = np.hypot([below, above], [shift.clip(max=0), shift.clip(min=0)])
    lower = benefit - below + np.minimum(drifts[0] - odds * drifts[1], 0)
    treat_all = prevalence - odds * (1 - prevalence)
    return np.column_stack([benefit, lower, np.minimum(benefit + above, 1), treat_all])


def _treated(positive: int, thresholds: Floats, each: Predictions) -> Floats:
    """The shares of all cases that are true positives, and false ones, at each threshold."""
    order = np.argsort(-each.proba[:, positive])
    w, event = each.w[order] / each.w.sum(), each.y[order] == positive
    reached = np.searchsorted(-each.proba[order, positive], -thresholds * (1 - TIE), side="right")
    return np.pad(np.cumsum([w * event, w * ~event], axis=1), ((0, 0), (1, 0)))[:, reached]
