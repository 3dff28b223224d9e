"""What every method must do."""

import copy
import pickle
import subprocess
import sys
import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import statdisc as sd
from tests.support import blobs, mixed, quietly
from tests.support.methods import METHODS

FORMULA = "y ~ x1 + x2 + g"
each_seed = pytest.mark.parametrize("seed", [0, 1, 2])


@pytest.fixture(params=METHODS, scope="module")
def name(request):
    return request.param


@pytest.fixture(scope="module")
def method(name):
    return quietly(METHODS[name])


@pytest.fixture(scope="module")
def plain_fit(method):
    """The fit to ``mixed(seed)``, for the tests that only read it."""
    return cache(lambda seed: method(FORMULA, mixed(seed)))


@pytest.fixture(scope="module")
def blobs_fit(method):
    return method("y ~ .", blobs())


@pytest.fixture(scope="module")
def same(name):
    """Compares posteriors. libsvm stops at a tolerance."""
    return partial(assert_allclose, atol=2e-2 if "svm" in name else 1e-6, rtol=0)


@each_seed
def test_posteriors_sum_to_one_and_the_frame_is_untouched(method, seed):
    frame = mixed(seed)
    frame.loc[3, "x1"] = np.nan
    before = frame.copy()
    fit = method(FORMULA, frame)
    proba = fit.predict_proba(frame).dropna()
    assert list(proba.columns) == fit.classes == ["a", "b", "c"]
    assert len(proba) == fit.nobs == len(frame) - fit.n_dropped
    assert (proba >= 0).all(axis=None)
    assert_allclose(proba.sum(axis=1), 1)
    assert_frame_equal(frame, before)


@each_seed
def test_row_order_changes_nothing(method, plain_fit, same, seed):
    frame, new = mixed(seed), mixed(seed + 1)
    shuffled = frame.sample(frac=1, random_state=seed)
    same(method(FORMULA, shuffled).predict_proba(new), plain_fit(seed).predict_proba(new))


@each_seed
def test_column_order_changes_nothing(name, method, plain_fit, same, seed):
    frame, new = mixed(seed), mixed(seed + 1)
    expected = plain_fit(seed).predict_proba(new)
    same(method(FORMULA, frame.iloc[:, ::-1]).predict_proba(new.iloc[:, ::-1]), expected)
    if name not in ("tree", "c45"):  # there the earlier term wins a tied split, as in rpart and J48
        same(method("y ~ g + x2 + x1", frame).predict_proba(new), expected)


@pytest.mark.parametrize(
    ("factor", "shift"), [(1, 1e9), (1e-12, 0), (1e12, 0), ([1e6, 1], 0), (1e-80, 0), (1e80, 0)]
)
def test_units_change_no_label(method, blobs_fit, factor, shift):
    frame = blobs()
    moved = frame.copy()
    moved[["x1", "x2"]] = frame[["x1", "x2"]] * factor + shift
    assert_series_equal(method("y ~ .", moved).predict(), blobs_fit.predict())


@pytest.mark.parametrize(
    "labels",
    [{"a": 30, "b": 2, "c": -1}, {"a": "z", "b": "Ä", "c": "m m"}, {"a": 0.5, "b": 1.5, "c": 1.0}],
)
def test_label_names_change_nothing(name, method, plain_fit, same, labels):
    frame = mixed(0)
    if name == "ordinal":  # which may have their order reversed, but not changed
        labels = dict(zip("abc", sorted(labels.values(), reverse=True), strict=True))
    plain, y = plain_fit(0), frame["y"].map(labels)
    renamed = method(
        FORMULA, frame.assign(y=pd.Categorical(y, ordered=True) if name == "ordinal" else y)
    )
    assert renamed.classes == sorted(labels.values())
    same(renamed.predict_proba()[list(labels.values())], plain.predict_proba())
    assert set(renamed.predict()) == set(renamed.confusion().table.index) == set(labels.values())


