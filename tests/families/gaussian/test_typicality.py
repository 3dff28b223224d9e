"""Distances, typicality and the runner-up; and the normal-theory tests in small samples."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import statdisc as sd
from statdisc.calls.family import as_method
from statdisc.families.gaussian.mardia import mardia_sums, mardia_tests
from tests.support import HERE, Literal, blobs, dataset, mixed, noise, quietly, reference, words
from tests.support.own_steps import ClassContrast

WINE = dataset("wine")


@pytest.mark.parametrize(
    ("method", "keywords", "law"),
    [
        (sd.lda, {}, "lda"),
        (sd.fisher, {"q": 1}, "lda"),
        (sd.qda, {}, "qda"),
        (sd.rda, {"pooling": 1, "shrinkage": None}, "lda"),
        (sd.rda, {"pooling": 0, "shrinkage": None}, "qda"),
    ],
)
def test_typicality_is_rs_predictive_f(method, keywords, law):
    values, fit = reference("uncertainty")["typicality"], method("cultivar ~ .", WINE, **keywords)
    rows, expected = values["rows"], values[law]
    assert_allclose(fit.mahalanobis().iloc[rows], expected["distance"], rtol=1e-9)
    assert_allclose(fit.typicality(WINE.iloc[rows]), expected["as_new"], rtol=1e-7)
    assert_allclose(fit.typicality().iloc[rows], expected["left_out"], rtol=1e-7)


@pytest.mark.parametrize("method", [sd.lda, sd.qda, sd.rda])
def test_a_learning_row_cannot_hide_behind_itself(method):
    frame = noise(0, 30, 3)
    frame.loc[4, "x1"] = 10_000
    assert method("y ~ .", frame).cases(how=None)["atypical"].to_numpy().nonzero()[0].tolist() == [
        4
    ]


@pytest.mark.parametrize("method", [sd.lda, sd.qda, sd.rda])
def test_typicality_has_a_row_for_each_row_and_ignores_their_order(method):
    frame, weights = mixed(0).set_axis(range(100, 190)), np.arange(90) % 10 > 0
    frame.loc[107, "x1"] = np.nan
    fit = method("y ~ x1 + x2", frame, weights=weights * 1, subset=frame.index != 150)
    found, cases = fit.typicality(), fit.cases(how=None)
    assert found.index.equals(fit.predict().index)
    assert found.index[found.isna().any(axis=1)].tolist() == [107]
    assert_frame_equal(found.loc[[100]], fit.typicality(frame.loc[[100]]))  # of weight 0
    backward = method("y ~ x1 + x2", frame.loc[cases.index[::-1]])
    assert_frame_equal(backward.typicality().sort_index(), found.loc[cases.index])
    assert_allclose(cases["typicality"], [found.at[pair] for pair in cases["decision"].items()])


@pytest.mark.parametrize("method", [sd.lda, sd.qda])
def test_a_weighted_row_is_judged_as_its_repeats_are(method):
    frame, weights = blobs(), np.arange(120) % 3 + 1
    repeated = method("y ~ .", frame.loc[frame.index.repeat(weights)]).typicality()
    assert_allclose(
        method("y ~ .", frame, weights=weights).typicality(), repeated.groupby(level=0).first()
    )


def test_a_class_of_one_cannot_judge_its_own_row():
    frame = blobs()[:81]
    last = sd.lda("y ~ .", frame).typicality().iloc[-1]
    assert np.isnan(last["c"])
    assert_allclose(last[:2], sd.lda("y ~ .", frame[:80]).typicality(frame[80:]).iloc[0])


def test_a_shrunk_fit_from_an_older_file_says_what_its_typicality_is():
    fit = sd.load(HERE / "released/fits-1/shrunk-lda.json")
    with pytest.warns(sd.StatdiscWarning, match="chi-square tail"):
        cases = fit.cases(mixed(1))
    assert_allclose(cases["typicality"], stats.chi2.sf(cases["distance"], 5))


def test_the_runner_up_is_the_next_best_decision():
    fit, far = sd.lda("y ~ .", blobs()), pd.DataFrame({"x1": [40, -20], "x2": [30, 40]})
    for new in (blobs(), far):
        ranked, cases = np.argsort(-fit.predict_proba(new).to_numpy(), axis=1), fit.cases(new)
        assert cases["runner_up"].tolist() == [fit.classes[r] for r in ranked[:, 1]]
        assert_allclose(cases["runner_up_posterior"], np.sort(fit.predict_proba(new))[:, -2])
    costs = np.array([[0, 9, 1], [1, 0, 1], [1, 4, 0]])
    ranked = np.argsort(fit.predict_proba().to_numpy() @ costs, axis=1)
    assert fit.update(costs=costs).cases()["runner_up"].tolist() == [
        fit.classes[r] for r in ranked[:, 1]
    ]


@pytest.mark.parametrize(("rows", "columns"), [(50, 13), (30, 20), (8, 2)])
def test_mardias_kurtosis_is_standard_in_small_samples(rows, columns):
    rng, z = np.random.default_rng(0), []
    for X in rng.normal(size=(1500, rows, columns)):
        white = np.linalg.qr(X - X.mean(axis=0))[0] * np.sqrt(rows - 1)
        z.append(mardia_tests(mardia_sums(white, np.ones(rows), whole=True), white.shape[1])["z"])
    assert_allclose([np.mean(z), np.std(z)], [0, 1], atol=0.08)
    assert np.mean(np.abs(z) > 1.96) < 0.065


def test_mardias_tests_are_withheld_where_their_statistics_are_constants():
    with pytest.warns(sd.StatdiscWarning, match="Class 1 has too few rows"):
        table = sd.qda("y ~ .", noise(0, 13, 5)).normality()
    assert table[["p_skewness", "p_kurtosis"]].isna().sum(axis=1).tolist() == [0, 2]


def test_boxs_m_in_small_classes_has_its_true_tail():
    draws = [stats.wishart(df, np.eye(10)).rvs(4000, df) for df in (11, 14)]
    log_dets = [
        np.linalg.slogdet(W / df)[1]
        for W, df in zip([*draws, sum(draws)], (11, 14, 25), strict=True)
    ]
    null = 25 * log_dets[2] - 11 * log_dets[0] - 14 * log_dets[1]
    test = sd.lda("y ~ .", noise(3, 27, 10).assign(y=np.arange(27) < 12)).box_m()
    assert test.pvalue == pytest.approx((null > test.statistic).mean(), abs=0.02)
    assert "too small for chi-square" in words(test)
    large = sd.lda("cultivar ~ .", WINE).box_m()
    assert large.pvalue == pytest.approx(stats.chi2.sf(large.chi2, large.df), abs=0)


def test_the_labels_of_a_shrunk_fit_are_true_of_its_numbers():
    fit = sd.lda("y ~ .", noise(0, 60, 500), shrinkage="auto")
    S, a = fit.covariance.to_numpy(), fit.canonical.coefficients["LD1"].to_numpy()
    assert a @ S @ a == pytest.approx(1)
    assert_allclose(fit.canonical.structure["LD1"], S @ a / np.sqrt(np.diag(S)))
    assert words(fit.summary(None)).count("shrunk covariance") == 3
    title = sd.lda("y ~ .", blobs(), shrinkage=0.5).plot().get_title("left")
    assert "within-class" not in title
    assert "shrinkage" in title


def logged(rng, rows):
    """Two classes in five columns, two of which are all but those before them."""
    X = rng.normal(100, 1, size=(rows + 30, 3))
    frame = pd.DataFrame(X, columns=[*"abc"]).assign(y=np.arange(rows + 30) < rows)
    return "y ~ a + log(a) + b + log(b) + c", frame


@pytest.mark.parametrize("seed", range(30))
def test_a_class_with_no_more_rows_than_columns_is_singular(seed):
    rng = np.random.default_rng(seed)
    formula, frame = logged(rng, 5)
    with pytest.raises(sd.StatdiscError, match="class True is singular"):
        sd.qda(formula, frame, weights=np.full(35, 1 + seed % 2))
    formula, frame = logged(rng, 6)
    closed = quietly(sd.qda(formula, frame).error)("loo")
    literal = quietly(sd.fit(formula, frame, method=Literal(as_method(sd.qda))).error)("loo")
    assert closed.failed == literal.failed == 6
    assert_allclose(closed.proba, literal.proba, atol=1e-4)


def test_typicality_with_groups_is_the_same_in_any_order_of_rows():
    frame = blobs().assign(id=np.arange(120) // 4)
    one, other = (sd.lda("y ~ .", d, groups="id").typicality(frame) for d in (frame, frame[::-1]))
    assert_allclose(one, other, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    "choose",
    [
        lambda rows: sd.stepwise("y ~ .", rows, size=10),
        lambda rows: sd.lda("y ~ .", rows, prepare=ClassContrast()),
    ],
)
def test_typicality_holds_its_level_after_a_choice_among_many_columns(choose):
    """By the F distribution, over a fifth of new rows would fall below 5% in their own class."""
    below = []
    for seed in range(8):
        learning, new = (rows := noise(seed, 260, 300))[:60], rows[60:]
        found = quietly(choose)(learning).typicality(new)
        below.append(found.to_numpy()[np.arange(200), found.columns.get_indexer(new["y"])] < 0.05)
    assert 0.002 < np.mean(below) < 0.1
