"""Work that people wait for at the prompt: honest errors on 1,000 rows, wide frames, one row."""

from collections.abc import Callable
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


def _entropy_tree() -> Any:
    return _tree().set_params(criterion="entropy", min_samples_split=4, min_samples_leaf=2)


def _neighbours() -> Any:
    from sklearn.neighbors import KNeighborsClassifier

    return KNeighborsClassifier()


def _linear(**settings: Any) -> Any:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    return LinearDiscriminantAnalysis(**settings)


def credit_arrays(credit: pd.DataFrame, *, drop_first: bool) -> tuple[np.ndarray, np.ndarray]:
    """The credit data for scikit-learn: scaled columns, with indicators for factors, and codes."""
    X = pd.get_dummies(credit.drop(columns="risk"), drop_first=drop_first).to_numpy(float)
    return (X - X.mean(axis=0)) / X.std(axis=0), credit["risk"].factorize()[0]


def _rate(model: Callable[[], Any], X: np.ndarray, y: np.ndarray, splits: list[Any]) -> float:
    return np.concatenate([model().fit(X[a], y[a]).predict(X[b]) != y[b] for a, b in splits]).mean()


def errors_beside_a_loop(name: str, model: Callable[[], Any], tolerance: float) -> Race:
    """The loop's rule is only much like ours, so the error rates agree only roughly."""
    credit = sd.datasets.load("south_german")
    X, y = credit_arrays(credit, drop_first=name != "knn")
    plans = [list(scheme.split(X, y)) for scheme in [*SCHEMES.values(), sd.Bootstrap()]]
    loop = partial(best_of, lambda: [_rate(model, X, y, plan) for plan in plans][: len(SCHEMES)])
    return Race(
        lambda: getattr(sd, name)("risk ~ .", credit).errors(),
        [Peer("a scikit-learn loop", loop, within(tolerance, "error rates"))],
        lambda errors: errors.table.loc[list(SCHEMES), "rate"].to_numpy(),
    )


def errors_alone(fitting: Callable[[str, pd.DataFrame], sd.Fit]) -> Race:
    credit = sd.datasets.load("south_german")
    return Race(lambda: fitting("risk ~ .", credit).errors())


def _tuned_knn(formula: str, data: pd.DataFrame) -> sd.Fit:
    return sd.tune(sd.knn(formula, data), k=range(1, 26))


def summary_beside_a_loop(
    fitting: Callable[[], sd.Fit], model: Callable[[], Any], X: np.ndarray, y: np.ndarray
) -> Race:
    """Our fit with its summary as text, beside a fit and ten folds that make no tables."""
    splits = list(sd.CV().split(X, y))

    def ours() -> sd.Fit:
        repr((fit := fitting()).summary())
        return fit

    def loop() -> float:
        model().fit(X, y)
        return _rate(model, X, y, splits)

    peer = Peer("a scikit-learn loop", partial(best_of, loop), within(0.03, "error rate"))
    return Race(ours, [peer], lambda fit: fit.error("cv").rate)


def many_levels() -> Race:
    frame, _, y = normal_classes(2_000, 3, 2)
    frame["site"] = pd.Categorical(np.random.default_rng(0).integers(200, size=len(frame)))
    X = pd.get_dummies(frame.drop(columns="y"), drop_first=True).to_numpy(float)
    return summary_beside_a_loop(partial(sd.multilogit, "y ~ .", frame, penalty=0), _logit, X, y)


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
        [Peer("scikit-learn's `svd`", by_scikit_learn, within(1e-12, "class means"))],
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

    peer = Peer("scikit-learn on the frame", by_scikit_learn, same_share(1, "predictions"))
    return Race(lambda: fit.predict(new), [peer], np.asarray)


def one_row() -> Race:
    frame, X, y = normal_classes(1_000, 4, 3)
    fit, fitted = sd.lda("y ~ .", frame), _linear().fit(X, y)
    dicts, arrays = frame.drop(columns="y").to_dict("records"), X[:, None]
    one_by_one = partial(best_of, lambda: [fitted.predict(row) for row in arrays])
    return Race(
        lambda: [fit.predict(row) for row in dicts],
        [Peer("scikit-learn on arrays", one_by_one, same_share(0.998, "predictions"))],
        np.array,
    )


def many_rows() -> Race:
    frame, X, y = normal_classes(1_000_000)
    fit, fitted = sd.lda("y ~ .", frame), _linear(solver="lsqr").fit(X, y)
    theirs = partial(best_of, partial(fitted.predict_proba, X))
    peer = Peer("scikit-learn", theirs, within(1e-5, "posteriors"))
    return Race(lambda: fit.predict_proba(frame), [peer])


def robust() -> Race:
    frame = data_from_r("mlbench", "Satellite", "classes")
    predicted = "predict(result)@classification"
    rrcov = partial(time_in_r, frame, "rrcov", "QdaCov(d[names(d) != 'y'], d$y)", predicted)
    return Race(
        lambda: sd.qda("y ~ .", frame, robust=True),
        [Peer("rrcov", rrcov, same_share(0.9, "predictions"))],
        lambda fit: fit.predict().to_numpy(int),
    )


CASES = [
    Case(
        "errors_logit",
        "`errors()` on credit: `multilogit`",
        partial(errors_beside_a_loop, "multilogit", _logit, 0.003),
    ),
    # scikit-learn does not prune its trees, which here err more often than ours.
    Case("errors_tree", "The same: `tree`", partial(errors_beside_a_loop, "tree", _tree, 0.1)),
    Case("errors_knn", "The same: `knn`", partial(errors_beside_a_loop, "knn", _neighbours, 0.03)),
    Case("errors_c45", "The same: `c45`", partial(errors_beside_a_loop, "c45", _entropy_tree, 0.1)),
    Case("errors_kda", "The same: `kda`", partial(errors_alone, sd.kda)),
    Case("errors_stepwise", "The same: `stepwise`", partial(errors_alone, sd.stepwise)),
    Case("errors_tuned", "The same: tuned `knn`", partial(errors_alone, _tuned_knn)),
    Case("levels", "`multilogit(penalty=0).summary()`, 2,000 rows, 200 levels", many_levels),
    Case("wide", "Shrunken `lda`, 100 x 20,000", wide_fit),
    Case("wide_predict", "Its `predict` on that frame", wide_predict),
    Case("one_row", "`lda`, one row from a dict, 1,000 times", one_row),
    Case("many_rows", "`lda`'s `predict_proba`, 1e6 rows", many_rows),
    Case("robust", "Robust `qda` on Satellite", robust),
]
