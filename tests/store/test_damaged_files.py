"""A file that is not what `save` wrote gets a clear error, and nothing in a file is ever run."""

import builtins
import json
import pickle
import random
import re
import warnings
from functools import reduce

import numpy as np
import pytest

import statdisc as sd
from statdisc.base import limits
from statdisc.formula.operations import KNOWN
from statdisc.store.file import bracket_depth, checksum
from tests.released.save_fits import FUNCTIONS
from tests.support import HERE, blobs, mixed, slowest

FILES = sorted(HERE.glob("released/fits-*/*.json"))
LATEST = [path for path in FILES if path.parent == FILES[-1].parent]
LDA = HERE / "released/fits-1/lda.json"
ODD = [None, True, -1, 0, 1, 2, 7, 10**6, 10**30, 0.5, -1e300, "NaN", "Inf", "", "x"]
ODD += [[], [0], [[]], {}]


@pytest.fixture
def load(tmp_path):
    """Loads bytes, or fields that get a right checksum, as a forger would give them."""

    def write_and_load(content):
        if isinstance(content, dict):
            fields = {name: value for name, value in content.items() if name != "checksum"}
            content = json.dumps(fields | {"checksum": checksum(fields)}).encode()
        path = tmp_path / "fit.json"
        path.unlink(missing_ok=True)  # ext4 waits for the disk when a file is written over
        path.write_bytes(content)
        return sd.load(path, FUNCTIONS)

    return write_and_load


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a saved fit"),
        (b"y,x1\na,1\n", "not a saved fit"),
        (b'{"format": "statdisc-study", "version": 1}', "not a saved fit"),
        (b'["statdisc-fit"]', "not a saved fit"),
        (pickle.dumps({"format": "statdisc-fit"}), "not a saved fit"),
        (LDA.read_bytes()[:-200], "damaged: it is not whole JSON"),
        (LDA.read_bytes().replace(b"0.3", b"0.2", 1), "damaged: it has changed"),
        (b'{"format": "statdisc-fit"}', "no format version"),
        (b'{"format": "statdisc-fit", "version": 99}', "version 99, from a newer statdisc"),
        (b'{"format": "statdisc-fit", "a": ' + b"[" * 10**6, "nest deeper than the limit"),
        (b'{"format": "statdisc-fit", "a": ' + b"9" * 10**6 + b"}", "not whole JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_named_with_its_fault(load, content, cause):
    with pytest.raises(sd.StatdiscError, match=f"fit.json' .*{cause}"):
        load(content)


def test_what_is_no_file_or_too_large_is_refused_unread(tmp_path, monkeypatch):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    monkeypatch.setattr("pathlib.Path.read_bytes", None)
    for name, cause in [
        ("huge.json", "the limit"),
        ("none", "No such file"),
        ("", "not a saved fit"),
    ]:
        with pytest.raises(sd.StatdiscError, match=cause):
            sd.load(tmp_path / name)


def test_a_fit_too_large_to_load_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2_000)
    with pytest.raises(sd.StatdiscError, match="limit for a saved fit is 2,000"):
        sd.lda("y ~ .", blobs()).save(tmp_path / "fit.json")


def test_other_spacing_order_and_line_ends_are_no_damage(load):
    text = json.dumps(json.loads(LDA.read_text()), indent=2, sort_keys=True).replace("\n", "\r\n")
    assert repr(load(text.encode("utf-8-sig")).summary()) == repr(sd.load(LDA).summary())


def test_brackets_inside_text_do_not_count_as_depth():
    assert bracket_depth(json.dumps([{"[[\\": ['\\"[[', []]}, "]]]", []]).encode()) == 4


def test_a_method_of_a_later_release_is_named(load):
    with pytest.raises(sd.StatdiscError, match=r"'oracle'.*Upgrade statdisc"):
        load(json.loads(LDA.read_text()) | {"method": "oracle", "statdisc": "99.0"})


X1 = {"op": "column", "name": "x1"}


def constant(value):
    return {"op": "constant", "value": value}


@pytest.mark.parametrize(
    "term",
    [
        {"op": ".to_csv()", "args": [X1, constant("ran")]},
        {
            "op": ".apply()",
            "args": [X1, constant("to_csv")],
            "named": {"path_or_buf": constant("ran")},
        },
        {"op": "np.save", "args": [constant("ran"), X1]},
        {"op": ".__class__", "args": [X1]},
        {"op": "call", "args": [constant({"type": "type", "value": "open"}), constant("ran")]},
        {"op": "call", "args": [X1, constant("ran")]},
        {
            "op": "call",
            "args": [{"op": "function", "name": "open"}, constant("ran"), constant("w")],
        },
        {"op": "function", "name": "open('ran', 'w')"},
        "open('ran', 'w')",
    ],
)
def test_a_forged_term_is_refused_and_not_run(load, tmp_path, monkeypatch, term):
    monkeypatch.chdir(tmp_path)
    fields = json.loads(LDA.read_text())
    fields["encoder"]["variables"][0]["term"] = term
    with pytest.raises(sd.StatdiscError, match="damaged"):
        load(fields)
    assert [path.name for path in tmp_path.iterdir()] == ["fit.json"]


