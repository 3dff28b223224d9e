"""Print our errors beside R's: ``python -m benchmarks.accuracy ISLP_WHEEL [TABLE ...]``.

It needs R with glmnet, pls, rrcov, mlbench, adegenet, mice and nnet. NCI60 is read from the wheel
of the ISLP package.
"""

import argparse
import subprocess
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import statdisc as sd
from benchmarks.accuracy import prepared
from benchmarks.accuracy.splits import Table, dealt

PEERS = ["Rscript", str(Path(__file__).with_name("peers.R"))]
OURS: dict[str, Callable[..., sd.Fit]] = {
    "lasso": sd.lasso,
    "plsda": sd.plsda,
    "robust lda": partial(sd.lda, robust=True),
    "robust qda": partial(sd.qda, robust=True),
    "rda": sd.rda,
    "rda, 0.5": partial(sd.rda, pooling=0.5),
}
COLUMNS = ["lasso", "glmnet", "plsda", "pls", "robust lda", "Linda", "robust qda", "QdaCov"]
COLUMNS += ["rda", "rda, 0.5"]


def data_sets(wheel: Path, folder: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    subprocess.run([*PEERS, "export", folder], check=True)
    yield "Khan", dealt(sd.datasets.load("khan"), "tumour", sd.CV())
    with zipfile.ZipFile(wheel) as archive:
        lines = pd.DataFrame(np.load(archive.open("ISLP/data/NCI60data.npy"))).add_prefix("g")
        lines["y"] = pd.read_csv(archive.open("ISLP/data/NCI60labs.csv")).iloc[:, -1]
    yield "NCI60", dealt(lines.groupby("y").filter(lambda kind: len(kind) >= 5), "y", sd.CV())
    yield "Fruit", dealt(pd.read_csv(folder / "fruit.csv"), "cultivar", sd.Subsample(1, 0.6))
    yield "Sonar", dealt(sd.datasets.load("sonar"), "object", sd.CV())
    yield "Wine", dealt(sd.datasets.load("wine"), "cultivar", sd.CV())
    yield "Fish", dealt(pd.read_csv(folder / "fish.csv").dropna(), "Species", sd.CV())

    pixels, learning = pd.read_csv(folder / "Satellite.csv"), 4435
    X, rng = pixels.iloc[:, :36].to_numpy(float, copy=True), np.random.default_rng(0)
    rest = {"y": pixels["classes"], "fold": np.where(pixels.index < learning, -1, 0)}
    yield "Satellite", pd.DataFrame(X.copy()).add_prefix("x").assign(**rest)
    for row in rng.choice(learning, learning // 10, replace=False):
        X[row, rng.choice(36, 3, replace=False)] *= 10
    yield "Satellite, spoilt", pd.DataFrame(X).add_prefix("x").assign(**rest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("wheel", type=Path)
    parser.add_argument("tables", nargs="*", help="some of wide, components, gaps; all by default")
    given = parser.parse_args()
    warnings.simplefilter("ignore", sd.StatdiscWarning)
    with tempfile.TemporaryDirectory() as scratch:
        wide = Table(PEERS, OURS, COLUMNS, data_sets(given.wheel, folder := Path(scratch)))
        tables = {"wide": wide, **prepared.tables(folder)}
        for key in given.tables or tables:
            tables[key].show(folder)


if __name__ == "__main__":
    main()
