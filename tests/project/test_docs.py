"""The code in the README, the manual and the vignettes runs, and their links lead somewhere."""

import inspect
import re
from pathlib import Path

import pytest

import statdisc as sd
from statdisc.__main__ import main
from tests.support import slowest
from vignettes.build import SCRIPTS, build

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
LONG = {"3-linear-or-quadratic", "4-honest-error", "10-wide-data"}
VIGNETTES = [slowest(script) if script.stem in LONG else script for script in SCRIPTS]


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda p: p.name)
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": __name__}
    for block in code_of(page):
        exec(compile(block, page.name, "exec", dont_inherit=True), scope)
    assert scope["sd"] is sd


@pytest.mark.slow
@pytest.mark.parametrize("script", VIGNETTES, ids=lambda p: p.stem)
def test_a_vignette_runs_and_its_page_has_its_code(script, tmp_path):
    page = build(script, tmp_path)
    assert "Warning: " not in page.read_text(encoding="utf-8")
    assert code_of(page) == code_of(script.with_suffix(".md")), "run `make vignettes`"


def test_links_lead_to_files():
    for page in [*PAGES, *ROOT.glob("vignettes/*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^   (\w+)$", (ROOT / "docs/reference.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(set(sd.__all__) - {"datasets", "prep"})
    steps = re.findall(r"^   prep\.(\w+)$", (ROOT / "docs/reference.md").read_text("utf-8"), re.M)
    assert sorted(steps) == sd.prep.__all__


def test_no_property_opens_with_a_colon_which_the_site_would_read_as_its_type():
    classes = [value for name in sd.__all__ if inspect.isclass(value := getattr(sd, name))]
    properties = [
        (name, member)
        for public in classes
        for name, member in inspect.getmembers_static(public, inspect.isdatadescriptor)
        if not name.startswith("_")
    ]
    assert len(properties) > 100
    opening = {name: (member.__doc__ or "").split("\n")[0] for name, member in properties}
    assert {name: line for name, line in opening.items() if ": " in line} == {}


def test_the_readme_shows_what_its_first_example_prints(capsys):
    readme = ROOT / "README.md"
    exec(code_of(readme)[0], {})
    shown = readme.read_text(encoding="utf-8").split("```text\n")[1].split("```")[0]
    assert capsys.readouterr().out.startswith(shown)


def test_the_tour_is_short_and_ends_with_a_loaded_rule(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main()
    lines = capsys.readouterr().out.splitlines()
    assert 100 <= len(lines) <= 130
    assert max(map(len, lines)) <= 80
    assert lines[lines.index(">>> rule.predict(bird).item()") + 1] == "'Chinstrap'"
    assert list(tmp_path.iterdir()) == []
