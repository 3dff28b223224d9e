"""Mehrotra's interior-point method for the linear machine of two classes.

A step costs rows times columns squared, and some tens of steps suffice at any scale of the columns.

`A` is columns by rows, with the intercept's ones last, and each row times its class as 1 or -1.
A row's price, C times its weight, has two `shares`: its dual coefficient, and the rest. Each share
has a slack: how far the row lies beyond the margin, and how far inside. At the minimum, a share or
its slack is 0.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrs

from statdisc.base.threads import blocks, check_stop, unattended
from statdisc.base.types import Bools, Floats

_MOST_STEPS = 200
#: A step goes the first share of the way to the nearest bound. After one that widened the duality
#: gap it goes the second, since long steps can cycle.
_BOLD, _WARY = 0.995, 0.7
#: Relative duality gaps. Below the first, a guess is made if two steps agree on the rows on the
#: margin. Below the second, every step makes one. At the third, only rounding is left.
_NEAR, _CLOSE, _CLOSED = 1e-3, 1e-7, 1e-17
#: If a Cholesky pivot is a smaller share of its diagonal entry, the penalty was lost in rounding
#: the sums of squares, and a QR decomposition of the rows is used instead.
_SOUND = 1e-13
_BLOCK_CELLS = 65_536
_OPPOSITE = np.array([[1.0], [-1.0]])


class Guess(NamedTuple):
    """Duals that are near the minimum's, and the rows that seem to lie on the margin."""

    duals: Floats
    on_margin: Bools


def guesses(Z: Floats, signs: Floats, prices: Floats) -> Iterator[Guess]:
    """Ever better guesses. A row off the margin has a dual of exactly 0, or exactly its price."""
    search, before = _Search(Z, signs, prices), np.empty(0, dtype=bool)
    for _ in range(_MOST_STEPS):
        vanishing, gap = search.step(), search.relative_gap()
        if gap < _CLOSE or (gap < _NEAR and np.array_equal(vanishing, before)):
            beyond, inside = vanishing
            shares = np.select([beyond, inside], [0, 1], search.shares[0])
            yield Guess(shares * prices, ~(beyond | inside))
        if not gap > _CLOSED:
            return
        before = vanishing


class _Search:
    """The `plane`'s slopes and intercept, and a `point` of positive slacks and shares."""

    def __init__(self, Z: Floats, signs: Floats, prices: Floats) -> None:
        self.A = np.multiply(np.c_[Z, np.ones(len(Z))].T, signs, order="C")
        self.prices, self.plane = prices, np.zeros(len(self.A))
        self.penalised = np.append(np.ones(Z.shape[1]), 0)
        self.point = np.ones((2, 2, len(Z)))
        self.slacks, self.shares = self.point
        self.shares[:] = [[0.2], [0.8]]
        self.gap, self.reach = self._total(self.slacks * self.shares), _BOLD

    def relative_gap(self) -> float:
        """The duality gap as a share of the duals' sum, which is about the objective."""
        return self.gap / np.dot(self.shares[0], self.prices)

    def step(self) -> Bools:
        """Take a step, and say which shares fell faster than their slacks."""
        A, prices, ratios = self.A, self.prices, self.slacks / self.shares
        weights = 1 / (ratios[0] + ratios[1])
        factor, short = self._factor(prices * weights), 1 - np.dot(self.plane, A)

        def newton(aims: Floats) -> tuple[Floats, Floats]:
            """The moves of the plane and the point that bring slacks * shares to aims * shares."""
            wanted, move = short + (aims[0] - aims[1]), np.empty_like(self.point)
            pull = np.dot(A, prices * (self.shares[0] + weights * wanted))
            turn = dpotrs(factor, pull - self.penalised * self.plane)[0]
            np.multiply(_OPPOSITE, weights * (wanted - np.dot(turn, A)), out=move[1])
            np.subtract(aims - self.slacks, ratios * move[1], out=move[0])
            return turn, move

        # The predictor step shows how far the gap can fall, and gives the second-order correction.
        _, move = newton(np.zeros((2, 1)))
        length, missed = 1 / max(1, -(move / self.point).min()), move[0] * move[1]
        left = max(1 - length + length**2 * self._total(missed) / self.gap, 0)
        turn, move = newton((left**3 * self.gap / (2 * prices.sum()) - missed) / self.shares)

        rates = move / self.point
        length = self.reach / max(self.reach, -rates.min())
        self.plane += length * turn
        self.point += length * move
        gap = self._total(self.slacks * self.shares)
        self.gap, self.reach = gap, _BOLD if gap < self.gap else _WARY
        return rates[1] < rates[0]

    def _total(self, products: Floats) -> float:
        return np.dot(products, self.prices).sum()

    def _factor(self, weights: Floats) -> Floats:
        """The upper Cholesky factor of the penalty plus the rows' weighted sums of squares."""
        roots, matrix = np.sqrt(weights), np.diag(self.penalised)
        for part in self._weighted_rows(roots):
            matrix += np.dot(part.T, part)
        with suppress(np.linalg.LinAlgError):
            factor = unattended(np.linalg.cholesky, matrix).T
            if (factor.diagonal() ** 2 > _SOUND * matrix.diagonal()).all():
                return factor
        factor = np.diag(self.penalised)
        for part in self._weighted_rows(roots):
            factor = np.asarray(unattended(np.linalg.qr, np.vstack([factor, part]), mode="r"))
        return factor

    def _weighted_rows(self, roots: Floats) -> Iterator[Floats]:
        for rows in blocks(len(roots), max(_BLOCK_CELLS // len(self.A), 1024)):
            check_stop()
            yield (self.A[:, rows] * roots[rows]).T
