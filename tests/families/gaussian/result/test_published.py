"""Normal rules from published means and covariances."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import chi2

import statdisc as sd
from tests.support import dataset, words

WINE = dataset("wine")
FEW = ["alcohol", "flavanoids", "proline"]
same = partial(assert_frame_equal, check_exact=False, rtol=1e-8, atol=1e-10)


def only(frame, names):
    return frame.assign(**{c: np.nan for c in frame if c not in [*names, "cultivar", "y"]})


def published(separate, **given):
    by_class = WINE.groupby("cultivar")
    own, n = {label: rows.cov(numeric_only=True) for label, rows in by_class}, by_class.size()
    pooled = sum(own[label] * (n[label] - 1) for label in own) / (178 - 3)
    return sd.from_moments(by_class.mean(), own if separate else pooled, **{"counts": n} | given)


@pytest.mark.parametrize("method", [sd.lda, sd.qda])
def test_moments_give_the_rule_and_the_tables_of_their_data(method, tmp_path):
    costs = {("A", "B"): 3}
    fit, rule = method("cultivar ~ .", WINE, costs=costs), published(method is sd.qda, costs=costs)
    rule.save(tmp_path / "rule.json")
    for each in (rule, sd.load(tmp_path / "rule.json")):
        assert type(each) is type(fit) and each.nobs == 178
        same(each.cases(WINE), fit.cases(WINE).drop(columns=["out_of_range", "outside"]))
        same(each.manova(), fit.manova())
        same(each.errors(WINE).table[:1], fit.errors(WINE).table[:1])
        same(
            each.predict_proba(only(WINE, FEW), missing="marginal"),
            fit.predict_proba(only(WINE, FEW), missing="marginal"),
        )
        tables, expected = each.summary().tables, fit.summary(None).tables
        lacking = {"Confusion matrix", "Error by class", "Error rates", "Expected cost"}
        assert expected.keys() - tables.keys() == lacking | (
            {"Box's M test"} if method is sd.lda else set()
        )
        for title, table in tables.items():
            same(table, expected[title])
        assert "Test data" in words(each.summary(WINE))


def test_moments_without_counts_are_exact_and_have_no_tests():
    rule = published(False, counts=None)
    same(rule.predict_proba(WINE), sd.lda("cultivar ~ .", WINE, priors="equal").predict_proba(WINE))
    assert_allclose(rule.typicality(WINE), chi2.sf(rule.mahalanobis(WINE), 13), atol=1e-7)
    assert np.isnan(rule.nobs) and "Wilks" not in repr(rule.summary())
    for test in (rule.anova, rule.manova, rule.distance_tests, lambda: rule.canonical.tests):
        with pytest.raises(sd.StatdiscError, match="counts="):
            test()
    for call in (rule.error, rule.errors, rule.confusion, rule.predict, rule.update):
        with pytest.raises(sd.StatdiscError, match="a rule from moments"):
            call()


def test_a_covariance_may_be_a_triangle_in_another_order_or_stacked():
    fit = sd.qda("cultivar ~ .", WINE[[*FEW, "cultivar"]], priors="equal")
    lower = {
        r: fit.covariance.loc[r].where(np.tri(3, dtype=bool)).iloc[::-1, [1, 2, 0]] for r in "CAB"
    }
    for covariance in (lower, fit.covariance):
        same(sd.from_moments(fit.means, covariance).predict_proba(WINE), fit.predict_proba(WINE))


MEANS = pd.DataFrame({"u": [0, 1], "v": [1, 3]}, ["a", "b"])


def square(values):
    return pd.DataFrame(values, ["u", "v"], ["u", "v"])


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ((MEANS.T, square(np.eye(2))), "The variables are the columns of means"),
        ((MEANS.to_numpy(), np.eye(2)), "must be a pandas frame"),
        ((MEANS.assign(u=[0, None]), np.eye(2)), "finite value for 'u'"),
        ((MEANS.assign(u=["0,5", "1,5"]), np.eye(2)), "as text"),
        ((MEANS, square([[1, 0], [0.5, 1]])), "not symmetric"),
        ((MEANS, square([[1, 1.2], [1.2, 1]])), "not positive definite.*'v'"),
        ((MEANS, np.eye(3)), "square frame on 2 variables"),
        ((MEANS, {"a": np.eye(2)}), "no value for 'b'"),
        ((MEANS, np.eye(2), [0.4, 0.6]), "count of 'a'"),
    ],
)
def test_moments_that_cannot_be_right_are_refused(arguments, cause):
    with pytest.raises(sd.StatdiscError, match=cause):
        sd.from_moments(*arguments)


def test_a_published_rule_takes_a_given_cut_off(tmp_path):
    # With means 1 apart and unit variance, the log odds of "ill" are x - 0.5.
    rule = sd.from_moments(pd.DataFrame({"x": [1, 0]}, ["ill", "well"]), [[1]])
    sd.cutoff(rule, "ill", at=0.2).save(tmp_path / "rule.json")
    edge, loaded = 0.5 + np.log(0.25), sd.load(tmp_path / "rule.json")
    assert loaded.predict({"x": [edge - 1e-6, edge + 1e-6]}).tolist() == ["well", "ill"]
    assert "P('ill') >= 0.2" in repr(loaded.summary())
    assert rule.predict({"x": edge + 1e-6}).tolist() == ["well"]
    with pytest.raises(sd.StatdiscError, match="a rule from moments does not have"):
        sd.cutoff(rule, "ill", sensitivity=0.9)
