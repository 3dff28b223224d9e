"""Selection by the l^p measure."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from pytest import approx

import statdisc as sd
from tests.support import blobs, dataset

SEARCHES = ["forward", "backward", "exhaustive", "consistency"]
quiet = pytest.mark.filterwarnings("ignore::statdisc.StatdiscWarning")


def xor(noise, rows=5000):
    bits = np.random.default_rng(0).integers(2, size=(rows, noise + 2)).astype(bool)
    frame = pd.DataFrame(bits).add_prefix("x")
    return frame.assign(y=frame["x3"] ^ frame["x7"])


class Plain:
    """The searches as they are defined, with a table for every measure."""

    def __init__(self, frame, p, size, threshold):
        self.frame, self.p, self.size = frame, p, size or 5
        uncertainty = sd.feature_measures("y ~ .", frame).table["sym_uncertainty"].round(12)
        self.ranked = sorted(uncertainty.index, key=lambda term: (-uncertainty[term], term))
        self.goal = self.measure(self.ranked) + threshold + 1e-12

    def measure(self, terms):
        table = np.zeros((2 ** len(terms), 3))
        patterns = self.frame[list(terms)].to_numpy(int) @ 2 ** np.arange(len(terms))
        np.add.at(table, (patterns, self.frame["y"]), 1)
        return round(sd.lp_distance(table, self.p), 12)

    def backward(self, held=None):
        held = self.ranked if held is None else held
        while held:
            fewer = min(([t for t in held if t != out] for out in held[::-1]), key=self.measure)
            if len(held) <= self.size and self.measure(fewer) > self.goal:
                break
            held = fewer
        return held

    def consistency(self):
        held = self.ranked
        for out in self.ranked[::-1]:
            if self.measure(fewer := [t for t in held if t != out]) <= self.goal:
                held = fewer
        return self.backward(held)

    def exhaustive(self):
        best = ()
        for size in range(1, self.size + 1):
            if self.measure(best) > self.goal:
                best = min([best, *itertools.combinations(self.ranked, size)], key=self.measure)
        return best

    def forward(self):
        held = []
        while len(held) < self.size and self.measure(held) > self.goal:
            held = min(([*held, t] for t in self.ranked if t not in held), key=self.measure)
        return held


@quiet
@pytest.mark.parametrize("search", SEARCHES)
@given(
    seed=st.integers(0, 1000),
    p=st.sampled_from([1, 2, math.inf]),
    size=st.sampled_from([None, 1, 3]),
    threshold=st.sampled_from([0, 0.03]),
)
def test_each_search_equals_its_plain_definition(search, seed, p, size, threshold):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((90, 5)) < 0.5).add_prefix("x")
    frame["y"] = np.where(
        rng.random(90) < 0.1, rng.integers(3, size=90), frame.iloc[:, :2].sum(axis=1)
    )
    fit = sd.select("y ~ .", frame, sd.naive_bayes, p, search, size, threshold=threshold)
    plain = Plain(frame, p, size, threshold)
    assert set(fit.selected) == set(getattr(plain, search)())
    last = fit.steps.iloc[-1]
    assert (last["terms"], last["measure"]) == approx(
        (len(fit.selected), plain.measure(fit.selected))
    )


@pytest.mark.parametrize(
    ("search", "noise", "size"),
    [("consistency", 10, None), ("backward", 10, None), ("exhaustive", 50, 2)],
)
def test_an_xor_pair_is_found(search, noise, size):
    assert sd.select("y ~ .", xor(noise), search=search, size=size).selected == ["x3", "x7"]


@pytest.mark.parametrize("search", ["forward", "consistency"])
def test_five_thousand_features(search):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 5000))).add_prefix("x")
    frame = frame.copy().assign(y=(frame["x17"] > 0) * 2 + (frame["x4000"] > 0))
    assert sorted(sd.select("y ~ .", frame, search=search).selected) == ["x17", "x4000"]


def test_forward_search_passes_over_a_copy_on_a_plateau():
    frame = xor(6, 400)[["x3", "x7", "y"]].assign(twin=lambda d: d["x3"])
    fit = sd.select("y ~ .", frame, sd.naive_bayes, p=math.inf)
    assert len(fit.selected) == 2


@pytest.mark.parametrize("method", [sd.lda, sd.knn, sd.tree])
def test_a_factor_is_one_unbinned_feature_in_any_coding(method):
    frame = dataset("credit")[["risk", "purpose", "duration"]]
    fit = sd.select("risk ~ purpose + duration", frame, method)
    assert fit.steps["measure"].iloc[-1] == approx(sd.lp_measure("risk ~ .", frame))


def test_the_method_gets_its_keywords_and_the_raw_values():
    iris = dataset("iris")
    fit = pickle.loads(pickle.dumps(sd.select("species ~ .", iris, sd.knn, size=2, k=3)))
    plain = sd.knn(f"species ~ {' + '.join(fit.selected)}", iris, k=3)
    pd.testing.assert_frame_equal(fit.predict_proba(), plain.predict_proba())


@quiet
def test_resampling_repeats_binning_and_search():
    wine, fold = dataset("wine"), np.arange(178) % 3
    held_out = sd.select("cultivar ~ .", wine, size=2).error(sd.CV(fold)).proba
    chosen = set()
    for k in range(3):
        refit = sd.select("cultivar ~ .", wine[fold != k], size=2)
        chosen.add(frozenset(refit.selected))
        assert held_out[fold == k].to_numpy() == approx(refit.predict_proba(wine[fold == k]))
    assert len(chosen) > 1


@quiet
def test_selected_noise_gets_an_honest_error():
    apparent, honest = [], []
    for seed in range(6):
        frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 60))).add_prefix("x")
        fit = sd.select("y ~ .", frame.assign(y=np.arange(60) % 2), size=2, bins=2)
        apparent.append(fit.error("apparent").rate)
        honest.append(fit.error(sd.CV(5)).rate)
    assert np.mean(apparent) < 0.4
    assert np.mean(honest) == approx(0.5, abs=0.08)


@quiet
@pytest.mark.parametrize("search", SEARCHES)
def test_row_order_column_order_and_weights(search):
    wine = dataset("wine").iloc[:, 5:]
    w = np.random.default_rng(0).integers(1, 4, len(wine))
    repeated = wine.loc[wine.index.repeat(w)].iloc[::-1, ::-1]
    one = sd.select("cultivar ~ .", wine, search=search, weights=w)
    two = sd.select("cultivar ~ .", repeated, search=search)
    pd.testing.assert_frame_equal(one.steps, two.steps)


def test_an_empty_selection_warns_and_predicts_by_the_priors():
    frame = xor(6, 200).astype({f"x{j}": int for j in range(8)})
    with pytest.warns(sd.StatdiscWarning, match="8 terms with one bin"):
        fit = sd.select("y ~ .", frame, search="consistency")
    assert fit.selected == []
    assert fit.predict_proba()[True].to_numpy() == approx(frame["y"].mean())


def test_unique_patterns_are_warned_of():
    with pytest.warns(sd.StatdiscWarning, match="Most patterns are unique"):
        sd.select("y ~ .", blobs(), bins=None)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"search": "exhaustive"}, "Pass size=4 or less"),
        ({"search": "foward"}, "Did you mean 'forward'"),
        ({"size": 0}, "size"),
        ({"p": 0}, "at least 1"),
        ({"threshold": -1}, "threshold"),
        ({"shrinkge": 0.1}, "Did you mean 'shrinkage'"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(sd.StatdiscError, match=message):
        sd.select("object ~ .", dataset("sonar"), **keywords)
