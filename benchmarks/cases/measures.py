"""The l^p measure of many factors, against a pandas groupby."""

import numpy as np
import pandas as pd

import statdisc as sd
from benchmarks.harness import Case, Peer, Race, best_of, normal_classes, within


def joint_measure() -> Race:
    _, X, y = normal_classes(1_000_000, 12)
    names = [f"x{j + 1}" for j in range(X.shape[1])]
    codes = pd.DataFrame(np.digitize(X, [-0.5, 0.5]), columns=names).assign(y=y)
    frame = codes.astype("category")

    def with_pandas() -> float:
        cells = codes.groupby([*names, "y"], sort=False).size()
        return 1 - cells.groupby(level=names, sort=False).max().sum() / len(codes)

    peer = Peer("pandas groupby", lambda: best_of(with_pandas), within(1e-12, "measure"))
    return Race(lambda: sd.lp_measure("y ~ .", frame), [peer])


CASES = [Case("lp_measure", "`lp_measure`, 1e6 rows, 12 factors", joint_measure)]
