"""Normal rules on the columns that an incomplete row has."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import statdisc as sd
from tests.support import dataset, mixed, noise, quietly, reference

WINE = dataset("wine")
FEW = ["alcohol", "flavanoids", "proline"]
NORMAL = {
    "lda": sd.lda,
    "qda": sd.qda,
    "shrunk": partial(sd.lda, shrinkage=0.3),
    "rda": partial(sd.rda, pooling=0.5, shrinkage=0.2),
    "pooled": partial(sd.rda, pooling=0.5, shrinkage=None),
    "reduced": partial(sd.fisher, q=1),
}
same = partial(assert_frame_equal, check_exact=False, rtol=1e-8, atol=1e-10)


def only(frame, names):
    return frame.assign(**{c: np.nan for c in frame if c not in [*names, "cultivar", "y"]})


@pytest.mark.parametrize("name", ["lda", "qda"])
def test_a_marginal_rule_is_rs_fit_to_the_columns_present(name):
    found = NORMAL[name]("cultivar ~ .", WINE).predict_proba(
        only(WINE[::6], FEW), missing="marginal"
    )
    assert_allclose(found, reference("decisions")["fewer"][name], atol=1e-10)


@pytest.mark.parametrize("name", NORMAL)
@pytest.mark.parametrize(
    "more", [{}, {"weights": np.arange(89) % 2 + 1}, {"groups": np.arange(89) % 15}]
)
def test_each_row_gets_the_refit_on_its_own_columns(name, more):
    method = partial(NORMAL[name], priors=[0.2, 0.3, 0.5], costs={("A", "B"): 3}, **more)
    fit, sets = (
        method("cultivar ~ .", WINE[::2]),
        [FEW, ["hue"], list(WINE.columns.drop("cultivar"))],
    )
    parts = [only(WINE[1::2][k::3], names) for k, names in enumerate(sets)]
    new = pd.concat(parts).sort_index()
    cases = quietly(fit.cases)(new, missing="marginal")
    for part, names in zip(parts, sets, strict=True):
        refit = method(f"cultivar ~ {' + '.join(names)}", WINE[::2])
        for member in ("predict_proba", "mahalanobis", "typicality"):
            same(
                getattr(fit, member)(new, missing="marginal").loc[part.index],
                getattr(refit, member)(part),
            )
        own = cases.loc[part.index]
        same(own.drop(columns=["columns_used", "rule_error"]), refit.cases(part).copy())
        assert set(own["columns_used"]) == {len(names)}
        assert_allclose(own["rule_error"], quietly(refit.error)().rate)


def test_a_wide_shrunk_rule_is_marginalised_too():
    frame, names = noise(0, 20, 60), [f"x{j}" for j in range(40)]
    fit, refit = (sd.lda("y ~ .", f, shrinkage=0.4) for f in (frame, frame[[*names, "y"]]))
    new = noise(1, 9, 60)
    same(fit.predict_proba(only(new, names), missing="marginal"), refit.predict_proba(new))


def test_a_missing_variable_takes_all_its_columns_with_it():
    fit, new = sd.lda("y ~ g * x1 + poly(x2, 2)", mixed(0)), mixed(1)
    for absent, rest in [("g", "x1 + poly(x2, 2)"), ("x2", "g * x1")]:
        expected = sd.lda(f"y ~ {rest}", mixed(0)).predict_proba(new)
        same(fit.predict_proba(new.assign(**{absent: None}), missing="marginal"), expected)
        with pytest.warns(
            sd.StatdiscWarning, match=f"no column '{absent}', which counts as missing"
        ):
            same(fit.predict_proba(new.drop(columns=absent), missing="marginal"), expected)
    assert fit.predict(only(new, []), missing="marginal").isna().all()


def test_the_error_of_a_rows_rule_repeats_the_search_and_the_cut_off():
    frame = WINE.assign(fold=np.arange(178) % 3)

    def rule(rows):
        return sd.cutoff(sd.stepwise("cultivar ~ . - fold", rows, size=4), "B", sensitivity=0.9)

    fit, wrong = rule(frame), 0
    gone = {fit.selected[0]: np.nan}
    for k in range(3):
        test = frame[frame["fold"] == k]
        decided = rule(frame[frame["fold"] != k]).predict(test.assign(**gone), missing="marginal")
        wrong += (decided != test["cultivar"]).sum()
    cases = fit.cases(frame[:1].assign(**gone), how=sd.CV("fold"), missing="marginal")
    assert cases["rule_error"].item() == pytest.approx(wrong / 178)


def test_the_fits_own_incomplete_rows_are_judged_as_new_ones():
    penguins = sd.datasets.load("penguins").set_axis(np.arange(344) // 2)
    fit = sd.lda("species ~ bill_length_mm + bill_depth_mm + sex", penguins)
    cases, gaps = fit.cases(missing="marginal"), penguins["sex"].isna().to_numpy()
    same(cases[~gaps][fit.cases().columns], fit.cases().copy(), check_dtype=False)
    new = fit.cases(penguins[gaps], missing="marginal").drop(columns=["out_of_range", "outside"])
    same(cases[gaps][new.columns], new, check_dtype=False)
    assert cases["decision"].isna().sum() == 2  # the birds that were not measured at all


def test_marginal_answers_survive_saving(tmp_path):
    fit, new = sd.qda("cultivar ~ .", WINE), only(WINE[::9], FEW)
    cases = fit.cases(new, missing="marginal")
    fit.save(tmp_path / "fit.json")
    loaded = sd.load(tmp_path / "fit.json")
    same(loaded.cases(new, missing="marginal"), cases)
    with pytest.warns(sd.StatdiscWarning, match="not asked about before saving"):
        assert loaded.cases(only(new, FEW[:2]), missing="marginal")["rule_error"].isna().all()
    on_test = loaded.cases(new, how=WINE, missing="marginal")["rule_error"]
    assert_allclose(on_test, sd.qda("cultivar ~ .", WINE[[*FEW, "cultivar"]]).error(WINE).rate)


@pytest.mark.parametrize(
    "method, cure", [(sd.multilogit, "or to the columns"), (sd.tree, "its own way")]
)
def test_other_methods_say_that_they_have_no_marginal_rule(method, cure):
    fit = method("y ~ .", mixed(0))
    for call in (fit.predict, fit.predict_proba, fit.cases):
        with pytest.raises(sd.StatdiscError, match=f"is for lda, qda, rda and fisher.*{cure}"):
            call(mixed(1), missing="marginal")
