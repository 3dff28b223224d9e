"""The dot leaves out the response, the weights and the groups, however they are given."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import statdisc as sd
from tests.support import survey

d = survey()
target, is_a = d["y"].to_numpy(), d["y"] == "a"
PREDICTORS = ["x1", "x2", "age", "kids", "ok[T.True]"]


def columns_of(fit):
    return list(fit.means.columns)


@pytest.mark.parametrize(
    "response",
    ["d.y", "d$y", "d$`y`", "d['y']", "d[['y']]", "d[[1]]", "d[, 'y']", "d[, 1]", "d.iloc[:, 0]",
     "d.loc[:, 'y']", "d.y.values", "d.y.str.upper()", "factor(d$y)", "factor(d.y)", "survey_$y",
     "as.factor(y)", "target"],
)  # fmt: skip
def test_the_response_stays_out_of_the_dot_however_it_is_spelled(response):
    assert sd.knn(f"{response} ~ .", d).error().rate == pytest.approx(0.425)


@pytest.mark.parametrize(
    "response", ["is_a", "y == 'a'", "I(d.y == 'a')", "ifelse(d$y == 'a', 1, 0)"]
)
def test_so_does_the_column_that_a_response_is_made_of(response):
    assert columns_of(sd.lda(f"{response} ~ .", d)) == PREDICTORS


def test_a_recoded_response_is_left_out_with_a_warning():
    codes = pd.factorize(d["y"])[0] * 7  # noqa: F841
    with pytest.warns(sd.StatdiscWarning, match="leaves out 'y', which is 'codes' recoded"):
        assert columns_of(sd.lda("codes ~ .", d)) == PREDICTORS


@pytest.mark.parametrize("argument", ["weights", "groups"])
@pytest.mark.parametrize("kids", ["kids", d["kids"], d["kids"].tolist()], ids=type)
def test_weights_and_groups_stay_out_of_the_dot_by_any_route(argument, kids):
    direct = sd.lda("y ~ x1 + x2 + age + ok", d, **{argument: "kids"})
    plain, given = sd.lda("y ~ .", d), {argument: kids}
    for fit in (
        sd.lda("y ~ .", d, **given),
        plain.update(**given),
        plain.update(data=d, **given),
        plain.update(". ~ .", **given),
        plain.update(". ~ . + I(x1^2)").update(". ~ . - I(x1^2)").update(**given),
    ):
        assert_frame_equal(fit.means, direct.means)
    assert "kids" not in columns_of(plain.update(**given).update(**{argument: None}))


def test_a_searchs_own_groups_stay_out_of_the_dot():
    how = sd.CV(3, groups="kids")
    assert "kids" not in columns_of(sd.tune(sd.lda("y ~ .", d), how, shrinkage=[0.1, 0.5]))
    chosen = sd.stepwise("y ~ .", d, by="error", how=how, direction="backward")
    assert "of 4 terms" in repr(chosen)


@pytest.mark.parametrize("response", ["ok", "d.ok", "I(!ok)"])
def test_a_new_response_leaves_the_old_right_side(response):
    assert columns_of(sd.lda("y ~ x1 * ok + age", d).update(f"{response} ~ .")) == ["x1", "age"]
