"""The multinomial likelihood on a source, where each total takes a pass."""

import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.fits.fit import origin_of
from tests.support import blobs, shifted
from tests.support.sources import arrow


@pytest.mark.parametrize("source", [lambda frame: frame, arrow], ids=["frame", "source"])
def test_a_refit_that_starts_at_its_maximum_takes_no_step(source):
    origin = origin_of(sd.multilogit("y ~ .", source(blobs())))
    rule, columns = origin.pipeline.rule, origin.pipeline.columns
    refit = origin.method.starting_from(rule, columns).fit(origin.sample)
    assert rule.maximum.steps > 0 == refit.maximum.steps


def test_a_start_from_other_columns_is_ignored():
    first, second = (origin_of(sd.multilogit(f"y ~ {x}", blobs())) for x in ("x1 + x2", "x1"))
    method = second.method.starting_from(first.pipeline.rule, first.pipeline.columns)
    assert method.fit(second.sample).maximum.steps == second.pipeline.rule.maximum.steps


def test_a_ridge_on_a_source_with_more_columns_than_rows_equals_the_frames():
    frame = shifted(24, 40).assign(fold=[0, 1, 2] * 8)
    whole, streamed = (sd.multilogit("y ~ . - fold", d, penalty=2) for d in (frame, arrow(frame)))
    assert_allclose(streamed.params, whole.params, atol=1e-9)
    losses = [fit.error(sd.CV(folds="fold")).log_loss for fit in (whole, streamed)]
    assert losses[1] == pytest.approx(losses[0])
