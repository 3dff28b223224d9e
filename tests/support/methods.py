"""The one list of methods. A fitting function joins every test here by being exported."""

from functools import partial

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import statdisc as sd
from statdisc.calls.family import family_names

#: Every fitting function, at its defaults.
FUNCTIONS = {name: getattr(sd, name) for name in family_names()}
#: Settings that take a method down another path.
VARIANTS = {
    "shrunk lda": partial(sd.lda, shrinkage="auto"),
    "robust lda": partial(sd.lda, robust=True),
    "robust qda": partial(sd.qda, robust=True),
    "half-pooled rda": partial(sd.rda, pooling=0.5),
    "elastic net": partial(sd.lasso, penalty=0.02, l1_ratio=0.5),
    "reduced fisher": partial(sd.fisher, q=1),
    "firth": partial(sd.multilogit, penalty="firth"),
    "ridge": partial(sd.multilogit, penalty=2),
    "kernel naive_bayes": partial(sd.naive_bayes, density="kernel"),
    "manhattan knn": partial(sd.knn, k=4, metric="manhattan"),
    "mahalanobis knn": partial(sd.knn, metric="mahalanobis"),
    "radial svm": partial(sd.svm, kernel="rbf"),
}
SELECTIONS = {"stepwise": sd.stepwise, "select": partial(sd.select, bins=3)}
BUILT_IN = FUNCTIONS | VARIANTS | SELECTIONS
METHODS = BUILT_IN | {
    "scikit-learn": partial(sd.fit, method=make_pipeline(StandardScaler(), LogisticRegression()))
}
