"""A dot leaves identifiers out, refuses subjects, and takes no real predictor for either."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import statdisc as sd
from statdisc.formula.design import build_design
from tests.support import dataset, quietly
from tests.support.sources import ENGINES, arrow, passes, write

N = 200
K = np.arange(N)


def noise(p=3):
    """Sorted by class."""
    X = np.random.default_rng(0).normal(size=(N, p))
    return pd.DataFrame(X).add_prefix("x").assign(y=K * 2 // N)


def shuffled(data):
    return data.sample(frac=1, random_state=1)


def draws():
    return np.random.default_rng(2)


def terms(data, formula="y ~ .", **options):
    return build_design(formula, data, coding="codes", missing="keep", **options).sample.names


SPARSE = np.cumsum(draws().integers(1, 900, N))
IDENTIFIERS = [
    ("PatientID", 1000 + 3 * K),
    ("Unnamed: 0", K + 1),
    ("X", K + 1),
    ("id", K + 0.5),
    ("foo", 1000.0 + 3 * K),
    ("foo", np.sort(draws().choice(500, N, replace=False))),
    ("foo", K + 5000 * (K >= 100)),
    ("foo", np.where(K == 7, np.nan, K)),
    ("foo", pd.array(K, "Int64")),
    ("foo", [f"P{k:03}" for k in K]),
    ("foo", pd.Categorical([f"P{k}" for k in K])),
    ("Id", SPARSE.astype(str)),
    *(
        (name, SPARSE)
        for name in ("patientid", "SUBJID", "sample.id", "ID_number", "CaseNo", "mrn", "pid")
    ),
    *((name, SPARSE) for name in ("SEQN", "Sample code number", "time_id")),
]


@pytest.mark.parametrize(("name", "values"), IDENTIFIERS, ids=[name for name, _ in IDENTIFIERS])
def test_an_identifier_is_left_out_in_any_order_of_rows(name, values):
    data = noise().assign(**{name: values})
    for rows in (data, shuffled(data)):
        with pytest.warns(sd.StatdiscWarning, match=f"dot leaves out '{name}'") as caught:
            fit = sd.lda("y ~ .", rows)
        assert (list(fit.means), fit.nobs, len(caught)) == (["x0", "x1", "x2"], N, 1)


def test_an_identifier_no_longer_flatters_unless_it_is_named():
    data = noise().assign(PatientID=1000 + 3 * K)
    fit = quietly(sd.lda)("y ~ .", data)
    assert fit.error().rate == sd.lda("y ~ .", noise()).error().rate > 0.4
    assert sd.lda("y ~ . - PatientID", data).error().rate > 0.4
    for named in (sd.lda("y ~ . + PatientID", data), fit.update(". ~ . + PatientID")):
        assert named.error().rate < 0.05
    with pytest.warns(sd.StatdiscWarning, match="PatientID"):
        assert "PatientID" not in fit.update(data=data[95:105]).means


@pytest.mark.parametrize("formula", ["y ~ .^2", "I(y > mean(y)) ~ .", "y ~ . + log(x0 + 9)"])
def test_any_formula_with_a_dot_leaves_it_out(formula):
    assert terms(noise().assign(row=K), formula) == terms(noise(), formula)


@pytest.mark.parametrize("place", [0, 60, 121])
def test_it_is_found_in_a_wide_frame(place):
    data = noise(120)
    data.insert(place, "row", K)
    assert terms(data) == terms(noise(120))


def test_searches_measures_and_the_classifier_leave_it_out():
    data = noise().assign(id=K, x0=lambda d: d["x0"] + d["y"])
    for search in (sd.stepwise, sd.select):
        with pytest.warns(sd.StatdiscWarning, match="leaves out 'id'"):
            assert "id" not in search("y ~ .", data).selected
    with pytest.warns(sd.StatdiscWarning, match="leaves out 'id'"):
        assert "id" not in sd.feature_measures("y ~ .", data, permutations=2).table.index
    with pytest.warns(sd.StatdiscWarning, match="leaves out 'id'"):
        assert (
            sd.Classifier(sd.lda).fit(X := data.drop(columns="y"), data["y"]).score(X, data["y"])
            < 0.8
        )


@pytest.mark.parametrize("engine", ENGINES)
def test_a_source_is_judged_as_its_frame_is(engine, tmp_path):
    data = noise().assign(foo=3.0 * K, bar=[f"P{k}" for k in K], year=1801 + K, k=K % 7)
    with pytest.warns(sd.StatdiscWarning, match="leaves out 'foo', 'bar' as"):
        fit = sd.lda("y ~ .", ENGINES[engine](write(shuffled(data), tmp_path)))
    assert list(fit.means) == ["x0", "x1", "x2", "year", "k"]


def test_the_first_piece_clears_a_sources_measurements_without_a_pass():
    assert passes(sd.lda("y ~ .", arrow(shuffled(noise())))) == 1


def test_a_short_first_piece_does_not_clear_a_row_number_among_many_counts():
    data = (100 * noise(120)).round().assign(y=K // 100, foo=K)
    with pytest.warns(sd.StatdiscWarning, match="leaves out 'foo' as"):
        sd.naive_bayes("y ~ .", arrow(data, [5]))


CLASS_OF = draws().permutation(20) % 2
SUBJECTS = [
    ("who", [f"s{k // 10}" for k in K], K // 100),
    ("foo", [f"s{k // 10}" for k in K], (K >= 100) ^ (K == 3)),
    ("foo", pd.Categorical([chr(65 + k // 10) * 3 for k in K]), K // 100),
    ("foo", K // 10, K // 100),
    ("foo", SPARSE[K // 10], CLASS_OF[K // 10]),
    ("Patient", K // 2, K // 100),
    ("subject_id", K // 25, (K >= 100) ^ (K % 20 == 0)),
]


@pytest.mark.parametrize(("name", "values", "y"), SUBJECTS, ids=[each[0] for each in SUBJECTS])
def test_subjects_are_refused_in_any_order_of_rows(name, values, y):
    data = noise().assign(y=y, **{name: values})
    for rows in (data, shuffled(data), pl.from_pandas(shuffled(data)).lazy()):
        with pytest.raises(sd.StatdiscError, match=rf"groups='{name}'.*'\. \+ {name}'"):
            sd.lda("y ~ .", rows)
    assert name not in terms(data, groups=name)
    assert name in quietly(terms)(data, f"y ~ . + {name}")


PREDICTORS = [
    *((name, np.sort(draws().integers(20, 3000, N))) for name in ("acid", "lipid", "paid", "foo")),
    *((name, K + 18) for name in ("age", "Dose", "n", "width", "day_of_year", "x")),
    ("jahr", 1820 + K),
    ("dose", K // 10),
    ("foo", np.sort(draws().integers(18, 70, N))),  # the class is a cut of it
    ("foo", np.sort(draws().choice(10_000, N, replace=False))),
    ("foo", np.linspace(0, 1, N)),
    ("ID", np.sort(draws().normal(10, 1, N))),  # an inner diameter
    ("region_id", K // 50),
    ("store_id", K % 25),
    ("odor", np.where(K < 90, "none", np.array(list("abcdefghi"))[K // 10 % 9 * (K >= 100)])),
    ("foo", np.array(list("abcdefghijkl"))[K * 12 // N]),  # as months tell the season
    ("foo", [f"L{k // 10}" for k in np.where(K % 12, K, N - 1 - K)]),
]


@pytest.mark.parametrize(("name", "values"), PREDICTORS, ids=[name for name, _ in PREDICTORS])
def test_a_real_predictor_stays(name, values):
    data = noise().assign(**{name: values})
    assert name in terms(data)
    assert name in terms(shuffled(data))


def test_a_fit_with_nothing_but_an_identifier_says_why_it_has_no_terms():
    with pytest.raises(sd.StatdiscError, match=r"no terms\. The dot leaves out 'id'"):
        sd.lda("y ~ .", noise(0).assign(id=K))


def test_ranks_and_a_lone_predictor_stay():
    assert terms(noise().rank().assign(y=K // 100)) == ["x0", "x1", "x2"]
    assert terms(pd.DataFrame({"a": K, "y": K > 9})) == ["a"]


BUNDLED = sd.datasets.catalog().index


@pytest.mark.parametrize(
    "name",
    [
        *BUNDLED,
        "glass",
        "kyphosis",
        "pima",
        "soybean",
        "stagec",
        "vehicle",
        "votes",
    ],
)
def test_real_data_lose_no_column_whichever_is_the_response(name):
    data = sd.datasets.load(name) if name in BUNDLED else dataset(name)
    data = data.drop(columns="sample") if name == "mayonnaise" else data  # which names subjects
    few = [column for column in data if 2 <= data[column].nunique() <= 20]
    for response in {few[0], few[-1]}:
        rows = data.dropna(subset=response).sort_values(response)
        assert len(quietly(terms)(rows, f"`{response}` ~ .")) == data.shape[1] - 1


def test_a_table_of_counts_keeps_its_factors():
    cells = pd.MultiIndex.from_product([[0, 1], list("abcdefghijklmnopqrst")], names=["y", "f"])
    table = cells.to_frame(index=False).assign(h=K[:40] % 3, n=K[:40] + 1)
    assert terms(table, weights="n") == ["f", "h"]


def test_a_measurement_that_is_named_after_its_subjects_stays():
    data = noise().rename(columns={"x1": "patient_index"})
    assert "patient_index" in sd.lda("y ~ .", data).means


@pytest.mark.parametrize(
    ("name", "sizes"), [("unit", [10] * 17 + [4, 7, 9]), ("Litter", 2 + K[:20] * 7 % 15)]
)
def test_numbered_subjects_are_refused_though_their_rows_differ_in_number(name, sizes):
    subject = np.repeat(K[:20] + 1, sizes)
    data = noise()[: len(subject)].assign(y=subject > 10, **{name: subject})
    with pytest.raises(sd.StatdiscError, match=f"groups='{name}'"):
        sd.lda("y ~ .", data)
