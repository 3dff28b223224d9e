"""Tables for a paper: headers in words, the user's labels, and `coef_table`."""

import io
import pickle
import re

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest

import statdisc as sd
from tests.support import dataset, hostile, mixed, quietly, shifted, words
from tests.support.methods import METHODS

LOANS = sd.datasets.load("south_german")
FIT = sd.multilogit(
    "risk ~ housing * age + I(duration^2) + factor(persons)", LOANS.assign(persons=LOANS.index % 2)
)
CODE = re.compile(r"\[T\.|P>\|z\||[a-z]_[a-z]")


def word_cells(report, path, *titles):
    report.to_docx(path / "report.docx", *titles)
    tables = docx.Document(path / "report.docx").tables
    return [[[cell.text for cell in row.cells] for row in table.rows] for table in tables]


def test_exports_have_words_and_the_prompt_has_the_names_in_code(tmp_path):
    summary = FIT.summary()
    (table,) = word_cells(summary, tmp_path, "Odds ratios")
    assert table[0][:5] == ["Term", "Odds ratio", "Lower", "Upper", "p"]
    assert {
        "housing: own",
        "housing: rent \N{MULTIPLICATION SIGN} age",
        "persons: 1",
        "duration²",
    } <= {row[0] for row in table}
    for text in (summary.as_html(), summary.as_markdown(), summary.as_latex()):
        assert "Standard error" in text and "T.own" not in text and "ratio" in text
    for text in (repr(summary), summary._repr_html_(), summary.as_csv()):
        assert "housing[T.own]" in text and "odds_ratio" in text


def reports():
    data = mixed(0).assign(site=np.arange(90) % 3, y=lambda d: pd.Categorical(d["y"], ordered=True))
    for name in (
        "lda",
        "rda",
        "plsda",
        "lasso",
        "ordinal",
        "naive_bayes",
        "knn",
        "tree",
        "svm",
        "stepwise",
    ):
        yield quietly(METHODS[name])("y ~ x1 + x2 + g", data, costs={("a", "b"): 2}).summary()
    fit, logit = sd.lda("y ~ x1 + x2", data, priors="equal"), sd.multilogit("y ~ x1 + g", data)
    yield from (
        fit.errors(),
        fit.diagnostics(),
        fit.diagnostics("a", within="site"),
        fit.confusion(),
    )
    yield from (
        fit.error(within="site"),
        sd.compare([fit, fit.update(". ~ x1")]),
        fit.permutation_test(reps=9),
    )
    yield from (
        fit.normality(),
        fit.manova(),
        fit.distance_tests(),
        fit.cases(data[:3]),
        fit.canonical.tests,
    )
    yield from (
        fit.net_benefit("a", thresholds=0.2),
        fit.permutation_importance(),
        fit.feature_measures(),
    )
    yield from (
        logit.margins(),
        logit.anova(by="variable"),
        logit.effects("g"),
        logit.explain(data[:2]),
    )


def test_no_exported_header_or_row_is_a_code_name_and_every_report_takes_labels(tmp_path):
    for report in reports():
        for table in word_cells(report, tmp_path)[bool(report._content().facts) :]:
            assert not [
                text for text in (*table[0], *(row[0] for row in table)) if CODE.search(text)
            ]
        labelled = report.relabel({"x1": "Height"})
        assert [t.shape for t in labelled.tables.values()] == [
            t.shape for t in report.tables.values()
        ]
        assert not [t for t in labelled.tables.values() if "x1" in t.to_string()]
        labelled.to_excel(tmp_path / "report.xlsx")
        assert repr(pickle.loads(pickle.dumps(labelled))) == repr(labelled)


def test_labels_reach_terms_classes_titles_and_notes():
    labels = {
        "age": "Age",
        "duration": "Months",
        "housing": "Home",
        "own": "owned",
        "good": "repaid",
    }
    summary = FIT.summary().relabel(labels | {("persons", 1): "two", "odds_ratio": "OR"})
    ratios = summary.tables["Odds ratios"]
    assert {"Home: owned \N{MULTIPLICATION SIGN} Age", "Months²", "persons: two"} <= set(
        ratios.index
    )
    np.testing.assert_array_equal(ratios, FIT.summary().tables["Odds ratios"])
    assert "OR" in ratios and "Log odds of repaid against bad" in summary.tables
    assert "good" not in words(summary) and "always 'repaid'" in words(summary)
    assert summary.as_text("Log odds of good against bad") == summary.as_text(
        "Log odds of repaid against bad"
    )
    assert "Years" in words(summary.relabel({"age": "Years"})) and "Home" in words(
        summary.relabel({})
    )


def test_a_trees_path_is_in_the_users_words():
    data = pd.DataFrame({"sex": ["f", "m"] * 30, "y": ["a", "b"] * 30})
    path = sd.tree("y ~ sex", data).explain({"sex": "f"})
    row = path.relabel({"sex": "Sex", "f": "Woman"}).tables["Paths"].iloc[-1]
    assert (row["split"], row["value"]) == ("Sex = Woman", "Woman")


