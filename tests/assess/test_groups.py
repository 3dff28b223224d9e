"""Groups: no split parts one, and intervals and tests allow for them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn import model_selection
from statsmodels.discrete.discrete_model import MNLogit

import statdisc as sd
from statdisc.families.logit import sandwich
from statdisc.learn.method import PriorRule
from tests.support import dataset, mixed, noise, quietly, reference, words
from tests.support.methods import METHODS

VOWEL = dataset("vowel")
SCHEMES = [sd.CV(3, 2), sd.LOO(), sd.Subsample(4), sd.Bootstrap(4), sd.NestedCV(3, 1)]


def near_copies(groups, size, columns=3, seed=0):
    """Noise in which each group's rows lie almost at one point, and have one class."""
    frame = noise(seed, groups, columns).reset_index(names="id").loc[np.repeat(range(groups), size)]
    frame.iloc[:, 1:-1] += np.random.default_rng(seed).normal(0, 0.01, (len(frame), columns))
    return frame.reset_index(drop=True)


@dataclass(frozen=True, eq=False)
class SpyRule(PriorRule):
    learned: np.ndarray
    leaks: list

    def proba(self, X):
        if not np.isin(self.learned, X[:, 0]).all():  # else it scores its own rows
            self.leaks.append(np.isin(X[:, 0], self.learned).any())
        return super().proba(X)


def spy():
    """A method whose first column is the group, and whether each split let it see one twice."""
    leaks = []

    @dataclass(frozen=True)
    class Spy(sd.Method):
        setting: int = 0

        def fit(self, sample):
            assert (pd.factorize(sample.groups)[0] == pd.factorize(sample.X[:, 0])[0]).all()
            return SpyRule(sample.priors, sample.X[:, 0], leaks)

    return Spy(), leaks


def test_every_estimate_is_near_the_error_on_new_speakers():
    fit = sd.knn("word ~ .", VOWEL, k=1, groups="speaker")
    apart = sd.knn("word ~ . - speaker", VOWEL, k=1)
    by_speaker = [
        apart.update(subset=VOWEL["speaker"] != who).error(VOWEL[VOWEL["speaker"] == who]).rate
        for who in VOWEL["speaker"].unique()
    ]
    table = fit.errors().table.iloc[1:-1]
    assert apart.error().rate < 0.05
    assert table.loc["Leave-one-group-out", "rate"] == pytest.approx(np.mean(by_speaker))
    assert_allclose(table["rate"], 0.48, atol=0.08)
    assert ((table["lower"] < 0.48) & (table["upper"] > 0.48)).all()


@given(
    st.lists(st.integers(0, 11), min_size=20, max_size=60).filter(lambda g: len(set(g)) >= 6),
    st.sampled_from(SCHEMES),
)
def test_no_scheme_parts_a_group(groups, scheme):
    groups, y = np.array(groups), np.arange(len(groups)) % 3
    splits = list(scheme.split(groups[:, None], y, groups))
    assert len(splits) == scheme.get_n_splits(groups[:, None], y, groups)
    for train, test in splits:
        assert not set(groups[train]) & set(groups[test])
        assert set(train) | set(test) == set(range(len(y)))
        times = pd.Series(np.bincount(train, minlength=len(y)))
        assert (times.groupby(groups).nunique() == 1).all()


@pytest.mark.parametrize("outer", [*SCHEMES, model_selection.GroupKFold(3)])
@pytest.mark.parametrize("inner", [sd.CV(2), sd.Bootstrap(2, "oob"), sd.Subsample(2)])
@pytest.mark.parametrize("weights", [None, np.arange(48) % 2 + 1])
def test_no_split_inside_or_around_a_search_parts_a_group(outer, inner, weights):
    (method, leaks), frame = spy(), near_copies(16, 3)
    fit = sd.fit("y ~ id + x0", frame, method=method, groups="id", weights=weights)
    quietly(sd.tune(fit, inner, setting=[0, 1]).error)(outer)
    assert leaks
    assert not any(leaks)


