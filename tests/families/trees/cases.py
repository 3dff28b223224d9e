"""The reference trees of rpart and J48, as frames and formulas."""

import numpy as np
import pytest

from tests.support import reference


def each_tree(part, only=None, without=()):
    """Run a test on the reference trees of one part."""
    trees = reference(part)["trees"]
    names = [name for name in only or trees if name not in without]
    return pytest.mark.parametrize("case", [trees[name] for name in names], ids=names)


def formula_of(case):
    """The terms in reverse, as their order must not matter."""
    return f"{case['response']} ~ {' + '.join(reversed(case['terms']))}"


def with_holes(frame, case):
    """The frame without the values that the R script took out."""
    gone = np.zeros((len(frame), len(case["terms"])), dtype=bool)
    gone[tuple(np.transpose(case["holes"]))] = True
    return frame[case["terms"]].mask(gone)
