"""From decision values between pairs of classes to posterior probabilities."""

import numpy as np

from statdisc.core.types import Floats

#: Keeps the slope finite where decision values differ by the solver's tolerance alone.
_RIDGE = 1e-3
_LEAST = 1e-10  # pairwise probability


def logistic(log_odds: Floats) -> Floats:
    """The inverse of the logit."""
    return np.exp(-np.logaddexp(0, -log_odds))


def fit_sigmoid(values: Floats, first: np.ndarray, w: Floats) -> tuple[float, float]:
    """Slope and offset of the log odds of the `first` class, by Platt's method.

    The targets are drawn in from 0 and 1 by the rule of succession. The slope is never
    negative: values that say nothing give every row the class shares.
    """
    n_first, n_second = w[first].sum(), w[~first].sum()
    target = np.where(first, (n_first + 1) / (n_first + 2), 1 / (n_second + 2))
    unit = max(1.0, np.abs(values).max() / 1e3)
    terms = np.array([values / unit, np.ones(len(values))])
    ridge = np.diag([_RIDGE / unit**2, 0])

    def loss(theta: Floats) -> float:
        log_odds = theta @ terms
        return w @ (np.logaddexp(0, log_odds) - target * log_odds) + theta @ ridge @ theta / 2

    flat = np.log(w @ target) - np.log(w @ (1 - target))
    theta = np.array([0, flat])
    for _ in range(100):
        p = logistic(theta @ terms)
        gradient = terms @ (w * (p - target)) + ridge @ theta
        hessian = (terms * (w * p * (1 - p))) @ terms.T + ridge
        step = np.linalg.lstsq(hessian, gradient, rcond=None)[0]
        before = loss(theta) * (1 + 1e-12)
        while loss(theta - step) > before:
            step /= 2
        theta = theta - step
        if np.abs(step).max() < 1e-8:
            break
    return (theta[0] / unit, theta[1]) if theta[0] > 0 else (0.0, flat)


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
