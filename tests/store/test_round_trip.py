"""A saved fit gives the answers of the fit, and holds nothing that it does not need."""

import datetime
import decimal
import enum
import json
import os
import pickle
import subprocess
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import patsy  # noqa: F401 (for a formula)
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy import special
from scipy.stats import norm
from sklearn.naive_bayes import GaussianNB

import statdisc as sd
from statdisc.calls.family import as_method
from tests.released.calls import FITS, flatten, members
from tests.support import Literal, blobs, dataset, hostile, mixed, near, noise, quietly
from tests.support.methods import BUILT_IN, FUNCTIONS

FORMULA = "y ~ ns(x1, df=2) + x2 + g"
GIVEN = {"costs": {("a", "b"): 3}, "priors": [0.3, 0.3, 0.4]}
KEEP_ROWS = ("knn", "kda", "svm", "kernel naive_bayes")
assert_same = partial(assert_frame_equal, check_exact=False, rtol=0, atol=1e-12)


@pytest.fixture(scope="module")
def again(tmp_path_factory):
    """Saves a fit and loads it."""
    path = tmp_path_factory.mktemp("saved") / "fit.json"

    def save_and_load(fit, **functions):
        quietly(fit.save)(path)
        return sd.load(path, functions)

    return save_and_load


def holed(seed):
    frame = mixed(seed).assign(w=np.arange(90) % 3 + 1)
    frame.loc[[3, 50], "x1"], frame.loc[8, "g"] = np.nan, None
    return frame


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_loaded_fit_answers_and_prints_as_the_fit_did(again, name):
    fit, new = quietly(BUILT_IN[name])(FORMULA, holed(0), weights="w", **GIVEN), holed(1)
    summary = quietly(fit.summary)().as_text()
    proba, decisions, cases = fit.predict_proba(new), fit.predict(new), fit.cases(new)
    error, once = repr(fit.error(new)), again(fit)
    for loaded in (once, again(once), pickle.loads(pickle.dumps(once))):
        assert type(loaded) is type(fit)
        assert_same(loaded.predict_proba(new), proba)
        assert_series_equal(loaded.predict(new), decisions)
        assert_same(loaded.cases(new), cases)
        assert repr(loaded.error(new)) == error
        assert repr(loaded) == repr(fit)
        assert quietly(loaded.summary)().as_text() == summary


@pytest.mark.parametrize("name", [*BUILT_IN, "barely shrunk"])
def test_nearly_collinear_columns_give_the_same_probabilities(again, name):
    frame = noise(0, 300, 12)
    frame.iloc[:, 1:-1] = frame[["x0"]].to_numpy() + 1e-5 * frame.iloc[:, 1:-1]
    fit = quietly(BUILT_IN.get(name, partial(sd.rda, shrinkage=1e-10)))("y ~ .", frame)
    loaded = again(fit)
    for new in (frame, frame[:1], frame[5:9]):
        assert_allclose(loaded.predict_proba(new), fit.predict_proba(new), rtol=0, atol=1e-13)


