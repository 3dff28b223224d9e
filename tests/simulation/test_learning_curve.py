"""Learning curves, and with them the classical claims about estimated rules."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import statdisc as sd
from tests.support import blobs, dataset, sklearn_logit

LINEAR = sd.Population({"a": [norm(0)] * 2, "b": [norm(1)] * 2})
QUADRATIC = sd.Population({"a": [norm(0, 1)] * 5, "b": [norm(1, 1.4)] * 5})


@pytest.fixture(scope="module")
def curve():
    models = {"linear": sd.lda, "quadratic": sd.qda}
    return sd.learning_curve(QUADRATIC, models, [16, 60, 600], reps=30, test_size=2000)


def assert_clearly_positive(differences):
    assert differences.mean() > 3 * differences.sem()


@pytest.mark.parametrize("method", ["lda", "qda", "multilogit", "naive_bayes", "knn"])
def test_no_estimated_rule_beats_the_bayes_rule(method):
    """Errors are counted on a plain sample, as `true_error` obeys the bound by construction."""
    fit = getattr(sd, method)("y ~ .", QUADRATIC.sample(60))
    test = QUADRATIC.sample(20_000, seed=1)
    wrong = fit.predict(test).to_numpy() != test["y"].to_numpy()
    bayes_wrong = QUADRATIC.predict(test).to_numpy() != test["y"].to_numpy()
    assert_clearly_positive(pd.Series(1.0 * wrong - bayes_wrong))
    assert QUADRATIC.true_error(fit, 20_000).rate == pytest.approx(wrong.mean(), abs=0.012)
    assert QUADRATIC.bayes_error(20_000).rate == pytest.approx(bayes_wrong.mean(), abs=0.012)


def test_the_apparent_error_is_optimistic_and_less_so_with_more_rows(curve):
    optimism = curve.runs["error"] - curve.runs["apparent"]
    for model in ("linear", "quadratic"):
        assert_clearly_positive(optimism[model][16])
        assert_clearly_positive(optimism[model][60])
        assert optimism[model].groupby("size").mean().is_monotonic_decreasing


def test_a_linear_rule_beats_a_quadratic_truth_until_the_sample_is_large(curve):
    advantage = curve.runs["error"]["quadratic"] - curve.runs["error"]["linear"]
    assert_clearly_positive(advantage[16])
    assert_clearly_positive(-advantage[600])
    assert curve.table.loc[("quadratic", 600), "error"] == pytest.approx(
        curve.bayes_error, abs=0.01
    )


def test_more_variables_first_help_and_then_hurt_though_each_lowers_the_bayes_error():
    def population(p):
        return sd.Population(
            {"a": [norm()] * p, "b": [norm(1.2 / j**0.7) for j in range(1, p + 1)]}
        )

    sizes = (1, 4, 30)
    assert (np.diff([population(p).bayes_error().rate for p in sizes]) < 0).all()
    models = {p: partial(sd.lda, "y ~ " + "+".join(f"x{j + 1}" for j in range(p))) for p in sizes}
    errors = sd.learning_curve(population(30), models, 40, reps=30, test_size=1000).runs["error"]
    assert_clearly_positive(errors.xs(1) - errors.xs(4))
    assert_clearly_positive(errors.xs(30) - errors.xs(1))


@pytest.mark.slow
def test_the_mean_error_of_lda_follows_okamotos_expansion():
    # To first order, with n rows a class: phi(D / 2) / (4 n) * (D / 2 * p + 2 (p - 1) / D).
    distance, p, n = np.sqrt(2), 2, 50
    excess = norm.pdf(distance / 2) / (4 * n) * (distance / 2 * p + 2 * (p - 1) / distance)
    row = sd.learning_curve(LINEAR, sd.lda, 2 * n, reps=300, test_size=1000).table.iloc[0]
    assert row["se"] < excess / 10
    assert row["error"] == pytest.approx(norm.cdf(-distance / 2) + excess, abs=3 * row["se"])


def test_held_out_error_is_that_on_the_other_rows():
    data, seen = blobs(), []

    def model(sample):
        seen.append(sample)
        return sd.lda("y ~ .", sample)

    curve = sd.learning_curve(data, model, 30, reps=3)
    samples = [sample for sample in seen if len(sample) == 30]
    assert all(s["y"].value_counts().eq(10).all() and s.index.is_unique for s in samples)
    fits = [sd.lda("y ~ .", sample) for sample in samples]
    errors = [fit.error(data.drop(s.index)).rate for fit, s in zip(fits, samples, strict=True)]
    apparent, spread = np.mean([fit.error("apparent").rate for fit in fits]), np.std(errors, ddof=1)
    assert_allclose(curve.table.iloc[0], [apparent, np.mean(errors), spread / 3**0.5, spread, 0])
    assert curve.bayes_error is None and "held-out" in repr(curve)


def test_every_way_to_give_a_model_gives_the_same_curve():

    models = {
        "function": sd.multilogit,
        "keywords": partial(sd.multilogit, reference="b"),
        "formula": partial(sd.multilogit, "y ~ x2 + x1"),
        "fit": sd.multilogit("y ~ x1 + x2", LINEAR.sample(50)),
        "lambda": lambda sample: sd.multilogit("y ~ .", sample),
        "scikit-learn": sklearn_logit(1e-12, tol=1e-10),
    }
    table = sd.learning_curve(LINEAR, models, 60, reps=3).table
    assert table.index.unique("model").tolist() == list(models)
    assert_allclose(table, np.tile(table.iloc[0], (len(models), 1)), atol=1e-6)


@pytest.mark.slow
def test_a_point_depends_on_the_seed_but_not_on_workers_or_other_points():
    alone = sd.learning_curve(LINEAR, sd.lda, 30, reps=3).runs
    among = sd.learning_curve(LINEAR, [sd.qda, sd.lda], [50, 30, 20], reps=3, n_jobs=2).runs
    assert_allclose(among.loc[("lda", 30)], alone)
    assert not sd.learning_curve(LINEAR, sd.lda, 30, reps=3, seed=1).runs.equals(alone)


def test_samples_that_lack_levels_or_are_separated_complete_quietly():
    table = sd.learning_curve(
        dataset("credit"), sd.multilogit, 40, formula="risk ~ .", reps=3
    ).table
    assert table["failed"].item() == 0 and table["apparent"].item() == 0
    assert 0.3 < table["error"].item() < 0.55


def test_models_share_the_rows_that_all_can_use():
    penguins = dataset("penguins")
    models = {x: sd.lda(f"species ~ {x}", penguins) for x in ("year", "sex + body_mass_g")}
    lines = repr(sd.learning_curve(penguins, models, 30, reps=2)).splitlines()
    assert next(line for line in lines if "dropped" in line).endswith(" 11")
    with pytest.raises(sd.StatdiscError, match="none of the 333 usable rows"):
        sd.learning_curve(penguins, models, 333)


def test_failed_fits_are_counted_and_warned_of():
    with pytest.warns(sd.StatdiscWarning, match="3 of 6 fits of 'qda' failed .* at n = 8"):
        curve = sd.learning_curve(QUADRATIC, [sd.lda, sd.qda], [8, 40], reps=3)
    assert curve.table["failed"].tolist() == [0, 0, 3, 0]
    assert curve.table["error"].isna().tolist() == [False, False, True, False]
    assert "failed" in repr(curve)
    with pytest.raises(sd.StatdiscError, match=r"No fit of 'qda' succeeded.*rda"):
        sd.learning_curve(QUADRATIC, sd.qda, 8, reps=2)


def test_the_plot_draws_both_errors_and_the_bayes_error(curve):
    ax = curve.plot()
    ax.figure.canvas.draw()
    true, apparent = ax.lines[:2]
    assert true.get_xdata().tolist() == [16, 60, 600]
    assert_allclose(true.get_ydata(), curve.table.loc["linear", "error"])
    assert_allclose(apparent.get_ydata(), curve.table.loc["linear", "apparent"])
    assert ax.lines[-1].get_ydata()[0] == curve.bayes_error
    ax = curve.plot(x="model", apparent=False)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["linear", "quadratic"]
    assert_allclose(ax.lines[1].get_ydata(), curve.table.xs(60, level="size")["error"])


@pytest.mark.parametrize(
    ("models", "sizes", "message"),
    [
        ({}, 30, "models is empty"),
        ("lda", 30, "must be a fit, a fitting function"),
        ([sd.lda, sd.lda], 30, "same name"),
        (lambda sample: 3, 30, "must return a fit"),
        (partial(sd.lda, "y ~ x3"), 30, "cannot be fitted to all 120 rows.*x3"),
        (partial(sd.lda, weights=np.full(120, 2)), 30, "has weights or a subset"),
        ({1: sd.lda, 2: partial(sd.lda, "I(x1 > 0) ~ x2")}, 30, "share one response"),
        (sd.lda, [], "sizes is empty"),
        (sd.lda, [0.5], "whole number of at least 3"),
        (sd.lda, [30, 120], "Use smaller sizes"),
    ],
)
def test_bad_arguments_are_refused(models, sizes, message):
    with pytest.raises(sd.StatdiscError, match=message):
        sd.learning_curve(blobs(), models, sizes)
