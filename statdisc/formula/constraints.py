"""Linear constraints on named coefficients, in patsy's language."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from statdisc.base.errors import StatdiscError, listing, quote
from statdisc.base.types import Floats


def read_constraints(constraints: Any, names: Sequence[str]) -> tuple[Floats, Floats]:
    """The matrix and the values of ``matrix @ coefficients = values``."""
    from patsy import DesignInfo, PatsyError

    try:
        found = DesignInfo(list(names)).linear_constraint(constraints)
    except (PatsyError, ValueError, TypeError, ZeroDivisionError) as error:
        cause = str(getattr(error, "message", error)).rstrip(".")
        raise StatdiscError(
            f"The hypothesis {quote(constraints)} cannot be read: {cause}. Write linear equations "
            f"such as 'a = b, 2 * c = 1' in the coefficients {listing(names, 20)}."
        ) from None
    if not (np.isfinite(found.coefs).all() and np.isfinite(found.constants).all()):
        raise StatdiscError(f"The hypothesis {quote(constraints)} has a number that is not finite.")
    return found.coefs, found.constants[:, 0]
