"""Terms as R users write them have the values of R's ``model.matrix``."""

import pickle
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.formula.design import build_design
from statdisc.frames.reading import read_frame
from tests.support import quietly, reference

R = reference("expressions")
DATA = pd.DataFrame(R["data"], columns=list(R["data"][0]))
DATA["y"] = np.arange(len(DATA)) % 2
#: Some rows, each as a frame and as a dict. All but the first are incomplete.
ALONE = {row: (DATA.iloc[[row]], DATA.iloc[row].to_dict()) for row in (0, 1, 2, 8)}


@cache
def design_of(term):
    options = {"coding": "contrasts", "missing": "keep", "scope": {"d": DATA}}
    return quietly(build_design)(f"y ~ {term}", DATA, **options)


def encoded(encoder, rows):
    return quietly(encoder.encode)(read_frame(rows), keep_missing=True).X


@pytest.mark.parametrize("term", R["listed"])
def test_a_term_has_rs_values_and_levels(term):
    expected, sample = R["listed"][term], design_of(term).sample
    assert_allclose(sample.X, np.array(expected["values"], dtype=float), atol=1e-11)
    if term.startswith(("cut", "factor(kids, l", "interaction", "relevel", "paste", "recode")):
        levels = [re.sub(r"^\[T\.|\]$", "", name.removeprefix(term)) for name in sample.names]
        assert all(map(str.endswith, expected["names"], levels))


@pytest.mark.slow
@pytest.mark.parametrize("term", R["listed"])
def test_a_term_gives_a_row_the_same_values_alone_and_after_saving_or_pickling(term, tmp_path):
    design = design_of(term)
    for row, forms in ALONE.items():
        for new in forms:
            assert_allclose(encoded(design.encoder, new)[0], design.sample.X[row], atol=1e-12)
    d = DATA
    fit = quietly(lambda: sd.multilogit(f"y ~ {term}", d, penalty=1))()
    pickle.loads(pickle.dumps(fit)).save(tmp_path / "fit.json")
    found, expected = (
        quietly(f.predict_proba)(DATA) for f in (sd.load(tmp_path / "fit.json"), fit)
    )
    assert_allclose(found, expected, rtol=0, atol=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize("start", range(6))
def test_random_expressions_have_rs_values(start):
    wrong = []
    for term in list(R["drawn"])[start::6]:
        found, expected = design_of(term).sample.X[:, 0], np.array(R["drawn"][term], dtype=float)
        if not np.allclose(found, expected, rtol=1e-10, atol=1e-10, equal_nan=True):
            wrong.append(term)
    assert wrong == []