@pytest.mark.parametrize("name", ["load", "datasets", "Fit", "__class__", "os.system"])
def test_only_a_fitting_function_is_a_method(load, name):
    with pytest.raises(sd.StatdiscError, match="no method"):
        load(json.loads(LDA.read_text()) | {"method": name})


def test_no_text_of_a_file_is_evaluated(monkeypatch):
    seen, evaluate = [], builtins.eval
    monkeypatch.setattr(builtins, "eval", lambda code, *a: seen.append(code) or evaluate(code, *a))
    fit = sd.load(HERE / "released/fits-1/terms.json", FUNCTIONS)
    assert fit.predict(mixed(1)).notna().all()
    assert not [code for code in seen if isinstance(code, str) and re.search("x1|halved", code)]


@pytest.mark.slow
@pytest.mark.parametrize("edits", [30, slowest(150)])
@pytest.mark.parametrize("path", FILES[::8], ids=lambda path: path.stem)
def test_random_damage_is_refused_or_changes_nothing(load, path, edits):
    rng, raw = random.Random(path.stem), path.read_bytes()
    for _ in range(edits):
        start = rng.randrange(len(raw))
        patch = bytes(rng.choices(b'0123456789-.e"[]{},: \\\xff', k=rng.randrange(3)))
        edited = raw[:start] + patch + raw[start + rng.choice([0, 1, 1, 50]) :]
        try:
            load(edited)
        except sd.StatdiscError:
            continue
        assert json.loads(edited) == json.loads(raw)


def forge(fields, rng):
    """Change, remove or repeat one value, anywhere."""
    owner, key = fields, rng.choice(["rule"] * 8 + ["encoder"] * 4 + list(fields))
    while isinstance(value := owner[key], dict | list) and value and rng.random() < 0.9:
        keys = list(value) if isinstance(value, dict) else range(len(value))
        owner, key = value, rng.choice(keys)
    action = rng.random()
    if action < 0.15:
        del owner[key]
    elif action < 0.25 and isinstance(owner, list):
        owner.append(value)
    else:
        owner[key] = rng.choice(ODD)


@pytest.mark.slow
@pytest.mark.parametrize("edits", [20, slowest(100)])
@pytest.mark.parametrize("path", LATEST + FILES[:20:5], ids=lambda path: path.stem)
def test_a_forged_file_gives_a_fit_that_works_or_our_error(load, path, edits):
    rng, new, refused = random.Random(path.stem), mixed(1)[::3], 0
    for _ in range(edits):
        forge(fields := json.loads(path.read_text()), rng)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            try:
                fit = load(fields)
                assert len(fit.cases(new)) == len(new)
                assert fit.summary().as_text()
            except sd.StatdiscError:
                refused += 1
    assert edits / 3 < refused < edits


@pytest.mark.parametrize(
    ("name", "path", "node", "value"),
    [
        ("tree", "child", 1, 1),  # a node that is its own child
        ("tree", "splits.width", 0, 1),
        ("c45", "child", 0, 0),
        ("c45", "child", 0, 10**6),
        ("c45", "column", 0, -1),
    ],
)
def test_a_tree_that_would_lead_compiled_code_astray_is_refused(load, name, path, node, value):
    fields = json.loads(LDA.with_stem(name).read_text())
    reduce(dict.get, path.split("."), fields["rule"]["tree"])[node] = value
    with pytest.raises(sd.StatdiscError, match="do not make a tree"):
        load(fields)


def names_in(value):
    if isinstance(value, dict):
        if "commonest" in value:  # a profile, whose inner keys are the user's variables
            value = dict.fromkeys(value)
        yield from (key for key in value if not re.fullmatch("[0-9.]+", key))  # such as a level
    for item in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from names_in(item)


def test_the_manual_names_every_field_and_operation():
    page = (HERE.parent / "docs/file-format.md").read_text(encoding="utf-8").replace("\\|", "|")
    formulas = (HERE.parent / "docs/formulas.md").read_text(encoding="utf-8")
    page += formulas.split("## Functions inside a term")[1].split("###")[0]  # which it links to
    named = {word for code in re.findall("`([^`\n]+)`", page) for word in code.split()}
    stored = {
        name for path in FILES for name in names_in(json.loads(path.read_text()) | {"settings": 0})
    }
    operations = {re.sub(r"^(np)?\.|\(\)", "", name) for name in KNOWN}
    assert (stored | operations) - named - {"CV()", "prune"} == set()
