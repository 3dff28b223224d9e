"""The result of `statdisc.lda` and `statdisc.fisher`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.checks import check_flag, check_integer
from statdisc.core.decision import Scores, softmax
from statdisc.core.errors import StatdiscError, count
from statdisc.core.types import Data, Floats, Ints
from statdisc.families.gaussian.canonical import Canonical, canonical_tables
from statdisc.families.gaussian.covariance import Shrunk
from statdisc.families.gaussian.linear import LDA, Fisher, LinearRule
from statdisc.families.gaussian.plots import Projected, plot_projected_densities, plot_scores
from statdisc.families.gaussian.result import MOST_TERMS, GaussianFit
from statdisc.model.figures import slice_of_regions
from statdisc.model.model import Model
from statdisc.model.summary import decision_note
from statdisc.plots.style import Axes
from statdisc.report.content import Facts, Section, Table, typed_in, write_number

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
        names = self._labels, self._terms
        return Canonical(self._rule, self._counts, *names, self._dependence, self._counted)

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
            note = f"{note} {decision_note(self._model)}".strip()
            formats = dict.fromkeys(self._labels, typed_in(self._rule.sizes))
            own = Table("Classification functions", self.functions, formats, note, most=MOST_TERMS)
        tested = not isinstance(self._rule.covariance, Shrunk)
        canonical = canonical_tables(self.canonical, _MOST_PROJECTIONS)
        return [*super()._sections(), *(self._box_section() if tested else []), *canonical, own]

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        return {"scores": self._plot_scores, "regions": self._plot_regions}

    def _plot_regions(
        self, ax: Axes | None, x: str | None = None, y: str | None = None, at: Any = None
    ) -> Axes:
        """Over two variables or, as SPSS's territorial map, over two projections."""
        names, inputs = self.canonical.eigenvalues.index, self._model.predictor.encoder.inputs
        numbers = {name: k + 1 for k, name in enumerate(names) if name not in inputs}
        if at is None and x in numbers and (y is None or y in numbers):
            return self._plot_scores(ax, numbers[x], y and numbers[y], loadings=False, regions=True)  # type: ignore[arg-type]
        hint = "For a map of the whole rule, use plot('regions', x='LD1')."
        return slice_of_regions(self._model, ax, x, y, at, hint)

    def _plot_scores(
        self,
        ax: Axes | None,
        x: int = 1,
        y: int | None = None,
        loadings: bool = True,
        new: Data | None = None,
        regions: bool = False,
    ) -> Axes:
        sample, canonical = self._model.training("The scores plot").sample, self.canonical
        most = len(self._rule.eigenvalues)
        y = y if y is not None or most == 1 else 2 if x == 1 else 1
        shown = [x] if y is None else [x, y]
        for name, number in zip("xy", shown, strict=False):
            check_integer(f"{name}, the number of a projection,", number, 1, most)
        check_flag("loadings", loadings)
        check_flag("regions", regions)
        picked = [k - 1 for k in dict.fromkeys(shown)]
        titles = [f"LD{k + 1} ({canonical.proportions.iloc[k]:.1%} of the trace)" for k in picked]
        scores, response = self._scores(sample.X), self._model.predictor.encoder.response.name
        specimens, notes = self._specimens(new, picked)
        data = Projected(scores[:, picked], sample.y, sample.w, self.classes, response, specimens)
        shrunk = " under shrinkage" if isinstance(self._rule.covariance, Shrunk) else ""
        decide = partial(self._decide_on, picked)
        whole = set(picked) >= set(range(self._rule.q))
        if regions and not whole:
            own = self._decide_on(list(range(most)), scores)
            astray = sample.w @ (decide(data.scores) != own) / sample.w.sum()
            notes.append(f"The other projections change the decision for {astray:.1%} of the rows.")
        if len(picked) == 1:
            centroids = self._rule.centroids[:, picked[0]]
            title, cuts = titles[0] if most > 1 else "Discriminant score", regions or whole
            return plot_projected_densities(
                ax, data, centroids, title, shrunk, decide if cuts else None, notes
            )
        arrows = canonical.structure.iloc[:, picked] if loadings else None
        return plot_scores(ax, data, arrows, titles, shrunk, decide if regions else None, notes)

    def _specimens(self, new: Data | None, picked: list[int]) -> tuple[pd.DataFrame, list[str]]:
        """The scores of new rows, and a note on any that have none."""
        if new is None:
            return pd.DataFrame(np.empty((0, len(picked)))), []
        X, index, scorable = self._model.encode(new)
        lost = len(index) - len(X)
        notes = [f"Not drawn, as incomplete: {count(lost, 'new row')}."] if lost else []
        return pd.DataFrame(self._scores(X)[:, picked], index[scorable]), notes

    def _decide_on(self, picked: list[int], scores: Floats) -> Ints:
        """The decisions if the rule had only some of its projections."""
        used = np.array(picked) < self._rule.q
        centroids = self._rule.centroids[:, picked] * used
        logs = scores @ centroids.T - (centroids**2).sum(axis=1) / 2 + np.log(self._rule.priors)
        return self._model.predictor.decision(Scores(softmax(logs)))

    def _scores(self, X: Floats) -> Floats:
        rule = self._rule
        return rule.by_blocks(X, lambda rows: (rows - rule.centre) @ rule.projection)
