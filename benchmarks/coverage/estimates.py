"""Trials of the intervals of `Fit.error`, and of the tests and intervals of `compare`."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd

import statdisc as sd
from benchmarks.coverage.cells import Outcome, missed, rejected
from benchmarks.coverage.settings import Setting

#: Fewer refits than the defaults, which would only lessen the luck of the splits.
SCHEMES = {
    "Leave-one-out": sd.LOO(),
    "3 x 10-fold CV": sd.CV(repeats=3),
    "Subsampling": sd.Subsample(25),
    "Out-of-bag": sd.Bootstrap(30, "oob"),
    ".632": sd.Bootstrap(30, ".632"),
    ".632+": sd.Bootstrap(30),
    "Optimism": sd.Bootstrap(20, "optimism"),
    "Nested CV": sd.NestedCV(4, 3),
}
_RESAMPLED = {
    ".632+": sd.Bootstrap(50),
    "Out-of-bag": sd.Bootstrap(50, "oob"),
    "Subsampling": sd.Subsample(40),
}
#: The schemes on which `compare` makes its tests. Most others take theirs from the default folds.
COMPARED = {"10-fold CV": sd.CV(), "5-fold CV": sd.CV(5), "20-fold CV": sd.CV(20)}
#: Power is counted where the two rules truly differ by this much.
_WORTH_FINDING = 0.03
FIGURES = {"error": "rate", "cost": "cost", "auc": "auc", "log_loss": "log_loss", "brier": "brier"}


def default_intervals(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """Cross-validation, and test data like the learning sample, against the rule's true figures."""
    with suppress(sd.StatdiscError):
        fit = setting.fit(method, setting.draw(rng))
        truth = true_figures(setting, fit, setting.new_rows(rng))
        error = fit.error()
        yield from _intervals("CV", setting, error, truth)
        yield Outcome(("CV", "width"), np.diff(error.conf_int()).item())
        yield from _intervals("Test", setting, fit.error(setting.draw(rng)), truth, test=True)


