"""A fit to a source equals the fit in memory, which other tests hold to R."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import statdisc as sd
from statdisc.families.logit import sandwich
from tests.support import quietly, words
from tests.support.sources import FORMULA, arrow, gap, partitioned, passes, visits

DATA = visits()
MIXED = DATA.sample(frac=1, random_state=0, ignore_index=True)
METHODS = {
    "lda": sd.lda,
    "shrunk lda": partial(sd.lda, shrinkage="auto"),
    "qda": sd.qda,
    "rda": sd.rda,
    "fixed rda": partial(sd.rda, pooling=0, shrinkage=0.2),
    "fisher": partial(sd.fisher, q=1),
    "naive_bayes": sd.naive_bayes,
    "logit": sd.multilogit,
    "ridge": partial(sd.multilogit, penalty=3),
    "firth": partial(sd.multilogit, penalty="firth"),
    "stepwise": partial(sd.stepwise, by="wilks"),
    "stepwise qda": partial(sd.stepwise, method=sd.qda, by="bic", direction="backward"),
    "stepwise logit": partial(sd.stepwise, method=sd.multilogit, by="wilks"),
}
ARGUMENTS = {
    "plain": {},
    "counts": {"weights": "w", "priors": [0.2, 0.3, 0.5], "costs": {("a", "b"): 4}},
    "groups": {"weights": "share", "groups": "patient"},
}


@pytest.mark.parametrize("arguments", ARGUMENTS)
@pytest.mark.parametrize("method", METHODS)
def test_the_rule_and_its_tables_are_those_in_memory(method, arguments):
    fit = partial(METHODS[method], FORMULA, **ARGUMENTS[arguments])
    whole, streamed = fit(DATA), fit(arrow(DATA, [1, 1, 400]))
    assert gap(whole, streamed, DATA) < 1e-9
    assert whole.predict(DATA).equals(streamed.predict(DATA))
    assert repr(whole) == repr(streamed)
    expected, found = whole.summary(None).tables, streamed.summary(None).tables
    assert list(found) == list(expected)
    for title, table in expected.items():
        assert_frame_equal(found[title], table, rtol=1e-7, atol=1e-9, obj=title)


@pytest.mark.parametrize("method", ["lda", "qda", "rda", "naive_bayes", "logit"])
def test_an_offset_costs_no_precision(method):
    far = DATA.assign(x1=DATA["x1"] + 1e9, x2=DATA["x2"] - 1e9)
    fit = partial(METHODS[method], "y ~ x1 + scale(x2) + f")
    assert gap(fit(far), fit(arrow(far, [2, 3, 500, 899])), far) < 1e-9


@pytest.mark.slow
@given(st.lists(st.integers(0, 120), max_size=5), st.sampled_from(["rda", "naive_bayes"]))
def test_any_partitioning_gives_one_answer(cuts, method):
    data, fit = visits(1, 120), partial(METHODS[method], "y ~ x1 + x2 + f", weights="w")
    assert gap(fit(data), fit(arrow(data, sorted(cuts))), data) < 1e-9


def test_means_and_covariance_by_hand():
    data = pd.DataFrame({"y": list("aabbb"), "x": [1.0, 3, 2, 6, 10]})
    fit = sd.lda("y ~ x", arrow(data, 5))
    assert fit.means["x"].tolist() == [2, 6]
    assert fit.covariance.iloc[0, 0] == pytest.approx((2 + 32) / 3)


def test_many_columns_take_the_other_loop():
    X = np.random.default_rng(0).normal(size=(300, 70))
    data = pd.DataFrame(X).add_prefix("x").assign(y=np.arange(300) % 2, w=np.arange(300) % 3)
    fit = partial(sd.rda, "y ~ .", weights="w")
    assert gap(fit(data), fit(arrow(data)), data) < 1e-9


@pytest.mark.parametrize("source", [arrow, partitioned])
def test_a_level_and_a_class_may_first_appear_in_the_last_batch(source):
    late = pd.concat([DATA, DATA[-2:].assign(y=["c", "Z"], f=["a", "u"])], ignore_index=True)
    whole, streamed = (sd.lda("y ~ x1 + f", data) for data in (late, source(late, [0, 300, 900])))
    assert streamed.classes == ["Z", "a", "b", "c"]
    assert_frame_equal(streamed.means, whole.means)


def test_plain_columns_take_one_full_pass_and_a_cross_validation_two_more():
    fit = sd.stepwise("y ~ x1 + x2 + z + f", arrow(DATA))
    assert passes(fit) == 2  # the first reads only y and f
    fit.error()
    assert passes(fit) == 4
    fit.summary()
    assert passes(fit) == 6  # for the rule on all terms


def test_numbers_alone_take_one_pass_if_the_first_piece_has_every_class():
    assert passes(sd.lda("y ~ x1 + x2", arrow(MIXED))) == 1


LATE = {
    "a class": MIXED.assign(y=MIXED["y"].mask(MIXED.index > 890, "late")),
    "a spelling": MIXED.assign(y=MIXED["y"].mask(MIXED.index > 890, " a")),
    "a class without a complete row": pd.concat(
        [MIXED, pd.DataFrame({"y": ["q"]})], ignore_index=True
    ),
    "nothing, but an early class has none": MIXED.assign(
        y=MIXED["y"].mask(MIXED["x1"].isna(), "q")
    ),
}


@pytest.mark.parametrize("case", LATE)
def test_a_wrong_guess_from_the_first_piece_is_put_right(case):
    assert outcome("y ~ x1", arrow(LATE[case])) == outcome("y ~ x1", LATE[case])


TERMS = [
    "center(x2) + standardize(z) + scale(x1, center=1)",
    "I((x2 - mean(x2)) / sd(x2)):z + I(z / z.max()):x2",
    "I(x2 > median(x2)) + I(z < quantile(z, 0.3)) + I(x1 > np.mean(x1) + IQR(x1))",
    "poly(x2, 3) + poly(z, 2, raw=True)",
    "poly(x2, z, degree=2)",
    "ns(x2, df=4) + bs(z, df=5)",
    "bs(z, df=5, Boundary.knots=c(0.5, 6)) + ns(x2, knots=c(0, 1))",
    "cut(x2, 3) + cut(z, c(0, 1, 2, 99))",
    "C(fold) + factor(w) + C(I(fold > 1))",
    "cut(z, quantile(z)) + scale(x2)",
    "as.numeric(factor(year)) + as.integer(C(fold)):z",
    "I((day - day.min()).dt.days) + I(z / z.max())",
    "cut(z, quantile(z), include.lowest=TRUE)",
    "relevel(f, 'w') + factor(fold, labels=c('p', 'q', 'r', 's'))",
    "as.numeric(interaction(f, fold)) + I(as.numeric(f) ** 2)",
    "C(f, Sum) * x2 + interaction(fold, z > 1)",
    "scale(log(x2 + 3)) + sqrt(x1 + 2)",
    "addNA(f) + ifelse(is.na(x1), 0, x1) + f.str.upper():z",
    "scale(cbind(x2, z)) + scale(scale(x1) ** 2)",
]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("terms", TERMS)
def test_terms_learn_what_they_would_in_memory(terms, weights):
    fit = quietly(partial(sd.lda, f"y ~ {terms}", weights=weights))
    data = DATA.assign(
        year=2000 + (DATA.index // 250) ** 2, day=pd.to_datetime(DATA["patient"], unit="D")
    )
    whole, streamed = fit(data), fit(arrow(data, [1, 500]))
    assert (streamed.nobs, streamed.n_dropped) == (whole.nobs, whole.n_dropped)
    assert_frame_equal(streamed.means, whole.means, rtol=1e-9, atol=1e-11)


def test_a_learned_term_is_saved(tmp_path):
    fit = sd.rda("y ~ ns(x2, df=3) + I(z > median(z)) + relevel(f, 'w')", arrow(DATA))
    summary = fit.summary()
    fit.save(tmp_path / "fit.json")
    loaded = sd.load(tmp_path / "fit.json")
    assert gap(loaded, fit, DATA) == 0
    assert repr(loaded.summary()) == repr(summary)


@pytest.mark.parametrize(
    "term",
    ["cr(z, df=3)", "I(z - np.ptp(z))", "I(z > mean(z, trim=0.1))", "I(z - mean(cbind(z, x2)))"],
)
def test_a_term_that_needs_all_rows_says_so(term):
    with pytest.raises(sd.StatdiscError, match=r"term .* needs all rows at once.*fixed numbers"):
        sd.lda(f"y ~ {term}", arrow(DATA, [1]))


def test_a_term_that_looks_at_its_batch_is_refused():
    def centred(x):
        return x - x.mean()

    data = DATA.assign(key=DATA.index // 300, late=DATA["z"] * (DATA.index % 300 > 290))
    for term in ("centred(z)", "z.shift()", "centred(key)", "late.cumsum()"):
        with pytest.raises(sd.StatdiscError, match="depends on the other rows"):
            sd.lda(f"y ~ {term}", arrow(data))


def test_breaks_count_a_weight_as_repeated_rows():
    data, formula = (
        pd.DataFrame({"y": list("ababab"), "z": range(6), "w": [5, 1, 1, 1, 1, 2]}),
        "y ~ cut(z, c(-1, median(z), 9))",
    )
    for source in (data, arrow(data)):
        assert sd.lda(formula, source, weights="w").means.columns[0].endswith("(1,9]]")


def outcome(formula, data, **arguments):
    """What a user sees of a fit: its warnings, and its error or its print and its means."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fit = sd.lda(formula, data, **arguments)
            shown = repr(fit), fit.means.round(9).to_dict()
        except sd.StatdiscError as error:
            shown = str(error)
    return shown, sorted({str(warning.message) for warning in caught})


