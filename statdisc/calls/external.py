"""Any scikit-learn classifier with probabilities, as a method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np

from statdisc.base.checks import check_keywords
from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Coding, Floats, Ints, Labels
from statdisc.calls.named_columns import as_frame, selections
from statdisc.learn.decision import reweight
from statdisc.learn.method import Method, Rule
from statdisc.learn.sample import Sample, repeated_rows

#: Like the searches and calibrations whose names end in "CV", these pass their rows on unchecked.
_PASSING = [f"{kind}Classifier" for kind in ("Voting", "Stacking", "Bagging", "OneVsRest")]


class GapsRefused(StatdiscError):
    """An estimator met missing values that it cannot take, as when it imputes only some columns."""


@dataclass(frozen=True, eq=False)
class ExternalRule(Rule):
    """A fitted estimator. `order` is the column of its ``predict_proba`` for each class."""

    estimator: Any
    order: Ints
    prior_factors: Floats
    present: Callable[[Floats], Any]  # makes of a matrix what the estimator was fitted to

    def proba(self, X: Floats) -> Floats:
        name = type(self.estimator).__name__
        try:
            proba = np.asarray(self.estimator.predict_proba(self.present(X)), dtype=float)
        except ValueError as error:
            raise StatdiscError(f"{name} could not predict. It says: {error}") from error
        if not (proba.sum(axis=1) > 0).all():
            raise StatdiscError(f"{name} gave no probabilities for some rows. Check its settings.")
        return reweight(proba[:, self.order], self.prior_factors)


@dataclass(frozen=True, eq=False)
class External(Method):
    """A copy of a scikit-learn classifier. Its keywords are those of ``get_params``."""

    estimator: Any
    refused_gaps: bool = False  # whether it has failed on missing values that it seemed to take

    # Method compares its own fields, of which there are none: every copy would equal every other.
    __eq__, __hash__ = object.__eq__, object.__hash__

    slow = True

    @property
    def has_leaves(self) -> bool:  # type: ignore[override]
        return hasattr(self.estimator, "get_n_leaves")

    @property
    def votes_per_case(self) -> int:
        return getattr(self.estimator, "n_neighbors", None) or 0

    def __post_init__(self) -> None:
        if not hasattr(self.estimator, "fit"):
            raise StatdiscError(f"{quote(self.estimator)} is not a scikit-learn classifier.")
        object.__setattr__(self, "estimator", copy := seeded_copy(self.estimator))
        if not hasattr(copy, "predict_proba") or not _classifies(copy):
            raise StatdiscError(
                f"{type(copy).__name__} is not a classifier with predict_proba. A classifier that "
                "lacks it can be wrapped in sklearn.calibration.CalibratedClassifierCV."
            )

    @property
    def title(self) -> str:  # type: ignore[override]
        return type(self.estimator).__name__

    @property
    def coding(self) -> Coding:  # type: ignore[override]
        """A pipeline that picks columns by name may want to encode the factors itself."""
        return "codes" if selections(self.estimator) else "contrasts"

    @property
    def takes_missing(self) -> bool:  # type: ignore[override]
        return not self.refused_gaps and meets_gaps(self.estimator) != "refuses"

    def settings(self) -> dict[str, Any]:
        return dict(self.estimator.get_params())

    def with_settings(self, **changes: Any) -> Self:
        return replace(self, estimator=changed(self.estimator, changes))

    def fit(self, sample: Sample) -> ExternalRule:
        labels = _as_targets(sample.classes)
        rows, keywords = with_weights(self.estimator, sample)
        try:
            estimator, present = self._fit(sample, rows, labels[sample.y[rows]], keywords)
        except (ValueError, KeyError) as error:
            failure = f"{self.title} could not be fitted. It says: {error}"
            if "NaN" in str(error) and np.isnan(sample.X).any():
                raise GapsRefused(f"{failure} Pass missing='drop'.") from error
            raise StatdiscError(failure) from error
        found = list(estimator.classes_)
        order = np.array([found.index(label) for label in labels], dtype=np.intp)
        return ExternalRule(estimator, order, sample.priors / sample.shares, present)

    def _fit(self, sample: Sample, rows: Ints, y: Any, keywords: Any) -> tuple[Any, Any]:
        """A fitted copy, and what it takes: an array, unless it turns out to want names."""
        from sklearn.base import clone

        def fitted(present: Callable[[Floats], Any]) -> tuple[Any, Any]:
            estimator = clone(self.estimator)
            estimator.fit(present(sample.X[rows]), y, **keywords)
            return estimator, present

        picked = selections(self.estimator)
        by_name = partial(as_frame, columns=sample.columns, picked=picked)
        if picked:
            return fitted(by_name)
        try:
            return fitted(np.array)
        except (IndexError, AttributeError):  # as X["age"] and X.age raise on an array
            return fitted(by_name)


def changed(estimator: Any, changes: dict[str, Any]) -> Any:
    """A copy of the estimator with other keywords."""
    from sklearn.base import clone

    # A step that is being replaced brings keywords of its own: scikit-learn checks those.
    known = [name for name in changes if name.partition("__")[0] not in changes.keys() - {name}]
    check_keywords(type(estimator).__name__, known, estimator.get_params())
    try:
        return clone(estimator).set_params(**clone(changes, safe=False))
    except ValueError as error:
        raise StatdiscError(str(error)) from error


def with_weights(estimator: Any, sample: Sample) -> tuple[Ints, dict[str, Any]]:
    """The rows to fit to, repeated as their weights say; or else all, with `sample_weight`."""
    from sklearn.utils.validation import has_fit_parameter

    if (rows := repeated_rows(sample.weights, len(sample.columns))) is not None:
        return rows, {}
    if sample.weights is None:
        return np.arange(sample.n_rows), {}
    if not has_fit_parameter(estimator, "sample_weight"):
        raise StatdiscError(
            f"{type(estimator).__name__} takes no sample_weight, so rows are repeated for it. "
            "The weights must then be whole numbers of moderate size."
        )
    return np.arange(sample.n_rows), {"sample_weight": sample.weights.copy()}


def meets_gaps(estimator: Any) -> str:
    """Whether an estimator "fills" missing values, "takes" them as they are, or "refuses" them."""
    from sklearn.utils import get_tags

    if isinstance(estimator, str | None):  # "passthrough" or "drop"
        return "takes"
    if hasattr(estimator, "steps"):
        each = (meets_gaps(step) for _, step in estimator.steps)
        return next((way for way in each if way != "takes"), "takes")
    side_by_side = getattr(estimator, "transformers", getattr(estimator, "transformer_list", None))
    if side_by_side is not None:  # the gaps are taken to lie in the columns that are filled
        ways = {meets_gaps(part[1]) for part in side_by_side}
        return "fills" if "fills" in ways else "refuses" if "refuses" in ways else "takes"
    if "Imputer" in type(estimator).__name__:
        return "fills"
    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.allow_nan:
        return "takes"
    inner = [part for _, part in getattr(estimator, "estimators", ())]
    inner += filter(lambda part: part is not None, [getattr(estimator, "estimator", None)])
    passes = type(estimator).__name__.endswith(("CV", *_PASSING))
    return "takes" if passes and inner and "refuses" not in map(meets_gaps, inner) else "refuses"


def seeded_copy(estimator: Any) -> Any:
    """An unfitted copy in which every ``random_state`` left open is 0, so that calls repeat."""
    from sklearn.base import clone

    copy = clone(estimator)
    unseeded = [
        name
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    copy.set_params(**dict.fromkeys(unseeded, 0))
    return copy


def _classifies(estimator: Any) -> bool:
    """False for what is tagged as something else, such as a mixture model."""
    if not hasattr(estimator, "__sklearn_tags__"):
        return True
    return estimator.__sklearn_tags__().estimator_type in ("classifier", None)


def _as_targets(classes: Labels) -> np.ndarray:
    """The user's labels, which ``class_weight`` names; codes if scikit-learn would refuse them."""
    for kind in (str, Integral | np.bool_):
        if all(isinstance(label, kind) for label in classes):
            return np.array(classes)
    numbers = np.array([label for label in classes if isinstance(label, float)])
    if len(numbers) == len(classes) and not (numbers % 1).any():
        return numbers
    return np.arange(len(classes))