@pytest.mark.parametrize("name", [name for name in FITS if name != "fit"])
def test_each_member_is_the_fits_or_says_that_it_needs_the_rows(again, name):
    function, keywords, names = FITS[name]
    fit = quietly(getattr(sd, function))(FORMULA, mixed(0), **keywords)
    loaded, refused = again(fit), set()
    for member in set(names.split()) - {"errors"}:
        try:
            found = dict(flatten(members(loaded, member)))
        except sd.StatdiscError as error:
            assert "needs the learning rows" in str(error)
            refused.add(member)
        else:
            expected = flatten(members(fit, member))
            assert found == {path: near(values, 1e-12) for path, values in expected}
    own_rows = {
        "transform",
        "neighbors",
        "decision_values",
        "typicality",
        "mahalanobis",
    }  # each works on new data
    own_rows |= {"anova"} if function == "multilogit" else set()
    assert refused <= {*own_rows, "normality", "margins", "feature_measures", "outliers"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_plot_draws_or_says_that_it_needs_the_rows(again, name):
    loaded = again(quietly(FUNCTIONS[name])(FORMULA, mixed(0)))
    for kind in {"errors", "regions", "roc", *loaded._plots()}:
        if kind in ("regions", "roc", "scores", "margins", "densities"):
            with pytest.raises(sd.StatdiscError, match="needs the learning rows"):
                loaded.plot(kind)
        else:
            assert loaded.plot(kind).has_data()


def test_what_takes_new_data_works_on_a_loaded_fit(again):
    fits = [method(FORMULA, mixed(0)) for method in (sd.lda, sd.svm, sd.knn)]
    loaded, new = list(map(again, fits)), mixed(1)
    for fit, copy, member in zip(
        fits, loaded, ["transform", "decision_values", "neighbors"], strict=True
    ):
        assert_same(getattr(copy, member)(new), getattr(fit, member)(new))
    assert_same(sd.compare(loaded, new).pairs, sd.compare(fits, new).pairs)
    assert loaded[0].plot("roc", how=new).has_data()
    population = sd.Population({"a": norm(0), "b": norm(2)})
    fit = sd.lda("y ~ x1", population.sample(50))
    assert population.true_error(again(fit), 500) == population.true_error(fit, 500)


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.predict(),
        lambda fit: fit.cases(),
        lambda fit: fit.error("loo"),
        lambda fit: fit.error().proba,
        lambda fit: fit.error(sd.CV(seed=1)),
        lambda fit: fit.summary("oob"),
        lambda fit: fit.update(cp=0),
        lambda fit: fit.prune(0.5),
        lambda fit: sd.tune(fit, cp=[0, 1]),
        lambda fit: sd.compare([fit, fit]),
        lambda fit: sd.learning_curve(blobs(), fit, 20),
    ],
)
def test_what_needs_the_rows_says_so(again, call):
    fit = sd.tree("y ~ .", blobs())
    fit.error()
    with pytest.raises(sd.StatdiscError, match="needs the learning rows"):
        call(again(fit))


