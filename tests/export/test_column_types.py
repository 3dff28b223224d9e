"""Drawn rules on drawn tables: any column types, untidy labels, and values on and beside cuts."""

import unicodedata
from functools import partial

import numpy as np
import pandas as pd
import pytest

import statdisc as sd
from statdisc.fits.fit import origin_of
from tests.support import engines, quietly, slowest
from tests.support.databases import TYPES, database
from tests.support.engines import answers, check

HOLDS = {"y": "text", "dose": "decimal", "count": "whole", "x": "any", "p": "any", "flag": "flag"}
HOLDS |= {"town": "text", "said": "text"}
TOWNS = ["Bâle", "bâle", "Hà Nội", "São  Tomé", "東京\u3000都", "می\u200cرود", "Ωx", "서울"]
PADDING = ["\t", "\r", "\r\n", " ", "\xa0", "\u3000", "\u2009 "]
METHODS = [sd.lda, sd.naive_bayes, sd.c45, partial(sd.tree, cp=0, min_split=6)]
METHODS += [partial(sd.multilogit, penalty=1), partial(sd.rda, pooling=0.5, shrinkage=0.2)]
#: A formula has one term of each group.
TERMS = """
dose; I(dose > 0.1); I(dose >= 0.7); factor(dose); cut(dose, c(0, 0.3, 0.7, 1)); floor(dose * 100)
    I(dose + 0.2 > 0.3); I(dose %in% c(0.1, 0.3)); log1p(dose); ns(dose, df=2); cut(dose, 4)
    I(log1p(dose) > median(log1p(dose))); I(scale(dose) >= median(scale(dose))); round(dose * 5)
count; log2(count); I(2^count >= 8); factor(count %% 3); poly(count, 2); I(log10(count) < 1)
    I(log(count) <= log(5)); bs(count, df=3); count:x; pmin(1 / count, 0.4)
    cut(log(count), c(-Inf, 1, 2, Inf)); I(count * log(count)); I(1 / (1 + 3 / count))
x; I(x^3); I(x / dose * 100 > 50); exp(x); sin(x^3); plogis(x); log(1 + exp(x)); I(x * dose * p)
    atan(x / p); I(log(p) - log(dose) > 0); tanh(x); sqrt(abs(x / p)); x:p
p; I(p^2); log10(p); I(p / count); I(p^dose); pmax(log(p), -9); I(-log(2 * p)); qlogis(p / 2)
flag; factor(flag); I(flag == 1); flag:dose; ifelse(flag > 0, dose, 1)
town; C(town); I(town == 'Hà Nội'); I(town %in% c('Bâle', 'Ωx')); nchar(said)
said; I(said == 'sí'); I(tolower(said) == 'sí'); said.map({'sí': 1}).fillna(0)
"""
GROUPS = [group.split("; ") for group in TERMS.strip().replace("\n    ", "; ").split("\n")]


def untidy(label, rng):
    """The label in one of the ways in which it turns up."""
    forms = ("NFD" if rng.integers(3) == 2 else "NFC" for _ in label)
    label = "".join(map(unicodedata.normalize, forms, label))
    before, after = (str(rng.choice(PADDING)) if rng.random() < 0.2 else "" for _ in "ab")
    return before + label + after


def ordinary(rng, rows):
    frame = pd.DataFrame({"dose": rng.integers(1, 10, rows) / 10, "x": rng.normal(size=rows)})
    frame["count"], frame["flag"] = rng.integers(1, 41, rows), rng.integers(2, size=rows)
    frame["p"] = rng.random(rows) ** 3
    town, said = rng.integers(len(TOWNS), size=rows), rng.integers(3, size=rows)
    score = 4 * frame["dose"] + frame["count"] / 9 + frame["x"] + frame["flag"] + town % 3 + said
    frame["y"] = pd.qcut(score + rng.normal(size=rows), 3, ["B", "b", "c"]).astype(str)
    frame["town"] = [untidy(TOWNS[k], rng) for k in town]
    frame["said"] = [untidy(["sí", "no", "quizá"][k], rng) for k in said]
    return frame


