"""What someone meets on the way from a file of grouped data to a saved rule and a Word table."""

import io

import docx
import numpy as np
import pandas as pd
import pytest

import statdisc as sd
from tests.support import noise, quietly, words


def visits(subjects=24, each=5, seed=0):
    """Subjects of two arms, sorted by arm, whose measurements say nothing about it."""
    subject = np.repeat(np.arange(subjects), each)
    x = np.random.default_rng(seed).normal(size=(len(subject), 2))
    arm = np.where(subject < subjects // 2, "drug", "placebo")
    return pd.DataFrame({"arm": arm, "subject": subject, "x1": x[:, 0], "x2": x[:, 1]})


def paragraphs(path):
    return " ".join(paragraph.text for paragraph in docx.Document(path).paragraphs)


@pytest.mark.parametrize("columns", [0, 120], ids=["narrow", "wide"])
def test_the_warning_of_a_row_number_stays_with_the_report_and_the_file(columns, tmp_path):
    data = visits().join(noise(0, 120, columns).drop(columns="y").add_prefix("z"))
    with pytest.warns(
        sd.StatdiscWarning, match="'Unnamed: 0' as an identifier or a row number"
    ) as caught:
        fit = sd.naive_bayes("arm ~ .", pd.read_csv(io.StringIO(data.to_csv())), groups="subject")
    assert len(caught) == 1
    fit.summary().to_docx(tmp_path / "table.docx", "Error rates")
    fit.save(tmp_path / "rule.json")
    assert "row number" in paragraphs(tmp_path / "table.docx")
    assert "row number" in words(sd.load(tmp_path / "rule.json").summary())


@pytest.mark.parametrize("label", [int, "s{}".format], ids=["numbers", "text"])
def test_subjects_under_a_dot_are_pointed_to_groups(label):
    data = visits().assign(subject=lambda d: d["subject"].map(label))
    with pytest.raises(sd.StatdiscError, match="Pass groups='subject'"):
        sd.knn("arm ~ .", data)
    assert "subjects" not in words(sd.knn("arm ~ .", data, groups="subject"))
    assert "subjects" not in words(sd.knn("arm ~ subject + x1", data))


@pytest.mark.parametrize(
    "dose",
    [
        np.tile(np.repeat(np.arange(12), 5), 2),  # each value is in both arms
        np.repeat(np.arange(15), 8),  # one run has both arms
        np.repeat(np.arange(4), 30),  # too few values
        np.repeat(np.arange(24), 5) + 0.5,
    ],
)
def test_an_ordinary_sorted_predictor_is_not_taken_for_subjects(dose):
    assert "subjects" not in words(
        sd.knn("arm ~ .", visits().drop(columns="subject").assign(z=dose))
    )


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


def test_a_summary_says_why_its_auc_is_missing_or_below_a_half():
    assert "AUC is withheld" in words(sd.lda("arm ~ x1", visits(8), groups="subject").summary())
    stump = sd.tree("arm ~ x1", visits(25), groups="subject", cp=1)
    assert stump.error().auc < 0.49
    assert "An AUC below 0.5" in words(stump.summary())


def test_fisher_says_when_its_equal_priors_matter():
    assert "equal by default" in words(sd.fisher("arm ~ x1", visits()[:90]).summary())
    assert "equal by default" not in words(sd.fisher("arm ~ x1", visits()).summary())


def test_zero_is_written_without_a_sign_or_a_remainder():
    data = pd.DataFrame({"y": list("aaaabbbb"), "x": [0, 1, 2, 4, 3, 5, 6, 8]})
    fit = sd.lda("y ~ x + z", data.assign(z=[1, -1, 1, -1, -1, 1, -1, 1] + data["x"] * 1e-9))
    assert [text.get_text().strip() for text in fit.plot().texts] == ["0"]
    tiny = quietly(sd.multilogit)("y ~ x", data.assign(x=[0, 1, 2, 3, 0, 1, 2, 3 - 1e-6]))
    assert "-0.00 " not in words(tiny.summary(None))


def test_a_column_that_the_rule_needs_is_not_offered_as_the_typo_of_another():
    fit = sd.lda("arm ~ x1 + x11", visits().rename(columns={"x2": "x11"}))
    with pytest.raises(sd.StatdiscError, match="no column 'x1'") as caught:
        fit.predict({"x11": [0.0], "other": [1]})
    assert "Did you mean" not in str(caught.value)
