"""A warning about identifiers or subjects names the cure, and stays with the report and file."""

import io

import docx
import numpy as np
import pandas as pd
import pytest

import statdisc as sd
from tests.support import noise, words
from tests.support.two_arms import visits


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
