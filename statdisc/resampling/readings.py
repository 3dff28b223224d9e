"""Reading something other than predictions off the rule of each split."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

from statdisc.core.decision import Scores
from statdisc.core.errors import warn
from statdisc.core.jobs import Workers, map_jobs, with_progress
from statdisc.core.method import Method, Rule, refit, restore_classes, scores_of
from statdisc.core.sample import Sample, Split
from statdisc.core.search import quiet
from statdisc.core.threads import check_stop
from statdisc.core.types import Floats, Ints
from statdisc.resampling.plan import Plan
from statdisc.resampling.refits import reason_for
from statdisc.resampling.runs import failure_cautions

T = TypeVar("T")


class Refit(NamedTuple):
    """The `rule` that a `split` learned from `train`, for its `present` classes; its test rows."""

    split: Split
    train: Sample
    X: Floats
    rule: Rule
    present: Ints

    def score(self, X: Floats) -> Scores:
        """The rule's scores for all classes."""
        scores = scores_of(self.rule, X, len(self.present))
        return restore_classes(scores, self.present, len(self.train.classes))


def readings(
    read: Callable[[Refit], T], method: Method, cases: Sample, plan: Plan, workers: Workers
) -> Iterator[tuple[Split, T]]:
    """Each split with what was `read` there. Failures are left out, and owned up to at the end."""
    results = map_jobs(partial(_read, read, quiet(method), cases), plan.splits, workers.n_jobs)
    failures: Counter[str] = Counter()
    for result in with_progress(results, plan.total, plan.name, workers.progress):
        if isinstance(result, str):
            failures[result] += 1
        else:
            yield result
    for caution in failure_cautions(plan.name, failures, plan.total):
        warn(caution)


def _read(
    read: Callable[[Refit], T], method: Method, cases: Sample, split: Split
) -> tuple[Split, T] | str:
    check_stop()
    try:
        train, X = cases.split(split)
        return split, read(Refit(split, train, X, *refit(method, train)))
    except Exception as error:  # a user's method may raise anything
        return reason_for(error)