def test_the_estimates_made_before_saving_are_kept(again):
    frame = blobs().assign(site=np.arange(120) // 10)
    fit = sd.qda("y ~ x1 + x2", frame, **GIVEN)
    assert "No honest error was estimated" in repr(again(fit).summary())
    fit.error(sd.CV(4, groups=frame["site"]))
    assert "4-fold CV, grouped" in again(fit).summary().tables["Error rates"].index
    fit = fit.update()
    fit.summary()
    table = fit.errors()
    assert repr(again(fit).errors()) == repr(table)
    for how in (sd.CV(3, groups="site"), sd.NestedCV(3, 2), sd.Bootstrap(np.int64(5), "optimism")):
        expected = fit.error(how)
        assert repr(again(fit).error(how)) == repr(expected)
        assert again(fit).error(how).conf_int(0.2) == expected.conf_int(0.2)


def test_a_search_keeps_its_record_and_only_the_columns_that_it_chose(again):
    chosen = sd.stepwise("y ~ .", mixed(0).assign(unchosen=np.arange(90) % 7), sd.multilogit, "bic")
    fit = sd.tune(chosen, sd.CV(3), penalty=[None, "firth", 2.5], size=[2])
    loaded = again(fit)
    assert (loaded.best, loaded.selected) == (fit.best, fit.selected)
    assert_same(loaded.tuning, fit.tuning)
    assert_same(loaded.steps, fit.steps)
    assert_same(loaded.predict_proba(mixed(1)[fit.selected]), fit.predict_proba(mixed(1)))
    assert loaded.plot("tuning").has_data()


def numbers_in(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from numbers_in(item)
    elif isinstance(value, float):
        yield value


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_only_a_rule_that_is_its_rows_grows_with_them_and_it_warns(tmp_path, name):
    def saved(copies):
        frame = pd.concat([mixed(seed) for seed in range(copies)])
        frame.index = [f"Patient {k}" for k in range(len(frame))]
        frame = frame.assign(surname=frame.index, income=987654.321)
        fit = quietly(BUILT_IN[name])("y ~ scale(x1) + x2 + g", frame)
        quietly(fit.error)(sd.CV(5))
        with warnings.catch_warnings(record=True, action="always") as caught:
            fit.save(tmp_path / "fit.json")
        assert ["consists of learning rows" in str(w.message) for w in caught] == expected
        return frame, (tmp_path / "fit.json").read_text()

    expected = [True] if name.endswith(KEEP_ROWS) else []
    (_, small), (frame, large) = saved(1), saved(5)
    assert not [word for word in ("Patient", "surname", "income", "987654.3") if word in large]
    if not expected:
        cuts = 20 if name == "c45" else 0  # its cuts are values that occur
        assert frame["x2"].isin(set(numbers_in(json.loads(large)))).sum() <= cuts
        assert len(large) < (2.5 if name in ("tree", "c45") else 1.15) * len(small)


@pytest.mark.slow
def test_lda_on_100000_rows_takes_under_50_kb(tmp_path):
    fit = sd.lda("y ~ .", noise(0, 100_000, 20).assign(y=np.arange(100_000) % 10))
    fit.summary()
    fit.save(tmp_path / "fit.json")
    assert (tmp_path / "fit.json").stat().st_size < 50_000


@pytest.mark.slow
def test_a_rule_scores_new_cases_in_a_process_that_never_saw_the_data(tmp_path):
    credit = dataset("credit")
    formula, costs = "risk ~ ns(age, df=3) + log(amount) + housing", {("bad", "good"): 5}
    fit = sd.multilogit(formula, credit[:900], costs=costs)
    fit.save(tmp_path / "rule.json")
    credit[900:].drop(columns="risk").to_csv(tmp_path / "new.csv")
    script = "import pandas, statdisc; new = pandas.read_csv('new.csv');"
    script += "print(*statdisc.load('rule.json').predict(new))"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == fit.predict(credit[900:]).tolist()


def frame_of_every_type(seed):
    frame = mixed(seed).assign(k=np.arange(90) % 5, b=np.arange(90) % 4 == 0)
    frame["day"] = pd.date_range("2020", periods=90, freq="20D")
    frame["size"] = pd.Categorical(list("sml") * 30, list("smlx"), ordered=True)
    frame.loc[5, "x1"] = np.nan
    return frame


def halved(x, by=2):
    return x / by


SCORES = {"u": 1, "v": 5, "w": 2}
SAVABLE = """
bs(x1, df=5, degree=2); ns(x1, knots=c(0, 1)); poly(x1, 3); poly(x1, 2, raw=True); scale(x1)
center(x1):g; standardize(log(k + 1)); cr(x1, df=3, constraints='center'); cc(x=x1, df=4)
te(cr(x1, df=3), cc(x2, df=3)); scale(poly(x1, 2)); I((x1 - x1.mean()) / (x1.std() or 1))
I(x1 > median(x1)); I(x1 / max(x2) - sd(x2)); I(x1 - x1.describe()['mean']); I(-x1^2 + k %% 2)
I(b + b * x1); I(~b & (k >= 2)); ifelse(g == 'u', x1, pi); pmax(x1, 0); log(k + 1, base=2)
np.where(b, x1, np.nan); np.clip(x1, -np.inf, 1); round(x1); is.na(x1); x1.fillna(x1.median())
g.map(SCORES); g.map(x2.groupby(g).mean()); g.isin({'u', 'z'}); g.isin(x2.groupby(g).max().index)
g.str.upper(); C(k.astype(str)); I(size > 's'); size.cat.codes; day.dt.year
pd.cut(x1, [-9, 0, 9], labels=['low', 'high']); I(day > pd.Timestamp('2022'))
np.digitize(x1, np.quantile(x2, [0.3, 0.6])); factor(k); C(k, Poly); C(g, patsy.Helmert)
C(g, contrast=[[1], [2], [4]]); C(k, levels=range(4, -1, -1)); relevel(g, 'w'); g:size; x1:g:b
halved(x1, by=x2.std()); x1.apply(halved); x1.map(halved); special.expit(scale(x1))
"""


@pytest.mark.parametrize("term", SAVABLE.strip().replace("\n", "; ").split("; "))
def test_a_term_is_saved_with_what_it_learned(again, term):
    new = frame_of_every_type(1).assign(size=lambda d: d["size"].astype(str))[::-3]
    for method in (partial(sd.multilogit, penalty=1), sd.naive_bayes):
        with warnings.catch_warnings(action="ignore", category=sd.StatdiscWarning):
            fit = method(f"y ~ {term} + x2", frame_of_every_type(0), missing="drop")
        loaded = again(fit, **{"halved": halved, "special.expit": special.expit})
        assert_same(quietly(loaded.predict_proba)(new), quietly(fit.predict_proba)(new))


def combined(parts):
    signs = st.sampled_from(["+", "-", "*", "/", ">", "=="])
    calls = st.sampled_from(["scale", "abs", "np.tanh", "mean", "center", "I", "-", "round"])
    return st.builds("({} {} {})".format, parts, signs, parts) | st.builds(
        "{}(x2 * {})".format, calls, parts
    )


@pytest.mark.slowest
@settings(max_examples=120)
@given(st.recursive(st.sampled_from(["x1", "x2", "k", "b", "2", "0.5"]), combined, max_leaves=6))
def test_any_arithmetic_that_fits_is_saved(again, term):
    with warnings.catch_warnings(action="ignore", category=sd.StatdiscWarning):
        try:
            fit = sd.naive_bayes(f"y ~ I(x1 + {term}) + x2", frame_of_every_type(0))
            expected = fit.predict_proba(frame_of_every_type(1))
        except sd.StatdiscError:
            return
        assert_same(again(fit).predict_proba(frame_of_every_type(1)), expected)


def test_a_sum_of_300_columns_is_saved(again):
    frame = noise(0, 40, 300)
    fit = sd.lda(f"y ~ I({'+'.join(frame.columns[:-1])})", frame)
    assert_allclose(
        again(fit).means.iloc[:, 0], frame.set_index("y").sum(axis=1).groupby("y").mean()
    )
    assert_same(again(fit).predict_proba(frame), fit.predict_proba())


def test_matrices_in_scope_become_inputs_and_stay_out_of_the_file(again):
    y, X = blobs()["y"], blobs()[["x1", "x2"]].to_numpy()  # noqa: F841
    fit = sd.qda("y ~ scale(X)")
    assert_same(again(fit).predict_proba({"X": X}), fit.predict_proba())


@pytest.mark.parametrize(
    "labels",
    [
        [2, 10**15 + 1, -1],
        [0.5, 1.0, 2.0],
        ["NaN", "1", 'é"\\\n[[{花'],
        [b"a", b"\xff", b"c"],
        [("a", 1), ("a", 2), ("b", 1)],
        list(pd.interval_range(0, 3)),
        [pd.Interval(-np.inf, 0.5), pd.Interval(0.5, 1.0), pd.Interval(1.0, np.inf)],
        [datetime.date(2020, 1, d) for d in (1, 2, 3)],
        list(pd.date_range("2020", periods=3)),
        [decimal.Decimal(text) for text in ("0.1", "0.2", "3")],
        [True, False, True],
    ],
    ids=repr,
)
def test_labels_keep_their_values_and_types(again, labels):
    frame = mixed(0)
    for column, old in (("y", "abc"), ("g", "uvw")):
        values = pd.Series([labels[old.index(label)] for label in frame[column]], dtype=object)
        frame[column] = values.astype("category")
    fit = quietly(sd.multilogit)("y ~ x1 + g", frame, reference=labels[1], penalty=1)
    loaded = again(fit)
    assert [(c, type(c)) for c in loaded.classes] == [(c, type(c)) for c in fit.classes]
    assert_same(loaded.params, fit.params)
    assert loaded.predict(frame).tolist() == fit.predict().tolist()
    assert loaded.error(frame).rate == fit.error(frame).rate


def test_text_that_looks_like_markup_stays_as_it_is(again):
    fit = quietly(sd.tree)("y ~ .", hostile())
    assert again(fit).summary(None).as_html() == fit.summary(None).as_html()


def test_a_loaded_fit_checks_new_data_as_the_fit_did(again):
    loaded = again(sd.lda(FORMULA, mixed(0)))
    with pytest.raises(sd.StatdiscError, match="no column 'x1'"):
        loaded.predict(mixed(1).drop(columns="x1"))
    with pytest.raises(sd.StatdiscError, match="'g' has 'new'"):
        loaded.predict(mixed(1).assign(g="new"))
    with pytest.raises(sd.StatdiscError, match="numbers as text"):
        loaded.predict(mixed(1).assign(x1="1,5"))


@pytest.mark.parametrize(
    "fit",
    [
        lambda: sd.multilogit("species ~ .", dataset("iris")),  # separated
        lambda: sd.multilogit("y ~ 1", blobs()),
        lambda: sd.multilogit("y ~ g + x1 - 1", mixed(0)),
        lambda: sd.multilogit("y ~ .", noise(0, 20, 50), penalty=1),
        lambda: sd.lda("y ~ .", noise(0, 20, 50), shrinkage="auto"),
        lambda: sd.rda("y ~ .", noise(0, 20, 50)),
        lambda: sd.lda("y ~ . + I(x1 + x2)", blobs().assign(one=1)),
        lambda: sd.lda("y ~ .", blobs()[:81]),  # a class of one row has no Box's M
        lambda: sd.qda(
            "y ~ .", blobs().assign(x1=lambda d: d["x1"] * 1e-80, x2=lambda d: d["x2"] + 1e9)
        ),
        lambda: sd.tree("y ~ .", blobs(), cp=1),
        lambda: sd.c45("y ~ .", noise(0, 8, 1), min_leaf=8),
        lambda: sd.kda("y ~ g", mixed(0)),
        lambda: sd.naive_bayes("y ~ g", mixed(0), density="kernel"),
        lambda: sd.knn("y ~ .", blobs(), metric="minkowski", p=np.inf),
        lambda: sd.stepwise("y ~ .", blobs(), sd.qda, enter=0),
        lambda: sd.lda("I(y == 'a') ~ x1", blobs(), subset=blobs()["x2"] > -1),
    ],
)
def test_awkward_fits_are_saved(again, fit):
    fit = quietly(fit)()
    data, summary = fit._origin.design.frame.table, quietly(fit.summary)()
    assert quietly(again(fit).summary)().tables.keys() == summary.tables.keys()
    assert repr(again(fit).summary(None)) == repr(fit.summary(None))
    assert_same(again(fit).predict_proba(data), fit.predict_proba(data))


def test_a_users_function_is_asked_for_by_name(tmp_path):
    sd.lda("y ~ halved(x1) + x2", blobs()).save(tmp_path / "fit.json")
    with pytest.raises(sd.StatdiscError, match=r"calls 'halved'.*functions=\{'halved': "):
        sd.load(tmp_path / "fit.json")
    with pytest.raises(sd.StatdiscError, match="functions must map names"):
        sd.load(tmp_path / "fit.json", [halved])


class Colour(enum.Enum):
    RED, BLUE = 1, 2


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("x1.apply(lambda v: v**3)", "lambda"),
        ("I([v**3 for v in x1])", "Python that a file cannot hold"),
        ("np.vectorize(halved)(x1)", "Python that a file cannot hold"),
        ("np.sinc(x1)", "np.sinc is not an operation"),
        ("x1.apply('abs')", r"apply\(\) is not an operation"),
        ("pow(x1, 2)", "pow is not an operation"),
        ("patsy.bs(x1, df=3)", "only statdisc's own"),
        ("np.clip(x1, *(0, 1))", "star"),
        ("colour", "is a Colour"),
        ("I(x1" + " - x2 + x1" * 35 + ")", "nest too deeply"),
    ],
)
def test_what_no_file_can_hold_is_refused_by_name_and_nothing_is_written(tmp_path, term, cause):
    frame = blobs().assign(colour=pd.Categorical([Colour.RED, Colour.BLUE] * 60))
    with pytest.raises(sd.StatdiscError, match=cause) as refusal:
        sd.lda(f"y ~ {term}", frame).save(tmp_path / "fit.json")
    assert term[:20] in str(refusal.value)
    assert not list(tmp_path.iterdir())


