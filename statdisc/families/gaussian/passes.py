"""What takes a further look at the rows: Mardia's tests, and a source's held-out distances."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from statdisc.base import limits
from statdisc.base.checks import check_cells
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats, Ints
from statdisc.families.gaussian import inference
from statdisc.families.gaussian.quadratic import QuadraticRule
from statdisc.families.gaussian.rule import GaussianRule
from statdisc.learn.method import Method, drop_absent_classes
from statdisc.learn.sample import Sample, take_rows
from statdisc.learn.sums import Summand, Summed, total_of
from statdisc.moments.cells import Cells

_FOLDS = 5


def mardia_by_class(rule: QuadraticRule, sample: Sample) -> list[dict[str, float]]:
    """`inference.mardia` for each class. On a source it takes one pass."""
    g, p = rule.means.shape
    if not isinstance(sample, Summed):
        return [inference.mardia(*_whitened(rule, sample, r)) for r in range(g)]
    check_cells("Mardia's sums", g * p**3, limits.SUMS, "Test a sample in memory.")
    cubes, fourths, rows = sample.total(partial(_mardia_sums, rule))
    each = zip((cubes**2).sum(axis=(1, 2, 3)), fourths, sample.counts, rows, strict=True)
    return [inference.mardia_tests(*sums, p) for sums in each]


def _whitened(rule: QuadraticRule, sample: Sample, r: int) -> tuple[Floats, Floats]:
    """One class's rows under its own covariance, and their weights."""
    rows = np.flatnonzero(sample.y == r)
    deviations = take_rows(sample.X, rows)[:, rule.kept] - rule.means[r]
    return rule.covariances[r].whiten(deviations), sample.w[rows]


def _mardia_sums(rule: QuadraticRule, batch: Sample) -> tuple[Floats, Floats, Ints]:
    g, p = rule.means.shape
    cubes, fourths = np.zeros((g, p, p, p)), np.zeros(g)
    for r in np.unique(batch.y):
        Z, w = _whitened(rule, batch, r)
        cubes[r] = [np.dot(Z.T * (w * column), Z) for column in Z.T]
        fourths[r] = w @ np.einsum("ij,ij->i", Z, Z) ** 2
    return cubes, fourths, np.bincount(batch.y, minlength=g)


def held_out_powers(method: Method, used: Summed, power: float) -> tuple[Ints, Floats]:
    """Cross-validated distances from a row's own class, to a power, in narrow bins.

    For each bin: its class; and its rows, its cases, and the cases' sums of that and its square.
    """
    g, every = len(used.classes), np.arange(len(used.columns))
    found = used.total(partial(_by_fold, method.first_sums()))
    parts = [found.cut(k * g + np.arange(g), every) for k in range(_FOLDS)]
    columns = tuple(column._replace(position=j) for j, column in enumerate(used.columns))
    refits: dict[int, Any] = {}
    for k in range(_FOLDS):
        sums = total_of(parts[:k] + parts[k + 1 :])
        rest, present = drop_absent_classes(
            replace(used, columns=columns, sums=sums, all_counts=sums.counts)
        )
        with suppress(StatdiscError):
            refits[k] = method.fit(rest), present  # type: ignore[arg-type]
    cells = used.total(partial(_binned_powers, refits, power))
    return cells.codes % g, cells.sums


def _fold_of(batch: Sample) -> Ints:
    """Folds that keep groups, or else copies, whole."""
    from statdisc.moments.batch_kernels import mix_column

    hashes = np.zeros(len(batch.y), dtype=np.uint64)
    keys = batch.hashes if batch.groups is None else batch.groups
    for column in batch.X.T if keys is None else [keys]:
        mix_column(hashes, np.frombuffer(column.tobytes(), dtype=np.uint64))
    return (hashes % np.uint64(_FOLDS)).view(np.intp)


def _by_fold(summand: Summand, batch: Sample) -> Any:
    g = len(batch.classes)
    return summand(
        replace(batch, y=_fold_of(batch) * g + batch.y, classes=tuple(range(_FOLDS * g)))
    )


def _binned_powers(
    refits: dict[int, tuple[GaussianRule, Ints]], power: float, batch: Sample
) -> Cells:
    fold, roots = _fold_of(batch), np.zeros(len(batch.y))
    for k, (rule, present) in refits.items():
        rows = np.flatnonzero((fold == k) & np.isin(batch.y, present))
        own = np.arange(len(rows)), np.searchsorted(present, batch.y[rows])
        roots[rows] = rule.distances(take_rows(batch.X, rows))[own] ** power
    known = roots > 0
    roots, y, w = roots[known], batch.y[known], batch.w[known]
    codes = (roots.view(np.intp) >> 44) * len(batch.classes) + y  # 256 bins for each doubling
    return Cells.of(None, codes, np.ones(len(y)), w, w * roots, w * roots**2)
