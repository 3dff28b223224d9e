"""From whatever a user passes as ``method=`` to a `Method`."""

from typing import Any

from statdisc.core.errors import StatdiscError, quote
from statdisc.core.method import Method
from statdisc.methods.external import External


def as_method(method: Any, **settings: Any) -> Method:
    """A fitting function such as `statdisc.lda`, a `Method`, or a scikit-learn classifier."""
    found = vars(method).get("_method") if hasattr(method, "__code__") else method
    if isinstance(found, type) and (issubclass(found, Method) or hasattr(found, "get_params")):
        found = found()
    if not isinstance(found, Method):
        if not hasattr(found, "get_params"):
            raise StatdiscError(
                "method must be a fitting function such as sd.lda, a subclass of sd.Method, or "
                f"a scikit-learn classifier, not {quote(method)}."
            )
        found = External(found)
    return found.with_settings(**settings) if settings else found
