"""Data and reference values for the tests."""

import gzip
import json
import os
import subprocess
import sys
import warnings
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import statdisc as sd

#: The folder of all tests.
HERE = Path(__file__).parents[1]


@cache
def reference(part):
    """What tests/reference/generate.R stored for one part."""
    return json.loads(gzip.decompress((HERE / "reference/values" / f"{part}.json.gz").read_bytes()))


def dataset(name):
    """A bundled or test data set as the R script reads it: text levels in sorted order."""
    bundled = HERE.parent / "statdisc/datasets" / f"{name}.csv"
    path = bundled if bundled.exists() else HERE / "data" / f"{name}.csv"
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def outside(path):
    """A file under the folder that STATDISC_DATA names; skips the test without it."""
    folder = os.environ.get("STATDISC_DATA")
    if not folder:
        pytest.skip("STATDISC_DATA is not set")
    return Path(folder) / path


def blobs():
    """Three overlapping classes of 40 rows in two variables."""
    k = np.repeat([0, 1, 2], 40)
    X = np.random.default_rng(0).normal(size=(120, 2)) + np.array([[0, 0], [2, 0], [0, 2]])[k]
    return pd.DataFrame({"y": np.array(list("abc"))[k], "x1": X[:, 0], "x2": X[:, 1]})


def mixed(seed):
    """Classes of 25, 30 and 35 rows in two numbers and a factor, all of which tell."""
    rng, k = np.random.default_rng(seed), np.repeat([0, 1, 2], [25, 30, 35])
    X = rng.normal(size=(90, 2)) + np.array([[0, 0], [2, 0], [0, 2]])[k]
    level = np.where(np.arange(90) % 2, k, np.arange(90) // 2 % 3)
    return pd.DataFrame(
        {
            "y": np.array(list("abc"))[k],
            "x1": X[:, 0],
            "x2": X[:, 1],
            "g": np.array(list("uvw"))[level],
        }
    )


def survey():
    """Three classes of 40 rows, with two measurements, an age, a count and a flag."""
    r, k = np.random.default_rng(1), np.repeat([0, 1, 2], 40)
    return pd.DataFrame(
        {
            "y": np.array(list("abc"))[k],
            "x1": r.normal(size=120) + k,
            "x2": r.normal(size=120) - (k == 1),
            "age": r.integers(18, 70, 120),
            "kids": r.integers(0, 4, 120),
            "ok": r.random(120) < 0.5,
        }
    )


#: Spares a short process the search for cycles in what it imports, as it runs and as it ends.
_BRIEF = "import atexit, gc; gc.set_threshold(50_000, 10, 10); atexit.register(gc.freeze)\n"


def run(script, **environment):
    """A script in a Python of its own, in which every warning is an error."""
    return subprocess.run(
        [sys.executable, "-W", "error", "-c", _BRIEF + script],
        env=os.environ | environment,
        cwd=HERE.parent,
        capture_output=True,
        text=True,
        check=False,
        timeout=200,
    )


def quietly(function):
    """`function` without our own warnings. Any other is still an error."""

    def call(*args, **keywords):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", sd.StatdiscWarning)
            return function(*args, **keywords)

    return call


def noise(seed, rows, columns):
    """Two equal classes, and columns x0, x1, ... that say nothing about them."""
    X = np.random.default_rng(seed).normal(size=(rows, columns))
    return pd.DataFrame(X).add_prefix("x").assign(y=np.arange(rows) % 2)


def shifted(rows, columns, share=0.5, gap=1.5, seed=0):
    """Normal columns x0, x1, ..., of which the first is `gap` higher in the `share` of class 1."""
    y = (np.arange(rows) < share * rows) * 1
    return noise(seed, rows, columns).assign(y=y, x0=lambda d: d["x0"] + gap * y)


def near_copies(rows, columns):
    """Many columns that are nearly one signal, which make naive Bayes far too sure."""
    data = shifted(rows, 1)
    return (0.05 * noise(1, rows, columns)).add(data["x0"], axis=0).assign(y=data["y"])


def hostile():
    """Five classes, whose labels, levels and columns look like markup of every kind."""
    labels, k = np.array(["<b>", "a_b%", "$5", "a|b", "=1+1"]), np.arange(200) % 5
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2)) + np.c_[k, k % 2] * 1.5
    level = labels[np.where(rng.random(200) < 0.2, k, rng.integers(5, size=200))]
    return pd.DataFrame({"y": labels[k], "<b>$_5^$": X[:, 0], "=1+1|#&\\": X[:, 1], "{~}%": level})


@dataclass(frozen=True)
class Literal(sd.Method):
    """A method stripped of its shortcuts."""

    method: sd.Method

    def fit(self, sample):
        return self.method.fit(sample)


def sklearn_logit(penalty, **options):
    """scikit-learn's logit, which has `alpha` for 1 / `C` from version 1.10."""
    from sklearn.linear_model import LogisticRegression

    logit = LogisticRegression(**options)
    strength = {"alpha": penalty} if "alpha" in logit.get_params() else {"C": 1 / penalty}
    return logit.set_params(**strength)


def near(values, tolerance):
    """Equal to a list of the same values, with its floats within the tolerance."""
    close = partial(pytest.approx, rel=tolerance, abs=tolerance, nan_ok=True)
    return [close(value) if isinstance(value, float) else value for value in values]


def words(result):
    """What a result prints, with single spaces for its padding and line breaks."""
    return " ".join(repr(result).replace("=" * 80, "").split())


def slowest(*values):
    """A case of a parametrized test that only `make test-all` runs."""
    return pytest.param(*values, marks=pytest.mark.slowest)


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="sends signals and caps memory")


@dataclass(frozen=True)
class Given(sd.Method):
    """A rule that gives every row these values."""

    row: tuple

    def fit(self, sample):
        return GivenRule(self.row)


@dataclass(frozen=True)
class GivenRule(sd.Rule):
    row: tuple

    def proba(self, X):
        return np.tile(self.row, (len(X), 1))


def threshold_rules(**keywords):
    """Two rules that say 1 where their own column is positive."""
    frame = pd.DataFrame({"a": [-2, -1, 1, 2], "b": [-2, -1, 1, 2], "y": [0, 0, 1, 1]})
    return {name: sd.lda(f"y ~ {name}", frame, **keywords) for name in "ab"}
