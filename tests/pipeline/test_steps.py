"""A step of the user's own, against scikit-learn's pipelines and against steps done by hand."""

import pickle
from dataclasses import dataclass, field
from typing import ClassVar

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import statdisc as sd
from tests.support import mixed, quietly
from tests.support.methods import BUILT_IN
from tests.support.own_steps import Best, Components, Projection, Screen

WINE = sd.datasets.load("wine")
X, Y = WINE.drop(columns="cultivar"), WINE["cultivar"]
FOLDS = KFold(5, shuffle=True, random_state=0)
OWN = {"Projection": Projection, "Best": Best}


def fitted(k=4, **given):
    return sd.lda("cultivar ~ .", WINE, prepare=Components(k), **given)


def held_out_error(k):
    """Under equal priors, the divisor of scikit-learn's covariance changes no decision."""
    peer = make_pipeline(PCA(k), LinearDiscriminantAnalysis(priors=[1 / 3] * 3))
    return np.mean(cross_val_predict(peer, X, Y, cv=FOLDS) != Y)


def noise(seed, rows=60, columns=400):
    values = np.random.default_rng(seed).normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("x").assign(y=["a", "b"] * (rows // 2))


def test_the_tables_are_those_of_lda_on_the_prepared_columns():
    scores = pd.DataFrame(PCA(4).fit_transform(X), columns=["PC1", "PC2", "PC3", "PC4"])
    by_hand, fit = sd.lda("cultivar ~ .", scores.assign(cultivar=Y)), fitted()
    assert type(fit) is sd.LinearFit
    assert list(fit.summary().tables) == list(by_hand.summary().tables)
    pd.testing.assert_frame_equal(fit.means.abs(), by_hand.means.abs())
    pd.testing.assert_frame_equal(fit.manova(), by_hand.manova())
    assert_allclose(fit.predict_proba(X), by_hand.predict_proba(scores), atol=1e-10)
    assert_allclose(fit.mahalanobis(X), by_hand.mahalanobis(scores), atol=1e-8)
    assert_allclose(fit.transform(X).abs(), by_hand.transform(scores).abs(), atol=1e-8)
    assert "Components(k=4)" in repr(fit)


def test_the_error_and_the_tuning_learn_the_step_in_every_split():
    expected = [held_out_error(k) for k in (2, 3, 6)]
    assert fitted(3, priors="equal").error(FOLDS).rate == pytest.approx(expected[1])
    tuned = sd.tune(fitted(priors="equal"), FOLDS, "error", components__k=[2, 3, 6])
    assert_allclose(tuned.tuning["error"], expected)
    assert tuned.best == {"components__k": 6}
    assert tuned.means.shape == (3, 6)


def test_a_classifier_takes_steps_and_a_grid_search_their_keywords():
    ours = sd.Classifier(sd.lda, priors="equal", prepare=Components())
    peer = make_pipeline(PCA(), LinearDiscriminantAnalysis(priors=[1 / 3] * 3))
    found, expected = (
        GridSearchCV(each, {name: [2, 6]}, scoring="accuracy", cv=FOLDS).fit(X, Y).cv_results_
        for each, name in ((ours, "components__k"), (peer, "pca__n_components"))
    )
    assert_allclose(found["mean_test_score"], expected["mean_test_score"])
    assert not hasattr(ours.fit(X, Y), "coef_")
    tree = sd.Classifier(sd.tree, prepare=Components()).fit(X, Y)
    assert not hasattr(tree, "feature_importances_")


def test_a_step_that_sees_the_classes_finds_nothing_in_noise():
    fits = [sd.lda("y ~ .", noise(seed), prepare=Screen(10)) for seed in range(6)]
    assert np.mean([fit.error("apparent").rate for fit in fits]) < 0.15
    assert np.mean([fit.error().rate for fit in fits]) == pytest.approx(0.5, abs=0.08)
    with pytest.warns(sd.StatdiscWarning, match="withheld"):
        assert fits[0].anova()["p"].isna().all()


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_method_takes_steps_and_is_saved_with_them(name, tmp_path):
    steps, data = [Screen(2), Components(2)], mixed(0).assign(x3=np.arange(90) % 7 / 20)
    fit = quietly(BUILT_IN[name])("y ~ x1 + x2 + x3", data, prepare=steps)
    quietly(fit.save)(tmp_path / "fit.json")
    loaded = sd.load(tmp_path / "fit.json", OWN)
    assert (fit.predict(data) == data["y"]).mean() > 0.5
    for copy in (loaded, pickle.loads(pickle.dumps(fit))):
        assert_allclose(copy.predict_proba(data), fit.predict_proba(data), atol=1e-12)
        assert str(quietly(copy.summary)(None)) == str(quietly(fit.summary)(None))


def test_a_file_names_the_class_that_it_needs(tmp_path):
    fitted().save(tmp_path / "fit.json")
    with pytest.raises(sd.StatdiscError, match=r"functions=\{'Projection'"):
        sd.load(tmp_path / "fit.json")
    with pytest.raises(sd.StatdiscError, match="subclass of Transform"):
        sd.load(tmp_path / "fit.json", {"Projection": Components})


@pytest.mark.parametrize(
    "make",
    [
        fitted,
        lambda: sd.cutoff(sd.calibrate(fitted()), Y.iloc[0], at=0.2),
        lambda: sd.stepwise("cultivar ~ .", WINE, size=2, prepare=Components(6)),
        lambda: sd.lasso("cultivar ~ .", WINE, penalty=0.2, prepare=Components(6)),
    ],
)
def test_the_query_and_the_file_take_raw_rows(make, tmp_path):
    fit, con = make(), duckdb.connect()
    con.register("wine", X)
    fit.save(tmp_path / "fit.json")
    for each in (fit, sd.load(tmp_path / "fit.json", OWN)):
        found = con.sql(each.as_sql("wine")).df()
        assert_allclose(found.filter(regex="^p_"), fit.predict_proba(X), atol=1e-9)
        assert found["decision"].tolist() == fit.predict(X).tolist()


def test_a_selection_chooses_among_the_prepared_columns():
    fit = sd.stepwise("cultivar ~ .", WINE, size=2, prepare=Components(6))
    scores = pd.DataFrame(PCA(6).fit_transform(X), columns=[f"PC{k}" for k in range(1, 7)])
    assert fit.selected == sd.stepwise("cultivar ~ .", scores.assign(cultivar=Y), size=2).selected
    assert fit.stability()["PC1"] == 1


def test_importance_is_that_of_the_raw_variables():
    for how in ("apparent", "cv", WINE):
        found = fitted(1).permutation_importance(how, repeats=1)["importance"]
        assert set(found.index) == set(X)
        assert found.index[0] == "proline"  # the first component is little else


def test_update_changes_adds_and_removes_steps():
    plain = sd.lda("cultivar ~ .", WINE)
    for fit in (plain.update(prepare=Components(2)), fitted(5).update(components__k=2)):
        assert_allclose(fit.predict_proba(), fitted(2).predict_proba())
    assert_allclose(fitted().update(prepare=None).predict_proba(), plain.predict_proba())
    twice = plain.update(prepare=[Components(5), Components(4)]).update(components2__k=1)
    assert_allclose(twice.predict_proba(), fitted(1).predict_proba(), atol=1e-10)


@dataclass(frozen=True)
class Applying(sd.Transform):
    function: object

    def apply(self, X):
        return self.function(X)


@dataclass(frozen=True)
class Apply(sd.Step):
    function: object

    def fit(self, sample):
        return Applying(self.function)


class Undecorated(sd.Step):
    k: int = 2

    def fit(self, sample):
        return Applying(np.tanh)


@pytest.mark.parametrize(
    ("method", "prepare", "message"),
    [
        (sd.lda, Components, r"not a class: write Components\(\)"),
        (sd.lda, "pca", "an instance of sd.Step"),
        (sd.lda, Undecorated(), "needs @dataclass.* 'k'"),
        (sd.lda, Apply(lambda X: X - X.mean(axis=0)), "other values of .* among other rows"),
        (sd.lda, Apply(lambda X: X[:, :1]), r"shape \(90, 4\)"),
        (sd.lda, Apply(np.log), "Applying.apply gave nan in the column 'x1'"),
        (sd.tree, Apply(lambda X: X * 9), "changed 'g', which holds the codes of a factor"),
    ],
)
def test_an_unsound_step_is_named(method, prepare, message):
    with pytest.raises(sd.StatdiscError, match=message):
        method("y ~ x1 + x2 + g", mixed(0), prepare=prepare)


def test_what_cannot_follow_a_step_says_so(tmp_path):
    fit = sd.multilogit("y ~ x1 + x2", mixed(0), prepare=Apply(np.tanh))
    refusals = {
        "Applying has no written_out": fit.equations,
        "Applying cannot be saved": lambda: fit.save(tmp_path / "fit.json"),
        "cannot trace": fit.update(prepare=KernelPCA(2, kernel="rbf")).explain,
        "mixes the columns": lambda: fit.anova(by="variable"),
        "does not go with prepare": lambda: fitted().predict(X, missing="marginal"),
        "step Components": lambda: fitted().update(data=duckdb.from_df(WINE)),
    }
    for message, call in refusals.items():
        with pytest.raises(sd.StatdiscError, match=message):
            call()


def test_a_step_that_is_gone_is_no_longer_tuned():
    tuned = sd.tune(fitted(), FOLDS, components__k=[2, 3], shrinkage=[0.1, 0.5])
    expected = sd.tune(sd.lda("cultivar ~ .", WINE), FOLDS, shrinkage=[0.1, 0.5])
    pd.testing.assert_frame_equal(tuned.update(prepare=None).tuning, expected.tuning)
    other = sd.tune(fitted(), FOLDS, components__k=[2, 3]).update(prepare=Screen(2))
    assert list(other.means) == ["magnesium", "proline"]


@dataclass(frozen=True)
class Overwriting(sd.Step):
    """Leaves the classes in the first column, and changes nothing for new rows."""

    def fit(self, sample):
        sample.X[:, 0] += 10 * sample.y
        return Applying(lambda X: np.multiply(X, 1, out=X))


@dataclass(frozen=True)
class OverwritingMethod(sd.Method):
    def fit(self, sample):
        rule = sd.lda("y ~ .", pd.DataFrame(sample.X).add_prefix("x").assign(y=sample.y))
        sample.X[:, 0] += 10 * sample.y
        return OverwritingRule(rule)


@dataclass(frozen=True)
class OverwritingRule(sd.Rule):
    fit: object

    def proba(self, X):
        proba = self.fit.predict_proba(pd.DataFrame(X).add_prefix("x")).to_numpy()
        X[:] = 0
        return proba


def test_code_that_writes_to_its_arrays_changes_no_error():
    plain = sd.lda("y ~ .", rows := noise(0, 60, 3))
    for fit in (
        plain.update(prepare=Overwriting()),
        sd.fit("y ~ .", rows, method=OverwritingMethod),
    ):
        for how in ("apparent", FOLDS):
            assert fit.error(how).rate == plain.error(how).rate


@dataclass(frozen=True)
class Giving(sd.Step):
    transform: object

    def fit(self, sample):
        return self.transform


@dataclass(frozen=True)
class Power(sd.Transform):
    p: int
    label: ClassVar[str] = "power"

    def apply(self, X):
        return X**self.p

    def written_out(self, work, columns):
        return columns[1:]


@dataclass(frozen=True)
class Doubling(Power):
    def __post_init__(self):
        object.__setattr__(self, "p", 2 * self.p)


@dataclass(frozen=True)
class Derived(Power):
    q: int = field(init=False, default=2)


@dataclass(frozen=True)
class Unset(Power):
    means: np.ndarray = None


@pytest.mark.parametrize("transform", [Power(1.5), Doubling(1), Derived(1), Unset(1)], ids=repr)
def test_a_transform_that_would_not_load_as_it_is_is_not_saved(transform, tmp_path):
    fit = sd.lda("cultivar ~ hue + ash", WINE, prepare=Giving(transform))
    with pytest.raises(sd.StatdiscError, match=f"{type(transform).__name__} cannot be saved"):
        fit.save(tmp_path / "fit.json")
    assert not list(tmp_path.iterdir())


def test_a_class_that_does_not_fit_is_blamed_and_not_the_file(tmp_path):
    fit = sd.lda("cultivar ~ hue + ash", WINE, prepare=Giving(Power(2)))
    fit.save(path := tmp_path / "fit.json")
    assert_allclose(sd.load(path, {"Power": Power}).predict_proba(X), fit.predict_proba())
    with pytest.raises(sd.StatdiscError, match=r"^The class given for 'Power' .* lacks 'axes'"):
        sd.load(path, {"Power": Projection})
    with pytest.raises(sd.StatdiscError, match="each of its 2 columns, but it gave 1"):
        fit.equations()
