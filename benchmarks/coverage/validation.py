"""Trials of net benefit, the figures of several classes, subgroups, and updates on a new cohort."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

import statdisc as sd
from benchmarks.coverage.cells import Outcome, missed, rejected
from benchmarks.coverage.decisions import MEASURES, true_diagnostics
from benchmarks.coverage.settings import Setting

_RISKS = 0.1, 0.3, 0.7
_POOLED = {"auc": "AUC", "sensitivity": "Se", "observed_expected": "O/E"}
_POOLED |= {"calibration_slope": "Slope"}


@dataclass(frozen=True)
class Centres(Setting):
    """Rows that are dealt to `centres` of unequal sizes. All centres are alike."""

    centres: int = 2

    def __str__(self) -> str:
        return f"{super().__str__()}, {self.centres} centres"

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        sizes = np.linspace(2, 1, self.centres)
        centre = rng.choice(self.centres, self.groups or self.rows, p=sizes / sizes.sum())
        data = super().draw(rng)
        return data.assign(centre=centre[data["group"]] if self.groups else centre)


def further_figures(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """Observed over expected and net benefit; with several classes, also their overall figures."""
    with suppress(sd.StatdiscError):
        fit, new = setting.fit(method, setting.draw(rng)), setting.new_rows(rng, 5000)
        truth, several = _true_figures(setting, fit, new), len(setting.shares) > 2
        for name, how in {"CV": "cv", "Test": setting.draw(rng)}.items():
            tables = [fit.net_benefit(1, how, _RISKS), fit.diagnostics(1, how).table]
            table = pd.concat(tables + ([fit.diagnostics(how=how).overall] if several else []))
            for row, (head, true) in truth.items():
                bounds = table.loc[row, "lower"], table.loc[row, "upper"]
                yield Outcome((f"{name}: {head}",), missed(bounds, true))
            width = table.loc[_RISKS[1], "upper"] - table.loc[_RISKS[1], "lower"]
            distance = abs(table.loc[_RISKS[1], "estimate"] - truth[_RISKS[1]][1])
            yield Outcome((f"{name}: NB {_RISKS[1]}", "width"), width)
            yield Outcome((f"{name}: NB {_RISKS[1]}", "distance"), distance)


def _true_figures(setting: Setting, fit: sd.Fit, new: pd.DataFrame) -> dict:
    """By its row in the output: the heading of a figure, and its value in the population."""
    y, proba = new["y"].to_numpy(), fit.predict_proba(new).to_numpy()
    w, p = np.array(setting.priors or setting.shares)[y], proba[:, 1]
    truth = {"observed_expected": ("O/E", w @ (y == 1) / (w @ p))}
    for t in _RISKS:
        gains = np.where(y == 1, 1, -t / (1 - t)) * (p >= t - 1e-12)
        truth[t] = f"NB {t}", np.average(gains, weights=w)
    if len(setting.shares) > 2:
        pairs = permutations(range(len(setting.shares)), 2)
        right = [mannwhitneyu(proba[y == r, r], proba[y == s, r])[0] for r, s in pairs]
        truth["hand_till_auc"] = "AUC", np.mean(right) / (y == 0).sum() ** 2
        truth["balanced_accuracy"] = "Balanced", (fit.predict(new) == y).mean()
    return truth


def subgroups(setting: Centres, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The intervals of the smallest centre and of a typical one, and the test of heterogeneity.

    For its power, the signal is halved in the first half of the centres.
    """
    formula = "y ~ . - centre"
    with suppress(sd.StatdiscError):
        data, new = setting.draw(rng), setting.new_rows(rng, 5000)
        fit = setting.fit("lda", data, formula)
        how = setting.draw(rng) if method == "test" else "cv"
        truth = true_diagnostics(setting, fit, new, len(MEASURES))
        truth["observed_expected"] = _true_figures(setting, fit, new)["observed_expected"][1]
        found = fit.diagnostics(how=how, within="centre")
        smallest, pooled = found.subgroups.iloc[-1], found.heterogeneity
        for name, head in _POOLED.items():
            own, typical = (smallest[f"{name}_lower"], smallest[f"{name}_upper"]), pooled.loc[name]
            yield Outcome((f"Centre: {head}",), missed(own, truth[name]))
            yield Outcome((f"Typical: {head}",), missed(typical[["lower", "upper"]], truth[name]))
            yield Outcome((f"Q: {head}",), rejected(typical["p"]))
        uneven = data.copy() if method == "cv" else how.copy()
        weak = (uneven["centre"] < setting.centres / 2) * (uneven["y"] - 0.5)
        uneven[["x0", "x1"]] -= np.outer(weak, [setting.gap / 8**0.5] * 2)
        fit, how = (setting.fit("lda", uneven, formula), how) if method == "cv" else (fit, uneven)
        p = fit.error(how, within="centre").heterogeneity.loc["auc", "p"]
        yield Outcome(("Power", "auc"), rejected(p))


def on_a_new_cohort(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """A rule from wider classes is recalibrated on a cohort, and cut for a sensitivity of 0.9."""
    elsewhere = Setting(200, setting.columns, gap=3)
    with suppress(sd.StatdiscError):
        fit, cohort = elsewhere.fit(method, elsewhere.draw(rng)), setting.draw(rng)
        rule = sd.cutoff(sd.calibrate(fit, cohort), 1, sensitivity=0.9, how=cohort)
        table = rule.diagnostics().table
        truth = true_diagnostics(setting, rule, setting.new_rows(rng, 4000), len(MEASURES))
        for name in ("sensitivity", "specificity", "auc", *list(MEASURES)[-3:]):
            bounds = tuple(table.loc[name, ["lower", "upper"]])
            yield Outcome((MEASURES[name],), missed(bounds, truth[name]))
        yield Outcome(("Mean sensitivity",), truth["sensitivity"])