FIRST = DATA.index == 0  # whose x1 is missing
AWKWARD = {
    "a level only in an incomplete row": ("y ~ x1 + f", DATA.assign(f=DATA["f"].mask(FIRST, "q"))),
    "a class only in an incomplete row": ("y ~ x1", DATA.assign(y=DATA["y"].mask(FIRST, "q"))),
    "empty columns": ("y ~ .", DATA[["y", "x2"]].assign(a=np.nan, b=None)),
    "a constant": ("y ~ c + x2 + one", DATA.assign(c=3.3, one="only")),
    "a combination": ("y ~ x2 + z + I(x2 - z)", DATA),
    "an undefined term": ("y ~ log(x2) + f", DATA),
    "an infinite value": ("y ~ x2", DATA.assign(x2=DATA["x2"].mask(FIRST, np.inf))),
    "one class": ("y ~ x2", DATA.assign(y="a")),
    "no complete row": ("y ~ x2 + a", DATA.assign(a=np.nan)),
    "two spellings": ("y ~ f", DATA.assign(f=DATA["f"].mask(DATA.index > 800, " u"))),
    "padded headers": ("y ~ x2 + f", DATA.assign(f=" " + DATA["f"]).add_prefix(" ")),
    "numbers as text": ("y ~ t", DATA.assign(t="3.5")),
    "dates": ("y ~ .", DATA[["y", "z"]].assign(day=pd.Timestamp("2020-01-01"))),
    "an identifier": ("y ~ .", DATA[["y", "z"]].assign(name=DATA.index.map("p{}q".format))),
    "a numbered identifier": ("y ~ .", DATA[["y", "z"]].assign(case_id=DATA.index * 7 % 901)),
    "row numbers": ("y ~ .", DATA[["y", "z"]].assign(row=DATA.index)),
    "huge integers": ("y ~ n", DATA.assign(n=(DATA["w"].astype("UInt64") * 2**62).mask(FIRST))),
    "a measurement": ("z ~ x2", DATA),
    "an unknown column": ("y ~ x22", DATA),
    "integer classes with a gap": (
        "k ~ x2",
        DATA.assign(k=DATA["fold"].astype("Int8").mask(FIRST)),
    ),
    "flags": ("I(y == 'a') ~ ok", DATA.assign(ok=(DATA["z"] > 1).astype("boolean").mask(FIRST))),
    "an order": ("y ~ f", DATA.astype({"f": pd.CategoricalDtype(["w", "x", "v", "u"], True)})),
}


