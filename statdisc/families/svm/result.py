"""The result of `statdisc.svm`."""

import numpy as np
import pandas as pd

from statdisc.base.checks import check_by_class
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Data
from statdisc.families.svm.machines import SVMRule
from statdisc.fits.fit import Fit
from statdisc.learn.method import LinearScores
from statdisc.report.content import Facts, Section, Table

_PAIRS_SHOWN = 10


class SVMFit(Fit[SVMRule]):
    """Support vector machines, one for each pair of classes, as `svm` returns."""

    def decision_values(self, new: Data | None = None) -> pd.DataFrame:
        """The decision function f(x) of each row, with a column for each pair of classes.

        It is positive on the side of the pair's first class, and 1 or -1 on the margin.

        Parameters
        ----------
        new : DataFrame, optional
            As for `Fit.predict`.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.svm("y ~ x", {"y": list("aabb"), "x": [0, 1, 3, 4]}, C=100)
        >>> fit.decision_values({"x": [1, 2.5]})["a", "b"].round(3).tolist()
        [1.0, -0.5]
        """
        rows = self._origin.encode(new)
        check_by_class(len(rows.index), len(self._pairs), "pairs of classes")
        values = rows.spread(self._rule.pair_values(rows.X), np.nan)
        return pd.DataFrame(values, index=rows.index, columns=self._pairs)

    @property
    def coefficients(self) -> pd.DataFrame:
        """For the linear kernel, each pair's intercept and slopes of f(x), in the data's units.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.svm("y ~ x", {"y": list("aabb"), "x": [0, 1, 3, 4]}, C=100)
        >>> fit.coefficients["a", "b"].round(3).to_dict()
        {'Intercept': 2.0, 'x': -1.0}
        """
        if self._rule.machines.kernel.kernel != "linear":
            raise StatdiscError("Only the linear kernel has coefficients. Use decision_values().")
        terms = pd.Index(["Intercept", *self._column_names], name="term")
        return pd.DataFrame(self._rule.hyperplanes(), index=terms, columns=self._pairs)

    @property
    def n_support(self) -> pd.Series:
        """The number of support vectors in each class. Equal rows count once.

        Examples
        --------
        >>> import statdisc as sd
        >>> sd.svm("y ~ x", {"y": list("aabb"), "x": [0, 1, 3, 4]}, C=100).n_support.to_dict()
        {'a': 1, 'b': 1}
        """
        counts = [len(vectors) for vectors in self._rule.machines.vectors]
        return pd.Series(counts, index=self._labels, name="support vectors")

    @property
    def _pairs(self) -> pd.MultiIndex:
        sides = np.triu_indices(len(self._labels), 1)
        return pd.MultiIndex.from_arrays([self._labels[s] for s in sides], names=["for", "against"])

    def _linear_scores(self) -> LinearScores | None:
        rule = self._rule
        if rule.machines.kernel.kernel != "linear":
            return None
        if len(self._labels) > 2:
            raise StatdiscError(
                "explain() needs linear log odds. Those of an svm of several classes are a "
                "compromise between all pairs. Use effects(), or see coefficients for each pair."
            )
        plane, factors = rule.slopes[0, 1] * rule.hyperplanes()[:, 0], np.log(rule.prior_factors)
        constants = factors + np.array([plane[0] + rule.offsets[0, 1], 0])
        kept, slopes = np.arange(len(rule.unit)), np.outer([1, 0], plane[1:])
        return LinearScores(kept, 0 * rule.centre, rule.unit, constants, slopes)

    def _facts(self) -> Facts:
        name, gamma, degree, coef0 = self._rule.machines.kernel
        settings = self._method.settings()
        facts = [("Kernel", name + ("" if settings["scale"] else ", unscaled"))]
        facts.append(("C", f"{settings['C']:.4g}"))
        if name != "linear":
            facts.append(("gamma", f"{gamma:.4g}"))
        if name == "poly":
            facts.append(("degree", str(degree)))
        if name in ("poly", "sigmoid"):
            facts.append(("coef0", f"{coef0:.4g}"))
        return [*facts, ("Support vectors", f"{self.n_support.sum():,}")]

    def _sections(self) -> list[Section]:
        sections: list[Section] = [Table("Support vectors", self.n_support.to_frame())]
        if self._rule.machines.kernel.kernel == "linear" and len(self._pairs) <= _PAIRS_SHOWN:
            frame = self.coefficients.set_axis([f"{a} / {b}" for a, b in self._pairs], axis=1)
            note = "Positive on the side of the first class, and 1 or -1 on the margin."
            sections.append(
                Table("Separating hyperplanes", frame, note=note, own=dict.fromkeys(frame, "class"))
            )
        return sections
