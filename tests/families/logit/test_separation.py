"""The logits where the likelihood has no maximum: the diagnosis, and the finite default."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize
from scipy.special import expit

import statdisc as sd
from statdisc.families.logit import multilogit
from tests.support import blobs, dataset, quietly, shifted, words
from tests.support.sources import arrow

#: No case of level v is of class a.
TABLE = pd.DataFrame({"g": list("uuuvv"), "y": list("abcbc"), "n": [10, 20, 5, 4, 24]})
STAIRS = pd.DataFrame({"y": [1, 1, 1, 2, 3, 3, 4, 4, 4], "x": np.arange(9.0)})


def separated_noise():
    return shifted(40, 5, gap=3)


def test_the_default_is_firths_fit_and_predicts_well():
    with pytest.warns(sd.StatdiscWarning, match="Complete separation.*Firth's fit.*penalty=0"):
        fit = sd.multilogit("y ~ .", separated_noise())
    new = shifted(4000, 5, gap=3, seed=1)
    assert fit.separated and fit.converged
    assert fit.error(new).log_loss == pytest.approx(0.21, abs=0.02)
    assert quietly(fit.update)(penalty=0).error(new).log_loss > 1.5


@pytest.mark.parametrize("source", [pd.DataFrame, arrow])
def test_an_empty_cell_gets_a_half_added_to_every_cell(source):
    with pytest.warns(sd.StatdiscWarning, match="Quasi-complete separation by 'g'"):
        fit = sd.multilogit("y ~ g", source(TABLE), weights="n")
    logs = np.log(np.array([[10, 20, 5], [0, 4, 24]]) + 0.5)
    odds = logs[:, 1:] - logs[:, :1]
    assert_allclose(fit.params, [odds[0], odds[1] - odds[0]], atol=1e-7)


@pytest.mark.parametrize("method", [sd.multilogit, sd.ordinal])
def test_only_the_refits_that_separate_are_firths(method):
    data = pd.DataFrame({"y": [0, 0, 0, 1, 0, 1, 1, 1], "x": np.arange(8.0)})
    held_out = method("y ~ x", data).error("loo").proba
    for row in data.index:
        refit = method("y ~ x", data.drop(row), penalty="firth" if row in (3, 4) else 0)
        assert_allclose(held_out.loc[[row]], refit.predict_proba(data.loc[[row]]), atol=1e-7)


def test_the_refits_of_a_source_are_firths_too():
    data = pd.DataFrame({"y": [0, 0, 0, 1, 0, 1, 1, 1] * 2, "x": np.tile(np.arange(8.0), 2)})
    data["fold"] = [0, 1, 2, 0, 1, 0, 1, 2] * 2
    errors = [sd.multilogit("y ~ x", d).error(sd.CV(folds="fold")) for d in (data, arrow(data))]
    assert errors[1].log_loss == pytest.approx(errors[0].log_loss, rel=1e-6)


def test_one_separated_row_among_many_is_found():
    data = shifted(9000, 2).assign(flag=np.arange(9000) == 4001)
    assert quietly(sd.multilogit)("y ~ .", data).separated
    data.loc[8000, "flag"] = True
    assert not sd.multilogit("y ~ .", data).separated


def test_past_a_size_the_default_is_a_ridge(monkeypatch):
    monkeypatch.setattr(multilogit, "_MOST_FOR_FIRTH", 5)
    with pytest.warns(sd.StatdiscWarning, match="ridge with penalty=1"):
        fit = sd.multilogit("y ~ .", separated_noise())
    assert fit.params.equals(fit.update(penalty=1).params)
    assert "with a ridge of 1" in words(fit)
    limit = quietly(fit.update)(penalty=0)
    assert_allclose(fit.anova()["chi2"], limit.anova()["chi2"], atol=1e-6)


@pytest.mark.parametrize("method", [sd.multilogit, sd.ordinal])
def test_every_report_names_firth_also_after_saving(method, tmp_path):
    fit = quietly(method)("y ~ x", STAIRS)
    fit.save(tmp_path / "fit.json")
    for each in (fit, sd.load(tmp_path / "fit.json")):
        for report in (each, each.summary(None), each.odds_ratios(), each.conf_int()):
            assert "with Firth's penalty" in words(report)
        assert "Firth" in each.plot("coefficients").get_xlabel()
        assert_allclose(each.conf_int(), fit.update(penalty="firth").conf_int())
    assert "Firth" in repr(fit.anova())
    assert method is sd.ordinal or "Firth" in words(fit.wald_test("x"))
    assert "Firth" not in words(method("y ~ x1", blobs().assign(y=np.arange(120) % 3)))


@pytest.mark.parametrize("method", [sd.multilogit, sd.ordinal])
def test_stepwise_goes_by_the_limit_of_the_likelihood(method):
    fit = quietly(sd.stepwise)("y ~ .", STAIRS.assign(y=[0] * 4 + [1] * 5), method, by="aic")
    assert fit.steps["aic"].iloc[-1] == pytest.approx(2 * 2, abs=1e-6)
    assert "Firth" in words(fit)


def test_firths_ordinal_fit_of_two_classes_adds_a_half_to_every_cell():
    with pytest.warns(sd.StatdiscWarning, match="separate some classes.*Firth's fit"):
        fit = sd.ordinal("y ~ g", TABLE.query("y != 'c'"), weights="n")
    assert fit.params.iloc[0] == pytest.approx(np.log(4.5 / 0.5) - np.log(20.5 / 10.5))
    twin = sd.multilogit("y ~ g", TABLE.query("y != 'c'"), weights="n", penalty="firth")
    assert_allclose(fit.anova(), twin.anova(), rtol=1e-6)


def test_firths_ordinal_fit_maximises_its_definition():
    def probabilities(point):  # the slope, the first threshold and the logs of the gaps
        thresholds = point[1] + np.r_[0, np.exp(point[2:]).cumsum()]
        below = expit(thresholds - point[0] * STAIRS[["x"]].to_numpy())
        return np.diff(below, prepend=0, append=1, axis=1)

    def loss(point):
        p, steps = probabilities(point), 1e-5 * np.eye(4)
        D = np.array([probabilities(point + h) - probabilities(point - h) for h in steps]) / 2e-5
        information = np.einsum("anc,bnc->ab", D / p, D)
        return -np.log(p[range(9), STAIRS["y"] - 1]).sum() - np.linalg.slogdet(information)[1] / 2

    best = minimize(loss, [1, 2, 0, 0], jac="3-point", options={"finite_diff_rel_step": 1e-4}).x
    fit = sd.ordinal("y ~ x", STAIRS, penalty="firth")
    assert_allclose(fit.predict_proba(), probabilities(best), atol=1e-4)


@pytest.mark.parametrize("penalty", [1, "ridge", False, [0]])
def test_ordinal_refuses_other_penalties(penalty):
    with pytest.raises(sd.StatdiscError, match="None, 'firth' or 0"):
        sd.ordinal("y ~ x", STAIRS, penalty=penalty)


@pytest.mark.slowest
def test_firths_search_recovers_from_a_nearly_singular_information():
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    fit = quietly(sd.multilogit)("y ~ X", {"y": y[:1200], "X": X[:1200]}, penalty="firth")
    assert fit.converged


def is_separated(X, y):
    """The definition: some direction lowers no margin of a row's class, and raises one."""
    Z, classes = np.c_[np.ones(len(X)), X], np.eye(y.max() + 1)
    margins = np.array(
        [np.kron(classes[r] - rival, z) for z, r in zip(Z, y, strict=True) for rival in classes]
    )
    best = linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1))
    return -best.fun > 1e-6


