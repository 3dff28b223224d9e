"""CART against rpart, and C4.5 against Weka's J48."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import statdisc as sd
from statdisc.fits.fit import origin_of
from tests.families.trees.cases import each_tree, formula_of, with_holes
from tests.support import dataset


def grown_as_by_rpart(case):
    frame = dataset(case["data"]).iloc[case["rows"]].copy()
    for name in case["ordered"]:
        frame[name] = pd.Categorical(frame[name], ordered=True)
    classes = sorted(set(frame[case["response"]]))
    costs = pd.DataFrame(case["costs"], classes, classes) if case["costs"] else None
    keywords = {"priors": case["priors"] or None, "costs": costs, **case["settings"]}
    return sd.tree(formula_of(case), frame, **keywords), frame


def codes(fit, labels):
    return pd.Index(fit.classes).get_indexer(labels)


def last_number(condition):
    return float(condition.split()[-1])


@each_tree("rpart")
def test_nodes_splits_and_surrogates_are_rparts(case):
    fit, _ = grown_as_by_rpart(case)
    nodes = fit.nodes.reset_index().assign(prediction=lambda n: codes(fit, n["prediction"]))
    assert nodes[["node", "n", "is_leaf", "prediction"]].to_dict("records") == case["nodes"]

    splits, expected = fit.splits.reset_index(), pd.DataFrame(case["splits"])
    assert_array_equal(splits[["node", "variable"]], expected[["node", "variable"]])
    figure = splits["improvement"].where(splits["rank"] == 0, splits["agreement"])
    assert_allclose(figure, expected["improve"], rtol=1e-9)
    numeric = expected["cut"].notna()
    cuts = [last_number(split) for split in splits["left"][numeric]]
    assert_allclose(cuts, expected["cut"][numeric].tolist())

    importance = fit.importance
    assert importance[importance > 0].to_dict() == pytest.approx(case["importance"], rel=1e-9)


@each_tree("rpart")
def test_predictions_are_rparts_even_with_values_taken_out(case):
    fit, frame = grown_as_by_rpart(case)
    assert_allclose(fit.predict_proba(), case["proba"], atol=1e-12)
    assert_array_equal(codes(fit, fit.predict()), case["decision"])
    assert_array_equal(codes(fit, fit.predict(with_holes(frame, case))), case["holes_decision"])


@each_tree("rpart")
def test_subtrees_are_rparts(case):
    table = grown_as_by_rpart(case)[0].cp_table
    expected = np.array(case["cp_table"])[:, :3]
    assert_allclose(table[["cp", "nsplit", "rel_error"]], expected, atol=1e-12)


def on_rparts_folds(fit, case):
    model = origin_of(fit)
    sample = model.sample
    return model.pipeline.method.cp_table(model.pipeline.rule, sample, np.array(case["fold"]))


# With costs or without surrogates, rpart's table is at odds with its own predictions.
# In one fold of the vehicles, two columns tie for a split.
@each_tree("rpart", without=["credit_costs", "vehicle_costs", "pima_majority", "vehicle"])
def test_cross_validated_risks_are_rparts(case):
    table = on_rparts_folds(grown_as_by_rpart(case)[0], case)
    assert_allclose(np.c_[table.xerror, table.xstd], np.array(case["cp_table"])[:, 3:], atol=1e-10)


@each_tree("rpart", only=["credit_costs", "vehicle_costs"])
def test_cross_validated_costs_are_those_of_rparts_held_out_decisions(case):
    fit, frame = grown_as_by_rpart(case)
    truth = codes(fit, frame[case["response"]])
    loss = (np.array(case["costs"])[truth].T * (fit.priors / np.bincount(truth)).values[truth]).T
    risks = np.take_along_axis(loss, np.array(case["held_out"]), axis=1).sum(axis=0)
    # The largest subtrees of one fold hold a tied split.
    xerror = on_rparts_folds(fit, case).xerror
    assert_allclose(xerror[:-2], risks[:-2] / loss.sum(axis=0).min(), rtol=1e-10)


def test_stagec_figures_of_rparts_vignette():
    fit = sd.tree("pgstat ~ age + eet + g2 + grade + gleason + ploidy", dataset("stagec"))
    leaves = fit.nodes.query("is_leaf")
    assert leaves["n"].tolist() == [61, 7, 17, 7, 9, 15, 7, 23]
    assert leaves["errors"].tolist() == [9, 1, 5, 2, 3, 4, 3, 3]


@pytest.mark.parametrize(("priors", "cut"), [(None, 8.5), ([0.65, 0.35], 12.5)])
def test_kyphosis_figures_of_rparts_vignette(priors, cut):
    fit = sd.tree("Kyphosis ~ Age + Number + Start", dataset("kyphosis"), priors=priors)
    assert fit.nodes.loc[2, "split"] == f"Start >= {cut}"


@each_tree("j48")
def test_c45_grows_j48s_tree(case):
    frame = dataset(case["data"]).dropna(subset=case["terms"], how="all")
    fit = sd.c45(formula_of(case), frame, **case["settings"])
    branches, expected = fit.nodes.iloc[1:], pd.DataFrame(case["branches"], dtype=object)
    assert len(fit.nodes) == case["size"]
    assert (fit.predict() != frame[case["response"]]).sum() == case["errors"]
    assert [split.split()[0] for split in branches["split"]] == case["branches"]["variable"]
    # J48 prints two decimals of a leaf's size and three of a probability.
    sizes = branches["n"].where(branches["is_leaf"])
    assert_allclose(sizes, expected["leaf_size"].astype(float), atol=0.00501)
    numeric = ~branches["split"].str.contains(" = ").to_numpy(dtype=bool)
    cuts = [last_number(split) for split in branches["split"][numeric]]
    assert_allclose(cuts, expected["value"][numeric].tolist())
    proba = fit.predict_proba(with_holes(frame.loc[case["rows"]], case))
    assert_allclose(proba, case["proba"], atol=0.000501)


@pytest.mark.parametrize(
    ("name", "response", "nodes", "errors"), [("iris", "species", 9, 3), ("sonar", "object", 35, 4)]
)
def test_published_figures_of_j48(name, response, nodes, errors):
    tree = sd.c45(f"{response} ~ .", dataset(name)).nodes
    assert (len(tree), tree.query("is_leaf")["errors"].sum()) == (nodes, errors)
