"""Finding outliers by a deterministic, reweighted minimum covariance determinant.

The starts follow Hubert, Rousseeuw and Verdonck (2012). Every step works on weighted distinct rows
in robust standard units, so the result does not depend on row order, column order or units.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from statdisc.base.checks import check_for_fit
from statdisc.base.errors import StatdiscError, count, quote
from statdisc.base.threads import check_stop
from statdisc.base.types import Bools, Floats, Ints
from statdisc.families.gaussian.rule import squared_lengths
from statdisc.learn.copies import distinct_rows
from statdisc.learn.folds import deal_in_turn
from statdisc.learn.sample import Sample
from statdisc.moments.aliasing import independent_columns
from statdisc.moments.spreads import standardize

#: The share of a normal class that is its core, and the share that is kept in the end.
_CORE, KEPT = 0.975, 0.999
#: A value so many robust standard deviations out would swamp every sum. Its row is an outlier.
_GROSS = 1e4
#: A spike is one value that at least this share of a class has. It lies within so many times the
#: range of the middle 80% of the other values, which is ten standard deviations.
_LEAST_SPIKE, _FARTHEST_SPIKE = 0.05, 4
#: The starting estimates are compared on about so many rows.
_TRIAL_ROWS = 2_000
_MOST_STEPS = 100


def clean_rows(sample: Sample, *, pooled: bool) -> Bools:
    """Whether each row fits its class, under one covariance if `pooled`, and else under its own."""
    first, row = distinct_rows(sample.X, sample.y)
    X, y, w = sample.X[first], sample.y[first], np.bincount(row, sample.w)
    if pooled:
        return _clean(X, y, w)[row]
    clean = np.empty(len(y), dtype=bool)
    for own in y == np.arange(len(sample.classes))[:, None]:
        clean[own] = _clean(X[own], 0 * y[own], w[own])
    return clean[row]


@contextmanager
def without_outliers(sample: Sample, *, pooled: bool) -> Iterator[Sample]:
    """The sample's clean rows. An error about them says that others were left out."""
    clean = clean_rows(sample, pooled=pooled)
    try:
        yield sample.take(np.flatnonzero(clean))
    except StatdiscError as error:
        if clean.all():
            raise
        outliers = count(int((~clean).sum()), "outlier")
        raise StatdiscError(f"With robust=True, after leaving out {outliers}: {error}") from error


def size_caution(sample: Sample, columns: int, *, pooled: bool) -> list[str]:
    """The warning that a covariance has too few cases to resist outliers, if one has."""
    cases = sample.counts.sum() if pooled else sample.counts.min()
    if cases >= 2 * columns + 2:
        return []
    whose = "There are" if pooled else f"Class {quote(sample.classes[sample.counts.argmin()])} has"
    return [
        f"{whose} only {count(cases, 'case')} for {count(columns, 'column')}, too few for "
        "robust=True to find outliers. Use fewer columns."
    ]


def consistency(share: float, columns: int) -> float:
    """The factor that restores a normal covariance from that of its innermost `share`."""
    from scipy.special import chdtr, chdtri

    return share / float(chdtr(columns + 2, chdtri(columns, 1 - share))) if share < 1 else 1.0


