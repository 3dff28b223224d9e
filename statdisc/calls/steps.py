"""Reading ``prepare=``, in which a scikit-learn transformer is a step too."""

import inspect
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from statdisc.base.errors import StatdiscError, listing, quote
from statdisc.base.types import Floats, Ints
from statdisc.calls.external import changed, meets_gaps, seeded_copy, with_weights
from statdisc.calls.named_columns import as_frame, selections
from statdisc.learn.method import Method
from statdisc.learn.sample import Sample
from statdisc.learn.step import Step, Transform
from statdisc.pipeline.prepared import Prepared
from statdisc.pipeline.wrappers import StepFirst, Steps, Wrapper, without
from statdisc.prep.columns import beside, others

#: The parts of scikit-learn whose transformers ignore the classes, unless their tags ask for them.
_UNSUPERVISED = (
    "cluster compose decomposition impute kernel_approximation manifold pipeline preprocessing"
)


def with_steps(method: Method, prepare: Steps) -> Method:
    """The method with just these steps. They come before a selection, and inside other searches."""
    method = without(Prepared, method)
    if isinstance(method, Wrapper) and not isinstance(method, StepFirst):
        return method.around(with_steps(method.method, prepare))
    given = [] if prepare is None else prepare if isinstance(prepare, list | tuple) else [prepare]
    steps = [_as_step(each) for each in given]
    kinds = [type(each).__name__.lower() for each in given]
    for k, step in reversed(list(enumerate(steps))):
        number = kinds[: k + 1].count(kinds[k]) if kinds.count(kinds[k]) > 1 else ""
        method = Prepared(method, step, f"{kinds[k]}{number}")
    return method


def _as_step(given: Any) -> Step:
    if isinstance(given, Step):
        if lost := inspect.get_annotations(type(given)).keys() - given.__dataclass_fields__.keys():
            raise StatdiscError(
                f"{type(given).__name__} needs @dataclass(frozen=True), so that "
                f"{listing(sorted(lost))} can be given, tuned and reported."
            )
        return deepcopy(given)
    if not isinstance(given, type) and hasattr(given, "get_params") and hasattr(given, "transform"):
        return ExternalStep(seeded_copy(given))
    found = f"a class: write {given.__name__}()" if isinstance(given, type) else quote(given)
    raise StatdiscError(
        "prepare must be a step such as sd.prep.pca(), a scikit-learn transformer, an instance of "
        f"sd.Step, or a list of them, not {found}."
    )


@dataclass(frozen=True, eq=False)
class ExternalStep(Step):
    """A copy of a scikit-learn transformer. It gets every column but those of covariates."""

    estimator: Any

    @property
    def description(self) -> str:
        return " ".join(repr(self.estimator).split())

    @property
    def learns(self) -> bool:  # type: ignore[override]
        tags = getattr(self.estimator, "__sklearn_tags__", None)
        return tags is None or tags().requires_fit or self.uses_classes

    @property
    def fills_gaps(self) -> bool:  # type: ignore[override]
        return meets_gaps(self.estimator) == "fills"

    @property
    def uses_classes(self) -> bool:  # type: ignore[override]
        """True if in doubt."""
        every = [self.estimator, *self.estimator.get_params().values()]
        return not all(
            type(part).__module__.split(".")[:2] in (["sklearn", m] for m in _UNSUPERVISED.split())
            and not part.__sklearn_tags__().target_tags.required
            for part in every
            if hasattr(part, "get_params")
        )

    def settings(self) -> dict[str, Any]:
        return dict(self.estimator.get_params())

    def with_settings(self, **changes: Any) -> Self:
        return replace(self, estimator=changed(self.estimator, changes))

    def fit(self, sample: Sample) -> Transform:
        from sklearn.base import clone

        places = np.flatnonzero([not column.covariate for column in sample.columns])
        own, estimator = sample.keep_columns(places), clone(self.estimator)
        picked, names, title = selections(estimator), own.names, type(estimator).__name__
        present = partial(as_frame, columns=own.columns, picked=picked) if picked else np.array
        rows, keywords = with_weights(estimator, sample)
        try:
            estimator.fit(first := present(own.X[rows]), sample.y[rows], **keywords)
        except (ValueError, KeyError) as error:
            raise StatdiscError(
                f"The step {title} could not be fitted. It says: {error}"
            ) from error
        found = ExternalTransform(estimator, places, present, [])
        width = found.of_own(own.X[:1]).shape[1]
        try:
            made = list(
                map(str, estimator.get_feature_names_out(list(getattr(first, "columns", names))))
            )
        except AttributeError:
            made = names if width == len(names) else [f"{title.lower()}{j}" for j in range(width)]
        return replace(found, made=made)


@dataclass(frozen=True, eq=False)
class ExternalTransform(Transform):
    """A fitted transformer of the columns at some `places`, and the names that it `made`."""

    estimator: Any
    places: Ints
    present: Callable[[Floats], Any]  # makes of a matrix what the estimator was fitted to
    made: list[str]

    @property
    def title(self) -> str:
        return type(self.estimator).__name__

    @property
    def fills_gaps(self) -> bool:  # type: ignore[override]
        return meets_gaps(self.estimator) == "fills"

    def of_own(self, X: Floats) -> Floats:
        """The transformer's columns, from those at the `places`."""
        try:
            new = self.estimator.transform(self.present(X))
            return np.asarray(new.toarray() if hasattr(new, "toarray") else new, dtype=float)
        except ValueError as error:
            raise StatdiscError(f"The step {self.title} failed. It says: {error}") from error

    def apply(self, X: Floats) -> Floats:
        return beside(self.of_own(X[:, self.places]), X, self.places)

    def names(self, names: Sequence[str]) -> Sequence[str]:
        return [*self.made, *others(names, self.places)]
