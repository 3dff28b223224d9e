"""Components beside adegenet's DAPC, and filled gaps beside mice's, on the same splits."""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import statdisc as sd
from benchmarks.accuracy.splits import Table, dealt

PEERS = ["Rscript", str(Path(__file__).with_name("prepared.R"))]


def _by_means(method: Callable[..., sd.Fit]) -> Callable[..., sd.Fit]:
    from sklearn.impute import SimpleImputer

    return partial(method, prepare=SimpleImputer())


def tables(folder: Path) -> dict[str, Table]:
    """That of docs/preparing.md, and that of docs/missing.md."""
    subprocess.run([*PEERS, "export", folder], check=True)

    def read(name: str) -> pd.DataFrame:
        return pd.read_csv(folder / f"{name}.csv")

    oils = sd.datasets.load("mayonnaise")
    folds = sd.CV(groups=oils["sample"].to_numpy())
    imputing = partial(sd.lda, missing="impute")
    ours = {
        "lda": imputing,
        "pca(30)": partial(imputing, prepare=sd.prep.pca(30)),
        "pca()": partial(imputing, prepare=sd.prep.pca()),
    }
    data = {
        "microbov": dealt(read("microbov"), "breed", sd.CV()),
        "Mayonnaise": dealt(oils.drop(columns="sample"), "oil", folds),
        "Khan": dealt(sd.datasets.load("khan"), "tumour", sd.CV()),
    }
    columns = ["lda", "pca(30)", "dapc, 30", "pca()", "xvalDapc"]
    components = Table([*PEERS, "components"], ours, columns, data.items())

    vehicles, pbc = read("Vehicle"), sd.datasets.load("pbc")
    lost = np.random.default_rng(0).random(vehicles.shape) < 0.1
    data = {
        "Vehicle": dealt(vehicles.mask(lost & (vehicles.columns != "Class")), "Class", sd.CV()),
        "Pima": dealt(read("PimaIndiansDiabetes2"), "diabetes", sd.CV()),
        "PBC": dealt(pbc.assign(stage=pbc["stage"] == 4), "stage", sd.CV()),
        "Votes": dealt(read("HouseVotes84"), "Class", sd.CV()),
    }
    ours = {
        "lda, means": _by_means(sd.lda),
        "lda": imputing,
        "logit": partial(sd.multilogit, missing="impute"),
    }
    columns = ["lda, means", "lda", "mice, lda", "logit", "mice, logit"]
    return {"components": components, "gaps": Table([*PEERS, "gaps"], ours, columns, data.items())}
