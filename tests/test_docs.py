"""The code in the README, the manual and the vignettes runs, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

import statdisc as sd
from tests.support import slow
from vignettes.build import SCRIPTS, build

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LONG = {"3-linear-or-quadratic", "4-honest-error", "10-wide-data"}
VIGNETTES = [slow(script) if script.stem in LONG else script for script in SCRIPTS]


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda p: p.name)
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": __name__}
    for block in code_of(page):
        exec(compile(block, page.name, "exec", dont_inherit=True), scope)
    assert scope["sd"] is sd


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
    pages = "".join(
        (ROOT / "docs" / name).read_text("utf-8") for name in ("reference.md", "architecture.md")
    )
    assert [
        name for name in sd.__all__ if not re.search(rf"^   {name}\b", pages, re.M)
    ] == []
