"""Inference for a logit whose rows come in groups.

The sandwich estimate is too small where single groups have high leverage. It is also noisy where a
contrast depends on few groups. Tests allow for both.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np

from statdisc.base.threads import blocks, check_stop
from statdisc.base.types import Floats, Ints
from statdisc.learn.sample import BaseSample, Sample
from statdisc.learn.sums import total_of
from statdisc.moments.group_sums import GroupSums

#: The most numbers in a block of rows, and in the sums by group that one pass adds up.
_CELLS, _HELD = 2_000_000, 10_000_000
#: A contrast with fewer degrees of freedom than this is not tested.
_LEAST_FREEDOM = 1.5
#: Nor is one whose residuals have under this share of the model's variance, as under separation.
_LEAST_RESIDUAL = 0.25
_MOST_LEVERAGE = 0.9
FEW_GROUPS = "A term that rests on too few groups has no test."

#: Values of some rows of a batch, with the rows in columns.
OfRows: TypeAlias = Callable[[Sample, Ints], Floats]
#: Given a class for each of some rows: its probability, and the score of a case of that class.
CaseScores: TypeAlias = Callable[[Sample, Ints, Ints], tuple[Floats, Floats]]


class Clustered(NamedTuple):
    """For tests: the `covariance` corrected for leverage, and each coefficient's df."""

    covariance: Annotated[Floats, "coefficients coefficients"]
    freedom: Annotated[Floats, "tested"]


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The cluster-robust covariance, from the cases' scores and the inverse information."""

    sample: BaseSample
    scores: CaseScores
    bread: Floats

    def covariances(self) -> tuple[Floats, Floats]:
        """The sandwich times G / (G - 1), as R's ``vcovCL`` has it, and the one that tests use.

        In the second, each group's score is divided by 1 less its leverage in the direction of its
        own influence, which is close to the jackknife. With one group, both are NaN.
        """
        size, groups = len(self.bread), self.sample.n_groups or 0
        meats, totals = np.zeros((2, size, size)), np.zeros((2, size))
        for cells, by_group in self._by_group(partial(_weighted, self.scores), size):
            influences = self.bread @ cells.sums
            own = by_group(partial(_along, self.scores, cells.groups, influences)).sums[0]
            leverage = own / np.einsum("jg,jg->g", influences, cells.sums).clip(1e-300)
            raised = cells.sums / (1 - leverage.clip(0, _MOST_LEVERAGE))
            meats += [cells.sums @ cells.sums.T, raised @ raised.T]
            totals += [cells.sums.sum(axis=1), raised.sum(axis=1)]
        # Under a penalty, or once raised, the scores do not sum to 0.
        plain, raised = (
            self.bread @ (meats - totals[:, None] * totals[..., None] / groups) @ self.bread
        )
        factor = groups / (groups - 1) if groups > 1 else np.nan
        return plain * factor, raised if groups > 1 else raised * np.nan

    def freedom(self, contrasts: Floats) -> Floats:
        """The degrees of freedom of each row of `contrasts`; NaN for one that cannot be tested.

        They are one less than the effective number of groups of Carter, Schnepel and Steigerwald
        (2017), which depends on each group's share of the variance. The groups' totals cannot give
        those shares, as a group with a coefficient to itself has a total of 0. So the shares come
        from the rows, in three ways, and the least result counts:

        - from the residuals, which reveal a class that occurs in few groups;
        - from the model's variances, as if the rows were independent;
        - as if a group's rows were perfectly correlated. This matters only as far as the largest
          group's leverage hides its residuals.
        """
        influence, m = contrasts @ self.bread, len(contrasts)
        sums, squares = np.zeros((2, 3, m))
        most, own, largest = np.zeros(m), np.zeros(m), np.zeros(m, dtype=np.intp)
        for cells, _ in self._by_group(partial(_sizes, self.scores, influence), 3 * m):
            observed, apart, deviations = cells.sums.reshape(3, m, len(cells))
            shares = np.array([observed, apart, together := deviations**2])
            sums, squares = sums + shares.sum(axis=2), squares + (shares**2).sum(axis=2)
            new = np.flatnonzero(together.max(axis=1, initial=0) > most)
            top = together[new].argmax(axis=1)
            most[new], own[new], largest[new] = (
                together[new, top],
                apart[new, top],
                cells.groups[top],
            )
        pulls = self.sample.total(partial(_pulls, self.scores, influence, largest))
        with np.errstate(divide="ignore", invalid="ignore"):
            leverage = (pulls @ self.bread * pulls).sum(axis=1) / own
            hidden = np.minimum(leverage * sums[2] / most, 1) ** 1.5
            groups = sums**2 / squares
            # Chance alone lowers the count from residuals, so 1 is not subtracted from it.
            freedom = np.min([groups[0], groups[1] - 1, groups[2] / hidden - 1], axis=0)
        enough = sums[0] >= _LEAST_RESIDUAL * sums[1]
        return np.where(enough & (freedom >= _LEAST_FREEDOM), freedom, np.nan)

    def _by_group(self, values: OfRows, width: int) -> Iterator[tuple[GroupSums, Any]]:
        """For each set of groups that fits in memory: their sums, and a function to sum others."""
        shares = 1 + (self.sample.n_groups or 0) * (width + 2) // _HELD
        for share in range(shares):
            of_share = partial(self._sums, share, shares, max(width, len(self.bread)))
            if (cells := of_share(values)) is not None:
                yield cells, of_share

    def _sums(self, share: int, shares: int, width: int, values: OfRows) -> GroupSums | None:
        cells = self.sample.total(partial(_cells, values, share, shares, width))
        if cells is None:
            return None
        order = np.argsort(cells.groups)
        return GroupSums(cells.groups[order], cells.codes, cells.sums[:, order])