def test_a_path_that_the_user_edited_keeps_its_splits():
    data = pd.DataFrame({"sex": ["f", "m"] * 30, "y": ["a", "b"] * 30})
    path = sd.tree("y ~ sex", data).explain({"sex": "f"})
    path["node"], path["split"] = [0, 1], path["split"].replace("root", "All cases")
    del path["value"]
    splits = path.relabel({"sex": "Sex", "f": "Woman"}).tables["Paths"]["split"]
    assert splits.tolist() == ["All cases", "Sex = Woman"]


def test_a_tree_is_listed_in_the_users_words():
    fit = sd.tree("y ~ x1 + g", mixed(0), min_split=5)
    for report in (fit.summary(None), fit.rules()):
        text = words(report.relabel({"x1": "Dose", "g": {"u": "first"}, "a": "Alive"}))
        assert "Dose <" in text and "first" in text and "Alive" in text and "x1 <" not in text


def test_a_users_names_are_not_taken_for_the_packages():
    data = mixed(0).rename(columns={"x1": "p", "x2": "n"})
    data["y"] = data["y"].map({"a": "lower", "b": "middle", "c": "upper"})
    summary = sd.multilogit("y ~ p + n", data, reference="middle").summary()
    labelled = summary.relabel({"p": "Pressure", "n": "Count", "lower": "Poor"}).tables
    assert list(labelled["Odds ratios"]) == ["class", "odds_ratio", "lower", "upper", "p"]
    assert list(labelled["Classes"]) == ["n", "share", "prior"]
    assert list(labelled["Confusion matrix"]) == ["Poor", "middle", "upper"]
    assert "| lower | middle | upper |" in " ".join(summary.as_markdown("Confusion matrix").split())


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"agee": "Age"}, "'agee'.* Did you mean 'age'"),
        ({("housing", "tent"): "Tent"}, "'housing' has no level 'tent'"),
        ({"house": {"own": "Own"}}, "'house'"),
        ({"age": 3}, "must be text"),
        (["age"], "labels must map"),
    ],
)
def test_an_unknown_label_is_named(labels, message):
    for call in (FIT.summary(None).relabel, lambda own: sd.coef_table(FIT, own)):
        with pytest.raises(sd.StatdiscError, match=message):
            call(labels)


def test_a_label_that_could_be_a_class_or_a_level_is_refused():
    fit = sd.multilogit("y ~ x0 + factor(k)", shifted(60, 1).assign(k=np.arange(60) % 3))
    with pytest.raises(sd.StatdiscError, match="Say which"):
        sd.coef_table(fit, {1: "Ill"})
    table = sd.coef_table(fit, {"y": {0: "Well", 1: "Ill"}}).tables["Odds ratios"]
    assert list(table) == ["Ill vs Well"] and "\N{EM SPACE}1" in table.index


def test_coef_table_has_reference_rows_classes_side_by_side_and_the_cases(tmp_path):
    fit = sd.multilogit(
        "housing ~ relevel(risk, 'good') + ns(age, 3) + log(amount) + duration", LOANS
    )
    ratios = fit.odds_ratios(per={"duration": 12})
    labels = {"risk": "Credit", "age": "Age", "rent": "Tenant", "free": "Guest"}
    (table,) = word_cells(sd.coef_table(fit, labels, per={"duration": 12}), tmp_path)

    def cells(term):
        own = ratios.xs(term, level=1)[["odds_ratio", "lower", "upper"]].to_numpy()
        return ["{:.2f} ({:.2f}, {:.2f})".format(*row) for row in own]

    assert table == [
        ["Variable", "Tenant vs Guest", "own vs Guest"],
        ["", "OR (95% CI)", "OR (95% CI)"],
        ["Credit", "", ""],
        ["\N{EM SPACE}good", "1 (reference)", "1 (reference)"],
        ["\N{EM SPACE}bad", *cells("relevel(risk, 'good')[T.bad]")],
        ["Age (42 vs 27)", *cells("age")],
        ["amount (3,972 vs 1,366)", *cells("amount")],
        ["duration (per 12)", *cells("duration")],
        ["Number of cases", "1,000", "1,000"],
    ]


def test_coef_table_sets_models_side_by_side(tmp_path):
    crude = sd.multilogit("risk ~ housing + amount", LOANS[:500:2].combine_first(LOANS[500:]))
    sd.multilogit("risk ~ age + C(housing, Treatment('own'))", LOANS, penalty="firth").save(
        tmp_path / "fit.json"
    )
    report = sd.coef_table(
        {"A": crude, "B": sd.load(tmp_path / "fit.json")}, {"age": "X", "amount": "X"}, p=True
    )
    table = report.tables["Odds ratios"]
    assert list(table) == ["A", "A, p", "B", "B, p"]
    assert [text.strip() for text in table.index] == [
        "housing",
        "free",
        "rent",
        "own",
        "X",
        "X",
        "Number of cases",
    ]
    assert [table.iloc[1, 0], table.iloc[3, 2]] == ["1 (reference)"] * 2
    assert table.iloc[-1].tolist() == ["750", "", "1,000", ""] and table.iloc[5, 0] == ""
    assert len(set(re.findall(r"[\d.]+", table.iloc[4, 0]))) == 3  # near 1, it has more digits
    assert "B: Logistic regression with Firth's penalty" in words(report)
    with pytest.raises(sd.StatdiscError, match="Linear discriminant"):
        sd.coef_table(sd.lda("risk ~ age", LOANS))


