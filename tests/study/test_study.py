"""The study of the measures against classifiers' AUC, and its cache."""

import hashlib
import importlib
import json
import math
import pickle
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

import statdisc as sd
from benchmarks import paper_study
from statdisc.learn.method import Method, PriorRule
from statdisc.study.run import Protocol, draw_subsets
from tests.support import blobs, dataset, outside

FITS = []


@dataclass(frozen=True)
class Counting(Method):
    """Knows only the priors, and notes each fit."""

    fails_on: tuple = ()
    interrupt_at = None

    def fit(self, sample):
        FITS.append(sample.names)
        if len(FITS) == self.interrupt_at:
            raise KeyboardInterrupt
        if len(sample.columns) in self.fails_on:
            raise sd.StatdiscError("No luck.")
        return PriorRule(sample.priors)


@pytest.fixture(autouse=True)
def _no_fits_yet():
    FITS.clear()


def named(name, response):
    return dataset(name).rename(columns={response: "class"})


def small(data=None, **keywords):
    settings = {"subsets": 6, "folds": 3, "classifiers": ["naive_bayes"], **keywords}
    return sd.measure_study(data or {"wine": named("wine", "cultivar")}, **settings)


def folds_of(name, frame):
    protocol = Protocol("class", 1, "uniform", (1,), "mdl", 3, 0)
    return draw_subsets({name: frame}, protocol, [])[0].fold


def weighted_auc(truth, scores):
    """scikit-learn's AUC of each class that is present against the rest, weighted by size."""
    shares = truth.value_counts(normalize=True)
    return sum(share * roc_auc_score(truth == r, scores[r]) for r, share in shares.items())


@pytest.fixture(scope="module")
def by_hand():
    study = small(p=[1, 2])
    study.points = pd.DataFrame(
        {
            "dataset": ["u", "u", "u", "u", "$v$", "$v$", "$v$", "_w"],
            "l1": [0, 0.004, 0.0099, 0.01, 0.019, 0.29, 0.295, 0.05],
            "l2": 0.0,
            "naive_bayes": [0.99, 0.92, 0.9, 0.95, 0.7, 0.6, 0.85, math.nan],
        }
    )
    return study


@pytest.mark.filterwarnings("ignore::statdisc.StatdiscWarning")
@pytest.mark.parametrize("method", [sd.naive_bayes, sd.c45])
def test_a_point_is_the_measure_and_the_mean_auc_of_literal_refits(method):
    frame = named("stagec", "pgstat").drop(columns="pgtime")
    frame.loc[:1, "class"] = 2  # too few to be in every fold
    fold = folds_of("stagec", frame)
    study = small({"stagec": frame}, classifiers=[method], subsets=3, p=[1, 2.5])
    for _, point in study.points.iterrows():
        formula = f"class ~ {' + '.join(point['features'])}"
        assert point["size"] == len(point["features"])
        assert point["l1"] == approx(sd.lp_measure(formula, frame))
        assert point["l2.5"] == approx(sd.lp_measure(formula, frame, 2.5))
        pairs = [(frame[fold != k], frame[fold == k]) for k in range(3)]
        auc = [weighted_auc(b["class"], method(formula, a).predict_proba(b)) for a, b in pairs]
        assert point[method.__name__] == approx(np.mean(auc))


def test_the_svm_ranks_by_decision_values_after_filling_gaps_within_the_fold():
    frame = named("iris", "species")
    frame.iloc[::7, :2] = np.nan
    fold = folds_of("iris", frame)
    for _, point in small({"iris": frame}, classifiers="svm", subsets=3).points.iterrows():
        X, y, auc = frame[list(point["features"])], frame["class"], []
        for k in range(3):
            filled = X.fillna(X[fold != k].mean())
            Z = (filled - filled[fold != k].mean()) / filled[fold != k].std()
            svc = SVC(kernel="linear").fit(Z[fold != k], y[fold != k])
            scores = pd.DataFrame(svc.decision_function(Z[fold == k]), columns=svc.classes_)
            auc.append(weighted_auc(y[fold == k], scores))
        assert point["svm"] == approx(np.mean(auc), abs=2e-3)  # libsvm stops at 1e-3


def test_folds_are_stratified_and_one_class_folds_are_skipped():
    frame = pd.DataFrame({"x": [0.0, 0.1, 5, 6, 7, 8, 9, 6, 7], "class": list("aabbbbbbb")})
    table = pd.crosstab(folds_of("d", frame), frame["class"])
    assert sorted(table["a"]) == [0, 1, 1]
    assert (small({"d": frame}, classifiers=sd.lda).points["lda"] == 1).all()