class _ScaledRows(NamedTuple):
    """Rows about their classes' medians. The variances `floors` are added to every covariance.

    Collinear columns all stay, as the choice among them would depend on their order.
    """

    Z: Floats
    y: Ints
    w: Floats
    floors: Floats
    rank: int

    @property
    def half(self) -> float:
        """The share of each class in a subset: (n + p + 1) / 2 of a single one."""
        n = self.w.sum()
        return min((n + self.rank + self.y.max() + 1) / (2 * n), 1)

    def nearest(self, distances: Floats, share: float) -> Bools:
        """The nearest share of each class, with any rows that tie."""
        bounds = [_quantiles(distances[own, None], self.w[own], share) for own in _classes(self.y)]
        return distances <= np.ravel(bounds)[self.y] * (1 + 1e-9) + 1e-12

    def fitted_to(self, subset: Bools, factor: float = 1.0) -> tuple[Floats, float]:
        """All squared distances under a subset's means and covariance, and its log determinant."""
        check_stop()
        members = _classes(self.y[subset]) * self.w[subset]
        deviations = self.Z - (members @ self.Z[subset] / members.sum(axis=1)[:, None])[self.y]
        inside = deviations[subset] * np.sqrt(self.w[subset])[:, None]
        S = inside.T @ inside * (factor / max(members.sum() - len(members), 1e-9))
        root = np.linalg.cholesky(S + np.diag(self.floors + 1e-10 * S.diagonal()))
        log_det = 2 * np.log(root.diagonal()).sum()
        return squared_lengths(deviations @ np.linalg.inv(root).T), log_det

    def concentrated(self, distances: Floats) -> tuple[float, Bools]:
        """Refit to the nearest half until the log determinant stops falling; return both."""
        least, best = np.inf, np.ones(len(self.y), dtype=bool)
        for _ in range(_MOST_STEPS):
            distances, log_det = self.fitted_to(subset := self.nearest(distances, self.half))
            if log_det > least - 1e-7:
                break
            least, best = log_det, subset
        return least, best

    def starts(self) -> Iterator[Floats]:
        """Squared distances under several rough but resistant estimates of the covariance."""
        from scipy.special import ndtri

        Z, w, lengths = self.Z, self.w, squared_lengths(self.Z)
        ranks = np.column_stack([_ranks(column, w) for column in Z.T])
        signs = Z / np.sqrt(np.maximum(lengths, 1e-12))[:, None]
        inner = Z * self.nearest(lengths, 0.5)[:, None]
        for bounded in (np.tanh(Z), ranks - 0.5, ndtri(ranks.clip(1e-9, 1 - 1e-9)), signs, inner):
            axes = np.linalg.eigh((bounded.T * w) @ bounded)[1]
            scores = Z @ axes
            variances = (1.4826 * _medians(np.abs(scores), w)) ** 2 + self.floors @ axes**2
            yield scores**2 @ (1 / variances)

    def trial(self) -> Bools:
        """Some rows of each class, evenly spaced by their distance from its medians."""
        step = len(self.y) // max(_TRIAL_ROWS, 20 * self.Z.shape[1]) + 1
        order = np.lexsort((np.round(np.log(squared_lengths(self.Z) + 1e-9), 6), self.y))
        return deal_in_turn(self.y, order, step) == 0

    def take(self, rows: Bools) -> _ScaledRows:
        return self._replace(Z=self.Z[rows], y=self.y[rows], w=self.w[rows])

    def smallest(self) -> Bools:
        """The half with the least determinant that the starts lead to."""
        few = self.take(trial := self.trial())
        _, best = min(map(few.concentrated, few.starts()), key=lambda found: round(found[0], 7))
        if trial.all():
            return best
        trial[trial] = best
        return self.concentrated(self.fitted_to(trial)[0])[1]

    def reweighted(self, subset: Bools) -> Bools:
        """Let the half grow into the class's core, and then admit all that are not far from that.

        Growing by the wider bound would let a trail of moderate outliers in, one after the other.
        """
        share = self.half
        for _ in range(_MOST_STEPS):
            if (grown := self._admitting(subset, share, _CORE)).sum() == subset.sum():
                break
            subset, share = grown, _CORE
        return self._admitting(subset, share, KEPT)

    def _admitting(self, subset: Bools, share: float, level: float) -> Bools:
        """A subset that is the innermost `share`, and all rows inside its bound for a new case."""
        from scipy.special import fdtri

        p, counts = self.rank, np.bincount(self.y[subset], self.w[subset])
        if (df := counts.sum() - len(counts) - p + 1) < 1:
            return np.ones(len(subset), dtype=bool)
        bounds = fdtri(p, df, level) * p * (df + p - 1) / df * (1 + 1 / counts)
        distances = self.fitted_to(subset, consistency(share, p))[0]
        if level == KEPT:
            bounds = np.maximum(bounds, _own_bound(distances, self.w))
        return subset | (distances <= bounds[self.y])


def _own_bound(distances: Floats, w: Floats) -> float:
    """The bound that the squared distances themselves suggest, which heavy tails make wider.

    Their cube roots are taken as normal, with the median and lower quartile that they have.
    """
    from scipy.special import ndtri

    quartile, median = (_medians(np.cbrt(distances)[:, None], w, q).item() for q in (0.25, 0.5))
    return (median + (median - quartile) * ndtri(KEPT) / ndtri(0.75)) ** 3


