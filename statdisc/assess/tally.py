"""Predictions summed case by case, so that memory does not grow with the replicates."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np

from statdisc.assess.auc import one_vs_rest_aucs
from statdisc.assess.priors_costs import PriorsCosts
from statdisc.base import limits
from statdisc.base.errors import StatdiscError
from statdisc.base.threads import blocks
from statdisc.base.types import Floats, Ints
from statdisc.learn.decision import Decision, Scores, all_log_odds
from statdisc.learn.sample import renumbered

#: In the log loss, no probability counts as less than this.
LEAST_PROBABILITY = 1e-15
#: Probabilities kept unranked, in case the AUC is never asked for.
_UNRANKED = 8_000_000
#: Small rounds are ranked together, up to about so many cases at a time.
_SIDE_BY_SIDE = 50_000
#: Predictions are kept one by one for so many rounds, and until there are so many for each case.
_KEPT_ROUNDS, _KEPT_EACH = 10, 3
#: Where a round predicts only some cases, they are also kept up to so many probabilities.
_KEPT_PARTIAL = 1_000_000
#: Predictions: their rows, their probabilities, and how often each counts.
_Batch: TypeAlias = tuple[Ints, Floats, Floats]
#: What is summed by case, from classes and probabilities. A search needs only the log loss.
_SUMMANDS: dict[str, Callable[[Ints, Floats], Any]] = {
    "log_loss": lambda y, proba: [loss := log_loss(y, proba), loss**2],
    "brier": lambda y, proba: [loss := brier(y, proba), loss**2],
    "proba": lambda y, proba: proba.T,
}


class Truth(NamedTuple):
    """The cases that predictions are judged on. Weights are `counted` if each is as many cases."""

    y: Ints
    w: Floats
    n_classes: int
    decision: Decision
    groups: Ints | None = None
    counted: bool = False
    sizes: Floats | None = None  # if each row sums up several, its effective sample size
    by_split: bool = False  # whether the AUC must compare only cases of one split

    @property
    def cases(self) -> Floats:
        """The independent cases in each row, leaving groups aside."""
        if self.sizes is not None:
            return self.sizes
        return self.w if self.counted else np.ones(len(self.w))

    def take(self, cases: Ints) -> Truth:
        """Some of the cases. If those are one group, they count as its independent rows."""
        groups = None if self.groups is None else renumbered(self.groups[cases])
        groups = groups if groups is not None and groups.any() else None
        sizes = None if self.sizes is None else self.sizes[cases]
        return self._replace(y=self.y[cases], w=self.w[cases], groups=groups, sizes=sizes)


class Figures(NamedTuple):
    """The figures of a tally, without its cases. `confusion` has shares, with truth in rows."""

    confusion: Annotated[Floats, "classes classes"]
    rate: float
    auc: float
    brier: float
    log_loss: float


class Predictions(NamedTuple):
    """Predictions one by one, each with its case, that case's class, and a weight."""

    rows: Ints
    y: Ints
    proba: Floats
    decision: Ints
    w: Floats


class _Areas(NamedTuple):
    """A round's AUC over all its pairs of cases, and over the `pairs` that share a split."""

    pooled: float
    within: float
    pairs: float


