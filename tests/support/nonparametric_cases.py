"""The cases of tests/reference/parts/nonparametric.R, split as that script splits them."""

import numpy as np
import pytest

from tests.support import dataset, reference


def each_case(part, *keys):
    """Runs a test for every stored `case`, named by its data and by `keys`."""
    cases = reference("nonparametric")[part]
    ids = ["-".join(str(case[key]) for key in ("name", *keys)) for case in cases]
    return pytest.mark.parametrize("case", cases, ids=ids)


def halves(case, complete=True):
    """The formula, the learning rows, and every third row."""
    data = dataset(case["name"])
    if complete:
        data = data.dropna()
    test = np.arange(1, len(data) + 1) % 3 == 0
    return f"{case['response']} ~ .", data[~test], data[test]