def test_coef_table_says_what_each_row_compares(tmp_path):
    data = LOANS.assign(man=LOANS.index % 2, w=1.25)
    line = sd.multilogit("risk ~ age * housing + man", data, weights="w")
    fits = {"Line": line, "Curve": line.update(". ~ ns(age, 2) * housing")}
    report = sd.coef_table(fits, {"man": {0: "f", 1: "m"}}, per={"age": 10})
    (table,) = word_cells(report, tmp_path)
    assert [row[1:] for row in table[:2]] == [["Line", "Curve"], ["good vs bad"] * 2]
    assert {
        "housing at age = 0",
        "housing at age = 33",
        "age (per 10) at housing = free",
        "age (43 vs 33) \N{MULTIPLICATION SIGN} housing: own",
        "man (m vs f)",
    } <= {row[0] for row in table}
    assert "the weights of 1,000 rows" in words(report) and "natural spline with 2 df" in words(
        report
    )
    assert "continued" not in sd.coef_table(line, {"age": "Age " * 12}).as_latex()
    assert "age (as prepared)" in words(
        sd.coef_table(line.update(". ~ age", prepare=sd.prep.log()))
    )
    with pytest.raises(sd.StatdiscError, match="Without an intercept"):
        sd.coef_table(line.update(". ~ 0 + housing"))


def test_labels_stay_text_in_every_format(tmp_path):
    fit = quietly(sd.multilogit)("y ~ .", hostile())
    label = "=HYPERLINK(1)<i>&$\\x|"
    for report in (
        sd.coef_table(fit, {"<b>$_5^$": label}),
        fit.anova().relabel({"<b>$_5^$": label}),
    ):
        assert "<i>" not in report.as_html() and r"\&\$\textbackslash{}x" in report.as_latex()
        assert r"\<i\>\&\$\\x\|" in report.as_markdown() and f"'{label}" in report.as_csv()
        report.to_excel(tmp_path / "table.xlsx")
        cells = [c for sheet in openpyxl.load_workbook(tmp_path / "table.xlsx") for c in sheet["A"]]
        assert [c.data_type for c in cells if c.value == label] == ["s"]
        assert label in [row[0] for row in word_cells(report, tmp_path)[0]]


def test_word_gives_each_name_room_for_a_line(tmp_path):
    from matplotlib.textpath import TextPath

    data = dataset("wine").rename(columns={"alcohol": "WWW_MAXIMUM_MEMORY_WINDOW_MEAN_mm"})
    sd.lda("cultivar ~ .", data).summary().to_docx(tmp_path / "a.docx")
    for table in docx.Document(tmp_path / "a.docx").tables[1:]:
        assert sum(column.width.pt for column in table.columns) < 497
        if (
            "WWW"
            in (
                cell := table.rows[
                    -1
                    if len(table.rows) < 3
                    else 2
                    if table.cell(1, 0).text in ("Constant", "Intercept")
                    else 1
                ].cells[0]
            ).text
        ):
            assert cell.width.pt > TextPath((0, 0), cell.text, 8.5).get_extents().width + 10.8


def test_a_table_is_a_frame_that_prints_its_note_and_exports(tmp_path):
    tests = quietly(sd.lda("y ~ x1", mixed(0), groups=np.arange(90) // 5).anova)()
    assert isinstance(tests, pd.DataFrame) and type(tests.round(2)) is pd.DataFrame
    assert tests.columns.name is None and "On the means of 18 groups" in words(tests)
    assert "On the means" in pickle.loads(pickle.dumps(tests)).as_latex()
    margins = FIT.margins()
    assert margins.loc["bad", "effect"].to_numpy() == pytest.approx(-margins.loc["good", "effect"])
    assert words(margins).count("housing[own - free]") == 1 and "of 'good'" in words(margins)
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(margins.as_csv()), index_col=[0, 1]),
        margins.copy(),
        check_names=False,
    )
    with pd.ExcelWriter(tmp_path / "two.xlsx") as writer:
        tests.to_excel(writer, sheet_name="own")
    assert list(pd.read_excel(tmp_path / "two.xlsx", "own", index_col=0)) == list(tests)
    long = FIT.effects("age")
    assert "[82 rows x 5 columns]" in repr(long) and "95% bounds" in repr(long)
    assert "95% bounds" in long._repr_html_()
