"""From decision values between pairs of classes to posterior probabilities."""

from functools import partial

import numpy as np

from statdisc.base.threads import check_stop
from statdisc.base.types import Bools, Floats, Ints

#: Keeps the slope finite where decision values differ by the solver's tolerance alone.
_RIDGE = 1e-3
_SINGULAR = 2 * np.finfo(float).eps
_LEAST = 1e-10  # pairwise probability


def logistic(log_odds: Floats) -> Floats:
    """The inverse of the logit."""
    return np.exp(-np.logaddexp(0, -log_odds))


def calibrate_pairs(values: Floats, truth: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """The slope and offset of each pair's sigmoid, classes by classes.

    `values` has the held-out decision value of each row's true class against each class.
    """
    g = values.shape[1]
    members = [np.flatnonzero(truth == r) for r in range(g)]
    slopes, offsets = np.zeros((2, g, g))
    for a, own in enumerate(members[:-1]):  # against all later classes at once
        check_stop()
        later = members[a + 1 :]
        both = np.concatenate([part for other in later for part in (own, other)])
        sizes, first = len(own) + np.array([*map(len, later)]), truth[both] == a
        against = np.repeat(np.arange(a + 1, g), sizes)
        pairs = np.where(first, values[both, against], -values[both, a])
        slopes[a, a + 1 :], offsets[a, a + 1 :] = fit_sigmoids(pairs, first, weights[both], sizes)
    return slopes + slopes.T, offsets - offsets.T


def fit_sigmoids(values: Floats, first: Bools, w: Floats, sizes: Ints) -> Floats:
    """Slopes and offsets of the log odds of the `first` class, by Platt's method.

    Each pair of classes has a run of the rows, of its length in `sizes`. The targets are shrunk
    from 0 and 1 by Laplace's rule of succession. A slope is never negative: uninformative values
    give every row the class shares.
    """
    starts, each = np.cumsum(sizes) - sizes, partial(np.repeat, repeats=sizes, axis=-1)
    total = partial(np.add.reduceat, indices=starts, axis=-1)
    n_first, n_second = total(w * first), total(w * ~first)
    target = np.where(first, each((n_first + 1) / (n_first + 2)), each(1 / (n_second + 2)))
    unit = np.maximum(np.maximum.reduceat(np.abs(values), starts) / 1e3, 1)
    x, ridge = values / each(unit), _RIDGE / unit**2

    def log_odds(theta: Floats) -> Floats:
        return each(theta[0]) * x + each(theta[1])

    def loss(theta: Floats) -> Floats:
        z = log_odds(theta)
        return total(w * (np.logaddexp(0, z) - target * z)) + ridge * theta[0] ** 2 / 2

    flat = np.array([0 * unit, np.log(total(w * target)) - np.log(total(w * (1 - target)))])
    theta, moving = flat, np.ones(len(sizes), dtype=bool)
    for _ in range(100):
        p = logistic(log_odds(theta))
        pull, bend = w * (p - target), w * p * (1 - p)
        gradient = np.array([total(pull * x) + ridge * theta[0], total(pull)])
        shared = total(bend * x)
        hessian = np.array([[total(bend * x * x) + ridge, shared], [shared, total(bend)]])
        step = (np.linalg.pinv(hessian.T, _SINGULAR) @ gradient.T[:, :, None])[:, :, 0].T * moving
        before = loss(theta) * (1 + 1e-12)
        while (worse := loss(theta - step) > before).any():
            step[:, worse] /= 2
        theta = theta - step
        if not (moving := np.abs(step).max(axis=0) >= 1e-8).any():
            break
    return np.where(theta[0] > 0, [theta[0] / unit, theta[1]], flat)


def couple(log_odds: Floats) -> Floats:
    """The posteriors that agree best with pairwise odds, given as rows by classes by classes.

    With r[a, b] the probability of a given a or b, they minimise the sum of
    (r[b, a] p[a] - r[a, b] p[b])^2: the second method of Wu, Lin and Weng.
    """
    n, g, _ = log_odds.shape
    r = np.clip(logistic(log_odds), _LEAST, 1 - _LEAST) * (1 - np.eye(g))
    system = np.ones((n, g + 1, g + 1))
    system[:, :g, :g] = np.eye(g) * (r**2).sum(axis=1)[:, None] - r * r.transpose(0, 2, 1)
    system[:, g, g] = 0
    sums_to_one = np.broadcast_to(np.eye(g + 1)[:, g:], (n, g + 1, 1))
    return np.maximum(np.linalg.solve(system, sums_to_one)[:, :g, 0], _LEAST / g)
