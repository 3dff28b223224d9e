"""The logits of files up to version 5, as version 6 has them."""

from typing import Any

import numpy as np


def logit_from_version_5(content: dict[str, Any]) -> dict[str, Any]:
    """A logit had the penalty that it was given, and its tests made no corrections.

    With G groups they had G - 1 degrees of freedom. A column of 0 and 1 is known by its moments.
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
    return content | {"rule": rule, "statistics": found | added}
