"""Trials of the bounds of `predict_interval` and `effects`, and of the tests of a curve."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

import statdisc as sd
from benchmarks.coverage.cells import Outcome, missed, rejected
from benchmarks.coverage.settings import Ordered, Setting

_ENDLESS = 400_000


@dataclass(frozen=True)
class Shaped(Setting):
    """Classes of another `shape`: "unequal" spreads, heavy "tails", "skewed", or with "a dummy"."""

    shape: str = "unequal"

    def __str__(self) -> str:
        return f"{super().__str__()}, {self.shape}"

    def _frame(self, X: np.ndarray, y: np.ndarray) -> pd.DataFrame:
        rng = np.random.default_rng(int(abs(X[0, 0]) * 1e9))
        if self.shape == "unequal":
            X[:, ::2] *= 1 + 0.5 * y[:, None]
        elif self.shape == "tails":  # Student's t on 8 degrees of freedom
            X /= np.sqrt(rng.chisquare(8, (len(y), 1)) / 6)
        elif self.shape == "skewed":
            X = (rng.gamma(4, size=X.shape) - 4) / 2
        else:
            X[:, -1] = X[:, -1] + 0.5 * y > 0.8
        return super()._frame(X, y)


def probabilities(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """For the last class: a new case's interval, and the band in its middle and in a tail."""
    data, last = setting.draw(rng), len(setting.shares) - 1
    new = setting.draw(rng).sample(1, random_state=rng)
    try:
        fit = setting.fit(method, data)
    except sd.StatdiscError:
        return
    found = {"Case": (fit.predict_interval(new).iloc[last], _truth(setting, method, new)[0])}
    w = np.ones(len(data))
    if setting.priors:
        w = (np.array(setting.priors) / np.bincount(data["y"]))[data["y"]]
    middle = 0 if isinstance(setting, Ordered) else setting.gap * last / 8**0.5
    band = fit.effects("x0", at=[middle, middle + 2]).iloc[last :: last + 1]
    for name, (_, row) in zip(["Middle", "Tail"], band.iterrows(), strict=True):
        truth = _truth(setting, method, data.assign(x0=row["x0"]))
        found[name] = row, np.average(truth, weights=w)
    for name, (row, truth) in found.items():
        yield Outcome((name,), missed((row["lower"], row["upper"]), truth))
    row, truth = found["Middle"]
    if not np.isnan(row["lower"]):
        yield Outcome(("Middle", "width"), row["upper"] - row["lower"])
        yield Outcome(("Middle", "distance"), abs(row["estimate"] - truth))


def curves(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The tests of non-linearity, where there is none and where there is."""
    data, row = setting.draw(rng), ("x0", "non-linearity")
    fit = setting.fit(method, data, "y ~ rcs(x0, 4) + x1")
    for name, test in {"Ratio": "lr", "Wald": "wald"}.items():
        yield Outcome((name,), rejected(fit.anova(by="variable", test=test).loc[row, "p"]))
    bent = fit.update(data=data.assign(x0=np.exp(data["x0"])))
    yield Outcome(("Power",), rejected(bent.anova(by="variable").loc[row, "p"]))


def _truth(setting: Setting, method: str, rows: pd.DataFrame) -> np.ndarray:
    """The last class's probability; where the model is wrong, that of the rule on endless data."""
    if isinstance(setting, Shaped):
        return _endless(setting, method).predict_proba(rows).to_numpy()[:, -1]
    if isinstance(setting, Ordered):
        return expit(setting.gap / 2 * rows["x0"].to_numpy() - logit(1 - setting.shares[-1]))
    means = setting.gap / np.sqrt(2) * np.arange(len(setting.shares))
    squares = sum((rows[[x]].to_numpy() - means) ** 2 for x in ("x0", "x1"))
    return softmax(np.log(setting.priors or setting.shares) - squares / 2, axis=1)[:, -1]


@cache
def _endless(setting: Setting, method: str) -> sd.Fit:
    return setting.fit(method, replace(setting, rows=_ENDLESS).draw(np.random.default_rng(0)))
