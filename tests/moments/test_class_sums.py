"""Sums of products that are merged over batches, against arithmetic by hand."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from statdisc.learn.sample import Sample
from statdisc.learn.sums import total_of
from statdisc.moments.class_sums import class_sums_to_fourth


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("cuts", [[], [1], [2, 4]])
def test_any_batches_give_the_same_moments_at_any_offset(cuts, offset):
    X = np.array([[0.0, 1], [3, 1], [6, 5], [1, 2], [5, 2]]) + offset
    sample = Sample.from_arrays(X, np.array([0, 0, 0, 1, 1]))
    sample = replace(sample, weights=np.array([1.0, 2, 1, 3, 1]))
    sums = total_of(class_sums_to_fourth(sample.take(k)) for k in np.split(np.arange(5), cuts))
    assert_allclose(sums.means - offset, [[3, 2], [2, 2]])
    assert_allclose(sums.scatter, [[[18, 12], [12, 12]], [[12, 0], [0, 0]]])
    assert_allclose(sums.about_means()[1], [[[162, 90], [90, 84]], [[84, 0], [0, 0]]])