def test_a_term_whose_stored_form_differs_is_refused(tmp_path):
    def both(x):
        return pd.Series([x, x**2])  # apply makes columns of this, and map does not

    with pytest.raises(sd.StatdiscError, match=r"'x1.apply\(both\)' cannot be saved"):
        sd.lda("y ~ x1.apply(both)", blobs()).save(tmp_path / "fit.json")


@pytest.mark.parametrize("method", [GaussianNB(), Literal(as_method(sd.lda))])
def test_a_method_of_the_users_is_refused_by_name(tmp_path, method):
    for fit in (sd.fit("y ~ .", blobs(), method=method), sd.stepwise("y ~ .", blobs(), method)):
        with pytest.raises(sd.StatdiscError, match=f"{type(method).__name__} cannot be saved"):
            fit.save(tmp_path / "fit.json")


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_save_that_fails_leaves_the_old_file(tmp_path, monkeypatch, failure):
    def fail(_):
        raise failure

    path = tmp_path / "fit.json"
    sd.lda("y ~ x1", blobs()).save(path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(sd.StatdiscError if isinstance(failure, OSError) else KeyboardInterrupt):
        sd.lda("y ~ x2", blobs()).save(path)
    assert sd.load(path).formula == "y ~ x1"
    assert list(tmp_path.iterdir()) == [path]


def test_saving_keeps_a_files_permissions_and_refuses_what_is_no_file(tmp_path):
    fit, path = sd.lda("y ~ .", blobs()), tmp_path / "fit.json"
    path.touch(0o600)
    fit.save(str(path))
    assert path.stat().st_mode & 0o777 == 0o600
    for wrong, cause in [
        (tmp_path, "not a file"),
        (path / "x", "cannot be written"),
        (3, "path must"),
    ]:
        with pytest.raises(sd.StatdiscError, match=cause):
            fit.save(wrong)
