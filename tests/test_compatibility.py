"""A program written for a release still gets that release's results.

This is the one place where our own output is the reference. Results may gain tables, columns and
keywords. One may change only if it was wrong: name it in CORRECTED, and test its right value.
"""

import gzip
import json
import shutil

import pytest

import statdisc as sd
from tests.released.calls import CALLS, results
from tests.support import HERE

RECORDED = json.loads(gzip.decompress((HERE / "released/results-0.1.0.json.gz").read_bytes()))
#: By call, the beginnings of the paths whose recorded values were wrong.
CORRECTED = {}


def near(value, tolerance):
    if not isinstance(value, float):
        return value
    return pytest.approx(value, rel=tolerance, abs=tolerance, nan_ok=True)


@pytest.mark.parametrize("name", CALLS)
def test_the_results_are_those_of_the_release(name):
    found = results(name)
    tolerance = 1e-3 if name == "svm" else 1e-7  # libsvm stops at a tolerance
    changed = {
        path: (recorded, found.get(path))
        for path, recorded in RECORDED[name].items()
        if found.get(path) != [near(value, tolerance) for value in recorded]
        and not path.startswith(CORRECTED.get(name, ()))
    }
    assert len(RECORDED[name]) > 20
    assert changed == {}


def test_the_releases_study_cache_serves_every_method(tmp_path):
    folder = shutil.copytree(HERE / "released/study-cache-1", tmp_path / "cache")
    stored = [json.loads(file.read_text()) for file in folder.iterdir()]
    names = "lda qda rda fisher multilogit naive_bayes kda knn tree c45 svm"
    sets = {"iris": sd.datasets.load("iris")}
    study = sd.measure_study(sets, "species", 1, classifiers=names.split(), folds=3, cache=folder)
    assert len(list(folder.iterdir())) == len(stored) == 11
    assert sorted(study.cpu_seconds) == sorted(file["cpu_seconds"] for file in stored)
