"""Refitting on each split for something other than predictions, such as the selected terms."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

from statdisc.assess.plan import Plan
from statdisc.assess.refits import reason_for
from statdisc.assess.runs import failure_cautions
from statdisc.base.errors import warn
from statdisc.base.jobs import Workers, map_jobs, with_progress
from statdisc.base.threads import check_stop
from statdisc.base.types import Floats
from statdisc.learn.method import Method
from statdisc.learn.sample import Sample, Split
from statdisc.pipeline.pipeline import Pipeline, refit
from statdisc.pipeline.wrappers import quiet

T = TypeVar("T")


class Refit(NamedTuple):
    """The `pipeline` that a `split` learned from `train`, and the matrix of its test rows."""

    split: Split
    train: Sample
    X: Floats
    pipeline: Pipeline[Any]


def in_each_split(
    read: Callable[[Refit], T], method: Method, cases: Sample, plan: Plan, workers: Workers
) -> Iterator[tuple[Split, T]]:
    """Each split with what was `read` there. Failures are left out, with a warning at the end."""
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
        return split, read(Refit(split, train, X, refit(method, train)))
    except Exception as error:  # a user's method may raise anything
        return reason_for(error)
