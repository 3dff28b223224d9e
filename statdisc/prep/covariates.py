"""Removing the effect of covariates, as an analysis of covariance does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np

from statdisc.base.checks import with_short_help
from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats, Ints
from statdisc.learn.calculation import Calculation, Expr
from statdisc.learn.sample import BaseSample, Sample
from statdisc.learn.step import Transform
from statdisc.moments.aliasing import independent_columns, is_constant
from statdisc.moments.scatter import scatter_of
from statdisc.prep.columns import ColumnStep, others


@with_short_help
@dataclass(frozen=True, repr=False)
class adjust(ColumnStep):
    r"""Remove the effect of covariates, such as body size, season or batch.

    A column x becomes :math:`x - b^\top (c - \bar c)`, where c holds the row's covariates. The
    slopes b are those of the regression of x on c within the classes. So a difference between the
    classes stays, even if the classes differ in the covariates too. A row's own class is not used.

    Parameters
    ----------
    covariates : str
        Terms as on the right of a formula, such as ``"log(size) + season"``. A dot in the model's
        formula leaves their columns out, and new rows need them.
    columns : str, list or slice, optional
        As for `pca`.

    Examples
    --------
    >>> import statdisc as sd
    >>> penguins = sd.datasets.load("penguins").drop(columns=["island", "year"])
    >>> fit = sd.lda("species ~ .", penguins, prepare=sd.prep.adjust("sex"))
    >>> list(fit.prepared())
    ['bill_length_mm', 'bill_depth_mm', 'flipper_length_mm', 'body_mass_g']
    """

    covariates: str

    uses_classes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.covariates, str) or not self.covariates.strip(" ~"):
            raise self.error(
                f"takes terms as text, such as 'size + season', not {quote(self.covariates)}."
            )

    @property
    def further_terms(self) -> str:
        return self.covariates.strip(" ~")

    def settings(self) -> dict[str, Any]:
        return {"columns": self.columns}  # other covariates would need another design

    def fit(self, sample: BaseSample) -> Adjusted:
        places = self.places(sample)
        own = np.flatnonzero([c.covariate == self.further_terms for c in sample.columns])
        whole = self.complete(sample.keep_columns(np.r_[own, places]))
        scatter, first = scatter_of(whole), np.arange(len(own))
        W = scatter.block(first, np.arange(len(whole.columns)))
        means, cases = scatter.means[:, first], whole.counts.sum()
        level, spread = np.abs(means).max(axis=0), np.sqrt(np.maximum(W.diagonal(), 0) / cases)
        varies = ~is_constant(spread, level)
        kept = independent_columns(W[:, first] * np.outer(varies, varies))[0]
        if len(kept) < len(own) and not sample.resampled:
            self._refuse_confounded(whole, W[:, first], means, kept)
        slopes = np.zeros((len(own), len(places)))
        slopes[kept] = np.linalg.solve(W[np.ix_(kept, kept)], W[kept, len(own) :])
        return Adjusted(places, own, whole.shares @ means, slopes)

    def cautions(self, sample: BaseSample) -> list[str]:
        if not isinstance(sample, Sample) or sample.groups is None:
            return []
        return [
            f"{quote(column.name)} occurs in one group alone, so adjust() has no slope for it when "
            "that group is held out, and the rule refuses a new level. To learn a rule for new "
            "batches, do not adjust for the batch."
            for column, x in zip(sample.columns, sample.X.T, strict=True)
            if column.covariate == self.further_terms and len(np.unique(sample.groups[x != 0])) == 1
        ][:1]

    def _refuse_confounded(self, sample: BaseSample, W: Floats, means: Floats, kept: Ints) -> None:
        """A covariate may follow from the others, but not from them and the class."""
        gaps = means - means[0] - sample.shares @ (means - means[0])
        total = W + gaps.T * sample.counts @ gaps
        if len(lost := np.setdiff1d(independent_columns(total)[0], kept)):
            raise StatdiscError(
                f"adjust() cannot tell the effect of {quote(sample.names[lost[0]])} from that of "
                "the class, since it does not vary by itself inside the classes. Leave it out."
            )


@dataclass(frozen=True, eq=False)
class Adjusted(Transform):
    """The columns at the `places` lose ``(c - centre) @ slopes``, and the `covariates` c go."""

    places: Annotated[Ints, "chosen < columns"]
    covariates: Annotated[Ints, "covariates < columns"]
    centre: Annotated[Floats, "covariates"]
    slopes: Annotated[Floats, "covariates chosen"]

    trusted: ClassVar[bool] = True

    def apply(self, X: Floats) -> Floats:
        new = X.copy()
        new[:, self.places] -= (X[:, self.covariates] - self.centre) @ self.slopes
        return np.delete(new, self.covariates, axis=1)

    def names(self, names: Sequence[str]) -> Sequence[str]:
        return others(names, self.covariates)

    def written_out(self, work: Calculation, columns: Sequence[Expr]) -> list[Expr]:
        new, c = list(columns), [columns[j] for j in self.covariates]
        for j, slopes in zip(self.places, self.slopes.T, strict=True):
            x = work.named(columns[j])
            new[j] = work.linear(f"{x.name} adjusted", self.centre @ slopes, [1, *-slopes], [x, *c])
        return others(new, self.covariates)

    def pulled_back(self, slopes: Floats, width: int) -> Floats:
        old = np.zeros((width, slopes.shape[1]))
        old[np.delete(np.arange(width), self.covariates)] = slopes
        old[self.covariates] = -self.slopes @ old[self.places]
        return old
