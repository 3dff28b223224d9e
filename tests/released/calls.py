"""Calls to all that release 0.9.0 listed in its reference, and their results as plain values.

``python -m tests.released.calls FILE``, run with that release installed, records them.
"""

import gzip
import inspect
import json
import sys
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB

import statdisc as sd
from tests.support import mixed

FORMULA = "y ~ x1 + x2 + g"
NAMES = """CV LOO Bootstrap Classifier NestedCV Population Subsample c45 calibrate compare cutoff
feature_measures fisher fit from_moments kda knn lasso lda learning_curve load lp_distance
lp_measure measure_study multilogit naive_bayes ordinal plsda qda rda select stepwise svm tree
tune"""
GAUSSIAN = "means covariance distances distance_tests anova manova normality box_m typicality "
LINEAR = GAUSSIAN + "functions directions criterion transform canonical"
LOGIT = """params bse tvalues pvalues conf_int cov_params llf llnull llr llr_pvalue aic bic
prsquared reference converged separated odds_ratios margins"""
EVERY_FIT = "classes priors nobs n_dropped formula predict predict_proba confusion cases summary "
UNSTATED = {"priors": None, "costs": None}
#: By name: the fitting function, its keywords, and the members of its family.
FITS = {
    "lda": ("lda", {}, LINEAR + " errors feature_measures"),
    "shrunk lda": ("lda", {"shrinkage": "auto"}, GAUSSIAN + "functions"),
    "fisher": ("fisher", {"q": 1}, LINEAR),
    "qda": ("qda", {}, GAUSSIAN),
    "rda": ("rda", {"pooling": 0.5}, GAUSSIAN),
    "robust lda": ("lda", {"robust": True}, "means covariance outliers mahalanobis"),
    "plsda": ("plsda", {"components": 2}, "transform vip loadings"),
    "lasso": ("lasso", {"penalty": 0.02}, "params selected"),
    "multilogit": ("multilogit", {"reference": "b"}, LOGIT + " anova"),
    "firth": ("multilogit", {"penalty": "firth"}, LOGIT + " anova"),
    "ridge": ("multilogit", {"penalty": 2}, LOGIT),
    "naive_bayes": ("naive_bayes", {}, "means std probabilities"),
    "kernel naive_bayes": ("naive_bayes", {"density": "kernel"}, "means"),
    "kda": ("kda", {}, "bandwidths"),
    "knn": ("knn", {}, "neighbors"),
    "tree": ("tree", {"min_split": 10}, "nodes rules importance splits cp_table"),
    "pruned tree": ("tree", {"prune": "1se", "cp": 0}, "nodes cp_table"),
    "c45": ("c45", UNSTATED, "nodes rules importance"),
    "svm": ("svm", UNSTATED, "decision_values n_support coefficients"),
    "fit": ("fit", {"method": GaussianNB()}, ""),
    "stepwise": ("stepwise", {}, "selected steps means"),
    "stepwise by error": ("stepwise", {"by": "cost", "how": sd.CV(3, repeats=2)}, "selected steps"),
    "select": ("select", {"bins": 3, "size": 2} | UNSTATED, "selected steps"),
}
#: The attributes of each kind of result, by one that only it has.
ATTRIBUTES = {
    "weighted_rate": "rate se conf_int interval_for confusion weighted_rate cost auc brier "
    "log_loss proba failed",
    "kappa": "table by_class kappa",
    "structure": "eigenvalues correlations proportions coefficients standardized structure "
    "centroids tests",
    "chi2": "statistic chi2 df pvalue",
    "null": "rate null pvalue",
    "roc": "table roc prevalence",
    "pairs": "table pairs",
    "joint": "joint table cuts",
    "points": "points curves correlations spearman failed",
    "runs": "table runs",
    "draws": "rate se",
    "table": "table",
    "tables": "tables",
}
SCHEMES = {
    "apparent": "apparent",
    "loo": "loo",
    "cv": "cv",
    "repeated": sd.CV(4, repeats=2, seed=3),
    "unstratified": sd.CV(5, stratify=False),
    "grouped": sd.CV(5, groups="patient"),
    "given folds": sd.CV("ward"),
    "subsample": sd.Subsample(8, 0.7),
    "nested": sd.NestedCV(4, 2),
    "splitter": KFold(3, shuffle=True, random_state=0),
    **{name: sd.Bootstrap(9, name) for name in (".632+", ".632", "oob", "optimism")},
}
TERMS = [
    "x1 * g + I(x2^2)",
    "poly(x1, 2) + scale(x2) + C(g, Sum)",
    "bs(x1, df=4) + ns(x2, df=2) + relevel(g, 'v')",
    "cr(x1, df=3, constraints='center') + center(x2)",
    "cc(x1, df=3, constraints='center') + standardize(x2)",
    "te(cr(x1, df=3), cr(x2, df=3), constraints='center')",
    "I((x1 - x1.mean()) / (x1.std() or 1)) + I(x2 > median(x2))",
    "ifelse(g == 'u', x1, -x1) + np.log1p(abs(x2)) + factor(ward)",
    "pd.cut(x1, [-9, 0, 1, 9]) + x2.clip(-1, 2) + g.isin(['u'])",
    "x1.apply(lambda v: v**3) + np.c_[x2, x2**2] + pmax(x1, 0)",
]


