"""Abstaining and prediction sets, also after saving."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import statdisc as sd
from tests.support import (
    dataset,
    mixed,
    quietly,
)
from tests.support.methods import BUILT_IN

PIMA = dataset("pima").dropna()
FORMULA = "diabetes ~ glucose + mass + pedigree + age"


@pytest.mark.parametrize("costs", [None, {("a", "b"): 5}])
def test_undecided_is_what_predict_leaves_open(costs):
    fit, new = sd.qda("y ~ .", mixed(0).drop(columns="g"), costs=costs), mixed(1)
    table = fit.error(new).undecided([0, 0.6, 0.9])
    for least, row in table.iterrows():
        decided = fit.predict(new, least)
        assert decided.notna().equals(fit.cases(new)["posterior"] >= least)
        wrong = (decided != new["y"])[decided.notna()]
        assert row[["decided", "error"]].tolist() == pytest.approx([len(wrong) / 90, wrong.mean()])
    assert table.loc[0, ["lower", "upper"]].tolist() == pytest.approx(fit.error(new).conf_int())


def test_undecided_is_given_under_the_priors_too():
    error = sd.lda(FORMULA, PIMA, priors=[0.9, 0.1]).error()
    row = error.undecided(0).iloc[0]
    assert [row["error"], row["weighted_error"]] == pytest.approx([error.rate, error.weighted_rate])


@pytest.mark.parametrize("by_class", [False, True])
def test_a_set_has_the_classes_that_reach_the_conformal_rank(by_class):
    frame, new = mixed(0), mixed(1)
    fit = sd.lda("y ~ .", frame)
    own = pd.Series(fit.error().proba.to_numpy()[np.arange(90), frame["y"].factorize()[0]])
    for label, column in fit.predict_set(new, 0.85, by_class).items():
        held = own[frame["y"] == label] if by_class else own
        bound = np.quantile(held, 0.15, method="weibull")  # of rank 0.15 (n + 1)
        assert column.equals(fit.predict_proba(new)[label] >= bound)


def test_a_rows_set_does_not_depend_on_its_batch_and_is_missing_without_an_answer():
    fit, new = sd.knn("y ~ x1 + x2", mixed(0)), mixed(1)
    whole = fit.predict_set(new)
    assert_frame_equal(fit.predict_set(new[::-7]), whole[::-7])
    sets = fit.predict_set(new.assign(x1=new["x1"].mask(new.index == 2)))
    assert sets.isna().all(axis=1).tolist() == (new.index == 2).tolist()


def test_too_few_cases_for_a_level_leave_no_class_out():
    with pytest.warns(sd.StatdiscWarning, match="at least 33 .* leaves out class 'a', 'b'"):
        sets = sd.lda("y ~ .", mixed(0)).predict_set(mixed(1), 0.97, by_class=True)
    assert sets.all().tolist() == [True, True, False]


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_decisions_survive_saving(name, tmp_path):
    fit = quietly(BUILT_IN[name])(FORMULA, PIMA[:90].assign(site=np.arange(90) // 2), groups="site")
    screen, new = quietly(sd.cutoff)(fit, "pos", sensitivity=0.8, how=sd.CV(2)), PIMA[90:]
    screen.error()
    quietly(screen.save)(tmp_path / "fit.json")
    loaded = sd.load(tmp_path / "fit.json")
    assert loaded.threshold == screen.threshold
    assert loaded.predict(new, 0.6).equals(screen.predict(new, 0.6))
    for ask in (
        lambda f: f.diagnostics(prevalence=0.02).table,
        lambda f: f.diagnostics("neg").table,
        lambda f: f.diagnostics("pos", new).table,
        lambda f: f.error().undecided(),
        lambda f: f.predict_set(new, 0.8, by_class=True),
        lambda f: f.predict_set(new),
    ):
        assert_frame_equal(ask(loaded), ask(screen))
    kept, every = loaded.diagnostics().roc, screen.diagnostics().roc
    assert len(kept) <= 50 and len(kept.merge(every)) == len(kept)


def test_a_loaded_fit_has_what_was_asked_before_saving_and_names_what_was_not(tmp_path):
    fit, new = sd.lda("y ~ .", mixed(0)), mixed(1)
    table, sets = fit.diagnostics("b").table, fit.predict_set(new, 0.83)
    fit.save(tmp_path / "fit.json")
    loaded = sd.load(tmp_path / "fit.json")
    assert_frame_equal(loaded.diagnostics("b").table, table)
    assert_frame_equal(loaded.predict_set(new, 0.83), sets)
    with pytest.warns(sd.StatdiscWarning, match="these are of level 0.9"):
        assert_frame_equal(loaded.predict_set(new, 0.88), fit.predict_set(new, 0.9))
    assert_frame_equal(
        loaded.predict_set(new, 0.88, how=mixed(2)), fit.predict_set(new, 0.88, how=mixed(2))
    )
    for ask in (partial(loaded.diagnostics, "a"), partial(loaded.error().undecided, 0.55)):
        with pytest.raises(sd.StatdiscError, match="not asked for before saving"):
            ask()
