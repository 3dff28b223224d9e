"""Check that each optional feature works or names its extra. `make test-install` runs this.

It runs on an installed statdisc, without pytest. Its argument is a key of STAGES.
"""

import sys
from importlib.util import find_spec
from pathlib import Path

import statdisc as sd

FORMULA = "species ~ bill_length_mm + body_mass_g + sex"


def penguins():
    return sd.datasets.load("penguins").dropna()


def fits_alike(data):
    found, expected = (sd.lda(FORMULA, d).predict_proba(penguins()) for d in (data, penguins()))
    return (found - expected).abs().max(axis=None) < 1e-9


def writes(write, name):
    write(name)
    return Path(name).read_bytes().startswith(b"PK")


def calculator():
    return writes(sd.lda(FORMULA, penguins()).to_excel, "rule.xlsx")


def workbook():
    return writes(sd.lda(FORMULA, penguins()).summary(None).to_excel, "report.xlsx")


def document():
    return writes(sd.lda(FORMULA, penguins()).summary(None).to_docx, "report.docx")


def polars_frame():
    import polars as pl

    frame = pl.DataFrame(penguins().to_dict("list"))
    return fits_alike(frame.cast({"species": pl.Categorical}))


def polars_source():
    import polars as pl

    return fits_alike(pl.LazyFrame(penguins().to_dict("list")))


def duckdb_source():
    import duckdb

    penguins().to_csv("penguins.csv", index=False)
    return fits_alike(duckdb.read_csv("penguins.csv"))


def arrow_table_and_source():
    import pyarrow as pa
    import pyarrow.dataset as ds

    table = pa.table(penguins().to_dict("list"))
    return fits_alike(table) and fits_alike(ds.dataset(table))


def dask_source():
    import dask.dataframe as dd

    return fits_alike(dd.from_pandas(penguins(), npartitions=3))


def dask_backend():
    from distributed import Client
    from joblib import parallel_config

    def rate(**options):
        fit = sd.multilogit("sex ~ body_mass_g", penguins())
        return fit.error(sd.Bootstrap(20), **options).rate

    with Client(processes=False, dashboard_address=None), parallel_config(backend="dask"):
        on_cluster = rate(n_jobs=2)
    return on_cluster == rate()


#: The extra and the package that a feature asks for when it cannot run.
OFFICE = {
    calculator: ("excel", "openpyxl"),
    workbook: ("excel", "openpyxl"),
    document: ("word", "python-docx"),
}
SOURCES = {polars_source: ("polars", "pyarrow"), duckdb_source: ("duckdb", "pyarrow")}
WITHOUT_ARROW = [polars_frame, dask_backend]
#: The modules that must be absent, the features that refuse, and those that work.
STAGES = {
    "bare": (["dask", "docx", "duckdb", "openpyxl", "polars", "pyarrow"], OFFICE, []),
    "engines": (["pyarrow"], SOURCES, WITHOUT_ARROW),
    "extras": ([], {}, [*OFFICE, *SOURCES, *WITHOUT_ARROW, arrow_table_and_source, dask_source]),
}


def assert_refuses(feature, extra, package):
    try:
        feature()
    except ImportError as error:
        message = str(error)
    else:
        message = f"{feature.__name__} ran"
    for part in (f"extra {extra!r}", f'pip install ".[{extra}]"', f'pip install "{package}"'):
        assert part in message, message


if __name__ == "__main__":
    absent, refusing, working = STAGES[sys.argv[1]]
    assert Path(sd.__file__).is_relative_to(sys.prefix), f"{sd.__file__} is not installed"
    for module in absent:
        assert not find_spec(module), f"{module} is installed"
    for feature, (extra, package) in refusing.items():
        assert_refuses(feature, extra, package)
    for feature in working:
        assert feature(), feature.__name__
    print(f"{sys.argv[1]}: {len(refusing)} features name their extra, and {len(working)} work")
