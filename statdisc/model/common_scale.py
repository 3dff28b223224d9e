"""One set of priors and costs by which to judge several models."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.errors import quote
from statdisc.core.types import Costs, Priors
from statdisc.model.arguments import read_costs, read_priors
from statdisc.model.model import Model
from statdisc.resampling.scale import Scale


def common_scale(
    models: Mapping[Hashable, Model[Any]], priors: Priors, costs: Costs
) -> tuple[dict[Hashable, Scale], list[str]]:
    """The scale in each model's order of classes, and warnings of where the models differ.

    What the user leaves out is taken from the first model that states it.
    """
    first = next(iter(models.values()))
    labels, cautions = first.predictor.labels, []
    own = {
        name: reordered(m.assessor.scale, m.predictor.labels, labels) for name, m in models.items()
    }
    if priors is None:
        source = max(own, key=lambda name: (models[name].states_priors, not own[name].given))
        scale = own[source]
        if any(each.given for each in own.values()) and _differ([s.priors for s in own.values()]):
            cautions.append(_differing("priors", source))
    else:
        given, counts = read_priors(priors, tuple(labels)), first.overview.counts
        scale = Scale(counts / counts.sum() if given is None else given, given is not None, None)
    if costs is None:
        source = max(own, key=lambda name: own[name].costs is not None)
        scale = scale._replace(costs=own[source].costs)
        if _differ([each.losses("cost") for each in own.values()]):
            cautions.append(_differing("costs", source))
    else:
        scale = scale._replace(costs=read_costs(costs, tuple(labels)))
    scales = {name: reordered(scale, labels, m.predictor.labels) for name, m in models.items()}
    return scales, cautions


def reordered(scale: Scale, labels: pd.Index, wanted: pd.Index) -> Scale:
    """A scale for classes of these `labels`, as one for the classes `wanted`."""
    order = labels.get_indexer(wanted)
    costs = None if scale.costs is None else scale.costs[np.ix_(order, order)]
    return Scale(scale.priors[order], scale.given, costs)


def _differ(arrays: list[np.ndarray]) -> bool:
    return not all(np.allclose(array, arrays[0]) for array in arrays)


def _differing(what: str, source: Hashable) -> str:
    return (
        f"The models differ in their {what}. All are judged under those of {quote(source)}. In "
        f"compare, {what}= chooses others."
    )
