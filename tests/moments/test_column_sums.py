"""Sums of single columns, against arithmetic by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from statdisc.learn.sums import total_of
from statdisc.moments.column_sums import ColumnSums

X = np.array([[1, 5], [3, np.nan], [8, 5], [2, np.nan], [6, np.nan]])
Y, W = np.array([0, 0, 0, 2, 2]), np.array([1.0, 2, 1, 1, 3])


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
@pytest.mark.parametrize("cuts", [[], [1], [0, 2, 4]])
def test_any_batches_give_the_same_moments_in_any_units(cuts, unit):
    batches = np.split(np.arange(5), cuts)
    sums = total_of(ColumnSums.of(X[rows] * unit, Y[rows], W[rows], 3) for rows in batches)
    assert sums.n.tolist() == [[4, 2], [0, 0], [4, 0]]
    assert_allclose(sums.means_from(0) / unit, [[3.75, 5], [0, 0], [5, 0]])
    assert_allclose(sums.squares_in(unit), [[26.75, 0], [0, 0], [12, 0]])
    assert sums.varies.tolist() == [True, False]
