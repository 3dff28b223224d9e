"""Ill-conditioned data, and a shortcut beside the literal refits on it."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.assess.plan import plan_of
from statdisc.fits.fit import origin_of
from statdisc.pipeline.pipeline import refit_scores

SCHEMES = [sd.CV(4), sd.Subsample(4, 0.45), sd.Bootstrap(6), sd.LOO()]


def strained(classes, seed=0, rows=150):
    """A factor with a level of one row and one that all but separates, an offset and an outlier."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    X = rng.normal(size=(rows, 4)) + np.outer(y, [0.6, 0, -0.4, 0.2])
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, g=rng.choice(list("abc"), rows))
    frame["x0"] += 1e6
    frame.loc[7, "x1"] = 25
    frame["rare"] = np.where(np.arange(rows) < classes + 1, "few", "many")
    frame["once"] = (np.arange(rows) == 11) * 1.0
    return frame


def both_ways(fit, schemes=SCHEMES, most=25):
    """For some splits of each scheme, the shortcut's posteriors (or None) and the literal ones."""
    origin = origin_of(fit)
    method, design = origin.method, origin.design
    shortcut = method.shortcut(sample := design.sample)
    for scheme in schemes:
        splits = list(plan_of(scheme, sample).splits)[:most]
        found = shortcut.many(splits) if hasattr(shortcut, "many") else map(shortcut, splits)
        for split, scores in zip(splits, found, strict=True):
            yield scores and scores.proba, refit_scores(method, *sample.split(split)).proba


def assert_equal_where_taken(pairs, least_taken, least_declined=0):
    pairs = list(pairs)
    taken = [(fast, slow) for fast, slow in pairs if fast is not None]
    assert len(taken) >= least_taken and len(pairs) - len(taken) >= least_declined
    for fast, slow in taken:
        assert_allclose(fast, slow, rtol=1e-6, atol=1e-9)


GIVEN = [{}, {"priors": "equal", "weights": np.linspace(0.3, 2.5, 150)}]
