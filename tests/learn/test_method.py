"""What is asked of a user's own method and rule."""

import numpy as np
import pytest

import statdisc as sd
from tests.support import Given, survey


@pytest.mark.parametrize("use", [sd.fit, sd.stepwise])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ((7, -2, -2), "one row has 7, -2, -2"),
        ((0.5, 0.2, 0.2), "sum to 1"),
        ((np.nan, 0.5, 0.5), "one row has nan"),
        ((0.5, 0.5), r"shape \(120, 3\).* gave shape \(120, 2\)"),
    ],
)
def test_a_users_rule_must_give_probabilities(use, row, cause):
    with pytest.raises(sd.StatdiscError, match=f"GivenRule.proba .*{cause}"):
        use("y ~ x1", survey(), method=Given(row)).predict()