def data():
    frame = mixed(0).assign(patient=np.arange(90) // 3, ward=np.arange(90) % 4)
    frame.loc[7, "x1"] = np.nan
    return frame


def members(result, names):
    found = {name: getattr(result, name) for name in names.split()}
    return {name: value() if inspect.ismethod(value) else value for name, value in found.items()}


def one_fit(function, keywords, names):
    given = {"costs": {("a", "b"): 3}, "priors": [0.3, 0.3, 0.4], **keywords}
    fit, new = getattr(sd, function)(FORMULA, data(), **given), mixed(1)
    weighted = fit.update(weights=np.arange(90) % 3 + 1, priors=None, costs=None)
    plain = fit.update(priors="proportional", costs=None)
    return members(fit, EVERY_FIT + names) | {
        "plain": [plain.predict_proba(new), plain.error(sd.CV(3)), plain.error(new)],
        "new": [fit.predict(new), fit.predict_proba(new), fit.cases(new), fit.error(new).rate],
        "weighted": [weighted.nobs, weighted.predict_proba(new), weighted.error(sd.CV(3)).rate],
    }


def estimates():
    fit = sd.qda("y ~ x1 + x2", data(), costs={("c", "a"): 2}, priors="equal")
    return {name: fit.error(how) for name, how in SCHEMES.items()}


def splits():
    frame = data()
    schemes = {name: s for name, s in SCHEMES.items() if not isinstance(s, str)}
    return {name: list(s.split(frame, frame["y"]))[:2] for name, s in schemes.items()}


def tuning():
    fit = sd.knn(FORMULA, data(), costs={("a", "b"): 3})
    hows = ["loo", "cv", "repeated", "grouped", "subsample", "nested", ".632+", "optimism"]
    return {
        f"{how} {by}": members(sd.tune(fit, SCHEMES[how], by, "1se", k=[1, 5, 15]), "best tuning")
        for how in hows
        for by in ("error", "cost", "log_loss")
    }


def formulas():
    fits = {terms: sd.lda(f"y ~ {terms}", data()) for terms in TERMS}
    new = mixed(1).assign(ward=1)
    return {
        terms: [fit.means, fit.predict_proba(new), fit.error(sd.CV(3)).log_loss]
        for terms, fit in fits.items()
    }


def workflows():
    frame, new = data(), mixed(1)
    fits = [sd.lda(FORMULA, frame), sd.knn("y ~ x2", frame), sd.tree(FORMULA, frame)]
    population = sd.Population({"a": norm(0, 1), "b": norm(2, 1.5)}, [0.4, 0.6])
    sample = population.sample(40)
    classifier = sd.Classifier(sd.knn, k=3).fit(new[["x1", "x2"]], new["y"])
    return {
        "compare": [sd.compare(fits), sd.compare(dict(zip("abc", fits, strict=True)), new)],
        "prune": fits[2].prune(0.2).nodes,
        "aic": sd.stepwise(FORMULA, frame, sd.multilogit, by="aic").steps,
        "measures": [sd.lp_distance([[40, 3], [4, 53]], 2), sd.lp_measure(FORMULA, frame, 2)],
        "study": sd.measure_study({"d": new}, "y", 5, classifiers=["naive_bayes", "c45"], folds=3),
        "population": [sample, population.predict(sample), population.predict_proba(sample)],
        "true error": [
            population.bayes_error(500),
            population.true_error(sd.lda("y ~ .", sample), 500),
        ],
        "curves": [
            sd.learning_curve(population, [sd.lda, sd.qda], [10, 20], reps=3, test_size=50),
            sd.learning_curve(frame, {"a": fits[0], "b": sd.knn}, 30, formula=FORMULA, reps=3),
        ],
        "classifier": classifier.predict_proba(mixed(2)[["x1", "x2"]]),
        "datasets": {name: sd.datasets.load(name) for name in sd.datasets.catalog().index},
    }


def decisions():
    frame, new = (
        data().assign(y=lambda d: d["y"] == "b"),
        mixed(1).assign(y=lambda d: d["y"] == "b"),
    )
    fit, how = sd.lda(FORMULA, frame), sd.CV(5)
    grouped = sd.multilogit("y ~ x1 + x2", frame, groups="patient")
    published = sd.from_moments(fit.means, fit.covariance, {False: 59, True: 30})
    return {
        "diagnostics": [fit.diagnostics(how=how), fit.diagnostics(how=new, prevalence=0.1)],
        "cutoffs": [sd.cutoff(fit, True, **aim).predict(new) for aim in ({}, {"at": 0.2})],
        "threshold": sd.cutoff(fit, True).threshold,
        "calibrated": sd.calibrate(fit).predict_proba(new),
        "undecided": [fit.error().undecided(), fit.predict(new, min_posterior=0.9)],
        "sets": fit.predict_set(new, 0.9),
        "marginal": fit.predict_proba(frame, missing="marginal"),
        "permutations": fit.permutation_test(how, 19),
        "importance": fit.permutation_importance(how),
        "stability": sd.stepwise(FORMULA, frame).stability(sd.Subsample(5)),
        "grouped": [grouped.params, grouped.cov_params(), grouped.error(how)],
        "moments": [published.functions, published.anova()],
        "plain tests": [
            sd.lda("y ~ x1 + x2", frame).box_m(),
            sd.multilogit(FORMULA, frame).margins(),
        ],
        "handed over": [fit.as_sql("cases"), fit.equations().code],
    }


def chosen_settings():
    frame, new = data(), mixed(1)
    ordered = frame.assign(y=pd.Categorical(frame["y"], ordered=True))
    fits = [sd.lasso(FORMULA, frame), sd.plsda(FORMULA, frame), sd.ordinal(FORMULA, ordered)]
    fits += [sd.rda(FORMULA, frame, pooling="auto"), sd.tune(sd.knn(FORMULA, frame), k=[1, 9])]
    ordinal = members(fits[2], "params thresholds bse pvalues anova proportional_odds")
    return {"proba": [fit.predict_proba(new) for fit in fits], "ordinal": ordinal}


def signatures():
    """Each argument's default, with its place if it may be passed by position."""
    methods = "summary predict predict_proba confusion error errors cases plot update diagnostics"
    methods += " predict_set permutation_test permutation_importance stability save as_sql"
    functions = {name: getattr(sd, name) for name in NAMES.split()}
    functions |= {f"Fit.{name}": getattr(sd.Fit, name) for name in methods.split()}
    return {
        name: {
            p.name: [getattr(p.default, "__name__", repr(p.default))]
            + ([place] if p.kind is p.POSITIONAL_OR_KEYWORD else [])
            for place, p in enumerate(inspect.signature(function).parameters.values())
        }
        for name, function in functions.items()
    }


CALLS = {name: partial(one_fit, *entry) for name, entry in FITS.items()}
OTHERS = estimates, splits, tuning, formulas, workflows, decisions, chosen_settings, signatures
CALLS |= {call.__name__: call for call in OTHERS}


def flatten(value, path=""):
    """Pairs of a path and a short list of plain values."""
    if isinstance(value, pd.DataFrame):
        yield f"{path}/index", [len(value), *map(str, value.index[:8])]
        for label, column in value.items():
            yield from flatten(column.to_numpy(), f"{path}/{label}")
    elif isinstance(value, pd.Series):
        yield from flatten(value.to_frame(), path)
    elif isinstance(value, np.ndarray):
        some = value.ravel()[:: 1 + value.size // 12].tolist()
        yield path, [item if isinstance(item, int | float) else str(item) for item in some]
    elif isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from flatten(item, f"{path}/{key}")
    elif mark := next((mark for mark in ATTRIBUTES if hasattr(value, mark)), None):
        yield from flatten(members(value, ATTRIBUTES[mark]), path)
    else:
        yield from flatten(np.array([value]), path)


def results(name):
    with warnings.catch_warnings(action="ignore", category=sd.StatdiscWarning):
        return dict(flatten(CALLS[name]()))


if __name__ == "__main__":
    text = json.dumps({name: results(name) for name in CALLS})
    Path(sys.argv[1]).write_bytes(gzip.compress(text.encode(), mtime=0))
