"""Upgrading a saved `multilogit` or `ordinal` from version 5 of the format to version 6."""

from typing import Any

import numpy as np

from statdisc.frames.order import is_alphabetical

_UNCORRECTED = (
    "As an earlier release saved them, the tests and intervals have no correction for few cases or "
    "for terms that lie in few groups, and may be false. Fit the model again for that."
)
_ALPHABETICAL = (
    "The classes were taken in alphabetical order, which may not be theirs. Fit the model again "
    "with the order given."
)
#: With fewer cases than this in a class for each column, version 5's tests could miss their level.
_CASES_PER_COLUMN = 10


def logit_from_version_5(content: dict[str, Any]) -> dict[str, Any]:
    """Version 5 used the penalty as given, and made no small-sample corrections to its tests.

    With G groups they had G - 1 degrees of freedom. It did not record which columns hold only 0 and
    1, so those are recognised by their mean and variance.
    """
    method, rule, found = content["method"], content["rule"], content["statistics"]
    if method not in ("multilogit", "ordinal") or rule is None:
        return content
    basis, groups, clustered = rule["basis"], content["overview"]["n_groups"], None
    if method == "multilogit":
        rule = rule | {"penalty": content["settings"]["penalty"] or 0.0}
        size = len(basis["transform"]) * len(rule["maximum"]["coefficients"])
    else:
        rule, size = rule | {"firth": False}, len(rule["slopes"]) + len(rule["thresholds"])
    if groups is not None and found["covariance"] is not None:
        clustered = {"covariance": found["covariance"], "freedom": [max(groups - 1, 1)] * size}
    centre, spread = np.array([basis["centre"], basis["spread"]], dtype=float)
    binary = np.isclose(spread**2, centre * (1 - centre), rtol=1e-9, atol=0)
    steps = [1 if each else "NaN" for each in binary]
    added = {"clustered": clustered, "swelling": 1.0, "steps": steps}
    overview, response = content["overview"], content["encoder"]["response"]
    crowded = min(overview["counts"]) < _CASES_PER_COLUMN * len(centre)
    cautions = {
        _UNCORRECTED: found["covariance"] is not None and (groups is not None or crowded),
        _ALPHABETICAL: method == "ordinal" and is_alphabetical(response["levels"]),
    }
    overview = overview | {"cautions": [*overview["cautions"], *filter(cautions.get, cautions)]}
    return content | {"rule": rule, "statistics": found | added, "overview": overview}
