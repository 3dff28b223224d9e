"""Estimates from more predictions than are kept at once."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.assess import tally
from tests.support.large_data import classes


def test_predictions_summed_early_give_the_same_figures(monkeypatch):
    frame, scheme = classes(200, 2)[0], sd.CV(4, repeats=5)
    late = sd.lda("y ~ .", frame).error(scheme)
    monkeypatch.setattr(tally, "_UNRANKED", 1_000)
    early = sd.lda("y ~ .", frame).error(scheme)
    assert [early.auc, early.brier, early.log_loss] == pytest.approx(
        [late.auc, late.brier, late.log_loss]
    )
    assert_allclose(early.proba, late.proba, atol=1e-15)


def test_summing_many_predictions_copies_few_at_a_time():
    estimate = sd.lda("y ~ .", classes(2_000, 2)[0]).error(sd.Subsample(200, 0.5))
    tracemalloc.start()
    assert 0 < estimate.brier < 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 1_000 * 3 * 8 / 4  # a quarter of the probabilities' bytes


def test_a_fit_lets_go_of_the_replicates_once_their_figures_are_shown(monkeypatch):
    monkeypatch.setattr("statdisc.assess.tally._KEPT_PARTIAL", 3000)

    def kept(reps):
        fit = sd.lda("y ~ .", classes(500, 2)[0])
        repr(fit.errors(sd.Bootstrap(reps)))
        return len(pickle.dumps(fit))

    assert kept(100) < 1.1 * kept(10)


def test_given_folds_hold_out_whole_rows_of_any_weight():
    frame, scheme = classes(60, 2)[0], sd.CV(np.arange(60) % 3)
    w = (np.arange(60) % 4 + 1) * 10**6
    fit, wrong = sd.lda("y ~ .", frame, weights=w), np.empty(60)
    for train, test in scheme.split(frame):
        part = sd.lda("y ~ .", frame.iloc[train], weights=w[train])
        wrong[test] = part.predict(frame.iloc[test]) != frame["y"].iloc[test]
    assert fit.error(scheme).rate == pytest.approx(np.average(wrong, weights=w))