@pytest.mark.parametrize("source", [arrow, partitioned])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_gets_the_same_answer_and_words(case, source):
    formula, data = AWKWARD[case]
    assert outcome(formula, source(data, [1, 450])) == outcome(formula, data)


@pytest.mark.parametrize(
    "arguments", [{"missing": "raise"}, {"weights": "x2"}, {"weights": "x1"}, {"priors": [1, 2]}]
)
def test_wrong_arguments_get_the_same_words(arguments):
    data = DATA.assign(x1=DATA["x1"].abs())
    assert outcome("y ~ x1 + f", arrow(data, 1), **arguments) == outcome(
        "y ~ x1 + f", data, **arguments
    )


def test_proportions_are_refused():
    data = pd.DataFrame({"p": np.tile([0.25, 0.5], 20), "n": 4, "x": np.arange(40.0)})
    with pytest.raises(sd.StatdiscError, match="holds proportions"):
        sd.multilogit("p ~ x", arrow(data), weights="n")


def test_the_further_tables_of_a_normal_fit():
    whole, streamed = (sd.rda(FORMULA, data, weights="w") for data in (DATA, arrow(DATA)))
    for table in ("normality", "manova", "anova", "distance_tests"):
        assert_frame_equal(getattr(streamed, table)(), getattr(whole, table)(), rtol=1e-8)
    assert streamed.box_m().statistic == pytest.approx(whole.box_m().statistic, rel=1e-9)


