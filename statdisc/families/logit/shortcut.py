"""Many refits of a plain logit at once, each starting from the fit to all rows.

A refit's information at that start is the whole fit's, less that of the rows that it lacks. With
BFGS updates, it needs no other Hessian. Arrays have the splits on their first axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from statdisc.base.threads import blocks, check_stop
from statdisc.base.types import Floats, Ints
from statdisc.families.logit.basis import Basis
from statdisc.families.logit.multinomial import Multinomial, information_of, probabilities
from statdisc.families.logit.newton import TOLERANCE, Maximum, bfgs_step, cholesky
from statdisc.learn.decision import Scores, softmax
from statdisc.learn.method import BatchShortcut
from statdisc.learn.sample import Sample, Split
from statdisc.moments.aliasing import TOLERANCE as ALIASED

#: A split must keep at least this share of the information in every direction.
_LEAST_LEFT = 1e-3
#: The most total variance of the coefficients, times the cases. A separated fit has far more.
_MOST_VARIANCE = 1e7
#: A refit that moves some log odds by more than this may be running off to infinity.
_REACH = 8.0
#: A decision that is closer than this, as in a cell with equal counts, depends on rounding.
_CLOSE = 1e-7
_MOST_STEPS, _SECANTS = 40, 8
#: Numbers that are worked on at a time; and the most coefficients, past which Ctrl-C would wait.
_CELLS, _MOST_COEFFICIENTS = 200_000, 1_000


@dataclass(frozen=True, eq=False)
class NearbyRefits(BatchShortcut):
    """Declines a split unless its maximum is finite and unique, as only then do all paths agree."""

    sample: Sample
    Z: Floats  # the rows in the basis, columns by rows
    p: Floats  # the whole fit's posteriors, classes by rows
    start: Floats  # its coefficients
    information: Floats
    least_left: float  # the share that a split must keep, so that its refit drops no column

    @classmethod
    def around(cls, sample: Sample, basis: Basis, top: Maximum) -> "NearbyRefits | None":
        """The shortcut, unless the whole fit is itself nearly separated or aliased."""
        start, likelihood = top.coefficients, Multinomial(sample, basis)
        whole = top.settled and len(basis.kept) == len(sample.columns)
        if not (whole and 0 < start.size <= _MOST_COEFFICIENTS):
            return None
        information = likelihood.information(start)
        # Traces of inverses, which bound the least eigenvalue of it and of the correlations.
        variance = np.sum(np.linalg.inv(cholesky(information)) ** 2) * likelihood.cases
        inflation = np.sum(basis.to_standardized**2)
        least_left = max(variance * inflation * ALIASED, _LEAST_LEFT)
        if not (variance < _MOST_VARIANCE and least_left < 0.25):
            return None
        p = probabilities(start, Z := basis.whitened(sample.X))
        return cls(sample, Z, p, start, information, least_left)

    def many(self, splits: Sequence[Split]) -> list[Scores | None]:
        found: list[Scores | None] = [None] * len(splits)
        for some in blocks(len(splits), 1 + _CELLS // (self.p.size + self.information.size)):
            weights = {s: self._weights(splits[s]) for s in range(some.start, some.stop)}
            roots = {s: root for s, w in weights.items() if (root := self._root(w)) is not None}
            if roots:
                moves = self._moves(
                    np.array([weights[s] for s in roots]), np.array([*roots.values()])
                )
                for s, move in zip(roots, moves, strict=True):
                    found[s] = self._scores(splits[s].test, weights[s], move)
        return found

    def _weights(self, split: Split) -> Floats:
        return np.bincount(split.train, split.copies, self.sample.n_rows) * self.sample.w

    def _root(self, w: Floats) -> Floats | None:
        """R, with R R' the inverse information under these weights; None if too little is left."""
        from scipy.linalg.lapack import dpotrf, dtrtri

        lost = self.sample.w - w
        if lost.min() >= 0 and 2 * np.count_nonzero(lost) < len(w):
            left = self.information - self._information(lost)
        else:
            left = self._information(w)
        _, too_little = dpotrf(left - self.least_left * self.information)
        return None if too_little else dtrtri(dpotrf(left)[0])[0]

    def _information(self, w: Floats) -> Floats:
        total, weighted = np.zeros(self.information.shape), np.flatnonzero(w)
        for some in blocks(len(weighted), max(_CELLS // self.start.size, 512)):
            check_stop()
            rows = weighted[some]
            total += information_of(self.Z.take(rows, axis=1), self.p.take(rows, axis=1), w[rows])
        return total

    def _moves(self, W: Floats, R: Floats) -> Floats:
        """From the start to the maximum under each row of weights; NaN where it is not reached.

        The search is BFGS, in coordinates in which each information is at first near the identity.
        """
        moves, active = np.full(R.shape[:2], np.nan), np.arange(len(W))
        observed = self._sums(W[:, None] * (self.sample.y == np.arange(1, len(self.p))[:, None]))
        score = _times(observed - self._sums(W[:, None] * self.p[1:]), R)
        move, enough = np.zeros(score.shape), TOLERANCE / 2 * W.sum(axis=1)
        secants: list[Floats] = []
        for _ in range(_MOST_STEPS):
            check_stop()
            step, before = bfgs_step(score, secants, np.copy, _dots), score
            move += _times(step, R.transpose(0, 2, 1))
            expected, reach = self._expected(move, W)
            score = _times(observed - expected, R)
            secants = [*secants[1 - _SECANTS :], _secant(step, before - score)]
            # Log odds that spread by d shrink the information by at most exp(-d). So this bounds
            # the gain that a Newton step promises, which is what ends the literal search.
            spread = np.minimum(reach, _REACH) * min(len(self.start), 2)
            done = (reach < _REACH) & (_dots(score, score)[:, 0] * np.exp(spread) < enough)
            moves[active[done]] = move[done]
            if not (going := (reach < _REACH) & ~done).any():
                break
            if not going.all():
                state = active, W, R, observed, score, move, enough
                active, W, R, observed, score, move, enough = (each[going] for each in state)
                secants = [secant[:, going] for secant in secants]
        return moves

    def _expected(self, moves: Floats, W: Floats) -> tuple[Floats, Floats]:
        """The `_sums` of each split's posteriors, and how far its move changes any log odds."""
        odds = np.dot(moves.reshape(-1, len(self.Z)), self.Z).reshape(len(W), len(self.start), -1)
        reach = np.maximum(odds.max(axis=(1, 2)), -odds.min(axis=(1, 2)))
        odds[reach >= _REACH] = 0
        np.exp(odds, out=odds)
        odds *= self.p[1:]
        total = reduce(np.add, odds.transpose(1, 0, 2), self.p[0])
        odds *= np.divide(W, total, out=total)[:, None]
        return self._sums(odds), reach

    def _sums(self, by_class: Floats) -> Floats:
        """For each split and each class but the first, a weighted sum of the rows."""
        return np.dot(by_class.reshape(-1, self.Z.shape[1]), self.Z.T).reshape(len(by_class), -1)

    def _scores(self, test: Ints, w: Floats, move: Floats) -> Scores | None:
        if np.isnan(move[0]):
            return None
        sample, scores = self.sample, np.zeros((len(self.p), len(test)))
        scores[1:] = (self.start + move.reshape(self.start.shape)) @ self.Z.take(test, axis=1)
        if sample.given_priors is not None:
            with np.errstate(divide="ignore"):  # a prior may be 0
                scores += np.log(sample.given_priors / np.bincount(sample.y, w))[:, None]
        proba = softmax(scores.T)
        return None if sample.decision.is_close(proba, _CLOSE) else Scores(proba)


def _secant(step: Floats, fall: Floats) -> Floats:
    """A secant for `bfgs_step`, which has no effect where the curvature is not positive."""
    curvature = _dots(step, fall)
    return np.array([step, fall, step / np.where(curvature > 0, curvature, np.inf)])


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)[:, None]


def _times(rows: Floats, matrices: Floats) -> Floats:
    return (rows[:, None] @ matrices)[:, 0]
