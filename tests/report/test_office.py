"""Reports as Excel workbooks and Word files."""

import csv

import docx
import numpy as np
import openpyxl
import pytest

import statdisc as sd
from tests.support import hostile
from tests.support.engines import converted
from tests.support.two_arms import visits


def paragraphs(path):
    return " ".join(paragraph.text for paragraph in docx.Document(path).paragraphs)


@pytest.mark.parametrize("method", [sd.multilogit, sd.ordinal])
def test_a_word_table_of_odds_ratios_stands_alone(method, tmp_path):
    fit = method("arm ~ x1 + x2", visits(), groups="subject")
    fit.summary().to_docx(tmp_path / "table.docx", "Odds ratios")
    text = paragraphs(tmp_path / "table.docx")
    assert "(arm ~ x1 + x2), on 120 observations in 24 groups" in text
    assert "cluster-robust" in text
    assert "Student's t on df from the groups" in text


def test_long_labels_wrap_in_word_before_a_table_is_divided(tmp_path):
    name = "a measurement with a long name, as questionnaires have them"
    summary = sd.multilogit(
        "arm ~ .", visits()[["arm", "x1"]].rename(columns={"x1": name})
    ).summary()
    summary.to_docx(tmp_path / "table.docx", "Log odds of placebo against drug")
    assert [len(table.columns) for table in docx.Document(tmp_path / "table.docx").tables] == [7]


def test_digits_in_an_export_point_to_the_summary():
    with pytest.raises(TypeError, match=r"summary\(digits=3\)"):
        sd.lda("arm ~ x1", visits()).summary().to_docx("table.docx", digits=2)


def reports():
    fit = sd.lda("y ~ .", hostile().replace({"a_b%": "_x0041_\x07"}))
    summaries = [fit.summary(), sd.tree("y ~ .", hostile()).summary(None)]
    return [*summaries, fit.diagnostics("=1+1"), fit.equations(), fit.errors("cv"), fit.box_m()]


def test_a_workbook_has_every_table_at_full_precision_with_its_notes(tmp_path):
    for report in reports():
        report.to_excel(tmp_path / "report.xlsx")
        book = openpyxl.load_workbook(tmp_path / "report.xlsx")
        cells = [cell for sheet in book for row in sheet for cell in row]
        assert {cell.data_type for cell in cells} <= {"s", "inlineStr", "n"}
        numbers = np.array(
            [c.value for c in cells if c.data_type == "n" and c.value is not None], float
        )
        for table in report.tables.values():
            for value in table.select_dtypes("number").stack().dropna():
                assert (
                    not np.isfinite(value) or np.isclose(numbers, value, rtol=1e-15, atol=0).any()
                )
        content, texts = report._content(), {cell.value for cell in cells}
        notes = [*content.notes, *(section.note for section in content.sections)]
        assert {note for note in notes if note and note.isprintable()} <= texts


def test_a_word_file_has_the_printed_tables_and_notes(tmp_path):
    summary = sd.lda("y ~ .", hostile()).summary()
    summary.to_docx(tmp_path / "one.docx", "Confusion matrix")
    document = docx.Document(tmp_path / "one.docx")
    (table,) = document.tables
    labels = sorted(set(hostile()["y"]))
    assert [cell.text for cell in table.rows[0].cells] == ["Truth", *labels, "Total"]
    assert [cell.text for cell in table.columns[6].cells][1::2] == ["40"] * 5 + ["200"]
    assert "Apparent; truth in rows" in document.paragraphs[-1].text


@pytest.mark.slow
def test_libreoffice_opens_both_and_reads_labels_as_text(tmp_path):
    summary = reports()[0]
    summary.to_excel(tmp_path / "a.xlsx", "Classes")
    summary.to_docx(tmp_path / "b.docx")
    with converted([tmp_path / "a.xlsx"], "csv")[0].open(encoding="latin-1") as file:
        assert [row[0] for row in csv.reader(file)][3:] == [
            "$5",
            "<b>",
            "=1+1",
            "_x0041_\\x07",
            "a|b",
        ]
    text = converted([tmp_path / "b.docx"], "txt:Text")[0].read_text(encoding="utf-8")
    printed = [title for title in summary.tables if f"\n{title}\n" in summary.as_text()]
    assert len(printed) > 10
    assert all(part in text for part in [*printed, "=1+1|#&\\", "Held-out error"])