def odd(rng, frame):
    """The rows, each with one value that is missing, unseen, extreme or on a term's edge."""
    values = {"dose": [None, 0, 0.05, 0.15, 0.29, 0.35, 0.65, 1], "count": [None, 0, 5, 8, 10, 99]}
    values |= {"x": [None, 0, 1e-200, 5e-324, 400, -800, 1e30, -1e99, 1e200, np.inf]}
    values |= {"p": [None, 0, 1, 2, -1, 1e-200, 1e-310], "flag": [None]}
    values |= {"town": [None, "BÂLE", "Bale", "São Tomé", "\u2126x"], "said": [None, "SÍ", "sí."]}
    changes = [(name, value) for name, own in values.items() for value in own]
    frame = frame[: len(changes)].astype(dict.fromkeys(["count", "flag"], float))
    for row, number in enumerate(rng.permutation(len(changes))):
        frame.loc[row, changes[number][0]] = changes[number][1]
    return frame


def beside_cuts(frame):
    """The rows with x moved by a bit, by single precision, and to the midpoints of its values."""
    x, rising = frame["x"].to_numpy(), frame.sort_values("x")
    moved = [np.nextafter(x, 9), np.nextafter(x, -9), x.astype(np.float32).astype(float)]
    middles = rising.assign(x=rising["x"].rolling(2, min_periods=1).mean())
    return [*(frame.assign(x=each) for each in moved), middles]


def drawn(seed):
    """A way to fit, rows to learn from, and new rows."""
    rng = np.random.default_rng(seed)
    terms = [group[(seed + seed // 6 * k) % len(group)] for k, group in enumerate(GROUPS)]
    learning = ordinary(rng, 90)
    new = pd.concat([odd(rng, ordinary(rng, 60)), learning, *beside_cuts(learning)])
    fitted = partial(quietly(METHODS[seed % 6]), f"y ~ {' + '.join(terms)}")
    return fitted, learning, new.reset_index(drop=True), rng


SEEDS = [*range(18), *map(slowest, range(18, 160))]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dialect", TYPES)
def test_a_query_answers_as_predict_does_on_the_table(dialect, seed, request):
    fitted, learning, new, rng = drawn(seed)
    learned_as, stored_as = (
        {name: str(rng.choice(TYPES[dialect][kind])) for name, kind in HOLDS.items()} for _ in "ab"
    )
    stored_as["flag"] = learned_as["flag"]  # booleans are a factor, and numbers are not
    with database(dialect, request) as tables:
        fit = fitted(tables.store(learning, learned_as).assign(y=learning["y"]))
        stored = tables.store(new, stored_as)
        check(expected := tables.scored(fit), *answers(fit, stored, expected))
        assert None not in [row[0] for row in expected[-450:]]
        clash = str(rng.choice(["decision", "DECISION", "p_c", "sd1_dose_", "statdisc_row"]))
        tables.run(f"ALTER TABLE t ADD COLUMN {clash} INTEGER DEFAULT 7")
        try:
            assert tables.scored(fit) == expected
        except AssertionError:
            raise
        except Exception as error:
            assert "ambiguous" in str(error).lower()
        else:
            assert clash in ("sd1_dose_", "statdisc_row")


def readable(fit, new):
    """The rows, but for those that `predict` may refuse for a column which the rule never reads."""
    if len(fit.equations().inputs) == len(origin_of(fit).pipeline.encoder.inputs):
        return new
    return new[pd.notna(answers(fit, new)[0])]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_equations_answer_as_predict_does(seed):
    fitted, learning, new, _ = drawn(seed)
    new = readable(fit := fitted(learning), new)
    check(found := engines.by_equations(fit, new), *answers(fit, new, found))


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [range(6), slowest(range(6, 45))], ids=str)
def test_a_calculator_answers_as_predict_does(seeds, tmp_path):
    jobs = []
    for seed in seeds:
        fitted, learning, new, _ = drawn(seed)
        new = new[new["x"] != np.inf].iloc[np.r_[:9, 50:53]]
        jobs.append((fit := fitted(learning), readable(fit, new)))
    for found, job in zip(engines.by_workbook(tmp_path, jobs), jobs, strict=True):
        check(found, *answers(*job))
