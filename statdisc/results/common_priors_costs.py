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
    """The priors and costs in each model's order of classes, and warnings where the models differ.

    What the user leaves out is taken from the first model that states it.
    """
    first, pipelines = next(iter(models.values())), {n: m.pipeline for n, m in models.items()}
    labels, cautions = first.pipeline.labels, []
    own = {name: reordered(PriorsCosts.of(p), p.labels, labels) for name, p in pipelines.items()}
    if priors is None:
        source = max(own, key=lambda name: (pipelines[name].states_priors, not own[name].given))
        common = own[source]
        if any(each.given for each in own.values()) and _differ([s.priors for s in own.values()]):
            cautions.append(_differing("priors", source))
    else:
        given, counts = read_priors(priors, tuple(labels)), first.overview.counts
        shares = counts / counts.sum()
        common = PriorsCosts(shares if given is None else given, given is not None, None)
    if costs is None:
        source = max(own, key=lambda name: own[name].costs is not None)
        common = common._replace(costs=own[source].costs)
        if _differ([each.losses("cost") for each in own.values()]):
            cautions.append(_differing("costs", source))
    else:
        common = common._replace(costs=read_costs(costs, tuple(labels)))
    return {name: reordered(common, labels, p.labels) for name, p in pipelines.items()}, cautions


def reordered(priors_costs: PriorsCosts, labels: pd.Index, wanted: pd.Index) -> PriorsCosts:
    """Priors and costs in the order of the `labels`, put into the order that is `wanted`."""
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
