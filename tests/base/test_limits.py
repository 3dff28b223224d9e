"""Many rows, columns or classes: a call holds only what its job needs, or names a limit."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import statdisc as sd
from benchmarks.harness import peak_megabytes
from statdisc.base import limits
from statdisc.families.gaussian import typicality
from statdisc.families.logit.basis import Basis
from statdisc.families.pls import components
from statdisc.families.svm import calibration
from statdisc.families.svm.calibration import fit_sigmoids
from statdisc.frames.frame import Frame
from statdisc.pipeline import pipeline as predictor
from tests.support import on_linux, run

pytestmark = pytest.mark.filterwarnings("ignore::statdisc.StatdiscWarning")


def classes(g, each=8, p=2):
    rng, y = np.random.default_rng(0), np.arange(g * each) % g
    X = rng.normal(size=(g, p))[y] + rng.normal(size=(len(y), p))
    return pd.concat([pd.DataFrame(X).add_prefix("x"), pd.Series(y, name="y")], axis=1)


@cache
def fitted(method, g, formula="y ~ ."):
    return method(formula, classes(g))


def calls_of(monkeypatch, owner, name):
    """The arguments of each later call of a function."""
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or function(*a, **k))
    return calls


def test_the_tests_of_proportional_odds_factor_no_large_matrix_twice(monkeypatch):
    solved, inverted = (calls_of(monkeypatch, np.linalg, name) for name in ("solve", "pinv"))
    tests = sd.ordinal("y ~ .", classes(60, p=6)).proportional_odds()
    assert tests["df"].tolist() == [58 * 6, *[58] * 6]
    assert len(solved) == 2 and not inverted  # once for each kind of information


def test_nor_do_they_hold_the_rows_by_classes(monkeypatch):
    data = classes(100, 200)
    sd.ordinal("y ~ .", classes(3)).proportional_odds()
    assert peak_megabytes(sd.ordinal("y ~ .", data).proportional_odds) < 16
    monkeypatch.setattr(limits, "TABLE_CELLS", 1_000_000)
    with pytest.raises(sd.StatdiscError, match="1,000,000 rows times thresholds"):
        sd.ordinal("y ~ .", data).proportional_odds()


@cache
def crowd():
    return classes(1_000, 600)


BY_CLASS = ["predict_proba", "predict_set", "cases", "typicality", "mahalanobis"]


@pytest.mark.parametrize("member", BY_CLASS)
def test_too_many_rows_by_classes_are_refused_before_they_are_held(member):
    def refused(call, *new):
        with pytest.raises(sd.StatdiscError, match=r"600,000,000 cells; the limit is 500,000,000"):
            call(*new)

    new, fit = crowd(), fitted(sd.lda, 1_000)
    assert peak_megabytes(lambda: refused(getattr(fit, member), new)) < 100
    if member != "predict_set":
        refused(getattr(sd.lda("y ~ .", new), member))


def test_so_are_those_of_other_calls(monkeypatch):
    data, X = classes(4, p=3), classes(4, p=3).drop(columns="y")
    model, svm = sd.Classifier(sd.lda).fit(X, data["y"]), sd.svm("y ~ .", data)
    monkeypatch.setattr(predictor, "_CELLS", 40)
    monkeypatch.setattr(limits, "CELLS", 95)
    for call in (model.predict_proba, model.decision_function, model.fit_.transform):
        with pytest.raises(sd.StatdiscError, match="Pass fewer rows"):
            call(X)
    with pytest.raises(sd.StatdiscError, match="pairs of classes"):
        svm.decision_values(X[:20])
    assert len(model.predict(X)) == 32


@pytest.mark.parametrize(
    ("fit", "limit"),
    [
        *((method, "100,000,000") for method in (sd.lasso, sd.plsda, sd.svm)),
        (lambda *given: sd.lda(*given, robust=True), "100,000,000"),
        (lambda *given: sd.ordinal(*given, penalty="firth"), "100,000,000"),
        (lambda *given: sd.calibrate(sd.lda(*given)), "20,000,000"),
    ],
)
def test_a_fit_that_would_hold_too_many_rows_by_classes_is_refused(fit, limit):
    def refused():
        with pytest.raises(sd.StatdiscError, match=f"limit is {limit}"):
            fit("y ~ .", data)

    data = crowd()[:101_000]
    assert peak_megabytes(refused) < 100


@pytest.mark.slow
def test_work_in_parts_holds_less_and_finds_the_same(monkeypatch):
    data = classes(100, 60, 12)
    new = data.assign(x0=data["x0"].mask(data.index == 5), y=data["y"].mask(data.index == 5000))
    fit = sd.lda("y ~ .", data)
    fit.predict_set(data[:1])
    calls = [
        lambda: fit.cases(new),
        lambda: fit.predict_set(new),
        lambda: sd.lda("y ~ .", data, shrinkage=0.1).typicality(data[:3]),
        lambda: sd.plsda("y ~ .", data).path,
    ]

    def run(cells):
        for module in (predictor, typicality, components):
            monkeypatch.setattr(module, "_CELLS", cells)
        tables = []
        return tables, [peak_megabytes(lambda call=call: tables.append(call())) for call in calls]

    for expected, most, found, held in zip(*run(10**9), *run(30_000), strict=True):
        assert_frame_equal(found, expected)
        assert held < 0.6 * most


def test_a_path_of_components_is_the_same_in_parts(monkeypatch):
    fit, grid = sd.plsda("y ~ .", classes(3, 20, 5)), {"components": [1, 3, 9]}
    expected = [fit.update(components=k).error().brier for k in (1, 3, 5)]
    monkeypatch.setattr(components, "_CELLS", 30)
    assert_allclose(sd.tune(fit, by="brier", **grid).tuning["brier"], expected)


def test_no_marginal_effect_goes_through_all_columns(monkeypatch):
    fit = sd.multilogit("y ~ .", classes(2, 10, 100), penalty=1)
    fit.summary(None)
    whitened = calls_of(monkeypatch, Basis, "whitened")
    copied = calls_of(monkeypatch, Frame, "with_columns")
    assert len(fit.margins()) == 200
    assert len(whitened) == 1 and max(len(frame.names) for frame, _ in copied) == 1


def test_the_covariance_of_a_wide_ridge_is_refused():
    with pytest.raises(sd.StatdiscError, match="limit is 100,000,000"):
        sd.multilogit("y ~ .", classes(4, 5, 3_400), penalty=1).cov_params()


def test_sigmoids_fitted_together_are_those_of_each_pair_alone(monkeypatch):
    calls = calls_of(monkeypatch, calibration, "fit_sigmoids")
    sd.svm("y ~ .", classes(6)[3:], weights=np.arange(45) % 3 + 1)
    assert len(calls) == 5
    *columns, sizes = calls[0]
    pairs = zip(*(np.split(column, sizes.cumsum()[:-1]) for column in columns), strict=True)
    alone = [fit_sigmoids(*pair, np.array([len(pair[0])])) for pair in pairs]
    assert_allclose(fit_sigmoids(*calls[0]), np.hstack(alone), atol=1e-12)


@pytest.mark.parametrize("method", [sd.tree, sd.c45])
def test_a_tree_of_too_many_nodes_by_classes_is_refused(monkeypatch, method):
    monkeypatch.setattr(limits, "TABLE_CELLS", 300)
    with pytest.raises(sd.StatdiscError, match=r"nodes by classes.*the limit is 300"):
        method("y ~ .", classes(40))


CAPPED = """
import resource; resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
import json, warnings, numpy as np, pandas as pd, statdisc as sd
from tests.support import noise, survey
warnings.simplefilter("ignore", sd.StatdiscWarning)
d, many = survey(), noise(0, 100_000, 2).assign(y=pd.Categorical(np.arange(100_000) % 1000))
flags = (noise(0, 300, 12) > 0).add_prefix("f")
found = {}
for call in CALLS:
    try:
        found[call] = bool(repr(eval(call)))
    except sd.StatdiscError as error:
        found[call] = str(error)
