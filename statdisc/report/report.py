"""The base class of every result that prints as a report and exports its tables."""

import os
from abc import ABC, abstractmethod
from dataclasses import replace

import pandas as pd

from statdisc.base.checks import check_choice, with_keyword_hints
from statdisc.report import csv, excel, html, latex, markdown, text, word
from statdisc.report.content import Content, Table
from statdisc.report.names import GivenLabels
from statdisc.report.wording import shown_names, worded


@with_keyword_hints
class Reportable(ABC):
    """A result that shows itself in a terminal and in Jupyter, and exports its tables.

    Each ``as_`` and ``to_`` method gives the whole report, or the tables whose titles are passed.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        with_keyword_hints(cls)

    @abstractmethod
    def _content(self) -> Content:
        """What is printed."""

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """A dict of copies of the report's tables by title, uncut and at full precision."""
        sections = self._as_data(()).sections
        return {str(s.title): s.frame.copy() for s in sections if isinstance(s, Table)}

    def relabel(self, labels: GivenLabels) -> "Report":
        """The same report with your own names for variables, levels and classes.

        The labels stay text in every format. A formula and equations keep the data's names.

        Parameters
        ----------
        labels : mapping
            From a variable, a term, a level or a class to its label. A variable's label also serves
            in its terms. A level has its label in every factor, unless it is given with its
            variable, as ``("smoker", "yes")``. A header, such as ``"odds_ratio"``, is a key too.

        Returns
        -------
        Report

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.multilogit("risk ~ housing + age", sd.datasets.load("south_german"))
        >>> labels = {"housing": "Home", "own": "owned", "age": "Age, years"}
        >>> fit.summary().relabel(labels).tables["Odds ratios"].index.tolist()
        ['Home: rent', 'Home: owned', 'Age, years']
        """
        content = self._content()
        names = content.names.with_labels(labels, set(shown_names(content)))
        return Report(replace(content, names=names))

    def as_text(self, *titles: str) -> str:
        """The report as plain text in 80 columns. Very long tables are cut short, with a note.

        Parameters
        ----------
        *titles : str
            The titles of the tables to export. By default the whole report is exported.
        """
        return text.as_text(self._on_screen(titles))

    def as_html(self, *titles: str) -> str:
        """The report as an HTML fragment.

        Parameters
        ----------
        *titles : str
            The titles of the tables to export. By default the whole report is exported.
        """
        return html.as_html(self._on_paper(titles))

    def as_latex(self, *titles: str) -> str:
        r"""The report as a LaTeX fragment.

        The document needs ``\usepackage{booktabs}``, and XeLaTeX or LuaLaTeX if labels go beyond
        the Latin alphabet.

        Parameters
        ----------
        *titles : str
            The titles of the tables to export. By default the whole report is exported.
        """
        return latex.as_latex(self._on_paper(titles))

    def as_markdown(self, *titles: str) -> str:
        """The report as Markdown, with pipe tables.

        Parameters
        ----------
        *titles : str
            The titles of the tables to export. By default the whole report is exported.
        """
        return markdown.as_markdown(self._on_paper(titles))

    def as_csv(self, *titles: str) -> str:
        """The report as CSV text, at full precision and with the headers of `Report.tables`.

        Text that a spreadsheet would run as a formula gets a leading apostrophe.

        Parameters
        ----------
        *titles : str
            The titles of the tables to export. By default the whole report is exported.
        """
        return csv.as_csv(self._as_data(titles))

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
        excel.write_workbook(worded(_chosen(self._content(), titles), headers=True), path)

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
        chosen = replace(_to_read(content, titles), caption=content.caption, notes=content.notes)
        word.write_word(worded(chosen, headers=True), path)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return html.as_html(self._on_screen(()).for_screen())

    def _on_screen(self, titles: tuple[str, ...]) -> Content:
        """At the prompt, a report has the names by which its figures are looked up."""
        content = _to_read(self._content(), titles)
        return worded(content, headers=True) if content.names.labels else content

    def _on_paper(self, titles: tuple[str, ...]) -> Content:
        return worded(_to_read(self._content(), titles), headers=True)

    def _as_data(self, titles: tuple[str, ...]) -> Content:
        content = _chosen(self._content(), titles)
        return worded(content, headers=False) if content.names.labels else content


def _to_read(content: Content, titles: tuple[str, ...]) -> Content:
    return _chosen(content, titles) if titles else content.each_once()


def _chosen(content: Content, titles: tuple[str, ...]) -> Content:
    """The sections with these titles alone, as they were or as they are relabelled; or all."""
    if not titles:
        return content
    by_title = {section.title: section for section in content.sections}
    by_title |= {content.names.sentence(title): section for title, section in by_title.items()}
    for title in titles:
        check_choice("The title", title, by_title)
    sections = [by_title[title] for title in titles]
    heading = sections[0].title if len(titles) == 1 else content.title
    return Content(heading, sections=sections, names=content.names)


class Report(Reportable):
    """A report made of titled tables, as `Fit.summary` returns.

    A report prints in 80 columns in a terminal, and as HTML in Jupyter. `Report.tables` has its
    tables as data frames. The ``as_`` methods return text, and the ``to_`` methods write a file.
    Each exports the whole report, or only the tables whose titles you pass. Labels stay text in
    every format. Other results, such as `ErrorEstimate`, have the same members.

    At the prompt, in `Report.tables` and in CSV, rows and columns have their names in code, such as
    ``odds_ratio`` and ``size[T.large]``. The other exports have words, and `Report.relabel` takes
    your own. A whole report prints each figure once, but every table is complete in
    `Report.tables`, in a workbook, and if you pass its title.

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
