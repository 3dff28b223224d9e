"""Which columns a normal model can use, and what to say when it can use none."""

import numpy as np

from statdisc.base.errors import StatdiscError, count, listing
from statdisc.base.types import Bools, Floats, Ints
from statdisc.families.gaussian.moments import Moments
from statdisc.learn.sample import Sample
from statdisc.moments.aliasing import TOLERANCE, independent_columns, is_constant
from statdisc.moments.spreads import degrees_of_freedom

#: Past this many columns, too few rows are refused before any square matrix is formed.
_WIDE = 200


class Singular(StatdiscError):
    """A covariance has no inverse. The arguments are the cause and the cure."""

    def __str__(self) -> str:
        return " ".join(self.args)


def check_width(sample: Sample, cure: str) -> None:
    """Refuse at once a design that is far too wide for an unshrunk covariance."""
    rank = min(sample.n_rows, sample.counts.sum()) - len(sample.classes)
    if len(sample.columns) > max(_WIDE, rank):
        raise _too_wide(sample, sample.counts, cure)


def full_rank_columns(sample: Sample, moments: Moments, cure: str) -> tuple[Ints, Floats]:
    """The columns that are not redundant, and the Cholesky factor of their pooled covariance."""
    freedom = degrees_of_freedom(moments.counts)
    within, means = moments.within, moments.means
    varies = varying(sample, np.diag(within) / freedom, means)
    usable = within if varies.all() else within * np.outer(varies, varies)
    kept, factor = independent_columns(usable)
    if len(kept) < varies.sum():
        separating = _separating(within, means, moments.counts, kept, varies)
        if len(separating) and len(sample.columns) > min(freedom, sample.n_rows - len(means)):
            raise _too_wide(sample, moments.counts, cure)
        if len(separating):
            raise Singular(
                f"Inside the classes, {listing(sample.columns[j].name for j in separating)} "
                "follows exactly from earlier columns, but not between them. Together they "
                "separate classes, so the covariance is singular.",
                f"Leave one out, or {cure}.",
            )
    return kept, factor / np.sqrt(freedom)


def constant_in_classes(sds: Floats, means: Floats) -> tuple[Bools, Ints]:
    """Whether each column is constant inside the classes, and which such differ between them."""
    level = np.abs(means).max(axis=0)
    constant = is_constant(sds, level)
    if not constant.any():
        return constant, np.empty(0, dtype=np.intp)
    return constant, np.flatnonzero(constant & ~is_constant(np.ptp(means, axis=0) / 4, level))


def varying(sample: Sample, variances: Floats, means: Floats) -> Bools:
    """Whether each column varies inside the classes. If not, it must not vary between them."""
    constant, separating = constant_in_classes(np.sqrt(np.maximum(variances, 0)), means)
    if len(separating):
        raise StatdiscError(
            f"{listing(sample.columns[j].name for j in separating)} is constant inside every "
            "class, so this column alone separates the classes and has no normal density. "
            "If it is the response in disguise, leave it out; else sd.tree can use it."
        )
    if constant.all():
        raise StatdiscError("No column varies, so there is nothing to tell the classes apart by.")
    return ~constant


def _separating(within: Floats, means: Floats, counts: Floats, kept: Ints, varies: Bools) -> Ints:
    """The columns that follow from the `kept` ones inside the classes, but not between them."""
    others = np.setdiff1d(np.flatnonzero(varies), kept)
    sds = np.sqrt(np.diag(within), where=varies, out=np.ones(len(varies)))
    R, centred = within / np.outer(sds, sds), (means - counts @ means / counts.sum()) / sds
    slopes = np.linalg.solve(R[np.ix_(kept, kept)], R[np.ix_(kept, others)])
    unexplained = counts @ (centred[:, others] - centred[:, kept] @ slopes) ** 2
    return others[unexplained > 1e3 * TOLERANCE * (1 + counts @ centred[:, others] ** 2)]


def _too_wide(sample: Sample, counts: Floats, cure: str) -> StatdiscError:
    rows = min(sample.n_rows, counts.sum())
    return Singular(
        f"{count(len(sample.columns), 'column')} are too many for {count(rows, 'row')} in "
        f"{len(counts)} classes: the covariance is singular.",
        f"Use fewer columns, or {cure}.",
    )
