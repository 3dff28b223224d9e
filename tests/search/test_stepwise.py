"""Stepwise selection, against SAS, R and its definition."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.model_selection import KFold

import statdisc as sd
from tests.support import blobs, dataset, mixed, noise, quietly, reference

IRIS = dataset("iris")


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


def test_stepwise_warns_when_the_rows_are_used_up():
    frame = noise(0, 30, 200)
    with pytest.warns(sd.StatdiscWarning, match=r"holds 2\d columns for 30 rows"):
        sd.stepwise("y ~ .", frame)
    assert len(sd.stepwise("y ~ .", frame, size=5).selected) == 5
