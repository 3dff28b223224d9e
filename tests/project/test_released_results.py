"""A program written for a release still gets that release's results.

This is the one place where our own output is the reference. Results may gain tables, columns and
keywords. One may change only if it was wrong: name it in CORRECTED, and test its right value.
"""

import gzip
import json
import re
import shutil
from functools import partial

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.families.gaussian.regularised import RDA
from statdisc.families.logit.multilogit import Multilogit
from tests.released import save_fits
from tests.released.calls import CALLS, FITS, results
from tests.support import HERE, near, quietly, words

RECORDED = json.loads(gzip.decompress((HERE / "released/results-0.9.0.json.gz").read_bytes()))
SAVED = sorted(HERE.glob("released/fits-*/*.json"))
#: The paths whose recorded values were wrong, as patterns that begin with the call's name.
CORRECTED = [
    # Apparent figures have no bounds. Those of held-out figures are compared under "plain".
    r".*/(summary/tables/(Error|Expected)[^/]*|errors/table)/(se|lower|upper)$",
    r"estimates/apparent/(conf_int|interval_for)",
    r"(lda/errors/table|estimates/[^/]*)/(brier|log_loss)$",  # they are under the priors
    r"(multilogit|firth|ridge)/margins|.*/by_class/specificity$",  # and so are these
    r"(multilogit|firth)/anova/p$",  # with so many coefficients, it is corrected
    r"ridge/(tvalues|pvalues|conf_int|odds_ratios/(lower|upper|p)$)",  # a ridge has no tests
    r"(stepwise|select).*/summary/tables/(Tests of|Wilks').*/p$",  # nor has a selection
    r".*/(box_m/pvalue|Box's M test/p)$",  # a factor's columns cannot be normal
    r".*/weighted/2$",  # a row's copies stay in one fold
    r"pruned tree/(?!plain)|tree/.*/x(error|std)$",  # a tree's folds ignore the order of the rows
    r"decisions/diagnostics/1/table/(lower|upper)$",  # the AUC has the interval of error()
    r"decisions/handed over",  # the text has more guards. Other tests run it.
    r"decisions/plain tests/1/(p|lower|upper)$",  # a margin of few cases is corrected
    r"chosen_settings/proba/3/",  # rda keeps the analytic amount unless another is clearly better
    r"workflows/datasets/credit",
    r".*/normality/p_skewness$",  # it had a fraction of its size
    r"estimates/(subsample|\.632\+?|oob|optimism)/(se|conf_int)",  # they were too wide
    r"workflows/compare/0/",  # the folds are repeated, and the test is sharper
    r".*tree.*/(conf_int/0|lower)$|c45/.*/(conf_int/0|lower)$",  # a tree's few errors bound little
    r"signatures/(.*/by|rda/pooling|Fit.summary/error)/0$",
]


def _as_released(path, found, recorded):
    """The diagnostic table has gained a last row."""
    if not re.match(r"/diagnostics/\d/table/", path):
        return found
    return [found[0] - 1, *found[1 : len(recorded)]] if "index" in path else found[: len(recorded)]


@pytest.mark.parametrize("name", CALLS)
def test_the_results_are_those_of_the_release(name, monkeypatch):
    if name in ("shrunk lda", "rda"):  # the upgrade step
        monkeypatch.setitem(FITS[name][1], "shrinkage", "analytic")
    found = results(name)
    tolerance = 1e-3 if name == "svm" else 1e-7  # libsvm stops at a tolerance
    changed = {
        path: (recorded, found.get(path))
        for path, recorded in RECORDED[name].items()
        if _as_released(path, found.get(path), recorded) != near(recorded, tolerance)
        and not re.match("|".join(CORRECTED), name + path)
    }
    assert len(RECORDED[name]) > 20
    assert changed == {}


def test_the_releases_study_cache_serves_every_method(tmp_path):
    folder = shutil.copytree(HERE / "released/study-cache-1", tmp_path / "cache")
    stored = [json.loads(file.read_text()) for file in folder.iterdir()]
    names = "lda qda rda fisher multilogit naive_bayes kda knn tree c45 svm"
    methods = {name: getattr(sd, name) for name in names.split()}
    methods |= {"rda": RDA(0.5, "analytic"), "multilogit": Multilogit(penalty=0)}  # as they were
    study = partial(sd.measure_study, {"iris": sd.datasets.load("iris")}, "species", 1, folds=3)
    served = study(classifiers=methods, cache=folder)
    assert len(list(folder.iterdir())) == len(stored) == 11
    assert sorted(served.cpu_seconds) == sorted(file["cpu_seconds"] for file in stored)
    study(classifiers=["rda", "multilogit"], cache=folder)
    study(classifiers={"rda": RDA(0.5, "auto")}, cache=folder)
    assert len(list(folder.iterdir())) == 14


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name} {path.stem}")
def test_a_fit_saved_by_a_release_opens_whole(path):
    expected = json.loads(path.with_suffix(".answers").read_text())
    fit = sd.load(path, save_fits.FUNCTIONS)
    found = quietly(save_fits.answers)(fit, pd.DataFrame(expected["new"]))
    for name in expected.keys() - {"new", "decisions", "tables"}:
        rows = len(expected[name]) if name == "diagnostics" else None
        assert_allclose(found[name][:rows], expected[name], rtol=0, atol=1e-12, err_msg=name)
    assert found["decisions"] == expected["decisions"]
    assert set(found["tables"]) >= set(expected["tables"])


def test_every_method_has_a_saved_file():
    lacking = {name.replace(" ", "-") for name in save_fits.FITS} - {path.stem for path in SAVED}
    assert not lacking, "run `python -m tests.released.save_fits tests/released/fits-VERSION`"


def test_an_older_file_says_what_it_lacks():
    logit, normal = (
        sd.load(HERE / f"released/fits-5/{name}.json") for name in ("grouped-logit", "lda")
    )
    assert "no correction" in words(logit.summary()) and "leverage" not in words(logit.summary())
    assert "not under the priors" in words(normal.error())
    assert "log loss are under the priors" not in words(normal.error())
    assert "log loss are under the priors" in words(
        sd.load(HERE / "released/fits-6/lda.json").error()
    )


@pytest.mark.parametrize("name", ["shrunk-lda", "half-pooled-rda"])
def test_an_older_files_automatic_shrinkage_is_called_analytic(name):
    printed = words(sd.load(HERE / f"released/fits-8/{name}.json"))
    assert "(analytic)" in printed and "Tuned" not in printed


def test_a_version_2_term_keeps_the_answers_that_it_gave():
    fit = sd.load(HERE / "released/terms-2/numpys.json")
    stored = json.loads((HERE / "released/terms-2/numpys.answers").read_text())
    assert_allclose(fit.predict_proba(stored["new"]), stored["proba"], rtol=0, atol=1e-12)
