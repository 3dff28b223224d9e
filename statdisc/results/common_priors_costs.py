"""One set of priors and costs by which to judge several models."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from statdisc.assess.priors_costs import PriorsCosts
from statdisc.base.errors import quote
from statdisc.base.types import Costs, Priors
from statdisc.calls.arguments import read_costs, read_priors
from statdisc.origin.origin import Origin


def common_priors_costs(
    models: Mapping[Hashable, Origin[Any]], priors: Priors, costs: Costs
) -> tuple[dict[Hashable, PriorsCosts], list[str]]:
    """The scale in each model's order of classes, and warnings of where the models differ.

    What the user leaves out is taken from the first model that states it.
    """
    first = next(iter(models.values()))
    labels, cautions = first.pipeline.labels, []
    own = {name: reordered(m.priors_costs, m.pipeline.labels, labels) for name, m in models.items()}
    if priors is None:
        source = max(
            own, key=lambda name: (models[name].pipeline.states_priors, not own[name].given)
        )
        priors_costs = own[source]
        if any(each.given for each in own.values()) and _differ([s.priors for s in own.values()]):
            cautions.append(_differing("priors", source))
    else:
        given, counts = read_priors(priors, tuple(labels)), first.overview.counts
        priors_costs = PriorsCosts(
            counts / counts.sum() if given is None else given, given is not None, None
        )
    if costs is None:
        source = max(own, key=lambda name: own[name].costs is not None)
        priors_costs = priors_costs._replace(costs=own[source].costs)
        if _differ([each.losses("cost") for each in own.values()]):
            cautions.append(_differing("costs", source))
    else:
        priors_costs = priors_costs._replace(costs=read_costs(costs, tuple(labels)))
    by_model = {
        name: reordered(priors_costs, labels, m.pipeline.labels) for name, m in models.items()
    }
    return by_model, cautions


def reordered(priors_costs: PriorsCosts, labels: pd.Index, wanted: pd.Index) -> PriorsCosts:
    """A scale for classes of these `labels`, as one for the classes `wanted`."""
    order = labels.get_indexer(wanted)
    costs = None if priors_costs.costs is None else priors_costs.costs[np.ix_(order, order)]
    return PriorsCosts(priors_costs.priors[order], priors_costs.given, costs)


def _differ(arrays: list[np.ndarray]) -> bool:
    return not all(np.allclose(array, arrays[0]) for array in arrays)


def _differing(what: str, source: Hashable) -> str:
    return (
        f"The models differ in their {what}. All are judged under those of {quote(source)}. In "
        f"compare, {what}= chooses others."
    )
