"""The figures of all classes together: accuracy, balanced accuracy, and Hand and Till's AUC."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from statdisc.assess.accuracy import against_the_rest, truth_under
from statdisc.assess.bins import ByClass
from statdisc.assess.estimates import Estimate
from statdisc.assess.priors_costs import PriorsCosts
from statdisc.base.types import Floats

E = TypeVar("E", bound=Estimate)


def overall_of(estimate: Estimate) -> dict[str, Floats]:
    """The accuracy, the balanced accuracy and Hand and Till's AUC, each with its 95% bounds."""
    return {
        "accuracy": 1 - estimate.bounded("rate")[[0, 2, 1]],
        "balanced_accuracy": 1 - with_equal_priors(estimate).bounded("weighted_rate")[[0, 2, 1]],
        "hand_till_auc": _hand_and_till(estimate),
    }


def _hand_and_till(estimate: Estimate) -> Floats:
    """A source ranks by one class at a time. So it gets their mean bounds, which are too wide."""
    if estimate.predictions is not None:
        return with_equal_classes(estimate).bounded("auc")
    equal, present = with_equal_priors(estimate).priors_costs.priors, estimate.shares.sum(axis=1)
    each = ((r, estimate.in_bins(ByClass(r))) for r in np.flatnonzero(present).tolist())
    return np.mean([against_the_rest(cases, r, equal).bounded("auc") for r, cases in each], axis=0)


def with_equal_priors(estimate: E) -> E:
    """The same decisions, judged as if all classes were equally common."""
    classes = len(estimate.priors_costs.priors)
    return replace(estimate, priors_costs=PriorsCosts(np.full(classes, 1 / classes), True, None))


def with_equal_classes(estimate: Estimate) -> Estimate:
    """The estimate with its classes weighted alike, so that its AUC is Hand and Till's (2001).

    Theirs is the mean over all ordered pairs of classes. That is also the mean over the classes of
    each one's AUC against an even mixture of the others.
    """
    equal = with_equal_priors(estimate).priors_costs.priors
    return estimate.retallied(lambda old: old.recounted(truth_under(old, equal)))