@pytest.mark.parametrize("arguments", [{"shrinkage": 0.3}, {"groups": "g"}])
def test_typicality_keeps_its_level(arguments):
    r = np.random.default_rng(0)
    train, new = (
        pd.DataFrame(r.normal(size=(n, 6))).add_prefix("x").assign(y=np.arange(n) % 2)
        for n in (3000, 20_000)
    )
    fit = sd.lda("y ~ . - g", arrow(train.assign(g=np.arange(3000) // 3)), **arguments)
    assert (fit.typicality(new)[0] < 0.05).mean() == pytest.approx(0.05, abs=0.012)


@pytest.mark.parametrize("arguments", [{}, {"groups": "patient", "weights": "w"}])
def test_the_logits_inference(arguments, monkeypatch):
    monkeypatch.setattr(sandwich, "_HELD", 400)  # so that the groups take several passes
    fit = partial(sd.multilogit, "y ~ x1 + poly(x2, 2) + f", reference="b", **arguments)
    whole, streamed = fit(DATA), fit(arrow(DATA, [1, 300]))
    assert_allclose(streamed.cov_params(), whole.cov_params(), rtol=1e-7, atol=1e-10)
    assert_frame_equal(streamed.anova(), whole.anova(), rtol=1e-7)
    assert_frame_equal(streamed.margins(), whole.margins(), rtol=1e-5)


def test_a_logit_without_an_intercept_or_without_terms():
    for formula in ("y ~ x1 + f - 1", "y ~ 1"):
        whole, streamed = (sd.multilogit(formula, data) for data in (DATA, arrow(DATA)))
        assert_allclose(streamed.params, whole.params, atol=1e-9)
        assert_allclose(streamed.bse, whole.bse, rtol=1e-8)


def test_a_logit_takes_a_pass_for_each_newton_step():
    fit = sd.multilogit("y ~ x1 + x2", arrow(MIXED))
    assert passes(fit) == 3 + fit._rule.maximum.steps <= 8  # the sums, the start and the covariance


@pytest.mark.parametrize("terms", ["x2 + rare", "gap"])
def test_separation_is_found(terms):
    data = DATA.assign(
        y=DATA["y"] == "a", rare=DATA.index < 4, gap=DATA["z"] % 1 + 2 * (DATA["y"] == "a")
    )
    said = []
    for source in (data, arrow(data)):
        with pytest.warns(sd.StatdiscWarning, match="separation") as caught:
            assert sd.multilogit(f"y ~ {terms}", source).separated
        said.append(str(caught[0].message))
    assert said[0] == said[1]


def test_update_and_a_given_cutoff():
    whole, streamed = (sd.lda("y ~ . - patient", data, weights="w") for data in (DATA, arrow(DATA)))
    before = passes(streamed)
    assert gap(streamed.update(priors="equal"), whole.update(priors="equal"), DATA) < 1e-9
    assert passes(streamed) == before
    for changes in ({"formula": ". ~ . - x1"}, {"shrinkage": "auto"}, {"weights": None}):
        assert gap(streamed.update(**changes), whole.update(**changes), DATA) < 1e-9
    assert gap(whole.update(data=arrow(DATA[::2])), streamed.update(data=DATA[::2]), DATA) < 1e-9
    cut = [sd.cutoff(fit, "b", at=0.2).error(sd.CV("fold")).rate for fit in (whole, streamed)]
    assert cut[0] == pytest.approx(cut[1], abs=1e-12)


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_measures_from_merged_counts(weights):
    formula, bins = "y ~ f + C(fold) + x1 + z", {"x1": [-1, 0.5, 2], "z": [1.0]}
    whole, streamed = (
        sd.feature_measures(formula, data, bins=bins, weights=weights)
        for data in (DATA, arrow(DATA))
    )
    assert_frame_equal(streamed.joint, whole.joint)
    assert_frame_equal(streamed.table, whole.table)
    assert words(streamed) == words(whole)


def test_a_measure_by_hand_and_with_fractions():
    table = pd.DataFrame({"x": [0, 0, 1, 1], "y": list("abab"), "w": [0.4, 0.03, 0.04, 0.53]})
    assert sd.lp_measure("y ~ x", arrow(table, 4), p=2, bins=None, weights="w") == pytest.approx(
        0.05
    )


def test_a_fits_own_measures():
    whole, streamed = (sd.stepwise("y ~ x1 + z + f", data, size=1) for data in (DATA, arrow(DATA)))
    assert words(streamed.feature_measures(bins=[0, 1])) == words(
        whole.feature_measures(bins=[0, 1])
    )


NEED_ALL_ROWS = {
    "tree": lambda s, fit: sd.tree("y ~ x1", s),
    "knn": lambda s, fit: sd.knn("y ~ x1", s),
    "lasso": lambda s, fit: sd.lasso("y ~ x1", s),
    "robust": lambda s, fit: sd.qda("y ~ x1", s, robust=True),
    "kernels": lambda s, fit: sd.naive_bayes("y ~ x1", s, density="kernel"),
    "stepwise": lambda s, fit: sd.stepwise("y ~ x1", s, by="error"),
    "select": lambda s, fit: sd.select("y ~ x1", s),
    "cuts": lambda s, fit: sd.lp_measure("y ~ x1", s),
    "leave-one-out": lambda s, fit: fit.error("loo"),
    "repeats": lambda s, fit: fit.summary(sd.CV(repeats=2)),
    "cases": lambda s, fit: fit.cases(),
    "new cases": lambda s, fit: fit.cases(s),
    "held-out rows": lambda s, fit: fit.error().proba,
    "plot": lambda s, fit: fit.plot("scores"),
    "tune": lambda s, fit: sd.tune(fit, shrinkage=[0.1, 0.2]),
    "cutoff": lambda s, fit: sd.cutoff(fit, "a"),
    "calibrate": lambda s, fit: sd.calibrate(fit),
    "compare": lambda s, fit: sd.compare([fit, fit]),
    "compare on test data": lambda s, fit: sd.compare([fit, fit], s),
    "classifier": lambda s, fit: sd.Classifier(sd.lda).fit(DATA[["z"]], DATA["y"]).predict(s),
    "permutations": lambda s, fit: fit.permutation_test(),
}


@pytest.mark.parametrize("call", NEED_ALL_ROWS)
def test_what_needs_all_rows_says_so_and_how_to_sample(call):
    source = arrow(DATA)
    with pytest.raises(sd.StatdiscError, match=r"needs all rows at once.*sample\(frac=0.01\)"):
        NEED_ALL_ROWS[call](source, sd.lda("y ~ x1", source))


def test_arguments_by_row_are_refused():
    with pytest.raises(sd.StatdiscError, match="Filter the source"):
        sd.lda("y ~ x1", arrow(DATA), subset=DATA["z"] > 1)
    with pytest.raises(sd.StatdiscError, match="weights must be the name"):
        sd.lda("y ~ x1", arrow(DATA), weights=DATA["w"])
    with pytest.raises(sd.StatdiscError, match="weights must be the name"):
        sd.lda("y ~ x1", frame := partitioned(DATA), weights=frame["w"])
    with pytest.raises(sd.StatdiscError, match="on a new cohort needs all rows"):
        sd.calibrate(sd.lda("y ~ x1", DATA), arrow(DATA))
    outside = DATA["z"].to_numpy()  # noqa: F841
    with pytest.raises(sd.StatdiscError, match=r"'outside' .* column of the source"):
        sd.lda("y ~ x1 + outside", arrow(DATA))
