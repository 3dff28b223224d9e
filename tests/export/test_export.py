"""Equations, queries and calculators give the answers of `predict`, on the real programs."""

import sqlite3
from contextlib import ExitStack, closing, suppress
from functools import partial

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest

import statdisc as sd
from tests.support import dataset, engines, hostile, mixed, noise, quietly, survey, words
from tests.support.databases import TYPES, database
from tests.support.engines import answers, check
from tests.support.methods import METHODS

UNWRITTEN = ("knn", "kda", "svm", "kernel", "scikit")
WRITTEN = {name: f for name, f in METHODS.items() if not any(word in name for word in UNWRITTEN)}
STAKES = {"priors": [0.5, 0.2, 0.3], "costs": {("a", "b"): 4, ("c", "a"): 2.5}}
TERMS = [
    "log(age) + sqrt(kids) + I(x1^2) + I(1/age) + exp(x2) + abs(x1) + log1p(kids) + log10(age)",
    "I(age^0.5) + I(age^-1) + I(2^x1) + I(age^x2) + I(-x1^3) + I(age %% 7) + I(age %/% 10)",
    "I((x1 - x2) / (age - (kids - 1))) + I(x1 - (x2 - age) * -2) + I(x1 / age / 2)",
    "sin(x1) + cos(x2) + tanh(x1) + atan(x2) + asin(x1 / 9) + sign(x2) + plogis(x1)",
    "floor(x1) + ceiling(x2) + round(age / 2) + trunc(x1 * 3) + floor(log2(kids + 1))",
    "pmax(x1, x2, 0) + pmin(x1, x2, na.rm=TRUE) + x2.clip(-1, 1) + rowMeans(cbind(x1, age))",
    "scale(x1) + center(x2) + I(age - mean(age)) + poly(kids, 2, raw=TRUE) + cbind(age^3, x1^2)",
    "poly(x1, 4)[, -2] + scale(kids)[, 1] + poly(x2, age, degree=2)",
    "bs(x1, df=5) + ns(age, df=3) + bs(x2, degree=1, knots=c(0, 0.5))",
    "cr(x1, df=4, constraints='center') + cc(age, df=4, constraints='center')",
    "te(cr(x1, df=3), cr(x2, df=3), constraints='center')",
    "bcPower(age, 0.3) + yjPower(x1, 0.5) + logit(age) + findInterval(x2, c(-1, 0, 1))",
    "g * x1 + ok + C(h, Sum) + factor(kids)",
    "g:h + x1:x2",
    "relevel(g, 'v') + interaction(ok, h) + as.numeric(h):x1",
    "I(g == 'u') + I(h %in% c('p', 'q')) + I(kids %in% c(1, 2)) + ifelse(ok, x1, x2)",
    "I(x1 > 0 & ok) + I(x2 < 0 | age >= 40) + I(!ok) + xor(x1 > 1, kids != 2)",
    "cut(age, c(0, 30, 50, 100)) + cut(x1, 3) + pd.cut(x2, [-9, 0, 9], right=False)",
    "ifelse(x1 > 0, log(x1), 0) + ifelse(is.na(x2), 0, x2) + np.where(age > 40, age, 40)",
    "toupper(h) + ifelse(x1 > 0, 'up', 'down') + factor(g, levels=c('u', 'v'))",
    "g.map({'u': 1, 'v': 2, 'w': 4}) + x1.fillna(0) + factor(age > 40) + addNA(h)",
    "log(x1 + 1.5) + I(1 / (kids - 4)) + sqrt(x2 + 2)",
]


