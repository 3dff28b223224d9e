"""Filling gaps and choosing components, inside the rule."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import statdisc as sd
from benchmarks.harness import Case, Peer, Race, Timed, best_of, data_from_r, time_in_r, within


def _after(step: Any) -> Any:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.pipeline import make_pipeline

    return make_pipeline(step, LinearDiscriminantAnalysis())


def _with_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    lost = np.random.default_rng(0).random(frame.shape) < 0.1
    return frame.mask(lost & (frame.columns != "y"))


def filling() -> Race:
    frame = _with_gaps(data_from_r("mlbench", "Vehicle", "Class"))

    def by_scikit_learn() -> Timed:
        from sklearn.experimental import enable_iterative_imputer  # noqa: F401
        from sklearn.impute import IterativeImputer
        from sklearn.model_selection import cross_val_predict

        X, y = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()
        run = partial(cross_val_predict, _after(IterativeImputer()), X, y, cv=sd.CV())
        with warnings.catch_warnings(action="ignore"):  # that it has not converged
            return best_of(lambda: np.mean(run() != y))

    peer = Peer("`IterativeImputer`", by_scikit_learn, within(0.02, "error rate"))
    return Race(lambda: sd.lda("y ~ .", frame, missing="impute").error().rate, [peer])


def pooling() -> Race:
    frame = data_from_r("mlbench", "PimaIndiansDiabetes2", "diabetes")
    imputed = 'complete(mice(d, 30, printFlag = FALSE), "all")'
    call = f"pool(lapply({imputed}, glm, formula = y ~ ., family = binomial))$pooled"
    mice = partial(time_in_r, frame, "mice", call, "result$estimate / sqrt(result$t)")
    return Race(
        lambda: sd.multilogit("y ~ .", frame, missing="impute").tvalues.to_numpy(),
        [Peer("mice", mice, within(1, "z, from other imputations,"))],
    )


def components(*, tuned: bool) -> Race:
    frame, sizes = data_from_r("rrcov", "fruit", "cultivar"), range(1, 61, 2)

    def by_scikit_learn() -> Timed:
        from sklearn.decomposition import PCA
        from sklearn.model_selection import GridSearchCV

        search = GridSearchCV(_after(PCA()), {"pca__n_components": sizes}, cv=sd.CV())
        X, y = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()
        return best_of(lambda: 1 - search.fit(X, y).best_score_)

    def ours() -> sd.Fit:
        fit = sd.lda("y ~ .", frame, prepare=sd.prep.pca(1 if tuned else "auto"))
        return sd.tune(fit, pca__components=sizes) if tuned else fit

    peer = Peer("GridSearchCV", by_scikit_learn, within(0.02, "error rate"))
    return Race(ours, [peer], lambda fit: fit.tuning["error"].min() if tuned else fit.error().rate)


CASES = [
    Case("impute", "`lda` with a tenth of Vehicle imputed, 10-fold CV", filling),
    Case("pool", "`multilogit` on 30 imputations of Pima", pooling),
    Case("pca", "`pca()` choosing among 256 components of fruit", partial(components, tuned=False)),
    Case("tune_pca", "`tune` over 30 of them", partial(components, tuned=True)),
]
