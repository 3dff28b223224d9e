"""The logit's shortcut for resampling equals the refits, or declines."""

import numpy as np
import pytest

import statdisc as sd
from statdisc.fits.fit import origin_of
from statdisc.learn.sample import Split
from tests.support import quietly
from tests.support.shortcuts import GIVEN, assert_equal_where_taken, both_ways, strained


@pytest.mark.parametrize("given", GIVEN, ids=["plain", "priors and weights"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("formula", ["y ~ x0 + x1 + g + rare", "y ~ x1 + x2 * g + rare - 1"])
def test_the_logit_declines_the_splits_that_separate_and_equals_the_rest(formula, classes, given):
    fit = sd.multilogit(formula, strained(classes), **given)
    assert_equal_where_taken(both_ways(fit), least_taken=20, least_declined=classes - 1)


@pytest.mark.parametrize("row", range(10, 18))  # since the last pivot rounds either way
def test_the_logit_declines_a_split_in_which_a_column_is_lost(row):
    frame, pair = strained(2), np.array([row, row + 1])
    frame["pair"] = frame.index.isin(pair) * 1.0
    origin = origin_of(sd.multilogit("y ~ x2 + pair", frame))
    method, sample = origin.method, origin.sample
    without = [Split(np.delete(np.arange(150), test), test) for test in (pair, pair + 2)]
    lost, whole = method.shortcut(sample).many(without)
    assert lost is None and whole is not None


@pytest.mark.parametrize("formula", ["y ~ x2 + once", "y ~ x2 + x3 + I(x2 + x3)"])
def test_a_logit_at_its_limit_or_aliased_has_no_shortcut(formula):
    fit = quietly(sd.multilogit)(formula, strained(2), penalty=0)
    origin = origin_of(fit)
    method, sample = origin.method, origin.sample
    assert method.shortcut(sample) is None


def test_the_logit_gives_the_same_bits_on_workers():
    fits = [sd.multilogit("y ~ x0 + x1 + g", strained(3)) for _ in range(2)]
    with pytest.importorskip("joblib").parallel_config(backend="threading"):
        one, two = (
            fit.error(sd.Bootstrap(20), n_jobs=n) for fit, n in zip(fits, (1, 2), strict=True)
        )
    assert one.log_loss == two.log_loss