def test_a_response_keeps_its_booleans_and_its_category_order(method):
    frame = mixed(0)
    assert method(FORMULA, frame.assign(y=frame["y"] == "a")).classes == [False, True]
    ordered = pd.Categorical(frame["y"], ["c", "unused", "a", "b"])
    assert method(FORMULA, frame.assign(y=ordered)).classes == ["c", "a", "b"]


@each_seed
def test_weights_equal_repeated_rows(method, same, seed):
    frame, new = mixed(seed), mixed(seed + 1)
    w = np.random.default_rng(seed).integers(0, 4, len(frame))
    weighted = method(FORMULA, frame, weights=w)
    repeated = method(FORMULA, frame.loc[frame.index.repeat(w)])
    assert weighted.nobs == repeated.nobs
    same(weighted.predict_proba(new), repeated.predict_proba(new))


def test_weights_resample_as_repeated_rows(method):
    frame = mixed(0).assign(w=np.arange(90) % 3 + 1)
    weighted = method(FORMULA, frame, weights="w").error(sd.CV(3))
    repeated = method(FORMULA, frame.loc[frame.index.repeat(frame["w"])]).error(sd.CV(3))
    assert_allclose(weighted.confusion.table, repeated.confusion.table)


def test_a_subset_is_the_fit_on_those_rows(method):
    frame = mixed(0)
    mask = frame["x1"] > -1
    fit = method(FORMULA, frame, subset=mask)
    assert_frame_equal(fit.predict_proba(), method(FORMULA, frame[mask]).predict_proba())


@each_seed
def test_a_row_predicts_the_same_alone_as_in_a_batch(method, seed):
    fit, new = method("y ~ scale(x1) + I(x2 - x2.mean()) + g", mixed(seed)), mixed(seed + 1)[::20]
    alone = pd.concat([fit.predict_proba(new.loc[[row]]) for row in new.index])
    assert_allclose(alone, fit.predict_proba(new), atol=1e-12)


def test_the_decision_has_the_least_expected_cost(method):
    costs = pd.DataFrame([[0, 1, 2], [6, 0, 1], [1, 3, 0]], list("abc"), list("abc"))
    fit = method(FORMULA, mixed(0), costs=costs.iloc[::-1, ::-1], priors=[0.5, 0.2, 0.3])
    risk = fit.predict_proba() @ costs
    assert_allclose([risk.at[cell] for cell in fit.predict().items()], risk.min(axis=1))


def test_priors_act_by_bayes_theorem(name, method):
    frame, priors = mixed(0), {"c": 0.1, "a": 0.6, "b": 0.3}
    plain, fit = (
        method(FORMULA, frame, priors="proportional"),
        method(FORMULA, frame, priors=priors),
    )
    assert fit.priors.to_dict() == pytest.approx(priors)
    if name in ("tree", "c45", "lasso", "svm", "radial svm"):  # which also learn by them
        assert (fit.predict() == "c").sum() < (plain.predict() == "c").sum()
    else:
        lifted = plain.predict_proba() * fit.priors / plain.priors
        assert_allclose(fit.predict_proba(), lifted.div(lifted.sum(axis=1), axis=0), atol=1e-9)


def test_new_data_is_matched_by_name_and_value(plain_fit):
    frame = mixed(0)
    fit, rows = plain_fit(0), frame[frame["g"] == "v"]
    new = rows[["g", "x2", "x1"]].assign(g=pd.Categorical(rows["g"], ["zzz", "v", "u"]), other=1)
    new.index = pd.MultiIndex.from_tuples([("same", 0)] * len(new))
    assert_frame_equal(fit.predict_proba(new), fit.predict_proba(rows).set_axis(new.index))
    assert fit.predict_proba(frame[:0]).shape == (0, 3)
    assert len(fit.predict(frame[:0])) == 0


