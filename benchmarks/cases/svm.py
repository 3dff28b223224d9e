"""The linear support vector machine, with its probabilities."""

import warnings
from functools import partial

import numpy as np

import statdisc as sd
from benchmarks.harness import (
    Case,
    Peer,
    Race,
    Timed,
    best_of,
    normal_classes,
    same_share,
    time_in_first_release,
    within,
)


def _liblinear(X: np.ndarray, y: np.ndarray) -> Timed:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    warnings.simplefilter("ignore", ConvergenceWarning)
    seconds, fit = best_of(lambda: LinearSVC(loss="hinge", random_state=0).fit(X, y))
    return Timed(seconds, fit.predict(X))


def many_rows() -> Race:
    frame, X, y = normal_classes(20_000)
    # LinearSVC sets each class against all others, and so solves another problem.
    peer = Peer(
        "`LinearSVC`, hinge", partial(_liblinear, X, y), same_share(0.9, "decisions"), 1 / 3
    )
    return Race(lambda: sd.svm("y ~ .", frame), [peer], lambda fit: fit.predict())


def credit_summary() -> Race:
    credit = sd.datasets.load("south_german")
    call = "(fit := sd.svm('risk ~ .', d), repr(fit.summary()))[0]"
    answer = "np.append(result.predict_proba(), result.error('cv').rate)"
    before = partial(time_in_first_release, credit, call, answer)
    return Race(
        lambda: eval(call, {"sd": sd, "d": credit}),
        [Peer("statdisc 0.1.0", before, within(1e-3, "posteriors and error rate"), 20)],
        lambda result: eval(answer, {"np": np, "result": result}),
    )


def credit_unscaled() -> Race:
    credit = sd.datasets.load("south_german")
    call, answer = "sd.svm('risk ~ .', d, scale=False)", "result.predict_proba().to_numpy()"
    before = partial(time_in_first_release, credit, call, answer, limit=15)
    return Race(
        lambda: sd.svm("risk ~ .", credit, scale=False),
        [Peer("statdisc 0.1.0", before, within(1e-3, "posteriors"), 20)],
        lambda fit: fit.predict_proba(),
    )


CASES = [
    Case("svm", "Linear `svm` with probabilities, 20,000 rows", many_rows),
    Case("svm_summary", "`svm(...).summary()` on credit", credit_summary),
    Case("svm_unscaled", "`svm` on credit with `scale=False`", credit_unscaled),
]
