"""Printed and exported results: users' text stays text, and large models stay readable."""

import csv
import io
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import statdisc as sd
from statdisc.report.content import Content
from statdisc.report.report import Report
from statdisc.report.text import shorten, width
from tests.support import (
    dataset,
    hostile,
    quietly,
    slowest,
    survey,
)
from tests.support.methods import FUNCTIONS, SELECTIONS

LABELS = ["<b>", "a_b%", "$5", "a|b", "=1+1"]


@pytest.fixture(scope="module")
def reports():
    frame = hostile().astype({"y": pd.CategoricalDtype(LABELS, ordered=True)})
    fits = [quietly(method)("y ~ .", frame) for method in (FUNCTIONS | SELECTIONS).values()]
    found = [quietly(fit.summary)(sd.CV(3)) for fit in fits]
    named, rules = dict(zip(LABELS, fits, strict=False)), sd.tree("y ~ .", frame).rules()
    return [*found, sd.compare(named, "apparent"), fits[0].feature_measures(), rules]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_html_has_only_our_tags(reports):
    ours = {"div", "style", "h3", "h4", "table", "thead", "tbody", "tr", "th", "td", "p", "pre"}
    for report in reports:
        page = Page(report.as_html())
        assert page.tags <= ours
        assert "<b>" in "".join(page.texts)


def test_markdown_rows_keep_their_cells(reports):
    for report in reports:
        for block in report.as_markdown().split("\n\n"):
            if block.startswith("|"):
                assert len({len(re.findall(r"(?<!\\)\|", row)) for row in block.splitlines()}) == 1
            if not block.startswith("    "):
                assert not re.search(r"(?<!\\)[<$]", block)


def test_csv_holds_no_spreadsheet_formula(reports):
    for report in reports:
        cells = [cell for row in csv.reader(io.StringIO(report.as_csv())) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(("=", "@", "+"))]
        assert any("=1+1" in cell for cell in cells)


def test_latex_escapes_every_special_character(reports):
    for report in reports:
        body = report.as_latex().partition("\n")[2].replace("$-$", "")
        assert not re.search(r"(?<!\\)[$%_#]|[<>|]", body)
    assert r"a\_b\%" in reports[0].as_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(reports, tmp_path):
    body = "".join(report.as_latex() for report in reports)
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + "\n"
    (tmp_path / "all.tex").write_text(document + body + r"\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "all"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-800:]


def test_one_table_exports_as_a_plain_file_at_full_precision():
    summary = sd.lda("species ~ .", dataset("iris")).summary(None)
    read = pd.read_csv(io.StringIO(summary.as_csv("Structure matrix")), index_col=0)
    np.testing.assert_allclose(read, summary.tables["Structure matrix"], rtol=1e-14)
    with pytest.raises(sd.StatdiscError, match="Did you mean 'Structure matrix'"):
        summary.as_latex("structure")


def test_wide_characters_align():
    frame = dataset("iris").replace({"species": {"setosa": "花弁花弁", "virginica": "e\u0301"}})
    lines = sd.lda("species ~ .", frame).summary(None).as_text("Classes").splitlines()
    rows = [line for line in lines[2:] if not line.startswith("-")]
    assert [width("花弁花弁"), width("e\u0301")] == [8, 1]
    assert len(rows) == 4
    assert len({width(row) for row in rows}) == 1


def large(classes, terms, rows):
    rng, y = np.random.default_rng(0), np.arange(rows) % classes
    X = rng.normal(size=(rows, terms)) + rng.normal(size=(classes, terms))[y] / terms**0.5
    frame = pd.DataFrame(X).add_prefix("a rather long name for variable number ")
    return frame.assign(y=[f"the class called {chr(65 + k)}" for k in y])


@pytest.mark.parametrize("method", FUNCTIONS.values())
@pytest.mark.parametrize(
    "size", [(26, 3, 520), slowest((2, 500, 1200))], ids=["26 classes", "500 terms"]
)
def test_a_large_summary_stays_readable(method, size):
    options = {"kernel": "rbf"} if method is sd.svm else {}  # the linear one is slow here
    lines = repr(quietly(method)("y ~ .", large(*size), **options).summary(None)).splitlines()
    assert max(map(len, lines)) <= 80
    assert len(lines) < 500


def test_text_with_no_room_left_still_ends():
    assert shorten("abcdef", -5) == "..."
    assert "value" in Report(Content("Title", facts=[("n" * 100, "value")])).as_text()


def test_every_report_of_a_fit_names_its_method_its_settings_and_the_dropped_rows():
    penguins = sd.datasets.load("penguins")
    fit = sd.lda("sex ~ body_mass_g + bill_depth_mm", penguins, shrinkage=0.25)
    reports = [fit.error(), fit.errors("cv"), fit.confusion(), fit.diagnostics(), fit.equations()]
    reports += [fit.canonical, fit.box_m()]
    for report in [*reports, fit.permutation_test(reps=3), sd.compare([fit, fit])]:
        text = " ".join(report.as_text().split())
        assert "Linear discriminant analysis, shrinkage=0.25" in text
        assert "333 observations, with 11 incomplete rows dropped" in text
    tuned = sd.calibrate(sd.tune(sd.knn(fit.formula, penguins, priors="equal"), k=[7]))
    text = " ".join(tuned.confusion().as_text().split())
    assert "k=7" in text and "equal priors, k tuned, calibrated" in text


def test_a_negative_number_stays_a_number_in_csv():
    fit = sd.multilogit("y ~ x1", survey())
    (line,) = [x for x in fit.summary(None).as_csv().splitlines() if x.startswith("Log-lik")]
    assert float(line.split(",")[1]) == pytest.approx(fit.llf, abs=1e-3)
    assert "'-1+1" in sd.Report(Content("A", [("b", "-1+1")])).as_csv()


@pytest.mark.parametrize(
    ("note", "written"),
    [("1. Low", r"1\. Low"), ("2) Low", r"2\) Low"), ("- a", r"\- a"), ("---", r"\---"),
     ("    a", "a"), ("1.5 is low", "1.5 is low")],
)  # fmt: skip
def test_a_note_is_a_paragraph_in_markdown(note, written):
    assert sd.Report(Content("A", notes=[note])).as_markdown().splitlines()[-1] == written


def test_a_wrapped_table_keeps_the_bounds_of_an_interval_together():
    credit = sd.datasets.load("south_german").rename(columns={"age": "age_at_the_time_of_loan"})
    fit = sd.multilogit("risk ~ amount + age_at_the_time_of_loan", credit)
    heads = [line for line in repr(fit.summary(None)).splitlines() if "0.975]" in line]
    assert [head.split() for head in heads] == [["term", "[0.025", "0.975]"]]
