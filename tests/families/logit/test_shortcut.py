"""The shortcuts of the logit, the linear rule and the stepwise search, on straining data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.assess.plan import plan_of
from statdisc.families.gaussian.sweeps import Sweeps
from statdisc.families.gaussian.wilks import Wilks
from statdisc.fits.fit import origin_of
from statdisc.learn.sample import Split
from statdisc.pipeline.pipeline import refit_scores
from tests.support import quietly

SCHEMES = [sd.CV(4), sd.Subsample(4, 0.45), sd.Bootstrap(6), sd.LOO()]


def strained(classes, seed=0, rows=150):
    """A factor with a level of one row and one that all but separates, an offset and an outlier."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    X = rng.normal(size=(rows, 4)) + np.outer(y, [0.6, 0, -0.4, 0.2])
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, g=rng.choice(list("abc"), rows))
    frame["x0"] += 1e6
    frame.loc[7, "x1"] = 25
    frame["rare"] = np.where(np.arange(rows) < classes + 1, "few", "many")
    frame["once"] = (np.arange(rows) == 11) * 1.0
    return frame


def both_ways(fit, schemes=SCHEMES, most=25):
    """For some splits of each scheme, the shortcut's posteriors (or None) and the literal ones."""
    origin = origin_of(fit)
    method, design = origin.method, origin.design
    shortcut = method.shortcut(sample := design.sample)
    for scheme in schemes:
        splits = list(plan_of(scheme, sample).splits)[:most]
        found = shortcut.many(splits) if hasattr(shortcut, "many") else map(shortcut, splits)
        for split, scores in zip(splits, found, strict=True):
            yield scores and scores.proba, refit_scores(method, *sample.split(split)).proba


def assert_equal_where_taken(pairs, least_taken, least_declined=0):
    pairs = list(pairs)
    taken = [(fast, slow) for fast, slow in pairs if fast is not None]
    assert len(taken) >= least_taken and len(pairs) - len(taken) >= least_declined
    for fast, slow in taken:
        assert_allclose(fast, slow, rtol=1e-6, atol=1e-9)


GIVEN = [{}, {"priors": "equal", "weights": np.linspace(0.3, 2.5, 150)}]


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


@pytest.mark.parametrize("given", GIVEN, ids=["plain", "priors and weights"])
def test_a_separated_logit_takes_the_splits_that_keep_a_separated_row(given):
    fit = quietly(sd.multilogit)("y ~ x2 + once", strained(3), **given)
    assert_equal_where_taken(both_ways(fit, most=13), least_taken=15, least_declined=3)


def test_the_logit_gives_the_same_bits_on_workers():
    fits = [sd.multilogit("y ~ x0 + x1 + g", strained(3)) for _ in range(2)]
    with pytest.importorskip("joblib").parallel_config(backend="threading"):
        one, two = (
            fit.error(sd.Bootstrap(20), n_jobs=n) for fit, n in zip(fits, (1, 2), strict=True)
        )
    assert one.log_loss == two.log_loss


@pytest.mark.parametrize("given", GIVEN, ids=["plain", "priors and weights"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("method", [sd.lda, sd.fisher])
def test_the_linear_rule_equals_its_refits_even_where_a_column_vanishes(method, classes, given):
    fit = method("y ~ .", strained(classes), **given)
    assert_equal_where_taken(both_ways(fit), least_taken=39)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"direction": "backward", "stay": 0.3},
        {"direction": "forward", "size": 2, "force": "x1"},
        {"enter": 0.9, "stay": 0.2},
        {"enter": 1e-30},
        {"method": sd.tree, "enter": 0.5, "stay": 0.5},
        GIVEN[1],
    ],
    ids=lambda settings: ", ".join(settings) or "plain",
)
@pytest.mark.parametrize("classes", [2, 4])
def test_searches_in_step_choose_as_they_do_alone(classes, settings):
    frame = strained(classes).assign(x0=lambda d: d["x0"] - 1e6, x4=lambda d: d["x0"] + d["x2"])
    frame["x4"] += np.random.default_rng(1).normal(scale=0.4, size=150)  # enters, and then leaves
    terms = "." if "method" in settings else ". + x2:g"
    fit = quietly(sd.stepwise)(f"y ~ {terms}", frame, **settings)
    assert_equal_where_taken(both_ways(fit, most=13), least_taken=12, least_declined=1)


def test_a_search_with_a_tie_is_left_to_the_literal_one():
    half = np.random.default_rng(0).normal(size=(40, 2)) + np.arange(40)[:, None] % 2
    frame = pd.DataFrame(np.r_[half, half[:, ::-1], half[:1]], columns=["a", "b"])
    fit = sd.stepwise("y ~ .", frame.assign(y=np.arange(81) % 2), size=1)
    origin = origin_of(fit)
    method, design = origin.method, origin.design
    rows = np.arange(81)
    tied, untied = method.shortcut(design.sample).many(
        [Split(rows[:80], rows[80:]), Split(rows[2:], rows[:2])]
    )
    assert tied is None and untied is not None


def test_sweeps_give_the_ratios_of_determinants():
    frame = strained(3)
    sample = origin_of(sd.lda("y ~ x1 + x2 + x3 + g", frame)).sample
    terms, sweeps = list(sample.terms), Sweeps([Wilks(sample)])

    def log_wilks(held):
        X = pd.DataFrame(sample.X[:, sample.columns_of(held)])
        within, total = X - X.groupby(sample.y).transform("mean"), X - X.mean()
        return np.log(np.linalg.det(within.T @ within) / np.linalg.det(total.T @ total))

    held = set()
    for term in [terms[3], terms[1], terms[0], terms[3], terms[2], terms[3], terms[1]]:
        sweeps.move(0, term)
        held ^= {term}
        expected = [log_wilks(held | {t}) - log_wilks(held - {t}) for t in terms]
        assert_allclose(sweeps.partials(np.array([0])).log_wilks[0], expected, atol=1e-12)
