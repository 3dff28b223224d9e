"""The base class of every result that prints as a report and exports its tables."""

import os
from abc import ABC, abstractmethod
from dataclasses import replace

import pandas as pd

from statdisc.base.checks import check_choice, with_keyword_hints
from statdisc.report import csv, excel, html, latex, markdown, text, word
from statdisc.report.content import Content, Table


@with_keyword_hints
class Reportable(ABC):
    """A result that shows itself in a terminal and in Jupyter, and exports its tables.

    Each ``as_`` and ``to_`` method gives the whole report, or the tables whose titles are passed.
    """

    @abstractmethod
    def _content(self) -> Content:
        """What is printed."""

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """A dict of copies of the report's tables by title, uncut and at full precision."""
        sections = self._content().sections
        return {s.title: s.frame.copy() for s in sections if isinstance(s, Table)}

    def as_text(self, *titles: str) -> str:
        """The report as plain text in 80 columns. Very long tables are cut short, with a note.

        Parameters
        ----------
        *titles : str
            The titles of the tables to export. By default the whole report is exported.
        """
        return text.as_text(self._only(titles))

    def as_html(self, *titles: str) -> str:
        """The report as an HTML fragment.

        Parameters
        ----------
        *titles : str
            The titles of the tables to export. By default the whole report is exported.
        """
        return html.as_html(self._only(titles))

    def as_latex(self, *titles: str) -> str:
        r"""The report as a LaTeX fragment.

        The document needs ``\usepackage{booktabs}``, and XeLaTeX or LuaLaTeX if labels go beyond
        the Latin alphabet.

        Parameters
        ----------
        *titles : str
            The titles of the tables to export. By default the whole report is exported.
        """
        return latex.as_latex(self._only(titles))

    def as_markdown(self, *titles: str) -> str:
        """The report as Markdown, with pipe tables.

        Parameters
        ----------
        *titles : str
            The titles of the tables to export. By default the whole report is exported.
        """
        return markdown.as_markdown(self._only(titles))

    def as_csv(self, *titles: str) -> str:
        """The report as CSV text, at full precision.

        Text that a spreadsheet would run as a formula gets a leading apostrophe.

        Parameters
        ----------
        *titles : str
            The titles of the tables to export. By default the whole report is exported.
        """
        return csv.as_csv(self._only(titles))

    def to_excel(self, path: str | os.PathLike[str], *titles: str) -> None:
        """Write an Excel workbook with a sheet for each table. This needs the extra ``excel``.

        Parameters
        ----------
        path : str or path
            The file to write.
        *titles : str
            The titles of the tables to export. By default the whole report is exported.

        Examples
        --------
        >>> import statdisc as sd
        >>> sd.lda("species ~ .", sd.datasets.load("iris")).summary().to_excel("iris.xlsx")
        """
        excel.write_workbook(self._only(titles), path)

    def to_docx(self, path: str | os.PathLike[str], *titles: str) -> None:
        """Write a Word document with the tables and their notes. This needs the extra ``word``.

        Parameters
        ----------
        path : str or path
            The file to write.
        *titles : str
            The titles of the tables to export. By default the whole report is exported. So that
            they can stand alone, chosen tables come with a line on the method and the data, and
            with the report's closing notes.

        Examples
        --------
        >>> import statdisc as sd
        >>> summary = sd.lda("species ~ .", sd.datasets.load("iris")).summary()
        >>> summary.to_docx("iris.docx", "Group means", "Error rates")
        """
        content = self._content()
        chosen = replace(_chosen(content, titles), caption=content.caption, notes=content.notes)
        word.write_word(chosen, path)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return html.as_html(self._content().for_screen())

    def _only(self, titles: tuple[str, ...]) -> Content:
        return _chosen(self._content(), titles)


def _chosen(content: Content, titles: tuple[str, ...]) -> Content:
    """The sections with these titles alone, or everything if there is no title."""
    if not titles:
        return content
    by_title = {section.title: section for section in content.sections}
    for title in titles:
        check_choice("The title", title, by_title)
    heading = titles[0] if len(titles) == 1 else content.title
    return Content(heading, sections=[by_title[title] for title in titles])


class Report(Reportable):
    """A report made of titled tables, as `Fit.summary` returns.

    A report prints in 80 columns in a terminal, and as HTML in Jupyter. `Report.tables` has its
    tables as data frames. The ``as_`` methods return text, and the ``to_`` methods write a file.
    Each exports the whole report, or only the tables whose titles you pass. Labels stay text in
    every format. Other results, such as `ErrorEstimate`, have the same members.

    A confusion matrix is shown with totals and row percentages, but `Report.tables` and CSV have
    its counts alone.

    Examples
    --------
    >>> import statdisc as sd
    >>> summary = sd.lda("species ~ .", sd.datasets.load("iris")).summary()
    >>> summary.tables["Structure matrix"].shape
    (4, 2)
    >>> latex = summary.as_latex("Canonical functions", "Confusion matrix")
    """

    def __init__(self, content: Content) -> None:
        self.__content = content

    def _content(self) -> Content:
        return self.__content
