"""The inner cross-validation: its folds, what they learn again, and its priors and costs."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.families.svm.calibration import fit_sigmoids
from statdisc.learn.inner_folds import InnerFolds, brier, log_loss
from statdisc.learn.sample import Split
from statdisc.pipeline.pipeline import refit_scores
from tests.support import noise, quietly
from tests.support.own_steps import Best, Screen

FOR_THE_RARE = [{"priors": "equal"}, {"costs": {(1, 0): 19}}]


def shifted(n, share, seed):
    """At equal priors the least error is Phi(-0.75) = 0.227."""
    y = (np.arange(n) < share * n) * 1
    return noise(seed, n, 6).assign(y=y, x0=lambda d: d["x0"] + 1.5 * y)


@pytest.mark.parametrize("given", FOR_THE_RARE)
@pytest.mark.parametrize("method", [sd.svm, sd.c45])
def test_a_rare_class_that_matters_is_not_given_up(method, given):
    test = shifted(2000, 0.5, 9)
    fits = (method("y ~ .", shifted(1000, 0.03, seed), **given) for seed in range(4))
    assert np.mean([fit.error(test).rate for fit in fits]) < 0.3


def test_c45_shows_the_cases_and_not_their_weights():
    tree = sd.c45("y ~ .", shifted(600, 0.05, 0), priors="equal")._rule.tree
    assert_allclose(tree.counts[0], [570, 30])


@pytest.mark.parametrize("given", FOR_THE_RARE)
def test_the_loss_of_knowing_nothing_is_that_of_the_altered_priors(given):
    path = sd.lasso("y ~ .", shifted(200, 0.05, 0), **given).path
    assert path["log_loss"][0] == pytest.approx(np.log(2), abs=0.02)


def test_inner_scores_by_hand():
    """With shares of 3 to 1, posteriors of 3 to 1 are even under equal priors."""
    sample = sd.Sample.from_arrays(np.zeros((2, 1)), np.array([0, 1]), np.array([6.0, 2.0]))
    folds = InnerFolds(replace(sample, given_priors=np.full(2, 0.5)), [(sample.y, sample.w / 2)])
    score = partial(folds.cross_validate, lambda *_: [np.array([[[0.75, 0.25], [0.5, 0.5]]])])
    assert_allclose(score(brier, 1).mean, (0.5 + 0.125) / 2)
    assert_allclose(score(log_loss, 1).mean, -np.log(0.5 * 0.75) / 2)


@pytest.mark.parametrize("given", FOR_THE_RARE)
def test_plsda_scores_its_components_under_the_altered_priors(given):
    """Under the shares, even a constant rule has a Brier score of 0.095."""
    assert sd.plsda("y ~ .", shifted(400, 0.05, 0), **given).path["brier"].min() > 0.2


def test_inner_folds_keep_groups_whole_and_every_class_in():
    y, groups = np.r_[np.arange(40) // 4 % 2, 2], np.arange(41) // 4
    X = np.c_[groups, np.random.default_rng(0).normal(size=41)]
    folds = InnerFolds.balanced(X, sd.Sample(X, y, (0, 1, 2), (), groups=groups), 5)
    parts = [*map(folds.with_every_class().fold, range(5))]
    assert sum(part.w.sum() for part in parts) == 40
    for train, tested, _, _ in parts:
        assert set(train.y) == {0, 1, 2}
        assert not set(train.X[:, 0]) & set(tested[:, 0])


@dataclass(frozen=True)
class Above(sd.Step):
    """The columns whose class means differ by more than `least`; their number varies by fold."""

    least: float

    def fit(self, sample):
        means = [np.average(sample.X, axis=0, weights=sample.w * (sample.y == r)) for r in (0, 1)]
        return Best(np.flatnonzero(abs(means[0] - means[1]) > self.least))


#: The columns tell about as much as each other, so that the folds choose differently among them.
Y = np.arange(60) % 2
FRAME = (noise(2, 60, 6).drop(columns="y") + np.outer(Y, [0.8, 0.7, 0.6, 0.5, 0, 0])).assign(y=Y)
LEARNERS = {
    "term": partial(sd.fit, "y ~ ns(x0, 3) + scale(x1) + x2"),
    "step": partial(sd.fit, "y ~ .", prepare=Above(0.45)),
    "term and steps": partial(sd.fit, "y ~ . + poly(x0, 2) - x0", prepare=[Screen(5), Above(0.1)]),
    "stepwise": partial(sd.stepwise, "y ~ .", enter=0.05, stay=0.05),
    "select": partial(sd.select, "y ~ .", size=2, bins=3),
}
each_learner = pytest.mark.parametrize("learn", [*map(quietly, LEARNERS.values())], ids=LEARNERS)


def dealt(learn, folds, scale=True):
    """The test rows of each fold: each class in turn, by distance from its mean."""
    X = learn(FRAME, method=sd.plsda, components=1)._origin.sample.X
    Z, fold = X / X.std(axis=0) if scale else X, np.empty(len(Y))
    for rows in (np.flatnonzero(r == Y) for r in (0, 1)):
        distances = np.linalg.norm(Z[rows] - Z[rows].mean(axis=0), axis=1)
        fold[rows[distances.argsort()]] = np.arange(len(rows)) % folds
    return [fold == k for k in range(folds)]


def held_out(learn, folds, **settings):
    """The posterior of each row's own class, from fits to the other folds' rows of the frame."""
    own = np.empty(len(Y))
    for test in dealt(learn, folds):
        proba = learn(FRAME[~test], **settings).predict_proba(FRAME[test]).to_numpy()
        own[test] = proba[np.arange(len(proba)), Y[test]]
    return own


def test_the_folds_of_these_tests_differ_in_their_number_of_columns():
    for name in ("step", "stepwise"):
        learn = quietly(LEARNERS[name])
        fits = (learn(FRAME[~test], method=sd.plsda, components=1) for test in dealt(learn, 5))
        assert len({len(fit.vip) for fit in fits}) > 1


@each_learner
def test_the_lassos_folds_learn_the_columns_again(learn):
    step = learn(FRAME, method=sd.lasso).path.iloc[18]
    expected = -np.log(held_out(learn, 10, method=sd.lasso, penalty=step["penalty"])).mean()
    assert step["log_loss"] == pytest.approx(expected, abs=3e-5)  # the path is solved roughly


@each_learner
def test_plsdas_folds_learn_the_columns_again(learn):
    expected = 2 * np.mean((1 - held_out(learn, 10, method=sd.plsda, components=1)) ** 2)
    assert learn(FRAME, method=sd.plsda).path["brier"][1] == pytest.approx(expected)


@each_learner
def test_rdas_folds_learn_the_columns_again(learn):
    found = learn(FRAME, method=sd.rda, shrinkage=0.1).tuning.set_index("pooling")["brier"]
    own = held_out(learn, 5, method=sd.rda, pooling=0.5, shrinkage=0.1)
    assert found[0.5] == pytest.approx(2 * np.mean((1 - own) ** 2))


@each_learner
def test_the_svms_calibration_learns_the_columns_again(learn):
    svm, values = partial(learn, method=sd.svm, scale=False), np.empty(len(Y))
    for test in dealt(learn, 5, scale=False):
        values[test] = svm(FRAME[~test]).decision_values(FRAME[test])[0, 1]
    slope, offset = fit_sigmoids(values, Y == 0, np.ones(len(Y)), np.array([len(Y)]))
    fit = svm(FRAME)
    expected = 1 / (1 + np.exp(-slope * fit.decision_values()[0, 1].to_numpy() - offset))
    assert_allclose(fit.predict_proba()[0], expected, atol=1e-5)


@pytest.mark.parametrize("prune", [None, "min"])
@each_learner
def test_a_trees_cp_table_learns_the_columns_again(learn, prune):
    """The classes are of one size in every fold, so a fold's cp is the whole tree's."""
    fit = learn(FRAME, method=sd.tree, min_split=4, prune=prune, folds=5)
    sample = replace(fit._origin.sample, places=None)
    folds, cp = InnerFolds.at_random(sample, 5, 0), fit.cp_table["cp"].to_numpy()
    errors = np.zeros(len(cp) - 1)
    for rows, _ in folds.tested:
        test = np.isin(np.arange(len(Y)), folds.sample.rows[rows])
        for k, typical in enumerate(np.sqrt(cp[1:] * cp[:-1])):
            tree = learn(FRAME[~test], method=sd.tree, cp=typical, min_split=4, folds=2)
            errors[k] += (tree.predict(FRAME[test]) != Y[test]).sum()
    assert_allclose(fit.cp_table["xerror"][1:], errors / 30)


#: Each method's least inner loss, as a share of the loss of knowing nothing.
INNER_ESTIMATES = {
    sd.lasso: lambda fit: fit.path["log_loss"].min() / np.log(2),
    sd.plsda: lambda fit: fit.path["brier"].min() / 0.5,
    sd.rda: lambda fit: fit.tuning["brier"].min() / 0.5,
    sd.svm: lambda fit: 4 * fit.predict_proba().prod(axis=1).mean(),
    sd.tree: lambda fit: fit.cp_table["xerror"].iloc[-1],
}
each_method = pytest.mark.parametrize("method", INNER_ESTIMATES)


@each_method
def test_after_screening_noise_the_inner_estimate_is_no_better_than_chance(method):
    frames = (noise(seed, 60, 400).assign(y=Y) for seed in range(6))
    fits = (quietly(sd.fit)("y ~ .", each, method=method, prepare=Screen(10)) for each in frames)
    assert np.mean([*map(INNER_ESTIMATES[method], fits)]) > 0.88


@each_method
def test_a_fold_that_keeps_no_column_knows_nothing(method):
    frame = FRAME[["y"]].assign(x=Y + 0.0 + np.arange(60) % 30 / 1e3)
    rows = []

    @dataclass(frozen=True)
    class Whole(sd.Step):
        def fit(self, sample):
            rows.append(sample.n_rows)
            return Best(np.arange(int(sample.n_rows == 60)))

    fit = quietly(sd.fit)("y ~ x", frame, method=method, prepare=Whole())
    assert INNER_ESTIMATES[method](fit) == pytest.approx(1)
    assert min(rows) < 60


@each_method
def test_a_fold_too_small_for_a_step_keeps_the_columns_of_all_rows(method):
    @dataclass(frozen=True)
    class Needy(Screen):
        def fit(self, sample):
            if sample.n_rows < 60:
                raise sd.StatdiscError("Too few rows.")
            return super().fit(sample)

    fit = sd.fit("y ~ .", FRAME, method=method, prepare=Needy(2))
    kept = FRAME.groupby("y").mean().diff().iloc[1].abs().nlargest(2).index
    plain = sd.fit("y ~ .", FRAME[["y", *kept]], method=method)
    assert INNER_ESTIMATES[method](fit) == pytest.approx(INNER_ESTIMATES[method](plain), 1e-4)


@each_method
def test_weights_count_as_repeated_rows_when_a_step_is_learned_again(method):
    frame = FRAME.assign(w=np.arange(60) % 3 + 1)
    learn = partial(quietly(sd.fit), "y ~ . - w", method=method, prepare=Above(0.45))
    weighted, repeated = learn(frame, weights="w"), learn(frame.loc[frame.index.repeat(frame["w"])])
    assert_allclose(weighted.predict_proba(FRAME), repeated.predict_proba(FRAME), atol=1e-5)


def test_rda_learns_a_step_again_in_an_excerpt_of_many_rows(monkeypatch):
    monkeypatch.setattr("statdisc.learn.excerpt._MOST_ROWS", 0)
    frames = (noise(seed, 120, 1500).assign(y=np.arange(120) % 2) for seed in range(3))
    fits = (sd.rda("y ~ .", frame, prepare=Screen(15)) for frame in frames)
    assert np.mean([fit.tuning["brier"].min() for fit in fits]) > 0.44


@each_method
def test_stepwise_searches_in_lockstep_equal_literal_refits_with_inner_folds(method):
    settings = {"prune": "min"} if method is sd.tree else {}
    origin = quietly(LEARNERS["stepwise"])(FRAME, method=method, **settings)._origin
    sample, rows = origin.design.sample, np.arange(60)
    splits = [Split(rows[rows % 3 != k], rows[k::3]) for k in range(3)]
    splits.append(Split(rows[5:50], rows[50:], 1.0 + rows[5:50] % 2))
    for split, quick in zip(splits, origin.method.shortcut(sample).many(splits), strict=True):
        assert_allclose(quick.proba, refit_scores(origin.method, *sample.split(split)).proba)