def test_stepwise_compare_and_the_permutation_test_keep_groups_whole():
    (method, leaks), frame = spy(), near_copies(16, 3)
    fit = sd.fit("y ~ id + x0", frame, method=method, groups="id")
    sd.stepwise("y ~ id + x0", frame, method, "error", force="id", groups="id").error(sd.CV(2))
    fit.permutation_test(reps=3)
    assert leaks
    assert not any(leaks)
    plain = sd.knn("y ~ . - id", frame, k=1)
    result = sd.compare({"plain": plain, "grouped": fit}, sd.CV())
    assert result.table.loc["plain", "rate"] == plain.update(groups="id").error().rate > 0.3
    assert "kept whole for all" in words(result)


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_every_method_takes_groups_by_name_or_as_a_vector(method):
    frame = mixed(0).assign(patient=np.arange(90) // 3)
    named = quietly(method)("y ~ .", frame, groups="patient")
    listed = quietly(method)("y ~ . - patient", frame, groups=list(frame["patient"]))
    errors = [quietly(fit.error)(sd.CV(3)) for fit in (named, listed)]
    assert_frame_equal(errors[0].proba, errors[1].proba)
    assert "Groups: 30" in words(named)
    assert "3-fold CV, grouped" in repr(errors[0])


@pytest.mark.parametrize("name", ["groups", "weights"])
def test_update_takes_their_column_out_of_the_dot(name):
    frame = mixed(0).assign(patient=np.arange(90) // 30 + np.arange(90) % 2 + 1)
    fit, direct = sd.lda("y ~ .", frame), sd.lda("y ~ .", frame, **{name: "patient"})
    later = fit.update(missing="drop").update(". ~ . + x1", **{name: "patient"})
    for updated in (fit.update(**{name: "patient"}), later):
        assert_frame_equal(updated.means, direct.means)
    assert "patient" in sd.lda("y ~ x1 + patient", frame).update(**{name: "patient"}).means


def test_a_schemes_own_groups_join_those_of_the_fit():
    frame = near_copies(24, 2).assign(site=lambda d: d["id"] // 4, visit=range(48))
    fit, plain = sd.knn("y ~ x0 + x1", frame, groups="id"), sd.knn("y ~ x0 + x1", frame)
    for named, coarser in (("site", "site"), ("visit", "id")):
        found, expected = fit.error(sd.CV(3, groups=named)), plain.error(sd.CV(3, groups=coarser))
        assert_frame_equal(found.proba, expected.proba)


def test_an_index_of_several_levels_serves_as_groups():
    frame = near_copies(20, 2).assign(site=1).set_index(["site", "id"])
    assert "Groups: 20" in words(sd.lda("y ~ .", frame, groups=frame.index))


def test_stray_spaces_make_no_new_group_and_a_blank_is_refused():
    frame = near_copies(20, 2).assign(id=lambda d: "p" + d["id"].astype(str))
    typed = frame.assign(id=frame["id"].where(frame.index % 2 == 0, frame["id"] + " "))
    assert "Groups: 20" in words(sd.lda("y ~ .", typed, groups="id"))
    for blank in (None, " "):
        with pytest.raises(sd.StatdiscError, match="groups has missing values in 1 row"):
            sd.lda("y ~ .", frame.assign(id=frame["id"].mask(frame.index == 3, blank)), groups="id")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit: fit.error(model_selection.KFold(3, shuffle=True)), "both sides.*GroupKFold"),
        (lambda fit: fit.error(sd.CV(np.arange(40) % 3)), "both sides"),
        (lambda fit: fit.error(sd.CV(11)), "more than the 10 groups"),
        (lambda fit: fit.update(groups=[0] * 40).error(), "at least two groups"),
        (lambda fit: fit.update(groups=np.arange(40) % 5).error("nested"), "two groups a fold"),
        (lambda fit: fit.update(groups="di"), "no column 'di'"),
        (lambda fit: fit.update(groups=3), "a column's name or one value for each row"),
    ],
)
def test_what_cannot_respect_the_groups_is_refused(call, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        call(sd.lda("y ~ .", near_copies(10, 4), groups="id"))


@pytest.mark.parametrize("scheme", SCHEMES[:3])
def test_schemes_get_their_groups_under_metadata_routing(scheme):
    frame = near_copies(12, 4)
    X, y, groups = frame[["x0", "x1"]], frame["y"], frame["id"]
    score = partial(model_selection.cross_val_score, sd.Classifier(sd.knn, k=1), X, y)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = score(cv=scheme, params={"groups": groups})
    assert_allclose(routed, score(cv=list(scheme.split(X, y, groups))))


def test_a_tree_on_near_copies_of_noise_is_pruned_to_about_its_root():
    frame = near_copies(200, 8)
    assert len(sd.tree("y ~ . - id", frame, prune="1se", cp=0).nodes) > 50
    assert len(sd.tree("y ~ .", frame, prune="1se", cp=0, groups="id").nodes) <= 5


def test_the_standard_errors_of_searches_are_those_of_the_groups():
    cases = noise(0, 60, 2).reset_index(names="id")
    frame = cases.loc[cases.index.repeat(5)]
    best = sd.tune(sd.knn("y ~ .", frame, groups="id"), k=[1]).tuning.iloc[0]
    assert best["se"] == pytest.approx(np.sqrt(best["error"] * (1 - best["error"]) / 59), rel=1e-3)
    last = sd.tree("y ~ .", frame, groups="id").cp_table.iloc[-1]
    rate = last["xerror"] / 2  # the root errs on half
    assert last["xstd"] / 2 == pytest.approx(np.sqrt(rate * (1 - rate) / 59))


@pytest.mark.parametrize("copies", ["weights", "rows", "groups"])
def test_the_svm_is_not_made_sure_by_copies(copies):
    frame, keywords = noise(1, 200, 5), {"kernel": "rbf", "gamma": 1, "C": 10}
    given = {
        "weights": {"data": frame, "weights": np.full(200, 2)},
        "rows": {"data": pd.concat([frame, frame])},
        "groups": {"data": near_copies(200, 2, 5, seed=1), "groups": "id"},
    }
    fit, test = sd.svm("y ~ .", **given[copies], **keywords), noise(2, 2000, 5)
    assert fit.predict_proba(test).max(axis=1).mean() < 0.56
    assert fit.error(test).log_loss == pytest.approx(np.log(2), abs=0.02)


def test_the_svm_still_learns_the_shares_of_a_table_of_counts():
    table = pd.DataFrame({"g": [*"uuvv"], "y": [*"abab"], "n": [90, 10, 20, 80]})
    proba = sd.svm("y ~ g", table, weights="n").predict_proba({"g": ["u", "v"]})
    assert_allclose(proba["a"], [0.9, 0.2], atol=0.02)


def test_test_data_counts_groups_and_not_rows():
    fit = sd.lda("y ~ .", near_copies(30, 2), groups="id")
    cases = noise(5, 40, 3).assign(id=np.arange(40) + 100)
    test = cases.loc[cases.index.repeat(6)]
    error = fit.error(test)
    assert error.se == pytest.approx(np.sqrt(error.rate * (1 - error.rate) / 39), rel=1e-3)
    as_rows = fit.error(test.drop(columns="id"))
    assert as_rows.se == pytest.approx(np.sqrt(error.rate * (1 - error.rate) / 240))
    assert "rows count as independent" in words(as_rows)
    for of in ("weighted_rate", "auc"):
        assert np.ptp(error.conf_int(of=of)) > 2 * np.ptp(as_rows.conf_int(of=of))
    assert "learned from 30 test groups too" in words(fit.error(test.assign(id=test["id"] - 100)))


def test_groups_without_an_error_count_as_one_case_each():
    frame = near_copies(10, 20).assign(x0=lambda d: d["x0"] + 50 * d["y"])
    t2 = stats.t.ppf(0.975, 9) ** 2
    assert_allclose(sd.lda("y ~ .", frame, groups="id").error().conf_int(), [0, t2 / (10 + t2)])


def test_given_folds_count_as_groups():
    fit = sd.lda("word ~ . - speaker", VOWEL)
    given, grouped = fit.error(sd.CV("speaker")), fit.error(sd.CV(15, groups="speaker"))
    assert_allclose([given.rate, given.se], [grouped.rate, grouped.se])
    assert_allclose(given.conf_int(), grouped.conf_int())
    assert given.se > 1.5 * np.sqrt(given.rate * (1 - given.rate) / 990)


@pytest.mark.parametrize("way", ["fit", "vector", "argument", "function"])
def test_a_learning_curve_tests_on_other_groups(way):
    frame, nearest = near_copies(60, 5), partial(sd.knn, k=1)
    model, groups = {
        "fit": (nearest("y ~ .", frame, groups="id"), None),
        "vector": (nearest("y ~ . - id", frame, groups=frame["id"].to_numpy()), None),
        "argument": (sd.knn, "id"),
        "function": (lambda data: nearest("y ~ .", data, groups="id"), None),
    }[way]
    curve = sd.learning_curve(frame, {"m": model}, [100, 200], groups=groups, reps=8)
    assert (curve.table["error"] > 0.3).all()
    apart = sd.learning_curve(frame, {"m": nearest("y ~ . - id", frame)}, 200, reps=2)
    assert apart.table["error"].item() < 0.1
    with pytest.raises(sd.StatdiscError, match="no other group to test on"):
        sd.learning_curve(frame, {"m": model}, 298, groups=groups)


def test_a_learning_curves_inner_folds_keep_groups_whole():
    (method, leaks), frame = spy(), near_copies(20, 3)
    fit = sd.fit("y ~ id + x0", frame, method=method, groups=frame["id"].to_numpy())
    sd.learning_curve(frame, [sd.tune(fit, sd.CV(2), setting=[0, 1])], 30, reps=2)
    assert leaks
    assert not any(leaks)


@pytest.mark.parametrize("kind", ["plain", "weighted"])
@pytest.mark.parametrize("cells", [20, 10**6])
def test_the_logits_standard_errors_are_those_of_vcovcl(monkeypatch, kind, cells):
    monkeypatch.setattr(sandwich, "_CELLS", cells)  # groups then straddle the blocks
    pima = dataset("pima").dropna()
    weights = np.arange(1, len(pima) + 1) % 3 + 1 if kind == "weighted" else None
    fit = sd.multilogit("diabetes ~ glucose + mass + pedigree", pima, groups="age", weights=weights)
    expected = np.array(reference("uncertainty")["clustered"][kind])
    assert_allclose(fit.cov_params(), expected, rtol=1e-7)
    usual = 2 * stats.t(pima["age"].nunique() - 1).sf(abs(fit.params / fit.bse))
    assert (usual < fit.pvalues).all(axis=None) and (fit.pvalues < 0.1).all(axis=None)
    assert "cluster-robust" in words(fit.summary(None))


def test_the_sandwich_of_several_classes_is_that_of_statsmodels_scores():
    frame, groups = mixed(0), np.arange(90) % 18
    fit = sd.multilogit("y ~ x1 + x2", frame, groups=groups)
    peer = MNLogit(frame["y"], frame.assign(one=1)[["one", "x1", "x2"]]).fit(disp=0, tol=1e-12)
    scores = pd.DataFrame(peer.model.score_obs(peer.params.to_numpy())).groupby(groups).sum()
    bread = peer.cov_params().to_numpy()
    assert_allclose(fit.cov_params(), bread @ (scores.T @ scores) @ bread * 18 / 17, rtol=1e-6)


def test_copying_rows_inside_their_groups_changes_no_test_of_the_logit():
    frame = mixed(0).assign(id=np.arange(90) % 45)
    once = sd.multilogit("y ~ x1 + g", frame, groups="id")
    thrice = once.update(data=pd.concat([frame] * 3))
    assert_allclose(thrice.anova()["p"], once.anova()["p"], rtol=1e-5)
    assert_allclose(thrice.margins()["se"], once.margins()["se"], rtol=1e-5)
    assert thrice.llr_pvalue == pytest.approx(once.llr_pvalue, rel=1e-5)
    assert thrice.llr == pytest.approx(3 * once.llr)


def test_a_loaded_fit_knows_its_groups(tmp_path):
    frame = near_copies(30, 4).assign(id=lambda d: "patient" + d["id"].astype(str))
    fit = sd.lda("y ~ .", frame, groups="id", costs={(0, 1): 3})
    summary, test = repr(fit.summary()), near_copies(20, 5, seed=1)
    fit.save(tmp_path / "fit.json")
    loaded = sd.load(tmp_path / "fit.json")
    assert repr(loaded.summary()) == summary
    assert repr(loaded.error(test)) == repr(fit.error(test))
    assert_frame_equal(loaded.typicality(test), fit.typicality(test))
    assert "patient" not in (tmp_path / "fit.json").read_text()


@pytest.mark.parametrize(
    ("method", "options"),
    [(sd.plsda, {}), (sd.lasso, {}), (sd.svm, {}), (sd.rda, {"pooling": "auto"})],
)
def test_inner_folds_of_groups_owe_nothing_to_the_order_of_rows(method, options):
    wine = sd.datasets.load("wine").assign(cask=np.arange(178) // 3)
    shuffled = wine.sample(frac=1, random_state=1).assign(cask=lambda d: 99 - d["cask"])
    first, second = (method("cultivar ~ .", d, groups="cask", **options) for d in (wine, shuffled))
    assert_allclose(first.predict_proba(wine), second.predict_proba(wine), atol=1e-8)


def test_errors_skips_leaving_out_each_of_over_a_thousand_groups():
    rows = np.arange(2002)
    data = pd.DataFrame({"y": rows % 2, "x": np.sin(rows), "id": rows // 2})
    notes = sd.lda("y ~ x", data, groups="id").errors().as_text()
    assert "refit the model 1,001 times" in " ".join(notes.split())


def test_with_groups_the_steps_of_a_selection_have_no_p():
    data = noise(0, 200, 4).assign(x0=lambda d: d["x0"] + d["y"])
    fit = sd.stepwise("y ~ .", data, groups=np.arange(200) % 20)
    assert fit.steps["p"].isna().all() and fit.steps["F"].notna().any()
    assert "p" not in fit.summary(None).tables["Selection"]
    assert fit.update(groups=None).steps["p"].notna().any()
