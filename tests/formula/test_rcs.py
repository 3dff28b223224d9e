"""rcs() against rms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.formula.transforms import rcs
from tests.support import mixed, reference

R = reference("effects")


@pytest.mark.parametrize("case", R["knots"])
def test_the_knots_are_those_of_rms(case):
    for number, expected in enumerate(case["knots"], start=3):
        assert_allclose(np.unique(rcs(np.array(case["x"]), number).knots), expected, atol=1e-9)


def test_the_columns_are_those_of_rms_inside_and_outside_the_knots():
    x = np.array(R["basis"]["x"])
    assert_allclose(rcs(x, [1, 3, 8, 10]).apply(x), R["basis"]["columns"], atol=1e-11)


def test_knots_that_differ_only_by_rounding_are_one():
    for x in np.random.default_rng(0).normal(size=(50, 9)):  # the fifth value is at both ends
        assert len(np.unique(rcs(x, 5).knots)) == 3


def test_it_is_saved_and_written_out(tmp_path):
    data, new = mixed(0), mixed(1).assign(x1=lambda d: 3 * d["x1"])
    fit = sd.lda("y ~ rms::rcs(x1, 4) + rcs(x2, c(-1, 0, 2))", data)
    fit.save(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(
        sd.load(tmp_path / "fit.json").predict_proba(new), fit.predict_proba(new)
    )
    for row, expected in zip(new.to_dict("records"), fit.predict_proba(new)["b"], strict=True):
        exec(f"from math import *\n{fit.equations().code}", row)
        assert row["p_b"] == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("term", "message"),
    [("rcs(x1, 2)", "number of knots"), ("rcs(1 * (x1 > 0))", "three distinct knots")],
)
def test_too_few_knots_are_refused(term, message):
    with pytest.raises(sd.StatdiscError, match=message):
        sd.lda(f"y ~ {term}", mixed(0))