def other_intervals(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """Every other scheme, each against what its interval is said to be for."""
    data, new = setting.draw(rng), setting.new_rows(rng)
    fit = setting.fit(method, data)
    truth = true_figures(setting, fit, new)
    for name, scheme in SCHEMES.items():
        with suppress(sd.StatdiscError):
            error, target = fit.error(scheme), truth
            if error.interval_for.startswith("the mean error"):
                target = _mean_over_splits(setting, method, data, scheme, new.iloc[::4])
            yield from _intervals(name, setting, error, target)


def equal_models(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """`compare` on two models that are equally good, as each has one of two like columns.

    Under costs, two rules fitted to noise do differ in their plain rates, so those are left out.
    """
    data = setting.draw(rng)
    fits = [setting.fit(method, data, f"y ~ {column}") for column in ("x0", "x1")]
    for name, how in {"The default": "cv", **COMPARED, ".632+": SCHEMES[".632+"]}.items():
        for by in _criteria(setting)[1 if setting.miss else 0 :]:
            with suppress(sd.StatdiscError):
                yield Outcome((name, by), rejected(sd.compare(fits, how, by).pairs["p"].item()))


def differences(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The interval of `compare` for a method against `lda`, and the true difference of the two."""
    with suppress(sd.StatdiscError):
        data, new = setting.draw(rng), setting.new_rows(rng)
        fits = {name: setting.fit(name, data) for name in ("lda", method)}
        truths = {name: true_figures(setting, fit, new) for name, fit in fits.items()}
        for name, how in {"CV": "cv", "Test": setting.draw(rng)}.items():
            for by in _criteria(setting):
                with suppress(sd.StatdiscError):
                    result = sd.compare(fits, how, by)
                    (pair,) = result.pairs.itertuples()
                    of = "test cost" if (name, by) == ("Test", "cost") else FIGURES[by]
                    gap = truths[pair.first][of] - truths[pair.second][of]
                    yield Outcome((name, by), missed((pair.lower, pair.upper), gap))


def three_nulls(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """How often `compare` is wrong about `lda` and a method, and how often it tells them apart.

    `method` may name a scheme too, as in "tree by 5-fold CV". "Rule" is an interval that misses
    the true difference of the two rules. "Method" is a difference that is found between the method
    and itself on twin columns. On noise, both are false rejections.
    """
    method, _, scheme = method.partition(" by ")
    how, data = COMPARED.get(scheme, "cv"), setting.draw(rng)
    new, twin = setting.truth_for(data, rng), setting.twin(data, rng)
    with suppress(sd.StatdiscError):
        fits = {name: setting.fit(name, data) for name in ("lda", method)}
        truths = {name: true_figures(setting, fit, new) for name, fit in fits.items()}
        fits["twin"] = setting.fit(method, twin)
        for by in _criteria(setting)[1 if setting.miss or setting.priors else 0 : -1]:
            for pair in sd.compare(fits, how, by).pairs.itertuples():
                if "lda" not in (pair.first, pair.second):
                    yield Outcome(("Method", by), rejected(pair.p))
                elif "twin" not in (pair.first, pair.second):
                    gap = truths[pair.first][FIGURES[by]] - truths[pair.second][FIGURES[by]]
                    gap = gap if abs(gap) > 1e-12 else 0.0
                    yield Outcome(("Rule", by), missed((pair.lower, pair.upper), gap))
                    found = pair.p <= 0.05 and pair.difference * gap > 0
                    yield Outcome(("Power", by), found if abs(gap) >= _WORTH_FINDING else np.nan)


def widths(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The error's interval under each kind of scheme, and its distance from what it is for."""
    new = setting.truth_for(data := setting.draw(rng), rng)
    with suppress(sd.StatdiscError):
        fit = setting.fit(method, data)
        truth = _true_rate(setting, fit, new)
        for name, scheme in {"CV": sd.CV(), **_RESAMPLED}.items():
            error, target = fit.error(scheme), truth
            if error.interval_for.startswith("the mean error"):
                target = _mean_rate(setting, method, data, scheme, new)
            lower, upper = error.conf_int()
            yield Outcome((name,), missed((lower, upper), target))
            yield Outcome((name, "width"), upper - lower)
            yield Outcome((name, "distance"), abs(error.rate - target))


def _true_rate(setting: Setting, fit: sd.Fit, new: pd.DataFrame) -> float:
    wrong = fit.predict(new).to_numpy() != new["y"].to_numpy()
    return setting.true_shares @ wrong.reshape(len(setting.shares), -1).mean(axis=1)


def _mean_rate(
    setting: Setting, method: str, data: pd.DataFrame, scheme: sd.CV, new: pd.DataFrame
) -> float:
    """The mean true error of the rules of ten splits, each on its own tenth of the `new` rows."""
    rates = []
    for k, (train, _) in enumerate(islice(scheme.split(data, data["y"]), 10)):
        if (sample := data.iloc[train])["y"].nunique() == len(setting.shares):
            rates.append(_true_rate(setting, setting.fit(method, sample), new.iloc[k::10]))
    return np.mean(rates)


def true_figures(setting: Setting, fit: sd.Fit, new: pd.DataFrame) -> dict[str, float]:
    """A rule's figures in the population, from many `new` rows of each class."""
    error, shares = fit.error(new), setting.true_shares
    confusion = error.confusion.table.to_numpy() / (len(new) / len(shares))
    losses = 1 - np.eye(len(shares))
    losses[1, 0] = setting.miss or 1
    proba, priors = error.proba.to_numpy(), np.array(setting.priors or shares)
    surprise = -np.log(proba[np.arange(len(new)), new["y"]].clip(1e-15))
    squares = ((proba - np.eye(len(shares))[new["y"]]) ** 2).sum(axis=1)
    return {
        "rate": shares @ (1 - np.diag(confusion)),
        "cost": priors @ (confusion * losses).sum(axis=1),
        "test cost": error.cost,  # under the fit's priors, even where those were estimated
        "auc": error.auc,
        "log_loss": priors @ surprise.reshape(len(shares), -1).mean(axis=1),
        "brier": priors @ squares.reshape(len(shares), -1).mean(axis=1),
    }


def _criteria(setting: Setting) -> list[str]:
    return [by for by in FIGURES if by != "cost" or setting.priors or setting.miss]


def _intervals(
    name: str, setting: Setting, error: sd.ErrorEstimate, truth: dict, *, test: bool = False
) -> Iterator[Outcome]:
    for by in _criteria(setting)[:-2]:
        of = FIGURES[by]
        interval = error.conf_int(of=of if setting.miss or by != "cost" else "weighted_rate")
        true = truth["test cost" if test and by == "cost" else of]
        yield Outcome((name, by), missed(interval, true))


def _mean_over_splits(
    setting: Setting, method: str, data: pd.DataFrame, scheme: sd.CV, new: pd.DataFrame
) -> dict[str, float]:
    """The mean true figures of the rules of the first few splits."""
    splits = list(scheme.split(data, data["y"], data.get("group")))[:6]
    samples = [data.iloc[train] for train, _ in splits]
    whole = [sample for sample in samples if sample["y"].nunique() == len(setting.shares)]
    rows = [true_figures(setting, setting.fit(method, sample), new) for sample in whole]
    return pd.DataFrame(rows).mean().to_dict()
