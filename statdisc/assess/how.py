"""From whatever a user passes as ``how`` to a scheme."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Literal, Protocol, TypeAlias, TypeGuard

from statdisc.assess.plan import Scheme
from statdisc.assess.schemes import CV, ESTIMATORS, LOO, Bootstrap, NestedCV, Subsample
from statdisc.assess.splitters import Splitter
from statdisc.base.checks import check_choice
from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Data
from statdisc.frames.reading import lazy_engine


class ForeignSplitter(Protocol):
    """A scheme of ours, or one of scikit-learn's splitters."""

    def split(self, X: Any, y: Any, /) -> Any: ...

    def get_n_splits(self, X: Any, y: Any, /) -> int: ...


_Bootstraps: TypeAlias = Literal["bootstrap", ".632+", ".632", "oob", "optimism"]
#: What a search takes as ``how``; what `calibrate` and `cutoff` take; and an error estimate.
Resampling: TypeAlias = Literal["cv", "loo", "subsample", "nested"] | _Bootstraps | ForeignSplitter
HeldOut: TypeAlias = Resampling | Data
How: TypeAlias = Literal["apparent"] | HeldOut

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
    """Whether `how` is a frame, a source of batches, a dict of columns or a list of records."""
    records = isinstance(how, list) and bool(how) and isinstance(how[0], Mapping)
    return records or isinstance(how, Mapping) or bool(lazy_engine(how)) or hasattr(how, "columns")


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


def own_copy(how: Any) -> Any:
    """A search's `how`, checked, and safe from later edits."""
    as_scheme(how)
    return deepcopy(how)
