"""The logits' effects of columns with two values, and margins under priors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from tests.support.sources import arrow

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": RNG.normal(size=400),
        "d": np.arange(400) // 300,  # so that some batches of a source have only one value
        "b": RNG.random(400) < 0.3,
        "s": RNG.choice([1.0, 2.5], 400),
        "f": RNG.choice(list("uvw"), 400),
    }
).assign(y=lambda d: 1 * (d.x + d.d + d.b + d.s + RNG.logistic(size=400) > 2.5))


def mean_at(fit, weights=None, **values):
    return np.average(fit.predict_proba(DATA.assign(**values))[1], weights=weights)


def test_the_margin_of_a_dummy_is_a_difference_of_shares():
    table = pd.DataFrame({"y": [0, 1, 0, 1], "d": [0, 0, 1, 1], "n": [90, 10, 30, 70]})
    margin = sd.multilogit("y ~ d", table, weights="n").margins().loc[1, "d"]
    assert (margin["effect"], margin["se"]) == pytest.approx((0.6, np.sqrt(0.0009 + 0.0021)))


@pytest.mark.parametrize("source", [pd.DataFrame, lambda data: arrow(data, [100, 350])])
@pytest.mark.parametrize(
    ("terms", "name", "column", "low", "high"),
    [
        ("x * d", "d", "d", 0, 1),
        ("factor(d) + I(d * x)", "d", "d", 0, 1),
        ("x + log(s)", "s[2.5 - 1]", "s", 1.0, 2.5),
        ("b + I(b * x)", "b[True - False]", "b", False, True),
        ("x + I(b * x)", "b[True - False]", "b", False, True),
        ("f + I((f == 'u') * x)", "f[v - u]", "f", "u", "v"),
        ("I(x > 0)", "I(x > 0)[True - False]", "x", -1, 1),
        ("ifelse(x > 0, 3, 1)", "ifelse(x > 0, 3, 1)[3 - 1]", "x", -1, 1),
    ],
)
def test_a_change_passes_through_every_term(source, terms, name, column, low, high):
    fit = sd.multilogit(f"y ~ {terms}", source(DATA))
    change = mean_at(fit, **{column: high}) - mean_at(fit, **{column: low})
    assert fit.margins().loc[(1, name), "effect"] == pytest.approx(change)


def test_a_switch_beside_its_variable_has_its_own_effect():
    numeric, boolean = (sd.multilogit(f"y ~ x + I({z})", DATA) for z in ("1 * (x > 0)", "x > 0"))
    assert_allclose(numeric.margins(), boolean.margins(), rtol=1e-6)


def test_margins_are_those_of_the_population_that_the_priors_state():
    fit = sd.multilogit("y ~ x + d", DATA, priors=[0.95, 0.05])
    weights = np.where(DATA["y"], 0.05, 0.95) / DATA.groupby("y")["y"].transform("size")
    slope = mean_at(fit, weights, x=DATA["x"] + 1e-4) - mean_at(fit, weights, x=DATA["x"] - 1e-4)
    change = mean_at(fit, weights, d=1) - mean_at(fit, weights, d=0)
    assert_allclose(fit.margins().loc[1, "effect"], [slope / 2e-4, change], rtol=1e-6)


@pytest.mark.parametrize(
    ("method", "source"),
    [(sd.multilogit, pd.DataFrame), (sd.multilogit, arrow), (sd.ordinal, pd.DataFrame)],
)
def test_the_plot_goes_from_one_value_to_the_other(method, source, tmp_path):
    fit = method("y ~ x + d + s", source(DATA))
    fit.save(tmp_path / "fit.json")
    expected = np.ravel(fit.params)[-3:] * [DATA["x"].std(ddof=0), 1, 1.5]
    for each in (fit, sd.load(tmp_path / "fit.json")):
        assert_allclose(each.plot("coefficients").collections[-1].get_offsets()[:, 0], expected)
