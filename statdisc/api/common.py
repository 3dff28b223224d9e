"""What every fitting function shares."""

from collections.abc import Callable
from typing import Any, TypeVar

from statdisc.core.method import Method

Function = TypeVar("Function", bound=Callable[..., Any])

_PARAMETERS = """\
formula : str
    ``"response ~ terms"``, as in R. It is Python code, so it must be trusted.
data : DataFrame or dict, optional
    A pandas or polars frame. Left out, the variables come from the caller's scope.
priors : "proportional", "equal", mapping or sequence, optional
    By label, or in class order.
costs : DataFrame or mapping, optional
    Truth in rows and decision in columns, or ``{(truth, decision): cost}``.
    Errors left out cost 1.
weights : str or array, optional
    Frequency weights: the fit equals that on repeated rows.
subset : array of bool, optional
    The rows to use.
missing : {"auto", "drop", "raise"}
    "auto" keeps incomplete rows if the method can use them, and else drops them."""


def fitting(method: type[Method] | None = None) -> Callable[[Function], Function]:
    """Mark a fitting function with its method, and fill ``{common}`` in its docstring."""

    def mark(function: Function) -> Function:
        doc = function.__doc__ or ""
        margin = doc.partition("{common}")[0].rpartition("\n")[2]
        function.__doc__ = doc.replace("{common}", _PARAMETERS.replace("\n", "\n" + margin))
        vars(function)["_method"] = method
        return function

    return mark
