"""The result of `statdisc.qda` and `statdisc.rda`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from statdisc.families.gaussian.covariance import Shrunk
from statdisc.families.gaussian.quadratic import QDA, QuadraticRule
from statdisc.families.gaussian.regularised import RDA
from statdisc.families.gaussian.result.fit import MOST_TERMS, GaussianFit
from statdisc.report.content import Facts, Section, Table


class QuadraticFit(GaussianFit[QuadraticRule]):
    """A quadratic discriminant rule, as `qda` and `rda` return.

    The significance tests use the unshrunk covariances, and raise an error if those are singular.
    With groups, they are made on the groups' means. A p that would be false is NaN, with a warning:
    after a selection, or if a group has several classes. A robust fit has no tests.
    """

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance that the rule uses for each class, after any pooling and shrinkage.

        The matrices are stacked as by pandas' ``groupby().cov()``, so ``.loc[label]`` gives one.
        """
        index = pd.MultiIndex.from_product([self._labels, self._terms])
        matrices = self._as_matrices(self._rule.covariances)
        return pd.DataFrame(np.vstack(matrices), index, self._terms)

    def _facts(self) -> Facts:
        if not isinstance(self._method, RDA):
            return super()._facts()
        used = sorted(S.amount if isinstance(S, Shrunk) else 0 for S in self._rule.covariances)
        amount = " to ".join(dict.fromkeys(f"{each:.3g}" for each in (used[0], used[-1])))
        return [("Pooling", f"{self._method.pooling:g}"), *self._shrinkage_facts(amount)]

    def _shown(self) -> Sequence[Section]:
        sds = np.sqrt([S.variances() for S in self._rule.covariances]).T
        sds = self._observed.sds.T if self._observed else sds
        floored = "None is below the floor." if self._method.settings().get("floor") else ""
        by_term, note = pd.DataFrame(sds, self._terms, self._labels), self._observed_note or floored
        return [
            self._means_table,
            Table("Standard deviations", by_term, note=note, most=MOST_TERMS),
        ]

    def _sections(self) -> Sequence[Section]:
        covariances = self._rule.covariances
        by_class = pd.DataFrame({"log determinant": [S.log_det for S in covariances]}, self._labels)
        if isinstance(covariances[0], Shrunk):
            by_class["shrinkage"] = [S.amount for S in covariances if isinstance(S, Shrunk)]
        return [
            *self._shown(),
            *super()._sections()[1:],
            Table("Covariances", by_class, {"shrinkage": ".4f"}),
            *(self._box_section() if isinstance(self._method, QDA) else []),
        ]