class Tally:
    """The running totals of the predictions for each case.

    With `per_case`, a case counts once however often it was predicted; otherwise all predictions
    are pooled. Single predictions are kept for the first rounds or, with `every_round`, for as many
    as memory allows. A round is one set of folds, or one split of any other scheme.
    """

    def __init__(self, truth: Truth, *, per_case: bool = False, every_round: bool = False) -> None:
        self.truth, self.per_case, self.every_round = truth, per_case, every_round
        check_size(*(shape := (len(truth.y), truth.n_classes)))
        self.times = np.zeros(shape[0])
        self.decided = np.zeros(shape)
        # Probabilities wait here until a figure needs them. A round is ranked as a whole.
        self._sums: dict[str, tuple[Any, list[_Batch]]] = {name: (0.0, []) for name in _SUMMANDS}
        self._unranked: list[list[_Batch]] = [[]]
        self._size = 0
        self._areas: list[_Areas] = []
        #: The rows, probabilities, copies and decisions of each split in the first rounds.
        self.rounds: list[list[tuple[Ints, Floats, Floats, Ints]]] = [[]]
        self._keeping, self._kept = True, 0

    @classmethod
    def of(cls, truth: Truth, scores: Scores) -> Tally:
        """One prediction for every case."""
        tally = cls(truth)
        tally.add(np.arange(len(truth.y)), scores)
        tally.end_round()
        return tally

    def add(
        self, rows: Ints, scores: Scores, copies: Floats | None = None, decision: Ints | None = None
    ) -> np.ndarray:
        """Count the predictions for distinct `rows`, and say which of them are wrong."""
        decision = self.truth.decision(scores) if decision is None else decision
        times = 1.0 if copies is None else copies
        np.add.at(self.times, rows, times)
        np.add.at(self.decided.reshape(-1), rows * self.truth.n_classes + decision, times)
        self._unranked[-1].append(batch := (rows, scores.proba, np.broadcast_to(times, len(rows))))
        for _, unsummed in self._sums.values():
            unsummed.append(batch)
        self._size += scores.proba.size
        if self._keeping:
            self.rounds[-1].append((*batch, decision))
            self._kept += len(rows)
        return decision != self.truth.y[rows]

    def end_round(self) -> None:
        """Close a set of predictions that are ranked together: one split, or one set of folds."""
        self._unranked.append([])
        if self._keeping:
            each = self._kept / len(self.times)
            enough = len(self.rounds) >= _KEPT_ROUNDS and each >= _KEPT_EACH
            partial = each < len(self.rounds) and self._kept * self.truth.n_classes < _KEPT_PARTIAL
            enough &= not (self.every_round or partial)
            large = each >= 1 and self._kept * self.truth.n_classes > _UNRANKED
            self._keeping = not (enough or large)
            self.rounds.append([])
        if self._size > _UNRANKED and sum(map(len, self._unranked)) > 1:
            for name in _SUMMANDS:
                self._summed(name)
            self._ranked()
            self._size = 0

    def recounted(self, truth: Truth, change: Callable[[Floats], Floats] | None = None) -> Tally:
        """The kept predictions of the same cases, against another `truth`, after any `change`."""
        tally = Tally(truth, per_case=self.per_case)
        for batches in self.rounds:
            for rows, proba, copies, _ in batches:
                tally.add(rows, Scores(change(proba) if change else proba), copies)
            tally.end_round()
        return tally

    def among(self, cases: Ints) -> Tally:
        """The tally of some cases, in rising order. Its AUC ranks them across the splits."""
        part = Tally(self.truth.take(cases), per_case=self.per_case, every_round=True)
        place = np.full(len(self.times), -1)
        place[cases] = np.arange(len(cases))
        for rows, *rest in self.whole_rounds:
            if len(own := np.flatnonzero(place[rows] >= 0)):
                proba, copies, decision = (each[own] for each in rest)
                part.add(place[rows[own]], Scores(proba), copies, decision)
                part.end_round()
        part.every_round = self.every_round
        # The totals are of all rounds, and not only of those that were kept.
        part.times, part.decided = self.times[cases], self.decided[cases]
        part._sums = {name: (self._summed(name)[:, cases], []) for name in _SUMMANDS}
        return part

    @cached_property
    def whole_rounds(self) -> list[tuple[np.ndarray, ...]]:
        """The finished `rounds`, each with its splits joined."""
        return [tuple(joined(batches)) for batches in self.rounds if batches]

    @cached_property
    def shares(self) -> Floats:
        """The share of the whole that one prediction of each case has."""
        w = self.truth.w / np.maximum(self.times, 1) if self.per_case else self.truth.w
        return w / (w @ self.times)

    @cached_property
    def confusion(self) -> Floats:
        """Shares by truth and decision, which sum to 1."""
        y, classes = self.truth.y, self.truth.n_classes
        return np.array([np.bincount(y, self.shares * d, classes) for d in self.decided.T]).T

    @property
    def rate(self) -> float:
        return off_diagonal(self.confusion)

    @property
    def wrong(self) -> Floats:
        """How often each case was misclassified."""
        return self.times - self.decided[np.arange(len(self.times)), self.truth.y]

    @property
    def proba_sum(self) -> Floats:
        return self._summed("proba").T

    def mean_predictions(self) -> tuple[Ints, Floats, Floats]:
        """The class, mean probabilities and weight of each case that was predicted."""
        seen = np.flatnonzero(self.times)
        return self.truth.y[seen], self.proba_sum[seen] / self.times[seen, None], self.truth.w[seen]

    def singly(self, rounds: slice = slice(None)) -> Predictions:
        """The predictions that were kept. Averaging a case's would judge a bagged rule."""
        batches = [batch for each in self.rounds[rounds] for batch in each]
        rows, proba, times, decision = joined(batches)
        w = self.truth.w[rows] * times / (np.bincount(rows, times)[rows] if self.per_case else 1)
        return Predictions(rows, self.truth.y[rows], proba, decision, w)

    def score(self, of: str, priors_costs: PriorsCosts) -> float:
        """One of the `SCORES`, under any priors that were given."""
        return float(self.score_sums(of) @ (self.shares * self.row_weights(of, priors_costs)))

    def score_sums(self, of: str) -> Floats:
        """Each case's score, summed over its predictions."""
        return self._summed(of)[0]

    def row_weights(self, of: str, priors_costs: PriorsCosts) -> Floats:
        """The factor by which each case counts in a figure."""
        return priors_costs.class_weights(of, self.confusion.sum(axis=1))[self.truth.y]

    def sizes(self, strata: Ints) -> Floats:
        """The distinct cases predicted in each stratum. Uncounted weights give Kish's size."""
        w, number = self.truth.w * (self.times > 0), strata.max() + 1
        squares = np.bincount(strata, w * (w / self.truth.cases), number)
        total = np.bincount(strata, w, number)
        return total * (total / np.where(squares > 0, squares, 1))

    def score_variance(self, of: str, priors_costs: PriorsCosts, *, of_means: bool) -> float:
        """The variance of one prediction's score, or of one case's mean score."""
        sums, squares = self._summed(of)
        squares = sums**2 / np.maximum(self.times, 1) if of_means else squares
        weights = self.shares * self.row_weights(of, priors_costs) ** 2
        return float(squares @ weights) - self.score(of, priors_costs) ** 2

    @property
    def auc(self) -> float:
        """The mean over rounds. Averaging the probabilities first would score a bagged rule."""
        pooled, within, pairs = self._mean_areas()
        return within if self.pooling_misleads or (self.truth.by_split and pairs) else pooled

    @property
    def pooling_misleads(self) -> bool:
        """Whether ranking across refits lowers the AUC by more than chance explains.

        A refit favours the class of which it lost fewest cases, and so ranks its own held-out
        cases wrongly against those of other refits (Airola and others, 2010).
        """
        pooled, within, pairs = self._mean_areas()
        return pairs > 0 and within - pooled > max(0.02, 2 / (12 * pairs) ** 0.5)

    def _mean_areas(self) -> _Areas:
        areas = np.array([each for each in self._ranked() if not np.isnan(each.pooled)])
        if not len(areas):
            return _Areas(np.nan, np.nan, 0)
        pooled, within, pairs = areas.T
        return _Areas(float(pooled.mean()), float(within @ pairs / (pairs.sum() or 1)), pairs.sum())

    def _summed(self, name: str) -> Floats:
        """The sums by case of one of the `_SUMMANDS`."""
        sums, unsummed = self._sums[name]
        cases, waiting = len(self.times), sum(len(rows) for rows, _, _ in unsummed)
        # Joining copies, so it takes only about as many predictions at a time as there are cases.
        for some in blocks(len(unsummed), 1 + len(unsummed) * cases // max(waiting, 1)):
            rows, proba, times = joined(unsummed[some])
            values = _SUMMANDS[name](self.truth.y[rows], proba)
            sums = sums + np.array([np.bincount(rows, times * each, cases) for each in values])
        self._sums[name] = sums, []  # at once, in case of an interrupt
        return sums

    def _ranked(self) -> list[_Areas]:
        """The AUC of each round."""
        rounds = [batches for batches in self._unranked if batches]
        pooled = self._aucs([joined(batches) for batches in rounds])
        areas = [_Areas(a, *self._within(b)) for a, b in zip(pooled, rounds, strict=True)]
        vars(self).update(_areas=self._areas + areas, _unranked=[[]])
        return self._areas

    def _aucs(self, batches: Sequence[Iterable[np.ndarray]]) -> list[float]:
        y, w, found = self.truth.y, self.truth.w, []
        for some in blocks(len(batches), 1 + _SIDE_BY_SIDE // len(y)):
            found += one_vs_rest_aucs(
                [(y[rows], all_log_odds(p), w[rows] * times) for rows, p, times in batches[some]]
            )
        return found

    def _within(self, batches: list[_Batch]) -> tuple[float, float]:
        """The AUC over the pairs of cases that share one of a round's splits, and their number."""
        # Inside a group, cases may be easier to rank than across groups.
        if len(batches) == 1 or not (self.truth.groups is None or self.truth.by_split):
            return 0.0, 0.0
        y, mixed, pairs = self.truth.y, [], []
        for batch in (batch for batch in batches if len(batch[0]) > 1):
            cases = self.truth.cases[batch[0]] if self.truth.counted else None
            sizes = np.bincount(y[batch[0]], cases) * 1.0
            if more := (sizes.sum() ** 2 - sizes @ sizes) / 2:
                mixed.append(batch)
                pairs.append(more)
        return float(np.dot(pairs, self._aucs(mixed))) / (sum(pairs) or 1), sum(pairs)


def check_size(cases: int, classes: int) -> None:
    """Refuse an estimate that would hold too many probabilities, several times over."""
    if classes > limits.FEW_CLASSES and cases * classes > limits.PREDICTIONS:
        raise StatdiscError(
            f"An error estimate on {cases:,} cases in {classes:,} classes would hold "
            f"{cases * classes:,} probabilities; the limit is {limits.PREDICTIONS:,}. Merge some "
            "classes, or judge the rule on a smaller sample with error(test_data)."
        )


def at_random(apparent: Tally, priors_costs: PriorsCosts) -> Figures:
    """What a rule's predictions would score if they were paired with the classes at random."""
    classes, proba = apparent.confusion.sum(axis=1), apparent.proba_sum
    confusion = np.outer(classes, apparent.confusion.sum(axis=0))
    classes = classes * priors_costs.prior_weights(classes)
    proba = proba / np.maximum(apparent.times, 1)[:, None]
    shares = apparent.shares * apparent.times
    squares = shares @ ((proba**2).sum(axis=1) - 2 * proba @ classes + 1)
    surprise = shares @ score_classes("log_loss", proba) @ classes
    return Figures(confusion, off_diagonal(confusion), 0.5, float(squares), float(surprise))


def off_diagonal(confusion: Floats) -> float:
    """The errors of a confusion table."""
    return float(confusion.sum(where=~np.eye(len(confusion), dtype=bool)))


def score_cases(of: str, y: Ints, proba: Floats) -> Floats:
    """Each case's value of one of the `SCORES`."""
    return {"brier": brier, "log_loss": log_loss}[of](y, proba)


def score_classes(of: str, proba: Floats) -> Floats:
    """The score that each case would have if it were of each class."""
    if of == "brier":  # `score_cases` for each class in turn would be quadratic in their number
        return (proba**2).sum(axis=1, keepdims=True) - 2 * proba + 1
    return -np.log(np.maximum(proba, LEAST_PROBABILITY))


def brier(y: Ints, proba: Floats) -> Floats:
    """Each row's squared distance from its class's indicator, summed over the classes."""
    return np.einsum("ij,ij->i", proba, proba) - 2 * proba[np.arange(len(y)), y] + 1


def log_loss(y: Ints, proba: Floats) -> Floats:
    """Minus the log of the probability that each row gave its own class."""
    return -np.log(np.maximum(proba[np.arange(len(y)), y], LEAST_PROBABILITY))


def joined(batches: Sequence[tuple[np.ndarray, ...]]) -> Iterator[np.ndarray]:
    """Each part of the batches, as one array."""
    return map(np.concatenate, zip(*batches, strict=True))