def people(seed):
    """The survey with a column of text and a Categorical, and other values for each seed."""
    frame, rng = survey(), np.random.default_rng(seed)
    level = np.where(rng.random(120) < 0.5, frame.index // 40, rng.integers(3, size=120))
    return frame.assign(
        x1=frame["x1"] + rng.normal(size=120) * seed,
        g=np.array(list("uvw"))[level],
        h=pd.Categorical(rng.choice(list("pqr"), 120)),
    )


def awkward(rows):
    """New rows, of which the first have gaps, unseen levels and values outside a domain."""
    frame = people(2).iloc[np.arange(rows) * 37 % 120].reset_index(drop=True)
    frame = frame.astype({"g": object, "h": object, "ok": object, "age": float, "kids": float})
    changes = [("x1", None), ("g", "new"), ("g", None), ("h", "new"), ("age", 0), ("x2", None)]
    changes += [("h", None), ("ok", None), ("age", 500), ("kids", 4), ("x1", -1.5), ("g", " u ")]
    for row, (name, value) in zip(range(rows), changes, strict=False):
        frame.loc[row, name] = value
    return frame


@pytest.fixture
def agrees(request):
    """Checks that a fit's equations, and its query on each database here, give its answers."""

    def agrees(fit, frame):
        decisions, proba = answers(fit, frame)
        assert pd.notna(decisions).mean() > 0.4
        for each in databases:
            try:
                check(each.queried(fit, frame), decisions, proba)
            except Exception as error:
                error.add_note(f"on {each.dialect}")
                raise
        unread = frame.columns.difference(list(fit.equations().inputs))
        sound = frame[pd.notna(decisions)].iloc[0]  # equations cannot refuse what they do not read
        check(engines.by_equations(fit, frame), *answers(fit, frame.assign(**sound[unread])))

    with ExitStack() as stack:
        databases = []
        for dialect in TYPES:
            with suppress(pytest.skip.Exception):  # the tests of column types report the skip
                databases.append(stack.enter_context(database(dialect, request)))
        yield agrees


@pytest.mark.parametrize("name", WRITTEN)
def test_every_method_that_can_be_written_out_gives_its_answers(agrees, name):
    fit = quietly(WRITTEN[name])("y ~ x1 + x2 + log(age) + g + h + ok", people(0), **STAKES)
    agrees(fit, awkward(60))


@pytest.mark.parametrize("terms", TERMS, ids=range(len(TERMS)))
@pytest.mark.parametrize("method", [partial(sd.multilogit, penalty=3), sd.naive_bayes])
def test_terms_are_written_with_their_constants(agrees, terms, method):
    learning = people(0)
    learning.loc[[3, 50, 90], "h"] = None
    agrees(quietly(method)(f"y ~ {terms}", learning), awkward(40))


STEPS = {
    "log": [sd.prep.log(1.5), sd.prep.scale("pareto"), sd.prep.adjust("g + ok"), sd.prep.pca(2)],
    "rows": [sd.prep.savgol(3, 2, 1), sd.prep.snv(), sd.prep.screen(2)],
    "clr": [sd.prep.clr(columns=["age", "I(kids + 1)"])],
}


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("method", [sd.lda, sd.tree])
def test_steps_are_written_out(agrees, steps, method):
    learning = people(0).query("x1 > -1.4 and x2 > -1.4")
    fit = quietly(method)("y ~ x1 + x2 + age + I(kids + 1) + h", learning, prepare=STEPS[steps])
    new = awkward(40)
    new.loc[20, ["x1", "x2", "age", "kids"]] = 3, 3, 3, 2
    agrees(fit, new)


IMPUTED = [
    "x1 + x2 + log(age) + g + h + ok + factor(kids)",
    "ns(x1, df=2) + x2:h + I(kids == 2) + I(g == 'u') + ifelse(ok, age, 0) + toupper(g)",
]


@pytest.mark.parametrize("terms", IMPUTED, ids=range(len(IMPUTED)))
@pytest.mark.parametrize("method", [sd.lda, sd.naive_bayes])
def test_the_filling_of_gaps_is_written_out(agrees, terms, method):
    learning, new, rng = people(0), awkward(50), np.random.default_rng(0)
    learning = learning.mask((rng.random(learning.shape) < 0.1) & (learning.columns != "y"))
    new = new.mask((rng.random(new.shape) < 0.3) & (new.index > 12)[:, None])
    agrees(quietly(method)(f"y ~ {terms}", learning, missing="impute"), new)


def test_a_filling_that_cannot_be_written_out_is_named():
    for formula, data in [("y ~ .", noise(0, 90, 31)), ("y ~ x0 + is.na(x1)", noise(0, 90, 2))]:
        with pytest.raises(sd.StatdiscError, match="missing='impute' cannot be written out"):
            sd.lda(formula, data.assign(x1=data["x1"][::3]), missing="impute").equations()


@pytest.mark.slowest
@pytest.mark.parametrize("name, response", [("soybean", "Class"), ("pima", "diabetes")])
@pytest.mark.parametrize("method", [partial(sd.tree, cp=0, min_split=4), sd.c45])
def test_deep_trees_follow_surrogates_and_share_out_incomplete_rows(agrees, name, response, method):
    frame = dataset(name)
    new = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.15)[::5]
    agrees(method(f"{response} ~ .", frame), new)


