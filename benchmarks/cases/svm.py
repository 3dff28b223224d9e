"""The linear support vector machine, with its probabilities."""

import warnings
from functools import partial
from typing import Any

import numpy as np

import statdisc as sd
from benchmarks.cases.prompt import credit_arrays, summary_beside_a_loop
from benchmarks.harness import Case, Peer, Race, Timed, best_of, normal_classes, same_share


def _liblinear(X: np.ndarray, y: np.ndarray) -> Timed:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    warnings.simplefilter("ignore", ConvergenceWarning)
    seconds, fit = best_of(lambda: LinearSVC(loss="hinge", random_state=0).fit(X, y))
    return Timed(seconds, fit.predict(X))


def many_rows() -> Race:
    frame, X, y = normal_classes(20_000)
    # LinearSVC sets each class against all others, and so solves another problem.
    peer = Peer("`LinearSVC`, hinge", partial(_liblinear, X, y), same_share(0.9, "decisions"))
    return Race(lambda: sd.svm("y ~ .", frame), [peer], lambda fit: fit.predict())


def _with_probabilities() -> Any:
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.svm import SVC

    return CalibratedClassifierCV(SVC(kernel="linear"), ensemble=False)


def credit_summary() -> Race:
    credit = sd.datasets.load("south_german")
    fitting, arrays = partial(sd.svm, "risk ~ .", credit), credit_arrays(credit, drop_first=False)
    return summary_beside_a_loop(fitting, _with_probabilities, *arrays)


def credit_unscaled() -> Race:
    credit = sd.datasets.load("south_german")
    # No peer, since libsvm hardly converges in these units.
    return Race(lambda: sd.svm("risk ~ .", credit, scale=False))


CASES = [
    Case("svm", "Linear `svm` with probabilities, 20,000 rows", many_rows),
    Case("svm_summary", "`svm(...).summary()` on credit", credit_summary),
    Case("svm_unscaled", "`svm` on credit with `scale=False`", credit_unscaled),
]
