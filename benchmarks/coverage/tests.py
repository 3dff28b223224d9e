"""Trials of tests under their null hypotheses, and of typicality on ordinary rows."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

import statdisc as sd
from benchmarks.coverage.cells import Outcome, missed, rejected
from benchmarks.coverage.settings import Setting


def permutations(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The permutation test on noise. With 19 permutations, the least p-value is just 0.05."""
    with suppress(sd.StatdiscError):
        fit, seed = setting.fit(method, setting.draw(rng)), int(rng.integers(2**31))
        yield Outcome(("CV",), rejected(fit.permutation_test(sd.CV(3), 19, seed).pvalue))
        yield Outcome(("Test",), rejected(fit.permutation_test(setting.draw(rng), 19, seed).pvalue))


def normal_theory(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The tests of a normal fit on noise, for which all their hypotheses hold."""
    fit = setting.fit(method, setting.draw(rng))
    tests = {
        "ANOVA": lambda: fit.anova()["p"].iloc[0],
        "Distance": lambda: fit.distance_tests()["p"].iloc[0],
        "Wilks": lambda: fit.canonical.tests["p"].iloc[0],
        "Pillai": lambda: fit.manova()["p"].iloc[1],
        "Hotelling": lambda: fit.manova()["p"].iloc[2],
        "Roy": lambda: fit.manova()["p"].iloc[3],
        "Box's M": lambda: fit.box_m().pvalue,
        "Skewness": lambda: fit.normality()["p_skewness"].iloc[-1],
        "Kurtosis": lambda: fit.normality()["p_kurtosis"].iloc[-1],
    }
    for name, test in tests.items():
        try:
            p = test()
        except sd.StatdiscError:
            p = np.nan
        yield Outcome((name,), rejected(p))


def logit_tests(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The logit's statements about a column that has no effect, and its overall test on noise."""
    fit = setting.fit(method, setting.draw(rng))
    term = f"x{setting.columns - 1}"
    terms, margins, bounds = fit.anova(), fit.margins(), fit.conf_int()
    cautioned = all(table.columns.name for table in (terms, margins, bounds))
    margin = margins.xs(term, level="term").iloc[0]
    yield Outcome(("Wald",), missed(tuple(bounds.loc[(1, term)]), 0), cautioned)
    yield Outcome(("Margin",), rejected(margin["p"]), cautioned)
    yield Outcome(("Term",), rejected(terms.loc[term, "p"]), cautioned)
    if not setting.gap:
        with suppress(sd.StatdiscError):
            test = fit.wald_test(f"x0 = 0, {term} = 0")
            yield Outcome(("Joint Wald",), rejected(test.pvalue), "too small" in test.note)
        yield Outcome(("Overall",), rejected(fit.llr_pvalue), cautioned)


def ordinal_tests(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The ordinal logit's statements, where the odds are proportional."""
    fit = setting.fit(method, setting.draw(rng))
    bounds, terms = fit.conf_int(), fit.anova()
    cautioned = bool(bounds.columns.name)
    yield Outcome(("Wald",), missed(tuple(bounds.loc["x0"]), setting.gap / 2), cautioned)
    yield Outcome(("Term",), rejected(terms["p"].iloc[-1]), cautioned)
    with suppress(sd.StatdiscError):
        tests = fit.proportional_odds()
        cautioned = bool(tests.columns.name)
        yield Outcome(("Proportional odds",), rejected(tests["p"].iloc[0]), cautioned)
        yield Outcome(("Of one term",), rejected(tests.loc["x0", "p"]), cautioned)


def importance(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """Whether 1.96 standard errors reach the fitted rule's true importance of a column."""
    fit, new = setting.fit(method, setting.draw(rng)), setting.new_rows(rng)
    for by in ("error", "log_loss"):
        truth = fit.permutation_importance(new, by, repeats=2)["importance"]
        truth[f"x{setting.columns - 1}"] = 0  # it is independent of all else
        for name, how in [("CV", "cv"), ("Test", setting.draw(rng))]:
            table = fit.permutation_importance(how, by)
            for kind, term in [("signal", "x0"), ("noise", f"x{setting.columns - 1}")]:
                value, se = table.loc[term]
                bounds = value - 1.96 * se, value + 1.96 * se
                yield Outcome((f"{name} {kind}", by), missed(bounds, truth[term]))


def outliers(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The share of ordinary rows that a robust fit leaves out, and that of atypical new ones."""
    fit, new = setting.fit(method, setting.draw(rng)), setting.new_rows(rng, 1000)
    shares = fit.typicality(new).to_numpy()[np.arange(len(new)), new["y"]]
    yield Outcome(("Left out",), fit.outliers.mean())
    yield Outcome(("New",), (shares < 0.001).mean())


def typicality(setting: Setting, method: str, rng: np.random.Generator) -> Iterator[Outcome]:
    """The share of ordinary rows whose typicality for their own class is below 0.001."""
    with suppress(sd.StatdiscError):
        data = setting.draw(rng)
        fit, new = setting.fit(method, data), setting.new_rows(rng, 1000)
        for name, rows, shares in [
            ("New", new, fit.typicality(new)),
            ("Own", data, fit.typicality()),
        ]:
            yield Outcome(
                (name,), (shares.to_numpy()[np.arange(len(rows)), rows["y"]] < 0.001).mean()
            )
