"""Work that people wait for at the prompt: honest errors on 1,000 rows, wide frames, one row."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import statdisc as sd
from benchmarks.harness import (
    Case,
    Peer,
    Race,
    Timed,
    best_of,
    data_from_r,
    normal_classes,
    same_share,
    time_in_first_release,
    time_in_r,
    within,
)

#: The rows of `errors()` that a loop over splits finds too, with their schemes.
SCHEMES = {
    "Leave-one-out": sd.LOO(),
    "10-fold CV": sd.CV(),
    "100 subsamples of 67%": sd.Subsample(),
}


def _logit() -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=np.inf)


def _tree() -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(min_samples_split=20, min_samples_leaf=7, random_state=0)


def _neighbours() -> Any:
    from sklearn.neighbors import KNeighborsClassifier

    return KNeighborsClassifier()


def _linear(**settings: Any) -> Any:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    return LinearDiscriminantAnalysis(**settings)


def errors_beside_a_loop(
    name: str, model: Callable[[], Any], target: float, tolerance: float
) -> Race:
    """The loop's rule is only much like ours, so the exact check is against release 0.1.0."""
    credit = sd.datasets.load("south_german")
    y = credit["risk"].factorize()[0]
    X = pd.get_dummies(credit.drop(columns="risk"), drop_first=name != "knn").to_numpy(float)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    plans = [list(scheme.split(X, y)) for scheme in [*SCHEMES.values(), sd.Bootstrap()]]

    def rate(splits: list[tuple[np.ndarray, np.ndarray]]) -> float:
        wrong = [model().fit(X[a], y[a]).predict(X[b]) != y[b] for a, b in splits]
        return np.concatenate(wrong).mean()

    loop = partial(best_of, lambda: [rate(splits) for splits in plans][: len(SCHEMES)])
    rates = f"result.table.loc[{list(SCHEMES)}, 'rate'].to_numpy()"
    race = beside_first_release(
        credit, f"sd.{name}('risk ~ .', d).errors()", rates, "error rates", None
    )
    peer = Peer("a scikit-learn loop", loop, within(tolerance, "error rates"), target)
    return replace(race, peers=[peer, *race.peers])


def beside_first_release(
    frame: pd.DataFrame, call: str, answer: str, what: str, target: float | None = 5
) -> Race:
    """Python code for a `call` on the frame ``d``, and for the `answer` in its ``result``."""
    names = {"sd": sd, "d": frame}
    before = partial(time_in_first_release, frame, call, answer)
    return Race(
        lambda: eval(call, names),
        [Peer("statdisc 0.1.0", before, within(1e-6, what), target)],
        lambda result: eval(answer, {"result": result}),
    )


def errors_beside_first_release(fit: str) -> Race:
    rates = "result.table['rate'].to_numpy()"
    return beside_first_release(
        sd.datasets.load("south_german"), f"{fit}.errors()", rates, "error rates"
    )


def many_levels() -> Race:
    frame = normal_classes(2_000, 3, 2)[0]
    frame["site"] = pd.Categorical(np.random.default_rng(0).integers(200, size=len(frame)))
    call = "(fit := sd.multilogit('y ~ .', d, penalty=0), repr(fit.summary()))[0]"
    return beside_first_release(frame, call, "[result.llf, result.error('cv').rate]", "figures")


def _wide() -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=100)
    X = rng.normal(size=(100, 20_000)) + rng.normal(scale=0.3, size=(3, 20_000))[y]
    return pd.DataFrame(X.copy()).add_prefix("x").assign(y=y), X, y


def wide_fit() -> Race:
    frame, X, y = _wide()

    def by_scikit_learn() -> Timed:
        seconds, fitted = best_of(lambda: _linear().fit(X, y))
        return Timed(seconds, fitted.means_)

    # Its own shrinkage needs a matrix of columns by columns, so the peer's rule is unshrunk.
    return Race(
        lambda: sd.lda("y ~ .", frame, shrinkage="auto"),
        [Peer("scikit-learn's `svd`", by_scikit_learn, within(1e-12, "class means"), 5)],
        lambda fit: fit.means.to_numpy(),
    )


