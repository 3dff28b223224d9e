"""How often the refits select each term."""

import pandas as pd
import pytest

import statdisc as sd
from tests.support import blobs, mixed, noise, quietly


@pytest.mark.parametrize(
    "method",
    [
        lambda *given: sd.stepwise(*given, size=3),
        lambda *given: sd.select(*given, size=2, bins=3),
        lambda *given: sd.lasso(*given, penalty=0.08),
        lambda *given: sd.calibrate(sd.stepwise(*given, sd.lasso, size=5, penalty=0.1)),
    ],
)
def test_stability_counts_the_selections_of_literal_refits(method):
    frame = mixed(0).join(noise(0, 90, 12).drop(columns="y").add_prefix("n"))
    scheme, method = sd.Subsample(8, 0.5), quietly(method)
    chosen = [
        term
        for train, _ in scheme.split(frame, frame["y"])
        for term in method("y ~ .", frame.iloc[train]).selected
    ]
    found = method("y ~ .", frame).stability(scheme)
    assert found[found > 0].to_dict() == (pd.Series(chosen).value_counts() / 8).to_dict()
    assert len(found) == 15
    assert found.is_monotonic_decreasing


def test_stability_needs_a_selection_and_a_resampling():
    with pytest.raises(sd.StatdiscError, match="selects terms"):
        sd.lda("y ~ .", blobs()).stability()
    with pytest.raises(sd.StatdiscError, match="must name a resampling"):
        sd.stepwise("y ~ .", blobs()).stability(blobs())
