"""A rescaling of posterior probabilities, which `statdisc.calibrate` learns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from statdisc.base.types import Floats
from statdisc.learn.calculation import Apply, Calculation, Expr
from statdisc.learn.decision import log_proba, reweight, softmax

#: A query or a workbook cannot tell a smaller probability from 0.
FLOOR = 1e-140


@dataclass(frozen=True, eq=False)
class Calibration:
    """Each posterior over its prior is raised to a `power`, and multiplied by ``exp(offsets)``.

    These, scaled to sum to 1, are mixed with a part `doubt` of the classes' `shares` in the
    sample, and then re-weighted from those shares to the `priors`. The logarithm of a posterior
    counts as at least `floor`.
    """

    description: str
    power: float
    offsets: Annotated[Floats, "classes"]
    doubt: float
    shares: Annotated[Floats, "classes"]
    priors: Annotated[Floats, "classes"]
    floor: float

    def __call__(self, proba: Floats) -> Floats:
        tempered = softmax(self.power * evidence(proba, self.priors, self.floor) + self.offsets)
        mixed = (1 - self.doubt) * tempered + self.doubt * self.shares
        return reweight(mixed, self.priors / self.shares)

    def written_out(self, work: Calculation, proba: Sequence[Expr]) -> list[Expr]:
        """The same as equations."""
        scores, constants = [], self.offsets - self.power * np.log(self.priors)
        for label, constant, log in zip(
            work.classes, constants, self._logs(work, proba), strict=True
        ):
            scores.append(work.linear(f"tempered {label}", constant, [self.power], [log]))
        by_class = (1 - self.doubt) * self.priors / self.shares
        each = zip(by_class, work.softmax(scores), self.doubt * self.priors, strict=True)
        return work.shares("mixed", [work.sum([(a, p), (b, 1.0)]) for a, p, b in each])

    def _logs(self, work: Calculation, proba: Sequence[Expr]) -> Iterator[Expr]:
        """The floored logarithms. Those below `FLOOR` can come only from the rule's scores."""
        gaps = work.gaps if self.floor < math.log(FLOOR) else None
        total = work.named(work.log_total("raw", gaps)) if gaps else 0.0
        values = [work.sum([(1, gap), (-1, total)]) for gap in gaps] if gaps else proba
        least = self.floor if gaps else FLOOR
        for label, value in zip(work.classes, values, strict=True):
            raw = work.let(f"raw {label}", value)
            floored = work.case([(work.compare(raw, "<", least), least)], raw)
            step = work.let(f"floored {label}", floored)
            yield step if gaps else Apply("log", (step,))


def floor_for(proba: Floats) -> float:
    """The log of `FLOOR`, or less for a rule so sure that many of its posteriors lie below that."""
    logs = log_proba(proba).min(axis=1)
    return min(math.log(FLOOR), float(np.quantile(np.where(logs > -np.inf, logs, 0), 0.01)))


def evidence(proba: Floats, priors: Floats, floor: float) -> Floats:
    """The log of each posterior over its prior."""
    return np.maximum(log_proba(proba), floor) - np.log(priors)
