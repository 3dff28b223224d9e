"""setup.cfg declares what the source imports, and a missing extra is named."""

import ast
import re
import sys
from configparser import ConfigParser
from functools import cache
from types import SimpleNamespace

import polars as pl
import pytest

import statdisc as sd
from tests.project import check_extras
from tests.support import HERE, run

ROOT = HERE.parent
CONFIG = ConfigParser(interpolation=None)
CONFIG.read(ROOT / "setup.cfg", encoding="utf-8")
REQUIRED, EXTRAS = CONFIG["options"]["install_requires"], CONFIG["options.extras_require"]
FOR_USERS = ["dask", "duckdb", "excel", "polars", "pyarrow", "word"]
#: The files of each part of the project, and the extras that they may import from.
PARTS = {
    "statdisc/**/*.py": FOR_USERS,
    "conftest.py": ["test"],
    "tests/**/*.py": ["test"],
    "vignettes/*.py": ["test"],
    "benchmarks/**/*.py": ["benchmarks", "benchmarks-adelie"],
    "docs/site/*.py": ["docs"],
}
REFUSING = check_extras.OFFICE | check_extras.SOURCES
OURS = {"benchmarks", "statdisc", "tests", "vignettes"}
PACKAGES = {
    "docx": "python-docx",
    "faiss": "faiss-cpu",
    "sklearn": "scikit-learn",
    "sklearnex": "scikit-learn-intelex",
}


def bounds(requirements):
    """Each package of a list in setup.cfg, with its lower bound or ""."""
    return dict(re.findall(r"^([\w-]+)(?:\[.*\])?(?:>=([\d.]+))?", requirements, re.M))


def imported(node, for_types=False):
    """The modules that a node imports, each with whether only type checkers do."""
    match node:
        case ast.Import(names=names):
            yield from ((alias.name, for_types) for alias in names)
        case ast.ImportFrom(module=module, level=0):
            yield module, for_types
        case ast.Call(func=ast.Name(id="extra"), args=[ast.Constant(value=module), _]):
            yield module, for_types
    guarded = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in ast.iter_child_nodes(node):
        yield from imported(child, for_types or (guarded and child in node.body))


@cache
def imports_of(file):
    return set(imported(ast.parse(file.read_text(encoding="utf-8"))))


def imports(pattern):
    """The outside packages that some files import: (file, package, only for types)."""
    files = sorted(ROOT.glob(pattern))
    assert files
    for file in files:
        for module, for_types in imports_of(file):
            if (top := module.partition(".")[0]) not in sys.stdlib_module_names | OURS:
                yield file.relative_to(ROOT), PACKAGES.get(top, top.replace("_", "-")), for_types


@pytest.mark.parametrize(("pattern", "extras"), PARTS.items(), ids=PARTS)
def test_every_import_is_declared(pattern, extras):
    declared = bounds("\n".join([REQUIRED, *(EXTRAS[name] for name in extras)]))
    undeclared = [
        f"{file}: {package}"
        for file, package, for_types in imports(pattern)
        if package not in declared and not (for_types and package in bounds(EXTRAS["dev"]))
    ]
    assert undeclared == []


def test_every_required_package_is_imported():
    assert bounds(REQUIRED).keys() <= {package for _, package, _ in imports("statdisc/**/*.py")}


def test_the_tests_run_on_the_bounds_that_users_get():
    assert all(bounds(REQUIRED).values())
    assert all((tested := bounds(EXTRAS["test"])).values())
    for name in FOR_USERS:
        assert bounds(EXTRAS[name]).items() <= tested.items(), name


@pytest.mark.slow
def test_without_extras_every_module_but_the_engines_loads():
    optional = {"dask", "distributed", "docx", "duckdb", "openpyxl", "polars", "pyarrow"}
    script = f"""
import importlib, pkgutil, sys, warnings
warnings.filterwarnings("ignore", r"\\s*Pyarrow will become a required")  # of pandas 2.2.0
sys.modules.update(dict.fromkeys({optional}))
import statdisc
for module in pkgutil.walk_packages(statdisc.__path__, "statdisc."):
    try:
        importlib.import_module(module.name)
    except ImportError:
        print(module.name)
"""
    done = run(script)
    assert done.stdout.split() == ["statdisc.streams.arrow", "statdisc.streams.dask"], done.stderr
    assert done.returncode == 0, done.stderr


def missing(module):
    raise ModuleNotFoundError(module)


@pytest.mark.parametrize("feature", REFUSING, ids=lambda feature: feature.__name__)
def test_a_missing_extra_is_named(feature, monkeypatch, tmp_path):
    extra, package = REFUSING[feature]
    assert package in bounds(EXTRAS[extra])
    monkeypatch.chdir(tmp_path)
    # Hiding pyarrow from everyone would break pandas, which has found it by now.
    monkeypatch.setattr("statdisc.base.extras.importlib", SimpleNamespace(import_module=missing))
    check_extras.assert_refuses(feature, extra, package)


def test_an_old_polars_is_refused_with_the_declared_bound(monkeypatch):
    monkeypatch.setattr(pl, "__version__", "1.36.1")
    bound = bounds(EXTRAS["polars"])["polars"]
    with pytest.raises(sd.StatdiscError, match=rf"extra 'polars'.*\"polars>={bound}\""):
        check_extras.polars_source()


def test_import_leaves_the_slow_packages_alone():
    slow = {"numba", "matplotlib", "sklearn", "scipy", "statsmodels", "patsy", "joblib", "narwhals"}
    every_name = "[getattr(sd, name) for name in sd.__all__ if name != 'Classifier']"
    script = f"import statdisc as sd, sys; {every_name}; print({slow} & sys.modules.keys())"
    assert run(script).stdout == "set()\n"
