"""The content of files of earlier versions, as the present version has it."""

from typing import Any

import numpy as np

from statdisc.resampling.estimates import NO_AUC

Content = dict[str, Any]


def from_version_1(content: Content) -> Content:
    """Version 1 knew no groups and no held-out distances, and had one interval for an estimate."""
    by_class = content["priors_given"]
    return content | {
        "held_out": None,
        "groups": None,
        "overview": content["overview"] | {"n_groups": None},
        **{name: _estimate(content[name], by_class) for name in ("apparent", "no_information")},
        "estimates": {key: _estimate(e, by_class) for key, e in content["estimates"].items()},
    }


def _estimate(old: Content, by_class: bool) -> Content:
    """The rate's independent cases, shared out among the classes, serve the other intervals."""
    new: Content = dict(old, mixed=old["name"] not in ("Leave-one-out", "LeaveOneOut"))
    whole = [new.pop("size")]
    shares = np.array(old["figures"]["confusion"], dtype=float).sum(axis=1)
    classes = (whole[0] * shares / shares.sum()).tolist()
    weighted = classes if by_class else whole
    sizes = {"rate": whole, "weighted_rate": weighted, "cost": weighted, "auc": classes}
    rest = {"freedom": "Inf", "bias": 0.0, "se": None, "note": ""}
    new["spreads"] = {of: {"sizes": each, **rest} for of, each in sizes.items()}
    new["spreads"]["auc"]["note"] = "" if new["mixed"] else NO_AUC
    return new
