"""Frames of any size, with their arrays."""

import numpy as np
import pandas as pd


def classes(rows, columns, g=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(g, size=rows)
    X = rng.normal(size=(rows, columns)) * (1 + y[:, None] / g) + rng.normal(size=(g, columns))[y]
    return pd.DataFrame(X).add_prefix("x").assign(y=y), X, y
