"""The summary's header and digits, workbooks and Word files, and the plots of a decision."""

import csv
import re

import docx
import matplotlib.pyplot as plt
import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from tests.support import dataset, hostile, mixed, quietly, words
from tests.support.engines import converted

PIMA = dataset("pima").dropna()
FORMULA = "diabetes ~ glucose + mass + age"


def printed(report, title):
    """A table as a reader would type it in."""
    rows = [
        line.strip("| ").split(" | ")
        for line in report.as_markdown(title).splitlines()
        if line[:1] == "|"
    ]
    head, _, *body = ([cell.strip() for cell in row] for row in rows)
    return pd.DataFrame(body, columns=head).set_index(head[0])


def test_the_header_answers_first():
    fit = sd.lda(FORMULA, PIMA)
    error, lines = fit.error(), repr(fit.summary()).splitlines()[2:6]
    assert [" ".join(line.split()) for line in lines] == [
        "Held-out error: {:.4f} (95%: {:.4f} to {:.4f}), by 10-fold CV".format(
            error.rate, *error.conf_int()
        ),
        f"Apparent error: {fit.error('apparent').rate:.4f}",
        f"Best constant rule: {130 / 392:.4f} (always 'neg')",
        "AUC: {:.4f} (95%: {:.4f} to {:.4f}), by 10-fold CV".format(
            error.auc, *error.conf_int(of="auc")
        ),
    ]
    assert "AUC" not in repr(sd.lda("y ~ .", mixed(0)).summary())


def test_a_confusion_table_prints_totals_and_row_percentages():
    confusion = sd.lda("species ~ .", dataset("iris")).confusion()
    expected = "versicolor 0 48 2 50 row % 0.0 96.0 4.0 100.0 virginica 0 1 49 50"
    assert f"{expected} row % 0.0 2.0 98.0 100.0 Total 50 49 51 150" in words(confusion)
    assert confusion.tables["Confusion matrix"].shape == (3, 3)


@pytest.mark.parametrize(
    "name, response", [("glass", "Type"), ("vehicle", "Class"), ("wine", "cultivar")]
)
def test_printed_coefficients_reproduce_every_decision_and_score(name, response):
    frame = dataset(name)
    fit, X = (
        sd.lda(f"{response} ~ .", frame),
        np.c_[np.ones(len(frame)), frame.drop(columns=response)],
    )
    functions = printed(fit.summary(None), "Classification functions").astype(float)
    assert (
        functions.columns[(X @ functions.to_numpy()).argmax(axis=1)].tolist()
        == fit.predict().tolist()
    )
    raw = printed(fit.summary(None), "Raw canonical coefficients").astype(float)
    assert_allclose(X @ raw, fit.transform(), atol=1e-4)
    assert_allclose(
        X[:, 1:] @ fit.canonical.coefficients + fit.canonical.constants, fit.transform(), atol=1e-9
    )


def test_the_logits_printed_coefficients_reproduce_its_log_odds():
    credit = dataset("credit")
    fit = sd.multilogit("risk ~ amount + age", credit)
    b = printed(fit.summary(None), "Log odds of good against bad")["coef"].astype(float).to_numpy()
    proba = fit.predict_proba()
    assert_allclose(
        b[0] + credit[["amount", "age"]] @ b[1:], np.log(proba["good"] / proba["bad"]), atol=1e-4
    )


def test_functions_say_when_they_are_not_the_whole_rule():
    fit = sd.lda(FORMULA, PIMA)
    assert "equations()" not in words(fit.summary(None))
    assert "depends on the costs" in words(fit.update(costs={("pos", "neg"): 3}).summary(None))
    assert "depends on the cut-off" in words(sd.cutoff(fit, "pos", at=0.3).summary(None))


def test_digits_round_the_print_and_not_the_tables():
    summary = sd.lda("species ~ .", dataset("iris")).summary(None, digits=2)
    assert printed(summary, "Group means").iloc[0].tolist() == ["5.0", "5.9", "6.6"]
    assert printed(summary, "Tests of equal means").iloc[0].tolist() == [
        "0.38",
        "120",
        "2",
        "147",
        "\\<0.0001",
    ]
    assert summary.tables["Group means"].iloc[0, 0] == pytest.approx(5.006)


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
    assert [cell.text for cell in table.rows[0].cells] == ["truth", *labels, "Total"]
    assert [cell.text for cell in table.columns[6].cells][1::2] == ["40"] * 5 + ["200"]
    assert "Apparent; truth in rows" in document.paragraphs[-1].text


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
    assert all(part in text for part in [*summary.tables, "=1+1|#&\\", "Held-out error"])


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def notes(ax):
    return " ".join(text.get_text() for text in ax.texts)