def _in_blocks(rows: Ints, width: int) -> Iterator[Ints]:
    for block in blocks(len(rows), 1 + _CELLS // max(width, 1)):
        check_stop()
        yield rows[block]


def _cells(values: OfRows, share: int, shares: int, width: int, batch: Sample) -> GroupSums | None:
    assert batch.groups is not None
    own = np.flatnonzero(batch.groups % shares == share)
    parts = _in_blocks(own[np.argsort(batch.groups[own], kind="stable")], width)
    return total_of(GroupSums.of(batch.groups[rows], None, *values(batch, rows)) for rows in parts)


def _weighted(scores: CaseScores, batch: Sample, rows: Ints) -> Floats:
    return scores(batch, rows, batch.y[rows])[1] * batch.w[rows]


def _roots(scores: CaseScores, batch: Sample, rows: Ints) -> Iterator[Floats]:
    """For each class, vectors whose outer products add up to the information of a case."""
    for r in range(len(batch.classes)):
        p, each = scores(batch, rows, np.full(len(rows), r))
        yield each * np.sqrt(p)


def _along(
    scores: CaseScores, groups: Ints, directions: Floats, batch: Sample, rows: Ints
) -> Floats:
    """Each row's information in its group's direction."""
    assert batch.groups is not None
    own = directions[:, np.searchsorted(groups, batch.groups[rows])]
    squares = sum(np.einsum("jn,jn->n", own, root) ** 2 for root in _roots(scores, batch, rows))
    return (squares * batch.w[rows])[None]


def _sizes(scores: CaseScores, influence: Floats, batch: Sample, rows: Ints) -> Floats:
    """Each row's squared influences, their expected values, and the roots of those."""
    observed = (influence @ scores(batch, rows, batch.y[rows])[1]) ** 2
    expected = sum((influence @ root) ** 2 for root in _roots(scores, batch, rows))
    return np.vstack([observed, expected, np.sqrt(expected)]) * batch.w[rows]


def _pulls(scores: CaseScores, influence: Floats, groups: Ints, batch: Sample) -> Floats:
    """Each row of `influence` times the information of the group that goes with it."""
    assert batch.groups is not None
    total = np.zeros(influence.shape)
    for rows in _in_blocks(np.flatnonzero(np.isin(batch.groups, groups)), max(total.shape)):
        weights = (batch.groups[rows] == groups[:, None]) * batch.w[rows]
        total += sum((influence @ root * weights) @ root.T for root in _roots(scores, batch, rows))
    return total


def shared_freedom(parts: Floats, freedom: Floats) -> Floats:
    """The degrees of freedom of sums of estimates, from each one's `parts` in their variances.

    It is the harmonic mean of the estimates' own, in which one that has no test counts as 1.
    """
    parts = parts.clip(1e-300)
    found = parts.sum(axis=1) / (parts @ (1 / np.nan_to_num(freedom, nan=1)))
    return np.where(found >= _LEAST_FREEDOM, found, np.nan)


def hotelling_tail(chi2: float, df: int, groups: int, freedom: float = np.inf) -> float:
    """The p-value, by F, of a chi-square whose covariance was estimated from the groups."""
    from scipy.special import fdtrc

    ratio = chi2 * (groups - df) / (df * (groups - 1))
    return float(fdtrc(df, np.minimum(groups - df, freedom), ratio))


def rao_scott_tail(
    chi2: float, plain: Floats, clustered: Clustered, tested: Ints, groups: int
) -> float:
    """The p-value of a likelihood ratio, from the two covariances of the coefficients `tested`.

    The ratio is then a weighted sum of chi-squares. Its first two moments give an F (Rao and
    Scott, 1984), whose denominator has the harmonic mean of the coefficients' degrees of freedom.
    That is raised for several coefficients, as the errors of their variances partly cancel.
    """
    from scipy.special import fdtrc

    block, freedom = np.ix_(tested, tested), clustered.freedom[tested]
    if not len(tested) or np.isnan(freedom).any():
        return np.nan
    effects = np.linalg.solve(plain[block], clustered.covariance[block])
    trace, squares = np.trace(effects), np.vdot(effects, effects.T)
    df = trace**2 / squares
    return float(fdtrc(df, min(df**0.5 / np.mean(1 / freedom), groups - 1), chi2 / trace))
