"""The bundled data against the counts that their sources publish."""

import pandas as pd
import pytest

import statdisc as sd
from statdisc.base.errors import StatdiscError
from tests.support import dataset

CLASS_SIZES = {
    "gbsg": [458, 165],  # by a count in R of two years' follow-up, as for rotterdam
    "iris": [50, 50, 50],
    "khan": [8 + 3, 23 + 6, 12 + 6, 20 + 5],
    "mayonnaise": [42, 24, 24, 24, 24, 24],
    "pbc": [21, 92, 155, 144],
    "penguins": [152, 68, 124],
    "rotterdam": [2322, 643],
    "sonar": [111, 97],
    "south_german": [300, 700],
    "vowel": [90] * 11,
    "wine": [59, 71, 48],
}


CATALOG = sd.datasets.catalog()


@pytest.mark.parametrize("name", CATALOG.index)
def test_classes_have_their_published_sizes(name):
    entry, frame = CATALOG.loc[name], sd.datasets.load(name)
    assert frame[entry.response].value_counts().sort_index().tolist() == CLASS_SIZES[name]
    assert entry.rows == {"gbsg": 686, "rotterdam": 2982}.get(name, sum(CLASS_SIZES[name]))
    assert all(column.isidentifier() for column in frame)
    gaps = {"gbsg": 63, "pbc": 873, "penguins": 19, "rotterdam": 17}
    assert frame.isna().sum().sum() == gaps.get(name, 0)


def test_factors_are_categoricals_of_plain_words():
    factors = sd.datasets.load("south_german").select_dtypes(exclude="number")
    assert factors.shape[1] == 18
    for _, column in factors.items():
        assert isinstance(column.dtype, pd.CategoricalDtype)
        assert column.cat.categories.str.fullmatch("[a-z0-9 -]+").all()


# The counts of South German Credit, in the order of its code table, from R's mlr3 1.5.0.
SOUTH_GERMAN = {
    "checking": {"no account": 274, "overdrawn": 269, "under 200": 63, "200 or more": 394},
    "history": {
        "delayed": 40,
        "critical": 49,
        "none or paid": 530,
        "paid so far": 88,
        "all paid here": 293,
    },
    "purpose": {
        "other": 234,
        "new car": 103,
        "used car": 181,
        "furniture": 280,
        "radio or tv": 12,
        "appliance": 22,
        "repairs": 50,
        "vacation": 9,
        "retraining": 97,
        "business": 12,
    },
    "savings": {
        "none known": 603,
        "under 100": 103,
        "100 to 500": 63,
        "500 to 1000": 48,
        "1000 or more": 183,
    },
    "employment": {
        "unemployed": 62,
        "under 1": 172,
        "1 to 4": 339,
        "4 to 7": 174,
        "7 or more": 253,
    },
    "installment_rate": {"35 or more": 136, "25 to 35": 231, "20 to 25": 157, "under 20": 476},
    "personal_status": {
        "male divorced": 50,
        "single male or non-single female": 310,
        "male married": 548,
        "female single": 92,
    },
    "residence": {"under 1": 130, "1 to 4": 308, "4 to 7": 149, "7 or more": 413},
    "property": {"none known": 282, "car": 232, "life insurance": 332, "real estate": 154},
    "housing": {"free": 179, "rent": 713, "own": 108},
    "credits": {"1": 633, "2 or 3": 333, "4 or 5": 28, "6 or more": 6},
    "dependents": {"3 or more": 155, "up to 2": 845},
    "foreign_worker": {"yes": 37, "no": 963},
}


@pytest.mark.parametrize("column", SOUTH_GERMAN)
def test_the_corrected_credit_data_have_the_published_counts(column):
    counts = sd.datasets.load("south_german")[column].value_counts(sort=False)
    assert list(counts.items()) == list(SOUTH_GERMAN[column].items())


def test_the_credit_data_are_one_set_whose_file_has_the_right_labels():
    with pytest.raises(StatdiscError, match="south_german"):
        sd.datasets.load("credit")
    assert "credit" not in CATALOG.index
    first = dataset("south_german").loc[0, ["checking", "history"]]  # Statlog's A11 and A34
    assert first.tolist() == ["no account", "all paid here"]


def test_iris_has_fishers_values():
    assert sd.datasets.load("iris").iloc[37, :4].tolist() == [4.9, 3.6, 1.4, 0.1]


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(StatdiscError, match="Did you mean 'penguins'"):
        sd.datasets.load("penguin")