def test_roc_curves_overlay_and_mark_the_operating_point():
    screen, tree = sd.cutoff(sd.lda(FORMULA, PIMA), "neg", at=0.8), sd.tree(FORMULA, PIMA)
    ax = screen.plot("roc", label="_$screen$", color="red")
    tree.plot("roc", ax, positive="neg")
    assert legend(ax) == [
        f"{screen.error().auc:.3f}  _\\$screen\\$",
        f"{tree.error().auc:.3f}  tree",
    ]
    _, curve, point, other, _ = ax.lines
    assert curve.get_color() == point.get_color() == "red" != other.get_color()
    rates = screen.confusion("cv").by_class.loc["neg"]
    assert_allclose(point.get_xydata(), [[1 - rates["specificity"], rates["sensitivity"]]])


def test_calibration_has_intervals_and_resolves_a_rare_class():
    rng = np.random.default_rng(0)
    x = rng.normal(size=8000)
    frame = pd.DataFrame({"x": x, "y": rng.random(8000) < 1 / (1 + np.exp(4.7 - x))})
    ax = sd.multilogit("y ~ x", frame).plot("calibration")
    bars = np.array(ax.collections[0].get_segments())
    predicted, lower, upper = bars[:, 0, 0], bars[:, 0, 1], bars[:, 1, 1]
    assert 0.012 < frame["y"].mean() < 0.018 and len(bars) == 10
    assert ((lower < predicted) & (predicted < upper)).sum() >= 9
    assert upper.max() < ax.get_xlim()[1] < 0.3


def test_the_scores_plot_shows_new_specimens_and_the_cut_off():
    fit = sd.cutoff(sd.lda(FORMULA, PIMA), "pos", at=0.2)
    new = pd.DataFrame({"glucose": [90, 180, None], "mass": 30, "age": 40}, ["$a", "b", "c"])
    ax = fit.plot("scores", new=new)
    assert legend(ax) == ["neg", "pos", "new", "cut-off"]
    assert "1 new row" in notes(ax) and "\\$a" in notes(ax)
    assert_allclose(ax.lines[-2].get_xdata(), fit.transform(new)["LD1"][:2])
    assert (fit.transform()["LD1"] < ax.lines[-1].get_xdata()[0]).equals(fit.predict() == "pos")


def test_the_scores_plot_says_when_arrows_are_left_out():
    assert "6 longest of 13" in notes(sd.lda("cultivar ~ .", dataset("wine")).plot())
    assert "longest" not in notes(sd.lda("species ~ .", dataset("iris")).plot())


def test_the_territorial_map_puts_every_row_in_the_region_of_its_decision():
    from matplotlib.colors import to_rgb

    from statdisc.plots.style import colour

    fit = sd.lda("cultivar ~ .", dataset("wine"), costs={("A", "B"): 50})
    (image,) = fit.plot("regions", x="LD1", y="LD2").images
    (left, right, bottom, top), pixels = image.get_extent(), image.get_array()
    places = (
        (fit.transform() - [left, bottom]) / [right - left, top - bottom] * len(pixels)
    ).astype(int)
    expected = [to_rgb(colour(fit.classes.index(label))) for label in fit.predict()]
    assert_allclose(pixels[places["LD2"], places["LD1"], :3], expected)
    assert re.search(r"slice: \d+%.*\n.*x='LD1'", notes(fit.plot("regions")))
    plt.close("all")
    glass = quietly(sd.lda)("Type ~ .", dataset("glass"))
    assert "other projections change" in notes(glass.plot("scores", regions=True))


def test_a_wrapped_table_keeps_the_bounds_of_an_interval_together():
    credit = sd.datasets.load("south_german").rename(columns={"age": "age_at_the_time_of_loan"})
    fit = sd.multilogit("risk ~ amount + age_at_the_time_of_loan", credit)
    heads = [line for line in repr(fit.summary(None)).splitlines() if "0.975]" in line]
    assert [head.split() for head in heads] == [["term", "[0.025", "0.975]"]]
