"""Nearest neighbours, their tuning, and kernel densities."""

from collections.abc import Callable
from functools import partial

import numpy as np

import statdisc as sd
from benchmarks.harness import (
    Case,
    Peer,
    Race,
    Timed,
    best_of,
    normal_classes,
    same_share,
    within,
)

K = 5


def _votes(classifier: type, X: np.ndarray, y: np.ndarray, new: np.ndarray) -> Timed:
    return best_of(lambda: classifier(K, n_jobs=-1).fit(X, y).predict_proba(new))


def _scikit_learn(*arrays: np.ndarray) -> Timed:
    from sklearn.neighbors import KNeighborsClassifier

    return _votes(KNeighborsClassifier, *arrays)


def _intelex(*arrays: np.ndarray) -> Timed:
    from sklearnex.neighbors import KNeighborsClassifier

    return _votes(KNeighborsClassifier, *arrays)


def _search_alone(search: Callable[[], np.ndarray], y: np.ndarray) -> Timed:
    seconds, found = best_of(search)
    return Timed(seconds, np.eye(y.max() + 1)[y[found]].sum(axis=1) / K)


def _faiss(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> Timed:
    import faiss

    X, new = X.astype(np.float32), new.astype(np.float32)
    return _search_alone(lambda: faiss.knn(new, X, K)[1], y)


def _kd_tree(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> Timed:
    from scipy.spatial import KDTree

    return _search_alone(lambda: KDTree(X).query(new, K, workers=-1)[1], y)


def _neighbours(rows: int, queries: int, columns: int) -> tuple[Callable, tuple[np.ndarray, ...]]:
    """Our call, and the arrays for the peers, already scaled."""
    frame, X, y = normal_classes(rows + queries, columns)
    train, new = frame[:rows], frame[rows:]
    Z = X / X[:rows].std(axis=0)
    return lambda: sd.knn("y ~ .", train, k=K).predict_proba(new), (Z[:rows], y[:rows], Z[rows:])


def many_columns() -> Race:
    ours, arrays = _neighbours(90_000, 10_000, 20)
    exact = within(1e-12, "votes")
    peers = [
        Peer("scikit-learn", partial(_scikit_learn, *arrays), exact),
        Peer("scikit-learn-intelex", partial(_intelex, *arrays), exact),
        # faiss works in single precision, so it may miss a neighbour now and then.
        Peer("faiss", partial(_faiss, *arrays), same_share(0.999, "votes")),
    ]
    return Race(ours, peers)


def few_columns() -> Race:
    ours, arrays = _neighbours(900_000, 100_000, 3)
    # A distance within 1e-9 of the k-th votes here, and not with the peers.
    agree = same_share(0.9999, "votes")
    peers = [
        Peer("scikit-learn", partial(_scikit_learn, *arrays), agree),
        Peer("scikit-learn-intelex", partial(_intelex, *arrays), agree),
        Peer("scipy's k-d tree alone", partial(_kd_tree, *arrays), agree),
    ]
    return Race(ours, peers)


def tuned_k() -> Race:
    frame, X, y = normal_classes(5_000, 50)
    ks, scheme = range(1, 26), sd.CV()

    def grid_search() -> Timed:
        from sklearn.model_selection import GridSearchCV
        from sklearn.neighbors import KNeighborsClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        model = make_pipeline(StandardScaler(), KNeighborsClassifier())
        grid = {"kneighborsclassifier__n_neighbors": list(ks)}
        search = GridSearchCV(model, grid, cv=list(scheme.split(X, y)), n_jobs=-1)
        seconds, found = best_of(lambda: search.fit(X, y))
        return Timed(seconds, 1 - found.cv_results_["mean_test_score"])

    # scikit-learn gives a tied vote to the first class, and we to the nearer.
    peer = Peer("GridSearchCV", grid_search, within(0.02, "error rates"))
    return Race(
        lambda: sd.tune(sd.knn("y ~ .", frame), how=scheme, k=ks),
        [peer],
        lambda tuned: tuned.tuning.sort_values("k")["error"].to_numpy(),
    )


def kernel_densities() -> Race:
    rows, columns = 20_000, 20
    frame, X, y = normal_classes(rows + 2_000, columns)
    train, new = frame[:rows], frame[rows:]

    def by_scikit_learn() -> np.ndarray:
        from scipy.special import softmax
        from sklearn.neighbors import KernelDensity

        logs = []
        for r in np.unique(y):
            own = X[:rows][y[:rows] == r]
            h = own.std(axis=0, ddof=1) * len(own) ** (-1 / (columns + 4))
            # One leaf: with a deeper tree its sums lose the small densities of 20 dimensions.
            density = KernelDensity(leaf_size=len(own)).fit(own / h)
            logs.append(density.score_samples(X[rows:] / h) - np.log(h).sum() + np.log(len(own)))
        return softmax(np.column_stack(logs), axis=1)

    peer = Peer("scikit-learn", lambda: best_of(by_scikit_learn), within(1e-8, "posteriors"))
    return Race(lambda: sd.kda("y ~ .", train).predict_proba(new), [peer])


CASES = [
    Case("knn", "`knn`, 9e4 training rows, 1e4 queries", many_columns),
    Case("knn_3", "`knn`, 3 columns, 9e5 rows, 1e5 queries", few_columns),
    Case("tune_k", "`tune` k = 1..25 by 10-fold CV, 5,000 x 50", tuned_k),
    Case("kda", "`kda`, 2e4 training rows, 2,000 queries", kernel_densities),
]
