"""The result of `statdisc.plsda`."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, count
from statdisc.base.types import Data
from statdisc.families.pls.plsda import PLSDA, PLSRule
from statdisc.fits.fit import Fit
from statdisc.origin.origin import Origin
from statdisc.plots.estimates import plot_ranking
from statdisc.plots.searches import plot_inner_choice
from statdisc.plots.style import Axes
from statdisc.report.content import Facts, Section, Table
from statdisc.results.scores import Projections
from statdisc.results.summary import decision_note

#: A summary prints so many columns of loadings, components beyond those used, and terms.
_BESIDE, _PAST, _TERMS = 4, 3, 20


class PLSFit(Fit[PLSRule]):
    """A linear rule on partial least squares components, as `plsda` returns.

    The components are named PLS1, PLS2 and so on. Each sign is chosen so that the first class with
    a non-zero mean score lies on the positive side.
    """

    _method: PLSDA

    def __init__(self, origin: Origin[PLSRule]) -> None:
        super().__init__(origin)
        # In a search or a resampled split the number is a cap. Only the user's own can be wrong.
        asked = self._method.components
        if asked != "auto" and asked > self.components and not origin.pipeline.searched:
            raise StatdiscError(
                f"components is {asked}, but these data have "
                f"{count(self.components, 'component')} that say anything about the classes."
            )

    @property
    def components(self) -> int:
        """The number of components in use, as given or as chosen."""
        return self._rule.components.size

    @property
    def loadings(self) -> pd.DataFrame:
        """The loadings, or slopes of the centred and scaled columns on each component's scores."""
        loadings = self._rule.components.loadings
        return pd.DataFrame(loadings, self._column_names, self._names, copy=True)

    @property
    def vip(self) -> pd.Series:
        r"""The variable importance in projection (VIP) of each column. The squares average 1.

        With p columns, weights :math:`w_a` of unit length, and :math:`s_a` the share of the
        indicators' variance that component a explains,

        .. math:: \text{VIP}_j = \sqrt{p \sum_a s_a w_{aj}^2 / \sum_a s_a}.
        """
        parts = self._rule.components
        squares = parts.weights**2 @ (parts.y_shares / parts.y_shares.sum())
        return pd.Series(np.sqrt(len(squares) * squares), self._column_names, name="vip")

    @property
    def functions(self) -> pd.DataFrame:
        """The linear classification functions, with terms in rows and classes in columns.

        The class with the largest function has the largest posterior probability.
        """
        _, centre, _, constants, slopes = self._rule.linear_scores()
        values = np.vstack([constants - slopes @ centre, slopes.T])
        index = pd.Index(["Intercept", *self._column_names], name="term")
        return pd.DataFrame(values, index, self._labels)

    @property
    def path(self) -> pd.DataFrame:
        """A table with a row for each number of components that was tried.

        ``x_explained`` and ``y_explained`` are the cumulative shares of variance explained in the
        columns and in the class indicators, and ``chosen`` marks the number in use. With
        ``components="auto"``, the table also has the held-out ``brier`` score with its ``se``.
        """
        rule = self._rule
        index = pd.RangeIndex(1, len(rule.shares) + 1, name="components")
        table = pd.DataFrame(rule.shares.cumsum(axis=0), index, ["x_explained", "y_explained"])
        if self._method.components == "auto":
            table["brier"], table["se"] = rule.losses, rule.errors
        return table.assign(chosen=index == self.components)

    def transform(self, new: Data | None = None) -> pd.DataFrame:
        """The scores of each row on the components in use.

        Parameters
        ----------
        new : DataFrame, optional
            As for `Fit.predict`.

        Examples
        --------
        >>> import statdisc as sd
        >>> sd.plsda("cultivar ~ .", sd.datasets.load("wine"), components=2).transform().shape
        (178, 2)
        """
        rows = self._origin.encode(new)
        scores = rows.spread(self._rule.projected(rows.X), np.nan)
        return pd.DataFrame(scores, rows.index, self._names)

    @property
    def _names(self) -> pd.Index:
        return pd.Index([f"PLS{k + 1}" for k in range(self.components)])

    @cached_property
    def _projections(self) -> Projections:
        parts = self._rule.components
        each = zip(self._names, parts.x_shares, strict=True)
        titles = [f"{name} ({share:.1%} of the columns' variance)" for name, share in each]
        normals = parts.size, parts.centroids, parts.covariance
        return Projections(self._origin, titles, *normals, self.loadings, "loadings")

    def _facts(self) -> Facts:
        how = " (auto)" if self._method.components == "auto" else ""
        scaled = "yes" if self._method.scale else "no"
        return [("Components", f"{self.components}{how}"), ("Scaled", scaled)]

    def _shown(self) -> list[Section]:
        order = np.r_[0, 1 + np.argsort(-self.vip.to_numpy(), kind="stable")]
        note = (
            "The columns of the largest VIP come first. The class with the largest function wins."
        )
        note = f"{note} {decision_note(self._origin)}".strip()
        functions = self.functions.iloc[order]
        return [Table("Classification functions", functions, note=note, where=".functions")]

    def _sections(self) -> list[Section]:
        path = self.path.iloc[: self.components + _PAST]
        path = path.assign(chosen=path["chosen"].map({True: "*", False: ""}))
        note = "The shares of variance are cumulative, and those of the learning rows."
        if "brier" in path:
            note += " * marks the choice by the inner Brier score, which is optimistic there."
        terms = pd.concat([self.vip.rename("VIP"), self.loadings.iloc[:, :_BESIDE]], axis=1)
        terms = terms.sort_values("VIP", ascending=False, kind="stable")
        centroids = pd.DataFrame(self._rule.components.centroids, self._labels, self._names)
        order = "The largest VIP come first; their squares average 1."
        return [
            Table("Components", path, dict.fromkeys(path.columns[:-1], ".4f"), note),
            Table("VIP and loadings", terms, dict.fromkeys(terms, ".4f"), order, most=_TERMS),
            Table("Class centroids", centroids.iloc[:, : _BESIDE + 1]),
        ]

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        plots: dict[str, Callable[..., Axes]] = {"scores": self._projections.plot}
        plots["vip"] = partial(plot_ranking, self.vip.to_frame(), "VIP", 1.0)
        if self._method.components == "auto":
            plots["components"] = self._plot_components
        return plots

    def _plot_components(self, ax: Axes | None) -> Axes:
        return plot_inner_choice(ax, self.path.reset_index(), "components", "brier")
