"""A saved file needs only the fit, opens after any JSON tool, and replaces only its like."""

import json
import re
import shutil
import subprocess
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from psycopg.types.json import Jsonb

import statdisc as sd
from statdisc.base.types import Floats
from statdisc.store import records
from tests.released.save_fits import FUNCTIONS
from tests.support import HERE, blobs, dataset, mixed, quietly, words
from tests.support.sources import ENGINES, passes, visits, write

METHODS = {
    "lda": sd.lda,
    "rda": partial(sd.rda, pooling=0.5),
    "logit": sd.multilogit,
    "grouped": partial(sd.lda, groups="patient"),
    "weighted": partial(sd.naive_bayes, weights="share"),
}


@pytest.mark.parametrize(
    ("method", "engine"),
    [*((method, "duckdb") for method in METHODS), *(("lda", engine) for engine in ENGINES)],
)
def test_after_a_summary_a_fit_is_saved_without_its_source(tmp_path, method, engine):
    fit = quietly(METHODS[method])("y ~ x1 + x2", ENGINES[engine](write(visits(), tmp_path)))
    summary, read = quietly(fit.summary)(), passes(fit)
    write(visits(1, 50), tmp_path, 4)
    fit.save(tmp_path / "fit.json")
    loaded, new = sd.load(tmp_path / "fit.json"), visits(2, 30)
    assert passes(fit) == read
    assert repr(quietly(loaded.summary)()) == repr(summary)
    assert_frame_equal(loaded.cases(new), fit.cases(new))
    assert loaded.error().conf_int() == fit.error().conf_int()


@pytest.mark.parametrize("method", METHODS)
def test_a_rule_is_saved_even_if_its_source_went_before_any_summary(tmp_path, method):
    (folder := tmp_path / "data").mkdir()
    fit = quietly(METHODS[method])("y ~ x1 + x2", ENGINES["pyarrow"](write(visits(), folder)))
    shutil.rmtree(folder)
    with pytest.warns(sd.StatdiscWarning, match="saved without its (apparent error|typicality)"):
        fit.save(tmp_path / "fit.json")
    loaded, new = sd.load(tmp_path / "fit.json"), visits(2, 30)
    assert_frame_equal(loaded.predict_proba(new), fit.predict_proba(new))
    assert "The file has no error rate" in words(loaded.summary())
    with pytest.raises(sd.StatdiscError, match="which a loaded fit does not have"):
        loaded.error("apparent")
    if method in ("rda", "grouped"):
        with pytest.warns(sd.StatdiscWarning, match="without its held-out distances"):
            loaded.typicality(new)


def test_whole_numbers_are_written_short_and_every_double_comes_back():
    numbers = np.array([[0, -0.0, 3, 0.1], [1e300, np.nan, np.inf, -np.inf]])
    text = json.dumps(records.write(numbers, Floats))
    assert text == '[[0, -0.0, 3, 0.1], [1e+300, "NaN", "Inf", "-Inf"]]'
    assert records.read(json.loads(text), Floats, {}, "x").tobytes() == numbers.tobytes()


def backwards(text):
    return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1])))


def as_javascript(text):
    """It has no integers, and writes a whole number without its point."""
    whole = lambda digits: int(x) if (x := float(digits)) % 1 == 0 and abs(x) < 1e21 else x  # noqa: E731
    return json.dumps(json.loads(text, parse_float=whole, parse_int=whole), indent="\t")


@pytest.fixture(params=["sorted", "backwards", "javascript", "jsonb"])
def rewritten(request):
    """Passes a file's text through a JSON tool."""
    if request.param == "jsonb":
        run = request.getfixturevalue("postgres").execute
        return lambda text: run("SELECT %s::text", [Jsonb(json.loads(text))]).fetchone()[0]
    by_key = lambda text: json.dumps(json.loads(text), sort_keys=True, ensure_ascii=False)  # noqa: E731
    return {"sorted": by_key, "backwards": backwards, "javascript": as_javascript}[request.param]


@cache
@quietly
def reports(path):
    """What a file prints. A setting of 1.0 may come back as 1."""
    fit = sd.load(path, FUNCTIONS)
    text = repr(fit.summary()) + repr(fit.errors()) + repr(fit.cases(mixed(1)))
    return re.sub(r"\.0+\b|\s", "", text)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(HERE.glob("released/fits-8/*.json")), ids=lambda p: p.stem)
def test_a_file_opens_whole_after_a_json_tool(tmp_path, rewritten, path):
    (tmp_path / "fit.json").write_text(rewritten(path.read_text()), encoding="utf-8")
    assert reports(tmp_path / "fit.json") == reports(path)


def test_what_has_an_order_or_many_digits_keeps_them(tmp_path, rewritten):
    frame = mixed(0).assign(k=np.arange(90) % 3 + 10**17)
    formula = "y ~ cbind(second = x2, first = x1) + pmin(x1^2, 1e20) + C(k)"
    fit = sd.tune(sd.rda(formula, frame, pooling=1), shrinkage=[0.1, 0.2], pooling=[0.3, 0.5])
    fit.error(sd.CV(5)), fit.error(sd.CV(3)), fit.error(sd.CV(4))
    fit.save(path := tmp_path / "fit.json")
    own = sd.load(path)
    path.write_text(rewritten(path.read_text()), encoding="utf-8")
    assert_frame_equal((copy := sd.load(path)).predict_proba(frame), fit.predict_proba())
    assert (repr(copy.summary()), repr(copy.errors())) == (repr(own.summary()), repr(own.errors()))
    fit.save(path)  # which is still a saved fit


