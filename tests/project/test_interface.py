"""The public names, their types, and what a new classifier takes."""

import inspect
import json
import os
import pydoc
import re
import shutil
import subprocess
import sys
import typing
from dataclasses import dataclass

import pytest

import statdisc as sd
from statdisc.families.densities.naive_bayes import NaiveBayes
from statdisc.study.cache import describe
from tests.support import HERE, blobs, quietly
from tests.support.methods import FUNCTIONS

TYPED = """
import pandas as pd
import statdisc as sd
from sklearn.model_selection import KFold

data = {"y": [1], "x": [2]}
aic: float = sd.stepwise("y ~ .", data, sd.multilogit).aic
linear: sd.LinearFit = sd.select("y ~ .", data)
tuned: sd.CartFit = sd.tune(sd.tree("y ~ .", pd.DataFrame()), sd.CV(5), cp=[0, 1]).update()
near: sd.NeighborsFit = sd.fit("y ~ .", data, method=sd.knn)
error: sd.ErrorEstimate = linear.error(KFold())
table: sd.ErrorTable = sd.load("fit.json").errors("loo", sd.Bootstrap(), data)
report: sd.Report = linear.summary(None)
compared: sd.Comparison = sd.compare({"a": linear, "b": tuned})
sd.ldaa  # wrong
sd.lda("y ~ .", "data.csv")  # wrong
linear.predict(3)  # wrong
linear.error("bootstarp")  # wrong
linear.error(10)  # wrong
sd.tune(linear, "apparent")  # wrong
sd.stepwise("y ~ .", data, sd.knn).aic  # wrong
sd.stepwise("y ~ .", data, how=5)  # wrong
"""


@pytest.mark.slow
def test_a_type_checker_accepts_right_calls_and_no_wrong_one(tmp_path):
    api = pytest.importorskip("mypy.api")
    (tmp_path / "user.py").write_text(TYPED)
    config = ["--config-file", str(HERE.parent / "setup.cfg"), "--follow-imports=silent"]
    printed = api.run([*config, str(tmp_path / "user.py")])[0]
    found = {int(line.split(":")[1]) for line in printed.splitlines() if ": error:" in line}
    assert found == {k + 1 for k, line in enumerate(TYPED.split("\n")) if "# wrong" in line}, (
        printed
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_fit_is_of_the_exported_class_that_its_function_names(name):
    function, data = FUNCTIONS[name], blobs()
    data["y"] = data["y"].astype("category").cat.as_ordered()  # or else `ordinal` warns
    fits = [function("y ~ .", data), quietly(sd.stepwise)("y ~ .", data, function)]
    named = typing.get_type_hints(function)["return"]
    assert {type(fit) for fit in fits} == {named} == {getattr(sd, named.__name__)}


def called_by_users():
    """The functions, the constructors, and the methods of all but the bases for one's own."""
    built = (sd.Classifier, sd.Population, sd.CV, sd.LOO, sd.Subsample, sd.Bootstrap, sd.NestedCV)
    yield from (*built, sd.datasets.load, *(getattr(sd.prep, name) for name in sd.prep.__all__))
    for public in (getattr(sd, name) for name in sd.__all__):
        if inspect.isfunction(public):
            yield public
        elif public in built or hasattr(public, "tables") or hasattr(public, "predict_set"):
            for name, member in inspect.getmembers(public, inspect.isfunction):
                if member.__module__.startswith("statdisc") and name[0] != "_":
                    yield member


def test_help_shows_signatures_without_their_types():
    shown = [f"{each.__name__}{inspect.signature(each)}" for each in called_by_users()]
    assert len(shown) > 500
    assert [text for text in shown if re.search(r": |->| at 0x", text)] == []
    assert "stepwise(formula, data=None, method=lda, by=" in "\n".join(shown)
    assert "numpy" not in pydoc.render_doc(sd.lda).partition("Parameters")[0]


def test_docstrings_are_whole_in_the_source():
    for name in sd.__all__:
        public = getattr(sd, name)
        if inspect.isfunction(public):
            assert public.__doc__.splitlines()[-2].strip() in inspect.getsource(public)
            assert "{common}" not in inspect.getsource(public)


def test_a_cache_key_outlives_a_move_and_a_new_keyword():
    @dataclass(frozen=True)
    class Later(NaiveBayes):
        robust: bool = False

    Later.__name__ = Later.__qualname__ = "NaiveBayes"
    Later.__module__ = "statdisc.elsewhere"
    assert describe(Later()) == describe(NaiveBayes()) != describe(Later(robust=True))


@pytest.mark.slow
def test_the_manuals_classifier_is_one_file_and_one_line(tmp_path):
    page = (HERE.parent / "docs/architecture.md").read_text(encoding="utf-8")
    source, export = (block.split("```")[0] for block in page.split("```py\n")[1:])
    package = shutil.copytree(HERE.parent / "statdisc", tmp_path / "statdisc")
    (package / "families/centroid").mkdir()
    (package / "families/centroid/functions.py").write_text(source)
    with (package / "__init__.pyi").open("a") as stub:
        stub.write(export)
    script = """
import json, statdisc as sd
from tests.support.methods import METHODS
iris = sd.datasets.load("iris")
chosen = sd.stepwise("species ~ .", iris, sd.centroid, size=1).selected
sd.centroid(f"species ~ {chosen[0]}", iris).save("fit.json")
print(json.dumps(["centroid" in METHODS, sd.load("fit.json").error(iris).rate]))
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(HERE.parent)])}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    iris = sd.datasets.load("iris")
    gaps = (
        iris[["petal_length"]].to_numpy()
        - iris.groupby("species", observed=True)["petal_length"].mean().to_numpy()
    )
    assert json.loads(printed) == [
        True,
        pytest.approx((abs(gaps).argmin(axis=1) != iris.index // 50).mean()),
    ]
