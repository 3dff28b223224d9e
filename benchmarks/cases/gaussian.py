"""Linear and quadratic rules, their resampled error, and stepwise selection."""

from collections.abc import Callable
from functools import partial
from typing import Any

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
    time_in_r,
    within,
)

SOME = 1_000  # rows on which posteriors are compared


def _linear() -> Any:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    return LinearDiscriminantAnalysis(solver="lsqr")


def _quadratic() -> Any:
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

    model = QuadraticDiscriminantAnalysis()
    return model.set_params(solver="eigen") if "solver" in model.get_params() else model


def fitting(name: str, model: Callable[[], Any]) -> Race:
    frame, X, y = normal_classes(1_000_000)

    def by_scikit_learn() -> Timed:
        seconds, fitted = best_of(partial(model().fit, X, y))
        return Timed(seconds, fitted.predict_proba(X[:SOME]))

    posteriors = f"t(predict(result, d[1:{SOME}, ])$posterior)"
    mass = partial(time_in_r, frame, "MASS", f"{name}(y ~ ., d)", posteriors)
    floor = partial(best_of, lambda: (copy := X.copy()).T @ copy)
    peers = [
        Peer("one copy and X'X", floor, lambda *_: (True, "")),
        # scikit-learn's covariances divide by n.
        Peer("scikit-learn", by_scikit_learn, within(1e-5, "posteriors")),
        Peer("MASS", mass, within(1e-8, "posteriors")),
    ]
    return Race(
        lambda: getattr(sd, name)("y ~ .", frame), peers, lambda f: f.predict_proba(frame[:SOME])
    )


def repeated_cv() -> Race:
    frame, X, y = normal_classes(100_000)
    scheme = sd.CV(repeats=10)

    def by_scikit_learn() -> Timed:
        from sklearn.model_selection import cross_val_score

        score = partial(cross_val_score, _linear(), X, y, cv=list(scheme.split(X, y)))
        seconds, right = min(
            (best_of(partial(score, n_jobs=j)) for j in (1, -1)), key=lambda t: t[0]
        )
        return Timed(seconds, 1 - right.mean())

    peer = Peer("scikit-learn", by_scikit_learn, within(1e-4, "error rate"))
    return Race(lambda: sd.lda("y ~ .", frame).error(scheme).rate, [peer])


def leave_one_out() -> Race:
    frame, _, y = normal_classes(100_000)
    shares = np.bincount(y) / len(y)  # given as priors, because MASS holds them fixed
    mass = partial(time_in_r, frame, "MASS", "lda(y ~ ., d, CV = TRUE)", "t(result$posterior)")
    return Race(
        lambda: sd.lda("y ~ .", frame, priors=shares).error("loo"),
        [Peer("MASS", mass, within(1e-8, "held-out posteriors"))],
        lambda error: error.proba,
    )


def bootstrap() -> Race:
    frame, _, _ = normal_classes(5_000, 50, 3)
    call = """errorest(y ~ ., d, model = MASS::lda, estimator = "632plus",
        predict = function(fit, newdata) predict(fit, newdata)$class,
        est.para = control.errorest(nboot = 200))"""
    ipred = partial(time_in_r, frame, "ipred", call, "result$error")
    peer = Peer("ipred", ipred, within(3e-3, "error rate, from other samples,"))
    return Race(lambda: sd.lda("y ~ .", frame).error(".632+").rate, [peer])


def steps_by_error() -> Race:
    frame, X, y = normal_classes(5_000, 30, 3)

    def by_scikit_learn() -> Timed:
        from sklearn.feature_selection import SequentialFeatureSelector

        splits = list(sd.CV().split(X, y))
        selector = SequentialFeatureSelector(_linear(), n_features_to_select=5, cv=splits)
        return best_of(lambda: selector.fit(X, y).get_support())

    return Race(
        lambda: sd.stepwise("y ~ .", frame, by="error", direction="forward", size=5),
        [Peer("scikit-learn", by_scikit_learn, same_share(1, "choices"))],
        lambda fit: frame.columns[1:].isin(fit.selected),
    )


def steps_by_aic() -> Race:
    frame, _, _ = normal_classes(5_000, 20, 2)
    call = "step(glm(y ~ 1, binomial, d), reformulate(names(d)[-1]), trace = 0)"
    step = partial(time_in_r, frame, "stats", call, "AIC(result)")
    return Race(
        lambda: sd.stepwise("y ~ .", frame, sd.multilogit, by="aic"),
        [Peer("R's step", step, within(1e-6, "AIC"))],
        lambda fit: fit.aic,
    )


CASES = [
    Case("lda", "`lda` fit, 1e6 rows", partial(fitting, "lda", _linear)),
    Case("qda", "`qda` fit, 1e6 rows", partial(fitting, "qda", _quadratic)),
    Case("cv", "`lda`, 10 x 10-fold CV, 1e5 rows", repeated_cv),
    Case("loo", "`lda` leave-one-out, 1e5 rows", leave_one_out),
    Case("bootstrap", "`lda` .632+, 200 samples, 5,000 x 50, 3 classes", bootstrap),
    Case("step_error", "`stepwise` by CV error, 5 of 30 columns, 5,000 rows", steps_by_error),
    Case("step_aic", "`stepwise` logit by AIC, 5,000 x 20, 2 classes", steps_by_aic),
]
