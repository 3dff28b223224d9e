"""The lasso against glmnet, and against the conditions that define its minimum."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import statdisc as sd
from statdisc.families.lasso.lasso import Lasso
from statdisc.learn.inner_folds import InnerFolds
from tests.support import Literal, blobs, mixed, noise, quietly, reference

R = reference("wide")
CASES = {
    "wine": ("wine", {"penalty": 0.02}),
    "weighted": (
        "wine",
        {"penalty": 0.01, "l1_ratio": 0.7, "weights": np.arange(1, 179) % 4 + 0.5},
    ),
    "ridge": ("wine", {"penalty": 0.1, "l1_ratio": 0}),
    "sonar": ("sonar", {"penalty": 0.01, "l1_ratio": 0.5}),
    "khan": ("khan", {"penalty": 0.03}),
}
RESPONSES = {"wine": "cultivar", "sonar": "object", "khan": "tumour"}


def fitted(name, **keywords):
    return sd.lasso(f"{RESPONSES[name]} ~ .", sd.datasets.load(name), **keywords)


@pytest.mark.parametrize("case", CASES)
def test_it_equals_glmnet(case):
    name, keywords = CASES[case]
    fit, expected = fitted(name, **keywords), R["lasso"][case]
    assert_allclose(fit.predict_proba(), expected["proba"], atol=1e-5, rtol=0)
    assert fit.selected == expected["selected"]
    assert_allclose(fit.params.loc[fit.selected], expected["slopes"], atol=2e-4, rtol=1e-3)
    assert fit.path["explained"].iloc[-1] == pytest.approx(expected["explained"], abs=1e-5)


@pytest.mark.parametrize("name", R["grid"])
def test_the_penalties_are_glmnets(name):
    path = fitted(name).path
    assert_allclose(path["penalty"][:30], R["grid"][name], rtol=1e-9)
    assert path["columns"][0] == 0 < path["columns"][1]


@given(st.integers(0, 10_000), st.sampled_from([1, 0.5]), st.sampled_from([0.1, 1e-2, 1e-4]))
def test_the_conditions_for_a_minimum_hold_on_nearly_equal_columns(seed, ratio, penalty):
    rng = np.random.default_rng(seed)
    g, p = rng.integers(2, 5), rng.choice([4, 60])
    y = np.arange(40) % g
    X = rng.normal(size=(40, 1)) + y[:, None] * rng.random(p) / 9 + rng.normal(size=(40, p)) / 20
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    frame = pd.DataFrame(Z).add_prefix("x").assign(y=y)
    fit = quietly(sd.lasso)("y ~ .", frame, penalty=penalty, l1_ratio=ratio)
    residuals = np.eye(g)[y] - fit.predict_proba().to_numpy()
    gradient, B = Z.T @ residuals / 40, fit.params.to_numpy()[1:]
    inside = (sizes := np.linalg.norm(B, axis=1)) > 0
    pull = penalty * B[inside] * (ratio / sizes[inside, None] + 1 - ratio)
    assert_allclose(gradient[inside], pull, atol=1e-6 * penalty)
    assert (np.linalg.norm(gradient[~inside], axis=1) <= penalty * ratio * (1 + 1e-6)).all()
    assert_allclose(residuals.sum(axis=0), 0, atol=1e-7)


def test_no_penalty_gives_the_logit():
    expected = sd.multilogit("y ~ .", mixed(0)).predict_proba()
    assert_allclose(sd.lasso("y ~ .", mixed(0), penalty=0).predict_proba(), expected, atol=1e-8)


def test_params_give_the_probabilities():
    fit, frame = sd.lasso("y ~ .", blobs()), blobs()
    odds = np.exp(frame.assign(Intercept=1)[fit.params.index] @ fit.params)
    assert_allclose(odds.div(odds.sum(axis=1), axis=0), fit.predict_proba())
    assert_allclose(fit.params.sum(axis=1), 0, atol=1e-10)


def test_auto_takes_the_least_loss_of_literal_refits_and_1se_a_larger_penalty():
    frame = blobs().join(noise(0, 120, 8).drop(columns="y").add_prefix("n"))
    fit = sd.lasso("y ~ .", frame)
    path, sample = fit.path, fit._origin.design.sample
    X = (sample.X - sample.X.mean(axis=0)) / sample.X.std(axis=0)
    folds, total = InnerFolds.balanced(X, sample, 10), 0
    for fold in range(10):
        train, new, truth, _ = folds.fold(fold)
        proba = Lasso(fit.penalty).fit(train).proba(new)
        total -= np.log(proba[np.arange(len(new)), truth]).sum()
    best = path[path["chosen"]].iloc[0]
    assert best["log_loss"] == path["log_loss"].min() == pytest.approx(total / 120, abs=1e-4)
    bound = best["log_loss"] + best["se"]
    simpler = fit.update(penalty="1se")
    assert simpler.penalty == path["penalty"][path["log_loss"] <= bound].max() > fit.penalty
    assert simpler.selected == ["x1", "x2"]
    assert_allclose(fit.predict_proba(), fit.update(penalty=fit.penalty).predict_proba(), atol=1e-8)


def test_new_rows_need_only_the_selected_variables(tmp_path):
    wine, fit = sd.datasets.load("wine"), fitted("wine", penalty=0.3)
    fit.save(tmp_path / "fit.json")
    for each in (fit, sd.load(tmp_path / "fit.json")):
        assert_frame_equal(each.predict_proba(wine[fit.selected]), fit.predict_proba())
        assert len(each.params) == 14 > len(each.selected) + 1
        assert '"ash"' not in each.as_sql("wine")


def test_a_large_penalty_leaves_the_priors():
    with pytest.warns(sd.StatdiscWarning, match="no term is selected"):
        fit = sd.lasso("y ~ .", mixed(0), penalty=5)
    assert fit.selected == []
    assert_allclose(fit.predict_proba(mixed(1)), np.tile([25, 30, 35], (90, 1)) / 90)
    assert "Coefficients" in fit.summary().tables


def test_tuning_shares_one_path():
    grid = {"penalty": [0.01, 0.3, 0.1], "l1_ratio": [1, 0.5]}
    tuned = sd.tune(sd.lasso("y ~ .", mixed(0)), by="log_loss", **grid)
    for row in tuned.tuning.itertuples():
        method = Literal(Lasso(row.penalty, row.l1_ratio))
        alone = quietly(sd.fit)(
            "y ~ x1 + x2 + I(g=='u') + I(g=='v') + I(g=='w')", mixed(0), method=method
        )
        assert row.log_loss == pytest.approx(alone.error().log_loss, abs=1e-7)


def test_the_path_plot_names_the_strongest_and_marks_the_penalty():
    fit = fitted("wine", penalty=0.05)
    ax = fit.plot(most=2)
    sizes = np.linalg.norm(fit.params[1:], axis=1) * sd.datasets.load("wine").iloc[:, :13].std(
        ddof=0
    )
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels == [*sizes.nlargest(2).index, "penalty in use"]
    assert ax.lines[-3].get_ydata()[-1] == pytest.approx(sizes.max())
    assert ax.lines[-1].get_xdata()[0] == 0.05


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"penalty": -1}, "at least 0"),
        ({"penalty": "min"}, "'auto', '1se'"),
        ({"l1_ratio": 2}, "from 0 to 1"),
        ({"alpha": 0.5}, "l1_ratio= for glmnet's alpha"),
    ],
)
def test_bad_settings_are_named(keywords, message):
    with pytest.raises((sd.StatdiscError, TypeError), match=message):
        sd.lasso("y ~ .", blobs(), **keywords)
