"""How often the 95% intervals hold the true error: ``python -m benchmarks.coverage``.

The table in docs/error.md is its output.
"""

import argparse
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import multivariate_normal

import statdisc as sd

SIZES, COLUMNS, METHODS = (50, 200, 1000), (2, 20), ("lda", "knn", "tree")
#: The last two take many refits, so they are tried on the smallest samples alone.
SCHEMES = {"10-fold CV": sd.CV(), ".632+": sd.Bootstrap(50), "Nested CV": sd.NestedCV(5, 10)}


def population(columns: int) -> sd.Population:
    """Two equally likely normal classes at Mahalanobis distance 2, all of it in two columns."""
    shift = np.r_[np.sqrt([2, 2]), np.zeros(columns - 2)]
    return sd.Population({"a": multivariate_normal(0 * shift), "b": multivariate_normal(shift)})


def row(method: str, columns: int, size: int, reps: int) -> str:
    """One line of the table."""
    classes, truths, widths = population(columns), [], []
    schemes = list(SCHEMES.values())[: None if size == SIZES[0] else 1]
    covered = np.zeros(len(schemes))
    for seed in range(reps):
        fit = getattr(sd, method)("y ~ .", classes.sample(size, seed))
        truths.append(classes.true_error(fit, 10_000, seed).rate)
        intervals = [fit.error(scheme).conf_int() for scheme in schemes]
        covered += [low <= truths[-1] <= high for low, high in intervals]
        widths.append(intervals[0].upper - intervals[0].lower)
    shares = [f"{hits / reps:.1%}" for hits in covered] + [""] * (len(SCHEMES) - len(schemes))
    cells = [f"`{method}`", columns, size, f"{np.mean(truths):.3f}", f"{np.mean(widths):.3f}"]
    return f"| {' | '.join(map(str, cells + shares))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--reps", type=int, default=400, help="samples for each line")
    reps = parser.parse_args().reps
    header = ["Method", "Columns", "n", "True error", "Width of CV's", *SCHEMES]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    tasks = (delayed(row)(*cell, reps) for cell in product(METHODS, COLUMNS, SIZES))
    for line in Parallel(-1, return_as="generator")(tasks):
        print(line, flush=True)


if __name__ == "__main__":
    main()
