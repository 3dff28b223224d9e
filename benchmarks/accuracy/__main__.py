"""Print the table of docs/wide-data.md: ``python -m benchmarks.accuracy ISLP_WHEEL``.

It needs R with glmnet, pls, rrcov and mlbench. NCI60 is read from the wheel of the ISLP package.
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


def dealt(frame: pd.DataFrame, response: str, scheme: sd.CV | sd.Subsample) -> pd.DataFrame:
    """The frame with its class as ``y``, and the ``fold`` in which each row is tested."""
    frame, fold = frame.rename(columns={response: "y"}).copy(), np.full(len(frame), -1)
    for number, (_, test) in enumerate(scheme.split(frame, frame["y"])):
        fold[test] = number
    return frame.assign(fold=fold)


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


def our_errors(method: Callable[..., sd.Fit], frame: pd.DataFrame) -> str:
    wrong = 0
    for fold in set(frame["fold"]) - {-1}:
        held = frame["fold"] == fold
        try:
            fit = method("y ~ . - fold", frame[~held])
        except sd.StatdiscError:
            return "-"
        wrong += (fit.predict(frame[held]) != frame["y"][held].to_numpy()).sum()
    return str(wrong)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("wheel", type=Path)
    wheel = parser.parse_args().wheel
    warnings.simplefilter("ignore", sd.StatdiscWarning)
    print("| Data | Rows x columns | Tested |", " | ".join(COLUMNS), "|")
    print("|---" * (3 + len(COLUMNS)) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, frame in data_sets(wheel, Path(scratch)):
            frame.to_csv(path := Path(scratch) / "data.csv", index=False)
            with subprocess.Popen([*PEERS, path], stdout=subprocess.PIPE, text=True) as peers:
                found = {label: our_errors(method, frame) for label, method in OURS.items()}
                found |= dict(line.replace("NA", "-").split() for line in peers.stdout)
            sizes = f"{len(frame):,} x {frame.shape[1] - 2:,}", f"{(frame['fold'] >= 0).sum():,}"
            print("|", " | ".join([name, *sizes, *map(found.get, COLUMNS)]), "|", flush=True)


if __name__ == "__main__":
    main()
