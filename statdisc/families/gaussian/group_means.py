"""The means of groups that each have one class, which are independent where the rows are not."""

from functools import partial
from typing import NamedTuple

import numpy as np

from statdisc.base.types import Floats
from statdisc.families.gaussian.linear import LinearRule
from statdisc.families.gaussian.rule import squared_lengths
from statdisc.learn.sample import BaseSample, Sample
from statdisc.moments.cells import Cells
from statdisc.moments.scatter import residuals

_MIXED = "Some groups have several classes."
_TOO_FEW = "Each class is a single group."
_TOO_MANY = "The groups' means are too many to hold."


class GroupMeans(NamedTuple):
    """A `sample` with a row for each group, and the `variances` of those rows up to a factor."""

    sample: Sample
    variances: Floats

    @classmethod
    def of(cls, rows: BaseSample, pooled: LinearRule) -> "GroupMeans | str":
        """Those of grouped `rows` with their `pooled` rule, or why there are none."""
        if (rows.n_groups or 0) * (len(rows.columns) + 3) * 2 > rows.largest_total:
            return _TOO_MANY
        cells = rows.total(partial(_by_group, pooled.centre))
        if len(cells) > len(np.unique(cells.groups)):
            return _MIXED
        if len(cells) == len(rows.classes):
            return _TOO_FEW
        sizes, means = cells.sums[0], (cells.sums[1:] / cells.sums[0]).T
        sample = Sample(means, cells.codes, rows.classes, rows.columns)
        centres, deviations = residuals(sample)
        # What is left of a column that was centred in each group is rounding error.
        flat = np.ptp(deviations, axis=0) < 1e-9 * np.sqrt(pooled.covariance.variances())
        means[:, flat] = 0
        shared = _intraclass(deviations, sizes, len(centres), pooled)
        return cls(sample, shared + (1 - shared) / sizes)

    @property
    def biases_means(self) -> bool:
        """Whether some classes' groups are so small that a 5% test of means could reach 10%."""
        counts, own, pooled = self._by_class
        pairs = np.add.outer(own / counts, own / counts) / np.add.outer(1 / counts, 1 / counts)
        # Unequal variances also cost the pooled covariance some of its degrees of freedom.
        p, unequal = (
            len(self.sample.columns),
            np.average((own / pooled - 1) ** 2, weights=counts - 1),
        )
        inflation = pairs[np.triu_indices(len(counts), 1)].max() / pooled
        inflation *= 1 + unequal * min(p / max(counts.sum() - len(counts) - p, 1), 1)
        return bool(inflation > 1 + 0.4 / np.sqrt(p))

    @property
    def biases_shapes(self) -> bool:
        """Whether the sizes alone would pass for heavy tails, or for unequal covariances."""
        (counts, own, pooled), p = self._by_class, len(self.sample.columns)
        kurtosis = self.variances.var() / self.variances.mean() ** 2
        noncentrality = p * counts @ np.log(own / pooled) ** 2 / 2
        df = p * (p + 1) * (len(counts) - 1) / 2
        return bool(kurtosis * (p + 2) * np.sqrt(counts.sum()) > 2 or noncentrality > df**0.5 / 2)

    @property
    def _by_class(self) -> tuple[Floats, Floats, float]:
        """The groups of each class, their mean variance, and the pooled one."""
        counts = self.sample.counts
        own = np.bincount(self.sample.y, self.variances) / counts
        return counts, own, float(np.average(own, weights=counts - 1))


def _intraclass(deviations: Floats, sizes: Floats, classes: int, pooled: LinearRule) -> float:
    """The least correlation within groups that shows, as their sizes then matter most."""
    freedom, S = sizes.sum() - classes, pooled.covariance
    by_column = sizes @ deviations**2 / S.variances()
    overall = sizes @ squared_lengths(S.whiten(deviations)) / len(by_column)
    by_chance = len(sizes) - classes
    excess = min(by_column.min(), overall) - by_chance
    return float(np.clip(excess / max(freedom - by_chance, 1e-9), 0, 1))


def _by_group(centre: Floats, rows: Sample) -> Cells:
    return Cells.of(rows.groups, rows.y, rows.w, *((rows.X - centre).T * rows.w))