def _clean(X: Floats, y: Ints, w: Floats) -> Bools:
    check_for_fit("a robust fit", len(y), y.max() + 1)
    Z, floors = _standard_units(X, y, w)
    moderate = np.abs(Z).max(axis=1, initial=0) < _GROSS
    if (2 * np.bincount(y, w * moderate) <= np.bincount(y, w)).any():
        Z, moderate = Z.clip(-_GROSS, _GROSS), np.ones(len(y), dtype=bool)
    Z, y, w = Z[moderate], y[moderate], w[moderate]
    members = _classes(y) * w
    deviations = Z - (members @ Z / members.sum(axis=1)[:, None])[y]
    scatter = (deviations.T * w) @ deviations
    if rank := len(independent_columns(scatter)[0]):
        varies = np.ptp(deviations, axis=0) > 1e-9
        rows = _ScaledRows(Z[:, varies], y, w, floors[varies], rank)
        moderate[moderate] = rows.reweighted(rows.smallest())
    return moderate


def _standard_units(X: Floats, y: Ints, w: Floats) -> tuple[Floats, Floats]:
    """Deviations from the classes' medians over their typical size, and the variances' floors.

    Half a class may share one value, as in a dummy or a coarse scale, and would have a determinant
    of 0. The more rows lie on the median or on a spike, the higher is the floor that prevents this.
    """
    deviations = X - np.array([_medians(X[own], w[own]) for own in _classes(y)])[y]
    sizes = np.abs(deviations)
    tied = w @ (sizes == 0) / w.sum()
    typical = _medians(sizes, w, (1 + tied) / 2)
    spikes = np.max([[_spike(x, w[own]) for x in X[own].T] for own in _classes(y)], axis=0)
    floors = np.maximum(2 * tied**2 * typical, spikes)
    unit = np.where(typical > 0, np.maximum(1.4826 * typical, spikes), np.inf)
    return standardize(deviations, 0, unit), (floors / unit) ** 2 + 1e-10


def _spike(x: Floats, w: Floats) -> float:
    """The least standard deviation at which a spike and the other values look like one class.

    The spike may be a detection limit or the zeros of a count. One far from all other values is a
    code such as 999, and gives 0.
    """
    values, place = np.unique(x, return_inverse=True)
    mass = np.bincount(place, w) / w.sum()
    # The third largest mass is due to rounding, as a floor and a ceiling are two spikes.
    if len(values) < 2 or (excess := mass.max() - np.sort(np.r_[0, mass])[-3] - _LEAST_SPIKE) <= 0:
        return 0.0
    spike = np.flatnonzero(mass >= mass.max() - 1e-12)
    spike = spike[np.abs(values[spike] - _medians(x[:, None], w)).argmin()]
    others, shares = np.delete(values, spike)[:, None], np.delete(mass, spike)
    low, high = _quantiles(others, shares, 0.1, 0.9)
    gap = _medians(np.abs(others - values[spike]), shares).item()
    return 0.0 if 0 < _FARTHEST_SPIKE * (high - low).item() < gap else min(3 * excess, 0.8) * gap


def _classes(y: Ints) -> Bools:
    return y == np.arange(y.max() + 1)[:, None]


def _quantiles(X: Floats, w: Floats, *shares: Floats | float) -> list[Floats]:
    """For each share of the weight, the least value in each column up to which it lies."""
    order, columns = X.argsort(axis=0), np.arange(X.shape[1])
    below = w[order].cumsum(axis=0)
    places = [(below < (share - 1e-12) * w.sum()).sum(axis=0) for share in shares]
    return [X[order[np.minimum(place, len(X) - 1), columns], columns] for place in places]


def _medians(X: Floats, w: Floats, share: Floats | float = 0.5) -> Floats:
    """`_quantiles`, midway between two values where the share falls between them."""
    lower, upper = _quantiles(X, w, share, share + 1e-10)
    return lower / 2 + upper / 2


def _ranks(x: Floats, w: Floats) -> Floats:
    """The share of the weight below each value, with half of that on it."""
    place = np.unique(x, return_inverse=True)[1]
    mass = np.bincount(place, w) / w.sum()
    return (mass.cumsum() - mass / 2)[place]
