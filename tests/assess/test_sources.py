"""Error estimates on a source: exact under given folds, and honest under hashed ones."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import statdisc as sd
from tests.support import noise, quietly, slowest, words
from tests.support.sources import arrow, partitioned, passes, visits

DATA, PAIR, FORMULA = visits(), visits(2, classes=2), "y ~ x1 + x2 + f"
ARGUMENTS = {
    "plain": {},
    "counts": {"weights": "w", "priors": "equal", "costs": {("a", "b"): 4}},
    "fractions": {"weights": "share"},
    "groups": {"groups": "patient"},
}


def assert_same(found, expected):
    """All is exact but the AUC, which rests on bins."""
    for name in ("rate", "se", "weighted_rate", "cost", "brier", "log_loss", "failed"):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), abs=1e-9), name
    for of in ("rate", "weighted_rate", "cost"):
        assert_allclose(found.conf_int(of=of), expected.conf_int(of=of), atol=1e-9, err_msg=of)
    assert found.auc == pytest.approx(expected.auc, abs=2e-4)
    assert_allclose(found.conf_int(of="auc"), expected.conf_int(of="auc"), atol=5e-4)
    assert_frame_equal(found.confusion.table, expected.confusion.table)


@pytest.mark.parametrize("method", ["qda", "rda", "naive_bayes", "multilogit", "stepwise"])
def test_given_folds_give_the_estimate_in_memory(method):
    fits = (getattr(sd, method)(FORMULA, data, weights="w") for data in (arrow(DATA), DATA))
    assert_same(*(fit.error(sd.CV(folds="fold")) for fit in fits))


@pytest.mark.parametrize("data", [DATA, PAIR], ids=["three", "two"])
@pytest.mark.parametrize("arguments", ARGUMENTS)
def test_every_figure_and_interval(arguments, data):
    streamed, whole = (sd.lda(FORMULA, d, **ARGUMENTS[arguments]) for d in (arrow(data), data))
    for how in (sd.CV(folds="fold"), "apparent"):
        assert_same(streamed.error(how), whole.error(how))
    test = data.sample(frac=0.7, random_state=0).assign(patient=lambda d: d["patient"] + 100)
    assert_same(whole.error(arrow(test)), whole.error(test))
    assert_allclose(
        *(fit.errors("apparent").table.iloc[-1] for fit in (streamed, whole)), atol=1e-9
    )


def test_any_rule_takes_a_source_as_test_data(tmp_path):
    sd.tree(FORMULA, DATA).save(tmp_path / "tree.json")
    test = visits(5).assign(y=lambda d: d["y"].mask(d.index < 3))
    for fit in (sd.load(tmp_path / "tree.json"), sd.knn(FORMULA, DATA)):
        assert_same(found := fit.error(partitioned(test)), expected := fit.error(test))
        assert words(found).split("*")[-1] == words(expected).split("*")[-1]  # the rows left out
    with pytest.raises(sd.StatdiscError, match="'new', which the fit has not seen"):
        fit.error(arrow(test.assign(f="new")))
    with pytest.raises(sd.StatdiscError, match="The test data has no column 'x2'"):
        fit.error(arrow(test.drop(columns="x2")))


def test_the_auc_says_how_far_it_may_be_off():
    r, y = np.random.default_rng(0), np.arange(20_000) % 2
    weak = pd.DataFrame({"y": y, "x": r.normal(size=len(y)) + 0.03 * y})
    fit = sd.lda("y ~ x", weak)
    found, said = fit.error(arrow(weak)), "16,384 bins, which moves it by at most "
    bound = float(words(found).split(said)[1][:6])
    assert 0 < abs(found.auc - fit.error(weak).auc) < bound < 0.05
    assert said in words(sd.lda(FORMULA, arrow(PAIR)).summary())


def test_a_class_that_one_fold_has_to_itself_and_a_refit_that_fails():
    alone = DATA.assign(fold=np.where(DATA["y"] == "c", 0, DATA["fold"]))
    rare = DATA.assign(f=np.where((DATA["fold"] == 1) & (DATA["z"] > 2), "rare", "usual"))
    for method, data in [(sd.multilogit, alone), (sd.rda, alone), (sd.naive_bayes, alone)]:
        with pytest.warns(sd.StatdiscWarning, match="whole class 'c'") as warned:
            assert_same(*(method(FORMULA, d).error(sd.CV("fold")) for d in (arrow(data), data)))
        assert len(warned) == 2
    rare.loc[(rare["y"] == "a") & (rare["z"] > 2), "f"] = "rare"
    with pytest.warns(sd.StatdiscWarning, match="1 of 4 refits failed"):
        found, expected = (sd.qda(FORMULA, d).error(sd.CV("fold")) for d in (arrow(rare), rare))
    assert (found.rate, found.log_loss) == pytest.approx((expected.rate, expected.log_loss))
    assert found.auc == pytest.approx(expected.auc, abs=1e-3)  # the priors tie, inside one bin


@pytest.mark.parametrize("arguments", [{}, {"groups": "patient"}])
def test_hashed_folds_depend_on_the_seed_and_not_on_the_partitions_or_the_order(arguments):
    shuffled = DATA.sample(frac=1, random_state=0)
    sources = arrow(DATA, 1), arrow(DATA, [0, 5, 5, 700]), partitioned(shuffled, 4)
    first, *others = (sd.lda(FORMULA, source, **arguments) for source in sources)
    for fit in others:
        assert fit.error().log_loss == pytest.approx(first.error().log_loss, rel=1e-12)
    assert first.error(sd.CV(seed=1)).log_loss != pytest.approx(first.error().log_loss, rel=1e-6)


def test_copies_of_a_row_fall_into_different_folds():
    """Kept together, the four patterns would make a rule that errs far more often."""
    r = np.random.default_rng(0)
    flag = r.random(4000) < 0.5
    data = pd.DataFrame({"flag": flag, "y": flag ^ (r.random(4000) < 0.3)})
    first, second = (
        sd.naive_bayes("y ~ flag", s).error() for s in (arrow(data), partitioned(data, 7))
    )
    assert first.rate == pytest.approx((data["y"] != flag).mean())
    assert first.log_loss == pytest.approx(second.log_loss, rel=1e-12)


def test_ties_are_not_broken_across_refits():
    """Every refit ranks by one flag alike, so the held-out AUC is about the apparent one."""
    r = np.random.default_rng(0)
    for _ in range(5):
        flag = r.random(1000) < 0.5
        fit = sd.lda(
            "y ~ flag", arrow(pd.DataFrame({"flag": flag, "y": flag ^ (r.random(1000) < 0.3)}))
        )
        assert fit.error().auc == pytest.approx(fit.error("apparent").auc, abs=0.006)
        assert fit.diagnostics().table["estimate"]["auc"] == pytest.approx(fit.error().auc)


def test_groups_stay_whole():
    """Twenty near copies of each of 40 cases of noise, spread over all the pieces."""
    cases = noise(0, 40, 30).assign(g=lambda d: d.index.map("p{}".format))
    data = pd.concat([cases] * 20, ignore_index=True)
    data.iloc[:, :30] += np.random.default_rng(1).normal(scale=0.05, size=(800, 30))
    plain = sd.lda("y ~ . - g", arrow(data, 5))
    assert plain.error().rate < 0.1
    for error in (
        sd.lda("y ~ .", arrow(data, 5), groups="g").error(),
        plain.error(sd.CV(groups="g")),
    ):
        assert error.conf_int().lower < 0.5 < error.conf_int().upper
        assert "10-fold CV, grouped" in words(error)
        assert "keeps the 40 groups whole" in words(error)


def test_folds_and_groups_that_cannot_be():
    fit = sd.lda(FORMULA, arrow(DATA.assign(one=1)), groups="patient")
    refusals = {"w": "one group on both sides", "one": "at least two folds", "z": "up to 200 folds"}
    for folds, message in (refusals | {"nothing": "no column 'nothing'"}).items():
        with pytest.raises(sd.StatdiscError, match=message):
            fit.error(sd.CV(folds=folds))
    with pytest.raises(sd.StatdiscError, match="groups has missing values"):
        sd.lda("y ~ x2", arrow(DATA), groups="f")


@pytest.mark.parametrize("total", [15, 1234.5, 10_000, 6e6, 1e12])
@pytest.mark.parametrize("terms", ["f + h", "dose + h"])
def test_a_table_of_counts_is_divided_among_the_folds(terms, total):
    """The best rule goes by f, and errs in the shares 0.10, 0.12, 0.04 and 0.03."""
    table = pd.DataFrame({"y": list("aabb") * 2, "f": list("uvuv") * 2, "h": list("ppppqqqq")})
    table["dose"] = (table["f"] == "u") * 2.5
    table["n"] = np.array([0.30, 0.10, 0.12, 0.25, 0.09, 0.04, 0.03, 0.07]) * total
    for method in (sd.lda, sd.multilogit):
        error = method(f"y ~ {terms}", arrow(table), weights="n").error()
        assert error.rate == pytest.approx(0.29, abs=1e-9)


def test_errors_has_what_a_source_allows():
    fit = sd.qda(FORMULA, arrow(PAIR))
    assert fit.errors().table.index.tolist() == ["Apparent", "10-fold CV", "No information"]
    assert "the bootstrap are left out" in words(fit.errors())
    assert passes(fit) == 4


@pytest.mark.parametrize("data", [DATA, PAIR], ids=["three", "two"])
@pytest.mark.parametrize("arguments", ["counts", "groups"])
def test_diagnostics_thresholds_and_sets(arguments, data):
    fits = [sd.lda(FORMULA, d, **ARGUMENTS[arguments]) for d in (arrow(data), data)]
    how = sd.CV(folds="fold")
    found, expected = (fit.diagnostics("b", how).table for fit in fits)
    assert_frame_equal(found[:6], expected[:6], atol=1e-9)
    assert_frame_equal(found, expected, atol=3e-3)
    assert_frame_equal(*(fit.error(how).undecided() for fit in fits), atol=1e-9)
    first, second = (fit.predict_set(data.dropna(), 0.8, True, how=how) for fit in fits)
    assert (first != second).mean(axis=None) < 0.003


def test_the_plots_of_an_estimate():
    fit = sd.multilogit(FORMULA, arrow(PAIR))
    for kind in ("roc", "calibration", "confusion", "errors", "coefficients"):
        assert fit.plot(kind).has_data()


def sample(r, rows, kind):
    """Two normal classes one standard deviation apart, perhaps in groups of five."""
    group = np.arange(rows) // 5
    y = r.integers(2, size=rows // 5)[group] if kind == "groups" else r.integers(2, size=rows)
    X = r.normal(size=(rows, 3))
    X = (X + r.normal(size=(rows // 5, 3))[group]) / 2**0.5 if kind == "groups" else X
    X[:, 0] += y
    frame = pd.DataFrame(X > 0.5 if kind == "flags" else X).add_prefix("x").assign(y=y)
    return frame.assign(g=group) if kind == "groups" else frame


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "draws"),
    [("rows", 60), slowest("rows", 600), slowest("groups", 600), slowest("flags", 600)],
)
def test_intervals_under_hashed_folds_cover(kind, draws):
    r, covered = np.random.default_rng(0), []
    new, fit_to = sample(r, 50_000, kind), partial(sd.lda, "y ~ x0 + x1 + x2")
    for _ in range(draws):
        fit = fit_to(arrow(sample(r, 500, kind), 1), groups="g" if kind == "groups" else None)
        truth, error = fit.error(new), quietly(fit.error)()
        bounds = [error.conf_int(of=of) for of in ("rate", "auc")]
        covered.append(
            [a <= x <= b for (a, b), x in zip(bounds, (truth.rate, truth.auc), strict=True)]
        )
    print(kind, np.mean(covered, axis=0))  # for the manual, with pytest -rP
    assert (np.mean(covered, axis=0) >= 0.95 - 2.5 * (0.0475 / draws) ** 0.5).all()


def test_copies_in_a_source_stay_in_one_fold():
    data = pd.concat([noise(0, 40, 10)] * 4, ignore_index=True)
    assert sd.qda("y ~ .", arrow(data)).error().rate > 0.35
