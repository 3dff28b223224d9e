"""The result of `statdisc.lda` and `statdisc.fisher`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.checks import check_by_class
from statdisc.base.errors import StatdiscError, count
from statdisc.base.types import Data
from statdisc.families.gaussian.canonical import Canonical, canonical_tables
from statdisc.families.gaussian.covariance import Shrunk
from statdisc.families.gaussian.linear import LDA, Fisher, LinearRule
from statdisc.families.gaussian.result import MOST_TERMS, GaussianFit
from statdisc.origin.origin import Origin
from statdisc.plots.style import Axes
from statdisc.report.content import Facts, Section, Table, typed_in, write_number
from statdisc.results.figures import slice_of_regions
from statdisc.results.scores import Projections
from statdisc.results.summary import decision_note, flatters

#: Projections whose coefficients a summary prints.
_MOST_PROJECTIONS = 5


class LinearFit(GaussianFit[LinearRule]):
    """A linear discriminant rule, as `lda` and `fisher` return.

    The significance tests use the unshrunk covariances, and raise an error if those are singular.
    With groups, they are made on the groups' means. A p that would be false is NaN, with a warning:
    after a selection, or if a group has several classes. A robust fit has no tests.
    """

    def __init__(self, origin: Origin[LinearRule]) -> None:
        super().__init__(origin)
        # In a search or a resampled split, q is a cap. Only the user's own q can be wrong.
        q = (
            origin.pipeline.method.q
            if isinstance(origin.pipeline.method, Fisher) and not origin.pipeline.searched
            else None
        )
        if q and q > self._rule.q:
            raise StatdiscError(
                f"q is {q}, but {len(self.classes)} classes on "
                f"{count(len(self._terms), 'column')} have {count(self._rule.q, 'projection')}."
            )

    @property
    def covariance(self) -> pd.DataFrame:
        """The pooled within-class covariance, with divisor n - g, after any shrinkage."""
        terms = self._terms
        return pd.DataFrame(self._written_out([self._rule.covariance])[0], terms, terms)

    @property
    def functions(self) -> pd.DataFrame:
        r"""The linear classification functions, with terms in rows and classes in columns.

        The class with the largest function has the largest posterior probability:

        .. math:: d_r(x) = \bar x_r^\top S^{-1} x - \bar x_r^\top S^{-1} \bar x_r / 2 + \log \pi_r
        """
        rule = self._rule
        if rule.q == len(rule.eigenvalues):
            slopes = rule.covariance.coefficients(rule.covariance.whiten(rule.means).T)
        else:
            used = rule.projection[:, : rule.q]
            slopes = used @ (rule.means @ used).T
        constants = np.log(rule.priors) - np.einsum("rj,jr->r", rule.means, slopes) / 2
        index = pd.Index(["Intercept", *self._terms], name="term")
        return pd.DataFrame(np.vstack([constants, slopes]), index, self._labels)

    @property
    def directions(self) -> pd.DataFrame:
        """The projections that the rule uses, as vectors of unit length."""
        used = self.canonical.coefficients.iloc[:, : self._rule.q]
        return used / np.linalg.norm(used, axis=0)

    @property
    def criterion(self) -> float:
        r"""Fisher's criterion Q on the first projection.

        Let y be the scores, and :math:`s_r^2` their sum of squares within class r. For two classes,
        Q is :math:`(\bar y_1 - \bar y_2)^2 / (s_1^2 + s_2^2)`. For more classes it is
        :math:`\sum_r n_r (\bar y_r - \bar y)^2 / \sum_r s_r^2`, which is the first eigenvalue.
        """
        counts = self._counts
        return float(self._rule.eigenvalues[0] * ((1 / counts).sum() if len(counts) == 2 else 1))

    @property
    def canonical(self) -> Canonical:
        """The `Canonical` analysis, with eigenvalues, correlations, coefficients and tests."""
        return Canonical(self._rule, self._labels, self._terms, self._tests, flatters(self._origin))

    def transform(self, new: Data | None = None) -> pd.DataFrame:
        """The scores of each row on the projections that the rule uses.

        The scores of the learning rows have mean 0, unless the fit is robust. The scores have
        variance 1 under `LinearFit.covariance`, which for a fit that is neither shrunk nor robust
        is their pooled within-class variance.

        Parameters
        ----------
        new : DataFrame, optional
            As for `Fit.predict`.
        """
        rows = self._origin.encode(new)
        check_by_class(len(rows.index), self._rule.q, "projections")
        scores = rows.spread(self._rule.projected(rows.X)[:, : self._rule.q], np.nan)
        return pd.DataFrame(scores, rows.index, self.canonical.eigenvalues.index[: self._rule.q])

    def _facts(self) -> Facts:
        rule, method = self._rule, self._method
        if isinstance(method, Fisher):
            used = f"{rule.q} of {len(rule.eigenvalues)}"
            return [("Projections", used), ("Criterion Q", write_number(self.criterion))]
        if isinstance(method, LDA) and isinstance(rule.covariance, Shrunk):
            how = " (auto)" if method.shrinkage == "auto" else ""
            return [("Shrinkage", f"{rule.covariance.amount:.4g}{how}")]
        return super()._facts()

    def _sections(self) -> Sequence[Section]:
        if isinstance(self._method, Fisher):
            directions = self.directions.iloc[:, :_MOST_PROJECTIONS]
            own = Table("Directions", directions, note="Of unit length.", most=MOST_TERMS)
        else:
            note = "The class with the largest function has the largest posterior."
            note = f"{note} {decision_note(self._origin)}".strip()
            formats = dict.fromkeys(self._labels, typed_in(self._rule.sizes))
            own = Table("Classification functions", self.functions, formats, note, most=MOST_TERMS)
        tested = not isinstance(self._rule.covariance, Shrunk)
        canonical = canonical_tables(self.canonical, _MOST_PROJECTIONS)
        return [*super()._sections(), *(self._box_section() if tested else []), *canonical, own]

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        return super()._plots() | {"scores": self._projections.plot, "regions": self._plot_regions}

    def _plot_regions(
        self, ax: Axes | None, x: str | None = None, y: str | None = None, at: Any = None
    ) -> Axes:
        """Over two variables or, as SPSS's territorial map, over two projections."""
        names, inputs = self.canonical.eigenvalues.index, self._origin.pipeline.encoder.inputs
        numbers = {name: k + 1 for k, name in enumerate(names) if name not in inputs}
        if at is None and x in numbers and (y is None or y in numbers):
            return self._projections.plot(ax, numbers[x], numbers.get(y or ""), False, regions=True)
        hint = "For a map of the whole rule, use plot('regions', x='LD1')."
        return slice_of_regions(self._origin, ax, x, y, at, hint)

    @cached_property
    def _projections(self) -> Projections:
        rule, canonical = self._rule, self.canonical
        titles = [
            f"{name} ({share:.1%} of the trace)" for name, share in canonical.proportions.items()
        ]
        titles = titles if len(titles) > 1 else ["Discriminant score"]
        proviso = " under shrinkage" if isinstance(rule.covariance, Shrunk) else ""
        arrows = f"loadings{proviso}" if proviso else "within-class correlations"
        normals = rule.q, rule.centroids, np.eye(len(titles))
        return Projections(self._origin, titles, *normals, canonical.structure, arrows, proviso)
