"""The summary's header, notes and digits."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from tests.support import dataset, mixed, noise, quietly, shifted, words
from tests.support.methods import METHODS
from tests.support.two_arms import visits

PIMA = dataset("pima").dropna()
FORMULA = "diabetes ~ glucose + mass + age"


def printed(report, title):
    """A table as a reader would type it in."""
    rows = [
        line.strip("| ").split(" | ")
        for line in report.as_markdown(title).splitlines()
        if line[:1] == "|"
    ]
    head, _, *body = ([cell.strip() for cell in row] for row in rows)
    return pd.DataFrame(body, columns=head).set_index(head[0])


def test_the_header_answers_first():
    fit = sd.lda(FORMULA, PIMA)
    error, lines = fit.error(), repr(fit.summary()).splitlines()[2:6]
    assert [" ".join(line.split()) for line in lines] == [
        "Held-out error: {:.4f} (95%: {:.4f} to {:.4f}), by 10-fold CV".format(
            error.rate, *error.conf_int()
        ),
        f"Apparent error: {fit.error('apparent').rate:.4f}",
        f"Best constant rule: {130 / 392:.4f} (always 'neg')",
        "AUC: {:.4f} (95%: {:.4f} to {:.4f}), by 10-fold CV".format(
            error.auc, *error.conf_int(of="auc")
        ),
    ]
    assert "AUC" not in repr(sd.lda("y ~ .", mixed(0)).summary())


def test_a_confusion_table_prints_totals_and_row_percentages():
    confusion = sd.lda("species ~ .", dataset("iris")).confusion()
    expected = "versicolor 0 48 2 50 row % 0.0 96.0 4.0 100.0 virginica 0 1 49 50"
    assert f"{expected} row % 0.0 2.0 98.0 100.0 Total 50 49 51 150" in words(confusion)
    assert confusion.tables["Confusion matrix"].shape == (3, 3)


@pytest.mark.parametrize(
    "name, response", [("glass", "Type"), ("vehicle", "Class"), ("wine", "cultivar")]
)
def test_the_tables_reproduce_every_decision_and_score(name, response):
    frame = dataset(name)
    fit = sd.lda(f"{response} ~ .", frame)
    X = np.c_[np.ones(len(frame)), frame.drop(columns=response)]
    functions = fit.summary(None).tables["Classification functions"]
    assert functions.columns[(X @ functions.to_numpy()).argmax(1)].tolist() == [*fit.predict()]
    scores = X[:, 1:] @ fit.canonical.coefficients + fit.canonical.constants
    assert_allclose(scores, fit.transform(), atol=1e-9)


def test_printed_coefficients_have_a_readers_digits():
    fit = sd.multilogit("risk ~ amount + age", dataset("credit"))
    cells = printed(fit.summary(None), "Log odds of good against bad")["Coefficient"]
    assert_allclose(cells.astype(float), fit.params["good"], rtol=0.005)
    assert max(len(cell.partition("e")[0].strip("-0.")) for cell in cells) <= 5


def test_functions_say_when_they_are_not_the_whole_rule():
    fit = sd.lda(FORMULA, PIMA)
    assert "equations()" not in words(fit.summary(None))
    assert "depends on the costs" in words(fit.update(costs={("pos", "neg"): 3}).summary(None))
    assert "depends on the cut-off" in words(sd.cutoff(fit, "pos", at=0.3).summary(None))


def test_digits_round_the_print_and_not_the_tables():
    summary = sd.lda("species ~ .", dataset("iris")).summary(None, digits=2)
    assert printed(summary, "Group means").iloc[0].tolist() == ["5.0", "5.9", "6.6"]
    assert printed(summary, "Tests of equal means").iloc[0].tolist() == [
        "0.38",
        "120",
        "2",
        "147",
        "\\<0.0001",
    ]
    assert summary.tables["Group means"].iloc[0, 0] == pytest.approx(5.006)


def test_a_summary_says_why_its_auc_is_missing_or_below_a_half():
    assert "AUC is withheld" in words(sd.lda("arm ~ x1", visits(8), groups="subject").summary())
    stump = sd.tree("arm ~ x1", visits(25), groups="subject", cp=1)
    assert stump.error().auc < 0.49
    assert "An AUC below 0.5" in words(stump.summary())


def test_fisher_says_when_its_equal_priors_matter():
    assert "equal by default" in words(sd.fisher("arm ~ x1", visits()[:90]).summary())
    assert "equal by default" not in words(sd.fisher("arm ~ x1", visits()).summary())


def test_zero_is_written_without_a_sign_or_a_remainder():
    data = pd.DataFrame({"y": list("aaaabbbb"), "x": [0, 1, 2, 4, 3, 5, 6, 8]})
    fit = sd.lda("y ~ x + z", data.assign(z=[1, -1, 1, -1, -1, 1, -1, 1] + data["x"] * 1e-9))
    assert [text.get_text().strip() for text in fit.plot().texts] == ["0"]
    tiny = quietly(sd.multilogit)("y ~ x", data.assign(x=[0, 1, 2, 3, 0, 1, 2, 3 - 1e-6]))
    assert "-0.00 " not in words(tiny.summary(None))


def separation(ax):
    """The share of the drawn points' variance that lies between the classes."""
    parts = [np.asarray(part.get_offsets()) for part in ax.collections[:3]]
    return (
        1 - np.mean([part.var(axis=0).sum() for part in parts]) / np.vstack(parts).var(axis=0).sum()
    )


