"""CART against scikit-learn and rpart, and C4.5 against Weka's J48."""

import os
import re
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import statdisc as sd
from benchmarks.harness import (
    Case,
    Peer,
    Race,
    Skipped,
    Timed,
    best_of,
    normal_classes,
    same_share,
    time_in_r,
    within,
)

ROWS = 100_000


def _scikit_learn(X: np.ndarray, y: np.ndarray) -> Timed:
    from sklearn.tree import DecisionTreeClassifier

    grower = DecisionTreeClassifier(min_samples_split=20, min_samples_leaf=7, max_depth=30)
    seconds, fitted = best_of(lambda: grower.set_params(random_state=0).fit(X, y))
    return Timed(seconds, fitted.predict(X))


def whole_tree() -> Race:
    frame, X, y = normal_classes(ROWS)
    call = "rpart(y ~ ., d, cp = 0, maxsurrogate = 0, maxcompete = 0, xval = 0)"
    answer = 'as.integer(predict(result, type = "class")) - 1'
    rpart = partial(time_in_r, frame, "rpart", call, answer)
    # Small nodes often have equally good splits, among which each program chooses in its way.
    peers = [
        Peer("scikit-learn", partial(_scikit_learn, X, y), same_share(0.95, "predictions")),
        Peer("rpart", rpart, same_share(0.98, "predictions")),
    ]
    return Race(
        lambda: sd.tree("y ~ .", frame, cp=0, surrogates=0),
        peers,
        lambda fit: fit.predict().to_numpy(),
    )


def cp_table() -> Race:
    frame, _, _ = normal_classes(ROWS)
    # The folds are random, so xerror is left out of the comparison.
    rpart = partial(time_in_r, frame, "rpart", "rpart(y ~ ., d)", "t(result$cptable[, 1:3])")
    return Race(
        lambda: sd.tree("y ~ .", frame).cp_table,
        [Peer("rpart", rpart, within(1e-10, "cp, nsplit and rel_error"))],
        lambda table: table[["cp", "nsplit", "rel_error"]].to_numpy(),
    )


def _j48(frame: pd.DataFrame) -> Timed:
    """Weka's own time for building the tree, with the tree's size and training errors."""
    jar = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
    if not (shutil.which("java") and Path(jar).exists()):
        raise Skipped("Weka")
    names = frame.columns.drop("y").tolist()
    header = ["@relation d", *(f"@attribute {name} numeric" for name in names)]
    header += [f"@attribute y {{{','.join(map(str, np.unique(frame['y'])))}}}", "@data", ""]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "d.arff"
        file.write_text("\n".join(header) + frame[[*names, "y"]].to_csv(header=False, index=False))
        command = ["java", "-cp", jar, "weka.classifiers.trees.J48", "-no-cv", "-t", str(file)]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, *answer = (
        float(re.findall(rf"{label}\D*([\d.]+)", printed)[0])
        for label in ("Time taken to build model", "Size of the tree", "Incorrectly Classified")
    )
    return Timed(seconds, np.array(answer))


def _nearly_the_same_tree(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    words = "{:,.0f} nodes and {:,.0f} errors against {:,.0f} and {:,.0f}".format(*ours, *theirs)
    return bool(np.allclose(ours, theirs, rtol=0.01)), words


def c45() -> Race:
    frame, _, _ = normal_classes(ROWS)
    # Whole numbers, because J48 never cuts between values within 0.00001.
    frame = (frame * 1e6).round().assign(y=frame["y"])
    return Race(
        lambda: sd.c45("y ~ .", frame),
        [Peer("J48", partial(_j48, frame), _nearly_the_same_tree)],
        lambda fit: np.array([len(fit.nodes), (fit.predict() != frame["y"]).sum()]),
    )


CASES = [
    Case("tree", "`tree`, 1e5 rows, `cp=0`, no surrogates", whole_tree),
    Case("tree_cp", "`tree` with defaults and its cross-validated cp table", cp_table),
    Case("c45", "`c45`, 1e5 rows", c45),
]