def wide_predict() -> Race:
    frame, _, y = _wide()
    new, fit = frame.drop(columns="y"), sd.lda("y ~ .", frame, shrinkage="auto")

    def by_scikit_learn() -> Timed:
        fitted = _linear().fit(new, y)
        functions = fit.functions.to_numpy()  # our rule, so that the answers can be compared
        fitted.intercept_, fitted.coef_ = functions[0], functions[1:].T.copy()
        return best_of(partial(fitted.predict, new))

    peer = Peer("scikit-learn on the frame", by_scikit_learn, same_share(1, "predictions"), 1)
    return Race(lambda: fit.predict(new), [peer], np.asarray)


def one_row() -> Race:
    frame, X, y = normal_classes(1_000, 4, 3)
    fit, fitted = sd.lda("y ~ .", frame), _linear().fit(X, y)
    dicts, arrays = frame.drop(columns="y").to_dict("records"), X[:, None]
    one_by_one = partial(best_of, lambda: [fitted.predict(row) for row in arrays])
    return Race(
        lambda: [fit.predict(row) for row in dicts],
        [Peer("scikit-learn on arrays", one_by_one, same_share(0.998, "predictions"), 1)],
        np.array,
    )


def many_rows() -> Race:
    frame, X, y = normal_classes(1_000_000)
    fit, fitted = sd.lda("y ~ .", frame), _linear(solver="lsqr").fit(X, y)
    theirs = partial(best_of, partial(fitted.predict_proba, X))
    peer = Peer("scikit-learn", theirs, within(1e-5, "posteriors"), 2)
    return Race(lambda: fit.predict_proba(frame), [peer])


def robust() -> Race:
    frame = data_from_r("mlbench", "Satellite", "classes")
    predicted = "predict(result)@classification"
    rrcov = partial(time_in_r, frame, "rrcov", "QdaCov(d[names(d) != 'y'], d$y)", predicted)
    return Race(
        lambda: sd.qda("y ~ .", frame, robust=True),
        [Peer("rrcov", rrcov, same_share(0.9, "predictions"), 10)],
        lambda fit: fit.predict().to_numpy(int),
    )


CASES = [
    Case(
        "errors_logit",
        "`errors()` on credit: `multilogit`",
        partial(errors_beside_a_loop, "multilogit", _logit, 8, 0.003),
    ),
    # scikit-learn does not prune its trees, which here err more often than ours.
    Case("errors_tree", "The same: `tree`", partial(errors_beside_a_loop, "tree", _tree, 5, 0.1)),
    Case(
        "errors_knn", "The same: `knn`", partial(errors_beside_a_loop, "knn", _neighbours, 10, 0.03)
    ),
    *(
        Case(f"errors_{key}", f"The same: {name}", partial(errors_beside_first_release, fit))
        for key, name, fit in [
            ("c45", "`c45`", "sd.c45('risk ~ .', d)"),
            ("kda", "`kda`", "sd.kda('risk ~ .', d)"),
            ("stepwise", "`stepwise`", "sd.stepwise('risk ~ .', d)"),
            ("tuned", "tuned `knn`", "sd.tune(sd.knn('risk ~ .', d), k=range(1, 26))"),
        ]
    ),
    Case("levels", "`multilogit(penalty=0).summary()`, 2,000 rows, 200 levels", many_levels),
    Case("wide", "Shrunken `lda`, 100 x 20,000", wide_fit),
    Case("wide_predict", "Its `predict` on that frame", wide_predict),
    Case("one_row", "`lda`, one row from a dict, 1,000 times", one_row),
    Case("many_rows", "`lda`'s `predict_proba`, 1e6 rows", many_rows),
    Case("robust", "Robust `qda` on Satellite", robust),
]
