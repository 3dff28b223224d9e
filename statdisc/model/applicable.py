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
        """After `statdisc.cutoff`: the probability from which the positive class is decided on."""
        if (cut := self._model.predictor.decision.cut) is None:
            raise AttributeError("Only a result of sd.cutoff has this.")
        return cut.threshold

    def predict(
        self, new: Data | None = None, min_posterior: float | None = None, *, missing: Gaps = "auto"
    ) -> pd.Series:
        """The class of least expected cost, for each row of `new` or of the fit's own data.

        The result has the rows' index, and is missing where a row cannot be scored. For a Dask
        frame it is a lazy Dask series.

        Parameters
        ----------
        new : DataFrame, optional
        min_posterior : float, optional
            A row stays undecided, and so missing, unless the class decided on is at least this
            probable. `ErrorEstimate.undecided` shows what that costs and gains.
        missing : {"auto", "marginal"}
            With "marginal", a Gaussian fit judges an incomplete row on the columns that it has.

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
        """Posterior probabilities, with a column for each class and rows as in `predict`."""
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
        r"""For each new row, a set of classes that holds the truth in `level` of such cases.

        A class enters if its probability reaches the bound that the true class reached in
        :math:`\text{level} \cdot (n + 1)` of the n held-out cases. The probabilities need not be
        right for that. A set is empty if no class is probable enough.

        Parameters
        ----------
        new : DataFrame
        level : float
        by_class : bool
            Whether the level is to hold inside each class, and not merely over all cases.
        how, n_jobs, progress
            Where the held-out cases come from, as for `Fit.error`.

        Returns
        -------
        DataFrame
            Booleans, with a column for each class and rows as in `predict`.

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

        The normal rules, the logits, `plsda`, normal naive Bayes and the trees have them.

        Parameters
        ----------
        digits : int
            The significant digits of the coefficients. Cuts are always exact.

        Returns
        -------
        Equations
            A report, whose ``code`` is the same as text that Python can run.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ duration + age", sd.datasets.load("credit"))
        >>> print(fit.equations(digits=3).code)
        score_bad = 0
        score_good = 1.02 - 0.0375 * duration + 0.0183 * age
        ...
        """
        from statdisc.model.export.equations import Equations

        return Equations(self._model, digits)

    def as_sql(self, table: str, dialect: str = "duckdb") -> str:
        """The rule as one query, which gives the table's columns, ``decision`` and ``p_<class>``.

        They are NULL where `predict` has no answer. If the formula has a column of such a name,
        theirs all begin with ``rule_``. The query exists for the methods of `equations`.

        Parameters
        ----------
        table : str or tuple of str
            The name of a table or view; or its schema and its name, as a tuple.
        dialect : {"duckdb", "postgres", "sqlite"}

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.lda("species ~ petal_length", sd.datasets.load("iris"))
        >>> '"p_setosa"' in fit.as_sql("flowers", "postgres")
        True
        """
        from statdisc.model.export.sql import as_query

        return as_query(self._model, table, dialect)

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write a calculator: a workbook with input cells, level lists and live formulas.

        It exists for the methods of `equations`, and needs the extra ``excel``. For a workbook of
        the fit's tables, use ``summary().to_excel(path)``.

        Examples
        --------
        >>> import statdisc as sd
        >>> sd.lda("species ~ .", sd.datasets.load("iris")).to_excel("calculator.xlsx")
        """
        from statdisc.model.export.workbook import write_calculator

        write_calculator(self._model, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to one JSON file, which `statdisc.load` opens in this and later releases.

        The file holds the rule, its tables and the error estimates made so far, so call `summary`
        or `errors` first. It holds no learning row, unless the rule itself consists of rows, as
        that of `statdisc.knn` does; then there is a warning.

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
