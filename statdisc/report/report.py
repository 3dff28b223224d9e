"""What every printed result can do."""

import os
from abc import ABC, abstractmethod

import pandas as pd

from statdisc.core.checks import check_choice
from statdisc.report import csv, excel, html, latex, markdown, text, word
from statdisc.report.content import Content, Table


class Reportable(ABC):
    """A result that shows itself in a terminal and in Jupyter, and exports its tables.

    Each ``as_`` and ``to_`` method gives the whole report, or the tables whose titles are passed.
    """

    @abstractmethod
    def _content(self) -> Content:
        """What is printed."""

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables by title, whole and at full precision."""
        sections = self._content().sections
        return {s.title: s.frame.copy() for s in sections if isinstance(s, Table)}

    def as_text(self, *titles: str) -> str:
        """Plain text in 80 columns. Very long tables are cut short, with a note."""
        return text.as_text(self._only(titles))

    def as_html(self, *titles: str) -> str:
        """An HTML fragment."""
        return html.as_html(self._only(titles), whole=True)

    def as_latex(self, *titles: str) -> str:
        """A LaTeX fragment, for a document that loads the booktabs package."""
        return latex.as_latex(self._only(titles))

    def as_markdown(self, *titles: str) -> str:
        """Markdown with pipe tables."""
        return markdown.as_markdown(self._only(titles))

    def as_csv(self, *titles: str) -> str:
        """CSV at full precision. Text that a spreadsheet would run gets a leading apostrophe."""
        return csv.as_csv(self._only(titles))

    def to_excel(self, path: str | os.PathLike[str], *titles: str) -> None:
        """Write a workbook with a sheet for each table and its note. Needs the extra ``excel``."""
        excel.write_workbook(self._only(titles), path)

    def to_docx(self, path: str | os.PathLike[str], *titles: str) -> None:
        """Write a Word document with the tables and their notes. It needs the extra ``word``."""
        word.write_word(self._only(titles), path)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return html.as_html(self._content(), whole=False)

    def _only(self, titles: tuple[str, ...]) -> Content:
        content = self._content()
        if not titles:
            return content
        by_title = {section.title: section for section in content.sections}
        for title in titles:
            check_choice("The title", title, by_title)
        heading = titles[0] if len(titles) == 1 else content.title
        return Content(heading, sections=[by_title[title] for title in titles])


class Report(Reportable):
    """A report that is only its tables, as `Fit.summary` returns."""

    def __init__(self, content: Content) -> None:
        self.__content = content

    def _content(self) -> Content:
        return self.__content
