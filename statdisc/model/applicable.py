"""The part of a fit that needs no learning row: answering for new rows, and handing over."""

import os
from functools import partial
from typing import TYPE_CHECKING, Any, Generic

import pandas as pd

from statdisc.core.checks import check_choice, check_number
from statdisc.core.errors import StatdiscError
from statdisc.core.jobs import Workers
from statdisc.core.keywords import point_members
from statdisc.core.types import Data, Gaps
from statdisc.formula.encoder import Encoded
from statdisc.formula.frame import Frame
from statdisc.formula.reading import lazy_engine
from statdisc.model import decisions
from statdisc.model.model import Model
from statdisc.model.predictor import Predictor, R
from statdisc.resampling.resolve import How

if TYPE_CHECKING:
    from statdisc.model.export.equations import Equations


@point_members
class Applicable(Generic[R]):
    """The base of `Fit`."""

    _model: Model[R]

    @property
    def threshold(self) -> float:
        """After `cutoff`, the probability at or above which the positive class is chosen.

        One that rounds to 0 or 1 is applied by its log odds, which the summary shows.
        """
        if (cut := self._model.predictor.decision.cut) is None:
            raise AttributeError("Only a result of sd.cutoff has this.")
        return cut.threshold

    def predict(
        self, new: Data | None = None, min_posterior: float | None = None, *, missing: Gaps = "auto"
    ) -> pd.Series:
        """Assign each row to the class of least expected cost.

        Without costs or a `cutoff`, this is the class with the largest posterior probability.

        Parameters
        ----------
        new : DataFrame, optional
            The rows to classify: any data in memory that `lda` takes, or a Dask frame. The default
            is the fit's own data.
        min_posterior : float, optional
            A row stays undecided unless the chosen class has at least this probability.
            `ErrorEstimate.undecided` shows the effect of each such threshold.
        missing : {"auto", "marginal"}
            With "auto", only `tree`, `c45` and `naive_bayes` classify incomplete rows. With
            "marginal", `lda`, `qda`, `rda` and `fisher` classify an incomplete row from the columns
            that it has.

        Returns
        -------
        Series
            One decision for each input row, under the same index. It is missing where a row cannot
            be scored or stays undecided. For a Dask frame it is a lazy Dask series.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.lda("species ~ petal_length + petal_width", sd.datasets.load("iris"))
        >>> new = {"petal_length": [5.9, 4.9, 4.0], "petal_width": [2.2, 1.7, None]}
        >>> fit.predict(new, min_posterior=0.9, missing="marginal").fillna("undecided").tolist()
        ['virginica', 'undecided', 'versicolor']
        """
        if min_posterior is not None:
            check_number("min_posterior", min_posterior, 0, 1)
        if (source := self._source(new)) is not None:
            return self._lazily("predict", source, missing, min_posterior=min_posterior)
        predictor, rows = self._answering(new, missing)
        return predictor.predict(rows, min_posterior)

    def predict_proba(self, new: Data | None = None, *, missing: Gaps = "auto") -> pd.DataFrame:
        """The posterior probability of each class for each row.

        Parameters
        ----------
        new, missing
            As for `Fit.predict`.

        Returns
        -------
        DataFrame
            A column for each class and a row for each input row, under the same index. The values
            are missing where a row cannot be scored.

        Examples
        --------
        >>> import statdisc as sd
        >>> iris = sd.datasets.load("iris")
        >>> sd.lda("species ~ .", iris).predict_proba(iris.loc[[70]]).round(2)
            setosa  versicolor  virginica
        70     0.0        0.25       0.75
        """
        if (source := self._source(new)) is not None:
            return self._lazily("predict_proba", source, missing)
        predictor, rows = self._answering(new, missing)
        return predictor.predict_proba(rows)

    def predict_set(
        self,
        new: Data,
        level: float = 0.9,
        by_class: bool = False,
        *,
        how: How = "cv",
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        r"""Conformal prediction sets: for each new row, the classes that cannot be ruled out.

        A set holds every class whose probability reaches a bound. The bound is the probability that
        the true class reached in :math:`\text{level} \cdot (n + 1)` of the n held-out cases, and
        ties at the bound are settled by a lot that depends only on the row. The coverage does not
        rely on calibrated probabilities. A set is empty if no class is probable enough.

        Parameters
        ----------
        new : DataFrame
            The rows to classify.
        level : float
            The share of new cases whose set should hold the true class.
        by_class : bool
            Whether the level should hold within each class, and not only over all cases.
        how, n_jobs, progress
            The source of the held-out cases, as for `Fit.error`. "apparent" is refused.

        Returns
        -------
        DataFrame
            Booleans, with a column for each class and a row for each input row.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.lda("species ~ sepal_length", sd.datasets.load("iris"))
        >>> fit.predict_set({"sepal_length": [4.6, 6.3]})
           setosa  versicolor  virginica
        0    True       False      False
        1   False        True       True
        """
        rows, workers = self._model.encode(new), Workers(n_jobs, progress)
        return decisions.prediction_sets(self._model, rows, level, by_class, how, workers)

    def equations(self, digits: int = 15) -> "Equations":
        """The whole rule as equations, from the data's columns to the decision.

        Equations exist for `lda`, `qda`, `rda`, `fisher`, `plsda`, `multilogit`, `lasso`,
        `ordinal`, `tree`, `c45`, and `naive_bayes` with normal densities.

        Parameters
        ----------
        digits : int
            The significant digits of the coefficients. Cut points are always written exactly.

        Returns
        -------
        Equations
            A report, whose ``code`` has the equations as text that Python can run.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ duration + age", sd.datasets.load("south_german"))
        >>> print(fit.equations(digits=3).code)
        score_bad = 0
        score_good = 1.02 - 0.0375 * duration + 0.0183 * age
        ...
        """
        from statdisc.model.export.equations import Equations

        return Equations(self._model, digits)

    def as_sql(self, table: str, dialect: str = "duckdb", *, prefix: str = "") -> str:
        """The rule as one SQL query, for the methods that have `Fit.equations`.

        The query returns the table's columns, the ``decision``, and a probability ``p_<class>`` for
        each class. The added columns are NULL where `Fit.predict` has no answer. If the formula
        uses a column with one of their names, they all get the prefix ``rule_``. If the table has
        any other column of such a name, the query fails, and calls that name ambiguous.

        Parameters
        ----------
        table : str or tuple of str
            The name of a table or view; or its schema and its name, as a tuple.
        dialect : {"duckdb", "postgres", "sqlite"}
            The database that will run the query.
        prefix : str
            What the names of the added columns begin with, such as ``"new_"`` for a table that was
            scored before.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.lda("species ~ petal_length", sd.datasets.load("iris"))
        >>> '"p_setosa"' in fit.as_sql("flowers", "postgres")
        True
        """
        from statdisc.model.export.sql import as_query

        return as_query(self._model, table, dialect, prefix)

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write the rule as an Excel calculator, with input cells, lists of levels and formulas.

        This works for the methods that have `Fit.equations`, and needs the extra ``excel``. For a
        workbook of the fit's tables, use ``summary().to_excel(path)``.

        Parameters
        ----------
        path : str or path
            The file to write.

        Examples
        --------
        >>> import statdisc as sd
        >>> sd.lda("species ~ .", sd.datasets.load("iris")).to_excel("calculator.xlsx")
        """
        from statdisc.model.export.workbook import write_calculator

        write_calculator(self._model, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to one JSON file, which `load` opens in this and later releases.

        The file holds the rule, its tables and the error estimates made so far, so call
        `Fit.summary` or `Fit.errors` first. It holds no learning rows, unless the rule itself
        consists of rows. That is so for `knn`, `kda`, `svm` and `naive_bayes` with kernel
        densities, and saving them gives a warning. A scikit-learn classifier or a `Method` of your
        own cannot be saved.

        Parameters
        ----------
        path : str or path
            The file to write. If it exists, it must be a saved fit, and not be read-only.

        Examples
        --------
        >>> import statdisc as sd
        >>> sd.lda("species ~ petal_length", sd.datasets.load("iris")).save("iris.json")
        >>> sd.load("iris.json").predict({"petal_length": [1.4, 5.9]}).tolist()
        ['setosa', 'virginica']
        """
        from statdisc.model.saving.document import save_model

        save_model(self._model, path)

    def _source(self, new: Data | None) -> Any:
        """The source of batches that `new` stands for; None for rows in memory."""
        if new is None and self._model.streamed:
            return self._model.origin("A call without new data")[1].source
        return new if lazy_engine(new) else None

    def _lazily(self, member: str, source: Any, missing: Gaps, **options: Any) -> Any:
        from statdisc.model.lazy import lazy_answers

        light = type(self)(self._model.without_rows())  # type: ignore[call-arg]
        answer = partial(getattr(light, member), missing=missing, **options)
        self._answering(pd.DataFrame(columns=self._model.predictor.encoder.inputs), missing)
        kinds = {"labels": member == "predict", "gaps": missing == "marginal"}
        return lazy_answers(answer, self._model.predictor, source, **kinds)

    def _answering(self, new: Data | Frame | None, missing: Gaps) -> tuple[Predictor[R], Encoded]:
        """The predictor that `missing` asks for, and the rows as it takes them."""
        check_choice("missing", missing, ["auto", "marginal"])
        if missing == "auto":
            return self._model.predictor, self._model.encode(new)
        return self._with_gaps(new)

    def _with_gaps(self, new: Data | Frame | None) -> tuple[Predictor[R], Encoded]:
        """A hook for families that can integrate a missing column out."""
        method = self._model.method
        cure = "Fit it to the columns that those rows have."
        cure = "It has its own way with them: leave missing= out." if method.takes_missing else cure
        raise StatdiscError(
            f"missing='marginal' is for lda, qda, rda and fisher, whose normal densities can do "
            f"without a column. {method.title} cannot take incomplete rows in that way. {cure}"
        )
