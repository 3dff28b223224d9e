"""From scores to posteriors, and from posteriors to decisions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from statdisc.base.types import Bools, Floats, Ints

#: Expected costs this close, relative to the largest cost, differ only by rounding.
TIE = 1e-12
#: `softmax` squeezes logarithms below this, the more so the smaller `_SQUEEZE` is.
_TAIL, _SQUEEZE = -600.0, 5.0


class Cut(NamedTuple):
    """The class of code `positive` is decided on just where its posterior reaches `threshold`.

    A threshold that was chosen too near 0 or 1 to keep its digits is applied by its `log_odds`.
    """

    positive: int
    threshold: float
    log_odds: float | None = None

    @classmethod
    def at_log_odds(cls, positive: int, value: float) -> Cut:
        """The cut at these log odds. No case reaches an infinite one."""
        threshold = float(as_thresholds(np.array(value)))
        extreme = np.isfinite(value) and not 1e-100 < threshold < 0.999
        return cls(positive, threshold, float(value) if extreme else None)

    def is_reached(self, proba: Floats) -> Bools:
        """Whether each row of posteriors is decided on as positive."""
        if self.log_odds is None:
            return reaches(proba[:, self.positive], self.threshold)
        return log_odds(proba, self.positive) >= self.log_odds


class Scores(NamedTuple):
    """Posteriors, rows by classes. Among classes that tie, the lowest `tiebreak` wins.

    A pipeline with a cut-off of its own has `decided` already, since each split chooses another.
    """

    proba: Floats
    tiebreak: Floats | None = None
    decided: Ints | None = None

    def take(self, rows: Ints) -> Scores:
        """The scores of some rows."""
        rest: Any = (None if each is None else each[rows] for each in self[1:])
        return Scores(self.proba[rows], *rest)


@dataclass(frozen=True, eq=False)
class Decision:
    """How posteriors become a class. `costs` is truth by decision; None if every error costs 1."""

    costs: Floats | None = None
    cut: Cut | None = None

    def __call__(self, scores: Scores) -> Ints:
        """The class of least expected cost; ties go by the rule's tiebreak, then by class order."""
        if scores.decided is not None:
            return scores.decided
        risk = self._risk(scores.proba)
        if cut := self.cut:
            risk[cut.positive] = np.where(cut.is_reached(scores.proba), -np.inf, np.inf)
        return self._least(risk, scores)

    def marked(self, scores: Scores) -> Scores:
        """The scores, with their decisions if there is a cut-off."""
        return scores._replace(decided=self(scores)) if self.cut else scores

    def runner_up(self, scores: Scores, decision: Ints) -> Ints:
        """The class that would be decided on if that of `decision` were ruled out."""
        risk = self._risk(scores.proba)
        if self.costs is None:  # far from a boundary, the others differ only in their logarithms
            risk = -np.log(np.maximum(-risk, np.finfo(float).tiny))
        risk[decision, np.arange(len(decision))] = np.inf
        return self._least(risk, scores)

    def merits(self, logs: Floats) -> Floats:
        """Decision scores, largest for the class decided on, from unnormalised log posteriors."""
        from scipy.special import logsumexp

        merits = logs.copy()
        if self.costs is not None:
            regrets = np.maximum(self.costs - self.costs.min(axis=1, keepdims=True), 1e-300)
            merits = -np.column_stack(
                [logsumexp(logs + each, axis=1) for each in np.log(regrets).T]
            )
        if cut := self.cut:
            rest = np.arange(logs.shape[1]) != cut.positive
            odds = logs[:, cut.positive] - logsumexp(logs[:, rest], axis=1)
            least = np.clip(cut.threshold * (1 - TIE), 1e-300, 1 - 1e-16)
            bar = np.log(least / (1 - least)) if cut.log_odds is None else cut.log_odds
            merits[:, cut.positive] = merits[:, rest].max(axis=1) + odds - bar
        return merits

    def is_close(self, proba: Floats, margin: float) -> bool:
        """Whether in some row a second class comes within a `margin` of the least expected cost."""
        risk = self._risk(proba)
        return bool(np.count_nonzero(risk <= risk.min(axis=0) + margin) > len(proba))

    def _risk(self, proba: Floats) -> Floats:
        """The expected cost of each decision, up to a shift and a scale: classes by rows."""
        if self.costs is None:
            return np.negative(proba.T, order="C")
        return (self.costs / np.abs(self.costs).max()).T @ proba.T

    @staticmethod
    def _least(risk: Floats, scores: Scores) -> Ints:
        tied = risk <= risk.min(axis=0) + TIE
        if scores.tiebreak is not None:
            tiebreak = np.where(tied, scores.tiebreak.T, np.inf)
            tied &= tiebreak <= tiebreak.min(axis=0)
        decision = np.zeros(len(scores.proba), dtype=np.intp)
        undecided = ~tied[0]
        for is_best in tied[1:]:
            decision += undecided
            undecided &= ~is_best
        return decision

    def losses(self, classes: int) -> Floats:
        """The cost of each decision, with truth in rows."""
        return 1 - np.eye(classes) if self.costs is None else self.costs