@pytest.mark.parametrize("method", [sd.lda, partial(sd.multilogit, penalty=0.1)])
def test_the_glass_data_keep_every_decision(agrees, method):
    glass = dataset("glass")
    agrees(method("Type ~ .", glass, costs={("type3", "type1"): 9}), glass)


@pytest.mark.parametrize("method", [sd.lda, sd.qda, sd.multilogit, sd.naive_bayes, sd.tree, sd.c45])
def test_a_cut_off_and_an_offset_of_a_billion_are_written(agrees, method):
    frame = mixed(0).assign(x1=lambda d: d["x1"] + 1e9)
    agrees(sd.cutoff(method("y ~ x1 + x2", frame), "b", sensitivity=0.7), frame)


def test_ties_go_to_the_first_class(agrees):
    frame = pd.DataFrame({"y": list("abab" * 5 + "aaab"), "g": ["u"] * 20 + ["v"] * 4})
    for method in (sd.multilogit, sd.tree):
        assert method("y ~ g", frame).predict({"g": "u"}).item() == "a"
        agrees(method("y ~ g", frame), frame)


@pytest.mark.slow
def test_many_columns_classes_and_levels_are_written_in_parts(agrees):
    rng = np.random.default_rng(0)
    wide = noise(0, 300, 230).assign(
        y=np.arange(300) % 30, g=[f"L{k}" for k in rng.integers(40, size=300)]
    )
    agrees(sd.lda("y ~ .", wide, shrinkage=0.5), wide[:6])
    agrees(quietly(sd.lda)("y ~ x1 + x2", wide.assign(y=np.arange(300) % 140)), wide[:6])


@pytest.mark.parametrize("labels", [[3, 1, 2], [0.5, 1.5, 2.0], [False, True, True], list("aAb")])
def test_labels_keep_their_types(agrees, labels):
    frame = mixed(0).assign(y=lambda d: d["y"].map(dict(zip("abc", labels, strict=True))))
    agrees(quietly(sd.lda)("y ~ .", frame), frame)


def injected():
    frame = hostile().rename(columns={"{~}%": "a\"; DROP TABLE t; --'"})
    changed = {"a|b": "O'Hara\\'); --", "$5": 'say "x"', "<b>": "two  spaces É"}
    return frame.replace(changed).assign(**{"lambda": frame.index % 7, "exp": frame.index % 3})


@pytest.mark.parametrize("method", [sd.lda, sd.naive_bayes, sd.tree])
def test_labels_and_names_that_look_like_code_stay_text(agrees, method):
    agrees(method("y ~ .", injected()), injected())


@pytest.mark.parametrize("names", [{"y": "Decision"}, {"x1": "p_a", "x2": "other"}])
def test_a_query_does_not_pass_off_a_column_of_the_data_as_its_result(names):
    frame = people(0)[["y", "x1", "x2"]].rename(columns=names)
    fit = sd.lda(f"{frame.columns[0]} ~ .", frame)
    found = duckdb.sql(fit.as_sql("frame")).df()
    assert list(found) == [*frame, "rule_decision", "rule_p_a", "rule_p_b", "rule_p_c"]
    assert found["rule_decision"].tolist() == fit.predict().tolist()


def test_a_rule_without_terms_is_its_priors(agrees):
    agrees(quietly(sd.stepwise)("y ~ .", mixed(0), enter=0), mixed(1))
    agrees(sd.tree("y ~ .", mixed(0), max_depth=0), mixed(1))


def test_a_loaded_fit_writes_the_same(tmp_path):
    for terms in TERMS:
        fit = quietly(sd.cutoff)(quietly(sd.naive_bayes)(f"y ~ {terms}", people(0)), "a", at=0.2)
        fit.save(tmp_path / "fit.json")
        loaded = sd.load(tmp_path / "fit.json")
        assert loaded.as_sql("t") == fit.as_sql("t")
        assert repr(loaded.equations()) == repr(fit.equations())


