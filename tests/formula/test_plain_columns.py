"""Wide frames, tall frames and single rows take short ways, which end where the long one does."""

import gc
import pickle
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import statdisc as sd
from statdisc.base.deferred import Deferred
from statdisc.fits.fit import origin_of
from statdisc.formula import runs
from statdisc.formula.encoder import Encoder
from statdisc.frames.columns import all_finite
from tests.support import noise, quietly


def wide():
    """120 columns of numbers, among which stand others of every kind."""
    rng, frame = np.random.default_rng(1), noise(0, 40, 120)
    frame["x3"] += frame["y"]
    frame["x20"] = rng.integers(5, size=40)
    frame["x21"] = frame["x21"].astype("float32")
    frame["x22"] = pd.array(rng.integers(5, size=40), "Int64")
    frame.insert(30, "g", rng.choice(list("uvw"), 40))
    frame.insert(50, "flag", rng.random(40) < 0.5)
    frame.insert(60, "odd name", rng.normal(size=40))
    frame.insert(70, "w", rng.uniform(0.5, 2, 40))
    return frame


def outcome(formula, frame, **given):
    """All that the design comes to, with its warnings; or the error."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fit = sd.lda(formula, frame, shrinkage=0.5, **given)
        except sd.StatdiscError as error:
            return False, str(error)
        origin = origin_of(fit)
        design, sample = origin.design, origin.sample
        encoder = design.encoder
        found = [
            design.formula.text(),
            design.formula.from_dot,
            tuple(sample.columns),
            sample.names,
            repr(tuple(encoder.recipes)),
            [(v, each.expression, each.name, each.levels) for v, each in encoder.variables.items()],
            sample.X.tolist(),
            origin_of(fit).overview.n_terms,
            fit.predict_proba(frame[::-1]).round(12).fillna(-1).to_numpy().tolist(),
            round(fit.error(sd.CV(2)).log_loss, 10),
        ]
    return isinstance(encoder.columns, Deferred), [*found, {str(w.message) for w in caught}]


def spoilt(column, rows, value):
    frame = wide()
    frame.loc[rows, column] = value
    return frame


@pytest.mark.parametrize(
    ("formula", "frame", "given", "in_runs"),
    [
        ("y ~ .", wide(), {}, True),
        ("y ~ x40 + . - x7 - `odd name` - Q('x9') + x5:g + I(x6**2)", wide(), {}, True),
        ("y ~ . + scale(x5) - x5 + poly(x80, 2) - x80", wide(), {"weights": "w"}, True),
        ("y ~ .", wide(), {"weights": wide()["w"].to_numpy(), "groups": "x20"}, True),
        ("y ~ .", wide(), {"subset": np.arange(40) > 3}, True),
        ("I(x50 > 0) ~ .", wide(), {}, True),
        ("y ~ .", spoilt("x10", [2, 5], np.nan), {}, True),
        ("y ~ .", spoilt("x10", slice(None), np.nan), {}, True),
        ("y ~ .", spoilt("x10", slice(None), 3.0), {}, True),
        ("y ~ .", wide().assign(x10=np.arange(40), id=np.arange(40) // 2), {}, True),
        ("y ~ .", wide().rename(columns={"x1": 1, "x2": " x2 "}), {}, True),
        ("y ~ .", spoilt("x10", 4, np.inf), {}, False),
        ("y ~ .", spoilt("x10", 4, 1e200), {}, False),
        ("y ~ .", wide().rename(columns={"x11": "x10"}), {}, False),
        ("y ~ . - x1000", wide(), {}, False),
        ("y ~ .", wide(), {"groups": "x1000"}, False),
        ("y ~ . * flag - flag:flag", wide().drop(columns="g"), {}, False),
        ("y ~ (. - g)", wide(), {}, False),
    ],
)
def test_runs_give_the_design_of_single_columns(monkeypatch, formula, frame, given, in_runs):
    took_runs, found = outcome(formula, frame, **given)
    monkeypatch.setattr("statdisc.formula.design._WIDE", 10**9)
    monkeypatch.setattr(Encoder, "_in_bulk", lambda *_: None)
    assert took_runs == in_runs
    assert (False, found) == outcome(formula, frame, **given)


def test_a_wide_fit_and_its_predictions_make_no_object_for_each_column(monkeypatch):
    monkeypatch.setattr(runs, "plan_columns", None)
    frame = noise(0, 30, 500)
    assert len(sd.lda("y ~ .", frame, shrinkage="auto").predict(frame)) == 30


def test_a_wide_fit_is_saved_pickled_and_updated_and_keeps_its_own_copy(tmp_path):
    frame = wide()
    fit = sd.lda("y ~ .", frame, shrinkage=0.5)
    expected = sd.lda("y ~ . - x3", frame, shrinkage=0.5).predict_proba(frame)
    before, new = fit.predict_proba(frame), frame.copy()
    frame.iloc[:, :20] = 0.0
    fit.save(tmp_path / "fit.json")
    for again in (fit, sd.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert_frame_equal(again.predict_proba(new), before)
    assert_frame_equal(fit.update(". ~ . - x3").predict_proba(new), expected)


@pytest.mark.parametrize("tall", [False, True])
def test_new_numbers_in_bulk_keep_their_gaps_and_their_refusals(monkeypatch, tall):
    monkeypatch.setattr("statdisc.formula.encoder._CELLS", 1 if tall else 10**9)
    frame = wide()[["y", "x1", "g", "x20", "x21", "x3"]]
    fit, new = sd.lda("y ~ . + x1:g", frame), frame.iloc[:, ::-1].copy()
    new.loc[3, "x3"], new.loc[5, "g"] = np.nan, None
    expected = fit.predict_proba()
    expected.loc[[3, 5]] = np.nan
    assert_frame_equal(fit.predict_proba(new), expected)
    with pytest.raises(sd.StatdiscError, match="'x3' is infinite in 1"):
        fit.predict(new.assign(x3=np.r_[-np.inf, np.nan, np.zeros(38)]))
    with pytest.raises(sd.StatdiscError, match="has no column 'x20'"):
        fit.predict(new.drop(columns="x20"))
    with pytest.raises(sd.StatdiscError, match="'x1' is infinite in 1"):
        sd.lda("y ~ .", frame.assign(x1=np.r_[np.inf, frame["x1"][1:]]))
    assert sd.lda("y ~ .", new).n_dropped == 2


@pytest.mark.parametrize("labels", [[0, 1, 2], [7, 2, 900], [-1, 1, 0], [5, 0, 10**12]])
def test_very_many_whole_numbers_as_labels(labels):
    y = np.array(labels)[np.r_[np.arange(100_000) % 2, 2, 0]]
    frame = pd.DataFrame({"y": y, "x": np.sin(np.arange(len(y)))})
    fit = quietly(sd.lda)("y ~ x", frame)
    assert fit.classes == sorted(labels)
    assert_array_equal(np.array(fit.classes)[origin_of(fit).sample.y], y)


@pytest.mark.parametrize(
    ("method", "terms"),
    [(sd.lda, "x1 * g + x20 + flag"), (sd.tree, "x3 + g:flag + x20"), (sd.knn, "x1 + x3 + g")],
)
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"x1": 2, "x3": np.float32(0.5), "x20": np.int8(3), "flag": 1},
        {"x1": True, "x3": 2**70, "flag": np.True_},
        {"x1": np.nan, "x3": None},
        {"g": " u "},
        {"g": "z"},
        {"g": None},
        {"x1": "0.5", "x3": "0.5"},
        {"x1": np.inf, "x3": 1e200},
        {"unused": [1, 2]},
    ],
    ids=str,
)
def test_a_dict_is_answered_as_a_frame_is(monkeypatch, method, terms, changes):
    frame = wide()[["y", "x1", "x3", "x20", "g", "flag"]]
    fit, row = method(f"y ~ {terms}", frame), frame.to_dict("records")[1] | changes

    def answers():
        try:
            return fit.predict(row), fit.predict_proba(row)
        except sd.StatdiscError as error:
            return pd.Series(str(error)), pd.DataFrame()

    assert changes or origin_of(fit).pipeline.encoder.encode_row(row)
    decision, proba = answers()
    monkeypatch.setattr(Encoder, "encode_row", lambda *_: None)
    assert_series_equal(decision, answers()[0])
    assert_frame_equal(proba, answers()[1])


@pytest.mark.parametrize(
    ("value", "finite"), [(9e149, True), (1e150, False), (-1e300, False), (np.nan, False)]
)
def test_numbers_count_as_finite_below_the_limit(value, finite):
    assert all_finite(np.array([[1.0, value], [2.0, 3.0]]).T) is finite


def test_a_wide_fit_lets_go_of_the_users_array():
    def fitted():
        array = np.random.default_rng(0).normal(size=(30, 120))
        frame = pd.DataFrame(array, copy=False)
        frame["y"] = np.arange(30) % 2
        return sd.lda("y ~ .", frame, shrinkage=0.5), weakref.ref(array)

    fit, alive = fitted()
    gc.collect()
    assert alive() is None and len(fit.predict()) == 30
