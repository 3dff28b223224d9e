"""The path from a fitting function's arguments to its result."""

from typing import Any

from statdisc.core.method import Method
from statdisc.core.types import Costs, Data, Missing, Priors, Subset, Weights
from statdisc.results.call import Call
from statdisc.results.fit import Fit


def learn(
    method: Method,
    formula: str,
    data: Data,
    priors: Priors,
    costs: Costs,
    weights: Weights,
    subset: Subset,
    missing: Missing,
) -> Any:
    """Fit `method`. The result is the subclass of `Fit` that belongs to its rule."""
    call = Call(method, formula, priors, costs, weights, subset, missing)
    return Fit._learn(call, call.design(data))