print(json.dumps(found))
"""
#: A call, and the limit that its refusal names; None if it has a result.
SIZES = {
    "sd.Bootstrap(10**9)": "1,000,000",
    "sd.Subsample(10**9)": "1,000,000",
    "sd.lda('y ~ .', d).error(sd.CV(repeats=10**6))": "1,000,000",
    "sd.lda('y ~ .', d).error(sd.NestedCV(repeats=10**6))": "1,000,000",
    "sd.tree('y ~ .', d, folds=10**9)": "1,000,000",
    "sd.tree('y ~ .', d, folds=10**6).cp_table": None,
    "sd.feature_measures('y ~ .', d, permutations=10**10)": "1,000,000",
    "sd.measure_study({'d': d}, 'y', subsets=10**10)": "1,000,000",
    "sd.lda('y ~ cr(x1, df=100000)', d)": "200",
    "sd.lda('y ~ bs(x1, knots=seq(0, 1, 1e-5))', d)": "200",
    "sd.lda('y ~ poly(x1, x2, age, degree=30)', d)": "200",
    "sd.lda('y ~ te(cr(x1, df=100), cr(x2, df=100))', d)": "5,000",
    "sd.lda('y ~ I(kids %in% 1:1e9)', d)": "1,000,000",
    "sd.lda('y ~ interaction(x1, x2, age)', d)": "10,000",
    "sd.lda('y ~ I(x1 + 9^9^9)', d)": "infinite",
    "sd.lda('y ~ .', many).summary()": "20,000,000",
    "sd.lda('y ~ .', many).predict()": None,
    "sd.lda('y ~ .', d, weights=np.full(120, 1e18))": "1e+15",
    "sd.tree('y ~ .', d, weights=np.full(120, 1e40))": "1e+15",
    "sd.lda('y ~ .', d, weights=np.full(120, 8e12)).summary()": None,
    "sd.lda('y ~ .', noise(0, 20, 10_001), shrinkage=0.5).covariance": "100,000,000",
    "sd.knn('y ~ .', noise(0, 60_000, 2), k=50_000).neighbors()": "100,000,000",
    "sd.lda('fy ~ ' + ':'.join(flags.columns[:12]), flags, shrinkage=0.5)": None,
}


@pytest.mark.slow
@on_linux
def test_every_size_gives_a_result_or_names_its_limit_under_a_memory_cap():
    done = run(CAPPED.replace("CALLS", repr(list(SIZES))), OPENBLAS_NUM_THREADS="1")
    assert not done.returncode, done.stderr
    for call, outcome in json.loads(done.stdout).items():
        assert outcome is True if SIZES[call] is None else SIZES[call] in str(outcome), call


@pytest.mark.slow
@on_linux
def test_heavy_weights_are_not_written_out_for_a_summary():
    script = """
import tracemalloc, statdisc as sd
from tests.support import noise
fit = sd.lda("y ~ .", noise(0, 20, 2).assign(w=250_000), weights="w")
tracemalloc.start()
fit.summary()
print(tracemalloc.get_traced_memory()[1])
"""
    assert int(run(script).stdout) < 400e6
