"""From whatever a user passes as ``how`` to a scheme."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol, TypeAlias, TypeGuard

from statdisc.core.checks import check_choice
from statdisc.core.errors import StatdiscError, quote
from statdisc.core.sample import Sample
from statdisc.core.types import Data
from statdisc.resampling.schemes import (
    CV,
    ESTIMATORS,
    LOO,
    Bootstrap,
    NestedCV,
    Scheme,
    Splitter,
    Subsample,
    plan_of,
)


class ForeignSplitter(Protocol):
    """A scheme of ours, or one of scikit-learn's splitters."""

    def split(self, X: Any, y: Any, /) -> Any: ...

    def get_n_splits(self, X: Any, y: Any, /) -> int: ...


_Bootstraps: TypeAlias = Literal["bootstrap", ".632+", ".632", "oob", "optimism"]
#: What a search takes as ``how``, and what an error estimate takes.
Resampling: TypeAlias = Literal["cv", "loo", "subsample", "nested"] | _Bootstraps | ForeignSplitter
How: TypeAlias = Literal["apparent"] | Resampling | Data

_NAMED: dict[str, Scheme] = {
    "cv": CV(),
    "loo": LOO(),
    "subsample": Subsample(),
    "bootstrap": Bootstrap(),
    **{estimator: Bootstrap(estimator=estimator) for estimator in ESTIMATORS},
    "nested": NestedCV(),
}


def is_apparent(how: Any) -> bool:
    """Whether `how` asks for the learning sample itself."""
    return isinstance(how, str) and how == "apparent"


def is_test_data(how: Any) -> TypeGuard[Data]:
    """Whether `how` is a frame or a dict of columns."""
    return isinstance(how, Mapping) or hasattr(how, "columns")


def as_scheme(how: Any) -> Scheme:
    """The scheme for a name, a scheme or a scikit-learn splitter."""
    if isinstance(how, str):
        check_choice("how", how, ["apparent", *_NAMED])
    if is_apparent(how) or is_test_data(how):
        raise StatdiscError("A search must judge by resampling: pass how='cv' or another scheme.")
    if isinstance(how, str):
        return _NAMED[how]
    if isinstance(how, Scheme):
        return how
    if isinstance(how, type) or not hasattr(how, "split"):
        raise StatdiscError(
            "how must be test data, a name such as 'cv', a scheme such as sd.CV(folds=5), or a "
            f"scikit-learn splitter, not {quote(how)}."
        )
    return Splitter(how)


def repeatable(how: Any, sample: Sample) -> Scheme:
    """`as_scheme`, with a foreign splitter's splits made once, as it may shuffle at each call."""
    scheme = as_scheme(how)
    if not isinstance(scheme, Splitter):
        return scheme
    return Splitter(scheme.splitter, list(plan_of(scheme, sample.as_cases()[0]).splits))
