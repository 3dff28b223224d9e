"""Known distributions: their samples, the Bayes rule, and true errors by hand or by quadrature."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.stats import multivariate_normal, norm

import statdisc as sd

COVARIANCE = np.array([[2, 0.6], [0.6, 1]])


def two_normals(priors=None):
    means = {"b": [0, 0], "a": [2, -1]}
    return sd.Population({r: multivariate_normal(means[r], COVARIANCE) for r in means}, priors)


def assert_near(estimate, truth):
    assert 0 < estimate.se < 0.002
    assert abs(estimate.rate - truth) < 4 * estimate.se


@pytest.mark.parametrize("prior", [0.5, 0.9])
def test_the_closed_form_is_the_integral_of_the_lesser_density(prior):
    gap = np.array([2, -1])
    distance = np.sqrt(gap @ np.linalg.solve(COVARIANCE, gap))
    x = np.linspace(-9, 12, 400_001)
    lesser = np.minimum(prior * norm.pdf(x), (1 - prior) * norm.pdf(x, distance))
    error = two_normals({"a": 1 - prior, "b": prior}).bayes_error()
    assert error.rate == pytest.approx(integrate.trapezoid(lesser, x), abs=1e-8)
    assert error.se == 0 and "closed form" in repr(error)


def test_the_closed_form_is_found_for_independent_variables_in_any_units():
    a, b = [norm(0, 1e-9), norm(0, 1e9)], [norm(3e-9, 1e-9), norm(4e9, 1e9)]
    assert sd.Population({0: a, 1: b}).bayes_error().rate == pytest.approx(norm.cdf(-2.5))
    assert sd.Population({0: a, 1: [norm(0, 2e-9), a[1]]}).bayes_error().se > 0
    assert sd.Population({0: a, 1: a}, [0.3, 0.7]).bayes_error().rate == 0.3


CROSSING = np.sqrt(8 * np.log(2) / 3)  # of the densities of N(0, 1) and N(0, 4)
BY_HAND = {
    "spreads": ([norm(), norm(0, 2)], norm.sf(CROSSING) + norm.cdf(CROSSING / 2) - 0.5),
    "three": ([norm(-2), norm(0), norm(2)], 4 / 3 * norm.cdf(-1)),
    "supports": ([stats.uniform(0, 2), stats.uniform(1, 2)], 0.25),
    "counts": ([stats.binom(2, 0.2), stats.binom(2, 0.6)], (0.16 + 0.32 + 0.04) / 2),
    "mixed": ([[stats.bernoulli(0.1), norm()], [stats.bernoulli(0.7), norm()]], 0.2),
    "shares": ([stats.dirichlet([1, 2]), stats.dirichlet([2, 1])], 0.25),
    "cells": ([stats.multinomial(1, [0.5, 0.3, 0.2]), stats.multinomial(1, [0.1, 0.1, 0.8])], 0.2),
}


@pytest.mark.parametrize("name", BY_HAND)
def test_monte_carlo_finds_the_bayes_error(name):
    distributions, truth = BY_HAND[name]
    assert_near(sd.Population(dict(enumerate(distributions))).bayes_error(20_000), truth)


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="needs scipy 1.15")
def test_random_variables_serve_as_distributions():
    normals = sd.Population({0: stats.Normal(), 1: stats.Normal(mu=4, sigma=1)})
    assert normals.bayes_error().rate == pytest.approx(norm.cdf(-2))
    uniforms = sd.Population({0: stats.Uniform(a=0, b=2), 1: stats.Uniform(a=1, b=3)})
    assert_near(uniforms.bayes_error(), 0.25)


def test_the_standard_error_is_the_spread_over_seeds():
    population = sd.Population({0: norm(), 1: norm(0, 2)})
    errors = [population.bayes_error(500, seed) for seed in range(200)]
    spread = np.std([error.rate for error in errors])
    assert np.mean([error.se for error in errors]) == pytest.approx(spread, rel=0.15)


def test_a_sample_has_the_priors_and_the_moments():
    population = two_normals([0.8, 0.2])
    sample = population.sample(40_000)
    assert list(sample) == ["y", "x1", "x2"] and list(sample["y"].cat.categories) == ["b", "a"]
    rows = sample.loc[sample["y"] == "a", ["x1", "x2"]]
    assert len(rows) / len(sample) == pytest.approx(0.2, abs=0.01)
    assert_allclose(rows.mean(), [2, -1], atol=0.06)
    assert_allclose(rows.cov(), COVARIANCE, atol=0.12)
    assert population.sample(1).shape == (1, 3)


def test_a_seed_fixes_the_sample():
    population = two_normals()
    assert population.sample(9).equals(pickle.loads(pickle.dumps(population)).sample(9))
    assert not population.sample(9).equals(population.sample(9, seed=1))


@pytest.mark.parametrize(("n", "sizes"), [(3, [1, 1, 1]), (10, [7, 2, 1]), (200, [140, 56, 4])])
def test_a_stratified_sample_has_every_class(n, sizes):
    population = sd.Population(dict.fromkeys("abc", stats.poisson(3)), [0.7, 0.28, 0.02])
    sample = population.sample(n, stratify=True)
    assert sample["y"].value_counts(sort=False).tolist() == sizes
    assert sample["x1"].dtype == np.int64


def test_the_bayes_rule_weighs_densities_by_priors():
    population = sd.Population({"a": stats.uniform(0, 2), "b": stats.uniform(1, 4)}, [0.25, 0.75])
    new = pd.DataFrame({"x1": [0.5, 1.5, 9, np.nan]}, list("pqrs"))
    assert_allclose(population.predict_proba(new)["a"], [1, 0.4, np.nan, np.nan])
    decisions = population.predict(new)
    assert decisions.dropna().to_dict() == {"p": "a", "q": "b"} and len(decisions) == 4
    assert population.predict(new.iloc[:0]).empty
    assert two_normals().predict_proba({"x2": [0], "x1": [1e6]}).iloc[0].tolist() == [0, 1]


@pytest.mark.parametrize("spread", [1, 2])
def test_the_true_error_of_a_cut_is_two_normal_tails(spread):
    population = sd.Population({"b": norm(0, 1), "a": norm(2, spread)}, [0.7, 0.3])
    sample = population.sample(30).astype({"y": str})  # so the fit has the other class order
    fit = sd.multilogit("y ~ x1", sample)
    intercept, slope = fit.params["b"]
    cut = -intercept / slope
    assert_near(population.true_error(fit), 0.7 * norm.sf(cut) + 0.3 * norm.cdf(cut, 2, spread))


def test_a_fit_is_not_tested_on_its_own_rows():
    population = sd.Population({"a": norm(0, 1), "b": norm(0.01, 1.01)})
    nearest = sd.knn("y ~ x1", population.sample(2000), k=1)
    assert population.true_error(nearest, draws=2000).rate == pytest.approx(0.5, abs=0.01)


def test_another_population_is_a_rule_with_wrong_priors():
    classes = {"a": norm(0), "b": norm(2)}
    error = sd.Population(classes, [0.9, 0.1]).true_error(sd.Population(classes))
    assert_near(error, norm.cdf(-1))


def test_a_population_prints_its_classes():
    population = sd.Population({"a": [norm(0, scale=2)] * 3, "b": multivariate_normal([0] * 3)})
    described = population.tables["Classes"]["distribution"].tolist()
    assert described == ["3 x norm(0, scale=2)", "multivariate_normal"]


SINGULAR = multivariate_normal([0, 0], np.ones((2, 2)), allow_singular=True)


@pytest.mark.parametrize(
    ("distributions", "priors", "message"),
    [
        ([norm(), norm()], None, "each of two or more classes"),
        ({"a": norm()}, None, "each of two or more classes"),
        ({"a": norm(), None: norm()}, None, "label is missing"),
        ({"a": norm(), "b": 3}, None, "Class 'b' needs one scipy distribution"),
        ({"a": norm(), "b": norm(0, -1)}, None, "Class 'b' needs one scipy distribution"),
        ({"a": norm([0, 1]), "b": norm()}, None, "list of them for independent"),
        ({"a": norm(), "b": [norm(), norm()]}, None, "have 2 and 1 variables"),
        ({"a": norm(), "b": stats.poisson(1)}, None, "whether x1 is discrete"),
        ({"a": SINGULAR, "b": SINGULAR}, None, "class 'a' is singular"),
        ({"a": norm(), "b": norm()}, [0.5, 0.6], "sum to 1"),
        ({"a": norm(), "b": norm()}, "proportional", "no sample shares"),
    ],
)
def test_a_bad_population_is_refused(distributions, priors, message):
    with pytest.raises(sd.StatdiscError, match=message):
        sd.Population(distributions, priors)


def test_bad_requests_are_refused():
    population = two_normals()
    other = sd.multilogit("y ~ x1", population.sample(50).assign(y=np.arange(50) % 2))
    for call, message in [
        (lambda: population.true_error(other), "decides on 0, 1, but the classes are 'b', 'a'"),
        (lambda: population.true_error(sd.multilogit), "needs a fit"),
        (lambda: population.predict({"x1": [0]}), "x2"),
        (lambda: population.predict({"x1": ["u"], "x2": [0]}), "'x1' must hold numbers"),
        (lambda: population.sample(0), "at least 1"),
        (lambda: population.sample(10**10), "Draw fewer rows"),
        (lambda: population.sample(1, stratify=True), "cannot hold 2 classes"),
        (lambda: population.bayes_error(draws=1), "draws must be"),
    ]:
        with pytest.raises(sd.StatdiscError, match=message):
            call()
