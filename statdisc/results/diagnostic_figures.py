"""The measures of a diagnostic study, each with its 95% bounds, also for a subgroup."""

import numpy as np

from statdisc.assess.accuracy import against_the_rest
from statdisc.assess.estimates import Estimate
from statdisc.assess.findings import Accuracy, Coefficient, Proportion
from statdisc.assess.intervals import ratio_bounds
from statdisc.assess.overall import overall_of, with_equal_classes, with_equal_priors
from statdisc.assess.subgroups import Effect, Subgroup
from statdisc.base.types import Floats
from statdisc.results.subgroups import Figure

#: The measures of one class, and of all classes together, with their titles.
MEASURES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "lr_positive": "Positive likelihood ratio",
    "lr_negative": "Negative likelihood ratio",
    "auc": "AUC",
    "brier": "Brier score",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
    "observed_expected": "Observed over expected",
}
OVERALL = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "hand_till_auc": "Hand and Till's AUC",
}
#: With fewer cases on either side, a subgroup's calibration slope is too biased to be pooled.
_CASES_FOR_A_SLOPE = 10


def one_class(estimate: Estimate, found: Accuracy, prevalence: float | None) -> dict[str, Floats]:
    """One class against the rest. At a known `prevalence`, predictive values follow by Bayes."""
    hits, rejections = _bounded(found.sensitivity), _bounded(found.specificity)
    misses, alarms = (1 - each[[0, 2, 1]] for each in (hits, rejections))
    lr_positive, lr_negative = ratio_bounds(hits, alarms), ratio_bounds(misses, rejections)
    ppv, npv = _bounded(found.ppv), _bounded(found.npv)
    if prevalence is not None and 0 < prevalence < 1:
        odds = prevalence / (1 - prevalence)
        ppv, npv = 1 - 1 / (1 + odds * lr_positive), 1 / (1 + odds * lr_negative[[0, 2, 1]])
    rows = {
        "sensitivity": hits,
        "specificity": rejections,
        "ppv": ppv,
        "npv": npv,
        "lr_positive": lr_positive,
        "lr_negative": lr_negative,
        "auc": found.auc,
        "brier": _bounded(found.brier),
        "calibration_intercept": _bounded(found.intercept),
        "calibration_slope": _bounded(found.slope),
        "observed_expected": _bounded(found.observed) / (found.expected or np.nan),
    }
    hidden = np.array([0, np.nan, np.nan]) if estimate.apparent else 0
    return {name: row + hidden for name, row in rows.items()}


def class_figures(
    part: Subgroup, found: Accuracy, positive: int, prevalence: float | None
) -> dict[str, Figure]:
    """`one_class` in a subgroup, with the effects that are pooled."""
    events, priors = part.confusion[positive].sum(), part.priors_costs.given_priors
    enough = min(events, part.cases - events) > _CASES_FOR_A_SLOPE - 1e-9
    slope = found.slope if enough else found.slope._replace(value=np.nan)
    effects = {
        "sensitivity": (Effect.of_share(found.sensitivity), "logit"),
        "specificity": (Effect.of_share(found.specificity), "logit"),
        "auc": (Effect.of_area(against_the_rest(part, positive, priors)), "logit"),
        "calibration_slope": (Effect.of_coefficient(slope), "identity"),
        "observed_expected": (Effect.of_share(found.observed, found.expected), "log"),
    }
    rows = one_class(part, found, prevalence)
    return {name: Figure(row, *effects.get(name, ())) for name, row in rows.items()}


def overall_figures(part: Subgroup) -> dict[str, Figure]:
    """The figures of all classes together in a subgroup."""
    rows = overall_of(part)
    right = Proportion(rows["accuracy"][0], part.size, np.inf, part.refits > 0)
    balanced = Effect.of_loss(with_equal_priors(part), "weighted_rate")
    effects = {
        "accuracy": (Effect.of_share(right), "logit"),
        "balanced_accuracy": (balanced._replace(value=1 - balanced.value), "identity"),
        "hand_till_auc": (Effect.of_area(with_equal_classes(part)), "logit"),
    }
    return {name: Figure(row, *effects[name]) for name, row in rows.items()}


def _bounded(figure: Proportion | Coefficient) -> Floats:
    return np.array([figure[0], *figure.bounds(0.05)])
