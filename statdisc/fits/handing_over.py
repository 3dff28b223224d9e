"""Handing a fit over: as equations, a query, a workbook or a file."""

import os
from typing import TYPE_CHECKING

from statdisc.fits.base import BaseFit
from statdisc.pipeline.pipeline import R

if TYPE_CHECKING:
    from statdisc.export.equations import Equations


class HandingOver(BaseFit[R]):
    """The members of `Fit` that write the rule out."""

    def equations(self, digits: int = 15) -> "Equations":
        """The whole rule as equations, from the data's columns to the decision.

        Equations exist for every built-in rule that does not consist of learning rows. For two
        classes they come down to one score, which is the second's log odds, and one cut-off.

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
        score = 1.02 - 0.0375 * duration + 0.0183 * age
        ...
        """
        from statdisc.export.equations import Equations

        return Equations(self._origin, digits)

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
        from statdisc.export.sql import as_query

        return as_query(self._origin, table, dialect, prefix)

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
        from statdisc.export.workbook import write_calculator

        write_calculator(self._origin, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to one JSON file, which `load` opens in this and later releases.

        The file holds the rule, its tables and the error estimates made so far, so call
        `Fit.summary` or `Fit.errors` first. It holds no learning rows, unless the rule itself
        consists of rows, as that of `knn` does; saving then gives a warning. A scikit-learn
        classifier or a `Method` of your own cannot be saved.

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
        from statdisc.store.document import save_fit

        save_fit(self._origin, path)
