"""A data frame that also prints and exports as a report."""

import os
from collections.abc import Callable
from dataclasses import replace
from html import escape
from typing import Any, ClassVar, Self

import pandas as pd

from statdisc.report import text
from statdisc.report.content import About, Content, Table
from statdisc.report.report import Reportable

#: Lays a table out for its reader.
View = Callable[[Table], Table]


class ReportFrame(Reportable, pd.DataFrame):
    """A pandas frame that has the exports of `Report` too, as ``anova()`` and others return.

    It prints with its notes, which say what the figures are and why any is withheld. Whatever you
    compute from it, such as ``.loc[...]`` or ``.round(2)``, is a plain frame without them.
    pandas' own exports, such as ``to_latex``, have just the figures too.

    Examples
    --------
    >>> import statdisc as sd
    >>> tests = sd.multilogit("risk ~ housing + age", sd.datasets.load("south_german")).anova()
    >>> tests["df"].tolist()
    [2, 1]
    >>> tests.relabel({"age": "Age, years"}).to_docx("tests.docx")
    """

    _metadata: ClassVar[list[str]] = ["_about", "_table", "_views"]
    _about = About([], "")
    _table = Table("Table", pd.DataFrame())
    _views: tuple[View, ...] = ()

    @classmethod
    def of(cls, about: About, table: Table, *views: View) -> Self:
        """The table's frame, which its report shows through any `views`."""
        frame = cls(table.frame)
        frame._about, frame._views = about, views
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
        table, (_, caption, names) = replace(self._table, frame=pd.DataFrame(self)), self._about
        if table.by_case and table.frame.index.name is None and table.frame.index.nlevels == 1:
            table = replace(table, frame=table.frame.rename_axis("row"))
        for view in self._views:
            table = view(table)
        return Content(table.title, [], [table], [caption] * bool(caption), names=names)

    @property
    def _prints_as_report(self) -> bool:
        """A long table, or a bare one, is easier to look into as pandas prints it."""
        return bool(self.note) and max(self.shape) <= self._table.most

    @property
    def _plain(self) -> pd.DataFrame:
        return next(iter(self.tables.values())) if self._views else pd.DataFrame(self)

    def __repr__(self) -> str:
        if self._prints_as_report:
            return super().__repr__()
        note = text.wrap(self.note, text.PAGE) if self.note else []
        return "\n".join([repr(self._plain), *note])

    def _repr_html_(self) -> Any:
        if self._prints_as_report:
            return super()._repr_html_()
        table = self._plain._repr_html_()
        note = f'<p class="tex2jax_ignore mathjax_ignore">{escape(self.note)}</p>'
        return table and table + note * bool(self.note)
