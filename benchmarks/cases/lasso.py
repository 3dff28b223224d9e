"""The grouped multinomial lasso on Khan's 83 rows of 2,308 genes.

All sides take the same 100 penalties. The peers stop at their default tolerances, and the answers
show that ours is no farther from the minimum.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax

import statdisc as sd
from benchmarks.harness import Case, Peer, Race, Timed, best_of, time_in_r, within
from statdisc.fits.fit import origin_of

_GROUPED = (
    'as.matrix(d[names(d) != "y"]), d$y, family = "multinomial", type.multinomial = "grouped"'
)
#: R code for the objective at each penalty of glmnet's ``result``.
_GLMNET_OBJECTIVES = """with(result, {
    sds <- sapply(d[names(d) != "y"], function(x) sqrt(mean((x - mean(x))^2)))
    sizes <- sqrt(Reduce(`+`, lapply(beta, function(b) (as.matrix(b) * sds)^2)))
    (1 - dev.ratio) * nulldev / (2 * nobs) + lambda * colSums(sizes)})"""


def _khan() -> pd.DataFrame:
    genes = sd.datasets.load("khan")
    y = pd.factorize(genes.pop("tumour"))[0]
    return pd.DataFrame(genes.to_numpy(), columns=[f"x{j}" for j in range(genes.shape[1])]).assign(
        y=y
    )


def _objectives(fit: Any, y: pd.Series) -> np.ndarray:
    path, shares = origin_of(fit).pipeline.rule.path, np.bincount(y) / len(y)
    null = -shares @ np.log(shares)
    return (null * (1 - path.explained) + path.penalties * path.sizes.sum(axis=1))[:100]


def _adelie(frame: pd.DataFrame, penalties: np.ndarray) -> Timed:
    import adelie

    X, Y = frame.drop(columns="y").to_numpy(), np.eye(4)[frame["y"]]
    Z, g = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0)), Y.shape[1]
    # Its loss is ours over the number of classes. On so few rows a second thread slows it.
    options = {"penalty": np.ones(Z.shape[1]), "lmda_path": penalties / g, "early_exit": False}
    seconds, fit = best_of(
        lambda: adelie.grpnet(Z, adelie.glm.multinomial(Y), progress_bar=False, **options)
    )
    B = fit.betas.toarray().reshape(len(penalties), -1, g)
    losses = -(log_softmax(Z @ B + fit.intercepts[:, None], axis=2) * Y).sum(axis=2).mean(axis=1)
    return Timed(seconds, losses + penalties * np.linalg.norm(B, axis=2).sum(axis=1))


def _as_near_the_minimum(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    excess = theirs / ours - 1
    how = f"its objective is {excess.min():.1g} to {excess.max():.1g} above ours, relative"
    return excess.min() > -1e-6 and excess.max() < 1e-2, how


def path() -> Race:
    frame = _khan()
    penalties = sd.lasso("y ~ .", frame).path["penalty"].to_numpy()
    glmnet = partial(time_in_r, frame, "glmnet", f"glmnet({_GROUPED})", _GLMNET_OBJECTIVES)
    peers = [
        Peer("adelie", partial(_adelie, frame, penalties), _as_near_the_minimum),
        Peer("glmnet", glmnet, _as_near_the_minimum),
    ]
    answer = partial(_objectives, y=frame["y"])
    return Race(lambda: sd.lasso("y ~ .", frame, penalty=penalties[-1]), peers, answer)


def with_cross_validation() -> Race:
    frame = _khan()
    glmnet = partial(time_in_r, frame, "glmnet", f"cv.glmnet({_GROUPED})", "result$cvm / 2")
    peer = Peer("cv.glmnet", glmnet, within(0.1, "held-out log losses, from other folds,"))
    return Race(lambda: sd.lasso("y ~ .", frame), [peer], lambda fit: fit.path["log_loss"])


CASES = [
    Case("lasso", "`lasso`, 100 penalties on Khan", path),
    Case("lasso_cv", "The same with its 10-fold CV", with_cross_validation),
]