def test_new_data_that_cannot_be_read_is_refused(name, method):
    frame = mixed(0)
    fit = method(FORMULA, frame, **({"force": "g"} if name == "stepwise" else {}))
    x1 = frame["x1"]  # noqa: F841 (in scope, and never to be used)
    with pytest.raises(sd.StatdiscError, match="no column 'x1'"):
        fit.predict(frame.drop(columns="x1"))
    with pytest.raises(sd.StatdiscError, match="'g' has 'new'"):
        fit.predict(frame.assign(g="new"))
    with pytest.raises(sd.StatdiscError, match="'x2' is infinite"):
        fit.predict(frame.assign(x2=np.inf))


def test_incomplete_rows_are_used_or_left_missing(name, method):
    frame = mixed(0)
    frame.loc[[0, 40], "x1"] = np.nan
    lost = 0 if name in ("tree", "c45") or "naive_bayes" in name else 2
    fit = method(FORMULA, frame)
    assert (fit.n_dropped, fit.predict().isna().sum(), len(fit.predict())) == (lost, lost, 90)
    assert method(FORMULA, frame, missing="drop").nobs == 88
    with pytest.raises(sd.StatdiscError, match="'x1' in 2 rows"):
        method(FORMULA, frame, missing="raise")


@pytest.mark.parametrize("far", [1e3, -1e9, 1e100])
def test_a_far_point_has_a_posterior(blobs_fit, far):
    proba = blobs_fit.predict_proba({"x1": [far, far], "x2": [far, 0]})
    assert_allclose(proba.sum(axis=1, skipna=False), 1)


def test_a_constant_column_is_named_and_left_out(name, method):
    frame = blobs().astype({"y": pd.CategoricalDtype(ordered=True)})
    with pytest.warns(sd.StatdiscWarning, match="constant: 'one'"):
        fit = METHODS[name]("y ~ .", frame.assign(one=1))
    assert_frame_equal(fit.predict_proba(), method("y ~ .", frame).predict_proba())


