"""Tuning a method's keywords."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.ensemble import RandomForestClassifier

import statdisc as sd
from statdisc.search import losses
from tests.support import blobs, dataset, mixed, noise
from tests.support.large_data import classes

IRIS = dataset("iris")


@pytest.mark.parametrize(
    ("method", "grid"),
    [
        (sd.knn, {"k": [1, 4, 9], "metric": ["euclidean", "manhattan"]}),
        (sd.tree, {"cp": [0.3, 0.05, 0.0], "min_split": [4, 20]}),
        (sd.lda, {"shrinkage": [None, 0.5, "auto"]}),
        (sd.kda, {"bandwidth": [0.2, 1]}),
    ],
)
@pytest.mark.parametrize(
    ("by", "figure", "how"),
    [
        ("error", "rate", sd.CV(4, repeats=2)),
        ("cost", "cost", sd.Subsample(4)),
        ("log_loss", "log_loss", sd.CV(4)),
        ("error", "rate", sd.Bootstrap(4)),
        ("cost", "cost", sd.Bootstrap(4, "oob")),
    ],
)
def test_each_candidate_has_the_figure_of_its_own_fit(method, grid, by, figure, how):
    fit = method("y ~ x1 + x2", mixed(0), priors=[0.5, 0.3, 0.2], costs={("c", "a"): 4})
    tuned = sd.tune(fit, how, by, **grid)
    points = tuned.tuning[list(grid)].to_dict("records")
    assert len(points) == np.prod([len(values) for values in grid.values()])
    expected = [getattr(fit.update(**point).error(how), figure) for point in points]
    assert_allclose(tuned.tuning[by], expected, rtol=1e-9)
    assert expected[points.index(tuned.best)] == pytest.approx(min(expected))
    assert_frame_equal(tuned.predict_proba(), fit.update(**tuned.best).predict_proba())


def test_the_one_standard_error_rule_takes_the_simplest_near_the_least():
    tuned = sd.tune(sd.knn("y ~ .", blobs()), rule="1se", k=range(1, 100, 7))
    table = tuned.tuning
    least = table["error"].min()
    bound = least + np.sqrt(least * (1 - least) / 120)
    assert tuned.best == {"k": table["k"][table["error"] <= bound].max()}
    assert table["error"][table["chosen"]].item() > least


def test_a_tuned_fit_repeats_its_search_in_every_split():
    frame, scheme, grid = mixed(0), sd.CV(3), {"k": [1, 3, 9, 27]}
    tuned = sd.tune(sd.knn("y ~ x1 + x2", frame), **grid)
    proba = pd.concat(
        sd.tune(sd.knn("y ~ x1 + x2", frame.iloc[train]), **grid).predict_proba(frame.iloc[test])
        for train, test in scheme.split(frame, frame["y"])
    )
    assert_allclose(tuned.error(scheme).proba, proba.sort_index())
    text = repr(tuned.summary(scheme))
    assert "repeated inside every split" in text
    assert "optimistic" in text


def test_tuned_neighbours_on_noise_err_half_the_time_under_the_bootstrap():
    fits = [sd.tune(sd.knn("y ~ .", noise(s, 60, 4)), sd.CV(5), k=[1, 3, 9]) for s in range(15)]
    assert np.mean([f.error(sd.Bootstrap(12)).rate for f in fits]) == pytest.approx(0.5, abs=0.05)
    # Copies of a row on both sides of an inner fold would make one neighbour win every time.
    origin = fits[0]._origin
    search, sample = origin.method, origin.sample
    refits = [search.fit(sample.split(s)[0]) for s in sd.Bootstrap(12)._plan(sample).splits]
    assert np.mean([refit.records[0].table["error"][0] for refit in refits]) > 0.3


def test_updating_a_tuned_keyword_fixes_it_and_tuning_again_joins_the_grids():
    tuned = sd.tune(sd.knn("y ~ .", blobs()), k=[1, 15])
    assert not hasattr(tuned.update(k=2), "tuning")
    assert len(tuned.update(metric="manhattan").tuning) == 2
    assert len(sd.tune(tuned, metric=["euclidean", "manhattan"]).tuning) == 4


def test_any_keyword_can_be_tuned():
    forest = sd.fit("y ~ .", blobs(), method=RandomForestClassifier(3))
    assert len(sd.tune(forest, sd.CV(2), max_depth=np.array([1, 3])).tuning) == 2
    sized = sd.tune(sd.stepwise("species ~ .", IRIS), by="log_loss", size=[1, 3])
    assert (sized.best, len(sized.selected)) == ({"size": 3}, 3)


def test_a_candidate_that_fails_is_named_and_passed_over():
    with pytest.warns(sd.StatdiscWarning, match="failed for 1 of 2 candidates"):
        tuned = sd.tune(sd.knn("y ~ .", blobs()), k=[5, 500])
    assert (tuned.best, tuned.tuning["failed"].tolist()) == ({"k": 5}, [0, 10])


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({}, "needs values"),
        ({"kk": [1]}, "Did you mean 'k'"),
        ({"k": []}, "no values"),
        ({"k": [0, 1]}, "k must be"),
        ({"k": [500]}, "No candidate"),
        ({"k": range(1, 10**12)}, "limit"),
        ({"k": [1], "how": "apparent"}, "resampling"),
        ({"k": [1], "by": "accuracy"}, "by must be"),
    ],
)
def test_bad_tuning_is_refused(keywords, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        sd.tune(sd.knn("y ~ .", blobs()), **keywords)


def test_a_grid_too_large_for_one_pass_gives_the_same_table(monkeypatch, calls):
    fit = sd.knn("y ~ .", classes(90, 2)[0])
    at_once = sd.tune(fit, k=[1, 3, 5, 7, 9]).tuning
    passes = calls(losses, "fill_runs")
    monkeypatch.setattr(losses, "_CELLS", 1_500)
    assert_frame_equal(sd.tune(fit, k=[1, 3, 5, 7, 9]).tuning, at_once)
    assert [len(runs) for runs, *_ in passes] == [2, 2, 1]
