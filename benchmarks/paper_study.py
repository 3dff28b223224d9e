"""Run the study of Shin, Pino Angulo and Kuboyama on a folder of CSV files.

    python -m benchmarks.paper_study FOLDER --cache CACHE --out RESULTS

Each .csv or .csv.gz file is a data set, with a header and empty cells for missing values.
An optional nominal.json lists, by data set, the columns that are factors though they look
like numbers. See docs/study.md.
"""

import argparse
import json
import time
from pathlib import Path

import pandas as pd

import statdisc as sd


def read_folder(folder: Path, response: str) -> dict[str, pd.DataFrame]:
    """The data sets by name."""
    listed = folder / "nominal.json"
    nominal = json.loads(listed.read_text(encoding="utf-8")) if listed.exists() else {}
    datasets = {}
    for path in sorted([*folder.glob("*.csv"), *folder.glob("*.csv.gz")]):
        name = path.name.removesuffix(".gz").removesuffix(".csv")
        frame = pd.read_csv(path, keep_default_na=False, na_values=["", "?"])
        factors = {response, *nominal.get(name, [])}
        datasets[name] = frame.astype({c: "category" for c in frame.columns if c in factors})
    return datasets


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--response", default="class")
    parser.add_argument("--classifiers", nargs="+", default=["naive_bayes", "c45", "svm"])
    parser.add_argument("--subsets", type=int, default=60)
    parser.add_argument("--sizes", choices=["uniform", "log-uniform"], default="uniform")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1, help="workers; all cores by default")
    parser.add_argument("--cache", type=Path, help="a folder from which a stopped run resumes")
    parser.add_argument("--out", type=Path, help="a folder for the points, tables and figures")
    options = parser.parse_args(arguments)

    started = time.perf_counter()
    datasets = read_folder(options.folder, options.response)
    if not datasets:
        parser.error(f"{options.folder} has no .csv or .csv.gz files")
    study = sd.measure_study(
        datasets,
        options.response,
        options.subsets,
        options.sizes,
        options.classifiers,
        options.seed,
        cache=options.cache,
        n_jobs=options.jobs,
        progress=True,
    )
    print(study)
    print(f"\nWall time of this run: {time.perf_counter() - started:,.0f} s")
    for name, seconds in study.cpu_seconds.items():
        print(f"CPU time of {name}, cached fits included: {seconds:,.0f} s")

    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        study.points.to_csv(options.out / "points.csv", index=False)
        study.curves().to_csv(options.out / "curves.csv", index=False)
        (options.out / "tables.md").write_text(study.as_markdown(), encoding="utf-8")
        for (kind, name), figure in study.figures().items():
            figure.savefig(options.out / f"{kind}-{name}.png", dpi=110)


if __name__ == "__main__":
    main()
