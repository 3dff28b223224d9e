"""Trials of the intervals of `Fit.diagnostics`, of cut-offs, and of prediction sets."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize
from scipy.special import expit, logit
from scipy.stats import rankdata

import statdisc as sd
from benchmarks.coverage.cells import Outcome, missed
from benchmarks.coverage.settings import Setting

#: The short names that head the tables.
MEASURES = {
    "sensitivity": "Se",
    "specificity": "Sp",
    "ppv": "PPV",
    "npv": "NPV",
    "lr_positive": "LR+",
    "lr_negative": "LR-",
    "auc": "AUC",
    "brier": "Brier",
    "calibration_intercept": "Intercept",
    "calibration_slope": "Slope",
}


def by_cross_validation(
    setting: Setting, method: str, rng: np.random.Generator
) -> Iterator[Outcome]:
    """The diagnostics of the second class, and the error among the cases that 0.8 decides."""
    with suppress(sd.StatdiscError):
        fit, new = setting.fit(method, setting.draw(rng)), _population(setting, rng)
        yield from _intervals(setting, fit, "cv", new)
        decided = fit.predict(new, min_posterior=0.8)
        w = np.array(setting.shares)[new["y"]] * decided.notna()
        if w.any():
            truth = np.average(decided.fillna(-1) != new["y"], weights=w)
            bounds = fit.error().undecided(0.8).iloc[0][["lower", "upper"]]
            yield Outcome(("Undecided",), missed(tuple(bounds), truth))


def on_test_data(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The same diagnostics, on a second sample like the first."""
    with suppress(sd.StatdiscError):
        fit = setting.fit(method, setting.draw(rng))
        yield from _intervals(setting, fit, setting.draw(rng), _population(setting, rng))


def corrected_for_optimism(
    setting: Setting, method: str, rng: np.random.Generator
) -> Iterator[Outcome]:
    """The diagnostics that the bootstrap blends from the apparent and the held-out ones."""
    with suppress(sd.StatdiscError):
        fit, new = setting.fit(method, setting.draw(rng)), _population(setting, rng)
        for estimator in ("optimism", ".632+"):
            for outcome in [*_intervals(setting, fit, sd.Bootstrap(20, estimator), new)][-3:]:
                yield outcome._replace(name=(f"{estimator}: {outcome.name[0]}",))


def on_target(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The share of new cases that a cut-off for a sensitivity, or a specificity, of 0.9 misses."""
    with suppress(sd.StatdiscError):
        fit, new = setting.fit(method, setting.draw(rng)), setting.new_rows(rng, 1000)
        for name, side in {"sensitivity": 1, "specificity": 0}.items():
            called = sd.cutoff(fit, 1, **{name: 0.9}).predict(new[new["y"] == side])
            yield Outcome((MEASURES[name],), ((called == 1) != side).mean())


def after_a_cutoff(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The cross-validated diagnostics of a rule whose cut-off was chosen on the same sample."""
    with suppress(sd.StatdiscError):
        fit, new = setting.fit(method, setting.draw(rng)), _population(setting, rng)
        for name, target in {"Target 0.9": {"sensitivity": 0.9}, "Youden": {}}.items():
            for outcome in _intervals(setting, sd.cutoff(fit, 1, **target), "cv", new, 3):
                yield outcome._replace(name=(f"{name}: {outcome.name[0]}",))


def prediction_sets(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The share of new cases whose 90% set lacks their class: in all, and in the last class."""
    with suppress(sd.StatdiscError):
        fit, new = setting.fit(method, setting.draw(rng)), setting.new_rows(rng, 500)
        for name, by_class in {"All": False, "By class": True}.items():
            sets = fit.predict_set(new, 0.9, by_class).to_numpy()
            held = pd.Series(sets[np.arange(len(new)), new["y"]]).groupby(new["y"]).mean()
            share = held.iloc[-1] if by_class else held @ (setting.priors or setting.shares)
            yield Outcome((name,), 1 - share)


def true_diagnostics(
    setting: Setting, fit: sd.Fit, new: pd.DataFrame, most: int
) -> dict[str, float]:
    """The first measures of `MEASURES` in the population, from many rows of each class."""
    w = np.array(setting.priors or setting.shares)[new["y"]]
    y, called = (new["y"] == 1).to_numpy(), (fit.predict(new) == 1).to_numpy()
    with np.errstate(all="ignore"):
        se, sp, ppv, npv = (
            w @ (a & b) / (w @ b)
            for a, b in [(called, y), (~called, ~y), (y, called), (~y, ~called)]
        )
        found = [se, sp, ppv, npv, se / (1 - sp), (1 - se) / sp]
    if most > len(found):
        p = fit.predict_proba(new)[1].to_numpy()
        x = logit(p.clip(1e-15, 1 - 1e-15))
        auc = (rankdata(p)[y].mean() - (y.sum() + 1) / 2) / (~y).sum()
        intercept = brentq(lambda a: w @ (y - expit(a + x)), -100, 100)

        def loss(b: np.ndarray) -> tuple[float, np.ndarray]:
            z = b[0] + b[1] * x
            gaps = w * (expit(z) - y) / w.sum()
            return np.average(np.logaddexp(0, z) - y * z, weights=w), np.r_[gaps.sum(), gaps @ x]

        slope = minimize(loss, [0, 0], jac=True).x[1] if np.ptp(x) else np.nan
        found += [auc, np.average((p - y) ** 2, weights=w), intercept, slope]
    return dict(zip(MEASURES, found[:most], strict=False))


def _population(setting: Setting, rng: np.random.Generator) -> pd.DataFrame:
    """Enough rows to show even the few false alarms of a rule for a rare class."""
    return setting.new_rows(rng, max(4000, 30 * setting.rows))


def _intervals(
    setting: Setting, fit: sd.Fit, how: object, new: pd.DataFrame, most: int = len(MEASURES)
) -> Iterator[Outcome]:
    diagnostics = fit.diagnostics(1, how)
    for name, truth in true_diagnostics(setting, fit, new, most).items():
        bounds = tuple(diagnostics.table.loc[name, ["lower", "upper"]])
        wrong = np.nan if np.isnan(truth) else missed(bounds, truth)
        yield Outcome((MEASURES[name],), wrong)
