"""The part of a fit that tells what its searches found, and which terms matter."""

from copy import deepcopy
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from statdisc.core.jobs import Workers
from statdisc.core.keywords import point_members
from statdisc.core.search import Selection, Tuning
from statdisc.model import terms
from statdisc.model.applicable import Applicable
from statdisc.model.predictor import R
from statdisc.resampling.resolve import How, Resampling

S = TypeVar("S", Tuning, Selection)


@point_members
class Searched(Applicable[R]):
    """A base of `Fit`."""

    @property
    def tuning(self) -> pd.DataFrame:
        """After `tune`, a table with a row for each candidate.

        It has the candidate's keywords, its loss in a column named after the criterion, the ``se``
        of the loss, the number of refits that ``failed``, and whether it was ``chosen``.
        """
        return self._search(Tuning).table.copy()

    @property
    def best(self) -> dict[str, Any]:
        """After `tune`, the chosen value of each tuned keyword."""
        return deepcopy(self._search(Tuning).best)

    @property
    def steps(self) -> pd.DataFrame:
        """After `stepwise` or `select`, a table with a row for each step of the search.

        It has the ``action``, the ``term`` added or dropped, the number of ``terms`` then in the
        model, and the value of the criterion. A search by Wilks' lambda has ``partial_r2``, ``F``,
        ``df1``, ``df2``, ``p`` and ``wilks``. With groups, ``p`` would be false, and is NaN.
        """
        steps, grouped = self._search(Selection).steps, self._model.overview.n_groups is not None
        return steps.assign(p=np.nan) if grouped and "p" in steps else steps.copy()

    @property
    def selected(self) -> list[str]:
        """After `stepwise` or `select`, the names of the chosen terms."""
        return list(self._search(Selection).selected)

    def _search(self, kind: type[S]) -> S:
        for record in reversed(self._model.searches):
            if isinstance(record, kind):
                return record
        maker = (
            "sd.tune or of rda(pooling='auto')" if kind is Tuning else "sd.stepwise or sd.select"
        )
        raise AttributeError(f"Only a result of {maker} has this.")

    def stability(
        self,
        how: Resampling = "subsample",
        *,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> pd.Series:
        """After `stepwise`, `select` or `lasso`, the share of resampled fits that select each term.

        The whole selection, with any choice of a penalty, is repeated on the learning rows of each
        split. A low share means that the term's selection depends on the particular sample, or that
        a correlated term often takes its place.

        Parameters
        ----------
        how, n_jobs, progress
            As for `Fit.error`, but ``how`` must be a form of resampling.

        Returns
        -------
        Series
            The share for every term of the formula, largest first.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.stepwise("species ~ .", sd.datasets.load("iris"), size=1)
        >>> fit.stability().index[:2].tolist()
        ['petal_length', 'petal_width']
        """
        return terms.stability(self._model, how, Workers(n_jobs, progress))

    def permutation_importance(
        self,
        how: How = "cv",
        by: str | None = None,
        *,
        repeats: int = 5,
        seed: int = 0,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """The rise in the held-out loss when the values of each variable are permuted.

        Let L be the loss, and :math:`x_i^{(v)}` case i with the value of variable v taken from
        another case at random. The importance of v is the mean of

        .. math:: L(y_i, x_i^{(v)}) - L(y_i, x_i).

        A variable changes in all its terms at once, such as ``x``, ``I(x**2)`` and ``x:z``. The
        result shows what the rule depends on, and not what causes the class. Correlated variables
        can stand in for each other, so that each looks unimportant.

        Parameters
        ----------
        how, n_jobs, progress
            As for `Fit.error`. On test data the rule is not refitted, so only the variables that it
            uses are assessed.
        by : {"error", "cost", "log_loss", "brier"}, optional
            The loss. The default is "cost" if the fit has priors or costs, and otherwise "error".
            With many correlated variables, only the last two are fine enough to rank them.
        repeats : int
            The number of random swaps for each held-out case.
        seed : int
            The random seed of the swaps.

        Returns
        -------
        DataFrame
            The ``importance`` of each variable and its standard error ``se``, largest first. The
            standard error reflects the sampling of cases or groups, so more repeats do not reduce
            it to 0. An apparent importance has none.

        Examples
        --------
        >>> import statdisc as sd
        >>> sd.qda("species ~ .", sd.datasets.load("iris")).permutation_importance().index[0]
        'petal_length'
        """
        workers = Workers(n_jobs, progress)
        return terms.permutation_importance(self._model, how, by, repeats, seed, workers)