@pytest.mark.slow
def test_calculators_recalculate_to_the_fits_answers(tmp_path):
    frame, odd = people(0), awkward(14)
    formula = "y ~ x1 + x2 + log(age) + g + h + ok"
    methods = [sd.lda, sd.qda, sd.multilogit, sd.naive_bayes, partial(sd.tree, min_split=6), sd.c45]
    jobs = [(method(formula, frame, **STAKES), odd[k % 2 :: 2]) for k, method in enumerate(methods)]
    jobs += [(sd.cutoff(sd.lda(formula, frame), "c", at=0.1), odd[10:])]
    jobs += [
        (quietly(sd.naive_bayes)(f"y ~ {terms}", frame), odd.iloc[[k % 12, 13]])
        for k, terms in enumerate(TERMS)
    ]
    gappy = frame.assign(x1=frame["x1"][::3], g=frame["g"][5:])
    steps = [sd.prep.log(9), sd.prep.savgol(3), sd.prep.snv(), sd.prep.adjust("h"), sd.prep.pca(2)]
    jobs += [(sd.lda(formula, gappy, missing="impute", prepare=steps), odd[:9])]
    jobs += [(sd.lda("y ~ .", injected()), injected()[:5])]
    cased = mixed(0).replace({"u": "V", "w": "v*"})  # which Excel's own lookups would confuse
    jobs += [(quietly(sd.naive_bayes)("y ~ g", cased), cased.drop_duplicates("g"))]
    for (fit, new), found in zip(jobs, engines.by_workbook(tmp_path, jobs), strict=True):
        unasked = [name for name in new if name not in fit.equations().inputs]
        check(found, *answers(fit, new.assign(**{c: frame[c][0] for c in unasked if c in frame})))


def test_a_calculator_has_lists_and_holds_no_case(tmp_path):
    fit = sd.cutoff(sd.multilogit("y ~ x1 + g + ok", people(0)), "a", specificity=0.9)
    fit.error()
    fit.to_excel(tmp_path / "rule.xlsx")
    book = openpyxl.load_workbook(tmp_path / "rule.xlsx")
    sheet, lists = book["Calculator"], {}
    for rule in sheet.data_validations.dataValidation:
        name = sheet.cell(min(rule.sqref.ranges, key=lambda r: r.min_row).min_row, 1).value
        cells = book["Lists"][rule.formula1.removeprefix("Lists!")] if rule.type == "list" else []
        lists[name] = [cell.value for (cell,) in cells]
    assert lists == {"x1": [], "g": ["u", "v", "w"], "ok": ["FALSE", "TRUE"]}
    assert [row[1].value for row in sheet if row[1].fill.fill_type] == [None] * 3
    text = " ".join(str(row[0]) for row in sheet.values)
    assert f"{fit.threshold:.4g}" in text
    assert f"Held-out error: {fit.error().rate:.4f}" in text


def test_the_calculator_of_a_cut_off_states_its_held_out_accuracy(tmp_path):
    fit = sd.cutoff(sd.lda("y ~ x1 + x2", people(0)), "b", sensitivity=0.8)
    counts = fit.confusion("cv").table
    fit.to_excel(tmp_path / "rule.xlsx")
    lines = [cell.value for cell in openpyxl.load_workbook(tmp_path / "rule.xlsx").active["A"]]
    cleared = 1 - counts["b"].drop("b").sum() / counts.drop("b").to_numpy().sum()
    assert lines[-2:] == [
        f"Sensitivity: {counts.loc['b', 'b'] / counts.loc['b'].sum():.4f}, by 10-fold CV",
        f"Specificity: {cleared:.4f}, by 10-fold CV",
    ]


def test_databases_read_no_text_or_nan_as_a_number():
    fit = sd.naive_bayes("y ~ x1 + x2", mixed(0))
    expected = fit.predict_proba({"x1": [1.5, None], "x2": [1, 1]})["a"].tolist()
    with closing(sqlite3.connect(":memory:")) as connection:  # as its import of a CSV file has them
        connection.execute("CREATE TABLE t (x1 TEXT, x2 TEXT)")
        connection.executemany("INSERT INTO t VALUES (?, '1')", [["1.5"], [""], ["1,5"], ["abc"]])
        found = [row[3] for row in connection.execute(fit.as_sql("t", "sqlite"))]
        assert found == pytest.approx([*expected, None, None])
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            connection.execute(sd.lda("y ~ g", mixed(0)).as_sql("t", "sqlite"))
    with duckdb.connect() as connection:
        connection.execute("CREATE SCHEMA s; CREATE TABLE s.t (x1 DOUBLE, x2 DECIMAL(3, 1))")
        connection.execute("INSERT INTO s.t VALUES (1.5, 1), ('nan', 1), ('inf', 1)")
        found = [row[3] for row in connection.execute(fit.as_sql(("s", "t"))).fetchall()]
        assert found == pytest.approx([*expected, None])