def test_complete_separation_is_named_and_still_predicts():
    data = blobs()
    data["x1"] += 20 * np.repeat([0, 1, 2], 40)
    with pytest.warns(sd.StatdiscWarning, match="Complete separation by 'x1':.*are withheld"):
        fit = sd.multilogit("y ~ .", data, penalty=0)
    assert fit.separated and not fit.converged
    for withheld in (fit.bse, fit.pvalues, fit.conf_int(), fit.cov_params(), fit.margins()["se"]):
        assert withheld.isna().to_numpy().all()
    assert fit.error("apparent").rate == fit.error("cv").rate == 0
    assert fit.llr == pytest.approx(2 * 120 * np.log(3))
    assert "std err" not in fit.summary(None).as_text()
    assert np.isfinite(fit.update(penalty="firth").bse.to_numpy()).all()


def test_a_dummy_inside_one_class_is_quasi_complete_separation():
    data = blobs().assign(flag=(np.arange(120) < 5).astype(int))
    with pytest.warns(sd.StatdiscWarning, match="Quasi-complete separation by 'flag': in 5 rows"):
        fit = sd.multilogit("y ~ .", data, penalty=0)
    # In the limit those rows are predicted with certainty, and the others fitted without them.
    assert fit.llf == pytest.approx(sd.multilogit("y ~ x1 + x2", data.iloc[5:]).llf, abs=1e-6)


@pytest.mark.parametrize(("name", "kind"), [("penguins", "Complete"), ("iris", "Quasi-complete")])
def test_separated_real_data_has_finite_estimates_under_firth(name, kind):
    with pytest.warns(sd.StatdiscWarning, match=f"^{kind} separation"):
        fit = sd.multilogit("species ~ .", dataset(name))
    firth = fit.update(penalty="firth")
    assert fit.separated and fit.params.equals(firth.params) and fit.pvalues.equals(firth.pvalues)
    assert firth.converged and np.isfinite(firth.bse.to_numpy()).all()
    assert firth.error("apparent").rate < 0.03


def test_one_overlapping_pair_is_not_separation():
    x = np.r_[np.arange(-50.0, 0), 1e-4, -1e-4, np.arange(1.0, 51)]
    assert sd.multilogit("y ~ x", {"y": np.repeat([0, 1], 51), "x": x}).converged


def test_the_diagnosis_agrees_with_the_definition():
    rng, verdicts = np.random.default_rng(0), []
    for trial in range(120):
        classes, rows, columns = rng.integers(2, 5), rng.integers(12, 40), rng.integers(1, 5)
        y = np.arange(rows) % classes
        X = rng.normal(size=(rows, columns)) + rng.normal(size=(classes, columns))[y]
        X = X.round() if trial % 2 else X
        verdicts.append(is_separated(X, y))
        fit = quietly(sd.multilogit)("y ~ X", {"y": y, "X": X})
        assert fit.separated == verdicts[-1], trial
        assert fit.converged and ("Firth" in repr(fit)) == verdicts[-1], trial
        assert quietly(fit.update)(penalty=0).converged != verdicts[-1], trial
    assert 30 < sum(verdicts) < 90