def reaches(proba: Floats, threshold: float) -> Bools:
    """Whether each probability is at least the threshold, but for rounding."""
    return proba >= threshold * (1 - TIE)


def softmax(log_scores: Floats) -> Floats:
    """Each row exponentiated and scaled to sum to 1.

    Probabilities below 1e-260 are squeezed together, so that they do not underflow to 0. They keep
    their order, and `log_proba` gives back their true logarithms.
    """
    # numpy reduces far faster across a few long rows than along many short ones.
    by_class = np.array(log_scores.T, order="C")
    by_class -= by_class.max(axis=0)
    if by_class.min(initial=0) < _TAIL:
        by_class -= np.log(np.exp(by_class).sum(axis=0))
        far = by_class < _TAIL
        by_class[far] = _TAIL - _SQUEEZE * np.log1p((_TAIL - by_class[far]) / _SQUEEZE)
    np.exp(by_class, out=by_class)
    by_class /= by_class.sum(axis=0)
    return by_class.T


def log_proba(proba: Floats) -> Floats:
    """The logarithms of probabilities, with the squeeze of `softmax` undone."""
    with np.errstate(divide="ignore"):
        logs = np.log(np.maximum(proba, 0))
    far = logs < _TAIL
    logs[far] = _TAIL - _SQUEEZE * np.expm1((_TAIL - logs[far]) / _SQUEEZE)
    return logs


def unsqueezed(proba: Floats) -> Floats:
    """Probabilities as users get them, in which the least have their true values or underflow."""
    far = proba < np.exp(_TAIL)
    return np.where(far, np.exp(log_proba(proba)), proba) if proba[far].any() else proba


def log_odds(proba: Floats, positive: int) -> Floats:
    """Each row's log odds of one class against the rest, even where its posterior rounds to 1."""
    rest = np.broadcast_to(np.arange(proba.shape[1]) != positive, proba.shape)
    return log_proba(proba[:, positive]) - _log_total(proba, rest)


def all_log_odds(proba: Floats) -> Floats:
    """The `log_odds` of every class, rows by classes."""
    if proba.shape[1] == 2:
        return np.multiply.outer(np.subtract(*log_proba(proba.T)), [1, -1])
    likely = proba > 0.5
    rest = np.where(likely, _log_total(proba, ~likely)[:, None], np.log1p(-proba.clip(max=0.5)))
    return log_proba(proba) - rest


def _log_total(proba: Floats, among: Bools) -> Floats:
    """The log of each row's sum `among` some classes. Subtracting from 1 would lose a small one."""
    logs = log_proba(np.einsum("ij,ij->i", proba, among))
    if (far := logs < _TAIL + 50).any():
        logs[far] = np.logaddexp.reduce(log_proba(proba[far] * among[far]), axis=1)
    return logs


def as_thresholds(log_odds: Floats) -> Floats:
    """The probabilities of these log odds, but infinite where they are, since 1 can be reached."""
    return np.where(log_odds == np.inf, np.inf, np.exp(-np.logaddexp(0, -log_odds)))


def reweight(proba: Floats, factors: Floats) -> Floats:
    """Posteriors, or votes, under other priors; `factors` is prior over sample share."""
    weighted = proba * factors
    return weighted / weighted.sum(axis=1, keepdims=True)