@pytest.mark.parametrize(
    ("sizes", "shares"),
    [("uniform", [1 / 3] * 3), ("log-uniform", np.diff(np.log([1, 2, 3, 4])) / np.log(4))],
)
def test_subset_sizes(sizes, shares):
    protocol = Protocol("y", 1500, sizes, (1,), "mdl", 3, 0)
    draws = draw_subsets({"d": blobs().assign(x3=1.0)}, protocol, [])[0].draws
    assert np.bincount([len(d.terms) for d in draws])[1:] / 1500 == approx(shares, abs=0.04)
    assert len({tuple(d.terms) for d in draws}) == 7


def test_points_depend_on_the_seed_but_not_on_other_sets_columns_or_workers():
    wine, iris = named("wine", "cultivar"), named("iris", "species")
    alone = small().points
    beside = small({"iris": iris, "wine": wine.iloc[:, ::-1]}, subsets=8, n_jobs=2).points
    pd.testing.assert_frame_equal(beside[8:14].reset_index(drop=True), alone)
    assert small(seed=1).points["features"].tolist() != alone["features"].tolist()


def test_curves_count_by_half_open_bins_and_strict_thresholds(by_hand):
    curves = by_hand.curves(0.9).query("p == 1")
    assert curves[["x", "n", "above"]].to_numpy().tolist() == [
        [0, 3, 2],
        [0.01, 2, 1],
        [0.29, 2, 0],
    ]
    assert curves["P"].tolist() == [2 / 3, 1 / 2, 0]


def test_correlations(by_hand):
    table = by_hand.correlations()
    assert table.columns.tolist() == [0.95, 0.9, 0.85, 0.8]
    expected = np.corrcoef([0, 0.01, 0.29], [2 / 3, 1 / 2, 0])[0, 1]
    assert table.loc[("naive_bayes", 1), 0.9] == approx(expected)
    assert table.loc[("naive_bayes", 2)].isna().all()
    assert by_hand.correlations(max_x=0.29).loc[("naive_bayes", 1), 0.9] == approx(-1)


def test_spearman(by_hand):
    row, points = by_hand.spearman().loc[("naive_bayes", 1)], by_hand.points.dropna()
    assert row["pooled"] == approx(spearmanr(points["l1"], points["naive_bayes"])[0])
    each = by_hand.spearman(by_dataset=True).loc[("naive_bayes", 1)]
    assert each.tolist() == approx([-0.4, 0.5, math.nan], nan_ok=True)
    assert (row["within"], row["datasets"]) == approx((0.05, 2))


def test_it_prints_exports_and_pickles(by_hand):
    study = pickle.loads(pickle.dumps(by_hand))
    assert max(map(len, repr(study).splitlines())) <= 80
    assert "-0.98" in repr(study)
    assert len(study.tables) >= 3


def test_panels_show_the_points_and_the_curves(by_hand):
    ax = by_hand.plot()
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == 7
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["u", r"\$v\$"]
    assert by_hand.plot("curves").lines[1].get_ydata().tolist() == [2 / 3, 1 / 2, 0]
    with pytest.raises(sd.StatdiscError, match="not 3"):
        by_hand.plot(p=3)


def test_any_classifier_under_any_name():
    frame = blobs().rename(columns={"y": "class"})
    points = small(
        {"d": frame}, classifiers={"sk": LogisticRegression(), "none": Counting()}
    ).points
    assert (points["sk"] > 0.7).all()
    assert (points["none"] == 0.5).all()


def test_failed_folds_are_counted_and_most_are_an_error():
    data = {"iris": named("iris", "species")}
    with pytest.warns(sd.StatdiscWarning, match="failed in .* No luck"):
        study = small(data, classifiers={"c": Counting((1,))}, subsets=12)
    single = study.points["size"] == 1
    assert study.failed["c"] == 3 * single.sum() > 0
    assert study.points["c"].isna().equals(single)
    with pytest.raises(sd.StatdiscError, match="18 of 18 folds"):
        small(data, classifiers={"c": Counting((1, 2, 3, 4))})


def test_an_interrupted_study_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(Counting, "interrupt_at", 14)
    with pytest.raises(KeyboardInterrupt):
        small(classifiers=[Counting()], cache=tmp_path)
    FITS.clear()
    resumed = small(classifiers=[Counting()], cache=tmp_path)
    assert len(FITS) == 2 * 3
    monkeypatch.undo()
    pd.testing.assert_frame_equal(resumed.points, small(classifiers=[Counting()]).points)


def test_the_cache_serves_only_the_same_work(tmp_path):
    def fits(data=None, method=None, **keywords):
        FITS.clear()
        small(data, classifiers={"c": method or Counting()}, cache=tmp_path, **keywords)
        return len(FITS)

    wine = named("wine", "cultivar")
    assert fits() == 18
    assert fits(p=7, bins=3) == 0
    assert fits(subsets=7) == 3
    assert fits(method=Counting((99,))) == fits(seed=1) == 18
    assert fits({"wine": wine.assign(ash=wine["ash"][::-1].to_numpy())}) == 18
    first, second, third, *_ = sorted(tmp_path.iterdir(), key=lambda f: f.stat().st_mtime_ns)
    first.write_text(first.read_text()[:40])
    second.write_text("[]")
    third.write_text(third.read_text().replace('"version": 1', '"version": 2'))
    assert fits() == 9
    assert fits() == 0