@pytest.mark.slow
def test_older_files_open_with_their_keys_in_any_order(tmp_path):
    for path in sorted(HERE.glob("released/fits-[1-5]/*.json"))[::3]:
        (tmp_path / "fit.json").write_text(backwards(path.read_text()))
        copy, own = (sd.load(each, FUNCTIONS) for each in (tmp_path / "fit.json", path))
        assert_frame_equal(copy.predict_proba(mixed(1)), own.predict_proba(mixed(1)))


def test_an_older_term_gets_back_the_order_of_its_named_columns(tmp_path):
    """The file is from 0.9.0."""
    text = (HERE / "released/terms-5/named.json").read_text()
    expected = sd.lda("y ~ x2 + x1", mixed(0)).predict_proba()
    for content in (text, json.dumps(json.loads(text), sort_keys=True)):
        (tmp_path / "fit.json").write_text(content)
        assert_frame_equal(sd.load(tmp_path / "fit.json").predict_proba(mixed(0)), expected)


def test_a_change_of_sign_or_of_a_last_digit_is_still_damage(tmp_path):
    frame = pd.DataFrame({"y": list("aabb"), "x": [-0.5, 0.375, 1, 2]})  # a's mean is -0.0625
    sd.lda("y ~ x", frame).save(path := tmp_path / "fit.json")
    text = path.read_text()
    for edited in ("0.0625", "-0.06250000000000001"):
        path.write_text(text.replace("-0.0625", edited, 1))
        with pytest.raises(sd.StatdiscError, match="checksum is wrong"):
            sd.load(path)


@pytest.mark.parametrize(
    "content", [b"y,x\na,1\n", b'{"rows": ["statdisc-fit"]}', b"PAR1\0\xff", b'[{"format": 1}]']
)
@pytest.mark.parametrize("name", ["data.csv", "data.json"])
def test_a_file_of_another_kind_is_left_as_it_is(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(sd.StatdiscError, match="exists and is not a saved fit"):
        sd.lda("y ~ .", blobs()).save(path)
    assert path.read_bytes() == content


@pytest.mark.parametrize("name", ["fit.json", "rule.xlsx", "tables.docx"])
def test_a_read_only_file_is_left_as_it_is(tmp_path, name):
    first, second = sd.lda("y ~ x1", blobs()), sd.lda("y ~ x2", blobs())
    write = {
        "fit.json": lambda fit: fit.save(path),
        "rule.xlsx": lambda fit: fit.to_excel(path),
        "tables.docx": lambda fit: fit.summary(None).to_docx(path),
    }[name]
    path = tmp_path / name
    write(first)
    path.chmod(0o444)
    content = path.read_bytes()
    with pytest.raises(sd.StatdiscError, match="is read-only"):
        write(second)
    assert path.read_bytes() == content


def test_a_saved_fit_that_was_cut_short_can_be_replaced(tmp_path):
    (fit := sd.lda("y ~ .", blobs())).save(path := tmp_path / "fit.json")
    path.write_bytes(path.read_bytes()[:300])
    fit.save(path)
    assert sd.load(path).formula == "y ~ ."


IRIS = dataset("iris").rename(columns={"sepal_length": "sepal length (cm)"})
IN_R = {
    "plain": (lambda: sd.lda("species ~ .", IRIS, priors=[0.2, 0.3, 0.5]), True),
    "one column": (lambda: sd.lda("species ~ `sepal length (cm)`", IRIS, shrinkage=0.5), True),
    "selected": (lambda: sd.stepwise("species ~ .", IRIS, size=2), True),
    "collinear": (lambda: sd.lda("species ~ .", IRIS.assign(twice=IRIS["petal_width"] * 2)), True),
    "calibrated": (lambda: sd.calibrate(sd.lda("species ~ .", IRIS)), False),
    "a term": (lambda: sd.lda("species ~ log(petal_width)", IRIS), False),
    "a product": (lambda: sd.lda("species ~ petal_width * petal_length", IRIS), False),
    "a factor": (
        lambda: sd.lda(
            "species ~ petal_width + C(twice > 2)", IRIS.assign(twice=np.arange(150) % 5)
        ),
        False,
    ),
    "fisher": (lambda: sd.fisher("species ~ .", IRIS, q=1), False),
}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
@pytest.mark.parametrize("case", IN_R)
def test_the_manuals_r_code_is_right_or_stops(tmp_path, case):
    page = (HERE.parent / "docs/file-format.md").read_text(encoding="utf-8")
    fit, new = quietly(IN_R[case][0])(), IRIS.assign(twice=IRIS["petal_width"] * 2)
    fit.save(tmp_path / "iris.json")
    new.to_csv(tmp_path / "new.csv")
    script = 'if (!requireNamespace("jsonlite")) quit(status = 9)\n'
    script += page.split("```r\n")[1].split("```")[0] + 'write.csv(posterior, "out.csv")'
    (tmp_path / "score.R").write_text(script)
    run = subprocess.run(["Rscript", "score.R"], cwd=tmp_path, capture_output=True, text=True)
    if run.returncode == 9:
        pytest.skip("needs jsonlite")
    if IN_R[case][1]:
        found = pd.read_csv(tmp_path / "out.csv").iloc[:, 1:]
        assert_frame_equal(found, fit.predict_proba(new), rtol=0, atol=1e-12)
    else:
        assert "This code does not apply" in run.stderr
