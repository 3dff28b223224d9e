"""The multinomial logit with its standard errors."""

from functools import partial
from typing import Any

import numpy as np

import statdisc as sd
from benchmarks.harness import Case, Peer, Race, Timed, best_of, normal_classes, within


def _without_errors(classifier: type, X: np.ndarray, y: np.ndarray) -> Timed:
    seconds, fit = best_of(lambda: classifier(C=1e12).fit(X, y))
    every_class = np.c_[fit.intercept_, fit.coef_]
    return Timed(seconds, (every_class[1:] - every_class[0]).T)


def _scikit_learn(X: np.ndarray, y: np.ndarray) -> Timed:
    from sklearn.linear_model import LogisticRegression

    return _without_errors(LogisticRegression, X, y)


def _intelex(X: np.ndarray, y: np.ndarray) -> Timed:
    from sklearnex.linear_model import LogisticRegression

    return _without_errors(LogisticRegression, X, y)


def _statsmodels(X: np.ndarray, y: np.ndarray) -> Timed:
    from statsmodels.discrete.discrete_model import MNLogit

    design = np.c_[np.ones(len(X)), X]
    return best_of(lambda: _with_errors(MNLogit(y, design).fit(disp=False)))


def _with_errors(fit: Any) -> np.ndarray:
    return np.array([fit.params, fit.bse])


def _same_coefficients(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    # At its default tolerance, scikit-learn stops with two decimals right.
    return within(1e-2, "coefficients")(ours[0], theirs)


def with_standard_errors() -> Race:
    frame, X, y = normal_classes(100_000)
    both = within(1e-6, "coefficients and standard errors")
    peers = [
        Peer("scikit-learn", partial(_scikit_learn, X, y), _same_coefficients),
        Peer("scikit-learn-intelex", partial(_intelex, X, y), _same_coefficients),
        Peer("statsmodels", partial(_statsmodels, X, y), both),
    ]
    return Race(lambda: _with_errors(sd.multilogit("y ~ .", frame)), peers)


def _partial_dependence(X: np.ndarray, y: np.ndarray, at: np.ndarray) -> Timed:
    from sklearn.inspection import partial_dependence
    from sklearn.linear_model import LogisticRegression

    fit = LogisticRegression(C=1e12).fit(X, y)
    return best_of(lambda: partial_dependence(fit, X, [0], custom_values={0: at})["average"])


def _averaged_predictions(X: np.ndarray, y: np.ndarray, at: np.ndarray) -> Timed:
    from statsmodels.discrete.discrete_model import Logit

    design = np.c_[np.ones(len(X)), X]
    fit = Logit(y, design.copy()).fit(disp=False)

    def with_error(value: float) -> tuple[float, float]:
        design[:, 1] = value
        found = fit.get_prediction(design, average=True)
        return found.predicted, found.se

    return best_of(lambda: [with_error(value)[0] for value in at])


def effects() -> Race:
    frame, X, y = normal_classes(100_000, classes=2)
    fit, at = sd.multilogit("y ~ .", frame), np.linspace(-2, 2, 41)
    peers = [
        Peer("statsmodels", partial(_averaged_predictions, X, y, at), within(1e-8, "curves")),
        Peer("scikit-learn", partial(_partial_dependence, X, y, at), within(1e-3, "curves")),
    ]
    return Race(lambda: fit.effects("x1", at=at)["estimate"][1::2], peers)


CASES = [
    Case("multilogit", "`multilogit` with standard errors, 1e5 rows", with_standard_errors),
    Case("effects", "`effects` of a logit with bounds, 41 values, 1e5 rows, 2 classes", effects),
]
