"""How much the loss rises when a variable's values are swapped for those of other rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from statdisc.assess.each_split import Refit
from statdisc.assess.priors_costs import SCORES, PriorsCosts
from statdisc.assess.tally import Truth, score_cases
from statdisc.base.threads import blocks, check_stop
from statdisc.base.types import Floats, Ints
from statdisc.learn.decision import Scores
from statdisc.pipeline.pipeline import Pipeline

#: Cells of a matrix that is scored at a time.
_CELLS = 2_000_000
#: Of the cases of a table, about so many are swapped in each repeat of a split.
_TABLE_SWAPS = 5_000


class Swaps(NamedTuple):
    """For each of some `rows`, its donor, and the `rises` of its loss: rows by variables."""

    rows: Ints
    donors: Ints
    rises: Floats


#: From a variable's number, some cases and their donors to the matrix with that variable swapped.
Recompute = Callable[[int, Ints, Ints], Floats]


@dataclass(frozen=True, eq=False)
class Swapper:
    """Swaps each variable in all its `columns`, `repeats` times for each case of `truth`.

    The columns of a variable that is `entangled` with others, as in an interaction, cannot be taken
    from the donor. They are computed again, by what `recomputing` gives for a refit or for None.
    """

    truth: Truth
    priors_costs: PriorsCosts
    of: str
    columns: Sequence[list[int]]
    entangled: Sequence[bool]
    recomputing: Callable[[Refit | None], Recompute] | None
    repeats: int
    seed: int

    def in_split(self, refit: Refit) -> Swaps:
        """The test rows take their values from the learning rows."""
        train, test, _ = refit.split
        rows, donors = self._draw(test, refit.train.w)
        swaps = Swaps(test[rows], train[donors], np.zeros((len(rows), len(self.columns))))
        return self._filled(swaps, refit.pipeline, refit, (refit.X, rows), (refit.train.X, donors))

    def among(self, pipeline: Pipeline[Any], X: Floats) -> Swaps:
        """All cases, whose matrix is `X`, take their values from one another."""
        rows, donors = self._draw(np.arange(len(X)), self.truth.w)
        swaps = Swaps(rows, donors, np.zeros((len(rows), len(self.columns))))
        return self._filled(swaps, pipeline, None, (X, rows), (X, donors))

    def _draw(self, cases: Ints, w: Floats) -> tuple[Ints, Ints]:
        rng = np.random.default_rng([self.seed, len(cases), *cases[:20].tolist()])
        each = np.clip(self.truth.cases[cases], 1, 1 + _TABLE_SWAPS // len(cases)).astype(np.intp)
        rows = np.tile(np.repeat(np.arange(len(cases)), each), self.repeats)
        return rows, rng.choice(len(w), len(rows), p=w / w.sum())

    def _filled(
        self,
        swaps: Swaps,
        pipeline: Pipeline[Any],
        refit: Refit | None,
        taking: tuple[Floats, Ints],
        giving: tuple[Floats, Ints],
    ) -> Swaps:
        """The swaps with their rises. Recipients and donors are each a matrix and rows of it."""
        (X, rows), (pool, donors) = taking, giving
        narrowed = refit and pipeline.narrowed()
        used = set(narrowed[0].tolist() if narrowed else range(X.shape[1]))
        recompute = self.recomputing and self.recomputing(refit)
        for part in blocks(len(rows), 1 + _CELLS // max(X.shape[1], 1)):
            own, y = X[rows[part]], self.truth.y[swaps.rows[part]]
            before = self._losses(pipeline.score(own), y)
            for v, columns in enumerate(self.columns):
                if used.isdisjoint(columns):
                    continue
                check_stop()
                kept, given = own[:, columns], pool[donors[part, None], columns]
                if recompute and self.entangled[v]:
                    found = recompute(v, swaps.rows[part], swaps.donors[part])[:, columns]
                    undefined = np.isnan(found) & ~np.isnan(kept) & ~np.isnan(given)
                    given = np.where(undefined.any(axis=1, keepdims=True), kept, found)
                own[:, columns] = given
                swaps.rises[part, v] = self._losses(pipeline.score(own), y) - before
                own[:, columns] = kept
        return swaps

    def _losses(self, scores: Scores, y: Ints) -> Floats:
        if self.of in SCORES:
            return score_cases(self.of, y, scores.proba)
        return self.priors_costs.losses(self.of)[y, self.truth.decision(scores)]


class Rises:
    """The rises in the loss, summed by case: as the recipient of a value, and as its donor."""

    def __init__(self, truth: Truth, variables: int) -> None:
        self._truth, cases = truth, len(truth.y)
        self._taken, self._given = np.zeros((2, cases, variables + 1))  # the last column counts

    def add(self, swaps: Swaps, class_weights: Floats) -> None:
        """Take some swaps, in which a case of each class counts as `class_weights` says."""
        rows, donors, rises = swaps
        counted = np.column_stack(
            [rises * class_weights[self._truth.y[rows], None], np.ones(len(rows))]
        )
        np.add.at(self._taken, rows, counted)
        np.add.at(self._given, donors, counted * self._truth.w[rows, None])

    def means_and_variances(self) -> tuple[Floats, Floats]:
        """Each variable's mean rise, and its variance over the cases or groups in both roles."""
        times, w, groups = self._taken[:, -1:], self._truth.w, self._truth.groups
        shares = (w := w * (times[:, 0] > 0)) / w.sum()
        own = self._taken[:, :-1] / np.maximum(times, 1)
        means, gifts = shares @ own, self._given[:, -1:]
        parts = (
            shares[:, None] * (own - means) + (self._given[:, :-1] - means * gifts) / gifts.sum()
        )
        variances = (1 / np.clip(self._truth.cases, 1, np.maximum(times[:, 0], 1))) @ parts**2
        if groups is not None:
            totals = np.zeros((number := groups.max() + 1, len(means)))
            np.add.at(totals, groups, parts)
            variances = np.maximum(variances, (totals**2).sum(axis=0) * number / max(number - 1, 1))
        return means, variances
