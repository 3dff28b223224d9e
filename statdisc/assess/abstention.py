"""Declining to decide: the reject option, and conformal prediction sets."""

import numpy as np
import pandas as pd

from statdisc.assess.accuracy import proportion_of, weights_under
from statdisc.assess.calibration_slope import are_few
from statdisc.assess.estimates import Estimate
from statdisc.assess.findings import SetBounds
from statdisc.assess.tally import Predictions
from statdisc.base.types import Bools, Floats
from statdisc.learn.decision import TIE, reaches


def among_decided(estimate: Estimate, least: float, priors: Floats | None) -> Floats:
    """The share decided, its error and 95% bounds; then the share and error under `priors`."""
    tally, held = estimate.tally, estimate.tally.singly()
    decided = held.w * reaches(held.proba[np.arange(len(held.y)), held.decision], least)
    weights, wrong = (
        np.bincount(held.rows, values, len(tally.times))
        for values in (decided, decided * (held.decision != held.y))
    )
    errors, class_weights = wrong / np.where(weights > 0, weights, 1), weights_under(tally, priors)
    plain, weighted = (
        proportion_of(estimate, errors, weights * k) for k in (1, class_weights[tally.truth.y])
    )
    # The learning rows sway both which cases are decided and how, so their excess counts twice.
    plain = plain._replace(size=plain.size / (2 - 1 / estimate.overlap("rate")))
    if estimate.refits and decided.any():  # which can make a weak rule look worse than chance
        right = decided @ estimate.shares.sum(axis=1)[held.decision] / decided.sum()
        plain = plain.allowing(max(plain.rate - (1 - right), 0))
    shares = (
        decided.sum() / held.w.sum(),
        decided @ class_weights[held.y] / (held.w @ class_weights[held.y]),
    )
    return np.array([shares[0], plain.rate, *plain.bounds(0.05), shares[1], weighted.rate])


def set_bounds(
    estimate: Estimate, level: float, priors: Floats | None, own: Floats | None, *, by_class: bool
) -> SetBounds:
    """The bounds that the held-out probabilities of the true classes reach in `level` of cases.

    `own` has the full rule's probabilities for its learning rows, if ties can be drawn by lot.
    """
    held, classes = estimate.tally.singly(), estimate.tally.truth.n_classes
    if own is not None:
        held = held._replace(proba=np.column_stack(list(map(_snapped, held.proba.T, own.T))))
    if by_class:
        each = [_bound(estimate, held, held.w * (held.y == r), level) for r in range(classes)]
    else:
        weighted = held.w * weights_under(estimate.tally, priors)[held.y]
        each = [_bound(estimate, held, weighted, level)] * classes
    least, ties = np.array([bound or (0.0, 1.0) for bound in each]).T
    return SetBounds(least, ties, [r for r, bound in enumerate(each) if bound is None])


def in_set(bounds: SetBounds, proba: Floats, lots: Floats) -> Bools:
    """For each row, the classes in its set. A row's lot, from 0 to 1, settles its ties."""
    above, tied = _against(proba, bounds.least)
    return above | (tied & (lots[:, None] < bounds.ties))


def lots_of(X: Floats) -> Floats:
    """For each row a number from 0 to 1 that looks random, and depends on that row alone."""
    mixed = np.zeros(len(X), dtype=np.uint64)
    for column in X.T:  # single precision hides the rounding of a computed term
        rounded = np.nan_to_num(column, nan=-1.5).clip(-1e38, 1e38).astype(np.float32) + 0
        mixed = pd.util.hash_array(mixed + rounded.view(np.uint32) + np.uint64(1))
    return (mixed >> np.uint64(11)) / 2.0**53


def _bound(
    estimate: Estimate, held: Predictions, w: Floats, level: float
) -> tuple[float, float] | None:
    """The bound and its share of ties; None if the cases are too few.

    A new case is one more among n, so it takes the share level (n + 1) / n of these to cover it.
    """
    if not w.any():
        return None
    truth, p, w = estimate.tally.truth, held.proba[np.arange(len(w)), held.y], w / w.sum()
    order = np.argsort(-p)
    covered = np.cumsum(w[order])

    def at(share: float) -> tuple[float, float, Bools, Bools]:
        """The bound, the part of its ties that the share needs, and those above it and tied."""
        least = float(p[order[np.searchsorted(covered, min(share, covered[-1]) - 1e-12)]])
        above, tied = _against(p, least)
        return least, float(np.clip((share - w @ above) / (w @ tied), 0, 1)), above, tied

    if level * (1 + 1 / independent_cases(estimate, held, w)) > 1 + 1e-12:
        return None
    _, part, above, tied = at(level)
    cases = independent_cases(estimate, held, w, 1 - above - part * tied)
    least, part, above, tied = at(min(level * (1 + 1 / cases), 1))
    if w @ tied <= 1.5 * w[tied].max() / truth.cases[held.rows[tied]].max() and w @ above:
        # New cases will not tie with a single case, so interpolate toward the next one.
        return least + (1 - part) * (float(p[above & (w > 0)].min()) - least), 1.0
    return least, part


def independent_cases(
    estimate: Estimate, held: Predictions, w: Floats, missed: np.ndarray | None = None
) -> float:
    """The effective sample size of weights `w`. It is less if those `missed` cluster in groups."""
    truth = estimate.tally.truth
    weights = np.bincount(held.rows, w, len(truth.y)) / w.sum()
    if truth.groups is None or missed is None:
        return 1 / float(weights @ (weights / truth.cases))
    shares = np.bincount(held.rows, w * missed, len(truth.y)) / w.sum()
    worth = proportion_of(estimate, shares / np.where(weights > 0, weights, 1), weights).size
    return worth * estimate.overlap("rate")


def _snapped(held: Floats, own: Floats) -> Floats:
    """Held-out probabilities at the nearest of the full rule's `own` values, if those are few.

    A tree's leaf has a slightly different value in each refit, and most often a lower one where its
    own cases are held out. A bound among those values would let the whole leaf in.
    """
    if not are_few(own):
        return held
    values = np.unique(own)
    return values[np.searchsorted((values[:-1] + values[1:]) / 2, held)]


def _against(proba: Floats, least: Floats | float) -> tuple[Bools, Bools]:
    """Whether each probability is above the bound, and whether it is that but for rounding."""
    above = proba > least * (1 + TIE)
    return above, ~above & (proba >= least * (1 - TIE))
