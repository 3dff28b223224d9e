"""A data frame that also prints and exports as a report."""

import os
from dataclasses import replace
from html import escape
from typing import Any, ClassVar, Self

import pandas as pd

from statdisc.report import text
from statdisc.report.content import About, Content, Table
from statdisc.report.report import Reportable


class ReportFrame(Reportable, pd.DataFrame):
    """A pandas frame that has the exports of `Report` too, as ``anova()`` and others return.

    It prints with its notes, which say what the figures are and why any is withheld. Whatever you
    compute from it, such as ``.loc[...]`` or ``.round(2)``, is a plain frame without them.

    Examples
    --------
    >>> import statdisc as sd
    >>> tests = sd.multilogit("risk ~ housing + age", sd.datasets.load("south_german")).anova()
    >>> tests["df"].tolist()
    [2, 1]
    >>> tests.relabel({"age": "Age, years"}).to_docx("tests.docx")
    """

    _metadata: ClassVar[list[str]] = ["_about", "_table", "_of_class"]
    _about = About([], "")
    _table = Table("Table", pd.DataFrame())
    _of_class: Any = None

    @classmethod
    def of(cls, about: About, table: Table, of_class: Any = None) -> Self:
        """The table's frame. If other rows only mirror those `of_class`, it prints just those."""
        frame = cls(table.frame)
        frame._about, frame._of_class = about, of_class
        frame._table = replace(table, frame=pd.DataFrame())
        return frame

    @property
    def note(self) -> str:
        """What the figures are, and why any is withheld."""
        return str(self._table.note)

    def to_excel(self, path: Any = None, *titles: str, **keywords: Any) -> None:
        """Write an Excel workbook with the table and its notes, as `Report.to_excel` does.

        Parameters
        ----------
        path : str or path
            The file to write.
        *titles, **keywords
            With an ``ExcelWriter``, a sheet's name or any keyword, this is pandas' ``to_excel``.
        """
        if isinstance(path, str | os.PathLike) and not keywords and set(titles) <= set(self.tables):
            return super().to_excel(path, *titles)
        return pd.DataFrame(self).to_excel(*([] if path is None else [path]), *titles, **keywords)

    def _content(self) -> Content:
        frame, table, (_, caption, names) = pd.DataFrame(self), self._table, self._about
        printed = None
        if self._of_class is not None and frame.index.nlevels > 1:
            printed = frame[frame.index.isin([self._of_class], level=0)].droplevel(0)
        table = replace(table, frame=frame, printed=printed)
        return Content(table.title, [], [table], [caption] * bool(caption), names=names)

    @property
    def _prints_as_report(self) -> bool:
        """A long table, or a bare one, is easier to look into as pandas prints it."""
        return bool(self.note) and max(self.shape) <= self._table.most

    def __repr__(self) -> str:
        if self._prints_as_report:
            return super().__repr__()
        note = text.wrap(self.note, text.PAGE) if self.note else []
        return "\n".join([repr(pd.DataFrame(self)), *note])

    def _repr_html_(self) -> Any:
        if self._prints_as_report:
            return super()._repr_html_()
        table = pd.DataFrame(self)._repr_html_()
        note = f'<p class="tex2jax_ignore mathjax_ignore">{escape(self.note)}</p>'
        return table and table + note * bool(self.note)
