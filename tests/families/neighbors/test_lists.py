"""The neighbours of many splits from shared lists, and tuning by them, against the refits."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import statdisc as sd
from statdisc.assess import refits
from statdisc.assess.plan import plan_of
from statdisc.families.neighbors.knn import KNN
from statdisc.learn.sample import Sample, Split
from statdisc.pipeline.pipeline import refit_scores
from statdisc.search.tune import Tuned
from tests.support import Literal, dataset

ROWS = 90


def one_row(X, column, value):
    """The column is 0 but for one row, so it is constant in many splits."""
    X[:, column] = value * (np.arange(len(X)) == 7)
    return X


KINDS = {
    "plain": lambda X, rng: X,
    "one column": lambda X, rng: X[:, :1],
    "ties": lambda X, rng: X.round(),
    "ties far from the origin": lambda X, rng: X.round() / 10 + 1e7,
    "rare levels": lambda X, rng: np.c_[X[:, :2], X[:, 2:] > 1.7],
    "long tails": lambda X, rng: X / rng.normal(size=X.shape) ** 3,
    "a level that vanishes": lambda X, rng: one_row(X, 0, 1),
    "a far value that vanishes": lambda X, rng: one_row(X, 0, 1e12),
    "clusters below single precision": lambda X, rng: 1e-7 * X + (X[:, :1] > 0),
    "other units": lambda X, rng: X * [1e-15, 1, 1e15, 1, 1],
    "a constant column": lambda X, rng: np.c_[X, np.full(len(X), 0.1)],
    "all equal": lambda X, rng: 0 * X,
}


def sample_of(kind, classes=3, **given):
    rng, y = np.random.default_rng(0), np.arange(ROWS) % classes
    X = KINDS[kind](rng.normal(size=(ROWS, 5)) + y[:, None] / 2, rng)
    return replace(Sample.from_arrays(X, y), **given)


def splits_of(sample):
    schemes = [sd.CV(3), sd.Subsample(2, 0.4), sd.Bootstrap(4)]
    splits = [split for scheme in schemes for split in plan_of(scheme, sample).splits]
    return [*splits, splits[-1]._replace(test=np.arange(ROWS))]


def assert_as_refitted(scores, method, sample, split):
    literal = refit_scores(method, *sample.split(split))
    assert_allclose(scores.proba, literal.proba, atol=1e-14)
    assert_array_equal(scores.tiebreak, literal.tiebreak)


WEIGHTED = {"weights": np.linspace(0.2, 3, ROWS), "given_priors": np.array([0.2, 0.5, 0.3])}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("scale", "given"), [(True, {"classes": 2}), (True, WEIGHTED), (False, {})]
)
def test_lists_equal_the_refits(kind, scale, given):
    sample, methods = sample_of(kind, **given), [KNN(k, scale=scale) for k in (4, 1, 12, 4)]
    splits = splits_of(sample)
    for split, found in zip(splits, KNN.path_shortcut(methods, sample)(splits), strict=True):
        for method, scores in zip(methods, found, strict=True):
            assert_as_refitted(scores, method, sample, split)


def test_lists_decline_what_they_cannot_do():
    sample, split = sample_of("plain"), Split(np.arange(60), np.arange(60, ROWS))
    short, one_class = (split._replace(train=rows) for rows in (np.arange(19), split.train[::3]))
    weighed = replace(sample, given_priors=WEIGHTED["given_priors"])
    *declined, (scores,) = KNN.path_shortcut([KNN(20)], weighed)([short, one_class, split])
    assert declined == [None, None]
    assert_as_refitted(scores, KNN(20), weighed, split)
    for faint in (sample.X * 1e-200, 0.3 + (sample.X > 0) * 1e-16):
        assert KNN.path_shortcut([KNN()], replace(sample, X=faint))([split]) == [None]
    assert KNN.path_shortcut([KNN()], replace(sample, X=sample.X * 1e200)) is None
    assert KNN.path_shortcut([KNN(metric="manhattan")], sample) is None
    assert KNN.path_shortcut([KNN(), KNN(scale=False)], sample) is None


@pytest.mark.parametrize("k", [1, 2], ids=["the last voter", "the nearer class"])
@pytest.mark.parametrize(("slacks", "declined"), [(0, False), (1, True), (4, False)])
def test_lists_decline_a_tie_that_rounding_could_settle(k, slacks, declined):
    x = 2.0**30 + np.array([-1, 1 + slacks * 2.0**-20, 50, -60, 0])  # the slack is 2 ** -20
    sample = Sample.from_arrays(x[:, None], np.arange(5) % 2)
    (found,) = KNN.path_shortcut([KNN(k)], sample)([Split(np.arange(4), np.array([4]))])
    assert (found is None) == declined


@pytest.mark.parametrize(
    ("kind", "keywords", "given"),
    [
        ("plain", {}, {}),
        ("ties", {"how": sd.Subsample(3)}, {"classes": 2}),
        ("rare levels", {"how": sd.CV(3, repeats=2)}, {"groups": np.arange(ROWS) // 4}),
        ("plain", {"by": "cost"}, WEIGHTED | {"costs": np.triu(np.full((3, 3), 3.0), 1) + 1}),
    ],
)
def test_tuning_by_lists_equals_the_search_in_each_split(kind, keywords, given):
    sample, tuned = sample_of(kind, **given), Tuned(KNN(), {"k": [1, 2, 5, 9, 14]}, **keywords)
    shortcut = tuned.shortcut(sample)
    for split in splits_of(sample):
        assert_as_refitted(shortcut(split), tuned, sample, split)


@pytest.mark.parametrize("keywords", [{"by": "auc"}, {"rule": "1se"}, {"how": "bootstrap"}])
def test_other_tuning_is_literal(keywords):
    assert Tuned(KNN(), {"k": [1, 2]}, **keywords).shortcut(sample_of("plain")) is None


def test_tuning_declines_a_split_whose_weights_become_cases():
    sample = sample_of("plain", weights=np.r_[0.5, np.full(ROWS - 1, 2.0)])
    shortcut = Tuned(KNN(), {"k": [1, 2]}).shortcut(sample)
    assert shortcut(Split(np.arange(1, 60), np.arange(60, ROWS))) is None


def test_credit_needs_no_refit_and_has_the_same_errors(monkeypatch):
    data, how = dataset("credit")[:600], sd.Bootstrap(25)
    fit = sd.knn("risk ~ .", data, priors="equal")
    literal = sd.fit("risk ~ .", data, method=Indicated(KNN()), priors="equal").errors(how)
    monkeypatch.setattr(refits, "refit_scores", None)
    assert fit.errors(how).table.equals(literal.table)


class Indicated(Literal):
    coding = "indicators"


def test_one_cross_validation_does_not_wait_for_the_lists(monkeypatch):
    monkeypatch.setattr(KNN, "path_shortcut", None)
    assert 0.2 < sd.knn("risk ~ .", dataset("credit")[:600]).error("cv").rate < 0.4
