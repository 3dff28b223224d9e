"""A fit never changes, whatever is done to its results or to its data."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import statdisc as sd
from tests.support import survey
from tests.support.methods import METHODS

_NOT_TABLES = ("_", "as_", "plot", "save", "update", "permutation_test", "prune", "errors")
_NOT_TABLES += ("to_", "predict_set", "wald_test", "stability", "relabel")
_ARGUMENTS = {"effects": ["x1"]}


def members(result):
    """All that a result gives without being told more than a variable."""
    found = {}
    for name in (name for name in dir(result) if not name.startswith(_NOT_TABLES)):
        try:
            value = getattr(result, name)
            found[name] = value(*_ARGUMENTS.get(name, [])) if callable(value) else value
        except (sd.StatdiscError, AttributeError):
            continue
    return found


def is_ours(value):
    return type(value).__module__.startswith("statdisc") and not isinstance(
        value, tuple | pd.DataFrame
    )


def shown(value):
    inside = members(value).values() if is_ours(value) else ()
    return [repr(value), *map(shown, inside)]


def spoil(value):
    if isinstance(value, pd.DataFrame | pd.Series) and len(value):
        value.iloc[:] = value.iloc[[-1] * len(value)].to_numpy()
        for axis in value.axes:
            axis.name = "spoilt"
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            spoil(item)
        value.clear()
    elif is_ours(value):
        spoil(members(value))


@pytest.mark.slowest
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "method",
    [*METHODS.values(), lambda *args: sd.tune(sd.knn(*args), k=[1, 9])],
    ids=[*METHODS, "tune"],
)
def test_editing_what_a_fit_gives_leaves_the_fit_alone(method):
    fit = method("y ~ x1 + x2 + ok", survey())
    before = {name: shown(value) for name, value in members(fit).items()}
    spoil(members(fit))
    assert {name: shown(value) for name, value in members(fit).items()} == before


@pytest.mark.parametrize("rows", [200, 12_000])
@pytest.mark.parametrize("right", ["scale(x0) + x1", "x0 + x1"])
def test_editing_the_array_behind_a_frame_leaves_the_fit_alone(rows, right):
    X = np.random.default_rng(0).normal(size=(rows, 4))
    X[:, 3] = X[:, 0] + X[:, 2] > 0
    frame = pd.DataFrame(X, columns=["x0", "x1", "x2", "y"], copy=False)
    fit, twin = sd.lda(f"y ~ {right}", frame), sd.lda(f"y ~ {right}", frame.copy())
    X[:] = np.random.default_rng(1).permuted(X, axis=0)
    assert fit.error().rate == twin.error().rate
    assert_frame_equal(fit.update(". ~ . + x2").means, twin.update(". ~ . + x2").means)
