"""The result of `statdisc.lda` and `statdisc.fisher`."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from statdisc.core.checks import check_flag, check_integer
from statdisc.core.errors import StatdiscError, count
from statdisc.core.types import Data, Floats
from statdisc.families.gaussian.canonical import Canonical, canonical_tables
from statdisc.families.gaussian.covariance import Shrunk
from statdisc.families.gaussian.linear import LDA, Fisher, LinearRule
from statdisc.families.gaussian.plots import plot_projected_densities, plot_scores
from statdisc.families.gaussian.result import MOST_TERMS, GaussianFit
from statdisc.model.model import Model
from statdisc.plots.style import Axes
from statdisc.report.content import Facts, Section, Table, write_number

#: Projections whose coefficients a summary prints.
_MOST_PROJECTIONS = 5


class LinearFit(GaussianFit[LinearRule]):
    """A linear rule, with its classification functions and canonical tables."""

    def __init__(self, model: Model[LinearRule]) -> None:
        super().__init__(model)
        # In a search or a resampled split, q is a cap. Only the user's own q can be wrong.
        q = model.method.q if isinstance(model.method, Fisher) and not model.searches else None
        if q and q > self._rule.q:
            raise StatdiscError(
                f"q is {q}, but {len(self.classes)} classes on "
                f"{count(len(self._terms), 'column')} have {count(self._rule.q, 'projection')}."
            )

    @property
    def covariance(self) -> pd.DataFrame:
        """The pooled covariance, over n - g, after any shrinkage."""
        terms = self._terms
        return pd.DataFrame(self._written_out([self._rule.covariance])[0], terms, terms)

    @property
    def functions(self) -> pd.DataFrame:
        r"""Classification functions, terms by classes. The largest has the largest posterior.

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
        r"""Fisher's Q on the best projection y, with the sum of squares :math:`s_r^2` in class r.

        For two classes it is :math:`(\bar y_1 - \bar y_2)^2 / (s_1^2 + s_2^2)`. For more it is
        :math:`\sum_r n_r (\bar y_r - \bar y)^2 / \sum_r s_r^2`, the first eigenvalue.
        """
        counts = self._counts
        return float(self._rule.eigenvalues[0] * ((1 / counts).sum() if len(counts) == 2 else 1))

    @property
    def canonical(self) -> Canonical:
        """Eigenvalues, correlations, coefficients, structure, centroids and Wilks' tests."""
        return Canonical(self._rule, self._counts, self._labels, self._terms, self._dependence)

    def transform(self, new: Data | None = None) -> pd.DataFrame:
        """Scores on the projections that the rule uses, with rows as in `predict`.

        On the fit's own rows they have mean 0. Their variance is 1 under `covariance`, which
        without shrinkage is their pooled variance.
        """
        rows = self._model.encode(new)
        scores = rows.spread(self._scores(rows.X)[:, : self._rule.q], np.nan)
        return pd.DataFrame(scores, rows.index, self.canonical.eigenvalues.index[: self._rule.q])

    def _facts(self) -> Facts:
        rule, method = self._rule, self._method
        if isinstance(method, Fisher):
            used = f"{rule.q} of {len(rule.eigenvalues)}"
            return [("Projections", used), ("Criterion Q", write_number(self.criterion))]
        if isinstance(method, LDA) and isinstance(rule.covariance, Shrunk):
            how = " (auto)" if method.shrinkage == "auto" else ""
            return [("Shrinkage", f"{rule.covariance.amount:.4g}{how}")]
        return []

    def _sections(self) -> Sequence[Section]:
        if isinstance(self._method, Fisher):
            directions = self.directions.iloc[:, :_MOST_PROJECTIONS]
            own = Table("Directions", directions, note="Of unit length.", most=MOST_TERMS)
        else:
            note = "The class with the largest function has the largest posterior."
            own = Table("Classification functions", self.functions, note=note, most=MOST_TERMS)
        tested = not isinstance(self._rule.covariance, Shrunk)
        canonical = canonical_tables(self.canonical, _MOST_PROJECTIONS)
        return [*super()._sections(), *(self._box_section() if tested else []), *canonical, own]

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        return {"scores": self._plot_scores}

    def _plot_scores(
        self, ax: Axes | None, x: int = 1, y: int | None = None, loadings: bool = True
    ) -> Axes:
        sample, canonical = self._model.training("The scores plot").sample, self.canonical
        most = len(self._rule.eigenvalues)
        y = y if y is not None or most == 1 else 2 if x == 1 else 1
        shown = [x] if y is None else [x, y]
        for name, number in zip("xy", shown, strict=False):
            check_integer(f"{name}, the number of a projection,", number, 1, most)
        check_flag("loadings", loadings)
        picked = [k - 1 for k in dict.fromkeys(shown)]
        titles = [f"LD{k + 1} ({canonical.proportions.iloc[k]:.1%} of the trace)" for k in picked]
        data = self._scores(sample.X)[:, picked], sample.y, sample.w, self.classes
        response = self._model.predictor.encoder.response.name
        shrunk = " under shrinkage" if isinstance(self._rule.covariance, Shrunk) else ""
        if len(picked) == 1:
            centroids = self._rule.centroids[:, picked[0]]
            title = titles[0] if most > 1 else "Discriminant score"
            return plot_projected_densities(ax, *data, response, centroids, title, shrunk)
        arrows = canonical.structure.iloc[:, picked] if loadings else None
        return plot_scores(ax, *data, response, arrows, titles, shrunk)

    def _scores(self, X: Floats) -> Floats:
        rule = self._rule
        return rule.by_blocks(X, lambda rows: (rows - rule.centre) @ rule.projection)
