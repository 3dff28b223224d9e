"""compare, tune and stepwise."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold
from statsmodels.stats.contingency_tables import mcnemar

import statdisc as sd
from tests.support import blobs, dataset, mixed, noise, quietly, reference

IRIS = dataset("iris")


def three(frame):
    return {
        "one": sd.lda("y ~ x1", frame),
        "two": sd.lda("y ~ x1 + x2", frame),
        "tree": sd.tree("y ~ x1 + x2", frame),
    }


def test_compare_ranks_and_makes_the_corrected_t_test():
    frame, scheme = blobs(), sd.CV(5, repeats=2)
    fits = three(frame)
    result = sd.compare(fits, scheme)
    assert result.table["rate"].is_monotonic_increasing
    assert result.table["rate"].to_dict() == {
        name: f.error(scheme).rate for name, f in fits.items()
    }
    rates = pd.DataFrame(
        {name: fit.error(frame.iloc[test]).rate for name, fit in three(frame.iloc[train]).items()}
        for train, test in scheme.split(frame, frame["y"])
    )
    for pair in result.pairs.itertuples():
        d = rates[pair.first] - rates[pair.second]
        se = np.sqrt((1 / 10 + 1 / 4) * d.var())
        assert (pair.difference, pair.se) == pytest.approx((d.mean(), se))
        assert pair.p == pytest.approx(2 * stats.t.sf(abs(d.mean()) / se, 9))
    ordered = result.pairs.sort_values("p")
    holm = np.minimum(np.maximum.accumulate(ordered["p"] * [3, 2, 1]), 1)
    assert_allclose(ordered["p_holm"], holm)


def test_compare_makes_mcnemars_test_on_test_data():
    fits, test = three(mixed(0)), mixed(1)
    test.loc[0, "x2"] = np.nan  # which only some can score, so that none is judged on it
    result = sd.compare(fits, test)
    wrong = {name: (fit.predict(test) != test["y"])[1:] for name, fit in fits.items()}
    for pair in result.pairs.itertuples():
        a, b = wrong[pair.first], wrong[pair.second]
        assert pair.p == pytest.approx(mcnemar(pd.crosstab(a, b).to_numpy()).pvalue)
        assert pair.difference == pytest.approx(a.mean() - b.mean())


def test_compare_refits_to_the_rows_that_all_can_use():
    frame = mixed(0)
    frame.loc[[3, 50], "x2"] = np.nan
    expected = sd.compare(three(frame.dropna())).table
    result = sd.compare(three(frame))
    assert_frame_equal(result.table, expected)
    assert "88 rows" in repr(result)
    apart = three(frame) | {"two": three(frame.dropna())["two"]}
    assert_frame_equal(sd.compare(apart).table, expected)


@pytest.mark.parametrize("how", [KFold(3, shuffle=True), "loo", sd.Bootstrap(5), "apparent"])
def test_a_model_does_not_differ_from_itself(how):
    frame = blobs()
    result = sd.compare([sd.lda("y ~ .", frame), sd.lda("y ~ x2 + x1", frame)], how)
    assert result.pairs[["difference", "p", "p_holm"]].to_numpy().tolist() == [[0, 1, 1]]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda d: sd.lda("g ~ x1", d), "different classes"),
        (lambda d: sd.lda("y ~ x1", d[::-1]), "order of rows"),
        (lambda d: sd.lda("y ~ x1", d.assign(y=d["y"].to_numpy()[::-1])), "response"),
        (lambda d: sd.lda("y ~ x1", d, weights=np.arange(90) + 1), "weights"),
        (lambda d: sd.lda("y ~ x1", d.set_axis(d.index + 100)), "no row in common"),
        (lambda d: sd.lda, "takes fitted models"),
    ],
)
def test_compare_refuses_what_cannot_be_paired(other, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        sd.compare({"a": sd.lda("y ~ x1", mixed(0)), "b": other(mixed(0))})


@pytest.mark.parametrize(
    ("method", "grid"),
    [
        (sd.knn, {"k": [1, 4, 9], "metric": ["euclidean", "manhattan"]}),
        (sd.tree, {"cp": [0.3, 0.05, 0.0], "min_split": [4, 20]}),
        (sd.lda, {"shrinkage": [None, 0.5, "auto"]}),
        (sd.kda, {"bandwidth": [0.2, 1]}),
    ],
)
@pytest.mark.parametrize(
    ("by", "figure", "how"),
    [
        ("error", "rate", sd.CV(4, repeats=2)),
        ("cost", "cost", sd.Subsample(4)),
        ("log_loss", "log_loss", sd.CV(4)),
        ("error", "rate", sd.Bootstrap(4)),
        ("cost", "cost", sd.Bootstrap(4, "oob")),
    ],
)
def test_each_candidate_has_the_figure_of_its_own_fit(method, grid, by, figure, how):
    fit = method("y ~ x1 + x2", mixed(0), priors=[0.5, 0.3, 0.2], costs={("c", "a"): 4})
    tuned = sd.tune(fit, how, by, **grid)
    points = tuned.tuning[list(grid)].to_dict("records")
    assert len(points) == np.prod([len(values) for values in grid.values()])
    expected = [getattr(fit.update(**point).error(how), figure) for point in points]
    assert_allclose(tuned.tuning[by], expected, rtol=1e-9)
    assert expected[points.index(tuned.best)] == pytest.approx(min(expected))
    assert_frame_equal(tuned.predict_proba(), fit.update(**tuned.best).predict_proba())


def test_the_one_standard_error_rule_takes_the_simplest_near_the_least():
    tuned = sd.tune(sd.knn("y ~ .", blobs()), rule="1se", k=range(1, 100, 7))
    table = tuned.tuning
    least = table["error"].min()
    bound = least + np.sqrt(least * (1 - least) / 120)
    assert tuned.best == {"k": table["k"][table["error"] <= bound].max()}
    assert table["error"][table["chosen"]].item() > least


def test_a_tuned_fit_repeats_its_search_in_every_split():
    frame, scheme, grid = mixed(0), sd.CV(3), {"k": [1, 3, 9, 27]}
    tuned = sd.tune(sd.knn("y ~ x1 + x2", frame), **grid)
    proba = pd.concat(
        sd.tune(sd.knn("y ~ x1 + x2", frame.iloc[train]), **grid).predict_proba(frame.iloc[test])
        for train, test in scheme.split(frame, frame["y"])
    )
    assert_allclose(tuned.error(scheme).proba, proba.sort_index())
    text = repr(tuned.summary(scheme))
    assert "repeated inside every split" in text
    assert "optimistic" in text


def test_tuned_neighbours_on_noise_err_half_the_time_under_the_bootstrap():
    fits = [sd.tune(sd.knn("y ~ .", noise(s, 60, 4)), sd.CV(5), k=[1, 3, 9]) for s in range(15)]
    assert np.mean([f.error(sd.Bootstrap(12)).rate for f in fits]) == pytest.approx(0.5, abs=0.05)
    # Copies of a row on both sides of an inner fold would make one neighbour win every time.
    origin = fits[0]._origin
    search, sample = origin.method, origin.sample
    refits = [search.fit(sample.split(s)[0]) for s in sd.Bootstrap(12)._plan(sample).splits]
    assert np.mean([refit.records[0].table["error"][0] for refit in refits]) > 0.3


def test_updating_a_tuned_keyword_fixes_it_and_tuning_again_joins_the_grids():
    tuned = sd.tune(sd.knn("y ~ .", blobs()), k=[1, 15])
    assert not hasattr(tuned.update(k=2), "tuning")
    assert len(tuned.update(metric="manhattan").tuning) == 2
    assert len(sd.tune(tuned, metric=["euclidean", "manhattan"]).tuning) == 4


def test_any_keyword_can_be_tuned():
    forest = sd.fit("y ~ .", blobs(), method=RandomForestClassifier(3))
    assert len(sd.tune(forest, sd.CV(2), max_depth=np.array([1, 3])).tuning) == 2
    sized = sd.tune(sd.stepwise("species ~ .", IRIS), by="log_loss", size=[1, 3])
    assert (sized.best, len(sized.selected)) == ({"size": 3}, 3)


def test_a_candidate_that_fails_is_named_and_passed_over():
    with pytest.warns(sd.StatdiscWarning, match="failed for 1 of 2 candidates"):
        tuned = sd.tune(sd.knn("y ~ .", blobs()), k=[5, 500])
    assert (tuned.best, tuned.tuning["failed"].tolist()) == ({"k": 5}, [0, 10])


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({}, "needs values"),
        ({"kk": [1]}, "Did you mean 'k'"),
        ({"k": []}, "no values"),
        ({"k": [0, 1]}, "k must be"),
        ({"k": [500]}, "No candidate"),
        ({"k": range(1, 10**12)}, "limit"),
        ({"k": [1], "how": "apparent"}, "resampling"),
        ({"k": [1], "by": "accuracy"}, "by must be"),
    ],
)
def test_bad_tuning_is_refused(keywords, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        sd.tune(sd.knn("y ~ .", blobs()), **keywords)


def wilks(frame, response, terms):
    """From determinants, on complete rows."""
    X = pd.get_dummies(frame[list(terms)], drop_first=True, dtype=float)
    within = X - X.groupby(frame[response]).transform("mean")
    return np.linalg.det(within.cov()) / np.linalg.det(X.cov())


def test_stepwise_on_iris_as_stepdisc_prints_it():
    steps = sd.stepwise("species ~ .", IRIS).steps[1:]
    assert steps["term"].tolist() == ["petal_length", "sepal_width", "petal_width", "sepal_length"]
    assert steps["F"].round(2).tolist() == [1180.16, 43.04, 34.57, 4.72]
    assert_allclose(
        steps["wilks"], [wilks(IRIS, "species", steps["term"][:k]) for k in (1, 2, 3, 4)]
    )


@pytest.mark.parametrize("method", [sd.lda, sd.knn, sd.tree, sd.multilogit])
def test_a_factor_enters_whole_with_rs_partial_test(method):
    penguins, held = dataset("penguins").dropna(), ["bill_length_mm", "body_mass_g"]
    formula = "species ~ bill_length_mm + body_mass_g + island"
    step = quietly(sd.stepwise)(formula, penguins, method, force=held).steps.iloc[1]
    found = [1 - step["partial_r2"], *step[["F", "df1", "df2", "p"]]]
    assert_allclose(found, reference("workflows")["island"], rtol=1e-7)


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
@pytest.mark.parametrize("method", [sd.lda, sd.knn])
def test_every_step_takes_the_term_with_the_most_extreme_f(direction, method):
    frame = dataset("credit")[["risk", "checking", "duration", "amount", "age", "job", "housing"]]
    fit = sd.stepwise("risk ~ .", frame, method, direction=direction, enter=0.05, stay=0.05)
    terms = set(frame.columns[1:])

    def p(held, term):  # with two classes, that of the linear regression on the terms
        ratio = wilks(frame, "risk", held | {term}) / (wilks(frame, "risk", held) if held else 1)
        df = {t: frame[t].nunique() - 1 if frame[t].dtype.kind != "i" else 1 for t in terms}
        left = 1000 - 1 - sum(df[t] for t in held | {term})
        return stats.f.sf((1 / ratio - 1) * left / df[term], df[term], left)

    held = terms.copy() if direction == "backward" else set()
    for step in fit.steps[1:].itertuples():
        if step.action == "add":
            assert step.p == pytest.approx(min(p(held, t) for t in terms - held), rel=1e-6)
        else:
            assert step.p == pytest.approx(max(p(held - {t}, t) for t in held), rel=1e-6)
        held ^= {step.term}
        assert step.wilks == pytest.approx(wilks(frame, "risk", held))
    assert set(fit.selected) == held != terms
    assert all(p(held - {term}, term) <= 0.05 for term in held)


def test_a_term_that_others_explain_leaves_again():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    a, b = rng.normal(size=(2, 400)) + y
    frame = pd.DataFrame({"y": y, "a": a, "b": b, "both": a + b + rng.normal(0, 0.7, 400)})
    fit = sd.stepwise("y ~ .", frame)
    assert fit.steps["action"].tolist() == ["start", "add", "add", "add", "drop"]
    assert sorted(fit.selected) == ["a", "b"]


@pytest.mark.parametrize("case", reference("workflows")["stepped"], ids=lambda c: c["direction"])
def test_the_logit_steps_as_in_r(case):
    credit = dataset("credit")
    fit = sd.stepwise(case["formula"], credit, sd.multilogit, case["by"], case["direction"])
    signs = fit.steps["action"][1:].map({"add": "+ ", "drop": "- "})
    assert (signs + fit.steps["term"][1:]).tolist() == case["steps"]
    assert_allclose(fit.steps[case["by"]], case["figures"], rtol=1e-8)
    assert getattr(fit, case["by"]) == pytest.approx(case["figures"][-1])


@pytest.mark.parametrize(("by", "price"), [("aic", 2), ("bic", np.log(178))])
@pytest.mark.parametrize("direction", ["both", "backward"])
def test_the_normal_information_criterion_ends_at_a_local_minimum(by, price, direction):
    wine = dataset("wine")
    fit = sd.stepwise("cultivar ~ .", wine, by=by, direction=direction)

    def criterion(terms):
        return 178 * np.log(wilks(wine, "cultivar", terms)) + price * 2 * len(terms)

    held = set(fit.selected)
    assert fit.steps[by].iloc[-1] == pytest.approx(criterion(held))
    movable = held if direction == "backward" else wine.columns[:-1]
    assert all(criterion(held ^ {term}) > criterion(held) for term in movable)


def test_steps_by_error_have_the_error_of_their_terms():
    fit = sd.stepwise("species ~ .", IRIS, sd.qda, by="error", direction="forward")
    alone = [sd.qda(f"species ~ {term}", IRIS).error().rate for term in IRIS.columns[:4]]
    last = sd.qda(f"species ~ {' + '.join(fit.selected)}", IRIS).error().rate
    assert fit.steps["error"].iloc[[1, -1]].tolist() == pytest.approx([min(alone), last])


def test_all_steps_see_the_same_splits_of_a_shuffling_splitter():
    def steps(seed):
        how = KFold(3, shuffle=True, random_state=seed)
        return sd.stepwise("y ~ .", blobs(), by="log_loss", how=how).steps

    # A generator gives other splits at each call, the first of them those of its seed.
    assert_frame_equal(steps(np.random.RandomState(0)), steps(0))


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
@pytest.mark.parametrize("by", ["wilks", "bic", "log_loss"])
def test_size_forced_terms_and_margins_hold(direction, by):
    frame = mixed(0).assign(**{"no use": np.random.default_rng(5).normal(size=90)})
    options = {"by": by, "direction": direction, "how": sd.CV(3)}
    fit = sd.stepwise("y ~ .", frame, size=2, force="`no use`", **options)
    assert len(fit.selected) == 2
    assert "no use" in fit.selected
    crossed = frame.assign(y=frame["x1"] * frame["no use"] > 0)
    selected = sd.stepwise(
        "y ~ x1 * `no use`", crossed, **options | {"direction": "backward"}
    ).selected
    assert len(selected) == 3


def test_wide_data_steps_as_narrow_data_does():
    wide = noise(0, 60, 1200)
    fit = sd.stepwise("y ~ .", wide, direction="forward", size=4)
    assert_frame_equal(fit.steps, sd.stepwise("y ~ .", wide[["y", *fit.selected]]).steps)
    with pytest.raises(sd.StatdiscError, match="direction='forward'"):
        sd.stepwise("y ~ .", wide, direction="backward")
    with pytest.warns(sd.StatdiscWarning, match="rows were nearly used up"):
        assert len(sd.stepwise("y ~ .", wide).selected) <= 58


def test_selection_on_noise_errs_half_the_time():
    fits = [sd.stepwise("y ~ .", noise(s, 60, 200), direction="forward", size=5) for s in range(20)]
    assert np.mean([fit.error("apparent").rate for fit in fits]) < 0.2
    assert np.mean([fit.error().rate for fit in fits]) == pytest.approx(0.5, abs=0.05)
    assert "are withheld" in " ".join(repr(fits[0].summary()).split())


def test_with_no_term_worth_a_place_the_rule_is_the_priors():
    with pytest.warns(sd.StatdiscWarning, match="only the priors"):
        fit = sd.stepwise("y ~ .", noise(0, 60, 2)[1:], enter=1e-6)
    assert (fit.selected, fit.predict().nunique()) == ([], 1)
    assert fit.summary().tables["Error rates"]["rate"].iloc[0] == pytest.approx(29 / 59)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"force": "petal_lenght"}, "Did you mean 'petal_length'"),
        ({"force": ["petal_length", "petal_width"], "size": 1}, "no room"),
        ({"by": "AIC"}, "Did you mean 'aic'"),
        ({"shrink": 0.5}, "Did you mean 'shrinkage'"),
    ],
)
def test_bad_selection_is_refused(keywords, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        sd.stepwise("species ~ .", IRIS, **keywords)