@pytest.mark.parametrize(
    "linear",
    ["lda", "qda", "fisher", "multilogit", "firth", "mahalanobis knn"],
)
def test_a_combination_of_columns_is_named_and_left_out(linear):
    with pytest.warns(sd.StatdiscWarning, match=r"'I\(x1 \+ x2\)'"):
        fit = METHODS[linear]("y ~ x1 + x2 + I(x1 + x2)", blobs())
    assert_allclose(fit.error().proba, METHODS[linear]("y ~ .", blobs()).error().proba, atol=1e-9)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (blobs()[:40], "only the class 'a'"),
        (blobs()[:0], "no rows"),
        (blobs().assign(y=None), "No row is complete"),
    ],
)
def test_nothing_to_discriminate_is_refused(method, frame, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        method("y ~ .", frame)


def test_cross_validation_is_the_literal_refit(method, same):
    frame = mixed(0).assign(fold=np.arange(90) // 6 % 3)
    formula = "y ~ x1 + x2 + g"
    error = method(formula, frame).error(sd.CV("fold"))
    fits = {
        k: (method(formula, frame[frame["fold"] != k]), part) for k, part in frame.groupby("fold")
    }
    proba = pd.concat([fit.predict_proba(part) for fit, part in fits.values()]).sort_index()
    decision = pd.concat([fit.predict(part) for fit, part in fits.values()]).sort_index()
    same(error.proba, proba)
    assert error.rate == pytest.approx((decision != frame["y"]).mean())


def test_a_fold_may_lack_a_level_or_a_class(name, method):
    frame = mixed(0)
    frame.loc[0, "g"] = "rare"
    formula = "y ~ bs(x1, df=3) + x2" + " + g" * ("qda" not in name)
    folds = (frame["y"] == "c") + frame.index % 2 * 2 * (frame["y"] != "c")
    with pytest.warns(sd.StatdiscWarning, match="whole class 'c' is held out"):
        error = method(formula, frame).error(sd.CV(folds))
    assert error.failed == 0
    assert error.confusion.by_class.loc["c", "sensitivity"] == 0


def test_every_report_fits_80_columns(method):
    fit = method(FORMULA, mixed(0), costs={("a", "b"): 3}, priors="equal")
    reports = [fit, fit.summary(sd.CV(3)), fit.errors("apparent", sd.Bootstrap(5))]
    reports += [fit.confusion(), fit.error(mixed(1)), fit.feature_measures(permutations=2)]
    for report in reports:
        assert max(map(len, repr(report).splitlines())) <= 80
        assert "<table" in report._repr_html_()
    assert {"Confusion matrix", "Error rates"} <= set(reports[1].tables)
    assert len(fit.cases(how=sd.CV(3))) == 90


def test_update_equals_a_new_fit(method, plain_fit):
    frame = mixed(0)
    updated = quietly(plain_fit(0).update)(". ~ . - g", priors="equal")
    expected = method("y ~ x1 + x2", frame, priors="equal")
    assert_frame_equal(updated.predict_proba(), expected.predict_proba())


def test_a_fit_is_a_snapshot(method):
    frame = mixed(0)
    fit = method(FORMULA, frame)
    before = copy.deepcopy(fit).predict_proba()
    frame.loc[:, "x1"] = 0.0
    assert_frame_equal(fit.predict_proba(), before)


def test_a_misspelt_keyword_is_refused(method):
    with pytest.raises((sd.StatdiscError, TypeError), match="prior"):
        method(FORMULA, mixed(0), prior="equal")


@pytest.mark.slow
def test_pickles_predict_the_same_in_another_process(tmp_path):
    frame, new = mixed(0), mixed(1)
    formula = "y ~ poly(x1, 2) + np.tanh(scale(x2)) + C(g)"
    fits = [quietly(method)(formula, frame) for method in METHODS.values()]
    fits.append(sd.tune(sd.knn(formula, frame), k=[3, 7]))
    for fit in fits:
        quietly(fit.summary)(sd.CV(3))
    (tmp_path / "in").write_bytes(pickle.dumps((fits, new)))
    script = (
        "import pickle; fits, new = pickle.load(open('in', 'rb'));"
        "pickle.dump([fit.predict_proba(new) for fit in fits], open('out', 'wb'))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for fit, proba in zip(fits, pickle.loads((tmp_path / "out").read_bytes()), strict=True):
        assert_frame_equal(proba, fit.predict_proba(new))


_NUMBERS = st.sampled_from([0.0, 1.0, -1.0, 2.0, 0.5, 1e-9, 1e12, np.nan])
_CELLS = st.sampled_from(
    [
        st.floats(-9, 9, width=16),
        _NUMBERS,
        st.integers(-2, 2),
        st.booleans(),
        st.sampled_from(["u", "v", "w", None]),
        st.sampled_from(["1", "2,5", "", np.inf, 3]),
    ]
)
_TERMS = st.sampled_from(
    [
        "a",
        "b",
        "a:b",
        "a*b",
        ".",
        "C(a)",
        "log(a)",
        "I(a^2)",
        "scale(b)",
        "poly(a,2)",
        "bs(b,df=4)",
        "ns(a,2)",
        "I(a>0)",
        "a/b",
        "0",
        "1",
    ]
)


@st.composite
def odd_frames(draw):
    rows = draw(st.integers(2, 14))
    column = partial(st.lists, min_size=rows, max_size=rows)
    return pd.DataFrame(
        {
            "y": draw(column(st.sampled_from("ppqqr"))),
            **{c: draw(column(draw(_CELLS))) for c in "ab"},
        }
    )


@pytest.mark.slowest
@given(odd_frames(), st.lists(_TERMS, min_size=1, max_size=2))
def test_any_frame_and_formula_gives_a_fit_or_our_error(method, frame, terms):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sd.StatdiscWarning)
        try:
            fit = method("y ~ " + " + ".join(terms), frame)
        except sd.StatdiscError:
            return
        assert_allclose(fit.predict_proba().dropna().sum(axis=1), 1)
        assert fit.summary(sd.CV(2)).as_text()