@pytest.mark.parametrize(
    "method",
    [
        lambda *given: sd.lda(*given, shrinkage="auto"),
        lambda *given: sd.plsda(*given, components=3),
        lambda *given: sd.stepwise(*given, size=12),
    ],
)
def test_on_wide_noise_the_summary_warns_and_the_plot_holds_rows_out(method):
    fit = method("y ~ .", noise(0, 60, 300).assign(y=np.arange(60) % 3))
    assert "With 300 columns for 60 cases, even shuffled" in words(fit.summary(None))
    assert (
        separation(fit.plot("scores")) < 0.2 < 0.7 < separation(fit.plot("scores", held_out=False))
    )


def test_real_separation_survives_being_held_out():
    fit = sd.lda("cultivar ~ .", sd.datasets.load("wine"))
    own, held = (
        np.vstack([part.get_offsets() for part in fit.plot(**options).collections[:3]])
        for options in ({}, {"held_out": True})
    )
    assert_allclose(own, fit.transform())
    assert 0.01 < np.abs(held - own).mean() < 0.2
    assert "no evidence" not in words(fit.summary(None))


@pytest.mark.parametrize("name", METHODS)
def test_a_printed_fit_shows_its_rule_on_about_a_screen_without_resampling(name):
    wine = dataset("wine").astype({"cultivar": pd.CategoricalDtype(ordered=True)})
    fit = quietly(METHODS[name])("cultivar ~ .", wine)
    text = repr(fit)
    assert len(text.splitlines()) <= 75 and fit._origin.estimates == {}
    for shown in (text, fit._repr_html_()):
        assert ("flavanoids" in shown or "proline" in shown) == (
            name not in ("radial svm", "scikit-learn")
        )


def test_a_printed_lda_has_what_mass_prints():
    text = words(sd.lda("species ~ .", dataset("iris")))
    assert "sepal_length 5.0060 5.9360 6.5880" in text and "sepal_length 0.8294 0.0241" in text
    assert "Proportion of trace: LD1 0.9912, LD2 0.0088" in text


@pytest.mark.parametrize("more", [{}, {"priors": [0.9, 0.1]}, {"costs": {("pos", "neg"): 3}}])
def test_a_summary_prints_each_figure_once_and_keeps_every_table(more):
    fit = sd.multilogit(FORMULA, PIMA, **more)
    summary = fit.summary()
    text, lead = words(summary), repr(summary).splitlines()[2].split(":")[1].split()[0]
    assert text.startswith("Logistic regression") and text.count(lead) == 1
    assert text.count("<0.0001") == 1 + (fit.pvalues["pos"] < 1e-4).sum()  # and the overall test
    assert "p" in summary.tables["Odds ratios"] and "Error by class" in summary.tables
    assert "0.0" in summary.as_text("Error rates")


def test_two_classes_have_no_mirror_image():
    lasso = sd.lasso(FORMULA, PIMA, penalty=0.01)
    slope = lasso.params.loc["glucose"].diff().iloc[1]
    assert f"glucose {slope:.4f} " in words(lasso) and f"{-slope / 2:.4f}" not in words(lasso)
    margins = sd.multilogit(FORMULA, PIMA).plot("margins")
    assert [text.get_text() for text in margins.get_legend().texts] == ["pos"]


@pytest.mark.parametrize("method", [sd.lda, sd.multilogit, sd.ordinal, sd.plsda])
def test_the_equations_of_two_classes_are_one_score_and_one_cut_off(method):
    fit = method("diabetes ~ glucose + ns(age, 3)", PIMA, costs={("pos", "neg"): 4})
    code = fit.equations().code
    assert code.count("score = ") == 1 and "score_" not in code and not re.search("e-1[0-9]", code)
    assert f"> {np.log(1 / 4):.11f} else" in code
    assert "'pos' if score > -1.38629, and otherwise 'neg'" in words(fit.equations())
    for row, expected in zip(
        PIMA.dropna().to_dict("records"), fit.predict(PIMA.dropna()), strict=True
    ):
        exec(f"from math import *\n{code}", row)
        assert row["decision"] == expected


@pytest.mark.parametrize("term", ["ns(round, 5)", "rcs(round, 5)", "bs(round, 6)"])
def test_dropping_rounding_noise_spares_a_skewed_variables_spline(term):
    data = shifted(2000, 1).assign(round=lambda d: np.exp(2.5 * d["x0"]))
    fit = quietly(sd.multilogit)(f"y ~ {term}", data)
    equations = fit.equations()
    assert not re.search(r"0\.9{10}|1\.0{10}", equations.code)
    code = compile(f"from math import *\n{equations.code}", "rule", "exec")
    for value, expected in zip(data["round"][::9], fit.predict_proba()[1][::9], strict=True):
        exec(code, row := {equations.inputs["round"]: value})
        assert row["p_1"] == pytest.approx(expected, abs=1e-9)


def test_a_tie_in_the_equations_goes_to_the_first_class():
    fit = sd.lda("y ~ x", {"y": list("aaabbb"), "x": [0.1, 0.2, 0.3, 0.5, 0.6, 0.7]})
    exec(f"from math import *\n{fit.equations().code}", row := {"x": 0.4})
    assert row["decision"] == fit.predict({"x": 0.4}).item() == "a"