def test_the_work_of_sqlite_grows_in_step_with_the_rows_of_a_view():
    query, ticks = sd.lda("y ~ .", noise(0, 50, 3)).as_sql("v", "sqlite"), []
    for rows in (300, 1200):
        with closing(sqlite3.connect(":memory:")) as connection:
            noise(1, rows, 3).to_sql("t", connection, index=False)
            connection.execute("CREATE VIEW v AS SELECT * FROM t")
            connection.set_progress_handler(partial(ticks.append, rows), 100)  # instructions
            assert len(connection.execute(query).fetchall()) == rows
    assert 3 < ticks.count(1200) / ticks.count(300) < 5


@pytest.mark.parametrize("name", sorted(METHODS.keys() - WRITTEN.keys()))
def test_the_other_methods_say_why_not(name, tmp_path):
    fit, why = METHODS[name]("y ~ .", mixed(0)), "is code" if "scikit" in name else "learning rows"
    for export in (
        fit.equations,
        lambda: fit.as_sql("t"),
        lambda: fit.to_excel(tmp_path / "a.xlsx"),
    ):
        with pytest.raises(sd.StatdiscError, match=f"cannot be written out, as this rule.*{why}"):
            export()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "term, cause",
    [
        ("x1.apply(lambda v: v**3)", "Python code"),
        ("qnorm(age / 100)", r"qnorm\(\)"),
        ("round(x1, 1)", "round"),
        ("nchar(note)", "not known in advance"),
    ],
)
def test_a_term_without_a_written_form_is_named(term, cause):
    frame = people(0).assign(
        note=lambda d: [f"{'long ' * (row % 3)}text {row}" for row in range(len(d))]
    )
    with pytest.raises(sd.StatdiscError, match=f"cannot be written out.*{cause}.*Make the term"):
        sd.naive_bayes(f"y ~ {term}", frame).as_sql("t")


@pytest.mark.parametrize("term", ["toupper(g)", "I(g == h)", "I(g > 'u')"])
def test_a_term_of_a_factors_labels_is_written_as_a_table(agrees, term):
    frame = people(0).assign(h=lambda d: d["h"].map({"p": "u", "q": "v", "r": "w"}))
    agrees(sd.naive_bayes(f"y ~ {term}", frame), frame)


def test_what_a_program_cannot_take_is_refused(tmp_path):
    fit = sd.lda("y ~ .", mixed(0))
    twins = sd.lda("y ~ .", mixed(0).rename(columns={"x2": "X1"}))
    long = sd.lda("y ~ .", mixed(0).replace({"a": "a" * 70}))
    for call, cause in [
        (lambda: fit.as_sql("t", "oracle"), "dialect must be one of"),
        (lambda: fit.as_sql(mixed(0)), "table must be a name"),
        (lambda: twins.as_sql("t", "sqlite"), "differ only in case"),
        (lambda: long.as_sql("t", "postgres"), "63 bytes"),
        (lambda: fit.to_excel(tmp_path / "rule.xls"), "must end in .xlsx"),
        (lambda: fit.to_excel(tmp_path / "no" / "rule.xlsx"), "cannot be written"),
        (lambda: sd.rda("y ~ .", noise(0, 20, 900)).equations(), "300,000 numbers"),
        (
            lambda: sd.lda("y ~ .", noise(0, 20, 1700), shrinkage=0.5).as_sql("t", "postgres"),
            "1,600",
        ),
    ]:
        with pytest.raises(sd.StatdiscError, match=cause):
            call()


def test_equations_are_those_worked_out_by_hand():
    """Means 0 and 2 with variance 1 give log odds of 2 x - 2, and the priors add log 3."""
    rule = sd.from_moments(pd.DataFrame({"x": [0, 2]}, ["a", "b"]), [[1]], priors=[0.25, 0.75])
    decision, _, p = engines.by_equations(rule, pd.DataFrame({"x": [0.7]}))[0]
    assert (decision, np.log(p / (1 - p))) == ("b", pytest.approx(2 * 0.7 - 2 + np.log(3)))
    assert "Priors: a 0.25, b 0.75" in words(rule.equations())


def test_no_line_of_the_equations_is_cut_short():
    equations = sd.lda("y ~ ns(x1, df=4)", mixed(0)).equations()
    assert equations.code in repr(equations)
