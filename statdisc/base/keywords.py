"""The names that R, SAS and scikit-learn give to our arguments, and the way from them to ours."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar, cast

from statdisc.base.errors import StatdiscError, listing, nearest

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

#: What every fitting function takes.
COMMON = ("formula", "data", "priors", "costs", "weights", "groups", "subset", "missing", "prepare")

#: Our keyword, and its names elsewhere. Of several that a function has, the first is meant.
_ELSEWHERE = {
    "C": "cost",
    "priors": "prior class_prior class_weight class_weights parms",
    "costs": "cost loss cost_matrix",
    "weights": "weight w wt sample_weight freq freq_weights case_weights",
    "groups": "group cluster clusters",
    "missing": "na_action na_rm nan_policy dropna",
    "data": "df dataset",
    "formula": "model form",
    "subset": "where",
    "new": "newdata new_data x data test testdata exog",
    "how": "cv newdata testdata test data estimator method",
    "error": "cv how crossvalidate",
    "by": "scoring metric criterion",
    "min_split": "minsplit min_samples_split",
    "min_leaf": "minbucket min_samples_leaf m",
    "max_depth": "maxdepth",
    "surrogates": "maxsurrogate",
    "criterion": "split",
    "cp": "ccp_alpha",
    "confidence": "c cf",
    "folds": "xval k v cv nfolds n_folds n_splits number",
    "repeats": "n_repeats times",
    "reps": "r b nboot n_splits n_resamples n_permutations times",
    "train": "train_size p prop",
    "stratify": "strata strat stratified",
    "seed": "random_state rng",
    "n_jobs": "cores ncpus workers",
    "progress": "verbose trace",
    "k": "n_neighbors",
    "metric": "distance",
    "q": "dimen n_components ncan",
    "shrinkage": "gamma reg_param",
    "pooling": "lambda pool",
    "l1_ratio": "alpha",
    "penalty": "decay alpha lambda s c firth",
    "components": "ncomp n_components ncomps",
    "reference": "ref reflevel baseline",
    "laplace": "alpha fl",
    "density": "usekernel",
    "bandwidth": "bw h r",
    "scale": "standardize",
    "enter": "slentry sle",
    "stay": "slstay sls",
    "force": "include",
    "size": "n_features_to_select stop nvmax",
    "min_posterior": "threshold",
    "at": "threshold cutoff",
    "positive": "pos_label event",
    "dialect": "engine",
    "alpha": "level conf_level",
}
#: Where our keyword does not take the same values: what it takes.
_DIFFERS = {
    ("priors", "class_weight"): ", or costs= to weigh the errors",
    ("priors", "parms"): ", costs= and criterion=",
    ("missing", "na_action"): ", which is 'auto', 'drop' or 'raise'",
    ("cp", "ccp_alpha"): ", which is a share of the root's risk",
    ("penalty", "c"): ", which is its inverse",
    ("l1_ratio", "alpha"): " for glmnet's alpha, and penalty= for scikit-learn's",
    ("penalty", "firth"): ", as in penalty='firth'",
    ("density", "usekernel"): ", as in density='kernel'",
    ("alpha", "level"): ", which is 1 less the level",
    ("alpha", "conf_level"): ", which is 1 less the level",
}
_LEAVE_ONE_OUT = "For leave-one-out, fit first and then call error('loo')."
_BY_FORMULA = "Pass a formula and one frame, as in ('y ~ .', X.assign(y=y))."
#: What has no keyword here, under one of ours that shows what kind of function was called.
_OTHER_WAYS = {
    ("formula", "cv"): _LEAVE_ONE_OUT,
    ("formula", "crossvalidate"): _LEAVE_ONE_OUT,
    ("formula", "cross"): "Fit first, and then call error(sd.CV(folds)).",
    ("formula", "testdata"): "Fit first, and then call error(test) or predict(test).",
    ("formula", "newdata"): "Fit first, and then call predict(new).",
    ("robust", "method"): "robust=True gives the minimum covariance determinant.",
    ("formula", "pool"): "sd.lda pools the covariances, and sd.qda does not.",
    ("formula", "family"): "sd.multilogit is the binomial and the multinomial logit.",
    ("formula", "probability"): "Every fit has predict_proba().",
    ("formula", "contrasts"): "Give contrasts in the formula, as in C(g, contr.sum).",
    ("formula", "x"): _BY_FORMULA,
    ("formula", "y"): _BY_FORMULA,
    ("formula", "grouping"): _BY_FORMULA,
    ("formula", "prob"): "Every fit has predict_proba().",
    ("formula", "n_components"): "sd.fisher(..., q=) classifies on fewer projections.",
    ("titles", "digits"): "Set the digits when you make the report, as in summary(digits=3).",
    ("cp", "control"): "Pass cp=, min_split= and the like directly.",
    ("new", "type"): "predict() gives classes, and predict_proba() probabilities.",
    ("new", "prior"): "Other priors are another rule: fit.update(priors=...).",
    ("new", "dimen"): "sd.fisher(..., q=) classifies on fewer projections.",
}


def keyword_hint(keyword: str, known: Collection[str]) -> str:
    """A sentence, after a space, that leads from a wrong keyword to ours. Empty if in doubt."""
    theirs = keyword.casefold().replace(".", "_").rstrip("_")
    for ours, names in _ELSEWHERE.items():
        if ours in known and theirs in names.split():
            return f" Here that is {ours}={_DIFFERS.get((ours, theirs), '')}."
    ways = (way for (ours, name), way in _OTHER_WAYS.items() if ours in known and name == theirs)
    return next((f" {way}" for way in ways), None) or nearest(keyword, known)


def check_keywords(
    owner: str, given: Iterable[str], known: Collection[str], beside: Collection[str] = ()
) -> None:
    """Refuse a keyword that `owner` does not have. The call takes those `beside` them too."""
    for name in given:
        if name not in known:
            own = f" It has {listing(known, 20)}." if known else ""
            hint = keyword_hint(name, [*known, *beside])
            raise StatdiscError(f"{owner} has no keyword {name!r}.{hint}{own}")


def with_pointers(function: Function) -> Function:
    """The function, with a `keyword_hint` in the TypeError for a keyword that it does not have."""

    @functools.wraps(function)
    def call(*args: Any, **named: Any) -> Any:
        try:
            return function(*args, **named)
        except TypeError as error:
            known = inspect.signature(function).parameters
            unknown = [name for name in named if name not in known]
            if not unknown or error.__traceback__.tb_next:  # type: ignore[union-attr]
                raise
            raise TypeError(f"{error}.{keyword_hint(unknown[0], known)}") from None

    return cast(Function, call)


def point_members(cls: Class) -> Class:
    """The class, `with_pointers` on its public methods and its constructor."""
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, with_pointers(member))
    return cls