def test_a_file_written_as_the_manual_says_is_read(tmp_path):
    def sha(text, *numbers):
        data = json.dumps(text, sort_keys=True, separators=(",", ":")).encode()
        return hashlib.sha256(data + np.array(numbers, "<f8").tobytes()).hexdigest()

    x, y = [1.5, 2, 4, 3, 7, 9], [0, 0, 0, 1, 1, 1]
    frame = pd.DataFrame({"x": x, "class": y})
    key = {
        "data": sha([["x", "x", 0, False]], *x, *y),
        "folds": sha(None, *folds_of("d", frame)),
        "classifier": {"type": "NaiveBayes", "settings": {"laplace": "1", "density": "normal"}},
        "features": ["x"],
    }
    stored = {"format": "statdisc-study", "version": 1, "key": key}
    stored |= {"auc": [0.25, 0.5], "errors": [], "cpu_seconds": 7}
    (tmp_path / f"v1-{sha(key)}.json").write_text(json.dumps(stored))
    study = small({"d": frame}, subsets=1, cache=tmp_path)
    assert study.points["naive_bayes"].tolist() == [0.375]
    assert study.cpu_seconds["naive_bayes"] == 7


def test_a_cache_that_is_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(sd.StatdiscError, match="cannot be written"):
        small(cache=tmp_path / "file")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"response": "clas"}, "(?s)In the data set 'wine'.*Did you mean 'class'"),
        ({"sizes": "log"}, "sizes must be"),
        ({"subsets": 0}, "subsets must be"),
        ({"folds": 100}, "two rows for each fold"),
        ({"classifiers": ["c4.5"]}, "Did you mean 'c45'"),
        ({"classifiers": []}, "at least one"),
        ({"classifiers": [sd.lda, "lda"]}, "share a name"),
        ({"classifiers": {"size": sd.lda}}, "Rename"),
        ({"bins": {"ashe": 3}}, "Did you mean 'ash'"),
        ({"cache": True}, "path of a folder"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(sd.StatdiscError, match=message):
        small(**keywords)


def test_one_frame_is_not_a_dict_of_them():
    with pytest.raises(sd.StatdiscError, match="dict by name"):
        sd.measure_study(dataset("iris"))


@pytest.mark.slow
def test_the_script_writes_the_tables_and_six_figures(tmp_path, capsys):
    named("iris", "species").to_csv(tmp_path / "iris.csv.gz", index=False)
    (tmp_path / "nominal.json").write_text('{"iris": ["petal_width"]}')
    assert paper_study.read_folder(tmp_path, "class")["iris"]["petal_width"].dtype == "category"
    out = tmp_path / "out"
    paper_study.main([str(tmp_path), "--subsets=2", "--jobs=1", f"--out={out}"])
    assert "Spearman" in capsys.readouterr().out
    assert len(pd.read_csv(out / "points.csv")) == 2
    assert len(list(out.glob("*.png"))) == 6


def test_the_papers_twelve_sets_run():
    sets = paper_study.read_folder(outside("uci"), "class")
    points = sd.measure_study(sets, subsets=1, classifiers="naive_bayes").points
    assert len(points) == 12
    assert points["naive_bayes"].between(0.5, 1).all()


OWN_METHOD = """
from dataclasses import dataclass
import numpy as np, statdisc as sd
SIGN, FITS = {sign}, []
def score(X):
    return 1 / (1 + np.exp(SIGN * {column}))
class Own(sd.Rule):
    def proba(self, X):
        return np.c_[score(X), 1 - score(X)]
@dataclass(frozen=True)
class Mine(sd.Method):
    def fit(self, sample):{comment}
        FITS.append(1)
        return Own()
"""


def test_the_cache_notices_an_edit_to_the_users_own_method(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    data = {"d": pd.DataFrame({"y": np.arange(40) // 20, "x": np.sqrt(np.arange(40))})}

    def study(sign=1, column="X[:, 0]", comment=""):
        (tmp_path / "mine.py").write_text(OWN_METHOD.format(**locals()))
        sys.modules.pop("mine", None)
        importlib.invalidate_caches()
        mine = importlib.import_module("mine")
        own = {"own": mine.Mine()}
        found = sd.measure_study(data, "y", 1, classifiers=own, folds=2, cache=tmp_path / "cache")
        return found.points["own"].iloc[0], bool(mine.FITS)

    assert study() == (1, True)
    assert study(comment="\n        # only a comment") == (1, False)
    assert study(sign=-1) == (0, True)
    assert study(column="-X[:, 0]") == (0, True)
